//! Policies of either kind. Arrays cross flat, and the Python side gives them their shapes.

use std::fs::File;
use std::path::PathBuf;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::population::Criterion;
use hedgefield::{History, Stretch};
use hedgefield_app::jobs::{self, ActRequest, SimulateRequest};
use hedgefield_app::{AnyPolicy, Edits, Saved};
use hedgefield_model::{Code, Setting};
use hedgefield_report::Input;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::{PyOSError, PyTypeError};
use pyo3::prelude::*;

use crate::ModelError;
use crate::functions::Functions;
use crate::mdp::Table;
use crate::model::{Change, Model, edits};
use crate::reply::Reply;
use crate::running::{Conditions, exception, from_json, pooled};

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// The number of cases, and then a row for each in each reading and in each lever entry.
type Series<'py> = (usize, Vec<PyReadonlyArray1<'py, f64>>, Vec<PyReadonlyArray1<'py, f64>>);

fn history((cases, readings, levers): Series) -> History {
    let [readings, levers] =
        [readings, levers].map(|all| all.iter().map(|own| own.as_array().to_vec()).collect());
    History { cases, readings, levers }
}

#[pyclass(frozen, module = "hedgefield._core")]
pub struct Policy(pub AnyPolicy);

impl Policy {
    fn from_input(py: Python, name: &str, input: &dyn Input, model: Option<&Model>) -> PyResult<Self> {
        let loaded = model.and_then(|model| match &model.0 {
            Setting::Population(loaded) => Some((**loaded).clone()),
            Setting::Mdp(_) => None,
        });
        pooled(py, || Ok(Self(AnyPolicy::read(name, input, loaded)?)))
    }

    fn population(&self) -> PyResult<&Saved> {
        match &self.0 {
            AnyPolicy::Population(saved) => Ok(saved),
            AnyPolicy::Mdp(_) => Err(PyTypeError::new_err("this is an MDP's policy")),
        }
    }

    fn mdp(&self) -> PyResult<&(MdpModel, MdpSolution)> {
        match &self.0 {
            AnyPolicy::Mdp(policy) => Ok(policy),
            AnyPolicy::Population(_) => Err(PyTypeError::new_err("this is a population's policy")),
        }
    }
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn read(py: Python, name: &str, bytes: &[u8], model: Option<&Model>) -> PyResult<Self> {
        Self::from_input(py, name, &bytes, model)
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf, model: Option<&Model>) -> PyResult<Self> {
        let name = path.display().to_string();
        // With a code and a name, Python raises what its own `open` would.
        let file = File::open(&path).map_err(|error| match error.raw_os_error() {
            Some(code) => PyOSError::new_err((code, error.kind().to_string(), name.clone())),
            None => error.into(),
        })?;
        Self::from_input(py, &name, &file, model)
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        pooled(py, || Ok(self.0.write(&mut bytes)))??;
        Ok(bytes)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        pooled(py, || Ok(self.0.save(&path)?))
    }

    /// What there is to know without the arrays, as JSON.
    fn outline(&self) -> String {
        serde_json::to_string(&self.0.outline()).expect("an outline can be written")
    }

    /// The keys of a population's model, as TOML.
    fn text(&self) -> PyResult<String> {
        Ok(self.population()?.loaded.text())
    }

    /// A population's groups, levers and stocks, as JSON.
    fn layout(&self) -> PyResult<String> {
        Ok(crate::layout::of(self.population()?.policy.model()))
    }

    /// What a grid expects to be in each stock at a step. A network knows only what they start with.
    fn stocks(&self, step: usize) -> PyResult<Option<Vec<f64>>> {
        let policy = &self.population()?.policy;
        policy.check_step(step).map_err(exception)?;
        let model = policy.model();
        let is_first = step == 0 || model.criterion.horizon().is_none();
        let starts = is_first.then(|| model.structure().stocks.iter().map(|stock| stock.start).collect());
        Ok(policy.stocks(step).map(Vec::from).or(starts))
    }

    /// The number of situations whose stocks are not those that a grid expects, or that are unlike a network's training.
    fn count_astray(&self, situations: PyReadonlyArray1<f64>, step: usize) -> PyResult<usize> {
        let policy = &self.population()?.policy;
        let rows = situations.as_slice()?.chunks_exact(policy.model().known_len());
        let strays = |row: &&[f64]| match policy {
            hedgefield::Policy::Grid(grid) => !grid.stocks_astray(row, step).is_empty(),
            hedgefield::Policy::Network(network) => !network.unfamiliar(row, step).is_empty(),
        };
        Ok(rows.filter(strays).count())
    }

    /// An MDP's table.
    fn table(&self) -> Option<Table> {
        self.mdp().ok().map(|(model, _)| Table::of(model))
    }

    /// The grid's populations, values, choices, stocks with previous levers, and levers, at one step.
    fn grid<'py>(&self, py: Python<'py>, step: usize) -> PyResult<[Floats<'py>; 5]> {
        let policy = self.population()?.policy.grid().ok_or_else(|| {
            ModelError::new_err(
                "this policy is a network, and has no grid; use `act`, or solve with planner=\"grid\"",
            )
        })?;
        policy.check_step(step).map_err(exception)?;
        let stage = if policy.model().criterion.horizon().is_some() { step } else { 0 };
        let Stretch { populations, mut values, choices, conditions, levers } =
            pooled(py, || Ok(policy.stretch(stage, 0..policy.entries())))?;
        if policy.model().criterion == Criterion::Average {
            values = (0..policy.entries()).map(|entry| policy.value(entry)).collect();
        }
        Ok([populations, values, choices, conditions, levers].map(|list| list.into_pyarray(py)))
    }

    /// The decision at each situation.
    fn act<'py>(
        &self,
        py: Python<'py>,
        situations: PyReadonlyArray1<f64>,
        lasts: Vec<Vec<f64>>,
        step: usize,
        conditions: Conditions,
    ) -> PyResult<Floats<'py>> {
        let (policy, situations) = (&self.population()?.policy, situations.as_slice()?);
        let decisions =
            conditions.run(py, |front| Ok(policy.act_many(situations, &lasts, step, front.observer)?))?;
        Ok(decisions.into_pyarray(py))
    }

    /// The decision after each history. Without a `step`, the histories tell it.
    fn act_on<'py>(
        &self,
        py: Python<'py>,
        series: Series,
        step: Option<usize>,
        shares: Option<PyReadonlyArray1<f64>>,
        conditions: Conditions,
    ) -> PyResult<Floats<'py>> {
        let (policy, mut history) = (&self.population()?.policy, history(series));
        let (model, shares) = (policy.model(), shares.as_ref().map(|own| own.as_slice()).transpose()?);
        let decisions = conditions.run(py, |front| {
            history.count_in_shares(model)?;
            Ok(history.decisions(
                model,
                policy,
                step.unwrap_or_else(|| history.today(model)),
                shares,
                front.observer,
            )?)
        })?;
        Ok(decisions.into_pyarray(py))
    }

    /// For each population, whether the policy's log never reached it.
    fn unreached(&self, py: Python, populations: PyReadonlyArray1<f64>) -> PyResult<Vec<bool>> {
        let (policy, populations) = (&self.population()?.policy, populations.as_slice()?);
        let rows = populations.chunks_exact(policy.model().states.count());
        pooled(py, || {
            Ok(rows.map(|shares| policy.grid().is_some_and(|grid| grid.stand_in(shares).is_some())).collect())
        })
    }

    /// `request` is a JSON object of an `ActRequest`.
    fn decide(
        &self,
        py: Python,
        request: &str,
        series: Option<Series>,
        conditions: Conditions,
    ) -> PyResult<Reply> {
        let request = ActRequest { history: series.map(history), ..from_json(request)? };
        let answer = conditions.run(py, |front| jobs::act(&self.0, &request, front))?;
        Ok(Reply::by_kind(["ActResult", "MdpActResult"], answer))
    }

    /// `request` is a JSON object of a `SimulateRequest`. `changes` make another world, with the model's `functions`.
    fn simulate(
        &self,
        py: Python,
        request: &str,
        changes: Vec<Change>,
        functions: Option<Functions>,
        conditions: Conditions,
    ) -> PyResult<Reply> {
        let request = SimulateRequest { edits: Edits(edits(changes)), ..from_json(request)? };
        let answer = conditions.run(py, |front| {
            jobs::simulate(
                &self.0,
                &request,
                functions.as_ref().map(|functions| functions as &dyn Code),
                front,
            )
        })?;
        Ok(Reply::by_kind(["SimulateResult", "MdpSimulateResult"], answer))
    }

    /// The chance that nature gives each transition of an MDP's table.
    fn worst_rows<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Floats<'py>> {
        let (model, solution) = self.mdp()?;
        Ok(pooled(py, || Ok(model.worst_rows(solution, step)?))?.into_pyarray(py))
    }

    /// An MDP's values and actions, step after step, and its relative values.
    fn lists<'py>(&self, py: Python<'py>) -> PyResult<(Floats<'py>, Bound<'py, PyArray1<u32>>, Floats<'py>)> {
        let MdpSolution { values, later_values, actions, relative_values, .. } = &self.mdp()?.1;
        let values = [&values[..], later_values].concat();
        Ok((values.into_pyarray(py), actions.to_pyarray(py), relative_values.to_pyarray(py)))
    }
}
