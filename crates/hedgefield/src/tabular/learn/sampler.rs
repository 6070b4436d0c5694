//! Where transitions come from: all that a learner sees of a model.

use std::ops::Range;
use std::sync::LazyLock;

use super::aliases::Aliases;
use super::random::pick;
use crate::ambiguity::{Balls, Scratch};
use crate::population::Criterion;
use crate::runtime::sampling::invert;
use crate::tabular::table::{MdpRows, Nature, Rows};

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
    /// Present for an ordinary MDP, whose successors are sampled. A population's shock is sampled instead, and its
    /// successors interpolate one population.
    pub mdp: Option<MdpRows<'a>>,
}

impl<'a> Source<'a> {
    /// An ordinary MDP, whose one shock value leaves its ball nothing to choose.
    pub fn of_mdp(table: MdpRows<'a>) -> Self {
        static CERTAIN: LazyLock<Balls> = LazyLock::new(|| Balls::fixed(&[1.0]));
        Self { rows: table.rows, ball: &CERTAIN, mdp: Some(table) }
    }

    fn own_rewards(&self) -> &[f64] {
        self.mdp.map_or(&[], |table| table.own_rewards)
    }

    /// What picks the laws of an MDP that has sets around its rows.
    fn nature(&self) -> Option<Nature<'a>> {
        self.mdp.filter(|table| table.sets.is_some()).map(Nature::new)
    }

    /// The least and greatest reward that a sample can have.
    pub fn rewards(&self) -> [f64; 2] {
        let own = self.own_rewards().iter().copied();
        extremes((0..self.rows.pair_count()).flat_map(|pair| self.pair_rewards(pair)).chain(own))
    }

    /// The most by which two samples of one pair can differ in reward.
    pub fn reward_spread(&self) -> f64 {
        let mut own = self.own_rewards().iter().copied();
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
        let mut later: Vec<f64> = values.iter().map(|value| criterion.discount() * value).collect();
        if criterion.horizon().is_some() {
            later.drain(..states);
            later.extend(
                self.mdp
                    .iter()
                    .flat_map(|table| table.final_values)
                    .map(|value| criterion.discount() * value),
            );
            later.resize(values.len(), 0.0);
        }
        let (mut shocks, pairs) = (ShockSampler::new(self), self.rows.pair_count());
        let cases = later.chunks(states).flat_map(|later| (0..pairs).map(move |pair| (pair, later)));
        cases.map(|(pair, later)| shocks.worst(pair, later).mean).collect()
    }

    /// The Markov chain of taking one pair in each state, under the worst law for `values`.
    pub fn chain(&self, pairs: &[usize], values: &[f64]) -> Rows {
        let (mut shocks, mut chain) = (ShockSampler::new(self), Rows::new(1));
        for &pair in pairs {
            shocks.worst(pair, values);
            for (shock, chance) in shocks.law.iter().enumerate() {
                let (successors, weights) = self.rows.entries(pair, shock);
                let weights = shocks.nature.as_ref().map_or(weights, |nature| &nature.law);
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

/// The sup-norm distance, which is NaN if any entry is.
pub(crate) fn distance(left: &[f64], right: &[f64]) -> f64 {
    // The bits of a size order as it does, and a NaN comes last.
    let gaps = left.iter().zip(right).map(|(left, right)| (left - right).abs().to_bits());
    f64::from_bits(gaps.max().unwrap_or(0))
}

/// The place of the first of the highest values.
pub(crate) fn first_highest(values: impl IntoIterator<Item = f64>) -> usize {
    let keep = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), keep).0
}

/// Samples the shock `e` from the reference law. With `o` the outcome under each shock value and `λ` the
/// dual's maximiser, the target `min_j (o_j + λ c(e, j)) - λ budget` has the worst case as its mean.
#[derive(Clone)]
pub(crate) struct ShockSampler<'a> {
    rows: &'a Rows,
    ball: &'a Balls,
    outcomes: Vec<f64>,
    law: Vec<f64>,
    scratch: Scratch,
    nature: Option<Nature<'a>>,
}

impl<'a> ShockSampler<'a> {
    pub fn new(source @ &Source { rows, ball, .. }: &Source<'a>) -> Self {
        Self {
            rows,
            ball,
            outcomes: vec![0.0; rows.shocks()],
            law: vec![0.0; rows.shocks()],
            scratch: Scratch::default(),
            nature: source.nature(),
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
        match &mut self.nature {
            Some(nature) => self.outcomes[0] = nature.back_up(pair, 1.0, values),
            None => self.read(pair, values),
        }
        self.rows.ball(self.ball, pair).worst(&self.outcomes, &mut self.law, &mut self.scratch)
    }

    /// A shock from the reference law, and a fresh level from 0 to 1.
    #[inline]
    fn draw(&self, pair: usize, bits: u64) -> (usize, f64) {
        let law = self.rows.ball(self.ball, pair).law();
        let (shock, rest) = invert(law.iter().copied(), (bits >> 11) as f64 / 2f64.powi(53));
        (shock, rest / law[shock])
    }

    /// A shock, and one corner of the cell that it leads to.
    fn sample(&self, pair: usize, bits: u64) -> Sample {
        let (shock, level) = self.draw(pair, bits);
        let (successors, weights) = self.rows.entries(pair, shock);
        let next = successors[invert(weights.iter().copied(), level).0];
        Sample { reward: self.rows.reward(pair, shock), next, shock: shock as u32 }
    }

    fn target(&mut self, pair: usize, shock: usize, values: &[f64]) -> f64 {
        let ball = self.rows.ball(self.ball, pair);
        if ball.is_fixed() {
            return self.rows.reward(pair, shock) + self.rows.continuation(pair, shock, values);
        }
        self.read(pair, values);
        ball.target(shock, &self.outcomes, &mut self.law, &mut self.scratch)
    }
}

/// The sampler of either kind of table.
#[derive(Clone)]
pub(crate) enum TableSampler<'a> {
    /// An ordinary MDP's.
    Successors(&'a Aliases),
    /// An ordinary MDP's with sets around its rows, or with final values.
    Corrected(&'a Aliases, Box<Nature<'a>>),
    /// A population's.
    Shocks(Box<ShockSampler<'a>>),
}

impl<'a> TableSampler<'a> {
    /// An ordinary MDP comes with its alias tables.
    pub fn new(source: &Source<'a>, aliases: Option<&'a Aliases>) -> Self {
        let rich = source.mdp.filter(|table| table.sets.is_some() || !table.final_values.is_empty());
        match (aliases, rich) {
            (Some(aliases), Some(table)) => Self::Corrected(aliases, Nature::new(table).into()),
            (Some(aliases), None) => Self::Successors(aliases),
            (None, _) => Self::Shocks(Box::new(ShockSampler::new(source))),
        }
    }

    /// What each state is worth after the last step of a horizon. Empty for 0.
    pub fn final_values(&self) -> &[f64] {
        if let Self::Corrected(_, nature) = self { nature.table.final_values } else { &[] }
    }

    /// Samples one of `pairs`, picked at random.
    #[inline(always)]
    pub fn sample_any(&mut self, pairs: Range<usize>, bits: u64) -> (usize, Sample) {
        let (action, bits) = pick(bits, pairs.len());
        (pairs.start + action, self.sample(pairs.start + action, bits))
    }
}

impl Sampler for TableSampler<'_> {
    #[inline(always)]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        match self {
            Self::Successors(aliases) | Self::Corrected(aliases, _) => {
                let (next, reward) = aliases.draw(pair, bits);
                Sample { reward, next, shock: 0 }
            }
            Self::Shocks(shocks) => shocks.sample(pair, bits),
        }
    }

    #[inline(always)]
    fn target(&mut self, pair: usize, sample: Sample, values: &[f64]) -> f64 {
        match self {
            Self::Successors(_) => sample.reward + values[sample.next as usize],
            Self::Corrected(_, nature) => {
                sample.reward + values[sample.next as usize] + correct(nature, pair, values)
            }
            Self::Shocks(shocks) => shocks.target(pair, sample.shock as usize, values),
        }
    }

    /// A shock value's target is the same each time, so it is found once.
    #[inline(always)]
    fn targets(&mut self, pair: usize, values: &[f64]) -> impl FnMut(u64) -> f64 {
        let mut known = vec![None; if let Self::Shocks(shocks) = self { shocks.law.len() } else { 0 }];
        let correction =
            if let Self::Corrected(_, nature) = self { correct(nature, pair, values) } else { 0.0 };
        move |bits| match self {
            Self::Successors(aliases) | Self::Corrected(aliases, _) => {
                let (next, reward) = aliases.draw(pair, bits);
                reward + values[next as usize] + correction
            }
            Self::Shocks(shocks) => {
                let shock = shocks.draw(pair, bits).0;
                *known[shock].get_or_insert_with(|| shocks.target(pair, shock, values))
            }
        }
    }
}

/// [`Nature::correction`], kept out of the loops that seldom need it.
#[inline(never)]
fn correct(nature: &mut Nature, pair: usize, values: &[f64]) -> f64 {
    nature.correction(pair, 1.0, values)
}
