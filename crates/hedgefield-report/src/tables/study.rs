//! A study's tables, as text.

use hedgefield::Audit;
use hedgefield::study::{Study, Sweep};

use super::{Number, inert};

/// Every setting's `table` under one header, with a last column for each swept key.
pub(crate) fn stacked(sweep: &Sweep, table: fn(&Study) -> Option<String>) -> Option<String> {
    let (mut text, keys) = (String::new(), more_cells(&sweep.keys));
    for (labels, study) in &sweep.settings {
        let (Some(table), labels) = (table(study), more_cells(labels)) else { continue };
        let mut lines = table.lines();
        text.extend(lines.next().filter(|_| text.is_empty()).map(|header| format!("{header}{keys}\n")));
        text.extend(lines.flat_map(|line| [line, &labels, "\n"]));
    }
    Some(text).filter(|text| !text.is_empty())
}

/// Users' texts as the end of a row.
fn more_cells(texts: &[String]) -> String {
    let cells = texts.iter().cloned().map(inert);
    let mut row = csv::Writer::from_writer(Vec::new());
    // The first cell stands for the row's own.
    row.write_record(["0".into()].into_iter().chain(cells)).expect("a row can be written to memory");
    let row = row.into_inner().expect("a row can be written to memory");
    String::from_utf8_lossy(&row[1..row.len() - 1]).into()
}

/// Each radius's worst-case value on the grid, beside the real population's if that was simulated.
pub(crate) fn values(study: &Study) -> String {
    let mut text = String::from("radius,value,error_bound,converged,simulated_value,standard_error,agrees\n");
    for part in &study.radii {
        let simulated = match &part.audit {
            Audit::Done { simulation, agrees, .. } => {
                format!("{},{},{agrees}", Number(simulation.value), Number(simulation.standard_error))
            }
            _ => ",,".into(),
        };
        let [radius, value, bound] = [part.radius, part.value, part.error_bound].map(Number);
        text += &format!("{radius},{value},{bound},{},{simulated}\n", part.converged);
    }
    text
}

/// Each radius's price and protection, and whether today's decision differs from the row above's.
pub(crate) fn choosing(study: &Study) -> Option<String> {
    let choosing = study.choosing()?;
    let mut text = String::from(
        "radius,basis,reference_value,reference_error,price,price_error,adverse_value,adverse_error,protection,protection_error,decision_changes\n",
    );
    let basis = if choosing.simulated { "simulated" } else { "grid" };
    for (row, offer) in choosing.offers.iter().enumerate() {
        let cells = [Some(offer.reference), Some(offer.price), offer.adverse, offer.protection].map(|cell| {
            cell.map_or(",".into(), |cell| format!("{},{}", Number(cell.value), Number(cell.standard_error)))
        });
        let above = &choosing.offers[row.saturating_sub(1)];
        let changes =
            offer.decision.as_ref().map_or(String::new(), |_| (offer.decision != above.decision).to_string());
        text += &format!("{},{basis},{},{changes}\n", Number(offer.radius), cells.join(","));
    }
    Some(text)
}

/// Each policy's value under each drift: the exact rows, then the learned ones.
pub(crate) fn profile(study: &Study) -> String {
    let exact = study.radii.iter().map(|part| ("exact", part.radius, String::new(), &part.profile));
    let learned = study.radii.iter().flat_map(|part| {
        part.runs.iter().map(|run| ("learned", part.radius, run.seed.to_string(), &run.profile))
    });
    let mut text = String::from("method,radius,drift,seed,value\n");
    for (method, radius, seed, values) in exact.chain(learned) {
        for (&drift, &value) in study.drifts.iter().zip(values) {
            text += &format!("{method},{},{},{seed},{}\n", Number(radius), Number(drift), Number(value));
        }
    }
    text
}

/// Each run's error at each checkpoint, if the study learned.
pub(crate) fn convergence(study: &Study) -> Option<String> {
    gains(study).or_else(|| q_errors(study))
}

fn gains(study: &Study) -> Option<String> {
    let mut rows = String::new();
    for (part, learning) in
        study.radii.iter().flat_map(|part| part.comparison.iter().map(move |one| (part, one)))
    {
        let (radius, method) = (Number(part.radius), learning.steps.method.word());
        for run in &learning.runs {
            for (updates, at) in learning.checkpoints.iter().zip(&run.history) {
                let [error, gain, low, high, bound] =
                    [at.error, at.gain, at.interval[0], at.interval[1], at.bound()].map(Number);
                rows += &format!(
                    "{radius},{},{updates},{error},{method},{gain},{low},{high},{bound}\n",
                    run.seed
                );
            }
        }
    }
    (!rows.is_empty()).then(|| format!("radius,seed,updates,error,method,gain,low,high,bound\n{rows}"))
}

fn q_errors(study: &Study) -> Option<String> {
    let mut rows = String::new();
    for part in &study.radii {
        for run in &part.runs {
            for (updates, &error) in part.checkpoints.iter().zip(&run.errors) {
                rows += &format!("{},{},{updates},{}\n", Number(part.radius), run.seed, Number(error));
            }
        }
    }
    (!rows.is_empty()).then(|| format!("radius,seed,updates,error\n{rows}"))
}
