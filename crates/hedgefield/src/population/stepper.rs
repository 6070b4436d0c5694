//! Calls a model's dynamics, and checks what they return.

use fearless_simd::{Level, dispatch};

use super::{Batch, Model, Step};
use crate::error::{Error, ErrorKind, Result};

/// How far rounding may take a next population outside the simplex.
const SLACK: f64 = 1e-9;

/// A sum that misses by less than this may come from single precision.
const SINGLE_SLACK: f64 = 1e-6;

/// A model with the space to step it in: fill `batch`, call `run`, read `step`.
pub(crate) struct Stepper<'a> {
    model: &'a Model,
    pub batch: Batch,
    pub step: Step,
    totals: Vec<f64>,
}

impl<'a> Stepper<'a> {
    pub fn new(model: &'a Model) -> Self {
        let states = model.states.count();
        let batch = Batch::new(states, model.actions.count());
        Self { model, batch, step: Step::new(states, model.shock.count()), totals: Vec::new() }
    }

    pub fn run(&mut self) -> Result<()> {
        self.step.resize(self.batch.len());
        self.model.dynamics.step(&self.batch, &mut self.step)?;
        for shock in 0..self.model.shock.count() {
            if !dispatch!(Level::new(), _ => self.is_sound(shock)) {
                return Err(self.fault(shock));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_sound(&mut self, shock: usize) -> bool {
        self.totals.clear();
        self.totals.resize(self.batch.len(), 0.0);
        let mut sound = true;
        for state in 0..self.model.states.count() {
            for (total, &share) in self.totals.iter_mut().zip(self.step.next(shock, state)) {
                *total += share;
                sound &= share >= -SLACK;
            }
        }
        for (total, payoff) in self.totals.iter().zip(self.step.payoff(shock)) {
            sound &= ((total - 1.0).abs() <= SLACK) & payoff.is_finite();
        }
        sound
    }

    #[cold]
    fn fault(&self, shock: usize) -> Error {
        let Model { states, actions, sense, .. } = self.model;
        let value = (self.model.shock.count() > 1).then_some(self.model.shock.values[shock].as_slice());
        let place = |case| self.batch.describe(case, states, actions, value);
        let payoffs = self.step.payoff(shock);
        if let Some(case) = payoffs.iter().position(|payoff| !payoff.is_finite()) {
            let problem = format!("the {} is {} {}", sense.word(), payoffs[case], place(case));
            return Error::invalid(sense.word(), problem, "make it a finite number for every population")
                .of_kind(ErrorKind::AtPopulation);
        }
        let next = |case| (0..states.count()).map(move |state| self.step.next(shock, state)[case]);
        let inside =
            |case: usize| (self.totals[case] - 1.0).abs() <= SLACK && next(case).all(|x| x >= -SLACK);
        let case = (0..self.batch.len()).find(|&case| !inside(case)).unwrap_or(0);
        let (shares, total): (Vec<_>, _) = (next(case).collect(), self.totals[case]);
        let problem = format!("the next population is {shares:?}, with a sum of {total}, {}", place(case));
        let rounded = (SLACK..SINGLE_SLACK).contains(&(total - 1.0).abs());
        let precision = if rounded { "; compute in float64, as float32 is too coarse" } else { "" };
        let hint = format!("return shares that are 0 or more and sum to 1 within {SLACK:e}{precision}");
        Error::invalid("step", problem, hint).of_kind(ErrorKind::AtPopulation)
    }
}
