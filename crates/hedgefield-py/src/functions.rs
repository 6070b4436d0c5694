//! Dynamics and controllers written as Python functions.
//!
//! Batches cross by column, as both sides keep them. The copy in is made without the interpreter, and
//! the other threads meanwhile place their own batches on the grid.

use std::sync::{Arc, Mutex};

use hedgefield::control::{Context, Controller};
use hedgefield::population::{Batch, Dynamics, Sense, Step};
use hedgefield::{Error, Model, Result};
use hedgefield_model::{Code, Outline};
use numpy::ndarray::Array2;
use numpy::{AllowTypeChange, IntoPyArray, PyArrayLikeDyn, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::ModelError;
use crate::running::{abort, lock};

/// `hedgefield._functions.Functions`, which calls the user's own.
pub struct Functions {
    object: Arc<Py<PyAny>>,
    sense: Sense,
}

impl FromPyObject<'_, '_> for Functions {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let sense = if object.getattr("costs")?.extract()? { Sense::Cost } else { Sense::Reward };
        Ok(Self { object: object.to_owned().unbind().into(), sense })
    }
}

impl Code for Functions {
    fn sense(&self) -> Sense {
        self.sense
    }

    fn dynamics(&self, Outline { sizes, shock, parameters, .. }: Outline) -> Arc<dyn Dynamics> {
        let (functions, shocks, parameters) =
            (self.object.clone(), shock.values.clone(), parameters.to_vec());
        Arc::new(Calls { functions, sizes, shocks, parameters, turn: Mutex::new(()) })
    }
}

struct Calls {
    functions: Arc<Py<PyAny>>,
    sizes: [usize; 2],
    shocks: Vec<Vec<f64>>,
    parameters: Vec<(String, f64)>,
    /// The functions need not be safe to call from two threads at once.
    turn: Mutex<()>,
}

impl Calls {
    /// A column for each state's share, and then one for each state and action.
    fn columns(&self, batch: &Batch) -> Vec<f64> {
        let [states, actions] = self.sizes;
        let policies = (0..states * actions).map(|pair| batch.policy(pair / actions, pair % actions));
        (0..states).map(|state| batch.share(state)).chain(policies).collect::<Vec<_>>().concat()
    }

    fn call(&self, py: Python, columns: Vec<f64>, step: &mut Step) -> PyResult<()> {
        let arguments = (columns.into_pyarray(py), self.sizes, &self.shocks, &self.parameters);
        let each = 1 + self.sizes[0];
        // Each column is copied as it is yielded, so a function may reuse its buffers.
        for (index, column) in
            self.functions.bind(py).call_method1("outcomes", arguments)?.try_iter()?.enumerate()
        {
            match (index / each, index % each) {
                (shock, 0) => copy(&column?, step.payoff_mut(shock))?,
                (shock, state) => copy(&column?, step.next_mut(shock, state - 1))?,
            }
        }
        Ok(())
    }
}

/// Copies a contiguous array, whose length the Python side has checked.
fn copy(array: &Bound<PyAny>, to: &mut [f64]) -> PyResult<()> {
    let array: PyReadonlyArray1<f64> = array.extract()?;
    let from = Some(array.as_slice()?).filter(|from| from.len() == to.len());
    to.copy_from_slice(from.ok_or_else(|| PyValueError::new_err("a column has the wrong length"))?);
    Ok(())
}

impl Dynamics for Calls {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        let columns = self.columns(batch);
        let _turn = lock(&self.turn);
        Python::attach(|py| self.call(py, columns, step).map_err(abort))
    }

    fn is_costly(&self) -> bool {
        true
    }

    fn parameters(&self) -> &[(String, f64)] {
        &self.parameters
    }

    fn landings(&self, _batch: &Batch, _shock: usize, _chances: &mut [f64]) -> Result<()> {
        let problem = "a `step` function moves the whole population, and does not say where one agent lands";
        Err(Error::invalid("agents", problem, "leave it out, or write the model with transitions"))
    }
}

/// So many of a deciding function's batches are checked for rows that depend on each other.
const PROBED_BATCHES: usize = 500;

/// How far a computation in float32 may stray.
const SINGLE_SLACK: f64 = 1e-5;

/// A user's function as a controller. It gets the shares as (n, states), and gives (n, states, actions).
pub struct Decider {
    name: String,
    function: Py<PyAny>,
    /// Whether it names the arguments `step` and `last`.
    takes: [bool; 2],
    sizes: [usize; 2],
    /// The shock's values, if it is persistent. Otherwise `last` is None.
    lasts: Option<Vec<Vec<f64>>>,
    /// How many batches have been probed. The function need not be safe to call from two threads at once.
    turn: Mutex<usize>,
}

impl Decider {
    pub fn new(name: &str, function: &Bound<PyAny>, model: &Model) -> PyResult<Self> {
        if !function.is_callable() {
            return Err(ModelError::new_err(format!(
                "{name}: this cannot decide; give a policy, or a function of the shares"
            )));
        }
        let arguments =
            function.py().import("inspect")?.call_method1("signature", (function,))?.getattr("parameters")?;
        Ok(Self {
            name: name.into(),
            function: function.clone().unbind(),
            takes: [arguments.contains("step")?, arguments.contains("last")?],
            sizes: [model.states.count(), model.actions.count()],
            lasts: (model.shock.law.rows() > 1).then(|| model.shock.values.clone()),
            turn: Mutex::new(0),
        })
    }

    fn call(&self, py: Python, batch: &mut Batch, context: Context) -> PyResult<()> {
        let (cases, [states, actions], keywords) = (batch.len(), self.sizes, PyDict::new(py));
        if self.takes[0] {
            keywords.set_item("step", batch.step())?;
        }
        if self.takes[1] {
            let lasts = self.lasts.as_ref().map(|values| {
                let lasts = Array2::from_shape_fn((cases, values[0].len()), |(case, part)| {
                    values[context.lasts[case]][part]
                });
                if lasts.ncols() == 1 { lasts.column(0).to_owned().into_dyn() } else { lasts.into_dyn() }
            });
            keywords.set_item("last", lasts.map(|lasts| lasts.into_pyarray(py)))?;
        }
        let shares = Array2::from_shape_fn((cases, states), |(case, state)| batch.share(state)[case]);
        let found = self.function.bind(py).call((shares.into_pyarray(py),), Some(&keywords))?;
        let refuse = |what: String| {
            let hint = format!(
                "return shape ({cases}, {states}, {actions}): the share of each state that takes each action"
            );
            ModelError::new_err(format!("{}: it returned {what}; {hint}", self.name))
        };
        let array = found.extract::<PyArrayLikeDyn<f64, AllowTypeChange>>().ok().filter(|_| !found.is_none());
        let array = array.ok_or_else(|| refuse("no array of numbers".into()))?;
        let policies = array.as_array();
        if policies.shape() != [cases, states, actions] {
            return Err(refuse(format!("shape {}", array.getattr("shape")?)));
        }
        for (entry, column) in batch.decision_columns_mut().enumerate() {
            (0..cases).for_each(|case| column[case] = policies[[case, entry / actions, entry % actions]]);
        }
        Ok(())
    }

    /// Refuses a function that decides a case otherwise when it is alone. The cases with the least and the most of
    /// one state are the likeliest to show that.
    fn probe(&self, py: Python, batch: &Batch, context: Context, turn: usize) -> PyResult<()> {
        let [states, actions] = self.sizes;
        let by_share =
            |&a: &usize, &b: &usize| batch.share(turn % states)[a].total_cmp(&batch.share(turn % states)[b]);
        let mut alone = Batch::new(states, actions);
        alone.resize(1);
        alone.set_step(batch.step());
        for case in
            [(0..batch.len()).min_by(by_share), (0..batch.len()).max_by(by_share)].into_iter().flatten()
        {
            alone.set(0, &Vec::from_iter((0..states).map(|state| batch.share(state)[case])), &[]);
            self.call(py, &mut alone, Context { lasts: &context.lasts[case..=case], variants: &[0] })?;
            let differs = |entry: usize| {
                let (state, action) = (entry / actions, entry % actions);
                (alone.policy(state, action)[0] - batch.policy(state, action)[case]).abs() > SINGLE_SLACK
            };
            if (0..states * actions).any(differs) {
                return Err(ModelError::new_err(format!(
                    "{}: it decides one case otherwise alone than in a batch; each row is a whole population, so draw \
                     nothing at random, and take no mean, sum or maximum across rows (axis 0)",
                    self.name
                )));
            }
        }
        Ok(())
    }
}

impl Controller for Decider {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        let mut probed = lock(&self.turn);
        let probes = batch.len() > 1 && *probed < PROBED_BATCHES;
        *probed += usize::from(probes);
        Python::attach(|py| {
            self.call(py, batch, context)?;
            if probes { self.probe(py, batch, context, *probed) } else { Ok(()) }
        })
        .map_err(abort)
    }

    fn is_costly(&self) -> bool {
        true
    }
}
