//! Models whose agents are tied together only by limits, such as restless bandits, under the long-run average.
//!
//! ```text
//! maximise r y   such that   y is a steady state of the joint shares, and G y <= 0
//! ```
//!
//! No policy gains more, for any number of agents (Whittle, 1988). A policy that plans some steps ahead at every step
//! comes near it where index policies do not (Gast and Narasimha, 2025).

mod programme;
mod replanner;

pub use replanner::Replanner;

use super::best::{BestPossible, BoundMethod, curvature};
use crate::control::Gaps;
use crate::population::{Criterion, Curvature, Model, Stepper};
use programme::Programme;

/// The most pairs of a state and an action. The steady state's work grows with the cube of the states.
const MAX_PAIRS: usize = 1000;

/// How closely the steady state is found, as a share of the spread of the rewards.
const TOLERANCE: f64 = 1e-10;

/// What an agent in some state does by taking some action.
struct Pair {
    state: usize,
    action: usize,
    reward: f64,
    /// The chance of each next state, and the gap of each limit if all agents were alike, scaled to at most 1.
    next: Vec<f64>,
    gaps: Vec<f64>,
}

/// The coefficients of a model whose motion, payoff and limits are all affine in the joint shares.
pub(crate) struct Linear<'a> {
    model: &'a Model,
    pairs: Vec<Pair>,
}

/// The steady state's multipliers, as what they prove.
struct Prices {
    /// No policy gains more.
    gain: f64,
    /// What each pair loses against that gain, and what a unit of each limit is worth.
    regrets: Vec<f64>,
    limits: Vec<f64>,
}

impl<'a> Linear<'a> {
    /// `None` unless a checked model is of this kind, with no shock that matters and no bounds on single shares.
    pub fn of(model: &'a Model) -> Option<Self> {
        let (structure, states, actions) = (model.structure(), model.states.count(), model.actions.count());
        let is_simple = model.criterion == Criterion::Average
            && structure.levers.is_empty()
            && structure.stocks.is_empty()
            && structure.needs_paths().is_none()
            && states * actions <= MAX_PAIRS
            && model.allowed.iter().all(|allowed| allowed.domains().is_none());
        if !is_simple || curvature(model) != Curvature::Affine {
            return None;
        }
        let open =
            |state: usize| model.allowed[state].actions(actions).into_iter().map(move |own| (state, own));
        let (open, mut stepper) = (Vec::from_iter((0..states).flat_map(open)), Stepper::new(model));
        stepper.batch.resize(open.len());
        let least = model.least_decision();
        for (case, &(state, action)) in open.iter().enumerate() {
            stepper.batch.set(case, &[], &least);
            stepper.batch.situation_mut(state)[case] = 1.0;
            (0..actions).for_each(|own| {
                stepper.batch.decision_mut(state * actions + own)[case] = f64::from(own == action)
            });
        }
        stepper.run().ok()?;
        let (step, mut gaps) = (&stepper.step, Gaps::new(model).values(&stepper.batch).ok()?);
        let matters =
            |own| step.payoff(own) != step.payoff(0) || step.next_columns(own) != step.next_columns(0);
        if (1..model.shock.count()).any(matters) {
            return None;
        }
        for column in gaps.chunks_exact_mut(open.len()) {
            let most = column.iter().fold(f64::MIN_POSITIVE, |most, gap| gap.abs().max(most));
            column.iter_mut().for_each(|gap| *gap /= most);
        }
        let pair = |(case, &(state, action)): (usize, &(usize, usize))| Pair {
            state,
            action,
            reward: model.sense.apply(step.payoff(0)[case]),
            next: (0..states).map(|to| step.next(0, to)[case]).collect(),
            gaps: gaps.iter().skip(case).step_by(open.len()).copied().collect(),
        };
        Some(Self { model, pairs: open.iter().enumerate().map(pair).collect() })
    }

    /// The places of the limits that are not equalities.
    fn inequalities(&self) -> impl Iterator<Item = usize> {
        let limits = self.model.structure().limit_list().iter().enumerate();
        limits.filter(|(_, limit)| !limit.is_equality).map(|(place, _)| place)
    }

    /// Any multipliers give a true bound, so it does not rest on how well the programme was solved.
    fn prices(&self) -> Prices {
        let (states, limits) = (self.model.states.count(), self.model.structure().limit_list().len());
        let rewards = || self.pairs.iter().map(|pair| pair.reward);
        let (least, most) = (rewards().fold(f64::MAX, f64::min), rewards().fold(f64::MIN, f64::max));
        let (spread, mut programme) =
            (if most > least { most - least } else { 1.0 }, Programme::new(states + limits));
        for pair in &self.pairs {
            // The balances sum to 0, so adding the total share to each also holds that total at 1.
            let balances =
                pair.next.iter().enumerate().map(|(to, chance)| 1.0 + f64::from(to == pair.state) - chance);
            programme
                .push((most - pair.reward) / spread, balances.chain(pair.gaps.iter().copied()).enumerate());
        }
        self.inequalities().for_each(|limit| programme.push(0.0, [(states + limit, 1.0)]));
        let found = programme.solve(&vec![1.0; states], (self.pairs.len() as f64).recip(), TOLERANCE).y;
        let mut values = Vec::from_iter(found.iter().map(|own| -spread * own));
        let mut limits = values.split_off(states);
        self.inequalities().for_each(|limit| limits[limit] = limits[limit].max(0.0));
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let worth =
            |own: &Pair| own.reward - dot(&own.gaps, &limits) + dot(&own.next, &values) - values[own.state];
        let gain = self.pairs.iter().map(worth).fold(f64::MIN, f64::max);
        Prices { gain, regrets: self.pairs.iter().map(|pair| gain - worth(pair)).collect(), limits }
    }

    pub fn best_possible(&self) -> BestPossible {
        BestPossible::new(self.model, self.prices().gain, 0.0, true, BoundMethod::LinearProgramme)
    }
}
