//! The folder that holds a study's tables and figures.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hedgefield::study::Study;

use crate::{Draft, WriteError, convergence_svg, profile_svg, tables};

/// Each file's name, and its text if the study has something to put in it.
type Contents = fn(&Study) -> Option<String>;
const FILES: [(&str, Contents); 4] = [
    ("profile.csv", |study| Some(tables::profile(study))),
    ("profile.svg", |study| Some(profile_svg(study))),
    ("convergence.csv", tables::convergence),
    ("convergence.svg", convergence_svg),
];

/// A folder that is known to be writable.
#[derive(Debug)]
pub struct StudyFolder(PathBuf);

impl StudyFolder {
    /// Makes the folder if need be, and checks that a study could be written to it.
    pub fn prepare(path: &Path) -> Result<Self, WriteError> {
        if path.exists() && !path.is_dir() {
            return Err(WriteError::at(path)(io::Error::other(
                "it is a file, but a study's place must be a folder",
            )));
        }
        fs::create_dir_all(path).map_err(WriteError::at(path))?;
        FILES.iter().try_for_each(|(name, _)| Draft::probe(&path.join(name)))?;
        Ok(Self(path.to_owned()))
    }

    /// Writes the study and returns the paths written. No earlier file is touched until every new one is
    /// on disk. An earlier study's files that this one has no match for are removed.
    pub fn write(&self, study: &Study) -> Result<Vec<PathBuf>, WriteError> {
        let (mut drafts, mut written, mut stale) = (Vec::new(), Vec::new(), Vec::new());
        for (name, contents) in FILES {
            let path = self.0.join(name);
            if let Some(text) = contents(study) {
                drafts.push(Draft::write(&path, |file| file.write_all(text.as_bytes()))?);
                written.push(path);
            } else {
                stale.push(path);
            }
        }
        for path in stale {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(WriteError::at(&path)(error));
                }
                _ => {}
            }
        }
        drafts.into_iter().try_for_each(Draft::replace)?;
        Ok(written)
    }
}
