//! `hedgefield learn` from a log of populations, and what other commands say about such a log.

use std::path::Path;

use hedgefield::Model;
use hedgefield::history::{self, Coverage, LawEstimate, Log};
use hedgefield::study::Study;
use hedgefield_model::LogFile;
use hedgefield_report::{Summary, write_log};
use serde_json::{Value, json};

use super::{learn, solve};
use crate::answer::Form;
use crate::failure::Failure;
use crate::fields::joined;
use crate::job::Job;
use crate::text;

pub fn learn(job: &Job, file: &LogFile, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    if let Some((Ok(out), Ok(log))) = out.map(|out| (out.canonicalize(), file.path.canonicalize()))
        && out == log
    {
        return Err(Failure::Usage("--out names the log itself; name another file".into()));
    }
    let learned = job.compute(history::learn)?;
    let (learning, exact) = (&learned.learning, &learned.learning.exact);
    out.iter().try_for_each(|path| job.save(&learning.policy, path))?;
    form.offer(|| job.policy(&learning.policy));
    let target = "the grid's exact Q, over the visited pairs only";
    let (runs, fields) = learn::report(&learning.runs, learning.effort, target, out);
    let sampling = Summary::of(learned.sampling_errors.clone()).map_or(0.0, |errors| errors.quantile(0.5));
    let limits = text::facts([
        (
            "Gap",
            format!("{}, the error that would remain after endless updates", text::rounded(learned.gap, 3)),
        ),
        (
            "Sampling error",
            format!("{}, the median run's distance to that limit", text::rounded(sampling, 3)),
        ),
        (
            "Policy's value",
            format!("{}, the first run's worst-case {}", text::value(learned.policy_value), job.meaning()),
        ),
    ]);
    let text = format!(
        "{}\n\nExact, with every pair\n{}\n\n{}\n\nWhat the log allows\n{limits}\n\nLearned\n{runs}",
        job.heading(),
        text::facts(solve::facts(job, exact)),
        report(file, &learned.coverage)
    );
    let own = json!({
        "coverage": learned.coverage,
        "gap": learned.gap,
        "sampling_errors": learned.sampling_errors,
        "policy_value": learned.policy_value,
    });
    form.print([job.subject(), solve::fields(job, exact), fields, self::fields(file), own], &text)?;
    Failure::unless_converged(exact.converged, exact.error_bound, exact.policy.ran_out_of_sweeps())
}

fn fields(file: &LogFile) -> Value {
    json!({ "errors_over": "visited pairs", "absent_columns": file.absent, "estimated_law": file.estimate })
}

/// So many of so many, with the share.
pub fn share(part: usize, whole: u64) -> String {
    let [part, whole] = [part as f64, whole as f64];
    format!("{} of {} ({}%)", text::count(part), text::count(whole), text::rounded(100.0 * part / whole, 3))
}

/// The log's coverage and any law estimated from it, for people.
fn report(file: &LogFile, coverage: &Coverage) -> String {
    let &Coverage { rows, rows_used, pairs_visited, pairs, points_visited, points_with_choice, .. } =
        coverage;
    let count = |count: usize| text::count(count as f64);
    let (complete, percent) = (pairs_visited as u64 == pairs, |share: f64| text::rounded(100.0 * share, 2));
    let mut used = count(rows);
    if rows_used < rows {
        used += &format!(", of which learn.updates reaches only the first {}", count(rows_used));
    }
    let over = if complete { "" } else { " for the visited pairs; the whole grid is never covered" };
    let mut facts = vec![
        ("Rows", used),
        ("Pairs visited", format!("{}, of those that differ", share(pairs_visited, pairs))),
        (
            "Points visited",
            format!(
                "{}, {} with more than one policy",
                share(points_visited, coverage.points as u64),
                count(points_with_choice)
            ),
        ),
        ("Covering time", format!("{} rows{over}", count(coverage.covering_time))),
        (
            "Projection",
            format!(
                "moves at most {}% of the people to another state, and {}% to another action",
                percent(coverage.population_rounding),
                percent(coverage.policy_rounding)
            ),
        ),
    ];
    if !file.absent.is_empty() {
        facts.push(("Taken as 0", format!("{}, for want of a column", file.absent.join(", "))));
    }
    facts.extend(file.estimate.iter().flat_map(law_facts));
    let mut text = format!("Log {}\n{}", file.path.display(), text::facts(facts));
    if !complete {
        text += "\n\nThe policy takes only visited pairs, and treats a point that the log never reached as the\n\
                 nearest one that it did.";
    }
    if !complete && 2 * points_with_choice < points_visited {
        text += "\nAt most points the log tried one policy, which the learned one can only repeat. A coarser grid\n\
                 pools more rows: lower grid.resolution.";
    }
    text
}

fn law_facts(estimate: &LawEstimate) -> [(&'static str, String); 3] {
    let &LawEstimate { steps, ambiguous, unexplained, worst_line, from_shocks, .. } = estimate;
    let weight = |(&weight, &error)| format!("{} ± {}", text::rounded(weight, 3), text::rounded(error, 2));
    let law: Vec<String> = estimate.law.iter().zip(&estimate.standard_errors).map(weight).collect();
    let [steps, ambiguous, unexplained] =
        [steps, ambiguous, unexplained].map(|count| text::count(count as f64));
    let [median, most] =
        [estimate.median_misfit, estimate.largest_misfit].map(|misfit| text::rounded(misfit, 2));
    let (source, unit) = match from_shocks {
        true => ("logged shocks", "in the shock's units"),
        false => ("transitions", "as a share of the people"),
    };
    [
        ("Estimated law", format!("{}, in place of the model's", law.join(", "))),
        (
            "From",
            format!("{steps} {source}: {ambiguous} ambiguous, {unexplained} that no shock value explains"),
        ),
        ("Misfit", format!("median {median}, at most {most} (line {worst_line}), {unit}")),
    ]
}

/// What a study's log covers, if it learned from one. Each radius may have its own grid, so this is the first's.
pub fn in_study(job: &Job, study: &Study) -> Option<(String, Value)> {
    let (file, coverage) = (job.loaded.log.as_ref()?, study.radii[0].runs.first()?.coverage.as_ref()?);
    let text = format!("\n\n{}\nLearning errors are over the visited pairs only.", report(file, coverage));
    Some((text, joined([json!({ "coverage": coverage }), fields(file)])))
}

/// Writes a log that was sampled with some exploration, and says so.
pub fn write(model: &Model, log: &Log, (path, exploration): (&Path, f64)) -> Result<String, Failure> {
    write_log(path, model, log)?;
    let rows = text::count(log.rows.len() as f64);
    Ok(format!(
        "Wrote {}: {rows} rows, each with a chance of {exploration} of a random policy",
        path.display()
    ))
}

/// What a policy from a log does at one population, given the point that stands in for it, if any.
pub fn reach(model: &Model, stand_in: Option<&[f64]>) -> (&'static str, String) {
    let Some(shares) = stand_in else {
        return ("Log", "reached this population; only the policies that it took here were compared".into());
    };
    let named =
        model.states.names.iter().zip(shares).map(|(name, &share)| format!("{name}={}", share as f32));
    let nearest = named.collect::<Vec<_>>().join(",");
    (
        "Log",
        format!("NEVER REACHED this population; these are policies that it took at the nearest, {nearest}"),
    )
}
