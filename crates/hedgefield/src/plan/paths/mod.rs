//! The paths planner: a policy with parameters, improved by the exact gradient of its rewards along sampled paths.
//!
//! ```text
//! decision(t, s) = decode(schedule(t) + network(features(t, s)))
//! ```
//!
//! It first finds the best schedule, from several starts. Feedback is then added to that, and to copies of any other
//! controllers that it is given. All of these train for a while, and the best goes on. The result is a local optimum,
//! and its value is not claimed here: a new adversary must judge it.

mod decoder;
mod features;
mod feedback;
mod network;
mod prices;
mod record;
mod rollout;
mod task;
mod trainer;

use std::sync::Arc;

pub(super) use decoder::{Decoded, Decoder};
pub(crate) use feedback::Feedback;
use network::Network;
pub use record::{Matrix, Unfamiliar};
use task::Task;
use trainer::{Course, Student, Trainer};

use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::population::Model;
use crate::runtime::progress::Observer;

pub(crate) fn tune(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|own| own.parse().ok()).unwrap_or(default)
}

/// The work to aim for, in steps of a small model for one block of paths: a few seconds. Whatever that gives, there are
/// between so many iterations.
const WORK: f64 = 1.5e7;
const ITERATIONS: [f64; 2] = [300.0, 6000.0];

/// The work in a step's gradient, in steps of the model, and that of a network in one step of a small model's.
const GRADIENT: f64 = 3.5;
const OVERHEAD: f64 = 60.0;

/// The logit of every variable in each first schedule. A costly model tries only the first.
const STARTS: [f64; 3] = [0.0, -4.0, 3.0];

/// Each schedule, and each trial of feedback, takes this share of the iterations.
const TRIAL: f64 = 0.12;

/// Adam's rates for a schedule alone, and for a policy with feedback.
const SCHEDULE_RATES: [f64; 2] = [0.3, 0.0];
const FEEDBACK_RATES: [f64; 2] = [0.05, 0.01];

/// What training gave.
pub(crate) struct Trained {
    pub policy: Feedback,
    /// The gradient steps that the policy's own course had.
    pub iterations: u64,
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
    let networks = if task.is_contested() { 2.0 + shocks / 2.0 } else { 1.0 };
    let each = task.weights.len() as f64 * ((GRADIENT + shocks) * model.dynamics.work() + networks * OVERHEAD);
    let affordable = (tune("WORK", WORK) / each).clamp(ITERATIONS[0], ITERATIONS[1]);
    let all = if decoder.variables.is_empty() {
        0
    } else {
        iterations.map_or(affordable as usize, |own| own as usize)
    };
    let trial = (TRIAL * all as f64).ceil() as usize;
    let starts = &STARTS[..if affordable > ITERATIONS[0] { STARTS.len() } else { 1 }];
    observer.begin("planning along paths", Some((all + trial * (starts.len() + teachers.len())) as u64));

    let (mut trainer, mut best) = (Trainer::new(&task, seed, observer), None::<Student>);
    let blank = |logit: f64| {
        let mut actor = Network::zeros(vec![0, decoder.variables.len()], task.stages()[0]);
        actor.schedule().fill(logit);
        let steps = task.weights.iter().filter(|&&weight| weight > 0.0).count().max(1);
        Feedback {
            model: model.clone(),
            decoder: decoder.clone(),
            features: Default::default(),
            actor,
            critic: None,
            steps,
            region: Vec::new(),
        }
    };
    let mut search = || {
        let course = Course {
            iterations: 0..trial,
            all: trial,
            rates: [tune("RS0", SCHEDULE_RATES[0]), 0.0],
            rounds_from: usize::MAX,
        };
        race(&mut trainer, &mut best, starts, &course, |trainer, &logit| trainer.schedule(blank(logit)))?;
        let Some(schedule) = best.as_mut().filter(|_| all > 0) else { return Ok(()) };
        // A score with levels taken as ranges, and another critic, says nothing about those that follow.
        schedule.score = f64::NEG_INFINITY;
        let schedule = schedule.policy.clone();
        let teachers = Vec::from_iter([None].into_iter().chain(teachers.iter().copied().map(Some)));
        let rates = [tune("RS", FEEDBACK_RATES[0]), tune("RN", FEEDBACK_RATES[1])];
        let course = Course {
            iterations: 0..trial,
            all,
            rates,
            rounds_from: (all as f64 * tune("ROUND", 0.4)) as usize,
        };
        race(&mut trainer, &mut best, &teachers, &course, |trainer, teacher| {
            trainer.with_feedback(&schedule, *teacher)
        })?;
        best.iter_mut()
            .try_for_each(|best| trainer.train(best, &Course { iterations: trial..all, ..course.clone() }))
    };
    let (found, interrupted) = match search() {
        Err(Error::Interrupted) => (best.ok_or(Error::Interrupted)?, true),
        other => (other.map(|()| best.expect("a race has a winner"))?, false),
    };
    if tune("LOG", 0.0) > 0.0 {
        eprintln!("iterations {all} score {}", found.score);
    }
    let mut policy = found.policy;
    trainer.mark_region(&mut policy)?;
    Ok(Trained { policy, iterations: all as u64, interrupted })
}

/// Trains a student from each start, and keeps the best. One on whose paths the model fails drops out.
fn race<Start>(
    trainer: &mut Trainer,
    best: &mut Option<Student>,
    starts: &[Start],
    course: &Course,
    begin: impl Fn(&mut Trainer, &Start) -> Result<Student>,
) -> Result<()> {
    let mut faults = Vec::new();
    for start in starts {
        match begin(trainer, start)
            .and_then(|mut student| trainer.train(&mut student, course).map(|()| student))
        {
            Ok(student)
                if {
                    if tune("LOG", 0.0) > 0.0 {
                        eprintln!("  trial {}", student.score);
                    }
                    best.as_ref().is_none_or(|best| student.score > best.score)
                } =>
            {
                *best = Some(student)
            }
            Ok(_) => {}
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(fault) => faults.push(fault),
        }
    }
    if faults.len() == starts.len() { Err(faults.swap_remove(0)) } else { Ok(()) }
}

/// Temporary: trains and judges.
#[doc(hidden)]
pub fn train_and_judge(model: &Model, options: &crate::Options) -> Result<()> {
    let model = &model.checked()?;
    let balls = Balls::new(&model.shock, &options.ambiguity, model.criterion.discount())?;
    let clock = std::time::Instant::now();
    let n = Some(tune("N", 0.0) as u64).filter(|&n| n > 0);
    let trained = train(model, &balls, &[], n, tune("SEED", 0.0) as u64, &crate::Silent)?;
    let took = clock.elapsed();
    let named = [crate::control::Named::new("paths", trained.policy)];
    let effort =
        crate::simulate::Effort { cases: tune("CASES", 4e6), doublings: 0, ..crate::simulate::Effort::FULL };
    let all = crate::simulate::compare_within(
        model,
        &options.ambiguity,
        &named,
        &Default::default(),
        effort,
        &crate::Silent,
    )?;
    let own = &all.policies[0];
    println!(
        "{:.6} ± {:.6} exact {} its {} train {:.2?} judge {:.2?}",
        own.worst_case.value,
        own.worst_case.standard_error,
        own.is_exact,
        trained.iterations,
        took,
        clock.elapsed() - took
    );
    Ok(())
}
