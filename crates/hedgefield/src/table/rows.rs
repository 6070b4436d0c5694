//! A stored table, in compressed rows.

use std::ops::Range;

use super::{Pairs, Scan, Shape, Source, Table};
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

    pub fn states(&self) -> usize {
        self.first_pair.len() - 1
    }

    pub fn shocks(&self) -> usize {
        self.shocks
    }

    pub fn pair_count(&self) -> usize {
        self.choices.len()
    }

    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    pub fn choice(&self, pair: usize) -> u32 {
        self.choices[pair]
    }

    pub fn reward(&self, pair: usize, shock: usize) -> f64 {
        self.rewards[pair * self.shocks + shock]
    }

    /// The successors of a pair under one shock value, and their weights, which sum to 1.
    #[inline]
    pub fn entries(&self, pair: usize, shock: usize) -> (&[u32], &[f64]) {
        let row = pair * self.shocks + shock;
        let range = self.first_entry[row]..self.first_entry[row + 1];
        (&self.successors[range.clone()], &self.weights[range])
    }

    /// The mean of `values` over the successors of a pair under one shock value.
    #[inline]
    pub fn onward(&self, pair: usize, shock: usize, values: &[f64]) -> f64 {
        let (successors, weights) = self.entries(pair, shock);
        successors.iter().zip(weights).map(|(&to, weight)| weight * values[to as usize]).sum()
    }
}

impl Table for Rows {
    fn shape(&self) -> Shape {
        let width = self.successors.len() as f64 / self.rewards.len() as f64;
        Shape { states: self.states(), pairs: self.pair_count() as f64, shocks: self.shocks, width }
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        let mut outcomes = Vec::new();
        for state in scan.states.clone() {
            let mut pairs = self.pairs(state);
            if let Some(choice) = scan.only(state) {
                pairs.start += self.choices[pairs.clone()].partition_point(|&other| other < choice);
                pairs.end = pairs.start + 1;
            }
            outcomes.clear();
            for shock in 0..self.shocks {
                outcomes.extend(pairs.clone().map(|pair| match scan.values {
                    [] => self.reward(pair, shock),
                    values => self.reward(pair, shock) + scan.discount * self.onward(pair, shock, values),
                }));
            }
            let (count, source) = (pairs.len(), Source::Stored { rows: self, first_pair: pairs.start });
            visit(state, &Pairs { count, shocks: self.shocks, outcomes: &outcomes, stride: count, source });
        }
        Ok(())
    }
}
