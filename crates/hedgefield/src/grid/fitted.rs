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

use fearless_simd::{Level, dispatch};

use super::located::{greater, lesser};
use super::{Grid, Layout, Located};
use crate::error::{Error, Result};
use crate::population::Policies;

/// Within this fraction of a cell from a knot is on it: rounding must not leak weight to a neighbour.
const SNAP: f64 = 1e-12;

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
    #[inline(always)]
    pub(crate) fn cell(&self, fraction: f64) -> usize {
        self.knots[1..self.knots.len() - 1].partition_point(|&knot| knot <= fraction)
    }
}

/// An axis in the tree of splits.
struct Split {
    axis: usize,
    /// The split that made this group, and whether the group is its part.
    parent: Option<(usize, bool)>,
    depth: usize,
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
    pub fn bend(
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

    #[inline(always)]
    fn interpolate(&self, columns: &[f64], located: &mut Located) {
        let cases = columns.len() / (self.axes.len() + 1);
        located.reset(cases, self.axes.len());
        let mut branches = std::mem::take(&mut located.branches);
        branches.resize_with(self.splits.len(), Branch::default);
        for (index, split) in self.splits.iter().enumerate() {
            let (before, after) = branches.split_at_mut(index);
            let (branch, axis) = (&mut after[0], &self.axes[split.axis]);
            branch.place(axis, columns, cases);
            match split.parent {
                Some((parent, is_part)) => branch.weigh_by(&before[parent], is_part, split.depth),
                None => {
                    [&mut branch.ends, &mut branch.masses].into_iter().for_each(|all| all.resize(cases, 1.0))
                }
            }
            let (origins, thresholds, strides) = located.axis(split.axis);
            let stride = self.strides[split.axis] as u32;
            origins.iter_mut().zip(&branch.cells).for_each(|(origin, cell)| *origin += cell * stride);
            thresholds.copy_from_slice(&branch.thresholds);
            strides.fill(stride);
        }
        located.branches = branches;
        located.spread();
    }
}

/// The work on one axis, with a column entry for each case.
#[derive(Clone, Debug, Default)]
pub(super) struct Branch {
    cells: Vec<u32>,
    lows: Vec<f64>,
    highs: Vec<f64>,
    thresholds: Vec<f64>,
    /// The group's mass is a step function of the draw: where each step ends, and its height.
    ends: Vec<f64>,
    masses: Vec<f64>,
    wanted: Vec<f64>,
}

impl Branch {
    /// Finds each case's cell, and sets its threshold to how far across the cell it lies.
    #[inline(always)]
    fn place(&mut self, axis: &Axis, columns: &[f64], cases: usize) {
        for (sums, states) in [(&mut self.thresholds, &axis.part), (&mut self.wanted, &axis.rest)] {
            sums.clear();
            sums.resize(cases, 0.0);
            for state in states {
                sums.iter_mut()
                    .zip(&columns[state * cases..])
                    .for_each(|(sum, &share)| *sum += greater(share, 0.0));
            }
        }
        for (part, rest) in self.thresholds.iter_mut().zip(&self.wanted) {
            *part /= greater(*part + rest, f64::MIN_POSITIVE);
        }
        self.cells.clear();
        self.cells.extend(self.thresholds.iter().map(|&fraction| axis.cell(fraction) as u32));
        for (ends, knots) in [(&mut self.lows, &axis.knots[..]), (&mut self.highs, &axis.knots[1..])] {
            ends.clear();
            ends.extend(self.cells.iter().map(|&cell| knots[cell as usize]));
        }
        for ((threshold, low), high) in self.thresholds.iter_mut().zip(&self.lows).zip(&self.highs) {
            let across = (*threshold - low) / (high - low);
            *threshold = if across < SNAP {
                0.0
            } else if across > 1.0 - SNAP {
                1.0
            } else {
                across
            };
        }
        self.ends.clear();
        self.masses.clear();
    }

    /// Moves each threshold so that the same fraction of the group's mass, not of the draws, lies below it.
    #[inline(always)]
    fn weigh_by(&mut self, parent: &Self, is_part: bool, depth: usize) {
        let cases = self.cells.len();
        let column = |step: usize| step * cases..(step + 1) * cases;
        self.ends.resize(cases * (depth + 1), 0.0);
        self.masses.resize(cases * (depth + 1), 0.0);
        let (offset, sign) = if is_part { (0.0, 1.0) } else { (1.0, -1.0) };
        let (cut, lows, highs) = (&parent.thresholds[..cases], &parent.lows[..cases], &parent.highs[..cases]);
        // The parent's steps, with one more where its own threshold cuts them.
        for step in 0..=depth {
            let (same, earlier) = (column(step.min(depth - 1)), column(step.saturating_sub(1)));
            let (ends, masses) = (&mut self.ends[column(step)], &mut self.masses[column(step)]);
            let (same_ends, same_masses) = (&parent.ends[same.clone()], &parent.masses[same]);
            let (earlier_ends, earlier_masses) = (&parent.ends[earlier.clone()], &parent.masses[earlier]);
            for case in 0..cases {
                let start = if step == 0 { 0.0 } else { earlier_ends[case] };
                ends[case] = lesser(same_ends[case], greater(start, cut[case]));
                let high = same_masses[case] * (offset + sign * highs[case]);
                let low = earlier_masses[case] * (offset + sign * lows[case]);
                masses[case] = if start < cut[case] { high } else { low };
            }
        }
        let steps = |step: usize| {
            (&self.ends[column(step.saturating_sub(1))], &self.ends[column(step)], &self.masses[column(step)])
        };
        let (wanted, thresholds) = (&mut self.wanted[..cases], &mut self.thresholds[..cases]);
        wanted.fill(0.0);
        for step in 0..=depth {
            let (starts, ends, masses) = steps(step);
            for case in 0..cases {
                wanted[case] += thresholds[case]
                    * masses[case]
                    * (ends[case] - if step == 0 { 0.0 } else { starts[case] });
            }
        }
        thresholds.iter_mut().for_each(|threshold| *threshold = threshold.floor());
        for step in 0..=depth {
            let (starts, ends, masses) = steps(step);
            for case in 0..cases {
                let length = ends[case] - if step == 0 { 0.0 } else { starts[case] };
                let taken =
                    if wanted[case] > 0.0 { lesser(wanted[case] / masses[case], length) } else { 0.0 };
                thresholds[case] = lesser(thresholds[case] + taken, 1.0);
                wanted[case] -= masses[case] * length;
            }
        }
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

    fn locate(&self, columns: &[f64], located: &mut Located) {
        dispatch!(Level::new(), _ => self.interpolate(columns, located));
    }

    fn layout(&self) -> Layout {
        Layout::Fitted(self.axes.clone())
    }
}
