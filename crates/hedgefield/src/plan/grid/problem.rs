//! A checked model on a grid: what planning, learning and studies share.

use std::ops::Range;
use std::sync::Arc;

use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::options::{Options, Projection, SolveOptions};
use crate::plan::grid::budget;
use crate::plan::grid::points::{
    Fitted, Grid, Lattice, Layout, Policies, Situations, compositions, lattice_pairs,
};
use crate::plan::grid::size::{self, Size};
use crate::plan::grid::stocks;
use crate::plan::grid::support::Support;
use crate::plan::grid::tabulate::{GridTable, situations, varies};
use crate::population::Model;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::tabular::solve::{Game, Plan};
use crate::tabular::table::{Dimensions, Table};

/// A table up to this size is kept in memory. A larger one is quicker to recompute than to allocate,
/// unless it is read often.
const KEPT_BYTES: f64 = 2e7;
const OFTEN_KEPT_BYTES: f64 = 4e8;

/// A horizon with so many steps reads its table often.
const OFTEN: usize = 8;

/// A grid with more points than this starts from the solution on a coarser one.
const COARSEST: usize = 4000;

#[derive(Clone)]
pub(crate) struct Problem {
    /// With its law and start rescaled to sum to exactly 1.
    pub model: Model,
    pub options: Options,
    pub policies: Policies,
    pub grid: Arc<dyn Grid>,
    /// The [stocks](stocks::schedule) at each step.
    pub stocks: Arc<[Vec<f64>]>,
    /// For a policy learned from a log, the pairs that it may take.
    pub support: Option<Arc<Support>>,
    /// Whether a fit ended at `grid.max_points`, and not by agreeing.
    pub spent_budget: bool,
    /// Whether [`Self::plan`] is a short run of Q-learning, so that a learner's grid is fitted without the planner.
    pub learns: bool,
}

impl Problem {
    /// Checks everything, and picks the grid. One that is to be fitted starts as a rough sketch.
    pub fn new(model: &Model, options: &Options) -> Result<Self> {
        Self::on(model, options, None)
    }

    /// [`Self::new`], on a given grid if there is one.
    pub fn on(model: &Model, options: &Options, layout: Option<Layout>) -> Result<Self> {
        let model = model.checked()?;
        options.validate(model.shock.count())?;
        if let Some(key) = model.structure().needs_paths() {
            let hint =
                "solve it with no `grid` keys and no `solve.planner`, so that it is planned along paths";
            return Err(Error::invalid(key, format!("a grid cannot take a model with [{key}]"), hint));
        }
        options.learn.iter().try_for_each(|learn| learn.check_for(model.criterion))?;
        if let Some(adverse) = &options.study.adverse_law {
            model.check_last(&adverse.checked("study.adverse_law", model.shock.count())?)?;
        }
        budget::check_reach(&model, options, None)?;
        let is_plain = model.structure().is_plain() && model.structure().groups.is_empty();
        let explain = |error| if is_plain { error } else { size::with_way_out(error) };
        let policies = Policies::new(&model, &options.grid).map_err(explain)?;
        let stocks: Arc<[_]> = stocks::schedule(&model, &policies)?.into();
        if layout.is_none() {
            budget::check_reach(&model, options, Some(&policies))?;
        }
        let (states, shocks) = (model.states.count(), model.shock.count());
        let layout = layout.unwrap_or_else(|| budget::first_layout(&model, options, &policies));
        let grid: Arc<dyn Grid> = match layout {
            Layout::Fitted(axes) => Arc::new(Fitted::new(states, axes)?),
            Layout::Even { resolution, projection } => {
                let points = compositions(resolution, states) * policies.levers.memories;
                let bytes = points * size::point_bytes(&model, projection);
                size::check_fits(
                    points,
                    policies.total(),
                    lattice_pairs(resolution, &policies)
                        * policies.levers.memories
                        * policies.levers.settings,
                    shocks,
                    bytes,
                )
                .map_err(explain)?;
                Arc::new(Lattice::new(&model.states, resolution, projection))
            }
        };
        let grid = Situations::over(grid, &model, &policies, &stocks);
        Ok(Self {
            model,
            options: options.clone(),
            policies,
            grid,
            stocks,
            support: None,
            spent_budget: false,
            learns: false,
        })
    }

    /// This problem on another grid of populations.
    pub fn regridded(self, grid: impl Grid + 'static) -> Self {
        Self { grid: Situations::over(Arc::new(grid), &self.model, &self.policies, &self.stocks), ..self }
    }

    /// The number of points at each population: one for each combination of previous levels.
    pub fn memories(&self) -> usize {
        self.policies.levers.memories as usize
    }

    /// The number of populations on the grid.
    pub fn populations(&self) -> usize {
        self.grid.points() / self.memories()
    }

    /// The model's first situation, if it has a start.
    pub fn start(&self) -> Option<Vec<f64>> {
        self.model.start.as_ref().map(|shares| self.model.situation(shares))
    }

    pub fn is_fitted(&self) -> bool {
        matches!(self.grid.layout(), Layout::Fitted(_))
    }

    /// The number of states at each point: one for each row of the shock's law.
    pub fn rows(&self) -> usize {
        self.model.shock.law.rows()
    }

    pub fn states(&self) -> usize {
        self.grid.points() * self.rows()
    }

    /// The table's state for a point and a latest shock.
    pub fn state(&self, point: usize, last: usize) -> usize {
        point * self.rows() + last % self.rows()
    }

    /// The situations of some of the table's states at a step, end to end.
    pub fn situations(&self, states: Range<usize>, step: usize) -> Vec<f64> {
        situations(&self.model, &*self.grid, states, step)
    }

    pub fn table(&self) -> GridTable<'_> {
        GridTable::new(&self.model, &*self.grid, &self.policies)
    }

    pub fn size(&self) -> Size {
        let mut shape = self.table().shape();
        let mut grid = self.grid.layout().to_string();
        if self.is_fitted() {
            shape.states = budget::max_points(&self.model, &self.options, &self.policies) as usize
                * self.memories()
                * self.rows();
            shape.pairs = shape.states as f64 * self.policies.total();
            grid = "fitted while solving; these sizes are its budget".into();
        }
        let stored = self.kept_bytes(shape);
        let every_pair =
            if self.keeps_redundant() { shape.states as f64 * self.policies.total() } else { shape.pairs };
        let grid_points = shape.states / self.rows();
        Size {
            grid,
            grid_points,
            policies: self.policies.total(),
            pairs: shape.pairs,
            shocks: shape.shocks,
            solve_bytes: stored
                + grid_points as f64 * size::point_bytes(&self.model, self.options.grid.projection),
            learn_bytes: size::learn_bytes(
                Dimensions { pairs: every_pair, ..shape },
                self.model.criterion,
                &self.options,
                1,
            ),
        }
    }

    /// This problem with another radius, and its ball.
    pub fn at_radius(&self, radius: f64) -> Result<(Self, Balls)> {
        let mut problem = self.clone();
        problem.options.ambiguity.radius = radius;
        let Model { shock, criterion, .. } = &self.model;
        Balls::new(shock, &problem.options.ambiguity, criterion.discount()).map(|ball| (problem, ball))
    }

    /// The table, kept in memory if that is the quicker way to read it.
    pub fn quickest_table(&self, observer: &dyn Observer) -> Result<GridTable<'_>> {
        let table = self.table();
        if self.kept_bytes(table.shape()) > 0.0 { table.kept(observer) } else { Ok(table) }
    }

    /// The memory of the table if it is worth keeping, and otherwise 0.
    fn kept_bytes(&self, shape: Dimensions) -> f64 {
        if varies(&self.model) {
            return 0.0;
        }
        let bytes = shape.stored_bytes() / self.rows() as f64;
        let often = self.model.criterion.stages() >= OFTEN;
        let fits = |most: f64| bytes <= most && check_memory("grid", 4.0 * bytes, "").is_ok();
        if fits(if often { OFTEN_KEPT_BYTES } else { KEPT_BYTES }) { bytes } else { 0.0 }
    }

    /// Solves against `ball` on this problem's `table`.
    pub fn plan(
        &self,
        table: &GridTable,
        ball: &Balls,
        guess: Option<Vec<f64>>,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        if self.learns {
            return self.learn_roughly(ball, observer);
        }
        let values = if guess.is_some() { guess } else { self.coarse_values(ball, observer)? };
        Game { table, ball, criterion: self.model.criterion }.solve(values, &self.options.solve, observer)
    }

    fn coarse_values(&self, ball: &Balls, observer: &dyn Observer) -> Result<Option<Vec<f64>>> {
        let (Layout::Even { resolution: resolution @ 6.., .. }, None, true) =
            (self.grid.layout(), self.model.criterion.horizon(), self.grid.points() > COARSEST)
        else {
            return Ok(None);
        };
        let mut coarse =
            self.clone().regridded(Lattice::new(&self.model.states, resolution / 3, Projection::Interpolate));
        coarse.options.solve = SolveOptions { max_sweeps: 6, ..Default::default() };
        match coarse.plan(&coarse.table(), ball, None, observer) {
            Ok(plan) => Ok(Some(coarse.grid.carry(&plan.values, &*self.grid))),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            // The model need only be sound on the grid that was asked for.
            Err(_) => Ok(None),
        }
    }

    /// A plan's value or gain, as [`Self::headline`] reports it.
    pub fn worth(&self, plan: &Plan) -> f64 {
        self.headline(plan.worth(self.states()))
    }

    /// The value to report, in the model's own terms: at the start, or else the mean over the grid.
    pub fn headline(&self, values: &[f64]) -> f64 {
        let (values, last) = (&values[..self.states()], self.model.shock.last);
        self.model.sense.apply(match &self.start() {
            Some(start) => self.grid.value_at(start, last.unwrap_or(0), values),
            None => self.mean(values, last),
        })
    }

    /// The mean of one stage's values over the points, after the shock `last` or else after any.
    pub fn mean(&self, values: &[f64], last: Option<usize>) -> f64 {
        let (first, stride) = last.map_or((0, 1), |last| (self.state(0, last), self.rows()));
        values[first..].iter().step_by(stride).sum::<f64>() / (values.len() / stride) as f64
    }
}
