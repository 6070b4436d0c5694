//! An ordinary MDP as a table: one shock value, and perhaps a set of laws around each row.

use super::{Dimensions, Pairs, Rows, Scan, Table};
use crate::ambiguity::{Row, RowScratch, RowSets};
use crate::error::Result;

/// The rows of an ordinary MDP, with all that its solvers need beside them.
#[derive(Clone, Copy)]
pub(crate) struct MdpRows<'a> {
    pub rows: &'a Rows,
    /// Each entry's own reward. Empty if each is its pair's.
    pub own_rewards: &'a [f64],
    pub sets: Option<&'a RowSets<'a>>,
    /// What each state is worth after the last step of a horizon or, for the total, if it absorbs. Empty for 0.
    pub final_values: &'a [f64],
}

/// One successor that a pair can have.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    /// Its place in the pair's row.
    pub place: usize,
    pub to: usize,
    pub reward: f64,
}

impl<'a> MdpRows<'a> {
    /// Rows with no sets and no final values.
    pub fn plain(rows: &'a Rows, own_rewards: &'a [f64]) -> Self {
        Self { rows, own_rewards, sets: None, final_values: &[] }
    }

    pub fn is_optimistic(&self) -> bool {
        self.sets.is_some_and(|sets| sets.optimistic)
    }

    #[inline]
    pub fn row(&self, pair: usize) -> Row<'a> {
        Row { pair, entries: self.rows.entry_range(pair, 0), reference: self.rows.entries(pair, 0).1 }
    }

    #[inline]
    pub fn shift(&self, pair: usize) -> f64 {
        self.sets.and_then(|sets| sets.shifts.get(pair)).copied().unwrap_or(0.0)
    }

    /// Every successor that a pair lists.
    #[inline(always)]
    pub fn listed(&self, pair: usize) -> impl Iterator<Item = Edge> + Clone + use<'a> {
        let own = self.own_rewards.get(self.rows.entry_range(pair, 0)).unwrap_or_default();
        let (mean, shift) = (self.rows.reward(pair, 0), self.shift(pair));
        let edge = move |(place, &to): (usize, &u32)| Edge {
            place,
            to: to as usize,
            reward: own.get(place).unwrap_or(&mean) + shift,
        };
        self.rows.entries(pair, 0).0.iter().enumerate().map(edge)
    }

    /// Those to which some law gives a chance.
    #[inline]
    pub fn possible(&self, pair: usize) -> impl Iterator<Item = Edge> + Clone + use<'a> {
        let (sets, row) = (self.sets, self.row(pair));
        self.listed(pair).filter(move |edge| {
            sets.map_or(row.reference[edge.place] > 0.0, |sets| sets.is_possible(&row, edge.place))
        })
    }

    /// Those to which every law is known to.
    #[inline]
    pub fn sure(&self, pair: usize) -> impl Iterator<Item = Edge> + Clone + use<'a> {
        let (sets, row) = (self.sets, self.row(pair));
        self.listed(pair).filter(move |edge| {
            sets.map_or(row.reference[edge.place] > 0.0, |sets| sets.is_sure(&row, edge.place))
        })
    }

    /// Whether the choice of a law may decide which successors can follow.
    pub fn can_cut(&self) -> bool {
        let cuts = |pair| self.sure(pair).count() < self.possible(pair).count();
        self.sets.is_some() && (0..self.rows.pair_count()).any(cuts)
    }

    /// Whether nothing leaves a state.
    #[inline]
    pub fn absorbs(&self, state: usize) -> bool {
        self.rows.pairs(state).all(|pair| self.possible(pair).all(|edge| edge.to == state))
    }

    /// Whether a state absorbs, with no reward.
    pub fn rests(&self, state: usize) -> bool {
        self.rows.pairs(state).all(|pair| self.idles(state, pair))
    }

    /// Whether a pair stays in its state, with no reward.
    #[inline]
    pub fn idles(&self, state: usize, pair: usize) -> bool {
        self.possible(pair).all(|edge| edge.to == state && edge.reward == 0.0)
    }

    pub fn final_value(&self, state: usize) -> f64 {
        self.final_values.get(state).copied().unwrap_or(0.0)
    }
}

impl Table for MdpRows<'_> {
    fn shape(&self) -> Dimensions {
        self.rows.shape()
    }

    fn rows(&self) -> Option<&Rows> {
        Some(self.rows)
    }

    fn mdp(&self) -> Option<MdpRows<'_>> {
        Some(*self)
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        self.rows.scan(scan, visit)
    }
}

/// Finds the law that nature picks for one pair after another: the worst, or the best for an optimist.
#[derive(Clone)]
pub(crate) struct Nature<'a> {
    pub table: MdpRows<'a>,
    /// The last law found.
    pub law: Vec<f64>,
    outcomes: Vec<f64>,
    scratch: RowScratch,
}

impl<'a> Nature<'a> {
    pub fn new(table: MdpRows<'a>) -> Self {
        Self { table, law: Vec::new(), outcomes: Vec::new(), scratch: RowScratch::default() }
    }

    /// The least mean of an outcome over a pair's set.
    #[inline(always)]
    pub fn least(&mut self, pair: usize, outcome: impl FnMut(Edge) -> f64) -> f64 {
        self.outcomes.clear();
        self.outcomes.extend(self.table.listed(pair).map(outcome));
        self.solve(pair)
    }

    fn solve(&mut self, pair: usize) -> f64 {
        let row = self.table.row(pair);
        self.law.resize(row.reference.len(), 0.0);
        let Some(sets) = self.table.sets else {
            self.law.copy_from_slice(row.reference);
            return self.law.iter().zip(&self.outcomes).map(|(chance, outcome)| chance * outcome).sum();
        };
        sets.least(&row, &self.outcomes, &mut self.law, &mut self.scratch)
    }

    /// The mean of an outcome under nature's law.
    #[inline(always)]
    pub fn reply(&mut self, pair: usize, mut outcome: impl FnMut(Edge) -> f64) -> f64 {
        let sign = if self.table.is_optimistic() { -1.0 } else { 1.0 };
        sign * self.least(pair, |edge| sign * outcome(edge))
    }

    /// What a pair is worth when the states are worth `values`.
    #[inline]
    pub fn back_up(&mut self, pair: usize, discount: f64, values: &[f64]) -> f64 {
        self.reply(pair, |edge| edge.reward + discount * values[edge.to])
    }

    /// How far [`Self::back_up`] is from the mean under the reference law. Added to the outcome of a successor drawn
    /// from that law, it gives a learner's target, whose mean is the backup and which varies only as the outcomes do.
    #[inline]
    pub fn correction(&mut self, pair: usize, discount: f64, values: &[f64]) -> f64 {
        let rows = self.table.rows;
        self.back_up(pair, discount, values)
            - rows.reward(pair, 0)
            - discount * rows.continuation(pair, 0, values)
    }

    /// Whether some law gives no chance to the `unwanted` successors.
    #[inline]
    pub fn can_avoid(&mut self, pair: usize, unwanted: impl Fn(Edge) -> bool) -> bool {
        if self.table.sure(pair).any(&unwanted) {
            return false;
        }
        self.table.sets.is_none() || self.least(pair, |edge| f64::from(unwanted(edge))) == 0.0
    }
}
