//! The long-run average: each state's gain g, with relative values h, from
//!
//! ```text
//! g = max min E g(next),    g + h = max min E[reward + h(next)] among the choices and laws that attain the first
//! ```
//!
//! For any h, every state's gain lies between the least and the greatest of T h - h (Odoni). Where the
//! gain differs between states, the residual of the second equation bounds its error in the same way.

mod chain;
mod improve;
mod newton;
mod policy_iteration;
#[cfg(test)]
mod tests;
pub(super) mod value_iteration;

pub(crate) use improve::PRIORITY;

use super::{Plan, Sweeper};
use crate::error::Result;
use crate::options::SolveOptions;

/// Newton steps if they reach the tolerance, and otherwise the multichain method.
pub(super) fn solve(mut sweeper: Sweeper, options: &SolveOptions) -> Result<Plan> {
    if let Some((gain, error_bound, converged)) = newton::solve(&mut sweeper, options)? {
        return Ok(sweeper.into_plan(Some(gain), error_bound, converged));
    }
    let Sweeper { game, given, observer, sweeps: spent, .. } = sweeper;
    drop(sweeper);
    let options = SolveOptions { max_sweeps: options.max_sweeps - spent, ..*options };
    let plan = policy_iteration::solve(game, given, &options, observer)?;
    Ok(Plan { sweeps: spent + plan.sweeps, ..plan })
}

/// The default tolerance for rewards of a typical and a largest size, given the rounding in a sweep.
fn usual_tolerance(typical: f64, largest: f64, rounding: f64) -> f64 {
    let tolerance = super::scale::TOLERANCE;
    (tolerance * typical.min(1.0)).max(200.0 * rounding).min(tolerance * largest)
}
