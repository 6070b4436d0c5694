//! Many seeded runs on one table, each measured against the exact gain and certified without it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aliases::{Aliases, Joint};
use super::interval::{exact_certificate, greedy};
use super::sampler::{Shocks, extremes};
use super::schedule::{Run, TOGETHER, Tour};
use super::survey::{Survey, survey};
use super::{Chooser, GainLearner, Sampler, Source, Steps, sampled_certificate};
use crate::error::{Error, Result};
use crate::learning::Effort;
use crate::options::{LearnMethod, LearnOptions, Schedule, SolveOptions};
use crate::population::Sense;
use crate::progress::{Observer, Quiet};
use crate::solve::Plan;
use crate::study::checkpoints_up_to;

/// The fewest useful visits to each pair, and ample ones.
const VISITS: [u64; 2] = [100, 10_000];

/// The default is ample visits, within these updates if that leaves it the fewest useful.
const DEFAULT_UPDATES: [u64; 2] = [10_000_000, 300_000_000];

/// The interval from samples draws one for so many updates.
const UPDATES_PER_SAMPLE: u64 = 10;

/// Q is averaged over up to so many moments between two checkpoints, which narrows the intervals.
const SNAPSHOTS: u64 = 16;

const UPDATES_PER_TICK: u64 = 1 << 18;

/// What one method learned. Every gain is in the model's own terms (reward or cost), and is the table's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GainLearning {
    /// The method, its reference state and its steps.
    pub steps: Steps,
    /// What chose the reference state.
    #[serde(default)]
    pub reference_chosen_by: Chooser,
    /// If the exact policy leaves the user's reference for good, a state that it keeps visiting.
    pub better_reference_state: Option<usize>,
    /// The order of the updates.
    pub schedule: Schedule,
    /// Along a trajectory, the chance of a random action.
    pub exploration: f64,
    /// Along a trajectory, the chance at each step of a jump to a random state.
    pub restart: f64,
    /// How long each run was.
    pub effort: Effort,
    /// The exact gain, which the errors are measured from.
    pub exact_gain: f64,
    /// A bound on the error of `exact_gain`.
    pub error_bound: f64,
    /// Whether the exact planner reached its tolerance.
    pub converged: bool,
    /// Whether `solve.max_sweeps` is what stopped it short.
    pub ran_out_of_sweeps: bool,
    /// The chance with which each `sampled_interval` holds.
    pub confidence: f64,
    /// The numbers of updates, rising, at which each run's `history` was taken.
    pub checkpoints: Vec<u64>,
    /// The runs, by seed.
    pub runs: Vec<GainRun>,
}

impl GainLearning {
    /// Adds later seeds' runs to those so far, method by method.
    pub(crate) fn join(so_far: &mut Vec<Self>, later: Vec<Self>) {
        if so_far.is_empty() {
            *so_far = later;
        } else {
            so_far.iter_mut().zip(later).for_each(|(learning, later)| learning.runs.extend(later.runs));
        }
    }
}

/// One run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GainRun {
    /// Its seed.
    pub seed: u64,
    /// Its estimate at each checkpoint.
    pub history: Vec<Estimate>,
    /// An interval from fresh samples alone, which holds the learned gain and, by chance, the exact one.
    pub sampled_interval: [f64; 2],
    /// The learned policy earns at least this in the long run, or costs at most this, from every state.
    pub policy_gain: f64,
    /// The learned policy.
    pub actions: Vec<u32>,
    /// The learned relative values. Only the first run keeps them.
    pub relative_values: Vec<f64>,
}

/// A learned gain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The gain.
    pub gain: f64,
    /// Its distance from the exact gain.
    pub error: f64,
    /// An interval that is certain to hold both, from the model and the learned Q.
    pub interval: [f64; 2],
}

impl Estimate {
    /// The most that the interval allows the error to be.
    pub fn bound(&self) -> f64 {
        (self.gain - self.interval[0]).max(self.interval[1] - self.gain)
    }
}

impl GainRun {
    /// Its final estimate.
    pub fn last(&self) -> Estimate {
        *self.history.last().expect("a run has a checkpoint")
    }
}

/// The one gain of an exact plan, as a reward, and a bound on its error.
pub(crate) fn one_gain(plan: &Plan, sense: Sense) -> Result<(f64, f64)> {
    let [least, most] = extremes(plan.gains.iter().copied());
    if most - least <= 2.0 * plan.error_bound + plan.tie {
        return Ok((least.midpoint(most), plan.error_bound + (most - least) / 2.0));
    }
    let [low, high] = extremes([least, most].map(|gain| sense.apply(gain))).map(|gain| gain as f32);
    let problem = format!(
        "no single gain can be learned: the best long-run {} depends on where one starts, from {low} to {high} \
         (the problem is multichain)",
        sense.word()
    );
    Err(Error::invalid(
        "average",
        problem,
        "use `solve`, which gives each state's gain, or learn with a discount",
    ))
}

/// A table, and how to learn on it.
pub(crate) struct Task<'a> {
    pub(super) source: Source<'a>,
    pub(super) sense: Sense,
    pub(super) options: LearnOptions,
    pub(super) effort: Effort,
    /// Each state's number of pairs.
    pub(super) actions: Vec<usize>,
    /// Each pair's state.
    pub(super) owners: Vec<u32>,
    aliases: Option<Aliases>,
}

impl<'a> Task<'a> {
    pub fn new(source: Source<'a>, sense: Sense, options: LearnOptions) -> Result<Self> {
        options.validate()?;
        options.check_no_log()?;
        options.check_for(crate::population::Criterion::Average)?;
        let (rows, pairs) = (source.rows, source.rows.pair_count() as u64);
        let [fewest, ample] = VISITS.map(|visits| visits * pairs);
        let usual = DEFAULT_UPDATES[1].clamp(fewest, ample).max(DEFAULT_UPDATES[0]);
        Ok(Self {
            effort: Effort { updates: options.updates.unwrap_or(usual), pairs, fewest_useful: fewest },
            actions: (0..rows.states()).map(|state| rows.pairs(state).len()).collect(),
            owners: (0..rows.states())
                .flat_map(|state| rows.pairs(state).map(move |_| state as u32))
                .collect(),
            aliases: source.own_rewards.map(|own_rewards| Aliases::new(rows, own_rewards)),
            source,
            sense,
            options,
        })
    }

    /// Runs the pilot, which settles the reference state and the scales of the steps. `exact` vets the reference.
    pub fn survey(&self, exact: Option<&Plan>, observer: &dyn Observer) -> Result<Survey> {
        match &self.aliases {
            Some(aliases) => survey(self, aliases.sampler(), exact, &Quiet(observer)),
            None => survey(self, Shocks::new(&self.source), exact, &Quiet(observer)),
        }
    }

    /// Learns with each method, once for each seed. `exact` only vets the reference state and measures the errors.
    pub fn learn(
        &self,
        methods: &[LearnMethod],
        exact: &Plan,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let (seeds, mut all) = (Vec::from_iter(self.options.all_seeds()), Vec::new());
        for batch in self.learn_each(methods, &seeds, exact, solve, observer, Ok)? {
            GainLearning::join(&mut all, batch);
        }
        Ok(all)
    }

    /// [`Self::learn`] for some seeds. Each seed's results go to `finish` as soon as they are known.
    pub fn learn_each<T: Send>(
        &self,
        methods: &[LearnMethod],
        seeds: &[u64],
        exact: &Plan,
        solve: &SolveOptions,
        observer: &dyn Observer,
        finish: impl Fn(Vec<GainLearning>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (gain, error_bound) = one_gain(exact, self.sense)?;
        methods.iter().try_for_each(|&method| self.options.exponents(method).map(drop))?;
        let &LearnOptions { schedule, confidence, .. } = &self.options;
        observer.begin(
            "learning",
            Some(self.effort.updates.saturating_mul((seeds.len() * methods.len()) as u64)),
        );
        let Survey { scales, restart, chooser, better } = self.survey(Some(exact), observer)?;
        let together = (seeds.len() / rayon::current_num_threads()).clamp(1, TOGETHER);
        let own_rewards = self.source.own_rewards.filter(|_| schedule.walks());
        let joint = own_rewards.and_then(|own_rewards| Joint::new(self.source.rows, own_rewards));
        let blank = |&method: &LearnMethod| {
            Ok(GainLearning {
                steps: Steps::new(method, scales.clone(), &self.options)?,
                reference_chosen_by: chooser,
                better_reference_state: better.filter(|_| method == LearnMethod::Ssp),
                schedule,
                exploration: self.tour(restart).exploration,
                restart,
                effort: self.effort,
                exact_gain: self.sense.apply(gain),
                error_bound,
                converged: exact.converged,
                ran_out_of_sweeps: !exact.converged && exact.sweeps >= solve.max_sweeps,
                confidence: confidence.unwrap_or(0.95),
                checkpoints: checkpoints_up_to(self.effort.updates),
                runs: Vec::new(),
            })
        };
        let blanks = methods.iter().map(blank).collect::<Result<Vec<_>>>()?;
        let batches = seeds.par_chunks(together).with_max_len(1).map(|seeds| {
            let mut by_seed = vec![blanks.clone(); seeds.len()];
            for (method, learning) in blanks.iter().enumerate() {
                let runs = match (&self.aliases, &joint) {
                    (Some(aliases), Some(joint)) => {
                        self.batch(learning, || joint.sampler(aliases), seeds, observer)
                    }
                    (Some(aliases), None) => self.batch(learning, || aliases.sampler(), seeds, observer),
                    (None, _) => self.batch(learning, || Shocks::new(&self.source), seeds, observer),
                };
                by_seed.iter_mut().zip(runs?).for_each(|(learnings, run)| learnings[method].runs.push(run));
            }
            by_seed.into_iter().map(&finish).collect::<Result<Vec<_>>>()
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub(super) fn tour(&self, restart: f64) -> Tour<'_> {
        let (schedule, exploration) = (self.options.schedule, self.options.exploration_chance());
        Tour { schedule, exploration, restart, owners: &self.owners }
    }

    pub(super) fn advance<S: Sampler>(
        &self,
        runs: &mut [Run<S>],
        tour: &Tour,
        mut updates: u64,
        observer: &dyn Observer,
    ) -> Result<()> {
        let stride = UPDATES_PER_TICK / self.source.rows.shocks() as u64;
        while updates > 0 {
            let count = updates.min(stride);
            Run::advance(runs, tour, count);
            updates -= count;
            observer.tick(count * runs.len() as u64)?;
        }
        Ok(())
    }

    /// Runs some seeds side by side.
    fn batch<S: Sampler>(
        &self,
        learning: &GainLearning,
        sampler: impl Fn() -> S,
        seeds: &[u64],
        observer: &dyn Observer,
    ) -> Result<Vec<GainRun>> {
        let (tour, initial_q) = (self.tour(learning.restart), self.sense.apply(self.options.initial_q));
        let learner = GainLearner::new(&self.actions, learning.steps.clone(), initial_q)?;
        let mut runs: Vec<_> =
            seeds.iter().map(|&seed| Run::new(learner.clone(), sampler(), &tour, seed)).collect();
        // For each run, its mean Q since the last checkpoint, and its history.
        let mut records = vec![(vec![0.0; self.owners.len()], Vec::new()); seeds.len()];
        let mut done = 0;
        for &checkpoint in &learning.checkpoints {
            let snapshots = ((checkpoint - done) / (4 * self.effort.pairs)).clamp(1, SNAPSHOTS);
            for taken in 0..snapshots {
                let updates = (checkpoint - done) / (snapshots - taken);
                self.advance(&mut runs, &tour, updates, observer)?;
                done += updates;
                let weight = (taken as f64 + 1.0).recip();
                for (run, (means, _)) in runs.iter().zip(&mut records) {
                    means.iter_mut().zip(run.learner.q()).for_each(|(mean, q)| *mean += weight * (q - *mean));
                }
            }
            for (run, (q, history)) in runs.iter().zip(&mut records) {
                let gain = self.sense.apply(run.learner.gain());
                let interval = exact_certificate(&self.source, &self.actions, q).interval;
                let interval = self.around(gain, interval, learning);
                history.push(Estimate { gain, error: (gain - learning.exact_gain).abs(), interval });
            }
        }
        let finish = |((run, (q, history)), &seed): ((Run<S>, (Vec<f64>, _)), &u64)| {
            observer.tick(0)?;
            self.finish(learning, run, &q, history, seed)
        };
        runs.into_iter().zip(records).zip(seeds).map(finish).collect()
    }

    fn finish<S: Sampler>(
        &self,
        learning: &GainLearning,
        Run { learner, mut sampler, mut random, .. }: Run<S>,
        q: &[f64],
        history: Vec<Estimate>,
        seed: u64,
    ) -> Result<GainRun> {
        if !(learner.gain().is_finite() && q.iter().all(|q| q.is_finite())) {
            return Err(Error::invalid("learn", "Q overflowed", "use smaller rewards or smaller steps"));
        }
        let Self { source, sense, actions, effort, .. } = self;
        let samples = (effort.updates / UPDATES_PER_SAMPLE / effort.pairs).max(2);
        let (spread, fresh) = (source.reward_spread(), random.next_u64());
        let sampled =
            sampled_certificate(&mut sampler, actions, q, spread, samples, learning.confidence, fresh)?;
        let (mut values, policy) = greedy(actions, q);
        values.truncate(if seed == self.options.seed { values.len() } else { 0 });
        let choice =
            |(state, action): (usize, &usize)| source.rows.choice(source.rows.pairs(state).start + action);
        let policy_gain = exact_certificate(source, actions, q).policy_gain;
        Ok(GainRun {
            seed,
            history,
            sampled_interval: self.around(sense.apply(learner.gain()), sampled.interval, learning),
            policy_gain: sense.apply(policy_gain.max(learning.steps.scales.rewards[0])),
            actions: policy.iter().enumerate().map(choice).collect(),
            relative_values: values.iter().map(|&value| sense.apply(value)).collect(),
        })
    }

    /// An interval of rewards in the model's own terms: cut to the rewards' range, then stretched to hold `gain`.
    fn around(&self, gain: f64, [low, high]: [f64; 2], learning: &GainLearning) -> [f64; 2] {
        let [least, most] = learning.steps.scales.rewards;
        extremes([self.sense.apply(low.max(least)), self.sense.apply(high.min(most)), gain])
    }
}
