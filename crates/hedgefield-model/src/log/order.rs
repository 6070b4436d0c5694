//! A log's rows in the order of time, and which of them follow each other.

use std::collections::{HashMap, HashSet};

use hedgefield::history::LogRow;

use crate::table::Fault;
use crate::time::{self, Column};

/// A gap longer than this many usual ones hides a step. Months differ by less.
const LONGEST_GAP: f64 = 1.5;

/// A row, with its cells in the column of episodes and in those that may tell the time.
pub(super) struct Stamped {
    pub episode: Option<String>,
    pub times: Box<[Box<str>]>,
    pub row: LogRow,
}

/// Episodes come as they first appear. `headings` are those of the columns that may tell the time.
pub(super) fn in_time(rows: Vec<Stamped>, headings: &[String]) -> Result<Vec<LogRow>, Fault> {
    let times = times(&rows, headings)?;
    let mut episodes = episodes(&rows);
    let mut seen = HashSet::new();
    if let Some(times) = times.as_ref().filter(|_| rows[0].episode.is_none())
        && !times.iter().all(|time| seen.insert(time.to_bits()))
        && (seen.len() == 1 || !time::is_monotone(times.iter()))
    {
        // With no episodes named, a time that starts again starts another.
        let steps = || times.windows(2).map(|two| two[1] - two[0]);
        let backwards =
            steps().filter(|&step| step < 0.0).count() > steps().filter(|&step| step > 0.0).count();
        for (at, step) in steps().enumerate() {
            episodes[at + 1] = episodes[at] + usize::from(if backwards { step >= 0.0 } else { step <= 0.0 });
        }
    }
    let time = |at: usize| times.as_ref().map_or(0.0, |times| times[at]);
    let mut rows: Vec<_> =
        rows.into_iter().enumerate().map(|(at, row)| (episodes[at], time(at), row.row)).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let within = || rows.windows(2).filter(|two| two[0].0 == two[1].0);
    if let Some(two) = within().find(|two| times.is_some() && two[0].1 == two[1].1) {
        let problem = format!("the episode already has this step, on line {}", two[0].2.line);
        let hint = "remove one of the rows, or tell them apart in a column `episode`";
        return Err(Fault::new(two[1].2.line, problem, hint));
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

/// Each row's time as one number, if some columns tell it.
fn times(rows: &[Stamped], headings: &[String]) -> Result<Option<Vec<f64>>, Fault> {
    let column = |at: usize| Column {
        heading: &headings[at],
        cells: rows.iter().map(|row| &*row.times[at]).collect(),
    };
    let found = time::find(&Vec::from_iter((0..headings.len()).map(column)));
    if found.is_empty() {
        return Ok(None);
    }
    let columns = Vec::from_iter(found.into_iter().map(column));
    let read = if headings[..] == ["step"] { time::read } else { time::read_found };
    let moments = read(&columns, None).map_err(|doubt| {
        let hint = "write dates like 2024-03-31, or add a column `step` that counts the rows in order";
        Fault::new(rows[doubt.row].row.line, doubt.problem(&columns), hint)
    })?;
    if moments[0].key.len() == 1 {
        return Ok(Some(moments.iter().map(|moment| moment.key[0]).collect()));
    }
    // Counts that make no date show an order, but no distance.
    let mut keys = Vec::from_iter(moments.iter().map(|moment| &moment.key));
    keys.sort_by(|a, b| a.partial_cmp(b).expect("times are finite"));
    keys.dedup();
    Ok(Some(moments.iter().map(|moment| keys.partition_point(|key| **key < moment.key) as f64).collect()))
}
