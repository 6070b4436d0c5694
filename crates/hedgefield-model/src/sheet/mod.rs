//! Tables as people save them: any common separator, quotes, decimal commas, a byte-order mark, any line
//! ending, blank rows, and titles above the header.
//!
//! The file is read once, in pieces that are parsed on all threads, so it is never whole in memory.

mod digits;
mod numbers;
mod split;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use hedgefield::{check_memory, relay};
use memchr::{memchr, memchr_iter, memrchr};

use crate::Diagnostic;
use crate::diagnostic::Problem;
use crate::source::unreadable;
use numbers::Marks;

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// The header must be among so many lines.
const HEADER_LINES: usize = 200;

/// How far below a header its first row is looked for.
const GAP_LINES: usize = 8;

/// The most bytes in which a header is looked for.
const HEADER_BYTES: usize = 1 << 20;

/// The bytes that one thread parses at a time. They stay in its cache.
const PIECE: usize = 1 << 17;

/// The most bytes in a row.
const LONGEST_ROW: usize = 16 << 20;

/// What is wrong with a line, and the mend.
pub(crate) struct Fault {
    pub line: u64,
    pub problem: String,
    pub mend: String,
}

impl Fault {
    pub fn new(line: u64, problem: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { line, problem: problem.into(), mend: mend.into() }
    }

    /// The fault of a table that should have a row for each `thing`.
    pub fn no_rows(header_line: u64, thing: &str) -> Self {
        Self::new(header_line, "there are no rows below the header", format!("add one row for each {thing}"))
    }

    pub fn in_file(self, name: &str) -> Diagnostic {
        let Self { line, problem, mend } = self;
        Diagnostic::in_file(&format!("{name}:{line}"), &format!("line {line}: {problem}"), &mend)
    }
}

/// A table whose header has been read.
pub(crate) struct Sheet {
    pub name: String,
    /// Empty if no line looks like one.
    pub header: Vec<String>,
    pub header_line: u64,
    separator: u8,
    input: Input,
}

/// What is left of a file.
struct Input {
    file: File,
    /// Bytes read but not yet parsed, and the number of their first line.
    rest: Vec<u8>,
    line: u64,
    /// Whether a carriage return alone ends a line.
    bare_returns: bool,
}

/// Some whole rows.
struct Piece {
    bytes: Vec<u8>,
    lines: Range<u64>,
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

    /// A quick look for a whole number with no sign and no zero in front. It may miss one.
    #[inline(always)]
    pub fn plain_whole(&self, column: usize) -> Option<u32> {
        digits::whole(self.text.as_bytes(), self.cells.get(column)?)
    }

    /// A cell as a number, which may be infinite or NaN.
    #[inline(always)]
    pub fn number(&mut self, column: usize) -> Result<f64, Fault> {
        if let Some(whole) = self.plain_whole(column) {
            return Ok(whole.into());
        }
        let number = self.marks.parse(self.text(column), self.line);
        number
            .ok_or_else(|| self.refuse(column, "a number", "write it like 1234.5, with no unit or grouping"))
    }

    /// The fault of a cell that is not what was `expected`.
    #[cold]
    pub fn refuse(&self, column: usize, expected: &str, mend: &str) -> Fault {
        let name = &self.header[column];
        match self.text(column) {
            "" => Fault::new(self.line, format!("`{name}` is empty"), "fill it in, or remove the row"),
            text => Fault::new(self.line, format!("`{name}` is `{text:.60}`, which is not {expected}"), mend),
        }
    }

    /// False for a blank row, a remark and a copy of the header.
    #[inline(always)]
    fn holds_data(&self) -> Result<bool, Fault> {
        let first = self.text.as_bytes()[self.cells[0].clone()].first();
        let usual = self.cells.len() == self.header.len()
            && matches!(first, Some(b'#'..=b'~'))
            && first != self.header[0].as_bytes().first();
        if usual { Ok(true) } else { self.odd_row_holds_data() }
    }

    #[inline(never)]
    fn odd_row_holds_data(&self) -> Result<bool, Fault> {
        let (Self { cells, header, .. }, first) = (self, self.text(0));
        let blank_from = |first| (first..cells.len()).all(|column| self.text(column).is_empty());
        let remark = cells.len() < header.len() && first.starts_with('#');
        let repeats_header = header.iter().enumerate().all(|(column, name)| self.text(column) == name);
        if first.is_empty() && blank_from(1) || remark || repeats_header {
            return Ok(false);
        } else if !blank_from(header.len()) {
            let problem = format!("the row has {} cells, and the header {}", cells.len(), header.len());
            return Err(Fault::new(self.line, problem, "put quotes around a cell that holds the separator"));
        }
        Ok(true)
    }
}

fn check_room(line: u64, spare: usize) -> Result<(), Fault> {
    check_memory("", line as f64 * spare as f64, "use fewer rows, or a machine with more memory").map_err(
        |error| {
            let Problem { problem, mend, .. } = error.into();
            Fault::new(line, format!("the table is too long: {problem}"), mend)
        },
    )
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

fn not_text(line: u64) -> Fault {
    Fault::new(line, "the file is not UTF-8 text", "save it as CSV in UTF-8")
}

/// How much a line looks like a header, given the cells of the next row that is not blank.
type Score<'a> = &'a dyn Fn(&[String], &[String]) -> usize;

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
    let lines = &lines[..lines.len().min(reach + GAP_LINES)];
    // Separators that never occur all read alike, so the first stands for them.
    let occurs = |separator: u8| lines.iter().any(|line| line.contains(&separator));
    let absent = SEPARATORS.into_iter().find(|&separator| !occurs(separator));
    let separators =
        SEPARATORS.into_iter().filter(|&separator| Some(separator) == absent || occurs(separator));
    let readings =
        Vec::from_iter(separators.map(|separator| (separator, split::cells_by_line(lines, separator))));
    let mut best: Option<Candidate> = None;
    for line in 0..reach.min(lines.len()) {
        for (separator, rows) in readings.iter().filter(|(_, rows)| !rows[line].is_empty()) {
            let mut later = rows[line + 1..].iter().take(GAP_LINES);
            let below = later.find(|cells| cells.iter().any(|cell| !cell.is_empty()));
            let score = score(&rows[line], below.map_or(&[], Vec::as_slice));
            if score > best.as_ref().map_or(0, |best| best.score) {
                best = Some(Candidate { score, line, separator: *separator, cells: rows[line].clone() });
            }
        }
    }
    best
}

impl Sheet {
    /// Opens a file. Its header is the first line, under any separator, with the highest `score` above 0.
    /// No score is above `perfect`.
    pub fn open(path: &Path, perfect: usize, score: Score) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut input = Input::open(path).map_err(|error| unreadable(&name, &error))?;
        if memchr(0, &input.rest).is_some() {
            return Err(not_text(1).in_file(&name));
        }
        let lines = input.first_lines();
        let top = best_header(&lines, 1, score).filter(|top| top.score >= perfect);
        let Some(Candidate { line, separator, cells, .. }) =
            top.or_else(|| best_header(&lines, HEADER_LINES, score))
        else {
            return Ok(Self { name, header: Vec::new(), header_line: 1, separator: b',', input });
        };
        let end: usize = lines[..=line].iter().map(|line| line.len()).sum();
        input.rest.drain(..end);
        input.line = line as u64 + 2;
        Ok(Self { name, header: cells, header_line: line as u64 + 1, separator, input })
    }

    /// The cells of the first lines below the header.
    pub fn sample(&self) -> Vec<Vec<String>> {
        split::cells_by_line(&self.input.first_lines(), self.separator)
    }

    /// Passes each row to `add`, with a part for its piece of the file, and then each part to `keep`, in
    /// order. `start` makes a part for about so many rows. The fault reported is the first in the file.
    ///
    /// It stops once `spare` bytes are no longer free for each line read, to read on and to finish with.
    pub fn read<Part: Send>(
        self,
        spare: usize,
        start: impl Fn(usize) -> Part + Sync,
        add: impl Fn(&mut Part, &mut Row) -> Result<(), Fault> + Sync,
        mut keep: impl FnMut(Part) + Send,
    ) -> Result<(), Diagnostic> {
        let (Self { name, header, separator, mut input, .. }, mut marks) = (self, Marks::default());
        let parse = |piece: Result<Piece, Diagnostic>| {
            let piece = piece?;
            let mut part = start((piece.lines.end - piece.lines.start) as usize + 1);
            let marks = piece.parse(&header, separator, |row| add(&mut part, row));
            Ok((part, marks.map_err(|fault| fault.in_file(&name))?, piece.lines.end))
        };
        let pieces = std::iter::from_fn(|| input.piece(&name, separator).transpose());
        let mut due = 0;
        relay(pieces, parse, |(part, more, line)| {
            if line > due {
                due = line + line / 8;
                check_room(line, spare).map_err(|fault| fault.in_file(&name))?;
            }
            marks.merge(more);
            keep(part);
            Ok(())
        })?;
        marks.check(separator).map_err(|fault| fault.in_file(&name))
    }
}

impl Input {
    /// Reads as far as a header may lie.
    fn open(path: &Path) -> std::io::Result<Self> {
        let mut input = Self { file: File::open(path)?, rest: Vec::new(), line: 1, bare_returns: false };
        let enough =
            |held: &[u8]| held.len() >= HEADER_BYTES || count_lines(held) >= HEADER_LINES + GAP_LINES;
        while !enough(&input.rest) && input.fill()? {}
        input.bare_returns = memchr(b'\n', &input.rest).is_none();
        input.mend_returns(0);
        Ok(input)
    }

    fn first_lines(&self) -> Vec<&[u8]> {
        self.rest.split_inclusive(|&byte| byte == b'\n').take(HEADER_LINES + GAP_LINES).collect()
    }

    /// Reads on, and tells whether there was more. A long row is read in growing steps.
    fn fill(&mut self) -> std::io::Result<bool> {
        let held = self.rest.len();
        let more = held.max(PIECE.saturating_sub(held)).min(8 * PIECE);
        self.rest.reserve_exact(more);
        let read = self.file.by_ref().take(more as u64).read_to_end(&mut self.rest)?;
        self.mend_returns(held);
        Ok(read > 0)
    }

    fn mend_returns(&mut self, from: usize) {
        if self.bare_returns {
            self.rest[from..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }

    fn piece(&mut self, name: &str, separator: u8) -> Result<Option<Piece>, Diagnostic> {
        let end = loop {
            if let Some(end) = split::last_row_end(&self.rest, separator) {
                break end;
            } else if self.rest.len() > LONGEST_ROW {
                let problem = format!("the row is longer than {} MiB", LONGEST_ROW >> 20);
                return Err(Fault::new(self.line, problem, "close its quotes").in_file(name));
            } else if !self.fill().map_err(|error| unreadable(name, &error))? {
                break self.rest.len();
            }
        };
        let rest = self.rest.split_off(end);
        let (first, bytes) = (self.line, std::mem::replace(&mut self.rest, rest));
        self.line += count_lines(&bytes) as u64;
        Ok((end > 0).then_some(Piece { bytes, lines: first..self.line }))
    }
}

impl Piece {
    fn parse(
        &self,
        header: &[String],
        separator: u8,
        mut add: impl FnMut(&mut Row) -> Result<(), Fault>,
    ) -> Result<Marks, Fault> {
        let (text, mut marks) = (self.text(), Marks::default());
        split::rows(text, separator, &mut |breaks, text, cells| {
            let mut row = Row { line: self.lines.start + breaks, text, cells, header, marks: &mut marks };
            if row.holds_data()? { add(&mut row) } else { Ok(()) }
        })?;
        if text.len() < self.bytes.len() {
            return Err(not_text(self.lines.start + count_lines(text.as_bytes()) as u64));
        }
        Ok(marks)
    }

    /// The lines before the first that is not text.
    fn text(&self) -> &str {
        let bytes = &self.bytes[..memchr(0, &self.bytes).unwrap_or(self.bytes.len())];
        let valid = |_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        match str::from_utf8(bytes).unwrap_or_else(valid) {
            text if text.len() == self.bytes.len() => text,
            text => &text[..memrchr(b'\n', text.as_bytes()).map_or(0, |at| at + 1)],
        }
    }
}
