//! The table of a model on a grid, computed as it is read.

use super::{Expander, Model, Policies};
use crate::error::Result;
use crate::grid::Grid;
use crate::table::{Pairs, Scan, Shape, Table};

/// One state for each grid point, and one pair for each policy there.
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
        let shape =
            Shape { states: grid.points(), pairs, shocks: model.shock.count(), width: grid.width() as f64 };
        Self { model, grid, policies, shape }
    }
}

impl Table for GridTable<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        let populations = self.grid.populations(scan.states.clone());
        let mut expander = Expander::new(self.model, self.grid, self.policies);
        expander.expand(&populations, scan, |point, pairs, _| visit(point, pairs))
    }
}
