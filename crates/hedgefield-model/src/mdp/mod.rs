//! An ordinary MDP: a table with one row for each transition, and settings given as edits.

mod columns;
mod labels;
mod log;
mod settings;
mod transitions;

use std::path::Path;
use std::sync::Arc;

use hedgefield::Options;
use hedgefield::mdp::{Labels, Mdp, MdpModel};
use hedgefield::options::Schedule;

use crate::diagnostic::Problem;
use crate::document::Document;
use crate::{Diagnostic, Edit};
use settings::Settings;

/// A checked MDP, with its options.
#[derive(Clone)]
pub struct LoadedMdp {
    /// The MDP, with its labels and criterion.
    pub model: MdpModel,
    /// How to treat it. Only `solve` and `learn` can be set.
    pub options: Options,
    document: Document,
}

/// Whether a file is meant as an MDP's table: by its extension or, where that says nothing, by its header.
pub fn is_mdp_file(path: &Path) -> bool {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => true,
        Some("toml") => false,
        // A pipe can be read only once.
        _ => path.is_file() && columns::open(path).is_ok_and(|sheet| columns::score(&sheet.header) >= 4),
    }
}

/// Reads an MDP, on the threads of the current pool. `edits` give its criterion and options.
///
/// Under `learn.schedule = "log"`, a table with no probabilities is a log of transitions.
pub fn load_mdp(path: &Path, edits: &[Edit]) -> Result<LoadedMdp, Diagnostic> {
    let sheet = columns::open(path)?;
    let logged =
        Settings::read(&sheet.name, edits)?.1.learn.is_some_and(|learn| learn.schedule == Schedule::Log);
    let columns = columns::find(&sheet, logged).map_err(|fault| fault.in_file(&sheet.name))?;
    let name = sheet.name.clone();
    let table = || {
        let table = match columns.probability {
            Some(probability) => transitions::read(sheet, columns, probability),
            None => log::read(sheet, columns),
        };
        table.map(|(mdp, states, actions)| (mdp.into(), states, actions))
    };
    configure_mdp(&name, edits, table)
}

/// Gives an MDP the criterion and options in `edits`. `table` makes it, with the labels of its states and
/// actions, once the edits are known to be sound.
pub fn configure_mdp<E: From<Diagnostic>>(
    name: &str,
    edits: &[Edit],
    table: impl FnOnce() -> Result<(Arc<Mdp>, Labels, Labels), E>,
) -> Result<LoadedMdp, E> {
    let (document, settings) = Settings::read(name, edits)?;
    let explain = |problem| document.explain(problem);
    let (criterion, options) = (settings.criterion().map_err(explain)?, settings.options().map_err(explain)?);
    let (mdp, states, actions) = table()?;
    let start = settings.start(&states).map_err(explain)?;
    let origin = if mdp.evidence().is_some() { " (a log's frequencies)" } else { "" };
    if options.learn.as_ref().is_some_and(|learn| learn.log.is_some() || learn.estimate_law.is_some()) {
        let mend =
            "leave out learn.log and learn.estimate_law; give a log of transitions in place of the MDP";
        return Err(explain(Problem::new("learn", "an MDP takes no log of populations", mend)).into());
    }
    let name = settings.name.unwrap_or_else(|| document.stem() + origin);
    Ok(LoadedMdp { model: MdpModel { name, mdp, states, actions, criterion, start }, options, document })
}

impl LoadedMdp {
    /// The keys that its edits give, as TOML.
    pub fn text(&self) -> String {
        self.document.edited.clone()
    }

    /// Points an error at the edit that gave its key, or else at the file.
    pub fn explain(&self, error: hedgefield::Error) -> Diagnostic {
        self.document.explain(error.into())
    }
}

impl std::fmt::Debug for LoadedMdp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("LoadedMdp").field("name", &self.model.name).finish_non_exhaustive()
    }
}
