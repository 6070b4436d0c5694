//! The even grid: every population whose shares are multiples of 1 / resolution.
//!
//! Points are numbered by their counts, lexicographically. The points after one are a sum of binomials in
//! its cumulative counts, so placing a population never searches the grid.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::Policies;
use super::nearest::Geometry;
use super::simplex::{Crossing, FIRST_POINT, triangulate};
use super::{Grid, Layout, Stencils};
use crate::options::Projection;
use crate::population::Space;
use crate::runtime::lanes::{load, with_scratch};
use crate::tabular::table::Vertices;

pub(crate) struct Lattice {
    resolution: u64,
    states: usize,
    points: usize,
    /// [`later_points`], for each state but the last and each number of agents left.
    later: Vec<Vec<u32>>,
    nearest: Option<Geometry>,
}

impl Lattice {
    /// The caller has checked that the points can be numbered in 32 bits.
    pub fn new(states: &Space, resolution: u64, projection: Projection) -> Self {
        let count = states.count();
        let running = |fewer: &Vec<u32>| {
            let mut sums = fewer.clone();
            (1..sums.len()).for_each(|left| sums[left] += sums[left - 1]);
            sums
        };
        let mut later: Vec<Vec<u32>> = Vec::new();
        for _ in 1..count {
            later.push(later.last().map_or_else(|| (0..=resolution as u32).collect(), running));
        }
        later.reverse();
        let nearest = (projection == Projection::Nearest).then(|| Geometry::new(states));
        Self { resolution, states: count, points: compositions(resolution, count) as usize, later, nearest }
    }

    fn counts(&self, point: usize) -> Vec<u64> {
        let mut counts = Vec::with_capacity(self.states);
        let (mut agents, mut after) = (self.resolution, (self.points - 1 - point) as u32);
        for later in &self.later {
            let left = later.partition_point(|&points| points <= after) - 1;
            counts.push(agents - left as u64);
            (agents, after) = (left as u64, after - later[left]);
        }
        counts.push(agents);
        counts
    }

    #[inline(always)]
    fn last_point<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::splat(simd, FIRST_POINT + (self.points - 1) as f64)
    }

    /// `scratch` has two vectors for each state.
    #[inline(always)]
    fn round<S: Simd>(
        &self,
        simd: S,
        nearest: &Geometry,
        columns: &[f64],
        scratch: &mut [[f64x8<S>; 2]],
        stencils: &mut Stencils,
    ) {
        let (states, scale) = (scratch.len(), self.resolution as f64);
        let cases = columns.len() / states;
        for (first, corners) in stencils.groups(cases, 1) {
            for (state, [share, _]) in scratch.iter_mut().enumerate() {
                *share = load(simd, &columns[state * cases..][..cases], first).max(0.0);
            }
            nearest.round(simd, scratch, cases - first, scale);
            let (mut point, mut left) = (self.last_point(simd), f64x8::splat(simd, scale));
            for (state, [count, _]) in scratch[..states - 1].iter().enumerate() {
                left -= *count;
                point -= later_points(simd, left, states - 1 - state)[1];
            }
            corners[0] = Vertices::new(point, f64x8::splat(simd, 1.0));
        }
    }

    #[inline(always)]
    fn interpolate<S: Simd>(
        &self,
        simd: S,
        columns: &[f64],
        axes: &mut [Crossing<S>],
        stencils: &mut Stencils,
    ) {
        let (count, scale) = (axes.len(), self.resolution as f64);
        let cases = columns.len() / (count + 1);
        // Rounding must not leak weight to a neighbour that the model can't reach.
        let snap = 1e-14 * scale;
        for (first, corners) in stencils.groups(cases, count + 1) {
            let (mut origin, mut cumulative) = (self.last_point(simd), f64x8::splat(simd, 0.0));
            for (state, axis) in axes.iter_mut().enumerate() {
                cumulative += load(simd, &columns[state * cases..][..cases], first).max(0.0);
                let exact = (cumulative * scale).min(scale);
                let whole = exact.round_ties_even();
                let position = (exact - whole).abs().simd_le(snap).select(whole, exact);
                let cell = position.floor().min(scale - 1.0);
                let [stride, later] = later_points(simd, f64x8::splat(simd, scale) - cell, count - state);
                origin -= later;
                *axis = Crossing { fraction: position - cell, stride };
            }
            triangulate(simd, origin, axes, corners);
        }
    }
}

/// How many points come later by having more in a state, when `left` agents are in the `rest` states
/// after it: binomial(left + rest - 1, rest). The same for one state fewer comes first. Both are off by rounding.
#[inline(always)]
fn later_points<S: Simd>(simd: S, left: f64x8<S>, rest: usize) -> [f64x8<S>; 2] {
    let mut ways = [f64x8::splat(simd, 1.0), left];
    for state in 1..rest {
        ways = [ways[1], ways[1] * ((left + state as f64) * (1.0 / (state + 1) as f64))];
    }
    ways
}

impl Grid for Lattice {
    fn points(&self) -> usize {
        self.points
    }

    fn pairs(&self, policies: &Policies) -> f64 {
        lattice_pairs(self.resolution, policies)
    }

    fn width(&self) -> usize {
        if self.nearest.is_some() { 1 } else { self.states }
    }

    fn populations(&self, points: Range<usize>) -> Vec<f64> {
        let mut counts = self.counts(points.start);
        let mut shares = vec![0.0; points.len() * self.states];
        for shares in shares.chunks_exact_mut(self.states) {
            shares.iter_mut().zip(&counts).for_each(|(share, &count)| *share = f64::from(count as u32));
            next_composition(&mut counts);
        }
        shares.iter_mut().for_each(|share| *share /= self.resolution as f64);
        shares
    }

    fn locate(&self, columns: &[f64], stencils: &mut Stencils) {
        match &self.nearest {
            Some(nearest) => dispatch!(Level::new(), simd => with_scratch!(
                scratch = [[f64x8::splat(simd, 0.0); 2]; self.states]
                    => self.round(simd, nearest, columns, scratch, stencils)
            )),
            None => dispatch!(Level::new(), simd => with_scratch!(
                axes = [Crossing::none(simd); self.states - 1] => self.interpolate(simd, columns, axes, stencils)
            )),
        }
    }

    fn layout(&self) -> Layout {
        let projection = if self.nearest.is_some() { Projection::Nearest } else { Projection::Interpolate };
        Layout::Even { resolution: self.resolution, projection }
    }
}

/// The number of ways to split `total` into so many whole parts, zeros allowed.
pub(crate) fn compositions(total: u64, parts: usize) -> f64 {
    (1..parts).fold(1.0, |ways, part| (ways * (total as f64 + part as f64) / part as f64).round())
}

/// Steps to the lexicographically next split of the same total, if there is one.
#[inline]
pub(crate) fn next_composition(counts: &mut [u64]) -> bool {
    let Some(last) = counts.iter().rposition(|&count| count > 0).filter(|&last| last > 0) else {
        return false;
    };
    let rest = std::mem::take(&mut counts[last]) - 1;
    counts[last - 1] += 1;
    counts[counts.len() - 1] = rest;
    true
}

/// The number of policies that differ, summed over a lattice's points.
pub(crate) fn lattice_pairs(resolution: u64, policies: &Policies) -> f64 {
    // `by_size[n]` sums, over the sets of n occupied states, the product of their numbers of laws.
    let mut by_size = vec![1.0];
    for count in policies.counts() {
        by_size.push(0.0);
        (1..by_size.len()).rev().for_each(|size| by_size[size] += by_size[size - 1] * count as f64);
    }
    let sizes = (1..by_size.len()).take(resolution as usize);
    sizes.map(|size| by_size[size] * compositions(resolution - size as u64, size)).sum()
}
