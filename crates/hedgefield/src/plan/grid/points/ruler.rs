//! Finds the cells of a fitted axis for a group of cases, by counting the knots at or below each.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::runtime::lanes::LANES;

/// So many knots are quicker to pass one by one.
const FEW: usize = 24;

/// The knots as a search tree whose nodes are compared in one step.
pub(super) struct Ruler {
    knots: Vec<f64>,
    /// From the root down, each level's nodes. The lowest has the inner knots, and each other one has the
    /// last number in each node below it.
    levels: Vec<Vec<[f64; LANES]>>,
}

impl Ruler {
    pub fn new(knots: &[f64]) -> Self {
        let mut numbers = knots.get(1..knots.len().saturating_sub(1)).unwrap_or_default().to_vec();
        let mut levels = Vec::new();
        while levels.is_empty() || numbers.len() > 1 {
            // Each level ends above every fraction, so that no search runs off it.
            numbers.retain(|number| number.is_finite());
            numbers.resize((numbers.len() + 1).next_multiple_of(LANES), f64::INFINITY);
            let nodes = numbers.as_chunks::<LANES>().0.to_vec();
            numbers = nodes.iter().map(|node| node[LANES - 1]).collect();
            levels.insert(0, nodes);
        }
        Self { knots: knots.to_vec(), levels }
    }

    /// The cell that holds each fraction, with its lower and its upper knot.
    #[inline(always)]
    pub fn cells<S: Simd>(&self, simd: S, fractions: f64x8<S>) -> [f64x8<S>; 3] {
        if self.knots.len() <= FEW {
            let zero = f64x8::splat(simd, 0.0);
            let (mut cell, mut low, mut high) = (zero, zero, zero + self.knots[1]);
            for ends in self.knots[1..].windows(2) {
                let passed = fractions.simd_ge(ends[0]);
                cell = passed.select(cell + 1.0, cell);
                low = passed.select(f64x8::splat(simd, ends[0]), low);
                high = passed.select(f64x8::splat(simd, ends[1]), high);
            }
            return [cell, low, high];
        }
        let (fractions, mut cells) = (fractions.to_array(), [0; LANES]);
        for nodes in &self.levels {
            for (cell, &fraction) in cells.iter_mut().zip(&fractions) {
                let passed = f64x8::load_array_ref(simd, &nodes[*cell]).simd_le(fraction);
                *cell = *cell * LANES + passed.to_bitmask().count_ones() as usize;
            }
        }
        let mut found = [[0.0; LANES]; 3];
        for (lane, &cell) in cells.iter().enumerate() {
            let ends = &self.knots[cell..][..2];
            (found[0][lane], found[1][lane], found[2][lane]) = (cell as i32 as f64, ends[0], ends[1]);
        }
        [
            f64x8::load_array(simd, found[0]),
            f64x8::load_array(simd, found[1]),
            f64x8::load_array(simd, found[2]),
        ]
    }
}
