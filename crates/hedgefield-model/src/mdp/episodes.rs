//! Where a table's or a log's episodes end, and where a log shows that they begin.

use std::collections::{HashMap, HashSet};

use super::log::Entry;
use crate::table::{Fault, Row, plain_number};

/// How many breaks in a log's order may go unexplained. A full replay buffer has three: after its first
/// episode, which is partial, at its seam, and after the partial episode that follows the seam.
const ODD_BREAKS: usize = 3;

/// Each of those needs so many rows that do follow on, so that a short shuffled log does not pass.
const ROWS_PER_BREAK: usize = 100;

/// So many cuts that have their length in common, or that all follow on, do not do so by chance.
const TELLING_CUTS: usize = 5;

/// What became of the episode after a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    None,
    /// It reached an end of its own, after which nothing is earned.
    Terminated,
    /// It was cut short, as by a time limit, so the row is an ordinary transition.
    Truncated,
}

/// The columns that mark the ends of episodes.
#[derive(Clone, Copy)]
pub(super) struct Flags {
    pub terminated: Option<usize>,
    /// Terminated or truncated.
    pub done: Option<usize>,
    pub truncated: Option<usize>,
}

impl Flags {
    pub fn read(&self, row: &Row) -> Result<Ending, Fault> {
        let read = |column: Option<usize>| column.map(|column| flag(row, column)).transpose();
        let (done, truncated) = (read(self.done)? == Some(true), read(self.truncated)? == Some(true));
        Ok(match read(self.terminated)?.unwrap_or(done && !truncated) {
            true => Ending::Terminated,
            false if done || truncated => Ending::Truncated,
            false => Ending::None,
        })
    }

    /// Whether nothing tells the two kinds of `done` apart.
    pub fn is_done_alone(&self) -> bool {
        self.terminated.is_none() && self.truncated.is_none()
    }
}

fn flag(row: &Row, column: usize) -> Result<bool, Fault> {
    let text = row.text(column);
    let among = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if among(["0", "false", "no"]) {
        return Ok(false);
    } else if among(["1", "true", "yes"]) {
        return Ok(true);
    }
    match plain_number(text) {
        Some(0.0) => Ok(false),
        Some(1.0) => Ok(true),
        _ => {
            let hint =
                "write true, false, 1 or 0; or rename the column if it is not about the end of an episode";
            Err(row.refuse(column, "true or false", hint))
        }
    }
}

/// A log's rows in stretches, each of which is marked as ended or is not followed on from.
fn stretches(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|row, next| row.ending == Ending::None && row.to == next.from)
}

/// Marks the rows at which `done` stands for a time limit.
///
/// A step that is `done` in one row and not in another gives that away. It is a time limit if it happens only
/// at the end of the longest episodes, and more than once. Otherwise the log could be read in two ways.
pub(super) fn find_time_limit(entries: &mut [Entry]) -> Result<(), Fault> {
    let step = |row: &Entry| (row.from, row.action, row.to);
    // For each step that is ever done: a line on which it is not, and the shortest episode that it ends.
    let mut ends = HashMap::<_, (Option<u32>, usize), foldhash::fast::RandomState>::default();
    let lengths = Vec::from_iter(stretches(entries).map(<[Entry]>::len));
    let lasts = lengths.iter().scan(0, |end, &length| {
        *end += length;
        Some((*end - 1, length))
    });
    let done = Vec::from_iter(lasts.filter(|&(last, _)| entries[last].ending != Ending::None));
    for &(last, length) in &done {
        let (_, shortest) = ends.entry(step(&entries[last])).or_insert((None, length));
        *shortest = length.min(*shortest);
    }
    for row in entries.iter().filter(|row| row.ending == Ending::None) {
        ends.entry(step(row)).and_modify(|(line, _)| *line = line.or(Some(row.line)));
    }
    let doubt = |&(last, length): &(usize, usize)| Some((last, length, ends[&step(&entries[last])].0?));
    let doubtful = Vec::from_iter(done.iter().filter_map(doubt));
    let limit = lengths.into_iter().max().unwrap_or(0);
    let odd = doubtful.iter().find(|&&(_, length, _)| length < limit || doubtful.len() == 1);
    if let Some(&(last, _, other)) = odd {
        let problem = format!(
            "this step is done, but the same step on line {other} is not, so `done` may mark a time limit"
        );
        let hint =
            "add a column `truncated`; or, if episodes really end by chance, rename `done` to `terminated`";
        return Err(Fault::new(entries[last].line.into(), problem, hint));
    }
    for (last, _) in done.into_iter().filter(|_| !doubtful.is_empty()) {
        if ends[&step(&entries[last])].1 == limit {
            entries[last].ending = Ending::Truncated;
        }
    }
    Ok(())
}

/// Refuses the resets that a vector environment makes by itself, and which pass for steps.
///
/// Then every marked row leads to the next row's state. Either that row is the reset, which earns nothing and
/// leaves a state that only endings reach, or the marked row shows the new episode's state in place of its own.
pub(super) fn check_resets(entries: &[Entry]) -> Result<(), Fault> {
    let joins = || {
        entries.iter().zip(&entries[1..]).map(<[_; 2]>::from).filter(|[row, _]| row.ending != Ending::None)
    };
    if joins().any(|[row, next]| row.to != next.from) {
        return Ok(());
    }
    let marked = |ending| joins().filter(move |[row, _]| row.ending == ending);
    let ends: HashSet<u32> = marked(Ending::Terminated).map(|[row, _]| row.to).collect();
    let idle = joins().all(|[_, next]| next.payoff == 0.0 && next.ending == Ending::None)
        && !entries.iter().any(|row| row.ending == Ending::None && ends.contains(&row.to));
    if let Some([_, next]) = joins().next().filter(|_| idle) {
        let problem = "this row looks like a reset, not a step: after each end, a row leaves the last state for no reward";
        let hint = "remove the row after each end; or, if those are real steps, empty the next state of the rows that terminated";
        return Err(Fault::new(next.line.into(), problem, hint));
    } else if let Some([row, _]) =
        marked(Ending::Truncated).next().filter(|_| marked(Ending::Truncated).count() >= TELLING_CUTS)
    {
        let problem =
            "this row's next state, like that of every row that was cut short, is the next episode's first";
        let hint = "log the state that each such step really reached, or remove those rows";
        return Err(Fault::new(row.line.into(), problem, hint));
    }
    Ok(())
}

/// The episodes' first states, if the rows are in order of time, and otherwise none.
///
/// They are in order if each goes on from where the last led, but after an end or at a time limit. A limit
/// that is not marked shows as breaks at one length, or at its multiples where a new episode happens to follow on.
pub(super) fn first_states(entries: &[Entry]) -> Vec<u32> {
    let (mut breaks, mut all) = (HashMap::<usize, usize>::new(), stretches(entries).peekable());
    while let Some(stretch) = all.next() {
        if all.peek().is_some() && stretch[stretch.len() - 1].ending == Ending::None {
            *breaks.entry(stretch.len()).or_default() += 1;
        }
    }
    let commonest = breaks.iter().max_by_key(|&(length, count)| (count, length));
    let limit = commonest.filter(|&(&length, &count)| length > 1 && count > 1).map(|(&length, _)| length);
    let odd = breaks.iter().filter(|&(length, _)| limit.is_none_or(|limit| length % limit != 0));
    let following = entries.len() - stretches(entries).count();
    if odd.map(|(_, count)| count).sum::<usize>() > ODD_BREAKS.min(following / ROWS_PER_BREAK) {
        return Vec::new();
    }
    let period = limit.filter(|limit| breaks[limit] >= TELLING_CUTS).unwrap_or(usize::MAX);
    // The log may open in the middle of an episode, and so may the stretch after an odd break.
    let ended = |stretch: &[Entry]| {
        stretch[stretch.len() - 1].ending != Ending::None || stretch.len().is_multiple_of(period)
    };
    let whole = stretches(entries).zip(stretches(entries).skip(1)).filter(|(before, _)| ended(before));
    whole.flat_map(|(_, stretch)| stretch.iter().step_by(period).map(|row| row.from)).collect()
}
