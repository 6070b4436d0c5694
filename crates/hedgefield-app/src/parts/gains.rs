//! Runs of Q-learning under the average criterion, for either kind of model.

use hedgefield::average::{Chooser, GainLearning, GainRun};
use hedgefield::mdp::Labels;
use hedgefield::options::{LearnMethod, Schedule};
use hedgefield::population::Sense;
use hedgefield::study::Study;
use hedgefield_model::Spelling;
use hedgefield_report::Summary;
use schemars::JsonSchema;
use serde::Serialize;

use super::logs::TransitionLog;
use super::names::{Label, literal};
use super::runs::{Runs, effort_facts, error, shortfall};
use super::shortest_path;
use crate::Warning;
use crate::text::{self, MAX_ROWS, interval};

/// What some runs learned of the gain.
#[derive(Serialize, JsonSchema)]
pub struct Gains {
    /// The kind of Q-learning.
    pub method: LearnMethod,
    /// The order of the updates.
    pub schedule: Schedule,
    /// The best gain.
    pub exact_gain: f64,
    /// Each run's estimate of it.
    pub gains: Vec<f64>,
    /// For each run, an interval that holds the exact gain. From a log, it is the true gain's, stretched to hold the run's.
    pub gain_intervals: Vec<Option<[f64; 2]>>,
    /// For each run, an interval from samples alone. A log gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled_intervals: Option<Vec<[f64; 2]>>,
    /// The chance that an interval from samples, or from a log, holds the gain.
    pub confidence: Option<f64>,
    /// For each run, a gain that its policy is certain to reach. A log gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_gains: Option<Vec<f64>>,
    /// The root mean square of the runs' errors.
    pub rms_error: f64,
    /// The state that values are measured from.
    pub reference_state: Label,
    /// Who chose it.
    pub reference_chosen_by: Chooser,
    /// A state to use instead, if the best policy leaves the reference for good.
    pub better_reference_state: Option<Label>,
    /// The power at which Q's steps shrink.
    pub step_exponent: f64,
    /// The visits for which they stay large.
    pub step_delay: f64,
    /// SSP's first step for the gain.
    pub gain_step: Option<f64>,
    /// The power at which that shrinks.
    pub gain_exponent: Option<f64>,
    /// On a trajectory, the chance of a random action.
    pub exploration: Option<f64>,
    /// On a trajectory, the chance at each step to restart anywhere.
    pub restart: Option<f64>,
}

/// One method's part in a study.
#[derive(Serialize, JsonSchema)]
pub struct MethodRuns {
    /// Its runs.
    #[serde(flatten)]
    pub runs: Runs,
    /// What they learned.
    #[serde(flatten)]
    pub gains: Gains,
}

impl MethodRuns {
    /// `states` label an MDP's. With a `log`, what is about its frequencies is left out, as it would pass for the truth.
    pub(crate) fn of(learning: &GainLearning, states: Option<&Labels>, log: Option<&TransitionLog>) -> Self {
        let (runs, steps, [step_exponent, gain_exponent]) =
            (&learning.runs, &learning.steps, learning.steps.powers());
        let (ssp, trajectory) = (steps.method == LearnMethod::Ssp, learning.schedule.walks());
        let interval = |run: &GainRun| match log {
            None => Some(run.last().interval),
            Some(log) => {
                log.interval().map(|[low, high]| [low.min(run.last().gain), high.max(run.last().gain)])
            }
        };
        let gains = Gains {
            method: steps.method,
            schedule: log.map_or(learning.schedule, |_| Schedule::Log),
            exact_gain: learning.exact_gain,
            gains: runs.iter().map(|run| run.last().gain).collect(),
            gain_intervals: runs.iter().map(interval).collect(),
            sampled_intervals: log.is_none().then(|| runs.iter().map(|run| run.sampled_interval).collect()),
            confidence: log.is_none_or(|log| log.interval().is_some()).then_some(learning.confidence),
            policy_gains: log.is_none().then(|| runs.iter().map(|run| run.policy_gain).collect()),
            rms_error: rms_error(learning),
            reference_state: Label::of(states, steps.reference()),
            reference_chosen_by: learning.reference_chosen_by,
            better_reference_state: learning.better_reference_state.map(|state| Label::of(states, state)),
            step_exponent,
            step_delay: steps.delay(),
            gain_step: ssp.then(|| steps.gain_step(0.0)),
            gain_exponent: ssp.then_some(gain_exponent),
            exploration: trajectory.then_some(learning.exploration),
            restart: trajectory.then_some(learning.restart),
        };
        Self { runs: Runs::new(runs.iter().map(|run| (run.seed, run.last().error)), learning.effort), gains }
    }
}

/// A warning, if there is a better reference state.
pub(crate) fn misplaced(better: &Option<Label>) -> Option<Warning> {
    better.as_ref().map(|label| Warning::ReferenceState(literal(label)))
}

pub(crate) fn reference(learning: &GainLearning, name: impl Fn(usize) -> String) -> String {
    let &GainLearning { reference_chosen_by, better_reference_state, .. } = learning;
    shortest_path::reference(learning.steps.reference(), reference_chosen_by, better_reference_state, name)
}

/// A paragraph on an MDP's reference state, if the exact policy leaves SSP's first choice for good.
pub(crate) fn veto(learning: &GainLearning, states: &Labels) -> String {
    let vetoed = learning.reference_chosen_by == Chooser::Model || learning.better_reference_state.is_some();
    if learning.steps.method != LearnMethod::Ssp || !vetoed {
        return String::new();
    }
    format!("\n\nThe reference is {}.", reference(learning, |state| format!("state {}", states.text(state))))
}

/// One number from each run.
fn over_runs(learning: &GainLearning, number: impl Fn(&GainRun) -> f64) -> Summary {
    Summary::of(learning.runs.iter().map(number)).expect("there is a run")
}

fn rms_error(learning: &GainLearning) -> f64 {
    let length = learning.runs.iter().fold(0.0, |length: f64, run| length.hypot(run.last().error));
    length / (learning.runs.len() as f64).sqrt()
}

fn schedule(learning: &GainLearning) -> String {
    let &GainLearning { exploration, restart, .. } = learning;
    match learning.schedule {
        Schedule::Shuffled => "every pair in turn, shuffled".into(),
        Schedule::Synchronous => "synchronous".into(),
        Schedule::Log => "replaying a log".into(),
        Schedule::Trajectory | Schedule::Greedy => {
            let actions =
                if exploration < 1.0 { format!("ε-greedy (ε = {exploration})") } else { "random".into() };
            let restarts =
                (restart > 0.0).then(|| format!(", and a chance of {restart} a step to restart anywhere"));
            format!("one trajectory with {actions} actions{}", restarts.unwrap_or_default())
        }
    }
}

/// The runs for people.
pub(crate) fn report(learning: &GainLearning, sense: Sense, reference: String, spelling: Spelling) -> String {
    let (runs, method) = (&learning.runs, learning.steps.method);
    let mut facts =
        vec![("Method", format!("{} Q-learning, {}", method.word().to_uppercase(), schedule(learning)))];
    facts.extend((method == LearnMethod::Ssp).then_some(("Reference", reference)));
    facts.extend(effort_facts(runs.len(), learning.effort));
    facts.extend([
        ("Learned gain", text::mean(&over_runs(learning, |run| run.last().gain))),
        ("Error", error(rms_error(learning)) + if runs.len() > 1 { " (root mean square)" } else { "" }),
    ]);
    let promise = if sense == Sense::Reward { "Policy earns at least" } else { "Policy costs at most" };
    let sampled = format!("From samples ({}%)", (100.0 * learning.confidence) as f32);
    let header = ["Seed", "Gain", "Error", "Interval", &sampled, promise];
    let rows = runs.iter().take(MAX_ROWS).map(|run| {
        let (last, [seed, gain]) = (run.last(), [run.seed.to_string(), text::value(run.last().gain)]);
        let intervals = [last.interval, run.sampled_interval].map(interval);
        [[seed, gain, error(last.error)].as_slice(), &intervals, &[text::value(run.policy_gain)]].concat()
    });
    let all = spelling.pick("--json", "`to_frame()`");
    let rest =
        (runs.len() > MAX_ROWS).then(|| format!(" These are the first {MAX_ROWS} runs; {all} lists all."));
    format!(
        "Learned\n{}\n\n{}\n\nEach interval is certain to hold the exact gain.{}{}",
        text::facts(facts),
        text::table(header, 0, rows),
        rest.unwrap_or_default(),
        shortfall(learning.effort).unwrap_or_default()
    )
}

/// A paragraph with one row for each radius and method, if the study compared them.
pub(crate) fn comparison(study: &Study) -> String {
    let learnings = || study.radii.iter().flat_map(|part| part.comparison.iter().map(move |one| (part, one)));
    let Some((_, first)) = learnings().next() else { return String::new() };
    let skipped = usize::from(study.radii.iter().all(|part| part.radius == 0.0));
    let header = ["Radius", "Method", "Mean gain", "RMS error", "Median bound"].into_iter().skip(skipped);
    let rows = learnings().map(|(part, learning)| {
        let cells = [
            part.radius.to_string(),
            learning.steps.method.word().to_uppercase(),
            text::value(over_runs(learning, |run| run.last().gain).mean()),
            text::rounded(rms_error(learning), 3),
            text::bound(over_runs(learning, |run| run.last().bound()).quantile(0.5)),
        ];
        cells[skipped..].to_vec()
    });
    format!(
        "\n\n{}\n\nRuns of each method: {}, with {} updates each. A run's error is certain to be within its bound.",
        text::table(header, 2 - skipped, rows),
        first.runs.len(),
        text::count(first.effort.updates as f64)
    )
}
