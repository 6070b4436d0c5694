//! What was learned about a gain.

use serde::Serialize;

use super::{Chooser, Steps};
use crate::options::Schedule;
use crate::tabular::learn::Effort;
use crate::tabular::status::Learned;

/// What one method learned. Every gain is in the model's own terms (reward or cost), and is the table's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GainLearning {
    /// The method, its reference state and its steps.
    pub steps: Steps,
    /// What chose the reference state.
    pub reference_chosen_by: Chooser,
    /// If the exact policy leaves the reference for good, a state that it keeps visiting.
    pub better_reference_state: Option<usize>,
    /// The order of the updates.
    pub schedule: Schedule,
    /// Along a trajectory, the chance of a random action.
    pub exploration: f64,
    /// Along a trajectory, the chance at each step of a jump to a random pair.
    pub restart: f64,
    /// How long each run was.
    pub effort: Effort,
    /// The exact gain, which the errors are measured from. All of those are NaN if `learn.exact` is false.
    pub exact_gain: f64,
    /// A bound on the error of `exact_gain`.
    pub error_bound: f64,
    /// Whether the exact planner reached its tolerance.
    pub converged: bool,
    /// Whether `solve.max_sweeps` is what stopped it short.
    pub ran_out_of_sweeps: bool,
    /// The chance with which each `sampled_interval` holds.
    pub confidence: f64,
    /// The numbers of updates, rising, at which each run's `history` was taken.
    pub checkpoints: Vec<u64>,
    /// The runs, by seed.
    pub runs: Vec<GainRun>,
}

impl GainLearning {
    /// What the first run's policy comes from.
    pub(crate) fn learned(&self) -> Learned {
        Learned { seed: self.runs[0].seed, updates: self.effort.updates }
    }

    /// Adds later seeds' runs to those so far, method by method.
    pub(crate) fn join(so_far: &mut Vec<Self>, later: Vec<Self>) {
        if so_far.is_empty() {
            *so_far = later;
        } else {
            so_far.iter_mut().zip(later).for_each(|(learning, later)| learning.runs.extend(later.runs));
        }
    }
}

/// One run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GainRun {
    /// Its seed.
    pub seed: u64,
    /// Its estimate at each checkpoint.
    pub history: Vec<Estimate>,
    /// An interval from fresh samples alone, which holds the learned gain and, by chance, the exact one.
    pub sampled_interval: [f64; 2],
    /// The learned policy earns at least this in the long run, or costs at most this, from every state.
    pub policy_gain: f64,
    /// The learned policy.
    pub actions: Vec<u32>,
    /// The learned relative values. Only the first run keeps them.
    pub relative_values: Vec<f64>,
}

/// A learned gain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The gain.
    pub gain: f64,
    /// Its distance from the exact gain.
    pub error: f64,
    /// An interval that is certain to hold both, from the model and the learned Q.
    pub interval: [f64; 2],
}

impl Estimate {
    /// The most that the interval allows the error to be.
    pub fn bound(&self) -> f64 {
        (self.gain - self.interval[0]).max(self.interval[1] - self.gain)
    }
}

impl GainRun {
    /// Its final estimate.
    pub fn last(&self) -> Estimate {
        *self.history.last().expect("a run has a checkpoint")
    }
}
