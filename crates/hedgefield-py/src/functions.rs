//! Dynamics written as Python functions.
//!
//! Batches cross by column, as both sides keep them. The copy in is made without the interpreter, and
//! the other threads meanwhile place their own batches on the grid.

use std::sync::{Arc, Mutex};

use hedgefield::population::{Batch, Dynamics, Sense, Shock, Step};
use hedgefield::{Error, Result};
use hedgefield_model::Code;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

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

    fn dynamics(&self, sizes: [usize; 2], shock: &Shock, parameters: &[(String, f64)]) -> Arc<dyn Dynamics> {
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
