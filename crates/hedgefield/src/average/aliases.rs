//! Walker's alias tables for every pair of an ordinary MDP: any draw takes one look-up.

use std::ops::Range;

use super::sampler::{Sample, Sampler, pick};
use crate::table::Rows;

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
        for pair in 0..rows.pair_count() {
            let (first, (successors, weights)) = (all.columns.len(), rows.entries(pair, 0));
            all.rows.push(Row { first, width: weights.len(), reward: rows.reward(pair, 0) });
            for (entry, (kept, alias)) in split(weights).into_iter().enumerate() {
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

/// For each entry of a law, the share of its column that it keeps, and the entry that takes the rest.
fn split(weights: &[f64]) -> Vec<(f64, usize)> {
    let mut columns: Vec<_> = weights.iter().map(|weight| weight * weights.len() as f64).zip(0..).collect();
    let (mut short, mut tall): (Vec<_>, Vec<_>) = (0..weights.len()).partition(|&at| columns[at].0 < 1.0);
    while let (Some(taker), Some(&giver)) = (short.pop(), tall.last()) {
        columns[taker].1 = giver;
        columns[giver].0 -= 1.0 - columns[taker].0;
        if columns[giver].0 < 1.0 {
            short.extend(tall.pop());
        }
    }
    columns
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
        let reward = self.rewards.get(row.first + offset).map_or(row.reward, |both| both[side]);
        Sample { reward, next: column.successors[side], shock: 0 }
    }
}

/// A joint table is made only if it has at most so many columns, and so stays in a core's cache.
const JOINT_COLUMNS: usize = 1 << 16;

/// For each state, one alias table over its actions and their successors together. A random walk waits on
/// each look-up before it can start the next, and this leaves it one a step in place of three.
pub(super) struct Joint {
    /// Every state has so many columns, a power of 2.
    width: usize,
    /// A threshold, and two outcomes: a pair in the high half, its successor in the low.
    columns: Vec<(u32, [u32; 2])>,
    rewards: Vec<[f64; 2]>,
}

impl Joint {
    pub fn new(rows: &Rows, own_rewards: &[f64]) -> Option<Self> {
        let entries = |state| rows.pairs(state).map(|pair| rows.entries(pair, 0).0.len()).sum::<usize>();
        let width = (0..rows.states()).map(entries).max()?.next_power_of_two();
        if width * rows.states() > JOINT_COLUMNS {
            return None;
        }
        let mut all = Self { width, columns: Vec::new(), rewards: Vec::new() };
        let mut own = own_rewards.iter().copied();
        for state in 0..rows.states() {
            let (mut weights, mut outcomes) = (Vec::new(), Vec::new());
            for pair in rows.pairs(state) {
                let (successors, law) = rows.entries(pair, 0);
                weights.extend(law.iter().map(|weight| weight / rows.pairs(state).len() as f64));
                outcomes.extend(successors.iter().map(|to| ((pair as u32) << 16 | to, own.next())));
            }
            weights.resize(width, 0.0);
            outcomes.resize(width, outcomes[0]);
            for (column, (kept, alias)) in split(&weights).into_iter().enumerate() {
                let threshold = (threshold(kept) >> 32) as u32;
                let [(first, first_reward), (second, second_reward)] = [outcomes[column], outcomes[alias]];
                all.columns.push((threshold, [first, second]));
                all.rewards.extend(first_reward.zip(second_reward).map(<[f64; 2]>::from));
            }
        }
        Some(all)
    }

    pub fn sampler<'a>(&'a self, aliases: &'a Aliases) -> Walker<'a> {
        Walker { pairs: aliases.sampler(), width: self.width, columns: &self.columns, rewards: &self.rewards }
    }
}

fn threshold(share: f64) -> u64 {
    (share * 2f64.powi(64)) as u64
}

/// [`Successors`], with a joint table for random actions.
#[derive(Clone, Copy)]
pub(super) struct Walker<'a> {
    pairs: Successors<'a>,
    width: usize,
    columns: &'a [(u32, [u32; 2])],
    rewards: &'a [[f64; 2]],
}

impl Sampler for Walker<'_> {
    #[inline(always)]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        self.pairs.sample(pair, bits)
    }

    #[inline(always)]
    fn sample_any(&mut self, state: usize, _: impl Fn() -> Range<usize>, bits: u64) -> (usize, Sample) {
        let (column, bits) = (state * self.width + (bits as usize & (self.width - 1)), (bits >> 32) as u32);
        let threshold = self.columns[column].0;
        let outcome = self.columns[column].1[usize::from(bits >= threshold)];
        let pair = (outcome >> 16) as usize;
        let reward = match self.rewards {
            [] => self.pairs.rows[pair].reward,
            own => own[column][usize::from(bits >= threshold)],
        };
        (pair, Sample { reward, next: outcome & 0xffff, shock: 0 })
    }
}
