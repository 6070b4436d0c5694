//! Q-learning one pair at a time, along a path through the table or along a log.
//!
//! Each pair counts its own visits for its step. A state's value is the highest Q among the pairs that have
//! been visited, so an initial Q never wins against a learned one.

use super::values::Discounted;
use super::{Random, Run, Sampler, Task, distance, happens, in_strides, owners, pick};
use crate::error::Result;
use crate::runtime::progress::Observer;

/// One run in progress.
struct Course<'a, S> {
    task: &'a Task<'a>,
    rule: Discounted<'a>,
    sampler: S,
    random: Random,
    /// Each pair's state.
    owners: Vec<u32>,
    q: Vec<f64>,
    visits: Vec<u64>,
    /// For each stage and state, the entry of its best visited pair.
    best: Vec<Option<usize>>,
    /// For each stage and state, its value times the discount. A horizon has one more stage, worth 0.
    onward: Vec<f64>,
    /// The stage and state that the path has come to.
    place: Option<(usize, usize)>,
}

impl Task<'_> {
    /// One run, along the log if there is one. Beside a pair that was visited, one that was not ends at
    /// minus infinity.
    pub(super) fn path(
        &self,
        sampler: impl Sampler,
        ball: usize,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<Run> {
        let (rows, stages, initial) = (self.rows, self.criterion.stages(), self.options.initial_q);
        let mut onward = vec![self.criterion.discount() * initial; stages * rows.states()];
        onward.resize(onward.len() + self.criterion.horizon().map_or(0, |_| rows.states()), 0.0);
        let mut run = Course {
            task: self,
            rule: self.rule(),
            sampler,
            random: Random::new(seed),
            owners: owners(rows),
            q: vec![initial; stages * rows.pair_count()],
            visits: vec![0; stages * rows.pair_count()],
            best: vec![None; stages * rows.states()],
            onward,
            place: None,
        };
        // The last stage goes first, so that each earlier one finds something learned after it.
        let mut logged =
            self.log.iter().cycle().flat_map(|&pair| (0..stages).rev().map(move |stage| (stage, pair)));
        let mut errors = Vec::new();
        for updates in self.stretches() {
            in_strides(rows, 1, updates, observer, |count| {
                for _ in 0..count {
                    match logged.next() {
                        Some((stage, pair)) => _ = run.update(stage, pair as usize),
                        None => run.explore(),
                    }
                }
            })?;
            errors.push(distance(&run.q, &self.exact_q[ball]));
        }
        for (entry, q) in run.q.iter_mut().enumerate().filter(|(entry, _)| run.visits[*entry] == 0) {
            let (stage, pair) = (entry / rows.pair_count(), entry % rows.pair_count());
            if run.best[stage * rows.states() + run.owners[pair] as usize].is_some() {
                *q = f64::NEG_INFINITY;
            }
        }
        Ok(Run { ball, seed, q: run.q, errors })
    }
}

impl<S: Sampler> Course<'_, S> {
    /// One ε-greedy step. A restart takes any pair of any stage, which keeps them all visited.
    #[inline]
    fn explore(&mut self) {
        let Task { rows, criterion, options, .. } = *self.task;
        let (jump, bits, pairs) = (self.random.next_u64(), self.random.next_u64(), rows.pair_count());
        let (stage, pair) = if happens(jump, options.restart_chance()) {
            let entry = pick(bits, self.q.len()).0;
            (entry / pairs, entry % pairs)
        } else {
            let (stage, state) = self.place.unwrap_or_else(|| (0, pick(jump, rows.states()).0));
            match self.best[stage * rows.states() + state] {
                Some(best) if !happens(bits, options.exploration_chance()) => (stage, best - stage * pairs),
                _ => (stage, rows.pairs(state).start + pick(bits, rows.pairs(state).len()).0),
            }
        };
        let next = self.update(stage, pair);
        self.place = match criterion.horizon() {
            Some(steps) => (stage + 1 < steps).then_some((stage + 1, next)),
            None => Some((0, next)),
        };
    }

    /// Updates a pair from one sample, and returns the next state.
    #[inline]
    fn update(&mut self, stage: usize, pair: usize) -> usize {
        let Task { rows, criterion, .. } = *self.task;
        let later = criterion.horizon().map_or(0, |_| (stage + 1) * rows.states());
        let sample = self.sampler.sample(pair, self.random.next_u64());
        let target = self.sampler.target(pair, sample, &self.onward[later..]);
        let (first, state, q) = (stage * rows.pair_count(), self.owners[pair] as usize, &mut self.q);
        let (entry, place) = (first + pair, stage * rows.states() + state);
        let change = self.rule.step(self.visits[entry]) * (target - q[entry]);
        q[entry] += change;
        self.visits[entry] += 1;
        let higher = |best: usize, other: usize| if q[other] > q[best] { other } else { best };
        let best = match self.best[place] {
            Some(best) if best == entry && change < 0.0 => {
                let entries = rows.pairs(state).map(|pair| first + pair);
                entries.filter(|&other| self.visits[other] > 0).fold(entry, higher)
            }
            best => higher(best.unwrap_or(entry), entry),
        };
        (self.best[place], self.onward[place]) = (Some(best), criterion.discount() * q[best]);
        sample.next as usize
    }
}
