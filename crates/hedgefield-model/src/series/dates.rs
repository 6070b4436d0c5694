//! Dates as people write them: 2024-03-31, 31.03.2024, 3/31/24, 31 Mar 2024, 20240331, 2024-W13, 2024-03 and
//! 2024Q1, with or without a time.

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use super::options::{DateOrder, Period};

/// Why a column cannot be read as dates, with the place of the cell that shows it.
pub(crate) enum Doubt {
    /// Every cell is a date with the day first and with the month first, and this one differs.
    Ambiguous(usize),
    NoDate(usize),
}

/// The dates in a column. Unless the order of day and month is `given`, the cells must settle it.
pub(crate) fn column(cells: &[&str], given: Option<DateOrder>) -> Result<Vec<NaiveDateTime>, Doubt> {
    let read = |order| {
        let dates = cells.iter().enumerate().map(|(at, cell)| parse(cell, given.unwrap_or(order)).ok_or(at));
        dates.collect::<Result<Vec<_>, usize>>()
    };
    match rayon::join(|| read(DateOrder::DayFirst), || read(DateOrder::MonthFirst)) {
        (Ok(one), Ok(other)) => match one.iter().zip(&other).position(|(a, b)| a != b) {
            Some(at) => Err(Doubt::Ambiguous(at)),
            None => Ok(one),
        },
        (Ok(dates), _) | (_, Ok(dates)) => Ok(dates),
        (Err(one), Err(other)) => Err(Doubt::NoDate(one.max(other))),
    }
}

/// A date, with `order` for those that leave it open. Points go with the day first.
fn parse(text: &str, order: DateOrder) -> Option<NaiveDateTime> {
    let Some(colon) = text.find(':') else { return Some(day(text, order)?.into()) };
    let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let clock = text[date.len()..].trim_end_matches("UTC").trim_end_matches(['Z', ' ']);
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let time = formats.iter().find_map(|format| NaiveTime::parse_from_str(clock.trim(), format).ok())?;
    // Periods go by local time. The offset only orders the hour that is repeated when clocks go back.
    let ahead = offset.replace(':', "").parse().unwrap_or(0);
    day(date.trim_end_matches('T'), order)?
        .and_time(time)
        .checked_add_signed(TimeDelta::nanoseconds(2400 - ahead))
}

/// The runs of digits and of letters, without a weekday or an ordinal's ending.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    let runs =
        letters.chunk_by(|a, b| (a.is_numeric(), a.is_alphabetic()) == (b.is_numeric(), b.is_alphabetic()));
    let words = runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter);
    words
        .filter(|word| word.parse::<Weekday>().is_err() && !["st", "nd", "rd", "th"].contains(&&**word))
        .collect()
}

pub(super) fn month(word: &str) -> Option<u32> {
    let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
    Some(word.parse::<Month>().ok()?.number_from_month())
}

fn day(text: &str, order: DateOrder) -> Option<NaiveDate> {
    let number = |word: &str| word.parse::<u32>().ok().filter(|_| word.len() <= 2);
    let year = |word: &str| match (word.len(), word.parse::<i32>().ok()?) {
        (4, year @ 1500..2500) => Some(year),
        (2, year) => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    };
    let date =
        |y: &str, m: &str, d: &str| NaiveDate::from_ymd_opt(year(y)?, number(m).or(month(m))?, number(d)?);
    if text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return date(&text[..4], &text[4..6], &text[6..]);
    } else if text.replace(',', ".").parse::<f64>().is_ok() {
        return None;
    }
    let words = words(text);
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [y, "w" | "kw", week] | ["w" | "kw", week, y] => {
            NaiveDate::from_isoywd_opt(year(y)?, number(week)?, Weekday::Mon)
        }
        [y, "q", quarter] | ["q", quarter, y] => {
            NaiveDate::from_ymd_opt(year(y)?, (3 * number(quarter)?).checked_sub(2)?, 1)
        }
        [y, "m", m] | [y, m] if y.len() == 4 && year(y).is_some() => date(y, m, "1"),
        [m, y] if y.len() == 4 || month(m).is_some() => date(y, m, "1"),
        [m, d, y] if month(m).is_some() => date(y, m, d),
        [y, m, d] if y.len() == 4 => date(y, m, d),
        [d, m, y] if month(m).is_some() || order == DateOrder::DayFirst || text.contains('.') => {
            date(y, m, d)
        }
        [m, d, y] => date(y, m, d),
        _ => None,
    }
}

pub(super) fn is_date(text: &str) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst].iter().any(|&order| parse(text, order).is_some())
}

/// The same for all dates in one period.
pub(super) fn period(date: NaiveDateTime, period: Period) -> (i32, u32) {
    match period {
        Period::Day => (date.year(), date.ordinal()),
        Period::Week => (date.iso_week().year(), date.iso_week().week()),
        Period::Month => (date.year(), date.month()),
        Period::Quarter => (date.year(), date.quarter()),
        Period::Year => (date.year(), 0),
    }
}
