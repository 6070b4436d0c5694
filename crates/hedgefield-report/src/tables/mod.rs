//! Results as CSV. Every number is the shortest text that reads back as the same float.

pub(crate) mod q;
pub(crate) mod study;

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use hedgefield::history::Log;
use hedgefield::mdp::{Mdp, MdpModel, MdpSolution, Transition};
use hedgefield::population::Structure;
use hedgefield::{Band, Comparison, GridPolicy, Model, Stretch, ordered_map};

use crate::{Draft, Quantity, Series, WriteError};

/// How many rows of a policy's table one thread formats at a time.
const BLOCK: usize = 1 << 11;

/// A float as CSV text, with an exponent only where it would otherwise be very long.
pub(crate) struct Number(pub f64);

impl Number {
    /// Adds it to a row, with a comma.
    fn push(&self, text: &mut Vec<u8>) {
        self.write(|digits| text.extend_from_slice(digits.as_bytes()));
        text.push(b',');
    }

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

/// With the prefix, no name can clash with `value` or be taken for a spreadsheet's formula.
fn share_columns(model: &Model) -> impl Iterator<Item = String> {
    model.states.names.iter().map(|state| format!("share.{state}"))
}

fn policy_columns(model: &Model) -> impl Iterator<Item = String> {
    let (states, actions) = (&model.states.names, &model.actions.names);
    states.iter().flat_map(|state| actions.iter().map(move |action| format!("policy.{state}.{action}")))
}

/// The columns of a grid's entry: its situation, and then its latest shock if that matters.
fn situation_columns(model: &Model, policy: &GridPolicy) -> Vec<String> {
    let (structure, levers) = (model.structure(), model.structure().lever_names());
    let stocks = structure.stocks.iter().map(|stock| format!("stock.{}", stock.name));
    let previous = structure.remembered().map(|entry| format!("previous.{}", levers[entry]));
    let lasts = match (policy.last(0), model.shock.values[0].len()) {
        (None, _) => vec![],
        (_, 1) => vec!["last".into()],
        (_, parts) => (0..parts).map(|part| format!("last.{part}")).collect(),
    };
    share_columns(model).chain(stocks).chain(previous).chain(lasts).collect()
}

fn decision_columns(model: &Model) -> impl Iterator<Item = String> {
    policy_columns(model)
        .chain(model.structure().lever_names().into_iter().map(|lever| format!("lever.{lever}")))
}

/// Writes one row for each grid point: its shares, stocks and previous levers, its value, each state's action shares
/// and the levers. Where no decision meets the limits, those last are NaN.
/// Under a horizon there is one for each step too, which a first column counts from 0.
/// With a persistent shock there is one for each latest shock, whose value follows the shares.
pub fn write_policy_table(path: &Path, model: &Model, policy: &GridPolicy) -> Result<(), WriteError> {
    let (shares, choices) = (situation_columns(model, policy), decision_columns(model));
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

/// The cells of some recent numbers. A grid's shares and decisions repeat a few, which are so formatted once.
struct Seen(Vec<(u64, usize, [u8; Seen::LONGEST])>);

impl Seen {
    const LONGEST: usize = 32;
    const BITS: u32 = 10;

    fn new() -> Self {
        Self(vec![(0, 0, [0; Self::LONGEST]); 1 << Self::BITS])
    }

    /// [`Number::push`].
    #[inline(always)]
    fn push(&mut self, number: f64, text: &mut Vec<u8>) {
        let place = number.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Self::BITS);
        let ((bits, length, cell), start) = (&mut self.0[place as usize], text.len());
        if *bits == number.to_bits() && *length > 0 {
            // A copy of a fixed length needs no call.
            text.extend_from_slice(cell);
            text.truncate(start + *length);
        } else {
            Number(number).push(text);
            (*bits, *length) = (number.to_bits(), text.len() - start);
            cell[..*length].copy_from_slice(&text[start..]);
        }
    }
}

/// Numbers need no quoting, so any thread can format them.
fn policy_rows(model: &Model, policy: &GridPolicy, step: usize, entries: Range<usize>) -> Vec<u8> {
    let Stretch { populations, values, choices, conditions, levers } = policy.stretch(step, entries.clone());
    let step = model.criterion.horizon().map(|_| step as f64);
    let (mut text, mut seen) = (Vec::new(), Seen::new());
    for (row, (entry, value)) in entries.zip(&values).enumerate() {
        let [shares, conditions, choice, levers] =
            [&populations, &conditions, &choices, &levers].map(|all| {
                let width = all.len() / values.len();
                &all[row * width..][..width]
            });
        let last = policy.last(entry).map_or(&[][..], |last| &model.shock.values[last]);
        let situation = step.iter().chain(shares).chain(conditions).chain(last);
        situation.for_each(|&number| seen.push(number, &mut text));
        Number(*value).push(&mut text);
        choice.iter().chain(levers).for_each(|&number| seen.push(number, &mut text));
        text.pop();
        text.push(b'\n');
    }
    text
}

/// Writes a table whole or not at all. Each row is some cells of text, then some numbers.
fn write_csv(
    path: &Path,
    header: impl Iterator<Item = impl AsRef<[u8]>>,
    rows: impl Iterator<Item = (Vec<String>, Vec<f64>)>,
) -> Result<(), WriteError> {
    let draft = Draft::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(header)?;
        for (texts, numbers) in rows {
            table.write_record(
                texts.into_iter().chain(numbers.iter().map(|&number| Number(number).to_string())),
            )?;
        }
        table.flush()
    });
    draft?.replace()
}

/// Writes a table whose rows are each a text and then numbers.
pub fn write_table(path: &Path, header: &[String], rows: Vec<(String, Vec<f64>)>) -> Result<(), WriteError> {
    let rows = rows.into_iter().map(|(text, numbers)| (vec![inert(text)], numbers));
    write_csv(path, header.iter().cloned().map(inert), rows)
}

/// Writes one row for each series and step, with its mean and its quantiles, and then one for each of some
/// [`group_means`](crate::group_means), which have no quantiles. The paths begin at the step `first`.
pub fn write_paths_table(
    path: &Path,
    model: &Model,
    first: usize,
    series: &[Series],
    means: &[(Quantity, String, Vec<f64>)],
) -> Result<(), WriteError> {
    let Structure { population, calendar, .. } = model.structure();
    let (timed, dated) = (calendar.unit.is_some(), !calendar.dates.is_empty());
    let row = |quantity: Quantity, name: &str, step: usize, numbers: &[f64]| {
        let prefix = match quantity {
            Quantity::State => population.map_or("share", |_| "heads"),
            _ => quantity.word(),
        };
        let mut cells = vec![format!("{prefix}.{name}"), step.to_string()];
        cells.extend(timed.then(|| Number((first + step) as f64 * calendar.duration).to_string()));
        cells.extend(dated.then(|| calendar.dates.get(first + step).cloned().unwrap_or_default()));
        let number = |place: usize| numbers.get(place).map_or(String::new(), |&own| Number(own).to_string());
        (cells.into_iter().chain((0..=Band::NAMES.len()).map(number)).collect(), Vec::new())
    };
    let bands = series.iter().flat_map(|own| {
        let numbers = own.bands.iter().map(|band| [&[band.mean][..], &band.quantiles].concat());
        numbers.enumerate().map(move |(step, numbers)| row(own.quantity, &own.name, step, &numbers))
    });
    let means = means.iter().flat_map(|(quantity, name, means)| {
        means.iter().enumerate().map(move |(step, &mean)| row(*quantity, name, step, &[mean]))
    });
    let header = ["series", "step"].into_iter().chain(timed.then_some("time")).chain(dated.then_some("date"));
    write_csv(path, header.chain(["mean"]).chain(Band::NAMES), bands.chain(means))
}

/// Writes one row for each policy and path: its value, its total of each outcome, and 1 for each of the model's
/// events that it met, or else 0.
pub fn write_comparison_table(path: &Path, model: &Model, comparison: &Comparison) -> Result<(), WriteError> {
    let glossary = &model.glossary();
    let outcomes = glossary.outcomes.iter().map(|outcome| format!("outcome.{}", outcome.name));
    let events = model.events().iter().map(|event| format!("event.{}", event.name));
    let rows = comparison.policies.iter().flat_map(|policy| {
        policy.totals.iter().enumerate().map(move |(path, &total)| {
            let totals = policy.outcomes.get(path).into_iter().flatten().enumerate();
            let totals = totals.map(|(outcome, total)| total * glossary.outcome_scale(outcome));
            let met = policy.met.get(path).into_iter().flatten().map(|&met| f64::from(met));
            let numbers = [total].into_iter().chain(totals).chain(met).collect();
            (vec![inert(policy.name.clone()), path.to_string()], numbers)
        })
    });
    let header = ["policy", "path", "value"].map(String::from).into_iter();
    write_csv(path, header.chain(outcomes).chain(events), rows)
}

/// Writes a log as `learn.log` reads it: for each step its episode and step, from 0, its shares, its policy and any shock.
pub fn write_log(path: &Path, model: &Model, log: &Log) -> Result<(), WriteError> {
    let parts = if model.shock.count() > 1 { model.shock.values[0].len() } else { 0 };
    let shock = (0..parts).map(|part| if parts == 1 { "shock".into() } else { format!("shock.{part}") });
    let header = ["episode".into(), "step".into()].into_iter().chain(share_columns(model));
    let rows = log.rows.chunk_by(|_, next| next.follows).enumerate().flat_map(|(episode, rows)| {
        rows.iter().enumerate().map(move |(step, row)| {
            let numbers = row.shares.iter().chain(&row.policy).chain(row.shock.iter().take(parts));
            (vec![episode.to_string(), step.to_string()], numbers.copied().collect())
        })
    });
    write_csv(path, header.chain(policy_columns(model)).chain(shock), rows)
}

/// Writes each state's action and value; under a horizon, at each step.
pub fn write_mdp_policy_table(
    path: &Path,
    model: &MdpModel,
    solution: &MdpSolution,
) -> Result<(), WriteError> {
    let (states, horizon) = (model.mdp.states(), model.criterion.horizon());
    let relative = (!solution.relative_values.is_empty()).then_some("relative_value");
    let values = solution.values.iter().chain(&solution.later_values);
    let rows = values.zip(&solution.actions).enumerate().map(|(row, (value, &action))| {
        let step = horizon.map(|_| (row / states).to_string());
        let labels = [model.states.text(row % states), model.actions.text(action as usize)].map(inert);
        let numbers = [value].into_iter().chain(solution.relative_values.get(row));
        (step.into_iter().chain(labels).collect(), numbers.copied().collect())
    });
    write_csv(
        path,
        horizon.map(|_| "step").into_iter().chain(["state", "action", "value"]).chain(relative),
        rows,
    )
}

/// Writes the rows that nature picks against a solution, as an MDP's table. A horizon has them for each `step`.
pub fn write_worst_rows(path: &Path, model: &MdpModel, chances: &[Vec<f64>]) -> Result<(), WriteError> {
    let (mdp, horizon) = (&model.mdp, model.criterion.horizon());
    let rows = chances.iter().enumerate().flat_map(|(step, chances)| {
        let pairs = (0..mdp.states()).flat_map(|state| mdp.actions(state).map(move |pair| (state, pair)));
        let all = pairs.flat_map(|(state, (action, row))| row.map(move |one| (state, action, one)));
        all.zip(chances).map(move |((state, action, one), &chance)| {
            let labels = [
                model.states.text(state),
                model.actions.text(action as usize),
                model.states.text(one.to as usize),
            ];
            (
                horizon.map(|_| step.to_string()).into_iter().chain(labels.map(inert)).collect(),
                vec![chance, one.payoff, one.probability],
            )
        })
    });
    let header = ["idstatefrom", "idaction", "idstateto", "probability", mdp.sense().word(), "reference"];
    write_csv(path, horizon.map(|_| "step").into_iter().chain(header), rows)
}

/// Writes one row for each transition, in the form that is read as a model.
pub fn write_mdp(out: &mut dyn Write, mdp: &Mdp) -> io::Result<()> {
    writeln!(out, "idstatefrom,idaction,idstateto,probability,{}", mdp.sense().word())?;
    for state in 0..mdp.states() {
        for (action, transitions) in mdp.actions(state) {
            for Transition { to, probability, payoff } in transitions {
                writeln!(out, "{state},{action},{to},{},{}", Number(probability), Number(payoff))?;
            }
        }
    }
    Ok(())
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
