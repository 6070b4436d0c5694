//! A saved policy: the archive, joined to the model that its text gives.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::population::Fingerprint;
use hedgefield::{Learned, Policy, Status};
use hedgefield_model::{Diagnostic, Loaded, Source};
use hedgefield_report::{
    Archive, Draft, Fault, Input, WriteError, read_mdp_policy, write_mdp_policy, write_policy,
};
use serde_json::{Value, json};

use crate::text;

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
pub enum OpenError {
    /// The file is at fault.
    #[error("error: cannot open {0}: {1}")]
    Archive(String, Fault),
    /// The model in it is at fault.
    #[error("error: cannot open {0}: the model in it is invalid\n{1}")]
    Model(String, Diagnostic),
    /// Its dynamics were code. [`Archive::into_policy`] opens it, given the model.
    #[error(
        "error: cannot open {0}: its model was written as code, so the file does not hold it\n\
         help: open it from the program that defines the model"
    )]
    NoModel(String),
}

impl Saved {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Self::read(&name, &file),
            Err(error) => Err(OpenError::Archive(name, Fault::Unreadable(error))),
        }
    }

    /// Reads the bytes of a file. `name` is for messages.
    pub fn read(name: &str, input: &dyn Input) -> Result<Self, OpenError> {
        Self::read_for(name, input, None)
    }

    /// [`Self::read`], for `model` if one is given, which must be the one that was solved.
    fn read_for(name: &str, input: &dyn Input, model: Option<Loaded>) -> Result<Self, OpenError> {
        let fault = |fault| OpenError::Archive(name.into(), fault);
        let mut archive = Archive::read(input).map_err(fault)?;
        let own = archive.model_text.take().map(|text| {
            let loaded = hedgefield_model::load(&Source { name: format!("{name} (its model)"), text }, &[]);
            loaded.map_err(|diagnostic| OpenError::Model(name.into(), diagnostic))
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
                let text = (!saved.loaded.is_coded()).then(|| saved.loaded.text());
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
}

/// Opens an MDP's policy, or gives nothing if the file holds a population's.
pub(crate) fn open_mdp(path: &Path) -> Result<Option<(MdpModel, MdpSolution)>, OpenError> {
    match File::open(path).map_err(Fault::Unreadable).and_then(|file| read_mdp_policy(&file)) {
        Err(Fault::OtherKind(_)) => Ok(None),
        other => other.map(Some).map_err(|fault| OpenError::Archive(path.display().to_string(), fault)),
    }
}

/// Where a policy's values come from, for people.
pub(crate) fn origin(status: Status) -> String {
    let how = match status.learned {
        Some(Learned { seed, updates }) => {
            format!("learned (seed {seed}, {} updates)", text::count(updates as f64))
        }
        None if status.converged => "planned".into(),
        None => "planned but not converged".into(),
    };
    format!("{how}, within {} of the grid's exact ones", text::bound(status.error_bound))
}

/// [`origin`] as JSON fields.
pub(crate) fn origin_fields(status: Status) -> Value {
    json!({
        "method": if status.learned.is_some() { "learned" } else { "exact" },
        "error_bound": status.error_bound,
        "converged": status.converged,
    })
}
