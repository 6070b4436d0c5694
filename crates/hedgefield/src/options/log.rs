//! The rows that `learn.log` names, once they are read.

/// What happened, row by row in the order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// The rows of one episode stand together.
    pub rows: Vec<LogRow>,
}

/// One step of a [`Log`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogRow {
    /// Its line in a file, for messages.
    pub line: u64,
    /// The share in each state.
    pub shares: Vec<f64>,
    /// Entry `state * actions + action` is that action's share in that state. Empty if it is not known.
    pub policy: Vec<f64>,
    /// The shock that came after the policy. Empty if it is not known.
    pub shock: Vec<f64>,
    /// Whether the row before is one step earlier in the same episode.
    pub follows: bool,
}
