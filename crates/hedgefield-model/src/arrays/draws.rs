//! Unknowns that are given by a named law, or by the rows of a file of draws. Both are written out as lists.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::axis::{folded, is_total};
use super::long::with_column;
use super::{Tables, explain};
use crate::Diagnostic;
use crate::diagnostic::Problem;
use crate::document::{Tree, Written};

/// More would only make a saved policy large.
const MAX_DRAWS: usize = 20_000;

/// What labels a row that sums up the draws, besides a total.
const SUMMARIES: [&str; 7] = ["mean", "average", "median", "sd", "std", "min", "max"];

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
            let is_summary = |text: &str| is_total(text) || SUMMARIES.contains(&&*folded(text));
            if let Some(cell) = columns.cells(0).into_iter().find(|cell| is_summary(cell.text)) {
                return Err(cell.fault(format!("the row `{}` is not a draw", cell.text), "remove it"));
            }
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
        // `./draws.csv` is the same file as `draws.csv`, so its rows must go together too.
        let data = data.strip_prefix(".").unwrap_or(&data).to_owned();
        let first = firsts.iter().find(|own| own.0 == data);
        let with =
            first.map_or(String::new(), |own| format!(", with = {}", toml::Value::from(own.1.as_str())));
        written.push(Written::new(&path, format!("{{ values = {values:?}{with} }}")));
        firsts.push((data, name));
    }
    Ok(())
}
