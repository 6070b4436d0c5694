//! The paths planner: a policy with parameters, improved by the exact gradient of its rewards along sampled paths.
//!
//! ```text
//! decision(t, s) = decode(schedule(t) + network(features(t, s)))
//! ```
//!
//! It first finds the best schedule, from several starts and a cross between them. Feedback is then added to that, and to
//! copies of any other controllers that it is given. All of these train for a while, and the best goes on. The result is a local optimum,
//! and its value is not claimed here: a new adversary must judge it.

mod decoder;
mod features;
mod feedback;
mod network;
mod prices;
mod race;
mod record;
mod risks;
mod rollout;
mod task;
#[cfg(test)]
mod tests;
mod trainer;

use std::sync::Arc;

pub(super) use decoder::{Decoded, Decoder};
pub(crate) use feedback::Feedback;
use network::Network;
use race::Race;
pub use record::{Matrix, Unfamiliar};
use risks::Constraint;
use task::Task;
use trainer::{Course, Trainer};

use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::population::Model;
use crate::runtime::progress::Observer;

/// The work to aim for, in steps of a small model for one block of paths: under a second. Whatever that gives, there are
/// between so many iterations.
const WORK: f64 = 5e6;
const ITERATIONS: [f64; 2] = [150.0, 3000.0];

/// The work in a step's gradient, in steps of the model, and that of a network in one step of a small model's.
const GRADIENT: f64 = 3.5;
const OVERHEAD: f64 = 60.0;

/// Likewise that of a step's calls into an interpreter, for each shock value.
const COSTLY_CALLS: f64 = 1000.0;

/// Each first schedule has one logit for every variable, over this share of the steps, and the last logit after them. A
/// brief push may pass a tipping point. A model tries only the first if an iteration takes more work than this.
const STARTS: [(f64, f64); 5] = [(0.0, 1.0), (RESTING, 1.0), (3.0, 1.0), (3.0, 0.05), (3.0, 0.15)];
const RESTING: f64 = -4.0;
const MANY_STARTS: f64 = 5e4;

/// Each schedule, and each trial of feedback, takes this share of the iterations.
const TRIAL: f64 = 0.12;

/// Adam's rates for a schedule alone, and for a policy with feedback.
const SCHEDULE_RATES: [f64; 2] = [0.6, 0.0];
const FEEDBACK_RATES: [f64; 2] = [0.1, 0.01];

/// For this share of the iterations, listed levels count as ranges.
const UNROUNDED: f64 = 0.4;

/// A policy that sees little, or must keep a risk, learns from noisier gradients. It takes so many times the iterations.
const NOISY: f64 = 4.0;

/// Likewise one for an endless run, which has no schedule to lean on.
const ENDLESS: f64 = 2.0;

/// What training gave.
pub(crate) struct Trained {
    pub policy: Feedback,
    /// The gradient steps that the policy's own course had.
    pub iterations: u64,
    /// For each risk, what a unit more of chance would be worth.
    pub prices: Vec<f64>,
    /// Whether the caller stopped it early. The policy is then the best so far.
    pub interrupted: bool,
}

/// Plans for a checked model that has a start. `teachers` are controllers to start from, besides its own schedules.
pub(crate) fn train(
    model: &Model,
    balls: &Balls,
    teachers: &[&dyn Controller],
    iterations: Option<u64>,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Trained> {
    let (task, decoder) = (Task::new(model, balls)?, Arc::new(Decoder::new(model)?));
    let shocks = if task.is_contested() { model.shock.count() as f64 } else { 1.0 };
    let calls = if model.dynamics.is_costly() { COSTLY_CALLS * model.shock.count() as f64 } else { 0.0 };
    let networks = if task.is_contested() { 2.0 + shocks / 2.0 } else { 1.0 };
    let each = task.weights.len() as f64
        * ((GRADIENT + shocks) * model.dynamics.work() + networks * OVERHEAD + calls);
    let affordable = (WORK / each).clamp(ITERATIONS[0], ITERATIONS[1]);
    let more = model.criterion.horizon().map_or(ENDLESS, |_| 1.0);
    let more = model.structure().needs_paths().map_or(more, |_| NOISY);
    let all = if decoder.variables.is_empty() {
        0
    } else {
        iterations.map_or((more * affordable) as usize, |own| own as usize)
    };
    let trial = (TRIAL * all as f64).ceil() as usize;
    let starts = &STARTS[..if each < MANY_STARTS { STARTS.len() } else { 1 }];
    observer.begin("planning along paths", Some((all + trial * (starts.len() + teachers.len())) as u64));

    let race = Race { task: &task, seed, observer };
    let course = |iterations, rates, all| Course { iterations, all, rates, rounds_from: usize::MAX };
    let settle = |trainer: &mut Trainer, policy: Feedback| {
        // A critic sees little of paths that are far from those it was made for, so it is replaced once they settle.
        let mut student = trainer.schedule(policy, Constraint::all(model))?;
        trainer.train(&mut student, &course(0..trial / 3, SCHEDULE_RATES, trial))?;
        trainer.schedule(student.policy, student.constraints)
    };
    let schedule = |trainer: &mut Trainer, &(logit, share): &(f64, f64)| {
        let mut policy = steady(&task, &decoder, &vec![RESTING; decoder.variables.len()]);
        let stages = (share * policy.actor.stages as f64).ceil() as usize;
        policy.actor.schedule()[..stages * decoder.variables.len()].fill(logit);
        settle(trainer, policy)
    };
    let first_course = course(trial / 3..trial, SCHEDULE_RATES, trial);
    let (mut students, mut interrupted) = race.ranked(starts, schedule, &first_course)?;
    let mut best = students.remove(0);
    if !interrupted && best.constraints.is_empty() {
        let crossed = race.crossover(&best, &students);
        let found =
            crossed.map(|own| race.run(&[own], |trainer, own| settle(trainer, own.clone()), &first_course));
        if let Some(Ok((own, stopped))) = found {
            (best, interrupted) = (if own.score > best.score { own } else { best }, stopped);
        }
    }
    if !interrupted && all > 0 {
        let teachers = Vec::from_iter([None].into_iter().chain(teachers.iter().copied().map(Some)));
        let course = |iterations| Course {
            rounds_from: (UNROUNDED * all as f64) as usize,
            ..course(iterations, FEEDBACK_RATES, all)
        };
        let with_feedback = |trainer: &mut Trainer, teacher: &_| trainer.with_feedback(&best, *teacher);
        let found =
            race.run(&teachers, with_feedback, &course(0..trial)).and_then(|(winner, interrupted)| {
                match interrupted {
                    true => Ok((winner, true)),
                    false if !decoder.has_levels() => {
                        race.run(&[winner], |_, own| Ok(own.clone()), &course(trial..all))
                    }
                    false => {
                        // Rounding in training finds a rhythm between levels, but leaves a single choice to chance. So one student
                        // trains with it and one without, and both then sit the same test with it.
                        let train = |trainer: &mut Trainer, &rounds_from: &usize| {
                            let mut student = winner.clone();
                            match trainer.train(&mut student, &Course { rounds_from, ..course(trial..all) }) {
                                Ok(()) | Err(Error::Interrupted) => Ok(student),
                                Err(fault) => Err(fault),
                            }
                        };
                        let test = Course { rates: [0.0; 2], rounds_from: 0, ..course(all - trial..all) };
                        race.run(&[course(0..0).rounds_from, all], train, &test)
                    }
                }
            });
        (best, interrupted) = match found {
            Err(Error::Interrupted) => (best, true),
            other => other?,
        };
    }
    if !interrupted && all > 0 && !best.constraints.is_empty() {
        interrupted = match race.correct(&mut best, all) {
            Err(Error::Interrupted) => true,
            other => other.map(|()| false)?,
        };
    }
    Trainer::new(&task, seed, observer).mark_region(&mut best.policy)?;
    let prices = best.constraints.iter().map(|own| if own.is_slack() { 0.0 } else { own.price }).collect();
    Ok(Trained { policy: best.policy, iterations: all as u64, prices, interrupted })
}

/// A constant decision as a network. Training only ever approaches the end of a range, but this reaches it.
pub(crate) fn constant(
    model: &Model,
    balls: &Balls,
    decision: &[f64],
    observer: &dyn Observer,
) -> Result<Trained> {
    let (task, decoder) = (Task::new(model, balls)?, Arc::new(Decoder::new(model)?));
    let mut trainer = Trainer::new(&task, 0, observer);
    let mut policy =
        trainer.schedule(steady(&task, &decoder, &decoder.logits_of(decision)), Vec::new())?.policy;
    trainer.mark_region(&mut policy)?;
    let prices = vec![0.0; model.structure().risk_list().len()];
    Ok(Trained { policy, iterations: 0, prices, interrupted: false })
}

/// A schedule with the same logits at every step.
fn steady(task: &Task, decoder: &Arc<Decoder>, logits: &[f64]) -> Feedback {
    let mut actor = Network::zeros(vec![0, logits.len()], task.stages()[0]);
    actor.schedule().copy_from_slice(&logits.repeat(task.stages()[0]));
    Feedback {
        model: task.model.clone(),
        decoder: decoder.clone(),
        features: Default::default(),
        actor,
        critic: None,
        steps: task.counted,
        region: Vec::new(),
    }
}
