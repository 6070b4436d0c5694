//! Tables as people save them: any common separator, quotes, decimal commas, a byte-order mark, any line
//! ending, blank rows, and titles above the header.
//!
//! The file is read once, in pieces that are parsed on all threads, so it is never whole in memory.

mod numbers;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};
use rayon::prelude::*;

use crate::Diagnostic;
use crate::source::unreadable;
use numbers::Marks;

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// The header must be among so many lines.
const HEADER_LINES: usize = 200;

/// How far below a header its first row is looked for.
const GAP_LINES: usize = 8;

/// The bytes that one thread parses at a time.
const PIECE: usize = 1 << 20;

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
    file: File,
    /// Bytes read but not yet parsed, and the number of their first line.
    rest: Vec<u8>,
    line: u64,
    /// Whether a carriage return alone ends a line.
    bare_returns: bool,
}

/// One row below the header.
pub(crate) struct Row<'a> {
    pub line: u64,
    cells: &'a StringRecord,
    header: &'a [String],
    marks: &'a mut Marks,
}

impl<'a> Row<'a> {
    /// A cell without the spaces around it. A short row ends in empty cells.
    #[inline]
    pub fn text(&self, column: usize) -> &'a str {
        let cell = self.cells.get(column).unwrap_or_default();
        let plain = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        if plain(cell.as_bytes().first()) && plain(cell.as_bytes().last()) { cell } else { tidy(cell) }
    }

    /// A cell as a number, which may be infinite or NaN.
    #[inline]
    pub fn number(&mut self, column: usize) -> Result<f64, Fault> {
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
}

/// After `, ` the CSV parser takes a cell's quotes as part of it.
fn tidy(cell: &str) -> &str {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
}

fn reader<R: Read>(bytes: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(bytes)
}

/// The cells of each line by itself, if it has any. One reader serves all, since making one is slow.
fn cells_by_line(lines: &[&[u8]], separator: u8) -> Vec<Option<Vec<String>>> {
    let (mut reader, mut cells) = (reader(std::io::Cursor::new(&[][..]), separator), StringRecord::new());
    let read = |&line| {
        *reader.get_mut() = std::io::Cursor::new(line);
        reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new()).ok()?;
        reader.read_record(&mut cells).ok()?.then(|| cells.iter().map(|cell| tidy(cell).to_owned()).collect())
    };
    lines.iter().map(read).collect()
}

fn count(bytes: &[u8], wanted: u8) -> usize {
    let in_block = |block: &[u8]| block.iter().map(|&byte| u8::from(byte == wanted)).sum::<u8>();
    bytes.chunks(192).map(|block| usize::from(in_block(block))).sum()
}

fn not_text(line: u64) -> Fault {
    Fault::new(line, "the file is not UTF-8 text", "save it as CSV in UTF-8")
}

impl Sheet {
    /// Opens a file. Its header is the first line, under any separator, with the highest `score` above 0.
    pub fn open(path: &Path, score: impl Fn(&[String]) -> usize) -> Result<Self, Diagnostic> {
        Self::open_above(path, |cells, _| score(cells))
    }

    /// [`Self::open`], with a `score` that also sees the cells of the next row that is not blank.
    pub fn open_above(
        path: &Path,
        score: impl Fn(&[String], &[String]) -> usize,
    ) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        let (header, rest) = Default::default();
        let mut sheet =
            Self { name, header, header_line: 1, separator: b',', file, rest, line: 1, bare_returns: false };
        sheet.fill()?;
        if sheet.rest.contains(&0) {
            return Err(not_text(1).in_file(&sheet.name));
        }
        sheet.bare_returns = !sheet.rest.contains(&b'\n');
        sheet.mend_returns(0);
        let (mut best, mut end, mut header_end) = (0, 0, 0);
        let lines: Vec<_> =
            sheet.rest.split_inclusive(|&byte| byte == b'\n').take(HEADER_LINES + GAP_LINES).collect();
        let readings = SEPARATORS.map(|separator| (separator, cells_by_line(&lines, separator)));
        for (line, bytes) in (1..).zip(lines.iter().take(HEADER_LINES)) {
            end += bytes.len();
            for (separator, rows) in &readings {
                let Some((Some(cells), later)) = rows[line as usize - 1..].split_first() else { continue };
                let mut later = later.iter().take(GAP_LINES).flatten();
                let below = later.find(|cells| cells.iter().any(|cell| !cell.is_empty()));
                let score = score(cells, below.map_or(&[], Vec::as_slice));
                if score > best {
                    (best, header_end) = (score, end);
                    (sheet.header, sheet.header_line, sheet.separator) = (cells.clone(), line, *separator);
                    sheet.line = line + 1;
                }
            }
        }
        sheet.rest.drain(..header_end);
        Ok(sheet)
    }

    /// Passes each row to `add`, with a `Part` for its piece of the file, and then each part to `keep`, in
    /// order. The fault reported is the first in the file.
    pub fn read<Part: Default + Send>(
        mut self,
        add: impl Fn(&mut Part, &mut Row) -> Result<(), Fault> + Sync,
        mut keep: impl FnMut(Part),
    ) -> Result<(), Diagnostic> {
        let mut marks = Marks::default();
        loop {
            let wave = std::iter::from_fn(|| self.piece().transpose()).take(4 * rayon::current_num_threads());
            let wave: Vec<_> = wave.collect();
            if wave.is_empty() {
                return marks.check(self.separator).map_err(|fault| fault.in_file(&self.name));
            }
            let parts = wave.into_par_iter().map(|piece| {
                let (line, bytes) = piece?;
                self.parse(line, &bytes, &add).map_err(|fault| fault.in_file(&self.name))
            });
            for part in parts.collect::<Vec<_>>() {
                let (part, more) = part?;
                marks.merge(more);
                keep(part);
            }
        }
    }

    /// Reads on, and tells whether there was more.
    fn fill(&mut self) -> Result<bool, Diagnostic> {
        let held = self.rest.len();
        self.rest.reserve(PIECE);
        let read = self.file.by_ref().take(PIECE as u64).read_to_end(&mut self.rest);
        self.mend_returns(held);
        Ok(read.map_err(|error| unreadable(&self.name, &error))? > 0)
    }

    fn mend_returns(&mut self, from: usize) {
        if self.bare_returns {
            self.rest[from..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }

    /// The next whole rows, with the number of their first line.
    fn piece(&mut self) -> Result<Option<(u64, Vec<u8>)>, Diagnostic> {
        let end = loop {
            if !self.fill()? {
                break self.rest.len();
            } else if let Some(end) = self.last_row_end() {
                break end;
            } else if self.rest.len() > LONGEST_ROW {
                let problem = format!("the row is longer than {} MiB", LONGEST_ROW >> 20);
                return Err(Fault::new(self.line, problem, "close its quotes").in_file(&self.name));
            }
        };
        let rest = self.rest.split_off(end);
        let (line, piece) = (self.line, std::mem::replace(&mut self.rest, rest));
        self.line += count(&piece, b'\n') as u64;
        Ok((end > 0).then_some((line, piece)))
    }

    /// Where the last line ends that is outside quotes.
    fn last_row_end(&self) -> Option<usize> {
        let mut quoted = count(&self.rest, b'"') % 2 == 1;
        let last = self.rest.iter().rposition(|&byte| {
            quoted ^= byte == b'"';
            byte == b'\n' && !quoted
        });
        last.map(|at| at + 1)
    }

    fn parse<Part: Default>(
        &self,
        first_line: u64,
        bytes: &[u8],
        add: impl Fn(&mut Part, &mut Row) -> Result<(), Fault>,
    ) -> Result<(Part, Marks), Fault> {
        let (mut part, mut marks, mut cells) = (Part::default(), Marks::default(), StringRecord::new());
        let (mut reader, header) = (reader(bytes, self.separator), &self.header[..]);
        loop {
            let outcome = reader.read_record(&mut cells);
            // A record's own position lies before any blank lines, so count back from its end.
            let end = reader.position();
            let ended = bytes[..end.byte() as usize].ends_with(b"\n");
            let line = first_line + end.line() - 1 - u64::from(ended);
            if !outcome.map_err(|_| not_text(line))? {
                return Ok((part, marks));
            }
            let mut row = Row { line, cells: &cells, header, marks: &mut marks };
            let blank_from = |first| (first..cells.len()).all(|column| row.text(column).is_empty());
            let remark = cells.len() < header.len() && row.text(0).starts_with('#');
            let repeats_header = header.iter().enumerate().all(|(column, name)| row.text(column) == name);
            if blank_from(0) || remark || repeats_header {
                continue;
            } else if !blank_from(header.len()) {
                let problem = format!("the row has {} cells, and the header {}", cells.len(), header.len());
                return Err(Fault::new(line, problem, "put quotes around a cell that holds the separator"));
            }
            add(&mut part, &mut row)?;
        }
    }
}
