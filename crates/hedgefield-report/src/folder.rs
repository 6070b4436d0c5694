//! The folder that holds a study's tables and figures.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hedgefield::study::{Study, Sweep};

use crate::{Draft, WriteError, convergence_svg, files, profile_svg, tables, values_svg};

/// Each file's name, and its text if the study has something to put in it.
type Contents = fn(&Sweep) -> Option<String>;
const FILES: [(&str, Contents); 6] = [
    ("values.csv", |sweep| tables::stacked(sweep, |study| Some(tables::values(study)))),
    ("values.svg", values_svg),
    ("profile.csv", |sweep| tables::stacked(sweep, |study| Some(tables::profile(study)))),
    ("profile.svg", |sweep| only(sweep).map(profile_svg)),
    ("convergence.csv", |sweep| tables::stacked(sweep, tables::convergence)),
    ("convergence.svg", |sweep| only(sweep).and_then(convergence_svg)),
];

fn only(sweep: &Sweep) -> Option<&Study> {
    if let [(_, study)] = &sweep.settings[..] { Some(study) } else { None }
}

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
    pub fn write(&self, sweep: &Sweep) -> Result<Vec<PathBuf>, WriteError> {
        let (mut drafts, mut written, mut stale) = (Vec::new(), Vec::new(), Vec::new());
        for (name, contents) in FILES {
            let path = self.0.join(name);
            if let Some(text) = contents(sweep) {
                drafts.push(Draft::write(&path, |file| file.write_all(text.as_bytes()))?);
                written.push(path);
            } else {
                stale.push(path);
            }
        }
        stale.iter().try_for_each(|path| files::remove(path))?;
        drafts.into_iter().try_for_each(Draft::replace)?;
        Ok(written)
    }
}
