//! SSP's and RVI's update, which differ in how the gain moves.

use super::steps::Steps;
use crate::options::LearnMethod;
use crate::runtime::lanes::Number;
use crate::tabular::learn::{Algorithm, Rule, StepSizes};

const NO_STATE: usize = usize::MAX;

/// The gain of one run. In a vector, that run has the first lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct GainRule {
    steps: Steps,
    gain: f64,
    /// SSP's reference state; under RVI, none.
    reference: usize,
    /// The part of a sweep's move in the gain that is made at once.
    share: f64,
    /// Under SSP, the sweeps so far of the reference state's pairs.
    sweeps: f64,
    /// Under RVI, the gain less the mean of Q.
    offset: f64,
}

impl Steps {
    /// How a run starts on states with so many actions each.
    pub(super) fn algorithm(
        &self,
        actions: &[usize],
        synchronous: bool,
        initial_q: f64,
    ) -> Algorithm<GainRule> {
        let (pairs, gain) = (actions.iter().sum::<usize>() as f64, self.scales.first_gain);
        let (reference, share) = match self.method {
            LearnMethod::Ssp if synchronous => (self.reference(), 1.0),
            LearnMethod::Ssp => (self.reference(), (actions[self.reference()] as f64).recip()),
            LearnMethod::Rvi => (NO_STATE, if synchronous { 0.0 } else { pairs.recip() }),
        };
        let rule = GainRule { steps: *self, gain, reference, share, sweeps: 0.0, offset: gain - initial_q };
        let step_sizes =
            StepSizes::delayed(self.delay(), self.powers()[0], (self.scales.sweeps * pairs) as u64);
        Algorithm { rule, step_sizes, initial_q }
    }
}

impl Rule for GainRule {
    const INITIAL_Q_COMPETES: bool = true;

    /// RVI's gain follows the mean of Q. Each update waits for the last one's, so only one operation lies between.
    #[inline(always)]
    fn update<T: Number>(&mut self, old: T, target: T, step: f64) -> T {
        let gain = self.gain;
        if self.reference == NO_STATE {
            // Rounded so that it and what the gain keeps add up to 1.
            let pull = 1.0 - (1.0 - self.share * step);
            self.gain = gain.mul_add(1.0 - pull, pull * (target.lane(0) - old.lane(0)));
        }
        target.times_plus(step, old.filled(gain).times_plus(-step, old.times_plus(-step, old)))
    }

    /// SSP's paths end at the reference state, whose value moves the gain instead.
    #[inline(always)]
    fn value<T: Number>(&mut self, state: usize, highest: T) -> T {
        if state != self.reference {
            return highest;
        }
        std::hint::cold_path();
        let [least, most] = self.steps.scales.rewards;
        let gain =
            (self.gain + self.share * self.steps.gain_step(self.sweeps) * highest.lane(0)).larger(least);
        (self.gain, self.sweeps) = (if gain < most { gain } else { most }, self.sweeps + self.share);
        highest.filled(0.0)
    }

    fn end_pass<T: Number>(&mut self, q: &[T]) {
        if self.reference == NO_STATE {
            self.gain = self.offset + q.iter().map(|q| q.lane(0)).sum::<f64>() / q.len() as f64;
        }
    }

    fn gain(&self) -> f64 {
        self.gain
    }
}
