//! Numbers and tables for people.

use comfy_table::{CellAlignment, Table, presets};
use hedgefield_report::Summary;
pub use hedgefield_report::words::{bound, digits_to, rounded};

/// A label, and what it labels.
pub type Fact = (&'static str, String);

/// With more rows than this, a text gives only the first, or a summary.
pub const MAX_ROWS: usize = 40;

/// Nothing larger is shown as 0, however loose its error bound.
const NOISE: f64 = 1e-9;

/// A reward or a cost.
pub fn value(value: f64) -> String {
    rounded(value, 7)
}

/// A value known to within `bound`. Rounding noise around 0 reads as 0, and a large value keeps up to five
/// decimals where the bound supports them.
pub fn value_within(known: f64, bound: f64) -> String {
    let known = if known.abs() <= bound.min(NOISE) { 0.0 } else { known };
    rounded(known, if known.abs() < 1e12 { digits_to(known, bound.max(1e-5)).max(7) } else { 7 })
}

/// The mean of some runs' values, with its standard error if there are several.
pub fn mean(values: &Summary) -> String {
    let error = values.standard_error().map(|error| format!(" (mean; standard error {})", rounded(error, 2)));
    value(values.mean()) + &error.unwrap_or_default()
}

/// A simulated value, to the digits that its standard error supports.
pub fn estimate(value: f64, error: f64) -> String {
    beside_error(value, error, |value, error| format!("{value} (standard error {error})"))
}

/// An [`estimate`] for a table's cell.
pub fn plus_or_minus(value: f64, error: f64) -> String {
    beside_error(value, error, |value, error| format!("{value} ± {error}"))
}

fn beside_error(value: f64, error: f64, join: fn(String, String) -> String) -> String {
    let digits = digits_to(value, error) + 1;
    // Such an error is only rounding.
    if error == 0.0 || digits > 14 || (digits > 9 && error < NOISE) {
        return value_within(value, error);
    }
    join(rounded(value, digits.max(2)), rounded(error, 2))
}

/// So many of so many, with the share.
pub fn share(part: usize, whole: u64) -> String {
    let [part, whole] = [part as f64, whole as f64];
    format!("{} of {} ({}%)", count(part), count(whole), rounded(100.0 * part / whole, 3))
}

/// A population as `--at` takes it.
pub fn population(states: &[String], shares: &[f64]) -> String {
    let named = states.iter().zip(shares).map(|(name, &share)| format!("{name}={}", share as f32));
    named.collect::<Vec<_>>().join(",")
}

/// A whole number, with its thousands set apart.
pub fn count(count: f64) -> String {
    if count < 1e15 { indicatif::HumanCount(count as u64).to_string() } else { format!("{count:.2e}") }
}

/// Both ends, rounded outwards to the digits that tell them apart.
pub fn interval([low, high]: [f64; 2]) -> String {
    let size = low.abs().max(high.abs());
    let decimals = 1.0 - (high - low).max(1e-9 * size).log10().floor();
    if !(-9.0..=14.0).contains(&decimals) {
        return format!("{low:e} to {high:e}");
    }
    let (unit, decimals) = (10f64.powf(decimals), decimals.max(0.0) as usize);
    format!("{:.decimals$} to {:.decimals$}", (low * unit).floor() / unit, (high * unit).ceil() / unit + 0.0)
}

/// Labelled facts, one to a line.
pub fn facts(facts: impl IntoIterator<Item = (impl Into<String>, String)>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(facts.into_iter().map(|(label, fact)| [label.into(), fact]));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    table.trim_fmt()
}

/// A table whose first `words` columns hold words, and the others numbers.
pub fn table(
    header: impl IntoIterator<Item = impl ToString>,
    words: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(Vec::from_iter(header.into_iter().map(|name| name.to_string())))
        .add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if index < words { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn bounds_round_up() {
        let shown = [0.0, 1.21e-7, 1.29e-7, 9.94e-7, 2e-3].map(super::bound);
        assert_eq!(shown, ["0", "1.3e-7", "1.3e-7", "1.0e-6", "2.0e-3"]);
    }
}
