//! A solved policy.

use crate::ambiguity::Ball;
use crate::error::Result;
use crate::fit;
use crate::grid::Layout;
use crate::options::Options;
use crate::population::Model;
use crate::problem::Problem;
use crate::progress::Observer;
use crate::solve::Plan;

/// A value and a choice at each point of a grid: for ever, or for each step of a finite horizon.
#[derive(Clone)]
pub struct Policy {
    pub(crate) problem: Problem,
    pub(crate) ball: Ball,
    pub(crate) plan: Plan,
}

/// How a policy's values were found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// No value is further than this from the grid's exact one.
    pub error_bound: f64,
    /// Whether the exact planner reached its tolerance.
    pub converged: bool,
    /// The exact planner's sweeps over the table.
    pub sweeps: u64,
    /// The run that the values come from, if they were learned.
    pub learned: Option<Learned>,
}

/// A run of Q-learning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Learned {
    /// Its seed.
    pub seed: u64,
    /// Its single-pair updates.
    pub updates: u64,
}

impl Policy {
    /// Solves a problem for one radius, fitting its grid first if it is that kind.
    pub(crate) fn solve(problem: &Problem, radius: f64, observer: &dyn Observer) -> Result<Self> {
        let (problem, ball) = problem.at_radius(radius)?;
        if problem.is_fitted() {
            return fit::solve(problem, ball, observer);
        }
        let plan = problem.plan(problem.stored(observer)?.as_ref(), &ball, None, observer)?;
        Ok(Self { problem, ball, plan })
    }

    /// The model that was solved.
    pub fn model(&self) -> &Model {
        &self.problem.model
    }

    /// The options that it was solved with.
    pub fn options(&self) -> &Options {
        &self.problem.options
    }

    /// How its values were found.
    pub fn status(&self) -> Status {
        let Plan { error_bound, converged, sweeps, learned, .. } = self.plan;
        Status { error_bound, converged, sweeps, learned }
    }

    /// Whether `solve.max_sweeps` cut the planner short. Otherwise only rounding keeps it from its tolerance.
    pub fn ran_out_of_sweeps(&self) -> bool {
        let limited = self.problem.model.criterion.horizon().is_none();
        limited && !self.plan.converged && self.plan.sweeps >= self.options().solve.max_sweeps
    }

    /// The grid that it was solved on.
    pub fn layout(&self) -> Layout {
        self.problem.grid.layout()
    }

    /// The number of grid points.
    pub fn points(&self) -> usize {
        self.problem.grid.points()
    }

    /// The share in each state at a grid point.
    pub fn population(&self, point: usize) -> Vec<f64> {
        self.problem.grid.populations(point..point + 1)
    }

    /// The value at a grid point at the first step, or its gain, in the model's own terms.
    pub fn value(&self, point: usize) -> f64 {
        self.problem.model.sense.apply(self.plan.worth(self.points())[point])
    }

    /// What to do at a grid point at the first step: entry `state * actions + action` is that action's share in that state.
    pub fn choice(&self, point: usize) -> Vec<f64> {
        self.at_step(0, point).1
    }

    /// [`Self::value`] and [`Self::choice`] at a step from 0 to before the horizon; without one, at step 0.
    pub fn at_step(&self, step: usize, point: usize) -> (f64, Vec<f64>) {
        let entry = step * self.points() + point;
        let choice = self.problem.policies.policy(&self.population(point), self.plan.choices[entry]);
        (self.problem.model.sense.apply(self.plan.values[entry]), choice)
    }

    /// Under the average criterion, the grid's gain at a population, as a reward.
    pub(crate) fn gain_at(&self, shares: &[f64]) -> Option<f64> {
        (!self.plan.gains.is_empty()).then(|| self.problem.grid.value_at(shares, &self.plan.gains))
    }

    /// The values, as rewards, just before a step. Empty once the horizon is over.
    pub(crate) fn values_at(&self, step: usize) -> &[f64] {
        let stage = match self.problem.model.criterion {
            crate::population::Criterion::Horizon { .. } => step,
            _ => 0,
        };
        self.plan.values.chunks(self.points()).nth(stage).unwrap_or_default()
    }
}
