//! How a command ends: its answer on standard output, its complaints on standard error, and its exit code.

use std::io::{self, Write};

use hedgefield_app::{Answer, Ending, Failure};
use hedgefield_model::Spelling;
use serde::Serialize;

const SYSTEM: u8 = 1;
pub const BAD_INPUT: u8 = 2;
const DOES_NOT_HOLD: u8 = 3;

/// The choice between the two forms of an answer.
#[derive(clap::Args)]
pub struct Form {
    /// Print one JSON object in place of text
    #[arg(long)]
    pub json: bool,
}

impl Form {
    /// Prints the form asked for. The answer's warnings are in both.
    pub fn print(&self, answer: Answer<impl Serialize>) -> Result<Ending, Failure> {
        let json = || serde_json::to_string_pretty(&answer.result).expect("a result can be written");
        print(&if self.json { json() } else { answer.whole_text() }).map(|()| answer.ending)
    }
}

/// Says what went wrong, if anything did, and gives the exit code.
pub fn conclude(outcome: Result<Ending, Failure>) -> u8 {
    let (code, message) = match outcome {
        Ok(ending) => match ending.complaint() {
            None => return 0,
            Some(message) if ending == Ending::Interrupted => (crate::signals::exit_code(), message),
            Some(complaint) => (DOES_NOT_HOLD, format!("error: {complaint}")),
        },
        Err(failure) => match (&failure, failure.message(Spelling::Flags)) {
            (Failure::Interrupted | Failure::Paused, message) => (crate::signals::exit_code(), message),
            (Failure::Write(_) | Failure::System(_), message) => (SYSTEM, format!("error: {message}")),
            (_, message) => (BAD_INPUT, format!("error: {message}")),
        },
    };
    _ = writeln!(io::stderr(), "{}", message.trim_end());
    code
}

pub fn warn(warning: &impl std::fmt::Display) {
    // A warning that cannot be shown must not cost the answer.
    let _ = writeln!(io::stderr(), "{warning}\n");
}

/// Prints lines.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    delivered(writeln!(stdout, "{}", text.trim_end()).and_then(|()| stdout.flush()))
}

/// What came of printing. A reader that stops early, as `head` does, is no failure.
pub fn delivered(printed: io::Result<()>) -> Result<(), Failure> {
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::System(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
