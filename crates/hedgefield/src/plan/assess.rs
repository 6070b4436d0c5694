//! What a plan's risks cost, how it fares under each unknown, and what it loses by not seeing the population.

use schemars::JsonSchema;
use serde::Serialize;

use super::network::NetworkPolicy;
use super::{Planned, Policy};
use crate::error::Result;
use crate::options::Options;
use crate::runtime::progress::Observer;
use crate::simulate::{Effort, Measured, SimulateOptions, Stratum};

/// How a plan stands with one of its model's risks.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct KeptRisk {
    /// The risk's name.
    pub name: String,
    /// The greatest chance that the model allows.
    pub allowed: f64,
    /// The chance under the plan, on new paths, against the worst law for this event. If the risk is not kept, this is
    /// the least that was found.
    pub chance: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// Whether `chance` is at most `allowed`.
    pub kept: bool,
    /// What the value would gain for each unit more of chance allowed: a hundredth of this for one percentage point. It
    /// is 0 if the risk does not bind, and is a rough figure.
    pub price: f64,
}

/// What is to be said of a plan for a model with unknowns or observations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// How it fares under each value, or range of values, of each unknown.
    pub unknowns: Vec<Stratum>,
    /// With observations, the worst-case value of a plan that sees the whole population instead.
    pub full_observation: Option<Measured>,
}

/// Assesses a plan. With observations, that takes about as long as making it did.
pub fn assess(policy: &Policy, observer: &dyn Observer) -> Result<Assessment> {
    let (model, usual) = (policy.model(), &SimulateOptions::default());
    if model.structure().needs_paths().is_none() {
        return Ok(Assessment::default());
    }
    observer.begin("following the plan under each unknown", None);
    let unknowns = policy.with_simulator(None, usual, |mut simulator, _| {
        simulator.values = None;
        simulator.by_unknown(policy, observer)
    })?;
    let seeing_all = |_| {
        // Rules may read observations, which that model lacks.
        let options = Options { rules: Vec::new(), ..policy.options().clone() };
        let plan = NetworkPolicy::train(&model.fully_observed(), &options, policy.balls(), &[], observer)?;
        observer.tick(0)?;
        let judged = plan.judge(usual, Effort::judging(model), observer)?;
        Ok(Measured { value: model.sense.apply(judged.value), standard_error: judged.error })
    };
    Ok(Assessment {
        unknowns,
        full_observation: model.structure().observations.as_ref().map(seeing_all).transpose()?,
    })
}
