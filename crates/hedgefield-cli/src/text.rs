//! Numbers and tables for people.

use comfy_table::{CellAlignment, Table, presets};
use hedgefield_report::Summary;
pub use hedgefield_report::words::{bound, digits_to, rounded};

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

/// A whole number, with its thousands set apart.
pub fn count(count: f64) -> String {
    if count < 1e15 { indicatif::HumanCount(count as u64).to_string() } else { format!("{count:.2e}") }
}

/// Labelled facts, one to a line.
pub fn facts(facts: impl IntoIterator<Item = (impl Into<String>, String)>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(facts.into_iter().map(|(label, fact)| [label.into(), fact]));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    table.trim_fmt()
}

/// A table whose first `words` columns hold words, and the others numbers.
pub fn table(header: Vec<String>, words: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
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
