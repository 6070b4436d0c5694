//! Two value iterations for problems with one gain.
//!
//! Relative value iteration moves h part of the way to T h - g; the damping makes it converge on
//! periodic chains. Bertsekas's method (1998) treats a reference state as the end of a shortest-path
//! problem with reward r - g, and moves g until that state's own value is 0.

use super::usual_tolerance;
use crate::error::Result;
use crate::options::{SolveMethod, SolveOptions};
use crate::tabular::solve::scale::{TIE, range, ulps};
use crate::tabular::solve::{Game, Plan, Sweeper};
use crate::tabular::table::Scan;

/// How far each step of relative value iteration goes.
const DAMPING: f64 = 0.8;

/// The steps that show which state is the busiest. A near miss only slows the iteration.
const OCCUPANCY_STEPS: usize = 100;

pub(in crate::tabular::solve) fn solve(mut sweeper: Sweeper, options: &SolveOptions) -> Result<Plan> {
    let (ulps, shortest_path) = (ulps(sweeper.game.table.shape()), options.method == SolveMethod::Ssp);
    let reference = if shortest_path { busiest(sweeper.game)? } else { 0 };
    let (mut first_magnitude, mut gain, mut pace, mut last_excess) = (None, 0.0, 1.0, 0.0);
    loop {
        sweeper.tie = TIE * first_magnitude.unwrap_or(0.0);
        let magnitude = sweeper.sweep(None)?.magnitude;
        let (mut changes, size) = (sweeper.changes(), *first_magnitude.get_or_insert(magnitude));
        let ((least, most), rounding) = (range(&changes), ulps * magnitude);
        let error_bound = (most - least) / 2.0 + rounding;
        let converged = error_bound <= options.tolerance.unwrap_or(usual_tolerance(size, size, rounding));
        if converged && sweeper.sweeps > 1 || sweeper.sweeps >= options.max_sweeps {
            return Ok(sweeper.into_plan(Some(least.midpoint(most)), error_bound, converged));
        }
        if shortest_path {
            gain = f64::clamp(gain, least, most);
            let excess = changes[reference] - gain;
            changes.iter_mut().for_each(|change| *change = DAMPING * (*change - gain));
            changes[reference] = 0.0;
            // Each overshoot slows the gain down, as Bertsekas suggests.
            pace += f64::from(excess * last_excess < 0.0);
            (gain, last_excess) = (gain + excess / pace, excess);
        } else {
            let own = changes[reference];
            changes.iter_mut().for_each(|change| *change = DAMPING * (*change - own));
        }
        sweeper.advance(&changes, rounding);
    }
}

/// The state most often reached under random choices, by a few steps from an even spread.
fn busiest(game: Game) -> Result<usize> {
    let states = game.table.shape().states;
    let mut masses = vec![1.0; states];
    for _ in 0..OCCUPANCY_STEPS {
        let before = masses.clone();
        game.table.scan(&Scan::rewards(0..states), &mut |state, pairs| {
            for (shock, chance) in game.ball.at(state).law().iter().enumerate() {
                let share = before[state] * chance / pairs.count as f64;
                (0..pairs.count).for_each(|pair| {
                    pairs.for_each_entry(pair, shock, |to, weight| masses[to as usize] += share * weight)
                });
            }
        })?;
    }
    Ok((0..states).rev().max_by(|&a, &b| masses[a].total_cmp(&masses[b])).unwrap_or(0))
}
