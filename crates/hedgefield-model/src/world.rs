//! What a model's expressions can refer to.

use hedgefield::population::{Allowed, Shock, Space};

use crate::diagnostic::{Problem, Result, suggest};

/// Everything about a model that its expressions can refer to.
#[derive(Clone)]
pub(crate) struct World {
    pub states: Space,
    pub actions: Space,
    pub allowed: Vec<Allowed>,
    pub shock: Option<Shock>,
    pub noise: Option<Shock>,
}

impl World {
    /// The actions that an agent in `state` may take.
    pub fn choices(&self, state: usize) -> Vec<usize> {
        self.allowed[state].actions(self.actions.count())
    }
}

/// The index of `name` in `space`, whose members are each `what`.
pub(crate) fn position(space: &Space, what: &str, name: &str, key: &str) -> Result<usize> {
    let found = space.names.iter().position(|known| known == name);
    found.ok_or_else(|| Problem::new(key, format!("`{name}` is not {what}"), suggest(name, &space.names)))
}
