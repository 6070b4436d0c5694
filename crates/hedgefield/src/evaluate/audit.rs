//! Whether the grid's claim holds on the real population.

use serde::{Deserialize, Serialize};

use super::simulate::{Effort, SimulateOptions, Simulation, measure};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::progress::{Observer, Quiet};

/// A gap counts once it passes this share of the simulation's stake, plus so many standard errors.
const TOLERANCE: (f64, f64) = (0.03, 3.0);

/// A constant policy wins clearly by this share of the stake, plus as many standard errors.
const CLEAR_WIN: f64 = 1e-3;

/// A quick simulation against the adversary, set beside the grid's claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Audit {
    /// The model has no start.
    None,
    /// The policy could not be followed off the grid, for this reason.
    Failed(String),
    /// The policy was followed.
    Done {
        /// What happened. It has no quantile paths.
        simulation: Box<Simulation>,
        /// Whether the claim misses the simulated value by at most 3% of the stake, beyond three standard errors.
        agrees: bool,
        /// Whether a constant policy clearly does better.
        beaten: bool,
    },
}

impl Audit {
    pub(crate) fn of(policy: &Policy, observer: &dyn Observer) -> Result<Self> {
        if policy.model().start.is_none() {
            return Ok(Self::None);
        }
        Self::within(policy, (1e6, 2e8), observer)
    }

    /// Aims for so many (policy, shock value) cases, and accepts so many. It needs no start.
    pub(crate) fn within(policy: &Policy, cases: (f64, f64), observer: &dyn Observer) -> Result<Self> {
        let options = SimulateOptions { adversary: true, ..Default::default() };
        let effort = Effort { paths: 256, doublings: 0, tail: 1e-3, cases, keeps_notes: false };
        let (simulation, stake) = match measure(policy, &options, &effort, &Quiet(observer)) {
            Ok(measured) => measured,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // The grid's answer still stands.
            Err(error) => return Ok(Self::Failed(error.to_string())),
        };
        let allowed = |share: f64, error: f64| share * stake + TOLERANCE.1 * error + policy.plan.error_bound;
        let gap = policy.problem.worth(&policy.plan) - simulation.value;
        let agrees = gap.abs() <= allowed(TOLERANCE.0, simulation.standard_error);
        let beaten = -simulation.constant.advantage > allowed(CLEAR_WIN, simulation.constant.advantage_error);
        Ok(Self::Done { simulation: Box::new(simulation), agrees, beaten })
    }
}
