//! Well-known MDPs, at any size. The same arguments always give the same MDP.

use rand::{RngExt, SeedableRng, seq::index};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Mdp, MdpBuilder, Transition};
use crate::error::{Error, Result};
use crate::population::Sense;
use crate::runtime::memory::check_memory;

/// Access control (Sutton and Barto, example 10.2, which has 10 servers).
///
/// State `4 * free + p` has so many free servers, and a customer who pays `2^p`. Action 0 rejects the
/// customer and action 1 accepts. Then each busy server frees with probability 0.06.
pub fn access_control(servers: usize) -> Result<Mdp> {
    const FREES: f64 = 0.06;
    let states = servers.saturating_add(1).saturating_mul(4);
    let mut builder = begin(states, 2, states, Sense::Reward)?;
    // For each number of busy servers, the law of how many become free.
    let mut freed = vec![vec![1.0]];
    for busy in 0..servers {
        let padded = [&[0.0], &freed[busy][..], &[0.0]].concat();
        freed.push(padded.windows(2).map(|near| FREES * near[0] + (1.0 - FREES) * near[1]).collect());
    }
    for state in 0..states {
        for accepted in 0..=(state / 4).min(1) {
            let (free, payoff) = (state / 4 - accepted, (accepted << (state % 4)) as f64);
            let law = freed[servers - free].iter().flat_map(|chance| [chance / 4.0; 4]);
            builder.action(accepted as u32, &paying(payoff, (4 * free..).zip(law)))?;
        }
        builder.end_state()?;
    }
    builder.finish()
}

/// Forest management (the MDP toolbox's example, which has 3 ages).
///
/// Action 0 waits, at a risk of fire of 0.1, and earns 4 at the last age. Action 1 cuts, and earns
/// nothing at age 0, 2 at the last age and 1 between.
pub fn forest(ages: usize) -> Result<Mdp> {
    let mut builder = begin(ages, 2, 2, Sense::Reward)?;
    for age in 0..ages {
        let (wait, cut) = if age + 1 == ages { (4.0, 2.0) } else { (0.0, age.min(1) as f64) };
        builder.action(0, &paying(wait, [(0, 0.1), ((age + 1).min(ages - 1), 0.9)]))?;
        builder.action(1, &paying(cut, [(0, 1.0)]))?;
        builder.end_state()?;
    }
    builder.finish()
}

/// A queue of 0 to `states - 1` customers, with a choice of five service rates. It mixes slowly.
///
/// A step brings an arrival with probability 0.45, a service with the chosen rate, or nothing. With `s`
/// customers it costs `s/1000 + (s/1000)^2 / 10 + 0.2 (rate - 0.3)^2`.
pub fn queue(states: usize) -> Result<Mdp> {
    const ARRIVAL: f64 = 0.45;
    const RATES: [f64; 5] = [0.30, 0.40, 0.45, 0.50, 0.54];
    let mut builder = begin(states, RATES.len(), 3, Sense::Cost)?;
    for length in 0..states {
        let load = length as f64 / 1000.0;
        for (action, rate) in (0..).zip(RATES) {
            let down = if length > 0 { rate } else { 0.0 };
            let up = if length + 1 < states { ARRIVAL } else { 0.0 };
            let law = [down, 1.0 - down - up, up].into_iter().enumerate().filter(|(_, chance)| *chance > 0.0);
            let cost = load + load * load / 10.0 + 0.2 * (rate - 0.3) * (rate - 0.3);
            builder.action(action, &paying(cost, law.map(|(shift, chance)| (length + shift - 1, chance))))?;
        }
        builder.end_state()?;
    }
    builder.finish()
}

/// Every pair can lead to every state, with random chances, and has a random cost from 0 to 1.
pub fn random_dense(states: usize, actions: usize, seed: u64) -> Result<Mdp> {
    random([states, actions, states], Sense::Cost, seed)
}

/// A Garnet MDP: every pair has so many random successors, and a random reward from 0 to 1.
pub fn random_sparse(states: usize, actions: usize, successors: usize, seed: u64) -> Result<Mdp> {
    random([states, actions, successors], Sense::Reward, seed)
}

/// Each law is uniform on its simplex: the gaps between sorted uniform numbers.
fn random([states, actions, successors]: [usize; 3], sense: Sense, seed: u64) -> Result<Mdp> {
    let mut builder = begin(states, actions, successors, sense)?;
    if successors > states {
        let problem = format!("{successors} successors are more than the {states} states");
        return Err(Error::invalid("successors", problem, "ask for fewer"));
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    for _ in 0..states {
        for action in 0..actions as u32 {
            let mut targets = index::sample(&mut random, states, successors).into_vec();
            targets.sort_unstable();
            let mut cuts: Vec<f64> = (1..successors).map(|_| random.random()).chain([0.0, 1.0]).collect();
            cuts.sort_unstable_by(f64::total_cmp);
            let law = cuts.windows(2).map(|ends| ends[1] - ends[0]);
            builder.action(action, &paying(random.random(), targets.into_iter().zip(law)))?;
        }
        builder.end_state()?;
    }
    builder.finish()
}

/// A builder, if an MDP of this size can be held.
fn begin(states: usize, actions: usize, successors: usize, sense: Sense) -> Result<MdpBuilder> {
    for (key, count) in [("states", states), ("actions", actions), ("successors", successors)] {
        if !(1..=1 << 30).contains(&count) {
            return Err(Error::invalid(key, format!("{count} is not allowed here"), "use 1 to a billion"));
        }
    }
    let bytes = states as f64 * actions as f64 * (20.0 + 12.0 * successors as f64);
    check_memory("states", bytes, "ask for a smaller MDP")?;
    Ok(MdpBuilder::new(states, sense))
}

fn paying(payoff: f64, law: impl IntoIterator<Item = (usize, f64)>) -> Vec<Transition> {
    law.into_iter().map(|(to, probability)| Transition { to: to as u32, probability, payoff }).collect()
}
