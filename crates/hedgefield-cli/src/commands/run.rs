//! `hedgefield run`: the whole study, as tables and figures in a folder.

use std::path::{Path, PathBuf};

use hedgefield::Audit;
use hedgefield::study::{RadiusStudy, Study};
use hedgefield_report::{StudyFolder, Summary};
use serde_json::{Value, json};

use super::audit;
use super::learn;
use crate::answer::Form;
use crate::failure::Failure;
use crate::job::{AnyJob, Job, ModelArguments};
use crate::{answer, mdp, text};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The folder for the tables and figures. An earlier study in it is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    answer(arguments.model.open()?, &arguments.model.form, &arguments.out)
}

pub fn answer(job: AnyJob, form: &Form, out: &Path) -> Result<(), Failure> {
    let average = job.is_average();
    let job = match job {
        AnyJob::Population(job) => job,
        AnyJob::Mdp(job) if average => return super::average::run_mdp(&job, form, out),
        AnyJob::Mdp(job) => return mdp::learn::study(&job, form, out),
    };
    let size = job.size()?;
    let folder = StudyFolder::prepare(out)?;
    let study = job.compute(hedgefield::study)?;
    let files = folder.write(&study)?;
    let files: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();

    let converged = study.radii.iter().all(|part| part.converged);
    let error_bound = study.radii.iter().map(|part| part.error_bound).fold(0.0, f64::max);
    let fields = json!({
        "error_bound": error_bound,
        "converged": converged,
        "grid_points": size.grid_points,
        "drifts": study.drifts,
        "radii": study.radii.iter().map(|part| answer::joined([radius_json(part), super::average::comparison_fields(part), audit::fields(job.model(), &part.audit)])).collect::<Vec<_>>(),
        "files": files,
    });
    let text = format!("{}\n\nWrote\n  {}", summary(&job, &study, error_bound), files.join("\n  "));
    form.print([job.subject(), fields], &text)?;
    Failure::unless_converged(converged, error_bound, study.radii.iter().any(|part| part.ran_out_of_sweeps))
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
    let mut text = format!(
        "{}\n\n{}\n\nValues are the exact policy's expected {}, to within {}.",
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
        text += "\nSimulated values are the real population's against the adversary, ± one standard error.";
    }
    for part in &study.radii {
        if let Some(warning) = audit::warning(job.options(), part.value, &part.audit) {
            text += &format!("\n\nRadius {}. {warning}", part.radius);
        }
    }
    text + &super::average::comparison(study)
}
