//! The two update rules in passes, where every pair has had as many visits and so takes the same step.

use super::Steps;
use crate::options::Schedule;
use crate::tabular::learn::Rule;
use crate::tabular::table::Rows;

/// A rule that learns a gain.
pub(super) trait GainRule: Rule<f64> {
    fn gain(&self) -> f64;
}

#[derive(Clone, Copy)]
pub(super) struct Ssp<'a> {
    steps: &'a Steps,
    reference: usize,
    gain: f64,
    /// The part of a pass's move in the gain that is made at once.
    share: f64,
    /// This pass's steps for Q and, at once, for the gain.
    step: f64,
    pull: f64,
}

impl<'a> Ssp<'a> {
    pub fn new(steps: &'a Steps, rows: &Rows, schedule: Schedule) -> Self {
        let (reference, gain) = (steps.reference(), steps.scales.first_gain);
        let moves = if schedule == Schedule::Synchronous { 1 } else { rows.pairs(reference).len() };
        Self { steps, reference, gain, share: (moves as f64).recip(), step: 0.0, pull: 0.0 }
    }
}

impl Rule<f64> for Ssp<'_> {
    fn begin(&mut self, passes: u64) {
        self.step = self.steps.q_step_after(self.step, passes);
        self.pull = self.share * self.steps.gain_step(passes as f64);
    }

    #[inline(always)]
    fn update(&mut self, old: f64, target: f64) -> f64 {
        (target - (old + self.gain)).mul_add(self.step, old)
    }

    #[inline(always)]
    fn worth(&mut self, state: usize, highest: f64) -> f64 {
        if state != self.reference {
            return highest;
        }
        std::hint::cold_path();
        self.gain = self.steps.within_rewards(self.gain + self.pull * highest);
        0.0
    }
}

impl GainRule for Ssp<'_> {
    fn gain(&self) -> f64 {
        self.gain
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rvi<'a> {
    steps: &'a Steps,
    gain: f64,
    /// The gain less the mean of Q.
    offset: f64,
    /// The part of a change in Q that the gain follows at once.
    share: f64,
    /// This pass's step, and that times `share`.
    step: f64,
    pull: f64,
}

impl<'a> Rvi<'a> {
    pub fn new(steps: &'a Steps, rows: &Rows, schedule: Schedule, initial_q: f64) -> Self {
        let share = if schedule == Schedule::Synchronous { 0.0 } else { (rows.pair_count() as f64).recip() };
        let gain = steps.scales.first_gain;
        Self { steps, gain, offset: gain - initial_q, share, step: 0.0, pull: 0.0 }
    }
}

impl Rule<f64> for Rvi<'_> {
    fn begin(&mut self, passes: u64) {
        self.step = self.steps.q_step_after(self.step, passes);
        // Rounded so that it and what the gain keeps add up to 1.
        self.pull = 1.0 - (1.0 - self.share * self.step);
    }

    /// Each update waits for the last one's gain, so only one operation lies between the two.
    #[inline(always)]
    fn update(&mut self, old: f64, target: f64) -> f64 {
        let Self { gain, step, pull, .. } = *self;
        self.gain = gain.mul_add(1.0 - pull, target.mul_add(pull, -pull * old));
        gain.mul_add(-step, target.mul_add(step, old.mul_add(-step, old)))
    }

    fn close(&mut self, q: &[f64]) {
        self.gain = self.offset + q.iter().sum::<f64>() / q.len() as f64;
    }
}

impl GainRule for Rvi<'_> {
    fn gain(&self) -> f64 {
        self.gain
    }
}
