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
        plain(&Value::Table(table), &[]).to_string()
    }
}

fn plain(value: &Value, path: &[&str]) -> serde_json::Value {
    match value {
        Value::Table(table) => {
            let mut entries: Vec<_> = table.iter().collect();
            if !matches!(path, ["states" | "actions"] | ["policy", _]) {
                entries.sort_by_key(|(key, _)| *key);
            }
            entries
                .into_iter()
                .map(|(key, item)| (key, plain(item, &[path, &[key.as_str()]].concat())))
                .collect()
        }
        Value::Array(items) => items.iter().map(|item| plain(item, path)).collect(),
        Value::String(text) => match path {
            ["reward" | "cost" | "next" | "definitions" | "rules", ..]
            | ["transition", "probability" | "flow"] => text.split_whitespace().collect::<String>().into(),
            _ => text.as_str().into(),
        },
        Value::Integer(number) => (*number as f64).into(),
        Value::Float(number) => (*number).into(),
        other => other.to_string().into(),
    }
}
