//! A controller written as a Python function.

use std::sync::Mutex;

use hedgefield::control::{Context, Controller};
use hedgefield::population::Batch;
use hedgefield::{Model, Result};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;

use crate::ModelError;
use crate::functions::copy;
use crate::running::{abort, lock};

/// So many of a deciding function's batches are checked for rows that depend on each other.
const PROBED_BATCHES: usize = 500;

/// How far a computation in float32 may stray.
const SINGLE_SLACK: f64 = 1e-5;

/// `hedgefield._deciders.Decider`, which calls the user's function.
pub struct Decider {
    name: String,
    object: Py<PyAny>,
    /// A batch of one case.
    alone: Batch,
    states: usize,
    /// What stands where the function gives nothing, as it does in a rule.
    usual: Vec<f64>,
    /// The shock's values, if it is persistent. Otherwise `last` is None.
    lasts: Option<Vec<Vec<f64>>>,
    /// How many batches have been probed. The function need not be safe to call from two threads at once.
    turn: Mutex<usize>,
}

impl Decider {
    pub fn new(name: &str, object: &Bound<PyAny>, model: &Model) -> Self {
        let (mut alone, mut usual, states) = (Batch::of(model), model.least_decision(), model.states.count());
        alone.resize(1);
        usual.truncate(states * model.actions.count());
        let levers = model.structure().lever_entries();
        usual.extend(levers.map(|lever| lever.start.unwrap_or(lever.domain.nearest(0.0))));
        let lasts = (model.shock.law.rows() > 1).then(|| model.shock.values.clone());
        Self {
            name: name.into(),
            object: object.clone().unbind(),
            alone,
            states,
            usual,
            lasts,
            turn: Mutex::new(0),
        }
    }

    fn call(&self, py: Python, batch: &mut Batch, context: Context) -> PyResult<()> {
        let lasts = self.lasts.as_ref().map(|values| {
            let shape = (batch.len(), values[0].len());
            let lasts = Array2::from_shape_fn(shape, |(case, part)| values[context.lasts[case]][part]);
            if lasts.ncols() == 1 { lasts.column(0).to_owned().into_dyn() } else { lasts.into_dyn() }
        });
        let (situations, usual) = (batch.columns()[0].to_pyarray(py), self.usual.to_pyarray(py));
        let arguments = (situations, batch.step(), lasts.map(|lasts| lasts.into_pyarray(py)), usual);
        copy(&self.object.bind(py).call_method1("decide", arguments)?, batch.columns_mut()[1])
    }

    /// Refuses a function that decides a case otherwise when it is alone. The cases with the least and the most of
    /// one state are the likeliest to show that.
    fn probe(&self, py: Python, batch: &Batch, context: Context, turn: usize) -> PyResult<()> {
        let (shares, mut alone) = (batch.share(turn % self.states), self.alone.clone());
        let by_share = |&a: &usize, &b: &usize| shares[a].total_cmp(&shares[b]);
        alone.set_step(batch.step());
        for case in
            [(0..batch.len()).min_by(by_share), (0..batch.len()).max_by(by_share)].into_iter().flatten()
        {
            alone.set(0, &Vec::from_iter(batch.situation_of(case)), &[]);
            self.call(py, &mut alone, Context { lasts: &context.lasts[case..=case], variants: &[0] })?;
            let differ = |(one, many): (f64, f64)| (one - many).abs() > SINGLE_SLACK * one.abs().max(1.0);
            if alone.decision_of(0).zip(batch.decision_of(case)).any(differ) {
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
        if batch.is_empty() {
            return Ok(());
        }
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
