//! Walker's alias tables for every pair of an ordinary MDP: any draw takes one look-up.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::{Sample, Sampler, pick};
use crate::tabular::table::Rows;

pub(crate) struct Aliases {
    rows: Vec<Row>,
    columns: Vec<Column>,
    /// Beside each column, its two successors' own rewards, if there are such.
    rewards: Vec<[f64; 2]>,
}

struct Row {
    first: usize,
    width: usize,
    reward: f64,
}

/// An even share of a law, split between two successors.
struct Column {
    threshold: u64,
    successors: [u32; 2],
}

impl Aliases {
    pub fn new(rows: &Rows, own_rewards: &[f64]) -> Self {
        let mut all = Self { rows: Vec::new(), columns: Vec::new(), rewards: Vec::new() };
        let mut splitter = Splitter::default();
        for pair in 0..rows.pair_count() {
            let (first, (successors, weights)) = (all.columns.len(), rows.entries(pair, 0));
            all.rows.push(Row { first, width: weights.len(), reward: rows.reward(pair, 0) });
            for (entry, &(kept, alias)) in splitter.split(weights).iter().enumerate() {
                let threshold = threshold(kept);
                all.columns.push(Column { threshold, successors: [successors[entry], successors[alias]] });
                if !own_rewards.is_empty() {
                    all.rewards.push([own_rewards[first + entry], own_rewards[first + alias]]);
                }
            }
        }
        all
    }

    pub fn sampler(&self) -> Successors<'_> {
        Successors { rows: &self.rows, columns: &self.columns, rewards: &self.rewards }
    }
}

#[derive(Default)]
struct Splitter {
    columns: Vec<(f64, usize)>,
    short: Vec<usize>,
    tall: Vec<usize>,
}

impl Splitter {
    /// For each entry of a law, the share of its column that it keeps, and the entry that takes the rest.
    fn split(&mut self, weights: &[f64]) -> &[(f64, usize)] {
        let Self { columns, short, tall } = self;
        columns.clear();
        short.clear();
        tall.clear();
        columns.extend(weights.iter().map(|weight| weight * weights.len() as f64).zip(0..));
        columns.iter().for_each(|&(share, at)| if share < 1.0 { short.push(at) } else { tall.push(at) });
        while let (Some(taker), Some(&giver)) = (short.pop(), tall.last()) {
            columns[taker].1 = giver;
            columns[giver].0 -= 1.0 - columns[taker].0;
            if columns[giver].0 < 1.0 {
                short.extend(tall.pop());
            }
        }
        columns
    }
}

/// The tables as slices, which a loop keeps in registers.
#[derive(Clone, Copy)]
pub(crate) struct Successors<'a> {
    rows: &'a [Row],
    columns: &'a [Column],
    rewards: &'a [[f64; 2]],
}

impl Sampler for Successors<'_> {
    #[inline(always)]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        let row = &self.rows[pair];
        let (offset, bits) = pick(bits, row.width);
        let column = &self.columns[row.first + offset];
        let side = usize::from(bits >= column.threshold);
        // Both are fetched before the side is known, so that a large table is waited for once.
        let reward = self.rewards.get(row.first + offset).map_or(row.reward, |&both| black_box(both)[side]);
        Sample { reward, next: column.successors[side], shock: 0 }
    }
}

/// A joint table is made only if it has fewer columns than this, and so stays in a core's cache.
const JOINT_COLUMNS: usize = 1 << 16;

/// For each state, one alias table over its actions and their successors together. A random walk waits on
/// each look-up before it can start the next, and this leaves it one a step in place of three.
pub(crate) struct Joint {
    /// Every state has so many columns. They are stored column by column, so the state is added last.
    width: usize,
    states: usize,
    columns: Vec<JointColumn>,
    /// A pair and a reward, for each pair or, if successors have their own rewards, for each entry.
    payoffs: Vec<(usize, f64)>,
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct JointColumn {
    threshold: u32,
    /// Two of them, the first in the low half, each a payoff above a successor. One load fetches both, before
    /// it is known which is wanted.
    outcomes: u64,
}

impl Joint {
    pub fn new(rows: &Rows, own_rewards: &[f64]) -> Option<Self> {
        let entries = |state| rows.pairs(state).map(|pair| rows.entries(pair, 0).0.len()).sum::<usize>();
        let (states, width) = (rows.states(), (0..rows.states()).map(entries).max()?);
        let size = Some(width * states).filter(|size| *size < JOINT_COLUMNS)?;
        let (mut columns, mut payoffs) = (vec![JointColumn::default(); size], Vec::new());
        let (mut own, mut splitter) = (own_rewards.iter().copied(), Splitter::default());
        for state in 0..states {
            let (mut weights, mut outcomes) = (Vec::new(), Vec::new());
            for pair in rows.pairs(state) {
                let (successors, law) = rows.entries(pair, 0);
                weights.extend(law.iter().map(|weight| weight / rows.pairs(state).len() as f64));
                payoffs.extend(own_rewards.is_empty().then(|| (pair, rows.reward(pair, 0))));
                for &to in successors {
                    payoffs.extend(own.next().map(|reward| (pair, reward)));
                    outcomes.push((payoffs.len() as u64 - 1) << 16 | u64::from(to));
                }
            }
            weights.resize(width, 0.0);
            outcomes.resize(width, outcomes[0]);
            for (column, &(kept, alias)) in splitter.split(&weights).iter().enumerate() {
                columns[column * states + state] = JointColumn {
                    threshold: (threshold(kept) >> 32) as u32,
                    outcomes: outcomes[alias] << 32 | outcomes[column],
                };
            }
        }
        Some(Self { width, states, columns, payoffs })
    }

    pub fn sampler<'a>(&'a self, aliases: &'a Aliases) -> Walker<'a> {
        let Self { width, states, ref columns, ref payoffs } = *self;
        Walker { by_pair: aliases.sampler(), width, states, columns, payoffs }
    }
}

fn threshold(share: f64) -> u64 {
    (share * 2f64.powi(64)) as u64
}

/// [`Successors`], with a joint table for random actions.
#[derive(Clone, Copy)]
pub(crate) struct Walker<'a> {
    by_pair: Successors<'a>,
    width: usize,
    states: usize,
    columns: &'a [JointColumn],
    payoffs: &'a [(usize, f64)],
}

impl Sampler for Walker<'_> {
    #[inline(always)]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        self.by_pair.sample(pair, bits)
    }

    #[inline(always)]
    fn sample_any(&mut self, state: usize, _: impl Fn() -> Range<usize>, bits: u64) -> (usize, Sample) {
        let first = (((bits >> 32) * self.width as u64) >> 32) as usize * self.states;
        let JointColumn { threshold, outcomes } = self.columns[first + state];
        let outcome =
            select_unpredictable(bits as u32 >= threshold, (outcomes >> 32) as u32, outcomes as u32);
        let (pair, reward) = self.payoffs[(outcome >> 16) as usize];
        (pair, Sample { reward, next: outcome & 0xffff, shock: 0 })
    }
}
