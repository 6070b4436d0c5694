//! A log's rows in the order of time, and which of them follow each other.

use std::collections::{HashMap, HashSet};

use hedgefield::history::LogRow;

use crate::sheet::Fault;

/// A gap longer than this many usual ones hides a step. Months differ by less.
const LONGEST_GAP: f64 = 1.5;

/// A row, with its cells in the columns of episode and time if there are such.
pub(super) struct Stamped {
    pub episode: Option<String>,
    pub time: Option<String>,
    pub row: LogRow,
}

/// Episodes come as they first appear. Times that cannot be read leave the file's order, unless the order
/// is `needed`.
pub(super) fn in_time(rows: Vec<Stamped>, needed: bool) -> Result<Vec<LogRow>, Fault> {
    let times: Option<Vec<f64>> = rows.iter().map(|row| moment(row.time.as_deref()?)).collect();
    let unread =
        rows.iter().find_map(|row| Some((row.row.line, row.time.as_ref().filter(|t| moment(t).is_none())?)));
    if let Some((line, text)) = unread.filter(|_| needed) {
        let mend = "write it as a number or like 2024-03-31, or remove the column if the rows are in order";
        return Err(Fault::new(line, format!("`{text:.60}` is not clearly a step or a date"), mend));
    }
    let mut episodes = episodes(&rows);
    if let Some(times) = times.as_ref().filter(|_| rows[0].episode.is_none()) {
        // With no episodes named, a count that starts again starts another.
        let mut seen = HashSet::new();
        if !times.iter().all(|time| seen.insert(time.to_bits())) {
            (1..rows.len())
                .for_each(|at| episodes[at] = episodes[at - 1] + usize::from(times[at] <= times[at - 1]));
        }
    }
    let time = |at: usize| times.as_ref().map_or(0.0, |times| times[at]);
    let mut rows: Vec<_> =
        rows.into_iter().enumerate().map(|(at, row)| (episodes[at], time(at), row.row)).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let within = || rows.windows(2).filter(|two| two[0].0 == two[1].0);
    if let Some(two) = within().find(|two| times.is_some() && two[0].1 == two[1].1) {
        let problem = format!("the episode already has this step, on line {}", two[0].2.line);
        return Err(Fault::new(two[1].2.line, problem, "remove one of the rows, or give it another episode"));
    }
    let mut gaps: Vec<f64> = within().map(|two| two[1].1 - two[0].1).collect();
    gaps.sort_by(f64::total_cmp);
    let longest = LONGEST_GAP * gaps.get(gaps.len().saturating_sub(1) / 2).unwrap_or(&0.0);
    for at in 1..rows.len() {
        rows[at].2.follows = rows[at].0 == rows[at - 1].0 && rows[at].1 - rows[at - 1].1 <= longest;
    }
    Ok(rows.into_iter().map(|(.., row)| row).collect())
}

/// Each row's episode by number. A blank cell carries on the episode above, as a merged cell does.
fn episodes(rows: &[Stamped]) -> Vec<usize> {
    let (mut numbers, mut name) = (HashMap::new(), "");
    let mut episodes = Vec::new();
    for row in rows {
        name = row.episode.as_deref().filter(|name| !name.is_empty()).unwrap_or(name);
        let next = numbers.len();
        episodes.push(*numbers.entry(name).or_insert(next));
    }
    episodes
}

/// A number, or a date that starts with its year, in days. A time of day counts too.
fn moment(text: &str) -> Option<f64> {
    if let Ok(number) = text.parse::<f64>() {
        return number.is_finite().then_some(number + 0.0);
    }
    let parts =
        text.trim_end_matches('Z').split(['-', '/', '.', ' ', 'T', ':']).map(|part| part.parse().ok());
    let parts: Vec<u32> = parts.collect::<Option<_>>()?;
    let [year @ 1000..=9999, month @ 1..=12, ref rest @ ..] = parts[..] else { return None };
    // With years that start in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    let units = [1.0, 24.0, 1440.0, 86400.0];
    Some(f64::from(days) + rest.iter().zip(units).map(|(&part, unit)| f64::from(part) / unit).sum::<f64>())
}
