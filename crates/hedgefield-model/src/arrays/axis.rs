//! What an array runs along, and how a table's labels are matched to it.

use std::collections::HashMap;

use chrono::{Days, NaiveDate};
use unicode_normalization::UnicodeNormalization;

use super::times::{Clock, Stray};
use crate::diagnostic::suggest;
use crate::series::is_blank;
use crate::table::{Cell, Fault, plain_number};
use crate::time::is_date;

/// The name in `by` that stands for the steps.
pub(super) const STEP: &str = "step";

/// What labels a row or a column that sums the others. An average may well be a group, so it is not here.
const TOTALS: [&str; 7] = ["total", "totals", "grandtotal", "sum", "summe", "insgesamt", "totale"];

/// The most labels that a message lists.
const MOST_LISTED: usize = 5;

/// A group, or the steps, which have no labels.
#[derive(Default)]
pub(super) struct Axis {
    pub name: String,
    pub labels: Vec<String>,
    /// The data file that the labels are from, and the heading of their column there.
    pub origin: Option<(String, String)>,
    /// For the steps, their length and their start.
    pub clock: Clock,
    exact: HashMap<String, usize>,
    /// By [`folded`] label. There is no place where two labels fold alike.
    loose: HashMap<String, Option<usize>>,
}

/// A label without what spreadsheets and typists vary: case, spaces, the kind of dash, and how a number is spelt.
pub(super) fn folded(label: &str) -> String {
    let label = label.trim_start_matches(['\'', '=']).trim_matches('"');
    plain_number(label).filter(|number| number.is_finite()).map(|number| number.to_string()).unwrap_or_else(
        || {
            let letters = label.nfc().filter(|&letter| !letter.is_whitespace() && letter != '_');
            let dash = |letter| if "‐‑‒–—−".contains(letter) { '-' } else { letter };
            letters.map(dash).flat_map(char::to_lowercase).collect()
        },
    )
}

pub(super) fn is_total(text: &str) -> bool {
    TOTALS.contains(&folded(text).trim_end_matches(':'))
}

/// Whether a cell holds words, or a label such as `0-4`, and neither a number nor a mark for a missing one.
pub(super) fn is_text(cell: Cell) -> bool {
    !is_blank(cell.text) && !cell.is_number()
}

/// Whether a label is a range, such as `5-9`, that a spreadsheet would take for a date.
pub(super) fn is_range(label: &str) -> bool {
    let ends = label.split_once('-').and_then(|(a, b)| a.parse::<u8>().ok().zip(b.parse::<u8>().ok()));
    ends.is_some_and(|(from, to)| from < to)
}

/// The date that a spreadsheet stores as this count of days, if it is from 1982 to 2064.
pub(super) fn stored_date(text: &str) -> Option<NaiveDate> {
    let days = text.parse().ok().filter(|days| (30_000..60_000).contains(days))?;
    NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(days))
}

/// Whether a cell could be what a spreadsheet made of a range: `05-Sep`, `Oct-14`, a whole date, or its count of days.
pub(super) fn is_damaged(text: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let word = text.trim_matches(|letter: char| !letter.is_alphabetic());
    let has_month = text.contains(is_digit) && crate::time::month_or_quarter(word).is_some();
    let is_whole = text.split(|letter| !is_digit(letter)).filter(|part| !part.is_empty()).count() >= 3;
    has_month || is_whole && is_date(text) || stored_date(text).is_some()
}

pub(super) const DAMAGE_HINT: &str =
    "a spreadsheet turns a range such as `5-9` into a date: format the labels as text, and type them again";

fn listed<'a>(labels: impl Iterator<Item = &'a String>) -> String {
    let labels = Vec::from_iter(labels.map(|label| format!("`{label}`")));
    let more = labels.len().saturating_sub(MOST_LISTED);
    labels[..labels.len() - more].join(", ")
        + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl Axis {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds a label, and tells whether it is new.
    pub fn push(&mut self, label: &str) -> bool {
        if self.exact.contains_key(label) {
            return false;
        }
        let place = self.labels.len();
        self.exact.insert(label.into(), place);
        self.loose.entry(folded(label)).and_modify(|other| *other = None).or_insert(Some(place));
        self.labels.push(label.into());
        true
    }

    pub fn is_steps(&self) -> bool {
        self.name == STEP
    }

    pub fn find(&self, text: &str) -> Option<usize> {
        self.exact.get(text).copied().or_else(|| *self.loose.get(&folded(text))?)
    }

    /// Whether a heading is that of this axis' labels.
    pub fn is_heading(&self, heading: &str) -> bool {
        let own = self.origin.iter().map(|(_, heading)| heading);
        own.chain([&self.name]).any(|name| folded(name) == folded(heading))
    }

    /// How many of the labels are among some cells.
    pub fn count_in<'a>(&self, cells: impl IntoIterator<Item = Cell<'a>>) -> usize {
        let mut seen = vec![false; self.labels.len()];
        cells.into_iter().filter_map(|cell| self.find(cell.text)).for_each(|place| seen[place] = true);
        seen.into_iter().filter(|&seen| seen).count()
    }

    /// The group, as a message names it.
    pub fn described(&self) -> String {
        let origin = self.origin.as_ref().map(|(file, _)| format!(" in {file}"));
        format!("`{}`{}", self.name, origin.unwrap_or_default())
    }

    /// The place of each cell's label. Every label must be there.
    pub fn places(&self, cells: &[Cell], repeats: bool) -> Result<Vec<usize>, Fault> {
        let places = Vec::from_iter(cells.iter().map(|cell| self.find(cell.text)));
        let mut first: Vec<Option<Cell>> = vec![None; self.labels.len()];
        for (&cell, place) in cells.iter().zip(&places) {
            if let Some(before) = place.and_then(|place| first[place].replace(cell)).filter(|_| !repeats) {
                let own = if before.line == cell.line {
                    format!("in column {}", before.column + 1)
                } else {
                    format!("on line {}", before.line)
                };
                return Err(
                    cell.fault(format!("the label `{}` is also {own}", cell.text), "give each label once")
                );
            }
        }
        let absent = Vec::from_iter(self.labels.iter().zip(&first).filter(|(_, cell)| cell.is_none()));
        let absent = absent.into_iter().map(|(label, _)| label);
        let (group, lacking) = (self.described(), listed(absent.clone()));
        match cells.iter().zip(&places).find(|(_, place)| place.is_none()) {
            Some((cell, _)) if cell.text.is_empty() => {
                Err(cell.fault(format!("the label of `{}` is missing", self.name), "fill it in"))
            }
            Some((cell, _)) => {
                let mut problem = format!("`{:.60}` is not a label of {group}", cell.text);
                let hint = if lacking.is_empty() {
                    "remove it, or add it to the group".into()
                } else if is_damaged(cell.text) && absent.clone().any(|label| is_range(label)) {
                    DAMAGE_HINT.into()
                } else {
                    suggest(cell.text, absent)
                };
                if !lacking.is_empty() {
                    problem += &format!(", and the table lacks {lacking}");
                }
                Err(cell.fault(problem, hint))
            }
            None if lacking.is_empty() => Ok(places.into_iter().flatten().collect()),
            None => {
                let problem = format!("the table lacks {lacking} of {group}");
                Err(Fault::new(
                    cells.last().map_or(1, |cell| cell.line),
                    problem,
                    "give every label its numbers",
                ))
            }
        }
    }
}

pub(super) fn misplaced((cell, problem, hint): Stray) -> Fault {
    cell.fault(problem, hint)
}
