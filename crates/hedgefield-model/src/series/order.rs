//! Puts a series' rows in order of time, cuts them to a range, and thins them.

use std::collections::BTreeSet;

use super::header::{find, label, no_header};
use super::options::{ShockData, text};
use super::rows::{Observation, Series};
use crate::table::Fault;
use crate::time::{self, Column, Doubt, Moment, Period, TimeUnit, Why};
use crate::{Phrase, Spelling};

type Timed = (Moment, Observation);

impl Series {
    /// Sorts the rows. Returns the columns that tell the time, which are none if the rows' own order does, and
    /// each row's moment.
    pub fn arrange(&mut self, options: &ShockData) -> Result<(Vec<usize>, Vec<Moment>), Fault> {
        let given = options.date.as_deref();
        let times = match given {
            Some("oldest-first" | "newest-first") => Vec::new(),
            Some(names) => {
                let find = |name: &str| find(&self.header, self.header_line, name.trim());
                let listed = |fault| names.split(',').map(find).collect::<Result<_, _>>().or(Err(fault));
                find(names).map(|column| vec![column]).or_else(listed)?
            }
            None => self.time_columns(),
        };
        if times.contains(&self.column) {
            return Err(self.fault("the series cannot be its own time", "name another column"));
        } else if self.numbered && times.is_empty() && given.is_none() {
            // Nothing shows that the first line is an observation, and not a heading such as 0 or 2024.
            return Err(no_header(self.header_line));
        }
        let labels = if times.is_empty() && given.is_some() { self.time_columns() } else { times.clone() };
        self.drop_notes(&labels, !options.filters.is_empty())?;
        if given == Some("newest-first") {
            self.rows.reverse();
        }
        let columns = self.columns(&times, |_| true);
        let moments = match (times.is_empty(), given) {
            (true, _) => Ok(Vec::new()),
            (false, Some(_)) => time::read(&columns, options.date_order),
            (false, None) => time::read_found(&columns, options.date_order),
        };
        let moments = moments.map_err(|doubt| self.doubted(&doubt, &columns, &times))?;
        let dated = moments.first().is_some_and(|moment| moment.date.is_some());
        let ranged = options.from.is_some() || options.until.is_some();
        let counted = moments.first().is_some_and(|moment| moment.key.len() == 1);
        if options.every.is_some() && !dated || ranged && !counted {
            let key = if options.every.is_some() { "`every`" } else { "`from` and `until`" };
            let hint = format!("add a column of dates like 2024-03-31, or leave out {key}");
            return Err(self.fault(format!("there are no calendar dates for {key}"), hint));
        } else if times.is_empty() {
            return Ok((times, moments));
        }
        let mut rows: Vec<Timed> = moments.into_iter().zip(std::mem::take(&mut self.rows)).collect();
        self.cut(&mut rows, options, &times)?;
        self.keep_one_length(&mut rows, options.every, &times)?;
        rows.sort_by(|a, b| a.0.key.partial_cmp(&b.0.key).expect("times are finite"));
        let moments: Vec<Moment>;
        (moments, self.rows) = rows.into_iter().unzip();
        // The time with most rows shows most of what tells them apart.
        let runs = moments.chunk_by(|a, b| a.key == b.key);
        if let Some(run) = runs.max_by_key(|run| run.len()).filter(|run| run.len() > 1) {
            let start = moments.partition_point(|moment| moment.key < run[0].key);
            return Err(self.repeated(&Vec::from_iter(&self.rows[start..start + run.len()]), &times));
        }
        Ok((times, moments))
    }

    fn columns(&self, places: &[usize], keeps: fn(&Observation) -> bool) -> Vec<Column<'_>> {
        let cells =
            |at: usize| self.rows.iter().filter(|row| keeps(row)).map(|row| &*row.cells[at]).collect();
        // pandas calls both the year and the month by the name of the date that they came from.
        let heading = |at: usize| {
            let name = &*self.header[at];
            let is_twin = [at.wrapping_sub(1), at + 1]
                .iter()
                .any(|&at| self.header.get(at).is_some_and(|other| other == name));
            let is_index = self.header_line == 0;
            if is_twin && (is_index || time::part(name) == Some(TimeUnit::Date)) { "" } else { name }
        };
        places.iter().map(|&at| Column { heading: heading(at), cells: cells(at) }).collect()
    }

    fn time_columns(&self) -> Vec<usize> {
        let among = |start: usize| {
            let others = Vec::from_iter(self.others().filter(|&at| at >= start));
            let found = time::find(&self.columns(&others, |row| row.cell.is_number()));
            Vec::from_iter(found.into_iter().map(|at| others[at]))
        };
        // Of tables side by side, each has its own time. One starts after an empty column, or repeats a heading.
        let stem = |at: usize| self.header[at].trim_end_matches(|letter: char| !letter.is_alphabetic());
        let starts_table = |&at: &usize| {
            stem(at) == stem(0) && stem(at - 1) != stem(0) && time::part(stem(0)).is_some()
                || self.header[at].is_empty() && self.rows.iter().all(|row| row.cells[at].is_empty())
        };
        let own = (1..self.column).rfind(starts_table).map(among);
        own.filter(|times| !times.is_empty()).unwrap_or_else(|| among(0))
    }

    /// Keeps the rows from `from` until `until`. Each of these takes in the whole period that it names.
    fn cut(&self, rows: &mut Vec<Timed>, options: &ShockData, times: &[usize]) -> Result<(), Fault> {
        let order = |a: &&Timed, b: &&Timed| a.0.key[0].total_cmp(&b.0.key[0]);
        let ends = [rows.iter().min_by(order), rows.iter().max_by(order)];
        let [first, last] = ends.map(|row| row.map(|row| row.1.date(times)).unwrap_or_default());
        let dated = rows.first().is_some_and(|row| row.0.date.is_some());
        for (key, end, outside) in [("from", &options.from, -1), ("until", &options.until, 1)] {
            let Some(end) = end.as_ref().map(text) else { continue };
            let Some(limit) = time::moment(&end, options.date_order, dated) else {
                let example = if dated { "2024-03-31, 2024-W13, 2024-03 or 2024" } else { &first };
                let problem = format!("`{key}` is `{end:.60}`, which is not clearly a time like the rows'");
                return Err(self.fault(problem, format!("write it like {example}")));
            };
            rows.retain(|(moment, _)| moment.beside(&limit) as i8 != outside);
            if rows.is_empty() {
                let hint = format!("choose a range within {first} to {last}");
                return Err(self.fault(format!("no row is left {key} {end}"), hint));
            }
        }
        Ok(())
    }

    /// Statistics offices list years, quarters and months in one column. `every` says which are meant.
    fn keep_one_length(
        &self,
        rows: &mut Vec<Timed>,
        every: Option<Period>,
        times: &[usize],
    ) -> Result<(), Fault> {
        let length = |row: &Timed| row.0.date.map(|date| date.length);
        let Some(odd) = rows.iter().find(|row| length(row) != length(&rows[0])) else { return Ok(()) };
        let lengths = BTreeSet::from_iter(rows.iter().filter_map(length));
        let is_series = |period| rows.iter().filter(|row| length(row) == Some(period)).nth(2).is_some();
        let series = Vec::from_iter(lengths.into_iter().filter(|&period| is_series(period)));
        if series.len() > 1 && every.is_some_and(|every| series.contains(&every)) {
            rows.retain(|row| length(row) == every);
            return Ok(());
        }
        let [one, other] = [&rows[0], odd].map(|row| row.1.date(times));
        let hint = Phrase::new(|spelling| match series.len() {
            0 | 1 => "write all the dates alike, or remove the odd row".into(),
            _ => {
                let choices =
                    Vec::from_iter(series.iter().map(|period| spelling.option("every", period.word())));
                format!("choose one kind, with {}", choices.join(" or "))
            }
        });
        Err(Fault::new(odd.1.line, format!("`{one}` and `{other}` are periods of different lengths"), hint))
    }

    fn doubted(&self, doubt: &Doubt, columns: &[Column], times: &[usize]) -> Fault {
        let line = self.rows[doubt.row].line;
        let hint = Phrase::new(|spelling| match &doubt.why {
            Why::Order(orders) => {
                let each = orders.iter().map(|order| spelling.option("date_order", order.word()));
                format!("add {}", each.collect::<Vec<_>>().join(" or "))
            }
            Why::Scattered => {
                let name = label(&self.header, times[doubt.column]);
                format!(
                    "sort by it with {}, or {}",
                    spelling.option("date", &name),
                    Self::by_row_order(spelling)
                )
            }
            Why::Unread if doubt.row > 0 && time::is_date(columns[0].cells[0]) => {
                "write it like the others, or remove the row".into()
            }
            _ => format!("write dates like 2024-03-31, or {}", Self::by_row_order(spelling)),
        });
        Fault::new(line, doubt.problem(columns), hint)
    }

    fn by_row_order(spelling: Spelling) -> String {
        let [old, new] = ["oldest-first", "newest-first"].map(|way| spelling.option("date", way));
        format!("go by the order of the rows with {old} or {new}")
    }

    /// The fault of rows that share a time, with the filter or the further column that would tell them apart.
    fn repeated(&self, twins: &[&Observation], times: &[usize]) -> Fault {
        let problem = format!("there are {} rows for {}", twins.len(), twins[0].date(times));
        let others = Vec::from_iter(self.others().filter(|at| !times.contains(at)));
        // A column that counts 1, 2, 3 within a year is more likely its months or quarters than a label.
        let counts = |&at: &usize| {
            let number =
                |cell: &str| cell.parse().ok().or(time::month_or_quarter(cell).map(|period| period.1));
            let numbers = twins.iter().map(|row| number(&row.cells[at]));
            twins.len() > 1
                && numbers.collect::<BTreeSet<_>>().into_iter().eq((1..=twins.len() as u32).map(Some))
        };
        let finer = |spelling: Spelling| {
            others.iter().copied().find(counts).map(|at| {
                let names = Vec::from_iter(times.iter().chain([&at]).map(|&at| label(&self.header, at)));
                let option = spelling.option("date", &names.join(","));
                format!("if `{}` is a part of the time, add {option}", label(&self.header, at))
            })
        };
        let choice = self.choice(twins, &others);
        let hint = Phrase::new(|spelling| {
            match (finer(spelling), choice.as_ref().map(|choice| choice.spelt(spelling).to_owned())) {
                (Some(finer), Some(choice)) => format!("{finer}; or {choice}"),
                (Some(hint), None) | (None, Some(hint)) => hint,
                (None, None) => format!("keep one row for each date, or {}", Self::by_row_order(spelling)),
            }
        });
        Fault::new(twins[1].line, problem, hint)
    }
}

/// The places of the last observation in each period, or of a missing one where a period has no other.
pub(super) fn thinned(moments: &[Moment], values: &[f64], every: Period) -> Vec<usize> {
    let period = |at: usize| moments[at].date.map(|date| date.period(every));
    let places = Vec::from_iter(0..values.len());
    let last = |run: &[usize]| run.iter().copied().rfind(|&at| !values[at].is_nan()).unwrap_or(run[0]);
    places.chunk_by(|&a, &b| period(a) == period(b)).map(last).collect()
}

impl Observation {
    /// Its date, as written.
    pub fn date(&self, columns: &[usize]) -> String {
        columns.iter().map(|&column| &*self.cells[column]).collect::<Vec<_>>().join(" ")
    }
}
