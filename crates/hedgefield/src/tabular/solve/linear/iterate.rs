//! Iterative solvers for a chain's linear system.

use super::Matrix;
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::solve::scale::range;

/// How many Krylov steps may pass without halving the error before they are given up.
const PATIENCE: usize = 25;

/// Richardson steps go on while this many of them halve the error.
const MIXING_STEPS: usize = 3;

/// Sums the series b + β P b + ..., taking out the constant part of each term, which is all that
/// lasts in a chain that mixes quickly. Returns the sum and the constants' total, or nothing if it doesn't.
pub(super) fn by_mixing(matrix: &Matrix, b: &[f64], tolerance: f64) -> Option<(Vec<f64>, f64)> {
    let (mut sum, mut term, mut next) = (vec![0.0; b.len()], b.to_vec(), vec![0.0; b.len()]);
    let ((mut least, mut most), mut constant, mut mark) = (range(b), 0.0, f64::INFINITY);
    for step in 0.. {
        let middle = least.midpoint(most);
        constant += middle;
        sum.iter_mut().zip(&term).for_each(|(sum, term)| *sum += term - middle);
        if most - least <= 2.0 * tolerance {
            break;
        }
        if step % MIXING_STEPS == 0 && most - least > 0.5 * std::mem::replace(&mut mark, most - least) {
            return None;
        }
        (least, most) = matrix.step(&term, middle, &mut next);
        std::mem::swap(&mut term, &mut next);
    }
    Some((sum, constant))
}

/// A Gauss-Seidel pass each way.
fn smooth(matrix: &Matrix, x: &mut [f64], b: impl Fn(usize) -> f64) {
    for backward in [false, true] {
        matrix.pass(backward, x, |row, _| b(row));
    }
}

/// BiCGSTAB on the fixed point of [`smooth`]. Returns its best x, and whether that is good enough.
pub(super) fn by_krylov(
    matrix: &Matrix,
    anchors: Option<&[u32]>,
    b: &[f64],
    tolerance: f64,
    observer: &dyn Observer,
) -> Result<(Vec<f64>, bool)> {
    let apply = |x: &[f64], image: &mut Vec<f64>| {
        x.clone_into(image);
        smooth(matrix, image, |row| anchors.map_or(0.0, |anchors| -x[anchors[row] as usize]));
        image.iter_mut().zip(x).for_each(|(image, x)| *image = x - *image);
    };
    let mut x = vec![0.0; b.len()];
    let mut residual = x.clone();
    smooth(matrix, &mut residual, |row| b[row]);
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
    if !reached && anchors.is_none() {
        // Gauss-Seidel passes always make progress, whatever the Krylov steps did.
        (0..4 * PATIENCE).for_each(|_| smooth(matrix, &mut best, |row| b[row]));
    }
    Ok((best, reached))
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
