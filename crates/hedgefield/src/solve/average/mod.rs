//! The long-run average: each state's gain g, with relative values h, from
//!
//! ```text
//! g = max min E g(next),    g + h = max min E[reward + h(next)] among the choices and laws that attain the first
//! ```
//!
//! For any h, every state's gain lies between the least and the greatest of T h - h (Odoni). Where the
//! gain differs between states, the residual of the second equation bounds its error in the same way.

mod chain;
mod policy_iteration;
mod sweep;
#[cfg(test)]
mod tests;
mod value_iteration;

use super::{Game, Plan, Start};
use crate::error::Result;
use crate::options::{SolveMethod, SolveOptions};
use crate::progress::Observer;

pub(super) fn solve_average(
    game: Game,
    start: Start,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    match options.method {
        SolveMethod::PolicyIteration => policy_iteration::solve(game, start, options, observer),
        method => value_iteration::solve(game, method == SolveMethod::Ssp, start, options, observer),
    }
}

/// The default tolerance for rewards of a typical and a largest size, given the rounding in a sweep.
fn usual_tolerance(typical: f64, largest: f64, rounding: f64) -> f64 {
    let tolerance = super::scale::TOLERANCE;
    (tolerance * typical.min(1.0)).max(200.0 * rounding).min(tolerance * largest)
}
