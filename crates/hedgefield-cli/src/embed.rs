//! The commands for another front end: models and policies in memory, and answers returned, not printed.
//!
//! Every call works on the current rayon pool, reports to the caller's observer, and leaves Ctrl-C alone.

use std::sync::Arc;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::{Observer, SimulateOptions};
use hedgefield_model::{Calibrated, Edit, Setting};
use hedgefield_report::Format;

pub use crate::answer::Answer;
use crate::answer::Form;
pub use crate::campaign::{Campaign, Units, work_apart};
use crate::commands::{act, bound, calibrate, check, learn, run, simulate, solve};
pub use crate::failure::Failure;
use crate::job::{AnyJob, Job};
use crate::mdp::MdpPolicy;
pub use crate::saved::AnyPolicy;
use crate::saved::Saved;
use crate::templates;
pub use crate::templates::{Example, examples};
use crate::workers::Workers;

/// Watches a command, and may stop it.
pub type Watcher = Arc<dyn Observer + Send>;

fn job(model: &Setting, watcher: Watcher) -> AnyJob {
    AnyJob::new(model.clone(), Workers::Lent(watcher))
}

/// `hedgefield check`.
pub fn check(model: &Setting, watcher: Watcher) -> Result<Answer, Failure> {
    Form::capture(|form| check::answer(job(model, watcher), form))
}

/// `hedgefield solve`.
pub fn solve(model: &Setting, watcher: Watcher) -> Result<Answer, Failure> {
    Form::capture(|form| solve::answer(job(model, watcher), form, None, None))
}

/// `hedgefield learn`.
pub fn learn(model: &Setting, watcher: Watcher) -> Result<Answer, Failure> {
    Form::capture(|form| learn::answer(job(model, watcher), form, None))
}

/// `hedgefield bound`.
pub fn bound(model: &Setting, watcher: Watcher) -> Result<Answer, Failure> {
    Form::capture(|form| bound::answer(job(model, watcher), form))
}

impl Campaign {
    /// `hedgefield run`, from where this study stands.
    pub fn run(self, figures: &[Format], watcher: Watcher) -> Result<Answer, Failure> {
        Form::capture(|form| run::answer(self, Workers::Lent(watcher), form, figures))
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
        events: &[Edit],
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

/// An example by name. `sizes` is a JSON object of an MDP template's options.
pub fn example(name: &str, sizes: &str) -> Result<Example, Failure> {
    templates::example(name, &serde_json::from_str(sizes).map_err(|error| Failure::Usage(error.to_string()))?)
}
