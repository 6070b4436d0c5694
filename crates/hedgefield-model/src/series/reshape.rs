//! Tables that group their observations by year, rewritten with a year and a period in each row.

use super::body::is_total;
use super::options::ShockData;
use super::rows::{Observation, Series};
use super::values::Cell;
use crate::table::TableReader;
use crate::time::{Period, TimeUnit, full_year, is_monotone, month_or_quarter, part};

/// The most periods that a pivot table numbers within a year, which are its weeks.
const MOST_PERIODS: u8 = 53;

/// The column of years and those of the months or quarters, if the table has a row for each year.
pub(super) fn years_down(reader: &TableReader) -> Option<(usize, Vec<usize>)> {
    let (header, sample) = (&reader.header, reader.sample());
    let named = |length| {
        let is_one = |&at: &usize| month_or_quarter(&header[at]).is_some_and(|period| period.0 == length);
        Vec::from_iter((0..header.len()).filter(is_one))
    };
    let whole = |(length, count)| Some(named(length)).filter(|periods| periods.len() == count);
    let periods = [(Period::Month, 12), (Period::Quarter, 4)].into_iter().find_map(whole)?;
    let is_named = |&at: &usize| part(&header[at]) == Some(TimeUnit::Calendar(Period::Year));
    let has_year =
        |&at: &usize| sample.iter().take(3).any(|row| row.get(at).and_then(|cell| full_year(cell)).is_some());
    Some(((0..header.len()).find(is_named).or((0..periods[0]).find(has_year))?, periods))
}

impl Series {
    /// The table with a row for each cell under the `periods`. The columns to their left are kept as labels.
    pub fn unfolded(self, year: usize, mut periods: Vec<usize>, options: &ShockData) -> Self {
        let is_label = |&at: &usize| at != year && part(&self.header[at]) != Some(TimeUnit::Count);
        let labels = Vec::from_iter([year].into_iter().chain((0..periods[0]).filter(is_label)));
        if options.date.as_deref() == Some("newest-first") {
            periods.reverse();
        }
        let (codes, mut rows) = (options.codes(), Vec::new());
        for row in &self.rows {
            let cell = |at: usize| Cell::of(&row.cells[at], &codes);
            if periods.iter().any(|&at| cell(at).is_number()) {
                rows.extend(periods.iter().map(|&at| {
                    let own = [self.header[at].as_str().into(), row.cells[at].clone()];
                    let cells = labels.iter().map(|&at| row.cells[at].clone()).chain(own).collect();
                    Observation { line: row.line, cell: cell(at), cells }
                }));
            }
        }
        let own = ["period".into(), "The series".into()];
        let header = labels.iter().map(|&at| self.header[at].clone()).chain(own).collect();
        Self { header, rows, column: labels.len() + 1, ..self }
    }

    /// Gives the years a column of their own where the first has `2012, Jan, Feb` or `2012 Jan, Feb`, and drops
    /// the subtotals, as a pivot table has them for years and for quarters.
    pub fn unnest(&mut self) {
        let Some(at) = self.others().next() else { return };
        let is_period = |cell: &str| {
            month_or_quarter(cell).is_some() || cell.parse().is_ok_and(|number: u8| number <= MOST_PERIODS)
        };
        let split = |row: &Observation| {
            let (year, rest) = row.cells[at].split_once(' ').unwrap_or((&row.cells[at], ""));
            full_year(year).map(|year| (year, Box::<str>::from(rest.trim())))
        };
        let years = self.rows.iter().filter_map(split).map(|(year, _)| year);
        if !self.rows.iter().take(3).any(|row| split(row).is_some())
            || 2 * self.rows.iter().filter(|row| is_period(&row.cells[at])).count() <= self.rows.len()
            || years.clone().min() == years.clone().max()
            || !is_monotone(years)
        {
            return;
        }
        let length = |row: &Observation| month_or_quarter(&row.cells[at]).map(|period| period.0);
        let shortest = self.rows.iter().filter_map(length).min();
        let (place, mut year) = (self.rows[0].cells.len(), String::new());
        self.rows.retain_mut(|row| {
            if let Some((own, rest)) = split(row) {
                (year, row.cells[at]) = (own.to_string(), rest);
                if row.cells[at].is_empty() || is_total(&row.cells[at]) {
                    return false;
                }
            }
            row.cells.push(year.as_str().into());
            length(row) <= shortest
        });
        self.header[at] = "period".into();
        self.header.insert(place, "year".into());
        self.column += usize::from(self.column == place);
    }
}
