//! What a simulation is asked for, and how long its paths are by default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paths::{Keep, RandomStart, Shocks, Simulator, Start, case_cost};
use super::total::FEWEST_STEPS;
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::population::{Criterion, Law, Model};
use crate::runtime::progress::{Observer, Quiet};

const MAX_PATHS: u64 = 10_000_000;
const MAX_STEPS: u64 = 1_000_000;
const MAX_AGENTS: u64 = 100_000_000_000;

/// The fewest paths by default, and the steps that they always may take whatever the work.
const FEWEST_PATHS: usize = 8;
const ALWAYS_STEPS: usize = 200;

/// A single path costs little, so it goes on until only this share of its weight is left.
const CERTAIN_TAIL: f64 = 1e-12;

/// The least work that a plan is judged with, in (policy, shock value) cases and in paths of a simple controller.
const JUDGING_CASES: f64 = 6e6;
const JUDGING_PATHS: f64 = 1000.0;

/// The work that it may add to bring a horizon's standard error down.
const SPARE_CASES: f64 = 1e8;

/// How to simulate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SimulateOptions {
    /// The number of paths: 1,000 by default, fewer where they are slow, and more where they are skewed.
    pub paths: Option<u64>,
    /// The seed of the random draws.
    pub seed: u64,
    /// How many steps the quantile paths cover. The value always covers the whole run.
    pub steps: Option<u64>,
    /// The number of individual agents. Left out, the population is infinite.
    pub agents: Option<u64>,
    /// The shock's law, in place of the reference law.
    pub law: Option<Law>,
    /// The value of the latest shock, in place of the model's. With neither, and no start, each path draws one.
    pub last: Option<Vec<f64>>,
    /// Whether each shock comes from the worst law in the ball that the policy was planned for.
    pub adversary: bool,
    /// The share in each state at the first step, in place of the model's start. With neither, each
    /// path starts from a random grid point. The stocks and the previous levers may follow the shares.
    pub start: Option<Vec<f64>>,
    /// Under a finite horizon, how many steps are already taken. The value covers the rest.
    pub step: usize,
}

/// How hard a simulation works by default.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub paths: usize,
    /// How many times the paths may double while they are skewed.
    pub doublings: usize,
    /// An endless run ends when this share of its weight is left.
    pub tail: f64,
    /// The (policy, shock value) cases to aim for, and the most to accept.
    pub cases: f64,
    pub max_cases: f64,
    /// A judge adds paths, of so many cases at most, while its standard error is large.
    pub spare_cases: f64,
    /// The standard error that is small enough. Left out, it is a small share of the value's scale.
    pub precision: Option<f64>,
    /// Whether it gives quantile paths and the chances of events.
    pub detailed: bool,
}

impl Effort {
    /// Paths that the user counted do not double.
    pub fn doublings_for(&self, options: &SimulateOptions) -> usize {
        options.paths.map_or(self.doublings, |_| 0)
    }

    /// For the value that a plan is given and chosen by. However dear the model, it pays for some hundreds of paths.
    pub fn judging(model: &Model) -> Self {
        let steps = model.criterion.steps_until(Self::QUICK.tail).min(ALWAYS_STEPS);
        let cases =
            (JUDGING_PATHS * (steps * model.shock.count()) as f64 * case_cost(model)).max(JUDGING_CASES);
        let spare_cases = if model.criterion.horizon().is_some() { SPARE_CASES } else { 0.0 };
        Self {
            paths: 4096,
            doublings: 2,
            tail: 1e-4,
            cases,
            max_cases: 50.0 * cases,
            spare_cases,
            precision: None,
            detailed: false,
        }
    }

    /// A small part of this one.
    pub fn hurried(self) -> Self {
        Self { paths: Self::QUICK.paths, doublings: 0, cases: self.cases / 8.0, spare_cases: 0.0, ..self }
    }

    /// For a simulation that the user asked for.
    pub const FULL: Self = Self {
        paths: 1000,
        doublings: 4,
        tail: 1e-6,
        cases: 4e7,
        max_cases: f64::INFINITY,
        spare_cases: 0.0,
        precision: None,
        detailed: true,
    };

    /// For a check beside other work.
    pub const QUICK: Self = Self {
        paths: 256,
        doublings: 0,
        tail: 1e-3,
        cases: 1e6,
        max_cases: 2e8,
        spare_cases: 0.0,
        precision: None,
        detailed: false,
    };
}

impl SimulateOptions {
    /// Refuses counts out of range, and two laws for the shock.
    pub fn validate(&self) -> Result<()> {
        let counts = [
            ("paths", self.paths, MAX_PATHS),
            ("steps", self.steps, MAX_STEPS),
            ("agents", self.agents, MAX_AGENTS),
        ];
        for (key, count, most) in counts {
            if let Some(count) = count.filter(|count| !(1..=most).contains(count)) {
                return Err(Error::invalid(
                    key,
                    format!("{count} is out of range"),
                    format!("use 1 to {most}"),
                ));
            }
        }
        if self.adversary && self.law.is_some() {
            return Err(Error::invalid("law", "the adversary picks its own law", "give one or the other"));
        }
        Ok(())
    }

    /// These options, checked against a model and with its whole first situation filled in.
    pub(crate) fn checked(&self, model: &Model) -> Result<Self> {
        self.validate()?;
        model.criterion.check_step(self.step)?;
        if self.step > 0 && model.structure().observations.is_some() {
            let problem = "with [observe], a later step needs the observations before it";
            return Err(Error::invalid("step", problem, "start at step 0, or give the data so far to `act`"));
        }
        let law = self.law.as_ref().map(|law| law.checked("law", model.shock.count())).transpose()?;
        let start = self.start.as_ref().map(|start| model.checked_situation("start", start));
        let start = start.transpose()?.or_else(|| model.start.as_ref().map(|shares| model.situation(shares)));
        let step = model.criterion.horizon().map_or(0, |_| self.step);
        Ok(Self { law, start, step, ..self.clone() })
    }

    /// The simulator that [checked](Self::checked) options ask for. It has no values and no steps yet.
    pub(crate) fn simulator<'a>(
        &'a self,
        model: &'a Model,
        balls: &'a Balls,
        otherwise: Option<&'a dyn RandomStart>,
    ) -> Result<Simulator<'a>> {
        let start =
            self.start.as_deref().map(Start::At).or(otherwise.map(Start::Random)).ok_or_else(|| {
                Error::invalid("start", "the paths need a first population", "give the model a `start`")
            })?;
        let law = self.law.as_ref().unwrap_or(&model.shock.law);
        let persists = law.rows().max(model.shock.law.rows()) > 1;
        let last = model.shock.latest(self.last.as_deref())?.or((!persists).then_some(0));
        if last.is_none() && self.start.is_some() {
            return Err(model.shock.needs_last("last"));
        }
        let shocks = if self.adversary { Shocks::Worst(balls, 0.0) } else { Shocks::Law(law) };
        let &Self { agents, seed, step: first, .. } = self;
        Ok(Simulator {
            model,
            start,
            shocks,
            values: None,
            trusts_values: false,
            last,
            agents,
            repairs: false,
            seed,
            first,
            steps: 0,
        })
    }

    /// How many steps the quantile paths cover.
    pub(super) fn shown_steps(&self, criterion: Criterion) -> usize {
        let asked = self.steps.map(|steps| steps as usize);
        match criterion {
            Criterion::Horizon { steps, .. } => asked.unwrap_or(1000).min(steps - self.step),
            _ => asked.unwrap_or(criterion.steps_until(0.01).clamp(20, ALWAYS_STEPS)),
        }
    }
}

impl Simulator<'_> {
    /// The work in one step of a controller. It depends on which states are occupied, so a short path finds out.
    pub fn cost_of(&self, controller: &dyn Controller, observer: &dyn Observer) -> Result<f64> {
        let steps = (self.model.criterion.steps_until(CERTAIN_TAIL) - self.first).min(FEWEST_STEPS);
        let keep = Keep { asks: true, ..Keep::default() };
        let probe = Self { steps, ..*self }.run(controller, 0..1, keep, &Quiet(observer))?;
        Ok(self.step_cost(probe.work))
    }

    /// Sets the number of steps, at least `shown`, for steps of this cost. Returns the number of paths.
    pub fn set_length(
        &mut self,
        paths: Option<u64>,
        effort: Effort,
        cost: f64,
        shown: usize,
    ) -> Result<usize> {
        let (criterion, certain) = (self.model.criterion, self.is_certain());
        if paths == Some(1) && !certain {
            return Err(Error::invalid("paths", "one random path has no standard error", "use 2 or more"));
        }
        let needed = criterion.steps_until(if certain { CERTAIN_TAIL } else { effort.tail }) - self.first;
        let fewest = if certain { 1 } else { FEWEST_PATHS };
        let affordable =
            ((effort.cases / cost) as usize / fewest).clamp(ALWAYS_STEPS, MAX_STEPS as usize / 8);
        self.steps = match criterion {
            Criterion::Horizon { .. } => needed,
            _ => needed.min(affordable).max(FEWEST_STEPS).max(shown),
        };
        let cost = cost * self.steps as f64;
        if cost * fewest as f64 > effort.max_cases {
            let problem = "the paths are too slow for a quick check";
            return Err(Error::invalid("paths", problem, "save the policy and simulate it"));
        }
        let usual = ((effort.cases / cost) as usize).clamp(fewest, effort.paths);
        Ok(if certain { 1 } else { paths.map_or(usual, |paths| paths as usize) })
    }
}
