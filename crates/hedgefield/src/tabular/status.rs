//! How a policy's values were found, for either kind of model.

/// How a policy's values were found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// No value is further than this from the grid's exact one.
    pub error_bound: f64,
    /// Whether the exact planner reached its tolerance.
    pub converged: bool,
    /// The exact planner's sweeps over the table.
    pub sweeps: u64,
    /// The run that the values come from, if they were learned.
    pub learned: Option<Learned>,
}

/// A run of Q-learning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Learned {
    /// Its seed.
    pub seed: u64,
    /// Its single-pair updates.
    pub updates: u64,
}
