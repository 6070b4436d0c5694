//! The radius, from how far each past window's law lay from the law fitted just before it.
//!
//! Overlapping windows make these distances worth only m independent ones, so their quantile at the
//! confidence c is too often too small. On the cube-root scale, where distances are nearly normal, the
//! radius adds to that quantile the margin by which a prediction bound exceeds a plug-in one:
//!
//! ```text
//! cbrt(radius) = quantile(c) + deviation * (t(c; m - 1) * sqrt((m + 1) / (m - 1)) - z(c))
//! ```
//!
//! The margin vanishes as the history grows.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::CalibrateOptions;
use super::law::Fitted;
use super::moments::Moments;
use super::student::{NORMAL, quantile};

/// Windows that start closer together than 1 / this of their length add nothing.
const STARTS_PER_WINDOW: usize = 32;

/// The most dates at which the whole procedure is replayed.
const MOST_TRIALS: usize = 200;

/// What the history says of the radius.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Backtest {
    /// How many fitted laws were set against the window after them.
    pub windows: usize,
    /// How many independent comparisons they are worth.
    pub independent_windows: f64,
    /// The plain quantile of their distances, before the margin.
    pub quantile: f64,
    /// At how many past dates a radius could be chosen from earlier data alone.
    pub trials: usize,
    /// The share of these at which the ball held the next window's law.
    pub coverage: Option<f64>,
}

/// The fewest observations that can support a confidence: three independent comparisons, and enough to
/// expect a quarter of a miss, as a rarer one would be pure extrapolation.
pub(super) fn shortest_history(window: usize, confidence: f64) -> usize {
    let independent = (0.25 / (1.0 - confidence)).max(3.0);
    (window as f64 * (2.0 + (independent - 1.0) * 2.0 / 3.0) - 1e-9).ceil() as usize
}

/// The radius, and the evidence for it. The history is at least the shortest allowed.
pub(super) fn backtest(history: &[f64], moments: &Moments, options: &CalibrateOptions) -> (f64, Backtest) {
    let &CalibrateOptions { window, confidence, order, .. } = options;
    let stride = window.div_ceil(STARTS_PER_WINDOW);
    let dates: Vec<usize> = (window..=history.len() - window).step_by(stride).collect();
    let miss = |&date: &usize| {
        Fitted::new(&history[date - window..date], options).miss(&history[date - 1..date + window], order)
    };
    let roots: Vec<f64> = dates.par_iter().map(miss).map(f64::cbrt).collect();
    let (ranking, root_moments) = (Ranking::new(&roots), Moments::new(&roots));

    // The bound and the count of independent windows, knowing only the first `known` observations.
    let bound = |known: usize| {
        let count = dates.partition_point(|date| date + window <= known);
        let spacing = spacing(window, moments.autocorrelation(known));
        let independent = 1.0 + (known - 2 * window) as f64 / spacing;
        let margin = root_moments.deviation(count) * margin(confidence, independent);
        (ranking.quantile(count, confidence) + margin, independent)
    };
    let first = dates.partition_point(|&date| date < shortest_history(window, confidence));
    let trials =
        (first..dates.len()).into_par_iter().step_by((dates.len() - first).div_ceil(MOST_TRIALS).max(1));
    let held: Vec<bool> = trials.map(|trial| roots[trial] <= bound(dates[trial]).0).collect();
    let (root, independent_windows) = bound(history.len());
    let evidence = Backtest {
        windows: roots.len(),
        independent_windows,
        quantile: ranking.quantile(roots.len(), confidence).powi(3),
        trials: held.len(),
        coverage: (!held.is_empty())
            .then(|| held.iter().filter(|&&held| held).count() as f64 / held.len() as f64),
    };
    (root.powi(3), evidence)
}

/// The steps between distances that count as independent. The squared autocorrelations of a difference of
/// adjacent window means sum to 2/3 of a window; the series' own memory adds its sum, up to a whole window.
fn spacing(window: usize, correlation: f64) -> f64 {
    let (window, square) = (window as f64, correlation * correlation);
    (window * 2.0 / 3.0 + 2.0 * square / (1.0 - square)).min(window)
}

/// In standard deviations.
fn margin(confidence: f64, independent: f64) -> f64 {
    let widening = ((independent + 1.0) / (independent - 1.0)).sqrt();
    quantile(confidence, independent - 1.0) * widening - quantile(confidence, NORMAL)
}

/// A series from its largest entry down, each with its place, so that one sort serves every beginning.
struct Ranking(Vec<(f64, usize)>);

impl Ranking {
    fn new(series: &[f64]) -> Self {
        let mut ranked: Vec<_> = series.iter().copied().zip(0..).collect();
        // Distances are not negative, so their bits have their order.
        ranked.par_sort_unstable_by_key(|entry| !entry.0.to_bits());
        Self(ranked)
    }

    /// Of the first `count` entries.
    fn quantile(&self, count: usize, level: f64) -> f64 {
        let place = level * (count - 1) as f64;
        let known = self.0.iter().filter(|entry| entry.1 < count).map(|entry| entry.0);
        let mut rest = known.skip(count - 1 - place.ceil() as usize);
        let above = rest.next().expect("the level is below 1");
        let below = rest.next().filter(|_| place.fract() > 0.0).unwrap_or(above);
        below + place.fract() * (above - below)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_beginning_has_its_plain_statistics() {
        let series = Vec::from_iter((0..60).map(|at| 1e9 + f64::from(at * at % 17) + f64::from(at) / 8.0));
        let (ranking, moments) = (Ranking::new(&series), Moments::new(&series));
        for count in 2..=series.len() {
            let mean = crate::calibrate::mean(&series[..count]);
            let products =
                |lag| (lag..count).map(|at| (series[at] - mean) * (series[at - lag] - mean)).sum::<f64>();
            assert!((moments.deviation(count).powi(2) - products(0) / count as f64).abs() < 1e-6);
            assert!((moments.autocorrelation(count) - products(1) / products(0)).abs() < 1e-6);
            let sorted = crate::calibrate::sorted(&series[..count]);
            assert_eq!(ranking.quantile(count, 0.5), sorted[(count - 1) / 2].midpoint(sorted[count / 2]));
        }
    }
}
