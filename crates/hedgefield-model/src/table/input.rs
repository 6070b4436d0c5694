//! From a file's bytes to pieces of UTF-8 text that hold whole rows.

use std::fs::File;
use std::io::{Cursor, Read};
use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memrchr};

use super::{Fault, SAMPLE_LINES, SEPARATORS, TableSource, split};
use crate::Diagnostic;
use crate::source::{check_unpacked, unreadable};

/// The most bytes in which a header is looked for.
const HEADER_BYTES: usize = 1 << 20;

/// The bytes that one thread parses at a time. They stay in its cache.
const PIECE: usize = 1 << 17;

/// The most bytes in a row.
const LONGEST_ROW: usize = 16 << 20;

/// The most lines over which a heading in quotes may run.
const HEADING_LINES: usize = 8;

/// The bytes that the encoding is told from. The detector is too slow for a whole file.
const EVIDENCE: usize = 1 << 13;

/// A table may hold a single accented letter, so the detector is told to expect Western European text.
const WESTERN_DOMAIN: &[u8] = b"de";

/// What is left of a file.
pub(super) struct Input {
    file: Box<dyn Read + Send>,
    /// `None` for as long as the file is ASCII.
    decoder: Option<Decoder>,
    /// Text read but not yet parsed, and the number of its first line.
    rest: Vec<u8>,
    pub line: u64,
    /// Whether a carriage return alone ends a line.
    bare_returns: bool,
}

/// Some whole rows.
pub(super) struct Piece {
    bytes: Vec<u8>,
    pub lines: Range<u64>,
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

fn not_text(line: u64) -> Fault {
    Fault::new(line, "the file is not text in one encoding", "save it as CSV in UTF-8")
}

impl Input {
    /// Reads as far as a header may lie.
    pub fn open(source: &TableSource, name: &str) -> Result<Self, Diagnostic> {
        let unreadable = |error| unreadable(name, &error);
        let file: Box<dyn Read + Send> = match &source.bytes {
            Some(bytes) => Box::new(Cursor::new(bytes.clone())),
            None => Box::new(File::open(&source.path).map_err(unreadable)?),
        };
        let mut input = Self { file, decoder: None, rest: Vec::new(), line: 1, bare_returns: false };
        input.read(PIECE).map_err(unreadable)?;
        check_unpacked(name, &input.rest)?;
        input.decode(0).map_err(unreadable)?;
        let enough = |held: &[u8]| held.len() >= HEADER_BYTES || count_lines(held) >= SAMPLE_LINES;
        while !enough(&input.rest) && input.fill().map_err(unreadable)? {}
        if memchr(0, &input.rest).is_some() {
            return Err(not_text(1).in_file(name));
        }
        input.bare_returns = memchr(b'\n', &input.rest).is_none();
        input.end_lines(0);
        Ok(input)
    }

    /// The next lines. One that leaves a quote open runs on to where it closes, if that is near.
    pub fn first_lines(&self) -> Vec<&[u8]> {
        let mut rest = &self.rest[..];
        let lines = std::iter::from_fn(|| {
            let mut ends = memchr_iter(b'\n', rest).map(|at| at + 1).take(HEADING_LINES);
            let end = ends.next().unwrap_or(rest.len());
            let open = |end: usize| SEPARATORS.iter().any(|&mark| split::ends_in_quotes(&rest[..end], mark));
            let even = |end: usize| memchr_iter(b'"', &rest[..end]).count().is_multiple_of(2);
            let end = if even(end) || !open(end) { end } else { ends.find(|&end| even(end)).unwrap_or(end) };
            rest.split_off(..end).filter(|line| !line.is_empty())
        });
        lines.take(SAMPLE_LINES).collect()
    }

    /// Passes over so many of [`Self::first_lines`].
    pub fn skip(&mut self, lines: usize) {
        let end: usize = self.first_lines()[..lines].iter().map(|line| line.len()).sum();
        self.line += count_lines(&self.rest[..end]) as u64;
        self.rest.drain(..end);
    }

    fn read(&mut self, bytes: usize) -> std::io::Result<usize> {
        self.rest.reserve_exact(bytes);
        self.file.by_ref().take(bytes as u64).read_to_end(&mut self.rest)
    }

    /// Reads on, and tells whether there was more. A long row is read in growing steps.
    fn fill(&mut self) -> std::io::Result<bool> {
        let held = self.rest.len();
        let read = self.read(held.max(PIECE.saturating_sub(held)).min(8 * PIECE))?;
        self.decode(held)?;
        self.end_lines(held);
        Ok(read > 0)
    }

    /// Makes UTF-8 of the bytes just read. Those that are UTF-8 already stay where they are.
    fn decode(&mut self, from: usize) -> std::io::Result<()> {
        if self.decoder.is_none() && !self.rest[from..].is_ascii() {
            // The first letter beyond ASCII may have been cut in two.
            self.read(EVIDENCE)?;
            self.decoder = Some(encoding(&self.rest[from..]).new_decoder_with_bom_removal());
        }
        if let Some(decoder) = self.decoder.as_mut().filter(|decoder| decoder.encoding() != UTF_8) {
            let bytes = self.rest.split_off(from);
            let room = decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is small");
            self.rest.resize(from + room, 0);
            let (_, _, written, _) = decoder.decode_to_utf8(&bytes, &mut self.rest[from..], false);
            self.rest.truncate(from + written);
        }
        Ok(())
    }

    fn end_lines(&mut self, from: usize) {
        if self.bare_returns {
            self.rest[from..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }

    pub fn piece(&mut self, separator: u8) -> Result<Option<Piece>, Fault> {
        let end = loop {
            if let Some(end) = split::last_row_end(&self.rest, separator) {
                break end;
            } else if self.rest.len() > LONGEST_ROW {
                let problem = format!("the row is longer than {} MiB", LONGEST_ROW >> 20);
                return Err(Fault::new(self.line, problem, "close its quotes"));
            } else if !self.fill().map_err(|error| Fault::unreadable(self.line, &error))? {
                if split::ends_in_quotes(&self.rest, separator) {
                    self.rest.clear();
                    return Err(Fault::open_quote(self.line));
                }
                break self.rest.len();
            }
        };
        let rest = self.rest.split_off(end);
        let (first, bytes) = (self.line, std::mem::replace(&mut self.rest, rest));
        self.line += count_lines(&bytes) as u64;
        Ok((end > 0).then_some(Piece { bytes, lines: first..self.line }))
    }
}

/// The encoding that a byte-order mark names, or else the one that the detector finds.
fn encoding(bytes: &[u8]) -> &'static Encoding {
    let detect = || {
        let start = Encoding::ascii_valid_up_to(bytes);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..bytes.len().min(start + EVIDENCE)], false);
        detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow)
    };
    Encoding::for_bom(bytes).map_or_else(detect, |(encoding, _)| encoding)
}

impl Piece {
    /// The lines before the first that is not text, and the fault of that one.
    pub fn text(&self) -> (&str, Option<Fault>) {
        let bytes = &self.bytes[..memchr(0, &self.bytes).unwrap_or(self.bytes.len())];
        let valid = |_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let text = str::from_utf8(bytes).unwrap_or_else(valid);
        if text.len() == self.bytes.len() {
            return (text, None);
        }
        let text = &text[..memrchr(b'\n', text.as_bytes()).map_or(0, |at| at + 1)];
        (text, Some(not_text(self.lines.start + count_lines(text.as_bytes()) as u64)))
    }
}
