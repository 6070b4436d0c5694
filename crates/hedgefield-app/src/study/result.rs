//! The result of a study or a sweep: one row for each setting and radius.

use hedgefield::Model;
use hedgefield::options::Planner;
use hedgefield::population::Sense;
use hedgefield::study::RadiusStudy;
use hedgefield_report::Summary;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::parts::{
    Advice, BestConstant, ByName, Header, LogFindings, MethodRuns, Standing, Updates, Verification, audit,
    runs,
};

/// What `run` gives.
#[derive(Serialize)]
#[serde(untagged)]
pub enum RunResult {
    /// A study of one setting.
    Study(Box<StudyResult>),
    /// A study for each setting of some keys.
    Sweep(Box<SweepResult>),
    /// One share of the work.
    Shard {
        /// Which one, as I/N.
        shard: String,
        /// The units of the whole study.
        study_units: usize,
        /// Its own.
        #[serde(flatten)]
        work: Work,
    },
}

/// How much of a study one run did.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Work {
    /// The units of work in all.
    pub units: usize,
    /// Those that an earlier run had done.
    pub resumed_units: usize,
}

/// What every finished study says of itself.
#[derive(Serialize, JsonSchema)]
pub struct Totals {
    /// The largest of the plans' error bounds.
    pub error_bound: f64,
    /// Whether every plan reached its tolerance.
    pub converged: bool,
    /// Whether the plans hold.
    #[serde(flatten)]
    pub standing: Standing,
    /// The work, unless the study was merged from shards.
    #[serde(flatten)]
    pub work: Option<Work>,
    /// The files written.
    pub files: Vec<String>,
}

/// A study of one setting.
#[derive(Serialize, JsonSchema)]
pub struct StudyResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// An MDP's best value, or its best gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// The number of populations on the grid, or of an MDP's states. It is null if the plans are networks.
    pub grid_points: Option<usize>,
    /// How far the law drifts towards the adverse one, for each entry of a profile.
    pub drifts: Vec<f64>,
    /// One for each radius.
    pub radii: Vec<RadiusResult>,
    /// Under the average criterion, each method's runs on an MDP.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<MethodRuns>,
    /// What was found in the log that it learned from.
    #[serde(flatten)]
    pub log: Option<LogFindings>,
    /// What it advises.
    #[serde(flatten)]
    pub advice: Option<Advice>,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// A study for each setting of some keys.
#[derive(Serialize, JsonSchema)]
pub struct SweepResult {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// The keys that were swept.
    pub keys: Vec<String>,
    /// One for each combination of their values.
    pub settings: Vec<SettingResult>,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// One setting of a sweep.
#[derive(Serialize, JsonSchema)]
pub struct SettingResult {
    /// The value of each key.
    pub setting: ByName<Value>,
    /// How far the law drifts towards the adverse one, for each entry of a profile.
    pub drifts: Vec<f64>,
    /// One for each radius.
    pub radii: Vec<RadiusResult>,
}

/// The plan for one radius.
#[derive(Serialize, JsonSchema)]
pub struct RadiusResult {
    /// The radius.
    pub radius: f64,
    /// It is "paths" if the plan is a network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planner: Option<Planner>,
    /// The best value on the grid in the worst case, or a network's on the real population.
    pub value: f64,
    /// No value is further than this from the grid's exact one. For a network it is three standard errors.
    pub error_bound: f64,
    /// Whether the error bound reached the tolerance.
    pub converged: bool,
    /// The exact policy's value under each drift.
    pub profile: Vec<f64>,
    /// The learned policies' mean value under each drift.
    pub learned_profile: Vec<f64>,
    /// The standard errors of those means.
    pub standard_errors: Vec<Option<f64>>,
    /// The median over the runs of the last error.
    pub median_error: Option<f64>,
    /// How much each run worked.
    pub effort: Option<Updates>,
    /// Under the average criterion, each method's runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<MethodRuns>,
    /// How the plan does on the real population, if the model has a start.
    #[serde(flatten)]
    pub verification: Option<Verification>,
    /// The best policy that never changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_constant: Option<BestConstant>,
}

impl RadiusResult {
    /// Only a `model` can name the best constant policy.
    pub(super) fn of(part: &RadiusStudy, model: Option<&Model>) -> Self {
        let learned = |drift: usize| Summary::of(part.runs.iter().map(|run| run.profile[drift]));
        let learned = Vec::from_iter((0..part.profile.len()).filter_map(learned));
        Self {
            radius: part.radius,
            planner: part.is_network.then_some(Planner::Paths),
            value: part.value,
            error_bound: part.error_bound,
            converged: part.converged,
            profile: part.profile.clone(),
            learned_profile: learned.iter().map(Summary::mean).collect(),
            standard_errors: learned.iter().map(Summary::standard_error).collect(),
            median_error: median_error(part),
            effort: part.effort.map(Updates::from),
            methods: part.comparison.iter().map(|learning| MethodRuns::of(learning, None, None)).collect(),
            verification: audit::outcome(&part.audit, part.value).as_ref().map(Verification::of),
            best_constant: model
                .zip(audit::constant(&part.audit))
                .map(|(model, own)| BestConstant::of(model, own)),
        }
    }
}

impl Work {
    /// A line on the work of an earlier run, if there was any.
    pub(crate) fn note(self) -> String {
        let Self { units, resumed_units: done } = self;
        if done > 0 { format!("Resumed with {done} of {units} units done.\n") } else { String::new() }
    }
}

pub(super) fn median_error(part: &RadiusStudy) -> Option<f64> {
    runs::median(part.runs.iter().filter_map(|run| run.errors.last().copied()))
}
