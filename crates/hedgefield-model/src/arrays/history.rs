//! A file of the observations and the levers so far, with a row for each step that has any.

use chrono::NaiveDate;
use hedgefield::{History, Model};

use super::axis::{STEP, folded, stored_date};
use super::long::{Columns, with_column};
use super::times::Times;
use super::{check_no_gap, headings};
use crate::calendar::days_in;
use crate::series::is_blank;
use crate::table::{Cell, Cells, Fault, plain_number};
use crate::time::{self, Date, Period, TimeUnit};
use crate::{Diagnostic, TableSource};

/// The most steps of a model with no horizon.
const MAX_STEPS: usize = 100_000;

/// The share of a step by which a row's time may miss it, as calendar months do.
const SLACK: f64 = 0.12;

/// Weeks start again after 52 or 53, so a fall from this one or a later to one as far into the year is a new year.
const LATE_WEEK: f64 = 46.0;

/// What a file of observations says.
pub struct HistoryFile {
    /// Its numbers, as they are written.
    pub history: History,
    /// The heading and the text of the first row's time, if that row was taken for step 0 only because it is first.
    pub first_row: Option<[String; 2]>,
    /// The headings of the columns that were not read.
    pub unused: Vec<String>,
}

/// Reads a column for each of a model's readings, and for each lever entry that has one.
pub fn read_history(source: &TableSource, model: &Model) -> Result<HistoryFile, Diagnostic> {
    let (table, structure) = (Cells::read(source)?, model.structure());
    let (readings, levers) = (structure.reading_names(), structure.lever_names());
    let Some(first) = readings.first() else {
        let hint = "give the population with `--at`, or add [observe] to the model and solve it again";
        return Err(Diagnostic::in_file(
            &table.name,
            "the plan's model has no [observe], so it reads no data",
            hint,
        ));
    };
    let read = |table: &Cells, columns: &Columns, _| {
        let used = headings::find(columns, &readings, &levers)?;
        let clock = clock(columns, &used)?;
        let lacking =
            levers.iter().zip(&used[readings.len()..]).filter(|own| own.1.is_none()).map(|own| own.0);
        let read = [&used[..], &[clock.as_ref().map(|(_, cells)| cells[0].column)]].concat();
        let unused = headings::unused(columns, &read, &Vec::from_iter(lacking))?;
        let (steps, first_row) = steps(model, columns, clock)?;
        let (length, most) = (steps[steps.len() - 1] + 1, model.criterion.horizon().unwrap_or(MAX_STEPS));
        if let Some(row) = steps.iter().position(|&step| step >= most) {
            let problem =
                format!("this row is for step {}, and the horizon ends with step {}", steps[row], most - 1);
            let hint =
                "give one row for each step since the model's start, or solve again with a longer `horizon`";
            return Err(Fault::new(columns.rows[row].number, problem, hint));
        }
        let bounds = readings
            .iter()
            .map(|_| None)
            .chain(structure.lever_entries().map(|own| Some(own.domain.bounds())));
        let mut all = Vec::new();
        for ((name, column), bounds) in readings.iter().chain(&levers).zip(used).zip(bounds) {
            let cells = column.map_or(Vec::new(), |column| columns.cells(column));
            let (at, cells): (Vec<usize>, Vec<Cell>) =
                steps.iter().zip(cells).filter(|own| !is_blank(own.1.text)).unzip();
            let mut series = vec![f64::NAN; if column.is_some() { length } else { 0 }];
            for ((number, cell), step) in
                table.numbers(&cells, |_| format!("`{name}`"))?.into_iter().zip(cells).zip(at)
            {
                match bounds {
                    None if number < 0.0 => {
                        return Err(cell.fault(
                            format!("`{name}` is negative: {}", cell.text),
                            "use 0 or more, or leave the cell empty",
                        ));
                    }
                    Some([least, most]) if !(least..=most).contains(&number) => {
                        return Err(cell.fault(
                            format!("`{name}` cannot be {}", cell.text),
                            format!("use {least} to {most}"),
                        ));
                    }
                    _ => series[step] = number,
                }
            }
            all.push(series);
        }
        let levers = all.split_off(readings.len());
        Ok(HistoryFile { history: History { cases: 1, readings: all, levers }, first_row, unused })
    };
    headings::spelling(&table, first)
        .and_then(|heading| with_column(&table, &heading, read))
        .map_err(|fault| fault.in_file(&table.name))
}

/// A column's heading and its cells.
type Headed<'a> = (&'a str, Vec<Cell<'a>>);

fn times<'a, 'b>((heading, cells): &'b Headed<'a>) -> Option<Times<'a, 'b>> {
    let stored = cells.iter().map(|cell| Some(Date::new(stored_date(cell.text)?, Period::Day)));
    let unit = time::part(heading);
    if let (Some(TimeUnit::Date | TimeUnit::Calendar(_)), Some(dates)) = (unit, stored.collect()) {
        return Some(Times { cells, unit, readings: vec![dates], counts: Vec::new() });
    }
    // Counts that are out of order are still times here, and must be refused as such.
    Times::read(heading, cells).or_else(|| {
        let counts = cells.iter().map(|cell| plain_number(cell.text)).collect::<Option<_>>()?;
        Some(Times { cells, unit: Some(unit?), readings: Vec::new(), counts })
    })
}

/// The finest column of times that is not among those `used`.
fn clock<'a>(columns: &Columns<'a>, used: &[Option<usize>]) -> Result<Option<Headed<'a>>, Fault> {
    let mut all = Vec::new();
    for column in (0..columns.header.cells.len()).filter(|&column| !used.contains(&Some(column))) {
        let own @ (heading, cells) = &(columns.heading(column), columns.cells(column));
        match times(own) {
            Some(times) => {
                all.push(((folded(heading) != STEP, times.repeats(), times.readings.is_empty()), own.clone()))
            }
            None if time::part(heading).is_some() => {
                let cell = cells.iter().find(|cell| !time::is_time(cell.text)).unwrap_or(&cells[0]);
                return Err(cell.fault(
                    format!("`{}` is not a time like the others under `{heading}`", cell.text),
                    "give every row a number, or every row a date",
                ));
            }
            None => {}
        }
    }
    Ok(all.into_iter().min_by_key(|own| own.0).map(|own| own.1))
}

/// Each row's step, by its time or else by its place.
fn steps(
    model: &Model,
    columns: &Columns,
    clock: Option<Headed>,
) -> Result<(Vec<usize>, Option<[String; 2]>), Fault> {
    let Some((heading, times)) = clock.as_ref().and_then(|own| Some((own.0, times(own)?))) else {
        check_no_gap(&columns.cells(0))
            .map_err(|fault| Fault { hint: "write NA there, or add a column `step`".into(), ..fault })?;
        return Ok(((0..columns.rows.len()).collect(), None));
    };
    let calendar = &model.structure().calendar;
    let step_days = calendar.unit.as_deref().and_then(days_in).map(|days| days * calendar.duration);
    let first_row = Some([heading.into(), times.cells[0].text.into()]);
    let dated = times.readings.iter().map(|dates| {
        let start = calendar.dates.first().and_then(|own| own.parse::<NaiveDate>().ok());
        let days = Vec::from_iter(
            dates
                .iter()
                .map(|own| (own.local.date() - start.unwrap_or(dates[0].local.date())).num_days() as f64),
        );
        let usual = step_days.or((calendar.duration != 1.0).then_some(calendar.duration));
        let length =
            usual.unwrap_or_else(|| days.windows(2).map(|own| own[1] - own[0]).fold(f64::MAX, f64::min));
        // A date anywhere within a step stands for that step.
        let offset = ((days[0] + SLACK) / length).floor();
        if offset < 0.0 {
            let problem =
                format!("`{}` is before the calendar's start, {}", times.cells[0].text, calendar.dates[0]);
            return Err(
                times.cells[0].fault(problem, "remove the rows before it, or change `calendar.start`")
            );
        }
        Ok((spaced(times.cells, &days, &[length], offset)?, first_row.clone().filter(|_| start.is_none())))
    });
    if let Some(found) = dated.reduce(|one, other| one.or_else(|fault| other.map_err(|_| fault))) {
        return found;
    }
    let mut counts = times.counts.clone();
    if folded(heading) == STEP {
        if counts[0] < 0.0 || counts[0].fract() != 0.0 {
            return Err(
                times.cells[0].fault(format!("there is no step {}", counts[0]), "count the steps from 0")
            );
        }
        return Ok((spaced(times.cells, &counts, &[1.0], counts[0])?, None));
    }
    for row in (1..counts.len()).filter(|_| times.unit == Some(TimeUnit::Calendar(Period::Week))) {
        let [before, now] = [times.counts[row - 1], times.counts[row]];
        let is_new_year = before >= LATE_WEEK && (1.0..=53.0 - LATE_WEEK).contains(&now);
        counts[row] = counts[row - 1] + now - before + if is_new_year { before.max(52.0) } else { 0.0 };
    }
    let lengths = match (times.unit, step_days) {
        (Some(TimeUnit::Calendar(period)), Some(days)) => {
            Vec::from_iter(days_in(period.word()).map(|own| days / own))
        }
        (Some(TimeUnit::Calendar(Period::Day)), None) => vec![calendar.duration],
        (Some(TimeUnit::Calendar(_)), None) => vec![1.0],
        _ => vec![calendar.duration, 1.0],
    };
    Ok((spaced(times.cells, &counts, &lengths, 0.0)?, first_row.filter(|_| counts[0] != 0.0)))
}

/// The steps of some times, of which the first is at step `offset`. A step has the first of `lengths` that fits them all.
fn spaced(cells: &[Cell], times: &[f64], lengths: &[f64], offset: f64) -> Result<Vec<usize>, Fault> {
    if let Some(row) = (1..times.len()).find(|&row| times[row] <= times[row - 1]) {
        let (own, before) = (cells[row].text, cells[row - 1].text);
        return Err(match cells[..row].iter().find(|cell| cell.text == own) {
            Some(earlier) => cells[row]
                .fault(format!("`{own}` is repeated from line {}", earlier.line), "give each step one row"),
            None => cells[row].fault(
                format!("`{own}` is out of order, after `{before}`"),
                "sort the rows, the earliest first",
            ),
        });
    }
    let placed = |length: f64| {
        let step = |row: usize| {
            let (steps, gap) =
                ((times[row] - times[0]) / length, (times[row] - times[row.saturating_sub(1)]) / length);
            if (steps - steps.round()).abs() <= SLACK && (row == 0 || gap > 0.5) {
                return Ok((offset + steps.round()).min(MAX_STEPS as f64 * 10.0) as usize);
            }
            let problem = format!(
                "`{}` is {} steps after `{}`",
                cells[row].text,
                (gap * 100.0).round() / 100.0,
                cells[row - 1].text
            );
            Err(cells[row].fault(
                problem,
                "give one row for each step; if the rows are right, check `duration` and `calendar.unit`",
            ))
        };
        (0..times.len()).map(step).collect::<Result<Vec<_>, _>>()
    };
    lengths.iter().map(|&length| placed(length)).reduce(Result::or).unwrap_or_else(|| placed(1.0))
}
