//! A saved policy: the archive, joined to the model that its text gives.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::options::Planner;
use hedgefield::population::{Dynamics, Fingerprint, Sense};
use hedgefield::{Policy, Status, simulator};
use hedgefield_model::{Code, Diagnostic, Loaded, Outline, Source, Spelling};
use hedgefield_report::verdict::complaint;
use hedgefield_report::{
    Archive, Draft, Fault, Input, WriteError, read_mdp_policy, write_mdp_policy, write_policy,
};
use schemars::JsonSchema;
use serde::Serialize;

/// A saved policy, with the model that it holds.
#[derive(Clone)]
pub struct Saved {
    /// What to do.
    pub policy: Policy,
    /// Its model, with the options that the policy was made with.
    pub loaded: Loaded,
}

/// Why a saved policy could not be opened. Each case starts with the file's name.
#[derive(Debug, thiserror::Error)]
#[error("error: {}", self.message(Spelling::Flags))]
pub enum OpenError {
    /// The file is at fault.
    Archive(String, Fault),
    /// The model in it is at fault.
    Model(String, Diagnostic),
    /// Its dynamics were code. [`Archive::into_policy`] opens it, given the model.
    NoModel(String),
}

impl OpenError {
    pub(crate) fn message(&self, spelling: Spelling) -> String {
        match self {
            Self::Archive(name, fault @ Fault::Foreign) => {
                let way = spelling
                    .pick("hedgefield solve MODEL --out policy.npz", "model.solve().policy.save(path)");
                format!("cannot open {name}: {fault}\nhelp: make one with `{way}`")
            }
            Self::Archive(name, fault) => format!("cannot open {name}: {fault}"),
            Self::Model(name, diagnostic) => {
                format!("cannot open {name}: the model in it is invalid\n{diagnostic}")
            }
            Self::NoModel(name) => {
                let help = spelling.pick(
                    "open it from the program that defines the model",
                    "give the model too, as in `load_policy(path, model)`",
                );
                format!(
                    "cannot open {name}: its model was written as code, so the file does not hold it\nhelp: {help}"
                )
            }
        }
    }
}

/// Stands for a simulator while its model's text is read.
struct Unfitted(Sense);

impl Code for Unfitted {
    fn sense(&self) -> Sense {
        self.0
    }

    fn dynamics(&self, _: Outline) -> Arc<dyn Dynamics> {
        Arc::new(simulator::Unknown::default())
    }
}

/// Reads a file with `read`, which is given its name.
fn open<T>(path: &Path, read: impl FnOnce(&str, &dyn Input) -> Result<T, OpenError>) -> Result<T, OpenError> {
    let name = path.display().to_string();
    match File::open(path) {
        Ok(file) => read(&name, &file),
        Err(error) => Err(OpenError::Archive(name, Fault::Unreadable(error))),
    }
}

impl Saved {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        open(path, Self::read)
    }

    /// Reads the bytes of a file. `name` is for messages.
    pub fn read(name: &str, input: &dyn Input) -> Result<Self, OpenError> {
        Self::read_for(name, input, None)
    }

    /// [`Self::read`], for `model` if one is given, which must be the one that was solved.
    fn read_for(name: &str, input: &dyn Input, model: Option<Loaded>) -> Result<Self, OpenError> {
        let fault = |fault| OpenError::Archive(name.into(), fault);
        let mut archive = Archive::read(input).map_err(fault)?;
        let fit = archive.fit.take();
        // A policy that was learned from a simulator needs no more of it.
        let model = model.filter(|_| fit.is_none());
        let own = archive.model_text.take().map(|text| {
            let (source, code) = (
                Source { name: format!("{name} (its model)"), text },
                fit.as_ref().map(|own| Unfitted(own.0)),
            );
            let loaded = hedgefield_model::load_with(&source, &[], code.as_ref().map(|own| own as &dyn Code));
            let mut loaded = loaded.map_err(|diagnostic| OpenError::Model(name.into(), diagnostic))?;
            if let Some((_, terms)) = &fit {
                let fitted = simulator::restore(&loaded.model, terms);
                loaded.model = fitted.map_err(|error| fault(Fault::Mismatch(error.to_string())))?;
            }
            Ok(loaded)
        });
        let (policy, mut loaded) = match (model, own.transpose()?) {
            (None, None) => return Err(OpenError::NoModel(name.into())),
            (None, Some(own)) => (archive.into_own_policy(&own.model).map_err(fault)?, own),
            (Some(given), own) => {
                let of_text = own.and_then(|own| Fingerprint::of(&own.model).ok());
                archive.fingerprint = of_text.or(archive.fingerprint);
                (archive.into_policy(&given.model).map_err(fault)?, given)
            }
        };
        loaded.model = policy.model().clone();
        loaded.options = policy.options().clone();
        Ok(Self { policy, loaded })
    }
}

/// Either kind of policy, with its model.
pub enum AnyPolicy {
    /// A population's.
    Population(Box<Saved>),
    /// An ordinary MDP's.
    Mdp(Box<(MdpModel, MdpSolution)>),
}

impl AnyPolicy {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        open(path, |name, input| Self::read(name, input, None))
    }

    pub(crate) fn population(policy: Policy, loaded: &Loaded) -> Self {
        Self::Population(Saved { policy, loaded: loaded.clone() }.into())
    }

    pub(crate) fn mdp(solution: MdpSolution, model: &MdpModel) -> Self {
        Self::Mdp((model.clone(), solution).into())
    }

    /// Reads a saved policy. `model` is a population model that it must have been solved for; `name` is for messages.
    pub fn read(name: &str, input: &dyn Input, model: Option<Loaded>) -> Result<Self, OpenError> {
        match read_mdp_policy(input) {
            Ok(policy) => Ok(Self::Mdp(policy.into())),
            Err(Fault::OtherKind(_)) => {
                Saved::read_for(name, input, model).map(|saved| Self::Population(saved.into()))
            }
            Err(fault) => Err(OpenError::Archive(name.into(), fault)),
        }
    }

    /// Writes what [`Self::read`] reads.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Population(saved) => {
                let is_fitted = saved.policy.model().dynamics.fitted_terms().is_some();
                let text = (is_fitted || !saved.loaded.is_coded()).then(|| saved.loaded.text());
                write_policy(out, &saved.policy, text.as_deref())
            }
            Self::Mdp(policy) => write_mdp_policy(out, &policy.0, &policy.1),
        }
    }

    /// Writes it to a file, whole or not at all.
    pub fn save(&self, path: &Path) -> Result<(), WriteError> {
        Draft::probe(path)?;
        Draft::write(path, |out| self.write(out))?.replace()
    }

    /// What there is to know without its arrays.
    pub fn outline(&self) -> PolicyOutline {
        let (name, sense, criterion, error_bound, converged, population) = match self {
            Self::Population(saved) => {
                let (policy, model) = (&saved.policy, saved.policy.model());
                let population = PopulationOutline {
                    states: model.states.names.clone(),
                    actions: model.actions.names.clone(),
                    planner: policy.planner(),
                    from_log: policy.is_from_log(),
                    complaint: policy.verdict().as_ref().and_then(complaint),
                    unchecked: policy.verdict().is_none() && policy.options().grid.resolution.is_none(),
                    start: model.start.clone(),
                    shock_values: model.shock.values.clone(),
                    persistent: model.shock.law.rows() > 1,
                };
                let Status { error_bound, converged, .. } = policy.status();
                (&model.name, model.sense, model.criterion, error_bound, converged, Some(population))
            }
            Self::Mdp(policy) => {
                let (model, MdpSolution { error_bound, converged, .. }) = &**policy;
                (&model.name, model.mdp.sense(), model.criterion, *error_bound, *converged, None)
            }
        };
        PolicyOutline {
            name: name.clone(),
            sense,
            horizon: criterion.horizon(),
            error_bound,
            converged,
            population,
        }
    }
}

/// What there is to know of a policy without its arrays.
#[derive(Serialize, JsonSchema)]
pub struct PolicyOutline {
    /// Its model's name.
    pub name: String,
    /// Whether its values are rewards or costs.
    pub sense: Sense,
    /// The number of steps, if there is a last one.
    pub horizon: Option<usize>,
    /// No value is further than this from the exact one.
    pub error_bound: f64,
    /// Whether the planner reached its tolerance.
    pub converged: bool,
    #[serde(flatten)]
    population: Option<PopulationOutline>,
}

#[derive(Serialize, JsonSchema)]
struct PopulationOutline {
    /// The states' names.
    states: Vec<String>,
    /// The actions' names.
    actions: Vec<String>,
    /// The planner that made it.
    planner: Planner,
    /// Whether it was learned from a log.
    from_log: bool,
    /// Why it failed its check on the real population, if it did.
    complaint: Option<String>,
    /// Whether its grid is a default one that was never checked on the real population.
    unchecked: bool,
    /// The model's first population.
    start: Option<Vec<f64>>,
    /// The shock's values, each a vector.
    shock_values: Vec<Vec<f64>>,
    /// Whether the shock's law depends on its latest value.
    persistent: bool,
}
