//! What all Q-learners share: the update rule, its step sizes, and runs in progress.

use std::sync::Arc;

use crate::error::Result;
use crate::runtime::lanes::Number;
use crate::runtime::progress::Observer;
use crate::tabular::table::Rows;

/// Updates between two reports to the observer, times the square of the number of shock values.
const WORK_PER_TICK: u64 = 1 << 20;

/// A tabulated step takes 2^7 values for each doubling of n + 1, and so is exact below 256.
const KEPT_BITS: u32 = 7;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - KEPT_BITS;

/// How Q follows its targets, for one run or for one in each lane.
pub(crate) trait Rule: Copy {
    /// Whether, along a trajectory, a pair that was never visited can be its state's best.
    const INITIAL_Q_COMPETES: bool;

    /// A pair's new Q.
    fn update<T: Number>(&mut self, old: T, target: T, step: f64) -> T;

    /// What a state is worth as a next state, when its highest Q is first seen to be this.
    #[inline(always)]
    fn value<T: Number>(&mut self, _state: usize, highest: T) -> T {
        highest
    }

    /// A synchronous pass has ended with this Q.
    fn end_pass<T: Number>(&mut self, _q: &[T]) {}

    /// The long-run reward per step that is taken off each target.
    fn gain(&self) -> f64 {
        0.0
    }
}

/// `Q += step * (target - Q)`, under a discount or a horizon.
#[derive(Clone, Copy)]
pub(crate) struct DiscountedRule;

impl Rule for DiscountedRule {
    const INITIAL_Q_COMPETES: bool = false;

    /// The target arrives last, so as little as possible waits for it.
    #[inline(always)]
    fn update<T: Number>(&mut self, old: T, target: T, step: f64) -> T {
        target.times_plus(step, old.times_plus(-step, old))
    }
}

/// The step of a pair that was updated n times before.
#[derive(Clone, Debug)]
pub(crate) enum StepSizes {
    /// `1 / (1 + decay n)`.
    RescaledLinear { decay: f64 },
    /// `(n + 1)^-exponent`.
    Polynomial { exponent: f64 },
    /// `(1 + n / delay)^-exponent`, with n + 1 cut to its 8 leading bits so that a short table holds it.
    Delayed { delay: f64, exponent: f64, table: Arc<[f64]> },
    /// These in turn, and then the last one for ever.
    Listed(Arc<[f64]>),
}

impl StepSizes {
    /// The table reaches so many visits. Later steps are computed when they are needed.
    pub fn delayed(delay: f64, exponent: f64, visits: u64) -> Self {
        let table = (0..slot(visits)).map(|slot| step_in(delay, exponent, slot)).collect();
        Self::Delayed { delay, exponent, table }
    }

    #[inline(always)]
    pub fn after(&self, visits: u64) -> f64 {
        match self {
            Self::RescaledLinear { decay } => 1.0 / (1.0 + decay * visits as f64),
            Self::Polynomial { exponent } => (visits as f64 + 1.0).powf(-exponent),
            Self::Listed(steps) => steps[visits.min(steps.len() as u64 - 1) as usize],
            Self::Delayed { delay, exponent, table } => match table.get(slot(visits)) {
                Some(&step) => step,
                None => delayed_step(*delay, *exponent, visits),
            },
        }
    }
}

#[inline(always)]
fn slot(visits: u64) -> usize {
    (((visits as f64 + 1.0).to_bits() - 1f64.to_bits()) >> DROPPED_BITS) as usize
}

/// One step of [`StepSizes::Delayed`].
#[cold]
pub(crate) fn delayed_step(delay: f64, exponent: f64, visits: u64) -> f64 {
    step_in(delay, exponent, slot(visits))
}

fn step_in(delay: f64, exponent: f64, slot: usize) -> f64 {
    let visit = f64::from_bits(((slot as u64) << DROPPED_BITS) + 1f64.to_bits());
    (1.0 + (visit - 1.0) / delay).powf(-exponent)
}

/// What a run starts from.
#[derive(Clone, Debug)]
pub(crate) struct Algorithm<R> {
    pub rule: R,
    pub step_sizes: StepSizes,
    /// As a reward.
    pub initial_q: f64,
}

/// Where a run has got to.
#[derive(Debug, PartialEq)]
pub(crate) struct Snapshot {
    pub q: Vec<f64>,
    pub gain: f64,
    /// Each pair's updates. It is empty in passes, which reach every pair alike.
    pub visits: Vec<u64>,
}

/// Some runs that keep in step.
pub(crate) trait RunGroup {
    fn count(&self) -> usize;

    /// Makes so many more updates in each.
    fn advance(&mut self, updates: u64);

    fn snapshot(&self, run: usize) -> Snapshot;

    /// Each pair's updates.
    fn visits(&self, run: usize) -> Vec<u64>;

    /// [`Self::advance`] on `rows`, with reports on the way.
    fn advance_observed(&mut self, rows: &Rows, mut updates: u64, observer: &dyn Observer) -> Result<()> {
        let stride = (WORK_PER_TICK / rows.shocks().pow(2) as u64).max(1);
        while updates > 0 {
            let count = updates.min(stride);
            self.advance(count);
            updates -= count;
            observer.tick(count * self.count() as u64)?;
        }
        Ok(())
    }
}
