//! `hedgefield run`: the whole study, as tables, figures and a report in a folder.

use std::path::PathBuf;

use hedgefield::Audit;
use hedgefield::study::{RadiusStudy, Study};
use hedgefield_report::checkpoint::{Finished, Shard};
use hedgefield_report::{Format, Summary};
use serde_json::{Value, json};

use super::{audit, choosing, learn, mdp, sweep};
use crate::answer::{Closing, Form, warn};
use crate::arguments::ModelArguments;
use crate::campaign::Campaign;
use crate::failure::Failure;
use crate::fields::joined;
use crate::job::{AnyJob, Job};
use crate::text;
use crate::workers::Workers;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The folder for the tables and figures. An unfinished study in it resumes, and a finished one is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Repeat the study for each value of a key. With several keys, for every combination
    #[arg(long, value_name = "KEY=A,B,C")]
    sweep: Vec<String>,
    /// Do only the I-th of N shares of the work, counted from 1; `merge` then writes the study
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Start again, in place of resuming the folder's unfinished work
    #[arg(long)]
    fresh: bool,
    /// Give the chance of an event, as in 'H > beds' or 'Overflow: H > beds'. It may be repeated
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    event: Vec<String>,
    /// Write every figure of the report in these formats: svg, pdf, png
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',')]
    figures: Vec<Format>,
}

pub fn run(Arguments { model, out, sweep, shard, fresh, event, figures }: &Arguments) -> Result<(), Failure> {
    let (settings, workers) = model.settings(sweep, event)?;
    let campaign = workers.run(|observer| Campaign::open(settings, out, *shard, *fresh, observer))?;
    campaign.warnings.iter().for_each(warn);
    answer(campaign, workers, &model.form, figures)
}

/// Does a campaign's unfinished units and, unless it is a shard, writes and reports the study.
pub fn answer(
    mut campaign: Campaign,
    workers: Workers,
    form: &Form,
    figures: &[Format],
) -> Result<(), Failure> {
    workers.run(|observer| campaign.work(observer))?;
    let Campaign { settings, checkpoint, shard, resumed, .. } = campaign;
    let (units, all) = (checkpoint.size(shard.unwrap_or(Shard::WHOLE)), checkpoint.manifest().count());
    let earlier = (resumed > 0).then(|| format!("Resumed with {resumed} of {units} units done.\n"));
    let (earlier, fields) =
        (earlier.unwrap_or_default(), json!({ "units": units, "resumed_units": resumed }));
    if let Some(shard) = shard {
        let text = format!(
            "{earlier}Shard {shard} is done: {units} of the study's {all} units.\n\
             Once every shard is, `hedgefield merge` writes the tables and figures."
        );
        return form.print([json!({ "shard": shard.to_string(), "study_units": all }), fields], &text);
    }
    let Finished { sweep, files } = checkpoint.finish(figures)?;
    let (study, closing) = (&sweep.settings[0].1, Closing { form, note: earlier, fields, files });
    match AnyJob::new(settings.first, workers) {
        _ if !sweep.keys.is_empty() => sweep::report(&sweep, &closing),
        AnyJob::Population(job) => report(&job, study, &closing),
        AnyJob::Mdp(job) if study.radii[0].comparison.is_empty() => mdp::learn::study(&job, study, &closing),
        AnyJob::Mdp(job) => super::average::run_mdp(&job, study, &closing),
    }
}

fn report(job: &Job, study: &Study, closing: &Closing) -> Result<(), Failure> {
    let points = job.compute(|model, options, _| hedgefield::size(model, options))?.grid_points;
    let converged = study.radii.iter().all(|part| part.converged);
    let error_bound = study.radii.iter().map(|part| part.error_bound).fold(0.0, f64::max);
    let fields = json!({
        "error_bound": error_bound,
        "converged": converged,
        "grid_points": points,
        "drifts": study.drifts,
        "radii": study.radii.iter().map(|part| joined([radius_json(part), super::average::comparison_fields(part), audit::fields(job.model(), &part.audit, part.value)])).collect::<Vec<_>>(),
    });
    let (log, log_fields) = super::history::in_study(job, study).unwrap_or_default();
    let verdicts = Vec::from_iter(audit::verdicts(study).into_iter().map(|(_, verdict)| verdict));
    closing.print(
        [job.subject(), fields, audit::standing(verdicts.clone()), log_fields, choosing::fields(study)],
        &(summary(job, study, error_bound) + &log + &choosing::text(study)),
    )?;
    Failure::unless_converged(converged, error_bound, study.radii.iter().any(|part| part.ran_out_of_sweeps))?;
    Failure::unless_sound(verdicts)
}

/// The median over the runs of the last error.
pub fn median_error(part: &RadiusStudy) -> Option<f64> {
    Summary::of(part.runs.iter().filter_map(|run| run.errors.last().copied()))
        .map(|errors| errors.quantile(0.5))
}

pub fn radius_json(part: &RadiusStudy) -> Value {
    let learned: Vec<Summary> = (0..part.profile.len())
        .filter_map(|drift| Summary::of(part.runs.iter().map(|run| run.profile[drift])))
        .collect();
    json!({
        "radius": part.radius,
        "value": part.value,
        "error_bound": part.error_bound,
        "converged": part.converged,
        "profile": part.profile,
        "learned_profile": learned.iter().map(Summary::mean).collect::<Vec<_>>(),
        "standard_errors": learned.iter().map(Summary::standard_error).collect::<Vec<_>>(),
        "median_error": median_error(part),
        "effort": part.effort.map(learn::effort_fields),
    })
}

/// One row for each radius, with its first, middle and last drifts.
fn summary(job: &Job, study: &Study, error_bound: f64) -> String {
    let last = study.drifts.len().saturating_sub(1);
    let mut shown = vec![0, last / 2, last];
    shown.dedup();
    let runs = study.radii.first().map_or(0, |part| part.runs.len());

    let mut header = vec!["Radius".to_owned(), "Worst case".to_owned()];
    let simulated = study.radii.iter().any(|part| part.audit != Audit::None);
    header.extend(["Simulated", "Best constant"].into_iter().filter(|_| simulated).map(String::from));
    header.extend(shown.iter().map(|&drift| format!("Drift {}", study.drifts[drift])));
    header.extend((runs > 0).then(|| "Learning error".into()));
    let rows = study.radii.iter().map(|part| {
        let mut row = vec![part.radius.to_string(), text::value_within(part.value, error_bound)];
        row.extend(audit::cells(&part.audit));
        row.extend(shown.iter().map(|&drift| text::value_within(part.profile[drift], error_bound)));
        row.extend(median_error(part).map(|error| text::rounded(error, 3)));
        row
    });
    let failed = audit::verdicts(study).into_iter().filter(|(_, verdict)| !verdict.holds());
    let opening = String::from_iter(
        failed.map(|(radius, own)| format!("Radius {radius}. {}", audit::opening(Some(own)))),
    );
    let mut text = format!(
        "{}\n\n{opening}{}\n\nValues are the exact policy's expected {}, to within {}.",
        study.name,
        text::table(header, 1, rows),
        job.meaning(),
        text::bound(error_bound)
    );
    if shown.len() < study.drifts.len() {
        text += &format!(
            "\nThis shows {} of {} drifts; profile.csv has them all.",
            shown.len(),
            study.drifts.len()
        );
    }
    if runs > 0 {
        let over = if runs > 1 { format!(", as a median over {runs} runs") } else { String::new() };
        let error = match study.radii[0].comparison.is_empty() {
            true => "the largest distance to the grid's exact Q",
            false => "the distance of learn.method's gain from the grid's exact one",
        };
        text += &format!("\nThe learning error is {error}{over}.");
        let largest = study.radii.iter().filter_map(|part| part.effort).max_by_key(|effort| effort.pairs);
        text.extend(largest.and_then(learn::shortfall));
    }
    if simulated {
        text += audit::MEANING;
    }
    for part in &study.radii {
        if let Audit::Failed(reason) = &part.audit {
            text += &format!("\n\nRadius {} is unchecked on the real population: {reason}.", part.radius);
        }
    }
    text + &super::average::comparison(study)
}
