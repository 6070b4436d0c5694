//! Anything that decides: a constant policy, a rule, a user's function or a plan.
//!
//! The simulator asks a [`Controller`] for decisions, and may ask a [`ValueFunction`] what follows them.
//! It knows nothing else of either.

mod act;
mod checked;
mod constant;
mod enforce;
mod limits;
mod mixture;
mod named;
#[cfg(test)]
mod tests;

pub use act::act_many;
pub(crate) use checked::Checked;
pub(crate) use constant::Constants;
pub(crate) use enforce::Enforcer;
pub(crate) use limits::{Gaps, LIMIT_SLACK, Slopes};
pub use named::Named;

use crate::error::Result;
use crate::population::{Batch, Model};

/// What a controller knows besides the batch.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// For each case, the place of its latest shock among the shock's values.
    pub lasts: &'a [usize],
    /// For each case, which of the controller's [variants](Controller::variants) is to decide.
    pub variants: &'a [usize],
}

/// Decides for many populations at once.
///
/// It is called from several threads, and must give each case a decision that depends on that case alone.
pub trait Controller: Sync {
    /// Reads the step and the situation of every case in `batch`, and writes its decision there.
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()>;

    /// Its own estimate of what follows, if it has one.
    fn value_function(&self) -> Option<&dyn ValueFunction> {
        None
    }

    /// Says how a model differs from the one that it was made for, if it cannot decide there.
    fn check_fits(&self, _model: &Model) -> Result<(), String> {
        Ok(())
    }

    /// The number of controllers that this one stands for. All are simulated together, on the same shocks.
    fn variants(&self) -> usize {
        1
    }

    /// How many policies a decision at this population tries on the model. It sets the default number of paths.
    fn work(&self, _shares: &[f64]) -> usize {
        1
    }

    /// Whether each call has a large fixed cost, as one into an interpreter has. It then gets larger batches.
    fn is_costly(&self) -> bool {
        false
    }

    /// Whether it reads something that a plan for its model may not see. It is then no rival to a plan.
    fn sees_hidden(&self) -> bool {
        false
    }

    /// Whether a population is unlike any that the controller was made from.
    fn extrapolates(&self, _shares: &[f64]) -> bool {
        false
    }
}

/// An estimate of all the rewards that follow a population. The adversary picks its law by it, and the
/// simulator uses it as a control variate, so a poor estimate weakens the one and adds noise to the other.
pub trait ValueFunction: Sync {
    /// Writes the value of each of some situations, given as one column for each entry, just before `step` and
    /// just after the shock `last`. A constant may be added to all the values of one step.
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]);
}
