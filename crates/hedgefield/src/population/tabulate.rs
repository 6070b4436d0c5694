//! The table of a model on a grid, computed as it is read.

use std::ops::Range;

use super::{Expander, Model, Policies};
use crate::error::Result;
use crate::grid::Grid;
use crate::table::{Pairs, Scan, Shape, Table};

/// One state for each grid point and row of the shock's law, and one pair for each policy there.
pub(crate) struct GridTable<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    shape: Shape,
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
        Self { model, grid, policies, shape }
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
        let populations = populations(self.model, self.grid, scan.states.clone());
        let mut expander = Expander::new(self.model, self.grid, self.policies);
        expander.expand(&populations, scan, |state, pairs, _| visit(state, pairs))
    }
}
