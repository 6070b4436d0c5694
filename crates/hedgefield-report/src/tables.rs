//! Results as CSV. Every number is the shortest text that reads back as the same float.

use std::ops::Range;
use std::path::Path;

use hedgefield::study::{Study, Sweep};
use hedgefield::{Audit, Band, Model, Policy, Simulation, Stretch, ordered_map};

use crate::{Draft, WriteError};

/// How many rows of a policy's table one thread formats at a time.
const BLOCK: usize = 1 << 11;

/// A float as CSV text, with an exponent only where it would otherwise be very long.
pub(crate) struct Number(pub f64);

impl Number {
    #[inline]
    fn write<T>(&self, put: impl FnOnce(&str) -> T) -> T {
        match self.0 {
            0.0 => put("0"),
            1.0 => put("1"),
            value => {
                let mut buffer = zmij::Buffer::new();
                match buffer.format(value) {
                    text if value.abs() >= 1e16 => put(&text.replace('+', "")),
                    text => put(text.strip_suffix(".0").unwrap_or(text)),
                }
            }
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.write(|text| formatter.write_str(text))
    }
}

/// A user's text as a cell. One that a spreadsheet would take for a formula gets an apostrophe in front.
pub(crate) fn inert(text: String) -> String {
    let formula = text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if formula { format!("'{text}") } else { text }
}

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

/// With the prefix, no name can clash with `value` or be taken for a spreadsheet's formula.
pub(crate) fn share_columns(model: &Model) -> impl Iterator<Item = String> {
    model.states.names.iter().map(|state| format!("share.{state}"))
}

pub(crate) fn policy_columns(model: &Model) -> impl Iterator<Item = String> {
    let (states, actions) = (&model.states.names, &model.actions.names);
    states.iter().flat_map(|state| actions.iter().map(move |action| format!("policy.{state}.{action}")))
}

/// Writes one row for each grid point: its shares, its value and each state's action shares.
/// Under a horizon there is one for each step too, which a first column counts from 0.
/// With a persistent shock there is one for each latest shock, whose value follows the shares.
pub fn write_policy_table(path: &Path, model: &Model, policy: &Policy) -> Result<(), WriteError> {
    let (shares, choices) = (share_columns(model), policy_columns(model));
    let lasts = match (policy.last(0), model.shock.values[0].len()) {
        (None, _) => vec![],
        (_, 1) => vec!["last".into()],
        (_, parts) => (0..parts).map(|part| format!("last.{part}")).collect(),
    };
    let shares = shares.chain(lasts);
    let draft = Draft::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        let horizon = model.criterion.horizon();
        table.write_record(
            horizon.map(|_| "step".into()).into_iter().chain(shares).chain(["value".into()]).chain(choices),
        )?;
        let file = table.into_inner().map_err(|error| error.into_error())?;
        let blocks = (0..horizon.unwrap_or(1)).flat_map(|step| {
            let entries = policy.entries();
            (0..entries).step_by(BLOCK).map(move |first| (step, first..entries.min(first + BLOCK)))
        });
        let text = |(step, entries)| Ok(policy_rows(model, policy, step, entries));
        ordered_map(blocks, text, |text| file.write_all(&text))
    });
    draft?.replace()
}

/// The cells of recent numbers, each with its comma and its length. A grid has few different shares.
struct Memo(Vec<(u64, [u8; 31], u8)>);

impl Memo {
    const SLOTS: usize = 1 << 11;

    fn new() -> Self {
        Self(vec![(0, [0; 31], 0); Self::SLOTS])
    }

    #[inline(always)]
    fn add(&mut self, text: &mut Vec<u8>, numbers: &[f64]) {
        for &number in numbers {
            let slot = number.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::SLOTS.ilog2());
            let (bits, cell, length) = &mut self.0[slot as usize];
            if *bits != number.to_bits() || *length == 0 {
                Number(number).write(|digits| {
                    cell[..digits.len()].copy_from_slice(digits.as_bytes());
                    (*bits, cell[digits.len()], *length) = (number.to_bits(), b',', digits.len() as u8 + 1);
                });
            }
            // Copying a fixed length needs no call.
            let end = text.len() + usize::from(*length);
            text.extend_from_slice(cell);
            text.truncate(end);
        }
    }
}

/// Numbers need no quoting, so any thread can format them.
fn policy_rows(model: &Model, policy: &Policy, step: usize, entries: Range<usize>) -> Vec<u8> {
    let Stretch { populations, values, choices } = policy.stretch(step, entries.clone());
    let step = model.criterion.horizon().map(|_| step as f64);
    let populations = populations.chunks_exact(populations.len() / values.len());
    let choices = choices.chunks_exact(choices.len() / values.len());
    let (mut text, mut memo) =
        (Vec::with_capacity(entries.len() * 24 * (2 + model.states.count())), Memo::new());
    // Neighbours mostly share their choice, and so the end of their row.
    let (mut above, mut ending) = (&[][..], Vec::new());
    for ((entry, shares), (&value, choice)) in entries.zip(populations).zip(values.iter().zip(choices)) {
        memo.add(&mut text, step.as_slice());
        memo.add(&mut text, shares);
        memo.add(&mut text, policy.last(entry).map_or(&[], |last| &model.shock.values[last]));
        Number(value).write(|digits| text.extend_from_slice(digits.as_bytes()));
        text.push(b',');
        if choice != std::mem::replace(&mut above, choice) {
            ending.clear();
            memo.add(&mut ending, choice);
            ending.pop();
            ending.push(b'\n');
        }
        text.extend_from_slice(&ending);
    }
    text
}

/// Writes one row for each step and each state or action: the mean and the quantiles of its share.
pub fn write_paths_table(path: &Path, model: &Model, simulation: &Simulation) -> Result<(), WriteError> {
    let states = model.states.names.iter().map(|name| format!("share.{name}")).zip(&simulation.states);
    let actions = model.actions.names.iter().map(|name| format!("action.{name}")).zip(&simulation.actions);
    let draft = Draft::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(["series", "step", "mean"].iter().chain(&Band::NAMES))?;
        for (series, bands) in states.chain(actions) {
            for (step, band) in bands.iter().enumerate() {
                let shares =
                    [band.mean].into_iter().chain(band.quantiles).map(|share| Number(share).to_string());
                table.write_record([series.clone(), step.to_string()].into_iter().chain(shares))?;
            }
        }
        table.flush()
    });
    draft?.replace()
}

#[cfg(test)]
mod tests {
    use super::Number;

    #[test]
    fn a_number_is_as_short_as_the_standard_library_has_it() {
        let scattered =
            (1..20_000_u64).map(|count| f64::from_bits(count.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let powers = (-20..20).flat_map(|power| [1.0, -2.5, 1.0 / 3.0].map(|size| size * 10_f64.powi(power)));
        let edges = [1e-5, 1e-5_f64.next_down(), 1e16, 1e16_f64.next_down(), 5e-324, f64::NEG_INFINITY];
        for value in scattered.chain(powers).chain(edges).filter(|value| !value.is_nan()) {
            let usual =
                if (1e-5..1e16).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") };
            let text = Number(value).to_string();
            // Two last digits can be equally near.
            assert_eq!((text.len(), text.parse()), (usual.len(), Ok(value)), "{text} for {usual}");
        }
        assert_eq!([-0.0, f64::NAN].map(|value| Number(value).to_string()), ["0", "NaN"]);
    }
}
