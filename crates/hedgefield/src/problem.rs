//! A checked model on a grid: what planning, learning and studies share.

use std::sync::Arc;

use crate::ambiguity::Ball;
use crate::error::Result;
use crate::grid::{Grid, Lattice, compositions, lattice_pairs};
use crate::options::{AmbiguityOptions, Options, Projection, SolveOptions};
use crate::population::{GridTable, Model, Policies};
use crate::progress::Observer;
use crate::size::{self, Size};
use crate::solve::{Game, Plan, Start, solve_discounted};
use crate::table::{Rows, Table, store};

/// With no resolution given, the most points, and the most (pair, shock value) cases in one sweep.
const BUDGET: (f64, f64) = (2e5, 2e7);

/// A table up to this size is kept in memory. A larger one is quicker to recompute than to allocate.
const STORED_BYTES: f64 = 2e7;

/// A grid with more points than this starts from the solution on a coarser one.
const COARSEST: usize = 4000;

#[derive(Clone)]
pub(crate) struct Problem {
    /// With its law and start rescaled to sum to exactly 1.
    pub model: Model,
    pub options: Options,
    pub policies: Policies,
    pub grid: Arc<dyn Grid>,
    resolution: u64,
}

impl Problem {
    pub fn new(model: &Model, options: &Options) -> Result<Self> {
        model.validate()?;
        options.validate(model.shock.count())?;
        let mut model = model.clone();
        model.shock.law = model.shock.checked_law("shock")?;
        model.start = model.checked_start()?;
        let policies = Policies::new(&model, &options.grid)?;
        let (states, shocks) = (model.states.count(), model.shock.count());
        let affordable = |&resolution: &u64| {
            compositions(resolution, states) <= BUDGET.0
                && lattice_pairs(resolution, &policies) * shocks as f64 <= BUDGET.1
        };
        let resolution = options.grid.resolution;
        let resolution = resolution.unwrap_or_else(|| (2..=2000).take_while(affordable).last().unwrap_or(1));
        let points = compositions(resolution, states);
        let width = if options.grid.projection == Projection::Nearest { 1 } else { states };
        let bytes = size::solve_bytes(points, shocks, width as f64);
        size::check_fits(points, policies.total(), lattice_pairs(resolution, &policies), shocks, bytes)?;
        let grid = Arc::new(Lattice::new(&model.states, resolution, options.grid.projection));
        Ok(Self { model, options: options.clone(), policies, grid, resolution })
    }

    pub fn table(&self) -> GridTable<'_> {
        GridTable::new(&self.model, &*self.grid, &self.policies)
    }

    pub fn size(&self) -> Size {
        let shape = self.table().shape();
        let stored = if shape.stored_bytes() <= STORED_BYTES { shape.stored_bytes() } else { 0.0 };
        let every_pair = GridTable::new(&self.model, &*self.grid, &self.policies.with_redundant()).shape();
        Size {
            grid: self.grid.describe(),
            grid_points: shape.states,
            policies: self.policies.total(),
            pairs: shape.pairs,
            shocks: shape.shocks,
            solve_bytes: stored + size::solve_bytes(shape.states as f64, shape.shocks, shape.width),
            learn_bytes: size::learn_bytes(every_pair, 1),
        }
    }

    pub fn ball(&self, radius: f64) -> Result<Ball> {
        let options = AmbiguityOptions { radius, ..self.options.ambiguity.clone() };
        Ball::new(&self.model.shock.values, &self.model.shock.law, &options, self.model.criterion.discount())
    }

    /// The table in memory, if that is the quicker way to read it.
    pub fn stored(&self, observer: &dyn Observer) -> Result<Option<Rows>> {
        let table = self.table();
        let small = table.shape().stored_bytes() <= STORED_BYTES;
        small.then(|| store(&table, self.grid.width() == 1, observer)).transpose()
    }

    /// Solves against `ball`, reading `stored` if there is one.
    pub fn plan(&self, stored: Option<&Rows>, ball: &Ball, observer: &dyn Observer) -> Result<Plan> {
        let computed = self.table();
        let table = stored.map_or(&computed as &dyn Table, |rows| rows);
        let game = Game { table, ball, discount: self.model.criterion.discount() };
        let start = Start { values: self.coarse_values(ball, observer)?, choices: None };
        solve_discounted(game, start, &self.options.solve, observer)
    }

    fn coarse_values(&self, ball: &Ball, observer: &dyn Observer) -> Result<Option<Vec<f64>>> {
        if self.grid.points() <= COARSEST || self.resolution < 6 {
            return Ok(None);
        }
        let resolution = self.resolution / 3;
        let grid = Arc::new(Lattice::new(&self.model.states, resolution, Projection::Interpolate));
        let mut coarse = Self { grid, resolution, ..self.clone() };
        coarse.options.solve = SolveOptions { tolerance: None, max_sweeps: 6 };
        match coarse.plan(None, ball, observer) {
            Ok(plan) => Ok(Some(coarse.grid.carry(&plan.values, &*self.grid))),
            Err(crate::Error::Interrupted) => Err(crate::Error::Interrupted),
            // The model need only be sound on the grid that was asked for.
            Err(_) => Ok(None),
        }
    }

    /// The value to report, in the model's own terms: at the start, or else the mean over the grid.
    pub fn headline(&self, values: &[f64]) -> f64 {
        self.model.sense.apply(match &self.model.start {
            Some(start) => self.grid.value_at(start, values),
            None => values.iter().sum::<f64>() / values.len() as f64,
        })
    }
}
