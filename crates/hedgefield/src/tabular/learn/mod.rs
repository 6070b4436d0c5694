//! Robust Q-learning: Algorithm 1 of Laurière, Neufeld and Park (arXiv 2606.20356).
//!
//! With `o_j = reward_j + discount * V(next_j)`, a shock `e` drawn from the reference law and `λ` the
//! maximiser of the worst case's dual at `o`, one update is
//!
//! ```text
//! Q += step * (min_j (o_j + λ c(e, j)) - λ radius^q - Q)
//! ```
//!
//! In an ordinary MDP the target is that of one drawn successor, as in Watkins's Q-learning.
//!
//! A [`Rule`] moves Q, with steps from [`StepSizes`], either in [`passes`] over all pairs or along a
//! [`trajectory`]. Both give [`RunGroup`], which [`Learner`] and the average criterion's learner drive. Each
//! operation rounds one way, so a run gives the same bits in any batch, on any thread and with any
//! instruction set.

mod aliases;
mod arrays;
mod effort;
mod learner;
pub(crate) mod passes;
mod quality;
mod random;
mod rule;
mod runs;
mod sampler;
#[cfg(test)]
mod tests;
pub(crate) mod trajectory;

pub(crate) use aliases::Aliases;
pub use arrays::Tabulation;
pub(crate) use arrays::q_values;
pub use effort::Effort;
pub(crate) use effort::{MOST_WORK, checkpoints_up_to, curve_up_to, nature_work, update_work, updates_for};
pub(crate) use learner::{Learner, Replay, Run, discounted_algorithm};
pub(crate) use quality::{Examined, Examiner};
pub use quality::{Quality, RealValue, Stop};
pub(crate) use random::{Random, happens, pick};
pub(crate) use rule::{Algorithm, Rule, RunGroup, StepSizes, delayed_step};
pub use runs::{CurvePoint, LearnedRun, QLearning};
pub use sampler::{Sample, Sampler};
pub(crate) use sampler::{ShockSampler, Source, TableSampler, distance, extremes, first_highest};
