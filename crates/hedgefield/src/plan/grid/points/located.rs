//! Populations placed on a grid, and the Freudenthal (Kuhn) split of a cell into simplices.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use crate::runtime::lanes::{LANES, prefetch};

/// A smaller weight comes from rounding in two equal fractions. It would open a way that the model lacks.
const SPECK: f64 = 5e-14;

/// Points are numbered from this while they are doubles. Every sum is then rounded to a whole number,
/// which can be read from the low bits.
pub(super) const FIRST_POINT: f64 = (3_u64 << 51) as f64;

/// For each of some cases, a few grid points with weights.
#[derive(Clone, Debug, Default)]
pub(crate) struct Located {
    width: usize,
    /// For each group of cases, `width` corners.
    corners: Vec<Corner>,
}

/// One point and its weight for each case of a group.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Corner {
    weights: [f64; LANES],
    points: [u32; LANES],
}

impl Corner {
    #[inline(always)]
    pub fn new<S: Simd>(points: f64x8<S>, weights: f64x8<S>) -> Self {
        let mut corner = Self { weights: weights.to_array(), points: [0; LANES] };
        (0..LANES).for_each(|lane| corner.points[lane] = points[lane].to_bits() as u32);
        corner
    }
}

/// Where a group of cases lies along one axis of their cells.
#[derive(Clone, Copy)]
pub(super) struct Crossing<S: Simd> {
    /// How far across the cell.
    pub fraction: f64x8<S>,
    /// What crossing the cell adds to a point's number.
    pub stride: f64x8<S>,
}

impl<S: Simd> Crossing<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Self { fraction: f64x8::splat(simd, 0.0), stride: f64x8::splat(simd, 0.0) }
    }
}

/// Spreads cases over the corners met by crossing their cells from `origin` one axis at a time, largest
/// fraction first and, among equals, the later axis.
#[inline(always)]
pub(super) fn spread<S: Simd>(simd: S, origin: f64x8<S>, axes: &mut [Crossing<S>], corners: &mut [Corner]) {
    for sorted in 1..axes.len() {
        for upper in (1..=sorted).rev() {
            let (low, high) = (axes[upper - 1], axes[upper]);
            let swap = low.fraction.simd_gt(high.fraction);
            axes[upper - 1].fraction = low.fraction.min(high.fraction);
            axes[upper].fraction = low.fraction.max(high.fraction);
            axes[upper - 1].stride = swap.select(high.stride, low.stride);
            axes[upper].stride = swap.select(low.stride, high.stride);
        }
    }
    let (zero, last) = (f64x8::splat(simd, 0.0), axes.len());
    let corners = &mut corners[..=last];
    let (mut point, mut left) = (origin, f64x8::splat(simd, 1.0));
    for place in 0..=last {
        let axis = if place < last { axes[last - 1 - place] } else { Crossing::none(simd) };
        let weight = left - axis.fraction;
        let weight = if place == 0 { weight } else { weight.simd_lt(SPECK).select(zero, weight) };
        corners[place] = Corner::new(point, weight);
        (point, left) = (point + axis.stride, axis.fraction);
    }
}

impl Located {
    /// Makes room for so many cases, and gives each group's first case with the corners to write.
    #[inline(always)]
    pub(super) fn groups(
        &mut self,
        cases: usize,
        width: usize,
    ) -> impl Iterator<Item = (usize, &mut [Corner])> {
        self.width = width;
        self.corners.resize(cases.div_ceil(LANES) * width, Corner::default());
        self.corners.chunks_exact_mut(width).enumerate().map(|(group, corners)| (group * LANES, corners))
    }

    /// The number of points listed for each case.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Starts fetching some groups of cases.
    #[inline]
    pub fn prefetch(&self, groups: Range<usize>) {
        prefetch(&self.corners[groups.start * self.width..groups.end * self.width]);
    }

    /// Turns each point into the state that it is once the shock `last`, one of `rows`, has struck.
    pub fn remember(&mut self, last: usize, rows: usize) {
        if rows > 1 {
            for corner in &mut self.corners {
                corner.points = corner.points.map(|point| point * rows as u32 + last as u32);
            }
        }
    }

    /// The points that one case is spread over, with their weights, which may be 0.
    #[inline(always)]
    pub fn all_corners(&self, case: usize) -> impl Iterator<Item = (u32, f64)> {
        let (group, lane) = (&self.corners[case / LANES * self.width..][..self.width], case % LANES);
        group.iter().map(move |corner| (corner.points[lane], corner.weights[lane]))
    }

    /// Those with weight.
    #[inline]
    pub fn corners(&self, case: usize) -> impl Iterator<Item = (u32, f64)> {
        self.all_corners(case).filter(|&(_, weight)| weight > 0.0)
    }

    /// One case's mean of `values`.
    #[inline(always)]
    pub fn mean(&self, case: usize, values: &[f64]) -> f64 {
        self.all_corners(case).fold(0.0, |mean, (point, weight)| mean + weight * values[point as usize])
    }

    /// Adds `factor` times [`Self::mean`] to the `sums` of some groups of cases.
    pub fn add_means(&self, groups: Range<usize>, values: &[f64], factor: f64, sums: &mut [[f64; LANES]]) {
        let corners = &self.corners[groups.start * self.width..groups.end * self.width];
        dispatch!(Level::new(), simd => {
            for (corners, sums) in corners.chunks_exact(self.width).zip(&mut sums[groups]) {
                let mut means = f64x8::splat(simd, 0.0);
                for Corner { weights, points } in corners {
                    let mut there = [0.0; LANES];
                    (0..LANES).for_each(|lane| there[lane] = values[points[lane] as usize]);
                    means += f64x8::load_array_ref(simd, weights) * f64x8::load_array(simd, there);
                }
                *sums = (f64x8::load_array_ref(simd, sums) + means * factor).to_array();
            }
        });
    }
}
