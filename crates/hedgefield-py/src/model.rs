//! Models of either kind, and the commands on them.

use std::path::PathBuf;
use std::sync::Arc;

use hedgefield::mdp::{Labels, MdpTable};
use hedgefield::population::Fingerprint;
use hedgefield_cli::embed::{self, Answer, Example, Failure};
use hedgefield_model::{Code, Edit, Setting, Source};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::data::{FRAME, TableData};
use crate::functions::Functions;
use crate::mdp::Table;
use crate::policy::Policy;
use crate::running::{Conditions, exception, failure, pooled};
use crate::wording::{for_python, plain};

/// A dotted key with its value, or with none to remove it.
pub type Change = (String, Option<KeyValue>);

/// TOML, or a frame as CSV for a key that names a data file.
#[derive(FromPyObject)]
pub enum KeyValue {
    Toml(String),
    Frame(PyBackedBytes),
}

/// An answer's JSON, its text, its policy, and the complaint if it is unconverged.
pub type Reply = (String, String, Option<Policy>, Option<String>);

pub fn reply(Answer { fields, text, policy, unconverged }: Answer) -> Reply {
    (fields.to_string(), for_python(&text), policy.map(Policy), unconverged.as_deref().map(plain))
}

pub fn edits(changes: Vec<Change>) -> Vec<Edit> {
    let edit = |(key, value): Change| match value {
        Some(KeyValue::Toml(value)) => Edit::Set(format!("{key}={value}")),
        Some(KeyValue::Frame(bytes)) => Edit::Table(format!("{key}={FRAME}"), bytes[..].into()),
        None => Edit::Unset(key),
    };
    changes.into_iter().map(edit).map(Edit::keyword).collect()
}

#[pyclass(frozen, module = "hedgefield._core")]
pub struct Model(pub Setting);

#[pymethods]
impl Model {
    /// A model file's text.
    #[staticmethod]
    fn read_text(path: PathBuf) -> PyResult<String> {
        Ok(Source::read(&path).map_err(exception)?.text)
    }

    /// A population model.
    #[staticmethod]
    fn parse(
        py: Python,
        name: String,
        text: String,
        changes: Vec<Change>,
        functions: Option<Functions>,
    ) -> PyResult<Self> {
        let loaded = pooled(py, || {
            let code = functions.as_ref().map(|functions| functions as &dyn Code);
            Ok(hedgefield_model::load_with(&Source { name, text }, &edits(changes), code)?)
        })?;
        Ok(Self(Setting::Population(loaded.into())))
    }

    /// An MDP from a CSV file or a frame.
    #[staticmethod]
    fn read_mdp(py: Python, data: TableData, changes: Vec<Change>) -> PyResult<Self> {
        let loaded = pooled(py, || Ok(hedgefield_model::read_mdp(&data.into(), &edits(changes))?))?;
        Ok(Self(Setting::Mdp(loaded.into())))
    }

    /// An MDP from a table, which it shares.
    #[staticmethod]
    fn of_table(py: Python, name: &str, table: &Table, changes: Vec<Change>) -> PyResult<Self> {
        let parts = || Ok::<_, Failure>(table.0.clone());
        let loaded = pooled(py, || hedgefield_model::configure_mdp(name, &edits(changes), parts))?;
        Ok(Self(Setting::Mdp(loaded.into())))
    }

    /// Its keys as TOML, with its changes made.
    fn text(&self) -> String {
        match &self.0 {
            Setting::Population(loaded) => loaded.text(),
            Setting::Mdp(loaded) => loaded.text(),
        }
    }

    /// An MDP's table, as it was listed.
    fn table(&self) -> Option<Table> {
        let Setting::Mdp(loaded) = &self.0 else { return None };
        Some(Table(loaded.table.clone()))
    }

    /// An MDP's table under its criterion, which may have one more state.
    fn solved_table(&self) -> Option<Table> {
        let Setting::Mdp(loaded) = &self.0 else { return None };
        Some(Table::of(&loaded.model))
    }

    fn warnings(&self) -> Vec<String> {
        let Setting::Population(loaded) = &self.0 else { return Vec::new() };
        loaded.warnings.iter().map(|warning| plain(&warning.to_string())).collect()
    }

    /// The fingerprint of its functions, if it has any.
    fn fingerprint(&self, py: Python) -> PyResult<Option<Vec<[f64; 2]>>> {
        match &self.0 {
            Setting::Population(loaded) if loaded.is_coded() => {
                pooled(py, || Fingerprint::of(&loaded.model).map_err(failure)).map(|print| Some(print.0))
            }
            _ => Ok(None),
        }
    }

    /// In words, where its functions differ from a fingerprint.
    fn change_from(
        &self,
        py: Python,
        fingerprint: Vec<[f64; 2]>,
        conditions: Conditions,
    ) -> PyResult<Option<String>> {
        let Setting::Population(loaded) = &self.0 else { return Ok(None) };
        conditions.run(py, |_| Fingerprint(fingerprint).change(&loaded.model).map_err(failure))
    }

    fn check(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |watcher| embed::check(&self.0, watcher).map(reply))
    }

    fn solve(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |watcher| embed::solve(&self.0, watcher).map(reply))
    }

    fn learn(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |watcher| embed::learn(&self.0, watcher).map(reply))
    }

    fn bound(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |watcher| embed::bound(&self.0, watcher).map(reply))
    }
}

/// An example: a model's text, or an MDP's table with the edit that gives its usual criterion.
#[pyfunction]
pub fn example(py: Python, name: &str, sizes: &str) -> PyResult<Py<PyAny>> {
    match pooled(py, || embed::example(name, sizes))? {
        Example::Text(text) => text.into_py_any(py),
        Example::Mdp(mdp, criterion) => {
            let highest =
                (0..mdp.states()).filter_map(|state| mdp.actions(state).last()).map(|(action, _)| action);
            let [states, actions] =
                [mdp.states(), highest.max().unwrap_or(0) as usize + 1].map(Labels::counting);
            (Table(MdpTable { mdp: Arc::from(mdp), states, actions, first: None }), criterion).into_py_any(py)
        }
    }
}
