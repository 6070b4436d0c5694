//! The matrix I - β P of a Markov chain, in blocks that threads write side by side.
//!
//! It only corrects values whose residual is then computed afresh, so P is kept in single precision.
//! Each diagonal entry is derived from its rounded row, which keeps the matrix that of a true chain
//! however close β is to 1. Where that is not enough, each weight is [split](Matrix::split) into two entries.

use rayon::prelude::*;

use crate::error::Result;
use crate::tabular::graph::components;
use crate::tabular::solve::scale::range;
use crate::tabular::table::{Dimensions, Pairs};

/// What a chain that never ends loses in each step, so that its matrix can be factored.
pub(super) const TRICKLE: f64 = 1e-18;

const OUTSIDE: u32 = u32::MAX;

/// Below this many entries, threads cost more than they save.
const PARALLEL: usize = 40_000;

#[derive(Default)]
pub(in crate::tabular::solve) struct Matrix {
    pub blocks: Vec<Block>,
    /// A power of 2.
    block_size: usize,
    /// What every row loses in a step.
    pub(super) leak: f64,
    /// What each row loses besides, to states left out of a part. Empty if that is nothing.
    pub(super) exits: Vec<f64>,
    /// Working space for [`Self::restrict`], all `OUTSIDE` between calls.
    places: Vec<u32>,
}

/// Consecutive rows. Each says: x = (b + the weighted sum of x over its entries) / diagonal.
#[derive(Default)]
pub(in crate::tabular::solve) struct Block {
    first: usize,
    discount: f64,
    ends: Vec<u32>,
    /// Column and β P, off the diagonal.
    entries: Vec<(u32, f32)>,
    inverse_diagonal: Vec<f64>,
    /// Whether there are entries left of the diagonal, and right of it.
    sides: [bool; 2],
    is_split: bool,
}

/// Writes a [`Block`], row by row.
pub(in crate::tabular::solve) struct RowWriter<'a> {
    block: &'a mut Block,
    discount: f64,
    row: u32,
    row_start: usize,
    /// Where a column was last written. Shock values share most successors, and this merges them.
    seen: [u32; 1024],
}

impl Block {
    /// Makes room for so many entries.
    pub fn reserved(&mut self, entries: usize) -> &mut Self {
        self.entries.reserve(entries.saturating_sub(self.entries.len()));
        self
    }

    pub fn rewrite(&mut self) -> RowWriter<'_> {
        self.ends.clear();
        self.entries.clear();
        self.inverse_diagonal.clear();
        self.sides = [false; 2];
        RowWriter {
            discount: self.discount,
            row: self.first as u32,
            block: self,
            row_start: 0,
            seen: [0; 1024],
        }
    }

    #[inline]
    fn row(&self, index: usize) -> &[(u32, f32)] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.entries[start as usize..self.ends[index] as usize]
    }

    #[inline]
    fn row_sum(&self, index: usize, x: &[f64]) -> f64 {
        self.row(index).iter().map(|&(to, weight)| f64::from(weight) * x[to as usize]).sum()
    }
}

impl RowWriter<'_> {
    /// A whole row: a pair's successors, with each shock value's weighted by its chance.
    #[inline]
    pub fn add_mixture(&mut self, pairs: &Pairs, pair: usize, law: &[f64]) {
        if self.block.is_split {
            for (shock, &chance) in law.iter().enumerate() {
                pairs.for_each_corner(pair, shock, |to, weight| self.add_split(to, chance * weight));
            }
            return self.end_row(1.0 - self.discount);
        }
        let Self { block, discount, row, row_start, seen } = self;
        block.entries.resize(*row_start + pairs.entry_count(pair), (0, 0.0));
        let (entries, row, mut count) = (&mut block.entries[*row_start..], *row, 0);
        for (shock, &chance) in law.iter().enumerate().filter(|(_, chance)| **chance > 0.0) {
            let chance = *discount * chance;
            pairs.for_each_corner(pair, shock, |to, weight| {
                let kept = (weight > 0.0) & (to != row);
                let weight = if kept { greater((chance * weight) as f32, f32::MIN_POSITIVE) } else { 0.0 };
                let seen = &mut seen[(to.wrapping_mul(0x9E37_79B1) >> 22) as usize];
                let place = seen.wrapping_sub(*row_start as u32) as usize;
                if place < count && entries[place].0 == to {
                    entries[place].1 += weight;
                } else {
                    (*seen, entries[count]) = ((*row_start + count) as u32, (to, weight));
                    count += usize::from(kept);
                }
            });
        }
        block.entries.truncate(*row_start + count);
        self.end_row(1.0 - self.discount);
    }

    /// A whole row, whose columns seldom repeat.
    #[inline]
    pub fn add_row(&mut self, (columns, chances): (&[u32], &[f64])) {
        if self.block.is_split {
            return self.add_law(columns, chances);
        }
        let (row, discount, entries) = (self.row, self.discount, &mut self.block.entries);
        let entry = |(&to, &chance): (&u32, &f64)| (to, ((discount * chance) as f32).max(f32::MIN_POSITIVE));
        let all = columns.iter().zip(chances).map(entry);
        if columns.iter().fold(false, |stays, &to| stays | (to == row)) {
            entries.extend(all.filter(|entry| entry.0 != row));
        } else {
            entries.extend(all);
        }
        self.end_row(1.0 - self.discount);
    }

    /// A whole row, in which some chances may be 0.
    #[inline]
    pub fn add_law(&mut self, columns: &[u32], chances: &[f64]) {
        if self.block.is_split {
            columns.iter().zip(chances).for_each(|(&to, &chance)| self.add_split(to, chance));
            return self.end_row(1.0 - self.discount);
        }
        let (row, discount) = (self.row, self.discount);
        let kept = columns.iter().zip(chances).filter(|&(&to, &chance)| (to != row) & (chance > 0.0));
        let entry =
            |(&to, &chance): (&u32, &f64)| (to, greater((discount * chance) as f32, f32::MIN_POSITIVE));
        self.block.entries.extend(kept.map(entry));
        self.end_row(1.0 - discount);
    }

    /// One weight as its leading digits and the rest. The first is rounded down, since no weight may be negative.
    #[cold]
    fn add_split(&mut self, to: u32, chance: f64) {
        let weight = self.discount * chance;
        let leading =
            if f64::from(weight as f32) > weight { (weight as f32).next_down() } else { weight as f32 };
        let parts = [leading, (weight - f64::from(leading)) as f32].map(|part| (to, part));
        self.block
            .entries
            .extend(parts.into_iter().filter(|entry| to != self.row && entry.1 >= f32::MIN_POSITIVE));
    }

    #[inline]
    fn end_row(&mut self, leak: f64) {
        let block = &mut *self.block;
        let (mut sum, mut sides) = (0.0, block.sides);
        for &(to, weight) in &block.entries[self.row_start..] {
            sum += f64::from(weight);
            sides = [sides[0] | (to < self.row), sides[1] | (to > self.row)];
        }
        block.sides = sides;
        block.inverse_diagonal.push(1.0 / (leak + sum));
        self.row_start = block.entries.len();
        block.ends.push(self.row_start as u32);
        self.row += 1;
    }
}

impl Matrix {
    /// Room for a table's chains under a discount, in the blocks of its sweeps.
    pub fn of(shape: Dimensions, discount: f64) -> Self {
        let mut matrix = Self::default();
        matrix.blocks_mut(shape.states, shape.block(), discount);
        matrix
    }

    /// From now on, keeps each weight as the sum of two entries, which is nearly double precision.
    pub fn split(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.is_split = true);
    }

    /// The blocks of a whole chain, to be rewritten with this discount.
    fn blocks_mut(&mut self, states: usize, block_size: usize, discount: f64) -> &mut [Block] {
        (self.block_size, self.leak) = (block_size, 1.0 - discount);
        self.blocks.resize_with(states.div_ceil(block_size), Block::default);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            (block.first, block.discount) = (index * block_size, discount);
        }
        &mut self.blocks
    }

    /// Becomes the part of a chain on some states, numbered as listed.
    pub fn restrict(&mut self, whole: &Self, states: &[u32]) {
        let mut places = std::mem::take(&mut self.places);
        places.resize(whole.size(), OUTSIDE);
        (0..).zip(states).for_each(|(place, &state)| places[state as usize] = place);
        let (mut exits, leak) = (vec![0.0; states.len()], whole.leak.max(TRICKLE));
        let size = whole.block_size;
        let blocks = self.blocks_mut(states.len(), size, 1.0).par_iter_mut();
        blocks.zip(exits.par_chunks_mut(size)).enumerate().for_each(|(index, (block, exits))| {
            let mut rows = block.rewrite();
            for (exit, &state) in exits.iter_mut().zip(&states[index * size..]) {
                *exit = whole.exits.get(state as usize).copied().unwrap_or(0.0);
                for &(to, weight) in whole.row(state as usize) {
                    match places[to as usize] {
                        OUTSIDE => *exit += f64::from(weight),
                        place => rows.block.entries.push((place, weight)),
                    }
                }
                rows.end_row(leak + *exit);
            }
        });
        if exits.iter().all(|&exit| exit == 0.0) {
            exits.clear();
        }
        states.iter().for_each(|&state| places[state as usize] = OUTSIDE);
        (self.leak, self.exits, self.places) = (leak, exits, places);
    }

    pub fn size(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.first + block.ends.len())
    }

    pub fn entries(&self) -> usize {
        self.blocks.iter().map(|block| block.entries.len()).sum()
    }

    /// A row's columns and weights, off the diagonal. A column may come twice.
    #[inline]
    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        let (block, index) = self.find(row);
        block.row(index)
    }

    #[inline]
    fn find(&self, row: usize) -> (&Block, usize) {
        (&self.blocks[row >> self.block_size.trailing_zeros()], row & (self.block_size - 1))
    }

    /// The weighted sum of x over a row's entries.
    #[inline]
    pub fn row_sum(&self, row: usize, x: &[f64]) -> f64 {
        let (block, index) = self.find(row);
        block.row_sum(index, x)
    }

    /// A row's x, from its b and the other rows' x.
    #[inline]
    pub fn solve_row(&self, row: usize, b: f64, x: &[f64]) -> f64 {
        let (block, index) = self.find(row);
        (b + block.row_sum(index, x)) * block.inverse_diagonal[index]
    }

    /// Visits the chain's strongly connected components, each after all that it leads to.
    #[inline]
    pub fn components(&self, visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let (size, successors) = (self.size(), |row| self.row(row).iter().map(|entry| entry.0));
        // A few rows show the flow. Taken against it, most states find all their successors done.
        let lean = |row| successors(row).map(move |to| if to as usize > row { 1 } else { -1 });
        let upwards = (0..size).step_by((size / 64) | 1).flat_map(lean).sum::<i64>() > 0;
        components(
            size,
            (0..size).map(|root| if upwards { size - 1 - root } else { root }),
            successors,
            visit,
        )
    }

    /// If the chain only moves one way through the states: whether that is upwards.
    pub fn one_way(&self) -> Option<bool> {
        let [left, right] = [0, 1].map(|side| self.blocks.iter().any(|block| block.sides[side]));
        (!left || !right).then_some(right)
    }

    /// Writes β P (x - shift), and returns its least and greatest entry.
    pub fn step(&self, x: &[f64], shift: f64, image: &mut [f64]) -> (f64, f64) {
        let each = |(block, image): (&Block, &mut [f64])| {
            let (mut rest, mut start, kept) = (&block.entries[..], 0, 1.0 - self.leak);
            for ((image, &own), &end) in image.iter_mut().zip(&x[block.first..]).zip(&block.ends) {
                let row;
                (row, rest) = rest.split_at((end - std::mem::replace(&mut start, end)) as usize);
                let moves = row.iter().map(|&(to, weight)| f64::from(weight) * (x[to as usize] - own));
                *image = kept * (own - shift) + moves.sum::<f64>();
            }
            range(image)
        };
        let together = if self.entries() < PARALLEL { usize::MAX } else { 1 };
        let blocks = self.blocks.par_iter().zip(image.par_chunks_mut(self.block_size)).with_min_len(together);
        blocks.map(each).reduce(|| range(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// One Gauss-Seidel pass over x. `source` gives a row's b from its number and its old x.
    #[inline]
    pub fn pass(&self, backward: bool, x: &mut [f64], source: impl Fn(usize, f64) -> f64) {
        let mut update = |block: &Block, index: usize| {
            let row = block.first + index;
            x[row] = (source(row, x[row]) + block.row_sum(index, x)) * block.inverse_diagonal[index];
        };
        if backward {
            self.blocks
                .iter()
                .rev()
                .for_each(|block| (0..block.ends.len()).rev().for_each(|i| update(block, i)));
        } else {
            self.blocks.iter().for_each(|block| (0..block.ends.len()).for_each(|i| update(block, i)));
        }
    }
}

/// The maximum of two numbers that are not NaN, in one instruction.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
