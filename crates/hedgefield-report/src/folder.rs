//! The folder that holds a study's tables and figures.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hedgefield::study::{Study, Sweep};

use crate::tables::study as tables;
use crate::{About, Draft, Format, WriteError, figure, files, page};

/// Each table's name, and its text if a study has something to put in it.
type Contents = fn(&Study) -> Option<String>;
const TABLES: [(&str, Contents); 4] = [
    ("values.csv", |study| Some(tables::values(study))),
    ("profile.csv", |study| Some(tables::profile(study))),
    ("convergence.csv", tables::convergence),
    ("choosing.csv", tables::choosing),
];

/// The figures that are written as SVG even if no format is asked for.
const USUAL: [&str; 3] = ["values", "profile", "convergence"];

const POLICY: &str = "policy.npz";
const REPORT: &str = "report.html";

/// How the first table starts, by which an earlier study is known.
const OPENING: [u8; 7] = *b"radius,";

/// The name of every file that a study can have.
fn names() -> impl Iterator<Item = String> {
    let figures =
        figure::stems().flat_map(|stem| Format::ALL.map(|format| format!("{stem}.{}", format.extension())));
    TABLES.map(|(name, _)| name).into_iter().chain([POLICY, REPORT]).map(String::from).chain(figures)
}

/// A folder that is known to be writable.
#[derive(Debug)]
pub struct StudyFolder(PathBuf);

impl StudyFolder {
    /// Makes the folder if need be, and checks that a study could be written to it. A file with one of a
    /// study's names would be replaced or removed, so it is refused unless the folder holds an earlier study.
    pub fn prepare(path: &Path) -> Result<Self, WriteError> {
        if path.exists() && !path.is_dir() {
            return Err(WriteError::at(path)(io::Error::other(
                "it is a file, but a study's place must be a folder",
            )));
        }
        fs::create_dir_all(path).map_err(WriteError::at(path))?;
        let places: Vec<_> = names().map(|name| path.join(name)).collect();
        files::clear_drafts(path, &Vec::from_iter(places.iter().map(|place| files::ending(place))));
        // One new file shows that any can be made.
        let mut tried = places[..1].iter().chain(places[1..].iter().filter(|place| place.exists()));
        tried.try_for_each(|place| Draft::probe(place))?;
        let mut opening = [0; OPENING.len()];
        let read = fs::File::open(&places[0]).and_then(|mut file| file.read_exact(&mut opening));
        let is_study = read.is_ok() && opening == OPENING;
        match places.iter().find(|place| !is_study && place.is_file()) {
            Some(place) => Err(WriteError::at(place)(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "a study would replace or remove it, and the folder holds no earlier study\n\
                 help: move that file, or name another folder",
            ))),
            None => Ok(Self(path.to_owned())),
        }
    }

    /// Writes the study, with every figure in each of `formats`, and returns the paths written. No earlier
    /// file is touched until every new one is on disk. Those that this study has no match for are then removed.
    pub fn write(
        &self,
        sweep: &Sweep,
        about: &About,
        formats: &[Format],
    ) -> Result<Vec<PathBuf>, WriteError> {
        let (mut drafts, mut written, charts) =
            (Vec::new(), Vec::new(), figure::charts(sweep, about.mdp.as_ref()));
        let mut add = |name: &str, fill: &dyn Fn(&mut dyn io::Write) -> io::Result<()>| {
            written.push(self.0.join(name));
            Draft::write(&self.0.join(name), |file| fill(file)).map(|draft| drafts.push(draft))
        };
        for (name, table) in TABLES {
            if let Some(text) = tables::stacked(sweep, table) {
                add(name, &|file| file.write_all(text.as_bytes()))?;
            }
        }
        for (stem, chart) in &charts {
            let wanted = |format: &Format| {
                formats.contains(format)
                    || (formats.is_empty() && *format == Format::Svg && USUAL.contains(&&**stem))
            };
            for format in Format::ALL.into_iter().filter(wanted) {
                add(&format!("{stem}.{}", format.extension()), &|file| {
                    file.write_all(&figure::file(chart, format)?)
                })?;
            }
        }
        let briefing = sweep.settings.first().and_then(|(_, study)| study.briefing());
        if let Some(briefing) = briefing.filter(|briefing| !briefing.stored_policy.is_empty()) {
            add(POLICY, &|file| file.write_all(&briefing.stored_policy))?;
        }
        add(REPORT, &|file| file.write_all(page::render(sweep, about, &charts).as_bytes()))?;
        drafts.into_iter().try_for_each(Draft::replace)?;
        let mut outdated = names().map(|name| self.0.join(name)).filter(|path| !written.contains(path));
        outdated.try_for_each(|path| files::remove(&path))?;
        Ok(written)
    }
}
