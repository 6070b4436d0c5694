//! Backward induction on the tree of all shocks: a controller's exact worst case over a short horizon, and
//! otherwise a few exact steps before an estimate takes over.

use rayon::prelude::*;

use super::paths::{Simulator, Start, write_returns};
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Context, Controller, ValueFunction};
use crate::error::Result;
use crate::population::{Model, Stepper};
use crate::runtime::progress::{Observer, Silent};

/// How many nodes of one level are stepped together, unless their children would make more numbers than this.
const BLOCK: usize = 2048;
const BLOCK_NUMBERS: usize = 1 << 18;

/// The trees that an adversary looks through may take so many times the work of the paths.
const AHEAD_WORK: f64 = 2.0;

/// A controller's worst-case values, exact for some steps.
#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    model: &'a Model,
    balls: &'a Balls,
    controller: &'a dyn Controller,
    /// The values after those steps.
    leaves: Option<&'a dyn ValueFunction>,
    depth: usize,
    /// From this step on, the leaves' values are used as they are.
    until: usize,
}

impl<'a> Tree<'a> {
    /// The deepest tree of at most so many nodes on top of a simulator's values, if it has an adversary. A
    /// regression blurs the jump that a rule's threshold makes a few steps after a shock, and a tree does not.
    pub fn within(
        simulator: &Simulator<'a>,
        controller: &'a dyn Controller,
        nodes: f64,
        until: usize,
    ) -> Option<Self> {
        let (model, balls) = (simulator.model, simulator.contested()?);
        let shocks = model.shock.count() as f64;
        let depth = (nodes * (shocks - 1.0) + 1.0).log(shocks) as usize;
        (depth > 0).then_some(Self { model, balls, controller, leaves: simulator.values, depth, until })
    }

    /// The tree for an adversary to look through before the step `until`, on paths that may each take so many steps' work.
    pub fn ahead(
        simulator: &Simulator<'a>,
        controller: &'a dyn Controller,
        until: usize,
        work: f64,
    ) -> Option<Self> {
        let until = until.min(simulator.first + simulator.steps);
        let roots = (until - simulator.first) * simulator.model.shock.count();
        Self::within(simulator, controller, AHEAD_WORK * work / roots as f64, until)
    }

    /// The worst case from a simulator's start, as a reward, if the tree reaches the horizon and nothing else is random.
    pub fn exact(&self, simulator: &Simulator, observer: &dyn Observer) -> Result<Option<f64>> {
        let whole = self.model.criterion.horizon().is_some()
            && simulator.steps <= self.depth
            && !self.model.structure().draws_more();
        let (Start::At(start), Some(last), None, true) =
            (simulator.start, simulator.last, simulator.agents, whole)
        else {
            return Ok(None);
        };
        let Stepper { mut batch, carry, .. } = Stepper::new(self.model);
        batch.resize(1);
        batch.set_step(simulator.first);
        batch.set(0, start, &[]);
        carry.open(&mut batch)?;
        Ok(Some(self.subtrees(batch.columns()[0], &[last], simulator.first, self.depth, observer)?[0]))
    }

    /// The values of some situations, which lie end to end, just before a step.
    fn subtrees(
        &self,
        situations: &[f64],
        lasts: &[usize],
        step: usize,
        depth: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        observer.tick(0)?;
        let (model, count) = (self.model, lasts.len());
        let (width, shocks, mut stepper) = (model.situation_len(), model.shock.count(), Stepper::new(model));
        stepper.batch.resize(count);
        situations.chunks(width).enumerate().for_each(|(case, own)| stepper.batch.set(case, own, &[]));
        stepper.batch.set_step(step);
        self.controller.decide(&mut stepper.batch, Context { lasts, variants: &vec![0; count] })?;
        stepper.run()?;

        let ends = model.criterion.horizon() == Some(step + 1);
        let mut all = vec![0.0; count * shocks];
        write_returns(model, &stepper.step, self.leaves.filter(|_| depth == 1 && !ends), step, &mut all);
        if depth > 1 && !ends {
            let mut children = vec![0.0; count * shocks * width];
            for (child, shares) in children.chunks_mut(width).enumerate() {
                stepper.step.write_next(child % count, child / count, shares);
            }
            let struck = Vec::from_iter((0..count * shocks).map(|child| child / count));
            let size = (BLOCK_NUMBERS / (width * shocks)).clamp(1, BLOCK);
            let blocks = children.par_chunks(size * width).zip(struck.par_chunks(size));
            let values: Vec<_> = blocks
                .map(|(shares, lasts)| self.subtrees(shares, lasts, step + 1, depth - 1, observer))
                .collect();
            let values = values.into_iter().collect::<Result<Vec<_>>>()?.concat();
            all.iter_mut().zip(values).for_each(|(own, later)| *own += model.criterion.discount() * later);
        }
        let (mut outcomes, mut law, mut scratch) = (vec![0.0; shocks], vec![0.0; shocks], Scratch::default());
        let value = |(case, &last): (usize, &usize)| {
            outcomes.iter_mut().enumerate().for_each(|(shock, own)| *own = all[shock * count + case]);
            self.balls.at(last).worst(&outcomes, &mut law, &mut scratch);
            law.iter().zip(&outcomes).map(|(chance, outcome)| chance * outcome).sum()
        };
        Ok(lasts.iter().enumerate().map(value).collect())
    }
}

impl Simulator<'_> {
    /// A controller's worst case over `balls`, as a reward, if the whole tree of shocks takes at most so many cases.
    pub fn exact_value(
        mut self,
        controller: &dyn Controller,
        balls: &Balls,
        cases: f64,
        observer: &dyn Observer,
    ) -> Result<Option<f64>> {
        let (model, Some(horizon)) = (self.model, self.model.criterion.horizon()) else { return Ok(None) };
        self.steps = horizon - self.first;
        let shocks = model.shock.count() as f64;
        // With one shock value a single path is exact already.
        if shocks < 2.0
            || shocks.powf(self.steps as f64) / (shocks - 1.0) * self.cost_of(controller, observer)? > cases
        {
            return Ok(None);
        }
        Tree { model, balls, controller, leaves: None, depth: self.steps, until: usize::MAX }
            .exact(&self, observer)
    }
}

impl ValueFunction for Tree<'_> {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        let (count, states) = (values.len(), self.model.states.count());
        let floored = |(entry, &own): (usize, &f64)| if entry < states { own.max(0.0) } else { own };
        let situations =
            (0..count).flat_map(|case| columns[case..].iter().step_by(count).enumerate().map(floored));
        let deep = (step < self.until).then(|| {
            self.subtrees(&Vec::from_iter(situations), &vec![last; count], step, self.depth, &Silent)
        });
        match (deep, self.leaves) {
            (Some(Ok(deep)), _) => values.copy_from_slice(&deep),
            // A fault matters only if a path gets there, and that path reports it.
            (_, Some(leaves)) => leaves.values(columns, last, step, values),
            (_, None) => values.fill(0.0),
        }
    }
}
