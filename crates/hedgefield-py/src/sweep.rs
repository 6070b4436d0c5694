//! Studies and sweeps, whose units Python may hand to other processes.

use std::path::PathBuf;
use std::sync::Mutex;

use hedgefield_app::Failure;
use hedgefield_app::study::{self, RunResult, Runner, Units};
use hedgefield_model::{Code, Setting, Settings, Source, Sweep};
use hedgefield_report::checkpoint::{self, Shard};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::functions::Functions;
use crate::model::{Change, Model, edits, spelt};
use crate::reply::Reply;
use crate::running::{Conditions, exception, lock};

/// The fields of `hedgefield._sweep.Recipe`, which defines them.
#[derive(FromPyObject)]
pub struct Recipe {
    native: Py<Model>,
    name: String,
    text: String,
    changes: Vec<Change>,
    functions: Option<Functions>,
    swept: Vec<(String, Vec<String>)>,
}

impl Recipe {
    fn settings(self) -> Result<Settings, Failure> {
        let Self { native, name, text, changes, functions, swept } = self;
        Ok(match &native.get().0 {
            Setting::Population(_) => {
                let code = functions.map(|functions| Box::new(functions) as Box<dyn Code + Send + Sync>);
                Settings::of_text(Source { name, text }, edits(changes), code, swept)?
            }
            Setting::Mdp(loaded) => {
                let sweep = Sweep::default().with(swept)?;
                Settings::of_mdp(name, loaded.table.clone(), edits(changes), sweep)?
            }
        })
    }
}

/// A study in progress, until it is finished. It is locked only with the interpreter held.
#[pyclass(frozen, name = "Runner", module = "hedgefield._core")]
pub struct OpenRunner(Mutex<Option<Runner>>);

impl OpenRunner {
    fn take(&self) -> PyResult<Runner> {
        lock(&self.0).take().ok_or_else(|| PyRuntimeError::new_err("the study has ended"))
    }

    fn with<T>(&self, call: impl FnOnce(&mut Runner) -> Result<T, Failure>) -> PyResult<T> {
        let mut runner = self.take()?;
        let outcome = call(&mut runner);
        *lock(&self.0) = Some(runner);
        outcome.map_err(exception)
    }
}

#[pymethods]
impl OpenRunner {
    #[new]
    fn new(py: Python, recipe: Recipe, out: PathBuf, fresh: bool, conditions: Conditions) -> PyResult<Self> {
        let runner = conditions
            .run(py, |front| Runner::open(recipe.settings()?, &out, None, fresh, front.observer))?;
        Ok(Self(Mutex::new(Some(runner))))
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.with(|runner| Ok(spelt(&runner.warnings)))
    }

    /// The unfinished units, in up to so many shares; by default, at least one for each setting.
    fn tasks(&self, shares: Option<usize>) -> PyResult<Vec<Units>> {
        const USUAL: usize = 16;
        self.with(|Runner { checkpoint, .. }| {
            let shares = shares
                .unwrap_or(checkpoint.manifest().settings().len().max(USUAL))
                .min(checkpoint.manifest().count());
            Ok(Shard::all(shares)
                .map(|shard| checkpoint.pending(shard))
                .filter(|units| !units.is_empty())
                .collect())
        })
    }

    /// Stores what `work_apart` returned.
    fn record(&self, py: Python, results: &[u8]) -> PyResult<()> {
        self.with(|runner| py.detach(|| Ok(runner.checkpoint.record(checkpoint::unpack(results)?)?)))
    }

    /// Lets go of the folder.
    fn close(&self) {
        lock(&self.0).take();
    }

    /// Does the units that are left, and writes the study.
    fn finish(&self, py: Python, figures: Vec<String>, conditions: Conditions) -> PyResult<Reply> {
        let figures: Result<Vec<_>, _> = figures.iter().map(|name| name.parse()).collect();
        let figures = figures.map_err(|why: String| exception(Failure::usage(why)))?;
        let runner = self.take()?;
        let answer = conditions.run(py, |front| runner.finish(&figures, front.observer))?;
        Ok(Reply::new(
            if matches!(answer.result, RunResult::Sweep(_)) { "SweepResult" } else { "StudyResult" },
            answer,
        ))
    }
}

/// Does one of a study's tasks.
#[pyfunction]
pub fn work_apart(py: Python, recipe: Recipe, units: Units, conditions: Conditions) -> PyResult<Vec<u8>> {
    conditions.run(py, |front| study::work_apart(&recipe.settings()?, &units, front.observer))
}
