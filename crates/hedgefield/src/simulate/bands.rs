//! What a path notes as it goes, and the quantiles of many paths' notes.

use rayon::prelude::*;
use serde::Serialize;

use crate::population::{Batch, Model};

/// The most numbers that all paths together record. Past it, only the first paths do.
const MAX_RECORDED: usize = 40_000_000;

/// The most means of single groups. Past it, only the first steps have them.
const MAX_MEANS: usize = 5_000_000;

/// How a share, a lever or a stock varies across the paths at one step.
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

    pub(super) fn of(mut samples: Vec<f64>) -> Self {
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

/// A block's notes on the first steps of its first paths.
pub(crate) struct Recorder {
    paths: usize,
    steps: usize,
    /// For each step, a column for each compartment, each action, each lever entry and each stock.
    columns: Vec<f64>,
    noted: usize,
}

/// How many of each of those a model has.
fn series(model: &Model) -> [usize; 4] {
    let structure = model.structure();
    [
        model.compartments().len(),
        model.actions.count(),
        structure.lever_entries().count(),
        structure.stocks.len(),
    ]
}

/// The number of means at one step: one for each state, and then for each action in each group.
fn means(model: &Model) -> usize {
    model.states.count() + model.actions.count() * model.structure().cells()
}

impl Recorder {
    pub fn new(model: &Model, paths: usize, steps: usize) -> Self {
        let columns = vec![0.0; steps * series(model).iter().sum::<usize>() * paths];
        Self { paths, steps, columns, noted: 0 }
    }

    /// How many paths may record so many steps, if there is room for their bands.
    pub fn most_paths(model: &Model, steps: usize) -> crate::Result<usize> {
        let bands = steps * series(model).iter().sum::<usize>();
        crate::check_memory(
            "steps",
            (bands * size_of::<Band>()) as f64,
            "let the quantile paths cover fewer steps",
        )?;
        Ok((MAX_RECORDED / bands.max(1)).max(1))
    }

    /// Notes a step. With groups, it also adds to `sums` that step's [`means`], each summed over the paths.
    pub fn note(&mut self, model: &Model, batch: &Batch, sums: &mut Vec<f64>) {
        if self.noted == self.steps {
            return;
        }
        let ([compartments, actions, levers, _], paths) = (series(model), self.paths);
        let (size, cells, states) =
            (self.columns.len() / self.steps, model.structure().cells(), model.states.count());
        let mut columns = Vec::from_iter(self.columns[self.noted * size..][..size].chunks_exact_mut(paths));
        self.noted += 1;
        let (first, is_split) =
            (sums.len(), !model.structure().groups.is_empty() && self.noted * means(model) <= MAX_MEANS);
        sums.resize(first + if is_split { means(model) } else { 0 }, 0.0);
        for state in 0..states {
            let shares = &batch.share(state)[..paths];
            columns[state / cells].iter_mut().zip(shares).for_each(|(total, share)| *total += share);
            if is_split {
                sums[first + state] = shares.iter().sum();
            }
            for action in 0..actions {
                let takers =
                    shares.iter().zip(batch.policy(state, action)).map(|(share, chance)| share * chance);
                columns[compartments + action]
                    .iter_mut()
                    .zip(takers.clone())
                    .for_each(|(total, own)| *total += own);
                if is_split {
                    sums[first + states + action * cells + state % cells] += takers.sum::<f64>();
                }
            }
        }
        for (place, column) in columns[compartments + actions..].iter_mut().enumerate() {
            let own = if place < levers { batch.lever(place) } else { batch.stock(place - levers) };
            column.copy_from_slice(&own[..paths]);
        }
    }
}

/// The bands at each step of each compartment, each action, each lever entry and each stock.
pub(super) fn bands(model: &Model, recorders: &[Recorder]) -> [Vec<Vec<Band>>; 4] {
    let (steps, counts) = (recorders.first().map_or(0, |recorder| recorder.steps), series(model));
    let band = |column: usize| {
        Band::of(
            recorders
                .iter()
                .flat_map(|own| &own.columns[column * own.paths..][..own.paths])
                .copied()
                .collect(),
        )
    };
    let width = counts.iter().sum::<usize>();
    let mut all =
        (0..width).map(|own| (0..steps).into_par_iter().map(|step| band(step * width + own)).collect());
    counts.map(|count| all.by_ref().take(count).collect())
}

/// The means at each step of each state, and of each action in each group. There are none without groups.
pub(super) fn group_means(model: &Model, recorders: &[Recorder], sums: &[f64]) -> [Vec<Vec<f64>>; 2] {
    let (paths, width) = (recorders.iter().map(|own| own.paths).sum::<usize>() as f64, means(model));
    let path = |first: usize| sums[first..].iter().step_by(width).map(|sum| sum / paths).collect();
    let mut all = (0..width.min(sums.len())).map(path);
    [all.by_ref().take(model.states.count()).collect(), all.collect()]
}
