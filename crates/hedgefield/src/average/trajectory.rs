//! Runs along trajectories. A run has its own random numbers, so its neighbours cannot change it.

use super::{GainLearner, Sample, Sampler};
use crate::learn::{Random, happens, pick};

/// How many runs share a thread in a large table. A path waits on memory, and meanwhile the others move.
pub(super) const TOGETHER: usize = 4;

/// How a trajectory moves.
pub(super) struct Tour<'a> {
    /// The chance of a random action.
    pub exploration: f64,
    /// The chance at each step of a jump to the state of a random pair.
    pub restart: f64,
    /// Each pair's state.
    pub owners: &'a [u32],
}

/// One run in progress.
pub(super) struct Run<S> {
    pub learner: GainLearner,
    sampler: S,
    path: Path,
}

#[derive(Clone)]
struct Path {
    random: Random,
    /// The state that it has come to.
    place: usize,
    /// A random pair of that state, and its sample.
    coming: (usize, Sample),
}

impl Path {
    /// Learns from a random action. Unless `ACTIONS` is 0, every state has so many.
    ///
    /// Such a path owes nothing to Q, so it is drawn one step ahead, and no update waits for its look-ups.
    #[inline(always)]
    fn step<const ACTIONS: usize>(&mut self, learner: &mut GainLearner, sampler: &mut impl Sampler) {
        let (state, (pair, sample)) = (self.place, self.coming);
        let next = sample.next as usize;
        (self.place, self.coming) =
            (next, sampler.sample_any(next, || learner.pairs(next), self.random.next_u64()));
        learner.update_of::<ACTIONS>(state, pair, sampler.target(pair, sample, learner.onward()));
    }
}

impl<S: Sampler> Run<S> {
    pub fn new(learner: GainLearner, mut sampler: S, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let coming = sampler.sample_any(0, || learner.pairs(0), random.next_u64());
        Self { learner, sampler, path: Path { random, place: 0, coming } }
    }

    /// Makes so many more updates in each of `runs`, which are on one model.
    pub fn advance(runs: &mut [Self], tour: &Tour, updates: u64) {
        if tour.exploration < 1.0 || tour.restart > 0.0 {
            return (0..updates).for_each(|_| runs.iter_mut().for_each(|run| run.explore(tour)));
        }
        let [run] = runs else {
            let step = |Self { learner, sampler, path }: &mut Self| path.step::<0>(learner, sampler);
            return (0..updates).for_each(|_| runs.iter_mut().for_each(step));
        };
        match run.learner.actions_everywhere() {
            Some(2) => run.wander::<2>(updates),
            Some(3) => run.wander::<3>(updates),
            Some(4) => run.wander::<4>(updates),
            Some(5) => run.wander::<5>(updates),
            Some(6) => run.wander::<6>(updates),
            Some(7) => run.wander::<7>(updates),
            Some(8) => run.wander::<8>(updates),
            _ => run.wander::<0>(updates),
        }
    }

    #[inline(never)]
    fn wander<const ACTIONS: usize>(&mut self, updates: u64) {
        // A local path stays in registers.
        let mut path = self.path.clone();
        for _ in 0..updates {
            path.step::<ACTIONS>(&mut self.learner, &mut self.sampler);
        }
        self.path = path;
    }

    #[inline(always)]
    fn explore(&mut self, tour: &Tour) {
        let Self { learner, sampler, path: Path { random, place, .. } } = self;
        let (jump, bits) = (random.next_u64(), random.next_u64());
        if happens(jump, tour.restart) {
            *place = tour.owners[pick(jump, tour.owners.len()).0] as usize;
        }
        let pair = learner.pairs(*place).start + learner.act(*place, tour.exploration, random.next_u64());
        let sample = sampler.sample(pair, bits);
        learner.update(*place, pair, sampler.target(pair, sample, learner.onward()));
        *place = sample.next as usize;
    }
}
