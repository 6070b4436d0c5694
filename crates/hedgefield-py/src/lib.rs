//! `hedgefield._core`, the private extension behind the Python package.
//!
//! It converts, and decides nothing: the jobs are those of `hedgefield-app`.
#![cfg(feature = "extension")]

mod calibrate;
mod data;
mod decider;
mod functions;
mod keys;
mod layout;
mod learning;
mod live;
mod mdp;
mod model;
mod policy;
mod reply;
mod running;
mod sweep;
mod worst;

use pyo3::prelude::*;

pyo3::create_exception!(
    hedgefield,
    ModelError,
    pyo3::exceptions::PyValueError,
    "A model or an option is wrong."
);

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::ModelError;
    #[pymodule_export]
    use crate::calibrate::calibrate;
    #[pymodule_export]
    use crate::data::to_shares;
    #[pymodule_export]
    use crate::keys::{axes_in, keys_in, stray_time};
    #[pymodule_export]
    use crate::learning::{learn, q_table, tabulate};
    #[pymodule_export]
    use crate::live::learn_live;
    #[pymodule_export]
    use crate::mdp::Table;
    #[pymodule_export]
    use crate::model::{Model, example};
    #[pymodule_export]
    use crate::policy::Policy;
    #[pymodule_export]
    use crate::sweep::{OpenRunner, OpenSearch, search_apart, work_apart};
    #[pymodule_export]
    use crate::worst::worst_case;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        crate::running::close_global_pool();
        Ok(())
    }

    /// Runs a command line, and returns its exit code.
    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> PyResult<u8> {
        crate::running::pooled(py, || Ok(hedgefield_cli::main(words)))
    }

    /// The keys of a model file whose last part is `word`.
    #[pyfunction]
    fn dotted_keys(word: &str) -> Vec<String> {
        hedgefield_model::dotted_keys(word)
    }

    /// Whether a file is meant as an MDP's table.
    #[pyfunction]
    fn is_mdp_file(path: std::path::PathBuf) -> bool {
        hedgefield_model::is_mdp_file(&path)
    }

    /// Each example's name, and what it is about.
    #[pyfunction]
    fn examples() -> Vec<(&'static str, &'static str)> {
        hedgefield_app::templates::examples().collect()
    }

    /// The JSON Schema of every request and result.
    #[pyfunction]
    fn schema() -> String {
        hedgefield_app::schema()
    }

    /// The JSON Schema of model files.
    #[pyfunction]
    fn model_schema() -> String {
        hedgefield_model::schema()
    }
}
