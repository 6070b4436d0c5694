//! The user's own data: a table as a path or a frame, and populations as shares or head counts.

use std::path::PathBuf;

use hedgefield_model::TableSource;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::ModelError;

/// What messages call a table that has no file.
pub const FRAME: &str = "frame";

/// A frame as CSV, or a file's path.
#[derive(FromPyObject)]
pub enum TableData {
    Frame(PyBackedBytes),
    File(PathBuf),
}

impl From<TableData> for TableSource {
    fn from(data: TableData) -> Self {
        match data {
            TableData::Frame(bytes) => Self { path: FRAME.into(), bytes: Some(bytes[..].into()) },
            TableData::File(path) => Self { path, bytes: None },
        }
    }
}

/// Flat populations of so many `states`, with those in head counts as shares. `name` is the argument's.
#[pyfunction]
pub fn to_shares<'py>(
    py: Python<'py>,
    name: &str,
    populations: PyReadonlyArray1<f64>,
    states: usize,
    floats: bool,
    heads: Option<f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let mut populations = populations.as_array().to_vec();
    for numbers in populations.chunks_exact_mut(states) {
        // A spelling matters only where every number is 0 or 1.
        let shares = hedgefield_model::to_shares(numbers, heads, |_| if floats { "1.0" } else { "1" });
        if let Err(hedgefield::Error::Invalid { problem, hint, .. }) = shares {
            return Err(ModelError::new_err(format!("{name}: {problem}; {hint}")));
        }
    }
    Ok(populations.into_pyarray(py))
}
