//! Two value iterations for problems with one gain.
//!
//! Relative value iteration moves h part of the way to T h - g; the damping makes it converge on
//! periodic chains. Bertsekas's method (1998) treats a reference state as the end of a shortest-path
//! problem with reward r - g, and moves g until that state's own value is 0.

use super::usual_tolerance;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::runtime::progress::Observer;
use crate::tabular::solve::scale::{TIE, range, ulps};
use crate::tabular::solve::sweep::{Decision, Sweeper, Task};
use crate::tabular::solve::{Game, Plan, Start};
use crate::tabular::table::Scan;

/// How far each step of relative value iteration goes.
const DAMPING: f64 = 0.8;

pub(super) fn solve(
    game: Game,
    shortest_path: bool,
    start: Start,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    let shape = game.table.shape();
    let reference = if shortest_path { busiest(game)? } else { 0 };
    let mut values = vec![0.0; shape.states];
    let mut decisions = Decision::all(shape.states, start.choices);
    let (mut size, mut gain, mut pace, mut last_excess) = (0.0, 0.0, 1.0, 0.0);
    let mut sweeper = Sweeper::new(game, game.criterion.discount());
    for sweeps in 1.. {
        let tie = TIE * size;
        let summary = sweeper.sweep(Task { tie, hold: false }, &values, &mut decisions, None, observer)?;
        observer.tick(1)?;
        if sweeps == 1 {
            size = summary.magnitude;
        }
        let mut changes: Vec<f64> = decisions.iter().zip(&values).map(|(new, old)| new.value - old).collect();
        let ((least, most), rounding) = (range(&changes), ulps(shape) * summary.magnitude);
        let error_bound = (most - least) / 2.0 + rounding;
        let converged = error_bound <= options.tolerance.unwrap_or(usual_tolerance(size, size, rounding));
        if converged && sweeps > 1 || sweeps >= options.max_sweeps {
            let (gains, choices) =
                (vec![least.midpoint(most); shape.states], decisions.iter().map(|d| d.first_tied).collect());
            return Ok(Plan::new((values, gains, choices), error_bound, converged, sweeps, tie));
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
        for ((value, change), decision) in values.iter_mut().zip(changes).zip(&mut decisions) {
            *value += change;
            decision.lead -= most - least + rounding;
        }
    }
    unreachable!("the loop ends at max_sweeps")
}

/// The state most often reached under random choices, by a few steps from an even spread.
fn busiest(game: Game) -> Result<usize> {
    let states = game.table.shape().states;
    let mut masses = vec![1.0; states];
    for _ in 0..100 {
        let before = masses.clone();
        game.table.scan(
            &Scan { states: 0..states, only: &[], values: &[], discount: 0.0 },
            &mut |state, pairs| {
                for (shock, chance) in game.ball.at(state).law().iter().enumerate() {
                    let share = before[state] * chance / pairs.count as f64;
                    (0..pairs.count).for_each(|pair| {
                        pairs.for_each_entry(pair, shock, |to, weight| masses[to as usize] += share * weight)
                    });
                }
            },
        )?;
    }
    Ok((0..states).rev().max_by(|&a, &b| masses[a].total_cmp(&masses[b])).unwrap_or(0))
}
