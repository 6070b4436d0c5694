//! The model file as it is written. These types also give its JSON Schema.

use hedgefield::options::{
    AmbiguityOptions, BoundOptions, GridOptions, LearnOptions, SolveOptions, StudyOptions,
};
use hedgefield::population::Law;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::shapes::{By, Either, Entries, Formula, Label, Names, Nested, Point};

/// A population, what happens to it, and how to plan for it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Hedgefield model")]
pub(crate) struct Spec {
    /// For titles. Left out: the file's name.
    pub name: Option<String>,
    /// An agent's states: a list of names, or a table of name = position.
    pub states: Names<Point>,
    /// An agent's actions: a list of names, or a table of name = position. A model with levers needs none.
    pub actions: Option<Names<Point>>,
    /// What an agent gains in a step. Give this or `cost`.
    pub reward: Option<Formula>,
    /// What an agent pays in a step. Give this or `reward`.
    pub cost: Option<Formula>,
    /// What an agent gains once, after the last step.
    pub final_reward: Option<Formula>,
    /// What an agent pays once, after the last step.
    pub final_cost: Option<Formula>,
    /// The units of time in a step. Probabilities, rates, flows, the payoff and a stock's change are per unit.
    pub duration: Option<f64>,
    /// The number of heads. Results then give head counts.
    pub population: Option<f64>,
    /// The weight of the next step against this one, from 0 up to but not including 1.
    pub discount: Option<f64>,
    /// The number of steps whose payoffs count. Left out, the population is steered for ever.
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    pub horizon: Option<u64>,
    /// Judge by the long-run mean payoff per step, in place of a discount.
    pub average: Option<bool>,
    /// Today's population, as state = share or whole head count. States left out are 0. With groups,
    /// each is an expression about one group, and all are divided by their total.
    pub start: Option<Entries<Formula>>,
    /// The ways to split the population, each with its labels. Every state exists in every combination.
    #[serde(default)]
    pub groups: Entries<Vec<Label>>,
    /// The date of the start, and the unit of time.
    pub calendar: Option<Calendar>,
    /// Names, each with what results call it.
    #[serde(default)]
    pub labels: Entries<String>,
    /// Named numbers, or arrays by group or by step. A number may be a product or a quotient in quotes.
    #[serde(default)]
    #[schemars(with = "Entries<Either<Either<f64, String>, Array>>")]
    pub parameters: Entries<Either<f64, Array>>,
    /// Parameters that are drawn once for each path, and never shown to the plan.
    #[serde(default)]
    pub unknown: Entries<Unknown>,
    /// All that the plan sees, besides its own levers. Left out, it sees the whole population.
    #[serde(default)]
    pub observe: Entries<Observation>,
    /// Events, each with the greatest chance that it may ever hold.
    #[serde(default)]
    pub risks: Entries<Risk>,
    /// Decisions for everybody.
    #[serde(default)]
    pub levers: Entries<Lever>,
    /// Quantities that are not people.
    #[serde(default)]
    pub stocks: Entries<Stock>,
    /// Linear comparisons that every decision meets when it is taken.
    #[serde(default)]
    pub limits: Entries<Either<String, Limit>>,
    /// Definitions whose totals over a path are reported.
    #[serde(default)]
    pub outcomes: Entries<Either<Formula, Outcome>>,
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
    /// Whether an agent that lands between two positions is split between them, keeping its mean.
    pub split: Option<bool>,
    /// For each state, a list of the actions allowed, or a table of action = levels or a range.
    #[serde(default)]
    pub policy: Entries<Names<Either<Vec<f64>, Range>>>,
    /// Policies to compare, each a table of lever = its value and state.action = the share of that state that takes
    /// that action.
    #[serde(default)]
    pub rules: Entries<Entries<Either<Formula, Entries<Formula>>>>,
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

impl Spec {
    /// The text of every expression and every `for`.
    pub fn texts(&self) -> Vec<&str> {
        let mut formulas =
            Vec::from_iter([&self.reward, &self.cost, &self.final_reward, &self.final_cost, &self.next]);
        formulas.extend(self.transition.iter().flat_map(|own| [&own.probability, &own.rate, &own.flow]));
        formulas.extend(self.stocks.0.iter().map(|(_, stock)| &stock.change));
        let mut formulas = Vec::from_iter(formulas.into_iter().flatten());
        formulas
            .extend(self.start.iter().chain([&self.definitions]).flat_map(|all| &all.0).map(|own| &own.1));
        formulas.extend(self.outcomes.0.iter().filter_map(|(_, outcome)| Some(outcome.formula()?.1)));
        formulas.extend(self.observe.0.iter().map(|(_, own)| &own.value));
        for (_, entry) in self.rules.0.iter().flat_map(|(_, rule)| &rule.0) {
            match entry {
                Either::Plain(formula) => formulas.push(formula),
                Either::Table(actions) => formulas.extend(actions.0.iter().map(|own| &own.1)),
            }
        }
        let mut texts = Vec::from_iter(formulas.into_iter().filter_map(|formula| match formula {
            Formula::Text(text) => Some(text),
            _ => None,
        }));
        texts.extend(self.transition.iter().flat_map(|own| &own.each));
        texts.extend(self.report.events.0.iter().map(|own| &own.1));
        texts.extend(self.risks.0.iter().map(|(_, own)| &own.event));
        for (_, limit) in &self.limits.0 {
            match limit {
                Either::Plain(holds) => texts.push(holds),
                Either::Table(limit) => texts.extend(limit.each.iter().chain([&limit.holds])),
            }
        }
        texts.into_iter().map(String::as_str).collect()
    }
}

/// When the model's time begins, and what it is counted in.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Calendar {
    /// The date of the first decision, as 2026-10-05.
    #[schemars(with = "Option<String>")]
    pub start: Option<Either<String, toml::value::Datetime>>,
    /// The unit of time, such as "day" or "week".
    pub unit: String,
}

/// A number for each part of some groups, or for each step.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Array {
    /// A group or "step", or a list of them.
    pub by: By,
    /// The numbers, in lists nested as `by` is long.
    pub values: Nested,
}

/// A parameter whose value is not known.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Unknown {
    /// The values that it may have.
    pub values: Vec<f64>,
    /// The probability of each. Left out, they are equally likely.
    pub law: Option<Vec<f64>>,
    /// In place of `law`: an earlier unknown, whose place in its own `values` this one shares.
    pub with: Option<String>,
}

/// Something that is measured at the start of each step.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Observation {
    /// What is measured.
    pub value: Formula,
    /// The steps until it is seen. Left out: 0.
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    pub delay: Option<u64>,
    /// It is seen times exp(error * N(0, 1)). Left out: 0.
    pub error: Option<f64>,
    /// The groups that it is measured for, one value in each.
    #[serde(default)]
    pub by: By,
    /// Whether `population` turns it into a count. Left out: true.
    pub per_head: Option<bool>,
}

/// A bound on the chance that an event ever holds, at the start of a step or at the end.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Risk {
    /// A condition, such as "H > beds".
    pub event: String,
    /// The greatest chance allowed, such as 0.05.
    pub chance: f64,
}

/// The shares of a state that may take an action.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    /// The least. Left out: 0.
    pub min: Option<f64>,
    /// The greatest. Left out: 1.
    pub max: Option<f64>,
}

/// One decision for everybody, or for each part of some groups.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lever {
    /// The least value. Give this and `max`, or `levels`.
    pub min: Option<f64>,
    /// The greatest value.
    pub max: Option<f64>,
    /// The only values that it may take.
    pub levels: Option<Vec<f64>>,
    /// The groups that it is set for, one value in each.
    #[serde(default)]
    pub by: By,
    /// Its value before the first step. With one, `previous(name)` is its last value.
    pub start: Option<f64>,
    /// Whether results show it times `population`. Left out: only if it adds to a stock that is per head, or draws on one.
    pub per_head: Option<bool>,
}

/// A quantity that is not people. It may not fall below 0.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stock {
    /// Its value before the first step.
    pub start: f64,
    /// What is added to it in a unit of time.
    pub change: Option<Formula>,
    /// Whether results show it times `population`. Left out: true. The level of a river, say, is not per head.
    pub per_head: Option<bool>,
}

/// One limit for each part of some groups.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limit {
    /// Its index, as "r in region".
    #[serde(rename = "for")]
    pub each: Option<String>,
    /// The comparison.
    pub holds: String,
}

/// An outcome that may not be per head.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outcome {
    /// What is added to it in a unit of time. Only a model written as code may leave it out.
    pub value: Option<Formula>,
    /// Whether `population` scales it. Left out: true. Days of closure, say, are not per head.
    pub per_head: Option<bool>,
}

impl Either<Formula, Outcome> {
    /// The expression, after the end of its key.
    pub fn formula(&self) -> Option<(&'static str, &Formula)> {
        match self {
            Self::Plain(formula) => Some(("", formula)),
            Self::Table(outcome) => Some((".value", outcome.value.as_ref()?)),
        }
    }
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
    /// The state left, perhaps in one group alone: `S['0-4']`.
    pub from: String,
    /// The state entered, perhaps in another group: `S[b]`.
    pub to: String,
    /// One such move for each part of a group, as "b in region".
    #[serde(rename = "for")]
    pub each: Option<String>,
    /// The hazard for an agent in `from`, per unit of time. Time is then continuous.
    pub rate: Option<Formula>,
    /// The chance that an agent in `from` moves. Give one of this, `rate` and `flow`.
    pub probability: Option<Formula>,
    /// The share of the whole population that moves.
    pub flow: Option<Formula>,
}

/// The keys of a model file whose last part is `word`: `ambiguity.radius` for `radius`.
pub fn dotted_keys(word: &str) -> Vec<String> {
    let schema = Value::from(schemars::schema_for!(Spec));
    // A model may define these names itself, so they are not among those that look like slips.
    let later = ["final_reward", "final_cost", "duration", "population", "split"].contains(&word);
    let mut keys = Vec::from_iter((later || is_top_level_key(word)).then(|| word.to_owned()));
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
