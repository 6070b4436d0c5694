//! Intervals that hold the best gain, whatever the learner did.
//!
//! For any h let `r = worst mean of (reward + h(next)) - h(state)`, pair by pair. Along any path the h
//! cancel, so a policy earns at least the least r that it picks, and none earns more than the greatest r.

use crate::error::{Error, Result};
use crate::tabular::learn::{Random, Sampler, ShockSampler, Source, extremes, first_highest};

/// What is proved about the gain, as a reward, from every state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    /// The best gain lies between these.
    pub interval: [f64; 2],
    /// The policy that is greedy for Q earns at least this.
    pub policy_gain: f64,
}

/// Each state's highest Q, and the action that has it.
pub(super) fn greedy(actions: &[usize], q: &[f64]) -> (Vec<f64>, Vec<usize>) {
    let best = |rest: &mut &[f64], &count: &usize| {
        let own = rest.split_off(..count)?;
        let action = first_highest(own.iter().copied());
        Some((own[action], action))
    };
    actions.iter().scan(q, best).unzip()
}

/// The certificate for `q`, given bounds on each pair's worst mean of reward + h(next).
fn certify(actions: &[usize], q: &[f64], mut bounds: impl FnMut(usize, &[f64]) -> [f64; 2]) -> Certificate {
    let (values, policy) = greedy(actions, q);
    let (mut low, mut high, mut policy_gain) = (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
    let mut pairs = 0..;
    for (state, &count) in actions.iter().enumerate() {
        let mut best = f64::NEG_INFINITY;
        for (action, pair) in (0..count).zip(&mut pairs) {
            let [lower, upper] = bounds(pair, &values).map(|bound| bound - values[state]);
            (best, high) = (best.max(lower), high.max(upper));
            policy_gain = if action == policy[state] { policy_gain.min(lower) } else { policy_gain };
        }
        low = low.min(best);
    }
    Certificate { interval: [low, high], policy_gain }
}

/// The certificate from the model, which is certain.
pub(super) fn exact_certificate(source: &Source, actions: &[usize], q: &[f64]) -> Certificate {
    let (mut shocks, rows) = (ShockSampler::new(source), source.rows);
    let size = q.iter().fold(0.0, |size: f64, q| size.max(q.abs()));
    certify(actions, q, |pair, values| {
        let mean = shocks.worst(pair, values).mean;
        let rounding = (0..rows.shocks()).map(|shock| {
            let terms = rows.entries(pair, shock).0.len() + 4;
            terms as f64 * f64::EPSILON * (size + rows.reward(pair, shock).abs())
        });
        let rounding: f64 = rounding.sum();
        [mean - rounding, mean + rounding]
    })
}

/// A certificate from fresh samples alone, `samples` for each pair, that holds with chance `confidence`.
///
/// `actions` counts each state's pairs. No two samples of one pair may differ in reward by more than
/// `reward_spread`. Each mean is widened by Maurer and Pontil's empirical Bernstein bound, on both sides.
pub fn sampled_certificate(
    sampler: &mut impl Sampler,
    actions: &[usize],
    q: &[f64],
    reward_spread: f64,
    samples: u64,
    confidence: f64,
    seed: u64,
) -> Result<Certificate> {
    let fits = !q.is_empty() && !actions.contains(&0) && actions.iter().sum::<usize>() == q.len();
    if !(fits && samples >= 2 && reward_spread >= 0.0 && confidence > 0.0 && confidence < 1.0) {
        let hint =
            "give one Q for each pair, 2 samples or more, a spread of 0 or more and a confidence below 1";
        return Err(Error::invalid("learn.confidence", "no interval can be drawn from these", hint));
    }
    let [lowest, highest] = extremes(greedy(actions, q).0);
    let (range, count) = (highest - lowest + reward_spread, samples as f64);
    let mut random = Random::new(seed);
    Ok(certify(actions, q, |pair, values| {
        // Measured from the first sample, so that the variance survives a large common offset.
        let mut target = sampler.targets(pair, values);
        let first = target(random.next_u64());
        let (mut sum, mut squares) = (0.0, 0.0);
        for _ in 1..samples {
            let offset = target(random.next_u64()) - first;
            (sum, squares) = (sum + offset, squares + offset * offset);
        }
        let (mean, variance) = (first + sum / count, (squares - sum * sum / count).max(0.0) / (count - 1.0));
        let rounding = 4.0 * f64::EPSILON * (mean.abs() + highest.abs().max(lowest.abs()));
        let margin = bernstein_margin(variance, range, count, q.len() as f64, confidence) + rounding;
        [mean - margin, mean + margin]
    }))
}

/// How far a mean of `count` samples may be off, either way, for all of so many `means` at once.
pub(crate) fn bernstein_margin(variance: f64, range: f64, count: f64, means: f64, confidence: f64) -> f64 {
    let log = (4.0 * means / (1.0 - confidence)).ln();
    (2.0 * variance * log / count).sqrt() + 7.0 * range * log / (3.0 * (count - 1.0))
}
