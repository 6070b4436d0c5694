//! Upper tails and quantiles of Student's t, whose degrees of freedom need not be whole.

use std::f64::consts::TAU;

/// With this many degrees of freedom, t is the normal law to the last bit.
pub(super) const NORMAL: f64 = 1e100;

/// Newton's method stops at a step this small, relative to the quantile.
const TOLERANCE: f64 = 1e-12;

/// The quantile at a `level` from 0.5 to below 1.
pub(super) fn quantile(level: f64, freedom: f64) -> f64 {
    let mut t = 0.0;
    // The distribution function is concave above 0, so Newton's steps rise to the quantile and never pass it.
    loop {
        let step = (level - 0.5) / density(t, freedom) - inner_mass(t, freedom);
        if !step.is_finite() || step <= TOLERANCE * t {
            return t;
        }
        t += step;
    }
}

pub(super) fn density(t: f64, freedom: f64) -> f64 {
    peak(freedom) * (-(freedom + 1.0) / 2.0 * f64::ln_1p(t * t / freedom)).exp()
}

/// The chance of a value above `t`, which is 0 or more. Each of the two series is quick on its own side.
pub(super) fn tail(t: f64, freedom: f64) -> f64 {
    if t * t <= freedom {
        return 0.5 - density(t, freedom) * inner_mass(t, freedom);
    }
    let ratio = |odd: f64| freedom * (freedom + odd) / ((freedom + t * t) * (freedom + odd + 1.0));
    density(t, freedom) * series(t / freedom, ratio)
}

/// The mass from 0 to `t`, over the density at `t`.
fn inner_mass(t: f64, freedom: f64) -> f64 {
    series(t, |odd| t * t * (freedom + odd) / ((freedom + t * t) * (odd + 2.0)))
}

/// A hypergeometric series of positive terms, each the one before times the `ratio` at 1, 3, 5 and so on.
fn series(mut term: f64, ratio: impl Fn(f64) -> f64) -> f64 {
    let (mut sum, mut odd) = (0.0, 1.0);
    while sum + term > sum {
        sum += term;
        term *= ratio(odd);
        odd += 2.0;
    }
    sum
}

/// The density at 0. It is a ratio of gamma functions, raised by their recurrence to where Stirling's series holds.
fn peak(freedom: f64) -> f64 {
    const RAISES: u32 = 32;
    let raises = (0..RAISES).map(|raise| (-(freedom + f64::from(2 * raise + 1)).powi(-2)).ln_1p() / 2.0);
    let small = 1.0 / (freedom + f64::from(2 * RAISES));
    (raises.sum::<f64>() - small / 4.0 + small.powi(3) / 24.0 - small.powi(5) / 20.0).exp() / TAU.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_scipy() {
        let cases = [
            (0.5, 4.0, 0.0),
            (0.917, 1.34, 2.7782837499405475),
            (0.9, 2.5, 1.7302509288071766),
            (0.99, 17.3, 2.5623749680383643),
            (0.75, 600.0, 0.6748988625207432),
            (0.9999, 1000000.0, 3.719030274762571),
            (0.9, NORMAL, 1.2815515655446004),
            (0.999999, NORMAL, 4.753424308817087),
        ];
        for (level, freedom, expected) in cases {
            let found = quantile(level, freedom);
            assert!((found - expected).abs() < 1e-9, "{level}, {freedom}: {found}");
            assert!((tail(expected, freedom) - (1.0 - level)).abs() < 1e-12, "{level}, {freedom}");
        }
    }
}
