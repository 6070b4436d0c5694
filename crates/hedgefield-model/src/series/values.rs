//! From a series' cells to its numbers: what is missing, and which mark is decimal.

use super::header::same;
use super::options::{Codes, ShockData};
use super::rows::{Observation, Series};
use crate::table::{Decimal, Fault, Numeral, is_dash};
use crate::time::part;
use crate::{Phrase, Spelling};

/// What stands for a missing observation, in lower case. So does a cell with no letter and no digit.
const MISSING: [&str; 8] = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none"];

/// No measurement is this large, but climate data fill their gaps with it.
const FILL_VALUE: f64 = 1e20;

/// Eurostat's letters after a number: break, confidential, definition differs, estimated, forecast, not
/// significant, provisional, revised, its own estimate, unreliable, and not applicable.
const FLAGS: &str = "bcdefnprsuz";

/// A cell without the flags that follow its number, as in `117.0 p`, or its mark for none, as in `: c`.
pub(super) fn unflagged(cell: &str) -> &str {
    let rest = cell.trim_end_matches(|letter| FLAGS.contains(letter)).strip_suffix(' ');
    rest.filter(|rest| rest.ends_with(|last: char| last.is_ascii_digit() || last == ':')).unwrap_or(cell)
}

pub(crate) fn is_blank(cell: &str) -> bool {
    !cell.contains(char::is_alphanumeric) || MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// What a row has in the series' column.
#[derive(Clone, Copy)]
pub(super) enum Cell {
    Number(Numeral),
    Missing,
    /// Some write it for zero, and others for a missing observation.
    Dash,
    Text,
}

impl Cell {
    pub fn of(text: &str, codes: &Codes) -> Self {
        let text = unflagged(text);
        let plain = |text: &str| unflagged(text).replace(',', ".").replace('\u{2212}', "-");
        let is_code = |code: &String| same(&plain(code), &plain(text));
        match Numeral::of(text) {
            _ if codes.missing.iter().any(is_code) => Self::Missing,
            _ if codes.zero.iter().any(|zero| is_code(zero) || is_dash(zero) && is_dash(text)) => {
                Self::Number(Numeral::Unmarked(0.0))
            }
            Some(Numeral::Unmarked(number)) if number.is_nan() => Self::Missing,
            Some(numeral) => Self::Number(numeral),
            None if is_dash(text) => Self::Dash,
            None if is_blank(text) => Self::Missing,
            None => Self::Text,
        }
    }

    /// Its number, with a doubtful mark taken as decimal.
    pub fn number(self) -> Option<f64> {
        let Self::Number(Numeral::Unmarked(number) | Numeral::Sure(number, _) | Numeral::Doubtful(number, _)) =
            self
        else {
            return None;
        };
        Some(number)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_))
    }
}

/// Whether a number is of the kind that people write for a missing one: -1, -99.99, 9999, 888.8 or 9998.
fn is_code(value: f64) -> bool {
    let size = value.abs();
    if size >= FILL_VALUE || value == -1.0 || value == -9.0 {
        return true;
    } else if size < 6.0 || (size * 1e6).round() / 1e6 != size {
        return false;
    }
    let digits = size.to_string().replace('.', "").into_bytes();
    match digits[..] {
        [b'9', b'9'] => true,
        [first @ b'6'..=b'9', ref middle @ .., last] if !middle.is_empty() => {
            middle.iter().all(|&digit| digit == first) && (last == first || first == b'9' && last >= b'7')
        }
        _ => false,
    }
}

impl Series {
    /// The numbers of the rows, with NaN where one is missing.
    pub fn values(&self, options: &ShockData) -> Result<Vec<f64>, Fault> {
        let decimal = options.decimal.map_or_else(|| self.decimal(), Ok)?;
        let value = |row: &Observation| match row.cell {
            Cell::Missing | Cell::Dash => Ok(f64::NAN),
            Cell::Number(Numeral::Unmarked(number)) if number.is_finite() => Ok(number),
            _ => {
                let (name, cell) =
                    (&self.header[self.column], row.cells.get(self.column).map_or("inf", |cell| cell));
                let number = decimal.read(unflagged(cell)).or_else(|| decimal.bracketed(cell));
                number.filter(|number| number.is_finite()).ok_or_else(|| {
                    let problem =
                        format!("`{name}` is `{cell:.60}`, which is not a finite number like the rest");
                    // To pass over a cell with digits would lose its number, unless it is an error such as `#DIV/0!`.
                    if cell.contains(char::is_numeric) && !cell.starts_with('#') {
                        return Fault::new(
                            row.line,
                            problem,
                            "write it like the others, with no unit or remark",
                        );
                    }
                    let hint = Phrase::new(|spelling| {
                        format!(
                            "write a number like the others, or {}",
                            Self::as_missing(cell, options, spelling)
                        )
                    });
                    Fault::new(row.line, problem, hint)
                })
            }
        };
        let values = self.rows.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        self.check_codes(&values, options)?;
        self.check_marks(&values, decimal, options).map(|()| values)
    }

    /// Refuses a dash that may be zero, and brackets that may mark an unsure number and not a negative one.
    fn check_marks(&self, values: &[f64], decimal: Decimal, options: &ShockData) -> Result<(), Fault> {
        let plain = self.rows.iter().zip(values).filter(|(row, _)| row.cell.is_number());
        let (low, high) = plain.fold((f64::MAX, f64::MIN), |(low, high), (_, &x)| (low.min(x), high.max(x)));
        let is_far_from_zero = low < high && low.max(-high) > high - low;
        // Accounts that bracket their losses have no minus signs, and are in the English style.
        let is_account =
            !is_far_from_zero && low >= 0.0 && decimal == Decimal::Point && self.separator != b';';
        for row in &self.rows {
            let cell = || &row.cells[self.column];
            if matches!(row.cell, Cell::Dash) && !is_far_from_zero {
                let hint = Phrase::new(|spelling| {
                    let missing = Self::as_missing(cell(), options, spelling);
                    format!("if it is zero, add {}; {missing}", spelling.option("zero", cell()))
                });
                return Err(Fault::new(row.line, format!("`{}` may be zero, or missing", cell()), hint));
            } else if matches!(row.cell, Cell::Text) && !is_account {
                let problem =
                    format!("the brackets in `{}` may mark a negative number or an unsure one", cell());
                return Err(Fault::new(
                    row.line,
                    problem,
                    "write it with a minus sign or with none, and no brackets",
                ));
            }
        }
        Ok(())
    }

    fn as_missing(cell: &str, options: &ShockData, spelling: Spelling) -> String {
        let codes = [options.codes().missing, vec![cell.into()]].concat();
        format!("if it marks a missing observation, use {}", spelling.list("missing", &codes))
    }

    /// The decimal mark, by the series' own numbers, and else by the rest of the table.
    fn decimal(&self) -> Result<Decimal, Fault> {
        let numerals = || {
            self.rows.iter().filter_map(|row| {
                if let Cell::Number(numeral) = row.cell { Some((row, numeral)) } else { None }
            })
        };
        let sure = |numeral| if let Numeral::Sure(_, mark) = numeral { Some(mark) } else { None };
        let doubtful =
            |(row, numeral)| if let Numeral::Doubtful(_, mark) = numeral { Some((row, mark)) } else { None };
        let Some((row, mark)): Option<(&Observation, Decimal)> = numerals().find_map(doubtful) else {
            return Ok(numerals().find_map(|(_, numeral)| sure(numeral)).unwrap_or(Decimal::Point));
        };
        // A format with three decimals would not leave 964 bare, and a free one would not end in 0.
        let bare = numerals()
            .any(|(_, numeral)| matches!(numeral, Numeral::Unmarked(number) if number.abs() >= 100.0));
        let padded = numerals().filter_map(doubtful).any(|(row, _)| row.cells[self.column].ends_with('0'));
        let mixed = numerals().filter_map(doubtful).any(|(_, other)| other != mark);
        let mut votes = Vec::from_iter(numerals().filter_map(|(_, numeral)| sure(numeral)));
        if votes.is_empty() && bare && padded && !mixed {
            return Ok(mark.other());
        } else if votes.is_empty() && !mixed {
            let others =
                Vec::from_iter((0..self.header.len()).filter(|&at| part(&self.header[at]).is_none()));
            let cells = self.rows.iter().flat_map(|row| others.iter().map(|&at| &row.cells[at]));
            votes.extend(cells.filter_map(|cell| sure(Numeral::of(cell)?)).take(100));
            // Semicolons, and dates with points, go with decimal commas.
            let dotted =
                row.cells.iter().any(|cell| cell.matches('.').count() == 2 && cell.find('.') <= Some(2));
            let usual = if self.separator == b';' || dotted { Decimal::Comma } else { Decimal::Point };
            if votes.is_empty() && !bare && usual == mark {
                return Ok(mark);
            }
        } else if let [first, ..] = votes[..]
            && first != mark
            && 10 * votes.len()
                < numerals().filter(|(_, numeral)| !matches!(numeral, Numeral::Unmarked(_))).count()
            && !bare
            && numerals()
                .all(|(_, numeral)| !matches!(numeral, Numeral::Sure(number, _) if number.abs() >= 500.0))
        {
            // One cell that was typed with the other mark must not make thousands of all the rest.
            votes.clear();
        }
        if let Some(&first) = votes.first().filter(|&first| votes.iter().all(|vote| vote == first)) {
            return Ok(first);
        }
        let cell = unflagged(&row.cells[self.column]);
        let reading = |mark: Decimal, spelling: Spelling| {
            let word = if mark == Decimal::Point { "point" } else { "comma" };
            format!(
                "{} to read it as {}",
                spelling.option("decimal", word),
                mark.read(cell).unwrap_or_default()
            )
        };
        let hint = Phrase::new(|spelling| {
            format!("add {}, or {}", reading(mark, spelling), reading(mark.other(), spelling))
        });
        let problem = format!("the mark in `{cell}` may be for decimals or thousands");
        Err(Fault::new(row.line, problem, hint))
    }

    /// Refuses a number that is written like a code for a missing one, and lies apart from the others.
    fn check_codes(&self, values: &[f64], options: &ShockData) -> Result<(), Fault> {
        if options.codes().missing.iter().any(|code| code == "none") {
            return Ok(());
        }
        let (mut low, mut high, mut codes) = (f64::MAX, f64::MIN, Vec::new());
        for (at, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            // Only a new extreme can lie apart.
            if !(low..=high).contains(&value) && is_code(value) {
                codes.push((at, value));
            } else {
                (low, high) = (low.min(value), high.max(value));
            }
        }
        let apart = |&&(_, value): &&(usize, f64)| {
            let (gap, range) = ((low - value).max(value - high), high - low);
            let repeated =
                || value.abs() >= 99.9 && codes.iter().filter(|code| code.1 == value).nth(1).is_some();
            range > 0.0 && (gap > range || value < 0.0 && low >= 0.0 || gap > range / 10.0 && repeated())
        };
        let Some(&(at, value)) = codes.iter().find(apart) else { return Ok(()) };
        let cell = self.rows[at].cells.get(self.column).map_or(value.to_string(), |cell| cell.to_string());
        let problem =
            format!("`{cell}` looks like a code for a missing value: the rest run from {low} to {high}");
        let real = [options.codes().missing, vec!["none".into()]].concat();
        let hint = Phrase::new(|spelling| {
            format!(
                "{}; if it is real, use {}",
                Self::as_missing(&value.to_string(), options, spelling),
                spelling.list("missing", &real)
            )
        });
        Err(Fault::new(self.rows[at].line, problem, hint))
    }
}
