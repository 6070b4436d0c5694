//! Where to ask the simulator: anywhere at first, and then about the paths that the plan takes on the fit.
//!
//! A fit that is right along the plan's own paths leads where the simulator would. So no call has to wait for another.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::calls::Case;
use crate::control::{Context, Controller, Enforcer};
use crate::error::Result;
use crate::plan::Policy;
use crate::population::{Model, Stepper};
use crate::runtime::sampling::invert;

/// The share of the later questions that are still asked anywhere.
const ANYWHERE: f64 = 0.1;

/// A question strays from its path by a strength from this up to 1, evenly on a log scale.
const LEAST_STRENGTH: f64 = 0.03;

/// The chance that a path's shock is drawn evenly, as an adversary may favour any, and that it follows its question.
const EVEN_SHOCKS: f64 = 0.25;
const DETOURS: f64 = 0.05;

/// The fewest paths in a round, and the most steps of an endless one.
const FEWEST_PATHS: usize = 16;
const LONGEST: usize = 200;

pub(super) struct Design<'a> {
    pub model: &'a Model,
    pub random: Xoshiro256PlusPlus,
}

impl Design<'_> {
    /// At most so many questions that meet the limits, in the order of their steps.
    pub fn questions(&mut self, count: usize, policy: Option<&Policy>) -> Result<Vec<Case>> {
        let mut cases = match policy {
            Some(policy) => self.along(policy, ((1.0 - ANYWHERE) * count as f64) as usize)?,
            None => Vec::new(),
        };
        cases.resize_with(count, || self.anywhere());
        if !self.model.structure().calendar.varies {
            cases.iter_mut().for_each(|case| case.step = 0);
        }
        cases.sort_by_key(|case| case.step);
        let (enforcer, mut kept) = (Enforcer::new(self.model), Vec::new());
        for cases in cases.chunk_by(|a, b| a.step == b.step) {
            let (mut batch, mut feasible) =
                (Case::batch(self.model, &Vec::from_iter(cases)), vec![true; cases.len()]);
            enforcer.enforce(&mut batch, &mut feasible)?;
            let met = cases.iter().enumerate().filter(|(place, _)| feasible[*place]);
            kept.extend(
                met.map(|(place, case)| Case {
                    decision: batch.decision_of(place).collect(),
                    ..case.clone()
                }),
            );
        }
        Ok(kept)
    }

    /// The model's first situation, or any if it has no start.
    fn start(&mut self) -> Vec<f64> {
        let shares = self.model.start.clone().unwrap_or_else(|| self.law(self.model.states.count()));
        self.model.situation(&shares)
    }

    fn anywhere(&mut self) -> Case {
        let (start, step) = (self.start(), self.random.random_range(0..self.model.criterion.stages()));
        let (states, far) = (self.model.states.count(), self.random.random::<bool>());
        let mut case = self.near(step, start, self.model.least_decision(), 1.0);
        if far {
            case.situation[..states].copy_from_slice(&self.law(states));
        }
        Case { decision: self.decision(), ..case }
    }

    fn along(&mut self, policy: &Policy, count: usize) -> Result<Vec<Case>> {
        let (model, mut cases) = (policy.model(), Vec::new());
        let (horizon, first) = (model.criterion.horizon(), model.shock.last.unwrap_or(0));
        let steps = horizon.unwrap_or(model.criterion.steps_until(0.02).min(LONGEST));
        let paths = count.div_ceil(steps).max(FEWEST_PATHS);
        let (mut stepper, mut lasts) = (Stepper::new(model), vec![first; paths]);
        let mut situations = Vec::from_iter((0..paths).map(|_| self.start()));
        stepper.batch.resize(paths);
        stepper.floors_stocks = true;
        for step in 0..steps {
            stepper.batch.set_step(step);
            situations.iter().enumerate().for_each(|(path, own)| stepper.batch.set(path, own, &[]));
            policy.decide(&mut stepper.batch, Context { lasts: &lasts, variants: &vec![0; paths] })?;
            for (path, last) in lasts.iter_mut().enumerate() {
                let strength = LEAST_STRENGTH.powf(self.random.random());
                let case = self.near(
                    step,
                    situations[path].clone(),
                    stepper.batch.decision_of(path).collect(),
                    strength,
                );
                if self.random.random_bool(DETOURS) {
                    stepper.batch.set(path, &case.situation, &[]);
                }
                let law = &model.shock.law.0[*last % model.shock.law.rows()];
                let usual = invert(law.iter().copied(), self.random.random()).0;
                *last = if self.random.random_bool(EVEN_SHOCKS) { case.shock } else { usual };
                cases.extend(
                    self.random
                        .random_bool((2.0 * count as f64 / (paths * steps) as f64).min(1.0))
                        .then_some(case),
                );
            }
            stepper.run_drawn(&lasts)?;
            for (path, situation) in situations.iter_mut().enumerate() {
                stepper.step.write_next(path, 0, situation);
                // Starting again now and then gives each step of an endless path its weight.
                if horizon.is_none() && !self.random.random_bool(model.criterion.discount()) {
                    (*situation, lasts[path]) = (self.start(), first);
                }
            }
        }
        cases.shuffle(&mut self.random);
        cases.truncate(count);
        Ok(cases)
    }

    /// A question about a situation and a decision, with both disturbed, under any shock.
    fn near(&mut self, step: usize, mut situation: Vec<f64>, mut decision: Vec<f64>, strength: f64) -> Case {
        let (model, states) = (self.model, self.model.states.count());
        let previous = states + model.structure().stocks.len();
        for entry in &mut situation[..previous] {
            *entry *= (0.7 * strength * self.random.sample::<f64, _>(StandardNormal)).exp();
        }
        let total: f64 = situation[..states].iter().sum();
        situation[..states].iter_mut().for_each(|share| *share /= total);
        mix(
            &mut situation[..states],
            &self.law(states),
            0.5 * strength * strength * self.random.random::<f64>(),
        );
        let (other, levers) = (self.decision(), states * model.actions.count());
        let others = Vec::from_iter(model.structure().remembered().map(|entry| other[levers + entry]));
        mix(&mut situation[previous..], &others, strength);
        // A step is nearly linear in the decision, so distant ones teach more than near ones.
        mix(
            &mut decision,
            &self.decision(),
            if self.random.random() { strength } else { self.random.random() },
        );
        Case { step, shock: self.random.random_range(0..model.shock.count()), situation, decision }
    }

    /// A random law over so many things: sometimes even, and sometimes nearly all on a few.
    fn law(&mut self, count: usize) -> Vec<f64> {
        let power = self.random.random_range(0.5..2.5);
        let weights =
            Vec::from_iter((0..count).map(|_| self.random.sample::<f64, _>(Exp1).powf(power) + 1e-12));
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// A number in a range, which is one of its ends a third of the time.
    fn within(&mut self, [least, most]: [f64; 2]) -> f64 {
        least + (most - least) * self.random.random_range(-0.25..1.25_f64).clamp(0.0, 1.0)
    }

    /// A random decision. Listed levels count as the range that they span.
    fn decision(&mut self) -> Vec<f64> {
        let (model, mut decision) = (self.model, self.model.least_decision());
        for (law, allowed) in decision.chunks_mut(model.actions.count()).zip(&model.allowed) {
            let open = allowed.actions(law.len());
            let Some(domains) = allowed.domains() else {
                open.iter().zip(self.law(open.len())).for_each(|(&action, share)| law[action] = share);
                continue;
            };
            let more =
                Vec::from_iter(domains.iter().map(|(action, own)| self.within(own.bounds()) - law[*action]));
            let (wanted, free) = (more.iter().sum::<f64>(), law[0]);
            let cut = if wanted > free { free / wanted } else { 1.0 };
            domains.iter().zip(more).for_each(|((action, _), more)| law[*action] += cut * more);
            law[0] = (free - wanted).max(0.0);
        }
        let levers = decision[model.states.count() * model.actions.count()..].iter_mut();
        levers
            .zip(model.structure().lever_entries())
            .for_each(|(own, lever)| *own = self.within(lever.domain.bounds()));
        decision
    }
}

/// Moves some numbers a share of the way to others.
fn mix(own: &mut [f64], others: &[f64], share: f64) {
    own.iter_mut().zip(others).for_each(|(own, other)| *own += share * (other - *own));
}
