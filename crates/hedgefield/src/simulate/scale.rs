//! The scale against which every gap between two values is judged.
//!
//! A share of the value itself would change with any constant added to the payoff. So payoffs are measured from
//! the nearer end of their range, which moves with the constant: a cost that can fall to 0 is measured from 0.

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::paths::case_cost;
use crate::control::Enforcer;
use crate::population::{Criterion, Model, Stepper};

/// How many random populations are tried for the range, and the most action laws at each vertex.
const SAMPLE: usize = 256;

/// A large model is tried at fewer of each: those that so many cases of a small one pay for, or else this many.
const CASES: f64 = 1e5;
const FEWEST: usize = 4;

/// The long-run average forgets the start, so a plan may reach the very end of the range. The scale is then this
/// share of the way that it had to come.
const AVERAGE_FLOOR: f64 = 0.1;

/// Values within this share of each other differ only by rounding.
const ROUNDING: f64 = 1e-11;

/// The least and the greatest payoff of one step, and that of the first, in the model's own terms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    criterion: Criterion,
    ends: [f64; 2],
    first: Option<f64>,
}

impl Scale {
    /// Tries the model at the vertices of the simplex, at `start` and at a fixed sample of other populations.
    /// `laws` has each state's action laws, end to end.
    pub fn new(model: &Model, laws: &[Vec<f64>], start: Option<&[f64]>) -> Self {
        let (states, actions) = (model.states.count(), model.actions.count());
        let most = ((CASES / case_cost(model) / model.shock.count() as f64) as usize).max(FEWEST);
        let most = if case_cost(model) == 1.0 { usize::MAX } else { most };
        let levers = Vec::from_iter(model.structure().lever_entries().map(|lever| lever.domain.bounds()));
        let resting =
            model.structure().lever_entries().map(|lever| lever.start.unwrap_or(lever.domain.bounds()[0]));
        let usual: Vec<f64> = laws.iter().flat_map(|laws| &laws[..actions]).copied().chain(resting).collect();
        let vertices = Vec::from_iter(laws.iter().enumerate().flat_map(|(state, laws)| {
            let count = laws.len() / actions;
            (0..count).step_by(count.div_ceil(SAMPLE)).chain([count - 1]).map(move |law| (state, law))
        }));
        let vertices = vertices.iter().step_by(vertices.len().div_ceil(most)).map(|&(state, law)| {
            let mut decision = usual.clone();
            decision[state * actions..][..actions].copy_from_slice(&laws[state][law * actions..][..actions]);
            ((0..states).map(|other| f64::from(other == state)).collect(), decision)
        });
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let inside = (0..SAMPLE.min(most)).map(|sample| {
            let weights: Vec<f64> = (0..states).map(|_| rng.sample(Exp1)).collect();
            let (total, mut decision) = (weights.iter().sum::<f64>(), usual.clone());
            if sample % 2 == 1 {
                let (policy, values) = decision.split_at_mut(states * actions);
                for (law, laws) in policy.chunks_mut(actions).zip(laws) {
                    law.copy_from_slice(
                        &laws[rng.random_range(0..laws.len() / actions) * actions..][..actions],
                    );
                }
                values
                    .iter_mut()
                    .zip(&levers)
                    .for_each(|(value, ends)| *value = ends[rng.random_range(0..2)]);
            }
            (weights.iter().map(|weight| weight / total).collect(), decision)
        });
        let today = payoffs(model, start.map(|start| (start.to_vec(), usual.clone())));
        let all = [payoffs(model, vertices), payoffs(model, inside), today.clone()].concat();
        let ends = [f64::min, f64::max].map(|pick| all.iter().copied().reduce(pick).unwrap_or(0.0));
        let first = (!today.is_empty()).then(|| today.iter().sum::<f64>() / today.len() as f64);
        Self { criterion: model.criterion, ends, first }
    }

    /// The end of the range that is nearer to the first step's payoff.
    pub fn origin(&self) -> f64 {
        self.nearer(self.first.unwrap_or(0.0))
    }

    fn nearer(&self, payoff: f64) -> f64 {
        let [low, high] = self.ends;
        if payoff - low <= high - payoff { low } else { high }
    }

    /// The scale of a value, in the model's own terms, that is counted from `step` on.
    pub fn of(&self, value: f64, step: usize) -> f64 {
        let weight = self.criterion.weight_from(step);
        let end = self.nearer(value / weight);
        let share = if self.criterion == Criterion::Average { AVERAGE_FLOOR } else { 1.0 };
        let floor = self.first.map_or(0.0, |first| share * (first - end).abs());
        (value - weight * end).abs().max(floor)
    }

    /// The gap that rounding alone may open beside a value.
    pub fn rounding(value: f64) -> f64 {
        ROUNDING * value.abs()
    }
}

/// The payoffs of some populations and policies under every shock value. There are none if the model fails at any
/// of them, which it may: it need only be sound where a planner or a path takes it.
fn payoffs(model: &Model, cases: impl IntoIterator<Item = (Vec<f64>, Vec<f64>)>) -> Vec<f64> {
    let (cases, mut stepper) = (Vec::from_iter(cases), Stepper::new(model));
    stepper.batch.resize(cases.len());
    stepper.floors_stocks = true;
    for (case, (given, decision)) in cases.iter().enumerate() {
        let is_whole = given.len() == model.situation_len();
        stepper.batch.set(case, &if is_whole { given.clone() } else { model.situation(given) }, decision);
    }
    let enforced = Enforcer::new(model).enforce(&mut stepper.batch, &mut vec![true; cases.len()]);
    if cases.is_empty() || enforced.is_err() || stepper.run().is_err() {
        return Vec::new();
    }
    (0..model.shock.count()).flat_map(|shock| stepper.step.payoff(shock)).copied().collect()
}
