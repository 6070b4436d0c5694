//! What a table of transitions cannot say: the keys of a model file that apply to an MDP.

use hedgefield::Options;
use hedgefield::mdp::{Labels, MdpStart};
use hedgefield::options::{BoundOptions, LearnOptions, SolveOptions};
use hedgefield::population::Criterion;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Value;

use crate::diagnostic::{Problem, Result, suggest};
use crate::document::Document;
use crate::{Diagnostic, Edit, Phrase, Source};

/// Keys that only a population model has.
const FOREIGN: [&str; 17] = [
    "report",
    "ambiguity",
    "radius",
    "grid",
    "study",
    "shock",
    "noise",
    "policy",
    "parameters",
    "definitions",
    "transition",
    "next",
    "states",
    "actions",
    "reward",
    "cost",
    "resolution",
];

/// The keys that name a state.
const LABEL_KEYS: [&str; 2] = ["start", "learn.reference_state"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MdpKeys {
    pub name: Option<String>,
    discount: Option<f64>,
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    horizon: Option<u64>,
    average: Option<bool>,
    start: Option<Value>,
    #[serde(default)]
    solve: SolveOptions,
    pub learn: Option<LearnOptions>,
    #[serde(default)]
    bound: BoundOptions,
}

impl MdpKeys {
    /// Applies edits to an empty model file.
    pub fn read(name: &str, edits: &[Edit]) -> Result<(Document, Self), Diagnostic> {
        let source = Source { name: name.into(), text: String::new() };
        let edits = &Vec::from_iter(edits.iter().map(with_label_quoted));
        let (mut document, _, table) = Document::read_as::<IgnoredAny>(&source, edits)?;
        if let Some(key) = FOREIGN.into_iter().find(|key| table.contains_key(*key)) {
            let hint = "remove it; an MDP takes discount, horizon, average, start, name, solve.*, learn.* and bound.confidence";
            return Err(
                document.explain(Problem::new(key, "this means nothing for an ordinary MDP", hint).on_key())
            );
        }
        document.edited = table.to_string();
        Document::read_as(&source, edits).map(|(_, settings, _)| (document, settings))
    }

    pub fn criterion(&self) -> Result<Criterion> {
        let criterion = match (self.discount, self.horizon, self.average == Some(true)) {
            (None, None, true) => Criterion::Average,
            (.., true) => {
                let problem = "the long-run average has no discount and no horizon";
                return Err(Problem::new("average", problem, "give one criterion").on_key());
            }
            (discount, Some(steps), _) => {
                Criterion::Horizon { steps: steps as usize, discount: discount.unwrap_or(1.0) }
            }
            (Some(discount), ..) => Criterion::Discounted(discount),
            (None, ..) => {
                let hint = Phrase::new(|spelling| {
                    let [discount, horizon, average] =
                        [("discount", "0.95"), ("horizon", "20"), ("average", "true")]
                            .map(|(key, value)| spelling.set(key, value));
                    format!("add {discount}, {horizon} or {average}")
                });
                return Err(Problem::new("", "an MDP needs a criterion", hint));
            }
        };
        criterion.validate()?;
        Ok(criterion)
    }

    pub fn options(&self) -> Result<Options> {
        let options = Options {
            solve: self.solve.clone(),
            learn: self.learn.clone(),
            bound: self.bound.clone(),
            ..Options::default()
        };
        options.validate(1)?;
        Ok(options)
    }

    /// A state's label, or a table of labels with their chances.
    pub fn start(&self, states: &Labels) -> Result<Option<MdpStart>> {
        let find = |text: &str| {
            let known = (0..states.count().min(1000)).map(|state| states.text(state));
            let unknown =
                || Problem::new("start", format!("there is no state `{text}`"), suggest(text, known));
            states.find(text).ok_or_else(unknown)
        };
        Ok(Some(match &self.start {
            None => return Ok(None),
            Some(Value::String(name)) => MdpStart::State(find(name)?),
            Some(Value::Table(law)) => {
                let mut chances = vec![0.0; states.count()];
                for (name, chance) in law {
                    let hint =
                        r#"give each state a number, and put a label with a dot in quotes: { "1.10" = 0.5 }"#;
                    let odd = |_| Problem::new("start", format!("`{name}` has no chance"), hint);
                    let chance: f64 = chance.clone().try_into().map_err(odd)?;
                    chances[find(name)?] += chance;
                }
                MdpStart::from_chances(&chances)?
            }
            Some(other) => MdpStart::State(find(&other.to_string())?),
        }))
    }
}

/// A label is its spelling, which TOML would lose where it reads a number: `1.10` is not `1.1`, nor `1_0` `10`.
fn with_label_quoted(edit: &Edit) -> Edit {
    let quoted = |text: &str| {
        let (key, label) = text.split_once('=').map(|(key, label)| (key.trim(), label.trim()))?;
        let respelt = match label.parse().ok().filter(|_| LABEL_KEYS.contains(&key))? {
            Value::String(_) | Value::Table(_) => false,
            Value::Integer(number) => number < 0 || number.to_string() != label,
            _ => true,
        };
        respelt.then(|| format!("{key}={}", Value::from(label)))
    };
    let changed = match edit {
        Edit::Set(text) => quoted(text).map(Edit::Set),
        Edit::Swept(text) => quoted(text).map(Edit::Swept),
        Edit::Keyword(edit) => Some(with_label_quoted(edit).keyword()),
        _ => None,
    };
    changed.unwrap_or_else(|| edit.clone())
}
