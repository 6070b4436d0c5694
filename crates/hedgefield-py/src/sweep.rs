//! Studies, sweeps and searches, whose units Python may hand to other processes.

use std::path::PathBuf;
use std::sync::Mutex;

use hedgefield_app::Failure;
use hedgefield_app::search::{self, Search, SearchFolder, SearchResult, Unit};
use hedgefield_app::study::{self, RunResult, Runner, Units};
use hedgefield_model::{Code, Setting, Settings, Source, Sweep};
use hedgefield_report::checkpoint::{self, Shard};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::functions::Functions;
use crate::model::{Change, Model, edits, spelt};
use crate::reply::Reply;
use crate::running::{Conditions, exception, from_json, lock, pooled};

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

/// Without a number of tasks, the units go out in at least so many.
const USUAL_TASKS: usize = 16;

/// Work in progress, until it is finished. It is locked only with the interpreter held.
struct Open<R>(Mutex<Option<R>>);

impl<R> Open<R> {
    fn take(&self) -> PyResult<R> {
        lock(&self.0).take().ok_or_else(|| PyRuntimeError::new_err("the study has ended"))
    }

    fn with<T>(&self, call: impl FnOnce(&mut R) -> PyResult<T>) -> PyResult<T> {
        let mut runner = self.take()?;
        let outcome = call(&mut runner);
        *lock(&self.0) = Some(runner);
        outcome
    }
}

#[pyclass(frozen, name = "Runner", module = "hedgefield._core")]
pub struct OpenRunner(Open<Runner>);

#[pymethods]
impl OpenRunner {
    #[new]
    fn new(py: Python, recipe: Recipe, out: PathBuf, fresh: bool, conditions: Conditions) -> PyResult<Self> {
        let runner = conditions
            .run(py, |front| Runner::open(recipe.settings()?, &out, None, fresh, front.observer))?;
        Ok(Self(Open(Mutex::new(Some(runner)))))
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.0.with(|runner| Ok(spelt(&runner.warnings)))
    }

    /// The unfinished units, in up to so many shares; by default, at least one for each setting.
    fn tasks(&self, shares: Option<usize>) -> PyResult<Vec<Units>> {
        self.0.with(|Runner { checkpoint, .. }| {
            let shares = shares
                .unwrap_or(checkpoint.manifest().settings().len().max(USUAL_TASKS))
                .min(checkpoint.manifest().count());
            Ok(Shard::all(shares)
                .map(|shard| checkpoint.pending(shard))
                .filter(|units| !units.is_empty())
                .collect())
        })
    }

    /// Stores what `work_apart` returned.
    fn record(&self, py: Python, results: &[u8]) -> PyResult<()> {
        self.0.with(|runner| {
            py.detach(|| runner.checkpoint.record(checkpoint::unpack(results)?)).map_err(exception)
        })
    }

    /// Lets go of the folder.
    fn close(&self) {
        _ = self.0.take();
    }

    /// Does the units that are left, and writes the study.
    fn finish(&self, py: Python, figures: Vec<String>, conditions: Conditions) -> PyResult<Reply> {
        let figures: Result<Vec<_>, _> = figures.iter().map(|name| name.parse()).collect();
        let figures = figures.map_err(|why: String| exception(Failure::usage(why)))?;
        let runner = self.0.take()?;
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

#[pyclass(frozen, name = "Search", module = "hedgefield._core")]
pub struct OpenSearch(Open<Search>);

#[pymethods]
impl OpenSearch {
    /// `request` is a `SearchRequest`, as JSON.
    #[new]
    fn new(py: Python, model: &Model, request: &str, out: PathBuf, fresh: bool) -> PyResult<Self> {
        let (request, folder) = (from_json(request)?, SearchFolder { out: Some(out), fresh });
        pooled(py, || Search::open(&model.0, &request, &folder))
            .map(|search| Self(Open(Mutex::new(Some(search)))))
    }

    /// The unfinished units of this round, in up to so many shares. There are none once the search is over.
    fn tasks(&self, py: Python, shares: Option<usize>) -> PyResult<Vec<Vec<Unit>>> {
        let units = self.0.with(|search| pooled(py, || search.pending(&hedgefield::Silent)))?;
        Ok(units.chunks(units.len().div_ceil(shares.unwrap_or(USUAL_TASKS)).max(1)).map(Vec::from).collect())
    }

    /// Stores what `search_apart` returned.
    fn record(&self, py: Python, results: &[u8]) -> PyResult<()> {
        self.0.with(|search| py.detach(|| search.record(results)).map_err(exception))
    }

    /// Lets go of the folder.
    fn close(&self) {
        _ = self.0.take();
    }

    /// Does the units that are left, and writes the files.
    fn finish(&self, py: Python, conditions: Conditions) -> PyResult<Reply> {
        let search = self.0.take()?;
        let answer = conditions.run(py, |front| search.finish(front))?;
        Ok(Reply::new(
            if matches!(answer.result, SearchResult::Tune(_)) { "TuneResult" } else { "FrontierResult" },
            answer,
        ))
    }
}

/// Does one of a search's tasks.
#[pyfunction]
pub fn search_apart(
    py: Python,
    model: &Model,
    request: &str,
    units: Vec<Unit>,
    conditions: Conditions,
) -> PyResult<Vec<u8>> {
    let request = from_json(request)?;
    conditions.run(py, |front| search::work_apart(&model.0, &request, &units, front.observer))
}
