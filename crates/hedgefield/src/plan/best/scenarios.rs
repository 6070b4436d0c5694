//! Histories of shocks with a decision at each node: their rewards, and the derivatives of those.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::ascent::Ascent;
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Context, Controller, Enforcer};
use crate::error::Result;
use crate::plan::paths::Decoder;
use crate::population::{Batch, Drawn, Model, Step, Stepper};
use crate::runtime::sampling::invert;

/// A thread takes edges with about this much work together, but between so many.
const BLOCK_WORK: f64 = 16_384.0;
const BLOCK: [usize; 2] = [16, 1024];

/// A proof needs the worth of an agent in every state, so an empty one holds this share.
const TRACE: f64 = 1e-100;

/// The nodes of one step. Each has the same number of edges, and edge k leads to node k of the next step.
pub(super) struct Level {
    pub nodes: Batch,
    /// For each node, its latest shock; its chance times the discount so far; and its value.
    lasts: Vec<usize>,
    pub weights: Vec<f64>,
    pub values: Vec<f64>,
    /// For each edge, its shock, its chance given its node, and its reward.
    shocks: Vec<usize>,
    chances: Vec<f64>,
    rewards: Vec<f64>,
    pub ascent: Ascent,
}

pub(super) struct Scenarios<'a> {
    pub model: &'a Model,
    balls: &'a Balls,
    pub decoder: Decoder,
    pub limits: Enforcer<'a>,
    pub is_concave: bool,
    /// The edges of a node: one for each shock value, or one on a sampled path.
    pub branches: usize,
    pub levels: Vec<Level>,
    /// The situations after the last step.
    pub end: Batch,
    /// For each first node, a number of mean 0 that follows the luck of its path.
    pub control_variates: Vec<f64>,
}

impl<'a> Scenarios<'a> {
    /// The whole tree, or so many `paths` from the laws that are worst for a policy, with that policy's decisions.
    pub fn new(
        model: &'a Model,
        balls: &'a Balls,
        policy: &dyn Controller,
        steps: usize,
        paths: Option<usize>,
        is_concave: bool,
    ) -> Result<Self> {
        let (roots, branches) = paths.map_or((1, model.shock.count()), |paths| (paths, 1));
        let mut own = Self {
            model,
            balls,
            decoder: Decoder::new(model)?,
            limits: Enforcer::new(model),
            is_concave,
            branches,
            levels: Vec::new(),
            end: Batch::of(model),
            control_variates: vec![0.0; roots],
        };
        let start = model.situation(model.start.as_deref().unwrap_or_default());
        own.end.resize(roots);
        (0..roots).for_each(|root| own.end.set(root, &start, &[]));
        own.fill_empty_states();
        let (mut lasts, mut rng) =
            (vec![model.shock.needed_last(None)?; roots], Xoshiro256PlusPlus::seed_from_u64(0));
        for step in 0..steps {
            let (mut nodes, count) = (own.end.clone(), lasts.len());
            nodes.set_step(step);
            policy.decide(&mut nodes, Context { lasts: &lasts, variants: &vec![0; count] })?;
            let (shocks, chances) = match paths {
                Some(_) => (own.draw(policy, &nodes, &lasts, &mut rng)?, vec![1.0; count]),
                None => {
                    lasts.iter().flat_map(|&last| balls.at(last).law().iter().copied().enumerate()).unzip()
                }
            };
            own.levels.push(Level {
                ascent: Ascent::new(&own.decoder, &nodes),
                nodes,
                lasts: std::mem::replace(&mut lasts, shocks.clone()),
                weights: vec![1.0; count],
                values: vec![0.0; count],
                shocks,
                chances,
                rewards: Vec::new(),
            });
            own.advance(step)?;
        }
        Ok(own)
    }

    /// Draws each node's shock from the law that is worst by the policy's values, or else from the reference law.
    fn draw(
        &mut self,
        policy: &dyn Controller,
        nodes: &Batch,
        lasts: &[usize],
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Vec<usize>> {
        let (model, count, step) = (self.model, nodes.len(), nodes.step());
        let Some(values) = policy.value_function() else {
            return Ok(lasts
                .iter()
                .map(|&last| invert(self.balls.at(last).law().iter().copied(), rng.random()).0)
                .collect());
        };
        let (mut stepper, shocks, discount) =
            (Stepper::new(model), model.shock.count(), model.criterion.discount());
        stepper.batch.clone_from(nodes);
        stepper.run()?;
        let mut later = vec![0.0; shocks * count];
        if model.criterion.horizon() != Some(step + 1) {
            for (shock, own) in later.chunks_exact_mut(count).enumerate() {
                values.values(stepper.step.next_columns(shock), shock, step + 1, own);
            }
        }
        let (mut law, mut scratch) = (vec![0.0; shocks], Scratch::default());
        let draw = |(node, variate): (usize, &mut f64)| {
            let returns = Vec::from_iter((0..shocks).map(|shock| {
                model.sense.apply(stepper.step.payoff(shock)[node]) + discount * later[shock * count + node]
            }));
            self.balls.at(lasts[node]).worst(&returns, &mut law, &mut scratch);
            let drawn = invert(law.iter().copied(), rng.random()).0;
            let mean: f64 = law.iter().zip(&returns).map(|(chance, own)| chance * own).sum();
            *variate += discount.powi(step as i32) * (returns[drawn] - mean);
            drawn
        };
        Ok(self.control_variates.iter_mut().enumerate().map(draw).collect())
    }

    fn fill_empty_states(&mut self) {
        let (shares, least) =
            (self.model.states.count() * self.end.len(), if self.is_concave { TRACE } else { 0.0 });
        self.end.columns_mut()[0][..shares].iter_mut().for_each(|share| *share = share.max(least));
    }

    /// Does some work on each block of a step's edges, given a batch with the node of each.
    fn on_edges<T: Send>(
        &self,
        step: usize,
        work: impl Fn(Range<usize>, Batch) -> Result<T> + Sync,
    ) -> Result<Vec<(Range<usize>, T)>> {
        let (model, branches, Level { nodes, shocks, .. }) = (self.model, self.branches, &self.levels[step]);
        let size =
            ((BLOCK_WORK / model.dynamics.work()) as usize).next_power_of_two().clamp(BLOCK[0], BLOCK[1]);
        let block = |first: usize| {
            let (edges, mut batch) = (first..shocks.len().min(first + size), Batch::of(model));
            batch.resize(edges.len());
            batch.set_step(step);
            for (own, all) in batch.columns_mut().into_iter().zip(nodes.columns()) {
                for (own, all) in own.chunks_exact_mut(edges.len()).zip(all.chunks_exact(nodes.len())) {
                    own.iter_mut().zip(edges.clone()).for_each(|(own, edge)| *own = all[edge / branches]);
                }
            }
            Ok((edges.clone(), work(edges, batch)?))
        };
        if shocks.len() <= size {
            return Ok(vec![block(0)?]);
        }
        (0..shocks.len()).into_par_iter().step_by(size).map(block).collect()
    }

    /// Follows a step's edges, and leaves where they lead in `end`.
    fn advance(&mut self, step: usize) -> Result<()> {
        let (model, shocks) = (self.model, &self.levels[step].shocks);
        let blocks = self.on_edges(step, |edges, batch| {
            let mut stepper = Stepper::new(model);
            stepper.batch = batch;
            stepper.run_drawn(&shocks[edges]).map(|()| stepper.step)
        })?;
        self.end.resize(shocks.len());
        let rewards = &mut self.levels[step].rewards;
        rewards.clear();
        for (edges, after) in blocks {
            rewards.extend(after.payoff(0).iter().map(|&payoff| model.sense.apply(payoff)));
            for (entry, next) in after.next_columns(0).chunks_exact(edges.len()).enumerate() {
                self.end.situation_mut(entry)[edges.clone()].copy_from_slice(next);
            }
        }
        self.fill_empty_states();
        Ok(())
    }

    /// Takes every node's decision and finds its value, once its law has moved a `share` of the way to the worst.
    pub fn evaluate(&mut self, share: f64) -> Result<()> {
        for step in 0..self.levels.len() {
            let Level { nodes, ascent, .. } = &mut self.levels[step];
            if step > 0 {
                nodes.columns_mut()[0].copy_from_slice(self.end.columns()[0]);
            }
            ascent.decide(&self.decoder, &self.limits, nodes)?;
            self.advance(step)?;
        }
        let (branches, discount) = (self.branches, self.model.criterion.discount());
        let (mut later, mut worst, mut scratch) =
            (&vec![0.0; self.end.len()], vec![0.0; branches], Scratch::default());
        for Level { lasts, values, chances, rewards, .. } in self.levels.iter_mut().rev() {
            let returns =
                Vec::from_iter(rewards.iter().zip(later).map(|(reward, later)| reward + discount * later));
            let nodes = returns.chunks_exact(branches).zip(chances.chunks_exact_mut(branches));
            for (node, (returns, chances)) in nodes.enumerate() {
                if branches > 1 {
                    self.balls.at(lasts[node]).worst(returns, &mut worst, &mut scratch);
                    chances.iter_mut().zip(&worst).for_each(|(own, worst)| *own += share * (worst - *own));
                }
                values[node] = chances.iter().zip(returns).map(|(chance, own)| chance * own).sum();
            }
            later = values;
        }
        for step in 1..self.levels.len() {
            let (earlier, rest) = self.levels.split_at_mut(step);
            let Level { weights, chances, .. } = &earlier[step - 1];
            for (edge, own) in rest[0].weights.iter_mut().enumerate() {
                *own = discount * weights[edge / branches] * chances[edge];
            }
        }
        Ok(())
    }

    /// The value of each first node.
    pub fn reached(&self) -> &[f64] {
        &self.levels[0].values
    }

    /// The gradient at each node of a step, from those in the `later` situations. With `rewards` it is that of the
    /// node's value, and without them that of the plain sum over its edges.
    pub fn pull_back(&self, step: usize, later: &Batch, rewards: bool) -> Result<Batch> {
        let (model, Level { nodes, shocks, chances, .. }) = (self.model, &self.levels[step]);
        let (structure, discount) = (model.structure(), model.criterion.discount());
        let blocks = self.on_edges(step, |edges, batch| {
            let (mut seeds, mut found) = (Step::of(model, 1), zeros(model, edges.len()));
            seeds.resize(edges.len());
            for (case, edge) in edges.clone().enumerate() {
                let (paid, weight) =
                    if rewards { (chances[edge], discount * chances[edge]) } else { (0.0, 1.0) };
                seeds.payoff_mut(0)[case] = model.sense.apply(paid);
                let next = seeds.columns_mut()[2][case..].iter_mut().step_by(edges.len());
                next.zip(later.situation_of(edge)).for_each(|(seed, later)| *seed = weight * later);
            }
            for (entry, lever) in
                (model.states.count() + structure.stocks.len()..).zip(structure.remembered())
            {
                let lever = model.states.count() * model.actions.count() + lever;
                found.decision_mut(lever).copy_from_slice(seeds.next(0, entry));
            }
            let drawn = Drawn { shocks: &shocks[edges], among: model.shock.count() };
            model.dynamics.gradient(&batch, drawn, &seeds, &mut found).map(|()| found)
        })?;
        let mut gradient = zeros(model, nodes.len());
        for (edges, found) in blocks {
            for (all, own) in gradient.columns_mut().into_iter().zip(found.columns()) {
                for (all, own) in all.chunks_exact_mut(nodes.len()).zip(own.chunks_exact(edges.len())) {
                    edges.clone().zip(own).for_each(|(edge, own)| all[edge / self.branches] += own);
                }
            }
        }
        Ok(gradient)
    }

    /// The gradient of the final reward in each last situation.
    pub fn final_gradient(&mut self) -> Result<Batch> {
        let mut gradient = zeros(self.model, self.end.len());
        if let Some(payoff) = &self.model.structure().final_payoff {
            self.end.set_step(self.levels.len());
            payoff.gradient(&self.end, &vec![self.model.sense.apply(1.0); self.end.len()], &mut gradient)?;
        }
        Ok(gradient)
    }
}

pub(super) fn zeros(model: &Model, cases: usize) -> Batch {
    let mut batch = Batch::of(model);
    batch.resize(cases);
    batch
}
