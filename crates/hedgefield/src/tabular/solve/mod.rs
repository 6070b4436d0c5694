//! Exact solvers for a table.

mod average;
mod choose;
mod discounted;
mod horizon;
mod linear;
mod plain;
mod scale;
mod spread;
mod sweep;

pub(crate) use choose::{Best, Chooser};
pub(crate) use scale::range;

use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::status::Learned;
use crate::tabular::table::{Rows, Table};

/// A table, with the adversary's ball and the criterion.
#[derive(Clone, Copy)]
pub(crate) struct Game<'a> {
    pub table: &'a dyn Table,
    pub ball: &'a Balls,
    pub criterion: Criterion,
}

/// Where a solve begins.
#[derive(Default)]
pub(crate) struct Start<'a> {
    /// A guess at the values.
    pub values: Option<Vec<f64>>,
    /// Choices to evaluate, in place of seeking the best.
    pub choices: Option<&'a [u32]>,
}

impl<'a> Game<'a> {
    /// The table's rows, if they are stored and are an ordinary MDP's.
    fn plain_rows(self) -> Option<&'a Rows> {
        self.table.rows().filter(|rows| rows.shocks() == 1 && self.ball.is_fixed())
    }

    pub fn solve(self, start: Start, options: &SolveOptions, observer: &dyn Observer) -> Result<Plan> {
        match self.criterion {
            Criterion::Discounted(_) => discounted::solve_discounted(self, start, options, observer),
            Criterion::Average => average::solve_average(self, start, options, observer),
            Criterion::Horizon { .. } => horizon::solve_horizon(self, start.choices, options, observer),
        }
    }
}

/// A solver's result, as rewards. Values and choices have one entry for each state, stage after stage.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Under the average criterion these are relative values, whose differences alone have meaning.
    pub values: Vec<f64>,
    /// Under the average criterion, each state's long-run reward per step. Otherwise empty.
    pub gains: Vec<f64>,
    pub choices: Vec<u32>,
    /// No value, or no gain, is further than this from the table's exact one.
    pub error_bound: f64,
    pub converged: bool,
    pub sweeps: u64,
    /// Values closer than this count as tied.
    pub tie: f64,
    pub learned: Option<Learned>,
}

impl Plan {
    /// A solver's own plan: its values, gains and choices, and then how far it got.
    fn new(
        (values, gains, choices): (Vec<f64>, Vec<f64>, Vec<u32>),
        error_bound: f64,
        converged: bool,
        sweeps: u64,
        tie: f64,
    ) -> Self {
        Self { values, gains, choices, error_bound, converged, sweeps, tie, learned: None }
    }

    /// What to report for each state: its gain, or else its value at the first step.
    pub fn worth(&self, states: usize) -> &[f64] {
        if self.gains.is_empty() { &self.values[..states] } else { &self.gains }
    }
}

#[cfg(test)]
mod tests;
