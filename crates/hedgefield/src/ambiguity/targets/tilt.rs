//! The worst mean over a Kullback-Leibler ball in every lane, by Newton's method from a pair's last tilt.
//!
//! With x the outcome rescaled to [0, 1] and `Z = Σ p exp(-θ x)`, the dual is `(-log Z - radius) / θ`. It is
//! flat at its peak, so one step that is short enough gives the peak's height to about 1e-10. A lane that
//! does not get there soon is left to [`Ball::worst`], which brackets its tilt.
//!
//! A run is 7 times as fast as with that method alone. The exponential and the logarithm are written out for
//! vectors, which makes a study of 8 radii 1.8 times as fast as calling the library's for each lane.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Select, Simd, SimdMask};

use crate::ambiguity::{Ball, Shape};
use crate::runtime::lanes::Lanes;

/// A step below this part of the tilt is the last.
const SHORT: f64 = 5e-4;
const MOST_STEPS: usize = 8;

/// One step changes the tilt by at most this factor, since Newton's method overshoots from afar.
const TRUST: f64 = 4.0;

/// Adding this rounds to a whole number, which is left in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

pub(super) struct Tilt<V> {
    radius: V,
    /// If the lowest outcomes have this much of the law, the adversary can put all of it there.
    enough: V,
    /// The shock values that have mass, each with its mass and its x.
    support: Vec<(usize, f64, V)>,
}

impl<V: Copy> Tilt<V> {
    pub fn new<S: Simd>(simd: S, balls: &[&Ball]) -> Self
    where
        V: Lanes<S>,
    {
        // A spare lane has an infinite radius, which needs no step.
        let radius = V::from_fn(simd, |lane| match balls.get(lane).map(|ball| ball.shape()) {
            Some(Shape::Entropy(radius)) => *radius,
            _ => f64::INFINITY,
        });
        let law = balls[0].law();
        let support = law.iter().enumerate().filter(|(_, mass)| **mass > 0.0);
        Self {
            support: support.map(|(shock, &mass)| (shock, mass, radius)).collect(),
            enough: V::from_fn(simd, |lane| (-radius[lane]).exp()),
            radius,
        }
    }

    /// The tilt, and by how much the worst mean is below the reference mean. A guess of 0 is none.
    /// `exact` gives that loss, and the multiplier, for a lane that is left over.
    #[inline(always)]
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        outcomes: &[V],
        guess: V,
        exact: &mut dyn FnMut(usize) -> (f64, f64),
    ) -> (V, V)
    where
        V: Lanes<S>,
    {
        let (zero, first) = (V::splat(simd, 0.0), outcomes[self.support[0].0]);
        let (mut lowest, mut highest) = (first, first);
        for &(shock, ..) in &self.support {
            (lowest, highest) = (lowest.min(outcomes[shock]), highest.max(outcomes[shock]));
        }
        let span = (highest - lowest).max(f64::MIN_POSITIVE);
        let (scale, mut floor, mut mean, mut square) = (span.recip(), zero, zero, zero);
        for (shock, mass, x) in &mut self.support {
            *x = (outcomes[*shock] - lowest) * scale;
            floor += x.simd_eq(zero).select(V::splat(simd, *mass), zero);
            (mean, square) = (mean + *x * *mass, square + *x * *x * *mass);
        }
        let (twice, mut open) = (self.radius * 2.0, !floor.simd_ge(self.enough));
        let mut tilt = open.select(guess, V::splat(simd, 1.0));
        if tilt.simd_eq(zero).any_true() {
            tilt = tilt.simd_eq(zero).select((twice / (square - mean * mean)).sqrt(), tilt);
        }
        let (mut worst, mut found) = (zero, guess);
        for _ in 0..MOST_STEPS {
            if open.all_false() {
                break;
            }
            let (mut total, mut first, mut second) = (zero, zero, zero);
            for &(_, mass, x) in &self.support {
                let penalty = tilt * x;
                let weight = decay(simd, penalty) * mass;
                (total, first) = (total + weight, first + weight * penalty);
                second += weight * penalty * penalty;
            }
            let (log_total, share) = (log(simd, total), total.recip());
            let (paid, divergence) = (first * share, -log_total - first * share);
            // The root of the divergence is nearly linear in the tilt.
            let root = (divergence * twice * 2.0).sqrt();
            let step = (root - divergence * 2.0) / (second * share - paid * paid);
            let done = open & step.abs().simd_lt(SHORT) & divergence.simd_gt(self.radius * 0.5);
            let peak = (-log_total - self.radius + (self.radius - divergence) * step * 0.5) / tilt;
            tilt *= (step + 1.0).max(1.0 / TRUST).min(TRUST);
            // The instruction sets disagree on the maximum of a NaN, so such a lane must not go on.
            tilt = step.is_nan().select(step, tilt);
            (worst, found) = (done.select(peak, worst), done.select(tilt, found));
            open &= !done;
        }
        let mut loss = (mean - worst) * span;
        if open.any_true() {
            for lane in (0..V::LEN).filter(|&lane| open.test(lane)) {
                let multiplier;
                (loss[lane], multiplier) = exact(lane);
                found[lane] = if multiplier > 0.0 { span[lane] / multiplier } else { 0.0 };
            }
        }
        (found, loss)
    }
}

/// `exp(-x)` for x of 0 or more, to 14 digits; beyond 700 it stays at `exp(-700)`.
#[inline(always)]
fn decay<S: Simd, V: Lanes<S>>(simd: S, x: V) -> V {
    const SERIES: [f64; 12] = {
        let (mut terms, mut power) = ([1.0; 12], 1);
        while power < 12 {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let x = x.simd_gt(700.0).select(V::splat(simd, 700.0), x);
    let doublings = x * -LOG2_E + ROUNDER;
    let rest = (doublings - ROUNDER) * -LN_2 - x;
    series(SERIES, rest) * V::from_bits((doublings.to_bits() + 1023) << 52)
}

/// The logarithm of a positive, normal number.
#[inline(always)]
fn log<S: Simd, V: Lanes<S>>(simd: S, x: V) -> V {
    const SERIES: [f64; 12] = {
        let (mut terms, mut power) = ([0.0; 12], 0);
        while power < 12 {
            terms[power] = 2.0 / (2 * power + 1) as f64;
            power += 1;
        }
        terms
    };
    // x is 2^(exponent - 1023) times a number between the roots of 1/2 and 2.
    let exponent = (x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let rest = V::from_bits(x.to_bits() - (exponent << 52) + 1f64.to_bits());
    let doublings = V::from_bits(exponent | V::splat(simd, ROUNDER).to_bits()) - (ROUNDER + 1023.0);
    let ratio = (rest - 1.0) / (rest + 1.0);
    doublings * LN_2 + ratio * series(SERIES, ratio * ratio)
}

/// A polynomial, by Estrin's scheme: few operations wait on each other.
#[inline(always)]
fn series<S: Simd, V: Lanes<S>>(c: [f64; 12], x: V) -> V {
    let (second, fourth) = (x * x, (x * x) * (x * x));
    let low = (x * c[1] + c[0]) + (x * c[3] + c[2]) * second;
    let middle = (x * c[5] + c[4]) + (x * c[7] + c[6]) * second;
    let high = (x * c[9] + c[8]) + (x * c[11] + c[10]) * second;
    low + middle * fourth + high * (fourth * fourth)
}
