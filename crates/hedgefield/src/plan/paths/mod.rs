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
mod risks;
mod rollout;
mod task;
#[cfg(test)]
mod tests;
mod trainer;

use std::sync::Arc;

use rayon::prelude::*;

pub(super) use decoder::{Decoded, Decoder};
pub(crate) use feedback::Feedback;
use network::Network;
pub use record::{Matrix, Unfamiliar};
use risks::Constraint;
use task::Task;
use trainer::{Course, Student, Trainer};

use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::population::Model;
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::risks::chances;

/// The work to aim for, in steps of a small model for one block of paths: under a second. Whatever that gives, there are
/// between so many iterations.
const WORK: f64 = 5e6;
const ITERATIONS: [f64; 2] = [150.0, 3000.0];

/// The work in a step's gradient, in steps of the model, and that of a network in one step of a small model's.
const GRADIENT: f64 = 3.5;
const OVERHEAD: f64 = 60.0;

/// Likewise that of a step's calls into an interpreter, for each shock value.
const COSTLY_CALLS: f64 = 1000.0;

/// The logit of every variable in each first schedule. A model tries only the first if an iteration takes more work than this.
const STARTS: [f64; 3] = [0.0, -4.0, 3.0];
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

/// While a check finds a risk missed, or kept with far too much to spare, its aim is corrected and training goes on: at
/// most so many times, each for this share of the iterations and at this share of the rates.
const CORRECTIONS: u64 = 4;
const CORRECTION: [f64; 2] = [0.3, 0.3];

/// A risk is surely kept by so many standard errors, and has too much to spare below this share of what that allows.
const SURE: f64 = 2.5;
const AMPLE: f64 = 0.8;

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
    let schedule = |trainer: &mut Trainer, &logit: &f64| {
        // A critic sees little of paths that are far from those it was made for, so it is replaced once they settle.
        let mut student = trainer.schedule(
            steady(&task, &decoder, &vec![logit; decoder.variables.len()]),
            Constraint::all(model),
        )?;
        trainer.train(&mut student, &course(0..trial / 3, SCHEDULE_RATES, trial))?;
        trainer.schedule(student.policy, student.constraints)
    };
    let (mut best, mut interrupted) =
        race.run(starts, schedule, &course(trial / 3..trial, SCHEDULE_RATES, trial))?;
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
        interrupted = match race.correct(&mut best, (CORRECTION[0] * all as f64).ceil() as usize) {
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

struct Race<'a> {
    task: &'a Task,
    seed: u64,
    observer: &'a dyn Observer,
}

impl Race<'_> {
    /// Checks the risks as a judge would, and corrects the aims by what it finds. `best` ends as the student that came
    /// nearest to keeping them or, among those that surely do, the one that scored best.
    fn correct(&self, best: &mut Student, iterations: usize) -> Result<()> {
        let (Task { model, balls, .. }, mut student, mut least) = (self.task, best.clone(), f64::INFINITY);
        for round in 1..=CORRECTIONS + 1 {
            self.observer.begin("checking the risks", None);
            let found =
                chances(model, balls, &student.policy, self.seed ^ round << 32, 1.0, &Quiet(self.observer))?;
            let (mut excess, mut is_done) = (0.0, true);
            for ((own, risk), found) in
                student.constraints.iter_mut().zip(model.structure().risk_list()).zip(found)
            {
                let allowed = (risk.chance - SURE * found.standard_error).max(risk.chance / 2.0);
                let is_loose = found.chance < AMPLE * allowed && !own.is_slack() && !self.task.is_certain;
                excess += (found.chance / allowed - 1.0).max(0.0);
                is_done &= (found.chance <= allowed || own.is_hopeless()) && !is_loose;
                if found.chance > allowed || is_loose {
                    own.aim *= (AMPLE.midpoint(1.0) * allowed / found.chance).clamp(0.5, 1.5);
                }
            }
            if excess < least || excess == 0.0 && student.score > best.score {
                (*best, least) = (student.clone(), excess);
            }
            if is_done || round > CORRECTIONS {
                break;
            }
            self.observer.begin("adjusting the plan to the risks", Some(iterations as u64));
            let rates = FEEDBACK_RATES.map(|rate| CORRECTION[1] * rate);
            let course = Course { iterations: 0..iterations, all: iterations, rates, rounds_from: 0 };
            Trainer::new(self.task, self.seed ^ round << 32, self.observer).train(&mut student, &course)?;
        }
        Ok(())
    }

    /// Trains a student from each start, side by side and on the same random numbers. Returns the best, and whether the
    /// caller cut that short. One on whose paths the model fails drops out.
    fn run<Start: Sync>(
        &self,
        starts: &[Start],
        begin: impl Fn(&mut Trainer, &Start) -> Result<Student> + Sync,
        course: &Course,
    ) -> Result<(Student, bool)> {
        let one = |start: &Start| {
            let mut trainer =
                Trainer::new(self.task, self.seed ^ course.iterations.start as u64, self.observer);
            let mut student = begin(&mut trainer, start)?;
            match trainer.train(&mut student, course) {
                Err(Error::Interrupted) => Ok((student, true)),
                other => other.map(|()| (student, false)),
            }
        };
        let better = |best: Result<(Student, bool)>, next: Result<(Student, bool)>| match (best, next) {
            (Ok(best), Ok(next)) => {
                Ok((if next.0.score > best.0.score { next.0 } else { best.0 }, best.1 | next.1))
            }
            (Ok(only), Err(fault)) | (Err(fault), Ok(only)) => {
                Ok((only.0, only.1 || matches!(fault, Error::Interrupted)))
            }
            (first, _) => first,
        };
        starts.par_iter().map(one).collect::<Vec<_>>().into_iter().reduce(better).expect("there is a start")
    }
}
