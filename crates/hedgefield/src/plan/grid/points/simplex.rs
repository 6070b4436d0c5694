//! The Freudenthal (Kuhn) split of a grid's cell into simplices, on which populations are interpolated.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::tabular::table::Vertices;

/// A smaller weight comes from rounding in two equal fractions. It would open a way that the model lacks.
const SPECK: f64 = 5e-14;

/// Points are numbered from this while they are doubles. Every sum is then rounded to a whole number,
/// which can be read from the low bits.
pub(super) const FIRST_POINT: f64 = (3_u64 << 51) as f64;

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
pub(super) fn triangulate<S: Simd>(
    simd: S,
    origin: f64x8<S>,
    axes: &mut [Crossing<S>],
    corners: &mut [Vertices],
) {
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
        corners[place] = Vertices::new(point, weight);
        (point, left) = (point + axis.stride, axis.fraction);
    }
}
