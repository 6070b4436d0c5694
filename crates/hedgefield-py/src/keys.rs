//! A model file's keys as Python's values, from the parser that reads the model.

use hedgefield_model::Source;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use toml::Value;

use crate::model::{Change, edits};
use crate::running::pooled;

/// The keys in a text, or none if it is malformed, which the model's reader explains.
#[pyfunction]
pub fn keys_in(py: Python, text: &str) -> PyResult<Py<PyAny>> {
    convert(py, Value::Table(text.trim_start_matches('\u{feff}').parse().unwrap_or_default()))
}

/// The `states`, `horizon` and `groups` of a model whose other keys need not be right yet.
#[pyfunction]
pub fn axes_in(py: Python, name: String, text: String, changes: Vec<Change>) -> PyResult<Py<PyAny>> {
    let axes = pooled(py, || Ok(hedgefield_model::read_axes(&Source { name, text }, &edits(changes))?))?;
    convert(py, Value::Table(axes))
}

/// The problem and the hint, if `times` are not a model's steps in turn.
#[pyfunction]
pub fn stray_time(
    py: Python,
    name: String,
    text: String,
    changes: Vec<Change>,
    heading: String,
    times: Vec<String>,
) -> PyResult<Option<(String, String)>> {
    pooled(py, || {
        Ok(hedgefield_model::stray_time(&Source { name, text }, &edits(changes), &heading, &times)?)
    })
}

fn convert(py: Python, value: Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::String(text) => text.into_py_any(py),
        Value::Integer(number) => number.into_py_any(py),
        Value::Float(number) => number.into_py_any(py),
        Value::Boolean(truth) => truth.into_py_any(py),
        Value::Datetime(time) => time.to_string().into_py_any(py),
        Value::Array(items) => {
            items.into_iter().map(|item| convert(py, item)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
        Value::Table(table) => {
            let keys = PyDict::new(py);
            table.into_iter().try_for_each(|(key, item)| keys.set_item(key, convert(py, item)?))?;
            keys.into_py_any(py)
        }
    }
}
