//! Puts a series' rows in order of time, and thins them.

use std::collections::BTreeSet;

use chrono::NaiveDateTime;

use super::dates::{self, Doubt};
use super::options::{DateOrder, ShockData};
use super::table::{Observation, Table, find};
use crate::sheet::Fault;

/// Headings of time, from the coarsest to the finest. The last kind tells the time alone.
const HEADINGS: [&[&str]; 6] = [
    &["year", "jahr"],
    &["quarter", "quartal"],
    &["month", "monat"],
    &["week", "woche", "kalenderwoche", "kw"],
    &["day", "tag"],
    &["date", "datum", "fecha", "datetime", "timestamp", "time", "period", "step", "t"],
];

/// Which kind of time a heading names, if any.
pub(super) fn time_rank(heading: &str) -> Option<usize> {
    let name = heading.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase();
    let mut words = name.split([' ', '_', '-', '.']);
    let dated = words.any(|word| word == "date" || word.ends_with("datum"));
    HEADINGS.iter().position(|names| names.contains(&name.as_str())).or(dated.then_some(HEADINGS.len() - 1))
}

/// A date, or numbers such as a year and a week.
#[derive(PartialEq, PartialOrd)]
enum Moment {
    Date(NaiveDateTime),
    Count(Vec<f64>),
}

impl Table {
    /// Sorts and thins the rows. Returns the columns that tell the time: none, if the file's order does.
    pub fn arrange(&mut self, options: &ShockData) -> Result<Vec<usize>, Fault> {
        let columns = match options.date.as_deref() {
            Some("oldest-first") => Vec::new(),
            Some("newest-first") => {
                self.rows.reverse();
                Vec::new()
            }
            Some(name) => vec![find(&self.header, self.header_line, name)?],
            None => self.time_columns(),
        };
        let dated = matches!(columns[..], [column] if self.holds_dates(column));
        if options.every.is_some() && !dated {
            let mend =
                format!("name them with {}, or leave out `every`", self.spelling.option("date", "NAME"));
            return Err(Fault::new(self.header_line, "thinning needs a column of calendar dates", mend));
        } else if columns.is_empty() {
            return Ok(columns);
        }
        // Notes below a table have no number, and no date.
        let timed = |cell: &str| if dated { dates::is_date(cell) } else { count(cell).is_some() };
        self.rows.retain(|row| !row.value.is_nan() || columns.iter().all(|&at| timed(&row.cells[at])));
        let moments = if dated { self.dates(columns[0], options.date_order) } else { self.counts(&columns) }?;

        let mut rows: Vec<_> = moments.into_iter().zip(std::mem::take(&mut self.rows)).collect();
        rows.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("counts are finite"));
        if let Some(twins) = rows.chunk_by(|a, b| a.0 == b.0).rfind(|rows| rows.len() > 1) {
            return Err(self.repeated(&Vec::from_iter(twins.iter().map(|(_, row)| row)), &columns));
        }
        if let Some(every) = options.every {
            rows.dedup_by(|later, kept| {
                let (Moment::Date(a), Moment::Date(b)) = (&later.0, &kept.0) else { return false };
                let together = dates::period(*a, every) == dates::period(*b, every);
                if together && !later.1.value.is_nan() {
                    std::mem::swap(later, kept);
                }
                together
            });
        }
        self.rows = rows.into_iter().map(|(_, row)| row).collect();
        Ok(columns)
    }

    /// Whether most of a column is dates.
    fn holds_dates(&self, column: usize) -> bool {
        let observed = self.rows.iter().filter(|row| !row.value.is_nan());
        let sample: Vec<_> = observed.step_by(1 + self.rows.len() / 500).collect();
        2 * sample.iter().filter(|row| dates::is_date(&row.cells[column])).count() > sample.len()
    }

    /// The most detailed column of dates, or else those whose headings name a time.
    fn time_columns(&self) -> Vec<usize> {
        let others = || (0..self.header.len()).filter(|&column| column != self.column);
        let variety =
            |&column: &usize| BTreeSet::from_iter(self.rows.iter().map(|row| &row.cells[column])).len();
        if let Some(column) = others().rev().filter(|&column| self.holds_dates(column)).max_by_key(variety) {
            return vec![column];
        }
        let mut named: Vec<_> = others().filter_map(|at| Some((time_rank(&self.header[at])?, at))).collect();
        named.sort_unstable();
        named.into_iter().map(|(_, column)| column).collect()
    }

    fn dates(&self, column: usize, given: Option<DateOrder>) -> Result<Vec<Moment>, Fault> {
        let cells = Vec::from_iter(self.rows.iter().map(|row| &*row.cells[column]));
        match dates::column(&cells, given) {
            Ok(dates) => Ok(dates.into_iter().map(Moment::Date).collect()),
            Err(Doubt::NoDate(at)) => Err(self.undated(&self.rows[at], column)),
            Err(Doubt::Ambiguous(at)) => {
                let problem = format!("`{}` is ambiguous: the day or the month may come first", cells[at]);
                let [day, month] =
                    ["day-first", "month-first"].map(|way| self.spelling.option("date_order", way));
                Err(Fault::new(self.rows[at].line, problem, format!("add {day} or {month}")))
            }
        }
    }

    fn counts(&self, columns: &[usize]) -> Result<Vec<Moment>, Fault> {
        let moment = |row: &Observation| {
            let parts = columns.iter().map(|&at| count(&row.cells[at]).ok_or_else(|| self.undated(row, at)));
            parts.collect::<Result<_, _>>().map(Moment::Count)
        };
        self.rows.iter().map(moment).collect()
    }

    fn undated(&self, row: &Observation, column: usize) -> Fault {
        let problem = match (&self.header[column], &*row.cells[column]) {
            (name, "") => format!("`{name}` is empty"),
            (name, cell) => format!("`{name}` is `{cell:.60}`, which is not a date like the others"),
        };
        let mend = format!("write dates like 2024-03-31, remove the row, or {}", self.by_row_order());
        Fault::new(row.line, problem, mend)
    }

    fn by_row_order(&self) -> String {
        let [old, new] = ["oldest-first", "newest-first"].map(|way| self.spelling.option("date", way));
        format!("go by the order of the rows with {old} or {new}")
    }

    /// The fault of rows that share a date, with the filters that would tell them apart.
    fn repeated(&self, twins: &[&Observation], columns: &[usize]) -> Fault {
        let held = |column: usize| BTreeSet::from_iter(twins.iter().map(|row| &*row.cells[column]));
        let mut labels: Vec<_> =
            (0..self.header.len()).filter(|&at| at != self.column && held(at).len() > 1).collect();
        // Other measurements differ too, but nobody would filter by them.
        let is_label = |&column: &usize| held(column).iter().any(|cell| cell.parse::<f64>().is_err());
        if labels.iter().any(is_label) {
            labels.retain(is_label);
        }
        let (date, first) = (twins[0].date(columns), twins[0].line);
        let problem = format!("there are {} rows for {date}, the first on line {first}", twins.len());
        if labels.is_empty() {
            return Fault::new(
                twins[1].line,
                problem,
                format!("keep one row for each date, or {}", self.by_row_order()),
            );
        }
        let filters = Vec::from_iter(labels.iter().map(|&at| (&*self.header[at], &*twins[0].cells[at])));
        let mut mend = format!("choose one series, as with {}", self.spelling.filters(&filters));
        for column in labels {
            let cells: Vec<_> = held(column).into_iter().take(30).collect();
            mend += &format!("\n{} has {}", self.header[column], cells.join(", "));
        }
        Fault::new(twins[1].line, problem, mend)
    }
}

impl Observation {
    /// Its date, as written.
    pub fn date(&self, columns: &[usize]) -> String {
        columns.iter().map(|&column| &*self.cells[column]).collect::<Vec<_>>().join(" ")
    }
}

/// A number that counts time: `12`, `W12`, or a month's name.
fn count(cell: &str) -> Option<f64> {
    let number = cell.trim_start_matches(char::is_alphabetic).trim().replace(',', ".").parse::<f64>().ok();
    number.filter(|number| number.is_finite()).or_else(|| dates::month(cell).map(f64::from))
}
