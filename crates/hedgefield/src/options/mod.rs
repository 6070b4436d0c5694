//! Every option, defined once: these types are also the sections of a model file.

mod bound;
mod counts;
mod learn;
mod learn_settings;
mod log;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use bound::BoundOptions;
use counts::resolution;
pub use counts::{optional_whole, whole};
pub use learn::{LearnMethod, LearnOptions, Schedule, StateLabel, StepSize};
pub(crate) use learn_settings::{AverageSettings, DiscountedSettings, GainMethod, LearnSettings, VisitOrder};
pub use log::{Log, LogRow};

use crate::control::Named;
use crate::error::{Error, Result, check_non_negative};
use crate::population::{Law, Shock};

/// The most radii, drifts or multipliers.
const MAX_LIST: usize = 10_000;

/// The most gradient steps: days of work on the smallest model.
const MAX_ITERATIONS: u64 = 1_000_000_000;

/// How to treat a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How wrong the shock's law may be.
    pub ambiguity: AmbiguityOptions,
    /// Which populations and policies are tabulated.
    pub grid: GridOptions,
    /// Which planner is used, and when it stops.
    pub solve: SolveOptions,
    /// How to learn. A study learns only if this is set.
    pub learn: Option<LearnOptions>,
    /// What a study compares.
    pub study: StudyOptions,
    /// What the guarantees take as given.
    pub bound: BoundOptions,
    /// The rules that a study sets beside its plan.
    #[serde(skip)]
    pub rules: Vec<Named>,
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

/// Which planner is used, and when it stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SolveOptions {
    /// How a population model is planned.
    pub planner: Planner,
    /// The gradient steps of the paths planner. Left out: 300 to 6,000, by the model's size.
    #[serde(deserialize_with = "optional_whole")]
    pub iterations: Option<u64>,
    /// The seed of the paths planner's random draws.
    #[serde(deserialize_with = "whole")]
    pub seed: u64,
    /// A bound on the error of the values. Left out: 1e-6, or less where rewards are small.
    pub tolerance: Option<f64>,
    /// The most sweeps over the table, after which the run ends unconverged.
    #[serde(deserialize_with = "whole")]
    pub max_sweeps: u64,
    /// The exact method under the average criterion.
    pub method: SolveMethod,
}

/// A way to plan for a population model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Planner {
    /// Whichever of the others does best on the real population, of those that are affordable.
    #[default]
    Auto,
    /// Dynamic programming on a grid of populations. It reaches about eight states.
    Grid,
    /// A small neural network, improved by gradients along simulated paths. It needs a `start`.
    Paths,
    /// A linear programme over the next steps, solved again at every step. It is for restless bandits, and needs a `start`.
    LinearProgramme,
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
        Self {
            planner: Planner::Auto,
            iterations: None,
            seed: 0,
            tolerance: None,
            max_sweeps: 100_000,
            method: SolveMethod::default(),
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
        if let Some(count) = self.iterations.filter(|count| !(1..=MAX_ITERATIONS).contains(count)) {
            let problem = format!("{count} is out of range");
            return Err(Error::invalid("solve.iterations", problem, format!("use 1 to {MAX_ITERATIONS}")));
        }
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

impl StudyOptions {
    pub(crate) fn radii(&self, radius: f64) -> Vec<f64> {
        self.radii.clone().unwrap_or_else(|| if radius > 0.0 { vec![0.0, radius] } else { vec![0.0] })
    }

    pub(crate) fn drifts(&self) -> Vec<f64> {
        let usual = if self.adverse_law.is_some() { &[0.0, 0.25, 0.5, 0.75, 1.0][..] } else { &[0.0] };
        self.drifts.clone().unwrap_or_else(|| usual.to_vec())
    }

    /// The law under each drift.
    pub(crate) fn drifted_laws(&self, shock: &Shock) -> Result<Vec<Law>> {
        let adverse = self.adverse_law.as_ref().unwrap_or(&shock.law);
        let adverse = adverse.checked("study.adverse_law", shock.count())?;
        Ok(self.drifts().into_iter().map(|drift| shock.law.mixed(&adverse, drift)).collect())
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
    if let Some(list) = list.filter(|list| list.len() > MAX_LIST) {
        let problem = format!("the list has {} entries", list.len());
        return Err(Error::invalid(key, problem, format!("give at most {MAX_LIST}")));
    }
    let mut entries = list.into_iter().flatten().enumerate();
    entries.try_for_each(|(index, &value)| check_non_negative(&format!("{key}.{index}"), value))
}
