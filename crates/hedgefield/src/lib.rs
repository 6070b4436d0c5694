//! Robust planning and Q-learning for large populations under common shocks.
//!
//! A [`Model`] describes a population: its states and actions, a common shock, and the
//! [`Dynamics`](population::Dynamics) that give each step's payoff and the next population. [`solve`]
//! finds the policy that is best against the worst law of the shock near the reference law, [`learn`]
//! finds it by Q-learning, and [`study()`] does both for many radii. The `hedgefield-model` crate
//! builds the same `Model` from a file.
//!
//! ```
//! use std::sync::Arc;
//!
//! use hedgefield::population::{Allowed, Batch, Criterion, Dynamics, Sense, Shock, Space, Step};
//! use hedgefield::{Model, Options, Silent};
//!
//! const RATES: [f64; 3] = [0.5, 0.81, 1.8];
//!
//! /// An infection that leaves no immunity. States: 0 susceptible, 1 infected. Actions: 0 free, 1 distance.
//! struct Sis;
//!
//! impl Dynamics for Sis {
//!     fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
//!         for (shock, rate) in RATES.iter().enumerate() {
//!             for case in 0..batch.len() {
//!                 let (susceptible, infected) = (batch.share(0)[case], batch.share(1)[case]);
//!                 let free = susceptible * batch.policy(0, 0)[case];
//!                 let next = (0.7 * infected + rate * infected * free).min(1.0);
//!                 step.payoff_mut(shock)[case] = infected + 0.5 * (susceptible - free);
//!                 step.next_mut(shock, 0)[case] = 1.0 - next;
//!                 step.next_mut(shock, 1)[case] = next;
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! let model = Model {
//!     name: "SIS".into(),
//!     states: Space::named(&["S", "I"]),
//!     actions: Space::named(&["free", "distance"]),
//!     allowed: vec![Allowed::Any, Allowed::Actions(vec![0])],
//!     shock: Shock::scalar(&RATES, &[0.1, 0.8, 0.1]),
//!     criterion: Criterion::Discounted(0.5),
//!     sense: Sense::Cost,
//!     start: None,
//!     dynamics: Arc::new(Sis),
//! };
//! let mut options = Options::default();
//! options.grid.resolution = Some(12);
//! options.grid.projection = hedgefield::options::Projection::Nearest;
//! options.ambiguity.radius = 0.3;
//!
//! let solution = hedgefield::solve(&model, &options, &Silent)?;
//! assert!(solution.converged);
//! assert!((solution.value - 1.054276).abs() < 1e-6);
//! # Ok::<(), hedgefield::Error>(())
//! ```

pub mod ambiguity;
pub mod calibrate;
pub mod control;
mod error;
pub mod options;
mod plan;
pub mod population;
mod runtime;
mod simulate;
pub mod study;
mod tabular;
pub mod theory;

pub use error::{Error, ErrorKind, Result, checked_law};
pub use options::Options;
pub use plan::best::{BestPossible, BoundMethod, best_possible};
pub use plan::grid::evaluate::{Decision, Outside, RunnerUp};
pub use plan::grid::history;
pub use plan::grid::points::{Axis, Layout};
pub use plan::grid::policy::GridPolicy;
pub use plan::grid::q_learning::{Learning, tabulate};
pub use plan::grid::record::{Record, Stretch};
pub use plan::grid::size::Size;
pub use plan::linear::Replanner;
pub use plan::network::{NetworkPolicy, NetworkRecord};
pub use plan::paths::{Matrix, Unfamiliar};
pub use plan::simulator;
pub use plan::{Assessment, KeptRisk, assess};
pub use plan::{Audit, Policy, Remedy, Verdict};
pub use plan::{Solution, check, fits_grid, simulate, simulate_in, size, solve, uses_paths_alone};
pub use population::Model;
pub use runtime::elementary;
pub use runtime::memory::check_memory;
pub use runtime::parallel::ordered_map;
pub use runtime::progress::{Observer, QValues, Quiet, Silent};
pub use simulate::{
    Band, Baseline, Chance, Comparison, History, Inference, Measured, Performance, Score, SimulateOptions,
    Simulation, Stratum, Surprise, compare, infer, risk_chances, simulate_named, try_paths, try_rules,
};
pub use study::study;
pub use tabular::learn::{CurvePoint, Effort, LearnedRun, QLearning, Quality, RealValue, Stop, Tabulation};
pub use tabular::mdp;
pub use tabular::status::{Learned, Status};
pub use theory::bound;

/// Q-learning for the long-run average: SSP and RVI, with intervals that hold the gain.
///
/// [`Mdp::learn_average`](mdp::Mdp::learn_average) and [`average::learn`] make whole runs on a model. A
/// [`GainLearner`](average::GainLearner) takes transitions one at a time from anywhere, and
/// [`learn_live`](average::learn_live) drives one on a system that has no model.
pub mod average {
    pub use crate::plan::grid::q_learning::{PopulationLearning, learn_average as learn};
    pub use crate::tabular::average::*;
}

/// Runs robust Q-learning, once for each seed: Algorithm 1 of Laurière, Neufeld and Park, or SSP or RVI for the average.
pub fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    if options.learn.as_ref().is_some_and(|learn| learn.schedule == options::Schedule::Log) {
        return history::learn(model, options, observer).map(|learned| learned.learning);
    }
    plan::grid::q_learning::learn(model, options, observer)
}
