//! From a log of transitions, in any order, to the [`Mdp`] of their frequencies.

use std::collections::HashMap;

use hedgefield::mdp::{Labels, Mdp, Observed};
use hedgefield::population::Sense;

use super::labels::Order;
use super::transitions::{Entry, Part};
use crate::diagnostic::Problem;
use crate::sheet::Fault;

/// More than one row, and more than this share of them, may not lead to states with no rows of their own.
const DEAD_END_SHARE: f64 = 0.01;

/// A label is a slip if another spelling of it is so many times as common.
const SLIP_RATIO: usize = 20;

/// The MDP, with the labels of its states and of its actions.
pub(super) fn assemble(
    Part { mut entries, states, actions }: Part,
    sense: Sense,
) -> Result<(Mdp, Labels, Labels), Fault> {
    if let Some(&Entry { line, payoff, .. }) = entries.iter().find(|entry| !entry.payoff.is_finite()) {
        let problem = format!("the {} is {payoff}", sense.word());
        return Err(Fault::new(line.into(), problem, "use a finite number, or remove the row"));
    }
    let all = states.clone().order(entries.iter().flat_map(|entry| [entry.from, entry.to]));
    let actions = actions.order(entries.iter().map(|entry| entry.action));
    check_spelling(
        &all,
        entries.iter().flat_map(|entry| [(entry.from, entry.line), (entry.to, entry.line)]),
    )?;
    check_spelling(&actions, entries.iter().map(|entry| (entry.action, entry.line)))?;
    let number = |code| all.index(code).unwrap_or(0) as usize;
    let count = all.labels().count();
    let (mut leaving, mut arriving) = (vec![0_usize; count], vec![Vec::new(); count]);
    for entry in &entries {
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
        let mend = "log more steps; to make a state final, add a row that leads from it to itself";
        return Err(Fault::new(stray[0].line.into(), problem, mend));
    }

    let states = states.order(entries.iter().map(|entry| entry.from));
    let observed = entries.iter().filter_map(|entry| {
        let (from, to) = (states.index(entry.from)?, states.index(entry.to)?);
        Some(Observed { from, action: actions.index(entry.action)?, to, payoff: entry.payoff })
    });
    let labels = states.labels();
    let mdp = Mdp::from_log(labels.count(), sense, observed.collect(), rows - entries.len())
        .map_err(Problem::from)
        .map_err(|Problem { problem, mend, .. }| Fault::new(entries[0].line.into(), problem, mend))?;
    Ok((mdp, labels, actions.labels()))
}

/// Refuses a rare label that differs from a common one only in case, width or a full stop. No sum of
/// probabilities would give it away, and it would pass for a state or an action of its own.
fn check_spelling(order: &Order, uses: impl Iterator<Item = (u32, u32)>) -> Result<(), Fault> {
    let labels = order.labels();
    // For each label, its uses and its first line.
    let mut seen = vec![(0, u32::MAX); labels.count()];
    for (index, line) in uses.filter_map(|(code, line)| Some((order.index(code)? as usize, line))) {
        seen[index] = (seen[index].0 + 1, seen[index].1.min(line));
    }
    let narrow = |letter: char| match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((letter as u32 - 0xfee0) as u8),
        _ => letter,
    };
    let (mut indices, mut usual) = (Vec::from_iter(0..labels.count()), HashMap::new());
    indices.sort_by_key(|&index| std::cmp::Reverse(seen[index].0));
    for index in indices {
        let plain: String =
            labels.text(index).trim_end_matches('.').to_lowercase().chars().map(narrow).collect();
        let common = *usual.entry(plain).or_insert(index);
        if seen[common].0 >= SLIP_RATIO * seen[index].0 {
            let problem = format!("`{}` looks like a slip for `{}`", labels.text(index), labels.text(common));
            return Err(Fault::new(
                seen[index].1.into(),
                problem,
                "spell them alike, or name them further apart",
            ));
        }
    }
    Ok(())
}
