//! Robust policy iteration: V = T V, where T V = max over choices, min over laws, of reward + β E V(next).
//!
//! Each round is a Newton step: a sweep finds the best choices and the worst laws, and a linear solve
//! gives the values of that chain. Moving both players at once can cycle, so when the residual stops
//! falling the adversary gets to respond fully before each improvement, which always converges
//! (Hoffman and Karp). Whatever the path, |T V - V*| <= β |T V - V| / (1 - β) bounds the error.

use super::linear::System;
use super::scale::{ValueScale, newton_accuracy, range, ulps};
use super::sweep::{Sweeper, Swept};
use super::total::Rewards;
use super::{Plan, front};
use crate::error::Result;
use crate::options::SolveOptions;
use crate::tabular::graph::Predecessors;
use crate::tabular::table::MdpRows;

/// How many rounds in a row may fail to lower the residual before the method changes, or gives up.
const PATIENCE: u32 = 4;

/// With more transitions than this, needless accuracy takes time that shows: twice as long on a Garnet MDP.
pub(super) const LARGE: usize = 100_000;

/// The share of its residual that a rough linear solve leaves.
const ROUGH: f64 = 0.03;

/// After a round with only so many changes, the next one seldom has any.
const FEW: usize = 16;

/// From this round on, policy iteration gets help unless each round halves the number of changes.
const CRAWL: u64 = 4;

/// A Newton step is wrong by the precision of the chain's weights over 1 - β. Within this of a discount of 1, single
/// precision would overshoot, and make a losing cycle look best again and again.
const SLIGHT_LEAK: f64 = 16.0 * f32::EPSILON as f64;

/// Under a lower discount, no value depends on states far away.
const FAR_SIGHTED: f64 = 0.8;

pub(super) fn solve(mut sweeper: Sweeper, options: &SolveOptions) -> Result<Plan> {
    let game = sweeper.game;
    let (discount, ulps) = (game.criterion.discount(), ulps(game.table.shape()));
    let (mut lowest, mut setbacks, mut largest) = (f64::INFINITY, 0, 0.0_f64);
    // While the adversary responds, the residual that it must reach, and its sweeps that have left only rounding.
    let (mut cautious, mut responding, mut idle) = (false, None, 0);
    let (nominal, mut predecessors, mut last_changed) = (game.nominal_rows(), None, usize::MAX);
    let mut system = System::of(game, discount);
    let is_patient = 1.0 - discount < SLIGHT_LEAK;
    if is_patient {
        system.matrix.split();
    }
    let large = game.mdp_rows().is_some_and(|rows| rows.entry_count() > LARGE);
    let is_far =
        |table: &MdpRows| large && sweeper.given.is_none() && discount >= FAR_SIGHTED && front::suits(*table);
    let far = game.table.mdp().filter(is_far).map(|table| (table, Rewards::of(table)));
    if let Some((table, rewards)) = &far {
        let predecessors = predecessors.insert(Predecessors::of(table.rows));
        sweeper.values = front::values(
            *table,
            discount,
            predecessors,
            |lowest| rewards.enough(lowest, options),
            sweeper.observer,
        )?;
    }
    loop {
        let scale = ValueScale::of(&sweeper.values, 1.0 - discount);
        let (tie, last) = (scale.tie(ulps), sweeper.sweeps + 1 >= options.max_sweeps);
        // Near a discount of 1, states that gain for ever dwarf the others, whose values and choices would be lost in
        // their rounding. So each is then held to its own size, or to that of one step's reward.
        let step = (1.0 - discount) * scale.largest;
        sweeper.tie =
            if is_patient { tie.min(4.0 * ulps * least_size(&sweeper.values).max(step)) } else { tie };
        sweeper.hold = responding.is_some() && !last;
        let Swept { residual, magnitude, changed } = sweeper.sweep(Some(&mut system.matrix))?;
        let relative = is_patient.then(|| relative_residual(&sweeper, step));
        let pressing = relative.map_or(residual, |share| residual.max(share * magnitude));
        largest = largest.max(magnitude);
        let rounding = ulps * magnitude.max(f64::EPSILON * largest);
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
        let certain = early && sweeper.backups.iter().all(|backup| backup.gap > doubt);
        if sweeper.hold {
            idle += u32::from(residual <= 16.0 * rounding);
            let enough = responding.is_some_and(|enough| pressing <= f64::max(enough, 16.0 * rounding));
            responding = responding.filter(|_| !enough && idle < PATIENCE);
        } else {
            let distance = relative.unwrap_or(residual);
            setbacks = if distance < 0.9 * lowest { 0 } else { setbacks + 1 };
            lowest = lowest.min(distance);
            let stuck = (setbacks >= PATIENCE || far.is_some()) && residual <= 64.0 * rounding;
            let is_enough =
                |(_, rewards): &(_, Rewards)| residual <= rewards.enough(range(&sweeper.values).0, options);
            if pressing <= goal || certain || far.as_ref().is_some_and(is_enough) || stuck || last {
                let by_steps = |(_, rewards): &(_, Rewards)| {
                    rewards.error_bound(&sweeper.values, residual + rounding) + rounding
                };
                let error_bound = far
                    .as_ref()
                    .map_or(f64::INFINITY, by_steps)
                    .min((discount * residual + rounding) / (1.0 - discount));
                let usual = scale.tolerance().max(66.0 * rounding / (1.0 - discount));
                let converged = error_bound <= options.tolerance.unwrap_or(usual);
                sweeper.accept();
                return Ok(sweeper.into_plan(None, error_bound, converged));
            }
            cautious |= setbacks >= PATIENCE && (is_patient || !game.is_fixed()) && game.ball.is_exact();
            let enough = if is_patient { 0.0 } else { 0.01 * (1.0 - discount) * residual };
            (responding, idle) = (cautious.then_some(enough), 0);
        }

        let mut change = sweeper.changes();
        // A restricted dual has no chain behind it, so it gets only value iteration.
        if game.ball.is_exact() {
            if large {
                // While many choices change, the next policy needs only rough values.
                let aim =
                    if early { 1e-3 * residual } else { options.tolerance.map_or(0.03 * enough, |_| 0.0) };
                system.rough = if changed > FEW { ROUGH * residual } else { aim };
            }
            system.solve(None, &mut change, newton_accuracy(residual, magnitude, goal), sweeper.observer)?;
        }
        let crawling = sweeper.sweeps >= CRAWL && changed > last_changed / 2;
        last_changed = changed;
        if let Some(rows) = nominal.filter(|_| crawling) {
            let reached =
                Vec::from_iter(sweeper.values.iter().zip(&change).map(|(value, change)| value + change));
            let predecessors = predecessors.get_or_insert_with(|| Predecessors::of(rows));
            let rises = predecessors.rises(rows, &reached, discount, tie);
            change.iter_mut().zip(rises).for_each(|(change, rise)| *change += rise);
        }
        sweeper.advance(&change, rounding);
    }
}

/// The size of the smallest value that is not 0.
fn least_size(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).filter(|&size| size > 0.0).fold(f64::INFINITY, f64::min)
}

/// The largest change of the last sweep, as a share of its value or of `floor`.
fn relative_residual(sweeper: &Sweeper, floor: f64) -> f64 {
    let share = |(change, old): (f64, &f64)| change.abs() / old.abs().max(change.abs()).max(floor);
    sweeper.changes().into_iter().zip(&sweeper.values).map(share).fold(0.0, f64::max)
}
