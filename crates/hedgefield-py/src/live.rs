//! Learning on a live Python environment. It is stepped on the caller's thread, as simulators expect.

use std::time::Instant;

use hedgefield::average::{Environment, Move};
use hedgefield::options::LearnOptions;
use hedgefield::{Error, Result};
use hedgefield_app::jobs;
use pyo3::prelude::*;

use crate::reply::Reply;
use crate::running::{Conditions, POLL, Watch, exception, from_json};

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

/// `options` is a model's [learn] section, as a JSON object.
#[pyfunction]
pub fn learn_live(
    environment: &Bound<PyAny>,
    sizes: [usize; 2],
    discount: Option<f64>,
    options: &str,
    conditions: Conditions,
) -> PyResult<Reply> {
    let (options, watch): (LearnOptions, _) = (from_json(options)?, &Watch::default());
    let mut live = Live { environment, conditions: &conditions, watch, looked: Instant::now() };
    let outcome = jobs::learn_live(&mut live, sizes, discount, &options, watch);
    watch.rethrow()?;
    Ok(Reply::new("LiveResult", outcome.map_err(exception)?))
}
