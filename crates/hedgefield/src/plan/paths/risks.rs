//! Keeping a risk: its event has a price, which rises while the event is too likely and falls while it is not.
//!
//! ```text
//! maximise over policies:  worst-case reward - sum over risks of price * (worst-case chance - aim)
//! ```
//!
//! Each term has its own paths and its own adversary. The gradient comes from a smoothed event, but the price follows
//! the true one, so the smoothing moves the chance that is reached by nothing.

use super::feedback::Critic;
use super::network::Adam;
use super::rollout::{Goal, Rollout};
use crate::population::Model;

/// The first aim, as a share of the chance allowed. The rest is room for a check on new paths to confirm it.
pub(super) const AIM: f64 = 0.88;

/// The most that a price changes in an iteration, in its logarithm.
const PRICE_RATE: f64 = 0.05;

/// A price stays within this factor of the size of the rewards.
const PRICE_RANGE: f64 = 1e4;

/// The running chance rests on about so many events.
const EVENTS: f64 = 4.0;

/// The smoothing is so wide that it covers this share of the paths, or the aim if that is more. It follows at this
/// rate, down to this share of its first width.
const COVERED: f64 = 0.08;
const WIDTH_RATE: f64 = 0.02;
const LEAST_WIDTH: f64 = 2e-3;

/// A smooth step from 0 to 1 in a risk's peak. Its tails are heavy, so that a path far from the edge still has a slope.
#[derive(Clone, Copy)]
pub(super) struct SoftEvent {
    /// The peak's entry in a situation.
    pub entry: usize,
    pub width: f64,
}

impl SoftEvent {
    /// Its value and its slope.
    pub fn at(self, peak: f64) -> [f64; 2] {
        let (scaled, length) = (peak / self.width, (peak / self.width).hypot(1.0));
        [0.5 + 0.5 * scaled / length, 0.5 / (self.width * length.powi(3))]
    }
}

/// One risk of a policy in training.
#[derive(Clone)]
pub(super) struct Constraint {
    pub aim: f64,
    /// What a unit of chance is worth in rewards. It is 0 before the first iteration.
    pub price: f64,
    pub critic: Option<(Critic, Adam)>,
    event: SoftEvent,
    /// The size of the rewards, and the least width. A peak counts in training from that far below 0, which keeps a
    /// policy that meets nothing random off the very edge.
    unit: f64,
    edge: f64,
    chance: f64,
}

impl Constraint {
    pub fn all(model: &Model) -> Vec<Self> {
        let new = |(entry, risk): (usize, &crate::population::Risk)| Self {
            aim: AIM * risk.chance,
            price: 0.0,
            critic: None,
            event: SoftEvent { entry, width: 1.0 },
            unit: 0.0,
            edge: 0.0,
            chance: risk.chance,
        };
        model.peaks().zip(model.structure().risk_list()).map(new).collect()
    }

    pub fn goal(&self) -> Goal<'_> {
        Goal { event: Some(self.event), critic: self.critic.as_ref().map(|own| &own.0) }
    }

    /// Whether the price is too low to have shaped the policy.
    pub fn is_slack(&self) -> bool {
        self.price < 10.0 * self.unit / PRICE_RANGE
    }

    /// Whether the price has risen as far as it can.
    pub fn is_hopeless(&self) -> bool {
        self.price > 0.1 * self.unit * PRICE_RANGE
    }

    /// Follows what some blocks of paths met, at a `pace` from 0 to 1, and returns their chance of the event. `totals`
    /// are the rewards of other paths.
    pub fn follow(&mut self, blocks: &[Rollout], totals: &[f64], pace: f64) -> f64 {
        let ends = Vec::from_iter(blocks.iter().flat_map(|block| block.ends(self.event.entry)));
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            ends.iter().map(|&[peak, ratio]| of(peak, ratio)).sum::<f64>() / ends.len() as f64
        };
        // A policy that does next to nothing may cost next to nothing, so the size is the greatest so far.
        self.unit = self.unit.max(totals.iter().map(|total| total.abs()).sum::<f64>() / totals.len() as f64);
        if self.price == 0.0 {
            [self.unit, self.event.width] =
                [self.unit, mean(&|peak, _| peak.abs())].map(|own| if own > 0.0 { own } else { 1.0 });
            (self.price, self.edge) = (self.unit, LEAST_WIDTH * self.event.width.min(1.0));
        }
        let chance = mean(&|peak, ratio| if peak > -self.edge { ratio } else { 0.0 });
        let forgotten = (ends.len() as f64 * self.chance.max(self.aim) / EVENTS).min(1.0);
        self.chance += forgotten * (chance - self.chance);
        let excess = (self.chance - self.aim) / self.chance.max(2.0 * self.aim);
        self.price *= (pace * PRICE_RATE.min(forgotten / 2.0) * excess).exp();
        self.price = self.price.clamp(self.unit / PRICE_RANGE, self.unit * PRICE_RANGE);
        let (wanted, covered) =
            (self.aim.max(COVERED), mean(&|peak, _| f64::from(peak.abs() < self.event.width)));
        self.event.width = (self.event.width * (WIDTH_RATE * (1.0 - covered / wanted)).exp()).max(self.edge);
        chance
    }
}
