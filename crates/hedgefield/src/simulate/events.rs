//! Which events a path has met, and the share of paths that meet each.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::population::{Batch, Events, Model};

/// The chance that an event holds at least once along a path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Chance {
    /// The share of the paths that met it.
    pub chance: f64,
    /// Its standard error. This is 0 if no path met it, or all did: the rest is then below 3 / paths, with 95% confidence.
    pub standard_error: f64,
}

impl Chance {
    /// For each event, from whether each path met each.
    pub(crate) fn of_each(met: &[Vec<bool>]) -> Vec<Self> {
        let paths = met.len() as f64;
        let of = |event: usize| {
            let chance = met.iter().filter(|path| path[event]).count() as f64 / paths;
            Self { chance, standard_error: (chance * (1.0 - chance) / (paths - 1.0).max(1.0)).sqrt() }
        };
        (0..met.first().map_or(0, Vec::len)).map(of).collect()
    }
}

/// Whether any of the chances of a model's events is that of a risk, and above its bound.
pub(super) fn breaks_a_risk(model: &Model, chances: &[Chance]) -> bool {
    let risks = model.structure().risk_list();
    let mut events = model.events().iter().zip(chances);
    events.any(|(event, own)| risks.iter().any(|risk| risk.name == event.name && own.chance > risk.chance))
}

/// The events that a block of paths has met.
pub(super) struct Watch<'a> {
    events: &'a Events,
    holds: Vec<f64>,
    met: Vec<Vec<bool>>,
}

impl<'a> Watch<'a> {
    /// `None` if the model has no events.
    pub fn new(model: &'a Model, paths: usize) -> Option<Self> {
        let events = model.structure().events.as_ref()?;
        let holds = vec![0.0; paths * model.shock.count() * events.list.len()];
        Some(Self { events, holds, met: vec![vec![false; events.list.len()]; paths] })
    }

    pub fn look(&mut self, batch: &Batch, shocks: &[usize]) -> Result<()> {
        self.events.test.values(batch, &mut self.holds)?;
        for (case, (met, shock)) in self.met.iter_mut().zip(shocks).enumerate() {
            let first = shock * met.len();
            (first..)
                .zip(met)
                .for_each(|(column, met)| *met |= self.holds[column * batch.len() + case] == 1.0);
        }
        Ok(())
    }

    /// A risk's event is told by its peak in the situations at the `end`, since that also counts those.
    pub fn into_met(mut self, model: &Model, end: &Batch) -> Vec<Vec<bool>> {
        for (entry, risk) in model.peaks().zip(model.structure().risk_list()) {
            if let Some(event) = self.events.list.iter().position(|event| event.name == risk.name) {
                self.met
                    .iter_mut()
                    .zip(end.situation(entry))
                    .for_each(|(met, &peak)| met[event] = peak > 0.0);
            }
        }
        self.met
    }
}
