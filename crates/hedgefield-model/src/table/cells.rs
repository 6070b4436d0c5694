//! A table that is held whole, for readers that find its header and its labels themselves.

use super::input::Input;
use super::numbers::Marks;
use super::{Decimal, Fault, Numeral, TableSource, cells_by_line, is_aligned, split};
use crate::Diagnostic;

/// From the likeliest to set cells apart, where several could, to the likeliest to lie within them.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

/// Each takes about 60 bytes.
const MAX_CELLS: usize = 20_000_000;

/// The rows of a table that are neither blank nor remarks.
pub(crate) struct Cells {
    pub name: String,
    pub separator: u8,
    pub rows: Vec<Line>,
}

/// A row's cells, up to the last that is not empty.
pub(crate) struct Line {
    pub number: u64,
    pub cells: Vec<Box<str>>,
}

/// A cell with its place. Columns count from 0.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub line: u64,
    pub column: usize,
    pub text: &'a str,
}

impl Line {
    /// A short row ends in empty cells.
    pub fn cell(&self, column: usize) -> Cell<'_> {
        Cell { line: self.number, column, text: self.cells.get(column).map_or("", |text| text) }
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().map(|cell| &**cell).filter(|cell| !cell.is_empty())
    }
}

impl Cell<'_> {
    pub fn is_number(self) -> bool {
        self.text.contains(|letter: char| letter.is_ascii_digit()) && Numeral::of(self.text).is_some()
    }

    pub fn fault(self, problem: impl std::fmt::Display, hint: impl Into<String>) -> Fault {
        Fault::new(self.line, format!("in column {}, {problem}", self.column + 1), hint.into())
    }
}

/// The first separator that cuts nearly as long a run of lines alike as any does.
fn separator(lines: &[&[u8]]) -> u8 {
    let runs = SEPARATORS.map(|separator| {
        let rows = cells_by_line(lines, separator, is_aligned(lines, separator));
        let widths = Vec::from_iter(rows.iter().map(Vec::len).filter(|&width| width > 0));
        widths.chunk_by(|a, b| a == b).filter(|run| run[0] > 1).map(<[_]>::len).max().unwrap_or(0)
    });
    let longest = runs.into_iter().max().unwrap_or(0);
    runs.iter().position(|run| 2 * run > longest).map_or(b',', |place| SEPARATORS[place])
}

impl Cells {
    pub fn read(source: &TableSource) -> Result<Self, Diagnostic> {
        let name = source.path.display().to_string();
        let mut input = Input::open(source, &name)?;
        let lines = input.first_lines();
        let separator = separator(&lines);
        let aligned = is_aligned(&lines, separator);
        let mut table = Self { name, separator, rows: Vec::new() };
        table.fill(&mut input, aligned).map_err(|fault| fault.in_file(&table.name))?;
        Ok(table)
    }

    fn fill(&mut self, input: &mut Input, aligned: bool) -> Result<(), Fault> {
        let mut count = 0;
        while let Some(piece) = input.piece(self.separator)? {
            let (text, fault) = piece.text();
            split::rows(text, self.separator, piece.lines.start, &mut |number, text, ranges| {
                let mut cells = Vec::from_iter(ranges.iter().map(|range| split::tidy(&text[range.clone()])));
                cells.retain(|cell| !aligned || !cell.is_empty());
                cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
                count += cells.len();
                if count > MAX_CELLS {
                    let problem = format!("the table has more than {MAX_CELLS} cells");
                    return Err(Fault::new(number, problem, "save what the model needs on its own"));
                } else if !cells.is_empty() {
                    self.rows.push(Line { number, cells: cells.into_iter().map(Box::from).collect() });
                }
                Ok(())
            })?;
            fault.map_or(Ok(()), Err)?;
        }
        self.drop_remarks();
        Ok(())
    }

    /// NumPy writes a header as a remark, so a last remark at the top that is as wide as the next row is kept.
    fn drop_remarks(&mut self) {
        let is_remark = |row: &Line| &*row.cells[0] == "#" || row.cells[0].starts_with("# ");
        let top = self.rows.iter().take_while(|row| is_remark(row)).count();
        if let [.., header, first] = &mut self.rows[..].split_at_mut_checked(top + 1).unwrap_or_default().0 {
            let mut cells = header.cells.clone();
            cells[0] = cells[0][1..].trim().into();
            if cells[0].is_empty() && self.separator == b' ' {
                cells.remove(0);
            }
            let is_numeric = |row: &Line| (0..row.cells.len()).any(|column| row.cell(column).is_number());
            if cells.len() == first.cells.len() && is_numeric(first) {
                header.cells = cells;
            }
        }
        self.rows.retain(|row| !is_remark(row) && !row.cells[0].starts_with("```"));
    }

    /// The table as one column, in case its commas are decimal or its spaces lie within labels.
    pub fn unsplit(&self) -> Self {
        let mark = char::from(self.separator).to_string();
        let whole = |row: &Line| Line { number: row.number, cells: vec![row.cells.join(&mark).into()] };
        Self { name: self.name.clone(), separator: b',', rows: self.rows.iter().map(whole).collect() }
    }

    /// The finite number in each of some cells. `about` words what the cell at a place is for.
    pub fn numbers(&self, cells: &[Cell], about: impl Fn(usize) -> String) -> Result<Vec<f64>, Fault> {
        let mut marks = Marks::default();
        let number = |(place, cell): (usize, &Cell)| {
            marks.parse(cell.text, cell.line).filter(|number| number.is_finite()).ok_or_else(|| {
                let (problem, hint) = match cell.text {
                    "" => ("is empty".into(), "fill it in, with 0 if there is none"),
                    text => (
                        format!("is `{text:.60}`, which is not a number"),
                        "write it like 1234.5, with no unit or remark",
                    ),
                };
                cell.fault(format!("the cell for {} {problem}", about(place)), hint)
            })
        };
        let numbers: Vec<f64> = cells.iter().enumerate().map(number).collect::<Result<_, _>>()?;
        let is_doubtful = |cell: &Cell| matches!(Numeral::of(cell.text), Some(Numeral::Doubtful(..)));
        // What 1,500 is may be told by the other numbers that are asked for, or else by the rest of the table.
        let settled = cells.iter().any(is_doubtful).then(|| {
            let own = sure_marks(cells.iter().map(|cell| cell.text));
            if own.is_empty() { sure_marks(self.rows.iter().flat_map(Line::filled)) } else { own }
        });
        if let Some(&[mark]) = settled.as_deref() {
            return Ok(cells
                .iter()
                .zip(numbers)
                .map(|(cell, own)| mark.read(cell.text).unwrap_or(own))
                .collect());
        }
        marks.check(self.separator).map(|()| numbers)
    }
}

/// The decimal marks that some cell must have, to be a number.
fn sure_marks<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Vec<Decimal> {
    let needs = |mark| {
        cells.clone().any(|cell| matches!(Numeral::of(cell), Some(Numeral::Sure(_, own)) if own == mark))
    };
    [Decimal::Point, Decimal::Comma].into_iter().filter(|&mark| needs(mark)).collect()
}
