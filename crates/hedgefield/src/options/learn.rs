//! The `[learn]` section.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::counts::{optional_whole, seed, whole};
use super::{Log, check_positive};
use crate::error::{Error, Result};

/// The most runs that one call may learn for each radius.
const MAX_SEEDS: u64 = 100_000;

/// The most updates in one run: weeks of work.
const MAX_UPDATES: u64 = 10_u64.pow(15);

/// The most calls to a simulator. A round keeps all its answers in memory.
const MAX_CALLS: u64 = 10_000_000;

/// How to learn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LearnOptions {
    /// Single-pair updates in each run. Left out: until the policy is good, or for about a minute.
    #[serde(deserialize_with = "optional_whole")]
    pub updates: Option<u64>,
    /// The most cases to put to a simulator. A model with equations is then learned as if they were one. Left out:
    /// 100,000 for a simulator.
    #[serde(deserialize_with = "optional_whole", skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    /// How many runs.
    #[serde(deserialize_with = "whole")]
    pub seeds: u64,
    /// The first run's seed; the others count up from it.
    #[serde(deserialize_with = "seed")]
    pub seed: u64,
    /// With w here, a pair visited n times before takes the step (n + 1)^-w. Left out, the step is
    /// 1 / (1 + n / L), where L is 1 / (1 - discount) or the horizon, whichever is less. Under the
    /// average criterion it is (1 + n / step_delay)^-w, with w = 0.8 for SSP and 0.85 for RVI if left out.
    pub step_exponent: Option<f64>,
    /// In place of `step_exponent`: one step for every update, or a list of the steps at a pair's first, second and
    /// later visits, whose last one repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_size: Option<StepSize>,
    /// Whether `learn` also solves the model exactly, to measure the runs. Left out: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact: Option<bool>,
    /// The order in which pairs are updated.
    pub schedule: Schedule,
    /// Every pair's Q before learning, in the model's own terms (reward or cost).
    pub initial_q: f64,
    /// Under the average criterion, the update rule. Left out: SSP.
    pub method: Option<LearnMethod>,
    /// The state at which SSP's paths end; for a population, the number of a grid point. Left out:
    /// the one that a short pilot run's policy visits most.
    pub reference_state: Option<StateLabel>,
    /// Under the average criterion, the visits over which steps stay near their first size. Left out: from the pilot run.
    pub step_delay: Option<f64>,
    /// After m sweeps SSP's gain takes the step gain_step (1 + m / step_delay)^-gain_exponent. Left out: from the pilot run.
    pub gain_step: Option<f64>,
    /// Above `step_exponent` and at most 1. Left out: 1.
    pub gain_exponent: Option<f64>,
    /// Along a trajectory, the chance of a random action in place of the best one. Left out: 0.2 under
    /// the schedule `greedy`, and 1 under `trajectory`.
    pub exploration: Option<f64>,
    /// Along a trajectory, the chance at each step of a jump to a random pair. Left out: 1/8; under the
    /// average criterion 0, or 1/16 if some state would otherwise hardly be visited.
    pub restart: Option<f64>,
    /// The chance with which a gain's interval from samples alone holds. Left out: 0.95.
    pub confidence: Option<f64>,
    /// For a log of transitions, the least and the most reward (or cost) that one step could ever have. Left out,
    /// the true gain gets no interval.
    pub reward_range: Option<[f64; 2]>,
    /// Under the schedule `log`, a CSV of past populations and policies, relative to the model file.
    pub log: Option<String>,
    /// Whether the shock's law is estimated from that log, in place of `shock.law`. Left out: false.
    pub estimate_law: Option<bool>,
    /// The rows of `log`. Whoever reads the file sets this, and applies `estimate_law` to the model.
    #[serde(skip)]
    pub history: Option<Arc<Log>>,
}

impl Default for LearnOptions {
    fn default() -> Self {
        Self {
            updates: None,
            calls: None,
            seeds: 1,
            seed: 0,
            step_exponent: None,
            step_size: None,
            exact: None,
            schedule: Schedule::Shuffled,
            initial_q: 0.0,
            method: None,
            reference_state: None,
            step_delay: None,
            gain_step: None,
            gain_exponent: None,
            exploration: None,
            restart: None,
            confidence: None,
            reward_range: None,
            log: None,
            estimate_law: None,
            history: None,
        }
    }
}

/// The steps that a pair takes at its visits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number, or a list of numbers")]
pub enum StepSize {
    /// The same at every visit.
    Constant(f64),
    /// One for each visit. The last one repeats.
    Listed(Vec<f64>),
}

impl StepSize {
    pub(crate) fn list(&self) -> &[f64] {
        match self {
            Self::Constant(step) => std::slice::from_ref(step),
            Self::Listed(steps) => steps,
        }
    }
}

/// The order in which a learner updates pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// One pair at a time, in a fresh random order on each pass.
    Shuffled,
    /// Every pair at once, from the previous pass's values.
    Synchronous,
    /// The pairs that one path through the model meets, taking random actions.
    Trajectory,
    /// The pairs that one path meets, mostly taking the action that seems best so far.
    Greedy,
    /// The pairs in a log of the past.
    Log,
}

impl Schedule {
    /// Whether the learner follows a path of its own.
    pub fn walks(self) -> bool {
        matches!(self, Self::Trajectory | Self::Greedy)
    }
}

/// A Q-learning rule for the average criterion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LearnMethod {
    /// Q for the paths that end at a reference state, with a gain that moves on a slower time scale.
    #[default]
    Ssp,
    /// Relative value iteration: the mean of Q serves as the gain.
    Rvi,
}

impl LearnMethod {
    /// `ssp` or `rvi`.
    pub fn word(self) -> &'static str {
        if self == Self::Ssp { "ssp" } else { "rvi" }
    }
}

/// A state, as its file calls it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a state's number or name")]
pub enum StateLabel {
    /// Its number.
    Number(#[serde(deserialize_with = "whole")] u64),
    /// Its name, which whoever read the file turns into a number.
    Name(String),
}

impl StateLabel {
    pub(crate) fn number(&self) -> Result<usize> {
        match self {
            Self::Number(number) => Ok(*number as usize),
            Self::Name(name) => Err(Error::invalid(
                "learn.reference_state",
                format!("`{name}` is not the number of a state or a grid point"),
                "count from 0, or leave it out",
            )),
        }
    }
}

impl LearnOptions {
    pub(crate) fn all_seeds(&self) -> std::ops::Range<u64> {
        self.seed..self.seed + self.seeds
    }

    /// Whether the runs are measured against the exact answer.
    pub fn is_measured(&self) -> bool {
        self.exact != Some(false)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(steps) = self.step_size.as_ref().map(StepSize::list) {
            let refuse = |problem: String, hint| Err(Error::invalid("learn.step_size", problem, hint));
            if let Some(step) = steps.iter().find(|step| !(f64::MIN_POSITIVE..=1.0).contains(*step)) {
                return refuse(format!("{step} is not a step"), "use numbers above 0, up to 1");
            } else if steps.is_empty() {
                return refuse("the list is empty".into(), "give one step or more");
            } else if self.step_exponent.is_some() {
                return refuse("this and learn.step_exponent each set the steps".into(), "give one of them");
            }
        }
        check_positive("learn.updates", self.updates)?;
        if let Some(updates) = self.updates.filter(|&updates| updates > MAX_UPDATES) {
            let problem = format!("{updates} updates are too many");
            return Err(Error::invalid("learn.updates", problem, format!("use at most {MAX_UPDATES:e}")));
        }
        if let Some(calls) = self.calls.filter(|&calls| calls > MAX_CALLS) {
            return Err(Error::invalid(
                "learn.calls",
                format!("{calls} calls are too many"),
                format!("use at most {MAX_CALLS:e}"),
            ));
        }
        check_positive("learn.seeds", Some(self.seeds))?;
        if self.seeds > MAX_SEEDS || self.seed.checked_add(self.seeds).is_none() {
            let problem = format!("{} runs from seed {} are too many", self.seeds, self.seed);
            return Err(Error::invalid("learn.seeds", problem, format!("use at most {MAX_SEEDS}")));
        }
        let (tiny, fraction) = (f64::MIN_POSITIVE, "above 0, up to 1");
        for (key, value, range, words) in [
            ("step_exponent", self.step_exponent, tiny..=1.0, "above 0.5 (above 0 for SSP), up to 1"),
            ("gain_exponent", self.gain_exponent, tiny..=1.0, fraction),
            ("exploration", self.exploration, tiny..=1.0, fraction),
            ("restart", self.restart, 0.0..=1.0, "from 0 to 1"),
            ("step_delay", self.step_delay, tiny..=1e15, "above 0, up to 1e15"),
            ("gain_step", self.gain_step, tiny..=1e15, "above 0, up to 1e15"),
            ("confidence", self.confidence, tiny..=1f64.next_down(), "between 0 and 1, such as 0.95"),
        ] {
            if let Some(value) = value.filter(|value| !range.contains(value)) {
                let problem = format!("{value} is not allowed here");
                return Err(Error::invalid(format!("learn.{key}"), problem, format!("use a number {words}")));
            }
        }
        if let Some([least, most]) =
            self.reward_range.filter(|[least, most]| !(0.0..=f64::MAX).contains(&(most - least)))
        {
            let problem = format!("{least} to {most} is not a range");
            return Err(Error::invalid(
                "learn.reward_range",
                problem,
                "give two finite numbers, the lower first",
            ));
        }
        if !self.initial_q.is_finite() {
            let problem = format!("{} is not allowed here", self.initial_q);
            return Err(Error::invalid("learn.initial_q", problem, "use a finite number"));
        }
        Ok(())
    }
}
