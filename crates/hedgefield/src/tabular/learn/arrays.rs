//! A table, and a Q on it, as plain arrays for the user.

use super::sampler::first_highest;
use crate::error::Result;
use crate::population::Sense;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::QValues;
use crate::tabular::table::{Rows, Table};

/// One step of a model, for every pair of a state and a choice. Each list goes pair after pair, unless it says otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tabulation {
    /// The pair's state: an MDP's, or a grid's [entry](crate::GridPolicy::entries).
    pub states: Vec<u32>,
    /// The number of its choice, as in [`QValues`].
    pub choices: Vec<u32>,
    /// The number of shock values.
    pub shocks: usize,
    /// Its payoff under each shock value, in the model's own terms.
    pub payoffs: Vec<f64>,
    /// The most successors under one shock value. Shorter lists are filled up with weights of 0.
    pub width: usize,
    /// The states that it leads to, under each shock value.
    pub successors: Vec<u32>,
    /// Their weights.
    pub weights: Vec<f64>,
    /// On a grid, each state's situation, state after state.
    pub situations: Vec<f64>,
    /// On a grid, the pair's decision.
    pub decisions: Vec<f64>,
}

impl Tabulation {
    pub(crate) fn of(rows: &Rows, sense: Sense) -> Result<Self> {
        let cases =
            || (0..rows.pair_count()).flat_map(|pair| (0..rows.shocks()).map(move |shock| (pair, shock)));
        let width = cases().map(|(pair, shock)| rows.entry_range(pair, shock).len()).max().unwrap_or(0);
        let padded = crate::tabular::table::Dimensions { width: width as f64, ..rows.shape() };
        check_memory("table", 2.0 * padded.stored_bytes(), "use a smaller model or grid")?;
        let (states, choices) = names(rows);
        let mut all = Self { states, choices, shocks: rows.shocks(), width, ..Self::default() };
        for (pair, shock) in cases() {
            let ((successors, weights), end) = (rows.entries(pair, shock), all.weights.len() + width);
            all.payoffs.push(sense.apply(rows.reward(pair, shock)));
            all.successors.extend_from_slice(successors);
            all.weights.extend_from_slice(weights);
            all.successors.resize(end, 0);
            all.weights.resize(end, 0.0);
        }
        Ok(all)
    }
}

/// Each pair's state and choice.
fn names(rows: &Rows) -> (Vec<u32>, Vec<u32>) {
    let pairs = |state| rows.pairs(state).map(move |pair| (state as u32, rows.choice(pair)));
    (0..rows.states()).flat_map(pairs).unzip()
}

/// A run's Q, given as rewards. Unless `all_compete`, a pair that was never visited is greedy only if none was.
pub(crate) fn q_values(rows: &Rows, sense: Sense, q: &[f64], visits: Vec<u64>, all_compete: bool) -> QValues {
    let (states, choices) = names(rows);
    let best = |first: usize, state: usize| {
        let worth = |pair| if all_compete || visits[first + pair] > 0 { q[first + pair] } else { f64::MIN };
        rows.choice(rows.pairs(state).start + first_highest(rows.pairs(state).map(worth)))
    };
    let stages = (0..q.len()).step_by(rows.pair_count());
    let greedy = stages.flat_map(|first| (0..rows.states()).map(move |state| (first, state)));
    let greedy = greedy.map(|(first, state)| best(first, state)).collect();
    QValues { states, choices, values: q.iter().map(|&q| sense.apply(q)).collect(), visits, greedy }
}
