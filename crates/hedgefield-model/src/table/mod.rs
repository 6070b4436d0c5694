//! Tables as people save them: any common encoding, separator and line ending, quotes, decimal commas, blank
//! rows, and titles above the header.
//!
//! The file is read once, in pieces that are parsed on all threads, so it is never whole in memory.

mod cells;
mod input;
mod numbers;
mod split;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgefield::{check_memory, ordered_map};

use crate::diagnostic::Problem;
use crate::{Diagnostic, Phrase};
pub(crate) use cells::{Cell, Cells, Line};
use input::{Input, Piece};
use numbers::Marks;
pub(crate) use numbers::{Decimal, Numeral, is_dash, plain_number};

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// The header must be among so many lines.
const HEADER_LINES: usize = 200;

/// How many lines below a header may show it to be one.
const LINES_BELOW: usize = 24;

const SAMPLE_LINES: usize = HEADER_LINES + LINES_BELOW;

/// Where a table is read from: a file, or its bytes in memory.
#[derive(Clone)]
pub struct TableSource {
    /// The file; or, beside `bytes`, only what messages call the table.
    pub path: PathBuf,
    /// What a file would hold.
    pub bytes: Option<Arc<[u8]>>,
}

impl From<&Path> for TableSource {
    fn from(path: &Path) -> Self {
        Self { path: path.into(), bytes: None }
    }
}

/// What is wrong with a line, and the hint.
pub(crate) struct Fault {
    pub line: u64,
    pub problem: String,
    pub hint: Phrase,
}

impl Fault {
    pub fn new(line: u64, problem: impl Into<String>, hint: impl Into<Phrase>) -> Self {
        Self { line, problem: problem.into(), hint: hint.into() }
    }

    /// The core's refusal of what a line says.
    pub fn of(line: u64, error: hedgefield::Error) -> Self {
        let Problem { problem, hint, .. } = error.into();
        Self::new(line, problem, hint)
    }

    fn unreadable(line: u64, error: &std::io::Error) -> Self {
        Self::new(line, format!("cannot read the file: {error}"), "check the file, and try again")
    }

    fn open_quote(line: u64) -> Self {
        Self::new(line, "a quote opens and takes in the rows below it", "close the quote, or remove it")
    }

    pub fn in_file(self, name: &str) -> Diagnostic {
        let Self { line, problem, hint } = self;
        Diagnostic::in_file(&format!("{name}:{line}"), &format!("line {line}: {problem}"), hint)
    }
}

/// A table whose header has been read.
pub(crate) struct TableReader {
    pub name: String,
    /// Empty if no line looks like one.
    pub header: Vec<String>,
    pub header_line: u64,
    /// Whether the table has no header, so that its columns are called 1, 2, 3.
    pub numbered: bool,
    pub separator: u8,
    /// Whether the columns are lined up by runs of spaces.
    aligned: bool,
    /// Whether [`Self::read`] also passes on copies of the header, and rows that are too long.
    pub keeps_odd_rows: bool,
    input: Input,
}

/// One row below the header.
pub(crate) struct Row<'a> {
    pub line: u64,
    text: &'a str,
    cells: &'a [Range<usize>],
    header: &'a [String],
    marks: &'a mut Marks,
}

impl<'a> Row<'a> {
    /// A cell without the spaces around it. A short row ends in empty cells.
    #[inline(always)]
    pub fn text(&self, column: usize) -> &'a str {
        let cell = self.cells.get(column).map_or("", |cell| &self.text[cell.clone()]);
        let plain = |byte: Option<&u8>| matches!(byte, Some(b'#'..=b'~'));
        if plain(cell.as_bytes().first()) && plain(cell.as_bytes().last()) { cell } else { split::tidy(cell) }
    }

    /// A cell as a number, which may be infinite or NaN.
    #[inline(always)]
    pub fn number(&mut self, column: usize) -> Result<f64, Fault> {
        let number = self.marks.parse(self.text(column), self.line);
        number.ok_or_else(|| self.refuse(column, "a number", "write it like 1234.5, with no unit or remark"))
    }

    /// The fault of a cell that is not what was `expected`.
    #[cold]
    pub fn refuse(&self, column: usize, expected: &str, hint: &str) -> Fault {
        let name = &self.header[column];
        match self.text(column) {
            "" => Fault::new(self.line, format!("`{name}` is empty"), "fill it in, or remove the row"),
            text => Fault::new(self.line, format!("`{name}` is `{text:.60}`, which is not {expected}"), hint),
        }
    }

    /// The fault of a row that has more than blanks beyond the header's last column.
    pub fn overflow(&self) -> Option<Fault> {
        let (cells, header) = (self.cells.len(), self.header.len());
        (header..cells).any(|column| !self.text(column).is_empty()).then(|| {
            let problem = format!("the row has {cells} cells, and the header {header}");
            Fault::new(
                self.line,
                problem,
                "name every column, and put quotes around a cell that holds the separator",
            )
        })
    }

    /// False for a blank row, a remark and a copy of the header.
    #[inline(always)]
    fn holds_data(&self, keeps_odd: bool) -> Result<bool, Fault> {
        let first = self.text.as_bytes()[self.cells[0].clone()].first();
        let usual = self.cells.len() == self.header.len()
            && matches!(first, Some(b'#'..=b'~'))
            && first != self.header[0].as_bytes().first();
        if usual { Ok(true) } else { self.odd_row_holds_data(keeps_odd) }
    }

    #[inline(never)]
    fn odd_row_holds_data(&self, keeps_odd: bool) -> Result<bool, Fault> {
        let Self { cells, header, .. } = self;
        let blank = (0..cells.len()).all(|column| self.text(column).is_empty());
        let remark = cells.len() < header.len() && self.text(0).starts_with('#');
        if blank || remark || keeps_odd {
            return Ok(!blank && !remark);
        } else if header.iter().enumerate().all(|(column, name)| self.text(column) == name) {
            return Ok(false);
        }
        self.overflow().map_or(Ok(true), Err)
    }
}

fn check_room(line: u64, spare: usize) -> Result<(), Fault> {
    let room = check_memory("", line as f64 * spare as f64, "use fewer rows, or a machine with more memory");
    room.map_err(|error| Fault::of(line, error))
        .map_err(|fault| Fault { problem: format!("the table is too long: {}", fault.problem), ..fault })
}

/// A heading in lower case, without any unit in brackets.
pub(crate) fn without_unit(heading: &str) -> String {
    heading.split(['(', '[']).next().unwrap_or_default().to_lowercase()
}

/// The columns, of so many, that pass the `strict` test or, if none does, the `loose` one.
pub(crate) fn matching(
    count: usize,
    strict: impl Fn(usize) -> bool,
    loose: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let found = Vec::from_iter((0..count).filter(|&column| strict(column)));
    if found.is_empty() { (0..count).filter(|&column| loose(column)).collect() } else { found }
}

/// How much a line looks like a header, given the lines below it. A blank line has no cells.
type Score<'a> = &'a dyn Fn(&[String], &[Vec<String>]) -> usize;

/// Whether runs of spaces line up the columns of some lines, so that no cell is empty.
fn is_aligned(lines: &[&[u8]], separator: u8) -> bool {
    let padded = |line: &[u8]| line.starts_with(b" ") || line.windows(2).any(|pair| pair == b"  ");
    separator == b' ' && lines.iter().skip(1).any(|line| padded(line))
}

fn cells_by_line(lines: &[&[u8]], separator: u8, aligned: bool) -> Vec<Vec<String>> {
    let mut rows = split::cells_by_line(lines, separator);
    for cells in &mut rows {
        if aligned || cells.iter().all(String::is_empty) {
            // A header that is written as a remark has no column for its `#`.
            cells.retain(|cell| !cell.is_empty() && cell != "#");
        }
    }
    rows
}

/// A line that may be the header.
struct Candidate {
    score: usize,
    /// From 0.
    line: usize,
    separator: u8,
    cells: Vec<String>,
}

/// The best header among the first `reach` of some lines, under any separator.
fn best_header(lines: &[&[u8]], reach: usize, score: Score) -> Option<Candidate> {
    let all = lines;
    let lines = &lines[..lines.len().min(reach + LINES_BELOW)];
    // Separators that never occur all read alike, so the first stands for them.
    let occurs = |separator: u8| lines.iter().any(|line| line.contains(&separator));
    let absent = SEPARATORS.into_iter().find(|&separator| !occurs(separator));
    let separators =
        SEPARATORS.into_iter().filter(|&separator| Some(separator) == absent || occurs(separator));
    let readings = Vec::from_iter(
        separators.map(|separator| (separator, cells_by_line(lines, separator, is_aligned(all, separator)))),
    );
    let mut best: Option<Candidate> = None;
    for line in 0..reach.min(lines.len()) {
        for (separator, rows) in readings.iter().filter(|(_, rows)| !rows[line].is_empty()) {
            let score = score(&rows[line], &rows[line + 1..rows.len().min(line + 1 + LINES_BELOW)]);
            if score > best.as_ref().map_or(0, |best| best.score) {
                best = Some(Candidate { score, line, separator: *separator, cells: rows[line].clone() });
            }
        }
    }
    best
}

impl TableReader {
    /// Opens a table. Its header is the first line, under any separator, with the highest `score` above 0.
    /// No score is above `perfect`. If that line `is_row`, the table has no header.
    pub fn open(
        source: &TableSource,
        perfect: usize,
        score: Score,
        is_row: fn(&[String]) -> bool,
    ) -> Result<Self, Diagnostic> {
        let name = source.path.display().to_string();
        let mut input = Input::open(source, &name)?;
        let lines = input.first_lines();
        let top = best_header(&lines, 1, score).filter(|top| top.score >= perfect);
        let none = Candidate { score: 0, line: 0, separator: b',', cells: Vec::new() };
        let Candidate { line, separator, cells: mut header, .. } =
            top.or_else(|| best_header(&lines, HEADER_LINES, score)).unwrap_or(none);
        let aligned = is_aligned(&lines, separator);
        input.skip(line);
        let header_line = input.line;
        let numbered = is_row(&header);
        if numbered {
            header = Vec::from_iter((1..=header.len()).map(|column| column.to_string()));
        } else if !header.is_empty() {
            input.skip(1);
        }
        Ok(Self { name, header, header_line, numbered, separator, aligned, keeps_odd_rows: false, input })
    }

    /// A fault of the header, or of the table as a whole.
    pub fn fault(&self, problem: impl Into<String>, hint: impl Into<Phrase>) -> Fault {
        Fault::new(self.header_line, problem, hint)
    }

    /// The fault of a table that should have a row for each `thing`.
    pub fn no_rows(&self, thing: &str) -> Fault {
        self.fault("there are no rows below the header", format!("add one row for each {thing}"))
    }

    /// The one column that is [`matching`], if any is.
    pub fn column(
        &self,
        strict: impl Fn(usize) -> bool,
        loose: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>, Fault> {
        let found = matching(self.header.len(), strict, loose);
        let [first, second, ..] = found[..] else { return Ok(found.first().copied()) };
        let problem = format!("`{}` and `{}` name the same thing", self.header[first], self.header[second]);
        Err(self.fault(problem, "remove or rename one of these columns"))
    }

    /// The cells of the first lines below the header.
    pub fn sample(&self) -> Vec<Vec<String>> {
        cells_by_line(&self.input.first_lines(), self.separator, self.aligned)
    }

    /// Passes each row to `add`, with a part for its piece of the file, and then each part to `keep`, in
    /// order. `start` makes a part for about so many rows. The fault reported is the first in the file.
    ///
    /// It stops once `spare` bytes are no longer free for each line read, to read on and to finish with.
    pub fn read<Part: Send>(
        &mut self,
        spare: usize,
        start: impl Fn(usize) -> Part + Sync,
        add: impl Fn(&mut Part, &mut Row) -> Result<(), Fault> + Sync,
        mut keep: impl FnMut(Part) + Send,
    ) -> Result<(), Fault> {
        let &mut Self { ref header, separator, aligned, keeps_odd_rows, ref mut input, .. } = self;
        let parse = |piece: Result<Piece, Fault>| {
            let piece = piece?;
            let mut part = start((piece.lines.end - piece.lines.start) as usize + 1);
            let ((text, fault), mut marks, mut filled) = (piece.text(), Marks::default(), Vec::new());
            split::rows(text, separator, piece.lines.start, &mut |line, text, cells| {
                let mut cells = cells;
                if aligned {
                    filled.clear();
                    filled.extend(cells.iter().filter(|cell| !cell.is_empty()).cloned());
                    let Some(first) = filled.first() else { return Ok(()) };
                    if filled.len() < header.len() && text.as_bytes()[first.start].is_ascii_digit() {
                        let problem = "the row lacks a cell, and spaces do not show which";
                        return Err(Fault::new(line, problem, "write NA in the gap"));
                    }
                    cells = &filled;
                }
                let mut row = Row { line, text, cells, header, marks: &mut marks };
                if row.holds_data(keeps_odd_rows)? { add(&mut part, &mut row) } else { Ok(()) }
            })?;
            fault.map_or(Ok((part, marks, piece.lines.end)), Err)
        };
        let pieces = std::iter::from_fn(|| input.piece(separator).transpose());
        let (mut due, mut marks) = (0, Marks::default());
        ordered_map(pieces, parse, |(part, more, line)| {
            if line > due {
                due = line + line / 8;
                check_room(line, spare)?;
            }
            marks.merge(more);
            keep(part);
            Ok(())
        })?;
        marks.check(separator)
    }
}
