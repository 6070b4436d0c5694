//! Q-learning on a population model, measured against the exact answer.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options};
use crate::plan::Solution;
use crate::plan::grid::policy::Policy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::size;
use crate::plan::grid::tabulate::GridTable;
use crate::population::{Criterion, Model, Sense};
use crate::runtime::progress::Observer;
use crate::tabular::learn::{Run, Source, Task, first_highest, step_decay};
use crate::tabular::solve::Plan;
use crate::tabular::status::Learned;
use crate::tabular::table::{Rows, Table, store};

/// A round visits each pair once for each step that a value looks ahead. After r rounds the default
/// step leaves about 1 / r of the first error. These are the fewest useful rounds, and ample ones.
const ROUNDS: [f64; 2] = [10.0, 100.0];

/// The default is ample rounds, within these updates if that leaves it the fewest useful.
const DEFAULT_UPDATES: [u64; 2] = [1_000_000, 200_000_000];

/// A longer run takes hours, so it starts only if its updates are given.
const MOST_UNASKED: u64 = 1_000_000_000_000;

/// How many times in each tenfold growth of the updates a run's error is taken.
const CHECKPOINTS_PER_DECADE: f64 = 8.0;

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

/// The length of a run, against the size of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    /// The single-pair updates.
    pub updates: u64,
    /// The pairs of a point and a policy, over all stages.
    pub pairs: u64,
    /// With fewer updates than this, Q still owes much to its initial value.
    pub fewest_useful: u64,
}

impl Effort {
    /// For a schedule that needs no log. Along a path, only the restarts are sure to reach every pair.
    fn under(options: &LearnOptions, pairs: usize, criterion: Criterion) -> Result<Self> {
        let share = if options.schedule.walks() { options.restart_chance().max(1.0 / 64.0) } else { 1.0 };
        Self::new(pairs, share, criterion, options.updates)
    }

    /// The least visited pair has `share` of the mean number of visits.
    pub(crate) fn new(pairs: usize, share: f64, criterion: Criterion, given: Option<u64>) -> Result<Self> {
        let round = pairs as f64 / (share * step_decay(criterion));
        let [fewest, ample] = ROUNDS.map(|rounds| (rounds * round).round() as u64);
        let usual = DEFAULT_UPDATES[1].clamp(fewest, ample).max(DEFAULT_UPDATES[0]);
        if given.is_none() && usual > MOST_UNASKED {
            let problem = format!(
                "learning {pairs} pairs under this criterion takes at least {:.1e} updates",
                fewest as f64
            );
            let hint = "use `solve`, lower the discount or the size, or set learn.updates to go ahead";
            return Err(Error::invalid("learn.updates", problem, hint));
        }
        Ok(Self { updates: given.unwrap_or(usual), pairs: pairs as u64, fewest_useful: fewest })
    }

    /// Whether each pair is visited often enough for the result to mean something.
    pub fn is_enough(self) -> bool {
        self.updates >= self.fewest_useful
    }
}

/// The updates after which errors are taken: evenly spaced on a log scale, over up to four decades.
pub(crate) fn checkpoints_up_to(updates: u64) -> Vec<u64> {
    let back =
        |steps: u32| (updates as f64 / 10_f64.powf(f64::from(steps) / CHECKPOINTS_PER_DECADE)).ceil() as u64;
    let mut checkpoints: Vec<u64> =
        (1..=4 * CHECKPOINTS_PER_DECADE as u32).rev().map(back).chain([updates]).collect();
    checkpoints.dedup();
    checkpoints
}

/// One run of Q-learning.
#[derive(Clone, Debug, PartialEq)]
pub struct LearnedRun {
    /// The run's seed.
    pub seed: u64,
    /// The sup-norm distance from its Q to the exact one.
    pub error: f64,
    /// The value that its Q claims.
    pub value: f64,
}

/// [`crate::learn()`], under a schedule that needs no log.
pub(crate) fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    let problem = Problem::new(model, options)?;
    Learner::check_fits(&problem, 1)?;
    observer.begin("planning", None);
    let policy = Policy::solve(&problem, options.ambiguity.radius, observer)?;
    let problem = &policy.problem;
    let learner = Learner::new(problem, 1, observer)?;
    let (effort, first_seed) = (learner.effort, learner.options.seed);
    let (runs, (values, choices)) =
        learner.learn_all(&policy.ball, &policy.plan.values, observer, |values| problem.headline(values))?;
    let plan = Plan {
        values,
        choices: plain_choices(problem, choices),
        error_bound: runs[0].error + policy.plan.error_bound,
        learned: Some(Learned { seed: first_seed, updates: effort.updates }),
        ..policy.plan.clone()
    };
    let learned = Policy::new(problem.clone(), policy.ball.clone(), plan);
    Ok(Learning { exact: Solution::new(policy), effort, runs, policy: learned })
}

/// A learner's choices as a policy numbers them, without those of empty states.
fn plain_choices(problem: &Problem, mut choices: Vec<u32>) -> Vec<u32> {
    let populations = problem.populations(0..problem.states());
    for (choice, shares) in choices.iter_mut().zip(populations.chunks(problem.model.states.count()).cycle()) {
        *choice = problem.policies.plain_choice(shares, *choice);
    }
    choices
}

/// A table with every pair, redundant ones too, ready to learn on.
pub(crate) struct Learner<'a> {
    /// The table of one step.
    pub rows: Cow<'a, Rows>,
    /// As in [`Source`]: an ordinary MDP has them.
    own_rewards: Option<&'a [f64]>,
    /// With the initial Q as a reward.
    pub options: LearnOptions,
    pub effort: Effort,
    criterion: Criterion,
}

/// The highest Q of each state, stage after stage, and the first choice that has it.
type Greedy = (Vec<f64>, Vec<u32>);

impl<'a> Learner<'a> {
    /// Refuses a table too large to learn on, before any time is spent.
    pub fn check_fits(problem: &Problem, radii: usize) -> Result<()> {
        let (policies, criterion) = (problem.policies.with_redundant(), problem.model.criterion);
        let shape = GridTable::new(&problem.model, &*problem.grid, &policies).shape();
        let (points, stages) = (problem.grid.points() as f64, criterion.stages() as f64);
        let bytes = size::learn_bytes(shape, criterion, &problem.options, radii);
        let fits = size::check_fits(points, policies.total(), shape.pairs * stages, shape.shocks, bytes);
        fits.map_err(|error| {
            let Error::Invalid { kind, key, problem: trouble, hint } = error else { return error };
            let over = if stages > 1.0 { format!(" over {stages} steps") } else { String::new() };
            let (key, hint) = match problem.is_fitted() {
                true => ("grid.max_points".into(), "lower grid.max_points, or use `solve`".into()),
                false => (key, hint),
            };
            Error::Invalid { kind, key, problem: format!("learning{over} on {trouble}"), hint }
        })
    }

    pub fn new(problem: &Problem, radii: usize, observer: &dyn Observer) -> Result<Self> {
        Self::check_fits(problem, radii)?;
        let (policies, criterion) = (problem.policies.with_redundant(), problem.model.criterion);
        observer.begin("tabulating", None);
        let rows = store(&GridTable::new(&problem.model, &*problem.grid, &policies), false, observer)?;
        let options = problem.options.learn.clone().unwrap_or_default();
        Self::on(Cow::Owned(rows), None, criterion, problem.model.sense, options)
    }

    pub fn on(
        rows: Cow<'a, Rows>,
        own_rewards: Option<&'a [f64]>,
        criterion: Criterion,
        sense: Sense,
        mut options: LearnOptions,
    ) -> Result<Self> {
        options.initial_q = sense.apply(options.initial_q);
        let effort = Effort::under(&options, rows.pair_count() * criterion.stages(), criterion)?;
        Ok(Self { rows, own_rewards, options, effort, criterion })
    }

    /// Learns against each ball, whose exact values are given. The results are by ball, then by seed.
    pub fn run<T: Send>(
        &self,
        balls: &[Balls],
        exact: &[&[f64]],
        seeds: &[u64],
        checkpoints: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(Run) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let (rows, own_rewards, criterion, options) =
            (&*self.rows, self.own_rewards, self.criterion, &self.options);
        let q = |(ball, values): (_, &&[f64])| Source { rows, ball, own_rewards }.q_from(criterion, values);
        let exact_q = &Vec::from_iter(balls.iter().zip(exact).map(q));
        Task { rows, own_rewards, criterion, balls, exact_q, options, checkpoints, log: &[] }
            .learn(seeds, observer, finish)
    }

    /// Every seed's run against one ball, and the first one's policy. `headline` sums up a run's values.
    pub fn learn_all(
        &self,
        ball: &Balls,
        exact: &[f64],
        observer: &dyn Observer,
        headline: impl Fn(&[f64]) -> f64 + Sync,
    ) -> Result<(Vec<LearnedRun>, Greedy)> {
        let finish = |Run { seed, q, errors, .. }| {
            let greedy = self.greedy(&q);
            let summary = LearnedRun { seed, error: errors[0], value: headline(&greedy.0) };
            Ok((summary, (seed == self.options.seed).then_some(greedy)))
        };
        let (balls, seeds) = (std::slice::from_ref(ball), Vec::from_iter(self.options.all_seeds()));
        let runs = self.run(balls, &[exact], &seeds, &[self.effort.updates], observer, finish)?;
        let (runs, mut greedy): (Vec<_>, Vec<_>) = runs.into_iter().flatten().unzip();
        Ok((runs, greedy.swap_remove(0).expect("the first run keeps its policy")))
    }

    pub fn greedy(&self, q: &[f64]) -> Greedy {
        let rows = &*self.rows;
        let best = |q: &[f64], state| {
            let pair = rows.pairs(state).start + first_highest(q[rows.pairs(state)].iter().copied());
            (q[pair], rows.choice(pair))
        };
        q.chunks(rows.pair_count()).flat_map(|q| (0..rows.states()).map(move |state| best(q, state))).unzip()
    }
}
