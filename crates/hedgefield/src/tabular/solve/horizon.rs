//! Backward induction: V(t) = T V(t + 1), from the final values, or from 0. Only rounding makes an error.

use super::scale::{ValueScale, ulps};
use super::{Plan, Sweeper};
use crate::error::Result;
use crate::options::SolveOptions;

pub(super) fn solve(mut sweeper: Sweeper, options: &SolveOptions) -> Result<Plan> {
    let (shape, criterion) = (sweeper.game.table.shape(), sweeper.game.criterion);
    let (states, steps, ulps) = (shape.states, criterion.stages(), ulps(shape));
    let (mut values, mut choices, mut error_bound) =
        (vec![0.0; steps * states], vec![0; steps * states], 0.0_f64);
    // The last step has no later values to take a scale from, so a first sweep finds its own.
    sweeper.enter_stage(steps - 1);
    sweeper.sweep(None)?;
    let mut scale = ValueScale::of(&sweeper.changes(), 1.0);
    for step in (0..steps).rev() {
        sweeper.enter_stage(step);
        sweeper.tie = scale.tie(ulps);
        let rounding = ulps * sweeper.sweep(None)?.magnitude;
        error_bound = error_bound.max(criterion.discount() * error_bound + rounding);
        sweeper.advance(&sweeper.changes(), rounding);
        sweeper.accept();
        values[step * states..][..states].copy_from_slice(&sweeper.values);
        choices[step * states..]
            .iter_mut()
            .zip(&sweeper.backups)
            .for_each(|(choice, own)| *choice = own.first_tied);
        scale = ValueScale::of(&sweeper.values, 1.0 / (steps - step) as f64);
    }
    let converged = options.tolerance.is_none_or(|tolerance| error_bound <= tolerance);
    Ok(Plan { values, choices, ..sweeper.into_plan(None, error_bound, converged) })
}
