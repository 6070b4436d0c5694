//! The table of a model on a grid, computed as it is read or kept from one reading.

mod expander;
mod sheet;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use expander::{Expander, Moves};
use sheet::Sheet;

use crate::error::Result;
use crate::plan::grid::points::{Grid, Policies};
use crate::population::Model;
use crate::runtime::progress::Observer;
use crate::tabular::table::{Pairs, Scan, Shape, Table};

/// A larger table is slow to read unless each sheet is fetched while the one before is used.
const CACHED_BYTES: f64 = 1e7;

/// One state for each grid point and row of the shock's law, and one pair for each policy there.
pub(crate) struct GridTable<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    shape: Shape,
    /// All of it, in order, once it is kept.
    sheets: Vec<Sheet>,
}

impl<'a> GridTable<'a> {
    pub fn new(model: &'a Model, grid: &'a dyn Grid, policies: &'a Policies) -> Self {
        let pairs = match policies.is_redundant() {
            true => grid.points() as f64 * policies.total(),
            false => grid.pairs(policies),
        };
        let rows = model.shock.law.rows();
        let shape = Shape {
            states: grid.points() * rows,
            pairs: pairs * rows as f64,
            shocks: model.shock.count(),
            width: grid.width() as f64,
        };
        Self { model, grid, policies, shape, sheets: Vec::new() }
    }

    /// The same table, computed once and for all.
    pub fn kept(self, observer: &dyn Observer) -> Result<Self> {
        let compute = |first: usize| {
            let states = first..self.shape.states.min(first + self.shape.block());
            let populations = populations(self.model, self.grid, states.clone());
            let scan = Scan { states, only: &[], values: &[], discount: 0.0 };
            let (mut expander, mut sheets) =
                (Expander::new(self.model, self.grid, self.policies), Vec::new());
            let mut next = first;
            while next < scan.states.end {
                let sheet = expander.next_sheet(&populations, &scan, next)?;
                next = sheet.numbers().end;
                sheets.push(sheet.clone());
            }
            observer.tick(0).map(|()| sheets)
        };
        let blocks: Vec<Result<_>> =
            (0..self.shape.states).into_par_iter().step_by(self.shape.block()).map(compute).collect();
        let sheets = blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(Self { sheets, ..self })
    }

    pub fn is_kept(&self) -> bool {
        !self.sheets.is_empty()
    }
}

/// The population of each of some states of that table, one after another.
pub(crate) fn populations(model: &Model, grid: &dyn Grid, states: Range<usize>) -> Vec<f64> {
    let (rows, width) = (model.shock.law.rows(), model.states.count());
    let first = states.start / rows;
    let points = grid.populations(first..states.end.div_ceil(rows));
    if rows == 1 {
        return points;
    }
    states.flat_map(|state| &points[(state / rows - first) * width..][..width]).copied().collect()
}

impl Table for GridTable<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        if self.is_kept() {
            let skipped = self.sheets.partition_point(|sheet| sheet.numbers().end <= scan.states.start);
            let mut outcomes = Vec::new();
            let sheets = self.sheets[skipped..].iter().take_while(|sheet| sheet.first < scan.states.end);
            for (index, sheet) in sheets.enumerate() {
                let next =
                    self.sheets.get(skipped + index + 1).filter(|_| self.shape.stored_bytes() > CACHED_BYTES);
                sheet.show(scan, &mut outcomes, |state, pairs, _| {
                    next.inspect(|next| next.prefetch(state - sheet.first));
                    visit(state, pairs);
                });
            }
            return Ok(());
        }
        let populations = populations(self.model, self.grid, scan.states.clone());
        let mut expander = Expander::new(self.model, self.grid, self.policies);
        expander.expand(&populations, scan, |state, pairs, _| visit(state, pairs))
    }
}
