//! The iteration count T* of Theorem 2.17, from equations 5.20 and 5.29 to 5.36 of its proof.
//!
//! It departs from the paper in three places, where the printed constants are infinite or too small.
//! `docs/guarantees.md` shows why.

use std::f64::consts::LN_2;

/// The proof's free constants: κ in (0, 1), best near 1, and δ in (0, e - 2), best near 1/4.
const KAPPA: f64 = 0.99;
const DELTA: f64 = 0.25;

pub(super) struct IterationBound {
    pub discount: f64,
    pub q_max: f64,
    pub exponent: f64,
    pub pairs: f64,
    /// 1 where an iteration updates every pair.
    pub covering_time: f64,
    pub error: f64,
    pub confidence: f64,
}

impl IterationBound {
    /// The number of epochs n*, and T*. It is infinite beyond the range of a double.
    pub fn count(&self) -> (u64, f64) {
        let Self { discount, q_max, exponent: w, pairs, covering_time: cover, error, confidence } = *self;
        if error >= 2.0 * q_max {
            return (0, 0.0);
        }
        let shrink = (1.0 - discount) / 2.0;
        let level = |epoch: f64| 2.0 * q_max * (1.0 - shrink).powf(epoch - 1.0);
        let mut epochs = (((2.0 * q_max).ln() - error.ln()) / shrink).ceil();
        // Equation 5.30 can leave the last level above the error.
        while level(epochs) >= error {
            epochs += 1.0;
        }
        // Equation 5.20 has 2 for this 4, which makes the denominator of c zero.
        let log = (2.0 + DELTA).ln();
        let first = cover * (4.0 / (1.0 - log)).powf(1.0 / w);
        let stretch = cover * (1.0 + log) / (1.0 - log) / KAPPA;
        let c3 = stretch * (7.0 + 5.0 * stretch.powf(w) + stretch.powf(2.0 * w)) + 3.0;
        let noise = discount * q_max * cover.powf(w) / (DELTA / (2.0 + DELTA) * shrink * level(epochs));
        // Lemma 5.15 needs 2 a log a > 1, and holds for any larger a.
        let a = (64.0 * c3 * noise * noise).max(2.0);
        let lengths = [
            first,
            // In place of ⌈T / (T - 1)⌉, which is at most 2, or infinite for a covering time of 1.
            2_f64.powf(1.0 / (1.0 - w)),
            (2.0 * stretch * w * (epochs - 1.0) / LN_2).powf(1.0 / (1.0 - w)),
            ((2.0 * epochs + 1.0) / (2.0 * stretch)).powf(1.0 / w),
            (2.0 * a * a.ln()).powf(1.0 / w),
            (a * (2.0 * pairs * c3 * epochs / (1.0 - confidence)).ln()).powf(1.0 / w),
        ];
        let start = lengths.into_iter().fold(1.0, f64::max).ceil();
        (epochs as u64, (1..epochs as u64).fold(start, |time, _| time + (stretch * time.powf(w)).ceil()))
    }
}
