//! The model file as it is written. These types also give its JSON Schema.

use hedgefield::options::{
    AmbiguityOptions, BoundOptions, GridOptions, LearnOptions, SolveOptions, StudyOptions,
};
use hedgefield::population::Law;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::shapes::{Entries, Formula, Names, Point};

/// A population, what happens to it, and how to plan for it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Hedgefield model")]
pub(crate) struct Spec {
    /// For titles. Left out: the file's name.
    pub name: Option<String>,
    /// An agent's states: a list of names, or a table of name = position.
    pub states: Names<Point>,
    /// An agent's actions: a list of names, or a table of name = position.
    pub actions: Names<Point>,
    /// What an agent gains in a step. Give this or `cost`.
    pub reward: Option<Formula>,
    /// What an agent pays in a step. Give this or `reward`.
    pub cost: Option<Formula>,
    /// The weight of the next step against this one, from 0 up to but not including 1.
    pub discount: Option<f64>,
    /// The number of steps whose payoffs count. Left out, the population is steered for ever.
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    pub horizon: Option<u64>,
    /// Judge by the long-run mean payoff per step, in place of a discount.
    pub average: Option<bool>,
    /// Today's population, as state = share or whole head count. States left out are 0.
    pub start: Option<Entries<f64>>,
    /// Named numbers.
    #[serde(default)]
    pub parameters: Entries<f64>,
    /// Named expressions, in any order.
    #[serde(default)]
    pub definitions: Entries<Formula>,
    /// The shock that hits everybody.
    pub shock: Option<Common>,
    /// Each agent's own independent noise.
    pub noise: Option<Random>,
    /// Moves between states. Whoever doesn't move stays.
    #[serde(default)]
    pub transition: Vec<Transition>,
    /// Instead of transitions: the position that an agent lands on.
    pub next: Option<Formula>,
    /// For each state, a list of the actions allowed, or a table of action = levels.
    #[serde(default)]
    pub policy: Entries<Names<Vec<f64>>>,
    /// Policies to compare, each a table of state.action = the share of that state that takes that action.
    #[serde(default)]
    pub rules: Entries<Entries<Entries<Formula>>>,
    #[serde(default)]
    pub ambiguity: AmbiguityOptions,
    #[serde(default)]
    pub grid: GridOptions,
    #[serde(default)]
    pub solve: SolveOptions,
    pub learn: Option<LearnOptions>,
    #[serde(default)]
    pub study: StudyOptions,
    #[serde(default)]
    pub bound: BoundOptions,
    #[serde(default)]
    pub report: Report,
    /// The dotted keys that edits have added.
    #[serde(skip)]
    pub added: Vec<String>,
}

/// What simulations and the report tell.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Report {
    /// Names, each with a condition such as "H > beds". Simulations give the chance that it ever holds.
    pub events: Entries<String>,
}

/// A random value with finitely many outcomes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Random {
    /// Numbers or vectors, in any order.
    pub values: Vec<Point>,
    /// The probability of each value.
    pub law: Vec<f64>,
}

/// A shock with finitely many values, whose law may depend on the shock before.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Common {
    /// Numbers or vectors, in any order.
    pub values: Vec<Point>,
    /// The probability of each value; or a matrix, with such a row for each previous value.
    pub law: Law,
    /// The value of the latest shock. Where values are vectors, its place in the list, from 0, will do.
    pub last: Option<Point>,
}

/// A move from one state to another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Transition {
    /// The state left.
    pub from: String,
    /// The state entered.
    pub to: String,
    /// The chance that an agent in `from` moves. Give this or `flow`.
    pub probability: Option<Formula>,
    /// The share of the whole population that moves. Give this or `probability`.
    pub flow: Option<Formula>,
}

/// The keys of a model file whose last part is `word`: `ambiguity.radius` for `radius`.
pub fn dotted_keys(word: &str) -> Vec<String> {
    let schema = Value::from(schemars::schema_for!(Spec));
    let mut keys = Vec::from_iter(is_top_level_key(word).then(|| word.to_owned()));
    for (section, entry) in schema["properties"].as_object().into_iter().flatten() {
        // A section is a reference, alone, as one alternative or for each item.
        for (form, index) in [(entry, ""), (&entry["anyOf"][0], ""), (&entry["items"], ".0")] {
            let table = form["$ref"].as_str().and_then(|path| schema.pointer(path.strip_prefix('#')?));
            if table.is_some_and(|table| table["properties"].get(word).is_some()) {
                keys.push(format!("{section}{index}.{word}"));
            }
        }
    }
    keys
}

/// The hint for a key at the wrong level, if it has any `homes`: the dotted keys that it could mean.
pub(crate) fn misplaced(homes: &[String]) -> Option<String> {
    let first = homes.first()?;
    Some(match first.split_once('.') {
        None => format!(
            "`{first}` is a top-level key: move it above the first [section], or set it with no prefix"
        ),
        Some(_) => format!(
            "did you mean `{}`? In a file, it goes under that section's heading",
            homes.join("` or `")
        ),
    })
}

pub(crate) fn is_top_level_key(word: &str) -> bool {
    ["name", "states", "actions", "reward", "cost", "discount", "horizon", "average", "start", "next"]
        .contains(&word)
}
