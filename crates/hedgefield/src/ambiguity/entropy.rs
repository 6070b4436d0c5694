//! The worst case over the laws q with KL(q ‖ p) <= radius:
//!
//! ```text
//! max over λ >= 0 of  -λ log Σ_i p_i exp(-o_i / λ) - λ radius
//! ```
//!
//! The worst law is p tilted by `exp(-θ x)`, where x is the outcome rescaled to [0, 1] on p's support and
//! θ is the outcomes' span over λ. Its divergence rises with θ, up to `-log p(lowest outcomes)`. A
//! smaller radius is met by Newton's method on the logarithms of both, inside a bracket.

use super::Worst;

/// `exp(-UNDERFLOW)` is 0, even beside the smallest weight.
const UNDERFLOW: f64 = 1500.0;

/// Bisection alone closes the widest bracket in half as many.
const MAX_STEPS: usize = 140;

/// The least mean of `outcomes` within a positive `radius` of `reference`. Its law is written to `law`.
pub(super) fn worst(reference: &[f64], radius: f64, outcomes: &[f64], law: &mut [f64]) -> Worst {
    let support = || outcomes.iter().copied().zip(reference.iter().copied()).filter(|(_, mass)| *mass > 0.0);
    let (lowest, highest) = support()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), (outcome, _)| {
            (low.min(outcome), high.max(outcome))
        });
    // Halved where the span would overflow.
    let half = if (highest - lowest).is_finite() { 1.0 } else { 0.5 };
    let span = (half * highest - half * lowest).max(f64::MIN_POSITIVE);
    let excess = |outcome: f64| ((half * outcome - half * lowest) / span).clamp(0.0, 1.0);

    let (mut floor, mut rest, mut gap) = (0.0, 0.0, 1.0_f64);
    for (outcome, mass) in support() {
        match excess(outcome) {
            0.0 => floor += mass,
            excess => (rest, gap) = (rest + mass, gap.min(excess)),
        }
    }
    if radius >= -log_of(floor, -rest) {
        for ((chance, &outcome), mass) in law.iter_mut().zip(outcomes).zip(reference) {
            *chance = if excess(outcome) == 0.0 { mass / floor } else { 0.0 };
        }
        return Worst { mean: lowest, multiplier: 0.0 };
    }

    // No x in [0, 1] has a variance above 1/4, so the divergence is at most θ² / 8.
    let (mut low, mut high) = ((8.0 * radius).sqrt(), (UNDERFLOW / gap).min(f64::MAX));
    let (_, variance) = moments(reference, outcomes, excess);
    let mut tilt = ((2.0 * radius).sqrt() / variance.sqrt()).min(UNDERFLOW).max(low);
    let (mut steps, mut earlier) = (0, [f64::INFINITY; 2]);
    loop {
        let log_total = lean(reference, outcomes, |outcome| tilt * excess(outcome), law);
        let (mean, variance) = moments(law, outcomes, |outcome| tilt * excess(outcome));
        let divergence = -log_total - mean;
        let met = (divergence - radius).abs() <= 4.0 * f64::EPSILON * (mean - log_total);
        *(if divergence < radius { &mut low } else { &mut high }) = tilt;
        steps += 1;
        if met || high <= low * (1.0 + 4.0 * f64::EPSILON) || steps == MAX_STEPS {
            let dual = ((-log_total - radius) / tilt).clamp(0.0, 1.0);
            return Worst { mean: (half * lowest + span * dual) / half, multiplier: span / tilt / half };
        }
        let step = (radius / divergence).ln() * divergence / variance;
        let newton = tilt * step.exp();
        let sound = low < newton && newton < high && step.abs() <= earlier[0] / 2.0;
        let next = if sound { newton } else { low.sqrt() * high.sqrt() };
        if step.abs() <= 4.0 * f64::EPSILON {
            // The step is lost in rounding, so this tilt is the answer.
            steps = MAX_STEPS - 1;
        } else {
            (earlier, tilt) = ([earlier[1], (next / tilt).ln().abs()], next);
        }
    }
}

/// Writes `reference` times `exp(-penalty)`, rescaled to a law, and returns the logarithm of its sum.
fn lean(reference: &[f64], outcomes: &[f64], penalty: impl Fn(f64) -> f64, law: &mut [f64]) -> f64 {
    let (mut total, mut change) = (0.0, 0.0);
    for ((chance, &outcome), mass) in law.iter_mut().zip(outcomes).zip(reference) {
        // Each of the factor and its distance from 1 keeps its own precision.
        let power = -penalty(outcome);
        let precise = if power > -0.5 { power.exp_m1() } else { power.exp() };
        let (factor, less_one) =
            if power > -0.5 { (1.0 + precise, precise) } else { (precise, precise - 1.0) };
        *chance = mass * factor;
        (total, change) = (total + *chance, change + mass * less_one);
    }
    law.iter_mut().for_each(|chance| *chance /= total);
    log_of(total, change)
}

/// The logarithm of `total`, which is `1 + change`.
fn log_of(total: f64, change: f64) -> f64 {
    if total > 0.5 { change.ln_1p() } else { total.ln() }
}

/// The mean and the variance of a function of the outcome.
fn moments(law: &[f64], outcomes: &[f64], of: impl Fn(f64) -> f64) -> (f64, f64) {
    let terms = || law.iter().zip(outcomes).map(|(chance, &outcome)| (chance, of(outcome)));
    let mean: f64 = terms().map(|(chance, term)| chance * term).sum();
    (mean, terms().map(|(chance, term)| chance * (term - mean) * (term - mean)).sum())
}
