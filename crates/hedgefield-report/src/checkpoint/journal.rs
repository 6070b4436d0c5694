//! The record of a search, whose units come in rounds that each follow from those before. It is kept as a study's is.

use std::collections::BTreeMap;
use std::path::Path;

use hedgefield::study::Trial;
use hedgefield::{Chance, Comparison, Options};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::lock::FolderLock;
use super::manifest::{chosen, short};
use super::store::{self, Store, UNITS};
use super::{CheckpointError, UnitId};
use crate::WriteError;
use crate::stored::{Restored, Writing};

/// What one unit of a search found.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// How a rule did, unless it failed.
    Trial(Option<Trial>),
    /// Some policies side by side.
    Compared {
        /// How they did.
        comparison: Comparison,
        /// The file of the plan among them, if it is to be kept.
        plan: Vec<u8>,
        /// Why that plan does not hold, or why there is none.
        complaint: Option<String>,
        /// The chance of each risk under the first of them, if that was measured.
        risks: Vec<Chance>,
    },
}

/// A search in progress. A unit is known by its round, and its place in that.
#[derive(Debug)]
pub struct Journal {
    fingerprint: String,
    findings: BTreeMap<UnitId, Finding>,
    place: Option<(Store, FolderLock)>,
}

impl Journal {
    /// A search in a folder, as in [`Checkpoint::open`](super::Checkpoint::open). With none, it stores nothing.
    /// `meaning` must change with the model and with what is sought.
    pub fn open(
        folder: Option<&Path>,
        meaning: &str,
        options: &Options,
        fresh: bool,
    ) -> Result<Self, CheckpointError> {
        // Another release may search in another order.
        let known = json!([meaning, chosen(options), env!("CARGO_PKG_VERSION")]).to_string();
        let (fingerprint, mut findings) = (short(Sha256::new_with_prefix(known)), BTreeMap::new());
        let Some(folder) = folder else { return Ok(Self { fingerprint, findings, place: None }) };
        std::fs::create_dir_all(folder).map_err(WriteError::at(folder))?;
        let store = Store::in_folder(folder);
        store.probe()?;
        let (lock, files) = store.claim(&fingerprint, fresh, false)?;
        for file in files {
            let Restored::<Vec<(UnitId, Finding)>>(batch) = file.read()?;
            findings.extend(batch);
        }
        Ok(Self { fingerprint, findings, place: Some((store, lock)) })
    }

    /// What a unit found, if it is done.
    pub fn finding(&self, unit: UnitId) -> Option<&Finding> {
        self.findings.get(&unit)
    }

    /// How many units are done.
    pub fn done(&self) -> usize {
        self.findings.len()
    }

    /// Takes some results, and stores them at once.
    fn record(&mut self, batch: Vec<(UnitId, Finding)>) -> Result<(), CheckpointError> {
        if let Some((store, _)) = self.place.as_ref().filter(|_| !batch.is_empty()) {
            store.write(&self.fingerprint, UNITS, &Writing(&batch))?;
        }
        self.findings.extend(batch);
        Ok(())
    }

    /// Calls `work` with a function that takes finished units, and stores them from time to time and at the end.
    pub fn recording<T>(
        &mut self,
        work: impl FnOnce(&(dyn Fn(UnitId, Finding) -> hedgefield::Result<()> + Sync)) -> T,
    ) -> Result<T, CheckpointError> {
        let (answer, last) = super::saving(|batch| self.record(batch), work);
        self.record(last?).map(|()| answer)
    }

    /// Results as bytes, to be carried between processes.
    pub fn pack(batch: Vec<(UnitId, Finding)>) -> Vec<u8> {
        store::encode("", &Writing(&batch))
    }

    /// Takes and stores the results that [`Self::pack`] gave.
    pub fn record_packed(&mut self, bytes: &[u8]) -> Result<(), CheckpointError> {
        self.record(super::unpacked(bytes)?)
    }

    /// Removes the stored results, and frees the folder.
    pub fn discard(self) -> Result<(), CheckpointError> {
        let Some((store, _lock)) = &self.place else { return Ok(()) };
        store.remove(|other| other == self.fingerprint).map(|()| store.tidy())
    }
}
