//! Successors as interpolation stencils: the same number for every case, with eight cases side by side.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use crate::runtime::lanes::{LANES, prefetch};

/// For each of some cases, a few states with weights.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stencils {
    width: usize,
    /// For each group of cases, `width` corners.
    corners: Vec<Vertices>,
}

/// One point and its weight for each case of a group.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Vertices {
    weights: [f64; LANES],
    points: [u32; LANES],
}

impl Vertices {
    /// Each point is read from the low bits of its double.
    #[inline(always)]
    pub fn new<S: Simd>(points: f64x8<S>, weights: f64x8<S>) -> Self {
        let mut corner = Self { weights: weights.to_array(), points: [0; LANES] };
        (0..LANES).for_each(|lane| corner.points[lane] = points[lane].to_bits() as u32);
        corner
    }
}

impl Stencils {
    /// Makes room for so many cases, and gives each group's first case with the corners to write.
    #[inline(always)]
    pub fn groups(&mut self, cases: usize, width: usize) -> impl Iterator<Item = (usize, &mut [Vertices])> {
        self.width = width;
        self.corners.resize(cases.div_ceil(LANES) * width, Vertices::default());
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

    /// Turns each point into `levels` points, along a new axis that varies fastest. Each case has a level and how far
    /// it lies towards the next. It is spread `between` the two, or else takes the nearer.
    pub fn add_axis(&mut self, levels: usize, between: bool, places: impl Iterator<Item = (usize, f64)>) {
        let width = self.width;
        if between {
            self.corners =
                self.corners.chunks_exact(width).flat_map(|own| own.iter().chain(own)).copied().collect();
            self.width *= 2;
        }
        for (case, (level, fraction)) in places.enumerate() {
            let (group, lane) = (&mut self.corners[case / LANES * self.width..][..self.width], case % LANES);
            let sides = match between {
                true => [(level, 1.0 - fraction), ((level + 1).min(levels - 1), fraction)],
                false => [(level + usize::from(fraction > 0.5), 1.0); 2],
            };
            for (corners, (level, weight)) in group.chunks_exact_mut(width).zip(sides) {
                for corner in corners {
                    corner.points[lane] = corner.points[lane] * levels as u32 + level as u32;
                    corner.weights[lane] *= weight;
                }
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
                for Vertices { weights, points } in corners {
                    let mut there = [0.0; LANES];
                    (0..LANES).for_each(|lane| there[lane] = values[points[lane] as usize]);
                    means += f64x8::load_array_ref(simd, weights) * f64x8::load_array(simd, there);
                }
                *sums = (f64x8::load_array_ref(simd, sums) + means * factor).to_array();
            }
        });
    }
}
