//! Dates as people write them: 2024-03-31, 31.03.2024, 3/31/24, 31 Mar 2024, 20240331, 2024-W13, 2024-03,
//! 2024Q1 and 2023/24, with or without a time. A cell may have several readings, so a column is read as a whole.

use std::cmp::Ordering;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use rayon::prelude::*;

use super::{DateOrder, Doubt, Period, Why};
use crate::table::plain_number;

/// The months in English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of three letters
/// or more will do.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
];

/// Words in a date that say nothing.
const FILLERS: [&str; 10] = ["st", "nd", "rd", "th", "de", "of", "at", "年", "月", "日"];

/// The latest year of a column with no centuries is taken to be no later than this.
const LATEST_SHORT_YEAR: i32 = 2045;

/// A reading that spreads the same dates over so many times as long is the wrong one.
const SPREAD: i32 = 4;

/// The start of a stretch of time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Date {
    /// As the local clock has it, which is what periods go by.
    pub local: NaiveDateTime,
    /// The seconds by which that clock is ahead of UTC.
    pub ahead: i32,
    pub length: Period,
}

impl Date {
    pub fn new(day: NaiveDate, length: Period) -> Self {
        Self { local: day.into(), ahead: 0, length }
    }

    pub fn seconds(&self) -> f64 {
        (self.local.and_utc() - chrono::DateTime::UNIX_EPOCH).as_seconds_f64() - f64::from(self.ahead)
    }

    /// The period of some `length` that it falls in. A week falls where its Thursday does.
    pub fn period(&self, length: Period) -> (i32, u32) {
        let whole_week = self.length == Period::Week && length > Period::Week;
        let day = self.local.date() + TimeDelta::days(if whole_week { 3 } else { 0 });
        match length {
            Period::Day => (day.year(), day.ordinal()),
            Period::Week => (day.iso_week().year(), day.iso_week().week()),
            Period::Month => (day.year(), day.month()),
            Period::Quarter => (day.year(), day.quarter()),
            Period::Year => (day.year(), 0),
        }
    }

    /// The period of some `length` with this number in its year.
    pub fn numbered(year: i32, length: Period, number: u32) -> Option<Self> {
        let week = |week, day| NaiveDate::from_isoywd_opt(year, week, day);
        let day = match (length, number) {
            (Period::Day, _) => NaiveDate::from_yo_opt(year, number),
            // Other calendars have a week 0, or a week 53 where ISO has none. These fall between its weeks.
            (Period::Week, 0) => week(1, Weekday::Mon)?.pred_opt(),
            (Period::Week, 53) => week(53, Weekday::Mon).or(week(52, Weekday::Sat)),
            (Period::Week, _) => week(number, Weekday::Mon),
            (Period::Month | Period::Year, _) => NaiveDate::from_ymd_opt(year, number, 1),
            (Period::Quarter, _) => NaiveDate::from_ymd_opt(year, number.checked_mul(3)?.checked_sub(2)?, 1),
        };
        Some(Self::new(day?, length))
    }
}

/// A year as it is written.
#[derive(Clone, Copy)]
enum Year {
    Full(i32),
    Short(u32),
}

/// What a cell says by itself.
#[derive(Clone, Copy)]
enum Form {
    /// A year, and the number of a period in it.
    Numbered(Year, Period, u32),
    /// A year, a month and a day.
    Day(Year, u32, u32),
    /// A year and a number, which is a month, a week or the next year.
    Pair(i32, u32),
    /// Two numbers and a year, with whether the day may be second, and whether the year may be first.
    Triple(u32, u32, Year, bool, bool),
    /// A month's name, and two digits that are a year or a day.
    Named(u32, u32),
}

#[derive(Clone, Copy)]
struct Written {
    form: Form,
    clock: (NaiveTime, i32),
}

pub(super) fn month(word: &str) -> Option<u32> {
    let word = Some(word.trim_end_matches('.'))
        .filter(|word| word.len() >= 3 && word.starts_with(char::is_alphabetic))?;
    let word = word.to_lowercase();
    let starts = |names: &&str| names.split(' ').any(|name| name.starts_with(&word));
    MONTHS.iter().position(starts).map(|at| at as u32 + 1)
}

/// The month or the quarter that a cell names without its year, as `Jan` and `Qtr1` do.
pub(crate) fn month_or_quarter(cell: &str) -> Option<(Period, u32)> {
    let quarter = || {
        let (word, number) = cell.split_at_checked(cell.len().checked_sub(1)?)?;
        let number = number.parse().ok().filter(|number| (1..=4).contains(number))?;
        ["q", "qtr", "quarter"]
            .contains(&word.trim().to_lowercase().as_str())
            .then_some((Period::Quarter, number))
    };
    month(cell).map(|number| (Period::Month, number)).or_else(quarter)
}

pub(crate) fn full_year(word: &str) -> Option<i32> {
    word.parse().ok().filter(|year| word.len() == 4 && (1500..2500).contains(year))
}

/// A time of day, and the seconds by which it is ahead of UTC.
pub(super) fn clock(text: &str) -> Option<(NaiveTime, i32)> {
    let (clock, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let clock = clock.trim().trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches(['Z', ' ']);
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let time = formats.iter().find_map(|format| NaiveTime::parse_from_str(clock, format).ok())?;
    let digits = offset.replace(':', "");
    let ahead = i32::from(if digits.is_empty() { 0 } else { digits.parse::<i16>().ok()? });
    Some((time, if digits.len() <= 3 { 3600 * ahead } else { 3600 * (ahead / 100) + 60 * (ahead % 100) }))
}

/// The runs of digits and of letters, without a weekday or a filler.
pub(super) fn words(text: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let digits = rest.starts_with(char::is_numeric);
        let end = rest.find(|letter: char| !letter.is_alphanumeric() || letter.is_numeric() != digits);
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        if digits || word.parse::<Weekday>().is_err() && !FILLERS.contains(&word) {
            words.push(word);
        }
    }
    words
}

fn written(text: &str) -> Option<Written> {
    let text = Some(text).filter(|text| text.len() < 64 && text.contains(|c: char| c.is_ascii_digit()))?;
    // Programs write long tables in the ISO forms, which are quicker to read as such.
    if text.get(..4).and_then(full_year).is_some()
        && let Ok((day, time)) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d")
        && let Some(time) = if time.is_empty() {
            Some(NaiveTime::MIN)
        } else {
            time.strip_prefix([' ', 'T']).filter(|time| time.contains(':')).and_then(|time| time.parse().ok())
        }
    {
        return Some(Written {
            form: Form::Day(Year::Full(day.year()), day.month(), day.day()),
            clock: (time, 0),
        });
    }
    let Some(colon) = text.find(':') else {
        return Some(Written { form: form(text)?, clock: (NaiveTime::MIN, 0) });
    };
    let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some(Written { clock: clock(&text[date.len()..])?, form: form(date.trim_end_matches(['T', ' ']))? })
}

fn form(text: &str) -> Option<Form> {
    let text = text.to_lowercase();
    let number = |word: &str| word.parse::<u32>().ok().filter(|_| word.len() <= 2);
    let year = |word: &str| {
        full_year(word).map(Year::Full).or(number(word).filter(|_| word.len() == 2).map(Year::Short))
    };
    let numbered = |y, length, n| Some(Form::Numbered(year(y)?, length, n));
    let is_number = plain_number(&text).is_some();
    let mut words = words(&text);
    if let ([all], true) = (&words[..], text.bytes().all(|byte| byte.is_ascii_digit())) {
        let year_first = all.get(..4).and_then(full_year).is_some();
        words = match all.len() {
            6 if year_first => vec![&all[..4], &all[4..]],
            8 if year_first && all[4..6] <= *"12" => vec![&all[..4], &all[4..6], &all[6..]],
            8 => vec![&all[..2], &all[2..4], &all[4..]],
            _ => words,
        };
    } else if is_number
        && !matches!(words[..], [m, y] if !text.starts_with('-') && number(m).is_some() && full_year(y) > Some(1900))
    {
        return None;
    }
    match words[..] {
        [y] => full_year(y).map(|year| Form::Numbered(Year::Full(year), Period::Year, 1)),
        [y, mark, n] | [mark, n, y] | [n, mark, y]
            if let Some(length) = marked(mark)
                && year(y).is_some()
                && n.len() <= 2 =>
        {
            let half = matches!(mark, "h" | "s");
            numbered(y, length, if half { (2 * number(n)?).checked_sub(1)? } else { number(n)? })
        }
        [y, next] if full_year(next).is_some() && full_year(y).map(|year| year + 1) == full_year(next) => {
            numbered(y, Period::Year, 1)
        }
        [y, m] | [m, y] if let Some(m) = month(m) => match full_year(y) {
            Some(_) => numbered(y, Period::Month, m),
            None => Some(Form::Named(m, number(y)?)),
        },
        [y, n] | [n, y] if let Some(year) = full_year(y) => Some(Form::Pair(year, number(n)?)),
        [m, d, y] if let Some(m) = month(m) => Some(Form::Day(year(y)?, m, number(d)?)),
        [y, m, d] if y.len() == 4 => Some(Form::Day(year(y)?, number(m).or_else(|| month(m))?, number(d)?)),
        [a, b, y] => {
            // Points, and a month's name in the middle, never go with the month first.
            let (named, year_may_lead) = (month(b), a.len() == 2 && y.len() == 2);
            let day_may_follow = named.is_none() && !text.contains('.');
            Some(Form::Triple(number(a)?, named.or(number(b))?, year(y)?, day_may_follow, year_may_lead))
        }
        _ => None,
    }
}

/// The period that a word in a date stands for. A half-year is read as its first quarter.
fn marked(word: &str) -> Option<Period> {
    match word {
        "w" | "kw" | "wk" | "week" | "woche" => Some(Period::Week),
        "m" | "mm" => Some(Period::Month),
        "q" | "t" | "k" | "qtr" | "quarter" | "quartal" | "h" | "s" => Some(Period::Quarter),
        _ => None,
    }
}

/// One way to read what the cells leave open.
#[derive(Clone, Copy)]
struct Reading {
    order: DateOrder,
    pair: Period,
    /// The first of the hundred years that two digits stand for.
    century_start: i32,
}

impl Reading {
    fn year(self, form: Form) -> Year {
        match form {
            Form::Triple(year, ..) if self.order == DateOrder::YearFirst => Year::Short(year),
            Form::Numbered(year, ..) | Form::Day(year, ..) | Form::Triple(_, _, year, ..) => year,
            Form::Pair(year, _) => Year::Full(year),
            Form::Named(_, year) => Year::Short(year),
        }
    }

    fn date(self, Written { form, clock: (time, ahead) }: Written) -> Option<Date> {
        let year = match self.year(form) {
            Year::Full(year) => year,
            Year::Short(year) => self.century_start + (year as i32 - self.century_start).rem_euclid(100),
        };
        let day = |month, day| Some(Date::new(NaiveDate::from_ymd_opt(year, month, day)?, Period::Day));
        let date = match (form, self.order) {
            (Form::Numbered(_, length, number), _) => Date::numbered(year, length, number),
            (Form::Named(month, _), _) => Date::numbered(year, Period::Month, month),
            (Form::Pair(_, next), _) if self.pair == Period::Year => {
                Date::numbered(year, Period::Year, 1).filter(|_| (year + 1) % 100 == next as i32)
            }
            (Form::Pair(_, number), _) => Date::numbered(year, self.pair, number),
            (Form::Triple(_, m, Year::Short(d), _, true), DateOrder::YearFirst) => day(m, d),
            (Form::Triple(..), DateOrder::YearFirst) => None,
            (Form::Triple(m, d, _, true, _), DateOrder::MonthFirst) => day(m, d),
            (Form::Day(_, m, d) | Form::Triple(d, m, ..), _) => day(m, d),
        }?;
        Some(Date { local: date.local.date().and_time(time), ahead, ..date })
    }

    /// The dates of a column. Years with no century make one run, which starts after their widest gap.
    fn column(self, cells: &[Written]) -> Result<Vec<Date>, Doubt> {
        let mut seen = [false; 100];
        for cell in cells {
            if let Year::Short(year) = self.year(cell.form) {
                seen[year as usize] = true;
            }
        }
        let years = Vec::from_iter((0..100).filter(|&year| seen[year as usize]));
        let gaps = years.iter().zip(years.iter().cycle().skip(1));
        let gaps =
            Vec::from_iter(gaps.map(|(&last, &next): (&i32, _)| ((next - last - 1).rem_euclid(100), last)));
        let (widest, last) = gaps.iter().copied().max().unwrap_or_default();
        let latest = LATEST_SHORT_YEAR - (LATEST_SHORT_YEAR - last).rem_euclid(100);
        let reading = Self { century_start: latest - 99, ..self };
        let date = |(row, &cell)| reading.date(cell).ok_or(Doubt::new(row, Why::Unread));
        let dates = cells.iter().enumerate().map(date).collect::<Result<_, _>>()?;
        if gaps.iter().filter(|gap| gap.0 == widest).count() > 1 {
            return Err(Doubt::new(0, Why::Century));
        }
        Ok(dates)
    }
}

/// Whether a cell is a date under some reading. A year alone counts.
pub(crate) fn is_date(text: &str) -> bool {
    let readings = [
        (DateOrder::DayFirst, Period::Week),
        (DateOrder::MonthFirst, Period::Year),
        (DateOrder::YearFirst, Period::Month),
    ];
    let reads = |cell, (order, pair)| Reading { order, pair, century_start: 2000 }.date(cell).is_some();
    written(text).is_some_and(|cell| readings.into_iter().any(|reading| reads(cell, reading)))
}

/// Whether the items never turn back.
pub(crate) fn is_monotone<T: PartialOrd>(items: impl Iterator<Item = T> + Clone) -> bool {
    let steps = items.clone().zip(items.skip(1)).map(|(a, b)| a.partial_cmp(&b));
    [Ordering::Less, Ordering::Greater].into_iter().any(|way| steps.clone().all(|step| step != Some(way)))
}

fn in_turn(dates: &[Date]) -> bool {
    is_monotone(dates.iter().map(|date| date.local))
}

/// Whether one reading of a column leaves no doubt that another is wrong.
fn rules_out(one: &[Date], other: &[Date]) -> bool {
    let span = |dates: &[Date]| {
        let times = dates.iter().map(|date| date.local);
        times.clone().max().unwrap_or_default() - times.min().unwrap_or_default()
    };
    match (in_turn(one), in_turn(other)) {
        (true, false) => span(one) <= span(other) * SPREAD,
        (false, true) => false,
        _ => span(one) * SPREAD < span(other),
    }
}

/// The dates in a column, whose heading may say that it holds `weeks`. What the cells leave open, and the
/// `given` order does not settle, is a doubt.
pub(super) fn column(cells: &[&str], weeks: bool, given: Option<DateOrder>) -> Result<Vec<Date>, Doubt> {
    // Counts and labels show at once, and need not all be tried.
    if cells.first().is_some_and(|cell| written(cell).is_none()) {
        return Err(Doubt::new(0, Why::Unread));
    }
    let parsed: Vec<_> = cells.par_iter().with_min_len(1 << 12).map(|cell| written(cell)).collect();
    let cells = parsed.into_iter().enumerate().map(|(row, cell)| cell.ok_or(Doubt::new(row, Why::Unread)));
    let cells = cells.collect::<Result<Vec<_>, _>>()?;
    let pair = paired(&cells, weeks);
    let read = |order| Reading { order, pair, century_start: 0 }.column(&cells);
    let dates = if cells.iter().any(|cell| matches!(cell.form, Form::Triple(..))) {
        given.map_or_else(|| settle(read), read)?
    } else {
        read(DateOrder::DayFirst)?
    };
    // `Jan-12` may be a day. Days would leave holes in the run of months, and would not be in turn.
    let is_day = |cell: &Written| matches!(cell.form, Form::Named(_, 1..=31));
    if cells.iter().all(is_day) && !in_turn(&dates) {
        let months = dates.iter().map(|date| f64::from(12 * date.local.year() + date.local.month() as i32));
        if super::steps(months).windows(2).any(|steps| steps[0] != steps[1]) {
            return Err(Doubt::new(0, Why::NoYear));
        }
    }
    Ok(dates)
}

/// What the number beside a year counts, by the whole column. A stray 13 among months does not make weeks.
fn paired(cells: &[Written], weeks: bool) -> Period {
    let pairs = cells.iter().filter_map(|cell| match cell.form {
        Form::Pair(year, number) => Some((year, number)),
        _ => None,
    });
    if pairs.clone().count() > 1 && pairs.clone().all(|(year, next)| (year + 1) % 100 == next as i32) {
        Period::Year
    } else if weeks || pairs.filter(|&(_, number)| number > 13).count() > 1 {
        Period::Week
    } else {
        Period::Month
    }
}

/// The one order of day, month and year that a column allows.
fn settle(read: impl Fn(DateOrder) -> Result<Vec<Date>, Doubt>) -> Result<Vec<Date>, Doubt> {
    let (mut readings, mut furthest) = (Vec::new(), Doubt::new(0, Why::Unread));
    for order in [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst] {
        match read(order) {
            Ok(dates) if readings.iter().all(|(_, known)| *known != dates) => readings.push((order, dates)),
            Err(doubt) if doubt.row >= furthest.row => furthest = doubt,
            _ => {}
        }
    }
    if let [usual @ .., (DateOrder::YearFirst, rare)] = &readings[..] {
        let both_in_turn = |dates| in_turn(dates) && in_turn(rare) && !rules_out(rare, dates);
        if usual.iter().all(|(_, dates)| rules_out(rare, dates)) {
            readings.drain(..readings.len() - 1);
        } else if usual.iter().any(|(_, dates)| rules_out(dates, rare) || both_in_turn(dates)) {
            readings.pop();
        }
    }
    if let [(_, one), (_, other), ..] = &readings[..] {
        let row = one.iter().zip(other).position(|(a, b)| a != b).unwrap_or_default();
        return Err(Doubt::new(row, Why::Order(readings.iter().map(|reading| reading.0).collect())));
    }
    readings.pop().map(|(_, dates)| dates).ok_or(furthest)
}
