//! Q-learning on a population model's grid. The exact answer, if it is asked for, only measures the runs.

use std::borrow::Cow;

use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::options::{LearnMethod, LearnOptions, Options};
use crate::plan::auto::is_open;
use crate::plan::grid::points::Policies;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::tabulate::{Decider, GridTable};
use crate::plan::grid::{budget, fit, size};
use crate::plan::{Planned, Policy, Solution};
use crate::population::{Batch, Criterion, Model};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Effort, Scale, SimulateOptions};
use crate::tabular::average::{GainLearning, GainTask, ShortestPath};
use crate::tabular::learn::{
    Examiner, Learner, MOST_WORK, QLearning, Quality, RealValue, Source, Tabulation, update_work, updates_for,
};
use crate::tabular::solve::{Game, Plan};
use crate::tabular::table::{Dimensions, Rows, Table, store};

/// A learner's fitted grid is small enough to get so many rounds of updates in a default run.
const AFFORDED_ROUNDS: f64 = 600.0;

/// While that grid is being fitted, a run has so many. Updates that are given must cover as many.
const ROUGH_ROUNDS: f64 = 25.0;

/// With fewer knots on each axis, a grid is too coarse to learn on.
const USEFUL_KNOTS: f64 = 4.0;

/// The most pairs of a table that keeps the redundant ones.
const MOST_REDUNDANT: f64 = 1e7;

/// What Q-learning found. Every value is the grid's, in the model's own terms, unless it says otherwise.
pub type Learning = QLearning<Solution, Policy>;

/// What was learned about a population's gain. Every gain is the grid's.
#[derive(Clone)]
pub struct PopulationLearning {
    /// The exact answer, unless `learn.exact` is false.
    pub exact: Option<Solution>,
    /// The runs.
    pub learning: GainLearning,
    /// The first run's policy, with its own gain and relative values.
    pub policy: Policy,
}

/// [`crate::learn()`], under a schedule that needs no log.
pub(crate) fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    let (problem, ball) = Problem::for_learning(model, options, observer)?;
    let (learn, exact) = (options.learn.clone().unwrap_or_default(), problem.measure(&ball, observer)?);
    let found = problem.learn(&ball, &learn, exact.as_ref().map(|own| &own.plan), observer)?;
    let mut found =
        found.with(exact.map(Solution::new), |plan| Policy::Grid(GridPolicy::new(problem, ball, plan)));
    if learn.updates.is_none() && is_open(model, options) && model.start.is_some() {
        // A policy that cannot be followed off its grid keeps the grid's verdict.
        if let Err(Error::Interrupted) = check_for_real(&found.policy, options, &mut found.quality, observer)
        {
            return Err(Error::Interrupted);
        }
    }
    Ok(found)
}

/// Follows a policy on the real population and, unless `learn.exact` is false, sets it beside the planner's.
pub(crate) fn check_for_real(
    policy: &Policy,
    options: &Options,
    quality: &mut Quality,
    observer: &dyn Observer,
) -> Result<()> {
    let (model, sense) = (policy.model(), policy.model().sense);
    observer.begin("judging the policy on the real population", None);
    let own = policy.judge(&SimulateOptions::default(), Effort::judging(model), observer)?;
    let is_measured = options.learn.as_ref().is_none_or(LearnOptions::is_measured);
    let planned = is_measured.then(|| crate::solve(model, options, observer)).transpose()?;
    observer.tick(0)?;
    let planner = planned.map(|solution| solution.value);
    if let Some(best) = planner {
        quality.shortfall = Quality::shortfall(own.value, sense.apply(best), Scale::rounding(best));
    }
    quality.real = Some(RealValue { value: sense.apply(own.value), standard_error: own.error, planner });
    Ok(())
}

/// Learns the robust gain of a model whose criterion is the average, once for each seed.
///
/// It is refused if the exact answer shows that the best gain depends on the starting population.
pub fn learn_average(
    model: &Model,
    options: &Options,
    observer: &dyn Observer,
) -> Result<PopulationLearning> {
    if model.criterion != Criterion::Average {
        return Err(Error::invalid("average", "only the long-run average has a gain", "set average = true"));
    }
    let Learning { exact, gains, policy, .. } = learn(model, options, observer)?;
    Ok(PopulationLearning { exact, learning: gains.expect("the criterion is the average"), policy })
}

/// The table that [`learn`](crate::learn()) works on, as arrays.
pub fn tabulate(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Tabulation> {
    Problem::for_learning(model, options, observer)?.0.tabulate(observer)
}

impl GridPolicy {
    /// The model on this policy's grid, as arrays. A learned policy's pairs are numbered as its Q's are.
    pub fn tabulate(&self, observer: &dyn Observer) -> Result<Tabulation> {
        self.problem.tabulate(observer)
    }

    /// The decisions of some pairs of the Q that this policy was learned from, end to end.
    pub fn decisions(&self, states: &[u32], choices: &[u32], observer: &dyn Observer) -> Result<Vec<f64>> {
        self.problem.decisions(states, choices, observer)
    }

    /// What the theory promises for SSP Q-learning on this policy's grid.
    pub(crate) fn shortest_path(&self, observer: &dyn Observer) -> Result<ShortestPath> {
        let (rows, options) = (self.problem.rows_for_gain(observer)?, self.options());
        let (source, learn) =
            (Source { rows: &rows, ball: &self.ball, mdp: None }, options.learn.clone().unwrap_or_default());
        ShortestPath::of(source, self.model().sense, &learn, &self.plan, options.bound.confidence, observer)
    }
}

impl Problem {
    /// The problem that `learn` works on. A grid that is to be fitted is kept small enough to learn, and is fitted by
    /// short runs of Q-learning.
    pub fn for_learning(model: &Model, options: &Options, observer: &dyn Observer) -> Result<(Self, Balls)> {
        let (mut problem, ball) = Self::new(model, options)?.at_radius(options.ambiguity.radius)?;
        problem.check_table(&problem.learned_policies(), 1)?;
        if problem.is_fitted() {
            observer.begin("fitting a grid", None);
            problem.options.grid.max_points.get_or_insert(problem.learnable_points());
            problem = fit::solve(Self { learns: true, ..problem }, ball.clone(), observer)?.problem;
            (problem.learns, problem.options.grid.max_points) = (false, options.grid.max_points);
        }
        Ok((problem, ball))
    }

    /// The most populations of a fitted grid that a run can learn on: in its given updates, or else by default.
    fn learnable_points(&self) -> u64 {
        let (model, stages) = (&self.model, self.model.criterion.stages());
        let updates =
            self.options.learn.as_ref().and_then(|own| own.updates).map_or(f64::INFINITY, |own| own as f64);
        let is_learnable = |points: f64| {
            let states = points as usize * self.memories() * self.rows();
            let (pairs, width) = (states as f64 * self.policies.total(), model.states.count() as f64);
            let shape = Dimensions { states, pairs, shocks: model.shock.count(), width };
            let round = updates_for(1.0, pairs * stages as f64, model.criterion);
            AFFORDED_ROUNDS * round * update_work(shape, stages, false, false) <= MOST_WORK
                && ROUGH_ROUNDS * round <= updates
        };
        let (fewest, most) = (budget::fewest_points(model), budget::usual_points(model, &self.policies));
        let sizes = std::iter::successors(Some(fewest), |points| Some(1.1 * points));
        sizes.take_while(|&points| points <= most && is_learnable(points)).last().unwrap_or(fewest) as u64
    }

    /// The exact answer on this very grid, unless `learn.exact` is false.
    pub fn measure(&self, ball: &Balls, observer: &dyn Observer) -> Result<Option<GridPolicy>> {
        if !self.options.learn.as_ref().is_none_or(LearnOptions::is_measured) {
            return Ok(None);
        }
        observer.begin("planning", None);
        let plan = self.plan(&self.quickest_table(observer)?, ball, None, observer)?;
        Ok(Some(GridPolicy::new(self.clone(), ball.clone(), plan)))
    }

    /// The values of the policy from one short run.
    pub fn learn_roughly(&self, ball: &Balls, observer: &dyn Observer) -> Result<Plan> {
        let (criterion, mut plain) = (self.model.criterion, self.clone());
        let pairs = self.table().shape().pairs * criterion.stages() as f64;
        let updates = Some(updates_for(ROUGH_ROUNDS, pairs, criterion).min(MOST_WORK / 100.0) as u64);
        let method = (criterion == Criterion::Average).then_some(LearnMethod::Rvi);
        plain.options.learn = None;
        let options = LearnOptions { updates, method, ..Default::default() };
        Ok(Plan { learned: None, ..plain.learn(ball, &options, None, &Quiet(observer))?.policy })
    }

    /// The runs on this grid.
    fn learn(
        &self,
        ball: &Balls,
        options: &LearnOptions,
        exact: Option<&Plan>,
        observer: &dyn Observer,
    ) -> Result<QLearning<(), Plan>> {
        let (criterion, sense, policies) = (self.model.criterion, self.model.sense, self.learned_policies());
        let rows = self.stored(&policies, 1, observer)?;
        let game = Game { table: &rows, ball, criterion };
        let examiner = Examiner { game, sense, exact, headline: &|values| self.headline(values) };
        if criterion == Criterion::Average {
            let source = Source { rows: &rows, ball, mdp: None };
            return GainTask::learn_all(source, options, &examiner, &self.options.solve, observer);
        }
        let learner =
            Learner::new(Cow::Borrowed(&rows), None, criterion, options.discounted(criterion, sense)?)?;
        let mut found = learner.learn_all(&examiner, observer, |q| (learner.greedy(q), ()))?.0;
        if policies.is_redundant() {
            // A policy numbers its choices without those of empty states.
            let situations = self.situations(0..self.states(), 0);
            let situations = situations.chunks(self.model.situation_len()).cycle();
            for (choice, situation) in found.policy.choices.iter_mut().zip(situations) {
                *choice = self.policies.plain_choice(situation, *choice);
            }
        }
        Ok(found)
    }

    /// Whether `learn` counts apart the policies that differ only in empty states. The paper does, and a given number of
    /// updates means what it does there only on the same pairs.
    pub fn keeps_redundant(&self) -> bool {
        let is_counted =
            |own: &LearnOptions| own.updates.is_some() && own.log.is_none() && own.history.is_none();
        self.options.learn.as_ref().is_some_and(is_counted)
            && self.model.criterion != Criterion::Average
            && self.states() as f64 * self.policies.total() <= MOST_REDUNDANT
    }

    fn learned_policies(&self) -> Policies {
        if self.keeps_redundant() { self.policies.with_redundant() } else { self.policies.clone() }
    }

    fn tabulate(&self, observer: &dyn Observer) -> Result<Tabulation> {
        let (model, policies) = (&self.model, self.learned_policies());
        self.check_table(&policies, 1)?;
        let rows = store(&GridTable::new(model, &*self.grid, &policies), false, observer)?;
        let mut table = Tabulation::of(&rows, model.sense)?;
        table.situations = self.situations(0..self.states(), 0);
        table.decisions = self.decisions(&table.states, &table.choices, observer)?;
        Ok(table)
    }

    fn decisions(&self, states: &[u32], choices: &[u32], observer: &dyn Observer) -> Result<Vec<f64>> {
        const BLOCK: usize = 4096;
        let (model, policies, width) = (&self.model, self.learned_policies(), self.model.situation_len());
        let (mut decider, mut batch, mut all) =
            (Decider::new(model, &policies), Batch::of(model), Vec::new());
        let known = self.situations(0..self.states(), 0);
        let exists = |(&state, &choice): (&u32, &u32)| {
            known
                .chunks(width)
                .nth(state as usize)
                .is_some_and(|own| (choice as usize) < policies.count_at(own))
        };
        if states.len() != choices.len() || !states.iter().zip(choices).all(exists) {
            return Err(Error::invalid("q", "its pairs are not this policy's", "use the Q of the same run"));
        }
        for (states, choices) in states.chunks(BLOCK).zip(choices.chunks(BLOCK)) {
            let situations = Vec::from_iter(
                states.iter().flat_map(|&state| &known[state as usize * width..][..width]).copied(),
            );
            decider.fill(
                &situations,
                &Vec::from_iter(choices.iter().map(|&own| own..own + 1)),
                0,
                &mut batch,
            )?;
            all.extend((0..batch.len()).flat_map(|case| batch.decision_of(case)));
            observer.tick(0)?;
        }
        Ok(all)
    }

    /// Refuses a study's learning, before any time is spent.
    pub fn check_learnable(&self, radii: usize) -> Result<()> {
        self.check_table(&self.policies.with_redundant(), radii)
    }

    /// Refuses a table that changes from step to step.
    pub fn check_steps_alike(&self) -> Result<()> {
        if self.model.criterion.horizon().is_some() && self.model.structure().depends_on_step() {
            let problem = "Q-learning needs every step to be alike, and this model has a calendar, stocks or a final payoff";
            return Err(Error::invalid(
                "learn",
                problem,
                "plan it exactly, or run `learn` with no grid.resolution and no key of [learn]",
            ));
        }
        Ok(())
    }

    /// Whether Q-learning has a fair chance on a grid that is fitted to this problem.
    pub fn suits_learning(&self) -> bool {
        let knots = (self.learnable_points() as f64).powf((self.model.states.count() as f64 - 1.0).recip());
        self.is_fitted()
            && self.check_steps_alike().is_ok()
            && (knots >= USEFUL_KNOTS || self.options.grid.max_points.is_some())
    }

    /// Refuses such a table too, and one that is too large to learn on.
    fn check_table(&self, policies: &Policies, radii: usize) -> Result<()> {
        self.check_steps_alike()?;
        let (shape, criterion) =
            (GridTable::new(&self.model, &*self.grid, policies).shape(), self.model.criterion);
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

    /// The table to learn on. Under the average criterion it drops each pair that another is as good as, since the
    /// highest of many noisy copies would bias a gain upwards.
    fn stored(&self, policies: &Policies, radii: usize, observer: &dyn Observer) -> Result<Rows> {
        self.check_table(policies, radii)?;
        observer.begin("tabulating", None);
        let table = GridTable::new(&self.model, &*self.grid, policies);
        store(&table, self.model.criterion == Criterion::Average, observer)
    }

    /// A study's learner for so many radii, on every pair: the redundant ones too, as in the paper.
    pub fn learner(&self, radii: usize, observer: &dyn Observer) -> Result<Learner<'static>> {
        let (model, rows) = (&self.model, self.stored(&self.policies.with_redundant(), radii, observer)?);
        let settings =
            self.options.learn.clone().unwrap_or_default().discounted(model.criterion, model.sense)?;
        Learner::new(Cow::Owned(rows), None, model.criterion, settings)
    }

    /// The table to learn a gain on.
    pub fn rows_for_gain(&self, observer: &dyn Observer) -> Result<Rows> {
        self.stored(&self.policies, 1, observer)
    }
}
