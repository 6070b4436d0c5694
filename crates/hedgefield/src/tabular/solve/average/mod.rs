//! The long-run average: each state's gain g, with relative values h, from
//!
//! ```text
//! g = max min E g(next),    g + h = max min E[reward + h(next)] among the choices and laws that attain the first
//! ```
//!
//! For any h, every state's gain lies between the least and the greatest of T h - h (Odoni). Where the
//! gain differs between states, the residual of the second equation bounds its error in the same way.

mod chain;
mod newton;
mod policy_iteration;
mod sweep;
#[cfg(test)]
mod tests;
mod value_iteration;

use super::{Game, Plan, Start};
use crate::error::Result;
use crate::options::{SolveMethod, SolveOptions};
use crate::runtime::progress::Observer;

pub(super) fn solve_average(
    game: Game,
    start: Start,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    if options.method != SolveMethod::PolicyIteration {
        return value_iteration::solve(game, options.method == SolveMethod::Ssp, start, options, observer);
    }
    let choices = start.choices;
    let quick = if game.ball.is_exact() { newton::solve(game, start, options, observer)? } else { Err(0) };
    quick.or_else(|spent| {
        let options = SolveOptions { max_sweeps: options.max_sweeps - spent, ..*options };
        let plan = policy_iteration::solve(game, choices, &options, observer)?;
        Ok(Plan { sweeps: spent + plan.sweeps, ..plan })
    })
}

/// The default tolerance for rewards of a typical and a largest size, given the rounding in a sweep.
fn usual_tolerance(typical: f64, largest: f64, rounding: f64) -> f64 {
    let tolerance = super::scale::TOLERANCE;
    (tolerance * typical.min(1.0)).max(200.0 * rounding).min(tolerance * largest)
}
