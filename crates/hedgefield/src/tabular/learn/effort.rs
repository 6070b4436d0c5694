//! How long a run is, and when its error is taken.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::ambiguity::RowShape;
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::tabular::table::{Dimensions, MdpRows, Table};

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

/// The most work in a run whose updates are not given, in about a nanosecond each. It is counted, and never timed,
/// so that the result does not depend on the machine.
pub(crate) const MOST_WORK: f64 = 4e10;

/// A learning curve has a point only after so many more passes, since each point costs a few.
const PASSES_PER_POINT: u64 = 8;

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
    // A guess, since the total's steps are not known beforehand. A run goes on if its policy is not yet good.
    const TOTAL_STEPS: f64 = 30.0;
    if criterion == Criterion::TOTAL {
        return TOTAL_STEPS.recip();
    }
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

/// The last of [`checkpoints_up_to`]: those that are cheap beside the updates between them.
pub(crate) fn curve_up_to(updates: u64, pairs: u64) -> Vec<u64> {
    let all = checkpoints_up_to(updates);
    let crowded = all.windows(2).rposition(|two| two[1] - two[0] < PASSES_PER_POINT.saturating_mul(pairs));
    all[crowded.map_or(0, |place| place + 1)..].to_vec()
}

/// The work in one update of a table with so many stages. An MDP's reads one successor, and a population's all of them.
pub(crate) fn update_work(shape: Dimensions, stages: usize, is_mdp: bool, walks: bool) -> f64 {
    let shocks = shape.shocks as f64;
    let search = if shape.shocks > 3 { 0.6 * shocks * shocks } else { 0.0 };
    let target = if is_mdp { 3.5 } else { 2.5 + 1.5 * shocks * shape.width + search };
    let misses = 1.0 + (shape.stored_bytes() * stages as f64 / 1e7).sqrt().min(6.0);
    target * misses * if walks { 7.0 } else { 1.0 }
}

/// What the sets around an MDP's rows add to that.
pub(crate) fn nature_work(mdp: Option<MdpRows>) -> f64 {
    let Some((table, sets)) = mdp.and_then(|table| Some((table, table.sets?))) else { return 0.0 };
    let each = if matches!(sets.shape, RowShape::Kl | RowShape::Wasserstein(_)) { 120.0 } else { 15.0 };
    20.0 + each * table.shape().width
}

/// The updates that give a table of so many pairs, over all stages, so many rounds.
pub(crate) fn updates_for(rounds: f64, pairs: f64, criterion: Criterion) -> f64 {
    // The long-run average has no time scale that is known beforehand.
    const AVERAGE_STEPS: f64 = 30.0;
    rounds
        * pairs
        * if criterion == Criterion::Average { AVERAGE_STEPS } else { step_decay(criterion).recip() }
}
