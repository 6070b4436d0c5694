//! Q-learning along a projected log, measured on the pairs that it visits.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::projection::{Coverage, Projected, project};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::q_learning::Learning;
use crate::plan::grid::support::Support;
use crate::plan::{Policy, Solution};
use crate::population::{Criterion, Model};
use crate::runtime::progress::{Observer, QValues, Quiet};
use crate::tabular::learn::{Effort, Examiner, Learner, Replay, Source, distance, first_highest};
use crate::tabular::solve::Game;
use crate::tabular::table::{Rows, Scan, Table};

/// What was learned from a log. Every error is taken over the visited pairs alone, and is NaN if `learn.exact` is false.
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
    super::check_loggable(model)?;
    let (problem, ball) = match Problem::new(model, options)? {
        problem if problem.is_fitted() => Problem::for_learning(model, options, observer)?,
        problem => problem.at_radius(options.ambiguity.radius)?,
    };
    let (exact, logged) = (problem.measure(&ball, observer)?, LogLearner::new(&problem, observer)?);
    let (learner, criterion, table) = (&logged.learner, model.criterion, problem.table());
    let game = Game { table: &*learner.rows, ball: &ball, criterion };
    let limit = exact.as_ref().map(|_| game.solve(None, &options.solve, &Quiet(observer))).transpose()?;
    let limit = limit
        .map(|own| Source { rows: &learner.rows, ball: &ball, mdp: None }.q_from(criterion, &own.values));
    let from_limit = |q: &[f64]| limit.as_ref().map_or(f64::NAN, |limit| distance(q, limit));
    let examiner = Examiner {
        game: Game { table: &table, ..game },
        sense: model.sense,
        exact: exact.as_ref().map(|own| &own.plan),
        headline: &|values| problem.headline(values),
    };
    let (mut found, sampling_errors) =
        learner.learn_all(&examiner, observer, |q| (logged.greedy(q), from_limit(q)))?;
    logged.renumber(&mut found.q);

    let gap = exact.as_ref().map_or(f64::NAN, |own| from_limit(&learner.exact_q(&ball, &own.plan.values)));
    let (policy_value, coverage) = (found.runs[0].value, logged.coverage.clone());
    let supported = Problem { support: Some(logged.support.clone()), ..problem.clone() };
    let learning = found
        .with(exact.map(Solution::new), |plan| Policy::Grid(GridPolicy::new(supported, ball.clone(), plan)));
    Ok(LogLearning { learning, coverage, gap, sampling_errors, policy_value })
}

/// The part of a problem that its log visits, ready to learn on.
pub(crate) struct LogLearner<'a> {
    problem: &'a Problem,
    /// Its table has the visited pairs, with one state for each site and latest shock.
    pub learner: Learner<'static>,
    pub coverage: Coverage,
    support: Arc<Support>,
    /// For each state of the grid's table, the one of the learner's that stands for it.
    sites: Vec<u32>,
    /// Each of the learner's pairs, by its number in `support`.
    origins: Vec<usize>,
}

impl<'a> LogLearner<'a> {
    pub fn new(problem: &'a Problem, observer: &dyn Observer) -> Result<Self> {
        let criterion = problem.model.criterion;
        let options = problem.options.learn.clone().unwrap_or_default();
        let Some(log) = options.history.as_ref().filter(|_| criterion != Criterion::Average) else {
            let hint = "give learn.log, and a discount or a horizon";
            return Err(Error::invalid("learn.schedule", "there is no log to learn from", hint));
        };
        let settings = options.discounted(criterion, problem.model.sense)?;
        // The model carries a logged pair to every stage and latest shock. A row is used at all of them or none.
        let lasts = problem.rows();
        let copies = criterion.stages() * lasts;
        let updates = options.updates.map(|updates| updates.max(copies as u64));
        let most = updates.map_or(usize::MAX, |updates| updates as usize / copies);
        let Projected { support, order, coverage } = project(log, problem, most)?;
        let share = (coverage.fewest_visits * coverage.pairs_visited) as f64 / order.len() as f64;
        let mut effort = Effort::discounted(coverage.pairs_visited * copies, share, criterion, updates)?;
        effort.updates = effort.updates.max((order.len() * copies) as u64);

        observer.begin("tabulating", None);
        let site = |point| support.site_for(point, &problem.grid.populations(point..point + 1)).0;
        let states = |site: usize| (site * lasts..(site + 1) * lasts).map(|state| state as u32);
        let sites: Vec<u32> =
            (0..problem.grid.points()).into_par_iter().map(site).flat_map_iter(states).collect();
        let (table, shocks) = (problem.table(), problem.model.shock.count());
        let (mut rows, mut on_grid, mut origins) = (Rows::new(shocks), Rows::new(shocks), Vec::new());
        // For each visited pair, its copy after each latest shock.
        let mut places = vec![Vec::new(); coverage.pairs_visited];
        for site in &support.sites {
            let scan = Scan::rewards(site.point * lasts..(site.point + 1) * lasts);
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
        let (rows, replay) = (Cow::Owned(rows), Some(Replay { order, exact_rows: on_grid }));
        let learner = Learner { rows, mdp: None, criterion, settings, effort, replay };
        Ok(Self { problem, learner, coverage, support: support.into(), sites, origins })
    }

    /// Numbers the states of a Q as the grid does.
    fn renumber(&self, q: &mut QValues) {
        let lasts = self.problem.rows();
        for state in &mut q.states {
            let (site, last) = (*state as usize / lasts, *state as usize % lasts);
            *state = self.problem.state(self.support.sites[site].point, last) as u32;
        }
    }

    /// The value and the choice at every point of the grid, stage after stage.
    pub fn greedy(&self, q: &[f64]) -> (Vec<f64>, Vec<u32>) {
        let at = |q: &[f64], point: usize| {
            let pairs = self.learner.rows.pairs(self.sites[point] as usize);
            let pair = pairs.start + first_highest(q[pairs].iter().copied());
            let (shares, policies) = (self.problem.situations(point..point + 1, 0), &self.problem.policies);
            (q[pair], self.support.choice(self.origins[pair], &shares, policies))
        };
        let stages = q.chunks(self.learner.rows.pair_count());
        stages.flat_map(|q| (0..self.sites.len()).map(move |point| at(q, point))).unzip()
    }
}
