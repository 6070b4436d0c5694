//! Gradients by finite differences, for code that gives none of its own.
//!
//! A model need only be sound for shares that sum to 1, so each share moves along the line towards its vertex.

use super::Batch;
use crate::error::Result;

/// The size of a move: about the square root of the rounding error.
const NUDGE: f64 = 3e-8;

/// About the most numbers in one batch. A call may be costly, so each moves many entries.
const BATCH_NUMBERS: usize = 1 << 19;

/// Adds the gradient of some sums, one for each case. `add_sums` adds them to a list of zeros, for a batch that holds
/// several copies of the cases, one after another.
pub(super) fn add_gradient(
    batch: &Batch,
    gradient: &mut Batch,
    mut add_sums: impl FnMut(&Batch, &mut [f64]) -> Result<()>,
) -> Result<()> {
    let (cases, mut moved, columns) = (batch.len().max(1), batch.clone(), batch.columns());
    let entries =
        Vec::from_iter((0..2).flat_map(|side| (0..batch.varied()[side]).map(move |entry| (side, entry))));
    for entries in entries.chunks((BATCH_NUMBERS / (cases * entries.len()).max(1)).max(1)) {
        // The last copy stays as it is.
        let wide = cases * (entries.len() + 1);
        moved.resize(wide);
        for (copies, own) in moved.columns_mut().into_iter().zip(columns) {
            for (copies, own) in copies.chunks_exact_mut(wide).zip(own.chunks_exact(cases)) {
                copies.chunks_exact_mut(cases).for_each(|copy| copy.copy_from_slice(own));
            }
        }
        let (mut sizes, mut sums) = (vec![NUDGE; wide], vec![0.0; wide]);
        for ((copy, &(side, entry)), sizes) in entries.iter().enumerate().zip(sizes.chunks_exact_mut(cases)) {
            let (all, place) = (&mut moved.columns_mut()[side], |entry| {
                entry * wide + copy * cases..entry * wide + (copy + 1) * cases
            });
            match batch.simplex(side, entry) {
                Some(others) => others
                    .for_each(|other| all[place(other)].iter_mut().for_each(|share| *share *= 1.0 - NUDGE)),
                None => {
                    sizes.iter_mut().zip(&all[place(entry)]).for_each(|(size, x)| *size *= x.abs().max(1.0))
                }
            }
            all[place(entry)].iter_mut().zip(sizes).for_each(|(x, size)| *x += *size);
        }
        add_sums(&moved, &mut sums)?;
        for (first, &(side, entry)) in (0..).step_by(cases).zip(entries) {
            for (case, slope) in gradient.columns_mut()[side][entry * cases..][..cases].iter_mut().enumerate()
            {
                *slope += (sums[first + case] - sums[wide - cases + case]) / sizes[first + case];
            }
        }
    }
    Ok(())
}

/// Adds to the sum for each copy of so many cases its entry of each column of `values`, times the case's of `weights`.
pub(super) fn add_products(values: &[f64], weights: &[f64], cases: usize, sums: &mut [f64]) {
    for (values, weights) in values.chunks_exact(sums.len()).zip(weights.chunks_exact(cases)) {
        let terms = values.iter().zip(weights.iter().cycle());
        sums.iter_mut().zip(terms).for_each(|(sum, (value, weight))| *sum += value * weight);
    }
}
