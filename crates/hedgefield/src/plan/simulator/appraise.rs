//! What the simulator's own paths make of a policy that was planned on a fit.
//!
//! Each path has a twin on the fit that draws its shocks from the same random numbers. The fit's worst case is known
//! closely, so it serves as a control variate: only the difference between the twins has to be measured.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::calls::{Caller, Case, Data};
use crate::ambiguity::Scratch;
use crate::control::{Context, Controller};
use crate::error::Result;
use crate::plan::{Planned, Policy};
use crate::population::{Criterion, Model, Stepper};
use crate::runtime::sampling::invert;
use crate::simulate::{mean_and_error, write_returns};

/// An endless path is cut when this share of its weight is left, or sooner if there would be too few.
const TAIL: f64 = 0.005;
const FEWEST_PATHS: usize = 8;
const MOST_PATHS: usize = 1000;

/// About so many of the calls are kept, to test the fit.
const KEPT_CALLS: usize = 3000;

/// The number of paths that so many calls pay for, and their steps.
pub(super) fn paths_within(model: &Model, calls: usize) -> [usize; 2] {
    let steps = model
        .criterion
        .horizon()
        .unwrap_or(model.criterion.steps_until(TAIL).min(calls / FEWEST_PATHS).max(1));
    [(calls / steps).min(MOST_PATHS), steps]
}

/// How much more reward the simulator gives than the fit, against the adversary, and the standard error of that.
/// A path on which a call fails is left out, and with fewer than two there is no answer. Some of the calls join `data`.
pub(super) fn surplus(
    policy: &Policy,
    caller: &mut Caller,
    [paths, steps]: [usize; 2],
    data: &mut Data,
    random: &mut Xoshiro256PlusPlus,
) -> Result<Option<(f64, f64)>> {
    let (model, criterion) = (policy.model(), policy.model().criterion);
    if paths < 2 {
        return Ok(None);
    }
    caller.observer.begin("following the policy on fresh calls", Some((paths * steps) as u64));
    let mut start = |_| match &model.start {
        Some(start) => model.situation(start),
        None => model.situation(&policy.population(random.random_range(0..policy.entries()))),
    };
    // The twins come after the simulator's paths.
    let mut situations = Vec::from_iter((0..paths).map(&mut start));
    situations.extend_from_within(..);
    let (mut stepper, mut lasts) = (Stepper::new(model), vec![model.shock.last.unwrap_or(0); 2 * paths]);
    let (mut surpluses, mut returns) = (vec![Some(0.0); paths], vec![0.0; 2 * paths * model.shock.count()]);
    let (mut law, mut scratch) = (vec![0.0; model.shock.count()], Scratch::default());
    stepper.batch.resize(2 * paths);
    stepper.floors_stocks = true;
    for step in 0..steps {
        stepper.batch.set_step(step);
        situations.iter().enumerate().for_each(|(path, own)| stepper.batch.set(path, own, &[]));
        policy.decide(&mut stepper.batch, Context { lasts: &lasts, variants: &vec![0; 2 * paths] })?;
        stepper.run()?;
        write_returns(model, &stepper.step, policy.value_function(), step, &mut returns);
        let levels = Vec::from_iter((0..paths).map(|_| random.random::<f64>()));
        for (path, last) in lasts.iter_mut().enumerate() {
            let own = Vec::from_iter(returns[path..].iter().step_by(2 * paths).copied());
            policy.balls().at(*last).worst(&own, &mut law, &mut scratch);
            *last = invert(law.iter().copied(), levels[path % paths]).0;
        }
        let alive = Vec::from_iter((0..paths).filter(|&path| surpluses[path].is_some()));
        let case = |&path: &usize| {
            let (situation, decision) = (situations[path].clone(), stepper.batch.decision_of(path).collect());
            Case { step, shock: lasts[path], situation, decision }
        };
        let cases = Vec::from_iter(alive.iter().map(case));
        let replies = caller.ask(&Vec::from_iter(&cases))?;
        for (case, reply) in cases.into_iter().zip(replies.chunks(1)).take(KEPT_CALLS.div_ceil(steps)) {
            let step = if caller.model.structure().calendar.varies { step } else { 0 };
            data.add(caller.model, &Case { step, ..case }, reply);
        }
        stepper.run_with(&lasts, |batch, results| {
            let drawn = crate::population::Drawn { shocks: &lasts, among: model.shock.count() };
            model.dynamics.step_drawn(batch, drawn, results)?;
            for (&path, reply) in alive.iter().zip(&replies) {
                let Some(reply) = reply else {
                    surpluses[path] = None;
                    continue;
                };
                results.payoff_mut(0)[path] = reply[0];
                reply[1..]
                    .iter()
                    .enumerate()
                    .for_each(|(entry, &next)| results.next_mut(0, entry)[path] = next);
            }
            Ok(())
        })?;
        let weight = if criterion == Criterion::Average {
            1.0 / steps as f64
        } else {
            criterion.discount().powi(step as i32)
        };
        let payoffs = stepper.step.payoff(0);
        for (path, surplus) in surpluses.iter_mut().enumerate() {
            *surplus =
                surplus.map(|own| own + weight * model.sense.apply(payoffs[path] - payoffs[paths + path]));
        }
        situations.iter_mut().enumerate().for_each(|(path, own)| stepper.step.write_next(path, 0, own));
    }
    // The steps that were cut off are taken to be like the others.
    let seen =
        if let Criterion::Discounted(discount) = criterion { 1.0 - discount.powi(steps as i32) } else { 1.0 };
    let surpluses = Vec::from_iter(surpluses.into_iter().flatten().map(|own| own / seen));
    Ok((surpluses.len() >= 2).then(|| mean_and_error(&surpluses)))
}
