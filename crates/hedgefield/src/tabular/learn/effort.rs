//! How long a run is, and when its error is taken.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::population::Criterion;

/// A round visits each pair once for each step that a value looks ahead. After r rounds the default
/// step leaves about 1 / r of the first error.
const FEWEST_ROUNDS: f64 = 10.0;
const AMPLE_ROUNDS: f64 = 100.0;

/// From a moment's work to a few seconds'.
const DEFAULT_UPDATES: RangeInclusive<u64> = 1_000_000..=200_000_000;

/// A longer run takes hours, so it starts only if its updates are given.
const MOST_UNASKED: u64 = 1_000_000_000_000;

/// A run's error is taken so many times in each of its last tenfold growths of the updates.
const CHECKPOINTS_PER_DECADE: u32 = 8;
const DECADES: u32 = 4;

/// The length of a run, against the size of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Effort {
    /// The single-pair updates.
    pub updates: u64,
    /// The pairs of a point and a policy, over all stages.
    pub pairs: u64,
    /// With fewer updates than this, Q still owes much to its initial value.
    pub fewest_useful: u64,
}

impl Effort {
    /// Under a discount or a horizon, where the least visited pair has `share` of the mean number of visits.
    pub(crate) fn discounted(
        pairs: usize,
        share: f64,
        criterion: Criterion,
        given: Option<u64>,
    ) -> Result<Self> {
        let round = pairs as f64 / (share * step_decay(criterion));
        let [fewest, ample] = [FEWEST_ROUNDS, AMPLE_ROUNDS].map(|rounds| (rounds * round).round() as u64);
        let effort = Self::new(pairs as u64, fewest..=ample, DEFAULT_UPDATES, given);
        if given.is_none() && effort.updates > MOST_UNASKED {
            let problem = format!(
                "learning {pairs} pairs under this criterion takes at least {:.1e} updates",
                fewest as f64
            );
            let hint = "use `solve`, lower the discount or the size, or set learn.updates to go ahead";
            return Err(Error::invalid("learn.updates", problem, hint));
        }
        Ok(effort)
    }

    /// The default is the most `useful` updates, kept within the `usual` ones if that leaves the fewest useful.
    pub(crate) fn new(
        pairs: u64,
        useful: RangeInclusive<u64>,
        usual: RangeInclusive<u64>,
        given: Option<u64>,
    ) -> Self {
        let (fewest_useful, ample) = useful.into_inner();
        let default = (*usual.end()).clamp(fewest_useful, ample).max(*usual.start());
        Self { updates: given.unwrap_or(default), pairs, fewest_useful }
    }

    /// Whether each pair is visited often enough for the result to mean something.
    pub fn is_enough(self) -> bool {
        self.updates >= self.fewest_useful
    }
}

/// One over the number of steps that a value looks ahead.
pub(super) fn step_decay(criterion: Criterion) -> f64 {
    (1.0 - criterion.discount()).max(criterion.horizon().map_or(0.0, |steps| 1.0 / steps as f64))
}

/// The updates after which errors are taken: evenly spaced on a log scale.
pub(crate) fn checkpoints_up_to(updates: u64) -> Vec<u64> {
    let decades = |steps: u32| f64::from(steps) / f64::from(CHECKPOINTS_PER_DECADE);
    let back = |steps| (updates as f64 / 10_f64.powf(decades(steps))).ceil() as u64;
    let mut checkpoints =
        Vec::from_iter((1..=DECADES * CHECKPOINTS_PER_DECADE).rev().map(back).chain([updates]));
    checkpoints.dedup();
    checkpoints
}
