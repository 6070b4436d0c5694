//! Numbers as people write them: with either decimal mark, grouped digits, a currency, a percent sign, or as
//! a fraction. Only a number such as `1,500` or `1.500` can be read in two ways, and its neighbours settle it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Fault;

/// What sets thousands apart and never marks decimals.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// What stands around a sum of money.
fn is_padding(letter: char) -> bool {
    CURRENCIES.contains(&letter) || letter.is_whitespace()
}

pub(crate) fn is_dash(text: &str) -> bool {
    matches!(text, "-" | "–" | "—" | "\u{2212}")
}

/// The mark before a number's decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub(crate) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn letter(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    /// The number in a cell, if this is the decimal mark.
    pub(crate) fn read(self, text: &str) -> Option<f64> {
        if let Some(number) = text.parse().ok().filter(|_| self == Self::Point || !text.contains('.')) {
            return Some(number);
        } else if !text.contains(|letter: char| letter.is_ascii_digit()) {
            // Accounts write zero as `$-`.
            return (is_dash(text.trim_matches(is_padding)) && text.contains(CURRENCIES)).then_some(0.0);
        } else if text.contains('(') {
            return self.bracketed(text).filter(|_| text.contains(CURRENCIES));
        } else if let Some((above, below)) = text.split_once('/') {
            let [above, below] =
                [above, below].map(|part| part.trim().replace('\u{2212}', "-").parse::<i64>());
            return Some(above.ok()? as f64 / below.ok().filter(|&below| below > 0)? as f64);
        }
        let (text, unit) = text.strip_suffix('%').map_or((text, 1.0), |text| (text, 100.0));
        let text = text.trim_matches(is_padding);
        let (text, unit) = match text.strip_prefix(['-', '\u{2212}']) {
            Some(text) => (text, -unit),
            None => (text.strip_prefix('+').unwrap_or(text), unit),
        };
        let text = text.trim_matches(is_padding);
        let (whole, part) = text.split_at(text.find([self.letter(), 'e', 'E']).unwrap_or(text.len()));
        let groups = Vec::from_iter(whole.split(|c| c == self.other().letter() || SPACERS.contains(&c)));
        // In India all groups but the last have two digits.
        let grouped = match groups[..] {
            [first, ref middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && last.len() == 3
                    && [2, 3].iter().any(|&size| middle.iter().all(|group| group.len() == size))
            }
            _ => true,
        };
        let digits = groups.concat();
        let sound = grouped && digits.bytes().all(|byte| byte.is_ascii_digit());
        let number: f64 = (digits + &part.replace(self.letter(), ".")).parse().ok().filter(|_| sound)?;
        Some(number / unit)
    }

    /// A negative number as accounts write it: `(258.00)`. Only a currency leaves no doubt that it is one.
    pub(crate) fn bracketed(self, text: &str) -> Option<f64> {
        let size = text.trim_matches(is_padding).strip_prefix('(')?.strip_suffix(')')?;
        if size.contains(['(', '+', '-', '\u{2212}']) { None } else { self.read(size).map(|size| -size) }
    }
}

/// A number with either decimal mark and no grouping, such as a count or a flag.
pub(crate) fn plain_number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok()
}

/// A number, and what it shows of the decimal mark.
#[derive(Clone, Copy)]
pub(crate) enum Numeral {
    Unmarked(f64),
    /// It is a number under this decimal mark only.
    Sure(f64, Decimal),
    /// It is this number if its one mark is decimal, and a thousand times that if not.
    Doubtful(f64, Decimal),
}

impl Numeral {
    pub fn of(text: &str) -> Option<Self> {
        // Most numbers are plain, and are known at once unless they have three decimals.
        match (text.parse(), text.split_once('.')) {
            (Ok(number), None) => return Some(Self::Unmarked(number)),
            (Ok(number), Some((whole, part))) if part.len() != 3 || whole.starts_with('0') => {
                return Some(Self::Sure(number, Decimal::Point));
            }
            _ => {}
        }
        Some(match (Decimal::Point.read(text), Decimal::Comma.read(text)) {
            (Some(point), Some(comma)) if point.abs() < comma.abs() => Self::Doubtful(point, Decimal::Point),
            (Some(point), Some(comma)) if comma.abs() < point.abs() => Self::Doubtful(comma, Decimal::Comma),
            (Some(number), Some(_)) => Self::Unmarked(number),
            (Some(number), None) => Self::Sure(number, Decimal::Point),
            (None, number) => Self::Sure(number?, Decimal::Comma),
        })
    }
}

/// The decimal marks met in a table that is read row by row, where each doubtful one is taken as decimal.
#[derive(Default)]
pub(super) struct Marks {
    /// The first line with each mark.
    first: [Option<u64>; 2],
    /// Whether each was ever sure to be decimal.
    sure: [bool; 2],
}

impl Marks {
    #[inline(always)]
    pub fn parse(&mut self, text: &str, line: u64) -> Option<f64> {
        let tells_nothing = self.sure[Decimal::Point as usize] || !text.contains('.');
        tells_nothing.then(|| text.parse().ok()).flatten().or_else(|| self.parse_and_note(text, line))
    }

    #[inline(never)]
    fn parse_and_note(&mut self, text: &str, line: u64) -> Option<f64> {
        let (number, mark, sure) = match Numeral::of(text)? {
            Numeral::Unmarked(number) => return Some(number),
            Numeral::Sure(number, mark) => (number, mark, true),
            Numeral::Doubtful(number, mark) => (number, mark, false),
        };
        self.first[mark as usize].get_or_insert(line);
        self.sure[mark as usize] |= sure;
        Some(number)
    }

    /// Adds the marks of later lines.
    pub fn merge(&mut self, later: Self) {
        for mark in 0..2 {
            self.first[mark] = self.first[mark].or(later.first[mark]);
            self.sure[mark] |= later.sure[mark];
        }
    }

    /// Refuses a file in which a mark may set thousands apart. Semicolons go with decimal commas.
    pub fn check(&self, separator: u8) -> Result<(), Fault> {
        let doubt = |line, mark| {
            let hint = "write thousands with no mark, as 1500, and decimals with a fourth place, as 1.5000";
            Err(Fault::new(line, format!("the {mark} in a number may mark decimals or thousands"), hint))
        };
        match (self.first, self.sure) {
            ([Some(point), Some(comma)], _) => Err(Fault::new(
                comma,
                format!("a number has a comma, and one on line {point} has a point"),
                "use one decimal mark throughout, best a point, and do not set thousands apart",
            )),
            ([None, Some(comma)], [_, false]) if separator != b';' => doubt(comma, "comma"),
            ([Some(point), None], [false, _]) if separator == b';' => doubt(point, "point"),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn each_mark_reads_only_its_own_numbers() {
        for (text, point, comma) in [
            ("1,500", Some(1500.0), Some(1.5)),
            ("-1.500", Some(-1.5), Some(-1500.0)),
            ("0,125", None, Some(0.125)),
            ("-$1,234.50", Some(-1234.5), None),
            ("1.234.567,5 €", None, Some(1_234_567.5)),
            ("12,34,567", Some(1_234_567.0), None),
            ("1\u{a0}234", Some(1234.0), Some(1234.0)),
            ("1'234.5", Some(1234.5), None),
            ("\u{2212}2,5E2", None, Some(-250.0)),
            ("12,5 %", None, Some(0.125)),
            ("-3/4", Some(-0.75), Some(-0.75)),
            ("$(1,258.00)", Some(-1258.0), None),
            ("(2,5 €)", None, Some(-2.5)),
            ("$ -", Some(0.0), Some(0.0)),
            ("-", None, None),
            ("(1)", None, None),
            ("$(-1)", None, None),
            ("1/0", None, None),
            ("1 1/2", None, None),
            ("1/2/3", None, None),
            ("12 34", None, None),
            ("31.03.2024", None, None),
            ("--1", None, None),
        ] {
            assert_eq!([Decimal::Point.read(text), Decimal::Comma.read(text)], [point, comma], "{text}");
        }
    }
}
