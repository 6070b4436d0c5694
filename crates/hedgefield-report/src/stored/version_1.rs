//! Version 1 of the stored studies, and the records in a saved policy's header. Every later release reads them.

use std::ops::Range;

use hedgefield::average::{Chooser, Estimate, GainLearning, GainRun, Scales, Steps};
use hedgefield::history::Coverage;
use hedgefield::options::{LearnMethod, Projection, Schedule};
use hedgefield::population::{
    Calendar, Capacity, Domain, Event, Glossary, Group, Law, Lever, Observation, Outcome as Reported,
    Presentation, Sense,
};
use hedgefield::study::{
    Briefing, Held, Layer, Measured, Outcome, Outline, Outlook, PolicyMap, RadiusResult, RadiusStudy,
    SeedResult, Stance, StudyRun, Trial,
};
use hedgefield::{
    Assessment, Audit, Axis, Band, Baseline, Chance, Comparison, Effort, KeptRisk, Learned, Performance,
    Remedy, Score, Simulation, Stratum, Verdict,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Restored, Stored, Writing, stored, stored_as};
use crate::checkpoint::Finding;

// A study's units.
stored! {
    struct Outline {
        name: String, sense: Sense, drifts: Vec<f64>, rate_exponent: f64, radii: Vec<f64>, seeds: Range<u64>,
        together: bool,
        #[serde(skip)] briefs: bool,
        #[serde(skip)] bytes: f64,
    }
    struct RadiusStudy {
        radius: f64, value: f64, error_bound: f64, converged: bool, ran_out_of_sweeps: bool, audit: Audit,
        profile: Vec<f64>, #[serde(default)] effort: Option<Effort>, checkpoints: Vec<u64>, runs: Vec<StudyRun>,
        comparison: Vec<GainLearning>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] is_network: bool,
        #[serde(default)] stance: Stance,
        #[serde(default)] briefing: Option<Box<Briefing>>,
    }
    struct Stance {
        #[serde(default)] decision: Option<Vec<f64>>, #[serde(default)] choices: Option<u64>, saturation: f64,
        #[serde(default)] adverse_law: Option<Law>,
        totals: Vec<Vec<f64>>, simulated: bool,
    }
}

// Learning runs.
stored! {
    struct SeedResult {
        effort: Effort, checkpoints: Vec<u64>, run: StudyRun, error_bound: f64, comparison: Vec<GainLearning>,
    }
    struct Effort { updates: u64, pairs: u64, fewest_useful: u64, }
    struct StudyRun {
        seed: u64, profile: Vec<f64>, errors: Vec<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")] coverage: Option<Coverage>,
    }
    struct Coverage {
        rows: usize, rows_used: usize, pairs_visited: usize, pairs: u64, points_visited: usize, points: usize,
        points_with_choice: usize, fewest_visits: usize, covering_time: usize, population_rounding: f64,
        policy_rounding: f64,
    }
    struct GainLearning {
        steps: Steps,
        #[serde(default)] reference_chosen_by: Chooser,
        #[serde(default)] better_reference_state: Option<usize>, schedule: Schedule, exploration: f64,
        restart: f64, effort: Effort,
        exact_gain: f64, error_bound: f64, converged: bool, ran_out_of_sweeps: bool, confidence: f64,
        checkpoints: Vec<u64>, runs: Vec<GainRun>,
    }
    struct Steps {
        method: LearnMethod, scales: Scales, delay: f64, exponent: f64, gain_step: f64, gain_exponent: f64,
    }
    struct Scales {
        reference: usize, return_time: f64, memory: f64, sweeps: f64, first_gain: f64, rewards: [f64; 2],
    }
    struct GainRun {
        seed: u64, history: Vec<Estimate>, sampled_interval: [f64; 2], policy_gain: f64, actions: Vec<u32>,
        relative_values: Vec<f64>,
    }
    struct Estimate { gain: f64, error: f64, interval: [f64; 2], }
}

// The briefing, and its simulations.
stored! {
    struct Briefing {
        radius: f64, value: f64, error_bound: f64, grid: String, grid_points: usize, states: Vec<String>,
        actions: Vec<String>, #[serde(default, skip_serializing_if = "Vec::is_empty")] levers: Vec<String>,
        #[serde(default)] glossary: Glossary,
        steered: Vec<bool>, #[serde(default)] start: Option<Vec<f64>>,
        #[serde(default)] decision: Option<Vec<f64>>,
        #[serde(default)] runner_up: Option<(Vec<f64>, f64)>, shock_values: Vec<Vec<f64>>,
        #[serde(default)] last: Option<String>, law: Vec<f64>,
        #[serde(default)] worst_law: Option<Vec<f64>>, events: Vec<Event>, outlooks: Vec<Outlook>,
        #[serde(default, skip_serializing_if = "Option::is_none")] rules: Option<Comparison>,
        #[serde(default)] informed_rules: Vec<String>, #[serde(default)] observations: Vec<Observation>,
        #[serde(default)] risks: Vec<KeptRisk>, #[serde(default)] assessment: Assessment,
        audit: Audit, #[serde(default)] map: Option<PolicyMap>, probes: Vec<(f64, Vec<f64>)>,
        #[serde(skip)] policy: Held,
        stored_policy: Vec<u8>,
    }
    struct Glossary {
        compartments: Vec<String>, levers: Vec<String>, stocks: Vec<String>, outcomes: Vec<Reported>,
        labels: Vec<(String, String)>, #[serde(default)] population: Option<f64>, calendar: Calendar,
        #[serde(default)] groups: Vec<Group>, #[serde(default)] lever_kinds: Vec<Lever>,
        #[serde(default)] presentation: Presentation,
    }
    struct Observation { name: String, by: Vec<usize>, delay: usize, error: f64, per_head: bool, }
    struct KeptRisk { name: String, allowed: f64, chance: f64, standard_error: f64, kept: bool, price: f64, }
    struct Assessment { unknowns: Vec<Stratum>, #[serde(default)] full_observation: Option<Measured>, }
    struct Stratum {
        unknown: String, values: [f64; 2], chance: f64, value: Measured, outcomes: Vec<Measured>, events: Vec<Chance>,
    }
    struct Group { name: String, labels: Vec<String>, }
    struct Lever { name: String, by: Vec<usize>, domain: Domain, #[serde(default)] start: Option<f64>, }
    struct Presentation { per_head: Vec<String>, flows: Vec<String>, capacities: Vec<Capacity>, }
    struct Capacity { of: String, level: f64, name: String, }
    struct Reported { name: String, per_head: bool, }
    struct Calendar { duration: f64, varies: bool, #[serde(default)] unit: Option<String>, dates: Vec<String>, }
    struct Event { name: String, condition: String, }
    struct PolicyMap { axes: Vec<(usize, Vec<f64>)>, rest: usize, layers: Vec<Layer>, }
    struct Layer { state: usize, action: usize, shares: Vec<Option<f64>>, }
    struct Outlook {
        simulation: Simulation, default_policy: Vec<f64>, default_value: Measured, default_events: Vec<Chance>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] default_outcomes: Vec<Measured>,
    }
    struct Measured { value: f64, standard_error: f64, }
    struct Chance { chance: f64, standard_error: f64, }
    struct Band { mean: f64, quantiles: [f64; 5], }
    struct Simulation {
        value: f64, standard_error: f64, skewed: bool, paths: usize, steps: usize, states: Vec<Vec<Band>>,
        actions: Vec<Vec<Band>>, #[serde(default)] unreached: Option<f64>,
        #[serde(default)] events: Vec<Chance>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] levers: Vec<Vec<Band>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] stocks: Vec<Vec<Band>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] state_means: Vec<Vec<f64>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] action_means: Vec<Vec<f64>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] outcomes: Vec<Measured>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] outcome_bands: Vec<Band>,
        constant: Baseline,
    }
    struct Baseline {
        policy: Vec<f64>, value: f64, standard_error: f64, advantage: f64, advantage_error: f64, exhaustive: bool,
        #[serde(default)] between_levels: bool,
        #[serde(default)] events: Vec<Chance>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] outcomes: Vec<Measured>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] is_infeasible: bool,
    }
    struct Comparison { paths: usize, steps: usize, policies: Vec<Performance>, }
    struct Performance {
        name: String, reference: Score, worst_case: Score, is_exact: bool, exceeds_levels: bool,
        #[serde(skip)] totals: Vec<f64>,
        #[serde(skip)] met: Vec<Vec<bool>>,
        #[serde(skip)] outcomes: Vec<Vec<f64>>,
    }
    struct Score {
        value: f64, standard_error: f64, skewed: bool, difference: f64, difference_error: f64, events: Vec<Chance>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] outcomes: Vec<Measured>,
    }
}

// A search's units.
stored! {
    struct Trial { value: Measured, risks: Vec<Chance>, }
}

stored! {
    enum Finding {
        Trial(#[serde(with = "Stored")] Option<Trial>),
        Compared {
            #[serde(with = "Stored")] comparison: Comparison, plan: Vec<u8>, complaint: Option<String>,
            #[serde(with = "Stored")] risks: Vec<Chance>,
        },
    }
}

// A saved policy's header.
stored! {
    struct Axis { part: Vec<usize>, rest: Vec<usize>, knots: Vec<f64>, #[serde(default)] visited: Option<[f64; 2]>, }
    struct Learned { seed: u64, updates: u64, }
}

stored! {
    enum Sense { Reward, Cost }
    enum Domain { Range { min: f64, max: f64 }, Levels(Vec<f64>) }
    enum Projection { Interpolate, Nearest }
    enum Schedule { Shuffled, Synchronous, Trajectory, Greedy, Log }
    enum LearnMethod { Ssp, Rvi }
    enum Chooser { Pilot, Model, User }
    enum RadiusResult { Exact(#[serde(with = "Stored")] RadiusStudy), Learned(#[serde(with = "Stored")] SeedResult) }
    enum Audit {
        None,
        Failed(String),
        Done {
            #[serde(with = "Stored")] simulation: Box<Simulation>,
            agrees: bool,
            beaten: bool,
            #[serde(default, with = "Stored")] remedy: Option<Remedy>,
        },
    }
    enum Remedy {
        ExactDual, Start, FittedGrid, StartAndFittedGrid, Updates, ActionResolution(u64), Levels, Agreement(f64),
        MaxPoints(u64), SmallerModel, SmootherModel, Iterations(u64), Retrain, Paths, Rule, Risk(f64),
    }
}

/// A law is one list of weights, or a list of rows.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum LawForm {
    Row(Vec<f64>),
    Rows(Vec<Vec<f64>>),
}

stored_as! {
    [] Law: own => if let [row] = &own.0[..] { LawForm::Row(row.clone()) } else { LawForm::Rows(own.0.clone()) },
        form => LawForm => match form { LawForm::Row(row) => Law(vec![row]), LawForm::Rows(rows) => Law(rows) };
    [] Outcome: own => Writing(&own.0), own => Restored<Vec<RadiusResult>> => Outcome(own.0);
}

stored!(
    Verdict,
    struct Form {
        claim: f64,
        value: f64,
        standard_error: f64,
        agrees: bool,
        #[serde(default)]
        beaten_by: Option<f64>,
        #[serde(serialize_with = "Stored::serialize", deserialize_with = "known_remedy")]
        #[serde(default)]
        remedy: Option<Remedy>,
    }
);

/// A policy whose remedy this release does not know still opens.
fn known_remedy<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Remedy>, D::Error> {
    serde_json::Value::deserialize(input).map(|value| Stored::deserialize(value).ok())
}
