//! Which rows below a header are observations, and which are further headings, totals, notes or another table.

use super::header::{is_data, same};
use super::rows::{Observation, Series};
use super::values::{Cell, is_blank};
use crate::Phrase;
use crate::table::Fault;
use crate::time::{is_time, part};

/// What labels a row that sums up others. American statistics call a year's average its thirteenth month.
const TOTALS: &str = "total,totals,grand total,subtotal,sum,mean,average,median,min,max,minimum,maximum,std,std dev,\
                      count,annual,m13,summe,gesamt,insgesamt,mittelwert,totale";

fn has_digit(cell: &str) -> bool {
    cell.contains(char::is_numeric)
}

pub(super) fn is_total(cell: &str) -> bool {
    cell.len() < 16 && TOTALS.split(',').any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
}

impl Series {
    /// Drops the units, the further headings and the details that stand between the header and the first time.
    pub fn drop_preamble(&mut self) {
        let Some(first) = self.others().next() else { return };
        let is_timed = |row: &Observation| has_digit(&row.cells[first]) || is_time(&row.cells[first]);
        let end = self.rows.iter().position(is_timed).unwrap_or_default();
        let is_text = |row: &&Observation| matches!(row.cell, Cell::Text);
        // Where the first column holds labels, a stray digit in one of them ends no preamble.
        let is_body = 2 * self.rows[end..].iter().filter(|row| is_timed(row)).count() > self.rows.len();
        if !is_body || !self.rows[..end].iter().any(|row| is_text(&row)) {
            return;
        }
        for row in self.rows.drain(..end) {
            for (at, (heading, cell)) in self.header.iter_mut().zip(&row.cells).enumerate() {
                if at != self.column && heading.is_empty() && part(cell).is_some() {
                    *heading = cell.to_string();
                }
            }
        }
    }

    /// Drops the last rows with numbers, while they sum up the rest or are a note such as `Source: Office, 2024`.
    pub fn drop_footer(&mut self) {
        while let Some(end) = self.rows.iter().rposition(|row| row.cell.is_number()) {
            let (body, last) = (&self.rows[..end], &self.rows[end]);
            let is_alone = |at: usize| !body.iter().any(|row| row.cells[at] == last.cells[at]);
            let is_apart = body.last().is_some_and(|row| row.line + 1 < last.line || !row.cell.is_number());
            let is_label = |cell: &str| is_total(cell) || is_apart && cell.contains(": ") && !has_digit(cell);
            let is_bare_sum =
                self.others().next().is_some_and(|at| last.cells[at].is_empty() && is_alone(at)) && {
                    let sum: f64 = body.iter().filter_map(|row| row.cell.number()).sum();
                    last.cell.number().is_some_and(|number| (number - sum).abs() < 1e-9 * sum.abs())
                };
            if !is_bare_sum && !self.others().any(|at| is_label(&last.cells[at]) && is_alone(at)) {
                break;
            }
            self.rows.truncate(end);
        }
    }

    /// Keeps the rows that are observations, whether missing or not. `times` are the columns of time. Where rows
    /// were `filtered` out, a gap between lines means nothing.
    pub fn drop_notes(&mut self, times: &[usize], filtered: bool) -> Result<(), Fault> {
        let rows = std::mem::take(&mut self.rows);
        let first = rows.iter().position(|row| row.cell.is_number()).unwrap_or_default();
        let last = rows.iter().rposition(|row| row.cell.is_number()).unwrap_or_default();
        // The line of the row above, and whether that held only words.
        let (mut above, mut below_words) = (self.header_line, false);
        for (at, row) in rows.into_iter().enumerate() {
            let is_apart = !filtered && (row.line > above + 1 || below_words);
            let is_timed = || times.last().is_some_and(|&column| is_time(&row.cells[column]));
            let is_dated = row.cell.is_number() || is_timed();
            let is_words = !is_dated && !row.cells.iter().any(|cell| is_data(cell));
            let is_copy = is_words && row.cells.iter().zip(&self.header).all(|(cell, name)| same(cell, name));
            let is_inside = (first..last).contains(&at);
            let is_title = is_words && row.cells.iter().any(|cell| !is_blank(cell)) && self.header.len() > 1;
            // A header that comes again above more times is that of a new page.
            let is_page = is_copy && !below_words && !times.is_empty();
            if is_inside && is_apart && (is_title || is_copy) && !is_page {
                let end = self.rows.iter().rfind(|row| row.cell.is_number()).map_or(above, |row| row.line);
                let hint = Phrase::new(|spelling| {
                    format!("to read the first, {}; or save one on its own", spelling.stop_at(end))
                });
                return Err(Fault::new(row.line, "a second table starts here", hint));
            }
            let is_note = match row.cell {
                _ if is_dated => times.iter().any(|&column| is_total(&row.cells[column])),
                Cell::Text if is_inside => is_copy,
                Cell::Text if times.is_empty() => {
                    is_words && (!has_digit(&row.cells[self.column]) || at > last && is_apart)
                }
                _ => !times.is_empty() || at > last && is_title && is_apart,
            };
            (above, below_words) = (row.line, is_title && (is_note || is_apart));
            if !is_note {
                self.rows.push(row);
            }
        }
        Ok(())
    }
}
