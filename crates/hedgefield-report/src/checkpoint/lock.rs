//! A study's hold on its folder, which keeps other studies out while it runs.
//!
//! A hidden file names the study, and each of its processes holds a shared lock on that file. The name is
//! changed, or the file removed, only under an exclusive lock. The system frees a killed process's locks.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::CheckpointError;
use crate::WriteError;

const NAME: &str = ".hedgefield.lock";

/// What a removed file says to a process that opened it just before. No fingerprint starts so.
const REMOVED: &[u8] = b"removed";

/// How often to start again on finding the file removed or not yet named.
const ATTEMPTS: u64 = 100;

#[derive(Debug)]
pub(super) struct FolderLock {
    file: File,
    path: PathBuf,
    process: u32,
}

impl FolderLock {
    /// Claims a folder for the study with this fingerprint, unless another is running in it.
    pub fn take(folder: &Path, fingerprint: &str) -> Result<Self, CheckpointError> {
        let path = folder.join(NAME);
        for attempt in 0..ATTEMPTS {
            // A process that is waiting for a core may hold the file while it has no name.
            std::thread::sleep(Duration::from_millis(attempt));
            let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
            let file = file.map_err(WriteError::at(folder))?;
            let claim = Self { file, path: path.clone(), process: std::process::id() };
            match claim.join(fingerprint.as_bytes()) {
                Ok(holder) if holder == fingerprint.as_bytes() => return Ok(claim),
                Ok(holder) if holder.is_empty() || holder.starts_with(REMOVED) => {}
                Ok(_) => break,
                // This is how a removed file looks over a network.
                Err(error) if error.kind() == io::ErrorKind::StaleNetworkFileHandle => {}
                Err(error) => return Err(WriteError::at(folder)(error).into()),
            }
        }
        Err(CheckpointError::Busy(folder.into()))
    }

    /// Writes `name` if nobody holds the file, takes a shared lock, and gives the name that then stands.
    fn join(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        match self.file.try_lock() {
            Ok(()) => {
                if !self.is_removed()? {
                    self.write(name)?;
                }
                self.file.unlock()?;
            }
            Err(TryLockError::WouldBlock) => {}
            // A disk with no locks is still good for one study at a time.
            Err(TryLockError::Error(_)) => return Ok(name.into()),
        }
        self.file.lock_shared()?;
        self.read()
    }

    fn is_removed(&self) -> io::Result<bool> {
        self.read().map(|name| name.starts_with(REMOVED))
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut name) = (&self.file, Vec::new());
        file.rewind()?;
        file.read_to_end(&mut name)?;
        Ok(name)
    }

    /// It never empties the file, since on a cluster one machine may not see another's locks.
    fn write(&self, name: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        file.rewind()?;
        file.write_all(name)?;
        file.set_len(name.len() as u64)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // A forked child shares its parent's lock, and must only close its own handle.
        if self.process != std::process::id() {
            return;
        }
        _ = self.file.unlock();
        let is_last = !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        // What stays does no harm.
        if is_last && self.is_removed().is_ok_and(|removed| !removed) && fs::remove_file(&self.path).is_ok() {
            _ = self.write(REMOVED);
        }
        // Closing it would not free a lock that a forked child shares.
        _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn two_studies_never_hold_a_folder_together() {
        let (folder, holders) = (tempfile::tempdir().unwrap(), [const { AtomicUsize::new(0) }; 2]);
        let contend = |study: usize| {
            for _ in 0..2000 {
                match FolderLock::take(folder.path(), ["first", "second"][study]) {
                    Ok(_lock) => {
                        holders[study].fetch_add(1, SeqCst);
                        std::thread::yield_now();
                        assert_eq!(holders[1 - study].load(SeqCst), 0);
                        holders[study].fetch_sub(1, SeqCst);
                    }
                    Err(error) => assert!(matches!(error, CheckpointError::Busy(_))),
                }
            }
        };
        std::thread::scope(|scope| _ = [0, 0, 1, 1].map(|study| scope.spawn(move || contend(study))));
        // One study's processes never refuse each other.
        let join = || (0..2000).for_each(|_| drop(FolderLock::take(folder.path(), "third").unwrap()));
        std::thread::scope(|scope| _ = [(); 4].map(|()| scope.spawn(join)));
    }
}
