//! SSP converges only if the best policy keeps visiting the reference state. The exact plan shows whether it does.

use schemars::JsonSchema;
use serde::Serialize;

use crate::tabular::learn::{ShockSampler, Source, first_highest};
use crate::tabular::solve::Plan;
use crate::tabular::table::Rows;

/// What chose the reference state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Chooser {
    /// The pilot run, from samples alone.
    #[default]
    Pilot,
    /// The exact policy. Only a study from the first release says so.
    Model,
    /// `learn.reference_state`.
    User,
}

impl Source<'_> {
    /// Each state's pair under the exact policy.
    pub(super) fn best_pairs(&self, exact: &Plan) -> Vec<usize> {
        let mut shocks = ShockSampler::new(self);
        let best = |state| {
            let pairs = self.rows.pairs(state);
            // A choice that was dropped as redundant has an equal among the rest.
            pairs.clone().find(|&pair| self.rows.choice(pair) == exact.choices[state]).unwrap_or_else(|| {
                let worths: Vec<f64> =
                    pairs.clone().map(|pair| shocks.worst(pair, &exact.values).mean).collect();
                pairs.start + first_highest(worths.iter().copied())
            })
        };
        (0..self.rows.states()).map(best).collect()
    }
}

/// A recurrent state that `start` leads to in a Markov chain: itself, if it is one.
pub(super) fn recurrent_from(start: usize, chain: &Rows) -> usize {
    let class = &chain.closed_classes([start])[0];
    if class.contains(&(start as u32)) { start } else { class[0] as usize }
}
