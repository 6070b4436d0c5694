//! The `[bound]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::whole;
use crate::error::{Error, Result, check_non_negative};

/// What the guarantees take as given, and what they are asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BoundOptions {
    /// C_F: the next population moves at most 2 C_F times as far as the joint law of states and
    /// actions. Left out, it is estimated.
    pub transition_lipschitz: Option<f64>,
    /// C_r: the mean reward moves at most 2 C_r times as far as the joint law. Left out, it is estimated.
    pub reward_lipschitz: Option<f64>,
    /// The largest absolute mean reward, or cost, of one step. Left out, it is estimated.
    pub reward_size: Option<f64>,
    /// How close a learned Q must come to the grid's. Left out: 1% of the range of values.
    pub error: Option<f64>,
    /// The chance with which it must.
    pub confidence: f64,
    /// The seed of the sample from which constants are estimated.
    #[serde(deserialize_with = "whole")]
    pub seed: u64,
}

impl Default for BoundOptions {
    fn default() -> Self {
        Self {
            transition_lipschitz: None,
            reward_lipschitz: None,
            reward_size: None,
            error: None,
            confidence: 0.95,
            seed: 0,
        }
    }
}

impl BoundOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        check_non_negative("bound.transition_lipschitz", self.transition_lipschitz.unwrap_or(0.0))?;
        check_non_negative("bound.reward_lipschitz", self.reward_lipschitz.unwrap_or(0.0))?;
        check_non_negative("bound.reward_size", self.reward_size.unwrap_or(0.0))?;
        if let Some(error) = self.error.filter(|error| !(error.is_finite() && *error > 0.0)) {
            let problem = format!("{error} is not an error that learning can reach");
            return Err(Error::invalid("bound.error", problem, "use a number above 0, such as 0.01"));
        }
        if !(self.confidence > 0.0 && self.confidence < 1.0) {
            let problem = format!("{} is not a confidence", self.confidence);
            let hint = "use a number above 0 and below 1, such as 0.95";
            return Err(Error::invalid("bound.confidence", problem, hint));
        }
        Ok(())
    }
}
