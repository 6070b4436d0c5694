//! Many seeded runs on one table, each measured against the exact gain and certified without it.

use rayon::prelude::*;

use super::interval::{exact_certificate, greedy};
use super::passes::{GainRule, Rvi, Ssp};
use super::survey::{Survey, survey};
use super::trajectory::{Run, TOGETHER, Tour};
use super::{Estimate, GainLearner, GainLearning, GainRun, Sampler, Source, Steps, sampled_certificate};
use crate::error::{Error, Result};
use crate::options::{LearnMethod, LearnOptions, Schedule, SolveOptions};
use crate::plan::grid::q_learning::{Effort, checkpoints_up_to};
use crate::population::{Criterion, Sense};
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::learn::{Joint, Prepared, Random, Shocks, Solos, extremes, in_strides, owners};
use crate::tabular::solve::Plan;

/// The fewest useful visits to each pair, and ample ones.
const VISITS: [u64; 2] = [100, 10_000];

/// The default is ample visits, within these updates if that leaves it the fewest useful.
const DEFAULT_UPDATES: [u64; 2] = [10_000_000, 300_000_000];

/// The interval from samples draws one for so many updates.
const UPDATES_PER_SAMPLE: u64 = 10;

/// Q is averaged over up to so many moments between two checkpoints, which narrows the intervals.
const SNAPSHOTS: u64 = 16;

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
    pub source: Source<'a>,
    pub(super) sense: Sense,
    pub options: LearnOptions,
    pub effort: Effort,
    /// Each state's number of pairs.
    pub(super) actions: Vec<usize>,
    /// Each pair's state.
    pub(super) owners: Vec<u32>,
    table: Prepared<'a>,
    joint: Option<Joint>,
    pub(super) reward_spread: f64,
}

/// Some runs that keep in step, in passes or along trajectories.
pub(super) trait Runs {
    /// Makes so many more updates in each.
    fn advance(&mut self, updates: u64);

    /// One run's gain and Q.
    fn state(&self, run: usize) -> (f64, &[f64]);
}

impl<R: GainRule> Runs for Solos<'_, R> {
    fn advance(&mut self, updates: u64) {
        Solos::advance(self, updates);
    }

    fn state(&self, run: usize) -> (f64, &[f64]) {
        let values = &self.runs[run].values;
        (values.rule.gain(), &values.q)
    }
}

impl<S: Sampler> Runs for (Vec<Run<S>>, Tour<'_>) {
    fn advance(&mut self, updates: u64) {
        Run::advance(&mut self.0, &self.1, updates);
    }

    fn state(&self, run: usize) -> (f64, &[f64]) {
        let learner = &self.0[run].learner;
        (learner.gain(), learner.q())
    }
}

/// Evaluates an expression with `$new` as the maker of a task's samplers, whichever their type.
macro_rules! sampling {
    ($task:expr, $new:ident => $body:expr) => {
        match ($task.table.aliases(), &$task.joint) {
            (Some(aliases), Some(joint)) => {
                let $new = || joint.sampler(aliases);
                $body
            }
            (Some(aliases), None) => {
                let $new = || aliases.sampler();
                $body
            }
            (None, _) => {
                let $new = || Shocks::new(&$task.source);
                $body
            }
        }
    };
}

impl<'a> Task<'a> {
    pub fn new(source: Source<'a>, sense: Sense, options: LearnOptions) -> Result<Self> {
        options.validate()?;
        options.check_no_log()?;
        options.check_for(Criterion::Average)?;
        let (rows, pairs) = (source.rows, source.rows.pair_count() as u64);
        let [fewest, ample] = VISITS.map(|visits| visits * pairs);
        let usual = DEFAULT_UPDATES[1].clamp(fewest, ample).max(DEFAULT_UPDATES[0]);
        Ok(Self {
            effort: Effort { updates: options.updates.unwrap_or(usual), pairs, fewest_useful: fewest },
            actions: (0..rows.states()).map(|state| rows.pairs(state).len()).collect(),
            owners: owners(rows),
            table: Prepared::new(
                rows,
                source.own_rewards,
                std::slice::from_ref(source.ball),
                Criterion::Average,
            )?,
            joint: source
                .own_rewards
                .filter(|_| options.schedule.walks())
                .and_then(|own| Joint::new(rows, own)),
            reward_spread: source.reward_spread(),
            source,
            sense,
            options,
        })
    }

    /// Runs the pilot, which settles the reference state and the scales of the steps. `exact` vets the reference.
    pub fn survey(&self, exact: Option<&Plan>, observer: &dyn Observer) -> Result<Survey> {
        sampling!(self, new => survey(self, new(), exact, &Quiet(observer)))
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
        let mut blanks = self.blanks(methods, seeds.len(), exact, solve, observer)?;
        blanks.iter_mut().for_each(|blank| blank.checkpoints = vec![self.effort.updates]);
        for batch in self.learn_each(blanks, &seeds, observer, Ok)? {
            GainLearning::join(&mut all, batch);
        }
        Ok(all)
    }

    /// Begins to learn so many seeds: runs the pilot, and gives each method's results with no runs yet.
    pub fn blanks(
        &self,
        methods: &[LearnMethod],
        seeds: usize,
        exact: &Plan,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let (gain, error_bound) = one_gain(exact, self.sense)?;
        methods.iter().try_for_each(|&method| self.options.exponents(method).map(drop))?;
        let &LearnOptions { schedule, confidence, .. } = &self.options;
        observer.begin("learning", Some(self.effort.updates.saturating_mul((seeds * methods.len()) as u64)));
        let Survey { scales, restart, chooser, better } = self.survey(Some(exact), observer)?;
        let blank = |&method: &LearnMethod| {
            Ok(GainLearning {
                steps: Steps::new(method, scales.clone(), &self.options)?,
                reference_chosen_by: chooser,
                better_reference_state: better.filter(|_| method == LearnMethod::Ssp),
                schedule,
                exploration: self.options.exploration_chance(),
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
        let most = match self.options.schedule.walks() {
            true if self.joint.is_some() => 1,
            true => TOGETHER,
            false => self.table.together(self.source.ball),
        };
        let together = (seeds.len() / rayon::current_num_threads()).clamp(1, most);
        let moments = checkpoints_up_to(self.effort.updates);
        let batches = seeds.par_chunks(together).with_max_len(1).map(|seeds| {
            let mut by_seed = vec![blanks.clone(); seeds.len()];
            for (method, learning) in blanks.iter().enumerate() {
                let runs = self.batch(learning, &moments, seeds, observer)?;
                by_seed.iter_mut().zip(runs).for_each(|(learnings, run)| learnings[method].runs.push(run));
            }
            by_seed.into_iter().map(&finish).collect::<Result<Vec<_>>>()
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Runs that have made no update yet. `initial_q` is a reward.
    pub(super) fn start<'b>(
        &'b self,
        steps: &'b Steps,
        schedule: Schedule,
        restart: f64,
        initial_q: f64,
        seeds: &[u64],
    ) -> Result<Box<dyn Runs + 'b>> {
        if !schedule.walks() {
            let (table, Source { rows, ball, .. }) = (&self.table, self.source);
            return Ok(if steps.method == LearnMethod::Ssp {
                let rule = Ssp::new(steps, rows, schedule);
                Box::new(Solos::new(table, ball, schedule, rule, initial_q, seeds))
            } else {
                let rule = Rvi::new(steps, rows, schedule, initial_q);
                Box::new(Solos::new(table, ball, schedule, rule, initial_q, seeds))
            });
        }
        let learner = GainLearner::new(&self.actions, steps.clone(), initial_q)?;
        let tour = Tour { exploration: self.options.exploration_chance(), restart, owners: &self.owners };
        sampling!(self, new => {
            let runs = seeds.iter().map(|&seed| Run::new(learner.clone(), new(), seed));
            Ok(Box::new((Vec::from_iter(runs), tour)))
        })
    }

    /// Runs some seeds side by side. The learning's checkpoints are the last of `moments`.
    fn batch(
        &self,
        learning: &GainLearning,
        moments: &[u64],
        seeds: &[u64],
        observer: &dyn Observer,
    ) -> Result<Vec<GainRun>> {
        let (rows, initial_q) = (self.source.rows, self.sense.apply(self.options.initial_q));
        let mut runs = self.start(&learning.steps, learning.schedule, learning.restart, initial_q, seeds)?;
        let mut done = moments.iter().rev().nth(learning.checkpoints.len()).copied().unwrap_or(0);
        in_strides(rows, seeds.len(), done, observer, |count| runs.advance(count))?;
        // For each run, its mean Q since the last moment, its history, and what its policy earns at least.
        let mut records = vec![(vec![0.0; self.owners.len()], Vec::new(), 0.0); seeds.len()];
        for &checkpoint in &learning.checkpoints {
            let snapshots = ((checkpoint - done) / (4 * self.effort.pairs)).clamp(1, SNAPSHOTS);
            for taken in 0..snapshots {
                let updates = (checkpoint - done) / (snapshots - taken);
                in_strides(rows, seeds.len(), updates, observer, |count| runs.advance(count))?;
                done += updates;
                let weight = (taken as f64 + 1.0).recip();
                for (run, (means, ..)) in records.iter_mut().enumerate() {
                    for (mean, &q) in means.iter_mut().zip(runs.state(run).1) {
                        *mean = if taken == 0 { q } else { *mean + weight * (q - *mean) };
                    }
                }
            }
            for (run, (q, history, policy_gain)) in records.iter_mut().enumerate() {
                let gain = self.sense.apply(runs.state(run).0);
                let certificate = exact_certificate(&self.source, &self.actions, q);
                let interval = self.around(gain, certificate.interval, learning);
                history.push(Estimate { gain, error: (gain - learning.exact_gain).abs(), interval });
                *policy_gain = certificate.policy_gain;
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
        let sampled = sampling!(self, new => {
            sampled_certificate(&mut new(), actions, q, *reward_spread, samples, confidence, fresh)?
        });
        let (mut values, policy) = greedy(actions, q);
        values.truncate(if seed == self.options.seed { values.len() } else { 0 });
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
