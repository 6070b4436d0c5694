//! A solved policy.

use crate::problem::Problem;

/// A value and a choice at each point of a grid.
#[derive(Clone)]
pub struct Policy {
    problem: Problem,
    /// As rewards.
    values: Vec<f64>,
    choices: Vec<u32>,
}

impl Policy {
    pub(crate) fn new(problem: Problem, values: Vec<f64>, choices: Vec<u32>) -> Self {
        Self { problem, values, choices }
    }

    /// The number of grid points.
    pub fn points(&self) -> usize {
        self.values.len()
    }

    /// The share in each state at a grid point.
    pub fn population(&self, point: usize) -> Vec<f64> {
        self.problem.grid.populations(point..point + 1)
    }

    /// The value at a grid point, in the model's own terms.
    pub fn value(&self, point: usize) -> f64 {
        self.problem.model.sense.apply(self.values[point])
    }

    /// What to do at a grid point: entry `state * actions + action` is that action's share in that state.
    pub fn choice(&self, point: usize) -> Vec<f64> {
        self.problem.policies.policy(&self.population(point), self.choices[point])
    }
}
