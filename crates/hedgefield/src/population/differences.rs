//! Gradients by finite differences, for code that gives none of its own.
//!
//! A model need only be sound for shares that sum to 1, so each share moves along the line towards its vertex.

use super::Batch;
use crate::error::Result;

/// The size of a move: about the square root of the rounding error.
const NUDGE: f64 = 3e-8;

/// Adds the gradient of some sums, one for each case, which `add_sums` adds to a list of zeros.
pub(super) fn add_gradient(
    batch: &Batch,
    gradient: &mut Batch,
    mut add_sums: impl FnMut(&Batch, &mut [f64]) -> Result<()>,
) -> Result<()> {
    let (cases, mut moved) = (batch.len(), batch.clone());
    let (mut base, mut sums, mut sizes) = (vec![0.0; cases], vec![0.0; cases], vec![NUDGE; cases]);
    add_sums(batch, &mut base)?;
    for (side, columns) in batch.columns().into_iter().enumerate() {
        for entry in 0..columns.len() / cases.max(1) {
            let (own, simplex) = (entry * cases..(entry + 1) * cases, batch.simplex(side, entry));
            let touched = simplex.clone().map_or(own.clone(), |all| all.start * cases..all.end * cases);
            if simplex.is_some() {
                sizes.fill(NUDGE);
                moved.columns_mut()[side][touched.clone()].iter_mut().for_each(|share| *share *= 1.0 - NUDGE);
            } else {
                sizes
                    .iter_mut()
                    .zip(&columns[own.clone()])
                    .for_each(|(size, x)| *size = NUDGE * x.abs().max(1.0));
            }
            moved.columns_mut()[side][own.clone()].iter_mut().zip(&sizes).for_each(|(x, size)| *x += size);
            sums.fill(0.0);
            add_sums(&moved, &mut sums)?;
            for (case, slope) in gradient.columns_mut()[side][own].iter_mut().enumerate() {
                *slope += (sums[case] - base[case]) / sizes[case];
            }
            moved.columns_mut()[side][touched.clone()].copy_from_slice(&columns[touched]);
        }
    }
    Ok(())
}

/// Adds to each case's sum its entry of each column of `values`, times that of `weights`.
pub(super) fn add_products(values: &[f64], weights: &[f64], sums: &mut [f64]) {
    let cases = sums.len().max(1);
    for (values, weights) in values.chunks_exact(cases).zip(weights.chunks_exact(cases)) {
        sums.iter_mut()
            .zip(values.iter().zip(weights))
            .for_each(|(sum, (value, weight))| *sum += value * weight);
    }
}
