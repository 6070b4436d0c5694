//! Unknowns that are given by a named law, or by the rows of a file of draws. Both are written out as lists.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::long::with_column;
use super::{Tables, explain};
use crate::Diagnostic;
use crate::diagnostic::Problem;
use crate::document::{Tree, Written};

/// More would only make a saved policy large.
const MAX_DRAWS: usize = 20_000;

/// An unknown whose values are the rows of a table, such as draws from a posterior. Unknowns from one file share a row.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Draws {
    /// A CSV or TSV file. In a model file, the path starts from that file's folder.
    data: PathBuf,
    /// The heading of the values. Left out: the unknown's name.
    column: Option<String>,
}

/// Adds to `written` the listed form of each unknown that has another.
pub(crate) fn resolve_unknowns(tree: &mut Tree, written: &mut Vec<Written>) -> Result<(), Diagnostic> {
    let (mut tables, mut firsts) = (Tables::default(), Vec::<(PathBuf, String)>::new());
    for name in tree.keys(&["unknown"]) {
        let (path, key) = (["unknown", &name], format!("unknown.{name}"));
        if tree.get(&["unknown", &name, "data"]).is_none() {
            written.extend(crate::laws::resolve(tree, &path)?);
            continue;
        }
        let Draws { data, column } = tree.decode(&path)?;
        let table = tables.open(&tree.document, &key, &data)?;
        let values = with_column(&table, column.as_deref().unwrap_or(&name), |table, columns, at| {
            table.numbers(&columns.cells(at), |row| format!("draw {}", row + 1))
        });
        let values = values.map_err(|fault| explain(fault, &table, &key))?;
        if values.len() > MAX_DRAWS {
            let (problem, hint) = (
                format!("the file has {} draws", values.len()),
                format!("thin them to {MAX_DRAWS} or fewer"),
            );
            return Err(tree.document.explain(Problem::new(format!("{key}.data"), problem, hint)));
        }
        let first = firsts.iter().find(|own| own.0 == data);
        let with =
            first.map_or(String::new(), |own| format!(", with = {}", toml::Value::from(own.1.as_str())));
        written.push(Written::new(&path, format!("{{ values = {values:?}{with} }}")));
        firsts.push((data, name));
    }
    Ok(())
}
