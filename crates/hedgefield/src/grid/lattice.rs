//! The even grid: every population whose shares are multiples of 1 / resolution.
//!
//! Points are numbered by their counts, lexicographically. That number is a sum of one term for each
//! cumulative count, so placing a population never searches the grid.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::located::lesser;
use super::nearest::Nearest;
use super::{Grid, Layout, Located};
use crate::options::Projection;
use crate::population::{Policies, Space};

pub(crate) struct Lattice {
    resolution: u64,
    states: usize,
    points: usize,
    /// For each cumulative count but the last, and each value it takes, its term in a point's number.
    terms: Vec<Vec<u32>>,
    nearest: Option<Nearest>,
}

impl Lattice {
    /// The caller has checked that the points can be numbered in 32 bits.
    pub fn new(states: &Space, resolution: u64, projection: Projection) -> Self {
        let count = states.count();
        // Going backwards, `later[left]` counts the ways to put `left` or fewer in the states after this one.
        let mut later = vec![1_u32; if count > 1 { resolution as usize + 1 } else { 1 }];
        let mut terms = Vec::new();
        for _ in 1..count {
            let running = |sum: &mut u32, ways: &u32| {
                *sum += ways;
                Some(*sum)
            };
            terms.push([0].into_iter().chain(later[1..].iter().rev().scan(0, running)).collect::<Vec<_>>());
            later = later.iter().scan(0, running).collect();
        }
        terms.reverse();
        // Each term so far counts the points skipped by raising one count; a cumulative count also
        // lowers the next state's.
        for axis in 1..terms.len() {
            let (before, after) = terms.split_at_mut(axis);
            before[axis - 1].iter_mut().zip(&after[0]).for_each(|(term, next)| *term -= next);
        }
        let nearest = (projection == Projection::Nearest).then(|| Nearest::new(states));
        Self { resolution, states: count, points: later[later.len() - 1] as usize, terms, nearest }
    }

    fn counts(&self, point: usize) -> Vec<u64> {
        let (mut counts, mut used, mut rest) = (Vec::with_capacity(self.states), 0, point as u32);
        for axis in 0..self.terms.len() {
            // The first point with this cumulative count has nothing in the states before the last.
            let first =
                |cumulative: usize| self.terms[axis..].iter().map(|terms| terms[cumulative]).sum::<u32>();
            let (mut low, mut high) = (used, self.resolution as usize);
            while low < high {
                let middle = (low + high).div_ceil(2);
                (low, high) = if first(middle) <= rest { (middle, high) } else { (low, middle - 1) };
            }
            counts.push((low - used) as u64);
            (used, rest) = (low, rest - self.terms[axis][low]);
        }
        counts.push(self.resolution - used as u64);
        counts
    }

    #[inline(always)]
    fn round(&self, nearest: &Nearest, columns: &[f64], located: &mut Located) {
        let cases = columns.len() / self.states;
        let counts = nearest.round(columns, cases, self.resolution as f64);
        located.reset(cases, 0);
        let mut cumulative = vec![0.0; cases];
        for (terms, counts) in self.terms.iter().zip(counts.chunks_exact(cases)) {
            for ((point, cumulative), count) in located.origins().iter_mut().zip(&mut cumulative).zip(counts)
            {
                *cumulative += count;
                *point += terms[whole_number(*cumulative) as usize];
            }
        }
    }

    #[inline(always)]
    fn interpolate(&self, columns: &[f64], located: &mut Located) {
        let cases = columns.len() / self.states;
        let scale = self.resolution as f64;
        // Rounding must not leak weight to a neighbour that the model can't reach.
        let snap = 1e-14 * scale;
        located.reset(cases, self.terms.len());
        let mut cumulative = vec![0.0; cases];
        for (axis, (terms, shares)) in self.terms.iter().zip(columns.chunks_exact(cases)).enumerate() {
            let (origins, fractions, strides) = located.axis(axis);
            for case in 0..cases {
                cumulative[case] += if shares[case] > 0.0 { shares[case] } else { 0.0 };
                let exact = lesser(cumulative[case] * scale, scale);
                let whole = exact.round_ties_even();
                let position = if (exact - whole).abs() <= snap { whole } else { exact };
                let cell = lesser(position.floor(), scale - 1.0);
                fractions[case] = position - cell;
                strides[case] = whole_number(cell);
            }
            for (origin, stride) in origins.iter_mut().zip(strides) {
                let ends = &terms[*stride as usize..][..2];
                *origin += ends[0];
                *stride = ends[1] - ends[0];
            }
        }
        located.spread();
    }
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
        let mut shares = Vec::with_capacity(points.len() * self.states);
        for _ in points {
            shares.extend(counts.iter().map(|&count| count as f64 / self.resolution as f64));
            next_composition(&mut counts);
        }
        shares
    }

    fn locate(&self, columns: &[f64], located: &mut Located) {
        match &self.nearest {
            Some(nearest) => dispatch!(Level::new(), _ => self.round(nearest, columns, located)),
            None => dispatch!(Level::new(), _ => self.interpolate(columns, located)),
        }
    }

    fn layout(&self) -> Layout {
        let projection = if self.nearest.is_some() { Projection::Nearest } else { Projection::Interpolate };
        Layout::Even { resolution: self.resolution, projection }
    }
}

/// Converts a small whole number. Adding 2^52 leaves it in the low bits, which vectorises where a cast does not.
#[inline(always)]
fn whole_number(number: f64) -> u32 {
    (number + (1_u64 << 52) as f64).to_bits() as u32
}

/// The number of ways to split `total` into so many whole parts, zeros allowed.
pub(crate) fn compositions(total: u64, parts: usize) -> f64 {
    (1..parts).fold(1.0, |ways, part| (ways * (total as f64 + part as f64) / part as f64).round())
}

/// Steps to the lexicographically next split of the same total, if there is one.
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
