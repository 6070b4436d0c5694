//! The steps and the reference state, with every default settled.
//!
//! ```text
//! a(n) = (1 + n / delay)^-exponent                     for a pair updated n times before
//! b(m) = gain_step (1 + m / delay)^-gain_exponent      for the gain, after m sweeps
//! ```

use serde::Serialize;

use crate::error::{Error, Result};
use crate::options::{GainMethod, LearnMethod, LearnOptions};
use crate::tabular::learn::delayed_step;

/// A state whose return time or memory is shorter than these is given them, which damps the first updates.
const LEAST_SSP_TIME: f64 = 2.0;
const LEAST_RVI_DELAY: f64 = 3.0;

/// V(i0) is about the return time times the gain's error, so the gain's first error fades as m^-pull. More pull
/// means more noise in the end, but a short run needs it to forget its start: it is `PULL * sqrt(delay / sweeps)`.
const PULL: f64 = 100.0;
const LEAST_PULL: f64 = 3.0;

/// The most of its error that one sweep may take off the gain, so that it does not overshoot.
const MOST_CORRECTED: f64 = 0.5;

/// What the default steps are scaled by. Rewards are to be maximised: a cost is negated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scales {
    /// A state that a good policy keeps visiting.
    pub reference: usize,
    /// The mean number of steps between its visits.
    pub return_time: f64,
    /// For about how many steps the state that one starts from matters.
    pub memory: f64,
    /// About how often each pair will be updated. It may be infinite.
    pub sweeps: f64,
    /// A typical reward: the first guess at the gain.
    pub first_gain: f64,
    /// The least and the greatest reward, between which SSP keeps its gain.
    pub rewards: [f64; 2],
}

/// A learner's settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Steps {
    /// The update rule.
    pub method: LearnMethod,
    /// The reference state and the rest of what the defaults came from.
    pub scales: Scales,
    /// The delay in a(n) and b(m).
    pub delay: f64,
    /// The exponent in a(n).
    pub exponent: f64,
    /// b(0).
    pub gain_step: f64,
    /// The exponent in b(m).
    pub gain_exponent: f64,
}

impl Steps {
    /// The steps that `options` ask for, and otherwise those that suit `scales`.
    ///
    /// They are refused unless a tends to 0, its sum and that of b are infinite, and b / a tends to 0.
    pub fn new(method: LearnMethod, scales: Scales, options: &LearnOptions) -> Result<Self> {
        options.validate()?;
        Self::of(options.gain_method(method)?, scales)
    }

    pub(super) fn of(method: GainMethod, scales: Scales) -> Result<Self> {
        let Scales { return_time, memory, sweeps, first_gain, rewards: [least, most], .. } = scales;
        if !(return_time >= 1.0
            && sweeps > 0.0
            && (return_time + memory + first_gain).is_finite()
            && least <= most)
        {
            let hint = "use finite numbers, a return time of 1 or more, and the least reward first";
            return Err(Error::invalid("scales", format!("{scales:?} cannot scale the steps"), hint));
        }
        let (method, delay, exponent, gain_step, gain_exponent) = match method {
            GainMethod::Ssp { delay, exponent, gain_step, gain_exponent } => {
                let usual = 2.0 * return_time.max(memory).max(LEAST_SSP_TIME);
                (LearnMethod::Ssp, delay.unwrap_or(usual), exponent, gain_step, gain_exponent)
            }
            GainMethod::Rvi { delay, exponent } => {
                (LearnMethod::Rvi, delay.unwrap_or(memory.max(LEAST_RVI_DELAY)), exponent, None, 1.0)
            }
        };
        let pull = (PULL * (delay / sweeps).sqrt()).max(LEAST_PULL);
        let gain_step = gain_step.unwrap_or((pull / delay).min(MOST_CORRECTED) / return_time);
        Ok(Self { method, scales, delay, exponent, gain_step, gain_exponent })
    }

    /// The state at which SSP's paths end.
    pub fn reference(&self) -> usize {
        self.scales.reference
    }

    /// a(n): the step of a pair that was updated n times before. n + 1 is cut to its 8 leading bits.
    pub fn q_step(&self, visits: u64) -> f64 {
        delayed_step(self.delay, self.exponent, visits)
    }

    /// b(m): the step of SSP's gain after m sweeps.
    #[inline(always)]
    pub fn gain_step(&self, sweeps: f64) -> f64 {
        let shrink = self.delay / (self.delay + sweeps);
        if self.gain_exponent == 1.0 {
            return self.gain_step * shrink;
        }
        std::hint::cold_path();
        self.gain_step * shrink.powf(self.gain_exponent)
    }

    /// The number of visits over which the steps stay near their first size.
    pub fn delay(&self) -> f64 {
        self.delay
    }

    /// The powers at which a and b fall.
    pub fn powers(&self) -> [f64; 2] {
        [self.exponent, self.gain_exponent]
    }
}
