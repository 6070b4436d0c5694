//! Walker's alias tables for every pair of an ordinary MDP: any draw takes one look-up.

use std::hint::black_box;

use super::random::pick;
use super::sampler::{Sample, Sampler};
use crate::tabular::table::Rows;

pub(crate) struct Aliases {
    rows: Vec<AliasRow>,
    columns: Vec<AliasColumn>,
    /// Beside each column, its two successors' own rewards, if there are such.
    rewards: Vec<[f64; 2]>,
}

struct AliasRow {
    first: usize,
    width: usize,
    reward: f64,
}

/// An even share of a law, split between two successors.
struct AliasColumn {
    threshold: u64,
    successors: [u32; 2],
}

impl Aliases {
    pub fn new(rows: &Rows, own_rewards: &[f64]) -> Self {
        let mut all = Self { rows: Vec::new(), columns: Vec::new(), rewards: Vec::new() };
        let mut splitter = Splitter::default();
        for pair in 0..rows.pair_count() {
            let (first, (successors, weights)) = (all.columns.len(), rows.entries(pair, 0));
            all.rows.push(AliasRow { first, width: weights.len(), reward: rows.reward(pair, 0) });
            for (entry, &(kept, alias)) in splitter.split(weights).iter().enumerate() {
                let threshold = (kept * 2f64.powi(64)) as u64;
                all.columns
                    .push(AliasColumn { threshold, successors: [successors[entry], successors[alias]] });
                if !own_rewards.is_empty() {
                    all.rewards.push([own_rewards[first + entry], own_rewards[first + alias]]);
                }
            }
        }
        all
    }

    /// A successor of `pair`, and its reward. `bits` are random.
    #[inline(always)]
    pub fn draw(&self, pair: usize, bits: u64) -> (u32, f64) {
        let row = &self.rows[pair];
        let (offset, bits) = pick(bits, row.width);
        let column = &self.columns[row.first + offset];
        let side = usize::from(bits >= column.threshold);
        // Both are fetched before the side is known, so that a large table is waited for once.
        let reward = self.rewards.get(row.first + offset).map_or(row.reward, |&both| black_box(both)[side]);
        (column.successors[side], reward)
    }
}

impl Sampler for &Aliases {
    #[inline(always)]
    fn sample(&mut self, pair: usize, bits: u64) -> Sample {
        let (next, reward) = self.draw(pair, bits);
        Sample { reward, next, shock: 0 }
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
