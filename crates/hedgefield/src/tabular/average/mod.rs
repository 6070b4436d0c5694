//! Q-learning for the long-run average (Abounadi, Bertsekas and Borkar 2001; Haque and Borkar, arXiv 2206.03328).
//!
//! With a sampled reward `r` and next state `j`, `V = max Q`, and a reference state `i0`:
//!
//! ```text
//! SSP:  Q += a (r + [j != i0] V(j) - gain - Q),    gain += b V(i0),  b / a -> 0
//! RVI:  Q += a (r + V(j) - gain - Q),              gain = first gain + the mean change in Q
//! ```
//!
//! [`Mdp::learn_average`](crate::tabular::mdp::Mdp::learn_average) and [`learn`] run them on a model, and give each
//! learned gain intervals that hold. A [`GainLearner`] takes transitions one at a time from anywhere,
//! and [`learn_live`] drives one on a system that has no model.

mod assumption;
mod concentration;
mod guarantees;
mod interval;
mod learner;
mod live;
mod models;
mod packed;
mod passes;
mod recurrence;
mod results;
mod runs;
mod steps;
mod survey;
#[cfg(test)]
mod tests;
mod trajectory;

use crate::tabular::learn::Source;
pub use crate::tabular::learn::{Sample, Sampler};
pub use guarantees::{Concentration, Contraction, ShortestPath};
pub(crate) use interval::bernstein_margin;
pub use interval::{Certificate, sampled_certificate};
pub use learner::GainLearner;
pub use live::{Environment, LiveLearning, Move, learn_live};
pub(crate) use models::rows_to_learn;
pub use models::{PopulationLearning, learn};
pub use recurrence::Chooser;
pub use results::{Estimate, GainLearning, GainRun};
pub(crate) use runs::{Task, one_gain};
pub use steps::{Scales, Steps};
