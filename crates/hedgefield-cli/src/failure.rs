//! The ways a command can end without an answer that holds, and their exit codes.

use hedgefield::Verdict;
use hedgefield_model::Diagnostic;
use hedgefield_report::WriteError;
use hedgefield_report::checkpoint::CheckpointError;

use crate::saved::OpenError;
use crate::text;

pub const BAD_INPUT: u8 = 2;

/// Why a command gave no answer that holds.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The model or an option is wrong. The text is complete.
    #[error("{0}")]
    Model(String),
    /// An argument is wrong.
    #[error("error: {0}")]
    Usage(String),
    /// A file could not be written.
    #[error("error: {0}")]
    Write(#[from] WriteError),
    /// The system refused something else.
    #[error("error: {0}")]
    System(String),
    /// The planner stopped short.
    #[error(
        "error: the planner stopped short of its tolerance, with an error bound of {}\nhelp: {help}", text::bound(*error_bound)
    )]
    Unconverged {
        /// The bound that it reached.
        error_bound: f64,
        /// What to change.
        help: &'static str,
    },
    /// The answer was given, but failed its check on the real population. It says why itself.
    #[error("error: this answer did not pass its check; it says why, and what to change")]
    Refuted,
    /// The user asked it to stop.
    #[error("interrupted; no results were written")]
    Interrupted,
    /// The user asked a study to stop, after some of its units were done.
    #[error("interrupted; the finished units are stored, and the same command resumes")]
    Paused,
}

impl Failure {
    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Write(_) | Self::System(_) => 1,
            Self::Model(_) | Self::Usage(_) => BAD_INPUT,
            Self::Unconverged { .. } | Self::Refuted => 3,
            Self::Interrupted | Self::Paused => crate::signals::exit_code(),
        }
    }

    /// Fails unless every verdict holds.
    pub(crate) fn unless_sound(verdicts: impl IntoIterator<Item = Verdict>) -> Result<(), Self> {
        if verdicts.into_iter().all(|verdict| verdict.holds()) { Ok(()) } else { Err(Self::Refuted) }
    }

    /// Fails unless the planner converged.
    pub(crate) fn unless_converged(
        converged: bool,
        error_bound: f64,
        ran_out_of_sweeps: bool,
    ) -> Result<(), Self> {
        let help = match ran_out_of_sweeps {
            true => "raise solve.max_sweeps, or loosen solve.tolerance",
            false => {
                "that is as close as double precision allows for this model; loosen solve.tolerance, or leave it out"
            }
        };
        if converged { Ok(()) } else { Err(Self::Unconverged { error_bound, help }) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Model(diagnostic.to_string())
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        Self::Model(error.to_string())
    }
}

impl From<CheckpointError> for Failure {
    fn from(error: CheckpointError) -> Self {
        match error {
            CheckpointError::Write(error) => error.into(),
            CheckpointError::Changed(_) => Self::Usage(format!(
                "{error}\nhelp: undo the change to resume, use --fresh to discard that work, or name another folder"
            )),
            error => Self::Usage(error.to_string()),
        }
    }
}
