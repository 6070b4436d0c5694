//! Which pair a run updates next. A run has its own random numbers, so its neighbours cannot change it.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::sampler::{fresh_target, pick};
use super::{GainLearner, Sample, Sampler};
use crate::options::Schedule;

/// How many runs share a thread. A path waits on its own look-ups, and meanwhile the others move.
pub(super) const TOGETHER: usize = 4;

/// With random actions a path owes nothing to Q, so this many steps are drawn before any is learned from.
const STRETCH: usize = 64;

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

/// Wang Yi's wyrand: one word of state and one multiplication, which matters at a few nanoseconds an update.
pub(crate) struct Random(u64);

impl Random {
    /// Seeds are scattered over the cycle, so that their streams do not meet.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed).next_u64())
    }

    #[inline(always)]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        (product >> 64) as u64 ^ product as u64
    }
}

/// One run in progress.
pub(super) struct Run<S> {
    pub learner: GainLearner,
    pub sampler: S,
    pub random: Random,
    /// The trajectory's state, or else the updates made in this pass.
    place: usize,
    order: Vec<u32>,
    targets: Vec<f64>,
}

impl<S: Sampler> Run<S> {
    pub fn new(learner: GainLearner, sampler: S, tour: &Tour, seed: u64) -> Self {
        let random = Random::new(seed);
        let pairs = if tour.schedule == Schedule::Shuffled { tour.owners.len() as u32 } else { 0 };
        Self { learner, sampler, random, place: 0, order: (0..pairs).collect(), targets: Vec::new() }
    }

    /// Makes so many more updates in each of `runs`, which are on one model.
    pub fn advance(runs: &mut [Self], tour: &Tour, updates: u64) {
        if tour.schedule.walks() && tour.exploration == 1.0 && tour.restart == 0.0 {
            let (teams, rest) = runs.as_chunks_mut::<TOGETHER>();
            teams.iter_mut().for_each(|team| Self::wander(team, updates));
            rest.iter_mut().for_each(|run| Self::wander(std::array::from_mut(run), updates));
            return;
        }
        for run in runs {
            match tour.schedule {
                Schedule::Shuffled | Schedule::Log => (0..updates).for_each(|_| run.shuffled(tour)),
                Schedule::Synchronous => (0..updates).for_each(|_| run.synchronous(tour)),
                Schedule::Trajectory | Schedule::Greedy => (0..updates).for_each(|_| run.explore(tour)),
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
        let (pair, bits) = (self.targets.len(), self.random.next_u64());
        self.targets.push(fresh_target(&mut self.sampler, pair, self.learner.onward(), bits));
        if self.targets.len() == tour.owners.len() {
            self.learner.update_all(&self.targets);
            self.targets.clear();
        }
    }

    /// Takes random actions in several runs.
    #[inline(never)]
    fn wander<const RUNS: usize>(runs: &mut [Self; RUNS], mut updates: u64) {
        let learn = match runs[0].learner.actions_everywhere() {
            Some(2) => Self::learn_path::<2>,
            Some(3) => Self::learn_path::<3>,
            Some(4) => Self::learn_path::<4>,
            Some(5) => Self::learn_path::<5>,
            Some(6) => Self::learn_path::<6>,
            Some(7) => Self::learn_path::<7>,
            Some(8) => Self::learn_path::<8>,
            _ => Self::learn_path::<0>,
        };
        let mut paths = [[(0, Sample::default()); STRETCH]; RUNS];
        while updates > 0 {
            let length = updates.min(STRETCH as u64) as usize;
            let mut heads = runs.each_ref().map(|run| (run.place, Random(run.random.0)));
            let Self { learner, sampler, .. } = &mut runs[0];
            for step in 0..length {
                for (path, (state, random)) in paths.iter_mut().zip(&mut heads) {
                    path[step] = sampler.sample_any(*state, || learner.pairs(*state), random.next_u64());
                    *state = path[step].1.next as usize;
                }
            }
            for ((run, path), (_, random)) in runs.iter_mut().zip(&paths).zip(heads) {
                run.random = random;
                learn(run, &path[..length]);
            }
            updates -= length as u64;
        }
    }

    /// Learns from the next steps of the trajectory. Unless `ACTIONS` is 0, every state has so many.
    fn learn_path<const ACTIONS: usize>(&mut self, path: &[(usize, Sample)]) {
        let mut state = self.place;
        for &(pair, sample) in path {
            let target = self.sampler.target(pair, sample, self.learner.onward());
            self.learner.update_of::<ACTIONS>(state, pair, target);
            state = sample.next as usize;
        }
        self.place = state;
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
        let sample = self.sampler.sample(pair, bits);
        self.learner.update(state, pair, self.sampler.target(pair, sample, self.learner.onward()));
        sample.next as usize
    }
}
