//! A policy that is a network on the situation, with the critic that its adversary used.

use std::sync::Arc;

use super::decoder::{Decoded, Decoder};
use super::features::Features;
use super::network::{Activations, Network};
use crate::control::{Context, Controller, Enforcer, ValueFunction};
use crate::error::Result;
use crate::population::{Batch, Model};

/// The multiplications in a network that take as long as a small model's step.
const WORK: usize = 400;

/// What the paths planner finds. It decides in any situation, and meets the limits exactly.
#[derive(Clone)]
pub(crate) struct Feedback {
    pub model: Model,
    pub(super) decoder: Arc<Decoder>,
    pub(super) features: Features,
    /// It has no inputs if it is only a schedule.
    pub(super) actor: Network,
    pub(super) critic: Option<Critic>,
    /// The steps that the actor's stages are spread over. Later ones have the last.
    pub(super) steps: usize,
    /// For each of the features' stages and sums, the least and the greatest that it was trained on.
    pub(super) region: Vec<[f64; 2]>,
}

/// A situation's value is its stage's level, plus `spread` times the network's output.
#[derive(Clone)]
pub(super) struct Critic {
    pub features: Features,
    pub network: Network,
    pub levels: Vec<f64>,
    pub spread: f64,
}

/// What one step's decisions leave behind for their gradient.
#[derive(Clone, Default)]
pub(super) struct Trace {
    pub activations: Activations,
    /// Each feature's derivative in its sum.
    pub slopes: Vec<f64>,
    pub decoded: Decoded,
    /// The places among the logits that were replaced, each with its new value.
    pub overruled: Vec<(usize, f64)>,
}

impl Feedback {
    /// The one of so many stages that a step is in.
    pub(super) fn stage(&self, step: usize, stages: usize) -> usize {
        (step * stages / self.steps).min(stages - 1)
    }

    pub(super) fn sees(&self) -> bool {
        self.actor.sizes[0] > 0
    }

    /// Puts some features of some situations first in a trace's activations.
    pub(super) fn look(
        &self,
        features: &Features,
        columns: &[f64],
        lasts: &[usize],
        step: usize,
        trace: &mut Trace,
    ) {
        trace.activations.resize(trace.activations.len().max(1), Vec::new());
        features.write(
            columns,
            lasts,
            self.stage(step, features.stages),
            &mut trace.activations[0],
            &mut trace.slopes,
        );
    }

    /// Decides, and leaves in the trace what the gradient needs.
    pub(super) fn respond(
        &self,
        limits: &Enforcer,
        rounds: bool,
        batch: &mut Batch,
        lasts: &[usize],
        trace: &mut Trace,
    ) -> Result<()> {
        if self.sees() {
            self.look(&self.features, batch.columns()[0], lasts, batch.step(), trace);
        }
        let logits = self.actor.forward(
            self.stage(batch.step(), self.actor.stages),
            batch.len(),
            &mut trace.activations,
        );
        trace.overruled.iter().for_each(|&(place, logit)| logits[place] = logit);
        self.decoder.decide(limits, logits, rounds, batch, &mut trace.decoded)
    }

    /// Writes a critic's values of some situations.
    pub(super) fn appraise(
        &self,
        critic: &Critic,
        (columns, lasts): (&[f64], &[usize]),
        step: usize,
        trace: &mut Trace,
        values: &mut [f64],
    ) {
        if self.model.criterion.horizon().is_some_and(|end| step >= end) {
            return values.fill(0.0);
        }
        self.look(&critic.features, columns, lasts, step, trace);
        let stage = self.stage(step, critic.network.stages);
        let outputs = critic.network.forward(stage, values.len(), &mut trace.activations);
        values
            .iter_mut()
            .zip(outputs)
            .for_each(|(value, output)| *value = critic.levels[stage] + critic.spread * *output);
    }
}

impl Controller for Feedback {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        let (limits, mut trace) = (Enforcer::new(&self.model), Trace::default());
        self.respond(&limits, true, batch, context.lasts, &mut trace)?;
        let mut feasible = vec![true; batch.len()];
        limits.enforce(batch, &mut feasible)?;
        feasible.iter().position(|&own| !own).map_or(Ok(()), |case| Err(limits.unmeetable(batch, case)))
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        self.critic.as_ref().map(|_| self as _)
    }

    fn work(&self, _: &[f64]) -> usize {
        1 + (self.actor.work() as f64 / (WORK as f64 * self.model.dynamics.work())) as usize
            / self.model.shock.count()
    }
}

impl ValueFunction for Feedback {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        // Another model may lack the unknowns or the risks that the critic reads.
        match self.critic.as_ref().filter(|_| columns.len() == values.len() * self.model.situation_len()) {
            Some(own) => {
                self.appraise(own, (columns, &vec![last; values.len()]), step, &mut Trace::default(), values)
            }
            None => values.fill(0.0),
        }
    }
}
