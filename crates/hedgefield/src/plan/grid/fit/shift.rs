//! A model less a constant in its payoff. Every threshold of the fit and of its rough solves is relative to the
//! values, so measuring those from the same origin makes the grid the same whatever constant the user added.

use std::sync::Arc;

use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::population::{Batch, Criterion, Dynamics, Model, Step, Structure};
use crate::simulate::Scale;

/// Adding the origin back costs a value about so many units in its last place.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

struct Shifted(Arc<dyn Dynamics>, f64);

impl Dynamics for Shifted {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        self.0.step(batch, step)?;
        step.columns_mut()[0].iter_mut().for_each(|payoff| *payoff -= self.1);
        Ok(())
    }

    fn is_costly(&self) -> bool {
        self.0.is_costly()
    }

    fn work(&self) -> f64 {
        self.0.work()
    }

    /// A final payoff is added to the last step's afterwards, so it is not shifted.
    fn structure(&self) -> &Structure {
        self.0.structure()
    }
}

/// The model with its payoff measured from the origin of its [`Scale`], and that origin.
pub(super) fn shifted(model: &Model, laws: &[Vec<f64>]) -> (Model, f64) {
    let (dynamics, constant) = model.dynamics.without_constant().unwrap_or((model.dynamics.clone(), 0.0));
    let plain = Model { dynamics, ..model.clone() };
    let origin = Scale::new(&plain, laws, model.start.as_deref()).origin();
    let dynamics = if origin == 0.0 { plain.dynamics } else { Arc::new(Shifted(plain.dynamics, origin)) };
    (Model { dynamics, ..plain }, constant + origin)
}

/// A policy for the [`shifted`] model, as one for `model` itself.
pub(super) fn restored(mut policy: GridPolicy, model: Model, origin: f64) -> GridPolicy {
    let (entries, criterion, reward) = (policy.entries(), model.criterion, model.sense.apply(origin));
    let plan = &mut policy.plan;
    let totals = if criterion == Criterion::Average { &mut plan.gains } else { &mut plan.values };
    for (step, values) in totals.chunks_mut(entries).enumerate() {
        let added = reward * criterion.weight_from(step);
        values.iter_mut().for_each(|value| *value += added);
    }
    let rounding = ROUNDING * origin.abs() * criterion.weight_from(0);
    (plan.error_bound, plan.tie) = (plan.error_bound + rounding, plan.tie.max(rounding));
    policy.problem.model = model;
    policy
}
