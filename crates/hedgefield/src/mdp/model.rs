//! An MDP as its author sees it: with a name, labels and a criterion.

use std::sync::Arc;

use super::{Mdp, MdpSolution};
use crate::error::Result;
use crate::options::Options;
use crate::population::Criterion;
use crate::progress::Observer;

/// What the states, or the actions, of an [`Mdp`] are called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Labels {
    /// Whole numbers, rising.
    Numbers(Vec<u32>),
    /// Any text.
    Names(Vec<String>),
}

impl Labels {
    /// The numbers from 0.
    pub fn counting(count: usize) -> Self {
        Self::Numbers((0..count as u32).collect())
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Names(names) => names.len(),
        }
    }

    /// One label, as text.
    pub fn text(&self, index: usize) -> String {
        match self {
            Self::Numbers(numbers) => numbers[index].to_string(),
            Self::Names(names) => names[index].clone(),
        }
    }

    /// The place of a label.
    pub fn find(&self, text: &str) -> Option<usize> {
        match self {
            Self::Numbers(numbers) => numbers.binary_search(&text.parse().ok()?).ok(),
            Self::Names(names) => names.iter().position(|name| name == text),
        }
    }
}

/// An [`Mdp`] with all that a report on it needs.
#[derive(Clone, Debug, PartialEq)]
pub struct MdpModel {
    /// For titles.
    pub name: String,
    /// The transitions and payoffs.
    pub mdp: Arc<Mdp>,
    /// One label for each state.
    pub states: Labels,
    /// One label for each action number.
    pub actions: Labels,
    /// How payoffs add up.
    pub criterion: Criterion,
    /// The state whose value is reported. Without one, it is the mean over the states.
    pub start: Option<usize>,
}

impl MdpModel {
    /// Solves exactly. Of the options, only `solve` matters.
    pub fn solve(&self, options: &Options, observer: &dyn Observer) -> Result<MdpSolution> {
        self.mdp.solve(self.criterion, &options.solve, observer)
    }

    /// The one number that stands for the states' values.
    pub fn headline(&self, values: &[f64]) -> f64 {
        let values = &values[..self.mdp.states()];
        // Summing differences keeps the digits that the values share.
        let mean =
            || values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64;
        self.start.map_or_else(mean, |start| values[start])
    }
}
