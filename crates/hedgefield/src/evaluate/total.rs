//! One path's discounted total, with the part that lies beyond its last step.
//!
//! For any estimates U of the value along a path, what follows step T is exactly
//!
//! ```text
//! discount^T * U(T) + sum over t >= T of discount^t * (reward(t) + discount * U(t + 1) - U(t))
//! ```
//!
//! The grid supplies U. The bracket is taken to keep the mean that it had over the path's second half,
//! and its change between the last two quarters measures how far that can be trusted. That mean is
//! itself the long-run average.

use super::mean_and_error;
use crate::population::Criterion;

/// The fewest steps of an endless run: each quarter needs one.
pub(super) const FEWEST_STEPS: usize = 8;

/// Cochran's rule: a mean is near normal with so many paths for each unit of squared skewness.
const COCHRAN: f64 = 25.0;

/// A few paths show this much skewness by chance.
const MILD_SKEWNESS: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Total {
    criterion: Criterion,
    steps: usize,
    weight: f64,
    pub value: f64,
    /// The discounted total of the rewards' sizes.
    size: f64,
    /// The last step's reward less its estimate.
    pending: f64,
    /// The bracket's mean over the third and fourth quarters.
    quarters: [f64; 2],
    drift: f64,
}

impl Total {
    pub fn new(criterion: Criterion, steps: usize, value: f64) -> Self {
        Self { criterion, steps, weight: 1.0, value, size: 0.0, pending: 0.0, quarters: [0.0; 2], drift: 0.0 }
    }

    /// Counts a step: its reward, the part of that and of what follows that is luck, and its estimate U.
    pub fn add(&mut self, step: usize, reward: f64, luck: f64, estimate: f64) {
        let (discount, left, quarter) = (self.criterion.discount(), self.steps - 1 - step, self.steps / 4);
        if left < 2 * quarter {
            let bracket = self.pending + discount * estimate;
            self.quarters[usize::from(left < quarter)] += bracket / quarter as f64;
        }
        self.pending = reward - luck - estimate;
        if left == 0 && self.criterion == Criterion::Average {
            let [third, fourth] = self.quarters;
            (self.value, self.drift) = (third.midpoint(fourth), fourth - third);
            self.size /= step as f64;
        } else if left == 0 && matches!(self.criterion, Criterion::Discounted(_)) {
            let ([third, fourth], rest) = (self.quarters, self.weight / (1.0 - discount));
            self.value += self.weight * estimate + rest * (third + fourth) / 2.0;
            self.drift = rest * (fourth - third);
            self.size /= 1.0 - self.weight;
        } else {
            self.value += self.weight * (reward - luck);
            self.size += self.weight * reward.abs();
            self.weight *= discount;
        }
    }

    /// How much better this path did than another.
    pub fn less(&self, other: &Self) -> Self {
        Self { value: self.value - other.value, drift: self.drift - other.drift, ..*self }
    }
}

/// What some independent paths say, as a reward.
pub(super) struct Estimate {
    pub value: f64,
    /// From sampling and from the paths' ends.
    pub error: f64,
    pub size: f64,
    /// Whether a few rare paths carry so much of the variance that `error` may be far too small.
    pub skewed: bool,
}

impl Estimate {
    pub fn of(totals: &[Total]) -> Self {
        let mean = |of: fn(&Total) -> f64| mean_and_error(&totals.iter().map(of).collect::<Vec<_>>());
        let (value, sampling) = mean(|total| total.value);
        let count = totals.len() as f64;
        let deviation = sampling * (count - 1.0).sqrt();
        let skewness =
            totals.iter().map(|total| ((total.value - value) / deviation).powi(3)).sum::<f64>() / count;
        let skewed = sampling > 0.0 && skewness.abs() > MILD_SKEWNESS && count < COCHRAN * skewness.powi(2);
        Self {
            value,
            error: sampling.hypot(mean(|total| total.drift).0),
            size: mean(|total| total.size).0,
            skewed,
        }
    }
}
