//! Placing the knots.
//!
//! With cells of width h, an axis adds about ∫ w |V''| h² to the error, where w is how often paths
//! pass. For a given number of knots that is least when their density follows (w |V''|)^(1/3), and
//! for a given number of points, when all axes add the same error.

use rayon::prelude::*;

use super::survey::Survey;
use crate::plan::grid::budget::FEWEST_KNOTS;
use crate::plan::grid::points::{Axis, Grid, Stencils};
use crate::tabular::solve::range;

/// The most knots on an axis.
const MOST: f64 = 20_000.0;

/// The share of the knots that stay where they were. A bend shows only where there are knots to show
/// it, so following the last survey alone would swing to and fro.
const MEMORY: f64 = 0.35;

/// Beyond the visited range each cell is at most this many times the one before, for up to three cells.
/// One huge cell can look cheaper than it is, and lure the policy into it.
const FLARE: f64 = 4.0;

/// How many knots an axis deserves between each two edges, up to a common factor.
struct Demand {
    edges: Vec<f64>,
    amounts: Vec<f64>,
    old_cells: f64,
}

/// Gives `axes` their knots, about `points` combinations in all.
pub(super) fn place(survey: &Survey, mut axes: Vec<Axis>, points: f64) -> Vec<Axis> {
    // The old values show bends only along the old axes.
    let old = |axis: &Axis| {
        survey.grid.axes().iter().position(|old| old.part == axis.part && old.rest == axis.rest)
    };
    let olds: Option<Vec<usize>> = axes.iter().map(old).collect();
    let demands: Vec<Demand> =
        match olds.filter(|_| survey.grid.axes().iter().any(|axis| axis.knots.len() > FEWEST_KNOTS)) {
            Some(olds) => {
                let corners = corners(survey);
                olds.par_iter().map(|&old| Demand::of_bends(survey, old, &corners)).collect()
            }
            None => axes.par_iter().map(|axis| Demand::of_visits(survey, axis)).collect(),
        };
    let need = |demand: &Demand| {
        demand.amounts.iter().sum::<f64>().powf(1.5 * (1.0 - MEMORY)) * demand.old_cells.powf(MEMORY)
    };
    let needs: Vec<f64> = demands.iter().map(need).collect();
    let start = survey.policy.model().start.as_deref().unwrap_or_default();
    let starts: Vec<Option<f64>> = axes.iter().map(|axis| axis.fraction(start)).collect();
    let knots = |axis: usize, cells: usize| demands[axis].knots(cells, starts[axis]);
    // Add cells where the error is largest, while the points last.
    let mut cells = vec![0; axes.len()];
    let mut counts: Vec<usize> = (0..axes.len()).map(|axis| knots(axis, 0).len()).collect();
    let mut open: Vec<usize> = (0..axes.len()).filter(|&axis| needs[axis] > 0.0).collect();
    while let Some(&axis) = open.iter().max_by(|&&a, &&b| {
        (needs[a] / (cells[a] as f64 + 0.5)).total_cmp(&(needs[b] / (cells[b] as f64 + 0.5)))
    }) {
        let more = cells[axis] + 1 + cells[axis] / 32;
        let count = knots(axis, more).len();
        let others: f64 = counts.iter().map(|&count| count as f64).product::<f64>() / counts[axis] as f64;
        if others * count as f64 > points || more as f64 > MOST {
            open.retain(|&other| other != axis);
        } else {
            (cells[axis], counts[axis]) = (more, count);
        }
    }
    for (index, axis) in axes.iter_mut().enumerate() {
        let seen = demands[index].edges.iter().chain(&starts[index]).map(|&edge| [edge, edge]);
        axis.visited = seen.reduce(|[least, most], [edge, _]| [least.min(edge), most.max(edge)]);
        axis.knots = knots(index, cells[index]);
    }
    axes
}

/// The log of the odds, kept finite at the ends. Doubles are far denser near 0 than near 1.
fn log_odds(fraction: f64) -> f64 {
    ((fraction + 1e-18) / (1.0 - fraction + 1e-12)).ln()
}

/// The corners of each visit on the old grid.
fn corners(survey: &Survey) -> Vec<Vec<(u32, f64)>> {
    let place = |visits: &[super::survey::Visit]| {
        let states = 0..survey.grid.width();
        let columns: Vec<f64> =
            states.flat_map(|state| visits.iter().map(move |visit| visit.shares[state])).collect();
        let mut located = Stencils::default();
        survey.grid.locate(&columns, &mut located);
        (0..visits.len()).map(|case| located.corners(case).collect()).collect::<Vec<_>>()
    };
    survey.visits.par_chunks(256).flat_map_iter(place).collect()
}

impl Demand {
    /// From where paths go alone: the density follows the cube root of theirs, on a log-odds scale.
    fn of_visits(survey: &Survey, axis: &Axis) -> Self {
        let seen =
            survey.visits.iter().filter_map(|visit| Some((axis.fraction(&visit.shares)?, visit.weight)));
        let mut seen: Vec<(f64, f64)> = seen.collect();
        seen.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut demand = Self {
            edges: seen.iter().take(1).map(|first| first.0).collect(),
            amounts: Vec::new(),
            old_cells: 1.0,
        };
        for part in seen.chunks(seen.len() / 64 + 1) {
            let (from, to) = (demand.edges[demand.edges.len() - 1], part[part.len() - 1].0);
            let weight: f64 = part.iter().map(|(_, weight)| weight).sum();
            demand.amounts.push((weight * (log_odds(to) - log_odds(from)).powi(2)).cbrt());
            demand.edges.push(to);
        }
        // With no bends to compare, each axis that paths move along gets the same.
        let total: f64 = demand.amounts.iter().sum();
        demand.amounts.iter_mut().for_each(|amount| *amount /= total.max(1e-3));
        demand
    }

    fn of_bends(survey: &Survey, index: usize, corners: &[Vec<(u32, f64)>]) -> Self {
        let axis = &survey.grid.axes()[index];
        let fractions: Vec<Option<f64>> =
            survey.visits.iter().map(|visit| axis.fraction(&visit.shares)).collect();
        let (least, most) = range(&fractions.iter().flatten().copied().collect::<Vec<_>>());
        if most - least <= 1e-9 * most {
            return Self {
                edges: if least <= most { vec![least, most] } else { Vec::new() },
                amounts: Vec::new(),
                old_cells: 1.0,
            };
        }
        // A cell that spans orders of magnitude may hide the same bend in each, as a logarithm does.
        let (mut edges, mut widths, mut shares) = (vec![least], Vec::new(), Vec::new());
        let cells = axis.cell(least)..axis.cell(most) + 1;
        for cell in cells.clone() {
            let [low, high] = [cell, cell + 1].map(|knot| axis.knots[knot].clamp(least, most));
            let parts = (log_odds(high) - log_odds(low)).ceil().max(1.0);
            let inner = (1..parts as u32)
                .map(|part| log_odds(low) + (log_odds(high) - log_odds(low)) * f64::from(part) / parts);
            edges.extend(inner.map(|odds| (1.0 + (-odds).exp()).recip().clamp(low, high)).chain([high]));
            widths.resize(edges.len() - 1, high - low);
            shares.resize(edges.len() - 1, (parts * cells.len() as f64).recip());
        }
        let mut bends = vec![0.0; widths.len()];
        for ((visit, corners), fraction) in survey.visits.iter().zip(corners).zip(fractions) {
            let Some(fraction) = fraction else { continue };
            let values = survey.policy.values_at(visit.step);
            let (problem, memory) =
                (&survey.policy.problem, survey.policy.problem.policies.levers.memory_of(&visit.shares));
            let value = |point| values[problem.state(point * problem.memories() + memory, visit.last)];
            let bend = survey.grid.curvature(index, axis.cell(fraction), corners, value);
            bends[edges[1..widths.len()].partition_point(|&edge| edge <= fraction)] += visit.weight * bend;
        }
        let mut amounts: Vec<f64> =
            bends.iter().zip(widths).map(|(bend, width)| (bend * width * width).cbrt()).collect();
        let total: f64 = amounts.iter().sum();
        amounts
            .iter_mut()
            .zip(shares)
            .for_each(|(amount, share)| *amount += MEMORY * (total * share - *amount));
        Self { edges, amounts, old_cells: cells.len() as f64 }
    }

    /// Knots that cut the visited range into so many cells of equal demand, with 0, 1 and the start.
    fn knots(&self, cells: usize, start: Option<f64>) -> Vec<f64> {
        let each = self.amounts.iter().sum::<f64>() / cells as f64;
        let mut knots = Vec::new();
        if cells > 0 {
            knots.push(self.edges[0]);
            let mut before = 0.0;
            for (amount, ends) in self.amounts.iter().zip(self.edges.windows(2)) {
                while knots.len() < cells && knots.len() as f64 * each < before + amount {
                    knots.push(ends[0] + (ends[1] - ends[0]) * (knots.len() as f64 * each - before) / amount);
                }
                before += amount;
            }
            knots.push(self.edges[self.edges.len() - 1]);
            for (outer, inner) in [(0, 1), (knots.len() - 1, knots.len() - 2)] {
                let (mut knot, mut step) = (knots[outer], knots[outer] - knots[inner]);
                // An outer knot that is closer to the end than to its neighbour adds little.
                if !(0.0..=1.0).contains(&(knot + step)) {
                    knots[outer] = (knot + step).clamp(0.0, 1.0);
                }
                for _ in 0..(cells / 3).min(3) {
                    step *= FLARE;
                    knot += step;
                    knots.extend((0.0..=1.0).contains(&(knot + step / 2.0)).then_some(knot));
                }
            }
        }
        // With the start on a knot, a fraction that never changes is exact.
        if let Some(start) = start.filter(|&start| start > 0.0 && start < 1.0) {
            let inner = knots.iter().skip(1).take(cells.saturating_sub(1));
            let closest = inner.copied().min_by(|a, b| (a - start).abs().total_cmp(&(b - start).abs()));
            knots.retain(|&knot| Some(knot) != closest);
            knots.push(start);
        }
        knots.extend([0.0, 1.0]);
        knots.sort_by(f64::total_cmp);
        knots.dedup_by(|next, kept| *next - *kept <= 1e-9 * *next && *next < 1.0 || *next == *kept);
        if knots.len() < FEWEST_KNOTS { vec![0.0, 0.5, 1.0] } else { knots }
    }
}
