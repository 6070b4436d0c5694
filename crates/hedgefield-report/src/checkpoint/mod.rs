//! The record of which units of a study are done, so that it can be shared out, stopped and resumed.
//!
//! Results are stored exactly and put together in the manifest's order, so a study is the same to the last
//! bit however its units were done. Results with different fingerprints are never put together.

mod journal;
mod lock;
mod manifest;
mod merge;
mod shapes;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use hedgefield::study::{Outcome, Sweep};

pub use journal::{Finding, Journal};
use lock::FolderLock;
pub use manifest::{Entry, Manifest, Shard, UnitId};
pub use merge::merge;
use store::{MANIFEST, Store, StoreFile, UNITS};

use crate::stored::{Restored, Stored, Writing};
use crate::{Format, StudyFolder, WriteError};

/// Finished units wait to be saved for a twentieth of the time spent so far, within these limits. Files are
/// then few, and a kill loses little.
const MIN_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// Some units' results.
pub type Batch = Vec<(UnitId, Outcome)>;

/// Why a study's units could not be stored or gathered.
#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    /// The folder holds another study's unfinished work.
    #[error("{} holds unfinished work on another study: the model, its options or the sweep has changed", .0.display())]
    Changed(PathBuf),
    /// Another study is running in the folder.
    #[error("another study is running in {}\nhelp: name another folder", .0.display())]
    Busy(PathBuf),
    /// A stored file cannot be used.
    #[error("cannot read {}: {why}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong, and the hint.
        why: String,
    },
    /// The stored results cannot all be true.
    #[error("the stored results contradict each other")]
    Contradictory,
    /// The results do not make one whole study. The text says why, and the hint.
    #[error("{0}")]
    Refused(String),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// A whole study.
#[derive(Debug)]
pub struct Finished {
    /// Its results.
    pub sweep: Sweep,
    /// The files written.
    pub files: Vec<PathBuf>,
}

/// A study in progress.
#[derive(Debug)]
pub struct Checkpoint {
    manifest: Manifest,
    fingerprint: String,
    results: BTreeMap<UnitId, Outcome>,
    place: Option<(StudyFolder, Store, FolderLock)>,
    manifest_saved: bool,
}

impl Checkpoint {
    /// A study that stores nothing.
    fn in_memory(manifest: Manifest) -> Self {
        Self {
            fingerprint: manifest.fingerprint(),
            manifest,
            results: BTreeMap::new(),
            place: None,
            manifest_saved: false,
        }
    }

    /// A study in a folder, with the results that are there already. If `fresh`, it starts with none, and
    /// discards another study's; a `shard` leaves those of its own study for the other shards.
    /// It is refused while another study runs there, and keeps others out until it is dropped.
    pub fn open(
        folder: &Path,
        mut manifest: Manifest,
        shard: Option<Shard>,
        fresh: bool,
    ) -> Result<Self, CheckpointError> {
        let (prepared, store) = (StudyFolder::prepare(folder)?, Store::in_folder(folder));
        store.probe()?;
        if !fresh {
            manifest = manifest.resuming(&store::unfinished(&store.list()?));
        }
        let mut checkpoint = Self::in_memory(manifest);
        let own = checkpoint.fingerprint.clone();
        let (lock, files) = store.claim(&own, fresh, shard.is_some())?;
        checkpoint.manifest_saved = files.iter().any(|file| file.kind == MANIFEST);
        checkpoint.read(&files)?;
        if let Some(shard) = shard {
            store.write(&own, MANIFEST, &(&checkpoint.manifest, Some(shard.of)))?;
            checkpoint.manifest_saved = true;
        }
        Ok(Self { place: Some((prepared, store, lock)), ..checkpoint })
    }

    fn read(&mut self, files: &[StoreFile]) -> Result<(), CheckpointError> {
        for file in files.iter().filter(|file| file.kind == UNITS) {
            let Restored(batch) = file.read()?;
            if !self.fits(&batch) {
                return Err(file.refuse("its results do not fit the study; delete it"));
            }
            self.results.extend(batch);
        }
        Ok(())
    }

    fn fits(&self, batch: &Batch) -> bool {
        batch.iter().all(|((setting, unit), outcome)| {
            self.manifest
                .settings
                .get(*setting)
                .is_some_and(|entry| shapes::fits_unit(&entry.outline, *unit, outcome))
        })
    }

    /// The study's settings.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// How many units are done.
    pub fn done(&self) -> usize {
        self.results.len()
    }

    /// How many units a shard has, done or not.
    pub fn size(&self, shard: Shard) -> usize {
        shard.range(self.manifest.count()).len()
    }

    /// A shard's unfinished units: each setting that has any, with their numbers.
    pub fn pending(&self, shard: Shard) -> Vec<(usize, Vec<usize>)> {
        let range = shard.range(self.manifest.count());
        let units = self.manifest.units().skip(range.start).take(range.len());
        let units: Vec<_> = units.filter(|unit| !self.results.contains_key(unit)).collect();
        let settings = units.chunk_by(|a, b| a.0 == b.0);
        settings.map(|units| (units[0].0, units.iter().map(|unit| unit.1).collect())).collect()
    }

    /// Takes some results, and stores them at once.
    pub fn record(&mut self, batch: Batch) -> Result<(), CheckpointError> {
        if !self.fits(&batch) {
            return Err(CheckpointError::Refused("these results do not fit the study".into()));
        }
        if let Some((_, store, _)) = self.place.as_ref().filter(|_| !batch.is_empty()) {
            if !self.manifest_saved {
                store.write(&self.fingerprint, MANIFEST, &(&self.manifest, None::<usize>))?;
                self.manifest_saved = true;
            }
            store.write(&self.fingerprint, UNITS, &Writing(&batch))?;
        }
        self.results.extend(batch);
        Ok(())
    }

    /// Calls `work` with a function that takes finished units, which a thread of its own stores from time to
    /// time. The last ones are stored too, unless `finishing` and they complete the study.
    pub fn recording<T>(
        &mut self,
        finishing: bool,
        work: impl FnOnce(&(dyn Fn(UnitId, Outcome) -> hedgefield::Result<()> + Sync)) -> T,
    ) -> Result<T, CheckpointError> {
        let (answer, last) = saving(|batch| self.record(batch), work);
        match last? {
            last if finishing && self.done() + last.len() == self.manifest.count() => {
                self.results.extend(last)
            }
            last => self.record(last)?,
        }
        Ok(answer)
    }

    /// Forgets the stored results.
    pub fn discard(&mut self) -> Result<(), CheckpointError> {
        if let Some((_, store, _)) = &self.place {
            store.remove(|other| other == self.fingerprint)?;
            store.tidy();
        }
        self.manifest_saved = false;
        self.results.clear();
        Ok(())
    }

    /// Puts the study together and writes its tables and figures, after which no stored units are needed.
    pub fn finish(mut self, formats: &[Format]) -> Result<Finished, CheckpointError> {
        let Some((folder, store, _lock)) = self.place.take() else { return self.publish(None, formats) };
        let own = self.fingerprint.clone();
        let finished = self.publish(Some(&folder), formats)?;
        let files = store.list()?;
        let unfinished = store::unfinished(&files);
        store.remove(|other| other == own || !unfinished.contains(other))?;
        store.tidy();
        Ok(finished)
    }

    fn publish(self, folder: Option<&StudyFolder>, formats: &[Format]) -> Result<Finished, CheckpointError> {
        if self.done() < self.manifest.count() {
            return Err(CheckpointError::Refused("the study is not finished".into()));
        }
        let (Manifest { keys, settings, about }, mut results) = (self.manifest, self.results.into_values());
        let study = |Entry { labels, outline, .. }| {
            (labels, outline.assemble(results.by_ref().take(outline.units())))
        };
        let sweep = Sweep { keys, settings: settings.into_iter().map(study).collect() };
        if !sweep.settings.iter().all(|(_, study)| shapes::is_well_formed(study)) {
            return Err(CheckpointError::Contradictory);
        }
        let files = folder.map_or(Ok(Vec::new()), |folder| folder.write(&sweep, &about, formats))?;
        Ok(Finished { sweep, files })
    }
}

/// Calls `work` with a function that takes finished units, which a thread of its own passes to `save` from time to time.
/// Those that it had not yet passed on are returned.
fn saving<U: Send, T>(
    mut save: impl FnMut(Vec<(UnitId, U)>) -> Result<(), CheckpointError> + Send,
    work: impl FnOnce(&(dyn Fn(UnitId, U) -> hedgefield::Result<()> + Sync)) -> T,
) -> (T, Result<Vec<(UnitId, U)>, CheckpointError>) {
    let ((sender, finished), start) = (channel(), Instant::now());
    let saver = move || {
        while let Ok(first) = finished.recv() {
            let (due, mut batch) =
                (Instant::now() + (start.elapsed() / 20).clamp(MIN_WAIT, MAX_WAIT), vec![first]);
            while let Some(wait) = due.checked_duration_since(Instant::now()) {
                match finished.recv_timeout(wait) {
                    Err(RecvTimeoutError::Disconnected) => return Ok(batch),
                    next => batch.extend(next.ok()),
                }
            }
            save(batch)?;
        }
        Ok(Vec::new())
    };
    std::thread::scope(|scope| {
        let saver = scope.spawn(saver);
        // A saver that has failed hangs up, which stops the work.
        let keep =
            move |unit, outcome| sender.send((unit, outcome)).map_err(|_| hedgefield::Error::Interrupted);
        let answer = work(&keep);
        drop(keep);
        (answer, saver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Results as bytes, to be carried between processes.
pub fn pack(batch: &Batch) -> Vec<u8> {
    store::encode("", &Writing(batch))
}

/// The reverse of [`pack`].
pub fn unpack(bytes: &[u8]) -> Result<Batch, CheckpointError> {
    unpacked(bytes)
}

fn unpacked<T: Stored>(bytes: &[u8]) -> Result<T, CheckpointError> {
    store::decode("", bytes)
        .map(|Restored(batch)| batch)
        .map_err(|why| CheckpointError::Refused(format!("cannot read a worker's results: {why}")))
}
