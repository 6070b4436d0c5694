//! The defaults: a short pilot run of RVI Q-learning, and walks with its policy. The exact plan only vets
//! the reference state.
//!
//! The pilot has a seed of its own, so every run shares its findings. No run starts from its Q or its gain.

use super::interval::greedy;
use super::learner::check_reference;
use super::recurrence::recurrent_from;
use super::{Chooser, Sampler, Scales, Steps, Task};
use crate::error::Result;
use crate::options::{LearnMethod, LearnOptions, Schedule};
use crate::runtime::progress::Observer;
use crate::tabular::learn::{Aliases, Joint, Random, extremes, first_highest, happens, in_strides, pick};
use crate::tabular::solve::Plan;
use crate::tabular::table::Rows;

/// The pilot makes one update for so many of a run's, and each walk as many steps, within these limits.
const PILOT_SHARE: u64 = 10;
const PILOT_UPDATES: u64 = 30_000_000;
const WALK_STEPS: [u64; 2] = [10_000, 200_000];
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
    pub chooser: Chooser,
    /// A state that the exact policy keeps visiting, if it leaves the user's reference for good.
    pub better: Option<usize>,
}

pub(super) fn survey<S: Sampler>(
    task: &Task,
    mut sampler: S,
    exact: Option<&Plan>,
    observer: &dyn Observer,
) -> Result<Survey> {
    let (options, rows, states, pairs) =
        (&task.options, task.source.rows, task.actions.len(), task.owners.len());
    let given = options.reference_state.as_ref().map(|state| state.number()).transpose()?;
    given.map_or(Ok(()), |state| check_reference(state, states))?;

    // The median of each state's best sampled reward ignores ruinous actions, and moves with any common offset.
    let mut random = Random::new(PILOT_SEED);
    let mut best = vec![f64::NEG_INFINITY; states];
    for (pair, &state) in task.owners.iter().enumerate() {
        let mean = (0..8).map(|_| sampler.sample(pair, random.next_u64()).reward / 8.0).sum();
        best[state as usize] = best[state as usize].max(mean);
    }
    let [least, most] = task.source.rewards();
    let first_gain = best.select_nth_unstable_by(states / 2, f64::total_cmp).1.clamp(least, most);
    let sweeps = task.effort.updates as f64 / pairs as f64;
    let mut scales =
        Scales { reference: 0, return_time: 1.0, memory: 1.0, sweeps, first_gain, rewards: [least, most] };

    // Long steps carry values far, at the price of noise that the policy mostly survives.
    let updates = (task.effort.updates / PILOT_SHARE).min(PILOT_UPDATES).max(pairs as u64);
    let horizon = updates as f64 / pairs as f64;
    let brisk = Scales { memory: horizon / 50.0, ..scales.clone() };
    let steps = Steps::new(LearnMethod::Rvi, brisk, &LearnOptions::default())?;
    let mut pilot = task.start(&steps, Schedule::Shuffled, 0.0, 0.0, &[PILOT_SEED])?;
    in_strides(rows, 1, updates, observer, |count| pilot.advance(count))?;
    let (values, actions) = greedy(&task.actions, pilot.state(0).1);

    let length = updates.clamp(WALK_STEPS[0], WALK_STEPS[1]).max(50 * states as u64);
    let best: Vec<usize> = (0..states).map(|state| rows.pairs(state).start + actions[state]).collect();
    let start = pick(random.next_u64(), states).0;
    let mut shares = follow(&task.source.chain(&best, &values), start, length, &mut random);
    scales.reference = given.unwrap_or_else(|| first_highest(shares.iter().copied()));
    let (mut chooser, mut better) = (if given.is_some() { Chooser::User } else { Chooser::Pilot }, None);
    if let Some(exact) = exact {
        let chain = task.source.chain(&task.source.best_pairs(exact), &exact.values);
        let recurrent = recurrent_from(scales.reference, &chain);
        if recurrent != scales.reference {
            let settled = follow(&chain, recurrent, length, &mut random);
            let busiest = first_highest(settled.iter().copied());
            match given {
                Some(_) => better = Some(busiest),
                None => (scales.reference, shares, chooser) = (busiest, settled, Chooser::Model),
            }
        }
    }
    // A reference that the walk missed says nothing of the time scale; the number of states stands in.
    let share = shares[scales.reference];
    scales.return_time = if share > 0.0 { share.recip().max(1.0) } else { states as f64 };
    // No pilot sees further than it has swept, so a larger ratio comes from rewards that are nearly alike.
    let rewards = best.iter().cycle().take(states.max(1000));
    let rewards = rewards.map(|&pair| sampler.sample(pair, random.next_u64()).reward);
    scales.memory = memory(extremes(values), extremes(rewards)).min(horizon);
    observer.tick(0)?;

    let restart = options.restart.unwrap_or_else(|| {
        if !options.schedule.walks() {
            return 0.0;
        }
        let (exploration, updates) = (options.exploration_chance(), task.effort.updates as f64);
        let needed = FEWEST_VISITS.min(sweeps / 20.0);
        let shares = walk(states, 0, length, |state| match happens(random.next_u64(), exploration) {
            true => sampler.sample_any(state, || rows.pairs(state), random.next_u64()).1.next,
            false => sampler.sample(best[state], random.next_u64()).next,
        });
        let starved =
            |(share, &actions): (&f64, &usize)| share * updates * exploration < needed * actions as f64;
        if shares.iter().zip(&task.actions).any(starved) { RESTART } else { 0.0 }
    });
    Ok(Survey { scales, restart, chooser, better })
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
    fn by(mut sampler: impl Sampler, random: &mut Random) -> impl FnMut(usize) -> u32 {
        move |state| sampler.sample_any(state, || state..state + 1, random.next_u64()).1.next
    }
    let aliases = Aliases::new(chain, &[]);
    match Joint::new(chain, &[]) {
        Some(joint) => walk(chain.states(), start, length, by(joint.sampler(&aliases), random)),
        None => walk(chain.states(), start, length, by(aliases.sampler(), random)),
    }
}

/// The span of the relative values over that of the policy's rewards: the steps it takes to build up.
fn memory([lowest, highest]: [f64; 2], [least, most]: [f64; 2]) -> f64 {
    if most > least { (highest - lowest) / (most - least) } else { 1.0 }
}
