//! What a path notes as it goes, and the quantiles of many paths' notes.

use rayon::prelude::*;
use serde::Serialize;

use crate::population::Batch;

/// How a share varies across the paths at one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Band {
    /// The mean.
    pub mean: f64,
    /// One quantile for each of [`Band::LEVELS`].
    pub quantiles: [f64; 5],
}

impl Band {
    /// The levels of the quantiles.
    pub const LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];

    /// Their names in files.
    pub const NAMES: [&str; 5] = ["q05", "q25", "q50", "q75", "q95"];

    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_unstable_by(f64::total_cmp);
        let quantile = |level: f64| {
            let place = level * (samples.len() - 1) as f64;
            let (low, high) = (samples[place as usize], samples[place.ceil() as usize]);
            low + place.fract() * (high - low)
        };
        Self {
            mean: samples.iter().sum::<f64>() / samples.len() as f64,
            quantiles: Self::LEVELS.map(quantile),
        }
    }
}

/// One path's notes on its first steps: for each, the share in each state and then of each action.
pub(crate) struct Recorder {
    steps: usize,
    rows: Vec<f64>,
}

impl Recorder {
    pub fn new(steps: usize) -> Self {
        Self { steps, rows: Vec::new() }
    }

    pub fn note(&mut self, step: usize, batch: &Batch, case: usize) {
        if step < self.steps {
            self.rows.extend(batch.totals(case));
        }
    }
}

/// For each of `columns` shares, its band at each step.
pub(super) fn bands(recorders: &[Recorder], columns: usize) -> Vec<Vec<Band>> {
    let steps = recorders.first().map_or(0, |recorder| recorder.steps);
    let band = |entry: usize| Band::of(recorders.iter().map(|recorder| recorder.rows[entry]).collect());
    (0..columns)
        .map(|column| (0..steps).into_par_iter().map(|step| band(step * columns + column)).collect())
        .collect()
}
