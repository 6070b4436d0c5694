//! A stored table, in compressed rows.

use std::ops::Range;

use super::{Dimensions, Pairs, Scan, Successors, Table};
use crate::ambiguity::{Ball, Balls};
use crate::error::Result;

/// For each state some pairs; for each pair and shock value, a reward and weighted successors.
///
/// Rewards are always to be maximised: a cost is stored negated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rows {
    shocks: usize,
    first_pair: Vec<usize>,
    choices: Vec<u32>,
    rewards: Vec<f64>,
    first_entry: Vec<usize>,
    successors: Vec<u32>,
    weights: Vec<f64>,
}

impl Rows {
    /// An empty table. Fill it in order: entries, then `end_shock`, `end_pair` and `end_state`.
    pub fn new(shocks: usize) -> Self {
        Self {
            shocks,
            first_pair: vec![0],
            choices: Vec::new(),
            rewards: Vec::new(),
            first_entry: vec![0],
            successors: Vec::new(),
            weights: Vec::new(),
        }
    }

    /// Makes room for so many more pairs and entries.
    pub fn reserve(&mut self, pairs: usize, entries: usize) {
        self.choices.reserve(pairs);
        self.rewards.reserve(pairs * self.shocks);
        self.first_entry.reserve(pairs * self.shocks);
        self.successors.reserve(entries);
        self.weights.reserve(entries);
    }

    pub fn push_entry(&mut self, successor: u32, weight: f64) {
        self.successors.push(successor);
        self.weights.push(weight);
    }

    pub fn end_shock(&mut self, reward: f64) {
        self.rewards.push(reward);
        self.first_entry.push(self.successors.len());
    }

    /// `choice` names the pair among its state's. Choices rise, and of tied ones the lowest is taken.
    pub fn end_pair(&mut self, choice: u32) {
        self.choices.push(choice);
    }

    pub fn end_state(&mut self) {
        self.first_pair.push(self.choices.len());
    }

    /// Adds the states of `other` after these.
    pub fn append(&mut self, other: &Self) {
        let (pairs, entries) = (self.choices.len(), self.successors.len());
        self.first_pair.extend(other.first_pair[1..].iter().map(|first| first + pairs));
        self.first_entry.extend(other.first_entry[1..].iter().map(|first| first + entries));
        self.choices.extend_from_slice(&other.choices);
        self.rewards.extend_from_slice(&other.rewards);
        self.successors.extend_from_slice(&other.successors);
        self.weights.extend_from_slice(&other.weights);
    }

    /// A copy of some states' pairs, whose successors keep their numbers.
    pub fn of_states(&self, states: &[u32]) -> Self {
        let mut copy = Self::new(self.shocks);
        for &state in states {
            let pairs = self.pairs(state as usize);
            let starts = &self.first_entry[pairs.start * self.shocks..=pairs.end * self.shocks];
            let (entries, first) = (starts[0]..starts[starts.len() - 1], copy.successors.len());
            copy.first_entry.extend(starts[1..].iter().map(|start| start - entries.start + first));
            copy.rewards.extend_from_slice(self.rewards(pairs.clone()));
            copy.choices.extend_from_slice(&self.choices[pairs]);
            copy.successors.extend_from_slice(&self.successors[entries.clone()]);
            copy.weights.extend_from_slice(&self.weights[entries]);
            copy.end_state();
        }
        copy
    }

    /// One copy of the states for each of so many steps, each leading to the next. The last leads
    /// to state 0 with weight 0, so nothing is earned after it.
    pub fn unrolled(&self, steps: usize) -> Self {
        let mut all = Self::new(self.shocks);
        for step in 1..steps {
            let first = all.successors.len();
            all.append(self);
            all.successors[first..].iter_mut().for_each(|to| *to += (step * self.states()) as u32);
        }
        for state in 0..self.states() {
            for pair in self.pairs(state) {
                for shock in 0..self.shocks {
                    all.push_entry(0, 0.0);
                    all.end_shock(self.reward(pair, shock));
                }
                all.end_pair(self.choice(pair));
            }
            all.end_state();
        }
        all
    }

    pub fn state_of(&self, pair: usize) -> usize {
        self.first_pair.partition_point(|&first| first <= pair) - 1
    }

    /// The ball of a pair's state.
    #[inline]
    pub fn ball<'a>(&self, balls: &'a Balls, pair: usize) -> &'a Ball {
        balls.at(if balls.rows() > 1 { self.state_of(pair) } else { 0 })
    }

    pub fn states(&self) -> usize {
        self.first_pair.len() - 1
    }

    pub fn shocks(&self) -> usize {
        self.shocks
    }

    pub fn pair_count(&self) -> usize {
        self.choices.len()
    }

    #[inline]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    /// A state's first pair whose choice is not below this one.
    #[inline]
    pub fn pair_of(&self, state: usize, choice: u32) -> usize {
        let pairs = self.pairs(state);
        let choices = &self.choices[pairs.clone()];
        let in_place = choices.get(choice as usize) == Some(&choice);
        pairs.start
            + if in_place { choice as usize } else { choices.partition_point(|&other| other < choice) }
    }

    #[inline]
    pub fn choice(&self, pair: usize) -> u32 {
        self.choices[pair]
    }

    #[inline]
    pub fn reward(&self, pair: usize, shock: usize) -> f64 {
        self.rewards[pair * self.shocks + shock]
    }

    /// The rewards of some pairs, by pair and then by shock value.
    #[inline]
    pub fn rewards(&self, pairs: Range<usize>) -> &[f64] {
        &self.rewards[pairs.start * self.shocks..pairs.end * self.shocks]
    }

    pub fn entry_count(&self) -> usize {
        self.successors.len()
    }

    /// Where the entries of a pair under one shock value lie among all entries.
    #[inline]
    pub fn entry_range(&self, pair: usize, shock: usize) -> Range<usize> {
        let row = pair * self.shocks + shock;
        self.first_entry[row]..self.first_entry[row + 1]
    }

    /// The successors of a pair under one shock value, and their weights, which sum to 1, or to 0 at an end.
    #[inline]
    pub fn entries(&self, pair: usize, shock: usize) -> (&[u32], &[f64]) {
        let range = self.entry_range(pair, shock);
        (&self.successors[range.clone()], &self.weights[range])
    }

    /// Every successor that a state's pairs list, repeats and all.
    pub fn successors_of(&self, state: usize) -> &[u32] {
        let Range { start, end } = self.pairs(state);
        &self.successors[self.first_entry[start * self.shocks]..self.first_entry[end * self.shocks]]
    }

    /// The continuation value: the mean of `values` over the successors of a pair under one shock value.
    #[inline(always)]
    pub fn continuation(&self, pair: usize, shock: usize, values: &[f64]) -> f64 {
        mean_over(self.entries(pair, shock), values)
    }
}

/// The mean of `values` over some weighted successors.
#[inline(always)]
pub(crate) fn mean_over((successors, weights): (&[u32], &[f64]), values: &[f64]) -> f64 {
    successors.iter().zip(weights).map(|(&to, weight)| weight * values[to as usize]).sum()
}

impl Table for Rows {
    fn shape(&self) -> Dimensions {
        let width = self.successors.len() as f64 / self.rewards.len() as f64;
        Dimensions { states: self.states(), pairs: self.pair_count() as f64, shocks: self.shocks, width }
    }

    fn rows(&self) -> Option<&Rows> {
        Some(self)
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        let mut outcomes = Vec::new();
        for state in scan.states.clone() {
            let mut pairs = self.pairs(state);
            if let Some(choice) = scan.only(state) {
                pairs.start = self.pair_of(state, choice);
                pairs.end = pairs.start + 1;
            }
            outcomes.clear();
            for shock in 0..self.shocks {
                outcomes.extend(pairs.clone().map(|pair| match scan.values {
                    [] => self.reward(pair, shock),
                    values => {
                        self.reward(pair, shock) + scan.discount * self.continuation(pair, shock, values)
                    }
                }));
            }
            let (count, source) = (pairs.len(), Successors::Stored { rows: self, first_pair: pairs.start });
            visit(state, &Pairs { count, shocks: self.shocks, outcomes: &outcomes, stride: count, source });
        }
        Ok(())
    }
}
