//! Whether a policy's values belong to its model, by their Bellman residual.
//!
//! Values within e of the fixed point of T have |T V - V| <= 2 e. That needs no record of the model that was
//! solved, so it also catches dynamics that changed between solving and saving.

use rayon::prelude::*;

use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::tabulate::Expander;
use crate::population::{Criterion, rounding_slack};
use crate::tabular::solve::{Maximin, range};
use crate::tabular::table::{Scan, Table};

impl GridPolicy {
    /// In words, a grid point whose value the model contradicts. On a grid of more than `cases` steps of the
    /// model, only about so many are tried, evenly spread. Under a horizon, the first and last steps are.
    pub fn contradiction(&self, cases: f64) -> Result<Option<String>> {
        let (criterion, shape) = (self.model().criterion, self.problem.table().shape());
        // The error bound is then the gain's, and says nothing of the relative values.
        if criterion == Criterion::Average && (self.plan.learned.is_some() || !self.plan.converged) {
            return Ok(None);
        }
        let stride = (shape.pairs * shape.shocks as f64 / cases).ceil().max(1.0) as usize;
        let entries = Vec::from_iter((0..self.entries()).step_by(stride));
        let (error, highest) = (2.0 * (self.plan.error_bound + self.plan.tie), range(&self.plan.gains).1);
        let mut steps = vec![criterion.stages() - 1, 0];
        steps.dedup();
        for step in steps {
            let slack = rounding_slack(self.values_at(step));
            let fits = |saved: f64, gain: Option<f64>, implied: f64| {
                // Below the highest gain, the adversary gives up relative value to reach a lower gain.
                let may_fall_short = gain.is_some_and(|gain| gain < highest) && !self.ball.is_fixed();
                (implied - saved).abs() <= error + slack(saved) || (may_fall_short && implied < saved)
            };
            let blocks = entries.par_chunks(shape.block()).map(|block| self.among(block, step, fits));
            if let Some(found) = blocks.find_map_first(Result::transpose) {
                return found.map(Some);
            }
        }
        Ok(None)
    }

    /// [`Self::contradiction`] among some entries at one step.
    fn among(
        &self,
        entries: &[usize],
        step: usize,
        fits: impl Fn(f64, Option<f64>, f64) -> bool,
    ) -> Result<Option<String>> {
        let (Self { problem, plan, .. }, model) = (self, self.model());
        let populations = Vec::from_iter(entries.iter().flat_map(|&entry| self.situation(step, entry)));
        let (values, discount) = (self.values_at(step + 1), model.criterion.discount());
        let scan = Scan { states: 0..entries.len(), only: &[], values, discount, step };
        let (mut chooser, mut found) = (Maximin::new(&self.ball), None);
        let mut expander = Expander::new(model, &*problem.grid, &problem.policies);
        expander.expand(&populations, &scan, |index, pairs, _| {
            let entry = entries[index];
            let (saved, gain) = (self.values_at(step)[entry], plan.gains.get(entry).copied());
            let implied = chooser.choose(entry, pairs, plan.tie).value - gain.unwrap_or(0.0);
            if !fits(saved, gain, implied) {
                found.get_or_insert((entry, saved, implied));
            }
        })?;
        Ok(found.map(|(entry, saved, implied)| {
            let shares = model.situation_names().into_iter().zip(self.situation(step, entry));
            let shares = Vec::from_iter(shares.map(|(name, share)| format!("{name} = {}", share as f32)));
            let [saved, implied] = [saved, implied].map(|reward| model.sense.apply(reward));
            format!(
                "its `step`, its `{}` or a parameter has changed: at the population {} the saved value is \
                 {saved}, but one step of the model gives {implied}",
                model.sense.word(),
                shares.join(", ")
            )
        }))
    }
}
