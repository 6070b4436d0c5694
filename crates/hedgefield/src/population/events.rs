//! Things that may happen to a population, whose chances a simulation counts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Function, Model};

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
    /// Its column number `shock * list.len() + event` is 1 where that event holds.
    pub test: Arc<dyn Function>,
}

impl Model {
    /// The events that simulations count.
    pub fn events(&self) -> &[Event] {
        self.structure().events.as_ref().map_or(&[], |events| &events.list)
    }
}
