//! The few numbers of a situation that an adversary learns from.
//!
//! All groups meet the same shocks, so the paths differ in far fewer ways than a large model has states, and sums of
//! neighbouring states tell them apart.

use std::borrow::Cow;
use std::ops::Range;

use crate::population::Model;

/// About the most sums of shares, and likewise of the stocks and previous levers.
const MAX_SUMS: usize = 128;

/// The entries of a situation that each number sums. A small situation is its own summary.
pub(super) struct Summary(Vec<Range<usize>>);

impl Summary {
    pub fn new(model: &Model) -> Self {
        let (states, compartments) = (model.states.count(), model.compartments().len());
        let cut = |all: Range<usize>, most: usize| {
            let size = all.len().div_ceil(most).max(1);
            all.clone().step_by(size).map(move |first| first..all.end.min(first + size))
        };
        let kept_apart = if compartments <= MAX_SUMS { compartments } else { 1 };
        let shares = cut(0..states, kept_apart).flat_map(|own| cut(own, MAX_SUMS / kept_apart));
        Self(shares.chain(cut(states..model.situation_len(), MAX_SUMS)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Its columns, from those of so many situations.
    pub fn of<'a>(&self, columns: &'a [f64], cases: usize) -> Cow<'a, [f64]> {
        if columns.len() == self.len() * cases {
            return columns.into();
        }
        let mut sums = vec![0.0; self.len() * cases];
        for (sums, entries) in sums.chunks_exact_mut(cases).zip(&self.0) {
            for column in columns[entries.start * cases..entries.end * cases].chunks_exact(cases) {
                sums.iter_mut().zip(column).for_each(|(sum, own)| *sum += own);
            }
        }
        sums.into()
    }
}
