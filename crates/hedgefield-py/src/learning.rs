//! `learn`, with its Q and its model's table as arrays.

use hedgefield::population::{Batch, Step};
use hedgefield::simulator::Simulator;
use hedgefield::{Observer, QValues, Tabulation};
use hedgefield_app::{AnyPolicy, Failure, Front, jobs};
use hedgefield_model::Setting;
use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::functions::copy;
use crate::model::Model;
use crate::policy::Policy;
use crate::reply::Reply;
use crate::running::{Conditions, abort};

/// The fields of [`QValues`], in their order.
type Q<'py> = (
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<u64>>,
    Bound<'py, PyArray1<u32>>,
);

fn arrays<'py>(py: Python<'py>, QValues { states, choices, values, visits, greedy }: &QValues) -> Q<'py> {
    (
        states.to_pyarray(py),
        choices.to_pyarray(py),
        values.to_pyarray(py),
        visits.to_pyarray(py),
        greedy.to_pyarray(py),
    )
}

/// Passes each checkpoint to a Python function, whose exception ends the call.
struct Calling<'a> {
    observer: &'a dyn Observer,
    callback: Option<&'a Py<PyAny>>,
}

impl Observer for Calling<'_> {
    fn begin(&self, stage: &str, work: Option<u64>) {
        self.observer.begin(stage, work);
    }

    fn advance(&self, work: u64) {
        self.observer.advance(work);
    }

    fn cancelled(&self) -> bool {
        self.observer.cancelled()
    }

    fn wants_checkpoints(&self) -> bool {
        self.callback.is_some()
    }

    fn checkpoint(&self, seed: u64, updates: u64, q: &QValues) {
        if let Some(callback) = self.callback {
            _ = Python::attach(|py| {
                callback.call1(py, (seed, updates, arrays(py, q))).map(drop).map_err(abort)
            });
        }
    }
}

/// `hedgefield._simulator.Caller`, which calls the user's function.
struct Caller {
    object: Py<PyAny>,
    states: usize,
}

impl Simulator for Caller {
    fn call(&self, batch: &Batch, shocks: &[usize], seed: u64, step: &mut Step) -> hedgefield::Result<()> {
        let mut call = |py: Python| {
            let arguments =
                (batch.columns().concat().into_pyarray(py), shocks.to_pyarray(py), batch.step(), seed);
            let mut columns = self.object.bind(py).call1(arguments)?.try_iter()?;
            copy(&columns.next().expect("there is a payoff")?, step.payoff_mut(0))?;
            (0..self.states)
                .zip(columns)
                .try_for_each(|(state, column)| copy(&column?, step.next_mut(0, state)))
        };
        Python::attach(|py| call(py).map_err(abort))
    }

    fn fault(&self) -> Option<String> {
        Python::attach(|py| {
            let error = self.object.bind(py).getattr("error").ok().filter(|own| !own.is_none())?;
            Some(format!("it raised {error:?}"))
        })
    }
}

/// `simulator` is the caller of a model that has one.
#[pyfunction]
pub fn learn<'py>(
    py: Python<'py>,
    model: &Model,
    simulator: Option<Py<PyAny>>,
    callback: Option<Py<PyAny>>,
    conditions: Conditions,
) -> PyResult<(Reply, Q<'py>)> {
    let (reply, q) = conditions.run(py, |front| {
        let (loaded, caller) = match (&model.0, simulator) {
            (Setting::Population(own), Some(object)) => {
                (Some(&**own), Some(Caller { object, states: own.model.states.count() }))
            }
            (setting, _) => (jobs::wants_calls(setting), None),
        };
        if let Some(loaded) = loaded {
            if callback.is_some() {
                let hint = "leave it out; the result's `rounds` tell how it went";
                return Err(hedgefield::Error::invalid(
                    "callback",
                    "learning from calls has no checkpoints",
                    hint,
                )
                .into());
            }
            let caller = caller.as_ref().map(|own| own as &dyn Simulator);
            let mut answer = jobs::learn_from_calls(loaded, caller, &Default::default(), front)?;
            let q = std::mem::take(&mut answer.result.q);
            return Ok((Reply::new("CallsResult", answer), q));
        }
        let observer = &Calling { observer: front.observer, callback: callback.as_ref() };
        let mut answer = jobs::learn(&model.0, &Default::default(), Front { observer, ..front })?;
        let q = std::mem::take(&mut answer.result.q);
        Ok((Reply::new("LearnResult", answer), q))
    })?;
    Ok((reply, arrays(py, &q)))
}

/// The Q that a policy was learned from, as CSV.
#[pyfunction]
pub fn q_table(py: Python, policy: &Policy, q: Q, conditions: Conditions) -> PyResult<Vec<u8>> {
    use numpy::PyArrayMethods;
    let (states, choices, values, visits, greedy) =
        (q.0.to_vec()?, q.1.to_vec()?, q.2.to_vec()?, q.3.to_vec()?, q.4.to_vec()?);
    let q = QValues { states, choices, values, visits, greedy };
    conditions.run(py, |front| jobs::q_table(&policy.0, &q, front.observer))
}

/// The table of a model, or the one on a policy's grid, with each list flat.
#[pyfunction]
pub fn tabulate<'py>(source: &Bound<'py, PyAny>, conditions: Conditions) -> PyResult<Bound<'py, PyDict>> {
    let (py, model, policy) = (source.py(), source.cast::<Model>().ok(), source.cast::<Policy>().ok());
    let (model, policy) = (model.map(|own| &own.get().0), policy.map(|own| &own.get().0));
    let table = conditions.run(py, |Front { observer, .. }| match (model, policy) {
        (Some(Setting::Population(own)), _) => hedgefield::tabulate(&own.model, &own.options, observer)
            .map_err(|error| Failure::from(error).located(|error| own.explain(error))),
        (Some(Setting::Mdp(own)), _) => Ok(own.model.mdp.tabulate()?),
        (_, Some(AnyPolicy::Mdp(own))) => Ok(own.0.mdp.tabulate()?),
        (_, Some(AnyPolicy::Population(own))) if own.policy.grid().is_some() => {
            Ok(own.policy.grid().expect("it has one").tabulate(observer)?)
        }
        _ => Err(hedgefield::Error::invalid("table", "a network has no grid", "learn by Q-learning").into()),
    })?;
    let Tabulation { states, choices, shocks, payoffs, width, successors, weights, situations, decisions } =
        table;
    let all = PyDict::new(py);
    all.set_item("shape", (shocks, width))?;
    for (name, list) in [("states", states), ("choices", choices), ("successors", successors)] {
        all.set_item(name, list.into_pyarray(py))?;
    }
    for (name, list) in
        [("payoffs", payoffs), ("weights", weights), ("situations", situations), ("decisions", decisions)]
    {
        all.set_item(name, list.into_pyarray(py))?;
    }
    Ok(all)
}
