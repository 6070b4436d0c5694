//! Robust policy iteration: V = T V, where T V = max over choices, min over laws, of reward + β E V(next).
//!
//! Each round is a Newton step: a sweep finds the best choices and the worst laws, and a linear solve
//! gives the values of that chain. Moving both players at once can cycle, so when the residual stops
//! falling the adversary gets to respond fully before each improvement, which always converges
//! (Hoffman and Karp). Whatever the path, |T V - V*| <= β |T V - V| / (1 - β) bounds the error.

use super::linear::System;
use super::scale::{Scale, range, ulps};
use super::spread::Predecessors;
use super::sweep::{Decision, Sweeper, Task};
use super::{Game, Plan, Start};
use crate::error::Result;
use crate::options::SolveOptions;
use crate::runtime::progress::Observer;

/// How many rounds in a row may fail to lower the residual before the method changes, or gives up.
const PATIENCE: u32 = 4;

/// With more transitions than this, needless accuracy takes time that shows.
const LARGE: usize = 100_000;

/// The share of its residual that a rough linear solve leaves.
const ROUGH: f64 = 0.03;

/// After a round with only so many changes, the next one seldom has any.
const FEW: usize = 16;

/// From this round on, policy iteration gets help unless each round halves the number of changes.
const CRAWL: u64 = 4;

pub(super) fn solve_discounted(
    game: Game,
    start: Start,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    let shape = game.table.shape();
    let discount = game.criterion.discount();
    let mut values = start.values.unwrap_or_else(|| vec![0.0; shape.states]);
    let mut decisions = Decision::all(shape.states, start.choices);
    let ulps = ulps(shape);
    let (mut lowest, mut setbacks, mut largest) = (f64::INFINITY, 0, 0.0_f64);
    // While the adversary responds, the residual that it must reach.
    let (mut cautious, mut responding) = (false, None);
    let mut sweeps = 0;
    let (plain, mut predecessors, mut last_changed) = (game.plain_rows(), None, usize::MAX);
    let (mut sweeper, mut system) = (Sweeper::new(game, discount), System::of(game));
    let large = plain.is_some_and(|rows| rows.entry_count() > LARGE);
    loop {
        let scale = Scale::of(&values, 1.0 - discount);
        let tie = scale.tie(ulps);
        let last = sweeps + 1 >= options.max_sweeps;
        let hold = responding.is_some() && !last;
        let summary =
            sweeper.sweep(Task { tie, hold }, &values, &mut decisions, Some(&mut system.matrix), observer)?;
        sweeps += 1;
        observer.tick(1)?;
        let residual = summary.residual;
        largest = largest.max(summary.magnitude);
        let rounding = ulps * summary.magnitude.max(f64::EPSILON * largest);
        // By default, go on until ties show: with Newton steps that costs little.
        let goal = options
            .tolerance
            .map_or(f64::min(0.01 * tie, 0.5 * scale.tolerance()), |tolerance| 0.5 * tolerance)
            * (1.0 - discount);
        let goal = goal.max(rounding);
        // A large ordinary MDP may stop at its tolerance, once the error left can change no choice.
        let enough = 0.5 * scale.tolerance() * (1.0 - discount);
        let early = large && options.tolerance.is_none() && residual <= enough;
        let doubt = tie + 2.0 * (residual + rounding) / (1.0 - discount);
        let certain = early && decisions.iter().all(|decision| decision.lead > doubt);
        if hold {
            let enough = responding.is_some_and(|enough| residual <= f64::max(enough, 16.0 * rounding));
            responding = responding.filter(|_| !enough);
        } else {
            setbacks = if residual < 0.9 * lowest { 0 } else { setbacks + 1 };
            lowest = lowest.min(residual);
            let stuck = setbacks >= PATIENCE && residual <= 64.0 * rounding;
            if residual <= goal || certain || stuck || last {
                let error_bound = (discount * residual + rounding) / (1.0 - discount);
                let usual = scale.tolerance().max(66.0 * rounding / (1.0 - discount));
                let converged = error_bound <= options.tolerance.unwrap_or(usual);
                let (values, choices) = decisions.iter().map(|d| (d.value, d.first_tied)).unzip();
                return Ok(Plan::new((values, Vec::new(), choices), error_bound, converged, sweeps, tie));
            }
            cautious |= setbacks >= PATIENCE && !game.ball.is_fixed() && game.ball.is_exact();
            responding = cautious.then_some(0.01 * (1.0 - discount) * residual);
        }

        let mut change: Vec<f64> = decisions.iter().zip(&values).map(|(new, old)| new.value - old).collect();
        // A restricted dual has no chain behind it, so it gets plain value iteration.
        if game.ball.is_exact() {
            // Newton's error is about the square of the last one; solving further is wasted.
            let share = (residual / summary.magnitude).clamp(1e-7, 1e-3);
            if large {
                // While many choices change, the next policy needs only rough values.
                let aim =
                    if early { 1e-3 * residual } else { options.tolerance.map_or(0.03 * enough, |_| 0.0) };
                system.rough = if summary.changed > FEW { ROUGH * residual } else { aim };
            }
            system.solve(None, &mut change, (share * residual).max(0.1 * goal), observer)?;
        }
        let crawling = sweeps >= CRAWL && summary.changed > last_changed / 2;
        last_changed = summary.changed;
        if let Some(rows) = plain.filter(|_| crawling) {
            let reached: Vec<f64> =
                values.iter().zip(&change).map(|(value, change)| value + change).collect();
            let rises = predecessors
                .get_or_insert_with(|| Predecessors::of(rows))
                .rises(rows, &reached, discount, tie);
            change.iter_mut().zip(rises).for_each(|(change, rise)| *change += rise);
        }
        let (least, most) = range(&change);
        for ((value, change), decision) in values.iter_mut().zip(&change).zip(&mut decisions) {
            *value += change;
            decision.lead -= discount * (most - least) + rounding;
        }
    }
}
