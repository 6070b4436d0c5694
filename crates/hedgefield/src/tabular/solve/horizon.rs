//! Backward induction: V(t) = T V(t + 1), from V(horizon) = 0. Only rounding makes an error.

use super::scale::{Scale, range, ulps};
use super::sweep::{Decision, Sweeper, Task};
use super::{Game, Plan};
use crate::error::Result;
use crate::options::SolveOptions;
use crate::runtime::progress::Observer;

pub(super) fn solve_horizon(
    game: Game,
    given: Option<&[u32]>,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    let (shape, steps, discount) = (game.table.shape(), game.criterion.stages(), game.criterion.discount());
    let (states, ulps) = (shape.states, ulps(shape));
    let (mut values, mut choices) = (vec![0.0; steps * states], vec![0; steps * states]);
    let (mut later, mut decisions) = (vec![0.0; states], vec![Decision::default(); states]);
    let (mut error_bound, mut tie) = (0.0_f64, 0.0);
    let mut sweeper = Sweeper::new(game, game.criterion.discount());
    for step in (0..steps).rev() {
        let stage = step * states..(step + 1) * states;
        if let Some(given) = given {
            decisions
                .iter_mut()
                .zip(&given[stage.clone()])
                .for_each(|(decision, &choice)| *decision = Decision::given(choice));
        }
        // The last step has no later values to take a scale from, so a first sweep finds its own.
        if step + 1 == steps {
            sweeper.sweep(Task { tie, hold: false }, &later, &mut decisions, None, observer)?;
            values[stage.clone()]
                .iter_mut()
                .zip(&decisions)
                .for_each(|(value, decision)| *value = decision.value);
        }
        let known = (step + 1).min(steps - 1);
        tie = Scale::of(&values[known * states..][..states], 1.0 / (steps - known) as f64).tie(ulps);
        let summary = sweeper.sweep(Task { tie, hold: false }, &later, &mut decisions, None, observer)?;
        observer.tick(1)?;
        let rounding = ulps * summary.magnitude;
        error_bound = error_bound.max(discount * error_bound + rounding);
        later.iter_mut().zip(&decisions).for_each(|(change, decision)| *change -= decision.value);
        let (least, most) = range(&later);
        for ((decision, later), choice) in
            decisions.iter_mut().zip(&mut later).zip(&mut choices[stage.clone()])
        {
            (*later, *choice) = (decision.value, decision.first_tied);
            decision.lead -= discount * (most - least) + rounding;
        }
        values[stage].copy_from_slice(&later);
    }
    let converged = options.tolerance.is_none_or(|tolerance| error_bound <= tolerance);
    Ok(Plan::new((values, Vec::new(), choices), error_bound, converged, steps as u64 + 1, tie))
}
