//! Ordinary finite Markov decision processes: the same table and solvers, with one shock value.

mod builder;

pub use builder::{MdpBuilder, Transition};

use crate::ambiguity::Ball;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::{Criterion, Sense};
use crate::progress::Observer;
use crate::solve::{Game, Plan, Start};
use crate::table::Rows;

/// States and actions by number, with each pair's successors and payoffs. Make one with [`MdpBuilder`].
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    /// A pair's choice is its action, and its reward the mean over its successors.
    pub(crate) rows: Rows,
    /// Each successor's own reward, entry by entry. Empty if no pair's reward depends on its successor.
    pub(crate) own_rewards: Vec<f64>,
    sense: Sense,
}

/// The best policy of an [`Mdp`], in its own terms (reward or cost).
#[derive(Clone, Debug, PartialEq)]
pub struct MdpSolution {
    /// Each state's value at the first step, or its gain under the average criterion.
    pub values: Vec<f64>,
    /// Under the average criterion, each state's relative value. Otherwise empty.
    pub relative_values: Vec<f64>,
    /// Each state's action; over a finite horizon, step after step.
    pub actions: Vec<u32>,
    /// No entry of `values` is further than this from the exact one.
    pub error_bound: f64,
    /// Whether the error bound reached the tolerance.
    pub converged: bool,
    /// The number of sweeps over the table.
    pub sweeps: u64,
}

impl Mdp {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.rows.states()
    }

    /// The number of state-action pairs.
    pub fn pairs(&self) -> usize {
        self.rows.pair_count()
    }

    /// Whether the payoffs are rewards or costs.
    pub fn sense(&self) -> Sense {
        self.sense
    }

    /// Solves exactly.
    pub fn solve(
        &self,
        criterion: Criterion,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<MdpSolution> {
        let plan = self.plan(criterion, options, observer)?;
        let own_terms = |values: &[f64]| values.iter().map(|&value| self.sense.apply(value)).collect();
        let values = own_terms(plan.worth(self.states()));
        let relative_values = own_terms(if plan.gains.is_empty() { &[] } else { &plan.values });
        let Plan { choices: actions, error_bound, converged, sweeps, .. } = plan;
        Ok(MdpSolution { values, relative_values, actions, error_bound, converged, sweeps })
    }

    pub(crate) fn plan(
        &self,
        criterion: Criterion,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        criterion.validate()?;
        options.validate()?;
        observer.begin("planning", None);
        Game { table: &self.rows, ball: &Ball::fixed(&[1.0]), criterion }.solve(
            Start::default(),
            options,
            observer,
        )
    }
}
