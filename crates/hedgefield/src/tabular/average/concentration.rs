//! How far SSP Q-learning can be from the fixed point at its current gain, with a given confidence.
//!
//! Time is cut into epochs in which every pair's steps add up to a fixed mass. In each, the distance
//! contracts towards a floor set by the noise and by the gain's movement. `docs/guarantees.md` has the argument.

use std::ops::Range;

use super::Steps;
use crate::tabular::learn::extremes;

/// An epoch gives each pair steps that add up to this or more.
const MASS: f64 = 0.25;

/// What the bound rests on.
pub(super) struct Premises<'a> {
    pub steps: &'a Steps,
    pub weights: &'a [f64],
    /// The reference state's pairs.
    pub reference: Range<usize>,
    /// The most by which two samples of one pair differ in reward.
    pub reward_spread: f64,
    pub initial_q: f64,
    /// Each pair's long-run share of a trajectory. Without them, each pair is updated once in every pass.
    pub frequencies: Option<&'a [f64]>,
    /// The chance with which the bound may fail.
    pub risk: f64,
}

impl Premises<'_> {
    /// The bound on the weighted distance after so many updates.
    pub fn distance(&self, updates: u64) -> f64 {
        let Self { steps, weights, initial_q, .. } = *self;
        let (updates, pairs, [least, most]) = (updates as f64, weights.len() as f64, steps.scales.rewards);
        let [lightest, longest] = extremes(weights.iter().copied());
        let (contraction, size) = (1.0 - 1.0 / longest, most - least + initial_q.abs());
        let range = (2.0 * size * longest + self.reward_spread) / lightest;
        let return_time = extremes(weights[self.reference.clone()].iter().copied())[1];

        // The fewest and the most visits, by some time, to pairs that have this share of the steps.
        let visits = |share: f64, time: f64| match self.frequencies {
            None => [(time / pairs).floor(), (time / pairs).ceil()].map(|passes| passes * share * pairs),
            Some(_) => {
                let events = 4.0 * (pairs + 1.0) * time * (time + 1.0);
                let slack = 2.0 * longest * (1.0 + (time / 2.0 * (events / self.risk).ln().max(0.0)).sqrt());
                [(share * time - slack).max(0.0), (share * time + slack).min(time)]
            }
        };
        // A pair that the trajectory never returns to takes no part.
        let shares = self
            .frequencies
            .map_or(vec![1.0 / pairs], |all| all.iter().copied().filter(|&share| share > 0.0).collect());
        let home = self
            .frequencies
            .map_or(self.reference.len() as f64 / pairs, |all| all[self.reference.clone()].iter().sum());
        let [rarest, commonest] = extremes(shares.iter().copied());
        let step = |visits: f64| steps.q_step(visits as u64);
        let mass = |begin: f64, end: f64| {
            let of = |&share: &f64| {
                (visits(share, end)[0] - visits(share, begin)[1]).max(0.0) * step(visits(share, end)[1])
            };
            extremes(shares.iter().map(of))[0]
        };
        // Azuma-Hoeffding on a pair's step-weighted noise, whose squared weights sum to at most its last step.
        let noise = |begin: f64, end: f64| {
            let (fewest, most) = (visits(rarest, begin)[0], visits(commonest, end)[1].max(1.0));
            range * (step(fewest - 1.0) / 2.0 * (4.0 * pairs * most * (most + 1.0) / self.risk).ln()).sqrt()
        };

        let first_gain = steps.scales.first_gain;
        let mut distance = initial_q.abs() / lightest + (most - first_gain).max(first_gain - least);
        let (mut begin, mut passes) = (0.0, 1.0_f64);
        while begin < updates {
            while mass(begin, begin + passes * pairs) < MASS && begin + passes * pairs < updates {
                passes = (1.2 * passes).ceil();
            }
            let end = updates.min(begin + passes * pairs);
            let [first, last] = [visits(home, begin)[0], visits(home, end)[1]]
                .map(|count| count / self.reference.len() as f64);
            let drift = ((last - first) * steps.gain_step(first) * size * return_time).min(most - least);
            let floor = (contraction * noise(begin, end) + drift) * longest;
            let kept = contraction + (1.0 - contraction) * (-mass(begin, end)).exp();
            distance = floor + kept * (distance - floor).max(0.0) + drift;
            begin = end;
        }
        // While the values stay in their region, so does Q.
        (distance + noise(updates, updates)).min(2.0 * size * longest / lightest + size)
    }
}
