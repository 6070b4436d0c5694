//! Calls into the library. A pool does the work while the calling thread, without the interpreter, waits;
//! now and then it looks for signals and shows progress.
//!
//! A pool's threads do not survive a fork, so work given to an inherited pool would wait for ever. Each process
//! therefore makes its own, and rayon's global pool, which cannot be made again, is never started.

use std::cell::OnceCell;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hedgefield::Observer;
use hedgefield_app::{Failure, Front};
use hedgefield_model::Spelling;
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::de::DeserializeOwned;

use crate::ModelError;

/// How often to look for Ctrl-C.
pub const POLL: Duration = Duration::from_millis(50);

/// How a call runs.
#[derive(Default, FromPyObject)]
pub struct Conditions {
    /// Left out, one for each core.
    threads: Option<NonZero<usize>>,
    /// Called with the stage, the work done and the work in all.
    progress: Option<Py<PyAny>>,
}

impl Conditions {
    /// Does `work` on a pool of its own. An exception from a callback or a signal handler wins over its result.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Front) -> Result<T, Failure> + Send,
    ) -> PyResult<T> {
        let crew = Crew::hire(self.threads)?;
        let (sender, receiver) = channel();
        let (pool, watch) = (&crew.pool, &crew.watch);
        let wait = move || {
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| {
                    _ = sender.send(work(Front { observer: &**watch, spelling: Spelling::Keywords }))
                });
                loop {
                    match receiver.recv_timeout(POLL) {
                        Err(RecvTimeoutError::Timeout) => Python::attach(|py| self.look(py, watch)),
                        ended => return ended.ok(),
                    }
                }
            })
        };
        let outcome = py.detach(|| match rayon::current_thread_index() {
            None => wait(),
            // A user's function made this call. A worker that waits for a scope takes other work from its own
            // pool, which may be another call of that function, and would then wait for itself.
            Some(_) => std::thread::scope(|scope| scope.spawn(wait).join())
                .unwrap_or_else(|panic| resume_unwind(panic)),
        });
        let raised = watch.rethrow();
        crew.dismiss();
        raised?;
        outcome.expect("a panic has left the scope by now").map_err(exception)
    }

    /// Passes any signal on to `watch`, and shows its progress.
    pub fn look(&self, py: Python, watch: &Watch) {
        let (stage, work) = lock(&watch.stage).clone();
        let show = |show: &Py<PyAny>| show.call1(py, (stage, watch.done.load(Relaxed), work)).map(drop);
        if let Err(error) = py.check_signals().and_then(|()| self.progress.as_ref().map_or(Ok(()), show)) {
            watch.raise(error);
        }
    }
}

/// Does `work` under the usual [`Conditions`]. Whatever might use rayon needs this, or [`Conditions::run`].
pub fn pooled<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Failure> + Send) -> PyResult<T> {
    Conditions::default().run(py, |_| work())
}

/// Uses up the one chance to start rayon's global pool, which only this extension's code can see. A call that
/// forgets [`pooled`] then fails in its first test, where it would have hung only in a user's forked worker.
pub fn close_global_pool() {
    let refuse = |_| Err(std::io::ErrorKind::Unsupported.into());
    _ = ThreadPoolBuilder::new().num_threads(1).spawn_handler(refuse).build_global();
}

/// Ends the call that this worker thread serves, with an exception from the user's code.
pub fn abort(error: PyErr) -> hedgefield::Error {
    SERVED.with(|watch| watch.get().expect("functions are called on a crew's threads").raise(error));
    hedgefield::Error::Interrupted
}

/// A failure as Python raises it.
pub fn exception(failure: impl Into<Failure>) -> PyErr {
    let failure = failure.into();
    let text = failure.message(Spelling::Keywords);
    match failure {
        Failure::Interrupted | Failure::Paused => PyKeyboardInterrupt::new_err(()),
        Failure::Write(error) => std::io::Error::new(error.source.kind(), text).into(),
        Failure::System(_) => PyOSError::new_err(text),
        _ => ModelError::new_err(text),
    }
}

/// Options from a JSON object, through the same types as a model file's.
pub fn from_json<T: DeserializeOwned>(object: &str) -> PyResult<T> {
    // By way of a value, so that a message has no line and column.
    let options = serde_json::from_str(object).and_then(serde_json::from_value);
    options.map_err(|error| ModelError::new_err(error.to_string()))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One call's progress, and the exception that ends it.
#[derive(Default)]
pub struct Watch {
    stage: Mutex<(String, Option<u64>)>,
    done: AtomicU64,
    stopped: AtomicBool,
    /// The first exception.
    raised: Mutex<Option<PyErr>>,
}

impl Watch {
    pub fn rethrow(&self) -> PyResult<()> {
        lock(&self.raised).take().map_or(Ok(()), Err)
    }

    pub fn raise(&self, error: PyErr) {
        if !self.stopped.swap(true, Relaxed) {
            *lock(&self.raised) = Some(error);
        }
    }
}

impl Observer for Watch {
    fn begin(&self, stage: &str, work: Option<u64>) {
        self.done.store(0, Relaxed);
        *lock(&self.stage) = (stage.into(), work);
    }

    fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}

thread_local! {
    /// On a crew's threads, its watch.
    static SERVED: OnceCell<Arc<Watch>> = const { OnceCell::new() };
}

/// The latest calls' crews, so that short calls start no threads. It is locked only with the interpreter held,
/// and so never across a fork.
static IDLE: Mutex<Vec<Crew>> = Mutex::new(Vec::new());

/// One crew to read a model, and one for a command on it that names its `threads`.
const MAX_IDLE: usize = 2;

/// Threads that serve one call at a time, so that a callback can make calls of its own.
struct Crew {
    pool: ThreadPool,
    watch: Arc<Watch>,
    threads: Option<NonZero<usize>>,
    process: u32,
}

impl Crew {
    fn hire(threads: Option<NonZero<usize>>) -> PyResult<Self> {
        let (process, mut idle) = (std::process::id(), lock(&IDLE));
        // After a fork their threads are gone, and their locks may be held.
        idle.extract_if(.., |crew| crew.process != process).for_each(std::mem::forget);
        if let Some(place) = idle.iter().position(|crew| crew.threads == threads) {
            return Ok(idle.remove(place));
        }
        let watch = Arc::<Watch>::default();
        let served = watch.clone();
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.map_or(0, NonZero::get))
            .start_handler(move |_| SERVED.with(|watch| _ = watch.set(served.clone())))
            .build()
            .map_err(|error| PyOSError::new_err(format!("{error}; lower `threads`")))?;
        Ok(Self { pool, watch, threads, process })
    }

    fn dismiss(self) {
        self.watch.begin("", None);
        self.watch.stopped.store(false, Relaxed);
        let mut idle = lock(&IDLE);
        idle.insert(0, self);
        idle.truncate(MAX_IDLE);
    }
}
