//! Reads Hedgefield model files: TOML text in, a [`hedgefield::Model`] and its options out.
//!
//! ```
//! use hedgefield_model::{Edit, Source, load};
//!
//! let text = r#"
//!     states = ["S", "I"]
//!     actions = ["free", "distance"]
//!     discount = 0.9
//!     cost = "I + 0.5 * distance"
//!     transition = [{ from = "S", to = "I", probability = "is(free) * 0.8 * I" }]
//! "#;
//! let source = Source { name: "si.toml".into(), text: text.into() };
//! let loaded = load(&source, &[Edit::Set("grid.resolution=20".into())])?;
//! assert_eq!(loaded.options.grid.resolution, Some(20));
//! # Ok::<(), hedgefield_model::Diagnostic>(())
//! ```

mod arrays;
mod assemble;
mod calendar;
mod compile;
mod diagnostic;
mod document;
mod edit;
mod equations;
mod expression;
mod laws;
mod log;
mod mdp;
mod meaning;
mod population;
mod series;
mod settings;
mod shapes;
mod source;
mod spec;
mod spelling;
mod sweep;
mod table;
mod time;
mod variants;
mod warnings;
mod world;

use hedgefield::{Model, Options};

pub use arrays::{HistoryFile, read_axes, read_history, stray_time};
pub use assemble::{Code, Outline};
pub use diagnostic::{Diagnostic, suggest};
use document::{Document, Tree};
pub use edit::Edit;
pub use log::LogFile;
pub use mdp::{LoadedMdp, configure_mdp, is_mdp_file, load_mdp, read_mdp};
pub use population::to_shares;
pub use series::{Calibrated, ShockData};
pub use settings::{Setting, Settings};
pub use source::Source;
pub use spec::dotted_keys;
pub use spelling::{Phrase, Spelling};
pub use sweep::Sweep;
pub use table::TableSource;
pub use variants::RuleParameter;
pub use world::Array;

/// Further warnings would bury the answer.
const MAX_WARNINGS: usize = 20;

/// A checked model, with the options that its file gives.
#[derive(Clone)]
pub struct Loaded {
    /// The population to steer.
    pub model: Model,
    /// How to treat it.
    pub options: Options,
    /// What the file may say, but probably does not mean. Show these to its author.
    pub warnings: Vec<Diagnostic>,
    /// What [`Self::read_log`] found.
    pub log: Option<LogFile>,
    /// How the shock was fitted, if `[shock]` names a data file. Its radius is in use unless the model gives one.
    pub calibration: Option<Calibrated>,
    document: Document,
    coded: bool,
}

/// Reads a model, after applying `edits` in order.
pub fn load(source: &Source, edits: &[Edit]) -> Result<Loaded, Diagnostic> {
    load_with(source, edits, None)
}

/// [`load`], where `code`, if given, takes the place of the file's payoff and motion.
pub fn load_with(source: &Source, edits: &[Edit], code: Option<&dyn Code>) -> Result<Loaded, Diagnostic> {
    let (mut tree, mut written) = (Tree::parse(source, edits)?, Vec::new());
    let calibration = series::section::resolve(&mut tree, &mut written)?;
    for section in ["shock", "noise"].into_iter().skip(usize::from(calibration.is_some())) {
        written.extend(laws::resolve(&mut tree, &[section])?);
    }
    arrays::resolve(&tree, &mut written)?;
    arrays::resolve_unknowns(&mut tree, &mut written)?;
    let (document, spec) = tree.finish(&written)?;
    let (model, options, mut slips) =
        assemble::assemble(spec, code).map_err(|problem| document.explain(problem))?;
    slips.splice(0..0, calibration.as_ref().and_then(warnings::in_fit));
    let warnings = slips.into_iter().take(MAX_WARNINGS).map(|slip| document.warn(slip)).collect();
    Ok(Loaded { model, options, warnings, log: None, calibration, document, coded: code.is_some() })
}

impl Loaded {
    /// Points an error at the line, or the edit, that gave its key.
    pub fn explain(&self, error: hedgefield::Error) -> Diagnostic {
        self.document.explain(error.into())
    }

    /// This model with more edits. One written as [`Code`] keeps its dynamics, unless `code` makes them anew.
    pub fn edited(&self, edits: &[Edit], code: Option<&dyn Code>) -> Result<Self, Diagnostic> {
        let source = Source { name: "the model".into(), text: self.text() };
        load_with(&source, edits, code.or(self.coded.then_some(&self.model as &dyn Code)))
    }

    /// Whether its payoff and motion are [`Code`], which its text then lacks.
    pub fn is_coded(&self) -> bool {
        self.coded
    }

    /// The model with its edits applied, as TOML that loads to the same thing. Data and named laws are written out.
    pub fn text(&self) -> String {
        self.document.edited.clone()
    }
}

impl std::fmt::Debug for Loaded {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Loaded");
        fields.field("name", &self.model.name).field("options", &self.options).finish_non_exhaustive()
    }
}

/// The JSON Schema of a model file, for editors.
pub fn schema() -> String {
    let mut generator = schemars::SchemaGenerator::default();
    // These forms are written out before the file is read as a `Spec`.
    let forms = [
        ("shock", generator.subschema_for::<ShockData>()),
        ("shock", generator.subschema_for::<laws::LawByName>()),
        ("noise", generator.subschema_for::<laws::LawByName>()),
        ("unknown/additionalProperties", generator.subschema_for::<laws::LawByName>()),
        ("unknown/additionalProperties", generator.subschema_for::<arrays::Draws>()),
        ("groups/additionalProperties", generator.subschema_for::<arrays::GroupData>()),
        ("parameters/additionalProperties", generator.subschema_for::<arrays::ArrayData>()),
    ];
    let mut schema = serde_json::Value::from(generator.into_root_schema_for::<spec::Spec>());
    for (path, form) in forms {
        let entry = schema.pointer_mut(&format!("/properties/{path}")).expect("a model has this key");
        match entry.get_mut("anyOf").and_then(|forms| forms.as_array_mut()) {
            Some(forms) => forms.push(form.into()),
            None => *entry = serde_json::json!({ "anyOf": [entry, form] }),
        }
    }
    format!("{schema:#}")
}
