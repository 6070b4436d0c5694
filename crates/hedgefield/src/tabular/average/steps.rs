//! The steps and the reference state, with every default settled.
//!
//! ```text
//! a(n) = (1 + n / delay)^-exponent                     for a pair updated n times before
//! b(m) = gain_step (1 + m / delay)^-gain_exponent      for the gain, after m sweeps
//! ```

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::options::{LearnMethod, LearnOptions};
use crate::tabular::learn::Number;

/// a(n) takes 2^7 values for each doubling of n + 1, and so is exact below 256.
const FINE_BITS: u32 = 7;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - FINE_BITS;

/// What the default steps are scaled by. Rewards are to be maximised: a cost is negated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
        let Scales { return_time, memory, sweeps, first_gain, rewards: [least, most], .. } = scales;
        if !(return_time >= 1.0
            && sweeps > 0.0
            && (return_time + memory + first_gain).is_finite()
            && least <= most)
        {
            let hint = "use finite numbers, a return time of 1 or more, and the least reward first";
            return Err(Error::invalid("scales", format!("{scales:?} cannot scale the steps"), hint));
        }
        let (exponent, gain_exponent) = options.exponents(method)?;
        let delay = options.step_delay.unwrap_or(match method {
            LearnMethod::Ssp => 2.0 * return_time.max(memory).max(2.0),
            LearnMethod::Rvi => memory.max(3.0),
        });
        // V(i0) is about the return time times the gain's error, so the first error fades as m^-pull.
        // More pull means more noise in the end, but a short run needs it to forget its start.
        let pull = (100.0 * (delay / sweeps).sqrt()).max(3.0);
        let gain_step = options.gain_step.unwrap_or((pull / delay).min(0.5) / return_time);
        Ok(Self { method, scales, delay, exponent, gain_step, gain_exponent })
    }

    /// The state at which SSP's paths end.
    pub fn reference(&self) -> usize {
        self.scales.reference
    }

    /// Where SSP keeps its gain.
    #[inline(always)]
    pub(super) fn within_rewards(&self, gain: f64) -> f64 {
        let [least, most] = self.scales.rewards;
        let gain = gain.larger(least);
        if gain < most { gain } else { most }
    }

    /// a(n): the step of a pair that was updated n times before. n + 1 is cut to its 8 leading bits.
    pub fn q_step(&self, visits: u64) -> f64 {
        self.step_in(Tally::of(visits).slot())
    }

    /// a(n), given a(n - 1), which is mostly the same.
    pub(super) fn q_step_after(&self, last: f64, visits: u64) -> f64 {
        let same = visits > 0 && Tally::of(visits - 1).slot() == Tally::of(visits).slot();
        if same { last } else { self.q_step(visits) }
    }

    /// The step that has this [`Tally::slot`].
    pub(super) fn step_in(&self, slot: usize) -> f64 {
        let visit = f64::from_bits(((slot as u64) << DROPPED_BITS) + 1f64.to_bits());
        (1.0 + (visit - 1.0) / self.delay).powf(-self.exponent)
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

/// A count n of visits, kept as the bits of the double n + 1 less those of 1. Its top bits number the step,
/// and it is counted on with no floating-point work for an update to wait for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally(u64);

impl Tally {
    pub fn of(visits: u64) -> Self {
        Self((visits as f64 + 1.0).to_bits() - 1f64.to_bits())
    }

    #[inline(always)]
    pub fn next(self) -> Self {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        Self(self.0 + (1_u64 << FRACTION_BITS).wrapping_shr((self.0 >> FRACTION_BITS) as u32))
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 >> DROPPED_BITS) as usize
    }
}
