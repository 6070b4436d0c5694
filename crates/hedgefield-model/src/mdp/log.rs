//! From a log of transitions, in any order, to the [`Mdp`] of their frequencies.

use std::collections::HashMap;

use hedgefield::mdp::{Mdp, MdpStart, MdpTable, Observed};
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::columns::MdpColumns;
use super::episodes::{Ending, check_resets, find_time_limit, first_states};
use super::labels::{Coder, Codes, LabelCache, Numbering};
use crate::table::{Fault, Row, TableReader};

/// More than one row, and more than this share of them, may not lead to states with no rows of their own.
const DEAD_END_SHARE: f64 = 0.01;

/// A label is a slip if another spelling of it is so many times as common.
const SLIP_RATIO: usize = 20;

/// A row. Its labels are codes at first, and then numbers from 0.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub from: u32,
    pub action: u32,
    pub to: u32,
    pub line: u32,
    pub ending: Ending,
    pub payoff: f64,
}

pub(super) fn read(mut reader: TableReader, columns: MdpColumns) -> Result<MdpTable, Fault> {
    let (mut entries, coder) = (Vec::new(), Coder::default());
    let add = |(entries, labels): &mut (Vec<Entry>, LabelCache), row: &mut Row| {
        let ending = columns.ending(row)?;
        let [from, action, to, line] = labels.read(row, &columns, ending == Ending::Terminated)?;
        let payoff = columns.payoff.map_or(Ok(0.0), |payoff| row.number(payoff))?;
        if !payoff.is_finite() {
            let problem = format!("the {} is {payoff}", columns.sense.word());
            return Err(Fault::new(row.line, problem, "use a finite number, or remove the row"));
        }
        entries.push(Entry { from, action, to, line, ending, payoff });
        Ok(())
    };
    let start = |rows| (Vec::with_capacity(rows), coder.reader());
    reader.read(2 * size_of::<Entry>(), start, add, |(mut part, _)| entries.append(&mut part))?;
    if entries.is_empty() {
        return Err(reader.no_rows("transition"));
    }
    if columns.flags.is_some_and(|flags| flags.is_done_alone()) {
        find_time_limit(&mut entries)?;
    }
    let terminated = |entry: &Entry| entry.ending == Ending::Terminated;
    let episodic = columns.flags.is_some() && entries.iter().any(terminated);
    let firsts = if episodic { check_resets(&entries).map(|()| first_states(&entries))? } else { Vec::new() };
    // The state after a termination counts for nothing, and needs no rows.
    entries.par_iter_mut().filter(|entry| terminated(entry)).for_each(|entry| entry.to = entry.from);
    let ends = |entry: &Entry| [(entry.from, entry.line), (entry.to, entry.line)];
    check_spelling(&coder.states, entries.iter().flat_map(ends))?;
    check_spelling(&coder.actions, entries.iter().map(|entry| (entry.action, entry.line)))?;
    let origins = |entries: &[Entry]| coder.states.order(entries.iter().map(|entry| entry.from));
    let (mut states, actions) =
        rayon::join(|| origins(&entries), || coder.actions.order(entries.iter().map(|entry| entry.action)));
    let rows = entries.len();
    if entries.par_iter().any(|entry| states.index(entry.to).is_none()) {
        drop_dead_ends(
            &coder.states.order(entries.iter().flat_map(|entry| [entry.from, entry.to])),
            &mut entries,
        )?;
        states = origins(&entries);
    }
    entries.par_iter_mut().for_each(|entry| {
        (entry.from, entry.to) = (states.number(entry.from), states.number(entry.to));
        entry.action = actions.number(entry.action);
    });
    let (line, dead_ends) = (entries[0].line, rows - entries.len());
    let firsts = Vec::from_iter(firsts.into_iter().filter_map(|code| states.index(code)));
    let mut starts = vec![0; if firsts.is_empty() { 0 } else { states.count() }];
    firsts.iter().for_each(|&state| starts[state as usize] += 1);
    let shares = Vec::from_iter(starts.iter().map(|&count| count as f64 / firsts.len() as f64));
    let observed = |entry @ Entry { from, action, to, payoff, .. }| Observed {
        from,
        action,
        to,
        payoff,
        terminated: terminated(&entry),
    };
    let refused = |error| Fault::of(line.into(), error);
    let rows = entries.into_iter().map(observed).collect();
    let mdp = Mdp::from_log(states.count(), columns.sense, rows, dead_ends, starts).map_err(refused)?;
    let first = (!shares.is_empty()).then(|| MdpStart::from_chances(&shares)).transpose().map_err(refused)?;
    Ok(MdpTable { mdp: mdp.into(), states: states.labels(), actions: actions.labels(), first })
}

/// Leaves out the rows that lead to states from which the log does not go on, unless there are too many.
fn drop_dead_ends(all: &Numbering, entries: &mut Vec<Entry>) -> Result<(), Fault> {
    let (number, count) = (|code| all.number(code) as usize, all.count());
    let (mut leaving, mut arriving) = (vec![0_usize; count], vec![Vec::new(); count]);
    for entry in &*entries {
        leaving[number(entry.from)] += 1;
        arriving[number(entry.to)].push(number(entry.from));
    }
    // A path ends somewhere. Leaving out its last row may make a dead end of the state before.
    let stray: Vec<Entry> = entries.iter().filter(|entry| leaving[number(entry.to)] == 0).copied().collect();
    let mut dead: Vec<usize> = (0..count).filter(|&state| leaving[state] == 0).collect();
    while let Some(state) = dead.pop() {
        for &from in &arriving[state] {
            leaving[from] -= 1;
            dead.extend((leaving[from] == 0).then_some(from));
        }
    }
    let rows = entries.len();
    entries.retain(|entry| leaving[number(entry.to)] > 0);
    if entries.is_empty() || stray.len() as f64 > (DEAD_END_SHARE * rows as f64).max(1.0) {
        let problem = format!(
            "the log never goes on from `{}`; {} of its {rows} rows lead to such a state, so the long run is unknown",
            all.text(stray[0].to),
            stray.len()
        );
        let hint = "log more steps; if episodes end there, mark those rows in a column `terminated`";
        return Err(Fault::new(stray[0].line.into(), problem, hint));
    }
    Ok(())
}

/// Refuses a rare label that differs from a common one only in case, width or a full stop. No sum of
/// probabilities would give it away, and it would pass for a state or an action of its own.
fn check_spelling(codes: &Codes, uses: impl Iterator<Item = (u32, u32)> + Clone) -> Result<(), Fault> {
    if !codes.has_names() {
        return Ok(());
    }
    let order = codes.order(uses.clone().map(|(code, _)| code));
    let labels = order.labels();
    // For each label, its uses and its first line.
    let mut seen = vec![(0, u32::MAX); labels.count()];
    for (index, line) in uses.filter_map(|(code, line)| Some((order.index(code)? as usize, line))) {
        seen[index] = (seen[index].0 + 1, seen[index].1.min(line));
    }
    let (mut indices, mut usual) = (Vec::from_iter(0..labels.count()), HashMap::new());
    indices.sort_by_key(|&index| std::cmp::Reverse(seen[index].0));
    for index in indices {
        let plain: String = labels.text(index).trim_end_matches('.').to_lowercase().nfkc().collect();
        let common = *usual.entry(plain).or_insert(index);
        if seen[common].0 >= SLIP_RATIO * seen[index].0 {
            let problem = format!("`{}` looks like a slip for `{}`", labels.text(index), labels.text(common));
            let hint = "spell them alike, or name them further apart";
            return Err(Fault::new(seen[index].1.into(), problem, hint));
        }
    }
    Ok(())
}
