//! A policy that solves a linear programme over the next steps, and takes its first decision.

use super::programme::Programme;
use super::{Linear, Prices};
use crate::control::{Context, Controller, Enforcer};
use crate::error::{Error, Result};
use crate::population::{Batch, Model};

/// The most states and limits. A decision's work grows with the cube of their number.
const MAX_ROWS: usize = 40;

/// It plans over as many steps as make so many rows, but between so many. The steady state's values stand for all that
/// follows, so longer plans gain little.
const ALL_ROWS: usize = 120;
const STEPS: [usize; 2] = [10, 30];

/// How closely a plan is found, as a share of the greatest regret.
const TOLERANCE: f64 = 1e-4;

/// An empty state is planned for as if it held this share, so that it too gets a decision.
const TRACE: f64 = 1e-7;

/// The work of a decision for each step and each pair of its rows, in tries of a policy on a small model.
const WORK: usize = 8;

/// The policy for restless bandits and their like. It follows from its model alone.
#[derive(Clone)]
pub struct Replanner {
    pub(crate) model: Model,
    /// Each step has a row for each state and then for each limit.
    programme: Programme,
    /// The entries of a decision that the first variables stand for.
    entries: Vec<usize>,
    work: usize,
}

impl Replanner {
    /// Refuses all but a small model that seeks the long-run average, and whose limits alone tie its agents together.
    pub fn new(model: &Model) -> Result<Self> {
        let model = &model.checked()?;
        let (states, limits) = (model.states.count(), model.structure().limit_list().len());
        let rows = states + limits;
        let steps = (ALL_ROWS / rows).clamp(STEPS[0], STEPS[1]);
        let Some(linear) = (limits > 0 && rows <= MAX_ROWS).then(|| Linear::of(model)).flatten() else {
            let hint = format!(
                "leave out the planner, or give a linear model with `average = true`, a limit, at most {MAX_ROWS} states and limits, and no shock, levers, stocks, levels or ranges"
            );
            return Err(Error::invalid("solve.planner", "the model is not a restless bandit", hint));
        };
        // The sum of the regrets is the reward plus the last step's values, but for its sign and a constant.
        let Prices { regrets, limits: prices, .. } = linear.prices();
        let scale = regrets.iter().chain(&prices).fold(f64::MIN_POSITIVE, |most, own| own.abs().max(most));
        let mut programme = Programme::new(steps * rows);
        for first in (0..steps).map(|step| step * rows) {
            for (pair, regret) in linear.pairs.iter().zip(&regrets) {
                let later = pair.gaps.iter().copied().chain(pair.next.iter().map(|chance| -chance));
                programme.push(
                    regret / scale,
                    [(first + pair.state, 1.0)].into_iter().chain((first + states..).zip(later)),
                );
            }
            linear
                .inequalities()
                .for_each(|own| programme.push(prices[own] / scale, [(first + states + own, 1.0)]));
        }
        let entries =
            linear.pairs.iter().map(|pair| pair.state * model.actions.count() + pair.action).collect();
        Ok(Self { model: model.clone(), programme, entries, work: WORK * steps * rows * rows })
    }
}

impl Controller for Replanner {
    fn decide(&self, batch: &mut Batch, _: Context) -> Result<()> {
        let (actions, mut decision) = (self.model.actions.count(), vec![0.0; self.model.decision_len()]);
        let mut planned = Vec::new();
        for case in 0..batch.len() {
            let shares = Vec::from_iter(batch.situation_of(case).map(|share| share.max(TRACE)));
            // Paths with no agents of their own are all alike.
            if shares != planned {
                let plan = self.programme.solve(&shares, (self.entries.len() as f64).recip(), TOLERANCE);
                self.entries
                    .iter()
                    .zip(plan.x)
                    .for_each(|(&entry, own)| decision[entry] = own.max(f64::MIN_POSITIVE));
                for chances in decision.chunks_exact_mut(actions) {
                    let total: f64 = chances.iter().sum();
                    chances.iter_mut().for_each(|chance| *chance /= total);
                }
                planned = shares;
            }
            batch.set(case, &[], &decision);
        }
        let (limits, mut feasible) = (Enforcer::new(&self.model), vec![true; batch.len()]);
        limits.enforce(batch, &mut feasible)?;
        feasible.iter().position(|&own| !own).map_or(Ok(()), |case| Err(limits.unmeetable(batch, case)))
    }

    fn work(&self, _: &[f64]) -> usize {
        self.work
    }
}
