//! Exact solvers for a table: the fixed point of the robust Bellman operator under each criterion,
//!
//! ```text
//! T V = max over choices, min over laws in the ball, of E[reward + β V(next)]
//! ```
//!
//! Every solver returns a bound on its error. Those that need only T itself apply it through one [`Sweeper`].

mod average;
mod choose;
mod discounted;
mod front;
mod horizon;
mod linear;
mod nominal;
mod prioritised;
mod robust;
mod scale;
mod sweep;
pub(crate) mod total;

pub(crate) use average::PRIORITY;
pub(crate) use choose::{Best, Maximin};
pub(crate) use scale::range;
use sweep::Sweeper;

use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::{SolveMethod, SolveOptions};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::status::Learned;
use crate::tabular::table::{MdpRows, Rows, Table};

/// A table, with the adversary's ball and the criterion.
#[derive(Clone, Copy)]
pub(crate) struct Game<'a> {
    pub table: &'a dyn Table,
    pub ball: &'a Balls,
    pub criterion: Criterion,
}

impl<'a> Game<'a> {
    /// The table's rows, if they are stored and have one shock value, as an ordinary MDP's do.
    fn mdp_rows(self) -> Option<&'a Rows> {
        self.table.rows().filter(|rows| rows.shocks() == 1 && self.ball.is_fixed())
    }

    /// The same, if each has one law.
    fn nominal_rows(self) -> Option<&'a Rows> {
        self.mdp_rows().filter(|_| self.is_fixed())
    }

    /// The table, if it has a set of laws around each row.
    fn robust_rows(self) -> Option<MdpRows<'a>> {
        self.table.mdp().filter(|table| table.sets.is_some())
    }

    /// Whether there is no choice of a law.
    fn is_fixed(self) -> bool {
        self.ball.is_fixed() && self.robust_rows().is_none()
    }

    /// Finds the best choices, from a `guess` at the values if there is one.
    pub fn solve(
        self,
        guess: Option<Vec<f64>>,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        self.run(None, guess, options, observer)
    }

    /// Finds the values of some choices, to which only the adversary responds.
    pub fn evaluate(
        self,
        choices: &[u32],
        guess: Option<Vec<f64>>,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        self.run(Some(choices), guess, options, observer)
    }

    fn run(
        self,
        given: Option<&[u32]>,
        guess: Option<Vec<f64>>,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        let sweeper = |guess| Sweeper::new(self, given, guess, observer);
        if let Some(table) = self.table.mdp().filter(|_| self.criterion == Criterion::TOTAL) {
            return total::solve(table, given, options, &|state| state.to_string(), observer);
        }
        match (self.criterion, options.method) {
            (Criterion::Discounted(_), _) => discounted::solve(sweeper(guess), options),
            (Criterion::Horizon { .. }, _) => {
                let last = self.table.mdp().map(|table| table.final_values).filter(|last| !last.is_empty());
                horizon::solve(sweeper(last.map(Vec::from)), options)
            }
            (Criterion::Average, SolveMethod::PolicyIteration) => average::solve(sweeper(guess), options),
            (Criterion::Average, _) => average::value_iteration::solve(sweeper(None), options),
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
    /// Whether `options.max_sweeps` cut the solver short. Otherwise only rounding keeps it from its tolerance.
    pub fn ran_out_of_sweeps(&self, criterion: Criterion, options: &SolveOptions) -> bool {
        criterion.horizon().is_none() && !self.converged && self.sweeps >= options.max_sweeps
    }

    /// What to report for each state: its gain, or else its value at the first step.
    pub fn worth(&self, states: usize) -> &[f64] {
        if self.gains.is_empty() { &self.values[..states] } else { &self.gains }
    }
}

#[cfg(test)]
mod tests;
