//! The order of a table's rows in time, for series and logs alike. Rows with a column that looks like time are
//! ordered by it or refused, and never left as they stand.

mod columns;
mod dates;

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::table::plain_number;
pub(crate) use columns::{Column, TimeUnit, find, part};
pub(crate) use dates::{Date, full_year, is_date, is_monotone, month_or_quarter};

/// Which of the day, the month and the year is written first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "users write these names")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

/// A calendar period. Weeks start on Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl DateOrder {
    pub(crate) fn word(self) -> &'static str {
        ["day-first", "month-first", "year-first"][self as usize]
    }
}

impl Period {
    pub(crate) fn word(self) -> &'static str {
        ["day", "week", "month", "quarter", "year"][self as usize]
    }
}

/// When a row is. Rows sort by their keys.
pub(crate) struct Moment {
    pub date: Option<Date>,
    /// The date in seconds, if there is one, and then any counts.
    pub key: Vec<f64>,
}

/// Why some columns give no order, with the place of the cell that shows it.
pub(crate) struct Doubt {
    pub row: usize,
    pub column: usize,
    pub why: Why,
}

pub(crate) enum Why {
    Unread,
    /// Every cell is a date in each of these orders.
    Order(Vec<DateOrder>),
    Century,
    NoYear,
    /// Months, weeks or days start again within what is given as one year.
    Wraps,
    /// The numbers are in no order and have no even steps.
    Scattered,
}

impl Doubt {
    fn new(row: usize, why: Why) -> Self {
        Self { row, column: 0, why }
    }

    pub fn problem(&self, columns: &[Column]) -> String {
        let (name, cell) = (columns[self.column].heading, columns[self.column].cells[self.row]);
        let name = if name.is_empty() { "the time".into() } else { format!("`{name}`") };
        match &self.why {
            Why::Unread if cell.is_empty() => format!("{name} is empty"),
            Why::Unread => {
                format!("{name} is `{cell:.60}`, which cannot be read as a date or a step like the rest")
            }
            Why::Order(orders) => {
                let orders = Vec::from_iter(orders.iter().map(|order| order.word()));
                format!("the date `{cell}` is ambiguous: it may be {}", orders.join(" or "))
            }
            Why::Century => {
                format!("the years have two digits, as in `{cell}`, and do not show which is the first")
            }
            Why::NoYear => format!("the date `{cell}` may be a day with no year, or a month and a year"),
            Why::Wraps => format!("{name} starts again at `{cell}`, and no calendar year changes with it"),
            Why::Scattered => format!("{name} is in no order and has no even steps, so it may not be a time"),
        }
    }
}

/// A number that counts time: `12`, `W12`, `Week 12`, or a month's name.
fn count(cell: &str) -> Option<f64> {
    let digits = cell.trim_start_matches(char::is_alphabetic);
    let is_month = dates::month(&cell[..cell.len() - digits.len()]).is_some();
    let digits =
        if digits.len() < cell.len() { digits.trim_start_matches([' ', '-', '_', '.']) } else { digits };
    plain_number(digits)
        .filter(|number| number.is_finite() && !is_month)
        .or_else(|| dates::month(cell).map(f64::from))
}

/// Whether a cell could be read as a time, or as a part of one.
pub(crate) fn is_time(cell: &str) -> bool {
    count(cell).is_some() || is_date(cell) || dates::clock(cell).is_some()
}

/// The steps from each of the different numbers to the next.
fn steps(numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    numbers.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// A date or a count by itself, such as the end of a range.
pub(crate) fn moment(text: &str, order: Option<DateOrder>, dated: bool) -> Option<Moment> {
    if !dated {
        return Some(Moment { date: None, key: vec![count(text)?] });
    }
    dates::column(&[text], false, order).ok()?.pop().map(Moment::from)
}

impl Moment {
    /// Whether it is before, within or after the period that `other` names.
    pub fn beside(&self, other: &Self) -> std::cmp::Ordering {
        match (self.date, other.date) {
            (Some(own), Some(other)) if other.local.time() != NaiveTime::MIN => own.local.cmp(&other.local),
            (Some(own), Some(other)) => own.period(other.length).cmp(&other.period(other.length)),
            _ => self.key[0].total_cmp(&other.key[0]),
        }
    }
}

impl From<Date> for Moment {
    fn from(date: Date) -> Self {
        Self { date: Some(date), key: vec![date.seconds()] }
    }
}

/// When each row is, by some columns from the coarsest to the finest. There must be at least one.
pub(crate) fn read(columns: &[Column], order: Option<DateOrder>) -> Result<Vec<Moment>, Doubt> {
    // A year is often written once for all its months, as a merged cell is saved.
    let mut cells = columns[0].cells.clone();
    for row in (1..cells.len()).filter(|_| columns.len() > 1) {
        cells[row] = if cells[row].is_empty() { cells[row - 1] } else { cells[row] };
    }
    let mut moments = first_moments(&columns[0], &cells, order)?;
    let mut coarser = part(columns[0].heading);
    for (at, column) in columns.iter().enumerate().skip(1) {
        let place = |doubt| Doubt { column: at, ..doubt };
        let numbers = counts(&column.cells).map_err(place)?;
        let named = column.cells.iter().all(|cell| dates::month(cell).is_some());
        let finer =
            if named { Some(TimeUnit::Calendar(Period::Month)) } else { implied(column, &numbers, coarser) };
        let mut start = 0;
        for run in
            moments.chunk_by(|a, b| a.key == b.key).filter(|_| matches!(finer, Some(TimeUnit::Calendar(_))))
        {
            if let Some(row) = wrap(&numbers[start..start + run.len()]) {
                return Err(place(Doubt::new(start + row, Why::Wraps)));
            }
            start += run.len();
        }
        let rows = moments.iter().zip(&numbers).zip(&column.cells);
        let refined = rows.map(|((moment, &number), cell)| refine(moment, finer, number, cell));
        match refined.collect::<Option<Vec<_>>>() {
            Some(dates) => moments = dates.into_iter().map(Moment::from).collect(),
            None => {
                let is_months = finer == Some(TimeUnit::Calendar(Period::Month));
                let strays =
                    Vec::from_iter((0..numbers.len()).filter(|&row| is_months && numbers[row] > 12.0));
                // Beside a year, a thirteenth month is that year's total, or a slip.
                if let Some(&row) = strays.first().filter(|_| 2 * strays.len() < numbers.len()) {
                    return Err(place(Doubt::new(row, Why::Unread)));
                }
                for (moment, number) in moments.iter_mut().zip(numbers) {
                    moment.date = None;
                    moment.key.push(number);
                }
            }
        }
        coarser = finer;
    }
    Ok(moments)
}

fn first_moments(column: &Column, cells: &[&str], order: Option<DateOrder>) -> Result<Vec<Moment>, Doubt> {
    let part = part(column.heading);
    let heading = column.heading.to_lowercase();
    let weeks = part == Some(TimeUnit::Calendar(Period::Week))
        || heading.contains("week")
        || heading.contains("woche");
    // Six digits that are no year and month are a day, a month and a short year in some order.
    let is_packed =
        |cell: &&str| (5..=6).contains(&cell.len()) && cell.bytes().all(|byte| byte.is_ascii_digit());
    let packed = part == Some(TimeUnit::Date)
        && cells.iter().all(is_packed)
        && cells.iter().any(|cell| cell.len() == 6);
    let undated = match dates::column(cells, weeks, order) {
        Err(Doubt { why: Why::Unread, .. }) if packed && !cells.iter().all(|cell| is_date(cell)) => {
            let padded = cells.iter().map(|cell| format!("{cell:0>6}"));
            let split = Vec::from_iter(padded.map(|all| [&all[..2], &all[2..4], &all[4..]].join("-")));
            dates::column(&Vec::from_iter(split.iter().map(String::as_str)), false, order)
        }
        dates => dates,
    };
    let undated = match undated {
        Ok(dates) => return Ok(dates.into_iter().map(Moment::from).collect()),
        Err(doubt @ Doubt { why: Why::Unread, .. }) => doubt,
        Err(doubt) => return Err(doubt),
    };
    // A slip among packed dates must not turn them all into counts.
    let packed_dates = cells.iter().take(100).filter(|cell| cell.len() >= 6 && is_date(cell)).count();
    // Nor is `18.01` a number, where it stands for a day.
    let is_day =
        |cell: &&str| cell.split_once('.').is_some_and(|(day, month)| day.len() <= 2 && month.len() == 2);
    if (2 * packed_dates > cells.len().min(100) || cells.iter().all(is_day)) && part != Some(TimeUnit::Count)
    {
        return Err(undated);
    }
    let numbers = counts(cells).map_err(|doubt| Doubt::new(doubt.row.max(undated.row), Why::Unread))?;
    let is_cyclic = part != Some(TimeUnit::Count) && numbers.iter().all(|&n| n <= 366.0);
    if let Some(row) = wrap(&numbers).filter(|_| is_cyclic) {
        return Err(Doubt::new(row, Why::Wraps));
    }
    Ok(numbers.into_iter().map(|number| Moment { date: None, key: vec![number] }).collect())
}

/// As [`read`], for columns that [`find`] chose, and that may yet be a measurement.
pub(crate) fn read_found(columns: &[Column], order: Option<DateOrder>) -> Result<Vec<Moment>, Doubt> {
    let moments = read(columns, order)?;
    let counted =
        part(columns[0].heading) == Some(TimeUnit::Count) && moments.iter().all(|at| at.date.is_none());
    if counted && !columns[0].ticks() { Err(Doubt::new(0, Why::Scattered)) } else { Ok(moments) }
}

/// A column of counts, or of times of day in seconds.
fn counts(cells: &[&str]) -> Result<Vec<f64>, Doubt> {
    let seconds = |cell| dates::clock(cell).map(|(time, _)| (time - NaiveTime::MIN).as_seconds_f64());
    // `Spring 2024` and `Autumn 2024` are not both the count 2024.
    let word = |cell: &str| {
        cell.chars().take_while(|letter| letter.is_alphabetic()).collect::<String>().to_lowercase()
    };
    let usual = cells.first().map(|cell| word(cell)).unwrap_or_default();
    let counted = |cell| count(cell).filter(|_| word(cell) == usual || dates::month(cell).is_some());
    let read = |(row, &cell)| counted(cell).or_else(|| seconds(cell)).ok_or(Doubt::new(row, Why::Unread));
    cells.iter().enumerate().map(read).map(|number| number.map(|number| number + 0.0)).collect()
}

/// What a column counts, by its heading or else by its cells and the column before it.
fn implied(column: &Column, numbers: &[f64], coarser: Option<TimeUnit>) -> Option<TimeUnit> {
    let marked = |mark| column.cells.iter().all(|cell| cell.starts_with(mark));
    let period = match part(column.heading) {
        Some(TimeUnit::Count) | None if marked('Q') => Period::Quarter,
        Some(TimeUnit::Count) | None if marked('W') => Period::Week,
        Some(TimeUnit::Count) | None if marked('M') => Period::Month,
        None if coarser == Some(TimeUnit::Calendar(Period::Month)) => Period::Day,
        None if numbers.iter().copied().reduce(f64::max) == Some(12.0) => Period::Month,
        named => return named,
    };
    Some(TimeUnit::Calendar(period))
}

/// The date that a finer part makes of a coarser one, if the calendar has it.
fn refine(moment: &Moment, part: Option<TimeUnit>, number: f64, cell: &str) -> Option<Date> {
    let date = moment.date?;
    let later = |seconds: f64| {
        let span =
            TimeDelta::try_milliseconds((1e3 * seconds) as i64).filter(|_| date.length == Period::Day)?;
        Some(Date { local: date.local.checked_add_signed(span)?, ..date })
    };
    let whole = Some(number as u32).filter(|&whole| f64::from(whole) == number);
    match (date.length, part) {
        _ if cell.contains(':') => later(number),
        (Period::Year, Some(TimeUnit::Calendar(length))) => Date::numbered(date.local.year(), length, whole?),
        (Period::Month, Some(TimeUnit::Calendar(Period::Day))) => Some(Date::new(
            NaiveDate::from_ymd_opt(date.local.year(), date.local.month(), whole?)?,
            Period::Day,
        )),
        (_, Some(TimeUnit::Hour)) if number <= 24.0 => later(3600.0 * number),
        (_, Some(TimeUnit::Minute)) => later(60.0 * number),
        _ => None,
    }
}

/// Where numbers that run one way jump back to go on towards their start, as weeks 40 to 52 and 1 to 20 do.
fn wrap(numbers: &[f64]) -> Option<usize> {
    let (first, last) = (numbers.first()?, numbers.last()?);
    [1.0, -1.0].into_iter().find_map(|way| {
        let turns =
            |way: f64| (1..numbers.len()).filter(move |&at| (numbers[at] - numbers[at - 1]) * way < 0.0);
        let wraps = turns(way).count() == 1 && turns(-way).count() > 2 && (last - first) * way < 0.0;
        turns(way).next().filter(|_| wraps)
    })
}
