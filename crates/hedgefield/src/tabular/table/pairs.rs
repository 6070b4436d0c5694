//! One state's pairs, as a scan shows them.

use std::collections::HashMap;

use super::{Rows, Stencils};

/// The pairs of one state, with their outcomes.
pub(crate) struct Pairs<'a> {
    pub count: usize,
    pub shocks: usize,
    /// Pair p's outcome under shock value k is at `k * stride + p`.
    pub outcomes: &'a [f64],
    pub stride: usize,
    pub source: Successors<'a>,
}

/// Where the successors of some pairs are.
#[derive(Clone, Copy)]
pub(crate) enum Successors<'a> {
    Stored { rows: &'a Rows, first_pair: usize },
    Stencils { by_shock: &'a [Stencils], first_case: usize, first_choice: u32 },
}

impl Pairs<'_> {
    /// Every pair's outcome under one shock value.
    #[inline]
    pub fn outcomes(&self, shock: usize) -> &[f64] {
        &self.outcomes[shock * self.stride..][..self.count]
    }

    #[inline]
    pub fn outcome(&self, pair: usize, shock: usize) -> f64 {
        self.outcomes[shock * self.stride + pair]
    }

    #[inline]
    pub fn choice(&self, pair: usize) -> u32 {
        match self.source {
            Successors::Stored { rows, first_pair } => rows.choice(first_pair + pair),
            Successors::Stencils { first_choice, .. } => first_choice + pair as u32,
        }
    }

    /// How many successors a pair lists, over all shock values.
    #[inline]
    pub fn entry_count(&self, pair: usize) -> usize {
        match self.source {
            Successors::Stored { rows, first_pair } => {
                let range = |shock| rows.entry_range(first_pair + pair, shock);
                range(self.shocks - 1).end - range(0).start
            }
            Successors::Stencils { by_shock, .. } => self.shocks * by_shock[0].width(),
        }
    }

    /// Calls `each` with every successor listed, and its weight, which may be 0.
    #[inline(always)]
    pub fn for_each_corner(&self, pair: usize, shock: usize, mut each: impl FnMut(u32, f64)) {
        match self.source {
            Successors::Stored { rows, first_pair } => {
                let (successors, weights) = rows.entries(first_pair + pair, shock);
                successors.iter().zip(weights).for_each(|(&to, &weight)| each(to, weight));
            }
            Successors::Stencils { by_shock, first_case, .. } => {
                by_shock[shock].all_corners(first_case + pair).for_each(|(to, weight)| each(to, weight));
            }
        }
    }

    /// Calls `each` with every successor that has weight.
    #[inline]
    pub fn for_each_entry(&self, pair: usize, shock: usize, mut each: impl FnMut(u32, f64)) {
        self.for_each_corner(pair, shock, |to, weight| {
            if weight > 0.0 {
                each(to, weight);
            }
        });
    }

    /// Adds this state to `rows`, taking the outcomes as rewards.
    pub(super) fn copy_to(&self, rows: &mut Rows, prune: bool) {
        let mut best_with: HashMap<Vec<(u32, u64)>, usize> = HashMap::new();
        let mut key = Vec::new();
        for pair in 0..self.count {
            if prune {
                key.clear();
                for shock in 0..self.shocks {
                    self.for_each_entry(pair, shock, |to, weight| key.push((to, weight.to_bits())));
                }
                let covers =
                    |other| (0..self.shocks).all(|k| self.outcome(other, k) >= self.outcome(pair, k));
                match best_with.get_mut(&key) {
                    Some(other) if covers(*other) => continue,
                    Some(other) => *other = pair,
                    None => drop(best_with.insert(key.clone(), pair)),
                }
            }
            for shock in 0..self.shocks {
                self.for_each_entry(pair, shock, |to, weight| rows.push_entry(to, weight));
                rows.end_shock(self.outcome(pair, shock));
            }
            rows.end_pair(self.choice(pair));
        }
        rows.end_state();
    }
}
