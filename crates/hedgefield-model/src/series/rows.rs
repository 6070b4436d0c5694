//! The rows of a file, or the entries of an array, that belong to one series.

use std::collections::BTreeSet;

use super::header::{self, across, bare_date, find, label, same};
use super::options::{Codes, ShockData, text};
use super::reshape::years_down;
use super::values::{Cell, unflagged};
use crate::Phrase;
use crate::diagnostic::suggest;
use crate::table::{Fault, Numeral, Row, TableReader};
use crate::time::{is_date, part};

pub(super) struct Series {
    pub header: Vec<String>,
    pub header_line: u64,
    /// Whether the file has no header, so that the columns go by their numbers.
    pub numbered: bool,
    pub separator: u8,
    /// The series' own.
    pub column: usize,
    pub rows: Vec<Observation>,
}

pub(super) struct Observation {
    pub line: u64,
    pub cell: Cell,
    /// An array's entries have none for the series' own column, which is last.
    pub cells: Vec<Box<str>>,
}

/// The cells that a row must have, by column.
struct Filters(Vec<(usize, String)>);

/// The rows that pass the filters, and what each filter's column held in the others.
#[derive(Default)]
struct Filtered {
    rows: Vec<Observation>,
    refused: BTreeSet<(usize, String)>,
}

impl Filters {
    fn new(header: &[String], line: u64, options: &ShockData) -> Result<Self, Fault> {
        let each =
            options.filters.iter().map(|(heading, cell)| Ok((find(header, line, heading)?, text(cell))));
        each.collect::<Result<_, _>>().map(Self)
    }

    fn pass<'a>(&self, part: &mut Filtered, cell: impl Fn(usize) -> &'a str) -> bool {
        let failed = self.0.iter().position(|(column, wanted)| !same(cell(*column), wanted));
        part.refused.extend(failed.map(|failed| (failed, cell(self.0[failed].0).into())));
        failed.is_none()
    }

    fn rows(&self, all: Filtered, header: &[String], line: u64) -> Result<Vec<Observation>, Fault> {
        let (true, Some(&(furthest, _))) = (all.rows.is_empty(), all.refused.last()) else {
            return Ok(all.rows);
        };
        let (column, cell) = &self.0[furthest];
        let held = all.refused.iter().filter(|(failed, _)| *failed == furthest).map(|(_, cell)| cell);
        let problem = format!("no row is left that has `{cell}` under `{}`", header[*column]);
        Err(Fault::new(line, problem, suggest(cell, held)))
    }
}

impl Series {
    pub fn read(reader: &mut TableReader, options: &ShockData) -> Result<Self, Fault> {
        reader.keeps_odd_rows = true;
        let TableReader { header_line, separator, numbered, .. } = *reader;
        let (header, codes) = (reader.header.clone(), options.codes());
        let dates = across(&header).filter(|_| !runs_down(reader, options));
        let folded = years_down(reader).filter(|_| options.column.is_none());
        let column = match (&dates, &folded) {
            (Some(columns), _) | (_, Some((_, columns))) => columns[0],
            _ => header::series_column(reader, options)?,
        };
        let filters = Filters::new(&header, header_line, options)?;
        let add = |part: &mut Filtered, row: &mut Row| {
            if options.last_line.is_some_and(|last| row.line > last) || !filters.pass(part, |at| row.text(at))
            {
                return Ok(());
            }
            // A note may have any number of commas.
            let has_data = || (0..header.len()).any(|column| header::is_data(row.text(column)));
            if let Some(mut fault) = row.overflow().filter(|_| has_data()) {
                if !part.rows.is_empty() {
                    fault.hint = Phrase::new(|spelling| {
                        format!(
                            "{}; or, if the table ends above, {}",
                            fault.hint.spelt(spelling),
                            spelling.stop_at(row.line - 1)
                        )
                    });
                }
                return Err(fault);
            }
            let cells = (0..header.len()).map(|column| row.text(column).into()).collect();
            part.rows.push(Observation { line: row.line, cell: Cell::of(row.text(column), &codes), cells });
            Ok(())
        };
        let mut all = Filtered::default();
        let keep = |part: Filtered| {
            all.rows.extend(part.rows);
            all.refused.extend(part.refused);
        };
        reader.read(3 * size_of::<Observation>() + 16 * header.len(), |_| Filtered::default(), add, keep)?;
        let rows = filters.rows(all, &header, header_line)?;
        let table = Self { header, header_line, numbered, separator, column, rows };
        match (dates, folded) {
            (Some(dates), _) => table.turned(&dates, options),
            (_, Some((year, periods))) => Ok(table.unfolded(year, periods, options)),
            _ => Ok(table),
        }
    }

    /// The table of an array, where each level of its `index` has a name and a label for each entry.
    pub fn of(series: &[f64], index: &[(String, Vec<String>)], options: &ShockData) -> Result<Self, Fault> {
        let named = index
            .iter()
            .zip(1..)
            .map(|((name, _), at): (_, u32)| if name.is_empty() { at.to_string() } else { name.clone() });
        let header = Vec::from_iter(named.chain(["data".into()]));
        let (filters, mut all) = (Filters::new(&header[..index.len()], 0, options)?, Filtered::default());
        let codes =
            Vec::from_iter(options.codes().missing.iter().filter_map(|code| code.parse::<f64>().ok()));
        for (at, &value) in series.iter().enumerate() {
            let label = |level: usize| index[level].1.get(at).map_or("", |label| label.trim());
            if filters.pass(&mut all, label) {
                let missing = value.is_nan() || codes.contains(&value);
                let cell = if missing { Cell::Missing } else { Cell::Number(Numeral::Unmarked(value)) };
                let cells = (0..index.len()).map(|level| label(level).into()).collect();
                all.rows.push(Observation { line: at as u64, cell, cells });
            }
        }
        let (rows, column) = (filters.rows(all, &header, 0)?, index.len());
        Ok(Self { header, header_line: 0, numbered: false, separator: b',', column, rows })
    }

    /// A fault of the table as a whole.
    pub fn fault(&self, problem: impl Into<String>, hint: impl Into<Phrase>) -> Fault {
        Fault::new(self.header_line, problem, hint)
    }

    /// The columns beside the series' own.
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.column;
        (0..self.header.len()).filter(move |&at| at != own)
    }

    /// The one row that is left, as a table with a row for each of the `dates` in the header.
    fn turned(mut self, dates: &[usize], options: &ShockData) -> Result<Self, Fault> {
        let labels = Vec::from_iter((0..self.header.len()).filter(|at| dates.binary_search(at).is_err()));
        let codes = options.codes();
        let is_number = |cell: &str| Numeral::of(unflagged(cell)).is_some();
        self.rows.retain(|row| dates.iter().any(|&at| is_number(&row.cells[at])));
        let is_named = |row: &Observation, name| labels.iter().any(|&at| same(&row.cells[at], name));
        let chosen = |row: &&Observation| options.column.as_ref().is_none_or(|name| is_named(row, name));
        let rows = Vec::from_iter(self.rows.iter().filter(chosen));
        let [row] = rows[..] else {
            let problem = match (&options.column, rows.len()) {
                (Some(name), 0) => format!("the dates run across the table, and no row is called `{name}`"),
                (_, count) => format!("the dates run across the table, and {count} rows hold a series"),
            };
            let all = if rows.is_empty() { self.rows.iter().collect() } else { rows };
            let unnamed = if options.column.is_some() { "leave out `column`, and " } else { "" };
            let choice = self.choice(&all, &labels).unwrap_or("keep one row of numbers".into());
            return Err(
                self.fault(problem, Phrase::new(|spelling| format!("{unnamed}{}", choice.spelt(spelling))))
            );
        };
        // A date that cannot be read must be refused with the rest, not passed over.
        let among =
            |at: &usize| self.header[*at].contains(char::is_numeric) && !self.header[*at].starts_with('Y');
        let strays =
            labels.iter().copied().filter(|at| (dates[0]..dates[dates.len() - 1]).contains(at)).filter(among);
        let columns = BTreeSet::from_iter(dates.iter().copied().chain(strays));
        let rows = columns.into_iter().map(|at| {
            let cells = vec![bare_date(&self.header[at]).into(), row.cells[at].clone()];
            Observation { line: row.line, cell: Cell::of(&row.cells[at], &codes), cells }
        });
        let names =
            labels.iter().map(|&at| &*row.cells[at]).filter(|cell| cell.contains(char::is_alphabetic));
        let name = names.collect::<Vec<_>>().join(", ");
        let name = if name.is_empty() { "The series".into() } else { name };
        Ok(Self { rows: rows.collect(), header: vec!["date".into(), name], column: 1, ..self })
    }

    /// The hint that leaves only the first of some `rows`, by their labels in some `columns`, if these can.
    pub fn choice(&self, rows: &[&Observation], columns: &[usize]) -> Option<Phrase> {
        let held = |column: usize| BTreeSet::from_iter(rows.iter().map(|row| &*row.cells[column]));
        // Other measurements differ too, but nobody would filter by them.
        let is_word =
            |at: usize| held(at).iter().any(|cell| matches!(Cell::of(cell, &Codes::default()), Cell::Text));
        let is_code =
            |at: usize| rows.iter().all(|row| row.cells[at].parse::<u32>().is_ok()) && self.recurs(at);
        let mut labels = Vec::from_iter(columns.iter().copied().filter(|&at| is_word(at) || is_code(at)));
        labels.sort_by_key(|&at| (!is_word(at), rows[0].cells[at].is_empty()));
        let mut left = rows.to_vec();
        labels.retain(|&at| {
            let count = left.len();
            left.retain(|row| same(&row.cells[at], &rows[0].cells[at]));
            left.len() < count
        });
        let filters = Vec::from_iter(labels.iter().map(|&at| (label(&self.header, at), &*rows[0].cells[at])));
        let mut lists = String::new();
        for &column in &labels {
            let cells: Vec<_> = held(column).into_iter().take(30).collect();
            lists += &format!("\n{} has {}", label(&self.header, column), cells.join(", "));
        }
        let hint = Phrase::new(|spelling| {
            format!("choose one series, as with {}{lists}", spelling.filters(&filters))
        });
        (left.len() == 1 && !labels.is_empty()).then_some(hint)
    }

    /// Whether each cell of a column comes many times, as the number of a region does.
    fn recurs(&self, column: usize) -> bool {
        8 * BTreeSet::from_iter(self.rows.iter().map(|row| &row.cells[column])).len() <= self.rows.len()
    }
}

/// Whether a table with dates in its header also has a time in each row, and a column is what is asked for.
fn runs_down(reader: &TableReader, options: &ShockData) -> bool {
    let named = options.column.as_ref().is_some_and(|name| reader.header.iter().any(|cell| same(cell, name)));
    let dated = || reader.sample().iter().take(3).all(|row| row.first().is_some_and(|cell| is_date(cell)));
    named && (options.date.is_some() || reader.header.iter().any(|cell| part(cell).is_some()) || dated())
}
