//! What a table of transitions cannot say: the keys of a model file that apply to an MDP.

use hedgefield::Options;
use hedgefield::options::{AmbiguityKind, BoundOptions, LearnOptions, Schedule, SolveOptions, StudyOptions};
use hedgefield::population::Criterion;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Value;

use crate::diagnostic::{Problem, Result};
use crate::document::Document;
use crate::{Diagnostic, Edit, Phrase, Source};

/// Keys that only a population model has.
const FOREIGN: [&str; 14] = [
    "report",
    "grid",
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
const LABEL_KEYS: [&str; 4] = ["start", "reach", "avoid", "learn.reference_state"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MdpKeys {
    pub name: Option<String>,
    discount: Option<f64>,
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    horizon: Option<u64>,
    average: Option<bool>,
    pub start: Option<Value>,
    pub reach: Option<Value>,
    pub avoid: Option<Value>,
    pub final_reward: Option<Value>,
    pub final_cost: Option<Value>,
    pub ambiguity: Option<SetKeys>,
    #[serde(default)]
    pub study: StudyKeys,
    #[serde(default)]
    solve: SolveOptions,
    pub learn: Option<LearnOptions>,
    #[serde(default)]
    bound: BoundOptions,
}

/// An MDP's `[ambiguity]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SetKeys {
    pub kind: Option<AmbiguityKind>,
    pub radius: Option<f64>,
    pub order: Option<f64>,
    pub positions: Option<Value>,
    pub confidence: Option<f64>,
    pub reward_range: Option<[f64; 2]>,
    pub optimistic: bool,
}

/// An MDP's `[study]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StudyKeys {
    pub radii: Option<Vec<f64>>,
}

impl MdpKeys {
    /// Whether a table with no probabilities is a log of transitions.
    pub fn takes_log(&self) -> bool {
        self.learn.as_ref().is_some_and(|learn| learn.schedule == Schedule::Log)
            || self.ambiguity.as_ref().is_some_and(|keys| keys.confidence.is_some())
    }

    /// Whether the aim is a chance of reaching some states.
    pub fn is_chance(&self) -> bool {
        self.reach.is_some() || self.avoid.is_some()
    }

    /// Applies edits to an empty model file.
    pub fn read(name: &str, edits: &[Edit]) -> Result<(Document, Self), Diagnostic> {
        let source = Source { name: name.into(), text: String::new() };
        let edits = &Vec::from_iter(edits.iter().map(with_label_quoted));
        let (mut document, _, table) = Document::read_as::<IgnoredAny>(&source, edits)?;
        if let Some(key) = FOREIGN.into_iter().find(|key| table.contains_key(*key)) {
            let hint = "remove it; an MDP takes discount, horizon, average, reach, avoid, start, final_reward, final_cost, name, \
                        ambiguity.*, study.radii, solve.*, learn.* and bound.confidence";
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
            (None, ..) if self.is_chance() => Criterion::TOTAL,
            (None, ..) => {
                let hint = Phrase::new(|spelling| {
                    let [discount, horizon, average, total, reach] = [
                        ("discount", "0.95"),
                        ("horizon", "20"),
                        ("average", "true"),
                        ("discount", "1"),
                        ("reach", "STATE"),
                    ]
                    .map(|(key, value)| spelling.set(key, value));
                    format!(
                        "add {discount}, {horizon} or {average}; or {total} for the total until rest, or {reach} for the chance of a goal"
                    )
                });
                return Err(Problem::new("", "an MDP needs a criterion", hint));
            }
        };
        criterion.validate_for_mdp()?;
        Ok(criterion)
    }

    pub fn options(&self) -> Result<Options> {
        let options = Options {
            solve: self.solve.clone(),
            learn: self.learn.clone(),
            bound: self.bound.clone(),
            study: StudyOptions { radii: self.study.radii.clone(), ..StudyOptions::default() },
            ..Options::default()
        };
        options.validate(1)?;
        Ok(options)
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
