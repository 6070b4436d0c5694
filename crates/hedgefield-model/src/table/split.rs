//! From text to rows of cells.

use std::io::{Cursor, SeekFrom};
use std::ops::Range;

use csv::{ReaderBuilder, StringRecord};
use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x64};
use memchr::{memchr, memchr_iter, memrchr};

use super::Fault;

/// Takes a row: its last line, a text, and where in that text its cells lie.
type Visit<'a> = &'a mut dyn FnMut(u64, &str, &[Range<usize>]) -> Result<(), Fault>;

/// Visits each row of a text that starts with one, on the line `first`. Empty lines are no rows.
pub(super) fn rows(text: &str, separator: u8, first: u64, visit: Visit) -> Result<(), Fault> {
    match memchr(b'"', text.as_bytes()) {
        Some(_) => quoted_rows(text, separator, first, visit),
        None => dispatch!(Level::new(), simd => plain_rows(simd, text, separator, first, visit)),
    }
}

fn reader(bytes: &[u8], separator: u8) -> csv::Reader<Cursor<&[u8]>> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(Cursor::new(bytes))
}

fn quoted_rows(text: &str, separator: u8, first: u64, visit: Visit) -> Result<(), Fault> {
    let (mut reader, mut row, mut cells) =
        (reader(text.as_bytes(), separator), StringRecord::new(), Vec::new());
    while reader.read_record(&mut row).expect("text in memory can be read") {
        // A record's own position lies before any blank lines, so count back from its end.
        let end = reader.position();
        let ended = text.as_bytes()[..end.byte() as usize].ends_with(b"\n");
        cells.clear();
        cells.extend((0..row.len()).filter_map(|column| row.range(column)));
        let line = first + end.line() - 1 - u64::from(ended);
        if memchr(b'\n', row.as_slice().as_bytes()).is_some() && holds_a_row(&row, separator) {
            return Err(Fault::open_quote(line.saturating_sub(row.as_slice().matches('\n').count() as u64)));
        }
        visit(line, row.as_slice(), &cells)?;
    }
    Ok(())
}

/// Whether a cell goes on with a line that is like the row itself, as it does between two stray quotes.
#[cold]
fn holds_a_row(row: &StringRecord, separator: u8) -> bool {
    let has_digit = |cell: &str| cell.contains(|letter: char| letter.is_ascii_digit());
    let own = Vec::from_iter(row.iter().map(has_digit));
    row.iter().enumerate().any(|(column, cell)| {
        cell.lines().skip(1).any(|line| {
            let inner = Vec::from_iter(line.split(char::from(separator)).map(has_digit));
            let mut others = (0..own.len()).filter(|&at| at != column);
            inner.len() == own.len()
                && others.clone().any(|at| own[at])
                && others.all(|at| own[at] == inner[at])
        })
    })
}

/// Without quotes every separator ends a cell, so they can be found 64 bytes at a time.
///
/// It stays beside the `csv` crate because an MDP of five million rows loads 1.56 times as fast with it.
#[inline(always)]
fn plain_rows<S: Simd>(simd: S, text: &str, separator: u8, first: u64, visit: Visit) -> Result<(), Fault> {
    let (bytes, mut cells) = (text.as_bytes(), Vec::new());
    let (mut at, mut start, mut line) = (0, 0, first);
    while at <= bytes.len() {
        let block = match bytes.get(at..at + 64) {
            Some(block) => u8x64::from_slice(simd, block),
            None => u8x64::from_slice(simd, &last_block(&bytes[at..])),
        };
        let ends = block.simd_eq(b'\n').to_bitmask() | block.simd_eq(b'\r').to_bitmask();
        let before_end = !ends & ends.wrapping_sub(1);
        let mut separators = block.simd_eq(separator).to_bitmask() & before_end;
        while separators != 0 {
            let end = at + separators.trailing_zeros() as usize;
            cells.push(start..end);
            (start, separators) = (end + 1, separators & (separators - 1));
        }
        at += ends.trailing_zeros() as usize;
        if ends != 0 {
            if at > start || !cells.is_empty() {
                cells.push(start..at);
                visit(line, text, &cells)?;
                cells.clear();
            }
            line += u64::from(bytes.get(at) == Some(&b'\n'));
            (at, start) = (at + 1, at + 1);
        }
    }
    Ok(())
}

#[cold]
fn last_block(bytes: &[u8]) -> [u8; 64] {
    let mut block = [b'\n'; 64];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}

/// Where the last line ends that is outside quotes, in bytes that start with a row.
pub(super) fn last_row_end(bytes: &[u8], separator: u8) -> Option<usize> {
    let last_in = |range: Range<usize>| memrchr(b'\n', &bytes[range.clone()]).map(|at| range.start + at + 1);
    // `outside` is where the bytes since the last closing quote start, and is `None` within quotes.
    let (mut end, mut outside) = (None, Some(0));
    for at in memchr_iter(b'"', bytes) {
        match outside {
            None => outside = Some(at + 1),
            // A quote opens only at the start of a cell, or as the second of a doubled pair.
            Some(from) if at == from || [separator, b'\n', b'\r'].contains(&bytes[at - 1]) => {
                (end, outside) = (last_in(from..at).or(end), None);
            }
            Some(_) => {}
        }
    }
    outside.and_then(|from| last_in(from..bytes.len())).or(end)
}

/// Whether bytes that start with a row leave a quote open.
pub(super) fn ends_in_quotes(bytes: &[u8], separator: u8) -> bool {
    last_row_end(&[bytes, b"\n"].concat(), separator) != Some(bytes.len() + 1)
}

/// The cells of each line by itself. One reader serves all, since making one is slow.
pub(super) fn cells_by_line(lines: &[&[u8]], separator: u8) -> Vec<Vec<String>> {
    let (mut reader, mut cells) = (reader(&[], separator), StringRecord::new());
    let mut read = |line| {
        *reader.get_mut() = Cursor::new(line);
        reader.seek_raw(SeekFrom::Start(0), csv::Position::new()).ok()?;
        reader.read_record(&mut cells).ok()?.then(|| cells.iter().map(|cell| tidy(cell).to_owned()).collect())
    };
    lines.iter().map(|&line| read(line).unwrap_or_default()).collect()
}

/// A cell without the spaces around it. After `, ` the CSV parser takes a cell's quotes as part of it.
pub(super) fn tidy(cell: &str) -> &str {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn listed(split: fn(&str, u8, u64, Visit) -> Result<(), Fault>, text: &str) -> Vec<(u64, Vec<String>)> {
        let mut rows = Vec::new();
        let outcome = split(text, b';', 1, &mut |breaks, text, cells| {
            rows.push((breaks, cells.iter().map(|cell| text[cell.clone()].to_owned()).collect()));
            Ok(())
        });
        assert!(outcome.is_ok());
        rows
    }

    fn texts(parts: &'static [&str]) -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(parts), 0..80).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn plain_text_splits_as_the_csv_library_has_it(
            text in texts(&[";", ";", ";", "\n", "\r", "é", "1", "a cell of some length, with no end"]),
        ) {
            prop_assert_eq!(listed(rows, &text), listed(quoted_rows, &text));
        }

        #[test]
        fn a_cut_splits_no_row(text in texts(&[";", "\n", "\r", "\"", "a"]), seen in 0..80_usize) {
            let end = last_row_end(&text.as_bytes()[..seen.min(text.len())], b';').unwrap_or(0);
            let cells = |text| listed(rows, text).into_iter().map(|(_, cells)| cells);
            prop_assert!(cells(&text[..end]).chain(cells(&text[end..])).eq(cells(&text)));
        }
    }
}
