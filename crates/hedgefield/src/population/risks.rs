//! Events whose chances a plan must keep low.
//!
//! Each has a *margin*, which is above 0 where its event holds. A situation ends with each risk's *peak*: its highest
//! margin so far. That tells whether the event has held, and gives a planner a slope where the event gives none.

use std::sync::Arc;

use super::{Batch, Criterion, Drawn, Dynamics, Function, Model, Sense, Step, Structure};
use crate::error::{Error, Result};

/// Each risk has its own adversary, and its own paths in training.
const MAX_RISKS: usize = 16;

/// A smaller chance would take too many paths to confirm.
const LEAST_CHANCE: f64 = 1e-4;

/// A model's risks.
#[derive(Clone)]
pub struct Risks {
    /// The risks.
    pub list: Vec<Risk>,
    /// For each, a number that is above 0 in just those situations where its event holds, and further from 0 the more
    /// clearly it does or does not.
    pub margins: Arc<dyn Function>,
}

/// A bound on the chance that an event ever holds, at the start of a step or at the end.
#[derive(Clone, Debug, PartialEq)]
pub struct Risk {
    /// Its name. An [event](super::Event) of this name is counted as this risk's.
    pub name: String,
    /// The greatest chance allowed.
    pub chance: f64,
}

impl Structure {
    /// The risks, one by one.
    pub fn risk_list(&self) -> &[Risk] {
        self.risks.as_ref().map_or(&[], |risks| &risks.list)
    }
}

impl Model {
    pub(super) fn validate_risks(&self) -> Result<()> {
        let list = self.structure().risk_list();
        if list.len() > MAX_RISKS {
            return Err(Error::invalid(
                "risks",
                format!("there are {} risks", list.len()),
                format!("keep to {MAX_RISKS}"),
            ));
        } else if !list.is_empty() && self.criterion.horizon().is_none() {
            let problem = "a risk is a chance over a horizon, and the model has none";
            return Err(Error::invalid("risks", problem, "add a `horizon`, the number of steps"));
        }
        list.iter().find(|risk| !(LEAST_CHANCE..1.0).contains(&risk.chance)).map_or(
            Ok(()),
            |Risk { name, chance }| {
                let hint = format!("use {LEAST_CHANCE} or more, and less than 1: a chance of 5% is 0.05");
                Err(Error::invalid(
                    format!("risks.{name}.chance"),
                    format!("{chance} is not allowed here"),
                    hint,
                ))
            },
        )
    }

    /// The entries of a situation that hold the peaks.
    pub(crate) fn peaks(&self) -> std::ops::Range<usize> {
        let end = self.situation_len();
        end - self.structure().risk_list().len()..end
    }

    /// This model, with no cost but a function of a risk's last peak.
    pub(crate) fn at_risk(&self, risk: usize, cost: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        let final_payoff: Option<Arc<dyn Function>> =
            Some(Arc::new(OfEntry(self.peaks().start + risk, cost)));
        let criterion = Criterion::Horizon { steps: self.criterion.stages(), discount: 1.0 };
        Self {
            criterion,
            sense: Sense::Cost,
            dynamics: Arc::new(Unpaid(self.dynamics.clone())),
            ..self.clone()
        }
        .with(Structure { final_payoff, ..self.structure().clone() })
    }
}

/// A function of one entry of the situation.
struct OfEntry<F>(usize, F);

impl<F: Fn(f64) -> f64 + Send + Sync> Function for OfEntry<F> {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        values.iter_mut().zip(batch.situation(self.0)).for_each(|(value, &peak)| *value = self.1(peak));
        Ok(())
    }
}

/// Some dynamics without their payoff.
struct Unpaid(Arc<dyn Dynamics>);

impl Dynamics for Unpaid {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        self.0.step(batch, step).map(|()| step.columns_mut()[0].fill(0.0))
    }

    fn step_drawn(&self, batch: &Batch, drawn: Drawn, step: &mut Step) -> Result<()> {
        self.0.step_drawn(batch, drawn, step).map(|()| step.columns_mut()[0].fill(0.0))
    }

    fn is_costly(&self) -> bool {
        self.0.is_costly()
    }

    fn work(&self) -> f64 {
        self.0.work()
    }
}
