//! A block of paths under a policy, and the gradient of their rewards, back through every step.
//!
//! Each shock comes from the law that is worst by the critic. By Danskin's theorem that law is held fixed in the
//! gradient. Now and then a shock is drawn evenly instead, so that the policy is also trained where the law is wrong.
//! The ratio of its true chance to its actual one then weighs all that follows, which keeps the gradient unbiased.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::features::Visit;
use super::feedback::{Critic, Feedback, Trace};
use super::risks::SoftEvent;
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

/// People do not always follow a plan, and one that remembers its levers must know what to make of that. So in each step
/// a stray path may have a lever overruled, by a logit with the second spread, and that ends with the third chance.
const OVERRULE: [f64; 3] = [0.1, 2.5, 0.3];

/// Such a path counts so much, against 1 for one from the true start.
const STRAY_WEIGHT: f64 = 0.1;

/// One step of a block's paths.
struct Record {
    batch: Batch,
    trace: Trace,
    /// For each reading and path, the factor of its error.
    errors: Vec<f64>,
    lasts: Vec<usize>,
    drawn: Vec<usize>,
    /// For each path, the drawn shock's true chance over its actual one.
    ratios: Vec<f64>,
    /// The mean, under the worst law, of the reward and of the reward plus the critic's value of what follows.
    rewards: Vec<f64>,
    expected: Vec<f64>,
}

/// What some paths are for: the model's rewards, or else keeping clear of an event.
#[derive(Clone, Copy, Default)]
pub(super) struct Goal<'a> {
    pub event: Option<SoftEvent>,
    /// The one that picks the worst law for it, if there is any choice.
    pub critic: Option<&'a Critic>,
}

impl Goal<'_> {
    /// An event counts the same whenever it holds.
    fn discount(&self, usual: f64) -> f64 {
        if self.event.is_some() { 1.0 } else { usual }
    }

    /// One case's reward for a step, at one place of its results.
    fn reward(&self, task: &Task, step: usize, after: &Step, place: usize, case: usize) -> f64 {
        match self.event {
            None => task.model.sense.apply(after.payoff(place)[case]),
            Some(event) if step + 1 == task.weights.len() => {
                -event.at(after.next(place, event.entry)[case])[0]
            }
            Some(_) => 0.0,
        }
    }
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
    pub fn new(task: &'a Task, paths: std::ops::Range<usize>, seed: u64) -> Self {
        let (model, cases) = (&task.model, paths.len());
        let mut end = Batch::of(model);
        end.resize(cases);
        end.set_rough(true);
        let record = |step| {
            let (mut batch, zeros) = (end.clone(), vec![0.0; cases]);
            batch.set_step(step);
            let (trace, errors, lasts, drawn) = (
                Trace::default(),
                vec![1.0; model.structure().readings().count() * cases],
                vec![task.last; cases],
                vec![0; cases],
            );
            Record {
                batch,
                trace,
                errors,
                lasts,
                drawn,
                ratios: zeros.clone(),
                rewards: zeros.clone(),
                expected: zeros,
            }
        };
        let (records, rng) = (
            (0..task.weights.len()).map(record).collect(),
            Xoshiro256PlusPlus::seed_from_u64(seed ^ paths.start as u64),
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

    /// For each path from the true start, its last value of an entry, and its true chance over its actual one.
    pub fn ends(&self, entry: usize) -> impl Iterator<Item = [f64; 2]> {
        self.true_cases().map(move |case| {
            [self.end.situation(entry)[case], self.records.iter().map(|own| own.ratios[case]).product()]
        })
    }

    /// Puts each path at the start or, if it `goes_on`, where its last window ended. Returns the latest shocks.
    fn begin(&mut self, goes_on: bool, levels: &[&[f64]]) -> Result<Vec<usize>> {
        let (task, cases) = (self.task, self.paths.len());
        let (mut lasts, ages) = (vec![task.last; cases], std::mem::replace(&mut self.ages, vec![0; cases]));
        task.start.iter().enumerate().for_each(|(entry, &own)| self.end.situation_mut(entry).fill(own));
        self.end.set_step(0);
        task.model.draw_unknowns(&mut self.end, |case, unknown| levels[unknown][self.paths.start + case])?;
        self.stepper.carry.open(&mut self.end)?;
        for case in (0..ages.len()).filter(|&case| goes_on && task.goes_on(case)) {
            // They end at different ages, so that every iteration sees early and late windows.
            let ends = ages[case] == task.windows || ages[case] == 0 || self.rng.random_bool(0.02);
            let (from, Record { batch, lasts: latest, .. }) =
                (if ends { case - 2 } else { case }, &self.records[task.counted]);
            self.end.set(case, &Vec::from_iter(batch.situation_of(from)), &[]);
            (lasts[case], self.ages[case]) = (latest[from], ages[from] + 1);
        }
        Ok(lasts)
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

    /// Begins and ends the spells in which stray paths have their levers overruled.
    fn overrule(&mut self, policy: &Feedback, spells: &mut Vec<(usize, f64)>) {
        let ([begins, spread, ends], cases) = (OVERRULE, self.paths.len());
        spells.retain(|_| !self.rng.random_bool(ends));
        let levers = policy.decoder.variables.iter().enumerate().filter(|(_, own)| own.rest.is_none());
        for (variable, _) in levers {
            for (case, _) in self.paths.clone().enumerate().filter(|(_, path)| self.task.strays(*path)) {
                if self.rng.random_bool(begins) {
                    spells.push((
                        variable * cases + case,
                        spread * self.rng.sample::<f64, _>(StandardNormal) - 1.0,
                    ));
                }
            }
        }
    }

    /// Follows the policy, or a `teacher` against the goal's critic. `levels` has, for each step, a number from 0 to 1
    /// for each path of all blocks, which picks its shock; and then likewise for each of the unknowns.
    pub fn follow(
        &mut self,
        policy: &Feedback,
        goal: Goal,
        teacher: Option<&dyn Controller>,
        rounds: bool,
        levels: &[f64],
    ) -> Result<()> {
        let (task, cases) = (self.task, self.paths.len());
        let (model, shocks, steps) = (&task.model, task.model.shock.count(), self.records.len());
        let levels = Vec::from_iter(levels.chunks_exact(levels.len() / task.draws()));
        let mut lasts = self.begin(policy.sees() && teacher.is_none(), &levels[steps..])?;
        let (mut all, mut scratch, mut trace) =
            (vec![0.0; shocks * cases], Scratch::default(), Trace::default());
        let (mut returns, mut law) = (vec![0.0; shocks], vec![0.0; shocks]);
        let mut struck = Step::of(model, 1);
        struck.resize(cases);
        let mut spells = Vec::new();
        for (step, levels) in levels[..steps].iter().enumerate() {
            self.push(if step == 0 {
                STRAY_START
            } else {
                STRAY_PUSH * (8.0 / steps as f64).sqrt().min(1.0)
            });
            if model.structure().observations.is_some() {
                self.overrule(policy, &mut spells);
                self.records[step].trace.overruled.clone_from(&spells);
            }
            let Record { batch, trace: own, errors, lasts: latest, drawn, ratios, rewards, expected } =
                &mut self.records[step];
            batch.columns_mut()[0].copy_from_slice(self.end.columns()[0]);
            latest.copy_from_slice(&lasts);
            for case in 0..cases {
                self.stepper.carry.add_errors(batch, case, &mut self.rng, |place, factor| {
                    errors[place * cases + case] = factor
                });
            }
            match teacher {
                Some(teacher) => {
                    teacher.decide(batch, Context { lasts: &lasts, variants: &vec![0; cases] })?
                }
                None => policy.respond(&self.limits, rounds, batch, &lasts, own)?,
            }
            std::mem::swap(batch, &mut self.stepper.batch);
            let mut draw = |case: usize, law: &[f64]| {
                let actual = |chance: &f64| chance + task.exploration * (1.0 / shocks as f64 - chance);
                drawn[case] = invert(law.iter().map(actual), levels[self.paths.start + case]).0;
                ratios[case] = law[drawn[case]] / actual(&law[drawn[case]]);
            };
            let stepped = if let Some(critic) = goal.critic {
                self.stepper.run().map(|()| {
                    let (after, discount) = (&self.stepper.step, goal.discount(task.critic_discount));
                    for (shock, values) in all.chunks_exact_mut(cases).enumerate() {
                        policy.appraise(
                            critic,
                            (after.next_columns(shock), &vec![shock; cases]),
                            step + 1,
                            &mut trace,
                            values,
                        );
                    }
                    for case in 0..cases {
                        let reward = |shock: usize| goal.reward(task, step, after, shock, case);
                        (0..shocks).for_each(|shock| {
                            returns[shock] = reward(shock) + discount * all[shock * cases + case]
                        });
                        task.balls.at(lasts[case]).worst(&returns, &mut law, &mut scratch);
                        rewards[case] = (0..shocks).map(|shock| law[shock] * reward(shock)).sum();
                        expected[case] = law.iter().zip(&returns).map(|(chance, own)| chance * own).sum();
                        draw(case, &law);
                    }
                })
            } else {
                (0..cases).for_each(|case| draw(case, task.balls.at(lasts[case]).law()));
                self.stepper.run_drawn(drawn).map(|()| {
                    let after = &self.stepper.step;
                    (0..cases).for_each(|case| rewards[case] = goal.reward(task, step, after, 0, case));
                    self.end.columns_mut()[0].copy_from_slice(after.next_columns(0));
                })
            };
            std::mem::swap(batch, &mut self.stepper.batch);
            stepped?;
            if goal.critic.is_some() {
                struck.gather(&self.stepper.step, drawn);
                self.end.columns_mut()[0].copy_from_slice(struck.next_columns(0));
            }
            lasts.copy_from_slice(drawn);
        }
        Ok(())
    }

    /// Adds to what this block has learned what another has.
    pub fn add(&mut self, other: &Self) {
        let own = [&mut self.gradient[..], &mut self.critic_gradient, self.errors.as_flattened_mut()];
        for (sums, more) in
            own.into_iter().zip([&other.gradient[..], &other.critic_gradient, other.errors.as_flattened()])
        {
            sums.iter_mut().zip(more).for_each(|(sum, own)| *sum += own);
        }
        self.squares += other.squares;
        self.totals.extend(&other.totals);
    }

    /// Goes back along the paths that it has just followed.
    pub fn learn(&mut self, policy: &Feedback, goal: Goal) -> Result<()> {
        self.fit_critic(policy, goal);
        let (task, cases, steps) = (self.task, self.paths.len(), self.records.len());
        let (model, discount) = (&task.model, goal.discount(task.model.criterion.discount()));
        let weight = |(path, weight)| {
            if task.strays(path) { STRAY_WEIGHT * weight } else { weight }
        };
        let mut weights = Vec::from_iter(self.paths.clone().zip(self.weights()).map(weight));
        self.gradient.clear();
        self.gradient.resize(policy.actor.numbers.len(), 0.0);
        let (mut found, mut seeds, mut slopes) = (self.end.clone(), Step::of(model, 1), Default::default());
        seeds.resize(cases);
        found.columns_mut().into_iter().for_each(|columns| columns.fill(0.0));
        self.end.set_step(steps);
        if let Some(event) = goal.event {
            let slopes = found.situation_mut(event.entry).iter_mut().zip(self.end.situation(event.entry));
            slopes
                .zip(&mut weights)
                .for_each(|((slope, &peak), weight)| *slope = -std::mem::take(weight) * event.at(peak)[1]);
        } else {
            weights.iter_mut().for_each(|weight| *weight = model.sense.apply(*weight));
            let payoff = model.structure().final_payoff.iter().filter(|_| model.pays_final(steps - 1));
            payoff.into_iter().try_for_each(|payoff| payoff.gradient(&self.end, &weights, &mut found))?;
        }
        let carry = &self.stepper.carry;
        for (step, Record { batch, trace, drawn, ratios, .. }) in self.records.iter().enumerate().rev() {
            let (next, errors) =
                self.records.get(step + 1).map_or((&self.end, &[][..]), |own| (&own.batch, &own.errors));
            carry.measure_back(batch, next, errors, &mut found)?;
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
            carry.pass_back(&seeds, &mut found);
            model.dynamics.gradient(
                batch,
                Drawn { shocks: drawn, among: model.shock.count() },
                &seeds,
                &mut found,
            )?;
            let [outer, _]: &mut [Vec<f64>; 2] = &mut slopes;
            policy.decoder.pull_back(model, batch, &trace.decoded, &mut found, outer, task.leak)?;
            trace.overruled.iter().for_each(|&(place, _)| outer[place] = 0.0);
            let stage = policy.stage(step, policy.actor.stages);
            policy.actor.backward(
                stage,
                &trace.activations,
                &mut slopes,
                true,
                if goal.event.is_some() { 1.0 } else { task.weights[step] },
                &mut self.gradient,
            );
            if policy.sees() {
                policy.features.pull_back(&mut slopes[0], &trace.slopes, cases, found.columns_mut()[0]);
            }
        }
        Ok(())
    }

    /// The cases whose paths begin at the true start.
    fn true_cases(&self) -> impl Iterator<Item = usize> {
        self.paths.clone().enumerate().filter(|(_, path)| !self.task.strays(*path)).map(|(case, _)| case)
    }

    /// The total reward of each of those, as the last [`Self::follow`] found it.
    pub fn plain_totals(&self) -> Vec<f64> {
        let weights = Vec::from_iter(self.weights());
        let total = |case: usize| -> f64 {
            self.records.iter().zip(&self.task.weights).map(|(own, weight)| weight * own.rewards[case]).sum()
        };
        self.true_cases().map(|case| weights[case] * total(case)).collect()
    }

    /// Finds the totals and, from the returns along the paths, the critic's gradient.
    fn fit_critic(&mut self, policy: &Feedback, goal: Goal) {
        let (task, cases) = (self.task, self.paths.len());
        self.totals = self.plain_totals();
        let Some(critic) = goal.critic else { return };
        let (mut trace, discount) = (Trace::default(), goal.discount(task.critic_discount));
        self.critic_gradient.clear();
        self.critic_gradient.resize(critic.network.numbers.len(), 0.0);
        (self.errors, self.squares) = (vec![[0.0; 2]; critic.levels.len()], 0.0);
        let (mut errors, mut values, mut slopes) =
            (vec![0.0; cases], vec![0.0; cases], <[Vec<f64>; 2]>::default());
        for (step, Record { batch, lasts, ratios, expected, .. }) in self.records.iter().enumerate().rev() {
            policy.appraise(critic, (batch.columns()[0], lasts), step, &mut trace, &mut values);
            let stage = policy.stage(step, critic.levels.len());
            for case in 0..cases {
                let target = expected[case] + discount * ratios[case].min(1.0) * errors[case];
                errors[case] = target - values[case];
                self.errors[stage] = [self.errors[stage][0] + 1.0, self.errors[stage][1] + errors[case]];
                self.squares += (target - critic.levels[stage]).powi(2);
            }
            slopes[0].clear();
            slopes[0].extend(errors.iter().map(|error| (error / critic.spread).clamp(-3.0, 3.0)));
            critic.network.backward(
                stage,
                &trace.activations,
                &mut slopes,
                false,
                1.0,
                &mut self.critic_gradient,
            );
        }
        // With a horizon the critic's returns are the totals, less most of their noise.
        if task.model.criterion.horizon().is_some() {
            self.totals = self.true_cases().map(|case| values[case] + errors[case]).collect();
        }
    }
}
