//! What a model file says, apart from how it is written. Stored studies are recognised by it, so it must
//! stay the same from one release to the next.

use toml::{Table, Value};

use crate::Loaded;

impl Loaded {
    /// The model without its name, its options, or anything else that cannot change a result: comments,
    /// spacing, the order of keys, and whether a number is written as an integer.
    pub fn meaning(&self) -> String {
        let mut table: Table = self.text().parse().expect("the text has been read before");
        for key in ["name", "ambiguity", "grid", "solve", "learn", "study", "bound"] {
            table.remove(key);
        }
        // One name in `by` says the same as a list of it.
        for (_, section) in
            table.iter_mut().filter(|(name, _)| ["parameters", "levers"].contains(&name.as_str()))
        {
            let entries = section.as_table_mut().into_iter().flatten();
            for by in entries.filter_map(|(_, entry)| entry.get_mut("by")).filter(|by| by.is_str()) {
                *by = vec![by.clone()].into();
            }
        }
        let is_grouped = table.contains_key("groups");
        plain(&Value::Table(table), &[], is_grouped).to_string()
    }
}

fn plain(value: &Value, path: &[&str], is_grouped: bool) -> serde_json::Value {
    match value {
        Value::Table(table) => {
            let mut entries: Vec<_> = table.iter().collect();
            // Of two entries for one group, the later counts.
            let overlaps = is_grouped
                && matches!(path, ["start"] | ["rules", _])
                && table.keys().any(|key| key.contains('['));
            if !overlaps
                && !matches!(
                    path,
                    ["states"
                        | "actions"
                        | "groups"
                        | "levers"
                        | "stocks"
                        | "limits"
                        | "outcomes"
                        | "unknown"
                        | "observe"
                        | "risks"]
                        | ["policy", _]
                )
            {
                entries.sort_by_key(|(key, _)| *key);
            }
            entries
                .into_iter()
                .map(|(key, item)| (key, plain(item, &[path, &[key.as_str()]].concat(), is_grouped)))
                .collect()
        }
        Value::Array(items) => items.iter().map(|item| plain(item, path, is_grouped)).collect(),
        label if matches!(path, ["groups", _]) => crate::arrays::label(label).into(),
        Value::String(text) => match path {
            ["reward" | "cost" | "next" | "definitions" | "rules", ..]
            | [
                "final_reward" | "final_cost" | "start" | "stocks" | "limits" | "outcomes" | "observe"
                | "risks",
                ..,
            ]
            | ["transition", "probability" | "flow" | "rate" | "for"] => unspaced(text).into(),
            _ => text.as_str().into(),
        },
        Value::Integer(number) => (*number as f64).into(),
        Value::Float(number) => (*number).into(),
        other => other.to_string().into(),
    }
}

/// An expression without its spaces, but for those within a label in quotes.
fn unspaced(text: &str) -> String {
    let mut quote = None;
    let counts = |&letter: &char| {
        if quote.map_or(matches!(letter, '\'' | '"'), |open| letter == open) {
            quote = quote.xor(Some(letter));
        }
        quote.is_some() || !letter.is_whitespace()
    };
    text.chars().filter(counts).collect()
}
