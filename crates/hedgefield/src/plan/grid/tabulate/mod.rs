//! The table of a model on a grid, computed as it is read or kept from one reading.

mod block;
mod decider;
mod expander;

use std::ops::Range;

use rayon::prelude::*;

use block::TransitionBlock;
pub(crate) use decider::Decider;
pub(crate) use expander::{Expander, Moves};

use crate::error::Result;
use crate::plan::grid::points::{Grid, Policies};
use crate::population::Model;
use crate::runtime::progress::Observer;
use crate::tabular::table::{Dimensions, Pairs, Scan, Table};

/// In a larger table each block is fetched while the one before is used, which makes a long horizon 1.5 times faster.
const CACHED_BYTES: f64 = 1e7;

/// One state for each grid point and row of the shock's law, and one pair for each policy there.
pub(crate) struct GridTable<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    shape: Dimensions,
    /// All of its first stage, in order, once it is kept.
    blocks: Vec<TransitionBlock>,
}

impl<'a> GridTable<'a> {
    pub fn new(model: &'a Model, grid: &'a dyn Grid, policies: &'a Policies) -> Self {
        let pairs = match policies.is_redundant() {
            true => grid.points() as f64 * policies.total(),
            false => grid.pairs(policies),
        };
        let rows = model.shock.law.rows();
        let shape = Dimensions {
            states: grid.points() * rows,
            pairs: pairs * rows as f64,
            shocks: model.shock.count(),
            width: grid.width() as f64,
        };
        Self { model, grid, policies, shape, blocks: Vec::new() }
    }

    /// The same table, computed once and for all.
    pub fn kept(self, observer: &dyn Observer) -> Result<Self> {
        let compute = |first: usize| {
            let states = first..self.shape.states.min(first + self.shape.block());
            let populations = situations(self.model, self.grid, states.clone(), 0);
            let scan = Scan::rewards(states);
            let (mut expander, mut blocks) =
                (Expander::new(self.model, self.grid, self.policies).on_grid(), Vec::new());
            let mut next = first;
            while next < scan.states.end {
                let block = expander.next_block(&populations, &scan, next)?;
                next = block.numbers().end;
                blocks.push(block.clone());
            }
            observer.tick(0).map(|()| blocks)
        };
        let parts: Vec<Result<_>> =
            (0..self.shape.states).into_par_iter().step_by(self.shape.block()).map(compute).collect();
        let blocks = parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(Self { blocks, ..self })
    }

    pub fn is_kept(&self) -> bool {
        !self.blocks.is_empty()
    }
}

/// Whether each stage of a model's table may differ from every other.
pub(crate) fn varies(model: &Model) -> bool {
    let structure = model.structure();
    model.criterion.horizon().is_some() && (structure.calendar.varies || !structure.stocks.is_empty())
}

/// The situation of each of some states of that table at a step, one after another.
pub(crate) fn situations(model: &Model, grid: &dyn Grid, states: Range<usize>, step: usize) -> Vec<f64> {
    let (rows, width) = (model.shock.law.rows(), model.situation_len());
    let first = states.start / rows;
    let points = grid.situations(first..states.end.div_ceil(rows), step);
    if rows == 1 {
        return points;
    }
    states.flat_map(|state| &points[(state / rows - first) * width..][..width]).copied().collect()
}

impl Table for GridTable<'_> {
    fn shape(&self) -> Dimensions {
        self.shape
    }

    fn changes_after(&self, step: usize) -> bool {
        varies(self.model) || self.model.pays_final(step + 1)
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        if self.is_kept() && (scan.step == 0 || !self.changes_after(scan.step - 1)) {
            let skipped = self.blocks.partition_point(|block| block.numbers().end <= scan.states.start);
            let mut outcomes = Vec::new();
            let blocks = self.blocks[skipped..].iter().take_while(|block| block.first < scan.states.end);
            for (index, block) in blocks.enumerate() {
                let next =
                    self.blocks.get(skipped + index + 1).filter(|_| self.shape.stored_bytes() > CACHED_BYTES);
                block.show(scan, &mut outcomes, |state, pairs, _| {
                    next.inspect(|next| next.prefetch(state - block.first));
                    visit(state, pairs);
                });
            }
            return Ok(());
        }
        let populations = situations(self.model, self.grid, scan.states.clone(), scan.step);
        let mut expander = Expander::new(self.model, self.grid, self.policies).on_grid();
        expander.expand(&populations, scan, |state, pairs, _| visit(state, pairs))
    }
}
