//! Dynamics written as Python functions.
//!
//! Batches cross by column, as both sides keep them. The copy in is made without the interpreter, and
//! the other threads meanwhile place their own batches on the grid.

use std::sync::{Arc, Mutex};

use hedgefield::population::{Batch, Calendar, Dynamics, Function, Sense, Step, Structure};
use hedgefield::{Error, Result};
use hedgefield_model::{Code, Outline};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::layout;
use crate::running::{abort, lock};

/// `hedgefield._functions.Functions`, which holds the user's own.
pub struct Functions {
    object: Py<PyAny>,
    sense: Sense,
}

impl FromPyObject<'_, '_> for Functions {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let sense = if object.getattr("costs")?.extract()? { Sense::Cost } else { Sense::Reward };
        Ok(Self { object: object.to_owned().unbind(), sense })
    }
}

impl Functions {
    /// The Python side's `Calls` for one model.
    fn bind(&self, py: Python, outline: Outline) -> PyResult<Py<PyAny>> {
        let parameters = PyDict::new(py);
        outline.parameters.iter().try_for_each(|(name, value)| parameters.set_item(name, value))?;
        for array in outline.arrays {
            parameters.set_item(&array.name, array.values.to_pyarray(py).reshape(array.shape.clone())?)?;
        }
        let layout = layout::unnamed(outline.sizes, outline.structure).to_string();
        self.object.call_method1(py, "bind", (layout, &outline.shock.values, parameters))
    }
}

impl Code for Functions {
    fn sense(&self) -> Sense {
        self.sense
    }

    fn dynamics(&self, outline: Outline) -> Arc<dyn Dynamics> {
        let (object, [varies, has_final]) = Python::attach(|py| {
            let object = self.bind(py, outline);
            let flag = |name| object.as_ref().ok()?.getattr(py, name).ok()?.extract(py).ok();
            let flags = ["varies", "has_final"].map(|name| flag(name).unwrap_or(false));
            (object, flags)
        });
        let calls = Arc::new(Calls { object, turn: Mutex::new(()) });
        let structure = Structure {
            calendar: Calendar { varies, ..Calendar::default() },
            final_payoff: has_final.then(|| calls.clone() as Arc<dyn Function>),
            ..Structure::default()
        };
        Arc::new(Stepped {
            calls,
            structure,
            parameters: outline.parameters.to_vec(),
            columns: [outline.sizes[0] + outline.structure.stocks.len(), outline.structure.outcomes.len()],
        })
    }
}

/// As a [`Function`], it is the final payoff.
struct Calls {
    /// A model is built without fail, so a failure here waits for the first call.
    object: PyResult<Py<PyAny>>,
    /// The functions need not be safe to call from two threads at once.
    turn: Mutex<()>,
}

impl Calls {
    /// Calls a method on some of a batch's columns, and lets `keep` copy what it returns.
    fn call(
        &self,
        method: &str,
        batch: &Batch,
        columns: Vec<f64>,
        keep: impl FnOnce(Bound<PyAny>) -> PyResult<()>,
    ) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let _turn = lock(&self.turn);
        let call = |py: Python| {
            let object = self.object.as_ref().map_err(|error| error.clone_ref(py))?.bind(py);
            keep(object.call_method1(method, (columns.into_pyarray(py), batch.len(), batch.step()))?)
        };
        Python::attach(|py| call(py).map_err(abort))
    }
}

impl Function for Calls {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        self.call("final", batch, batch.columns()[0].to_vec(), |found| copy(&found, values))
    }
}

/// Copies a contiguous array, whose length the Python side has checked.
pub fn copy(array: &Bound<PyAny>, to: &mut [f64]) -> PyResult<()> {
    let array: PyReadonlyArray1<f64> = array.extract()?;
    let from = Some(array.as_slice()?).filter(|from| from.len() == to.len());
    to.copy_from_slice(from.ok_or_else(|| PyValueError::new_err("a column has the wrong length"))?);
    Ok(())
}

struct Stepped {
    calls: Arc<Calls>,
    /// Only what the functions add to the model's.
    structure: Structure,
    parameters: Vec<(String, f64)>,
    /// The number of shares and stocks, and of outcomes.
    columns: [usize; 2],
}

impl Dynamics for Stepped {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        let [moving, outcomes] = self.columns;
        let each = 1 + moving + outcomes;
        self.calls.call("step", batch, batch.columns().concat(), |found| {
            // Each column is copied as it is yielded, so a function may reuse its buffers.
            found.try_iter()?.enumerate().try_for_each(|(index, column)| match (index / each, index % each) {
                (shock, 0) => copy(&column?, step.payoff_mut(shock)),
                (shock, place) if place <= moving => copy(&column?, step.next_mut(shock, place - 1)),
                (shock, place) => copy(&column?, step.outcome_mut(shock, place - 1 - moving)),
            })
        })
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

    fn structure(&self) -> &Structure {
        &self.structure
    }
}
