//! Which pair a run updates next. A run has its own random numbers, so its neighbours cannot change it.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

use super::sampler::pick;
use super::{GainLearner, Sampler};
use crate::options::Schedule;

/// How many trajectories share a thread. Each waits on its own look-ups while the others work.
pub(super) const TOGETHER: usize = 4;

/// How pairs are visited.
#[derive(Clone, Copy)]
pub(super) struct Tour<'a> {
    pub schedule: Schedule,
    /// Along a trajectory, the chance of a random action.
    pub exploration: f64,
    /// Along a trajectory, the chance at each step of a jump to the state of a random pair.
    pub restart: f64,
    /// Each pair's state.
    pub owners: &'a [u32],
}

/// A generator with one word of state, at a place in its cycle that is far from any other seed's.
pub(super) fn random(seed: u64) -> SplitMix64 {
    SplitMix64::from_rng(&mut Xoshiro256PlusPlus::seed_from_u64(seed))
}

/// One run in progress.
pub(super) struct Run<S> {
    pub learner: GainLearner,
    pub sampler: S,
    pub random: SplitMix64,
    /// The trajectory's state, or else the updates made in this pass.
    place: usize,
    order: Vec<u32>,
    targets: Vec<f64>,
}

impl<S: Sampler> Run<S> {
    pub fn new(learner: GainLearner, sampler: S, tour: &Tour, seed: u64) -> Self {
        let random = random(seed);
        let pairs = if tour.schedule == Schedule::Shuffled { tour.owners.len() as u32 } else { 0 };
        Self { learner, sampler, random, place: 0, order: (0..pairs).collect(), targets: Vec::new() }
    }

    /// Makes so many more updates in each of `runs`.
    pub fn advance(runs: &mut [Self], tour: &Tour, updates: u64) {
        match tour.schedule {
            Schedule::Shuffled => {
                runs.iter_mut().for_each(|run| (0..updates).for_each(|_| run.shuffled(tour)))
            }
            Schedule::Synchronous => {
                runs.iter_mut().for_each(|run| (0..updates).for_each(|_| run.synchronous(tour)));
            }
            Schedule::Trajectory if tour.exploration == 1.0 && tour.restart == 0.0 => {
                (0..updates).for_each(|_| runs.iter_mut().for_each(Self::wander));
            }
            Schedule::Trajectory => {
                (0..updates).for_each(|_| runs.iter_mut().for_each(|run| run.explore(tour)))
            }
        }
    }

    /// One step of a Fisher-Yates shuffle, and an update of the pair that it picks.
    #[inline(always)]
    fn shuffled(&mut self, tour: &Tour) {
        let (offset, bits) = pick(self.random.next_u64(), self.order.len() - self.place);
        self.order.swap(self.place, self.place + offset);
        let pair = self.order[self.place] as usize;
        self.place = if self.place + 1 == self.order.len() { 0 } else { self.place + 1 };
        self.visit(tour.owners[pair] as usize, pair, bits);
    }

    /// Samples one pair. Nothing moves until the pass is complete.
    #[inline(always)]
    fn synchronous(&mut self, tour: &Tour) {
        let sample = self.sampler.sample(self.targets.len(), self.learner.onward(), self.random.next_u64());
        self.targets.push(sample.target);
        if self.targets.len() == tour.owners.len() {
            self.learner.update_all(&self.targets);
            self.targets.clear();
        }
    }

    /// One step with a random action, for which one draw is enough.
    #[inline(always)]
    fn wander(&mut self) {
        let pairs = self.learner.pairs(self.place);
        let (action, bits) = pick(self.random.next_u64(), pairs.end - pairs.start);
        self.place = self.visit(self.place, pairs.start + action, bits);
    }

    #[inline(always)]
    fn explore(&mut self, tour: &Tour) {
        let (jump, bits) = (self.random.next_u64(), self.random.next_u64());
        if f64::from(jump as u32) < tour.restart * 2f64.powi(32) {
            self.place = tour.owners[pick(jump, tour.owners.len()).0] as usize;
        }
        let pair = self.choose(self.place, tour.exploration);
        self.place = self.visit(self.place, pair, bits);
    }

    /// The pair to take at a state.
    #[inline(always)]
    pub fn choose(&mut self, state: usize, exploration: f64) -> usize {
        self.learner.pairs(state).start + self.learner.act(state, exploration, self.random.next_u64())
    }

    /// Updates a pair from one sample, and returns the next state.
    #[inline(always)]
    fn visit(&mut self, state: usize, pair: usize, bits: u64) -> usize {
        let sample = self.sampler.sample(pair, self.learner.onward(), bits);
        self.learner.update(state, pair, sample.target);
        sample.next
    }
}
