//! The text of a model file.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::Diagnostic;

/// The largest model file, in bytes.
const MAX_BYTES: usize = 8 << 20;

/// The text of a model file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Its path, for messages.
    pub name: String,
    /// Its TOML.
    pub text: String,
}

impl Source {
    /// Reads a UTF-8 file.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| unreadable(&name, &error))?;
        // A zip file names its first entry from byte 30.
        if bytes.starts_with(b"PK") && bytes.get(30..40) == Some(b"header.npy") {
            let mend = "give it to `act` or `simulate`, or name the model file here";
            return Err(Diagnostic::in_file(&name, "this is a saved policy, not a model file", mend));
        }
        check_size(&name, bytes.len())?;
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err(_) => Err(Diagnostic::in_file(&name, "the file is not UTF-8 text", "save it as UTF-8")),
        }
    }
}

pub(crate) fn unreadable(name: &str, error: &std::io::Error) -> Diagnostic {
    let mend = match error.kind() {
        ErrorKind::NotFound => "check the path",
        _ => "give the path of a file that you may read",
    };
    Diagnostic::in_file(name, &format!("cannot read the file: {error}"), mend)
}

pub(crate) fn check_size(name: &str, bytes: usize) -> Result<(), Diagnostic> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let problem = format!("the file is larger than {} MiB", MAX_BYTES >> 20);
    Err(Diagnostic::in_file(name, &problem, "check that it is a model file"))
}
