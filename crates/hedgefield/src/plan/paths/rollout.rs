//! A block of paths under a policy, and the gradient of their rewards, back through every step.
//!
//! Each shock comes from the law that is worst by the critic. By Danskin's theorem that law is held fixed in the
//! gradient. Now and then a shock is drawn evenly instead, so that the policy is also trained where the law is wrong.
//! The ratio of its true chance to its actual one then weighs all that follows, which keeps the gradient unbiased.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::features::Visit;
use super::feedback::{Feedback, Trace};
use super::network::Activations;
use super::task::Task;
use crate::ambiguity::Scratch;
use crate::control::{Context, Controller, Enforcer};
use crate::error::Result;
use crate::population::{Batch, Drawn, Step, Stepper};
use crate::runtime::sampling::invert;

/// A *stray* path starts with each compartment off by about this share, and is pushed by the second in each step, less
/// on a long path. That teaches the policy to decide near its own paths, as real data and N agents need.
const STRAY_START: f64 = 0.25;
const STRAY_PUSH: f64 = 0.05;

/// Such a path counts so much, against 1 for one from the true start.
const STRAY_WEIGHT: f64 = 0.1;

/// One step of a block's paths.
struct Record {
    batch: Batch,
    trace: Trace,
    /// The critic's, from the same features.
    activations: Activations,
    lasts: Vec<usize>,
    drawn: Vec<usize>,
    /// For each path, the drawn shock's true chance over its actual one.
    ratios: Vec<f64>,
    /// The mean, under the worst law, of the reward and of the reward plus the critic's value of what follows.
    rewards: Vec<f64>,
    expected: Vec<f64>,
}

pub(super) struct Rollout<'a> {
    task: &'a Task,
    /// The numbers of its paths.
    paths: std::ops::Range<usize>,
    rng: Xoshiro256PlusPlus,
    stepper: Stepper<'a>,
    limits: Enforcer<'a>,
    records: Vec<Record>,
    /// The situations after the last step.
    end: Batch,
    /// For each path, the number of windows that it has been through, once any path has been followed.
    ages: Vec<usize>,
    /// What [`Self::learn`] finds: the gradients of the actor's rewards and of the critic's fit.
    pub gradient: Vec<f64>,
    pub critic_gradient: Vec<f64>,
    /// For each of the critic's stages, the number of its errors and their sum; and the sum of its targets' squares.
    pub errors: Vec<[f64; 2]>,
    pub squares: f64,
    /// The total reward of each path from the true start.
    pub totals: Vec<f64>,
}

impl<'a> Rollout<'a> {
    pub fn new(task: &'a Task, paths: std::ops::Range<usize>) -> Self {
        let (model, cases) = (&task.model, paths.len());
        let mut end = Batch::of(model);
        end.resize(cases);
        end.set_rough(true);
        let record = |step| {
            let (mut batch, zeros) = (end.clone(), vec![0.0; cases]);
            batch.set_step(step);
            let (trace, activations, lasts, drawn) =
                (Trace::default(), vec![Vec::new()], vec![task.last; cases], vec![0; cases]);
            Record {
                batch,
                trace,
                activations,
                lasts,
                drawn,
                ratios: zeros.clone(),
                rewards: zeros.clone(),
                expected: zeros,
            }
        };
        let (records, rng) = (
            (0..task.weights.len()).map(record).collect(),
            Xoshiro256PlusPlus::seed_from_u64(paths.start as u64),
        );
        let (gradient, critic_gradient, errors, totals) = Default::default();
        let (stepper, limits) = (Stepper::new(model), Enforcer::new(model));
        Self {
            task,
            paths,
            rng,
            stepper,
            limits,
            records,
            end,
            ages: Vec::new(),
            gradient,
            critic_gradient,
            errors,
            squares: 0.0,
            totals,
        }
    }

    /// What the last [`Self::follow`] met.
    pub fn visits(&self) -> impl Iterator<Item = Visit<'_>> {
        self.records.iter().map(|record| (&record.batch, &record.lasts[..]))
    }

    /// Puts each path at the start or, if it `goes_on`, where its last window ended. Returns the latest shocks.
    fn begin(&mut self, goes_on: bool) -> Vec<usize> {
        let (task, cases) = (self.task, self.paths.len());
        let (mut lasts, ages) = (vec![task.last; cases], std::mem::replace(&mut self.ages, vec![0; cases]));
        task.start.iter().enumerate().for_each(|(entry, &own)| self.end.situation_mut(entry).fill(own));
        for case in (0..ages.len()).filter(|&case| goes_on && task.goes_on(case)) {
            // They end at different ages, so that every iteration sees early and late windows.
            let ends = ages[case] == task.windows || ages[case] == 0 || self.rng.random_bool(0.02);
            let (from, Record { batch, lasts: latest, .. }) =
                (if ends { case - 2 } else { case }, &self.records[task.counted]);
            self.end.set(case, &Vec::from_iter(batch.situation_of(from)), &[]);
            (lasts[case], self.ages[case]) = (latest[from], ages[from] + 1);
        }
        lasts
    }

    /// What each path counts. Those that go on stand for all the later windows.
    fn weights(&self) -> impl Iterator<Item = f64> {
        let (task, discount) = (self.task, self.task.model.criterion.discount());
        let share = if self.ages.iter().any(|&age| age > 0) { 2.0 } else { 1.0 };
        let later = move |age: usize| task.windows as f64 * discount.powi((age * task.counted) as i32);
        self.ages.iter().map(move |&age| share * if age == 0 { 1.0 } else { later(age) })
    }

    /// Multiplies each compartment of the stray paths by a random factor.
    fn push(&mut self, size: f64) {
        let (model, cases) = (&self.task.model, self.paths.len());
        let (states, cells) = (model.states.count(), model.structure().cells());
        let mut factors = vec![1.0; cases];
        let (shares, mut totals) = (&mut self.end.columns_mut()[0][..states * cases], vec![0.0; cases]);
        for compartment in shares.chunks_exact_mut(cells * cases) {
            for (path, factor) in
                self.paths.clone().zip(&mut factors).filter(|(path, _)| self.task.strays(*path))
            {
                // Strays of several sizes, so that some stay close.
                let size = size / f64::from(1 << (path / 4 % 3));
                *factor = (1.0 + size * self.rng.sample::<f64, _>(StandardNormal)).max(0.2);
            }
            for column in compartment.chunks_exact_mut(cases) {
                for ((share, factor), total) in column.iter_mut().zip(&factors).zip(&mut totals) {
                    *share = if *share > 0.0 { *share * factor } else { 0.0 };
                    *total += *share;
                }
            }
        }
        totals.iter_mut().for_each(|total| *total = total.recip());
        for column in shares.chunks_exact_mut(cases) {
            column.iter_mut().zip(&totals).for_each(|(share, factor)| *share *= factor);
        }
    }

    /// Follows the policy, or a `teacher` against the policy's critic. `levels` has, for each step, a number from 0 to 1
    /// for each path of all blocks, which picks its shock.
    pub fn follow(
        &mut self,
        policy: &Feedback,
        teacher: Option<&dyn Controller>,
        rounds: bool,
        levels: &[f64],
    ) -> Result<()> {
        let (task, cases) = (self.task, self.paths.len());
        let (model, shocks, steps) = (&task.model, task.model.shock.count(), self.records.len());
        let mut lasts = self.begin(policy.sees() && teacher.is_none());
        let (mut all, mut scratch, mut trace) =
            (vec![0.0; shocks * cases], Scratch::default(), Trace::default());
        let (mut returns, mut law) = (vec![0.0; shocks], vec![0.0; shocks]);
        let mut struck = Step::of(model, 1);
        struck.resize(cases);
        for (step, levels) in levels.chunks_exact(levels.len() / steps).enumerate() {
            self.push(if step == 0 {
                STRAY_START
            } else {
                STRAY_PUSH * (8.0 / steps as f64).sqrt().min(1.0)
            });
            let Record { batch, trace: own, lasts: latest, drawn, ratios, rewards, expected, .. } =
                &mut self.records[step];
            batch.columns_mut()[0].copy_from_slice(self.end.columns()[0]);
            latest.copy_from_slice(&lasts);
            if policy.sees() || policy.critic.is_some() {
                policy.look(batch.columns()[0], &lasts, step, own);
            }
            match teacher {
                Some(teacher) => {
                    teacher.decide(batch, Context { lasts: &lasts, variants: &vec![0; cases] })?
                }
                None => policy.respond(&self.limits, rounds, batch, own)?,
            }
            std::mem::swap(batch, &mut self.stepper.batch);
            let mut draw = |case: usize, law: &[f64]| {
                let actual = |chance: &f64| chance + task.exploration * (1.0 / shocks as f64 - chance);
                drawn[case] = invert(law.iter().map(actual), levels[self.paths.start + case]).0;
                ratios[case] = law[drawn[case]] / actual(&law[drawn[case]]);
            };
            let stepped = if policy.critic.is_none() {
                (0..cases).for_each(|case| draw(case, task.balls.at(lasts[case]).law()));
                self.stepper.run_drawn(drawn).map(|()| {
                    rewards
                        .iter_mut()
                        .zip(self.stepper.step.payoff(0))
                        .for_each(|(reward, &own)| *reward = model.sense.apply(own));
                    self.end.columns_mut()[0].copy_from_slice(self.stepper.step.next_columns(0));
                })
            } else {
                self.stepper.run().map(|()| {
                    let after = &self.stepper.step;
                    for (shock, values) in all.chunks_exact_mut(cases).enumerate() {
                        policy.look(after.next_columns(shock), &vec![shock; cases], step + 1, &mut trace);
                        policy.appraise(step + 1, &mut trace.activations, values);
                    }
                    for case in 0..cases {
                        let reward = |shock: usize| model.sense.apply(after.payoff(shock)[case]);
                        (0..shocks).for_each(|shock| {
                            returns[shock] = reward(shock) + task.critic_discount * all[shock * cases + case]
                        });
                        task.balls.at(lasts[case]).worst(&returns, &mut law, &mut scratch);
                        rewards[case] = (0..shocks).map(|shock| law[shock] * reward(shock)).sum();
                        expected[case] = law.iter().zip(&returns).map(|(chance, own)| chance * own).sum();
                        draw(case, &law);
                    }
                })
            };
            std::mem::swap(batch, &mut self.stepper.batch);
            stepped?;
            if policy.critic.is_some() {
                struck.gather(&self.stepper.step, drawn);
                self.end.columns_mut()[0].copy_from_slice(struck.next_columns(0));
            }
            lasts.copy_from_slice(drawn);
        }
        Ok(())
    }

    /// Goes back along the paths that it has just followed.
    pub fn learn(&mut self, policy: &Feedback) -> Result<()> {
        self.fit_critic(policy);
        let (task, cases, steps) = (self.task, self.paths.len(), self.records.len());
        let (model, discount) = (&task.model, task.model.criterion.discount());
        let weight = |(path, weight)| {
            model.sense.apply(if task.strays(path) { STRAY_WEIGHT * weight } else { weight })
        };
        let weights = Vec::from_iter(self.paths.clone().zip(self.weights()).map(weight));
        self.gradient.clear();
        self.gradient.resize(policy.actor.numbers.len(), 0.0);
        let (mut found, mut seeds, mut slopes) = (self.end.clone(), Step::of(model, 1), Default::default());
        seeds.resize(cases);
        found.columns_mut().into_iter().for_each(|columns| columns.fill(0.0));
        if let Some(payoff) = model.structure().final_payoff.as_ref().filter(|_| model.pays_final(steps - 1))
        {
            self.end.set_step(steps);
            payoff.gradient(&self.end, &weights, &mut found)?;
        }
        let (moving, policies) = (
            model.states.count() + model.structure().stocks.len(),
            model.states.count() * model.actions.count(),
        );
        for (step, Record { batch, trace, drawn, ratios, .. }) in self.records.iter().enumerate().rev() {
            let repeats = task.repeats(step);
            let ([payoffs, _, next], [later, decisions]) = (seeds.columns_mut(), found.columns_mut());
            payoffs
                .iter_mut()
                .zip(weights.iter().zip(ratios))
                .for_each(|(seed, (weight, ratio))| *seed = repeats * weight * ratio);
            for (seeds, later) in next.chunks_exact_mut(cases).zip(later.chunks_exact(cases)) {
                seeds
                    .iter_mut()
                    .zip(later.iter().zip(ratios))
                    .for_each(|(seed, (later, ratio))| *seed = discount * ratio * later);
            }
            later.fill(0.0);
            decisions.fill(0.0);
            for (entry, &lever) in (moving..).zip(&task.remembered) {
                found.decision_mut(policies + lever).copy_from_slice(seeds.next(0, entry));
            }
            model.dynamics.gradient(
                batch,
                Drawn { shocks: drawn, among: model.shock.count() },
                &seeds,
                &mut found,
            )?;
            let [outer, _]: &mut [Vec<f64>; 2] = &mut slopes;
            policy.decoder.pull_back(model, batch, &trace.decoded, &mut found, outer)?;
            let stage = policy.stage(step, policy.actor.stages);
            policy.actor.backward(
                stage,
                &trace.activations,
                &mut slopes,
                true,
                task.weights[step],
                &mut self.gradient,
            );
            if policy.sees() {
                policy.features.pull_back(&mut slopes[0], &trace.slopes, cases, found.columns_mut()[0]);
            }
        }
        Ok(())
    }

    /// Finds the totals and, from the returns along the paths, the critic's gradient.
    fn fit_critic(&mut self, policy: &Feedback) {
        let (task, cases) = (self.task, self.paths.len());
        let true_paths =
            || self.paths.clone().enumerate().filter(|(_, path)| !task.strays(*path)).map(|(case, _)| case);
        let total = |case: usize| -> f64 {
            self.records.iter().zip(&task.weights).map(|(own, weight)| weight * own.rewards[case]).sum()
        };
        let weights = Vec::from_iter(self.weights());
        self.totals = true_paths().map(|case| weights[case] * total(case)).collect();
        let Some(critic) = &policy.critic else { return };
        self.critic_gradient.clear();
        self.critic_gradient.resize(critic.network.numbers.len(), 0.0);
        (self.errors, self.squares) = (vec![[0.0; 2]; critic.levels.len()], 0.0);
        let (mut errors, mut values, mut slopes) =
            (vec![0.0; cases], vec![0.0; cases], <[Vec<f64>; 2]>::default());
        for (step, Record { trace, activations, ratios, expected, .. }) in
            self.records.iter_mut().enumerate().rev()
        {
            activations[0].clone_from(&trace.activations[0]);
            policy.appraise(step, activations, &mut values);
            let stage = policy.stage(step, critic.levels.len());
            for case in 0..cases {
                let target = expected[case] + task.critic_discount * ratios[case].min(1.0) * errors[case];
                errors[case] = target - values[case];
                self.errors[stage] = [self.errors[stage][0] + 1.0, self.errors[stage][1] + errors[case]];
                self.squares += (target - critic.levels[stage]).powi(2);
            }
            slopes[0].clear();
            slopes[0].extend(errors.iter().map(|error| (error / critic.spread).clamp(-3.0, 3.0)));
            critic.network.backward(stage, activations, &mut slopes, false, 1.0, &mut self.critic_gradient);
        }
        // With a horizon the critic's returns are the totals, less most of their noise.
        if task.model.criterion.horizon().is_some() {
            self.totals = true_paths().map(|case| values[case] + errors[case]).collect();
        }
    }
}
