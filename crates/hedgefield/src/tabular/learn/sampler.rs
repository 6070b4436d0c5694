//! Where transitions come from: all that a learner sees of a model.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::pick;
use crate::ambiguity::{Balls, Scratch};
use crate::population::Criterion;
use crate::tabular::table::Rows;

/// One sampled transition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// Its reward.
    pub reward: f64,
    /// Where it leads.
    pub next: u32,
    /// The shock value that was drawn, if the sampler's own [`Sampler::target`] needs it.
    pub shock: u32,
}

/// A simulator that can be asked about any state-action pair.
pub trait Sampler {
    /// Samples `pair`. `bits` are random.
    fn sample(&mut self, pair: usize, bits: u64) -> Sample;

    /// What a sample of `pair` is worth when the states are worth `values`.
    #[inline(always)]
    fn target(&mut self, _pair: usize, sample: Sample, values: &[f64]) -> f64 {
        sample.reward + values[sample.next as usize]
    }

    /// Samples one of `pairs`, which are those of `state`, picked at random.
    #[inline(always)]
    fn sample_any(&mut self, _state: usize, pairs: impl Fn() -> Range<usize>, bits: u64) -> (usize, Sample) {
        let pairs = pairs();
        let (action, bits) = pick(bits, pairs.len());
        (pairs.start + action, self.sample(pairs.start + action, bits))
    }

    /// Turns random bits into targets of fresh samples of one pair, while the states stay worth `values`.
    #[inline(always)]
    fn targets(&mut self, pair: usize, values: &[f64]) -> impl FnMut(u64) -> f64 {
        move |bits| {
            let sample = self.sample(pair, bits);
            self.target(pair, sample, values)
        }
    }
}

/// A table to learn on.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub rows: &'a Rows,
    pub ball: &'a Balls,
    /// For an ordinary MDP, whose successors are sampled, their own rewards: empty if each is its pair's.
    /// For a population `None`: its shock is sampled, and its successors interpolate one population.
    pub own_rewards: Option<&'a [f64]>,
}

impl Source<'_> {
    /// The least and greatest reward that a sample can have.
    pub fn rewards(&self) -> [f64; 2] {
        let own = self.own_rewards.unwrap_or_default().iter().copied();
        extremes((0..self.rows.pair_count()).flat_map(|pair| self.pair_rewards(pair)).chain(own))
    }

    /// The most by which two samples of one pair can differ in reward.
    pub fn reward_spread(&self) -> f64 {
        let mut own = self.own_rewards.unwrap_or_default().iter().copied();
        let spread = |pair| {
            let own = own.by_ref().take(self.rows.entries(pair, 0).0.len());
            let [least, most] = extremes(self.pair_rewards(pair).chain(own));
            most - least
        };
        (0..self.rows.pair_count()).map(spread).fold(0.0, f64::max)
    }

    /// Each pair's worst case, stage after stage, when the states are worth `values`, stage after stage.
    pub fn q_from(&self, criterion: Criterion, values: &[f64]) -> Vec<f64> {
        let states = values.len() / criterion.stages();
        let mut onward: Vec<f64> = values.iter().map(|value| criterion.discount() * value).collect();
        if criterion.horizon().is_some() {
            onward.drain(..states);
            onward.resize(values.len(), 0.0);
        }
        let (mut shocks, pairs) = (Shocks::new(self), self.rows.pair_count());
        let cases = onward.chunks(states).flat_map(|onward| (0..pairs).map(move |pair| (pair, onward)));
        cases.map(|(pair, onward)| shocks.worst(pair, onward).mean).collect()
    }

    /// The Markov chain of taking one pair in each state, under the worst law for `values`.
    pub fn chain(&self, pairs: &[usize], values: &[f64]) -> Rows {
        let (mut shocks, mut chain) = (Shocks::new(self), Rows::new(1));
        for &pair in pairs {
            shocks.worst(pair, values);
            for (shock, chance) in shocks.law.iter().enumerate() {
                let (successors, weights) = self.rows.entries(pair, shock);
                let entries = successors.iter().zip(weights).map(|(&to, weight)| (to, chance * weight));
                entries.filter(|entry| entry.1 > 0.0).for_each(|(to, weight)| chain.push_entry(to, weight));
            }
            chain.end_shock(0.0);
            chain.end_pair(0);
            chain.end_state();
        }
        chain
    }

    fn pair_rewards(&self, pair: usize) -> impl Iterator<Item = f64> {
        (0..self.rows.shocks()).map(move |shock| self.rows.reward(pair, shock))
    }
}

pub(crate) fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widen = |[least, most]: [f64; 2], value: f64| [least.min(value), most.max(value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

/// Samples the shock `e` from the reference law. With `o` the outcome under each shock value and `λ` the
/// dual's maximiser, the target `min_j (o_j + λ c(e, j)) - λ budget` has the worst case as its mean.
pub(crate) struct Shocks<'a> {
    rows: &'a Rows,
    ball: &'a Balls,
    outcomes: Vec<f64>,
    law: Vec<f64>,
    /// The targets of one pair that are known so far.
    known: Vec<Option<f64>>,
    scratch: Scratch,
}

impl<'a> Shocks<'a> {
    pub fn new(&Source { rows, ball, .. }: &Source<'a>) -> Self {
        Self {
            rows,
            ball,
            outcomes: vec![0.0; rows.shocks()],
            law: vec![0.0; rows.shocks()],
            known: vec![None; rows.shocks()],
            scratch: Scratch::default(),
        }
    }

    #[inline]
    fn read(&mut self, pair: usize, values: &[f64]) {
        for (shock, outcome) in self.outcomes.iter_mut().enumerate() {
            *outcome = self.rows.reward(pair, shock) + self.rows.continuation(pair, shock, values);
        }
    }

    /// The exact worst case of a pair.
    #[inline]
    pub fn worst(&mut self, pair: usize, values: &[f64]) -> crate::ambiguity::Worst {
        self.read(pair, values);
        self.ball.of_pair(self.rows, pair).worst(&self.outcomes, &mut self.law, &mut self.scratch)
    }
}

/// The entry of a law at which its sum passes `level`, and how far into that entry the level lies.
#[inline]
fn invert(law: &[f64], level: f64) -> (usize, f64) {
    let (mut below, mut found) = (0.0, (0, level));
    for (index, &mass) in law.iter().enumerate() {
        found = select_unpredictable((below <= level) & (mass > 0.0), (index, level - below), found);
        below += mass;
    }
    found
}

#[inline]
fn level(bits: u64) -> f64 {
    (bits >> 11) as f64 / 2f64.powi(53)
}

impl Sampler for Shocks<'_> {
    /// A shock from the reference law, and one corner of the cell that it leads to.
    #[inline]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        let law = self.ball.of_pair(self.rows, pair).law();
        let (shock, rest) = invert(law, level(bits));
        let (successors, weights) = self.rows.entries(pair, shock);
        let next = successors[invert(weights, rest / law[shock]).0];
        Sample { reward: self.rows.reward(pair, shock), next, shock: shock as u32 }
    }

    #[inline]
    fn target(&mut self, pair: usize, sample: Sample, values: &[f64]) -> f64 {
        let ball = self.ball.of_pair(self.rows, pair);
        if ball.is_fixed() {
            return sample.reward + self.rows.continuation(pair, sample.shock as usize, values);
        }
        self.read(pair, values);
        ball.target(sample.shock as usize, &self.outcomes, &mut self.law, &mut self.scratch)
    }

    fn targets(&mut self, pair: usize, values: &[f64]) -> impl FnMut(u64) -> f64 {
        let law = self.ball.of_pair(self.rows, pair).law();
        self.known.fill(None);
        move |bits| {
            let shock = invert(law, level(bits)).0;
            self.known[shock].unwrap_or_else(|| {
                let sample = Sample { reward: self.rows.reward(pair, shock), next: 0, shock: shock as u32 };
                let target = self.target(pair, sample, values);
                *self.known[shock].insert(target)
            })
        }
    }
}
