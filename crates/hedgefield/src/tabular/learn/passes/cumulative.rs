//! Draws from many laws at once, one in each lane, by comparing random bits with their cumulative weights.
//!
//! A population's shocks are drawn so. An MDP with few successors shares the code, and learns about 1.5 times
//! as fast as with alias tables.

use fearless_simd::{Select, Simd, SimdBase, u32x16};

use crate::tabular::learn::random::BLOCK;

/// Blocks of laws. A block has as many levels as its longest law has entries.
#[derive(Default)]
pub(super) struct CumulativeTable {
    levels: Vec<Thresholds>,
    /// Where each block's levels end.
    ends: Vec<usize>,
}

/// In each lane, the result for random bits from a threshold upwards.
#[repr(align(64))]
struct Thresholds {
    thresholds: [u32; BLOCK],
    results: [u32; BLOCK],
}

impl CumulativeTable {
    /// `law` gives the results of each of `count` laws, with their weights. These are rounded to 2^-32.
    pub fn new<L: Iterator<Item = (u32, f64)>>(count: usize, law: impl Fn(usize) -> L) -> Self {
        let mut all = Self::default();
        let mut lanes: [Vec<(u32, u32)>; BLOCK] = Default::default();
        for first in (0..count).step_by(BLOCK) {
            for (lane, steps) in lanes.iter_mut().enumerate() {
                let (mut sum, mut below) = (0.0, 0);
                steps.clear();
                for (result, weight) in law((first + lane).min(count - 1)) {
                    sum += weight;
                    let above = ((sum * 2f64.powi(32) + 0.5) as u64).min(1 << 32);
                    steps.extend((above > below).then_some((below as u32, result)));
                    below = above;
                }
            }
            for level in 0..lanes.iter().map(Vec::len).max().unwrap_or(0) {
                let steps = lanes.each_ref().map(|steps| steps[level.min(steps.len() - 1)]);
                all.levels
                    .push(Thresholds { thresholds: steps.map(|at| at.0), results: steps.map(|at| at.1) });
            }
            all.ends.push(all.levels.len());
        }
        all
    }

    /// Writes `offset` plus a result for each of `bits`. After the last block of laws comes the first again.
    #[inline(always)]
    pub fn draw<S: Simd>(&self, simd: S, bits: &[[u32; BLOCK]], offset: u32, results: &mut [[u32; BLOCK]]) {
        let (mut block, mut start) = (0, 0);
        for (bits, results) in bits.iter().zip(results) {
            let (bits, end) = (u32x16::load_array_ref(simd, bits), self.ends[block]);
            let mut found = u32x16::load_array_ref(simd, &self.levels[start].results);
            for level in &self.levels[start + 1..end] {
                let reached = bits.simd_ge(u32x16::load_array_ref(simd, &level.thresholds));
                found = reached.select(u32x16::load_array_ref(simd, &level.results), found);
            }
            *results = *(found + offset);
            (block, start) = if block + 1 == self.ends.len() { (0, 0) } else { (block + 1, end) };
        }
    }
}
