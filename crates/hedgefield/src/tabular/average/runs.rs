//! Many seeded runs on one table, each measured against the exact gain and certified without it.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::interval::{exact_certificate, greedy, sampled_certificate};
use super::pilot::{PilotFindings, pilot};
use super::results::{Estimate, GainLearning, GainRun};
use super::rule::GainRule;
use super::steps::Steps;
use crate::error::{Error, Result};
use crate::options::{
    AverageSettings, LearnMethod, LearnOptions, LearnSettings, Schedule, SolveOptions, VisitOrder,
};
use crate::population::{Criterion, Sense};
use crate::runtime::progress::{Observer, QValues, Quiet};
use crate::tabular::learn::passes::{InPasses, PassTable};
use crate::tabular::learn::trajectory::{Route, Trajectories};
use crate::tabular::learn::{
    Algorithm, Effort, Random, RunGroup, Source, StepSizes, TableSampler, checkpoints_up_to, curve_up_to,
    extremes, q_values,
};
use crate::tabular::solve::Plan;

/// The fewest useful visits to each pair, and ample ones.
const FEWEST_VISITS: u64 = 100;
const AMPLE_VISITS: u64 = 10_000;

/// From a moment's work to a few seconds'.
const DEFAULT_UPDATES: RangeInclusive<u64> = 10_000_000..=300_000_000;

/// How many trajectories share a thread, so that their waits on memory overlap.
const TOGETHER: usize = 4;

/// The interval from samples draws one for so many updates.
const UPDATES_PER_SAMPLE: u64 = 10;

/// Q is averaged over up to so many moments between two checkpoints, which narrows the intervals.
const SNAPSHOTS: u64 = 16;
const SWEEPS_PER_SNAPSHOT: u64 = 4;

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
pub(crate) struct GainTask<'a> {
    pub source: Source<'a>,
    pub(super) sense: Sense,
    pub(super) settings: LearnSettings<AverageSettings>,
    schedule: Schedule,
    /// `learn.method`, whose policy a study of several methods keeps.
    pub method: LearnMethod,
    pub effort: Effort,
    /// Each state's number of pairs.
    pub(super) actions: Vec<usize>,
    table: PassTable<'a>,
    pub(super) reward_spread: f64,
    /// The first seed's Q, once its run has ended.
    pub(super) first_q: OnceLock<QValues>,
}

impl<'a> GainTask<'a> {
    pub fn new(
        source: Source<'a>,
        sense: Sense,
        options: &LearnOptions,
        methods: &[LearnMethod],
    ) -> Result<Self> {
        let (rows, pairs, settings) =
            (source.rows, source.rows.pair_count() as u64, options.average(methods, sense)?);
        if let VisitOrder::Log = settings.order {
            return Err(VisitOrder::missing_log());
        }
        Ok(Self {
            effort: Effort::new(
                pairs,
                FEWEST_VISITS * pairs..=AMPLE_VISITS * pairs,
                DEFAULT_UPDATES,
                settings.updates,
            ),
            actions: (0..rows.states()).map(|state| rows.pairs(state).len()).collect(),
            table: PassTable::new(rows, source.mdp, std::slice::from_ref(source.ball), Criterion::Average)?,
            reward_spread: source.reward_spread(),
            first_q: OnceLock::new(),
            schedule: options.schedule,
            method: options.method.unwrap_or_default(),
            source,
            sense,
            settings,
        })
    }

    fn exploration(&self) -> f64 {
        if let VisitOrder::Trajectory { exploration, .. } = self.settings.order { exploration } else { 1.0 }
    }

    fn sampler(&self) -> TableSampler<'_> {
        TableSampler::new(&self.source, self.table.aliases())
    }

    /// Settles the reference state and the scales of the steps. `exact` vets the reference.
    pub(super) fn pilot(&self, exact: Option<&Plan>, observer: &dyn Observer) -> Result<PilotFindings> {
        pilot(
            &self.source,
            &self.table,
            self.sampler(),
            &self.settings,
            self.effort.updates,
            exact,
            &Quiet(observer),
        )
    }

    /// Learns with each method, once for each seed. `exact` only vets the reference state and measures the errors.
    pub fn learn(
        &self,
        exact: Option<&Plan>,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let (seeds, mut all) = (Vec::from_iter(self.settings.seeds.clone()), Vec::new());
        let mut blanks = self.blanks(seeds.len(), exact, solve, observer)?;
        blanks
            .iter_mut()
            .for_each(|blank| blank.checkpoints = curve_up_to(self.effort.updates, 2 * self.effort.pairs));
        for batch in self.learn_each(blanks, &seeds, observer, Ok)? {
            GainLearning::join(&mut all, batch);
        }
        Ok(all)
    }

    /// Begins to learn so many seeds: runs the pilot, and gives each method's results with no runs yet.
    pub fn blanks(
        &self,
        seeds: usize,
        exact: Option<&Plan>,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let (gain, error_bound) =
            exact.map_or(Ok((f64::NAN, f64::NAN)), |exact| one_gain(exact, self.sense))?;
        let AverageSettings { ref methods, confidence, .. } = self.settings.algorithm;
        observer.begin("learning", Some(self.effort.updates.saturating_mul((seeds * methods.len()) as u64)));
        let PilotFindings { scales, restart, chooser, better } = self.pilot(exact, observer)?;
        let blank = |&method| {
            let steps = Steps::of(method, scales)?;
            Ok(GainLearning {
                steps,
                reference_chosen_by: chooser,
                better_reference_state: better.filter(|_| steps.method == LearnMethod::Ssp),
                schedule: self.schedule,
                exploration: self.exploration(),
                restart,
                effort: self.effort,
                exact_gain: self.sense.apply(gain),
                error_bound,
                converged: exact.is_none_or(|exact| exact.converged),
                ran_out_of_sweeps: exact
                    .is_some_and(|exact| exact.ran_out_of_sweeps(Criterion::Average, solve)),
                confidence,
                checkpoints: checkpoints_up_to(self.effort.updates),
                runs: Vec::new(),
            })
        };
        methods.iter().map(blank).collect()
    }

    /// Fills in `blanks` for each seed, whose results go to `finish` as soon as they are known.
    pub fn learn_each<T: Send>(
        &self,
        blanks: Vec<GainLearning>,
        seeds: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(Vec<GainLearning>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let most = if self.schedule.walks() { TOGETHER } else { self.table.seeds_together(self.source.ball) };
        let together = (seeds.len() / rayon::current_num_threads()).clamp(1, most);
        let algorithms = Vec::from_iter(blanks.iter().map(|blank| self.algorithm(&blank.steps)));
        let batches = seeds.par_chunks(together).with_max_len(1).map(|seeds| {
            let mut by_seed = vec![blanks.clone(); seeds.len()];
            for (method, learning) in blanks.iter().enumerate() {
                let runs = self.complete(
                    learning,
                    &mut *self.start(&algorithms[method], learning.restart, seeds),
                    seeds,
                    observer,
                )?;
                by_seed.iter_mut().zip(runs).for_each(|(learnings, run)| learnings[method].runs.push(run));
            }
            by_seed.into_iter().map(&finish).collect::<Result<Vec<_>>>()
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub(super) fn algorithm(&self, steps: &Steps) -> Algorithm<GainRule> {
        let synchronous = matches!(self.settings.order, VisitOrder::Passes { synchronous: true });
        let usual = steps.algorithm(&self.actions, synchronous, self.settings.initial_q);
        Algorithm {
            step_sizes: self.settings.steps.clone().map_or(usual.step_sizes, StepSizes::Listed),
            ..usual
        }
    }

    /// Runs that have made no update yet.
    pub(super) fn start(
        &self,
        algorithm: &Algorithm<GainRule>,
        restart: f64,
        seeds: &[u64],
    ) -> Box<dyn RunGroup + '_> {
        let Source { rows, ball, .. } = self.source;
        if let VisitOrder::Passes { synchronous } = self.settings.order {
            return Box::new(InPasses::single(&self.table, ball, algorithm, synchronous, seeds));
        }
        let route = Route::EpsilonGreedy { exploration: self.exploration(), restart };
        Box::new(Trajectories::new(rows, Criterion::Average, route, &self.sampler(), algorithm, seeds))
    }

    /// Takes some seeds' runs to the end. Q is averaged over the same stretches, however few the checkpoints.
    fn complete(
        &self,
        learning: &GainLearning,
        runs: &mut dyn RunGroup,
        seeds: &[u64],
        observer: &dyn Observer,
    ) -> Result<Vec<GainRun>> {
        let (rows, moments) = (self.source.rows, checkpoints_up_to(self.effort.updates));
        let mut done = moments.iter().rev().nth(learning.checkpoints.len()).copied().unwrap_or(0);
        runs.advance_observed(rows, done, observer)?;
        // For each run, its mean Q since the last moment, its history, and what its policy earns at least.
        let mut records = vec![(vec![0.0; rows.pair_count()], Vec::new(), 0.0); seeds.len()];
        for &checkpoint in &learning.checkpoints {
            let snapshots =
                ((checkpoint - done) / (SWEEPS_PER_SNAPSHOT * self.effort.pairs)).clamp(1, SNAPSHOTS);
            for taken in 0..snapshots {
                let updates = (checkpoint - done) / (snapshots - taken);
                runs.advance_observed(rows, updates, observer)?;
                done += updates;
                let weight = (taken as f64 + 1.0).recip();
                for (run, (means, ..)) in records.iter_mut().enumerate() {
                    for (mean, q) in means.iter_mut().zip(runs.snapshot(run).q) {
                        *mean = if taken == 0 { q } else { *mean + weight * (q - *mean) };
                    }
                }
            }
            for (run, (q, history, policy_gain)) in records.iter_mut().enumerate() {
                let gain = self.sense.apply(runs.snapshot(run).gain);
                let certificate = exact_certificate(&self.source, &self.actions, q);
                let interval = self.around(gain, certificate.interval, learning);
                history.push(Estimate { gain, error: (gain - learning.exact_gain).abs(), interval });
                *policy_gain = certificate.policy_gain;
                let shown = || q_values(rows, self.sense, q, runs.visits(run), true);
                if observer.wants_checkpoints() {
                    observer.checkpoint(seeds[run], checkpoint, &shown());
                }
                if (seeds[run], checkpoint) == (self.settings.seeds.start, self.effort.updates) {
                    self.first_q.get_or_init(shown);
                }
            }
        }
        let finish = |((q, history, policy_gain), &seed): ((Vec<f64>, _, _), &u64)| {
            observer.tick(0)?;
            self.finish(learning, &q, history, policy_gain, seed)
        };
        records.into_iter().zip(seeds).map(finish).collect()
    }

    fn finish(
        &self,
        learning: &GainLearning,
        q: &[f64],
        history: Vec<Estimate>,
        policy_gain: f64,
        seed: u64,
    ) -> Result<GainRun> {
        let gain = history[history.len() - 1].gain;
        if !(gain.is_finite() && q.iter().all(|q| q.is_finite())) {
            return Err(Error::invalid("learn", "Q overflowed", "use smaller rewards or smaller steps"));
        }
        let Self { source: Source { rows, .. }, sense, actions, effort, reward_spread, .. } = self;
        let samples = (effort.updates / UPDATES_PER_SAMPLE / effort.pairs).max(2);
        let (confidence, fresh) = (learning.confidence, Random::new(!seed).next_u64());
        let sampled =
            sampled_certificate(&mut self.sampler(), actions, q, *reward_spread, samples, confidence, fresh)?;
        let (mut values, policy) = greedy(actions, q);
        values.truncate(if seed == self.settings.seeds.start { values.len() } else { 0 });
        let choice = |(state, action): (usize, &usize)| rows.choice(rows.pairs(state).start + action);
        Ok(GainRun {
            seed,
            history,
            sampled_interval: self.around(gain, sampled.interval, learning),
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
