//! Upper quantiles of Student's t, whose degrees of freedom need not be whole.

use std::f64::consts::TAU;

/// With this many degrees of freedom, t is the normal law to the last bit.
pub(super) const NORMAL: f64 = 1e100;

/// Newton's method stops at a step this small, relative to the quantile.
const TOLERANCE: f64 = 1e-12;

/// The quantile at a `level` from 0.5 to below 1.
pub(super) fn quantile(level: f64, freedom: f64) -> f64 {
    let (peak, mut t) = (peak(freedom), 0.0);
    // The distribution function is concave above 0, so Newton's steps rise to the quantile and never pass it.
    loop {
        let density = peak * (-(freedom + 1.0) / 2.0 * f64::ln_1p(t * t / freedom)).exp();
        // The mass from 0 to t, over the density at t, is a hypergeometric series of positive terms.
        let (mut mass, mut term, mut odd) = (0.0, t, 1.0);
        while mass + term > mass {
            mass += term;
            term *= t * t * (freedom + odd) / ((freedom + t * t) * (odd + 2.0));
            odd += 2.0;
        }
        let step = (level - 0.5) / density - mass;
        if !step.is_finite() || step <= TOLERANCE * t {
            return t;
        }
        t += step;
    }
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
        }
    }
}
