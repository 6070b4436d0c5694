//! Following an MDP's policy: one decision, or many random paths.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::ambiguity::Replies;
use super::{MdpModel, MdpSolution, MdpStart};
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::mean_and_error;
use crate::tabular::learn::Aliases;
use crate::tabular::table::Rows;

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
    /// The steps in each path; for the total, in the longest.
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
        let is_lost =
            |value| self.criterion == Criterion::TOTAL && self.mdp.sense.apply(value) == f64::NEG_INFINITY;
        let fits = lists.map(Vec::len) == [states, cells - states, relative]
            && lists.into_iter().flatten().all(|&value| value.is_finite() || is_lost(value))
            && solution.actions.len() == cells
            && solution.actions.iter().enumerate().all(allowed)
            && (0..self.mdp.pairs()).all(named)
            && self.states.count() == states
            && [0, states].contains(&self.final_values.len())
            && self.start.fits(states);
        let misfit =
            || Error::invalid("policy", "its values, actions or labels are not the MDP's", "solve again");
        fits.then_some(()).ok_or_else(misfit)?;
        self.ambiguity.iter().try_for_each(|ambiguity| ambiguity.validate(&self.mdp))
    }

    /// Follows a policy under the reference rows from `start`, or else from the model's own, drawn afresh for each path.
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
        let nominal = self.with_radius(0.0);
        // What completes a path must be the policy's value under the rows that the path follows.
        let completes = self.is_robust() && self.criterion.horizon().is_none();
        let own = completes
            .then(|| nominal.evaluate(&solution.actions, &Default::default(), &Quiet(observer)))
            .transpose()?;
        let own = own.map(|own| MdpSolution { actions: solution.actions.clone(), ..own });
        nominal.simulate_worst(own.as_ref().unwrap_or(solution), start, paths, seed, observer)
    }

    /// [`Self::simulate`] under the rows that nature picks, in place of the reference rows.
    pub fn simulate_worst(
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
        let is_total = criterion == Criterion::TOTAL;
        let claim = start.map_or_else(|| self.headline(&solution.values), |state| solution.values[state]);
        if let Some(lost) = self.restless(&solution.values).filter(|_| claim.is_infinite()) {
            return Err(Error::invalid("start", lost, "start from another state"));
        }
        let needed = if is_total { usize::MAX } else { criterion.steps_until(TAIL_WEIGHT) };
        let steps = criterion.horizon().unwrap_or(needed.min(MAX_STEPS));
        let pair = |(cell, &action)| self.pair(cell % states, action);
        let mut pairs: Vec<usize> = solution.actions.iter().enumerate().filter_map(pair).collect();
        let rests =
            Vec::from_iter((0..states).map(|state| is_total && self.mdp.table().idles(state, pairs[state])));
        let aliases = match self.is_robust() {
            true => self.worst_aliases(solution, &mut pairs)?,
            false => Aliases::new(&self.mdp.rows, &self.mdp.own_rewards),
        };
        let stride = criterion.horizon().map_or(0, |_| states);
        let first_seed: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let starts = WeightedIndex::new(self.start.chances().into_iter().map(|(_, chance)| chance));
        let starts = starts.expect("a checked start is a law");
        let longest = AtomicUsize::new(0);
        observer.begin("simulating", Some(paths));
        let path = |path: u64| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(first_seed.wrapping_add(path));
            let first = start.unwrap_or_else(|| match &self.start {
                MdpStart::Any(count) => random.random_range(0..*count),
                MdpStart::State(state) => *state,
                MdpStart::Law(law) => law[random.sample(&starts)].0 as usize,
            });
            let (mut state, mut total, mut weight) = (first, 0.0, 1.0);
            let mut step = 0;
            while step < steps && !rests[state] {
                let (next, reward) = aliases.draw(pairs[step * stride + state], random.random());
                step += 1;
                (state, total, weight) =
                    (next as usize, total + weight * sense.apply(reward), weight * criterion.discount());
            }
            longest.fetch_max(step, Ordering::Relaxed);
            let relative = &solution.relative_values;
            observer.tick(1).map(|()| match criterion {
                Criterion::Discounted(_) => total + weight * solution.values[state],
                Criterion::Horizon { .. } => total + weight * self.final_values.get(state).unwrap_or(&0.0),
                Criterion::Average => (total + (relative[state] - relative[first])) / steps as f64,
            })
        };
        let totals = (0..paths).into_par_iter().map(path).collect::<Result<Vec<_>>>()?;
        let (value, standard_error) = mean_and_error(&totals);
        let completed =
            criterion == Criterion::Average || needed > steps && longest.load(Ordering::Relaxed) == steps;
        Ok(MdpSimulation { value, standard_error, steps: longest.into_inner(), completed })
    }

    /// The alias tables of nature's rows for some `pairs`, step after step, which become their places there.
    fn worst_aliases(&self, solution: &MdpSolution, pairs: &mut [usize]) -> Result<Aliases> {
        let entries: usize = pairs.iter().map(|&pair| self.mdp.rows.entry_range(pair, 0).len()).sum();
        check_memory("horizon", 64.0 * entries as f64, "shorten the horizon")?;
        self.with_table(|table| {
            let (mut rows, mut rewards) = (Rows::new(1), Vec::new());
            for (step, pairs) in pairs.chunks_mut(self.mdp.states()).enumerate() {
                let mut replies = Replies::new(self, table, solution, step);
                for pair in pairs {
                    replies.value(*pair);
                    for (edge, &chance) in
                        table.listed(*pair).zip(&replies.nature.law).filter(|(_, chance)| **chance > 0.0)
                    {
                        rows.push_entry(edge.to as u32, chance);
                        rewards.push(edge.reward);
                    }
                    *pair = rows.pair_count();
                    rows.end_shock(0.0);
                    rows.end_pair(0);
                }
            }
            Ok(Aliases::new(&rows, &rewards))
        })
    }
}
