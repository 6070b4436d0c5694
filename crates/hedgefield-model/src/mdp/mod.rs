//! An ordinary MDP: a table with one row for each transition, and settings given as edits.

mod columns;
mod episodes;
mod labels;
mod log;
mod settings;
mod terms;
mod transitions;

use std::path::Path;

use hedgefield::Options;
use hedgefield::mdp::{MdpModel, MdpSet, MdpTable};
use hedgefield::options::{AmbiguityKind, AmbiguityOptions};

use crate::diagnostic::Problem;
use crate::document::Document;
use crate::{Diagnostic, Edit, TableSource};
use settings::MdpKeys;

/// A checked MDP, with its options.
#[derive(Clone)]
pub struct LoadedMdp {
    /// The MDP, with its labels and criterion.
    pub model: MdpModel,
    /// The MDP as it was listed, from which a model with other keys is made.
    pub table: MdpTable,
    /// How to treat it. Its sets are in `model`, and `ambiguity` only repeats their kind and radius.
    pub options: Options,
    document: Document,
}

/// Whether a file is meant as an MDP's table: by its extension or, where that says nothing, by its header.
pub fn is_mdp_file(path: &Path) -> bool {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => true,
        Some("toml") => false,
        // A pipe can be read only once.
        _ => {
            path.is_file()
                && columns::open(&path.into()).is_ok_and(|reader| columns::score(&reader.header) >= 4)
        }
    }
}

/// Reads an MDP, on the threads of the current pool. `edits` give its criterion and options.
///
/// Under `learn.schedule = "log"` or an `ambiguity.confidence`, a table with no probabilities is a log of transitions.
pub fn load_mdp(path: &Path, edits: &[Edit]) -> Result<LoadedMdp, Diagnostic> {
    read_mdp(&path.into(), edits)
}

/// [`load_mdp`], for a table that may be in memory.
pub fn read_mdp(source: &TableSource, edits: &[Edit]) -> Result<LoadedMdp, Diagnostic> {
    let reader = columns::open(source)?;
    let name = reader.name.clone();
    let keys = MdpKeys::read(&name, edits)?.1;
    let columns =
        columns::find(&reader, keys.takes_log(), !keys.is_chance()).map_err(|fault| fault.in_file(&name))?;
    let table =
        || if columns.is_log() { log::read(reader, columns) } else { transitions::read(reader, columns) };
    configure_mdp(&name, edits, || table().map_err(|fault| fault.in_file(&name)))
}

/// Gives an MDP the criterion and options in `edits`. `table` makes it, once the edits are known to be sound.
pub fn configure_mdp<E: From<Diagnostic>>(
    name: &str,
    edits: &[Edit],
    table: impl FnOnce() -> Result<MdpTable, E>,
) -> Result<LoadedMdp, E> {
    let (document, settings) = MdpKeys::read(name, edits)?;
    let explain = |problem| document.explain(problem);
    let (criterion, mut options) =
        (settings.criterion().map_err(explain)?, settings.options().map_err(explain)?);
    let table = table()?;
    let logged = table.mdp.evidence().is_some();
    let mut terms = settings.terms(&table).map_err(explain)?;
    // An environment's own start comes as a key, so that it can be removed.
    terms.start = terms.start.or_else(|| table.first.clone().filter(|_| logged));
    let origin = if logged { " (a log's frequencies)" } else { "" };
    if options.learn.as_ref().is_some_and(|learn| learn.log.is_some() || learn.estimate_law.is_some()) {
        let hint =
            "leave out learn.log and learn.estimate_law; give a log of transitions in place of the MDP";
        return Err(explain(Problem::new("learn", "an MDP takes no log of populations", hint)).into());
    }
    let name = settings.name.unwrap_or_else(|| document.stem() + origin);
    let model = table.model_with(name, criterion, terms).map_err(|error| explain(error.into()))?;
    if let Some(ambiguity) = &model.ambiguity {
        let (kind, order) = match ambiguity.set {
            MdpSet::Wasserstein { order, .. } => (AmbiguityKind::Wasserstein, order),
            MdpSet::Kl => (AmbiguityKind::Kl, 1.0),
            MdpSet::TotalVariation | MdpSet::Intervals => (AmbiguityKind::TotalVariation, 1.0),
        };
        options.ambiguity = AmbiguityOptions { radius: ambiguity.radius, order, kind, multipliers: None };
    }
    Ok(LoadedMdp { model, table, options, document })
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
