//! The dates of a model's steps.

use chrono::{Days, Months, NaiveDate};
use hedgefield::population::Calendar;

use crate::diagnostic::{Problem, Result, suggest};
use crate::shapes::Either;
use crate::spec::Spec;

/// The units that dates can be counted in, each in months and days.
const UNITS: [(&str, f64, f64); 6] = [
    ("hour", 0.0, 1.0 / 24.0),
    ("day", 0.0, 1.0),
    ("week", 0.0, 7.0),
    ("month", 1.0, 0.0),
    ("quarter", 3.0, 0.0),
    ("year", 12.0, 0.0),
];

pub(crate) const DAYS_IN_A_MONTH: f64 = 365.25 / 12.0;

/// A model with no horizon has dates for so many steps, which is more than any figure shows.
const ENDLESS_STEPS: u64 = 1000;

/// Rounding must not put a whole day or month just before itself.
const SLACK: f64 = 1e-9;

fn known(word: &str) -> Option<&'static (&'static str, f64, f64)> {
    UNITS.iter().find(|(unit, ..)| *unit == word.strip_suffix('s').unwrap_or(word))
}

/// The mean length of a unit of time.
pub(crate) fn days_in(unit: &str) -> Option<f64> {
    known(&unit.trim().to_lowercase()).map(|(_, months, days)| months * DAYS_IN_A_MONTH + days)
}

pub(crate) fn read(spec: &Spec) -> Result<Calendar> {
    let mut calendar = Calendar { duration: spec.duration.unwrap_or(1.0), ..Calendar::default() };
    let Some(written) = &spec.calendar else { return Ok(calendar) };
    let word = written.unit.trim().to_lowercase();
    let known = known(&word);
    calendar.unit = Some(known.map_or(written.unit.trim(), |known| known.0).into());
    let text = match &written.start {
        None => return Ok(calendar),
        Some(Either::Plain(text)) => text.clone(),
        Some(Either::Table(date)) => date.to_string(),
    };
    let start: NaiveDate = text.trim().parse().map_err(|_| {
        Problem::new(
            "calendar.start",
            format!("`{text}` is not a date"),
            "write it as 2026-10-05: year, month, day",
        )
    })?;
    let &(_, months, days) = known.ok_or_else(|| {
        let problem = format!("dates cannot be counted in `{}`", written.unit);
        Problem::new("calendar.unit", problem, suggest(&word, UNITS.map(|(unit, ..)| unit)))
    })?;
    let date = |step: u64| {
        let time = step as f64 * calendar.duration;
        let months = time * months + SLACK;
        let days = time * days + months.fract() * DAYS_IN_A_MONTH;
        let date =
            start.checked_add_months(Months::new(months as u32))?.checked_add_days(Days::new(days as u64))?;
        Some(date.to_string())
    };
    let dates: Option<_> = (0..=spec.horizon.unwrap_or(ENDLESS_STEPS)).map(date).collect();
    let hint = "check `calendar.unit`, `duration` and `horizon`";
    calendar.dates =
        dates.ok_or_else(|| Problem::new("calendar.start", "the last step has no date", hint))?;
    Ok(calendar)
}
