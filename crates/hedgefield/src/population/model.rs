//! The description of a population model, and its checks.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Allowed, Domain, Dynamics, Law, Shock, Space, Structure};
use crate::error::{Error, Result, check_non_negative, checked_law, count};

/// The longest finite horizon.
const MAX_HORIZON: usize = 1_000_000;

/// The most pairs of a state and an action: every step of the model reads a share for each.
const MAX_KINDS: usize = 100_000;

/// Likewise with groups, and the most states that those may make.
const MAX_GROUPED_KINDS: usize = 1_000_000;
const MAX_GROUPED_STATES: usize = 200_000;

/// A population to steer.
#[derive(Clone)]
pub struct Model {
    /// For titles.
    pub name: String,
    /// The states of one agent.
    pub states: Space,
    /// The actions of one agent.
    pub actions: Space,
    /// For each state, the action laws that the planner may choose.
    pub allowed: Vec<Allowed>,
    /// The common shock.
    pub shock: Shock,
    /// How payoffs add up over time.
    pub criterion: Criterion,
    /// Whether the payoff is a reward or a cost.
    pub sense: Sense,
    /// Today's population, one share for each state.
    pub start: Option<Vec<f64>>,
    /// The payoff and the next population.
    pub dynamics: Arc<dyn Dynamics>,
}

/// How payoffs add up over time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Criterion {
    /// For ever, with this discount in [0, 1). An ordinary MDP also takes 1: the total until the process rests.
    Discounted(f64),
    /// Over so many steps, with a policy for each.
    Horizon {
        /// The number of payoffs.
        steps: usize,
        /// From 0 to 1.
        discount: f64,
    },
    /// For ever, by the long-run mean per step.
    Average,
}

/// Whether a model's payoff is sought or avoided. Results always come in the model's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sense {
    /// More is better.
    Reward,
    /// Less is better.
    Cost,
}

impl Sense {
    /// Turns a payoff into a reward, or a reward back into a payoff.
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Reward => value,
            Self::Cost => 0.0 - value,
        }
    }

    /// `reward` or `cost`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Reward => "reward",
            Self::Cost => "cost",
        }
    }
}

impl Criterion {
    /// An ordinary MDP's total until the process rests.
    pub const TOTAL: Self = Self::Discounted(1.0);

    /// The weight of the next step against this one.
    pub fn discount(self) -> f64 {
        match self {
            Self::Discounted(discount) | Self::Horizon { discount, .. } => discount,
            Self::Average => 1.0,
        }
    }

    /// The number of steps that have their own values and choices.
    pub fn stages(self) -> usize {
        match self {
            Self::Discounted(_) | Self::Average => 1,
            Self::Horizon { steps, .. } => steps,
        }
    }

    /// The number of steps after which at most `tail` of the whole weight is left.
    pub(crate) fn steps_until(self, tail: f64) -> usize {
        match self {
            Self::Discounted(discount) => (tail.ln() / discount.ln()).ceil().max(1.0) as usize,
            Self::Average => tail.recip().min(1e4) as usize,
            Self::Horizon { steps, .. } => steps,
        }
    }

    /// The sum of the weights of all payoffs from a step on, counted from that step.
    pub(crate) fn weight_from(self, step: usize) -> f64 {
        match self {
            Self::Average => 1.0,
            Self::Discounted(discount) => (1.0 - discount).recip(),
            Self::Horizon { steps, discount: 1.0 } => (steps - step) as f64,
            Self::Horizon { steps, discount } => {
                -((steps - step) as f64 * discount.ln()).exp_m1() / (1.0 - discount)
            }
        }
    }

    /// Refuses a step past the horizon.
    pub fn check_step(self, step: usize) -> Result<()> {
        let Some(steps) = self.horizon().filter(|&steps| step >= steps) else { return Ok(()) };
        let problem = format!("a horizon of {steps} steps is over by step {step}");
        Err(Error::invalid("step", problem, format!("use 0 to {}", steps - 1)))
    }

    /// The number of steps, if it is finite.
    pub fn horizon(self) -> Option<usize> {
        if let Self::Horizon { steps, .. } = self { Some(steps) } else { None }
    }

    /// [`Self::validate`] for an ordinary MDP, which may also have [`Self::TOTAL`].
    pub fn validate_for_mdp(self) -> Result<()> {
        match self {
            Self::Discounted(discount) => Self::Horizon { steps: 1, discount }.validate(),
            _ => self.validate(),
        }
    }

    /// Refuses a discount or a horizon out of range.
    pub fn validate(self) -> Result<()> {
        match self {
            Self::Discounted(discount) if !(0.0..1.0).contains(&discount) => Err(Error::invalid(
                "discount",
                format!("a discount of {discount} gives no finite value"),
                "use a number from 0 to below 1; for no discounting, give a `horizon`, or `average = true` in its place",
            )),
            Self::Horizon { steps, .. } if !(1..=MAX_HORIZON).contains(&steps) => Err(Error::invalid(
                "horizon",
                format!("a horizon of {steps} steps is not allowed"),
                format!("use 1 to {MAX_HORIZON}, or a discount alone"),
            )),
            Self::Horizon { discount, .. } if !(0.0..=1.0).contains(&discount) => Err(Error::invalid(
                "discount",
                format!("{discount} is not a discount"),
                "use a number from 0 to 1",
            )),
            _ => Ok(()),
        }
    }
}

impl Structure {
    /// Refuses a model that is too large once so many compartments are split into the groups.
    pub fn check_size(&self, compartments: usize, actions: usize) -> Result<()> {
        let states =
            self.groups.iter().fold(compartments as f64, |all, group| all * group.labels.len() as f64);
        if !self.groups.is_empty() && states > MAX_GROUPED_STATES as f64 {
            let problem = format!("the groups make {} states", count(states));
            let hint = format!("keep to {}, with fewer or coarser groups", count(MAX_GROUPED_STATES as f64));
            return Err(Error::invalid("groups", problem, hint));
        }
        let most = if self.groups.is_empty() { MAX_KINDS } else { MAX_GROUPED_KINDS };
        if states * actions as f64 > most as f64 {
            let problem = format!("states times actions make {}", states * actions as f64);
            let hint = format!("keep that to {most}, or give one agent's problem as an ordinary MDP");
            return Err(Error::invalid("actions", problem, hint));
        }
        Ok(())
    }
}

impl Model {
    /// Checks everything but the dynamics, whose results are checked as they are computed.
    pub fn validate(&self) -> Result<()> {
        self.validate_structure()?;
        self.structure().check_size(self.compartments().len(), self.actions.count())?;
        match self.structure().groups.is_empty() {
            true => self.states.validate("states")?,
            false => Space { names: self.compartments().to_vec(), positions: None }.validate("states")?,
        }
        self.actions.validate("actions")?;
        self.check_last(&self.shock.checked_law("shock")?)?;
        self.criterion.validate()?;
        self.checked_start()?;
        if self.allowed.len() != self.states.count() {
            let problem =
                format!("there are {} entries for {} states", self.allowed.len(), self.states.count());
            return Err(Error::invalid("policy", problem, "give one for each state"));
        }
        let mut rules = self.allowed.iter().zip(&self.states.names);
        rules.try_for_each(|(allowed, state)| allowed.validate(&format!("policy.{state}"), &self.actions))
    }

    /// This model, if it is valid, with its law and its start rescaled to sum to exactly 1.
    pub(crate) fn checked(&self) -> Result<Self> {
        self.validate()?;
        let shock = Shock { law: self.shock.checked_law("shock")?, ..self.shock.clone() };
        Ok(Self { shock, start: self.checked_start()?, ..self.clone() })
    }

    /// For each state, the laws that give one of the actions open there as many as its range allows, end to end.
    pub(crate) fn pure_laws(&self) -> Vec<Vec<f64>> {
        let (count, least) = (self.actions.count(), self.least_decision());
        let laws = |(allowed, least): (&Allowed, &[f64])| {
            let law = |(action, domain): (usize, Domain)| {
                let mut law = Vec::from_iter((0..count).map(|other| f64::from(other == action)));
                if let Allowed::Ranges(_) = allowed {
                    let more = (domain.bounds()[1] - least[action]).min(least[0]);
                    law.copy_from_slice(least);
                    law[0] -= more;
                    law[action] += more;
                }
                law
            };
            allowed.shares(count).into_iter().flat_map(law).collect()
        };
        self.allowed.iter().zip(least.chunks(count)).map(laws).collect()
    }

    /// Refuses a start that has no latest shock, if the value under `law` depends on it.
    pub(crate) fn check_last(&self, law: &Law) -> Result<()> {
        let missing = law.rows() > 1 && self.start.is_some() && self.shock.last.is_none();
        if missing { Err(self.shock.needs_last("shock")) } else { Ok(()) }
    }

    /// Today's population, rescaled to sum to exactly 1.
    fn checked_start(&self) -> Result<Option<Vec<f64>>> {
        let Some(start) = &self.start else { return Ok(None) };
        for (name, &share) in self.states.names.iter().zip(start) {
            check_non_negative(&format!("start.{name}"), share)?;
        }
        checked_law("start", start, self.states.count()).map(Some)
    }
}
