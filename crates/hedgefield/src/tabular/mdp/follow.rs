//! Following an MDP's policy: one decision, or many random paths.

use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{MdpModel, MdpSolution, MdpStart};
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::simulate::mean_and_error;
use crate::tabular::learn::Aliases;

/// An endless path stops when this share of the whole weight is left, which no standard error would show.
const TAIL_WEIGHT: f64 = 1e-9;

/// It stops after so many steps in any case, and the policy's own values complete it.
const MAX_STEPS: usize = 50_000;

/// Each path's total is kept, and so many take 800 MB.
const MAX_PATHS: u64 = 100_000_000;

/// What random paths under a policy earned.
#[derive(Clone, Debug, PartialEq)]
pub struct MdpSimulation {
    /// The mean total; under the average criterion, the mean per step.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// The steps in each path.
    pub steps: usize,
    /// Whether the policy's own values stand in for a part, beyond those steps, that matters.
    pub completed: bool,
}

impl MdpModel {
    /// Checks that a solution from outside is one for this MDP.
    pub fn check_solution(&self, solution: &MdpSolution) -> Result<()> {
        let (states, cells) = (self.mdp.states(), self.mdp.states() * self.criterion.stages());
        let relative = if self.criterion == Criterion::Average { states } else { 0 };
        let lists = [&solution.values, &solution.later_values, &solution.relative_values];
        let allowed = |(cell, &action): (usize, &u32)| self.pair(cell % states, action).is_some();
        let named = |pair| (self.mdp.rows.choice(pair) as usize) < self.actions.count();
        let fits = lists.map(Vec::len) == [states, cells - states, relative]
            && lists.into_iter().flatten().all(|value| value.is_finite())
            && solution.actions.len() == cells
            && solution.actions.iter().enumerate().all(allowed)
            && (0..self.mdp.pairs()).all(named)
            && self.states.count() == states
            && self.start.fits(states);
        let misfit =
            || Error::invalid("policy", "its values, actions or labels are not the MDP's", "solve again");
        fits.then_some(()).ok_or_else(misfit)
    }

    fn pair(&self, state: usize, action: u32) -> Option<usize> {
        self.mdp.rows.pairs(state).find(|&pair| self.mdp.rows.choice(pair) == action)
    }

    /// Each action of a state with its value: one step, then the solution's values. Under the average
    /// criterion the value is the gain that the action leads to.
    pub fn action_values(&self, solution: &MdpSolution, state: usize, step: usize) -> Vec<(u32, f64)> {
        let (rows, sense) = (&self.mdp.rows, self.mdp.sense);
        let later = match self.criterion {
            Criterion::Horizon { .. } => &solution.later_values[step * rows.states()..],
            _ => &solution.values,
        };
        let value = |pair| match self.criterion {
            _ if later.is_empty() => sense.apply(rows.reward(pair, 0)),
            Criterion::Average => rows.continuation(pair, 0, later),
            _ => {
                sense.apply(rows.reward(pair, 0))
                    + self.criterion.discount() * rows.continuation(pair, 0, later)
            }
        };
        rows.pairs(state).map(|pair| (rows.choice(pair), value(pair))).collect()
    }

    /// Follows a policy from `start`, or else from the model's own, drawn afresh for each path.
    ///
    /// An endless path is cut off, and completed by the policy's own value, or relative value, where it ends.
    pub fn simulate(
        &self,
        solution: &MdpSolution,
        start: Option<usize>,
        paths: u64,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<MdpSimulation> {
        self.check_solution(solution)?;
        if let Some(start) = start.filter(|&start| start >= self.mdp.states()) {
            return Err(Error::invalid(
                "start",
                format!("there is no state {start}"),
                "count the states from 0",
            ));
        }
        if !(2..=MAX_PATHS).contains(&paths) {
            return Err(Error::invalid(
                "paths",
                format!("{paths} is not allowed here"),
                format!("use 2 to {MAX_PATHS}"),
            ));
        }
        let (criterion, states, sense) = (self.criterion, self.mdp.states(), self.mdp.sense);
        let steps = criterion.horizon().unwrap_or(criterion.steps_until(TAIL_WEIGHT).min(MAX_STEPS));
        let pair = |(cell, &action)| self.pair(cell % states, action);
        let pairs: Vec<usize> = solution.actions.iter().enumerate().filter_map(pair).collect();
        let aliases = Aliases::new(&self.mdp.rows, &self.mdp.own_rewards);
        let stride = criterion.horizon().map_or(0, |_| states);
        let first_seed: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let starts = WeightedIndex::new(self.start.chances().into_iter().map(|(_, chance)| chance));
        let starts = starts.expect("a checked start is a law");
        observer.begin("simulating", Some(paths));
        let path = |path: u64| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(first_seed.wrapping_add(path));
            let first = start.unwrap_or_else(|| match &self.start {
                MdpStart::Any(count) => random.random_range(0..*count),
                MdpStart::State(state) => *state,
                MdpStart::Law(law) => law[random.sample(&starts)].0 as usize,
            });
            let (mut state, mut total, mut weight) = (first, 0.0, 1.0);
            for step in 0..steps {
                let (next, reward) = aliases.draw(pairs[step * stride + state], random.random());
                (state, total, weight) =
                    (next as usize, total + weight * sense.apply(reward), weight * criterion.discount());
            }
            let relative = &solution.relative_values;
            observer.tick(1).map(|()| match criterion {
                Criterion::Discounted(_) => total + weight * solution.values[state],
                Criterion::Horizon { .. } => total,
                Criterion::Average => (total + (relative[state] - relative[first])) / steps as f64,
            })
        };
        let totals = (0..paths).into_par_iter().map(path).collect::<Result<Vec<_>>>()?;
        let (value, standard_error) = mean_and_error(&totals);
        let completed = criterion == Criterion::Average || criterion.steps_until(TAIL_WEIGHT) > steps;
        Ok(MdpSimulation { value, standard_error, steps, completed })
    }
}
