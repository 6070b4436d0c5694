//! Q-learning along a projected log, measured on the pairs that it visits.

use std::sync::Arc;

use rayon::prelude::*;

use super::projection::{Coverage, Projected, project};
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options};
use crate::plan::Solution;
use crate::plan::grid::policy::Policy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::q_learning::{Effort, LearnedRun, Learning};
use crate::plan::grid::support::Support;
use crate::population::{Criterion, Model};
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::learn::{Run, Source, Task, distance, first_highest};
use crate::tabular::solve::{Game, Plan};
use crate::tabular::status::Learned;
use crate::tabular::table::{Rows, Scan, Table};

/// What was learned from a log. Every error is taken over the visited pairs alone.
#[derive(Clone)]
pub struct LogLearning {
    /// The runs, with their distances to the grid's exact Q.
    pub learning: Learning,
    /// How much of the grid the log visits.
    pub coverage: Coverage,
    /// The distance from the grid's exact Q to the limit of learning from this log. Only more coverage
    /// can narrow it.
    pub gap: f64,
    /// Each run's distance to that limit, which more updates narrow.
    pub sampling_errors: Vec<f64>,
    /// The worst-case value of the first run's choices on the whole grid, in the model's own terms.
    pub policy_value: f64,
}

/// Learns from `options.learn.history`, once for each seed, with the model's own law for the shock.
pub fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<LogLearning> {
    let problem = Problem::new(model, options)?;
    observer.begin("planning", None);
    let exact = Policy::solve(&problem, options.ambiguity.radius, observer)?;
    let learner = LogLearner::new(&exact, observer)?;
    let (effort, first_seed, criterion) = (learner.effort, learner.options.seed, model.criterion);
    let game = Game { table: &learner.rows, ball: &exact.ball, criterion };
    let limit = game.solve(None, &options.solve, &Quiet(observer))?;
    let limit = q_from(&learner.rows, &exact, &limit.values);
    let finish = |seed, q: &[f64], errors: Vec<f64>| {
        let (values, choices) = learner.greedy(q);
        let run = LearnedRun { seed, error: errors[0], value: exact.problem.headline(&values) };
        Ok((run, distance(q, &limit), (seed == first_seed).then_some((values, choices))))
    };
    let (runs, sampling_errors, mut greedy): (Vec<_>, Vec<_>, Vec<_>) = learner
        .runs(&Vec::from_iter(learner.options.all_seeds()), &[effort.updates], observer, finish)?
        .into_iter()
        .collect();
    let (values, choices) = greedy.swap_remove(0).expect("the first run keeps its policy");

    observer.begin("evaluating", None);
    let guess = Some(exact.plan.values.clone());
    let followed =
        Game { table: &exact.problem.table(), ..game }.evaluate(&choices, guess, &options.solve, observer)?;
    let plan = Plan {
        error_bound: distance(&values, &exact.plan.values) + exact.plan.error_bound,
        learned: Some(Learned { seed: first_seed, updates: effort.updates }),
        values,
        choices,
        ..exact.plan.clone()
    };
    let problem = Problem { support: Some(learner.support), ..exact.problem.clone() };
    let (coverage, gap) = (learner.coverage, distance(&limit, &learner.exact_q));
    let (policy_value, policy) = (problem.worth(&followed), Policy::new(problem, exact.ball.clone(), plan));
    let learning = Learning { exact: Solution::new(exact), effort, runs, policy };
    Ok(LogLearning { learning, coverage, gap, sampling_errors, policy_value })
}

/// The part of a solved problem that its log visits, ready to learn on.
pub(crate) struct LogLearner<'a> {
    exact: &'a Policy,
    /// With the initial Q as a reward.
    options: LearnOptions,
    pub effort: Effort,
    pub coverage: Coverage,
    support: Arc<Support>,
    order: Vec<u32>,
    /// For each state of the grid's table, the one of `rows` that stands for it.
    sites: Vec<u32>,
    /// The visited pairs, with one state for each site and latest shock.
    rows: Rows,
    /// Their numbers in `support`.
    origins: Vec<usize>,
    /// Their exact Q on the whole grid, stage after stage.
    exact_q: Vec<f64>,
}

impl<'a> LogLearner<'a> {
    pub fn new(exact: &'a Policy, observer: &dyn Observer) -> Result<Self> {
        let (problem, criterion) = (&exact.problem, exact.model().criterion);
        let mut options = problem.options.learn.clone().unwrap_or_default();
        let Some(log) = options.history.take().filter(|_| criterion != Criterion::Average) else {
            let hint = "give learn.log, and a discount or a horizon";
            return Err(Error::invalid("learn.schedule", "there is no log to learn from", hint));
        };
        options.initial_q = problem.model.sense.apply(options.initial_q);
        // The model carries a logged pair to every stage and latest shock. A row is used at all of them or none.
        let lasts = problem.rows();
        let copies = criterion.stages() * lasts;
        let updates = options.updates.map(|updates| updates.max(copies as u64));
        let most = updates.map_or(usize::MAX, |updates| updates as usize / copies);
        let Projected { support, order, coverage } = project(&log, problem, most)?;
        let share = (coverage.fewest_visits * coverage.pairs_visited) as f64 / order.len() as f64;
        let mut effort = Effort::new(coverage.pairs_visited * copies, share, criterion, updates)?;
        effort.updates = effort.updates.max((order.len() * copies) as u64);

        observer.begin("tabulating", None);
        let site = |point| support.site_for(point, &problem.grid.populations(point..point + 1)).0;
        let states = |site: usize| (site * lasts..(site + 1) * lasts).map(|state| state as u32);
        let sites: Vec<u32> = (0..exact.points()).into_par_iter().map(site).flat_map_iter(states).collect();
        let (table, shocks) = (problem.table(), problem.model.shock.count());
        let (mut rows, mut on_grid, mut origins) = (Rows::new(shocks), Rows::new(shocks), Vec::new());
        // For each visited pair, its copy after each latest shock.
        let mut places = vec![Vec::new(); coverage.pairs_visited];
        for site in &support.sites {
            let scan = Scan {
                states: site.point * lasts..(site.point + 1) * lasts,
                only: &[],
                values: &[],
                discount: 0.0,
            };
            table.scan(&scan, &mut |_, pairs| {
                for pair in site.pairs.clone() {
                    let choice = support.choice(pair, &site.shares, &problem.policies);
                    places[pair].push(rows.pair_count() as u32);
                    origins.push(pair);
                    for shock in 0..shocks {
                        pairs.for_each_entry(choice as usize, shock, |to, weight| {
                            rows.push_entry(sites[to as usize], weight);
                            on_grid.push_entry(to, weight);
                        });
                        let reward = pairs.outcome(choice as usize, shock);
                        [&mut rows, &mut on_grid].into_iter().for_each(|rows| rows.end_shock(reward));
                    }
                    [&mut rows, &mut on_grid].into_iter().for_each(|rows| rows.end_pair(choice));
                }
                [&mut rows, &mut on_grid].into_iter().for_each(Rows::end_state);
            })?;
            observer.tick(0)?;
        }
        let order = order.iter().flat_map(|&pair| &places[pair as usize]).copied().collect();
        let exact_q = q_from(&on_grid, exact, &exact.plan.values);
        Ok(Self {
            exact,
            options,
            effort,
            coverage,
            support: support.into(),
            order,
            sites,
            rows,
            origins,
            exact_q,
        })
    }

    /// Passes each run's seed, its Q and its errors at the checkpoints to `finish`.
    pub fn runs<T: Send>(
        &self,
        seeds: &[u64],
        checkpoints: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(u64, &[f64], Vec<f64>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Self { rows, options, exact, order: log, .. } = self;
        let (balls, exact_q) = (std::slice::from_ref(&exact.ball), std::slice::from_ref(&self.exact_q));
        let criterion = exact.model().criterion;
        let task = Task { rows, own_rewards: None, criterion, balls, exact_q, options, checkpoints, log };
        Ok(task.learn(seeds, observer, |Run { seed, q, errors, .. }| finish(seed, &q, errors))?.remove(0))
    }

    /// The value and the choice at every point of the grid, stage after stage.
    pub fn greedy(&self, q: &[f64]) -> (Vec<f64>, Vec<u32>) {
        let at = |q: &[f64], point: usize| {
            let pairs = self.rows.pairs(self.sites[point] as usize);
            let pair = pairs.start + first_highest(q[pairs].iter().copied());
            let (shares, policies) = (self.exact.population(point), &self.exact.problem.policies);
            (q[pair], self.support.choice(self.origins[pair], &shares, policies))
        };
        let stages = q.chunks(self.rows.pair_count());
        stages.flat_map(|q| (0..self.sites.len()).map(move |point| at(q, point))).unzip()
    }
}

fn q_from(rows: &Rows, exact: &Policy, values: &[f64]) -> Vec<f64> {
    Source { rows, ball: &exact.ball, own_rewards: None }.q_from(exact.model().criterion, values)
}
