//! The commands for another front end: models and policies in memory, and answers returned, not printed.
//!
//! Every call works on the current rayon pool, reports to the caller's observer, and leaves Ctrl-C alone.

use std::io::{self, Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use hedgefield::mdp::{Mdp, MdpModel, MdpSolution};
use hedgefield::{Observer, SimulateOptions};
use hedgefield_model::{Calibrated, Loaded, LoadedMdp};
use hedgefield_report::{Draft, Fault, Format, read_mdp_policy, write_mdp_policy, write_policy};
use serde_json::Value;

use crate::answer::Form;
pub use crate::campaign::{Campaign, Units, work_apart};
use crate::commands::{act, bound, calibrate, check, learn, new, run, simulate, solve};
pub use crate::failure::Failure;
use crate::job::{AnyJob, Job, Workers};
use crate::mdp::follow::MdpPolicy;
use crate::mdp::{MdpJob, templates};
use crate::{OpenError, Saved};

/// Watches a command, and may stop it.
pub type Watcher = Arc<dyn Observer + Send>;

/// What a command gives.
#[derive(Default)]
pub struct Answer {
    /// What it prints with `--json`, less an MDP's lists by state, which the policy holds.
    pub fields: Value,
    /// What it prints for people.
    pub text: String,
    /// The policy that `--out` would save.
    pub policy: Option<AnyPolicy>,
    /// The complaint, if the planner stopped short of its tolerance.
    pub unconverged: Option<String>,
}

/// Either kind of model.
#[derive(Clone)]
pub enum AnyModel {
    /// A population model.
    Population(Box<Loaded>),
    /// An ordinary MDP.
    Mdp(Box<LoadedMdp>),
}

impl AnyModel {
    fn job(&self, watcher: Watcher) -> AnyJob {
        let workers = Workers::Lent(watcher);
        match self.clone() {
            Self::Population(loaded) => AnyJob::Population(Job { loaded: *loaded, workers }.into()),
            Self::Mdp(loaded) => AnyJob::Mdp(MdpJob { loaded: *loaded, workers }.into()),
        }
    }

    /// `hedgefield check`.
    pub fn check(&self, watcher: Watcher) -> Result<Answer, Failure> {
        Form::capture(|form| check::answer(self.job(watcher), form))
    }

    /// `hedgefield solve`.
    pub fn solve(&self, watcher: Watcher) -> Result<Answer, Failure> {
        Form::capture(|form| solve::answer(self.job(watcher), form, None, None))
    }

    /// `hedgefield learn`.
    pub fn learn(&self, watcher: Watcher) -> Result<Answer, Failure> {
        Form::capture(|form| learn::answer(self.job(watcher), form, None))
    }

    /// `hedgefield bound`.
    pub fn bound(&self, watcher: Watcher) -> Result<Answer, Failure> {
        let job = self.job(watcher);
        Form::capture(|form| bound::answer(job, form))
    }
}

impl Campaign {
    /// `hedgefield run`, from where this study stands.
    pub fn run(self, figures: &[Format], watcher: Watcher) -> Result<Answer, Failure> {
        Form::capture(|form| run::answer(self, Workers::Lent(watcher), form, figures))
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
    /// Reads a saved policy. `model` takes the place of a population model in it; `name` is for messages.
    pub fn read(name: &str, bytes: &[u8], model: Option<Loaded>) -> Result<Self, OpenError> {
        match read_mdp_policy(Cursor::new(bytes)) {
            Ok(policy) => Ok(Self::Mdp(policy.into())),
            Err(Fault::OtherKind(_)) => {
                Saved::read_for(name, Cursor::new(bytes), model).map(|saved| Self::Population(saved.into()))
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
    pub fn save(&self, path: &Path) -> Result<(), Failure> {
        Ok(Draft::write(path, |out| self.write(out))?.replace()?)
    }
}

impl Saved {
    fn job(&self, watcher: Watcher) -> Job {
        Job { loaded: self.loaded.clone(), workers: Workers::Lent(watcher) }
    }

    /// `hedgefield act`.
    pub fn act(
        &self,
        shares: &[f64],
        last: Option<&[f64]>,
        step: usize,
        watcher: Watcher,
    ) -> Result<Answer, Failure> {
        Form::capture(|form| act::answer(&self.job(watcher), &self.policy, form, shares, last, step))
    }

    /// `hedgefield simulate`.
    pub fn simulate(
        &self,
        options: &SimulateOptions,
        events: &[String],
        watcher: Watcher,
    ) -> Result<Answer, Failure> {
        Form::capture(|form| {
            simulate::answer(&self.job(watcher), &self.policy, form, options, events, None, None)
        })
    }
}

fn follower((model, solution): &(MdpModel, MdpSolution), watcher: Watcher) -> MdpPolicy {
    MdpPolicy { model: model.clone(), solution: solution.clone(), workers: Workers::Lent(watcher) }
}

/// `hedgefield act` on an MDP's policy, at a state's label or else at the start.
pub fn act_in_mdp(
    policy: &(MdpModel, MdpSolution),
    at: Option<String>,
    step: usize,
    watcher: Watcher,
) -> Result<Answer, Failure> {
    Form::capture(|form| follower(policy, watcher).act(form, at.as_slice(), step))
}

/// `hedgefield simulate` on an MDP's policy.
pub fn simulate_mdp(
    policy: &(MdpModel, MdpSolution),
    at: Option<String>,
    paths: Option<u64>,
    seed: u64,
    watcher: Watcher,
) -> Result<Answer, Failure> {
    Form::capture(|form| follower(policy, watcher).simulate(form, at.as_slice(), paths, seed))
}

/// What `hedgefield calibrate` says of a fit.
pub fn calibration(fitted: &Calibrated) -> Result<Answer, Failure> {
    Form::capture(|form| calibrate::answer(fitted, form))
}

/// One of the examples that `hedgefield new` writes.
pub enum Example {
    /// A model file's text.
    Text(&'static str),
    /// An MDP, and the edit that gives its usual criterion.
    Mdp(Box<Mdp>, &'static str),
}

/// Each example's name, and what it is about.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let written = new::TEMPLATES.iter().map(|template| (template.name, template.about));
    written.chain(templates::TEMPLATES.iter().map(|template| (template.name, template.about)))
}

/// An example by name. `sizes` is a JSON object of an MDP template's options.
pub fn example(name: &str, sizes: &str) -> Result<Example, Failure> {
    new::example(name, &serde_json::from_str(sizes).map_err(|error| Failure::Usage(error.to_string()))?)
}
