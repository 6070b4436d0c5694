//! Newton steps on g + h = T h, which are quick where all states share one gain and the chains mix.
//!
//! Each step solves a chain that leaks a little, so that its closed classes need not be known. Only the
//! spread of T h - h says when to stop, and that bounds the gain's error however h was found.

use super::usual_tolerance;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::runtime::progress::Observer;
use crate::tabular::solve::linear::System;
use crate::tabular::solve::scale::{Scale, TIE, range, ulps};
use crate::tabular::solve::sweep::{Decision, Sweeper, Task};
use crate::tabular::solve::{Game, Plan, Start};
use crate::tabular::table::Scan;

/// What the chain loses in a step. A round leaves about this share of the error, times the steps that it takes to mix.
const LEAK: f64 = 1e-7;

/// How many rounds in all may fail to halve the spread.
const PATIENCE: u32 = 5;

/// How many states show the size of the rewards.
const SAMPLE: usize = 16;

/// The plan or, if these steps don't reach one, the sweeps that they took.
pub(super) fn solve(
    game: Game,
    start: Start,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<std::result::Result<Plan, u64>> {
    let shape = game.table.shape();
    let mut values = start.values.unwrap_or_else(|| vec![0.0; shape.states]);
    let mut decisions = Decision::all(shape.states, start.choices);
    let (mut sweeper, mut system) = (Sweeper::new(game, 1.0 - LEAK), System::of(game));
    let (rewards, mut lowest, mut setbacks) = (rewards(game)?, f64::INFINITY, 0);
    let (mut sweeps, mut rounding) = (0, 0.0);
    while setbacks < PATIENCE {
        let tie = (TIE * rewards.typical.min(rewards.spread)).max(8.0 * rounding);
        let task = Task { tie, hold: false };
        let summary = sweeper.sweep(task, &values, &mut decisions, Some(&mut system.matrix), observer)?;
        sweeps += 1;
        observer.tick(1)?;
        let mut change: Vec<f64> = decisions.iter().zip(&values).map(|(new, old)| new.value - old).collect();
        let (least, most) = range(&change);
        let (gain, residual) = (least.midpoint(most), (most - least) / 2.0);
        rounding = ulps(shape) * summary.magnitude;
        let tolerance =
            options.tolerance.unwrap_or(usual_tolerance(rewards.typical, rewards.largest, rounding));
        let goal = (0.01 * TIE * rewards.typical).min(0.05 * tolerance).max(4.0 * rounding);
        let error_bound = residual + rounding;
        let converged = error_bound <= tolerance;
        // Where the values dwarf the rewards, the multichain method keeps more digits.
        let settled = converged && residual <= goal;
        if settled && rounding > TIE * rewards.largest && sweeps < options.max_sweeps {
            break;
        }
        if settled || sweeps >= options.max_sweeps {
            let (gains, choices) =
                (vec![gain; shape.states], decisions.iter().map(|d| d.first_tied).collect());
            return Ok(Ok(Plan::new((values, gains, choices), error_bound, converged, sweeps, tie)));
        }
        setbacks += u32::from(residual >= 0.5 * lowest);
        lowest = lowest.min(residual);

        change.iter_mut().for_each(|change| *change -= gain);
        let share = (residual / summary.magnitude).clamp(1e-7, 1e-3);
        let accuracy = (share * residual).max(0.1 * goal);
        if game.plain_rows().is_none() {
            system.solve(None, &mut change, accuracy, observer)?;
        } else if !system.solve_if_mixing(&mut change, accuracy) {
            // Such an MDP's first policies are far from the best, and the multichain method has a better start.
            break;
        }
        let (least, most) = range(&change);
        for ((value, change), decision) in values.iter_mut().zip(&change).zip(&mut decisions) {
            *value += change - most;
            decision.lead -= most - least + rounding;
        }
        // The values share an arbitrary constant, and small ones round less.
        let top = range(&values).1;
        values.iter_mut().for_each(|value| *value -= top);
    }
    Ok(Err(sweeps))
}

/// The size of the best rewards of some states.
fn rewards(game: Game) -> Result<Scale> {
    let (states, mut rewards) = (game.table.shape().states, Vec::new());
    for state in (0..states).step_by((states / SAMPLE) | 1) {
        let scan = Scan { states: state..state + 1, only: &[], values: &[], discount: 0.0 };
        game.table.scan(&scan, &mut |_, pairs| {
            rewards.extend((0..pairs.shocks).map(|shock| range(pairs.outcomes(shock)).1));
        })?;
    }
    Ok(Scale::of(&rewards, 1.0))
}
