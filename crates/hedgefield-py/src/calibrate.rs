//! A shock fitted to a file's column or to an array.

use hedgefield_app::jobs;
use hedgefield_model::ShockData;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::data::TableData;
use crate::reply::Reply;
use crate::running::{Conditions, from_json};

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
    let options: ShockData = from_json(options)?;
    let fitted = match data {
        Data::Table(table) => conditions.run(py, |_| Ok(options.fit_source(&table.into(), order)?)),
        Data::Series(series, index) => {
            let series = series.as_array().to_vec();
            conditions.run(py, |_| Ok(options.fit_indexed(&series, &index, order)?))
        }
    };
    Ok(Reply::new("CalibrateResult", jobs::calibration(fitted?)))
}
