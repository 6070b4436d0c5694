//! A pair's outcome under each shock value: its reward plus the discounted value of where it leads.

use fearless_simd::Simd;

use super::{Lanes, Stored};
use crate::tabular::table::Rows;

/// Three shock values that cover all of `count`, which is at most three.
fn three_of(count: usize) -> [usize; 3] {
    [0, count / 2, count - 1]
}

/// The table, and a copy that can be read without a branch if it has at most three shock values.
pub(super) struct Outcomes<'a> {
    pub rows: &'a Rows,
    pub discount: f64,
    /// For each pair, its rewards and first successors.
    heads: Vec<Triple>,
    /// For each pair, `depth` layers of discounted weights and successors, padded with weight 0.
    layers: Vec<Triple>,
    /// 0 if every shock value has one successor.
    depth: usize,
}

/// A number and a successor for each of the shock values [`three_of`].
#[derive(Clone, Copy)]
struct Triple {
    numbers: [f64; 3],
    successors: [u32; 3],
}

impl<'a> Outcomes<'a> {
    /// The copy is made only `for_corners`.
    pub fn new(rows: &'a Rows, discount: f64, for_corners: bool) -> Self {
        let (shocks, pairs) = (three_of(rows.shocks()), 0..if for_corners { rows.pair_count() } else { 0 });
        let weights = pairs.clone().flat_map(|pair| shocks.map(|shock| rows.entries(pair, shock).1));
        let depth = weights.filter(|weights| *weights != [1.0]).map(<[f64]>::len).max().unwrap_or(0);
        let layer = |pair, at: usize| Triple {
            numbers: shocks.map(|shock| rows.entries(pair, shock).1.get(at).map_or(0.0, |w| discount * w)),
            successors: shocks.map(|shock| rows.entries(pair, shock).0.get(at).copied().unwrap_or(0)),
        };
        let head = |pair| Triple { numbers: shocks.map(|shock| rows.reward(pair, shock)), ..layer(pair, 0) };
        let layers = (0..pairs.len() * depth).map(|at| layer(at / depth, at % depth)).collect();
        Self { rows, discount, heads: pairs.map(head).collect(), layers, depth }
    }

    /// The outcome under one shock value.
    #[inline(always)]
    pub fn one<S: Simd, V: Lanes<S>>(
        &self,
        simd: S,
        pair: usize,
        shock: usize,
        values: &[impl Stored<S, V>],
    ) -> V {
        let (successors, weights) = self.rows.entries(pair, shock);
        let mut sum = V::splat(simd, self.rows.reward(pair, shock));
        for (&successor, &weight) in successors.iter().zip(weights) {
            sum += read(simd, values, successor) * (self.discount * weight);
        }
        sum
    }

    /// The quicker reader, if the table allows it.
    pub fn single(&self) -> Option<Single<'_>> {
        (self.depth == 0).then_some(Single { heads: &self.heads, discount: self.discount })
    }

    pub fn spread(&self) -> Spread<'_> {
        Spread { heads: &self.heads, layers: &self.layers, depth: self.depth }
    }
}

#[inline(always)]
fn read<S: Simd, V: Lanes<S>>(simd: S, values: &[impl Stored<S, V>], state: u32) -> V {
    values[state as usize].simd_into(simd)
}

/// Reads the outcomes under the shock values [`three_of`].
pub(super) trait Three: Copy {
    fn three<S: Simd, V: Lanes<S>>(self, simd: S, pair: usize, values: &[impl Stored<S, V>]) -> [V; 3];
}

/// One successor for each shock value.
#[derive(Clone, Copy)]
pub(super) struct Single<'a> {
    heads: &'a [Triple],
    discount: f64,
}

impl Three for Single<'_> {
    #[inline(always)]
    fn three<S: Simd, V: Lanes<S>>(self, simd: S, pair: usize, values: &[impl Stored<S, V>]) -> [V; 3] {
        let Triple { numbers: rewards, successors: [a, b, c] } = self.heads[pair];
        [
            read(simd, values, a).mul_add_precise(self.discount, rewards[0]),
            read(simd, values, b).mul_add_precise(self.discount, rewards[1]),
            read(simd, values, c).mul_add_precise(self.discount, rewards[2]),
        ]
    }
}

/// Several weighted successors for each shock value.
#[derive(Clone, Copy)]
pub(super) struct Spread<'a> {
    heads: &'a [Triple],
    layers: &'a [Triple],
    depth: usize,
}

impl Three for Spread<'_> {
    #[inline(always)]
    fn three<S: Simd, V: Lanes<S>>(self, simd: S, pair: usize, values: &[impl Stored<S, V>]) -> [V; 3] {
        let [a, b, c] = self.heads[pair].numbers;
        let mut sums = [V::splat(simd, a), V::splat(simd, b), V::splat(simd, c)];
        for Triple { numbers: weights, successors } in &self.layers[pair * self.depth..][..self.depth] {
            for shock in 0..3 {
                sums[shock] =
                    read(simd, values, successors[shock]).mul_add_precise(weights[shock], sums[shock]);
            }
        }
        sums
    }
}
