//! Where a series' table starts, and which of its columns is which.

use std::collections::HashSet;

use super::options::ShockData;
use super::values::{is_blank, unflagged};
use crate::Phrase;
use crate::diagnostic::suggest;
use crate::table::{Fault, Numeral, TableReader, matching};
use crate::time::{is_date, is_monotone, part};

/// So many rows that fit a line make it a table's header, and no remark above one.
const RUN: usize = 7;

/// So many dates in a header make it a row of dates. Fewer are too few for a fit.
const FEWEST_ACROSS: usize = 8;

/// The highest [`score`].
pub(super) const PERFECT: usize = (1 << 9) - 1;

pub(super) fn is_data(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit())
        && (Numeral::of(unflagged(cell)).is_some() || is_date(cell))
}

/// Whether two cells differ only in case, spacing or the spelling of a number.
pub(super) fn same(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|&letter| !letter.is_whitespace() && letter != '_').flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b)) || matches!((a.parse::<f64>(), b.parse::<f64>()), (Ok(a), Ok(b)) if a == b)
}

/// A heading without what programs put around a date, as in `X2020.01.31` and `1960 [YR1960]`.
pub(super) fn bare_date(heading: &str) -> &str {
    heading.split('[').next().unwrap_or_default().trim().trim_start_matches(['X', 'Y'])
}

/// The columns whose headings are dates, if the dates run across the table.
pub(super) fn across(header: &[String]) -> Option<Vec<usize>> {
    if header.len() < FEWEST_ACROSS {
        return None;
    }
    let dated = Vec::from_iter((0..header.len()).filter(|&at| is_date(bare_date(&header[at]))));
    // Measurements may look like years, but they are not in turn.
    let numbers = Vec::from_iter(dated.iter().filter_map(|&at| header[at].parse::<u32>().ok()));
    let in_turn = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
    (dated.len() >= FEWEST_ACROSS && in_turn).then_some(dated)
}

/// Whether a line is one of a table's rows, and no header. A header may have numbers, as in `date,2023,2024`.
pub(super) fn is_row(cells: &[String]) -> bool {
    let corner = cells.first().is_some_and(|cell| {
        part(cell).is_some()
            || cell.is_empty() && cells.iter().all(|cell| !cell.contains(['.', ',']) || !is_data(cell))
    });
    cells.iter().any(|cell| is_data(cell)) && !corner && across(cells).is_none()
}

/// How much a line looks like the header of the `column`, or else like the first row of a table with none.
pub(super) fn score(cells: &[String], below: &[Vec<String>], column: Option<&str>) -> usize {
    let width = |cells: &[String]| cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1);
    let fits = |row: &&Vec<String>| {
        width(row) <= cells.len() && width(cells) <= row.len() && row.iter().any(|cell| is_data(cell))
    };
    let rows = Vec::from_iter(below.iter().filter(fits).take(RUN));
    let is_title = width(cells) == 1 && rows.first().is_some_and(|row| width(row) > 1);
    let is_header = !is_row(cells) && !cells.iter().all(|cell| is_blank(cell));
    // Where the dates run across, the name is that of a row.
    let names = |column| cells.iter().any(|cell| same(cell, column)) || across(cells).is_some();
    let named = is_header && column.is_some_and(names);
    if !named && (is_title || rows.is_empty()) {
        return usize::from(is_header && part(&cells[0]).is_some());
    }
    let unsplit = |cell: &String| cell.contains([';', '\t', ',']) && !is_data(cell);
    let signs = [
        is_header,
        rows.first().is_some_and(|row| !row.iter().any(unsplit)),
        cells.iter().any(|cell| part(cell).is_some()),
        is_header && cells.iter().filter(|cell| !is_data(cell)).collect::<HashSet<_>>().len() == cells.len(),
        below.first().is_some_and(|row| !row.is_empty()),
    ];
    let run = (RUN + 1) * usize::from(named || column.is_none()) + rows.len();
    signs.into_iter().fold(run, |score, sign| 2 * score + usize::from(sign))
}

/// The column with a heading, or else with a number from 1. An exact match settles a tie.
pub(super) fn find(header: &[String], line: u64, name: &str) -> Result<usize, Fault> {
    match matching(header.len(), |at| header[at] == name, |at| same(&header[at], name))[..] {
        [column] => Ok(column),
        [] => match name.parse::<usize>() {
            Ok(number) if (1..=header.len()).contains(&number) => Ok(number - 1),
            _ => Err(no_column(line, name, (0..header.len()).map(|at| label(header, at)))),
        },
        [first, second, ..] => {
            let hint = format!("give its number, {} or {}, in place of its name", first + 1, second + 1);
            Err(Fault::new(line, format!("two columns are called `{name}`"), hint))
        }
    }
}

/// What [`find`] knows a column by.
pub(super) fn label(header: &[String], column: usize) -> String {
    let name = &header[column];
    let is_own = !name.is_empty() && header.iter().filter(|other| *other == name).count() == 1;
    if is_own { name.replace(['\r', '\n'], " ") } else { (column + 1).to_string() }
}

fn no_column(line: u64, name: &str, known: impl IntoIterator<Item = String>) -> Fault {
    Fault::new(line, format!("there is no column `{name}`"), suggest(name, known))
}

pub(super) fn no_header(line: u64) -> Fault {
    Fault::new(line, "there is no header above the numbers", "add a line that names the columns")
}

pub(super) fn series_column(reader: &TableReader, options: &ShockData) -> Result<usize, Fault> {
    let TableReader { header, header_line, .. } = reader;
    if header.is_empty() {
        return Err(no_header(1));
    }
    let given = options.column.as_ref().map(|name| (name, find(header, *header_line, name)));
    match given {
        Some((_, Ok(column))) => return Ok(column),
        Some((name, Err(fault))) if header.iter().any(|heading| same(heading, name)) => return Err(fault),
        _ => {}
    }
    let sample = reader.sample();
    let cells =
        |column: usize| sample.iter().filter_map(move |row| row.get(column)).filter(|cell| !is_blank(cell));
    let is_dated = |at| {
        2 * cells(at).filter(|cell| Numeral::of(cell).is_none() && is_date(cell)).count() > cells(at).count()
    };
    let is_timed = |at: usize| part(&header[at]).is_some() && header[at] != "T" || is_dated(at);
    let others = Vec::from_iter((0..header.len()).filter(|&at| !header[at].is_empty() && !is_timed(at)));
    let numeric =
        |&at: &usize| cells(at).next().is_none() || cells(at).any(|cell| Numeral::of(cell).is_some());
    let mut candidates = Vec::from_iter(others.iter().copied().filter(numeric));
    if candidates.is_empty() {
        candidates.extend(0..header.len());
    }
    let candidates = Vec::from_iter(candidates.into_iter().map(|at| label(header, at)));
    let numbers = |at| cells(at).filter_map(|cell| cell.parse::<f64>().ok());
    let hint = match (&options.column, &others[..], &candidates[..]) {
        (Some(name), ..) => return Err(no_column(*header_line, name, candidates)),
        (None, [column], _) => return Ok(*column),
        // A time counts up or down, and a temperature does not.
        (None, &[first, column], _) if header[first] == "T" && is_monotone(numbers(first)) => {
            return Ok(column);
        }
        (None, _, [only]) => Phrase::new(|spelling| format!("add {}", spelling.option("column", only))),
        (None, _, all) => Phrase::new(|spelling| {
            format!("add {}, with one of {}", spelling.option("column", "NAME"), all.join(", "))
        }),
    };
    Err(Fault::new(*header_line, "it is not clear which column holds the series", hint))
}
