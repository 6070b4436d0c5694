//! Choosing among policies in training: from several starts, by crossing their schedules, and by how they keep the risks.

use rayon::prelude::*;

use super::FEEDBACK_RATES;
use super::feedback::Feedback;
use super::task::Task;
use super::trainer::{Course, Student, Trainer};
use crate::error::{Error, Result};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::risks::chances;

/// Schedules are crossed in at most so many parts, and the result is trained if it gains this share of the total.
const CROSSED_PARTS: usize = 16;
const CLEAR_GAIN: f64 = 0.005;

/// While a check finds a risk missed, or kept with far too much to spare, its aim is corrected and training goes on: at
/// most so many times, each for this share of the iterations and at this share of the rates.
const CORRECTIONS: u64 = 4;
const CORRECTION: [f64; 2] = [0.3, 0.3];

/// A risk is surely kept by so many standard errors, and has too much to spare below this share of what that allows.
const SURE: f64 = 2.5;
const AMPLE: f64 = 0.8;

pub(super) struct Race<'a> {
    pub task: &'a Task,
    pub seed: u64,
    pub observer: &'a dyn Observer,
}

impl Race<'_> {
    /// Checks the risks as a judge would, and corrects the aims by what it finds. `best` ends as the student that came
    /// nearest to keeping them or, among those that surely do, the one that scored best.
    pub fn correct(&self, best: &mut Student, all: usize) -> Result<()> {
        let iterations = (CORRECTION[0] * all as f64).ceil() as usize;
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

    /// The best of [`Self::ranked`].
    pub fn run<Start: Sync>(
        &self,
        starts: &[Start],
        begin: impl Fn(&mut Trainer, &Start) -> Result<Student> + Sync,
        course: &Course,
    ) -> Result<(Student, bool)> {
        self.ranked(starts, begin, course).map(|(mut all, interrupted)| (all.swap_remove(0), interrupted))
    }

    /// Trains a student from each start, side by side and on the same random numbers. Returns them, the best first, and
    /// whether the caller cut that short. One on whose paths the model fails drops out.
    pub fn ranked<Start: Sync>(
        &self,
        starts: &[Start],
        begin: impl Fn(&mut Trainer, &Start) -> Result<Student> + Sync,
        course: &Course,
    ) -> Result<(Vec<Student>, bool)> {
        let one = |start: &Start| {
            let mut trainer =
                Trainer::new(self.task, self.seed ^ course.iterations.start as u64, self.observer);
            let mut student = begin(&mut trainer, start)?;
            match trainer.train(&mut student, course) {
                Err(Error::Interrupted) => Ok((student, true)),
                other => other.map(|()| (student, false)),
            }
        };
        let (mut students, mut interrupted, mut fault) = (Vec::new(), false, None);
        for found in starts.par_iter().map(one).collect::<Vec<_>>() {
            interrupted |= matches!(found, Ok((_, true)) | Err(Error::Interrupted));
            match found {
                Ok((student, _)) => students.push(student),
                Err(own) => fault = fault.or(Some(own)),
            }
        }
        let rank = |own: &Student| if own.score.is_nan() { f64::INFINITY } else { -own.score };
        students.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        fault.filter(|_| students.is_empty()).map_or(Ok((students, interrupted)), Err)
    }

    /// The best schedule with those variables of its rivals that do better, if that clearly gains. Where groups have
    /// tipping points of their own, each start suits only some of them.
    pub fn crossover(&self, best: &Student, rivals: &[Student]) -> Option<Feedback> {
        let (blocks, width) = (&best.policy.decoder.blocks, best.policy.decoder.variables.len());
        if blocks.len() < 2 || rivals.is_empty() {
            return None;
        }
        let total =
            |policy: &Feedback| Trainer::new(self.task, self.seed, self.observer).mean_total(policy).ok();
        let mut child = Feedback { critic: None, ..best.policy.clone() };
        let first = total(&child)?;
        let mut highest = first;
        for blocks in blocks.chunks(blocks.len().div_ceil(CROSSED_PARTS)) {
            let variables = blocks[0].start..blocks[blocks.len() - 1].end;
            let cross = |rival: &Student| {
                let (mut own, mut other) = (child.clone(), rival.policy.actor.clone());
                for (own, other) in own.actor.schedule().chunks_mut(width).zip(other.schedule().chunks(width))
                {
                    own[variables.clone()].copy_from_slice(&other[variables.clone()]);
                }
                Some((total(&own)?, own))
            };
            for (total, own) in rivals.par_iter().filter_map(cross).collect::<Vec<_>>() {
                if total > highest {
                    (highest, child) = (total, own);
                }
            }
        }
        (highest - first > CLEAR_GAIN * first.abs()).then_some(child)
    }
}
