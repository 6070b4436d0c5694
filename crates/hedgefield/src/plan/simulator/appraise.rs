//! What the simulator's own paths make of a policy that was planned on a fit.
//!
//! Each path has a twin on the fit that draws its shocks from the same random numbers. The fit's worst case is known
//! closely, so it serves as a control variate: only the difference between the twins has to be measured.
//!
//! That difference has two causes. Each answer's distance from the fit's step has a mean of 0 if the fit is right, and so has
//! its effect on the value to first order. The sum of those effects is therefore the fit's error, and the rest is the noise's.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Unanswered;
use super::calls::{Caller, Case, Data};
use crate::ambiguity::Scratch;
use crate::control::{Context, Controller};
use crate::error::Result;
use crate::plan::{Planned, Policy};
use crate::population::{Criterion, Drawn, Model, Step, Stepper};
use crate::runtime::sampling::invert;
use crate::simulate::{mean_and_error, write_returns};

/// An endless path is cut when this share of its weight is left, or sooner if there would be too few.
const TAIL: f64 = 0.005;
const FEWEST_PATHS: usize = 8;
const MOST_PATHS: usize = 1000;

/// About so many of the calls are kept, to test the fit.
const KEPT_CALLS: usize = 3000;

/// An answer's first-order effect is found by moving this share of the way towards it, and as far away from it.
const NUDGE: f64 = 0.01;

/// What fresh calls say of a policy. Each figure is a reward, with its standard error.
pub(super) enum Appraisal {
    Measured {
        /// How much more the simulator gives than the fit, against the adversary.
        surplus: (f64, f64),
        /// The part of that which is due to its mean step, and not to its noise.
        misfit: (f64, f64),
    },
    TooFewCalls,
    /// Leaving out the paths that fail would bias the rest, so there is no figure.
    Unanswered(Unanswered),
}

/// The number of paths that so many calls pay for, and their steps.
pub(super) fn paths_within(model: &Model, calls: usize) -> [usize; 2] {
    let steps = model
        .criterion
        .horizon()
        .unwrap_or(model.criterion.steps_until(TAIL).min(calls / FEWEST_PATHS).max(1));
    [(calls / steps).min(MOST_PATHS), steps]
}

/// Follows a policy on the simulator, along at most so many paths. Some of the calls join `data`.
pub(super) fn appraise(
    policy: &Policy,
    caller: &mut Caller,
    [paths, steps]: [usize; 2],
    data: &mut Data,
    random: &mut Xoshiro256PlusPlus,
) -> Result<Appraisal> {
    let (model, criterion) = (policy.model(), policy.model().criterion);
    if let shocks @ [_, ..] = &caller.silent_shocks()[..] {
        return Ok(Appraisal::Unanswered(Unanswered::Shocks(shocks.into())));
    }
    // Calls are held back to ask again: a step's worth, and more than half once any have failed.
    let failed = caller.failed.iter().sum::<u64>() as f64 / caller.made as f64;
    let usable = (caller.budget - caller.made) as f64 * if failed > 0.0 { 0.5 * (1.0 - failed) } else { 1.0 };
    let paths = paths.min(usable as usize / (steps + 1));
    if paths < 2 {
        return Ok(Appraisal::TooFewCalls);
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
    let (mut surpluses, mut misfits) = (vec![0.0; paths], vec![0.0; paths]);
    let mut returns = vec![0.0; 2 * paths * model.shock.count()];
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
        let case = |path: usize| {
            let (situation, decision) = (situations[path].clone(), stepper.batch.decision_of(path).collect());
            Case { step, shock: lasts[path], situation, decision }
        };
        let cases = Vec::from_iter((0..paths).map(case));
        let replies = match caller.insist(&cases)? {
            Ok(replies) => replies,
            Err(path) => return Ok(Appraisal::Unanswered(Unanswered::Path { step, shock: lasts[path] })),
        };
        for (case, reply) in cases.into_iter().zip(&replies).take(KEPT_CALLS.div_ceil(steps)) {
            let step = if caller.model.structure().calendar.varies { step } else { 0 };
            data.add(caller.model, &Case { step, ..case }, &[Some(reply.clone())]);
        }
        let [towards, away] = [NUDGE, -NUDGE].map(|share| {
            step_towards(model, &mut stepper, &lasts, &replies, share)
                .map(|()| worth(policy, &stepper.step, &lasts, step))
        });
        let (towards, away) = (towards?, away?);
        step_towards(model, &mut stepper, &lasts, &replies, 1.0)?;
        let weight = if criterion == Criterion::Average {
            1.0 / steps as f64
        } else {
            criterion.discount().powi(step as i32)
        };
        let payoffs = stepper.step.payoff(0);
        for path in 0..paths {
            surpluses[path] += weight * model.sense.apply(payoffs[path] - payoffs[paths + path]);
            misfits[path] += weight * (towards[path] - away[path]) / (2.0 * NUDGE);
        }
        situations.iter_mut().enumerate().for_each(|(path, own)| stepper.step.write_next(path, 0, own));
    }
    // The steps that were cut off are taken to be like the others.
    let seen =
        if let Criterion::Discounted(discount) = criterion { 1.0 - discount.powi(steps as i32) } else { 1.0 };
    let [surplus, misfit] =
        [surpluses, misfits].map(|all| mean_and_error(&Vec::from_iter(all.iter().map(|own| own / seen))));
    Ok(Appraisal::Measured { surplus, misfit })
}

/// Steps every case on the fit, and moves the first ones some `share` of the way to the simulator's replies.
fn step_towards(
    model: &Model,
    stepper: &mut Stepper,
    shocks: &[usize],
    replies: &[Vec<f64>],
    share: f64,
) -> Result<()> {
    let (states, mix) = (model.states.count(), |own: f64, other: f64| (1.0 - share) * own + share * other);
    stepper.run_with(shocks, |batch, results| {
        model.dynamics.step_drawn(batch, Drawn { shocks, among: model.shock.count() }, results)?;
        for (case, reply) in replies.iter().enumerate() {
            results.payoff_mut(0)[case] = mix(results.payoff(0)[case], reply[0]);
            let next =
                reply[1..].iter().enumerate().map(|(entry, &other)| mix(results.next(0, entry)[case], other));
            let next = Vec::from_iter(next.map(|own| own.max(0.0)));
            let total: f64 = next[..states].iter().sum();
            for (entry, own) in next.into_iter().enumerate() {
                results.next_mut(0, entry)[case] = if entry < states { own / total } else { own };
            }
        }
        Ok(())
    })
}

/// Each case's reward in the step with this `number`, and the policy's estimate of all that follows.
fn worth(policy: &Policy, step: &Step, shocks: &[usize], number: usize) -> Vec<f64> {
    let (model, mut later) = (policy.model(), vec![0.0; shocks.len()]);
    let mut worth = Vec::from_iter(step.payoff(0).iter().map(|&own| model.sense.apply(own)));
    let Some(values) = policy.value_function() else { return worth };
    for shock in 0..model.shock.count() {
        values.values(step.next_columns(0), shock, number + 1, &mut later);
        for case in (0..shocks.len()).filter(|&case| shocks[case] == shock) {
            worth[case] += model.criterion.discount() * later[case];
        }
    }
    worth
}
