//! A grid with its own axes and knots, which covers the simplex and never leaves it.
//!
//! The states are split in two, and each part again, down to single states. Each split is an axis: the
//! fraction of its group that is in its first part. Any fractions from 0 to 1 give a population, so
//! every combination of knots is a point, however unevenly the knots lie.
//!
//! A population is spread over a simplex of its cell as on the even grid. One uniform draw `t` decides
//! all axes: an axis takes its upper knot when `t` is below its threshold. Shares are products of
//! fractions, so each threshold is set by the *mass* of the axis's group, and the mean is kept exactly.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::Policies;
use super::simplex::{Crossing, FIRST_POINT, triangulate};
use super::{Grid, Layout, Stencils};
use crate::error::{Error, Result};
use crate::runtime::lanes::{LANES, load};

/// Within this fraction of a cell from a knot is on it: rounding must not leak weight to a neighbour.
const SNAP: f64 = 1e-12;

/// Up to so many knots, passing each with a whole vector is quicker than a binary search in each lane.
const SCANNED_KNOTS: usize = 40;

/// How many groups of cases are placed together.
const TOGETHER: usize = 4;

/// One axis of a fitted grid: the share of `part` divided by the share of `part` and `rest` together.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The states above the line, rising.
    pub part: Vec<usize>,
    /// The other states of the group, rising.
    pub rest: Vec<usize>,
    /// The fractions at which there are points, rising from 0 to 1.
    pub knots: Vec<f64>,
    /// The least and the greatest fraction on the paths that the knots were fitted to: they are dense
    /// only between these. `None` if the whole group was always empty.
    pub visited: Option<[f64; 2]>,
}

impl Axis {
    /// An axis with no knots yet.
    pub(crate) fn between(part: Vec<usize>, rest: Vec<usize>) -> Self {
        Self { part, rest, knots: Vec::new(), visited: None }
    }

    /// The shares of the part and of the rest.
    pub(crate) fn sides(&self, shares: &[f64]) -> [f64; 2] {
        [&self.part, &self.rest].map(|states| states.iter().map(|&state| shares[state]).sum())
    }

    /// Where a population lies on this axis, unless the whole group is empty.
    pub(crate) fn fraction(&self, shares: &[f64]) -> Option<f64> {
        let [part, rest] = self.sides(shares);
        (part + rest > 0.0).then(|| part / (part + rest))
    }

    /// The cell that holds a fraction, by its lower knot.
    #[inline]
    pub(crate) fn cell(&self, fraction: f64) -> usize {
        self.knots[1..self.knots.len() - 1].partition_point(|&knot| knot <= fraction)
    }

    /// The cell that holds each of some fractions, with its lower and its upper knot.
    #[inline(always)]
    fn cells<S: Simd>(&self, simd: S, fractions: f64x8<S>) -> [f64x8<S>; 3] {
        if self.knots.len() <= SCANNED_KNOTS {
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
        let mut found = [[0.0; LANES]; 3];
        for (lane, fraction) in fractions.to_array().into_iter().enumerate() {
            let cell = self.cell(fraction);
            (found[0][lane], found[1][lane], found[2][lane]) =
                (cell as i32 as f64, self.knots[cell], self.knots[cell + 1]);
        }
        [
            f64x8::load_array(simd, found[0]),
            f64x8::load_array(simd, found[1]),
            f64x8::load_array(simd, found[2]),
        ]
    }
}

/// An axis in the tree of splits.
struct Split {
    axis: usize,
    /// The split that made this group, and whether the group is its part.
    parent: Option<(usize, bool)>,
    depth: usize,
    /// How many steps of mass the earlier splits have.
    first_step: usize,
}

impl Split {
    /// Where one group of cases has its steps of mass.
    #[inline(always)]
    fn steps(&self, group: usize) -> Range<usize> {
        let start = self.first_step + group * (self.depth + 1);
        start..start + self.depth + 1
    }
}

pub(crate) struct Fitted {
    /// The last one varies fastest in the numbering of points.
    axes: Vec<Axis>,
    strides: Vec<usize>,
    /// Parents first.
    splits: Vec<Split>,
    points: usize,
}

impl Fitted {
    pub fn new(states: usize, axes: Vec<Axis>) -> Result<Self> {
        let fault = |problem: &str| Error::invalid("grid", problem, "solve the model again");
        let mut splits: Vec<Split> = Vec::new();
        let mut groups = vec![((0..states).collect::<Vec<_>>(), None::<(usize, bool)>)];
        while let Some((group, parent)) = groups.pop() {
            let divides = |axis: &Axis| {
                let mut both = [&axis.part[..], &axis.rest].concat();
                both.sort_unstable();
                both == group && !axis.part.is_empty() && !axis.rest.is_empty()
            };
            if group.len() > 1 {
                let axis =
                    axes.iter().position(divides).ok_or_else(|| fault("the axes don't split the states"))?;
                groups.push((axes[axis].part.clone(), Some((splits.len(), true))));
                groups.push((axes[axis].rest.clone(), Some((splits.len(), false))));
                splits.push(Split {
                    axis,
                    parent,
                    depth: parent.map_or(0, |(split, _)| splits[split].depth + 1),
                    first_step: splits.last().map_or(0, |last| last.steps(TOGETHER).start),
                });
            }
        }
        let sound = |Axis { knots, .. }: &Axis| {
            knots.first() == Some(&0.0) && knots.last() == Some(&1.0) && knots.is_sorted_by(|a, b| a < b)
        };
        if axes.is_empty() || splits.len() != axes.len() || !axes.iter().all(sound) {
            return Err(fault(
                "there must be one axis for each state but one, with knots rising from 0 to 1",
            ));
        }
        if axes.iter().map(|axis| axis.knots.len() as f64).product::<f64>() >= f64::from(u32::MAX) {
            return Err(fault("the grid has more than 4e9 points"));
        }
        let product = |axes: &[Axis]| axes.iter().map(|axis| axis.knots.len()).product();
        let strides = (0..axes.len()).map(|axis| product(&axes[axis + 1..])).collect();
        Ok(Self { points: product(&axes), strides, splits, axes })
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The size of the second derivative of each point's `value` along an axis, in a cell, around some corners.
    pub fn curvature(
        &self,
        axis: usize,
        cell: usize,
        corners: &[(u32, f64)],
        value: impl Fn(usize) -> f64,
    ) -> f64 {
        let (knots, stride) = (&self.axes[axis].knots, self.strides[axis]);
        let near = cell.saturating_sub(1)..knots.len().min(cell + 3);
        let mut heights = [0.0; 4];
        for &(point, weight) in corners {
            let line = point as usize - point as usize / stride % knots.len() * stride;
            heights
                .iter_mut()
                .zip(near.clone())
                .for_each(|(sum, knot)| *sum += weight * value(line + knot * stride));
        }
        let knots = &knots[near];
        let slope = |at: usize| (heights[at + 1] - heights[at]) / (knots[at + 1] - knots[at]);
        let turn = (2..knots.len()).map(|at| (slope(at - 1) - slope(at - 2)).abs()).sum::<f64>();
        let span = (2..knots.len()).map(|at| (knots[at] - knots[at - 2]) / 2.0).sum::<f64>();
        if span > 0.0 { turn / span } else { 0.0 }
    }

    /// Each stage waits long on a division or a search, so it is done for a few groups of cases in turn.
    #[inline(always)]
    fn interpolate<S: Simd>(&self, simd: S, columns: &[f64], stencils: &mut Stencils) {
        let (count, zero) = (self.axes.len(), f64x8::splat(simd, 0.0));
        let cases = columns.len() / (count + 1);
        let mut branches = vec![[Branch { cut: zero, low: zero, high: zero }; TOGETHER]; count];
        // The first split has the whole population as its one step.
        let whole = MassStep { end: zero + 1.0, mass: zero + 1.0 };
        let mut steps = vec![whole; self.splits.last().map_or(0, |last| last.steps(TOGETHER).start)];
        let (mut axes, mut groups) = (vec![Crossing::none(simd); count], stencils.groups(cases, count + 1));
        for first in (0..cases).step_by(TOGETHER * LANES) {
            let used = (cases - first).div_ceil(LANES).min(TOGETHER);
            let mut origins = [zero + FIRST_POINT; TOGETHER];
            for (index, split) in self.splits.iter().enumerate() {
                let (before, own) = branches.split_at_mut(index);
                let (axis, own) = (&self.axes[split.axis], &mut own[0][..used]);
                let mut sides = [[zero; TOGETHER]; 2];
                for (side, states) in sides.iter_mut().zip([&axis.part, &axis.rest]) {
                    for state in states {
                        let column = &columns[state * cases..][first..cases];
                        for (group, side) in side[..used].iter_mut().enumerate() {
                            *side += load(simd, column, group * LANES).max(0.0);
                        }
                    }
                }
                for (branch, (&part, &rest)) in own.iter_mut().zip(sides[0].iter().zip(&sides[1])) {
                    branch.cut = part / (part + rest).max(f64::MIN_POSITIVE);
                }
                for (branch, origin) in own.iter_mut().zip(&mut origins) {
                    let cell;
                    [cell, branch.low, branch.high] = axis.cells(simd, branch.cut);
                    *origin += cell * self.strides[split.axis] as f64;
                }
                for branch in own.iter_mut() {
                    branch.measure_across();
                }
                let Some((parent, is_part)) = split.parent else { continue };
                for (group, branch) in own.iter_mut().enumerate() {
                    let (earlier, own) = steps.split_at_mut(split.steps(group).start);
                    let own = &mut own[..=split.depth];
                    before[parent][group].divide(is_part, &earlier[self.splits[parent].steps(group)], own);
                    branch.weigh_by(own);
                }
            }
            for (group, (_, corners)) in groups.by_ref().take(used).enumerate() {
                for (split, branches) in self.splits.iter().zip(&branches) {
                    let stride = f64x8::splat(simd, self.strides[split.axis] as f64);
                    axes[split.axis] = Crossing { fraction: branches[group].cut, stride };
                }
                triangulate(simd, origins[group], &mut axes, corners);
            }
        }
    }
}

/// A group of cases on one axis: the knots on either side, and the draw below which the upper one is taken.
#[derive(Clone, Copy)]
struct Branch<S: Simd> {
    cut: f64x8<S>,
    low: f64x8<S>,
    high: f64x8<S>,
}

/// A group's mass is a step function of the draw. This is where one step ends, and its height.
#[derive(Clone, Copy)]
struct MassStep<S: Simd> {
    end: f64x8<S>,
    mass: f64x8<S>,
}

impl<S: Simd> Branch<S> {
    /// Turns the cut from a fraction on the axis into how far across its cell that lies.
    #[inline(always)]
    fn measure_across(&mut self) {
        let (across, zero) =
            ((self.cut - self.low) / (self.high - self.low), f64x8::splat(self.cut.token(), 0.0));
        self.cut = across.simd_lt(SNAP).select(zero, across.simd_gt(1.0 - SNAP).select(zero + 1.0, across));
    }

    /// The steps of this axis's part or rest: those of its `whole` group, with one more where it cuts them.
    #[inline(always)]
    fn divide(&self, is_part: bool, whole: &[MassStep<S>], steps: &mut [MassStep<S>]) {
        let mut start = f64x8::splat(self.cut.token(), 0.0);
        let one = start + 1.0;
        let (high, low) = if is_part { (self.high, self.low) } else { (one - self.high, one - self.low) };
        for (place, step) in steps.iter_mut().enumerate() {
            let (same, earlier) = (whole[place.min(whole.len() - 1)], whole[place.saturating_sub(1)]);
            step.end = same.end.min(start.max(self.cut));
            step.mass = start.simd_lt(self.cut).select(same.mass * high, earlier.mass * low);
            start = same.end;
        }
    }

    /// Moves the cut so that the same fraction of the group's mass, not of the draws, lies below it.
    #[inline(always)]
    fn weigh_by(&mut self, steps: &[MassStep<S>]) {
        let zero = f64x8::splat(self.cut.token(), 0.0);
        let (mut wanted, mut start) = (zero, zero);
        for step in steps {
            wanted += self.cut * step.mass * (step.end - start);
            start = step.end;
        }
        // The cut passes some steps whole, and ends within at most one.
        let (mut passed, mut left, mut mass) = (zero, zero, zero + 1.0);
        start = zero;
        for step in steps {
            let (reached, beyond) = (wanted.simd_gt(0.0), wanted - step.mass * (step.end - start));
            let within = reached & beyond.simd_lt(0.0);
            passed = reached.select(within.select(start, step.end), passed);
            (left, mass) = (within.select(wanted, left), within.select(step.mass, mass));
            (wanted, start) = (beyond, step.end);
        }
        self.cut = (self.cut.floor() + passed + left / mass).min(1.0);
    }
}

impl Grid for Fitted {
    fn points(&self) -> usize {
        self.points
    }

    fn pairs(&self, policies: &Policies) -> f64 {
        // For each split's part and rest, children first: the pairs if it is occupied, and the points.
        let counts: Vec<usize> = policies.counts().collect();
        let single = |states: &[usize]| (counts[states[0]] as f64, 1.0);
        let mut sides: Vec<_> = self
            .splits
            .iter()
            .map(|split| [single(&self.axes[split.axis].part), single(&self.axes[split.axis].rest)])
            .collect();
        let mut whole = (0.0, 0.0);
        for (index, split) in self.splits.iter().enumerate().rev() {
            let ([part, rest], knots) = (sides[index], self.axes[split.axis].knots.len() as f64);
            whole = (
                (knots - 2.0) * part.0 * rest.0 + part.0 * rest.1 + part.1 * rest.0,
                knots * part.1 * rest.1,
            );
            if let Some((parent, is_part)) = split.parent {
                sides[parent][usize::from(!is_part)] = whole;
            }
        }
        whole.0
    }

    fn width(&self) -> usize {
        self.axes.len() + 1
    }

    fn populations(&self, points: Range<usize>) -> Vec<f64> {
        let mut places: Vec<usize> = self
            .axes
            .iter()
            .zip(&self.strides)
            .map(|(axis, stride)| points.start / stride % axis.knots.len())
            .collect();
        let mut all = vec![1.0; points.len() * self.width()];
        for shares in all.chunks_exact_mut(self.width()) {
            for (axis, &place) in self.axes.iter().zip(&places) {
                axis.part.iter().for_each(|&state| shares[state] *= axis.knots[place]);
                axis.rest.iter().for_each(|&state| shares[state] *= 1.0 - axis.knots[place]);
            }
            for (axis, place) in self.axes.iter().zip(&mut places).rev() {
                *place = if *place + 1 == axis.knots.len() { 0 } else { *place + 1 };
                if *place > 0 {
                    break;
                }
            }
        }
        all
    }

    fn locate(&self, columns: &[f64], stencils: &mut Stencils) {
        dispatch!(Level::new(), simd => self.interpolate(simd, columns, stencils));
    }

    fn layout(&self) -> Layout {
        Layout::Fitted(self.axes.clone())
    }
}
