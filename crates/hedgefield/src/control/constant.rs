//! Policies that never change.

use super::{Context, Controller};
use crate::error::Result;
use crate::population::Batch;

/// A constant decision for each variant.
pub(crate) struct Constants<'a>(pub &'a [Vec<f64>]);

impl<'a> Constants<'a> {
    pub fn one(policy: &'a Vec<f64>) -> Self {
        Self(std::slice::from_ref(policy))
    }
}

impl Controller for Constants<'_> {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        for (entry, column) in batch.decision_columns_mut().enumerate() {
            column.iter_mut().zip(context.variants).for_each(|(share, &own)| *share = self.0[own][entry]);
        }
        Ok(())
    }

    fn variants(&self) -> usize {
        self.0.len()
    }
}
