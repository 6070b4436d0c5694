//! The defaults: a short pilot run of RVI Q-learning, and walks with its policy. The exact plan, if there
//! is one, changes none of them. It only shows whether the reference state was a poor choice.
//!
//! The pilot has a seed of its own, so every run shares its findings. No run starts from its Q or its gain.

use super::interval::greedy;
use super::learner::check_reference;
use super::recurrence::{Chooser, recurrent_from};
use super::steps::{Scales, Steps};
use crate::error::Result;
use crate::options::{AverageSettings, LearnMethod, LearnOptions, LearnSettings, VisitOrder};
use crate::runtime::progress::Observer;
use crate::tabular::learn::passes::{InPasses, PassTable};
use crate::tabular::learn::{
    Aliases, Random, RunGroup, Sampler, Source, TableSampler, extremes, first_highest, happens, pick,
};
use crate::tabular::solve::Plan;
use crate::tabular::table::Rows;

/// The pilot makes one update for so many of a run's, up to a fraction of a second's work.
pub(super) const PILOT_SHARE: u64 = 10;
const PILOT_UPDATES: u64 = 30_000_000;
const PILOT_SEED: u64 = u64::MAX;

/// The pilot's steps suit a memory that fits so many times into its sweeps. Such long steps carry values far,
/// at the price of noise that the policy mostly survives.
pub(super) const PILOT_MEMORIES: f64 = 50.0;

/// A walk is as long as the pilot, within these limits, but long enough to meet each state so many times.
const SHORTEST_WALK: u64 = 10_000;
const LONGEST_WALK: u64 = 200_000;
const STEPS_PER_STATE: u64 = 50;

/// So many samples give a pair's mean reward, and at least so many the range of the policy's.
const MEAN_SAMPLES: u32 = 8;
const RANGE_SAMPLES: usize = 1000;

/// A trajectory restarts if some pair would have fewer visits than this, and under this part of its share.
const FEWEST_VISITS: f64 = 300.0;
const LEAST_SHARE: f64 = 1.0 / 20.0;
const RESTART: f64 = 1.0 / 16.0;

/// What the pilot found.
#[derive(Clone, Debug)]
pub(crate) struct PilotFindings {
    pub scales: Scales,
    /// The chance of a restart at each step of a trajectory.
    pub restart: f64,
    pub chooser: Chooser,
    /// A state that the exact policy keeps visiting, if it leaves the reference for good.
    pub better: Option<usize>,
}

/// For runs of `run_updates` each. `table` and `sampler` are those of `source`.
pub(super) fn pilot(
    source: &Source,
    table: &PassTable,
    mut sampler: TableSampler,
    settings: &LearnSettings<AverageSettings>,
    run_updates: u64,
    exact: Option<&Plan>,
    observer: &dyn Observer,
) -> Result<PilotFindings> {
    let (rows, given) = (source.rows, settings.algorithm.reference);
    let (states, pairs) = (rows.states(), rows.pair_count());
    let counts = Vec::from_iter((0..states).map(|state| rows.pairs(state).len()));
    given.map_or(Ok(()), |state| check_reference(state, states))?;

    // The median of each state's best sampled reward ignores ruinous actions, and moves with any common offset.
    let mut random = Random::new(PILOT_SEED);
    let mut mean = |pair| {
        let rewards = (0..MEAN_SAMPLES).map(|_| sampler.sample(pair, random.next_u64()).reward);
        rewards.map(|reward| reward / f64::from(MEAN_SAMPLES)).sum()
    };
    let mut best = Vec::from_iter((0..states).map(|state| extremes(rows.pairs(state).map(&mut mean))[1]));
    let [least, most] = source.rewards();
    let first_gain = best.select_nth_unstable_by(states / 2, f64::total_cmp).1.clamp(least, most);
    let sweeps = run_updates as f64 / pairs as f64;
    let mut scales =
        Scales { reference: 0, return_time: 1.0, memory: 1.0, sweeps, first_gain, rewards: [least, most] };

    let updates = (run_updates / PILOT_SHARE).min(PILOT_UPDATES).max(pairs as u64);
    let horizon = updates as f64 / pairs as f64;
    let brisk = Scales { memory: horizon / PILOT_MEMORIES, ..scales };
    let steps = Steps::new(LearnMethod::Rvi, brisk, &LearnOptions::default())?;
    let mut run =
        InPasses::single(table, source.ball, &steps.algorithm(&counts, false, 0.0), false, &[PILOT_SEED]);
    run.advance_observed(rows, updates, observer)?;
    let (values, actions) = greedy(&counts, &run.snapshot(0).q);

    let length = updates.clamp(SHORTEST_WALK, LONGEST_WALK).max(STEPS_PER_STATE * states as u64);
    let best: Vec<usize> = (0..states).map(|state| rows.pairs(state).start + actions[state]).collect();
    let start = pick(random.next_u64(), states).0;
    let shares = follow(&source.chain(&best, &values), start, length, &mut random);
    scales.reference = given.unwrap_or_else(|| first_highest(shares.iter().copied()));
    let chooser = if given.is_some() { Chooser::User } else { Chooser::Pilot };
    let better = exact.and_then(|exact| {
        let chain = source.chain(&source.best_pairs(exact), &exact.values);
        let recurrent = recurrent_from(scales.reference, &chain);
        // It has random numbers of its own, so that the findings are the same without it.
        let settled = || follow(&chain, recurrent, length, &mut Random::new(PILOT_SEED));
        (recurrent != scales.reference).then(|| first_highest(settled()))
    });
    // A reference that the walk missed says nothing of the time scale; the number of states stands in.
    let share = shares[scales.reference];
    scales.return_time = if share > 0.0 { share.recip().max(1.0) } else { states as f64 };
    // No pilot sees further than it has swept, so a larger ratio comes from rewards that are nearly alike.
    let rewards = best.iter().cycle().take(states.max(RANGE_SAMPLES));
    let rewards = rewards.map(|&pair| sampler.sample(pair, random.next_u64()).reward);
    scales.memory = memory(extremes(values), extremes(rewards)).min(horizon);
    observer.tick(0)?;

    let VisitOrder::Trajectory { exploration, restart } = settings.order else {
        return Ok(PilotFindings { scales, restart: 0.0, chooser, better });
    };
    let restart = restart.unwrap_or_else(|| {
        let (updates, needed) = (run_updates as f64, FEWEST_VISITS.min(sweeps * LEAST_SHARE));
        let shares = walk(states, 0, length, |state| match happens(random.next_u64(), exploration) {
            true => sampler.sample_any(rows.pairs(state), random.next_u64()).1.next,
            false => sampler.sample(best[state], random.next_u64()).next,
        });
        let starved =
            |(share, &actions): (&f64, &usize)| share * updates * exploration < needed * actions as f64;
        if shares.iter().zip(&counts).any(starved) { RESTART } else { 0.0 }
    });
    Ok(PilotFindings { scales, restart, chooser, better })
}

/// The share of its time that a walk spends in each state, once it has settled.
fn walk(states: usize, mut state: usize, length: u64, mut step: impl FnMut(usize) -> u32) -> Vec<f64> {
    let (mut visits, counted) = (vec![0_u64; states], length - length / 4);
    for left in (0..length).rev() {
        state = step(state) as usize;
        visits[state] += u64::from(left < counted);
    }
    visits.into_iter().map(|visits| visits as f64 / counted as f64).collect()
}

/// [`walk`] along a Markov chain.
fn follow(chain: &Rows, start: usize, length: u64, random: &mut Random) -> Vec<f64> {
    let aliases = Aliases::new(chain, &[]);
    walk(chain.states(), start, length, |state| aliases.draw(state, random.next_u64()).0)
}

/// The span of the relative values over that of the policy's rewards: the steps it takes to build up.
fn memory([lowest, highest]: [f64; 2], [least, most]: [f64; 2]) -> f64 {
    if most > least { (highest - lowest) / (most - least) } else { 1.0 }
}
