//! A pair's outcome under each shock value: its reward plus the discounted value of where it leads.

use fearless_simd::Simd;

use super::Lanes;
use crate::table::Rows;

/// The table, as the learner reads it.
pub(super) struct Outcomes<'a> {
    rows: &'a Rows,
    /// A tighter copy, if there are at most three shock values and each has one successor.
    triples: Option<Vec<Triple>>,
}

#[derive(Clone, Copy)]
struct Triple {
    rewards: [f64; 3],
    successors: [u32; 3],
}

/// Three shock values that cover all of `count`, which is at most three.
#[inline(always)]
pub(super) fn three_of(count: usize) -> [usize; 3] {
    [0, count / 2, count - 1]
}

impl<'a> Outcomes<'a> {
    pub fn new(rows: &'a Rows) -> Self {
        let shocks = three_of(rows.shocks());
        let triple = |pair| {
            let entries = shocks.map(|shock| rows.entries(pair, shock));
            entries.iter().all(|(_, weights)| *weights == [1.0]).then(|| Triple {
                rewards: shocks.map(|shock| rows.reward(pair, shock)),
                successors: entries.map(|(successors, _)| successors[0]),
            })
        };
        let triples = if rows.shocks() <= 3 { (0..rows.pair_count()).map(triple).collect() } else { None };
        Self { rows, triples }
    }

    /// The outcome under one shock value. `onward` holds each state's discounted value.
    #[inline(always)]
    pub fn one<S: Simd, V: Lanes<S>>(&self, simd: S, pair: usize, shock: usize, onward: &[V]) -> V {
        let (successors, weights) = self.rows.entries(pair, shock);
        let mut sum = V::splat(simd, self.rows.reward(pair, shock));
        for (&successor, &weight) in successors.iter().zip(weights) {
            sum += onward[successor as usize] * weight;
        }
        sum
    }

    /// The outcomes under the shock values [`three_of`].
    #[inline(always)]
    pub fn three<S: Simd, V: Lanes<S>>(&self, simd: S, pair: usize, onward: &[V]) -> [V; 3] {
        if let Some(triples) = &self.triples {
            let Triple { rewards, successors: [a, b, c] } = triples[pair];
            [
                onward[a as usize] + rewards[0],
                onward[b as usize] + rewards[1],
                onward[c as usize] + rewards[2],
            ]
        } else {
            let [a, b, c] = three_of(self.rows.shocks());
            [
                self.one(simd, pair, a, onward),
                self.one(simd, pair, b, onward),
                self.one(simd, pair, c, onward),
            ]
        }
    }
}
