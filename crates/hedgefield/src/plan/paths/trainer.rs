//! Improving one policy by stochastic gradients, or teaching it to decide as another controller does.

use std::f64::consts::PI;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::decoder::softmax;
use super::features::{Features, View, Visit, add_up};
use super::feedback::{Critic, Feedback, Trace};
use super::network::{Adam, Network};
use super::risks::Constraint;
use super::rollout::{Goal, Rollout};
use super::task::Task;
use crate::control::Controller;
use crate::error::Result;
use crate::population::Batch;
use crate::runtime::progress::Observer;

/// The sizes of the hidden layers.
const ACTOR: [usize; 1] = [32];
const CRITIC: [usize; 2] = [32, 16];

/// Adam's rates for the critic's schedule and its other numbers.
const CRITIC_RATES: [f64; 2] = [0.01, 0.005];

/// How fast the critic's levels and spread follow its targets.
const TRACKING: [f64; 2] = [0.2, 0.02];

/// A schedule's logit goes no further than this, so that it can come back.
const MAX_LOGIT: f64 = 14.0;

/// The rates rise over so many iterations, while Adam learns the gradients' sizes.
const WARM_UP: f64 = 10.0;

/// Features are fitted to so many sets of paths.
const SURVEYS: usize = 2;

/// Imitation takes so many iterations, each on so many of the teacher's steps.
const LESSONS: [usize; 2] = [600, 12];

/// A policy in training.
#[derive(Clone)]
pub(super) struct Student {
    pub policy: Feedback,
    actor: Adam,
    critic: Option<Adam>,
    pub constraints: Vec<Constraint>,
    /// The iterations that it has had.
    age: usize,
    /// Its mean total over the last part of its latest training, as a reward, less the price of any excess risk.
    pub score: f64,
}

/// A part of a schedule of rates, which fall along a cosine from the first iteration to the last of `all`.
#[derive(Clone)]
pub(super) struct Course {
    pub iterations: std::ops::Range<usize>,
    pub all: usize,
    /// At their highest: for the schedule, and for the other numbers.
    pub rates: [f64; 2],
    /// The iteration from which levels are rounded.
    pub rounds_from: usize,
}

pub(super) struct Trainer<'a> {
    task: &'a Task,
    /// The blocks of paths for the rewards, and then those for each risk.
    blocks: Vec<Vec<Rollout<'a>>>,
    rng: Xoshiro256PlusPlus,
    observer: &'a dyn Observer,
}

impl<'a> Trainer<'a> {
    pub fn new(task: &'a Task, seed: u64, observer: &'a dyn Observer) -> Self {
        let blocks = |goal: u64| {
            task.blocks().into_iter().map(|paths| Rollout::new(task, paths, goal << 32)).collect()
        };
        let blocks = (0..=task.model.structure().risk_list().len() as u64).map(blocks).collect();
        Self { task, blocks, rng: Xoshiro256PlusPlus::seed_from_u64(seed), observer }
    }

    /// Follows new paths for the rewards and for each of some constraints, and `learns` from them. Each draw is
    /// stratified across the paths of one goal.
    fn follow(
        &mut self,
        policy: &Feedback,
        constraints: &[Constraint],
        teacher: Option<&dyn Controller>,
        rounds: bool,
        learns: bool,
    ) -> Result<()> {
        let paths = self.task.blocks().last().map_or(0, |last| last.end);
        let goals = [Goal { event: None, critic: policy.critic.as_ref() }]
            .into_iter()
            .chain(constraints.iter().map(Constraint::goal));
        let goals = Vec::from_iter(goals.map(|goal| {
            let mut levels = Vec::new();
            for draw in 0..self.task.draws() {
                let offset: f64 = self.rng.random();
                levels.extend((0..paths).map(|path| (path as f64 + offset) / paths as f64));
                levels[draw * paths..].shuffle(&mut self.rng);
            }
            (goal, levels)
        }));
        let each = |(block, (goal, levels)): (&mut Rollout, &(Goal, Vec<f64>))| {
            block.follow(policy, *goal, teacher, rounds, levels)?;
            if learns { block.learn(policy, *goal) } else { Ok(()) }
        };
        let work = self
            .blocks
            .iter_mut()
            .zip(&goals)
            .flat_map(|(blocks, goal)| blocks.iter_mut().map(move |own| (own, goal)));
        Vec::from_iter(work).into_par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
    }

    /// Where a policy, or its `teacher`, takes some paths.
    fn survey(
        &mut self,
        policy: &Feedback,
        teacher: Option<&dyn Controller>,
    ) -> Result<Vec<(Batch, Vec<usize>)>> {
        let mut seen = Vec::new();
        for _ in 0..SURVEYS {
            self.observer.tick(0)?;
            self.follow(policy, &[], teacher, false, false)?;
            seen.extend(
                self.blocks[0]
                    .iter()
                    .flat_map(Rollout::visits)
                    .map(|(batch, lasts)| (batch.clone(), lasts.to_vec())),
            );
        }
        Ok(seen)
    }

    /// A policy's mean total reward on new paths.
    pub fn mean_total(&mut self, policy: &Feedback) -> Result<f64> {
        self.observer.tick(0)?;
        self.follow(policy, &[], None, false, false)?;
        let totals = Vec::from_iter(self.blocks[0].iter().flat_map(Rollout::plain_totals));
        Ok(totals.iter().sum::<f64>() / totals.len() as f64)
    }

    /// A policy with features that suit some visits, and a new critic.
    fn fitted(&mut self, mut policy: Feedback, visits: &[Visit]) -> Feedback {
        let stages = self.task.stages()[1];
        let fit =
            |view| Features::fit(&policy.model, view, stages, |step| policy.stage(step, stages), visits);
        let (seen, whole) =
            (fit(View::Plan), policy.model.structure().needs_paths().map(|_| fit(View::Whole)));
        let features = whole.unwrap_or_else(|| seen.clone());
        let network =
            Network::random([&[features.count()][..], &CRITIC, &[1]].concat(), stages, &mut self.rng);
        policy.features = seen;
        policy.critic = self.task.is_contested().then(|| Critic {
            features,
            network,
            levels: vec![0.0; stages],
            spread: 0.0,
        });
        policy
    }

    /// Each constraint's critic starts as the policy's own new one does.
    fn enrol(policy: Feedback, mut constraints: Vec<Constraint>) -> Student {
        let critic = policy.critic.as_ref().map(|critic| Adam::new(&critic.network));
        constraints.iter_mut().for_each(|own| own.critic = policy.critic.clone().zip(critic.clone()));
        Student {
            actor: Adam::new(&policy.actor),
            critic,
            constraints,
            age: 0,
            policy,
            score: f64::NEG_INFINITY,
        }
    }

    /// A student that starts as a schedule.
    pub fn schedule(&mut self, policy: Feedback, constraints: Vec<Constraint>) -> Result<Student> {
        let seen = self.survey(&policy, None)?;
        Ok(Self::enrol(self.fitted(policy, &visits(&seen)), constraints))
    }

    /// A student with feedback, which starts by deciding as a `teacher` does, or else as an `earlier` schedule does.
    pub fn with_feedback(&mut self, earlier: &Student, teacher: Option<&dyn Controller>) -> Result<Student> {
        let (policy, seen) = (&earlier.policy, self.survey(&earlier.policy, teacher)?);
        let (mut schedule, mut policy) = (policy.actor.clone(), self.fitted(policy.clone(), &visits(&seen)));
        let sizes = [&[policy.features.count()][..], &ACTOR, &[policy.decoder.variables.len()]].concat();
        policy.actor = Network::random(sizes, policy.features.stages, &mut self.rng);
        match teacher.is_none() && schedule.stages == policy.actor.stages {
            true => policy.actor.schedule().copy_from_slice(schedule.schedule()),
            false => self.imitate(&mut policy, &seen)?,
        }
        Ok(Self::enrol(policy, earlier.constraints.clone()))
    }

    /// Fits a policy's fractions to those of some decisions, by their cross-entropy.
    fn imitate(&mut self, policy: &mut Feedback, seen: &[(Batch, Vec<usize>)]) -> Result<()> {
        let counted = seen.iter().filter(|(batch, _)| self.task.weights[batch.step()] > 0.0);
        let mut lessons = Vec::from_iter(counted.map(|(batch, lasts)| {
            let mut trace = Trace::default();
            policy.look(&policy.features, batch.columns()[0], lasts, batch.step(), &mut trace);
            (
                policy.stage(batch.step(), policy.actor.stages),
                trace.activations,
                policy.decoder.fractions_of(&policy.model, batch),
            )
        }));
        let (mut adam, mut slopes) = (Adam::new(&policy.actor), <[Vec<f64>; 2]>::default());
        for lesson in 0..LESSONS[0] {
            self.observer.tick(0)?;
            let mut gradient = vec![0.0; policy.actor.numbers.len()];
            for _ in 0..LESSONS[1] {
                let place = self.rng.random_range(0..lessons.len());
                let (stage, activations, wanted) = &mut lessons[place];
                let mut sums = vec![0.0; wanted.len() / policy.decoder.variables.len()];
                let logits = policy.actor.forward(*stage, sums.len(), activations);
                slopes[0].resize(wanted.len(), 0.0);
                policy
                    .decoder
                    .blocks
                    .iter()
                    .for_each(|block| softmax(block, logits, &mut slopes[0], &mut sums));
                for (slope, wanted) in slopes[0].iter_mut().zip(&*wanted) {
                    *slope = if wanted.is_nan() { 0.0 } else { 1e-3 + 0.998 * wanted - *slope };
                }
                policy.actor.backward(*stage, activations, &mut slopes, false, 1.0, &mut gradient);
            }
            let pace = 1.0 - lesson as f64 / LESSONS[0] as f64;
            adam.climb(&mut policy.actor, &gradient, [0.1 * pace, 0.02 * pace]);
        }
        Ok(())
    }

    /// Trains a student through a course. If that is interrupted, the student has what it had learned.
    pub fn train(&mut self, student: &mut Student, course: &Course) -> Result<()> {
        let Course { iterations, all, rates, rounds_from } = course.clone();
        let (scored, mut totals) = (iterations.end - iterations.len().div_ceil(8), Vec::new());
        let mut excesses = vec![0.0; student.constraints.len()];
        for iteration in iterations.clone() {
            self.observer.tick(1)?;
            let Student { policy, actor, critic, constraints, .. } = student;
            self.follow(policy, constraints, None, iteration >= rounds_from, true)?;
            for blocks in &mut self.blocks {
                let (first, others) = blocks.split_first_mut().expect("there is a block");
                others.iter().for_each(|other| first.add(other));
            }
            let (rewards, risks) = self.blocks.split_first_mut().expect("there are rewards");
            let (first, fall) = (&mut rewards[0], 0.5 * (1.0 + (PI * iteration as f64 / all as f64).cos()));
            let pace = fall * ((student.age + 1) as f64 / WARM_UP).min(1.0);
            for ((own, blocks), excess) in constraints.iter_mut().zip(risks).zip(&mut excesses) {
                first
                    .gradient
                    .iter_mut()
                    .zip(&blocks[0].gradient)
                    .for_each(|(sum, slope)| *sum += own.price * slope);
                let chance = own.follow(blocks, &first.totals, if rates[0] > 0.0 { pace } else { 0.0 });
                *excess += if iteration >= scored {
                    (chance - own.aim) / (iterations.end - scored) as f64
                } else {
                    0.0
                };
                own.critic
                    .iter_mut()
                    .for_each(|(own, adam)| own.follow(adam, &blocks[0], student.age, fall.max(0.2)));
            }
            actor.climb(&mut policy.actor, &first.gradient, rates.map(|rate| rate * pace));
            policy.actor.schedule().iter_mut().for_each(|logit| *logit = logit.clamp(-MAX_LOGIT, MAX_LOGIT));
            if let Some((own, adam)) = policy.critic.as_mut().zip(critic.as_mut()) {
                own.follow(adam, first, student.age, fall.max(0.2));
            }
            student.age += 1;
            if iteration >= scored {
                totals.extend(&first.totals);
            }
        }
        let penalty: f64 =
            student.constraints.iter().zip(excesses).map(|(own, excess)| own.price * excess.max(0.0)).sum();
        student.score = totals.iter().sum::<f64>() / totals.len() as f64 - penalty;
        Ok(())
    }

    /// Notes in a policy the range of each sum along some of its paths.
    pub fn mark_region(&mut self, policy: &mut Feedback) -> Result<()> {
        let (count, stages) = (policy.features.sums.len(), policy.features.stages);
        let mut region = vec![[f64::MAX, f64::MIN]; count * stages];
        for _ in 0..4 * SURVEYS {
            self.follow(policy, &[], None, true, false)?;
            for (batch, _) in self.blocks[0].iter().flat_map(Rollout::visits) {
                let (mut sums, first) = (vec![0.0; batch.len()], policy.stage(batch.step(), stages) * count);
                for (entries, range) in policy.features.sums.iter().zip(&mut region[first..]) {
                    add_up(entries, batch.columns()[0], &mut sums);
                    *range = sums.iter().fold(*range, |[low, high], &sum| [low.min(sum), high.max(sum)]);
                }
            }
        }
        policy.region = region;
        Ok(())
    }
}

fn visits(seen: &[(Batch, Vec<usize>)]) -> Vec<Visit<'_>> {
    seen.iter().map(|(batch, lasts)| (batch, &lasts[..])).collect()
}

impl Critic {
    /// Moves towards the returns of some paths. The first two iterations only find the levels and the spread.
    fn follow(&mut self, adam: &mut Adam, found: &Rollout, iteration: usize, pace: f64) {
        let [level, spread] = if iteration < 2 { [1.0; 2] } else { TRACKING };
        let count: f64 = found.errors.iter().map(|[count, _]| count).sum();
        for (own, [count, sum]) in self.levels.iter_mut().zip(&found.errors) {
            *own += level * sum / count.max(1.0);
        }
        self.spread += spread * ((found.squares / count).sqrt() - self.spread);
        if iteration >= 2 {
            adam.climb(&mut self.network, &found.critic_gradient, CRITIC_RATES.map(|rate| rate * pace));
        }
    }
}
