//! The whole study: plan and learn for each radius, then evaluate under drifting laws.

use crate::population::Sense;

/// A study's results. Every value is the grid's, in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// The drifts under which each policy was evaluated.
    pub drifts: Vec<f64>,
    /// The numbers of updates, rising, at which each run's error was taken. Empty without learning.
    pub checkpoints: Vec<u64>,
    /// The w in the theorem's rate, sqrt(log T / T^w): the step exponent, or 1 for the default step.
    pub rate_exponent: f64,
    /// One entry for each radius, in the order asked for.
    pub radii: Vec<RadiusStudy>,
}

/// The part of a [`Study`] for one radius.
#[derive(Clone, Debug, PartialEq)]
pub struct RadiusStudy {
    /// The radius planned for.
    pub radius: f64,
    /// The exact robust value.
    pub value: f64,
    /// A bound on the error of `value` and of every profile entry.
    pub error_bound: f64,
    /// Whether the planner reached its tolerance.
    pub converged: bool,
    /// The exact policy's value under each drift.
    pub profile: Vec<f64>,
    /// The learning runs.
    pub runs: Vec<StudyRun>,
}

/// One learning run in a [`Study`].
#[derive(Clone, Debug, PartialEq)]
pub struct StudyRun {
    /// The run's seed.
    pub seed: u64,
    /// The learned policy's value under each drift.
    pub profile: Vec<f64>,
    /// The sup-norm distance to the exact Q at each checkpoint.
    pub errors: Vec<f64>,
}
