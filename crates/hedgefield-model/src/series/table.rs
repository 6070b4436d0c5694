//! The rows of a file that belong to one series.

use std::collections::BTreeSet;
use std::path::Path;

use super::dates::is_date;
use super::options::{ShockData, Spelling};
use super::order::time_rank;
use crate::Diagnostic;
use crate::diagnostic::suggest;
use crate::sheet::{Fault, Row, Sheet};

/// The largest file, in bytes. The rows that pass the filters are held in memory.
const MAX_BYTES: u64 = 256 << 20;

/// What stands for a missing observation, in lower case.
const MISSING: [&str; 12] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", ".", "..", ":"];

pub(super) struct Table {
    pub name: String,
    pub header: Vec<String>,
    pub header_line: u64,
    /// The series' own.
    pub column: usize,
    pub rows: Vec<Observation>,
    pub spelling: Spelling,
}

pub(super) struct Observation {
    pub line: u64,
    /// NaN if it is missing.
    pub value: f64,
    pub cells: Vec<Box<str>>,
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

fn is_number(cell: &str) -> bool {
    cell.trim_end_matches('%').replace(',', ".").parse::<f64>().is_ok()
}

/// Whether two cells differ only in case, spacing or the spelling of a number.
fn same(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|&letter| !letter.is_whitespace() && letter != '_').flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b)) || matches!((a.parse::<f64>(), b.parse::<f64>()), (Ok(a), Ok(b)) if a == b)
}

/// The highest [`score`].
const PERFECT: usize = 14;

/// How much a line looks like a header, given the row below it.
fn score(cells: &[String], below: &[String], column: Option<&str>) -> usize {
    let is_data = |cell: &String| is_number(cell) || is_date(cell);
    let named = column.is_some_and(|column| cells.iter().any(|cell| same(cell, column)));
    if !named && (cells.iter().any(is_data) || cells.iter().all(|cell| is_missing(cell))) {
        return 0;
    }
    let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
    let (above_data, as_wide) = (below.iter().any(is_data), cells.len() == below.len());
    8 * usize::from(named) + 4 * usize::from(above_data) + usize::from(as_wide) * filled.min(2)
}

/// The column with a heading. An exact match settles a tie.
pub(super) fn find(header: &[String], line: u64, name: &str) -> Result<usize, Fault> {
    let among =
        |test: &dyn Fn(&str) -> bool| Vec::from_iter((0..header.len()).filter(|&at| test(&header[at])));
    let exact = among(&|heading| heading == name);
    match if exact.is_empty() { among(&|heading| same(heading, name)) } else { exact }[..] {
        [column] => Ok(column),
        [] => Err(no_column(line, name, header)),
        _ => Err(Fault::new(line, format!("two columns are called `{name}`"), "rename one of them")),
    }
}

fn no_column(line: u64, name: &str, known: &[String]) -> Fault {
    Fault::new(line, format!("there is no column `{name}`"), suggest(name, known))
}

fn series_column(sheet: &Sheet, options: &ShockData, spelling: Spelling) -> Result<usize, Fault> {
    let Sheet { header, header_line, .. } = sheet;
    if header.is_empty() {
        return Err(Fault::new(
            1,
            "there is no header above the numbers",
            "add a line that names the columns",
        ));
    } else if let Some(name) = &options.column {
        if !header.iter().any(|heading| same(heading, name)) {
            return Err(no_column(*header_line, name, &candidates(sheet)));
        }
        return find(header, *header_line, name);
    }
    let others = (0..header.len()).filter(|&at| !header[at].is_empty() && time_rank(&header[at]).is_none());
    if let [column] = others.collect::<Vec<_>>()[..] {
        return Ok(column);
    }
    let mend = match &candidates(sheet)[..] {
        [only] => format!("add {}", spelling.option("column", only)),
        all => format!("add {}, with one of {}", spelling.option("column", "NAME"), all.join(", ")),
    };
    Err(Fault::new(*header_line, "it is not clear which column holds the series", mend))
}

/// The headings of the columns that, by the first rows, may hold a series. If none does, all of them.
fn candidates(sheet: &Sheet) -> Vec<String> {
    let (sample, header) = (sheet.sample(), &sheet.header);
    let numeric = |column: usize| {
        let mut cells = sample.iter().filter_map(|row| row.get(column)).filter(|cell| !is_missing(cell));
        cells.clone().next().is_none() || cells.any(|cell| is_number(cell.trim_start_matches('\u{2212}')))
    };
    let fits = |&at: &usize| !header[at].is_empty() && time_rank(&header[at]).is_none() && numeric(at);
    let names = Vec::from_iter((0..header.len()).filter(fits).map(|at| header[at].clone()));
    if names.is_empty() { header.clone() } else { names }
}

/// The rows that pass the filters, and what each filter's column held in the others.
#[derive(Default)]
struct Part {
    rows: Vec<Observation>,
    refused: BTreeSet<(usize, String)>,
}

impl Table {
    pub fn read(path: &Path, options: &ShockData, spelling: Spelling) -> Result<Self, Diagnostic> {
        let sheet =
            Sheet::open(path, PERFECT, &|cells, below| score(cells, below, options.column.as_deref()))?;
        let (name, header, header_line) = (sheet.name.clone(), sheet.header.clone(), sheet.header_line);
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            let problem = format!("the file is larger than {} MiB", MAX_BYTES >> 20);
            return Err(Diagnostic::in_file(&name, &problem, "save the series and its dates on their own"));
        }
        let column = series_column(&sheet, options, spelling).map_err(|fault| fault.in_file(&name))?;
        let filters = options.filters.iter().map(|(heading, cell)| {
            let column = find(&header, header_line, heading).map_err(|fault| fault.in_file(&name))?;
            Ok((column, cell.as_str().map_or_else(|| cell.to_string(), String::from)))
        });
        let filters = filters.collect::<Result<Vec<_>, Diagnostic>>()?;

        let add = |part: &mut Part, row: &mut Row| {
            if let Some(failed) = filters.iter().position(|(column, cell)| !same(row.text(*column), cell)) {
                part.refused.insert((failed, row.text(filters[failed].0).into()));
                return Ok(());
            }
            let value = if is_missing(row.text(column)) { f64::NAN } else { row.number(column)? };
            if value.is_infinite() {
                return Err(row.refuse(column, "finite", "leave the cell blank, or put a number in it"));
            }
            let cells = (0..header.len()).map(|column| row.text(column).into()).collect();
            part.rows.push(Observation { line: row.line, value, cells });
            Ok(())
        };
        let mut all = Part::default();
        sheet.read(
            3 * size_of::<Observation>() + 16 * header.len(),
            |_| Part::default(),
            add,
            |part| {
                all.rows.extend(part.rows);
                all.refused.extend(part.refused);
            },
        )?;
        if let (true, Some(&(furthest, _))) = (all.rows.is_empty(), all.refused.last()) {
            let (column, cell) = &filters[furthest];
            let held = all.refused.iter().filter(|(failed, _)| *failed == furthest).map(|(_, cell)| cell);
            let problem = format!("no row is left that has `{cell}` under `{}`", header[*column]);
            return Err(Diagnostic::in_file(&name, &problem, &suggest(cell, held)));
        } else if all.rows.iter().all(|row| row.value.is_nan()) {
            let problem = format!("there are no numbers under `{}`", header[column]);
            return Err(Diagnostic::in_file(&name, &problem, "choose another column, or other rows"));
        }
        Ok(Self { name, header, header_line, column, rows: all.rows, spelling })
    }
}
