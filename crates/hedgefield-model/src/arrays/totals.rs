//! Whether a row of totals agrees with the rows above it. One that does not shows a slip, or a lost row.

use crate::table::{Cell, Cells, Fault};

/// The most that rounding the total itself is taken to explain, as a share of it.
const COARSEST: f64 = 0.05;

/// What a number seems to be rounded to.
fn last_place(number: f64) -> f64 {
    let written = format!("{:e}", number.abs());
    let (digits, power) = written.split_once('e').unwrap_or_default();
    10_f64.powi(power.parse().unwrap_or(0) - digits.len().saturating_sub("0.".len()) as i32)
}

/// Refuses a total that is neither the sum of its parts, within rounding, nor any mean of them.
/// What cannot be read as numbers is left to be explained elsewhere.
pub(super) fn check<'a>(
    table: &Cells,
    parts: impl Iterator<Item = Cell<'a>>,
    total: Cell<'a>,
) -> Result<(), Fault> {
    let numbers = table.numbers(&Vec::from_iter(parts.chain([total])), |_| String::new()).unwrap_or_default();
    let [parts @ .., given] = &numbers[..] else { return Ok(()) };
    let sum: f64 = parts.iter().sum();
    let places = parts.iter().filter(|&&part| part != 0.0).map(|&part| last_place(part));
    let rounding = 0.5 * places.reduce(f64::min).unwrap_or(0.0) * parts.len() as f64
        + (0.5 * last_place(*given)).min(COARSEST * given.abs())
        + f64::from(f32::EPSILON) * sum.abs();
    let is_mean = parts.iter().any(|part| part <= given) && parts.iter().any(|part| part >= given);
    if is_mean || (sum - given).abs() <= rounding {
        return Ok(());
    }
    let problem = format!("the total is {}, and the rows sum to {}", total.text, sum as f32);
    Err(total.fault(problem, "look for a wrong or a missing row, or remove the total"))
}
