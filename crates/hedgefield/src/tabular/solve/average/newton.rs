//! Newton steps on g + h = T h, which are quick where all states share one gain and the chains mix.
//!
//! Each step solves a chain that leaks a little, so that its closed classes need not be known. Only the
//! span of T h - h says when to stop, and that bounds the gain's error however h was found.
//!
//! The multichain method could do without them, but is 3 times slower on a Garnet MDP of 100,000 states.

use super::usual_tolerance;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::tabular::solve::linear::System;
use crate::tabular::solve::scale::{TIE, ValueScale, newton_accuracy, range, ulps};
use crate::tabular::solve::{Game, Sweeper};
use crate::tabular::table::Scan;

/// What the chain loses in a step. A round leaves about this share of the error, times the steps that it takes to mix.
const LEAK: f64 = 1e-7;

/// How many rounds in all may fail to halve the span.
const PATIENCE: u32 = 5;

/// How many states show the size of the rewards.
const SAMPLE: usize = 16;

/// The gain, a bound on its error and whether that meets the tolerance, unless these steps can't reach it.
pub(super) fn solve(sweeper: &mut Sweeper, options: &SolveOptions) -> Result<Option<(f64, f64, bool)>> {
    let game = sweeper.game;
    if !game.ball.is_exact() {
        return Ok(None);
    }
    let (rewards, mut system) = (rewards(game)?, System::of(game, 1.0 - LEAK));
    let (mut lowest, mut setbacks, mut rounding) = (f64::INFINITY, 0, 0.0);
    while setbacks < PATIENCE {
        sweeper.tie = (TIE * rewards.typical.min(rewards.span)).max(8.0 * rounding);
        let magnitude = sweeper.sweep(Some(&mut system.matrix))?.magnitude;
        let (mut change, last) = (sweeper.changes(), sweeper.sweeps >= options.max_sweeps);
        let (least, most) = range(&change);
        let (gain, residual) = (least.midpoint(most), (most - least) / 2.0);
        rounding = ulps(game.table.shape()) * magnitude;
        let tolerance =
            options.tolerance.unwrap_or(usual_tolerance(rewards.typical, rewards.largest, rounding));
        let goal = (0.01 * TIE * rewards.typical).min(0.05 * tolerance).max(4.0 * rounding);
        let error_bound = residual + rounding;
        let converged = error_bound <= tolerance;
        // Where the values dwarf the rewards, the multichain method keeps more digits.
        let settled = converged && residual <= goal;
        if settled && rounding > TIE * rewards.largest && !last {
            break;
        } else if settled || last {
            return Ok(Some((gain, error_bound, converged)));
        }
        setbacks += u32::from(residual >= 0.5 * lowest);
        lowest = lowest.min(residual);

        change.iter_mut().for_each(|change| *change -= gain);
        let accuracy = newton_accuracy(residual, magnitude, goal);
        if game.mdp_rows().is_none() {
            system.solve(None, &mut change, accuracy, sweeper.observer)?;
        } else if !system.solve_if_mixing(&mut change, accuracy) {
            // Such an MDP's first policies are far from the best, and the multichain method has a better start.
            break;
        }
        // The values share an arbitrary constant, and small ones round less.
        let most = range(&change).1;
        change.iter_mut().for_each(|change| *change -= most);
        sweeper.advance(&change, rounding);
        let top = range(&sweeper.values).1;
        sweeper.values.iter_mut().for_each(|value| *value -= top);
    }
    Ok(None)
}

/// The size of the best rewards of some states.
fn rewards(game: Game) -> Result<ValueScale> {
    let (states, mut rewards) = (game.table.shape().states, Vec::new());
    for state in (0..states).step_by((states / SAMPLE) | 1) {
        let scan = Scan::rewards(state..state + 1);
        game.table.scan(&scan, &mut |_, pairs| {
            rewards.extend((0..pairs.shocks).map(|shock| range(pairs.outcomes(shock)).1));
        })?;
    }
    Ok(ValueScale::of(&rewards, 1.0))
}
