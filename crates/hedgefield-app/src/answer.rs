//! What every job gives: its result, the same for people, its warnings, and how it ended.

use hedgefield::{Effort, Verdict};
use hedgefield_report::verdict::complaint;
use schemars::JsonSchema;
use serde::Serialize;

use crate::saved::AnyPolicy;
use crate::text;

/// What a job gives.
pub struct Answer<T> {
    /// What the command prints with `--json`.
    pub result: T,
    /// The same for people. It repeats the warnings in its own words.
    pub text: String,
    /// A paragraph to follow the text, about files; or nothing.
    pub closing: String,
    /// What a program that reads only the result should be told.
    pub warnings: Vec<Warning>,
    /// Whether the result holds.
    pub ending: Ending,
    /// The policy that the job found, if any.
    pub policy: Option<AnyPolicy>,
}

/// A result that differs between the kinds of model.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum ByKind<P, M> {
    /// A population model's.
    Population(P),
    /// An ordinary MDP's.
    Mdp(M),
}

/// How a job that gave a result ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// The result holds.
    Holds,
    /// The planner stopped short of its tolerance.
    Unconverged {
        /// The bound that it reached.
        error_bound: f64,
        /// Whether it ran out of sweeps, rather than of precision.
        ran_out_of_sweeps: bool,
    },
    /// The result failed its check on the real population, or a simulation is unreliable.
    Refuted,
    /// The user stopped the run, and this is the best result so far.
    Interrupted,
}

impl Ending {
    /// A planner's ending.
    pub(crate) fn of(converged: bool, error_bound: f64, ran_out_of_sweeps: bool) -> Self {
        if converged { Self::Holds } else { Self::Unconverged { error_bound, ran_out_of_sweeps } }
    }

    /// Why the result does not hold, unless it does.
    pub fn complaint(self) -> Option<String> {
        let (error_bound, help) = match self {
            Self::Holds => return None,
            Self::Interrupted => return Some("interrupted; this is the best policy so far".into()),
            Self::Refuted => {
                return Some("this answer did not pass its check; it says why, and what to change".into());
            }
            Self::Unconverged { error_bound, ran_out_of_sweeps: true } => {
                (error_bound, "raise solve.max_sweeps, or loosen solve.tolerance")
            }
            Self::Unconverged { error_bound, .. } => (
                error_bound,
                "that is as close as double precision allows for this model; loosen solve.tolerance, or leave it out; if the way to a \
                 goal is very long, use a discount just below 1",
            ),
        };
        let bound = text::bound(error_bound);
        Some(format!(
            "the planner stopped short of its tolerance, with an error bound of {bound}\nhelp: {help}"
        ))
    }
}

/// A reason to doubt a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Warning {
    /// The planner stopped short, as its [`Ending`] says.
    #[error("{0}")]
    Unconverged(String),
    /// Q still owes much to its initial value.
    #[error("there were too few updates to learn; raise `updates`, or leave it out")]
    TooFewUpdates,
    /// SSP's reference state is transient, and this one is not.
    #[error(
        "the best policy leaves `reference_state` for good, so SSP may learn a wrong gain; use {0}, or the method \"rvi\""
    )]
    ReferenceState(String),
    /// The gain or the value that was learned live, and what its policy then earned, differ.
    #[error(
        "the learned {} is {}, but its policy earns {}; raise `updates`, or lower `exploration` if rewards are rare",
        .0, text::rounded(*.1, 4), text::rounded(*.2, 4)
    )]
    DoubtfulGain(&'static str, f64, f64),
    /// Some of a simulator's calls failed, or its fresh ones leave a doubt.
    #[error("{0}")]
    Simulator(String),
    /// The result failed its check, with this complaint.
    #[error("{0}")]
    Refuted(String),
    /// The check could not be made, for this reason.
    #[error("the grid's value is unchecked on the real population: {0}")]
    Unchecked(String),
    /// Rules can be compared on the model, but no grid fits it, for this reason.
    #[error("this model is too large to solve: {0}")]
    NoGrid(String),
}

impl Warning {
    /// Its kind as a word, for fronts that cannot match on it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unconverged(_) => "unconverged",
            Self::TooFewUpdates => "too-few-updates",
            Self::ReferenceState(_) => "reference-state",
            Self::DoubtfulGain(..) => "doubtful-gain",
            Self::Simulator(_) => "simulator",
            Self::Refuted(_) => "refuted",
            Self::Unchecked(_) => "unchecked",
            Self::NoGrid(_) => "no-grid",
        }
    }

    pub(crate) fn of_effort(effort: Effort) -> Option<Self> {
        (!effort.is_enough()).then_some(Self::TooFewUpdates)
    }
}

impl<T> Answer<T> {
    pub(crate) fn new(result: T, text: String) -> Self {
        let (closing, text) = (String::new(), text.trim_end().into());
        Self { result, text, closing, warnings: Vec::new(), ending: Ending::Holds, policy: None }
    }

    /// The text with its closing paragraph.
    pub fn whole_text(&self) -> String {
        if self.closing.is_empty() { self.text.clone() } else { format!("{}\n\n{}", self.text, self.closing) }
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { result, text, closing, warnings, ending, policy } = self;
        Answer { result: change(result), text, closing, warnings, ending, policy }
    }

    /// Adds the first of some warnings, which stands for the rest.
    pub(crate) fn warn(mut self, warnings: impl IntoIterator<Item = Warning>) -> Self {
        self.warnings.extend(warnings.into_iter().next());
        self
    }

    /// Takes on a planner's ending.
    pub(crate) fn planned(self, ending: Ending) -> Self {
        Self { ending, ..self }.warn(ending.complaint().map(Warning::Unconverged))
    }

    /// Is refuted if there is a complaint. A planner that stopped short comes first, as it may be the cause.
    pub(crate) fn refuted_by(mut self, complaint: Option<String>) -> Self {
        if complaint.is_some() && self.ending == Ending::Holds {
            self.ending = Ending::Refuted;
        }
        self.warn(complaint.map(Warning::Refuted))
    }

    /// Is refuted unless every verdict holds.
    pub(crate) fn judged(self, verdicts: &[Verdict]) -> Self {
        self.refuted_by(verdicts.iter().find_map(complaint))
    }
}
