//! The text of a model file.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::{Diagnostic, Phrase};

/// The largest model file, in bytes. It has room for arrays of as many numbers as are allowed, written in full.
const MAX_BYTES: usize = 64 << 20;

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
            let hint = Phrase::new(|spelling| {
                let taker = spelling.pick("`act` or `simulate`", "`load_policy`");
                format!("give it to {taker}, or name the model file here")
            });
            return Err(Diagnostic::in_file(&name, "this is a saved policy, not a model file", hint));
        }
        check_unpacked(&name, &bytes)?;
        check_size(&name, bytes.len())?;
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err(_) => Err(Diagnostic::in_file(&name, "the file is not UTF-8 text", "save it as UTF-8")),
        }
    }
}

pub(crate) fn unreadable(name: &str, error: &std::io::Error) -> Diagnostic {
    let hint = match error.kind() {
        ErrorKind::NotFound => "check the path",
        _ => "give the path of a file that you may read",
    };
    Diagnostic::in_file(name, &format!("cannot read the file: {error}"), hint)
}

/// Refuses a workbook or an archive as what it is, by its first bytes.
pub(crate) fn check_unpacked(name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    let is_zip = bytes.starts_with(b"PK\x03\x04");
    let holds = |part: &[u8]| memchr::memmem::find(bytes, part).is_some();
    let sheets = [&b"xl/workbook"[..], b"xl/worksheets/", b"opendocument.spreadsheet"];
    let named = [".xlsx", ".xlsm", ".xlsb", ".ods"].iter().any(|end| name.to_lowercase().ends_with(end));
    let (problem, hint) =
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") || is_zip && (named || sheets.into_iter().any(holds)) {
            ("this is a spreadsheet's workbook, not a text file", "save the sheet as CSV, and give that file")
        } else if is_zip || bytes.starts_with(b"\x1f\x8b") {
            ("this is a compressed archive, not a text file", "unpack it, and give the file that it holds")
        } else {
            return Ok(());
        };
    Err(Diagnostic::in_file(name, problem, hint))
}

pub(crate) fn check_size(name: &str, bytes: usize) -> Result<(), Diagnostic> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let problem = format!("the file is larger than {} MiB", MAX_BYTES >> 20);
    Err(Diagnostic::in_file(name, &problem, "check that it is a model file"))
}
