//! What the theorems of Laurière, Neufeld and Park (2026) guarantee for a model.
//!
//! Theorem 2.15: the grid's Q is within `C1 ε_S + C2 ε_A` of the real population's. Theorem 2.17: after
//! T* iterations a learned Q is, with a given confidence, within a given error of the grid's.
//! `docs/guarantees.md` has the formulas and the arguments.

mod discounted;
mod iterations;
mod metric;
mod sample;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::options::Options;
use crate::plan::{Solution, solve_on_grid};
use crate::population::{Criterion, Model};
use crate::runtime::progress::Observer;
use crate::tabular::average::ShortestPath;

/// The guarantees for one model.
#[derive(Clone)]
pub struct Guarantees {
    /// The exact plan. Its error bound comes from the Bellman residual, and always holds on the grid.
    pub solution: Solution,
    /// What the papers add to that.
    pub theory: Theory,
}

/// The results that go with a model's criterion.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Theory {
    /// For a discount, or else why they don't apply.
    Discounted(Box<Discounted>),
    /// For the long-run average.
    Average(ShortestPath),
}

/// Theorems 2.15 and 2.17 for one model.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Discounted {
    /// Each thing that either theorem needs.
    pub assumptions: Vec<Assumption>,
    /// Absent where the model is not defined at every law of states and actions.
    pub constants: Option<Constants>,
    /// Absent where an assumption that it needs fails.
    pub discretisation: Option<Discretisation>,
    /// Absent where an assumption that it needs fails.
    pub iterations: Option<Iterations>,
}

/// One thing that a theorem needs.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Assumption {
    /// A short name that does not change.
    pub name: &'static str,
    /// What is assumed.
    pub statement: &'static str,
    /// Whether it holds, as far as given constants and the sample show.
    pub holds: bool,
    /// What was found.
    pub finding: String,
    /// The results that need it.
    pub needed_by: &'static [Claim],
}

/// A result of the paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    /// The bound of Theorem 2.15.
    Discretisation,
    /// The count of Theorem 2.17.
    Iterations,
}

/// The constants of Assumption 2.2 and Remark 2.3.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Constants {
    /// C_F.
    pub transition_lipschitz: Constant,
    /// C_r.
    pub reward_lipschitz: Constant,
    /// The largest absolute mean payoff.
    pub reward_size: Constant,
}

/// A constant, given or estimated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Constant {
    /// Infinite where the sampled slope grows without limit.
    pub value: f64,
    /// Whether it is the most found in a sample, so that the true one may be larger.
    pub estimated: bool,
}

/// How far the grid is from the real population.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Discretisation {
    /// `C1 ε_S + C2 ε_A`: a bound on the error of Q, at any population and policy.
    pub bound: f64,
    /// `L (ε_S + ε_A) / (1 - discount)` plus the solver's error bound: a bound on the error of any value.
    pub value_bound: f64,
    /// The range of the sampled payoffs over 1 - discount.
    pub value_range: f64,
    /// Whether `bound` is no smaller than that range, and so says nothing.
    pub vacuous: bool,
    /// Whether it rests on an estimated constant, and so may be too small.
    pub estimated: bool,
    /// L, the Lipschitz constant of the real value.
    pub value_lipschitz: f64,
    /// C1.
    pub state_factor: f64,
    /// ε_S: how far the grid moves a population.
    pub state_radius: f64,
    /// C2.
    pub action_factor: f64,
    /// ε_A: how far an action law is from the grid's nearest.
    pub action_radius: f64,
}

/// How long Q-learning must run.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Iterations {
    /// T*: passes over every pair if the schedule is synchronous, else single updates.
    pub count: f64,
    /// T* in single-pair updates.
    pub updates: f64,
    /// The distance from the grid's Q that is then guaranteed.
    pub error: f64,
    /// The chance with which it is.
    pub confidence: f64,
    /// Whether that error is no smaller than the range of values, and so says nothing.
    pub vacuous: bool,
    /// Whether it rests on an estimated constant, and so may be too small.
    pub estimated: bool,
    /// The bound on every iterate.
    pub q_max: f64,
    /// The number of pairs of a grid point and a policy.
    pub pairs: f64,
    /// Any so many iterations in a row update every pair.
    pub covering_time: f64,
    /// n*, the number of the proof's epochs.
    pub epochs: u64,
}

/// Solves a model, checks the theorems' assumptions, and works out what they guarantee.
///
/// A constant given in `options.bound` that a sample of the model contradicts is an error.
pub fn bound(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Guarantees> {
    if !model.structure().is_plain() {
        let problem = "the theorems do not cover levers, limits, stocks, a calendar or a final payoff";
        let hint = "solve the model: its check on the real population says how far the grid is out";
        return Err(crate::Error::invalid("bound", problem, hint));
    }
    let solution = solve_on_grid(model, options, observer)?;
    let policy = solution.policy.grid().expect("the grid planner made it");
    observer.begin("checking assumptions", None);
    let theory = match model.criterion {
        Criterion::Average => Theory::Average(policy.shortest_path(observer)?),
        _ => Theory::Discounted(discounted::guarantees(policy, observer)?.into()),
    };
    Ok(Guarantees { theory, solution })
}
