//! The `[learn]` section as the learners get it: checked, and holding only what each algorithm uses.

use std::ops::Range;
use std::sync::Arc;

use super::{LearnMethod, LearnOptions, Schedule};
use crate::error::{Error, Result};
use crate::population::{Criterion, Sense};

/// The default chance of a random action under the schedule `greedy`.
const GREEDY_EXPLORATION: f64 = 0.2;

/// The default powers at which Q's steps fall. SSP's is lower, to leave room above it for the gain's.
const SSP_EXPONENT: f64 = 0.8;
const RVI_EXPONENT: f64 = 0.85;

const CONFIDENCE: f64 = 0.95;

/// What every learner is told, with its algorithm's own settings.
#[derive(Clone, Debug)]
pub(crate) struct LearnSettings<A> {
    pub updates: Option<u64>,
    pub seeds: Range<u64>,
    /// As a reward.
    pub initial_q: f64,
    pub order: VisitOrder,
    /// The user's own steps, in place of the algorithm's.
    pub steps: Option<Arc<[f64]>>,
    pub algorithm: A,
}

/// The order in which pairs are updated.
#[derive(Clone, Copy, Debug)]
pub(crate) enum VisitOrder {
    /// Every pair in turn: from the last pass's values if `synchronous`, and otherwise shuffled.
    Passes {
        synchronous: bool,
    },
    /// With these chances of a random action and of a jump to a random pair.
    Trajectory {
        exploration: f64,
        restart: Option<f64>,
    },
    Log,
}

impl VisitOrder {
    /// The refusal of [`Self::Log`] by a learner that has none.
    pub fn missing_log() -> Error {
        let hint = "use learn.log with a population model and a discount or a horizon, or average = true with \
                    a table of transitions that has no probabilities";
        Error::invalid("learn.schedule", "there is no log to learn from", hint)
    }
}

/// Q-learning under a discount or a horizon.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DiscountedSettings {
    pub step_exponent: Option<f64>,
}

/// Q-learning for the long-run average, with one method or several from the same seeds.
#[derive(Clone, Debug)]
pub(crate) struct AverageSettings {
    pub methods: Vec<GainMethod>,
    pub reference: Option<usize>,
    pub confidence: f64,
}

/// A method with its steps. What is left out comes from the pilot run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GainMethod {
    Ssp { delay: Option<f64>, exponent: f64, gain_step: Option<f64>, gain_exponent: f64 },
    Rvi { delay: Option<f64>, exponent: f64 },
}

impl LearnOptions {
    pub(crate) fn discounted(
        &self,
        criterion: Criterion,
        sense: Sense,
    ) -> Result<LearnSettings<DiscountedSettings>> {
        if criterion == Criterion::Average {
            return Err(Error::invalid("average", "this learner needs a discount or a horizon", "give one"));
        }
        self.validate().and_then(|()| self.check_for(criterion))?;
        Ok(self.with(DiscountedSettings { step_exponent: self.step_exponent }, sense))
    }

    pub(crate) fn average(
        &self,
        methods: &[LearnMethod],
        sense: Sense,
    ) -> Result<LearnSettings<AverageSettings>> {
        self.validate().and_then(|()| self.check_for(Criterion::Average))?;
        let algorithm = AverageSettings {
            methods: methods.iter().map(|&method| self.gain_method(method)).collect::<Result<_>>()?,
            reference: self.reference_state.as_ref().map(|state| state.number()).transpose()?,
            confidence: self.confidence.unwrap_or(CONFIDENCE),
        };
        Ok(self.with(algorithm, sense))
    }

    fn with<A>(&self, algorithm: A, sense: Sense) -> LearnSettings<A> {
        let trajectory = |usual| VisitOrder::Trajectory {
            exploration: self.exploration.unwrap_or(usual),
            restart: self.restart,
        };
        let order = match self.schedule {
            Schedule::Shuffled => VisitOrder::Passes { synchronous: false },
            Schedule::Synchronous => VisitOrder::Passes { synchronous: true },
            Schedule::Trajectory => trajectory(1.0),
            Schedule::Greedy => trajectory(GREEDY_EXPLORATION),
            Schedule::Log => VisitOrder::Log,
        };
        let (updates, initial_q) = (self.updates, sense.apply(self.initial_q));
        let steps = self.step_size.as_ref().map(|own| own.list().into());
        LearnSettings { updates, seeds: self.all_seeds(), initial_q, order, steps, algorithm }
    }

    /// Refuses what means nothing under the criterion, and steps under which its learner need not converge.
    pub(crate) fn check_for(&self, criterion: Criterion) -> Result<()> {
        let (walks, logged, average) =
            (self.schedule.walks(), self.schedule == Schedule::Log, criterion == Criterion::Average);
        let for_walks = (walks, "learn.schedule = \"greedy\" or \"trajectory\"");
        let for_logs = (logged, "learn.schedule = \"log\"");
        let for_transitions =
            (logged && average, "a log of transitions, with learn.schedule = \"log\" and average = true");
        let for_gains = (average, "average = true");
        for (key, given, (allowed, needs)) in [
            ("exploration", self.exploration.is_some(), for_walks),
            ("restart", self.restart.is_some(), for_walks),
            ("log", self.log.is_some(), for_logs),
            ("estimate_law", self.estimate_law == Some(true), for_logs),
            ("reward_range", self.reward_range.is_some(), for_transitions),
            ("method", self.method.is_some(), for_gains),
            ("reference_state", self.reference_state.is_some(), for_gains),
            ("step_delay", self.step_delay.is_some(), for_gains),
            ("gain_step", self.gain_step.is_some(), for_gains),
            ("gain_exponent", self.gain_exponent.is_some(), for_gains),
            ("confidence", self.confidence.is_some(), for_gains),
        ] {
            if given && !allowed {
                let problem = format!("this is only for {needs}");
                return Err(Error::invalid(format!("learn.{key}"), problem, "set that, or leave this out"));
            }
        }
        if average {
            self.gain_method(self.method.unwrap_or_default()).map(drop)
        } else {
            self.check_square_summable()
        }
    }

    /// Refuses steps under which the method need not converge.
    pub(crate) fn gain_method(&self, method: LearnMethod) -> Result<GainMethod> {
        let (delay, gain_exponent) = (self.step_delay, self.gain_exponent.unwrap_or(1.0));
        if method == LearnMethod::Rvi {
            self.check_square_summable()?;
            return Ok(GainMethod::Rvi { delay, exponent: self.step_exponent.unwrap_or(RVI_EXPONENT) });
        }
        let exponent = self.step_exponent.unwrap_or(SSP_EXPONENT);
        if exponent >= gain_exponent {
            return Err(Error::invalid(
                if self.gain_exponent.is_some() { "learn.gain_exponent" } else { "learn.step_exponent" },
                format!(
                    "SSP's gain must move more slowly than Q, but its exponent is {gain_exponent} and Q's is {exponent}"
                ),
                "keep learn.step_exponent below learn.gain_exponent, which is at most 1",
            ));
        }
        Ok(GainMethod::Ssp { delay, exponent, gain_step: self.gain_step, gain_exponent })
    }

    fn check_square_summable(&self) -> Result<()> {
        let Some(exponent) = self.step_exponent.filter(|w| *w <= 0.5) else { return Ok(()) };
        let problem = format!("Q-learning need not converge with the step exponent {exponent}");
        Err(Error::invalid("learn.step_exponent", problem, "use a number above 0.5, up to 1"))
    }
}
