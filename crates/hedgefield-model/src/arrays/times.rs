//! Whether the times beside an array's rows show them to be the model's steps.

use chrono::NaiveDate;
use toml::Value;

use super::axis::{STEP, folded};
use super::label;
use crate::calendar::{DAYS_IN_A_MONTH, days_in};
use crate::document::Tree;
use crate::table::{Cell, plain_number};
use crate::time::{self, Column, Date, DateOrder, Period, TimeUnit};

/// The days by which whole months may differ from as many mean months.
const MONTH_SLACK: f64 = 3.0;

/// The share by which gaps may differ, as times written with few decimals do.
const ROUNDING: f64 = 0.02;

const SECONDS_IN_A_DAY: f64 = 86_400.0;

const IN_TURN: &str = "give one row for each step, from the first to the last, with 0 where there is none";

/// What the model's calendar says of its steps. A faulty calendar says nothing, and is explained later.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    /// The length of a step.
    days: Option<f64>,
    start: Option<NaiveDate>,
}

/// A time that is out of place, the problem and the hint.
pub(super) type Stray<'a> = (Cell<'a>, String, String);

/// A column of times.
pub(super) struct Times<'a, 'b> {
    pub cells: &'b [Cell<'a>],
    pub unit: Option<TimeUnit>,
    /// Each way to read them as dates. Counts have none.
    pub readings: Vec<Vec<Date>>,
    pub counts: Vec<f64>,
}

impl<'a, 'b> Times<'a, 'b> {
    pub fn read(heading: &str, cells: &'b [Cell<'a>]) -> Option<Self> {
        let (unit, first) = (time::part(heading), cells.first()?.text);
        // Numbers are dates only if the heading says so, as with years or 202701.
        let may_be_dated = match unit {
            _ if plain_number(first).is_none() => true,
            Some(TimeUnit::Date | TimeUnit::Calendar(Period::Year)) => true,
            Some(TimeUnit::Calendar(_)) => first.len() >= "202701".len(),
            _ => false,
        };
        let column = [Column { heading, cells: cells.iter().map(|cell| cell.text).collect() }];
        let dates = |order| -> Option<Vec<Date>> {
            time::read(&column, order).ok()?.into_iter().map(|moment| moment.date).collect()
        };
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst];
        let readings = match may_be_dated.then(|| dates(None)) {
            Some(Some(dates)) => vec![dates],
            Some(None) => orders.into_iter().filter_map(|order| dates(Some(order))).collect(),
            None => Vec::new(),
        };
        let count = |cell: &Cell| Some(time::moment(cell.text, None, false)?.key[0]);
        let counts: Vec<f64> = match readings.is_empty() {
            true => unit.and_then(|_| cells.iter().map(count).collect())?,
            false => Vec::new(),
        };
        // Measurements go by names such as `period` or `day` too.
        let is_cyclic = unit != Some(TimeUnit::Count) && counts.iter().all(|count| count.fract() == 0.0);
        let is_time = is_cyclic || time::is_monotone(counts.iter());
        is_time.then_some(Self { cells, unit, readings, counts })
    }

    pub fn repeats(&self) -> usize {
        self.cells.windows(2).filter(|pair| pair[0].text == pair[1].text).count()
    }
}

/// The number of months that so many days could be.
fn months(days: f64) -> Option<f64> {
    let months = (days / DAYS_IN_A_MONTH).round();
    (months >= 1.0 && (days - months * DAYS_IN_A_MONTH).abs() <= MONTH_SLACK).then_some(months)
}

fn is_near(one: f64, other: f64) -> bool {
    (one - other).abs() <= ROUNDING * other
}

/// Whether a gap is one step, both in days. A step of about whole months may be calendar months.
fn is_step(gap: f64, step: f64) -> bool {
    let is_monthly = months(step).is_some_and(|months| is_near(step, months * DAYS_IN_A_MONTH));
    let is_rounded = step > 1.0 && gap.fract() == 0.0 && (gap - step).abs() < 1.0;
    is_near(gap, step) || is_rounded || is_monthly && months(gap) == months(step)
}

fn in_days(days: f64) -> String {
    format!("{} day{}", days as f32, if days == 1.0 { "" } else { "s" })
}

fn astray<'a>(cells: &[Cell<'a>], row: usize) -> Stray<'a> {
    (cells[row], format!("`{}` does not follow `{}`", cells[row].text, cells[row - 1].text), IN_TURN.into())
}

impl Clock {
    pub fn of(tree: &Tree) -> Self {
        let value = |path: &[&str]| tree.get(path).and_then(|_| tree.decode::<Value>(path).ok());
        let duration = value(&["duration"]).map_or(Some(1.0), |duration| label(&duration).parse().ok());
        let unit = value(&["calendar", "unit"]).and_then(|unit| days_in(&label(&unit)));
        Self {
            days: unit.zip(duration).map(|(unit, duration)| unit * duration).filter(|&days| days > 0.0),
            start: value(&["calendar", "start"]).and_then(|start| label(&start).trim().parse().ok()),
        }
    }

    /// Refuses rows that are not the steps in turn, by the finest of their columns that holds times.
    pub fn check<'a>(&self, columns: &[(&str, Vec<Cell<'a>>)]) -> Result<(), Stray<'a>> {
        for (_, cells) in columns.iter().filter(|(heading, _)| folded(heading) == STEP) {
            let count = |row: usize| plain_number(cells[row].text);
            let skips = |&row: &usize| count(row - 1).zip(count(row)).is_some_and(|(a, b)| b != a + 1.0);
            (1..cells.len()).find(skips).map_or(Ok(()), |row| Err(astray(cells, row)))?;
        }
        let times = columns.iter().filter_map(|(heading, cells)| Times::read(heading, cells));
        // One that never changes, such as the year, shows nothing.
        let times = times.filter(|times| times.repeats() + 1 < times.cells.len());
        let Some(times) = times.min_by_key(|times| (times.repeats(), times.readings.is_empty())) else {
            return Ok(());
        };
        let checks = times.readings.iter().map(|dates| self.check_dates(times.cells, dates));
        checks
            .reduce(|one, other| one.or_else(|stray| other.map_err(|_| stray)))
            .unwrap_or_else(|| self.check_counts(&times))
    }

    fn check_counts<'a>(&self, times: &Times<'a, '_>) -> Result<(), Stray<'a>> {
        let Times { cells, unit, counts, .. } = times;
        let days = match unit {
            Some(TimeUnit::Calendar(period)) => days_in(period.word()),
            Some(TimeUnit::Hour) => days_in("hour"),
            _ => None,
        };
        if counts.len() > 2 && counts.is_sorted_by(|a, b| a > b) {
            return Err(astray(cells, 1));
        }
        // Weeks and months start again each year, so a fall shows nothing.
        let gaps = (1..counts.len()).map(|row| (row, [counts[row] - counts[row - 1]; 2]));
        self.check_gaps(cells, &Vec::from_iter(gaps.filter(|(_, gap)| gap[0] >= 0.0)), days)
    }

    fn check_dates<'a>(&self, cells: &[Cell<'a>], dates: &[Date]) -> Result<(), Stray<'a>> {
        // Where the clocks change, days are even by the local clock and hours by the universal one.
        let gap = |a: Date, b: Date| [(b.local - a.local).as_seconds_f64(), b.seconds() - a.seconds()];
        let days = |row: usize| gap(dates[row - 1], dates[row]).map(|seconds| seconds / SECONDS_IN_A_DAY);
        self.check_gaps(cells, &Vec::from_iter((1..dates.len()).map(|row| (row, days(row)))), Some(1.0))?;
        let length = dates[0].length;
        match self
            .start
            .filter(|&start| Date::new(start, Period::Day).period(length) != dates[0].period(length))
        {
            Some(start) => Err((
                cells[0],
                format!("the first row is for `{}`, and the calendar starts on {start}", cells[0].text),
                "the first row is step 0: begin the rows at that date, or change `calendar.start`".into(),
            )),
            None => Ok(()),
        }
    }

    /// Each row's gap from the one before is measured in two ways, in a unit of so many `days`.
    fn check_gaps<'a>(
        &self,
        cells: &[Cell<'a>],
        gaps: &[(usize, [f64; 2])],
        days: Option<f64>,
    ) -> Result<(), Stray<'a>> {
        if let Some(&(row, _)) = gaps.iter().find(|(_, gap)| gap[1] <= 0.0) {
            return Err(astray(cells, row));
        }
        let first_unlike =
            |fits: &dyn Fn(f64) -> bool| gaps.iter().find(|(_, gap)| !fits(gap[0]) && !fits(gap[1]));
        let pair = |row: usize| (cells[row].text, cells[row - 1].text);
        if let Some((days, step)) = days.zip(self.days) {
            return first_unlike(&|gap| is_step(gap * days, step)).map_or(Ok(()), |&(row, [gap, _])| {
                let ((own, before), gap) = (pair(row), gap * days);
                let problem =
                    format!("`{own}` is {} after `{before}`, and a step is {}", in_days(gap), in_days(step));
                let mend = if gap < step { "sum or average the rows within each step" } else { IN_TURN };
                Err((cells[row], problem, format!("{mend}; or change `duration` or `calendar.unit`")))
            });
        }
        let least = gaps.iter().map(|(_, gap)| gap[1]).fold(f64::INFINITY, f64::min);
        let is_even = |gap| is_near(gap, least) || months(gap).is_some() && months(gap) == months(least);
        first_unlike(&is_even).map_or(Ok(()), |&(row, _)| {
            let (own, before) = pair(row);
            let problem = format!("`{own}` is further from `{before}` than other rows are from each other");
            Err((cells[row], problem, IN_TURN.into()))
        })
    }

    /// As [`Self::check`], for a column that is known to hold times, whatever its heading.
    pub fn check_labels<'a>(&self, heading: &str, cells: Vec<Cell<'a>>) -> Result<(), Stray<'a>> {
        self.check(&[(if time::part(heading).is_some() { heading } else { "time" }, cells)])
    }
}
