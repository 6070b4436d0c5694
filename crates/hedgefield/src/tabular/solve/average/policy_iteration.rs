//! Multichain policy iteration (Howard), with the adversary responding fully between improvements.

use super::chain::Chain;
use super::improve::{GainBias, Incumbent, Movers, improve, reference_laws};
use super::usual_tolerance;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::solve::scale::{TIE, ValueScale, range, ulps};
use crate::tabular::solve::{Game, Plan};

/// How many improvements in a row may bring nothing. A response may take five times as many sweeps.
const PATIENCE: u32 = 40;

pub(super) fn solve(
    game: Game,
    choices: Option<&[u32]>,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan> {
    let shape = game.table.shape();
    let full = if choices.is_some() { Movers::Adversary } else { Movers::Both };
    // A nearly undiscounted solution is a close start, and steers clear of policies that almost never mix.
    let criterion = Criterion::Discounted(1.0 - (0.1 / shape.states as f64).clamp(1e-6, 1e-3));
    let rough = SolveOptions { max_sweeps: options.max_sweeps.min(12), ..Default::default() };
    let warm = Game { criterion, ..game }.run(choices, None, &rough, observer)?;
    let mut sweeps = warm.sweeps;
    let mut incumbents: Vec<Incumbent> =
        warm.choices.iter().map(|&choice| Incumbent { choice, ..Incumbent::default() }).collect();
    let mut laws = reference_laws(game, &incumbents);
    let mut estimate = GainBias {
        values: warm.values,
        gains: vec![0.0; shape.states],
        one_gain: true,
        noise: 0.0,
        tie: 0.0,
    };
    let mut chain = Chain::new(shape);
    if !game.is_fixed() {
        improve(game, Movers::Adversary, &estimate, &mut incumbents, &mut laws, &mut chain.matrix, observer)?;
    }
    estimate.values.fill(0.0);

    let (mut movers, mut gain_step) = (Movers::Neither, f64::INFINITY);
    let (mut lowest, mut highest_total, mut idle, mut responses) = (f64::INFINITY, f64::NEG_INFINITY, 0, 0);
    let (mut largest, mut deciding) = (0.0_f64, false);
    loop {
        let summary =
            improve(game, movers, &estimate, &mut incumbents, &mut laws, &mut chain.matrix, observer)?;
        sweeps += 1;
        observer.tick(1)?;
        let rewards =
            ValueScale::of(&incumbents.iter().map(|incumbent| incumbent.reward).collect::<Vec<_>>(), 1.0);
        let size = rewards.typical;
        largest = largest.max(rewards.largest);
        let rounding = ulps(shape) * summary.magnitude.max(f64::EPSILON * largest);
        let tolerance = options.tolerance.unwrap_or(usual_tolerance(size, largest, rounding));
        let goal = (0.01 * TIE * size).min(0.05 * tolerance).max(4.0 * rounding);
        (estimate.noise, estimate.tie) = (4.0 * goal, (TIE * size.min(summary.span)).max(8.0 * rounding));
        // With one gain the residual says all. With several, they must have stopped moving too.
        let unsettled = if estimate.one_gain {
            0.0
        } else if summary.gain_moves || gain_step > estimate.noise {
            f64::INFINITY
        } else {
            gain_step
        };
        let accurate = summary.residual.max(unsettled) <= goal;
        if deciding {
            let total: f64 = estimate.gains.iter().sum();
            let progress = summary.residual < 0.9 * lowest || total > highest_total + goal;
            (lowest, highest_total) = (lowest.min(summary.residual), highest_total.max(total));
            idle = if progress { 0 } else { idle + 1 };
            let stuck = idle >= PATIENCE + summary.changed.min(1) * shape.states.min(10_000) as u32;
            if accurate || stuck || sweeps >= options.max_sweeps {
                let by_residual =
                    summary.residual + if estimate.one_gain { 0.0 } else { unsettled + estimate.noise };
                let (least, most) = range(&estimate.gains);
                let error_bound =
                    by_residual.min((summary.highest - least).max(most - summary.lowest)) + rounding;
                let converged = error_bound <= tolerance;
                // Adding enough of the gains makes the values alone point to the best choices.
                let GainBias { mut values, gains, tie, .. } = estimate;
                values
                    .iter_mut()
                    .zip(&gains)
                    .for_each(|(value, gain)| *value += 2.0 * summary.pull * (gain - most));
                let choices = incumbents.iter().map(|incumbent| incumbent.first_tied).collect();
                return Ok(Plan {
                    values,
                    gains,
                    choices,
                    error_bound,
                    converged,
                    sweeps,
                    tie,
                    learned: None,
                });
            }
            responses = 0;
            chain.pinned.clone_from(&estimate.values);
        }
        responses += 1;
        let answered = accurate && (movers != Movers::Neither || game.is_fixed());
        deciding = !deciding && (answered || responses >= 5 * PATIENCE);
        if !deciding {
            gain_step = chain.correct(&incumbents, &mut estimate, summary.residual, goal, observer)?;
            deciding = estimate.one_gain && game.is_fixed() || sweeps + 1 >= options.max_sweeps;
        }
        // The error left in gains that still move would look to a player like a way to change them.
        let steady = estimate.one_gain || gain_step <= estimate.noise;
        movers = if deciding {
            full
        } else if steady {
            Movers::Adversary
        } else {
            Movers::Neither
        };
    }
}
