//! Every option, defined once: these types are also the sections of a model file.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::average::Steps;
pub use crate::bound::options::BoundOptions;
use crate::error::{Error, Result, check_non_negative};
use crate::history::Log;
use crate::population::{Criterion, Law};

/// The most runs that one call may learn for each radius.
const MAX_SEEDS: u64 = 100_000;

/// How to treat a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How wrong the shock's law may be.
    pub ambiguity: AmbiguityOptions,
    /// Which populations and policies are tabulated.
    pub grid: GridOptions,
    /// When the exact planner stops.
    pub solve: SolveOptions,
    /// How to learn. A study learns only if this is set.
    pub learn: Option<LearnOptions>,
    /// What a study compares.
    pub study: StudyOptions,
    /// What the guarantees take as given.
    pub bound: BoundOptions,
}

/// The set of laws that the adversary picks from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AmbiguityOptions {
    /// The ball's radius: in the units of the shock, or else as `kind` says.
    pub radius: f64,
    /// The order q of the Wasserstein distance, 1 or more.
    pub order: f64,
    /// The distance between laws.
    pub kind: AmbiguityKind,
    /// Restricts the dual to these multipliers, applied to undiscounted next values. Only for
    /// reproducing published figures: it makes the worst case too pessimistic.
    pub multipliers: Option<Vec<f64>>,
}

impl Default for AmbiguityOptions {
    fn default() -> Self {
        Self { radius: 0.0, order: 1.0, kind: AmbiguityKind::Wasserstein, multipliers: None }
    }
}

/// A distance between laws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AmbiguityKind {
    /// The cost of moving probability between shock values.
    Wasserstein,
    /// The probability moved, however far: half the L1 distance.
    TotalVariation,
    /// The Kullback-Leibler divergence KL(law ‖ reference), in nats.
    Kl,
}

/// Which populations and policies are tabulated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GridOptions {
    /// Shares are multiples of 1 / resolution. Left out, the grid is chosen for you.
    #[serde(deserialize_with = "resolution")]
    pub resolution: Option<u64>,
    /// Action shares are multiples of 1 / action_resolution. Left out, the finest up to 10 that
    /// keeps the number of policies workable.
    #[serde(deserialize_with = "resolution")]
    pub action_resolution: Option<u64>,
    /// How a population between grid points is placed on the grid.
    pub projection: Projection,
    /// A fitted grid is refined until its claim is within this share of the simulated value. Left out:
    /// 0.02, or much less where that is cheap.
    pub agreement: Option<f64>,
    /// The most points of a fitted grid. Left out: as many as about a minute and 2 GB allow.
    #[serde(deserialize_with = "optional_whole")]
    pub max_points: Option<u64>,
}

/// How a population between grid points is placed on the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Projection {
    /// Spread over the corners of its cell, keeping its mean.
    #[default]
    Interpolate,
    /// Moved to the nearest point in the 1-Wasserstein distance.
    Nearest,
}

/// When the exact planner stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SolveOptions {
    /// A bound on the error of the values. Left out: 1e-6, or less where rewards are small.
    pub tolerance: Option<f64>,
    /// The most sweeps over the table, after which the run ends unconverged.
    #[serde(deserialize_with = "whole")]
    pub max_sweeps: u64,
    /// The exact method under the average criterion.
    pub method: SolveMethod,
}

/// An exact method for the average criterion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SolveMethod {
    /// Multichain policy iteration, which picks its own linear solver. Right on every problem.
    #[default]
    PolicyIteration,
    /// Damped relative value iteration. It converges only if every state has the same gain.
    Rvi,
    /// Bertsekas's value iteration on a shortest-path problem. It needs a state that every policy returns to.
    Ssp,
}

impl Default for SolveOptions {
    fn default() -> Self {
        Self { tolerance: None, max_sweeps: 100_000, method: SolveMethod::default() }
    }
}

/// How to run Q-learning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LearnOptions {
    /// Single-pair updates in each run. Left out: a million, or more where there are many pairs.
    #[serde(deserialize_with = "optional_whole")]
    pub updates: Option<u64>,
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
            seeds: 1,
            seed: 0,
            step_exponent: None,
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
            log: None,
            estimate_law: None,
            history: None,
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

/// What a study compares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StudyOptions {
    /// The radii to plan for. Left out: 0 and `ambiguity.radius`.
    pub radii: Option<Vec<f64>>,
    /// The law that the true one drifts towards: one row, or a row for each previous shock.
    pub adverse_law: Option<Law>,
    /// Each policy is evaluated under (1 - drift) law + drift adverse_law. Left out: five even
    /// steps from 0 to 1 if there is an adverse law, else 0 alone.
    pub drifts: Option<Vec<f64>>,
    /// Dotted keys, each with a list of values. `run` repeats the study for every combination.
    // It changes the model's text, so whoever reads the text takes it from there.
    #[serde(skip_serializing, deserialize_with = "pass_over")]
    #[schemars(schema_with = "any_table")]
    pub sweep: (),
}

fn pass_over<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    de::IgnoredAny::deserialize(deserializer).map(drop)
}

fn any_table(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "object", "additionalProperties": { "type": ["array", "object"] } })
}

impl Options {
    /// Checks every option, for a shock that takes `shocks` values.
    pub fn validate(&self, shocks: usize) -> Result<()> {
        self.ambiguity.validate()?;
        check_positive("grid.resolution", self.grid.resolution)?;
        check_positive("grid.action_resolution", self.grid.action_resolution)?;
        check_positive("grid.max_points", self.grid.max_points)?;
        self.grid.agreement.map_or(Ok(()), |agreement| check_non_negative("grid.agreement", agreement))?;
        if let Some(agreement) = self.grid.agreement.filter(|&agreement| agreement > 1.0) {
            let problem = format!("{agreement} is a share above 1");
            return Err(Error::invalid("grid.agreement", problem, "write 2% as 0.02"));
        }
        self.solve.validate()?;
        self.learn.iter().try_for_each(LearnOptions::validate)?;
        self.bound.validate()?;
        self.study.validate(shocks)
    }
}

impl SolveOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        check_positive("solve.max_sweeps", Some(self.max_sweeps))?;
        if let Some(tolerance) = self.tolerance.filter(|t| !(t.is_finite() && *t > 0.0)) {
            let problem = format!("{tolerance} is not a tolerance");
            return Err(Error::invalid("solve.tolerance", problem, "use a number above 0, such as 1e-6"));
        }
        Ok(())
    }
}

impl AmbiguityOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        check_non_negative("ambiguity.radius", self.radius)?;
        if !(self.order.is_finite() && self.order >= 1.0) {
            let problem = format!("{} is not the order of a Wasserstein distance", self.order);
            return Err(Error::invalid("ambiguity.order", problem, "use a finite number, 1 or more"));
        }
        let wasserstein_only = [("order", self.order != 1.0), ("multipliers", self.multipliers.is_some())];
        let given = wasserstein_only.into_iter().find(|(_, given)| *given);
        if let Some((key, _)) = given.filter(|_| self.kind != AmbiguityKind::Wasserstein) {
            let (key, problem) = (format!("ambiguity.{key}"), format!("only a Wasserstein ball has `{key}`"));
            return Err(Error::invalid(key, problem, "remove it, or set ambiguity.kind = \"wasserstein\""));
        }
        check_list("ambiguity.multipliers", self.multipliers.as_deref())
    }
}

impl LearnOptions {
    pub(crate) fn all_seeds(&self) -> std::ops::Range<u64> {
        self.seed..self.seed + self.seeds
    }

    /// Along a path, the chance of a random action.
    pub fn exploration_chance(&self) -> f64 {
        self.exploration.unwrap_or(if self.schedule == Schedule::Greedy { 0.2 } else { 1.0 })
    }

    /// Along a path with a discount or a horizon, the chance at each step of a jump to a random pair.
    pub fn restart_chance(&self) -> f64 {
        self.restart.unwrap_or(0.125)
    }

    /// Refuses the schedule `log`, for a learner that has none.
    pub(crate) fn check_no_log(&self) -> Result<()> {
        if self.schedule != Schedule::Log {
            return Ok(());
        }
        let mend = "use learn.log with a population model and a discount or a horizon, or average = true with \
                    a table of transitions that has no probabilities";
        Err(Error::invalid("learn.schedule", "there is no log to learn from", mend))
    }

    /// Refuses what means nothing under the criterion, and steps under which its learner need not converge.
    pub(crate) fn check_for(&self, criterion: Criterion) -> Result<()> {
        let logged = [("log", self.log.is_some()), ("estimate_law", self.estimate_law == Some(true))];
        let walking = [("exploration", self.exploration.is_some()), ("restart", self.restart.is_some())];
        let refuse = |keys: &[(&str, bool)], needs: &str| match keys.iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(Error::invalid(
                format!("learn.{key}"),
                format!("this is only for {needs}"),
                "set that, or leave this out",
            )),
            None => Ok(()),
        };
        refuse(
            if self.schedule.walks() { &[] } else { &walking },
            "learn.schedule = \"greedy\" or \"trajectory\"",
        )?;
        refuse(if self.schedule == Schedule::Log { &[] } else { &logged }, "learn.schedule = \"log\"")?;
        if criterion == Criterion::Average {
            return Steps::exponents(self.method.unwrap_or_default(), self).map(drop);
        }
        let average = [
            ("method", self.method.is_some()),
            ("reference_state", self.reference_state.is_some()),
            ("step_delay", self.step_delay.is_some()),
            ("gain_step", self.gain_step.is_some()),
            ("gain_exponent", self.gain_exponent.is_some()),
            ("confidence", self.confidence.is_some()),
        ];
        refuse(&average, "average = true")?;
        self.check_square_summable()
    }

    pub(crate) fn check_square_summable(&self) -> Result<()> {
        let Some(exponent) = self.step_exponent.filter(|w| *w <= 0.5) else { return Ok(()) };
        let problem = format!("Q-learning need not converge with the step exponent {exponent}");
        Err(Error::invalid("learn.step_exponent", problem, "use a number above 0.5, up to 1"))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check_positive("learn.updates", self.updates)?;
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
        if !self.initial_q.is_finite() {
            let problem = format!("{} is not allowed here", self.initial_q);
            return Err(Error::invalid("learn.initial_q", problem, "use a finite number"));
        }
        Ok(())
    }
}

impl StudyOptions {
    pub(crate) fn radii(&self, radius: f64) -> Vec<f64> {
        self.radii.clone().unwrap_or_else(|| if radius > 0.0 { vec![0.0, radius] } else { vec![0.0] })
    }

    pub(crate) fn drifts(&self) -> Vec<f64> {
        let usual = if self.adverse_law.is_some() { &[0.0, 0.25, 0.5, 0.75, 1.0][..] } else { &[0.0] };
        self.drifts.clone().unwrap_or_else(|| usual.to_vec())
    }

    fn validate(&self, shocks: usize) -> Result<()> {
        check_list("study.radii", self.radii.as_deref())?;
        check_list("study.drifts", self.drifts.as_deref())?;
        if let Some(law) = &self.adverse_law {
            law.checked("study.adverse_law", shocks)?;
        }
        for (index, &drift) in self.drifts.iter().flatten().enumerate() {
            let key = format!("study.drifts.{index}");
            if drift > 1.0 {
                return Err(Error::invalid(key, format!("the drift {drift} is above 1"), "use 0 to 1"));
            }
            if drift > 0.0 && self.adverse_law.is_none() {
                return Err(Error::invalid(key, "there is no law to drift towards", "add study.adverse_law"));
            }
        }
        Ok(())
    }
}

fn check_positive(key: &str, value: Option<u64>) -> Result<()> {
    match value {
        Some(0) => Err(Error::invalid(key, "0 is not allowed here", "use a whole number, 1 or more")),
        _ => Ok(()),
    }
}

/// A list that is given must hold something, and only non-negative numbers.
fn check_list(key: &str, list: Option<&[f64]>) -> Result<()> {
    if list.is_some_and(<[f64]>::is_empty) {
        return Err(Error::invalid(key, "the list is empty", "give at least one number, or leave it out"));
    }
    let mut entries = list.into_iter().flatten().enumerate();
    entries.try_for_each(|(index, &value)| check_non_negative(&format!("{key}.{index}"), value))
}

/// Reads a count, however it is written: `3000000`, `3e6` or `3000000.0`.
pub fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    whole_as(deserializer, "a whole number, 1 or more")
}

fn seed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    whole_as(deserializer, "a whole number, 0 or more")
}

fn resolution<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole_as(deserializer, "a whole number, 1 or more: 10 for steps of 0.1").map(Some)
}

/// `expected` is for messages. Whoever validates the number refuses a 0.
fn whole_as<'de, D: Deserializer<'de>>(deserializer: D, expected: &'static str) -> Result<u64, D::Error> {
    struct Whole(&'static str);
    impl de::Visitor<'_> for Whole {
        type Value = u64;
        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str(self.0)
        }
        fn visit_u64<E: de::Error>(self, value: u64) -> Result<u64, E> {
            Ok(value)
        }
        fn visit_i64<E: de::Error>(self, value: i64) -> Result<u64, E> {
            value.try_into().map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
        }
        fn visit_f64<E: de::Error>(self, value: f64) -> Result<u64, E> {
            let fits = value.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&value);
            fits.then_some(value as u64).ok_or_else(|| E::invalid_value(de::Unexpected::Float(value), &self))
        }
    }
    deserializer.deserialize_any(Whole(expected))
}

/// [`whole`], for a count that may be left out.
pub fn optional_whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole(deserializer).map(Some)
}
