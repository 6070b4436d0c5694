//! Q-learning on any table under a discount or a horizon, for every ball with every seed.

use std::borrow::Cow;

use rayon::prelude::*;

use super::aliases::Aliases;
use super::effort::{Effort, step_decay};
use super::passes::{InPasses, PassTable};
use super::rule::{Algorithm, DiscountedRule, RunGroup, Snapshot, StepSizes};
use super::sampler::{Source, TableSampler, distance, first_highest};
use super::trajectory::{Route, Trajectories};
use crate::ambiguity::{Balls, targets};
use crate::error::Result;
use crate::options::{DiscountedSettings, LearnSettings, VisitOrder};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::table::{MdpRows, Rows};

/// The default chance of a jump to a random pair: often enough to keep every pair visited.
const RESTART: f64 = 0.125;

/// Rarer restarts than this lengthen the default run no further.
const RAREST_RESTART: f64 = 1.0 / 64.0;

/// For the total, no time scale is known beforehand, and steps that fall at this power suit any.
const TOTAL_EXPONENT: f64 = 0.75;

/// One finished run.
#[derive(Debug, PartialEq)]
pub(crate) struct Run {
    pub ball: usize,
    pub seed: u64,
    /// Beside a pair that a trajectory visited, one that it did not has minus infinity.
    pub q: Vec<f64>,
    /// The sup-norm distance to the exact Q at each checkpoint.
    pub errors: Vec<f64>,
}

/// A log to learn along, of whose pairs a learner's table is made.
pub(crate) struct Replay {
    /// The pairs to visit again and again, each at every stage.
    pub order: Vec<u32>,
    /// The same pairs, leading to the states that the exact values are for.
    pub exact_rows: Rows,
}

/// A table, and how to learn on it.
pub(crate) struct Learner<'a> {
    /// The table of one step. Q has an entry for each of its pairs, stage after stage.
    pub rows: Cow<'a, Rows>,
    /// As in [`Source`]: an ordinary MDP has it.
    pub mdp: Option<MdpRows<'a>>,
    pub criterion: Criterion,
    pub settings: LearnSettings<DiscountedSettings>,
    pub effort: Effort,
    /// Present under [`VisitOrder::Log`].
    pub replay: Option<Replay>,
}

/// The highest Q of each state, stage after stage, and the first choice that has it.
pub(crate) type Greedy = (Vec<f64>, Vec<u32>);

/// How a run starts under a discount or a horizon.
pub(crate) fn discounted_algorithm(
    settings: &LearnSettings<DiscountedSettings>,
    criterion: Criterion,
) -> Algorithm<DiscountedRule> {
    let step_sizes = match (&settings.steps, settings.algorithm.step_exponent) {
        (Some(steps), _) => StepSizes::Listed(steps.clone()),
        (None, Some(exponent)) => StepSizes::Polynomial { exponent },
        (None, None) if criterion == Criterion::TOTAL => {
            StepSizes::delayed(step_decay(criterion).recip(), TOTAL_EXPONENT, 1 << 32)
        }
        (None, None) => StepSizes::RescaledLinear { decay: step_decay(criterion) },
    };
    Algorithm { rule: DiscountedRule, step_sizes, initial_q: settings.initial_q }
}

impl<'a> Learner<'a> {
    /// A learner that has no log.
    pub fn new(
        rows: Cow<'a, Rows>,
        mdp: Option<MdpRows<'a>>,
        criterion: Criterion,
        settings: LearnSettings<DiscountedSettings>,
    ) -> Result<Self> {
        // Along a trajectory, only the restarts are sure to reach every pair.
        let share = match settings.order {
            VisitOrder::Passes { .. } => 1.0,
            VisitOrder::Trajectory { restart, .. } => restart.unwrap_or(RESTART).max(RAREST_RESTART),
            VisitOrder::Log => return Err(VisitOrder::missing_log()),
        };
        let effort =
            Effort::discounted(rows.pair_count() * criterion.stages(), share, criterion, settings.updates)?;
        Ok(Self { rows, mdp, criterion, settings, effort, replay: None })
    }

    /// The exact Q that errors are measured from, given the exact values.
    pub fn exact_q(&self, ball: &Balls, values: &[f64]) -> Vec<f64> {
        let rows = self.replay.as_ref().map_or(&*self.rows, |replay| &replay.exact_rows);
        Source { rows, ball, mdp: self.mdp }.q_from(self.criterion, values)
    }

    pub(super) fn algorithm(&self) -> Algorithm<DiscountedRule> {
        discounted_algorithm(&self.settings, self.criterion)
    }

    /// Learns against balls around one law, whose exact values are given, up to the last of some rising
    /// checkpoints. It returns what `finish` keeps of each run, by ball and then by seed.
    pub fn run<T: Send>(
        &self,
        balls: &[Balls],
        exact: &[&[f64]],
        seeds: &[u64],
        checkpoints: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(Run) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let updates = checkpoints.last().copied().unwrap_or(0);
        observer.begin("learning", Some(updates.saturating_mul((seeds.len() * balls.len()) as u64)));
        let exact_q =
            Vec::from_iter(balls.iter().zip(exact).map(|(ball, values)| self.exact_q(ball, values)));
        // `runs` are those of each of some balls with each of some seeds.
        let complete = |runs: &mut dyn RunGroup, balls: &[usize], seeds: &[u64]| {
            let names = balls.iter().flat_map(|&ball| seeds.iter().map(move |&seed| (ball, seed)));
            let (mut errors, mut done) = (vec![Vec::new(); runs.count()], 0);
            for &checkpoint in checkpoints {
                runs.advance_observed(
                    &self.rows,
                    checkpoint - std::mem::replace(&mut done, checkpoint),
                    observer,
                )?;
                for (run, (ball, _)) in names.clone().enumerate() {
                    errors[run].push(distance(&runs.snapshot(run).q, &exact_q[ball]));
                }
            }
            let kept = names.zip(errors).enumerate().map(|(run, ((ball, seed), errors))| {
                Ok((ball, finish(Run { ball, seed, q: self.visited_q(runs.snapshot(run)), errors })?))
            });
            kept.collect::<Result<Vec<_>>>()
        };
        let mut by_ball = Vec::from_iter(balls.iter().map(|_| Vec::new()));
        let finished = self.drive(balls, seeds, complete)?;
        finished.into_iter().flatten().for_each(|(ball, kept)| by_ball[ball].push(kept));
        Ok(by_ball)
    }

    /// Starts a run for each ball and seed, and has `complete` take each group of them to its end. It is given the
    /// places of the group's balls, and its seeds.
    pub(super) fn drive<T: Send>(
        &self,
        balls: &[Balls],
        seeds: &[u64],
        complete: impl Fn(&mut dyn RunGroup, &[usize], &[u64]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let route = match self.settings.order {
            VisitOrder::Passes { synchronous } => return self.in_passes(balls, seeds, synchronous, complete),
            VisitOrder::Trajectory { exploration, restart } => {
                Route::EpsilonGreedy { exploration, restart: restart.unwrap_or(RESTART) }
            }
            VisitOrder::Log => Route::Log(&self.replay.as_ref().ok_or_else(VisitOrder::missing_log)?.order),
        };
        self.along(route, balls, seeds, complete)
    }

    /// The seed alone fixes the visits and the shocks, so the balls of one seed learn side by side.
    fn in_passes<T: Send>(
        &self,
        balls: &[Balls],
        seeds: &[u64],
        synchronous: bool,
        complete: impl Fn(&mut dyn RunGroup, &[usize], &[u64]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let table = PassTable::new(&self.rows, self.mdp, balls, self.criterion)?;
        let (single, batches): (Vec<_>, Vec<_>) =
            targets::batches(balls).into_iter().partition(|batch| batch.len() == 1);
        // Batches in one job share the cost of shuffling, so they part only to fill idle threads.
        let threads = rayon::current_num_threads();
        let filled = seeds.len().is_multiple_of(threads) || seeds.len() >= 4 * threads;
        let mut jobs = Vec::new();
        for batches in batches.chunks(if filled { batches.len().max(1) } else { 1 }).chain(single.chunks(1)) {
            let most = if let [ball] = batches[0][..] { table.seeds_together(&balls[ball]) } else { 1 };
            jobs.extend(seeds.chunks((seeds.len() / threads).clamp(1, most)).map(|seeds| (batches, seeds)));
        }
        let job = |(batches, seeds): (&[Vec<usize>], &[u64])| {
            let mut runs = match batches[0][..] {
                [ball] => InPasses::single(&table, &balls[ball], &self.algorithm(), synchronous, seeds),
                _ => InPasses::batched(&table, balls, batches, &self.algorithm(), synchronous, seeds[0]),
            };
            complete(&mut runs, &batches.concat(), seeds)
        };
        jobs.into_par_iter().with_max_len(1).map(job).collect()
    }

    /// A trajectory follows its own Q, so the balls cannot share one.
    fn along<T: Send>(
        &self,
        route: Route,
        balls: &[Balls],
        seeds: &[u64],
        complete: impl Fn(&mut dyn RunGroup, &[usize], &[u64]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let aliases = self.mdp.map(|table| Aliases::new(table.rows, table.own_rewards));
        let job = |job: usize| {
            let (ball, seed) = (job / seeds.len(), [seeds[job % seeds.len()]]);
            let source = Source { rows: &self.rows, ball: &balls[ball], mdp: self.mdp };
            let sampler = TableSampler::new(&source, aliases.as_ref());
            let mut run =
                Trajectories::new(&self.rows, self.criterion, route, &sampler, &self.algorithm(), &seed);
            complete(&mut run, &[ball], &seed)
        };
        (0..balls.len() * seeds.len()).into_par_iter().with_max_len(1).map(job).collect()
    }

    /// Keeps an initial Q from winning against a learned one.
    pub(super) fn visited_q(&self, Snapshot { mut q, visits, .. }: Snapshot) -> Vec<f64> {
        let pairs = self.rows.pair_count();
        for (q, visits) in q.chunks_mut(pairs).zip(visits.chunks(pairs)) {
            let states = (0..self.rows.states()).map(|state| self.rows.pairs(state));
            let reached = states.filter(|pairs| pairs.clone().any(|pair| visits[pair] > 0));
            reached.flatten().filter(|&pair| visits[pair] == 0).for_each(|pair| q[pair] = f64::NEG_INFINITY);
        }
        q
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
