//! Elementary functions without branches, so that a loop of them is vectorised. The C library's take a case at a time,
//! and would be most of the work in an epidemic's step. These are within two units in the last place, of the result or,
//! for a sine or a cosine, of 1.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

/// Up to this size an argument needs no reduction, and [`near_zero`] gives the same bits as [`expm1`].
pub const SMALL: f64 = 0.34;

/// Adding this rounds a number to a whole one, which can be read from the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// ln 2 in two parts. Whole multiples of the first are exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// Past these, the result is 0 or infinite.
const ARGUMENTS: [f64; 2] = [-746.0, 710.0];

/// Past this, subtracting 1 changes nothing.
const LARGE: f64 = 40.0;

/// `expm1` by its Taylor series, for a size up to half of ln 2.
#[inline(always)]
pub fn near_zero(x: f64) -> f64 {
    let (square, pair) =
        (x * x, |factorial: f64, next: f64| 1.0 / factorial + x * (1.0 / (factorial * next)));
    let fourth = square * square;
    let low = pair(2.0, 3.0) + square * pair(24.0, 5.0);
    let middle = pair(720.0, 7.0) + square * pair(40_320.0, 9.0);
    let high = pair(3_628_800.0, 11.0) + square * pair(479_001_600.0, 13.0);
    x + square * (low + fourth * (middle + fourth * high))
}

/// exp(x) as (1 + the first) times the other two, which are powers of 2 that cannot overflow.
#[inline(always)]
fn reduced(x: f64) -> [f64; 3] {
    let x = x.clamp(ARGUMENTS[0], ARGUMENTS[1]);
    let doublings = (x * LOG2_E + ROUNDER) - ROUNDER;
    let half = (0.5 * doublings + ROUNDER) - ROUNDER;
    let power = |exponent: f64| f64::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << 52);
    [near_zero((x - doublings * LN_2[0]) - doublings * LN_2[1]), power(half), power(doublings - half)]
}

/// e to the power x.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let [small, first, second] = reduced(x);
    (1.0 + small) * first * second
}

/// That less 1, without cancellation.
#[inline(always)]
pub fn expm1(x: f64) -> f64 {
    let [small, first, second] = reduced(x);
    let (power, whole) = (first * second, (1.0 + small) * first * second);
    if x > LARGE { whole } else { power * small + (power - 1.0) }
}

/// The logarithm of a number that is positive, finite and not subnormal.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    // x is a power of 2 times a number from sqrt(1/2) to sqrt(2).
    let shifted = x.to_bits().wrapping_add(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let doublings = f64::from_bits(ROUNDER.to_bits() | shifted >> 52) - (ROUNDER + 1023.0);
    let near = f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (near - 1.0) / (near + 1.0);
    let (square, pair) = (ratio * ratio, |odd: f64| 2.0 / odd + ratio * ratio * (2.0 / (odd + 2.0)));
    let fourth = square * square;
    let series = pair(3.0)
        + fourth * (pair(7.0) + fourth * (pair(11.0) + fourth * (pair(15.0) + fourth * pair(19.0))));
    doublings * LN_2[0] + (2.0 * ratio + (ratio * square * series + doublings * LN_2[1]))
}

/// The largest size of angle that [`near_sin`] and [`near_cos`] take.
pub const MAX_ANGLE: f64 = 1e6;

/// π in two parts. Whole multiples of the first are exact, up to that angle.
const PI: [f64; 2] = [f64::from_bits(0x4009_21FB_5440_0000), 1.215_420_101_301_238_4e-10];

/// Takes half turns off an angle, and sums the Taylor series whose first power is `first`.
#[inline(always)]
fn wave(angle: f64, first: u32) -> f64 {
    let shifted = angle * FRAC_1_PI + ROUNDER;
    let rest = (angle - (shifted - ROUNDER) * PI[0]) - (shifted - ROUNDER) * PI[1];
    let (square, mut series, mut power) = (rest * rest, 1.0, 22 + first);
    while power > first {
        series = 1.0 - series * (square * (1.0 / f64::from(power * (power - 1))));
        power -= 2;
    }
    let value = if first == 0 { series } else { rest * series };
    f64::from_bits(value.to_bits() ^ shifted.to_bits() << 63).clamp(-1.0, 1.0)
}

/// The sine.
#[inline(always)]
pub fn near_sin(angle: f64) -> f64 {
    wave(angle, 1)
}

/// The cosine.
#[inline(always)]
pub fn near_cos(angle: f64) -> f64 {
    wave(angle, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_c_library_over_the_whole_range() {
        let sizes = (-3000..=290).map(|tenth| 10_f64.powf(f64::from(tenth) / 100.0));
        let steps = (0..20_000).map(|step| f64::from(step) * 0.0373);
        for x in sizes.chain(steps).chain([0.0, f64::INFINITY]).flat_map(|x| [x, -x]) {
            for (own, known) in [(exp(x), x.exp()), (expm1(x), x.exp_m1())] {
                assert!(own == known || own.to_bits().abs_diff(known.to_bits()) <= 2, "{x}: {own} {known}");
            }
            assert!(!x.is_normal() || x < 0.0 || ln(x).to_bits().abs_diff(x.ln().to_bits()) <= 2, "{x}");
            assert!(x.abs() > SMALL || (near_zero(x) == expm1(x) && 1.0 + near_zero(x) == exp(x)));
        }
        for x in (-50_000..50_000).map(|step| f64::from(step).powi(3) * 8e-9) {
            assert!(
                (near_sin(x) - x.sin()).abs().max((near_cos(x) - x.cos()).abs()) <= 2.0 * f64::EPSILON,
                "{x}"
            );
        }
        assert!(exp(f64::NAN).is_nan() && expm1(f64::NAN).is_nan());
    }
}
