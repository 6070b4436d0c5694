//! Populations placed on a grid, and the Freudenthal (Kuhn) split of a cell into simplices.

use super::fitted::Branch;

/// A smaller weight comes from rounding in two equal fractions. It would open a way that the model lacks.
const SPECK: f64 = 5e-14;

/// For each of some cases, a few grid points with weights. All is stored by column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Located {
    cases: usize,
    points: Vec<u32>,
    weights: Vec<f64>,
    /// For each axis, how far across its cell each case lies.
    fractions: Vec<f64>,
    /// For each axis, what crossing the cell adds to a point's number.
    strides: Vec<u32>,
    /// A fitted grid's scratch space.
    pub(super) branches: Vec<Branch>,
}

impl Located {
    /// Starts placing cases in cells with so many axes, each at point 0. With no axes, a case sits on one point.
    pub(super) fn reset(&mut self, cases: usize, axes: usize) {
        self.cases = cases;
        self.points.resize(cases * (axes + 1), 0);
        self.weights.resize(cases * (axes + 1), 0.0);
        self.fractions.resize(cases * axes, 0.0);
        self.strides.resize(cases * axes, 0);
        self.points[..cases].fill(0);
        self.weights[..cases].fill(1.0);
    }

    /// The lowest corner of each case's cell.
    pub(super) fn origins(&mut self) -> &mut [u32] {
        &mut self.points[..self.cases]
    }

    /// The origins, with one axis's fractions and strides.
    #[inline(always)]
    pub(super) fn axis(&mut self, axis: usize) -> (&mut [u32], &mut [f64], &mut [u32]) {
        let column = axis * self.cases..(axis + 1) * self.cases;
        (&mut self.points[..self.cases], &mut self.fractions[column.clone()], &mut self.strides[column])
    }

    /// Spreads each case over the corners met by crossing its cell one axis at a time, largest
    /// fraction first and, among equals, the later axis. Comparing all pairs needs no sort, so it vectorises.
    #[inline(always)]
    pub(super) fn spread(&mut self) {
        let cases = self.cases;
        let (origins, corners) = self.points.split_at_mut(cases);
        let (origin_weights, weights) = self.weights.split_at_mut(cases);
        let axes = || self.fractions.chunks_exact(cases).zip(self.strides.chunks_exact(cases)).enumerate();
        let outputs = corners.chunks_exact_mut(cases).zip(weights.chunks_exact_mut(cases));
        for ((axis, (own, own_strides)), (corner, weight)) in axes().zip(outputs) {
            for case in 0..cases {
                corner[case] = origins[case].wrapping_add(own_strides[case]);
                weight[case] = own[case];
                origin_weights[case] = lesser(origin_weights[case], 1.0 - own[case]);
            }
            for (other, (theirs, strides)) in axes() {
                if other == axis {
                    continue;
                }
                let later = other > axis;
                for case in 0..cases {
                    let gap = own[case] - theirs[case];
                    let crossed = (gap < 0.0) | (later & (gap == 0.0));
                    corner[case] = corner[case].wrapping_add(if crossed { strides[case] } else { 0 });
                    weight[case] = lesser(weight[case], if crossed { 1.0 } else { gap });
                }
            }
            weight.iter_mut().for_each(|weight| *weight = if *weight < SPECK { 0.0 } else { *weight });
        }
    }

    /// Turns each point into the state that it is once the shock `last`, one of `rows`, has struck.
    pub fn remember(&mut self, last: usize, rows: usize) {
        if rows > 1 {
            self.points.iter_mut().for_each(|point| *point = *point * rows as u32 + last as u32);
        }
    }

    /// The points that one case is spread over, with their weights.
    #[inline]
    pub fn corners(&self, case: usize) -> impl Iterator<Item = (u32, f64)> {
        let points = self.points[case..].iter().step_by(self.cases);
        let weights = self.weights[case..].iter().step_by(self.cases);
        points.zip(weights).map(|(&point, &weight)| (point, weight)).filter(|&(_, weight)| weight > 0.0)
    }

    /// Adds `factor` times each case's mean of `values` to `sums`.
    pub fn add_means(&self, values: &[f64], factor: f64, sums: &mut [f64]) {
        for (points, weights) in
            self.points.chunks_exact(self.cases).zip(self.weights.chunks_exact(self.cases))
        {
            for ((sum, &point), weight) in sums.iter_mut().zip(points).zip(weights) {
                *sum += factor * weight * values[point as usize];
            }
        }
    }
}

/// The minimum of two numbers that are not NaN, in one instruction.
#[inline(always)]
pub(super) fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(super) fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
