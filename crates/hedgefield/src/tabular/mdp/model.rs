//! An MDP as its author sees it: with a name, labels and a criterion.

use std::sync::Arc;

use super::{Mdp, MdpSolution, MdpStart};
use crate::error::Result;
use crate::options::Options;
use crate::population::Criterion;
use crate::runtime::progress::Observer;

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

    /// The place of a label. As in a table, `3.0` is another spelling of `3`.
    pub fn find(&self, text: &str) -> Option<usize> {
        let whole = Self::whole(text);
        match self {
            Self::Numbers(numbers) => numbers.binary_search(&whole.or_else(|| text.parse().ok())?).ok(),
            Self::Names(names) => {
                let place = |text: &str| names.iter().position(|name| name == text);
                place(text).or_else(|| place(&whole?.to_string()))
            }
        }
    }

    /// The number that a label is: `3`, or `3.0` and `3e+0` as array libraries write it. With a leading zero, as
    /// in `011`, digits are a name.
    pub fn whole(text: &str) -> Option<u32> {
        match text.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'0'..=b'9', ..] => text.parse().ok().or_else(|| {
                let spelt_as_float = text.contains('.') || text.contains("e+");
                text.parse()
                    .ok()
                    .filter(|number: &f64| spelt_as_float && number.fract() == 0.0)
                    .map(|number| number as u32)
            }),
            _ => None,
        }
    }

    /// Adds a label unlike the others: the next number, or `name` in as many brackets as that takes.
    pub(super) fn push_new(&mut self, name: &str) {
        match self {
            Self::Numbers(numbers) => numbers.push(numbers.last().map_or(0, |last| last + 1)),
            Self::Names(names) => {
                let mut spellings =
                    std::iter::successors(Some(name.to_owned()), |name| Some(format!("({name})")));
                let new = spellings.find(|name| !names.contains(name));
                names.extend(new);
            }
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
    /// Where the reported value is taken.
    pub start: MdpStart,
}

impl MdpModel {
    /// Solves exactly. Of the options, only `solve` matters.
    pub fn solve(&self, options: &Options, observer: &dyn Observer) -> Result<MdpSolution> {
        self.mdp.solve(self.criterion, &options.solve, observer)
    }

    /// The one number that stands for the states' values.
    pub fn headline(&self, values: &[f64]) -> f64 {
        self.start.mean(values)
    }
}
