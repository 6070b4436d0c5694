//! Q-learning for the long-run average (Abounadi, Bertsekas and Borkar 2001; Haque and Borkar, arXiv 2206.03328).
//!
//! With a sampled reward `r` and next state `j`, `V = max Q`, and a reference state `i0`:
//!
//! ```text
//! SSP:  Q += a (r + [j != i0] V(j) - gain - Q),    gain += b V(i0),  b / a -> 0
//! RVI:  Q += a (r + V(j) - gain - Q),              gain = first gain + the mean change in Q
//! ```
//!
//! A pilot run settles the defaults, and each learned gain gets intervals that hold whatever the learner did.

mod assumption;
mod concentration;
mod guarantees;
mod interval;
mod learner;
mod live;
mod live_discounted;
mod pilot;
mod recurrence;
mod results;
mod rule;
mod runs;
mod steps;
#[cfg(test)]
mod tests;
mod until_good;

use crate::tabular::learn::Source;
pub use crate::tabular::learn::{Sample, Sampler};
pub use guarantees::{Concentration, Contraction, ShortestPath};
pub(crate) use interval::bernstein_margin;
pub use interval::{Certificate, sampled_certificate};
pub use learner::GainLearner;
pub use live::{Environment, LiveLearning, Move, learn_live};
pub use live_discounted::{DiscountedLiveLearning, learn_live_discounted};
pub use recurrence::Chooser;
pub use results::{Estimate, GainLearning, GainRun};
pub(crate) use runs::{GainTask, one_gain};
pub use steps::{Scales, Steps};
