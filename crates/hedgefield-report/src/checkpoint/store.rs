//! The `units` folder of a study. Files are named by the study's fingerprint, written whole and never
//! changed, so any number of a study's processes can share it. `docs/policies.md` gives the format.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::CheckpointError;
use super::lock::FolderLock;
use super::manifest::short;
use crate::{Draft, WriteError};

const FORMAT: &str = "hedgefield-study";

/// The newest version that can be read.
const VERSION: u64 = 1;

/// The extensions of a study's list of settings, of some units' results, and of the mark of a merged study.
pub(super) const MANIFEST: &str = "roster";
pub(super) const UNITS: &str = "units";
pub(super) const MERGED: &str = "merged";

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u64,
    fingerprint: String,
    content: T,
}

/// CBOR, which keeps every bit of a float, and then its SHA-256.
pub(super) fn encode(fingerprint: &str, content: &impl Serialize) -> Vec<u8> {
    let envelope =
        Envelope { format: FORMAT.into(), version: VERSION, fingerprint: fingerprint.into(), content };
    let mut bytes = Vec::new();
    ciborium::into_writer(&envelope, &mut bytes).expect("results can be written to memory");
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

/// The content, or what is wrong and the hint.
pub(super) fn decode<T: DeserializeOwned>(fingerprint: &str, bytes: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Head {
        format: String,
        version: u64,
    }
    let damaged = || "it is damaged; delete it, and run the study or its shard again".to_owned();
    let Head { format, version } = ciborium::from_reader(bytes).map_err(|_| damaged())?;
    if format == FORMAT && version > VERSION {
        return Err(format!("it has format version {version}, from a newer Hedgefield; upgrade"));
    }
    let whole = bytes.split_last_chunk::<32>().filter(|(body, sum)| Sha256::digest(body)[..] == sum[..]);
    let envelope: Envelope<T> = ciborium::from_reader(whole.ok_or_else(damaged)?.0).map_err(|_| damaged())?;
    if envelope.fingerprint != fingerprint {
        return Err("it belongs to another study; delete it".into());
    }
    Ok(envelope.content)
}

#[derive(Debug)]
pub(super) struct Store(PathBuf);

/// One of the store's own files.
pub(super) struct StoreFile {
    pub path: PathBuf,
    pub fingerprint: String,
    pub kind: &'static str,
}

impl StoreFile {
    fn named(path: PathBuf) -> Option<Self> {
        let kind =
            [MANIFEST, UNITS, MERGED].into_iter().find(|kind| path.extension() == Some(kind.as_ref()))?;
        let fingerprint = path.file_stem()?.to_str()?.split('-').next()?.to_owned();
        let ours = fingerprint.len() == 16 && fingerprint.bytes().all(|digit| digit.is_ascii_hexdigit());
        ours.then_some(Self { path, fingerprint, kind })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        let content = fs::read(&self.path).map_err(|error| error.to_string());
        content.and_then(|bytes| decode(&self.fingerprint, &bytes)).map_err(|why| self.refuse(why))
    }

    pub fn refuse(&self, why: impl Into<String>) -> CheckpointError {
        CheckpointError::Unreadable { path: self.path.clone(), why: why.into() }
    }
}

/// The fingerprints of the studies that have not been merged.
pub(super) fn unfinished(files: &[StoreFile]) -> BTreeSet<&str> {
    let with = |merged: bool| files.iter().filter(move |file| (file.kind == MERGED) == merged);
    let [all, merged] =
        [false, true].map(|merged| BTreeSet::from_iter(with(merged).map(|file| &*file.fingerprint)));
    &all - &merged
}

impl Store {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join("units"))
    }

    fn paths(&self) -> io::Result<Vec<PathBuf>> {
        match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect(),
        }
    }

    /// Fails if the folder is there and cannot be written, before any work is done that would be lost.
    pub fn probe(&self) -> Result<(), WriteError> {
        if !self.0.exists() {
            return Ok(());
        }
        Draft::probe(&self.0.join("trial")).map_err(|error| WriteError { path: self.0.clone(), ..error })
    }

    /// Takes the folder for the study with this fingerprint, and lists the files to resume from. A `fresh` start has none, and
    /// removes all others but those of a study that is `shared` between shards.
    pub fn claim(
        &self,
        own: &str,
        fresh: bool,
        shared: bool,
    ) -> Result<(FolderLock, Vec<StoreFile>), CheckpointError> {
        let folder = self.0.parent().expect("the store is in a folder");
        let lock = FolderLock::take(folder, own)?;
        if fresh {
            return self.remove(|other| other != own || !shared).map(|()| (lock, Vec::new()));
        }
        let mut files = self.list()?;
        if unfinished(&files).iter().any(|other| *other != own) {
            return Err(CheckpointError::Changed(folder.into()));
        }
        files.retain(|file| file.fingerprint == own);
        Ok((lock, files))
    }

    /// Its files, in order of name.
    pub fn list(&self) -> Result<Vec<StoreFile>, CheckpointError> {
        let unreadable =
            |error: io::Error| CheckpointError::Unreadable { path: self.0.clone(), why: error.to_string() };
        let mut paths = self.paths().map_err(unreadable)?;
        paths.sort();
        Ok(paths.into_iter().filter_map(StoreFile::named).collect())
    }

    pub fn write(&self, fingerprint: &str, kind: &str, content: &impl Serialize) -> Result<(), WriteError> {
        let bytes = encode(fingerprint, content);
        let part = if kind == UNITS {
            format!("-{}", short(Sha256::new_with_prefix(&bytes)))
        } else {
            String::new()
        };
        fs::create_dir_all(&self.0).map_err(WriteError::at(&self.0))?;
        Draft::write(&self.0.join(format!("{fingerprint}{part}.{kind}")), |file| file.write_all(&bytes))?
            .replace()
    }

    /// Removes the studies with some fingerprints.
    pub fn remove(&self, goes: impl Fn(&str) -> bool) -> Result<(), CheckpointError> {
        let mut files = self.list()?;
        // A merged study must not look unfinished if this is cut short.
        files.sort_by_key(|file| file.kind == MERGED);
        let mut doomed = files.iter().filter(|file| goes(&file.fingerprint));
        Ok(doomed.try_for_each(|file| crate::files::remove(&file.path))?)
    }

    /// Removes the folder, if all that it holds is drafts that a kill left behind.
    pub fn tidy(&self) {
        let paths = self.paths().unwrap_or_default();
        if paths.iter().all(|path| crate::files::is_draft(path)) {
            // What stays does no harm.
            paths.iter().for_each(|path| _ = fs::remove_file(path));
            _ = fs::remove_dir(&self.0);
        }
    }
}
