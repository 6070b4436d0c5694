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
pub mod average;
pub mod bound;
mod budget;
pub mod calibrate;
pub mod control;
mod drift;
mod error;
mod evaluate;
mod fit;
mod grid;
pub mod history;
mod lanes;
mod learn;
mod learning;
pub mod mdp;
mod memory;
pub mod options;
mod planning;
mod policy;
pub mod population;
mod problem;
mod progress;
mod record;
mod relay;
mod residual;
mod simulate;
mod size;
mod solve;
mod status;
pub mod study;
mod support;
mod table;
mod tabulate;

pub use bound::bound;
pub use error::{Error, Result, checked_law};
pub use evaluate::{Audit, Decision, Outside, Remedy, RunnerUp, Verdict, simulate};
pub use grid::{Axis, Layout};
pub use learning::{Effort, LearnedRun, Learning};
pub use memory::check_memory;
pub use options::Options;
pub use planning::{Solution, check, fits_grid, size, solve};
pub use policy::Policy;
pub use population::Model;
pub use progress::{Observer, Quiet, Silent};
pub use record::{Record, Stretch};
pub use relay::relay;
pub use simulate::{Band, Baseline, Chance, SimulateOptions, Simulation};
pub use size::Size;
pub use status::{Learned, Status};
pub use study::study;

/// Runs robust Q-learning (Algorithm 1 of Laurière, Neufeld and Park), once for each seed.
pub fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Learning> {
    if model.criterion == population::Criterion::Average {
        let mend = "call `average::learn`";
        return Err(Error::invalid("average", "this learner needs a discount or a horizon", mend));
    }
    if options.learn.as_ref().is_some_and(|learn| learn.schedule == options::Schedule::Log) {
        return history::learn(model, options, observer).map(|learned| learned.learning);
    }
    learning::learn(model, options, observer)
}
