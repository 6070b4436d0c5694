//! Gaussian elimination on a chain, in the manner of Grassmann, Taksar and Heyman.
//!
//! Each pivot is the sum of what leaves its row. Nothing is ever subtracted, so no row exchange is
//! needed and the factors are accurate however slowly the chain mixes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Matrix;
use crate::error::Result;
use crate::runtime::progress::Observer;

/// A narrow elimination may take this many multiplications for each entry, and this many besides.
const NARROW_WORK: (usize, usize) = (6, 30_000);

/// The most multiplications in any elimination, and the most entries in its factors.
const LIMITS: (f64, f64) = (3e10, 1e8);

/// Smaller factors are dropped, since they change nothing and subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-140;

#[derive(Default)]
struct Triangle {
    ends: Vec<usize>,
    entries: Vec<(u32, f64)>,
}

impl Triangle {
    #[inline]
    fn row(&self, row: usize) -> &[(u32, f64)] {
        &self.entries[if row == 0 { 0 } else { self.ends[row - 1] }..self.ends[row]]
    }

    #[inline]
    fn dot(&self, row: usize, x: &[f64]) -> f64 {
        self.row(row).iter().map(|&(column, weight)| weight * x[column as usize]).sum()
    }
}

#[derive(Default)]
pub(super) struct Factors {
    /// The states in the order eliminated.
    order: Vec<usize>,
    lower: Triangle,
    upper: Triangle,
    inverse_pivots: Vec<f64>,
}

impl Factors {
    /// Eliminates in the states' own order, unless that fills the matrix.
    pub fn narrow(matrix: &Matrix) -> Option<Self> {
        let order: Vec<usize> = (0..matrix.size()).collect();
        let per_row = NARROW_WORK.0 * matrix.entries().div_ceil(order.len());
        Self::new(matrix, &order, &order, |rows, work| work <= NARROW_WORK.1 + per_row * rows)
    }

    /// Eliminates in an approximate minimum-degree order, unless even that is too much work.
    pub fn reordered(matrix: &Matrix, observer: &dyn Observer) -> Result<Option<Self>> {
        let size = matrix.size();
        let (mut starts, mut columns) = (vec![0], Vec::with_capacity(matrix.entries() + size));
        let mut own = Vec::new();
        for row in 0..size {
            // The ordering counts on a full diagonal, and on no column coming twice.
            own.extend(matrix.row(row).iter().map(|entry| entry.0 as usize).chain([row]));
            own.sort_unstable();
            own.dedup();
            columns.append(&mut own);
            starts.push(columns.len());
        }
        let (order, places, cost) = amd::order(size, &starts, &columns, &amd::Control::default())
            .expect("every column is one of the rows");
        let affordable = cost.n_mult_subs_lu as f64 <= LIMITS.0 && 2.0 * cost.n_div as f64 <= LIMITS.1;
        let factors = affordable.then(|| Self::new(matrix, &order, &places, |_, _| !observer.cancelled()));
        observer.tick(0).map(|()| factors.flatten())
    }

    /// `go_on` sees the rows done and the multiplications made.
    fn new(
        matrix: &Matrix,
        order: &[usize],
        places: &[usize],
        go_on: impl Fn(usize, usize) -> bool,
    ) -> Option<Self> {
        let mut factors = Self { order: order.to_vec(), ..Self::default() };
        let Self { lower, upper, inverse_pivots, .. } = &mut factors;
        let (mut leaks, mut work) = (Vec::with_capacity(order.len()), 0);
        let mut row =
            Row { own: 0, weights: vec![0.0; order.len()], before: BinaryHeap::new(), after: Vec::new() };
        for (own, &state) in order.iter().enumerate() {
            row.own = own as u32;
            matrix
                .row(state)
                .iter()
                .for_each(|&(to, weight)| row.add(places[to as usize] as u32, weight.into()));
            let mut leak = matrix.leak + matrix.exits.get(state).unwrap_or(&0.0);
            while let Some(Reverse(column)) = row.before.pop() {
                let earlier = column as usize;
                let factor = std::mem::take(&mut row.weights[earlier]) * inverse_pivots[earlier];
                if factor > NEGLIGIBLE {
                    lower.entries.push((column, factor));
                    leak += factor * leaks[earlier];
                    upper.row(earlier).iter().for_each(|&(to, weight)| row.add(to, factor * weight));
                    work += 1 + upper.row(earlier).len();
                }
            }
            let mut pivot = leak;
            for column in row.after.drain(..) {
                let weight = std::mem::take(&mut row.weights[column as usize]);
                if weight > NEGLIGIBLE {
                    upper.entries.push((column, weight));
                    pivot += weight;
                }
            }
            lower.ends.push(lower.entries.len());
            upper.ends.push(upper.entries.len());
            leaks.push(leak);
            inverse_pivots.push(1.0 / pivot);
            if !go_on(own, work) {
                return None;
            }
        }
        Some(factors)
    }

    pub fn entries(&self) -> usize {
        self.lower.entries.len() + self.upper.entries.len()
    }

    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let mut x: Vec<f64> = self.order.iter().map(|&state| b[state]).collect();
        for row in 0..x.len() {
            x[row] += self.lower.dot(row, &x);
        }
        let mut solution = vec![0.0; x.len()];
        for row in (0..x.len()).rev() {
            x[row] = (x[row] + self.upper.dot(row, &x)) * self.inverse_pivots[row];
            solution[self.order[row]] = x[row];
        }
        solution
    }
}

/// The row being eliminated, with its columns on each side of the diagonal.
struct Row {
    own: u32,
    weights: Vec<f64>,
    before: BinaryHeap<Reverse<u32>>,
    after: Vec<u32>,
}

impl Row {
    #[inline]
    fn add(&mut self, column: u32, weight: f64) {
        let entry = &mut self.weights[column as usize];
        if *entry == 0.0 {
            match column.cmp(&self.own) {
                std::cmp::Ordering::Less => self.before.push(Reverse(column)),
                std::cmp::Ordering::Equal => return,
                std::cmp::Ordering::Greater => self.after.push(column),
            }
        }
        *entry += weight;
    }
}
