//! A shock fitted to a file's column or to an array.

use hedgefield_cli::embed::{self, Failure};
use hedgefield_model::{ShockData, Spelling};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::data::TableData;
use crate::model::{Reply, reply};
use crate::running::{Conditions, exception, failure};

#[derive(FromPyObject)]
pub enum Data<'py> {
    /// The numbers, and each level of their index as its name and its labels.
    Series(PyReadonlyArray1<'py, f64>, Vec<(String, Vec<String>)>),
    Table(TableData),
}

/// `hedgefield calibrate`. `options` are the keys of a calibrated `[shock]`, as a JSON object.
#[pyfunction]
pub fn calibrate(
    py: Python,
    data: Data,
    options: &str,
    order: f64,
    conditions: Conditions,
) -> PyResult<Reply> {
    let options: ShockData = serde_json::from_str(options)
        .and_then(serde_json::from_value)
        .map_err(|error| exception(Failure::Usage(error.to_string())))?;
    let fitted = match data {
        Data::Table(table) => {
            conditions.run(py, |_| Ok(options.fit_source(&table.into(), order, Spelling::Keywords)?))
        }
        Data::Series(series, index) => {
            let series = series.as_array().to_vec();
            conditions.run(py, |_| options.fit_indexed(&series, &index, order).map_err(failure))
        }
    };
    embed::calibration(&fitted?).map(reply).map_err(exception)
}
