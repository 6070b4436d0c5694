//! The table that every solver and learner reads.
//!
//! Each state has some pairs, one for each choice. Under each shock value a pair has a reward and a
//! few weighted successors. A table may hold these or compute them afresh on each reading.

mod mdp_rows;
mod pairs;
mod rows;
mod stencils;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use mdp_rows::{Edge, MdpRows, Nature};
pub(crate) use pairs::{Pairs, Successors};
pub(crate) use rows::{Rows, mean_over};
pub(crate) use stencils::{Stencils, Vertices};

use crate::error::Result;
use crate::runtime::progress::Observer;

/// A piece of work for a thread has enough entries to repay its set-up, and few enough to stay in cache.
const MIN_BLOCK_ENTRIES: f64 = 24_000.0;
const MAX_BLOCK_ENTRIES: f64 = 200_000.0;

/// Within those limits, a table is cut into so many pieces.
const BLOCKS: f64 = 32.0;

/// What to read from a table.
#[derive(Clone)]
pub(crate) struct Scan<'a> {
    pub states: Range<usize>,
    /// For each of `states`, the one choice wanted, or `None` for all. Empty means all, everywhere.
    pub only: &'a [Option<u32>],
    /// Each outcome is the reward plus `discount` times the successors' mean of `values`.
    /// Empty values give the rewards alone.
    pub values: &'a [f64],
    pub discount: f64,
    /// The stage of a horizon, which matters only to a table that [changes](Table::changes_after).
    pub step: usize,
}

impl Scan<'_> {
    /// Every pair of some states, with its rewards as its outcomes.
    pub fn rewards(states: Range<usize>) -> Self {
        Self { states, only: &[], values: &[], discount: 0.0, step: 0 }
    }

    pub fn only(&self, state: usize) -> Option<u32> {
        self.only.get(state - self.states.start).copied().flatten()
    }
}

/// How large a table is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dimensions {
    pub states: usize,
    pub pairs: f64,
    pub shocks: usize,
    /// The mean number of successors of a pair under one shock value.
    pub width: f64,
}

impl Dimensions {
    /// How many states make one piece of work for a thread: a power of 2.
    pub fn block(&self) -> usize {
        let entries = self.pairs * self.shocks as f64 * self.width / self.states as f64;
        let each = (entries * self.states as f64 / BLOCKS).clamp(MIN_BLOCK_ENTRIES, MAX_BLOCK_ENTRIES);
        1 << ((each / entries) as usize).clamp(1, 4096).ilog2()
    }

    /// The memory that [`Rows`] of this shape take.
    pub fn stored_bytes(&self) -> f64 {
        self.pairs * (4.0 + self.shocks as f64 * (16.0 + 12.0 * self.width))
    }
}

pub(crate) trait Table: Sync {
    fn shape(&self) -> Dimensions;

    /// The table itself, if it is stored.
    fn rows(&self) -> Option<&Rows> {
        None
    }

    /// The table with its sets and final values, if it is an ordinary MDP's.
    fn mdp(&self) -> Option<MdpRows<'_>> {
        None
    }

    /// Whether the next stage of a horizon has other rewards or successors than this one.
    fn changes_after(&self, _step: usize) -> bool {
        false
    }

    /// Calls `visit` with each state of the scan, in order, and its pairs.
    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()>;
}

/// Copies a table into memory. With `prune`, a pair is left out if an earlier one has the same
/// successors and no smaller rewards.
pub(crate) fn store(table: &dyn Table, prune: bool, observer: &dyn Observer) -> Result<Rows> {
    let shape = table.shape();
    let read = |first: usize| {
        let mut part = Rows::new(shape.shocks);
        let scan = Scan::rewards(first..shape.states.min(first + shape.block()));
        table.scan(&scan, &mut |_, pairs| pairs.copy_to(&mut part, prune))?;
        observer.tick(0).map(|()| part)
    };
    let firsts: Vec<usize> = (0..shape.states).step_by(shape.block()).collect();
    let mut rows = Rows::new(shape.shocks);
    // In waves, so that the parts never double the memory.
    for wave in firsts.chunks(4 * rayon::current_num_threads()) {
        for part in wave.par_iter().map(|&first| read(first)).collect::<Vec<_>>() {
            rows.append(&part?);
        }
    }
    Ok(rows)
}
