//! The best value that any policy could have.
//!
//! ```text
//! max over policies, min over laws, of the reward  <=  max over decisions of the reward under any given laws
//! ```
//!
//! The right side has a decision for each node of the tree of shocks, or, where that is too large, for each step of
//! some sampled paths whose shocks the planner then foresees (Brown, Smith and Sun, 2010). A search only finds a value
//! below that maximum, so the answer is the highest point of the mean of the search's last tangent planes. That lies
//! above it wherever the reward is concave (Nesterov, 2009), and is otherwise an estimate.

mod ascent;
mod planes;
mod scenarios;

use schemars::JsonSchema;
use serde::Serialize;

use super::linear::Linear;
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::options::AmbiguityOptions;
use crate::population::{Criterion, Curvature, Model, Sense};
use crate::runtime::progress::Observer;
use crate::simulate::STANDARD_ERRORS;
use scenarios::Scenarios;

/// The work to aim for and the most that a tree may take, in steps of a small model: under a second, and a few.
const WORK: [f64; 2] = [2e7, 2e8];

/// The work in a step and its gradient, as a multiple of the step's; that for each entry of a decision; and that of
/// handling one step's nodes at all.
const PASSES: f64 = 4.5;
const ENTRY_WORK: f64 = 3.0;
const LEVEL_WORK: f64 = 1500.0;

/// Fewer edges than this take as long as this many, since they are stepped together.
const FEWEST_EDGES: f64 = 16.0;

/// The least and the most iterations of a search, and likewise sampled paths.
const ITERATIONS: [f64; 2] = [40.0, 1000.0];
const PATHS: [f64; 2] = [16.0, 256.0];

/// An endless run is cut where this share of its weight is left, which then gets the best payoff that a step can have.
const TAIL: f64 = 1e-3;

/// A longer run gets no bound: so few iterations would leave it too weak to use.
const MAX_STEPS: usize = 1000;

/// Where there may be several peaks, short searches also start with every logit at each of these.
const OTHER_STARTS: [f64; 2] = [-3.0, 3.0];

/// A proof allows this share of its value for rounding.
const ROUNDING: f64 = 1e-9;

/// A value that no policy beats in the worst case, from the model's start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct BestPossible {
    /// In the model's own terms. It already allows for the search's error and for three standard errors.
    pub value: f64,
    /// Whether it is certain. If not, it is an estimate, which a policy unlike any that was tried might beat.
    pub proved: bool,
    /// That of the sampling, or 0 if there was none.
    pub standard_error: f64,
    /// How it was found.
    pub method: BoundMethod,
}

impl BestPossible {
    /// An estimate that a policy's own value has passed gives way to it.
    pub(super) fn admitting(self, model: &Model, value: f64) -> Self {
        if !self.proved && model.sense.apply(value - self.value) > 0.0 {
            Self { value, ..self }
        } else {
            self
        }
    }

    pub(super) fn new(
        model: &Model,
        reward: f64,
        standard_error: f64,
        proved: bool,
        method: BoundMethod,
    ) -> Self {
        let value = model.sense.apply(reward + STANDARD_ERRORS * standard_error + ROUNDING * reward.abs());
        Self { value, proved, standard_error, method }
    }
}

/// How a [`BestPossible`] was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BoundMethod {
    /// A decision was optimised for every history of shocks.
    Tree,
    /// Decisions were optimised on sampled paths, with their shocks known beforehand.
    Foresight,
    /// The steady state of a linear model was optimised.
    LinearProgramme,
}

/// Bounds what any policy can reach, starting from a good one. It is `None` where no honest figure can be had.
pub fn best_possible(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    policy: &dyn Controller,
    observer: &dyn Observer,
) -> Result<Option<BestPossible>> {
    let model = &model.checked()?;
    find(model, &Balls::new(&model.shock, ambiguity, model.criterion.discount())?, policy, observer)
}

/// [`best_possible`] for a checked model.
pub(crate) fn find(
    model: &Model,
    balls: &Balls,
    policy: &dyn Controller,
    observer: &dyn Observer,
) -> Result<Option<BestPossible>> {
    match search(model, balls, policy, observer) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        // The search goes where the policy does not, and the model need not be sound there.
        found => Ok(found.ok().flatten().filter(|best| best.value.is_finite())),
    }
}

fn search(
    model: &Model,
    balls: &Balls,
    policy: &dyn Controller,
    observer: &dyn Observer,
) -> Result<Option<BestPossible>> {
    if model.structure().needs_paths().is_some() {
        return Ok(None);
    } else if let Some(linear) = Linear::of(model) {
        return Ok(Some(linear.best_possible()));
    }
    let Some((steps, tail)) = length(model).filter(|_| model.start.is_some() && balls.is_exact()) else {
        return Ok(None);
    };
    let is_concave = match curvature(model) {
        Curvature::Unknown => return Ok(None),
        own => Curvature::Concave.and(own) == Curvature::Concave,
    };
    let each = PASSES * model.dynamics.work() + ENTRY_WORK * model.decision_len() as f64;
    let work = |edges: f64| edges.max(FEWEST_EDGES * steps as f64) * each + steps as f64 * LEVEL_WORK;
    let edges: f64 = (1..=steps as i32).map(|step| (model.shock.count() as f64).powi(step)).sum();
    let is_sampled = model.shock.count() > 1 && work(edges) * ITERATIONS[0] > WORK[1];
    let paths = is_sampled
        .then(|| (WORK[0] / ITERATIONS[0] / steps as f64 / each).clamp(PATHS[0], PATHS[1]) as usize);
    let affordable = WORK[0] / work(paths.map_or(edges, |paths| (paths * steps) as f64));
    let iterations = affordable.clamp(ITERATIONS[0], ITERATIONS[1]) as usize;
    let others = if is_concave || is_sampled || affordable < ITERATIONS[0] { &[][..] } else { &OTHER_STARTS };
    observer.begin("bounding the best policy", Some((iterations + others.len() * (iterations / 4)) as u64));

    let mut scenarios = Scenarios::new(model, balls, policy, steps, paths, is_concave)?;
    let mut rewards = scenarios.bound(iterations, observer)?;
    for &logit in others {
        scenarios.restart(logit);
        let other = match scenarios.bound(iterations / 4, observer) {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(_) => continue,
            Ok(other) => other,
        };
        // A short search has a weak bound, which counts only if it has truly found a higher peak.
        for ((own, other), &reached) in rewards.iter_mut().zip(other).zip(scenarios.reached()) {
            *own = if reached > *own { other.max(reached) } else { *own };
        }
    }
    rewards.iter_mut().zip(&scenarios.control_variates).for_each(|(own, variate)| *own -= variate);
    let count = rewards.len() as f64;
    let mean = rewards.iter().sum::<f64>() / count;
    let squares = rewards.iter().map(|own| (own - mean).powi(2)).sum::<f64>();
    let standard_error = (squares / count / (count - 1.0).max(1.0)).sqrt();
    let method = if is_sampled { BoundMethod::Foresight } else { BoundMethod::Tree };
    let best = BestPossible::new(model, mean + tail, standard_error, is_concave && !is_sampled, method);
    // Sharp kinks can leave the planes so steep that they say less than the payoff's own range does.
    let plain = best_reward(model).filter(|_| model.structure().final_payoff.is_none() && !best.proved);
    let is_idle = |most: f64| mean + tail > most * model.criterion.weight_from(0) + ROUNDING * most.abs();
    Ok((!plain.is_some_and(is_idle)).then_some(best))
}

/// The number of steps to search over, and the most reward that can follow them.
fn length(model: &Model) -> Option<(usize, f64)> {
    let steps = model.criterion.steps_until(TAIL);
    match model.criterion {
        _ if steps > MAX_STEPS => None,
        Criterion::Horizon { .. } => Some((steps, 0.0)),
        Criterion::Discounted(discount) => {
            Some((steps, best_reward(model)? * discount.powi(steps as i32) / (1.0 - discount)))
        }
        Criterion::Average => None,
    }
}

/// No step's reward is above this.
fn best_reward(model: &Model) -> Option<f64> {
    let [first, second] = model.dynamics.form().payoff_range?.map(|end| model.sense.apply(end));
    Some(first.max(second))
}

/// That of the total reward in all steps' joint shares, if the motion and the limits leave them a convex set.
pub(super) fn curvature(model: &Model) -> Curvature {
    let (form, structure) = (model.dynamics.form(), model.structure());
    let rules = structure.limits.iter().fold(form.motion, |all, limits| all.and(limits.gaps.curvature()));
    let payoff = structure.final_payoff.iter().fold(form.payoff, |all, own| all.and(own.curvature()));
    let reward = if model.sense == Sense::Cost { payoff.negated() } else { payoff };
    reward.and(rules).and(rules.negated())
}
