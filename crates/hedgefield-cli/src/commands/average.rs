//! `hedgefield learn` and `hedgefield run` under the average criterion, for either kind of model.

use std::path::Path;

use hedgefield::average::{Chooser, GainLearning, GainRun};
use hedgefield::options::{LearnMethod, Schedule};
use hedgefield::population::Sense;
use hedgefield::study::{RadiusStudy, Study};
use hedgefield_report::Summary;
use serde_json::{Value, json};

use super::learn::{MAX_ROWS, effort_fields, shortfall, wrote};
use super::mdp::logged::Verdict;
use super::{shortest_path, solve};
use crate::answer::{Closing, Form};
use crate::failure::Failure;
use crate::fields::{files, joined};
use crate::job::{AnyJob, Job};
use crate::mdp::{self, MdpJob};
use crate::text;

pub fn learn(job: &AnyJob, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    match job {
        AnyJob::Population(job) => learn_population(job, form, out),
        AnyJob::Mdp(job) => learn_mdp(job, form, out),
    }
}

fn learn_population(job: &Job, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    let learned = job.compute(hedgefield::average::learn)?;
    let (exact, learning) = (&learned.exact, &learned.learning);
    let reference = reference(learning, |point| {
        let named = job.model().states.names.iter().zip(exact.policy.population(point));
        let shares: Vec<_> = named.map(|(name, share)| format!("{name}={}", share as f32)).collect();
        format!("grid point {point} ({})", shares.join(","))
    });
    let mut text = report(&job.heading(), solve::facts(job, exact), learning, job.model().sense, reference);
    form.offer(|| job.policy(&learned.policy));
    out.iter().try_for_each(|path| job.save(&learned.policy, path))?;
    text.extend(out.map(|path| wrote(path, learning.runs[0].seed)));
    form.print([job.subject(), solve::fields(job, exact), fields(learning), files(out)], &text)?;
    unless_converged(learning)
}

fn learn_mdp(job: &MdpJob, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    let method = job.options().learn.as_ref().and_then(|learn| learn.method).unwrap_or_default();
    let learnings =
        job.compute(|model, options, observer| model.learn_average(&[method], options, observer))?;
    let (model, learning) = (job.model(), &learnings[0]);
    let reference = reference(learning, |state| format!("state {}", model.states.text(state)));
    let (verdict, mut fields) = (Verdict::of(job, learning)?, fields(learning));
    let mut text = match &verdict {
        Some(verdict) if is_vetoed(learning) => {
            format!("{}\n\nThe reference is {reference}.", verdict.learned())
        }
        Some(verdict) => verdict.learned(),
        None => report(&job.heading(), exact_facts(job, learning), learning, model.mdp.sense(), reference),
    };
    label_references(job, learning, &mut fields);
    verdict.iter().for_each(|verdict| verdict.amend(&mut fields));
    let log = verdict.map(|verdict| verdict.fields()).unwrap_or_default();
    form.offer(|| job.policy(&learning.solution()));
    out.iter().try_for_each(|path| job.save(&learning.solution(), path))?;
    text.extend(out.map(|path| wrote(path, learning.runs[0].seed)));
    let policy = learning.runs[0].actions.iter().map(|&action| mdp::label(&model.actions, action as usize));
    let more = json!({
        "states": mdp::labels(&model.states),
        "policy": policy.collect::<Vec<_>>(),
    });
    form.print([job.subject(), exact_fields(job, learning), fields, more, files(out), log], &text)?;
    unless_converged(learning)
}

pub fn run_mdp(job: &MdpJob, study: &Study, closing: &Closing) -> Result<(), Failure> {
    let (part, first) = (&study.radii[0], &study.radii[0].comparison[0]);
    let verdict = Verdict::of(job, first)?;
    let exact = match &verdict {
        Some(verdict) => {
            format!("\n{}\n\nErrors and bounds below are from the log's gain.", verdict.report())
        }
        None => text::facts(exact_facts(job, first)),
    };
    let short = shortfall(first.effort).unwrap_or_default();
    let mut text = format!("{}\n{exact}{}{short}", job.heading(), comparison(study));
    if is_vetoed(first) {
        let name = |state| format!("state {}", job.model().states.text(state));
        text += &format!("\n\nThe reference is {}.", reference(first, name));
    }
    let mut methods = comparison_fields(part);
    for (method, learning) in methods["methods"].as_array_mut().into_iter().flatten().zip(&part.comparison) {
        label_references(job, learning, method);
        verdict.iter().for_each(|verdict| verdict.amend(method));
    }
    let log = verdict.map(|verdict| verdict.fields()).unwrap_or_default();
    closing.print([job.subject(), exact_fields(job, first), methods, log], &text)?;
    unless_converged(first)
}

fn reference(learning: &GainLearning, name: impl Fn(usize) -> String) -> String {
    let &GainLearning { reference_chosen_by, better_reference_state, .. } = learning;
    shortest_path::reference(learning.steps.reference(), reference_chosen_by, better_reference_state, name)
}

/// Whether the exact policy leaves SSP's first choice of a reference for good.
fn is_vetoed(learning: &GainLearning) -> bool {
    learning.steps.method == LearnMethod::Ssp
        && (learning.reference_chosen_by == Chooser::Model || learning.better_reference_state.is_some())
}

fn label_references(job: &MdpJob, learning: &GainLearning, fields: &mut Value) {
    let states = &job.model().states;
    fields["reference_state"] = mdp::label(states, learning.steps.reference());
    fields["better_reference_state"] =
        json!(learning.better_reference_state.map(|state| mdp::label(states, state)));
}

fn unless_converged(learning: &GainLearning) -> Result<(), Failure> {
    Failure::unless_converged(learning.converged, learning.error_bound, learning.ran_out_of_sweeps)
}

fn exact_facts(job: &MdpJob, learning: &GainLearning) -> Vec<(&'static str, String)> {
    let gain = text::value_within(learning.exact_gain, learning.error_bound);
    let status = if learning.converged { "" } else { " (not converged)" };
    vec![
        ("Gain", format!("{gain}, the best {} from every state", mdp::worth(job.model()))),
        ("Error bound", format!("{}{status}", text::bound(learning.error_bound))),
    ]
}

fn exact_fields(job: &MdpJob, learning: &GainLearning) -> Value {
    json!({
        "value": learning.exact_gain,
        "error_bound": learning.error_bound,
        "converged": learning.converged,
        "grid_points": job.model().mdp.states(),
    })
}

/// One number from each run.
fn over_runs(learning: &GainLearning, number: impl Fn(&GainRun) -> f64) -> Summary {
    Summary::of(learning.runs.iter().map(number)).expect("there is a run")
}

fn rms_error(learning: &GainLearning) -> f64 {
    let length = learning.runs.iter().fold(0.0, |length: f64, run| length.hypot(run.last().error));
    length / (learning.runs.len() as f64).sqrt()
}

fn fields(learning: &GainLearning) -> Value {
    let each = |field: fn(&GainRun) -> Value| learning.runs.iter().map(field).collect::<Value>();
    let (steps, [step_exponent, gain_exponent]) = (&learning.steps, learning.steps.powers());
    let (ssp, trajectory) = (steps.method == LearnMethod::Ssp, learning.schedule.walks());
    let gains = json!({
        "method": steps.method,
        "schedule": learning.schedule,
        "exact_gain": learning.exact_gain,
        "seeds": each(|run| run.seed.into()),
        "gains": each(|run| run.last().gain.into()),
        "gain_intervals": each(|run| run.last().interval[..].into()),
        "sampled_intervals": each(|run| run.sampled_interval[..].into()),
        "confidence": learning.confidence,
        "policy_gains": each(|run| run.policy_gain.into()),
        "errors": each(|run| run.last().error.into()),
        "median_error": over_runs(learning, |run| run.last().error).quantile(0.5),
        "rms_error": rms_error(learning),
        "reference_state": steps.reference(),
        "reference_chosen_by": learning.reference_chosen_by,
        "better_reference_state": learning.better_reference_state,
        "step_exponent": step_exponent,
        "step_delay": steps.delay(),
        "gain_step": ssp.then(|| steps.gain_step(0.0)),
        "gain_exponent": ssp.then_some(gain_exponent),
        "exploration": trajectory.then_some(learning.exploration),
        "restart": trajectory.then_some(learning.restart),
    });
    joined([gains, effort_fields(learning.effort)])
}

/// Both ends, rounded outwards to the digits that tell them apart.
pub fn interval([low, high]: [f64; 2]) -> String {
    let size = low.abs().max(high.abs());
    let decimals = 1.0 - (high - low).max(1e-9 * size).log10().floor();
    if !(-9.0..=14.0).contains(&decimals) {
        return format!("{low:e} to {high:e}");
    }
    let (unit, decimals) = (10f64.powf(decimals), decimals.max(0.0) as usize);
    format!("{:.decimals$} to {:.decimals$}", (low * unit).floor() / unit, (high * unit).ceil() / unit + 0.0)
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

fn report(
    heading: &str,
    exact: Vec<(&str, String)>,
    learning: &GainLearning,
    sense: Sense,
    reference: String,
) -> String {
    let (runs, method) = (&learning.runs, learning.steps.method);
    let mut facts =
        vec![("Method", format!("{} Q-learning, {}", method.word().to_uppercase(), schedule(learning)))];
    facts.extend((method == LearnMethod::Ssp).then_some(("Reference", reference)));
    facts.extend([
        ("Runs", text::count(runs.len() as f64)),
        ("Updates in each", text::count(learning.effort.updates as f64)),
        ("Pairs", text::count(learning.effort.pairs as f64)),
        ("Learned gain", text::mean(&over_runs(learning, |run| run.last().gain))),
        (
            "Error",
            text::rounded(rms_error(learning), 3) + if runs.len() > 1 { " (root mean square)" } else { "" },
        ),
    ]);
    let promise = if sense == Sense::Reward { "Policy earns at least" } else { "Policy costs at most" };
    let sampled = format!("From samples ({}%)", (100.0 * learning.confidence) as f32);
    let header = ["Seed", "Gain", "Error", "Interval", &sampled, promise].map(String::from).into();
    let rows = runs.iter().take(MAX_ROWS).map(|run| {
        let (last, [seed, gain]) = (run.last(), [run.seed.to_string(), text::value(run.last().gain)]);
        let intervals = [last.interval, run.sampled_interval].map(interval);
        [[seed, gain, text::rounded(last.error, 3)].as_slice(), &intervals, &[text::value(run.policy_gain)]]
            .concat()
    });
    let rest =
        (runs.len() > MAX_ROWS).then(|| format!(" These are the first {MAX_ROWS} runs; --json lists all."));
    format!(
        "{heading}\n\nExact\n{}\n\nLearned\n{}\n\n{}\n\nEach interval is certain to hold the exact gain.{}{}",
        text::facts(exact),
        text::facts(facts),
        text::table(header, 0, rows),
        rest.unwrap_or_default(),
        shortfall(learning.effort).unwrap_or_default()
    )
}

/// Each method's results at one radius, if the study compared them.
pub(super) fn comparison_fields(part: &RadiusStudy) -> Value {
    match &part.comparison[..] {
        [] => json!({}),
        methods => json!({ "methods": methods.iter().map(fields).collect::<Value>() }),
    }
}

/// A paragraph with one row for each radius and method, if the study compared them.
pub(super) fn comparison(study: &Study) -> String {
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
        text::table(header.map(String::from).collect(), 2 - skipped, rows),
        first.runs.len(),
        text::count(first.effort.updates as f64)
    )
}
