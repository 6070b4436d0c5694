//! A model with the threads to work on it, and the words for its values.

use std::path::Path;

use hedgefield::population::Criterion;
use hedgefield::{Model, Observer, Options, Policy};
use hedgefield_model::{Loaded, Setting};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::mdp::MdpJob;
use crate::saved::{AnyPolicy, Saved};
use crate::workers::Workers;

/// A job on either kind of model.
pub enum AnyJob {
    Population(Box<Job>),
    Mdp(Box<MdpJob>),
}

impl AnyJob {
    pub fn new(model: Setting, workers: Workers) -> Self {
        match model {
            Setting::Population(loaded) => Self::Population(Job { loaded: *loaded, workers }.into()),
            Setting::Mdp(loaded) => Self::Mdp(MdpJob { loaded: *loaded, workers }.into()),
        }
    }

    pub fn is_average(&self) -> bool {
        let criterion = match self {
            Self::Population(job) => job.model().criterion,
            Self::Mdp(job) => job.model().criterion,
        };
        criterion == Criterion::Average
    }
}

/// A model and the threads to work on it.
pub struct Job {
    pub loaded: Loaded,
    pub workers: Workers,
}

impl Job {
    pub fn model(&self) -> &Model {
        &self.loaded.model
    }

    pub fn options(&self) -> &Options {
        &self.loaded.options
    }

    /// Runs one of the library's calls, and points any error at its place in the file.
    pub fn compute<T: Send>(
        &self,
        call: impl FnOnce(&Model, &Options, &dyn Observer) -> hedgefield::Result<T> + Send,
    ) -> Result<T, Failure> {
        let (model, options) = (self.model(), self.options());
        self.workers.compute(|observer| call(model, options, observer), |error| self.loaded.explain(error))
    }

    /// The model's sizes. It is refused here if it is invalid or too large.
    pub fn size(&self) -> Result<hedgefield::Size, Failure> {
        self.compute(|model, options, _| hedgefield::check(model, options))
    }

    /// A policy for this model, joined to it.
    pub fn policy(&self, policy: &Policy) -> AnyPolicy {
        AnyPolicy::Population(Saved { policy: policy.clone(), loaded: self.loaded.clone() }.into())
    }

    /// Saves a policy for this model.
    pub fn save(&self, policy: &Policy, path: &Path) -> Result<(), Failure> {
        Ok(self.policy(policy).save(path)?)
    }

    /// The model's name, the radius in use and any horizon.
    pub fn heading(&self) -> String {
        let horizon =
            self.model().criterion.horizon().map_or(String::new(), |steps| format!(", horizon {steps}"));
        format!("{}, radius {}{horizon}", self.model().name, self.options().ambiguity.radius)
    }

    /// What a reported value is, to follow "the expected".
    pub fn meaning(&self) -> String {
        let place = if self.model().start.is_some() { "from the start" } else { "averaged over its points" };
        let rate =
            if self.model().criterion == Criterion::Average { " per step in the long run" } else { "" };
        format!("{}{rate} on the grid, {place}", self.model().sense.word())
    }

    /// The JSON fields that say what an answer is about.
    pub fn subject(&self) -> Value {
        let model = self.model();
        json!({
            "name": model.name,
            "sense": model.sense.word(),
            "value_at": if model.start.is_some() { "start" } else { "grid mean" },
        })
    }
}
