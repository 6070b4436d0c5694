//! The linear system of one Markov chain: (I - β P) x = b.
//!
//! Its solution only corrects values whose residual is then computed afresh, so P is kept in single
//! precision. Each diagonal entry is derived from its rounded row, which keeps the matrix that of a
//! true chain however close β is to 1.

use faer::linalg::solvers::Solve;
use faer::sparse::{SparseColMat, Triplet};

use crate::error::Result;
use crate::progress::Observer;

/// How many Krylov steps may pass without halving the error before they are given up.
const PATIENCE: usize = 25;

/// The most multiplications that a direct solve may need.
const DIRECT_WORK: f64 = 2e10;

#[derive(Default)]
pub(super) struct System {
    blocks: Vec<Block>,
    /// The iterations were too slow last time, and the chains of one problem are much alike.
    direct: bool,
}

/// Consecutive rows, each as x[row] = b[row] / diagonal + the weighted sum of its entries.
#[derive(Default)]
pub(super) struct Block {
    first: usize,
    ends: Vec<u32>,
    /// Column and β P, off the diagonal.
    entries: Vec<(u32, f32)>,
    inverse_diagonal: Vec<f64>,
    /// The weight left of the diagonal, and right of it.
    sides: [f64; 2],
}

/// Writes a [`Block`], row by row.
pub(super) struct RowWriter<'a> {
    block: &'a mut Block,
    discount: f64,
    row: u32,
    row_start: usize,
    /// Where a column was last written. Shock values share most successors, and this merges them.
    seen: [u32; 256],
}

impl Block {
    pub fn rewrite(&mut self, first: usize, discount: f64) -> RowWriter<'_> {
        self.first = first;
        self.ends.clear();
        self.entries.clear();
        self.inverse_diagonal.clear();
        self.sides = [0.0; 2];
        RowWriter { block: self, discount, row: first as u32, row_start: 0, seen: [0; 256] }
    }

    #[inline]
    fn row(&self, index: usize) -> &[(u32, f32)] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.entries[start as usize..self.ends[index] as usize]
    }
}

impl RowWriter<'_> {
    #[inline]
    pub fn add(&mut self, to: u32, chance: f64) {
        if to == self.row {
            return;
        }
        let weight = (self.discount * chance) as f32;
        let seen = &mut self.seen[(to.wrapping_mul(0x9E37_79B1) >> 24) as usize];
        let entries = &mut self.block.entries;
        match entries.get_mut(*seen as usize) {
            Some(entry) if entry.0 == to && *seen as usize >= self.row_start => entry.1 += weight,
            _ => {
                *seen = entries.len() as u32;
                entries.push((to, weight));
            }
        }
    }

    #[inline]
    pub fn end_row(&mut self) {
        let block = &mut *self.block;
        let (mut all, mut left) = (0.0, 0.0);
        for &(to, weight) in &block.entries[self.row_start..] {
            all += f64::from(weight);
            left += if to < self.row { f64::from(weight) } else { 0.0 };
        }
        block.sides = [block.sides[0] + left, block.sides[1] + (all - left)];
        block.inverse_diagonal.push(1.0 / (1.0 - self.discount + all));
        self.row_start = block.entries.len();
        block.ends.push(self.row_start as u32);
        self.row += 1;
    }
}

impl System {
    pub fn blocks_mut(&mut self, count: usize) -> &mut [Block] {
        self.blocks.resize_with(count, Block::default);
        &mut self.blocks
    }

    /// Replaces b by x, to within about `tolerance` in the residual.
    pub fn solve(&mut self, b: &mut Vec<f64>, tolerance: f64, observer: &dyn Observer) -> Result<()> {
        let [left, right] = [0, 1].map(|side| self.blocks.iter().map(|block| block.sides[side]).sum::<f64>());
        if left == 0.0 || right == 0.0 {
            // The population only moves one way through the grid, so one pass is exact.
            self.pass(right > 0.0, b, |_, old| old);
            return Ok(());
        }
        if !self.direct {
            let (x, reached) = self.iterate(b, tolerance, observer)?;
            self.direct = !reached && self.direct_work() <= DIRECT_WORK;
            if !self.direct {
                *b = x;
                return Ok(());
            }
        }
        self.factor_and_solve(b);
        Ok(())
    }

    /// One Gauss-Seidel pass over x. `source` gives a row's b from its number and its old x.
    #[inline]
    fn pass(&self, backward: bool, x: &mut [f64], source: impl Fn(usize, f64) -> f64) {
        let mut update = |block: &Block, index: usize| {
            let row = block.first + index;
            let sum: f64 =
                block.row(index).iter().map(|&(to, weight)| f64::from(weight) * x[to as usize]).sum();
            x[row] = (source(row, x[row]) + sum) * block.inverse_diagonal[index];
        };
        if backward {
            self.blocks
                .iter()
                .rev()
                .for_each(|block| (0..block.ends.len()).rev().for_each(|i| update(block, i)));
        } else {
            self.blocks.iter().for_each(|block| (0..block.ends.len()).for_each(|i| update(block, i)));
        }
    }

    /// A pass each way.
    fn smooth(&self, x: &mut [f64], b: Option<&[f64]>) {
        for backward in [false, true] {
            self.pass(backward, x, |row, _| b.map_or(0.0, |b| b[row]));
        }
    }

    /// BiCGSTAB on the fixed point of [`Self::smooth`]. Returns its best x, and whether that is good enough.
    fn iterate(&self, b: &[f64], tolerance: f64, observer: &dyn Observer) -> Result<(Vec<f64>, bool)> {
        let apply = |x: &[f64], image: &mut Vec<f64>| {
            x.clone_into(image);
            self.smooth(image, None);
            image.iter_mut().zip(x).for_each(|(image, x)| *image = x - *image);
        };
        let mut x = vec![0.0; b.len()];
        let mut residual = x.clone();
        self.smooth(&mut residual, Some(b));
        // In units of the first residual, so that no product overflows.
        let unit = largest(&residual).max(f64::MIN_POSITIVE);
        residual.iter_mut().for_each(|r| *r /= unit);
        let (shadow, mut direction, mut best) = (residual.clone(), residual.clone(), residual.clone());
        let (mut along, mut across) = (Vec::new(), Vec::new());
        let (mut rho, mut lowest, mut mark, mut waited) = (dot(&shadow, &residual), 1.0, 1.0, 0);
        while lowest * unit > tolerance && waited < PATIENCE {
            observer.tick(0)?;
            apply(&direction, &mut along);
            let alpha = rho / dot(&shadow, &along);
            add(&mut x, alpha, &direction);
            add(&mut residual, -alpha, &along);
            apply(&residual, &mut across);
            let omega = dot(&across, &residual) / dot(&across, &across).max(f64::MIN_POSITIVE);
            add(&mut x, omega, &residual);
            add(&mut residual, -omega, &across);
            let next_rho = dot(&shadow, &residual);
            if !next_rho.is_finite() {
                break;
            }
            let size = largest(&residual);
            if size < lowest {
                lowest = size;
                best.copy_from_slice(&x);
            }
            (mark, waited) = if size < 0.5 * mark { (size, 0) } else { (mark, waited + 1) };
            let beta = next_rho / rho * alpha / omega;
            for ((direction, residual), along) in direction.iter_mut().zip(&residual).zip(&along) {
                *direction = residual + beta * (*direction - omega * along);
            }
            rho = next_rho;
        }
        best.iter_mut().for_each(|x| *x *= unit);
        let reached = lowest * unit <= tolerance;
        if !reached {
            // Plain passes always make progress, whatever the Krylov steps did.
            (0..4 * PATIENCE).for_each(|_| self.smooth(&mut best, Some(b)));
        }
        Ok((best, reached))
    }

    fn rows(&self) -> impl Iterator<Item = (usize, f64, &[(u32, f32)])> {
        self.blocks.iter().flat_map(|block| {
            (0..block.ends.len()).map(|i| (block.first + i, block.inverse_diagonal[i].recip(), block.row(i)))
        })
    }

    /// The multiplications in a banded elimination, which a sparse one seldom exceeds.
    fn direct_work(&self) -> f64 {
        let reach =
            |row: usize, entries: &[(u32, f32)]| entries.iter().map(|e| row.abs_diff(e.0 as usize)).max();
        self.rows().map(|(row, _, entries)| (reach(row, entries).unwrap_or(0) as f64).powi(2)).sum()
    }

    /// If the factors can't be had, b stays, and the step is one of value iteration.
    fn factor_and_solve(&self, b: &mut [f64]) {
        let mut triplets = Vec::new();
        for (row, diagonal, entries) in self.rows() {
            triplets.push(Triplet::new(row, row, diagonal));
            triplets.extend(
                entries.iter().map(|&(to, weight)| Triplet::new(row, to as usize, -f64::from(weight))),
            );
        }
        let matrix = SparseColMat::<usize, f64>::try_new_from_triplets(b.len(), b.len(), &triplets);
        if let Some(factors) = matrix.ok().and_then(|matrix| matrix.sp_lu().ok()) {
            factors.solve_in_place(faer::ColMut::from_slice_mut(b).as_mat_mut());
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut [f64], factor: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| if value.abs() > most { value.abs() } else { most })
}
