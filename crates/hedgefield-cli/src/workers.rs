//! The threads that do a command's work.

use std::sync::Arc;

use hedgefield::{Error, Observer};
use hedgefield_model::Diagnostic;

use crate::failure::Failure;
use crate::progress;

/// The threads that do a job, and who watches them.
pub enum Workers {
    /// The command's own, with a progress bar, and stopped by a signal.
    Own(rayon::ThreadPool),
    /// The current pool, under a caller's observer.
    Lent(Arc<dyn Observer + Send>),
}

impl Workers {
    pub fn run<T: Send>(&self, call: impl FnOnce(&dyn Observer) -> T + Send) -> T {
        match self {
            Self::Own(pool) => progress::watch(|observer| pool.install(|| call(observer))),
            Self::Lent(observer) => call(&**observer),
        }
    }

    /// Runs one of the library's calls, and explains its error.
    pub fn compute<T: Send>(
        &self,
        call: impl FnOnce(&dyn Observer) -> hedgefield::Result<T> + Send,
        explain: impl FnOnce(Error) -> Diagnostic,
    ) -> Result<T, Failure> {
        self.run(call).map_err(|error| match error {
            Error::Interrupted => Failure::Interrupted,
            error => explain(error).into(),
        })
    }
}
