//! A model's time in everyday words.

use hedgefield::population::Calendar;

use crate::words::brief;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// The year, the month's name and the day of an ISO date.
pub(crate) fn parts(date: &str) -> Option<(i32, &'static str, u8)> {
    let [day, month, year] = Vec::from_iter(date.rsplitn(3, '-')).try_into().ok()?;
    let month = MONTHS.get(month.parse::<usize>().ok()?.checked_sub(1)?)?;
    Some((year.parse().ok()?, month, day.parse().ok()?))
}

/// The day on which a step begins: `4 October 2027`.
pub(crate) fn day(calendar: &Calendar, step: usize) -> Option<String> {
    parts(calendar.dates.get(step)?).map(|(year, month, day)| format!("{day} {month} {year}"))
}

/// The one word for the length of a step, if there is one.
pub(crate) fn step_word(calendar: &Calendar) -> Option<&str> {
    match (calendar.unit.as_deref()?, calendar.duration) {
        (unit, 1.0) => Some(unit),
        ("hour", 24.0) => Some("day"),
        ("day", 7.0) => Some("week"),
        ("day", 14.0) | ("week", 2.0) => Some("fortnight"),
        ("month", 3.0) => Some("quarter"),
        ("month", 12.0) | ("quarter", 4.0) => Some("year"),
        _ => None,
    }
}

/// How long so many steps last: `26 weeks`, `168 days` or `24 steps`.
pub(crate) fn length(calendar: &Calendar, steps: usize) -> String {
    let (count, unit) = match (step_word(calendar), &calendar.unit) {
        (None, Some(unit)) => (steps as f64 * calendar.duration, unit.as_str()),
        (word, _) => (steps as f64, word.unwrap_or("step")),
    };
    format!("{} {unit}{}", brief(count, 6), if count == 1.0 { "" } else { "s" })
}

/// The time that the first decision is for: `today`, `this week` or `for the next 28 days`.
pub(crate) fn now(calendar: &Calendar) -> String {
    match (step_word(calendar), &calendar.unit) {
        (Some("day"), _) | (_, None) => "today".into(),
        (Some(word), _) => format!("this {word}"),
        (None, _) => format!("for the next {}", length(calendar, 1)),
    }
}

/// How often a decision is taken: `each week`, `every 28 days` or `at each step`.
pub(crate) fn each(calendar: &Calendar) -> String {
    match (step_word(calendar), &calendar.unit) {
        (Some(word), _) => format!("each {word}"),
        (_, Some(_)) => format!("every {}", length(calendar, 1)),
        _ => "at each step".into(),
    }
}

/// What follows an amount for one unit of time: ` per day`. Where that is just a step, nothing does.
pub(crate) fn per_unit(calendar: &Calendar) -> String {
    let unit = calendar.unit.as_deref().or((calendar.duration != 1.0).then_some("unit of time"));
    unit.map_or(String::new(), |unit| format!(" per {unit}"))
}

/// When a step begins, to follow a verb: `around 3 January 2028` or `after about 12 weeks`.
pub(crate) fn at(calendar: &Calendar, step: usize) -> String {
    match day(calendar, step) {
        _ if step == 0 => "at the start".into(),
        Some(day) => format!("around {day}"),
        None => format!("after about {}", length(calendar, step)),
    }
}
