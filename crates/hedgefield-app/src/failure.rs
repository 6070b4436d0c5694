//! The ways a job can end without a result.

use hedgefield::Error;
use hedgefield_model::{Diagnostic, Phrase, Spelling};
use hedgefield_report::WriteError;
use hedgefield_report::checkpoint::CheckpointError;

use crate::saved::OpenError;

/// Why a job gave no result. [`Failure::message`] words it for a front.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message(Spelling::Flags))]
pub enum Failure {
    /// The model is wrong at this place. A note may follow.
    Model(Diagnostic, Option<Phrase>),
    /// The library refused a key, and no file is there to point at.
    Refused(Error),
    /// The library refused one of the request's options.
    Option(Error),
    /// The population or the state to start from is wrong, in this way.
    Start(String),
    /// The request is wrong in another way.
    Usage(Phrase),
    /// A saved policy cannot be used.
    Open(#[from] OpenError),
    /// A file could not be written.
    Write(#[from] WriteError),
    /// The system refused something else.
    System(String),
    /// The user asked it to stop.
    Interrupted,
    /// The user asked a study to stop, after some of its units were done.
    Paused,
}

impl Failure {
    /// What is wrong and what to do, for users who spell options so.
    pub fn message(&self, spelling: Spelling) -> String {
        match self {
            Self::Model(diagnostic, None) => diagnostic.spelt(spelling).into(),
            Self::Model(diagnostic, Some(note)) => {
                format!("{}\nnote: {}", diagnostic.spelt(spelling), note.spelt(spelling))
            }
            Self::Option(Error::Invalid { key, problem, hint, .. }) => {
                format!("{}{}: {problem}\nhelp: {hint}", spelling.pick("--", ""), section(key))
            }
            Self::Refused(error) | Self::Option(error) => error.to_string(),
            Self::Start(complaint) => format!("{}{complaint}", spelling.pick("--at: ", "")),
            Self::Usage(phrase) => phrase.spelt(spelling).into(),
            Self::Open(error) => error.message(spelling),
            Self::Write(error) => error.to_string(),
            Self::System(text) => text.clone(),
            Self::Interrupted => "interrupted; no results were written".into(),
            Self::Paused => "interrupted; the finished units are stored, and the same command resumes".into(),
        }
    }

    /// A [`Failure::Usage`] that names no option.
    pub fn usage(text: impl ToString) -> Self {
        Self::Usage(text.to_string().into())
    }

    /// Points a refusal at the line, or the edit, that gave its key.
    pub fn located(self, explain: impl FnOnce(Error) -> Diagnostic) -> Self {
        if let Self::Refused(error) = self { explain(error).into() } else { self }
    }

    /// Puts a refusal down to the request, if its key is one of these options.
    pub(crate) fn among(self, options: &[&str]) -> Self {
        let is_option =
            |error: &Error| matches!(error, Error::Invalid { key, .. } if options.contains(&section(key)));
        match self {
            Self::Refused(error) if is_option(&error) => Self::Option(error),
            other => other,
        }
    }
}

/// The first part of a dotted key.
fn section(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Interrupted) { Self::Interrupted } else { Self::Refused(error) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Model(diagnostic, None)
    }
}

impl From<CheckpointError> for Failure {
    fn from(error: CheckpointError) -> Self {
        let (before, after) = match error {
            CheckpointError::Write(error) => return error.into(),
            CheckpointError::Changed(_) => {
                ("undo the change to resume, use", " to discard that work, or name another folder")
            }
            CheckpointError::Contradictory => ("run the study again, with", ""),
            error => return Self::usage(error),
        };
        Self::Usage(Phrase::new(|spelling| {
            format!("{error}\nhelp: {before} {}{after}", spelling.pick("--fresh", "fresh=True"))
        }))
    }
}
