//! Which columns of a table tell the time, by their headings and by their cells.

use std::collections::HashSet;
use std::hash::BuildHasher;

use chrono::Weekday;
use foldhash::fast::FixedState;

use super::dates::{self, full_year, is_date, is_monotone, month_or_quarter};
use super::{Period, count, steps};
use crate::table::{Numeral, plain_number, without_unit};

/// How many rows, spread over the table, show what a column holds.
const SAMPLE: usize = 200;

/// What a heading says that its column counts.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum TimeUnit {
    Calendar(Period),
    Hour,
    Minute,
    Date,
    /// Steps, or a time in any unit. Measurements go by such names too.
    Count,
}

const HEADINGS: [(TimeUnit, &str); 9] = [
    (TimeUnit::Calendar(Period::Year), "year yr yyyy jahr année annee año ano anno jaar år rok"),
    (TimeUnit::Calendar(Period::Quarter), "quarter qtr quartal trimestre kwartaal"),
    (TimeUnit::Calendar(Period::Month), "month mo mon mth monat mois mes mês mese maand månad måned"),
    (TimeUnit::Calendar(Period::Week), "week wk woche kw semaine semana settimana vecka uke uge"),
    (TimeUnit::Calendar(Period::Day), "day dy doy tag jour día dia giorno dag"),
    (TimeUnit::Hour, "hour hr stunde heure hora"),
    (TimeUnit::Minute, "minute"),
    (TimeUnit::Date, "date datum fecha datetime timestamp yearmonth yearweek yyyymm yyyymmdd epoch"),
    (TimeUnit::Count, "time period step timestep t zeit periode periodo"),
];

/// Words that leave a heading of time one, as in `ISO_WEEK`, `Meldejahr` and `day of year`.
const QUALIFIERS: &str = "iso epi mmwr calendar kalender melde berichts report reporting ref reference fiscal \
                          financial academic obs observation decimal unix of the number num no nr id index code name";

/// Parts of a heading that say when a row was written, and not what time it is about.
const STAMPS: [&str; 8] =
    ["updat", "modif", "publi", "release", "realtime", "download", "vintage", "datenstand"];

/// Which part of time a heading names, if any.
pub(crate) fn part(heading: &str) -> Option<TimeUnit> {
    let name = without_unit(heading);
    let qualifiers = || QUALIFIERS.split_whitespace();
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && qualifiers().all(|known| known != *word));
    let named = |word: &str| {
        let ends = qualifiers().flat_map(|known| [word.strip_prefix(known), word.strip_suffix(known)]);
        let mut stems = [word].into_iter().chain(ends.flatten().filter(|stem| stem.len() > 2));
        let known = stems
            .find_map(|stem| HEADINGS.iter().find(|(_, names)| names.split(' ').any(|name| name == stem)));
        known.map(|(part, _)| *part).or(word.ends_with("datum").then_some(TimeUnit::Date))
    };
    match Vec::from_iter(words.map(named))[..] {
        ref all if all.contains(&Some(TimeUnit::Date)) => Some(TimeUnit::Date),
        [Some(TimeUnit::Calendar(Period::Year)), Some(_)] => Some(TimeUnit::Date),
        [first] | [first, Some(_)] => first,
        _ => None,
    }
}

/// Whether some text looks like a time, even if it cannot be read as one.
fn looks_timed(cell: &str) -> bool {
    let words = dates::words(cell);
    let is_digits = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = words.iter().copied().filter(is_digits).count();
    let names_time =
        |word: &&str| dates::month(word).is_some() || matches!(part(word), Some(TimeUnit::Calendar(_)));
    let has_year = words.iter().any(|word| full_year(word).is_some_and(|year| (1800..2100).contains(&year)));
    let small = |word: &str| word.parse::<u8>().ok().filter(|_| word.len() <= 2);
    let is_short = match words[..] {
        ["W" | "KW", week] => small(week).is_some(),
        [a, b] => small(a).zip(small(b)).is_some_and(|(a, b)| (1..=12).contains(&a.min(b))),
        _ => false,
    };
    let is_number = !cell.contains('/') && Numeral::of(cell).is_some();
    let worded = has_year || is_short || numbers >= 3 || numbers > 0 && words.iter().any(names_time);
    !is_number && (words.len() <= 4 && worded || numbers >= 5 && has_year)
}

/// A column's heading and cells.
pub(crate) struct Column<'a> {
    pub heading: &'a str,
    pub cells: Vec<&'a str>,
}

impl Column<'_> {
    fn sample(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().copied().step_by(1 + self.cells.len() / SAMPLE).filter(|cell| !cell.is_empty())
    }

    fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.sample().filter(|cell| test(cell)).count() > self.sample().count()
    }

    fn numbers(&self) -> Option<Vec<f64>> {
        self.cells.iter().map(|cell| plain_number(cell)).collect()
    }

    /// Whether its heading is none, or only its place.
    fn is_bare(&self) -> bool {
        ["MM", "DD", "hh"].contains(&self.heading) || self.heading.bytes().all(|byte| byte.is_ascii_digit())
    }

    fn is_numeric(&self) -> bool {
        self.mostly(|cell| Numeral::of(cell).is_some() && !cell.contains('/'))
    }

    /// Whether its numbers go as a clock's do, and not as a measurement's: in turn, or by even steps.
    pub(super) fn ticks(&self) -> bool {
        // A temperature in whole degrees has even steps too, but comes back to its values.
        let may_repeat = self.heading != "T";
        self.numbers().is_none_or(|numbers| {
            let distinct = || steps(numbers.iter().copied()).len() + 1 == numbers.len();
            is_monotone(numbers.iter()) || is_even(&numbers) && (may_repeat || distinct())
        })
    }

    /// Whether its cells are a word and two digits, with twelve words in all, as `sty-24` is in Polish.
    fn has_foreign_months(&self) -> bool {
        let names = self.cells.iter().take(SAMPLE).map(|cell| match dates::words(cell)[..] {
            [name, year]
                if name.starts_with(char::is_alphabetic) && year.len() == 2 && year.parse::<u8>().is_ok() =>
            {
                Some(name)
            }
            _ => None,
        });
        names.collect::<Option<HashSet<_>>>().is_some_and(|names| names.len() == 12)
    }

    /// Whether it holds times, whatever its heading. Numbers must be years, or dates as programs count them.
    fn holds_times(&self, is_first: bool) -> bool {
        if !self.is_numeric() {
            return self.mostly(|cell| is_date(cell) || looks_timed(cell)) || self.has_foreign_months();
        }
        // A few cells that do not fit are refused later. They must not hide the column.
        let nearly_all = |count: usize, of: usize| 5 * count >= 4 * of;
        let dates = self.sample().filter(|cell| cell.len() >= 6 && is_date(cell)).count();
        let packed = nearly_all(dates, self.sample().count());
        let filled = self.cells.iter().filter(|cell| !cell.is_empty());
        let all = Vec::from_iter(filled.clone().filter_map(|cell| plain_number(cell)));
        // Years, a spreadsheet's days, and seconds or milliseconds since 1970.
        let kinds = [1500.0..2200.0, 2e4..6e4, 1e8..3e12].into_iter();
        let mut kinds =
            kinds.map(|kind| Vec::from_iter(all.iter().copied().filter(|number| kind.contains(number))));
        let counted = kinds.find(|numbers| nearly_all(numbers.len(), filled.clone().count()));
        let (counted, numbers) = (counted.is_some(), counted.unwrap_or(all));
        if !packed && !counted {
            return false;
        }
        let steps = steps(numbers.iter().copied());
        // In a table that is sorted by month, the years run through again and again.
        let cycles =
            |step| 3 * numbers.windows(2).filter(|two| two[1] - two[0] == step).count() > 2 * numbers.len();
        let is_label = is_first || self.is_bare() || cycles(1.0) || cycles(-1.0);
        let orderly = is_label || is_monotone(numbers.iter()) || steps.len() + 1 == numbers.len();
        packed && (orderly || self.sample().all(|cell| !cell.contains(['.', ','])))
            || counted && orderly && is_even(&numbers)
    }
}

/// Whether most steps between the different numbers are alike, as months are.
fn is_even(numbers: &[f64]) -> bool {
    let steps = steps(numbers.iter().copied());
    let least = steps.iter().copied().fold(f64::MAX, f64::min);
    let whole = numbers.iter().all(|number| number.fract() == 0.0);
    let alike = steps.iter().filter(|&&step| step < 1.2 * least).count();
    // Rounded measurements also fill a grid, but they repeat themselves unevenly.
    !steps.is_empty()
        && 4 * alike >= 3 * steps.len()
        && (whole || numbers.len().is_multiple_of(steps.len() + 1))
}

/// The places of the columns that tell the time, from the coarsest to the finest.
pub(crate) fn find(columns: &[Column]) -> Vec<usize> {
    let rows = columns.first().map_or(0, |column| column.cells.len());
    let variety = |set: &[usize]| {
        let hasher = FixedState::default();
        let key =
            |row: usize| set.iter().fold(0, |key: u64, &at| hasher.hash_one((key, columns[at].cells[row])));
        (0..rows).map(key).collect::<HashSet<_, FixedState>>().len()
    };
    let parts = Vec::from_iter(columns.iter().map(|column| part(column.heading)));
    let filled = |at: &usize| columns[*at].cells.iter().any(|cell| !cell.is_empty());
    let all = || (0..columns.len()).filter(filled);
    let parts = &parts;
    let named = |part: TimeUnit| all().filter(move |&at| parts[at] == Some(part));
    let mut timed = Vec::from_iter(all().filter(|&at| columns[at].holds_times(at == 0)));
    timed.sort_by_key(|&at| parts[at].is_none());

    // Of the sets that tell most rows apart, the first is taken.
    let mut sets = Vec::new();
    let dated = |at: &usize| columns[*at].mostly(is_date);
    let (worded, numeric): (Vec<usize>, Vec<usize>) =
        timed.iter().copied().partition(|&at| !columns[at].is_numeric());
    sets.extend(worded.iter().copied().filter(dated).map(|at| vec![at]));
    use Period::{Day, Month, Quarter, Week, Year};
    let first = |period| named(TimeUnit::Calendar(period)).next();
    let year = first(Year)
        .or(numeric.iter().copied().find(|&at| columns[at].mostly(|cell| full_year(cell).is_some())));
    for finer in [&[][..], &[Quarter], &[Month], &[Week], &[Month, Day], &[Day], &[Week, Day], &[Month, Week]]
    {
        if let Some(finer) = finer.iter().map(|&period| first(period)).collect::<Option<Vec<_>>>() {
            sets.extend(Some(Vec::from_iter(year.into_iter().chain(finer))).filter(|set| !set.is_empty()));
        }
    }
    let is_named = !sets.is_empty() || named(TimeUnit::Date).next().is_some();
    sets.extend(named(TimeUnit::Date).map(|at| vec![at]));
    // Numbers under another heading may be a measurement that happens to look like a time.
    let unnamed = numeric.iter().filter(|&&at| !is_named || at == 0 || parts[at].is_some());
    sets.extend(unnamed.chain(&worded).map(|&at| vec![at]));
    sets.retain(|set| {
        set.iter().any(|&at| {
            parts[at].is_some() || columns[at].cells.iter().any(|cell| *cell != columns[at].cells[0])
        })
    });
    let is_stamp =
        |set: &Vec<usize>| STAMPS.iter().any(|word| columns[set[0]].heading.to_lowercase().contains(word));
    if !sets.iter().all(is_stamp) {
        sets.retain(|set| !is_stamp(set));
    }
    let mut seen = HashSet::new();
    sets.retain(|set| seen.insert(set.clone()));
    let mut best = match &sets[..] {
        [only] => only.clone(),
        _ => sets.into_iter().rev().max_by_key(|set| variety(set)).unwrap_or_default(),
    };

    let is_clock = |at: &usize| columns[*at].mostly(|cell| cell.len() < 24 && dates::clock(cell).is_some());
    let months =
        all().filter(|&at| parts[at].is_none() && columns[at].mostly(|cell| dates::month(cell).is_some()));
    // With no headings, a year is followed by its month and day.
    let small = |&at: &usize| {
        columns[at].is_bare()
            && columns[at].sample().all(|cell| count(cell).is_some_and(|n| n.fract() == 0.0 && n <= 366.0))
    };
    let bare = year.into_iter().flat_map(|year| (year + 1..columns.len()).take_while(small));
    // Small numbers before it may be labels, unless they are the twelve months.
    let is_months = |&at: &usize| {
        variety(&[at]) == 12 && columns[at].sample().all(|cell| matches!(cell.parse(), Ok(1..=12)))
    };
    let bare =
        year.and_then(|year| year.checked_sub(1)).filter(small).filter(is_months).into_iter().chain(bare);
    // `t` is also a temperature, and `time` a duration.
    let alone = best.is_empty();
    let counts = named(TimeUnit::Count)
        .filter(|&at| columns[at].ticks() || alone && !columns[at].heading.eq_ignore_ascii_case("t"));
    let finer =
        months.filter(|_| !alone).chain(bare).chain(named(TimeUnit::Hour)).chain(named(TimeUnit::Minute));
    for at in finer.chain(all().filter(is_clock)).chain(counts) {
        let longer = [&best[..], &[at]].concat();
        if !best.contains(&at) && (best.is_empty() || variety(&longer) > variety(&best)) {
            best = longer;
        }
    }
    // `days` is a time only where it counts the rows.
    let is_plural = |at: &usize| columns[*at].heading.strip_suffix('s').and_then(part).is_some();
    let counts_rows =
        |&at: &usize| columns[at].numbers().is_some_and(|all| is_even(&all)) && variety(&[at]) == rows;
    if best.is_empty() {
        best.extend(all().filter(is_plural).find(counts_rows));
    }
    // Names of months, quarters or weekdays show that the rows have an order, though seldom which.
    let is_name = |cell: &str| month_or_quarter(cell).is_some() || cell.parse::<Weekday>().is_ok();
    if best.is_empty() {
        best.extend(all().find(|&at| {
            !columns[at].is_numeric() && columns[at].mostly(|cell| is_name(cell) || is_date(cell))
        }));
    }
    best
}
