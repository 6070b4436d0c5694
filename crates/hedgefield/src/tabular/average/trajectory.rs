//! Runs along trajectories. A run has its own random numbers, so its neighbours cannot change it.

use super::packed::{MOST, Packed};
use super::{GainLearner, Sample, Sampler};
use crate::tabular::learn::{Random, happens, pick};

/// How many runs share a thread in a large table. A path waits on memory, and meanwhile the others move.
pub(super) const TOGETHER: usize = 4;

/// Repacking a learner pays if a stretch has so many updates for each state.
const LONG: u64 = 16;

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
    /// Takes a random action, and returns the state, the pair and its target.
    ///
    /// Such a path owes nothing to Q, so it is drawn one step ahead, and no update waits for its look-ups.
    #[inline(always)]
    fn step(&mut self, learner: &GainLearner, sampler: &mut impl Sampler) -> (usize, usize, f64) {
        let (state, (pair, sample)) = (self.place, self.coming);
        self.place = sample.next as usize;
        self.coming =
            sampler.sample_any(self.place, || learner.pairs(sample.next as usize), self.random.next_u64());
        (state, pair, sampler.target(pair, sample, learner.onward()))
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
        let learner = &runs[0].learner;
        let packs = runs.len() == 1 && updates >= LONG * learner.states() as u64;
        match packs.then(|| (0..learner.states()).map(|state| learner.pairs(state).len()).max()).flatten() {
            Some(1..=2) => runs[0].wander::<2>(updates),
            Some(3) => runs[0].wander::<3>(updates),
            Some(4) => runs[0].wander::<4>(updates),
            Some(5) => runs[0].wander::<5>(updates),
            Some(6..=MOST) => runs[0].wander::<MOST>(updates),
            _ => {
                for _ in 0..updates {
                    for Self { learner, sampler, path } in &mut *runs {
                        let (state, pair, target) = path.step(learner, sampler);
                        learner.update(state, pair, target);
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn wander<const ACTIONS: usize>(&mut self, updates: u64) {
        // A local path stays in registers.
        let (mut path, mut packed) = (self.path.clone(), Packed::<ACTIONS>::new(&mut self.learner));
        for _ in 0..updates {
            let (state, pair, target) = path.step(packed.learner(), &mut self.sampler);
            packed.update(state, pair, target);
        }
        packed.unpack();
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
