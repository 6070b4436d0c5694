//! Exact solvers for a table.

mod choose;
mod discounted;
mod linear;
mod sweep;

pub(crate) use discounted::{Start, solve_discounted};

use crate::ambiguity::Ball;
use crate::table::Table;

/// A table, with the adversary's ball and the discount.
#[derive(Clone, Copy)]
pub(crate) struct Game<'a> {
    pub table: &'a dyn Table,
    pub ball: &'a Ball,
    pub discount: f64,
}

/// A solver's result, as rewards.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub values: Vec<f64>,
    pub choices: Vec<u32>,
    /// No value is further than this from the table's exact one.
    pub error_bound: f64,
    pub converged: bool,
    pub sweeps: u64,
}

#[cfg(test)]
mod tests;
