//! Q-learning on a discounted or finite-horizon MDP (Watkins), measured against the exact answer.
//!
//! The learner sees one sampled transition in each update, and never a probability:
//!
//! ```text
//! Q += step * (reward + discount * max Q(next, .) - Q)
//! ```

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::draws::Draws;
use super::{MdpModel, MdpSolution};
use crate::average::Aliases;
use crate::error::{Error, Result};
use crate::learn::{Course, distance};
use crate::learning::{Effort, LearnedRun, step_decay};
use crate::memory::check_memory;
use crate::options::{LearnOptions, Options, Schedule};
use crate::population::Criterion;
use crate::progress::Observer;
use crate::solve::Plan;
use crate::status::Learned;

/// Updates between two reports to the observer.
const UPDATES_PER_TICK: u64 = 1 << 18;

/// What Q-learning found on an MDP.
#[derive(Clone, Debug)]
pub struct MdpLearning {
    /// The exact answer, which the errors are measured from.
    pub exact: MdpSolution,
    /// How long each run was.
    pub effort: Effort,
    /// The runs, by seed.
    pub runs: Vec<LearnedRun>,
    /// The first run's values and actions.
    pub policy: MdpSolution,
}

impl MdpModel {
    /// Runs Q-learning once for each seed, under a discount or a horizon.
    pub fn learn(&self, options: &Options, observer: &dyn Observer) -> Result<MdpLearning> {
        let exact = self.mdp.plan(self.criterion, &options.solve, observer)?;
        let learner = Learner::new(self, &exact, options.learn.clone().unwrap_or_default())?;
        let finish = |seed, errors: Vec<f64>, plan: Plan| {
            let value = self.mdp.sense.apply(self.headline(&plan.values));
            Ok((LearnedRun { seed, error: errors[0], value }, (seed == learner.options.seed).then_some(plan)))
        };
        let effort = learner.effort;
        let (runs, mut plans): (Vec<_>, Vec<_>) = learner
            .runs(&Vec::from_iter(learner.options.all_seeds()), &[effort.updates], observer, finish)?
            .into_iter()
            .unzip();
        let policy = self.mdp.solution(plans.swap_remove(0).expect("the first run keeps its policy"));
        Ok(MdpLearning { exact: self.mdp.solution(exact), effort, runs, policy })
    }
}

/// A pair at one step of the horizon, or at the only stage.
#[derive(Clone, Copy)]
struct Visit {
    stage: u32,
    state: u32,
    pair: usize,
}

pub(super) struct Learner<'a> {
    model: &'a MdpModel,
    exact: &'a Plan,
    /// With the initial Q as a reward.
    options: LearnOptions,
    pub effort: Effort,
    draws: Draws<'a>,
    /// Every pair of every stage, in the order of Q, and its exact Q.
    visits: Vec<Visit>,
    exact_q: Vec<f64>,
}

impl<'a> Learner<'a> {
    pub fn new(model: &'a MdpModel, exact: &'a Plan, mut options: LearnOptions) -> Result<Self> {
        let (rows, criterion) = (&model.mdp.rows, model.criterion);
        model.mdp.evidence().map_or(Ok(()), |_| model.check_for_log())?;
        options.validate()?;
        options.check_no_log()?;
        options.check_for(criterion)?;
        if criterion == Criterion::Average {
            return Err(Error::invalid("average", "this learner needs a discount or a horizon", "give one"));
        }
        options.initial_q = model.mdp.sense.apply(options.initial_q);
        let count = rows.pair_count() * criterion.stages();
        let at_once = options.seeds.min(rayon::current_num_threads() as u64) as f64;
        check_memory("learn", count as f64 * (24.0 + 32.0 * at_once), "shorten the horizon, or use `solve`")?;
        let stage = |stage: u32| {
            let state = move |state: usize| {
                rows.pairs(state).map(move |pair| Visit { stage, state: state as u32, pair })
            };
            (0..rows.states()).flat_map(state)
        };
        let visits: Vec<Visit> = (0..criterion.stages() as u32).flat_map(stage).collect();
        let exact_q = visits.iter().map(|visit| {
            let later = later(model, &exact.values, visit.stage);
            let onward = if later.is_empty() { 0.0 } else { rows.onward(visit.pair, 0, later) };
            rows.reward(visit.pair, 0) + criterion.discount() * onward
        });
        let (exact_q, effort) = (exact_q.collect(), Effort::under(&options, count, criterion));
        Ok(Self { model, exact, options, effort, draws: Draws::new(&model.mdp), visits, exact_q })
    }

    /// Passes each run's seed, errors at the checkpoints and greedy plan to `finish`.
    pub fn runs<T: Send>(
        &self,
        seeds: &[u64],
        checkpoints: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(u64, Vec<f64>, Plan) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        observer.begin("learning", Some(self.effort.updates.saturating_mul(seeds.len() as u64)));
        let (mdp, criterion) = (&self.model.mdp, self.model.criterion);
        let aliases = self.options.schedule.walks().then(|| Aliases::new(&mdp.rows, &mdp.own_rewards));
        let course = Course { rows: &mdp.rows, criterion, options: &self.options, checkpoints, log: &[] };
        let run = |seed| {
            let (q, errors) = match &aliases {
                Some(aliases) => course.run(aliases.sampler(), seed, &self.exact_q, observer)?,
                None => self.passes(seed, checkpoints, observer)?,
            };
            let (pairs, values) = self.all_best(&q);
            let plan = Plan {
                values,
                gains: Vec::new(),
                choices: pairs.into_iter().map(|pair| mdp.rows.choice(pair)).collect(),
                error_bound: errors[errors.len() - 1] + self.exact.error_bound,
                learned: Some(Learned { seed, updates: checkpoints[checkpoints.len() - 1] }),
                ..*self.exact
            };
            finish(seed, errors, plan)
        };
        seeds.par_iter().copied().map(run).collect()
    }

    /// The first best pair of a state at a stage, and its Q.
    #[inline]
    fn best(&self, q: &[f64], stage: usize, state: usize) -> (usize, f64) {
        let rows = &self.model.mdp.rows;
        let offers = rows.pairs(state).map(|pair| (pair, q[stage * rows.pair_count() + pair]));
        offers.fold((0, f64::NEG_INFINITY), |best, offer| if offer.1 > best.1 { offer } else { best })
    }

    fn all_best(&self, q: &[f64]) -> (Vec<usize>, Vec<f64>) {
        let states = self.model.mdp.states();
        (0..self.exact.values.len()).map(|at| self.best(q, at / states, at % states)).unzip()
    }

    /// The Q of one run that passes over every pair, and its errors.
    fn passes(
        &self,
        seed: u64,
        checkpoints: &[u64],
        observer: &dyn Observer,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (rows, criterion, initial) = (&self.model.mdp.rows, self.model.criterion, self.options.initial_q);
        let (mut q, mut values) = (vec![initial; self.visits.len()], vec![initial; self.exact.values.len()]);
        let shuffled = self.options.schedule == Schedule::Shuffled;
        let (mut visits, mut random) = (self.visits.clone(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let (mut errors, mut done, mut place, mut step) = (Vec::new(), 0, visits.len(), 0.0);
        for &checkpoint in checkpoints {
            while done < checkpoint {
                if place == visits.len() {
                    (place, step) = (0, self.options.step(step_decay(criterion), done / visits.len() as u64));
                    if shuffled { visits.shuffle(&mut random) } else { values = self.all_best(&q).1 }
                }
                let Visit { stage, state, pair } = visits[place];
                let (next, reward) = self.draws.next(pair, &mut random);
                let onward = later(self.model, &values, stage).get(next).unwrap_or(&0.0);
                let (stage, state) = (stage as usize, state as usize);
                let own = &mut q[stage * rows.pair_count() + pair];
                *own += step * (reward + criterion.discount() * onward - *own);
                if shuffled {
                    values[stage * rows.states() + state] = self.best(&q, stage, state).1;
                }
                (place, done) = (place + 1, done + 1);
                if done % UPDATES_PER_TICK == 0 {
                    observer.tick(UPDATES_PER_TICK)?;
                }
            }
            errors.push(distance(&q, &self.exact_q));
        }
        observer.tick(done % UPDATES_PER_TICK)?;
        Ok((q, errors))
    }
}

/// The values that follow a stage: none after the last step of a horizon.
#[inline]
fn later<'a>(model: &MdpModel, values: &'a [f64], stage: u32) -> &'a [f64] {
    if model.criterion.horizon().is_some() {
        &values[(stage as usize + 1) * model.mdp.states()..]
    } else {
        values
    }
}
