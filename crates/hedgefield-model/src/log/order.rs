//! A log's rows in the order of time, and which of them follow each other.

use std::collections::{HashMap, HashSet};

use hedgefield::history::LogRow;

use crate::series::dates::{self, Doubt};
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
    let cells: Option<Vec<&str>> = rows.iter().map(|row| row.time.as_deref()).collect();
    let times = match cells.as_deref().map(|cells| moments(cells).map_err(|at| (at, cells[at]))) {
        Some(Err((at, text))) if needed => {
            let problem = format!("`{text:.60}` is not clearly a step or a date");
            let mend =
                "write it as a number or like 2024-03-31, or remove the column if the rows are in order";
            return Err(Fault::new(rows[at].row.line, problem, mend));
        }
        times => times.and_then(Result::ok),
    };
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

/// A column of numbers, or of dates as seconds from the first; or else the place of a cell in doubt.
fn moments(cells: &[&str]) -> Result<Vec<f64>, usize> {
    let number = |(at, cell): (usize, &&str)| {
        cell.parse().ok().filter(|number: &f64| number.is_finite()).map(|number| number + 0.0).ok_or(at)
    };
    match dates::column(cells, None) {
        Ok(dates) => Ok(dates.iter().map(|&date| (date - dates[0]).as_seconds_f64()).collect()),
        Err(Doubt::Ambiguous(at)) => Err(at),
        Err(Doubt::NoDate(undated)) => {
            cells.iter().enumerate().map(number).collect::<Result<_, _>>().map_err(|at| at.max(undated))
        }
    }
}
