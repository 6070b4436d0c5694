//! Atomic files: the contents go to a hidden neighbour, which then takes the file's name. A full disk
//! or a kill leaves the earlier file whole.
//!
//! A draft is locked for as long as its writer lives, which is how a later run knows one that a kill left.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// How a draft's name starts.
const DRAFT: &str = ".hedgefield-";

/// How much of its file's name a draft's name holds, which keeps it within any system's limit.
const NAME_BYTES: usize = 100;

/// A file or folder could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}{}", path.display(), hint(source))]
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

fn hint(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    // The CSV writer wraps the system's error in its own.
    let wrapped = error.get_ref().and_then(|inner| inner.downcast_ref::<csv::Error>());
    if let Some(csv::ErrorKind::Io(error)) = wrapped.map(csv::Error::kind) {
        return hint(error);
    }
    match error.kind() {
        StorageFull | QuotaExceeded => "\nhelp: free some space, or name a place on another disk",
        FileTooLarge => {
            "\nhelp: raise the limit on a file's size (`ulimit -f`), or name a place on another disk"
        }
        PermissionDenied | ReadOnlyFilesystem => "\nhelp: name a place that you may write to",
        NotFound | NotADirectory => "\nhelp: name a place in a folder that exists",
        _ => "",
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
    /// It also removes the drafts of that file that a kill left behind.
    pub fn probe(path: &Path) -> Result<(), WriteError> {
        let target = Self::target(path);
        clear_drafts(target.parent().unwrap_or(&target), &[ending(&target)]);
        neighbour(&target).map(drop).map_err(WriteError::at(path))
    }

    /// Where `path` leads, with links followed, even if nothing is there yet.
    pub fn target(path: &Path) -> PathBuf {
        let future = || {
            let mut path = Path::new(".").join(path);
            if let Ok(link) = fs::read_link(&path) {
                path = path.parent()?.join(link);
            }
            // With a slash at its end, it is no file's name.
            let name = path
                .file_name()
                .filter(|name| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes()))?;
            Some(path.parent()?.canonicalize().ok()?.join(name))
        };
        path.canonicalize().ok().or_else(future).unwrap_or_else(|| path.to_owned())
    }

    /// Stores what `fill` writes, ready to become `path`.
    pub fn write(
        path: &Path,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<Self, WriteError> {
        let attempt = || {
            let target = Self::target(path);
            let file = neighbour(&target)?;
            let mut writer = BufWriter::new(file.as_file());
            fill(&mut writer)?;
            writer.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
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

/// How the names of a file's drafts end.
pub(crate) fn ending(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    format!("-{}.part", &name[..name.floor_char_boundary(NAME_BYTES)])
}

/// Removes the drafts with some endings that nobody is writing. Other files' drafts are left alone, since on a
/// cluster one machine may not see another's locks.
pub(crate) fn clear_drafts(folder: &Path, endings: &[String]) {
    let wanted = |path: &PathBuf| {
        is_draft(path)
            && endings.iter().any(|ending| path.to_string_lossy().ends_with(ending))
            && path.is_file()
    };
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(wanted)
    {
        // What stays does no harm.
        if File::options().write(true).open(&path).is_ok_and(|draft| draft.try_lock().is_ok()) {
            _ = fs::remove_file(path);
        }
    }
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<(), WriteError> {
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
    // A rename would also pass over a file's own protection.
    if earlier.is_some() {
        File::options().write(true).open(target)?;
    }
    let folder = target.parent().ok_or_else(|| io::Error::other("it is not the name of a file"))?;
    // The library's own way of opening it would hide the file from everyone but its owner.
    let file = tempfile::Builder::new()
        .prefix(DRAFT)
        .suffix(&ending(target))
        .make_in(folder, |path| File::create_new(path))?;
    // Where there are no locks, no draft is ever cleared.
    _ = file.as_file().try_lock();
    if let Some(earlier) = earlier {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    Ok(file)
}
