//! Controllers that users wrote, each with its name.

use std::sync::Arc;

use super::Controller;

/// A controller with a name for results and errors: one of a model file's rules, a function or a saved plan.
#[derive(Clone)]
pub struct Named {
    /// What results call it.
    pub name: String,
    /// The dotted key that an error in its decisions is about.
    pub key: String,
    /// What it does.
    pub controller: Arc<dyn Controller + Send>,
}

impl Named {
    /// A controller that no model file defines.
    pub fn new(name: impl Into<String>, controller: impl Controller + Send + 'static) -> Self {
        let name = name.into();
        Self { key: name.clone(), name, controller: Arc::new(controller) }
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Named {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.name.fmt(formatter)
    }
}
