//! What to fit, and how sure to be.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Result};

/// The most values with weight.
const MAX_POINTS: usize = 100;

/// How to calibrate.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CalibrateOptions {
    /// How many of the latest observations the law is fitted to, and how many ahead the ball is to cover.
    pub window: usize,
    /// The chance that the ball holds the next window's law.
    pub confidence: f64,
    /// The most values with weight.
    pub points: usize,
    /// The order of the Wasserstein distance.
    pub order: f64,
    /// Whether to fit a law for each previous value.
    pub persistent: bool,
    /// The lowest reachable value. Left out, it lies a little below all that was observed.
    pub lowest: Option<f64>,
    /// The highest reachable value. Left out, it lies a little above all that was observed.
    pub highest: Option<f64>,
}

impl Default for CalibrateOptions {
    fn default() -> Self {
        Self {
            window: 26,
            confidence: 0.9,
            points: 5,
            order: 1.0,
            persistent: false,
            lowest: None,
            highest: None,
        }
    }
}

impl CalibrateOptions {
    /// The smallest window.
    pub(super) const MIN_WINDOW: usize = 3;

    pub(super) fn validate(&self) -> Result<()> {
        let finite = |limit: Option<f64>| (limit.unwrap_or(0.0), limit.is_none_or(f64::is_finite));
        let rules = [
            ("window", (self.window as f64, self.window >= Self::MIN_WINDOW), "use 3 observations or more"),
            (
                "confidence",
                (self.confidence, (0.5..1.0).contains(&self.confidence)),
                "use a chance from 0.5 up to but not including 1, such as 0.9",
            ),
            ("points", (self.points as f64, (1..=MAX_POINTS).contains(&self.points)), "use 1 to 100"),
            ("order", (self.order, (1.0..=10.0).contains(&self.order)), "use an order from 1 to 10"),
            ("lowest", finite(self.lowest), "use a finite number"),
            ("highest", finite(self.highest), "use a finite number"),
        ];
        rules.into_iter().find(|(_, (_, holds), _)| !holds).map_or(Ok(()), |(key, (value, _), hint)| {
            Err(Error::invalid(key, format!("{value} is not allowed here"), hint))
        })
    }
}
