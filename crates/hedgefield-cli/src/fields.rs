//! Pieces of JSON that several answers share.

use std::path::Path;

use hedgefield::Model;
use serde_json::{Value, json};

/// One object with the fields of them all. A later field replaces an earlier one.
pub fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let mut fields = serde_json::Map::new();
    for object in objects {
        if let Value::Object(more) = object {
            fields.extend(more);
        }
    }
    Value::Object(fields)
}

/// Shares by name, as a JSON object.
pub fn named(names: &[String], shares: &[f64]) -> Value {
    names.iter().cloned().zip(shares.iter().copied()).collect()
}

/// A policy as state → action → share.
pub fn laws(states: &[String], actions: &[String], policy: &[f64]) -> Value {
    states.iter().cloned().zip(policy.chunks(actions.len()).map(|law| named(actions, law))).collect()
}

/// The shock's values as a model file writes them: numbers, or vectors.
pub fn shock_values(model: &Model) -> Vec<Value> {
    model
        .shock
        .values
        .iter()
        .map(|value| if value.len() == 1 { json!(value[0]) } else { json!(value) })
        .collect()
}

/// The field that lists the files written.
pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Value {
    json!({ "files": paths.into_iter().map(|path| json!(path.as_ref().to_string_lossy())).collect::<Value>() })
}
