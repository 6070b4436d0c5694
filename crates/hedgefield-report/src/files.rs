//! Atomic files: the contents go to a hidden neighbour, which then takes the file's name. A full disk
//! or a kill leaves the earlier file whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// How a draft's name starts.
const DRAFT: &str = ".hedgefield-";

/// A file or folder could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}", path.display())]
pub struct WriteError {
    /// The file or folder, as the caller named it.
    pub path: PathBuf,
    /// The system's reason.
    pub source: io::Error,
}

impl WriteError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self { path: path.to_owned(), source }
    }
}

/// A file's new contents, on disk but not yet under its name. Dropping it leaves no trace.
#[derive(Debug)]
pub struct Draft {
    path: PathBuf,
    /// `path` with links followed, so that a link stays a link.
    target: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    /// Fails if `path` cannot be written, so that a long run need not find out at its end.
    pub fn probe(path: &Path) -> Result<(), WriteError> {
        neighbour(&followed(path)).map(drop).map_err(WriteError::at(path))
    }

    /// Stores what `fill` writes, ready to become `path`.
    pub fn write(
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self, WriteError> {
        let attempt = || {
            let target = followed(path);
            let file = neighbour(&target)?;
            let mut writer = BufWriter::new(file.as_file());
            fill(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            Ok(Self { path: path.to_owned(), target, file })
        };
        attempt().map_err(WriteError::at(path))
    }

    /// Puts the contents in place, replacing any earlier file.
    pub fn replace(self) -> Result<(), WriteError> {
        self.file.persist(&self.target).map(drop).map_err(|failure| WriteError::at(&self.path)(failure.error))
    }

    /// Puts the contents in place, or fails with [`io::ErrorKind::AlreadyExists`].
    pub fn create(self) -> Result<(), WriteError> {
        let outcome = self.file.persist_noclobber(&self.target);
        outcome.map(drop).map_err(|failure| WriteError::at(&self.path)(failure.error))
    }
}

fn followed(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT))
}

/// Removes a file, if it is there.
pub(crate) fn remove(path: &Path) -> Result<(), WriteError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(WriteError::at(path)(error)),
        _ => Ok(()),
    }
}

/// An empty hidden file beside `target`, with the permissions that `target` has or would get.
fn neighbour(target: &Path) -> io::Result<NamedTempFile> {
    let earlier = fs::metadata(target).ok();
    // Renaming onto a device or a pipe would destroy it.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return Err(io::Error::other("it is a folder or a device, not a file"));
    }
    let folder = target.parent().ok_or_else(|| io::Error::other("it is not the name of a file"))?;
    // The library's own way of opening it would hide the file from everyone but its owner.
    let file = tempfile::Builder::new().prefix(DRAFT).make_in(folder, |path| File::create_new(path))?;
    if let Some(earlier) = earlier {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    Ok(file)
}
