//! From a log of transitions, in any order, to the [`Mdp`] of their frequencies.

use hedgefield::mdp::{Labels, Mdp, Observed};
use hedgefield::population::Sense;

use super::transitions::{Entry, Part};
use crate::diagnostic::Problem;
use crate::sheet::Fault;

/// More than one row, and more than this share of them, may not lead to states with no rows of their own.
const DEAD_END_SHARE: f64 = 0.01;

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
    let actions = actions.order(entries.iter().map(|entry| entry.action));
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
