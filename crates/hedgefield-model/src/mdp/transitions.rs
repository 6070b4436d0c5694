//! From a table's rows, in any order, to an [`Mdp`]. The builder checks the numbers; here its errors get a line.

use hedgefield::Error;
use hedgefield::mdp::{Labels, Mdp, MdpBuilder, Transition};
use hedgefield::population::Sense;
use rayon::prelude::*;

use super::columns::Columns;
use super::labels::Codes;
use crate::Diagnostic;
use crate::sheet::{Fault, Row, Sheet};

/// A row. Its labels are codes at first, and then numbers from 0.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub from: u32,
    pub action: u32,
    pub to: u32,
    pub line: u32,
    probability: f64,
    pub payoff: f64,
}

#[derive(Default)]
pub(super) struct Part {
    pub entries: Vec<Entry>,
    pub states: Codes,
    pub actions: Codes,
}

impl Part {
    #[inline]
    fn add(&mut self, row: &mut Row, columns: Columns) -> Result<(), Fault> {
        let code = |codes: &mut Codes, column| match row.text(column) {
            "" => Err(row.refuse(column, "a label", "")),
            text => Ok(codes.code(text)),
        };
        let too_long = |_| Fault::new(row.line, "the file has too many lines", "use at most 2 billion");
        self.entries.push(Entry {
            from: code(&mut self.states, columns.from)?,
            action: code(&mut self.actions, columns.action)?,
            to: code(&mut self.states, columns.to)?,
            line: i32::try_from(row.line).map_err(too_long)? as u32,
            probability: columns.probability.map_or(Ok(1.0), |column| row.number(column))?,
            payoff: row.number(columns.payoff)?,
        });
        Ok(())
    }

    fn append(&mut self, later: Self) {
        let (state, action) = (self.states.absorb(later.states), self.actions.absorb(later.actions));
        let recoded = |old: Entry| Entry {
            from: state(old.from),
            action: action(old.action),
            to: state(old.to),
            ..old
        };
        self.entries.extend(later.entries.into_iter().map(recoded));
    }
}

/// The MDP, with the labels of its states and of its actions.
pub(super) fn read(sheet: Sheet, columns: Columns) -> Result<(Mdp, Labels, Labels), Diagnostic> {
    let (name, header_line, mut all) = (sheet.name.clone(), sheet.header_line, Part::default());
    sheet.read(|part: &mut Part, row| part.add(row, columns), |part| all.append(part))?;
    if all.entries.is_empty() {
        let mend = "add one row for each transition";
        return Err(Fault::new(header_line, "there are no rows below the header", mend).in_file(&name));
    }
    let assemble = if columns.probability.is_some() { assemble } else { super::log::assemble };
    assemble(all, columns.sense).map_err(|fault| fault.in_file(&name))
}

fn assemble(
    Part { mut entries, states, actions }: Part,
    sense: Sense,
) -> Result<(Mdp, Labels, Labels), Fault> {
    let (states, actions) = rayon::join(
        || states.order(entries.iter().map(|entry| entry.from)),
        || actions.order(entries.iter().map(|entry| entry.action)),
    );
    let stray = entries.par_iter_mut().find_map_first(|entry| {
        let numbers = (states.index(entry.from), actions.index(entry.action), states.index(entry.to));
        let (Some(from), Some(action), Some(to)) = numbers else { return Some(*entry) };
        *entry = Entry { from, action, to, ..*entry };
        None
    });
    if let Some(Entry { to, line, .. }) = stray {
        let problem = format!("the successor `{}` has no action of its own", states.text(to));
        let mend = "add a row for it; to make it final, let it lead to itself with probability 1";
        return Err(Fault::new(line.into(), problem, mend));
    }
    let (states, actions) = (states.labels(), actions.labels());
    let pair = |entry: &Entry| u64::from(entry.from) << 32 | u64::from(entry.action);
    if !entries.is_sorted_by_key(pair) {
        entries.par_sort_unstable_by_key(pair);
    }

    let (mut builder, mut transitions) = (MdpBuilder::new(states.count(), sense), Vec::new());
    for state in entries.chunk_by_mut(|a, b| a.from == b.from) {
        let subject = |entry: Entry| format!("state `{}`", states.text(entry.from as usize));
        for rows in state.chunk_by_mut(|a, b| a.action == b.action) {
            // One order for any order of the rows, so that sums round alike.
            rows.sort_unstable_by_key(|row| {
                (row.to, row.payoff.to_bits(), row.probability.to_bits(), row.line)
            });
            transitions.clear();
            transitions.extend(rows.iter().map(|&Entry { to, probability, payoff, .. }| Transition {
                to,
                probability,
                payoff,
            }));
            builder.action(rows[0].action, &transitions).map_err(|error| {
                let action = actions.text(rows[0].action as usize);
                locate(error, &format!("{}, action `{action}`", subject(rows[0])), rows)
            })?;
        }
        builder.end_state().map_err(|error| locate(error, &subject(state[0]), state))?;
    }
    let mdp = builder.finish().map_err(|error| locate(error, "the table", &entries))?;
    Ok((mdp, states, actions))
}

/// Gives a builder's error about some rows the line of the one that it names, or else of them all.
fn locate(error: Error, subject: &str, rows: &[Entry]) -> Fault {
    const MOST_LISTED: usize = 8;
    let crate::diagnostic::Problem { key, problem, mend, .. } = error.into();
    let named = key.split('.').nth(3).and_then(|index| rows.get(index.parse::<usize>().ok()?));
    let mut lines: Vec<u32> = named.map_or(rows, std::slice::from_ref).iter().map(|row| row.line).collect();
    lines.sort_unstable();
    let listed = lines.iter().take(MOST_LISTED).map(u32::to_string).collect::<Vec<_>>().join(", ");
    let all = match lines.len() {
        1 => String::new(),
        2..=MOST_LISTED => format!(" (lines {listed})"),
        _ => format!(" (lines {listed}, ...)"),
    };
    Fault::new(lines[0].into(), format!("{subject}: {problem}{all}"), mend)
}
