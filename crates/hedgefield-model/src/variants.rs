//! Variants of a model that a search tries: a rule with other parameters, and another thing to minimise.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::document::write;
use crate::expression::tokens;
use crate::{Diagnostic, Loaded, Source, load};

/// The keys whose text says nothing of what happens to the population, or of what that is worth.
const IDLE: [&str; 10] = [
    "name",
    "states",
    "actions",
    "groups",
    "calendar",
    "labels",
    "parameters",
    "definitions",
    "rules",
    "report",
];

/// A parameter that a rule depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleParameter {
    /// Its name.
    pub name: String,
    /// Its value, unless it is an array.
    pub value: Option<f64>,
    /// Whether the model itself depends on it too.
    pub is_shared: bool,
}

impl Loaded {
    fn table(&self) -> Table {
        self.text().parse().expect("the text has been read before")
    }

    /// The parameters that a rule names, itself or through definitions, in the order written.
    pub fn rule_parameters(&self, rule: &str) -> Vec<RuleParameter> {
        let table = self.table();
        let own = names(&table, Vec::from_iter(table.get("rules").and_then(|rules| rules.get(rule))));
        let others = table.iter().filter(|(key, _)| !IDLE.contains(&key.as_str()));
        let others = names(&table, others.map(|(_, value)| value).collect());
        let parameters = table.get("parameters").and_then(Value::as_table).into_iter().flatten();
        let parameter = |(name, value): (&String, &Value)| RuleParameter {
            name: name.clone(),
            value: value.as_float().or(value.as_integer().map(|whole| whole as f64)),
            is_shared: others.contains(name.as_str()),
        };
        parameters.filter(|(name, _)| own.contains(name.as_str())).map(parameter).collect()
    }

    /// This model with a weighted sum as its cost. Each term is an outcome's total or, with no name, the model's own value.
    pub fn minimising(&self, terms: &[(Option<&str>, f64)]) -> Result<Self, Diagnostic> {
        let (mut table, sense) = (self.table(), self.model.sense.word());
        // Under a horizon, outcomes are not discounted.
        let horizon = self.model.criterion.horizon();
        let discount =
            horizon.and_then(|_| table.remove("discount")).map(|_| self.model.criterion.discount());
        let text = self.text();
        // As definitions, the payoffs keep their parameters in use.
        let mut set_aside = |key: &str, power: String| {
            let name =
                (1..).map(|count| format!("{key}{}", "_".repeat(count))).find(|own| !text.contains(own))?;
            let formula = table.remove(key)?;
            let definitions = table.entry("definitions").or_insert(Table::new().into());
            definitions.as_table_mut()?.insert(name.clone(), formula);
            Some(discount.map_or(name.clone(), |discount| format!("{discount:?}^{power} * {name}")))
        };
        let payoff = set_aside(sense, "step".into());
        let last = set_aside(&format!("final_{sense}"), horizon.unwrap_or(0).to_string());
        for (key, own, has_outcomes) in [("cost", payoff, true), ("final_cost", last, false)] {
            let term = |&(name, weight): &(Option<&str>, f64)| {
                let name = name.map_or(own.as_deref(), |name| has_outcomes.then_some(name))?;
                (weight != 0.0).then(|| format!("({weight:?}) * {name}"))
            };
            let sum = Vec::from_iter(terms.iter().filter_map(term)).join(" + ");
            table.extend((!sum.is_empty()).then(|| (key.to_owned(), Value::from(sum))));
        }
        load(&Source { name: "the model".into(), text: write::text(table) }, &[])
    }
}

/// Every word in some values, and in the definitions and outcomes that those name.
fn names<'a>(table: &'a Table, mut left: Vec<&'a Value>) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    while let Some(value) = left.pop() {
        match value {
            Value::Table(entries) => left.extend(entries.values()),
            Value::Array(items) => left.extend(items),
            Value::String(text) => {
                for word in tokens(text).filter(|word| found.insert(*word)) {
                    left.extend(
                        ["definitions", "outcomes"].iter().filter_map(|key| table.get(*key)?.get(word)),
                    );
                }
            }
            _ => {}
        }
    }
    found
}
