//! Models of either kind, and the commands on them.

use std::path::PathBuf;
use std::sync::Arc;

use hedgefield::Comparison;
use hedgefield::control::Named;
use hedgefield::mdp::{Labels, MdpTable};
use hedgefield::population::Fingerprint;
use hedgefield_app::templates::{self, Example};
use hedgefield_app::{Failure, jobs};
use hedgefield_model::{Code, Diagnostic, Edit, Setting, Source, Spelling};
use numpy::ndarray::{Array2, Array3};
use numpy::{IntoPyArray, PyArray2, PyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::data::{FRAME, TableData};
use crate::decider::Decider;
use crate::functions::Functions;
use crate::mdp::Table;
use crate::policy::Policy;
use crate::reply::Reply;
use crate::running::{Conditions, exception, from_json, pooled};

/// A dotted key with its value, or with none to remove it.
pub type Change = (String, Option<KeyValue>);

/// TOML, or a frame as CSV for a key that names a data file.
#[derive(FromPyObject)]
pub enum KeyValue {
    Toml(String),
    Frame(PyBackedBytes),
}

/// A comparison, with each policy's value and outcomes on each path, and whether that path met each event.
type Compared<'py> =
    (Reply, Bound<'py, PyArray2<f64>>, Bound<'py, PyArray3<f64>>, Bound<'py, PyArray3<bool>>);

/// Some warnings in Python's words.
pub fn spelt(warnings: &[Diagnostic]) -> Vec<String> {
    warnings.iter().map(|warning| warning.spelt(Spelling::Keywords).into()).collect()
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

    /// A population's groups, levers and stocks, as JSON.
    fn layout(&self) -> Option<String> {
        let Setting::Population(loaded) = &self.0 else { return None };
        Some(crate::layout::of(&loaded.model))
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
        spelt(self.0.warnings())
    }

    /// The fingerprint of its functions, if it has any.
    fn fingerprint(&self, py: Python) -> PyResult<Option<Vec<[f64; 2]>>> {
        match &self.0 {
            Setting::Population(loaded) if loaded.is_coded() => {
                pooled(py, || Ok(Fingerprint::of(&loaded.model)?)).map(|print| Some(print.0))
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
        conditions.run(py, |_| Ok(Fingerprint(fingerprint).change(&loaded.model)?))
    }

    fn check(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |front| Ok(Reply::new("CheckResult", jobs::check(&self.0, front)?)))
    }

    fn solve(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions
            .run(py, |front| Ok(Reply::new("SolveResult", jobs::solve(&self.0, &Default::default(), front)?)))
    }

    fn bound(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        conditions.run(py, |front| Ok(Reply::new("BoundResult", jobs::bound(&self.0, front)?)))
    }

    /// Follows one of its rules. `request` is a JSON object of a `SimulateRequest`.
    fn simulate(
        &self,
        py: Python,
        rule: Option<&str>,
        request: &str,
        conditions: Conditions,
    ) -> PyResult<Reply> {
        let request = from_json(request)?;
        let answer = conditions.run(py, |front| jobs::simulate_rule(&self.0, rule, &request, front))?;
        Ok(Reply::new("SimulateResult", answer))
    }

    /// Evaluates some policies on an MDP: saved ones, or lists of actions' labels.
    fn compare_mdp(
        &self,
        py: Python,
        policies: Vec<(String, Bound<PyAny>)>,
        conditions: Conditions,
    ) -> PyResult<Reply> {
        let Setting::Mdp(loaded) = &self.0 else {
            return Err(exception(Failure::usage("this is a population model")));
        };
        let mut contenders = Vec::new();
        for (name, own) in &policies {
            let saved = own.cast::<Policy>().map(|policy| jobs::MdpContender::Saved(&policy.get().0));
            contenders
                .push((name.clone(), saved.or_else(|_| own.extract().map(jobs::MdpContender::Listed))?));
        }
        let answer =
            conditions.run(py, |front| jobs::compare_mdp(loaded, &contenders, &Default::default(), front))?;
        Ok(Reply::new("MdpCompareResult", answer))
    }

    /// Follows its rules, and then each saved policy or function.
    fn compare<'py>(
        &self,
        py: Python<'py>,
        controllers: Vec<(String, Bound<PyAny>)>,
        request: &str,
        conditions: Conditions,
    ) -> PyResult<Compared<'py>> {
        let named = |(name, own): &(String, Bound<PyAny>)| match (own.cast::<Policy>(), &self.0) {
            (Ok(policy), _) => jobs::contender(name, &policy.get().0).map(Some).map_err(exception),
            (_, Setting::Population(loaded)) => {
                Ok(Some(Named::new(name, Decider::new(name, own, &loaded.model))))
            }
            // The job refuses it.
            (_, Setting::Mdp(_)) => Ok(None),
        };
        let others: Vec<_> =
            controllers.iter().map(named).filter_map(Result::transpose).collect::<PyResult<_>>()?;
        let request = from_json(request)?;
        let answer = conditions.run(py, |front| jobs::compare(&self.0, &others, &request, front))?;
        let Comparison { policies, paths, .. } = &answer.result.comparison;
        let shape = (policies.len(), *paths, answer.result.policies[0].events.len());
        let values =
            Array2::from_shape_fn((shape.0, shape.1), |(policy, path)| policies[policy].totals[path]);
        let met = Array3::from_shape_fn(shape, |(policy, path, event)| policies[policy].met[path][event]);
        let Setting::Population(loaded) = &self.0 else { unreachable!("the job refuses an MDP") };
        let glossary = loaded.model.glossary();
        let outcomes =
            Array3::from_shape_fn((shape.0, shape.1, glossary.outcomes.len()), |(policy, path, own)| {
                policies[policy].outcomes[path][own] * glossary.outcome_scale(own)
            });
        Ok((
            Reply::new("CompareResult", answer),
            values.into_pyarray(py),
            outcomes.into_pyarray(py),
            met.into_pyarray(py),
        ))
    }
}

/// An example: a model's text, or an MDP's table with the edit that gives its usual criterion.
#[pyfunction]
pub fn example(py: Python, name: &str, sizes: &str) -> PyResult<Py<PyAny>> {
    let sizes = from_json(sizes)?;
    match pooled(py, || templates::example(name, &sizes))? {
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
