//! Q-learning on a population model, measured against the exact answer.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::options::Options;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::size;
use crate::plan::grid::tabulate::GridTable;
use crate::plan::{Policy, Solution};
use crate::population::{Criterion, Model};
use crate::runtime::progress::Observer;
use crate::tabular::average::{GainLearning, GainTask, ShortestPath, one_gain};
use crate::tabular::learn::{Effort, LearnedRun, Learner, Source};
use crate::tabular::solve::Plan;
use crate::tabular::table::{Rows, Table, store};

/// What Q-learning found. Every value is the grid's, in the model's own terms.
#[derive(Clone)]
pub struct Learning {
    /// The exact answer, which the errors are measured from.
    pub exact: Solution,
    /// How long each run was.
    pub effort: Effort,
    /// The runs, by seed.
    pub runs: Vec<LearnedRun>,
    /// The first run's policy: its values are the learned ones.
    pub policy: Policy,
}

/// What was learned about a population's gain. Every gain is the grid's.
#[derive(Clone)]
pub struct PopulationLearning {
    /// The exact answer.
    pub exact: Solution,
    /// The runs.
    pub learning: GainLearning,
    /// The first run's policy, with its learned gain and relative values.
    pub policy: Policy,
}

/// The exact policy of a model that is small enough to learn.
fn solve_first(model: &Model, options: &Options, observer: &dyn Observer) -> Result<GridPolicy> {
    let problem = Problem::new(model, options)?;
    problem.check_learnable(1)?;
    observer.begin("planning", None);
    GridPolicy::solve(&problem, options.ambiguity.radius, observer)
}

/// [`crate::learn()`], under a schedule that needs no log.
pub(crate) fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    let exact = solve_first(model, options, observer)?;
    let (problem, learner) = (&exact.problem, exact.problem.learner(1, observer)?);
    let (read, headline) = (|q: &[f64]| (learner.greedy(q), ()), |values: &[f64]| problem.headline(values));
    let (runs, _, mut plan) = learner.learn_all(&exact.ball, &exact.plan, observer, read, headline)?;
    // A policy numbers its choices without those of empty states.
    let populations = problem.situations(0..problem.states(), 0);
    for (choice, shares) in plan.choices.iter_mut().zip(populations.chunks(model.situation_len()).cycle()) {
        *choice = problem.policies.plain_choice(shares, *choice);
    }
    let policy = GridPolicy::new(problem.clone(), exact.ball.clone(), plan);
    Ok(Learning { exact: Solution::new(exact), effort: learner.effort, runs, policy: Policy::Grid(policy) })
}

/// Learns the robust gain of a model whose criterion is the average, once for each seed.
///
/// It is refused if the best gain depends on the starting population.
pub fn learn_average(
    model: &Model,
    options: &Options,
    observer: &dyn Observer,
) -> Result<PopulationLearning> {
    if model.criterion != Criterion::Average {
        return Err(Error::invalid("average", "only the long-run average has a gain", "set average = true"));
    }
    let (exact, learn) = (solve_first(model, options, observer)?, options.learn.clone().unwrap_or_default());
    one_gain(&exact.plan, model.sense)?;
    let rows = exact.problem.rows_for_gain(observer)?;
    let source = Source { rows: &rows, ball: &exact.ball, own_rewards: None };
    let task = GainTask::new(source, model.sense, &learn, &[learn.method.unwrap_or_default()])?;
    let learning = task.learn(&exact.plan, &exact.options().solve, observer)?.remove(0);
    let first = &learning.runs[0];
    let plan = Plan {
        values: first.relative_values.iter().map(|&value| model.sense.apply(value)).collect(),
        gains: vec![model.sense.apply(first.last().gain); rows.states()],
        choices: first.actions.clone(),
        error_bound: first.last().bound(),
        learned: Some(learning.learned()),
        ..exact.plan
    };
    let policy = GridPolicy::new(exact.problem.clone(), exact.ball.clone(), plan);
    Ok(PopulationLearning { exact: Solution::new(exact), learning, policy: Policy::Grid(policy) })
}

impl GridPolicy {
    /// What the theory promises for SSP Q-learning on this policy's grid.
    pub(crate) fn shortest_path(&self, observer: &dyn Observer) -> Result<ShortestPath> {
        let (rows, options) = (self.problem.rows_for_gain(observer)?, self.options());
        let (source, learn) = (
            Source { rows: &rows, ball: &self.ball, own_rewards: None },
            options.learn.clone().unwrap_or_default(),
        );
        ShortestPath::of(source, self.model().sense, &learn, &self.plan, options.bound.confidence, observer)
    }
}

impl Problem {
    /// Refuses a table that changes from step to step, or is too large to learn on, before any time is spent.
    pub fn check_learnable(&self, radii: usize) -> Result<()> {
        if self.model.criterion.horizon().is_some() && self.model.structure().depends_on_step() {
            let problem = "Q-learning needs every step to be alike, and this model has a calendar, stocks or a final payoff";
            return Err(Error::invalid("learn", problem, "plan it exactly, without learning"));
        }
        let (policies, criterion) = (self.policies.with_redundant(), self.model.criterion);
        let shape = GridTable::new(&self.model, &*self.grid, &policies).shape();
        let (points, stages) = (self.grid.points() as f64, criterion.stages() as f64);
        let bytes = size::learn_bytes(shape, criterion, &self.options, radii);
        let fits = size::check_fits(points, policies.total(), shape.pairs * stages, shape.shocks, bytes);
        fits.map_err(|error| {
            let Error::Invalid { kind, key, problem: trouble, hint } = error else { return error };
            let over = if stages > 1.0 { format!(" over {stages} steps") } else { String::new() };
            let (key, hint) = match self.is_fitted() {
                true => ("grid.max_points".into(), "lower grid.max_points, or use `solve`".into()),
                false => (key, hint),
            };
            Error::Invalid { kind, key, problem: format!("learning{over} on {trouble}"), hint }
        })
    }

    /// A learner for so many radii, on every pair: the redundant ones too, as in the paper.
    pub fn learner(&self, radii: usize, observer: &dyn Observer) -> Result<Learner<'static>> {
        self.check_learnable(radii)?;
        observer.begin("tabulating", None);
        let (model, policies) = (&self.model, self.policies.with_redundant());
        let rows = store(&GridTable::new(model, &*self.grid, &policies), false, observer)?;
        let settings =
            self.options.learn.clone().unwrap_or_default().discounted(model.criterion, model.sense)?;
        Learner::new(Cow::Owned(rows), None, model.criterion, settings)
    }

    /// The table without redundant pairs: the highest of many noisy copies would bias a gain upwards.
    pub fn rows_for_gain(&self, observer: &dyn Observer) -> Result<Rows> {
        self.check_learnable(1)?;
        observer.begin("tabulating", None);
        store(&self.table(), true, observer)
    }
}
