//! An axis's range and labels. Places along it are counted in ticks, so that every scale of value, and a
//! logarithmic axis, is drawn alike.

use crate::dates;
use crate::words::grouped;

/// Spans below this share of the values are rounding noise, and are drawn flat.
const FLAT: f64 = 1e-9;

/// The most gaps between the ticks of an axis of dates, whose labels are wide.
const DATE_GAPS: f64 = 5.0;

/// A name on an axis is cut to so many characters.
const NAME_WIDTH: usize = 16;

#[derive(Clone)]
pub(super) struct Axis {
    pub label: String,
    /// The two ends, as places.
    pub ends: (f64, f64),
    scale: Scale,
}

#[derive(Clone)]
enum Scale {
    /// A tick every `digit` × 10^`power`, counted from tick number `first`, of the value's `root`-th root.
    Even { digit: f64, power: i32, first: f64, root: i32 },
    /// A tick every so many decades.
    Log { decades: f64 },
    /// A tick every so many steps, with its date.
    Dates { steps: f64, ticks: Vec<String> },
    /// A tick at each whole number, with its name.
    Names(Vec<String>),
}

impl Axis {
    /// A linear axis that holds `values`.
    pub fn linear(label: String, values: &[f64]) -> Self {
        Self::even(label, range(values.iter().copied()), 1)
    }

    /// A linear axis that ends exactly at the least and the greatest of `values`.
    pub fn tight(label: String, values: &[f64]) -> Self {
        let (axis, (low, high)) = (Self::linear(label, values), range(values.iter().copied()));
        Self { ends: (axis.place(low), axis.place(high)), ..axis }
    }

    /// A linear axis for a count, whose ticks are whole numbers.
    pub fn counting(label: String, values: &[f64]) -> Self {
        match range(values.iter().copied()) {
            (0.0, high @ ..7.0) => Self::spanning(
                label,
                Scale::Even { digit: 1.0, power: 0, first: 0.0, root: 1 },
                0.0,
                high.max(1.0),
            ),
            _ => Self::linear(label, values),
        }
    }

    /// An axis with a row for each name, which lies at its place in the list.
    pub fn named(label: String, names: Vec<String>) -> Self {
        let cut = |name: String| match name.chars().count() > NAME_WIDTH {
            true => name.chars().take(NAME_WIDTH - 1).chain(['…']).collect(),
            false => name,
        };
        Self {
            label,
            ends: (-0.5, names.len() as f64 - 0.5),
            scale: Scale::Names(names.into_iter().map(cut).collect()),
        }
    }

    /// The number of its rows, if it has any.
    pub fn rows(&self) -> Option<usize> {
        if let Scale::Names(names) = &self.scale { Some(names.len()) } else { None }
    }

    /// The most characters in a tick's label.
    pub fn widest_tick(&self) -> usize {
        let places = self.ends.0.ceil() as i64..=self.ends.1.floor() as i64;
        places.take(100).map(|place| self.tick(place as f64).chars().count()).max().unwrap_or(0)
    }

    /// A square-root axis that holds `values`, which are not negative. It spreads out the small ones.
    pub fn square_root(label: String, values: &[f64]) -> Self {
        Self::even(label, range(values.iter().map(|value| value.sqrt())), 2)
    }

    /// An axis that holds some steps, counted from the first of these ISO dates.
    pub fn dated(dates: &[String], steps: &[f64]) -> Self {
        let last = range(steps.iter().copied()).1.max(1.0);
        let rough = (last / DATE_GAPS).ceil();
        // These divide a week and a year, so that ticks keep to the same day or month.
        let usual = [1.0, 2.0, 3.0, 4.0, 6.0, 7.0, 12.0, 14.0, 24.0].into_iter().find(|&own| own >= rough);
        let stride = usual.unwrap_or(rough);
        let parts = |date: &String| dates::parts(date).map(|(year, month, day)| (year, &month[..3], day));
        let shown = &dates[..dates.len().min(last as usize + 1)];
        let year = |date: Option<&String>| date.and_then(parts).map_or(0, |(year, ..)| year);
        let (from, to) = (year(shown.first()), year(shown.last()));
        let tick = |date| match parts(date) {
            Some((year, month, _)) if to - from > 1 => format!("{month} {year}"),
            Some((_, month, day)) => format!("{day} {month}"),
            None => String::new(),
        };
        let ticks = shown.iter().step_by(stride as usize).map(tick).collect();
        let label = if from == to { format!("Date, {from}") } else { format!("Date, {from} to {to}") };
        Self::spanning(label, Scale::Dates { steps: stride, ticks }, 0.0, last)
    }

    fn even(label: String, (mut low, mut high): (f64, f64), root: i32) -> Self {
        let size = low.abs().max(high.abs());
        if high - low <= FLAT * size {
            let margin = if size > 0.0 { 0.1 * size } else { 1.0 };
            (low, high) = (if low == 0.0 { 0.0 } else { low - margin }, high + margin);
        }
        let rough = (high - low) / 7.0;
        let power = rough.log10().floor() as i32;
        let (digit, power) = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|digit| digit * 10f64.powi(power) >= rough)
            .map_or((1.0, power + 1), |digit| (digit, power));
        let first = (low / (digit * 10f64.powi(power))).floor();
        Self::spanning(label, Scale::Even { digit, power, first, root }, low.powi(root), high.powi(root))
    }

    /// A logarithmic axis that holds `values`, which are above 0, and at least a decade.
    pub fn log(label: String, values: &[f64]) -> Self {
        let (mut low, mut high) = range(values.iter().map(|value| value.log10()));
        let missing = (1.0 - (high - low)).max(0.0) / 2.0;
        (low, high) = (low - missing, high + missing);
        let decades = ((high - low) / 9.0).ceil();
        Self::spanning(label, Scale::Log { decades }, 10f64.powf(low), 10f64.powf(high))
    }

    fn spanning(label: String, scale: Scale, low: f64, high: f64) -> Self {
        let mut axis = Self { label, ends: (0.0, 0.0), scale };
        let (low, high) = (axis.place(low), axis.place(high));
        let margin = 0.035 * (high - low);
        axis.ends = (low - margin, high + margin);
        axis
    }

    /// Where a value lies. Ticks are at the whole numbers.
    pub fn place(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Even { digit, power, first, root } => {
                value.powf(1.0 / f64::from(root)) / (digit * 10f64.powi(power)) - first
            }
            Scale::Log { decades } => value.log10() / decades,
            Scale::Dates { steps, .. } => value / steps,
            Scale::Names(_) => value,
        }
    }

    /// The label of the tick at a place.
    pub fn tick(&self, place: f64) -> String {
        match self.scale {
            Scale::Even { digit, power, first, root } => {
                decimal(((place.round() + first) * digit).powi(root), power * root)
            }
            Scale::Log { .. } if self.is_short() => decimal(1.0, place.round() as i32),
            Scale::Log { decades } => power_of_ten((place.round() * decades) as i32),
            Scale::Dates { ref ticks, .. } | Scale::Names(ref ticks) => {
                ticks.get(place.round() as usize).cloned().unwrap_or_default()
            }
        }
    }

    /// Whether this is a logarithmic axis with too few powers of ten to be read by them alone.
    fn is_short(&self) -> bool {
        matches!(self.scale, Scale::Log { decades: 1.0 }) && self.ends.1 - self.ends.0 < 2.5
    }

    /// The small ticks, at 2 to 9 times each power of ten: each one's place, and on a short axis some labels.
    pub fn minor_ticks(&self) -> Vec<(f64, Option<String>)> {
        let Scale::Log { decades: 1.0 } = self.scale else { return Vec::new() };
        let (low, high) = self.ends;
        let tick = |power: i32, digit: i32| {
            let label = (self.is_short() && matches!(digit, 2 | 5)).then(|| decimal(digit.into(), power));
            (f64::from(power) + f64::from(digit).log10(), label)
        };
        (low.floor() as i32..=high as i32)
            .flat_map(|power| (2..10).map(move |digit| tick(power, digit)))
            .filter(|(place, _)| (low..high).contains(place))
            .collect()
    }
}

/// The whole number `units` times 10^`power`, as a label.
fn decimal(units: f64, power: i32) -> String {
    let text = if units == 0.0 {
        "0".into()
    } else if (0..5).contains(&power) {
        grouped(units * 10f64.powi(power), f64::DIGITS as usize)
    } else if (-6..0).contains(&power) {
        format!("{:.*}", -power as usize, units * 10f64.powi(power))
    } else {
        format!("{units}×{}", power_of_ten(power))
    };
    text.replace('-', "−")
}

/// The least and greatest finite values, or zeros.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let pairs = values.filter(|value| value.is_finite()).map(|value| (value, value));
    pairs.reduce(|(low, high), (value, _)| (low.min(value), high.max(value))).unwrap_or_default()
}

fn power_of_ten(power: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |sign: char| sign.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    format!("10{}", power.to_string().chars().map(raise).collect::<String>())
}
