//! A first try of a model and its rules along a few paths, which needs no grid.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Levels;
use super::paths::case_cost;
use crate::control::{Checked, Constants, Context, Controller, Enforcer, Named};
use crate::error::Result;
use crate::population::{Batch, Model, Stepper};
use crate::runtime::progress::Observer;

/// Besides one path for each shock value, so many draw theirs evenly.
const RANDOM_PATHS: usize = 4;

/// The (policy, shock value) cases that one controller may take: a fraction of a second.
const CASES: f64 = 2e6;

/// The steps of an endless model's paths, and the fewest that a slow model's are cut to.
const ENDLESS_STEPS: usize = 200;
const FEWEST_STEPS: usize = 24;

/// The constant decisions that are tried, as places between the least decision and the greatest.
const EFFORTS: [f64; 3] = [0.0, 0.5, 1.0];

/// Follows each rule from the start, or else from equal shares: once with each shock value held, and along a few
/// random paths. Anything that would stop a simulation there is an error.
pub fn try_rules(model: &Model, rules: &[Named], observer: &dyn Observer) -> Result<()> {
    let model = &model.checked()?;
    model.check_limits()?;
    rules.iter().try_for_each(|rule| {
        follow(model, &Checked::new(&rule.key, &*rule.controller, model)?, false, observer).map(drop)
    })
}

/// [`try_rules`], and then likewise a few constant decisions, scaled back to meet the limits. One of those may run
/// into a limit that nothing can meet, or overdraw a stock, but not all of them on one path unless a rule gets through.
pub fn try_paths(model: &Model, rules: &[Named], observer: &dyn Observer) -> Result<()> {
    try_rules(model, rules, observer)?;
    let model = &model.checked()?;
    let decisions = EFFORTS.map(|effort| Levels::of(model).decision_at(model, effort));
    let mut lost = vec![rules.is_empty(); model.shock.count() + RANDOM_PATHS];
    for decision in &decisions {
        let own = follow(model, &Constants::one(decision), true, observer)?;
        lost.iter_mut().zip(own).for_each(|(all, own)| *all &= own);
    }
    if lost.contains(&true) {
        follow(model, &Insisting(model, Constants::one(&decisions[0])), false, observer)?;
    }
    Ok(())
}

/// A constant decision that is scaled back to meet the limits, and refuses a situation in which nothing can.
struct Insisting<'a>(&'a Model, Constants<'a>);

impl Controller for Insisting<'_> {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        Enforcer::check_meetable(self.0, batch.clone())?;
        self.1.decide(batch, context)?;
        let mut feasible = vec![true; batch.len()];
        Enforcer::new(self.0).enforce(batch, &mut feasible)
    }
}

/// With `repairs`, decisions are made to meet the limits. It then returns, for each path, whether that failed or a
/// stock was overdrawn.
fn follow(
    model: &Model,
    controller: &dyn Controller,
    repairs: bool,
    observer: &dyn Observer,
) -> Result<Vec<bool>> {
    let (values, states) = (model.shock.count(), model.states.count());
    let (paths, mut stepper) = (values + RANDOM_PATHS, Stepper::new(model));
    let affordable = ((CASES / case_cost(model)) as usize / paths).max(FEWEST_STEPS);
    let start = model.situation(&model.start.clone().unwrap_or_else(|| vec![1.0 / states as f64; states]));
    stepper.floors_stocks = repairs;
    stepper.batch.resize(paths);
    (0..paths).for_each(|path| stepper.batch.set(path, &start, &[]));

    let (enforcer, mut rng) = (repairs.then(|| Enforcer::new(model)), Xoshiro256PlusPlus::seed_from_u64(0));
    let (mut shocks, variants) = (vec![model.shock.last.unwrap_or(0); paths], vec![0; paths]);
    let (mut feasible, mut lost) = (vec![true; paths], vec![false; paths]);
    for step in 0..model.criterion.horizon().unwrap_or(ENDLESS_STEPS).min(affordable) {
        stepper.batch.set_step(step);
        controller.decide(&mut stepper.batch, Context { lasts: &shocks, variants: &variants })?;
        enforcer.iter().try_for_each(|own| own.enforce(&mut stepper.batch, &mut feasible))?;
        for (path, shock) in shocks.iter_mut().enumerate() {
            *shock = if path < values { path } else { rng.random_range(0..values) };
        }
        stepper.run_drawn(&shocks)?;
        for (path, lost) in lost.iter_mut().enumerate() {
            *lost |= !feasible[path] || stepper.overdrawn.contains(&path);
        }
        // Rounding may leave an entry just below 0, where a square root or a logarithm would fail.
        let next = stepper.step.next_columns(0).iter().enumerate();
        for (own, (place, &next)) in stepper.batch.columns_mut()[0].iter_mut().zip(next) {
            *own = if place < states * paths { next.clamp(0.0, 1.0) } else { next };
        }
        observer.tick(paths as u64)?;
    }
    Ok(lost)
}
