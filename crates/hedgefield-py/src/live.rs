//! Learning on a live Python environment. It is stepped on the caller's thread, as simulators expect.

use std::time::Instant;

use hedgefield::average::{self, Environment, Move};
use hedgefield::options::LearnOptions;
use hedgefield::{Error, Result};
use pyo3::prelude::*;
use serde_json::json;

use crate::running::{Conditions, POLL, Watch, exception, failure, from_json};

/// `hedgefield._live.Numbered`, which wraps the user's own.
struct Live<'a, 'py> {
    environment: &'a Bound<'py, PyAny>,
    conditions: &'a Conditions,
    watch: &'a Watch,
    looked: Instant,
}

impl Live<'_, '_> {
    fn raised(&self, error: PyErr) -> Error {
        self.watch.raise(error);
        Error::Interrupted
    }
}

impl Environment for Live<'_, '_> {
    fn reset(&mut self) -> Result<usize> {
        let state = self.environment.call_method0("reset").and_then(|state| state.extract());
        state.map_err(|error| self.raised(error))
    }

    fn step(&mut self, action: usize) -> Result<Move> {
        if self.looked.elapsed() > POLL {
            self.conditions.look(self.environment.py(), self.watch);
            self.looked = Instant::now();
        }
        let moved = self.environment.call_method1(pyo3::intern!(self.environment.py(), "step"), (action,));
        let (next, reward, terminated, truncated) =
            moved.and_then(|moved| moved.extract()).map_err(|error| self.raised(error))?;
        Ok(Move { next, reward, terminated, truncated })
    }
}

/// `options` is a model's [learn] section, and the result its fields, both as JSON objects.
#[pyfunction]
pub fn learn_live(
    environment: &Bound<PyAny>,
    sizes: [usize; 2],
    options: &str,
    conditions: Conditions,
) -> PyResult<String> {
    let (options, watch): (LearnOptions, _) = (from_json(options)?, &Watch::default());
    let mut live = Live { environment, conditions: &conditions, watch, looked: Instant::now() };
    let outcome = average::learn_live(&mut live, sizes, &options, watch);
    watch.rethrow()?;
    let found = outcome.map_err(|error| exception(failure(error)))?;
    let (learner, q) = (&found.learner, found.learner.q().to_vec());
    let fields = json!({
        "method": learner.steps().method,
        "gain": learner.gain(),
        "policy": (0..sizes[0]).map(|state| learner.greedy(state)).collect::<Vec<_>>(),
        "policy_gain": found.policy_gain,
        "standard_error": found.standard_error,
        "q": q.chunks(sizes[1]).collect::<Vec<_>>(),
        "visits": found.visits.chunks(sizes[1]).collect::<Vec<_>>(),
        "reference_state": learner.steps().reference(),
        "steps": found.steps,
    });
    Ok(fields.to_string())
}
