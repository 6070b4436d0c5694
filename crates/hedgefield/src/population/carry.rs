//! The entries of a situation that no dynamics write: previous levers, unknowns, the memory and the peaks.

use std::ops::Range;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::observations::{DECAYS, Series};
use super::{Batch, Model, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::elementary::exp;

/// How those entries pass from one step to the next.
pub(crate) struct Carry<'a> {
    model: &'a Model,
    /// Each entry of the next situation that is an entry of the decision, with that entry.
    decided: Vec<[usize; 2]>,
    /// Likewise for the situation, with a weight. Where an entry comes twice in a row, the terms add up.
    kept: Vec<([usize; 2], f64)>,
    pub readings: Vec<Series>,
    peaks: Range<usize>,
}

impl<'a> Carry<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (structure, states, [readings, levers]) =
            (model.structure(), model.states.count(), model.memory());
        let (policies, peaks) = (states * model.actions.count(), model.peaks());
        let previous = (states + structure.stocks.len()..).zip(structure.remembered());
        let latest = levers.iter().map(|series| series.lags.start).zip(0..);
        let decided = previous.chain(latest).map(|(entry, lever)| [entry, policies + lever]).collect();
        let unknowns = (model.known_len()..).take(structure.unknowns.names().count());
        let mut kept = Vec::from_iter(unknowns.chain(peaks.clone()).map(|entry| ([entry; 2], 1.0)));
        for Series { lags, .. } in readings.iter().chain(&levers) {
            kept.extend((lags.start + 1..lags.end).map(|entry| ([entry, entry - 1], 1.0)));
            for (entry, decay) in (lags.end..).zip(DECAYS) {
                kept.extend([([entry; 2], decay), ([entry, lags.end - 1], 1.0 - decay)]);
            }
        }
        Self { model, decided, kept, readings, peaks }
    }

    /// Whether anything is to be [measured](Self::measure).
    pub fn measures(&self) -> bool {
        !self.readings.is_empty() || !self.peaks.is_empty()
    }

    /// Writes what the situations at one place of `step` take from `batch` unmeasured.
    pub fn pass_on(&self, batch: &Batch, step: &mut Step, place: usize) {
        for &[entry, from] in &self.decided {
            step.next_mut(place, entry).copy_from_slice(batch.decision(from));
        }
        for terms in self.kept.chunk_by(|a, b| a.0[0] == b.0[0]) {
            let next = step.next_mut(place, terms[0].0[0]);
            next.fill(0.0);
            for &([_, from], weight) in terms {
                next.iter_mut().zip(batch.situation(from)).for_each(|(sum, own)| *sum += weight * own);
            }
        }
    }

    /// The reverse of [`Self::pass_on`]: adds to `gradient` what follows from the derivatives in the next situations.
    pub fn pass_back(&self, next: &Step, gradient: &mut Batch) {
        let add = |sums: &mut [f64], entry: usize, weight: f64| {
            sums.iter_mut().zip(next.next(0, entry)).for_each(|(sum, own)| *sum += weight * own);
        };
        self.decided.iter().for_each(|&[entry, from]| add(gradient.decision_mut(from), entry, 1.0));
        self.kept
            .iter()
            .for_each(|&([entry, from], weight)| add(gradient.situation_mut(from), entry, weight));
    }

    /// Takes the newest readings of some situations, without their errors, and raises the peaks to the margins.
    pub fn measure(&self, batch: &mut Batch) -> Result<()> {
        let (structure, cases) = (self.model.structure(), batch.len());
        let mut values = vec![0.0; self.readings.len().max(self.peaks.len()) * cases];
        if let Some(observations) = &structure.observations {
            let values = &mut values[..self.readings.len() * cases];
            observations.values.values(batch, values)?;
            self.check(batch, values, |place| {
                structure.readings().nth(place).map(|own| format!("observe.{}", own.name))
            })?;
            for (series, values) in self.readings.iter().zip(values.chunks_exact(cases)) {
                batch.situation_mut(series.lags.start).copy_from_slice(values);
            }
        }
        if let Some(risks) = &structure.risks {
            let values = &mut values[..self.peaks.len() * cases];
            risks.margins.values(batch, values)?;
            self.check(batch, values, |place| Some(format!("risks.{}.event", risks.list[place].name)))?;
            for (entry, margins) in self.peaks.clone().zip(values.chunks_exact(cases)) {
                batch
                    .situation_mut(entry)
                    .iter_mut()
                    .zip(margins)
                    .for_each(|(peak, &own)| *peak = peak.max(own));
            }
        }
        Ok(())
    }

    /// [`Self::measure`] where paths begin, so that nothing earlier counts towards a risk.
    pub fn open(&self, batch: &mut Batch) -> Result<()> {
        self.peaks.clone().for_each(|entry| batch.situation_mut(entry).fill(f64::MIN));
        self.measure(batch)
    }

    fn check(&self, batch: &Batch, values: &[f64], key: impl Fn(usize) -> Option<String>) -> Result<()> {
        let Some(place) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
        let problem = format!(
            "this is {} {}",
            values[place],
            self.model.vocabulary().situation(batch, place % batch.len())
        );
        let error = Error::invalid(
            key(place / batch.len()).unwrap_or_default(),
            problem,
            "make it a finite number for every population",
        );
        Err(error.of_kind(ErrorKind::AtPopulation))
    }

    /// Gives one case's newest readings their errors, and tells `noted` each reading's place and factor.
    pub fn add_errors(
        &self,
        batch: &mut Batch,
        case: usize,
        rng: &mut impl Rng,
        mut noted: impl FnMut(usize, f64),
    ) {
        for (place, series) in self.readings.iter().enumerate() {
            let factor = exp(series.error * rng.sample::<f64, _>(StandardNormal));
            batch.situation_mut(series.lags.start)[case] *= factor;
            noted(place, factor);
        }
    }

    /// The reverse of [`Self::measure`], for the situations in `batch`, whose readings had errors with these `factors`
    /// and which came after those in `before`.
    pub fn measure_back(
        &self,
        before: &Batch,
        batch: &Batch,
        factors: &[f64],
        gradient: &mut Batch,
    ) -> Result<()> {
        let (structure, mut weights) = (self.model.structure(), Vec::new());
        if let Some(observations) = structure.observations.as_ref().filter(|_| !factors.is_empty()) {
            let slopes = self.readings.iter().flat_map(|series| gradient.situation(series.lags.start));
            weights.extend(slopes.zip(factors).map(|(slope, factor)| slope * factor));
            observations.values.gradient(batch, &weights, gradient)?;
        }
        let Some(risks) = &structure.risks else { return Ok(()) };
        weights.clear();
        for entry in self.peaks.clone() {
            let rose = before.situation(entry).iter().zip(batch.situation(entry)).map(|(old, new)| new > old);
            let slopes = gradient.situation_mut(entry).iter_mut().zip(rose);
            weights.extend(slopes.map(|(slope, rose)| if rose { std::mem::take(slope) } else { 0.0 }));
        }
        if weights.iter().all(|&weight| weight == 0.0) {
            Ok(())
        } else {
            risks.margins.gradient(batch, &weights, gradient)
        }
    }
}
