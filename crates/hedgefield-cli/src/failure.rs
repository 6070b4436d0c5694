//! The ways a command can end without an answer that holds, and their exit codes.

use hedgefield_model::Diagnostic;
use hedgefield_report::WriteError;

use crate::{OpenError, text};

pub const BAD_INPUT: u8 = 2;
pub const INTERRUPTED: u8 = 130;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The model or an option is wrong. The text is complete.
    #[error("{0}")]
    Model(String),
    #[error("error: {0}")]
    Usage(String),
    #[error("error: {0}")]
    System(String),
    #[error(
        "error: the planner stopped short of its tolerance, with an error bound of {}\nhelp: {help}", text::bound(*error_bound)
    )]
    Unconverged { error_bound: f64, help: &'static str },
    #[error("interrupted; no results were written")]
    Interrupted,
}

impl Failure {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::System(_) => 1,
            Self::Model(_) | Self::Usage(_) => BAD_INPUT,
            Self::Unconverged { .. } => 3,
            Self::Interrupted => INTERRUPTED,
        }
    }

    /// Fails unless the planner converged.
    pub fn unless_converged(converged: bool, error_bound: f64, ran_out_of_sweeps: bool) -> Result<(), Self> {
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

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        Self::System(error.to_string())
    }
}
