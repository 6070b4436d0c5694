//! Things that may happen to a population, whose chances a simulation counts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Batch, Dynamics, Model, Step};
use crate::Result;

/// Something that holds at some steps, such as "more patients than beds".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Event {
    /// What people call it.
    pub name: String,
    /// When it holds, as its author wrote that.
    pub condition: String,
}

/// Some events, and their test.
#[derive(Clone)]
pub struct Events {
    /// The events.
    pub list: Vec<Event>,
    /// Its payoff number `shock * list.len() + event` is 1 where that event holds. It writes no populations.
    pub test: Arc<dyn Dynamics>,
}

impl Model {
    /// The events that simulations count.
    pub fn events(&self) -> &[Event] {
        self.dynamics.events().map_or(&[], |events| &events.list)
    }

    /// This model, with simulations counting these events.
    pub fn watching(self, events: Events) -> Self {
        Self { dynamics: Arc::new(Watched(self.dynamics, events)), ..self }
    }
}

struct Watched(Arc<dyn Dynamics>, Events);

impl Dynamics for Watched {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        self.0.step(batch, step)
    }

    fn is_costly(&self) -> bool {
        self.0.is_costly()
    }

    fn landings(&self, batch: &Batch, shock: usize, chances: &mut [f64]) -> Result<()> {
        self.0.landings(batch, shock, chances)
    }

    fn parameters(&self) -> &[(String, f64)] {
        self.0.parameters()
    }

    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        self.0.without_constant()
    }

    fn events(&self) -> Option<&Events> {
        Some(&self.1)
    }
}
