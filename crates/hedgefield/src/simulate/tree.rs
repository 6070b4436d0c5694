//! A controller's exact worst case over a short horizon, by backward induction on the tree of all shocks.

use rayon::prelude::*;

use super::paths::{Simulator, Start};
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Context, Controller};
use crate::error::Result;
use crate::population::Stepper;
use crate::runtime::progress::Observer;

/// How many nodes of one level are stepped together.
const BLOCK: usize = 2048;

impl Simulator<'_> {
    /// The worst case as a reward, if the tree has at most so many nodes and nothing else is random.
    pub fn exact_worst_case(
        &self,
        controller: &dyn Controller,
        max_nodes: f64,
        observer: &dyn Observer,
    ) -> Result<Option<f64>> {
        let shocks = self.model.shock.count() as f64;
        let small = self.model.criterion.horizon().is_some()
            && shocks.powf(self.steps as f64) / (shocks - 1.0) <= max_nodes;
        let (Some(balls), Start::At(start), Some(last), None, true) =
            (self.contested(), self.start, self.last, self.agents, small)
        else {
            return Ok(None);
        };
        Ok(Some(self.subtrees(controller, balls, start, &[last], self.first, observer)?[0]))
    }

    /// The values of some populations, which lie end to end, just before a step.
    fn subtrees(
        &self,
        controller: &dyn Controller,
        balls: &Balls,
        populations: &[f64],
        lasts: &[usize],
        step: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        observer.tick(0)?;
        let (model, count) = (self.model, lasts.len());
        let (states, shocks, mut stepper) = (model.states.count(), model.shock.count(), Stepper::new(model));
        stepper.batch.resize(count);
        populations
            .chunks(states)
            .enumerate()
            .for_each(|(case, shares)| stepper.batch.set(case, shares, &[]));
        controller.decide(&mut stepper.batch, Context { step, lasts, variants: &vec![0; count] })?;
        stepper.run()?;

        let mut outcomes = vec![0.0; count * shocks];
        if step + 1 < self.first + self.steps {
            let mut children = vec![0.0; count * shocks * states];
            for (child, shares) in children.chunks_mut(states).enumerate() {
                stepper.step.write_next(child / shocks, child % shocks, shares);
            }
            let struck = Vec::from_iter((0..count * shocks).map(|child| child % shocks));
            let blocks = children.par_chunks(BLOCK * states).zip(struck.par_chunks(BLOCK));
            let values: Vec<_> = blocks
                .map(|(shares, lasts)| self.subtrees(controller, balls, shares, lasts, step + 1, observer))
                .collect();
            outcomes = values.into_iter().collect::<Result<Vec<_>>>()?.concat();
        }
        let (mut law, mut scratch) = (vec![0.0; shocks], Scratch::default());
        let value = |(case, outcomes): (usize, &mut [f64])| {
            for (shock, outcome) in outcomes.iter_mut().enumerate() {
                *outcome = model.sense.apply(stepper.step.payoff(shock)[case])
                    + model.criterion.discount() * *outcome;
            }
            balls.at(lasts[case]).worst(outcomes, &mut law, &mut scratch);
            law.iter().zip(outcomes).map(|(chance, outcome)| chance * *outcome).sum()
        };
        Ok(outcomes.chunks_mut(shocks).enumerate().map(value).collect())
    }
}
