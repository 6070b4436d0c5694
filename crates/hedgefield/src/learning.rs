//! Q-learning on a population model, measured against the exact answer.

use crate::ambiguity::{Ball, Scratch};
use crate::error::Result;
use crate::learn::{Run, Task, q_learn};
use crate::options::{LearnOptions, Options};
use crate::planning::Solution;
use crate::policy::Policy;
use crate::population::{GridTable, Model};
use crate::problem::Problem;
use crate::progress::Observer;
use crate::size;
use crate::table::{Rows, Table, store};

/// What Q-learning found. Every value is the grid's, in the model's own terms.
#[derive(Clone)]
pub struct Learning {
    /// The exact answer, which the errors are measured from.
    pub exact: Solution,
    /// The single-pair updates in each run.
    pub updates: u64,
    /// The runs, by seed.
    pub runs: Vec<LearnedRun>,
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

/// Runs robust Q-learning (Algorithm 1 of Laurière, Neufeld and Park), once for each seed.
pub fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    let problem = Problem::new(model, options)?;
    Learner::check_fits(&problem, 1)?;
    observer.begin("planning", None);
    let policy = Policy::solve(&problem, options.ambiguity.radius, observer)?;
    let problem = &policy.problem;
    let learner = Learner::new(problem, 1, observer)?;
    let updates = learner.options.updates;
    let finish = |run: Run| {
        let (values, _) = learner.greedy(&run.q);
        Ok(LearnedRun { seed: run.seed, error: run.errors[0], value: problem.headline(&values) })
    };
    let balls = std::slice::from_ref(&policy.ball);
    let runs = learner.run(balls, &[&policy.plan.values], &[updates], observer, finish)?.swap_remove(0);
    Ok(Learning { exact: Solution::new(policy), updates, runs })
}

/// A problem's table with every pair, redundant ones too, ready to learn on.
pub(crate) struct Learner {
    pub rows: Rows,
    /// With the initial Q as a reward.
    pub options: LearnOptions,
    discount: f64,
}

impl Learner {
    /// Refuses a table too large to learn on, before any time is spent.
    pub fn check_fits(problem: &Problem, radii: usize) -> Result<()> {
        let policies = problem.policies.with_redundant();
        let shape = GridTable::new(&problem.model, &*problem.grid, &policies).shape();
        size::check_fits(
            shape.states as f64,
            policies.total(),
            shape.pairs,
            shape.shocks,
            size::learn_bytes(shape, radii),
        )
    }

    pub fn new(problem: &Problem, radii: usize, observer: &dyn Observer) -> Result<Self> {
        Self::check_fits(problem, radii)?;
        let policies = problem.policies.with_redundant();
        let table = GridTable::new(&problem.model, &*problem.grid, &policies);
        let mut options = problem.options.learn.clone().unwrap_or_default();
        options.initial_q = problem.model.sense.apply(options.initial_q);
        observer.begin("tabulating", None);
        Ok(Self {
            rows: store(&table, false, observer)?,
            options,
            discount: problem.model.criterion.discount(),
        })
    }

    /// Learns against each ball, whose exact values are given. The results are by ball, then by seed.
    pub fn run<T: Send>(
        &self,
        balls: &[Ball],
        exact: &[&[f64]],
        checkpoints: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(Run) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let exact_q: Vec<_> =
            balls.iter().zip(exact).map(|(ball, values)| self.q_from(ball, values)).collect();
        let Self { rows, options, discount } = self;
        q_learn(
            &Task { rows, discount: *discount, balls, exact_q: &exact_q, options, checkpoints },
            observer,
            finish,
        )
    }

    fn q_from(&self, ball: &Ball, values: &[f64]) -> Vec<f64> {
        let (mut outcomes, mut law, mut scratch) =
            (ball.law().to_vec(), ball.law().to_vec(), Scratch::default());
        let q = |pair| {
            for (shock, outcome) in outcomes.iter_mut().enumerate() {
                *outcome =
                    self.rows.reward(pair, shock) + self.discount * self.rows.onward(pair, shock, values);
            }
            ball.worst(&outcomes, &mut law, &mut scratch).mean
        };
        (0..self.rows.pair_count()).map(q).collect()
    }

    /// The highest Q of each state, and the first choice that has it.
    pub fn greedy(&self, q: &[f64]) -> (Vec<f64>, Vec<u32>) {
        let best = |state| {
            let pairs = self.rows.pairs(state);
            let pair =
                pairs.clone().fold(pairs.start, |best, pair| if q[pair] > q[best] { pair } else { best });
            (q[pair], self.rows.choice(pair))
        };
        (0..self.rows.states()).map(best).unzip()
    }
}
