//! Today's decision, at the exact population: the policy with the best worst case over one step of the
//! real model, with the grid's values for what follows.

use super::{Lookahead, Turn};
use crate::error::Result;
use crate::plan::grid::points::{Axis, Layout};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::stocks::is_on_schedule;
use crate::plan::policy::situation_at;
use crate::population::Stepper;

/// Numbers within this share of each other differ only by rounding.
const ROUNDING: f64 = 1e-12;

/// What to do at one population. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// Entry `state * actions + action` is that action's share in that state.
    pub policy: Vec<f64>,
    /// The value of each [lever entry](crate::population::Structure::lever_entries).
    pub levers: Vec<f64>,
    /// Its worst-case value, or its gain under the average criterion: by the grid, or else simulated.
    pub value: f64,
    /// The law of this step's shock that gives that value.
    pub worst_law: Vec<f64>,
    /// The place of the latest shock among the values, if the shock is persistent.
    pub last: Option<usize>,
    /// The best of the policies that lead to another payoff or population, if any does.
    pub runner_up: Option<RunnerUp>,
    /// The axes on which the population lies outside the region solved. An even grid has none.
    pub outside: Vec<Outside>,
}

/// The second-best policy.
#[derive(Clone, Debug, PartialEq)]
pub struct RunnerUp {
    /// As in [`Decision::policy`].
    pub policy: Vec<f64>,
    /// As in [`Decision::levers`].
    pub levers: Vec<f64>,
    /// Its worst-case value, if the best policy is followed from the next step on.
    pub value: f64,
    /// How much worse than the best that is: 0 or more. Under the average criterion, a loss in the total.
    pub margin: f64,
}

impl Decision {
    /// The policy, and then the levers.
    pub fn entries(&self) -> Vec<f64> {
        [&self.policy[..], &self.levers].concat()
    }
}

/// An axis of a fitted grid, and a place on it that no path visited.
#[derive(Clone, Debug, PartialEq)]
pub struct Outside {
    /// The axis, with the range that was visited.
    pub axis: Axis,
    /// Where the population lies on it.
    pub fraction: f64,
}

impl GridPolicy {
    /// Decides at one population, or [situation](Self::situation_at). Steps count from 0, and matter only under a finite horizon.
    /// `last` names the latest shock, as [`Shock::find`](crate::population::Shock::find) reads it, in place of the model's.
    pub fn act(&self, shares: &[f64], last: Option<&[f64]>, step: usize) -> Result<Decision> {
        self.check_step(step)?;
        let last = self.latest(last)?;
        let (model, shares) = (self.model(), self.situation_at(shares, step)?);
        let (sense, mut decision) = (model.sense, None);
        let worth = |value| sense.apply(self.gain_at(&shares, last).unwrap_or(value));
        Lookahead::new(self).decide(&shares, &[last], step, |_, mut turn| {
            let moves = turn.moves;
            let parts = |pair| {
                let mut policy = Vec::from_iter(moves.decision(pair));
                (policy.split_off(model.states.count() * model.actions.count()), policy)
            };
            let (best, worst_law) = (turn.best.value, turn.chooser.law.clone());
            let all = || (0..turn.pairs.count as u32).collect();
            let open = self.logged_choices(&shares).unwrap_or_else(all);
            let runner_up = runner_up(&mut turn, &open, self.plan.tie).map(|(pair, value)| {
                let (levers, policy) = parts(pair);
                RunnerUp { policy, levers, value: worth(value), margin: (best - value).max(0.0) }
            });
            let ((levers, policy), outside) = (parts(turn.best.pair), self.outside(&shares));
            decision = Some(moves.require_met().map(|()| Decision {
                policy,
                levers,
                value: worth(best),
                worst_law,
                last: self.last(last),
                runner_up,
                outside,
            }));
        })?;
        let decision = decision.expect("one population was visited")?;
        if !model.structure().stocks.is_empty() {
            // This step is a real one, so it may take no stock below 0.
            let mut stepper = Stepper::new(model);
            stepper.batch.resize(1);
            stepper.batch.set_step(step);
            stepper.batch.set(0, &shares, &decision.entries());
            stepper.run()?;
        }
        Ok(decision)
    }

    /// A whole situation at a step, checked. Given the shares alone, the stocks are [those expected](Self::stocks), and
    /// the previous levers are their starts, which holds only at step 0.
    pub fn situation_at(&self, given: &[f64], step: usize) -> Result<Vec<f64>> {
        situation_at(self.model(), given, step, Some(self.stocks(step)))
    }

    /// The places of the stocks in a whole situation that are not [those expected](Self::stocks) at a step.
    pub fn stocks_astray(&self, situation: &[f64], step: usize) -> Vec<usize> {
        let (model, expected) = (self.model(), self.stocks(step));
        let given = &situation[model.states.count()..];
        let strays =
            |&own: &usize| !is_on_schedule(given[own], expected[own], model.structure().stocks[own].start);
        (0..expected.len()).filter(strays).collect()
    }

    /// The place of the shock `named`, or else of the model's latest, which a persistent shock must have.
    pub fn latest(&self, named: Option<&[f64]>) -> Result<usize> {
        self.model().shock.needed_last(named)
    }

    /// Refuses a step past the horizon.
    pub fn check_step(&self, step: usize) -> Result<()> {
        self.model().criterion.check_step(step)
    }

    /// The axes on which a population lies outside the region solved. An even grid has none.
    pub fn outside(&self, shares: &[f64]) -> Vec<Outside> {
        let Layout::Fitted(axes) = self.layout() else { return Vec::new() };
        let beyond = |axis: Axis| {
            let fraction = axis.fraction(shares)?;
            let within = |[least, most]: [f64; 2]| !differ(fraction, fraction.max(least).min(most), 0.0);
            (!axis.visited.is_some_and(within)).then_some(Outside { axis, fraction })
        };
        axes.into_iter().filter_map(beyond).collect()
    }
}

fn differ(a: f64, b: f64, floor: f64) -> bool {
    (a - b).abs() > (ROUNDING * a.abs().max(b.abs())).max(floor)
}

/// The best pair, and its value, among the `open` ones that the model can tell from the one chosen.
fn runner_up(turn: &mut Turn, open: &[u32], tie: f64) -> Option<(usize, f64)> {
    let (best, moves) = (turn.best.pair, turn.moves);
    let (mut chosen, mut other) = (turn.shares.to_vec(), turn.shares.to_vec());
    let mut second: Option<(usize, f64)> = None;
    for pair in open.iter().map(|&pair| pair as usize) {
        let differs = (0..turn.pairs.shocks).any(|shock| {
            moves.next(best, shock, &mut chosen);
            moves.next(pair, shock, &mut other);
            differ(moves.reward(best, shock), moves.reward(pair, shock), tie)
                || chosen.iter().zip(&other).any(|(&a, &b)| differ(a, b, 4.0 * f64::EPSILON))
        });
        if differs {
            let value = turn.chooser.worst(turn.pairs, pair);
            if second.is_none_or(|(_, highest)| value > highest + tie) {
                second = Some((pair, value));
            }
        }
    }
    second
}
