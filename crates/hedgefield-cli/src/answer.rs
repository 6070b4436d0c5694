//! Standard output: text for people, or one JSON object.

use std::io::{self, Write};

use serde_json::Value;

use crate::failure::Failure;

/// The choice between the two forms of an answer.
#[derive(clap::Args)]
pub struct Form {
    /// Print one JSON object in place of text
    #[arg(long)]
    json: bool,
}

impl Form {
    /// Prints the form asked for. The fields of the JSON objects are joined into one.
    pub fn print(&self, objects: impl IntoIterator<Item = Value>, text: &str) -> Result<(), Failure> {
        if !self.json {
            return print(text);
        }
        print(&format!("{:#}", joined(objects)))
    }
}

/// One object with the fields of them all. A later field replaces an earlier one.
pub fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let mut fields = serde_json::Map::new();
    for object in objects {
        if let Value::Object(more) = object {
            fields.extend(more);
        }
    }
    Value::Object(fields)
}

/// Prints lines. A reader that stops early, as `head` does, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{}", text.trim_end()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::System(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
