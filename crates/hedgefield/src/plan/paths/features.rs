//! What a network sees of a situation: sums of its entries and their logarithms, each measured from where paths
//! usually are at that stage.

use fearless_simd::{Level, dispatch};

use crate::population::{Batch, Model};
use crate::runtime::elementary::ln;

/// Up to so many states, each is seen alone and in both forms. Past it, a compartment is seen by each group in turn.
const FEW_STATES: usize = 48;

/// A logarithm is of its sum plus this share of the sum's mean, or less for a start that is far below that.
const FLOOR: f64 = 1e-3;

/// A scale counts so much of a feature's variance between the stages, beside that within them.
const BETWEEN: f64 = 0.1;

/// The least scale of a logarithm, and of a plain sum as a share of its mean.
const LEAST_SCALE: f64 = 0.02;

/// A feature is cut off at so many scales.
const REACH: f64 = 8.0;

/// The situations of some paths at one step, with the latest shock on each.
pub(super) type Visit<'a> = (&'a Batch, &'a [usize]);

/// The inputs are these sums, then an indicator of each latest shock if that matters, then the time if there are stages.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Features {
    pub sums: Vec<Vec<usize>>,
    /// For each of the first sums, what is added before its logarithm is taken. The others are plain.
    pub floors: Vec<f64>,
    pub scales: Vec<f64>,
    /// For each stage, each sum's centre.
    pub centres: Vec<f64>,
    pub shocks: usize,
    pub stages: usize,
}

/// How much of a situation a network sees.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    /// What a plan may: never an unknown, and under observations nothing of the population or of the shock.
    Plan,
    /// All that an adversary does.
    Whole,
}

impl View {
    /// The sums whose logarithms are seen, and then the plain ones.
    pub fn sums(self, model: &Model) -> [Vec<Vec<usize>>; 2] {
        let (structure, states, known) = (model.structure(), model.states.count(), model.known_len());
        let alone = |entries: Vec<usize>| entries.into_iter().map(|entry| vec![entry]);
        let [readings, levers] =
            model.memory().map(|all| Vec::from_iter(all.iter().flat_map(|series| series.seen())));
        match (self, &structure.observations) {
            (Self::Plan, None) => known_sums(model),
            (Self::Plan, Some(observations)) => {
                let stocks = observations.seen_stocks.iter().map(|stock| states + stock);
                let logs = Vec::from_iter(stocks.chain(readings));
                let plain = logs
                    .iter()
                    .copied()
                    .chain(states + structure.stocks.len()..known)
                    .chain(levers)
                    .collect();
                [logs, plain].map(|own| alone(own).collect())
            }
            (Self::Whole, _) => {
                let [mut logs, mut plain] = known_sums(model);
                let unknowns = (known..).take(structure.unknowns.names().count());
                logs.extend(alone(readings));
                plain.extend(alone(unknowns.chain(model.peaks()).collect()));
                [logs, plain]
            }
        }
    }

    /// The number of latest shocks that are told apart.
    pub fn shocks(self, model: &Model) -> usize {
        let is_seen = self == Self::Whole || model.structure().observations.is_none();
        Some(model.shock.law.rows()).filter(|&rows| rows > 1 && is_seen).unwrap_or(0)
    }
}

/// [`View::sums`] of the shares, the stocks and the previous levers.
fn known_sums(model: &Model) -> [Vec<Vec<usize>>; 2] {
    let (structure, states) = (model.structure(), model.states.count());
    let stocks = states + structure.stocks.len();
    let alone = |entries: std::ops::Range<usize>| entries.map(|entry| vec![entry]);
    if states <= FEW_STATES || structure.groups.is_empty() {
        return [alone(0..stocks).collect(), alone(0..model.known_len()).collect()];
    }
    let (cells, mut logs, mut stride) = (structure.cells(), Vec::new(), 1);
    for size in structure.groups.iter().rev().map(|group| group.labels.len()) {
        let mut margins = vec![Vec::new(); states / cells * size];
        (0..states).for_each(|state| margins[state / cells * size + state / stride % size].push(state));
        logs.extend(margins);
        stride *= size;
    }
    let totals = (0..states).step_by(cells).map(|first| Vec::from_iter(first..first + cells));
    logs.extend(totals.clone().chain(alone(states..stocks)));
    [logs, totals.chain(alone(states..model.known_len())).collect()]
}

/// Writes one sum for each case of some situations.
#[inline(always)]
pub(super) fn add_up(entries: &[usize], columns: &[f64], sums: &mut [f64]) {
    let cases = sums.len();
    sums.copy_from_slice(&columns[entries[0] * cases..][..cases]);
    for entry in &entries[1..] {
        sums.iter_mut().zip(&columns[entry * cases..][..cases]).for_each(|(sum, own)| *sum += own);
    }
}

impl Features {
    /// Those that suit some visits, of which `stage` tells the stage by the step.
    pub fn fit(
        model: &Model,
        view: View,
        stages: usize,
        stage: impl Fn(usize) -> usize,
        visits: &[Visit],
    ) -> Self {
        let ([logs, plain], shocks) = (view.sums(model), view.shocks(model));
        let (count, sums) = (logs.len(), [logs, plain].concat());
        let mut fitted = Self { centres: vec![0.0; stages * sums.len()], shocks, stages, ..Self::default() };
        for (feature, entries) in sums.iter().enumerate() {
            let mut seen = Vec::new();
            for (batch, _) in visits {
                let mut own = vec![0.0; batch.len()];
                add_up(entries, batch.columns()[0], &mut own);
                seen.extend(own.into_iter().map(|sum| (stage(batch.step()), sum)));
            }
            let mean = |of: &dyn Fn(&(usize, f64)) -> f64, seen: &[(usize, f64)]| {
                seen.iter().map(of).sum::<f64>() / seen.len() as f64
            };
            let size = Some(mean(&|own| own.1.abs(), &seen)).filter(|&size| size > 1e-100).unwrap_or(1.0);
            if feature < count {
                let floor = FLOOR * size.min(if seen[0].1 > 1e-100 { 100.0 * seen[0].1 } else { size });
                seen.iter_mut().for_each(|(_, sum)| *sum = ln(sum.max(0.0) + floor));
                fitted.floors.push(floor);
            }
            let (overall, mut by_stage) = (mean(&|own| own.1, &seen), vec![(0.0, 0.0); stages]);
            seen.iter().for_each(|&(stage, value)| {
                by_stage[stage] = (by_stage[stage].0 + value, by_stage[stage].1 + 1.0)
            });
            let centre = |stage: usize| {
                if by_stage[stage].1 > 0.0 { by_stage[stage].0 / by_stage[stage].1 } else { overall }
            };
            let variance = mean(
                &|&(stage, x)| (x - centre(stage)).powi(2) + BETWEEN * (centre(stage) - overall).powi(2),
                &seen,
            );
            fitted.scales.push(variance.sqrt().hypot(LEAST_SCALE * if feature < count { 1.0 } else { size }));
            (0..stages).for_each(|stage| fitted.centres[stage * sums.len() + feature] = centre(stage));
        }
        Self { sums, ..fitted }
    }

    pub fn count(&self) -> usize {
        self.sums.len() + self.shocks + usize::from(self.stages > 1)
    }

    /// Writes a column for each feature, and in `slopes` one for the derivative of each in its sum.
    pub fn write(
        &self,
        columns: &[f64],
        lasts: &[usize],
        stage: usize,
        features: &mut Vec<f64>,
        slopes: &mut Vec<f64>,
    ) {
        let (cases, count) = (lasts.len(), self.sums.len());
        features.resize(count * cases, 0.0);
        slopes.resize(count * cases, 0.0);
        dispatch!(Level::new(), _ => {
            let all = features.chunks_exact_mut(cases).zip(slopes.chunks_exact_mut(cases));
            for (feature, (values, slopes)) in all.enumerate() {
                add_up(&self.sums[feature], columns, values);
                let (centre, factor) = (self.centres[stage * count + feature], self.scales[feature].recip());
                slopes.fill(factor);
                if let Some(floor) = self.floors.get(feature) {
                    for (value, slope) in values.iter_mut().zip(&mut *slopes) {
                        let sum = if *value > 0.0 { *value + floor } else { *floor };
                        (*value, *slope) = (ln(sum), factor / sum);
                    }
                }
                for (value, slope) in values.iter_mut().zip(slopes) {
                    let standard = (*value - centre) * factor;
                    *value = standard.clamp(-REACH, REACH);
                    *slope = if *value == standard { *slope } else { 0.0 };
                }
            }
        });
        for shock in 0..self.shocks {
            features.extend(lasts.iter().map(|&last| f64::from(last == shock)));
        }
        features.resize(self.count() * cases, 3.0 * stage as f64 / self.stages as f64 - 1.5);
    }

    /// Adds to the derivatives in some situations what follows from those in their features.
    pub fn pull_back(&self, outer: &mut [f64], slopes: &[f64], cases: usize, situations: &mut [f64]) {
        dispatch!(Level::new(), _ => {
            outer.iter_mut().zip(slopes).for_each(|(outer, slope)| *outer *= slope);
            for (entries, outer) in self.sums.iter().zip(outer.chunks_exact(cases)) {
                for entry in entries {
                    situations[entry * cases..][..cases].iter_mut().zip(outer).for_each(|(sum, own)| *sum += own);
                }
            }
        });
    }
}
