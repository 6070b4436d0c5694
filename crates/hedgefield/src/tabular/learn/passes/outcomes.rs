//! A pair's outcome under each shock value: its reward plus the discounted value of where it leads.

use std::borrow::Cow;

use crate::runtime::lanes::Number;
use crate::tabular::table::Rows;

/// The table, and a copy that can be read without a mispredicted branch if it has at most three shock values.
/// With a loop of its own, the copy makes learning 1.8 times as fast, with one successor or with several.
pub(super) struct Outcomes<'a> {
    pub rows: Cow<'a, Rows>,
    pub discount: f64,
    /// For each pair, its rewards and first successors.
    heads: Vec<Triple>,
    /// For each pair, `depth` layers of discounted weights and successors, padded with weight 0.
    layers: Vec<Triple>,
    /// 0 if every shock value has one successor.
    pub depth: usize,
}

/// A number and a successor for each of the shock values [`three_of`].
#[derive(Clone, Copy)]
struct Triple {
    numbers: [f64; 3],
    successors: [u32; 3],
}

/// The first, the middle and the last of so many shock values.
pub(super) fn three_of(shocks: usize) -> [usize; 3] {
    [0, shocks / 2, shocks - 1]
}

impl<'a> Outcomes<'a> {
    /// The copy is made only `for_hinges`.
    pub fn new(rows: Cow<'a, Rows>, discount: f64, for_hinges: bool) -> Self {
        let shocks = three_of(rows.shocks());
        let pairs = 0..if for_hinges { rows.pair_count() } else { 0 };
        let weights = pairs.clone().flat_map(|pair| shocks.map(|shock| rows.entries(pair, shock).1));
        let depth = weights.filter(|weights| *weights != [1.0]).map(<[f64]>::len).max().unwrap_or(0);
        let layer = |pair, at: usize| Triple {
            numbers: shocks.map(|shock| rows.entries(pair, shock).1.get(at).map_or(0.0, |w| discount * w)),
            successors: shocks.map(|shock| rows.entries(pair, shock).0.get(at).copied().unwrap_or(0)),
        };
        let head = |pair| Triple { numbers: shocks.map(|shock| rows.reward(pair, shock)), ..layer(pair, 0) };
        let layers = (0..pairs.len() * depth).map(|at| layer(at / depth, at % depth)).collect();
        Self { heads: pairs.map(head).collect(), rows, discount, layers, depth }
    }

    /// The outcome under one shock value.
    #[inline(always)]
    pub fn read<T: Number>(&self, pair: usize, shock: usize, values: &[T]) -> T {
        let (successors, weights) = self.rows.entries(pair, shock);
        let mut sum = values[0].filled(self.rows.reward(pair, shock));
        for (&successor, &weight) in successors.iter().zip(weights) {
            sum = values[successor as usize].times_plus(self.discount * weight, sum);
        }
        sum
    }

    /// The copy of so many pairs.
    #[inline(always)]
    pub fn triples(&self, pairs: usize) -> Triples<'_> {
        Triples {
            heads: &self.heads[..pairs],
            layers: &self.layers,
            depth: self.depth,
            discount: self.discount,
        }
    }
}

/// The copy as slices, which a loop keeps in registers.
#[derive(Clone, Copy)]
pub(super) struct Triples<'a> {
    heads: &'a [Triple],
    layers: &'a [Triple],
    depth: usize,
    discount: f64,
}

impl Triples<'_> {
    /// The outcomes under the shock values [`three_of`]. The copy is `LAYERED` unless its depth is 0.
    #[inline(always)]
    pub fn read<T: Number, const LAYERED: bool>(self, pair: usize, values: &[T]) -> [T; 3] {
        let Triple { numbers: rewards, successors: [a, b, c] } = &self.heads[pair];
        if !LAYERED {
            let (a, b, c) = (values[*a as usize], values[*b as usize], values[*c as usize]);
            return [
                a.times_plus(self.discount, a.filled(rewards[0])),
                b.times_plus(self.discount, b.filled(rewards[1])),
                c.times_plus(self.discount, c.filled(rewards[2])),
            ];
        }
        let like = values[0];
        let mut sums = [like.filled(rewards[0]), like.filled(rewards[1]), like.filled(rewards[2])];
        for Triple { numbers: weights, successors } in &self.layers[pair * self.depth..][..self.depth] {
            for shock in 0..3 {
                sums[shock] = values[successors[shock] as usize].times_plus(weights[shock], sums[shock]);
            }
        }
        sums
    }
}
