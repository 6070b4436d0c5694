//! Numbers as spreadsheets write them. A comma is a decimal mark unless the file leaves that in doubt.

use super::Fault;

/// The first line with each kind of mark in a number.
#[derive(Default)]
pub(super) struct Marks {
    point: Option<u64>,
    comma: Option<u64>,
    /// Whether some comma cannot be setting thousands apart.
    sure: bool,
}

impl Marks {
    #[inline(always)]
    pub fn parse(&mut self, text: &str, line: u64) -> Option<f64> {
        if self.point.is_none() && text.contains('.') {
            self.point = Some(line);
        }
        text.parse().ok().or_else(|| self.parse_dressed(text, line))
    }

    #[inline(never)]
    fn parse_dressed(&mut self, text: &str, line: u64) -> Option<f64> {
        let (text, unit) = text.strip_suffix('%').map_or((text, 1.0), |text| (text.trim_end(), 100.0));
        let text = text.replace('\u{2212}', "-");
        if let Some((whole, part)) = text.trim_start_matches(['-', '+']).split_once(',') {
            self.comma.get_or_insert(line);
            self.sure |= part.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
        }
        text.replace(',', ".").parse().ok().map(|number: f64| number / unit)
    }

    /// Adds the marks of later lines.
    pub fn merge(&mut self, later: Self) {
        *self = Self {
            point: self.point.or(later.point),
            comma: self.comma.or(later.comma),
            sure: self.sure || later.sure,
        };
    }

    /// Refuses a file in which a mark may set thousands apart. Semicolons go with decimal commas.
    pub fn check(&self, separator: u8) -> Result<(), Fault> {
        let mend = "use one decimal mark throughout, best a point, and do not group digits";
        match (self.comma, self.point) {
            (Some(comma), Some(point)) => Err(Fault::new(
                comma,
                format!("a number has a comma, and one on line {point} has a point"),
                mend,
            )),
            (Some(comma), None) if !self.sure && separator != b';' => {
                Err(Fault::new(comma, "the comma in a number may mark decimals or thousands", mend))
            }
            _ => Ok(()),
        }
    }
}
