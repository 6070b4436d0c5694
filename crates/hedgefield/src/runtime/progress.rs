//! How a caller watches a long run, and stops it.

use crate::error::{Error, Result};

/// Watches a run. It is called from several threads, so every method must be quick.
pub trait Observer: Sync {
    /// A stage begins, with so many units of work if that is known.
    fn begin(&self, _stage: &str, _work: Option<u64>) {}

    /// So many more units of the current stage are done.
    fn advance(&self, _work: u64) {}

    /// Whether to stop. The run then ends with [`Error::Interrupted`].
    fn cancelled(&self) -> bool {
        false
    }

    /// Whether to show it [`Self::checkpoint`], which costs a copy of Q each time.
    fn wants_checkpoints(&self) -> bool {
        false
    }

    /// The run of Q-learning with this seed has made so many updates.
    fn checkpoint(&self, _seed: u64, _updates: u64, _q: &QValues) {}
}

/// A learner's Q. A *pair* is a state of its table with one choice there: an MDP's action, or a grid's policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QValues {
    /// Each pair's state. They never fall.
    pub states: Vec<u32>,
    /// The number of each pair's choice.
    pub choices: Vec<u32>,
    /// Each pair's Q in the model's own terms, step after step under a horizon.
    pub values: Vec<f64>,
    /// The updates of each of those. With none, Q still has its initial value.
    pub visits: Vec<u64>,
    /// For each state, step after step, the choice that is greedy in Q.
    pub greedy: Vec<u32>,
}

/// An observer that shows nothing and never stops a run.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Observer for Silent {}

/// Passes on a request to stop but no progress, for work inside a stage that counts other things.
pub struct Quiet<'a>(pub &'a dyn Observer);

impl Observer for Quiet<'_> {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}

impl dyn Observer + '_ {
    /// Reports work, and fails if the caller has asked to stop.
    pub(crate) fn tick(&self, work: u64) -> Result<()> {
        self.advance(work);
        if self.cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
