//! The defaults, from samples alone: a short pilot run of RVI Q-learning, and walks with its policy.
//!
//! The pilot has a seed of its own, so every run shares its findings. No run starts from its Q or its gain.

use rand::Rng;

use super::learner::{check_reference, first_highest};
use super::sampler::{extremes, pick};
use super::schedule::{Run, Tour};
use super::{GainLearner, Sampler, Scales, Steps, Task};
use crate::error::Result;
use crate::options::{LearnMethod, LearnOptions, Schedule};
use crate::progress::Observer;

/// The pilot makes one update for so many of a run's, and each walk as many steps, within these limits.
const PILOT_SHARE: u64 = 10;
const WALK_STEPS: [u64; 2] = [10_000, 1_000_000];
const PILOT_SEED: u64 = u64::MAX;

/// A trajectory restarts if some pair would have fewer visits than this, and under a twentieth of its share.
const FEWEST_VISITS: f64 = 300.0;
const RESTART: f64 = 1.0 / 16.0;

/// What the pilot found.
#[derive(Clone, Debug)]
pub(crate) struct Survey {
    pub scales: Scales,
    /// The chance of a restart at each step of a trajectory.
    pub restart: f64,
}

pub(super) fn survey<S: Sampler>(task: &Task, mut sampler: S, observer: &dyn Observer) -> Result<Survey> {
    let (options, states, pairs) = (&task.options, task.actions.len(), task.owners.len());
    let given = options.reference_state.as_ref().map(|state| state.number()).transpose()?;
    given.map_or(Ok(()), |state| check_reference(state, states))?;
    let tour = Tour { schedule: Schedule::Shuffled, ..task.tour(0.0) };

    // The median ignores a few ruinous actions, and a common offset in the rewards then changes nothing.
    let (zeros, mut random) = (vec![0.0; states], super::schedule::random(PILOT_SEED));
    let mut draw = |pair| sampler.sample(pair % pairs, &zeros, random.next_u64()).target;
    let mut rewards: Vec<f64> = (0..pairs * 1000_usize.div_ceil(pairs)).map(&mut draw).collect();
    rewards.sort_by(f64::total_cmp);
    let [least, most] = task.source.rewards();
    let first_gain = rewards[rewards.len() / 2].clamp(least, most);
    let mut scales =
        Scales { reference: 0, return_time: 1.0, memory: 1.0, first_gain, rewards: [least, most] };

    // Long steps carry values far, at the price of noise that the policy mostly survives.
    let updates = (task.effort.updates / PILOT_SHARE).max(pairs as u64);
    let brisk = Scales { memory: updates as f64 / pairs as f64 / 50.0, ..scales.clone() };
    let steps = Steps::new(LearnMethod::Rvi, brisk, &LearnOptions::default())?;
    let mut pilot = [Run::new(GainLearner::new(&task.actions, steps, 0.0)?, sampler, &tour, PILOT_SEED)];
    task.advance(&mut pilot, &tour, updates, observer)?;
    let [mut pilot] = pilot;

    let length = updates.clamp(WALK_STEPS[0], WALK_STEPS[1]).max(20 * states as u64);
    let shares = walk(&mut pilot, None, length);
    scales.reference = given.unwrap_or_else(|| first_highest(shares.iter().copied()));
    // A reference that the walk missed says nothing of the time scale; the number of states stands in.
    let share = shares[scales.reference];
    scales.return_time = if share > 0.0 { share.recip().max(1.0) } else { states as f64 };
    scales.memory = memory(&mut pilot, &zeros);
    observer.tick(0)?;

    let restart = options.restart.unwrap_or_else(|| {
        if options.schedule != Schedule::Trajectory {
            return 0.0;
        }
        let (exploration, updates) = (task.tour(0.0).exploration, task.effort.updates as f64);
        let needed = FEWEST_VISITS.min(updates / pairs as f64 / 20.0);
        let shares = walk(&mut pilot, Some(exploration), length);
        let starved =
            |(share, &actions): (&f64, &usize)| share * updates * exploration < needed * actions as f64;
        if shares.iter().zip(&task.actions).any(starved) { RESTART } else { 0.0 }
    });
    Ok(Survey { scales, restart })
}

/// The share of its time that a walk spends in each state, once it has settled.
///
/// It explores as a learner would, from state 0; or, with `None`, follows the policy under the worst law.
fn walk<S: Sampler>(pilot: &mut Run<S>, exploration: Option<f64>, length: u64) -> Vec<f64> {
    let states = pilot.learner.states();
    let (mut shares, counted) = (vec![0.0; states], length - length / 4);
    let best: Vec<usize> = (0..states).map(|state| pilot.choose(state, 0.0)).collect();
    let mut state = if exploration.is_some() { 0 } else { pick(pilot.random.next_u64(), states).0 };
    for left in (0..length).rev() {
        let bits = pilot.random.next_u64();
        state = match exploration {
            Some(exploration) => {
                let pair = pilot.choose(state, exploration);
                pilot.sampler.sample(pair, pilot.learner.onward(), bits).next
            }
            None => pilot.sampler.follow(best[state], pilot.learner.onward(), bits),
        };
        shares[state] += if left < counted { (counted as f64).recip() } else { 0.0 };
    }
    shares
}

/// The span of the relative values over that of the policy's rewards: the steps it takes to build up.
fn memory<S: Sampler>(pilot: &mut Run<S>, zeros: &[f64]) -> f64 {
    let reward = |state| {
        let pair = pilot.choose(state % zeros.len(), 0.0);
        pilot.sampler.sample(pair, zeros, pilot.random.next_u64()).target
    };
    let [least, most] = extremes((0..zeros.len().max(1000)).map(reward));
    let [lowest, highest] = extremes(pilot.learner.onward().iter().copied());
    // No pilot can see further than it has swept, so a larger ratio comes from rewards that are all alike.
    let sweeps = pilot.learner.steps().scales.memory * 50.0;
    if most > least { ((highest - lowest) / (most - least)).min(sweeps) } else { 1.0 }
}
