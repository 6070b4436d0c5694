//! Where an answer goes: to standard output, as text for people or one JSON object, or back to a caller.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::failure::Failure;
use crate::fields::joined;
use crate::saved::AnyPolicy;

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

/// The choice between the two forms of an answer.
#[derive(clap::Args)]
pub struct Form {
    /// Print one JSON object in place of text
    #[arg(long)]
    json: bool,
    /// With this, nothing is printed.
    #[arg(skip)]
    kept: Option<RefCell<Answer>>,
}

impl Form {
    /// Runs a command, and returns what it would have printed.
    pub fn capture(command: impl FnOnce(&Self) -> Result<(), Failure>) -> Result<Answer, Failure> {
        let form = Self { json: true, kept: Some(RefCell::default()) };
        let unconverged = match command(&form) {
            Ok(()) | Err(Failure::Refuted) => None,
            Err(failure @ Failure::Unconverged { .. }) => Some(failure.to_string()),
            Err(failure) => return Err(failure),
        };
        Ok(Answer { unconverged, ..form.kept.unwrap_or_default().take() })
    }

    /// Whether the answer goes back to a caller, who can read long lists from its policy.
    pub fn is_captured(&self) -> bool {
        self.kept.is_some()
    }

    /// Hands a caller the policy that the command found.
    pub fn offer(&self, policy: impl FnOnce() -> AnyPolicy) {
        if let Some(kept) = &self.kept {
            kept.borrow_mut().policy = Some(policy());
        }
    }

    /// Prints the form asked for. The fields of the JSON objects are joined into one.
    pub fn print(&self, objects: impl IntoIterator<Item = Value>, text: &str) -> Result<(), Failure> {
        if let Some(kept) = &self.kept {
            let kept = &mut *kept.borrow_mut();
            (kept.fields, kept.text) = (joined(objects), text.trim_end().into());
            return Ok(());
        }
        if !self.json {
            return print(text);
        }
        print(&format!("{:#}", joined(objects)))
    }
}

/// What ends the answer of every finished study.
pub struct Closing<'a> {
    pub form: &'a Form,
    /// Whole lines, or nothing.
    pub note: String,
    pub fields: Value,
    pub files: Vec<PathBuf>,
}

impl Closing<'_> {
    pub fn print(&self, objects: impl IntoIterator<Item = Value>, text: &str) -> Result<(), Failure> {
        let files: Vec<_> = self.files.iter().map(|path| path.to_string_lossy()).collect();
        let text = format!("{text}\n\n{}Wrote\n  {}", self.note, files.join("\n  "));
        self.form.print(objects.into_iter().chain([self.fields.clone(), json!({ "files": files })]), &text)
    }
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
