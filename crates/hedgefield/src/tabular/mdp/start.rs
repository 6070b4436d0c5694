//! Where an MDP's process begins.

use crate::error::{Error, LAW_SLACK, Result};

/// The state, or the law of the state, from which an MDP's one value is reported.
#[derive(Clone, Debug, PartialEq)]
pub enum MdpStart {
    /// None was given, so it is any of the first so many states: all but one added for episodes that are over.
    Any(usize),
    /// One state.
    State(usize),
    /// Two or more states, rising, each with its chance.
    Law(Vec<(u32, f64)>),
}

impl MdpStart {
    /// From each state's chance. Chances within 1e-6 of summing to 1 are rescaled.
    pub fn from_chances(chances: &[f64]) -> Result<Self> {
        let sum: f64 = chances.iter().sum();
        if let Some(chance) = chances.iter().find(|chance| !(0.0..).contains(*chance)) {
            return Err(Error::invalid(
                "start",
                format!("{chance} is not a chance"),
                "use a number from 0 to 1",
            ));
        } else if (sum - 1.0).abs() > LAW_SLACK {
            let problem = format!("the chances sum to {}, not 1", sum as f32);
            return Err(Error::invalid("start", problem, "change them so that they sum to 1"));
        }
        let possible = (0..).zip(chances).filter(|(_, chance)| **chance > 0.0);
        let law = Vec::from_iter(possible.map(|(state, chance)| (state, chance / sum)));
        Ok(if let [(state, _)] = law[..] { Self::State(state as usize) } else { Self::Law(law) })
    }

    /// Whether a state or a law was given.
    pub fn is_given(&self) -> bool {
        !matches!(self, Self::Any(_))
    }

    /// The state, if one alone was given.
    pub fn state(&self) -> Option<usize> {
        if let Self::State(state) = *self { Some(state) } else { None }
    }

    /// Each possible state, rising, with its chance.
    pub fn chances(&self) -> Vec<(u32, f64)> {
        match self {
            Self::Any(count) => (0..*count as u32).map(|state| (state, 1.0 / *count as f64)).collect(),
            Self::State(state) => vec![(*state as u32, 1.0)],
            Self::Law(law) => law.clone(),
        }
    }

    /// The mean of the states' values.
    pub fn mean(&self, values: &[f64]) -> f64 {
        if values.iter().any(|value| value.is_infinite()) {
            return self.chances().iter().map(|&(state, chance)| chance * values[state as usize]).sum();
        }
        // Summing differences keeps the digits that the values share.
        match self {
            Self::Any(count) => {
                values[0]
                    + values[..*count].iter().map(|value| value - values[0]).sum::<f64>() / *count as f64
            }
            Self::State(state) => values[*state],
            Self::Law(law) => {
                let base = values[law[0].0 as usize];
                base + law
                    .iter()
                    .map(|&(state, chance)| chance * (values[state as usize] - base))
                    .sum::<f64>()
            }
        }
    }

    /// Whether it lies within so many states.
    pub(super) fn fits(&self, states: usize) -> bool {
        match self {
            Self::Any(count) => (1..=states).contains(count),
            Self::State(state) => *state < states,
            Self::Law(law) => !law.is_empty() && law.iter().all(|&(state, _)| (state as usize) < states),
        }
    }
}
