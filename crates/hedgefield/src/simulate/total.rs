//! One path's discounted total, with the part that lies beyond its last step.
//!
//! For any estimates U of the value along a path, what follows step T is exactly
//!
//! ```text
//! discount^T * U(T) + sum over t >= T of discount^t * (reward(t) + discount * U(t + 1) - U(t))
//! ```
//!
//! The value function supplies U, and U is 0 without one of the policy's own. The bracket is taken to keep the mean that it had over the path's second half,
//! and its change between the last two quarters measures how far that can be trusted. That mean is
//! itself the long-run average.

use schemars::JsonSchema;
use serde::Serialize;

use super::mean_and_error;
use crate::population::Criterion;

/// The fewest steps of an endless run: each quarter needs one.
pub(super) const FEWEST_STEPS: usize = 8;

/// Cochran's rule: a mean is near normal with so many paths for each unit of squared skewness.
const COCHRAN: f64 = 25.0;

/// A few paths show this much skewness by chance.
const MILD_SKEWNESS: f64 = 2.0;

#[derive(Clone, Copy)]
pub(crate) struct Total {
    criterion: Criterion,
    steps: usize,
    weight: f64,
    pub value: f64,
    /// Whether the path broke a limit, or took a stock below 0.
    pub is_lost: bool,
    /// The last step's reward less its estimate.
    pending: f64,
    /// The bracket's mean over the third and fourth quarters.
    quarters: [f64; 2],
    drift: f64,
}

impl Total {
    pub fn new(criterion: Criterion, steps: usize, value: f64) -> Self {
        Self {
            criterion,
            steps,
            weight: 1.0,
            value,
            is_lost: false,
            pending: 0.0,
            quarters: [0.0; 2],
            drift: 0.0,
        }
    }

    /// Counts a step: its reward, the control variate for its shock, and its estimate U.
    pub fn add(&mut self, step: usize, reward: f64, control: f64, estimate: f64) {
        let (discount, left, quarter) = (self.criterion.discount(), self.steps - 1 - step, self.steps / 4);
        if left < 2 * quarter {
            let bracket = self.pending + discount * estimate;
            self.quarters[usize::from(left < quarter)] += bracket / quarter as f64;
        }
        self.pending = reward - control - estimate;
        if left == 0 && self.criterion == Criterion::Average {
            let [third, fourth] = self.quarters;
            (self.value, self.drift) = (third.midpoint(fourth), fourth - third);
        } else if left == 0 && matches!(self.criterion, Criterion::Discounted(_)) {
            let ([third, fourth], rest) = (self.quarters, self.weight / (1.0 - discount));
            self.value += self.weight * estimate + rest * (third + fourth) / 2.0;
            self.drift = rest * (fourth - third);
        } else {
            self.value += self.weight * (reward - control);
            self.weight *= discount;
        }
    }
}

/// A value and its standard error, which is 0 where nothing was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Measured {
    /// The value.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
}

impl Measured {
    pub(crate) fn of(samples: &[f64]) -> Self {
        let (value, standard_error) = mean_and_error(samples);
        Self { value, standard_error }
    }

    /// For each outcome, from its total on each path.
    pub(super) fn of_each(outcomes: &[Vec<Total>]) -> Vec<Self> {
        let estimates = outcomes.iter().map(|totals| Estimate::of(totals));
        estimates.map(|own| Self { value: own.value, standard_error: own.error }).collect()
    }
}

/// What some independent paths say, as a reward.
pub(crate) struct Estimate {
    pub value: f64,
    /// From sampling and from the paths' ends.
    pub error: f64,
    /// Whether a few rare paths carry so much of the variance that `error` may be far too small.
    pub skewed: bool,
    /// How many paths were lost.
    pub lost: usize,
}

impl Estimate {
    /// How much better some paths did than others with the same random numbers.
    pub fn of_difference(totals: &[Total], others: &[Total]) -> Self {
        let less = |(own, other): (&Total, &Total)| Total {
            value: own.value - other.value,
            drift: own.drift - other.drift,
            ..*own
        };
        Self::of(&Vec::from_iter(totals.iter().zip(others).map(less)))
    }

    pub fn of(totals: &[Total]) -> Self {
        let mean = |of: fn(&Total) -> f64| mean_and_error(&totals.iter().map(of).collect::<Vec<_>>());
        let (value, sampling) = mean(|total| total.value);
        let count = totals.len() as f64;
        let deviation = sampling * (count - 1.0).sqrt();
        let skewness =
            totals.iter().map(|total| ((total.value - value) / deviation).powi(3)).sum::<f64>() / count;
        let skewed = sampling > 0.0 && skewness.abs() > MILD_SKEWNESS && count < COCHRAN * skewness.powi(2);
        let lost = totals.iter().filter(|total| total.is_lost).count();
        Self { value, error: sampling.hypot(mean(|total| total.drift).0), skewed, lost }
    }

    /// Fewer lost paths come first, and then the greater value.
    pub fn rank(&self, other: &Self) -> std::cmp::Ordering {
        self.lost.cmp(&other.lost).then(other.value.total_cmp(&self.value))
    }
}
