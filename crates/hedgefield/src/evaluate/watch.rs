//! Which events a path has met, and the share of paths that meet each.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::population::{Batch, Events, Model, Step};

/// The chance that an event holds at least once along a path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chance {
    /// The share of the paths that met it.
    pub chance: f64,
    /// Its standard error. This is 0 if no path met it, or all did: the rest is then below 3 / paths, with 95% confidence.
    pub standard_error: f64,
}

impl Chance {
    /// For each event, from each path's [`Watch::met`].
    pub(super) fn of_each(met: &[Vec<bool>]) -> Vec<Self> {
        let paths = met.len() as f64;
        let of = |event: usize| {
            let chance = met.iter().filter(|path| path[event]).count() as f64 / paths;
            Self { chance, standard_error: (chance * (1.0 - chance) / (paths - 1.0).max(1.0)).sqrt() }
        };
        (0..met.first().map_or(0, Vec::len)).map(of).collect()
    }
}

pub(super) struct Watch<'a> {
    events: &'a Events,
    batch: Batch,
    step: Step,
    /// For each event, whether it has held yet.
    pub met: Vec<bool>,
}

impl<'a> Watch<'a> {
    /// `None` if the model has no events.
    pub fn new(model: &'a Model) -> Option<Self> {
        let events = model.dynamics.events()?;
        let mut batch = Batch::new(model.states.count(), model.actions.count());
        batch.resize(1);
        let step = Step::new(0, model.shock.count() * events.list.len());
        Some(Self { events, batch, step, met: vec![false; events.list.len()] })
    }

    pub fn is_open(&self) -> bool {
        self.met.contains(&false)
    }

    pub fn look(&mut self, shares: &[f64], policy: &[f64], shock: usize) -> Result<()> {
        self.batch.set(0, shares, policy);
        self.events.test.step(&self.batch, &mut self.step)?;
        let first = shock * self.met.len();
        for (event, met) in self.met.iter_mut().enumerate() {
            *met |= self.step.payoff(first + event)[0] == 1.0;
        }
        Ok(())
    }
}
