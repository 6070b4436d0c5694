//! From a table's rows, in any order, to an [`Mdp`]. The builder checks the numbers; here its errors get a line.

use std::ops::Range;

use hedgefield::mdp::{Mdp, MdpBuilder, MdpTable, RowSet, Transition};
use hedgefield::{Error, ordered_map};
use rayon::prelude::*;

use super::columns::{MdpColumns, SetColumns};
use super::episodes::Ending;
use super::labels::{Coder, LabelCache, Numbering};
use crate::table::{Fault, Row, TableReader};

/// About how many rows one thread builds at a time.
const BLOCK: usize = 1 << 12;

/// The memory that a row needs beyond what it holds when read: its copy in the MDP, and room for lists to grow.
const SPARE_BYTES: usize = 48;

/// A row without its pair. It is packed, since fresh memory is much of the cost of loading.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Outcome {
    to: u32,
    probability: f64,
    payoff: f64,
}

/// Adjacent lines about one pair. Its labels are codes at first, and then numbers from 0.
struct Run {
    from: u32,
    action: u32,
    line: u32,
    /// Where its outcomes are.
    part: u32,
    places: Range<u32>,
}

/// The rows in one piece of the file.
struct Batch<'a> {
    runs: Vec<Run>,
    outcomes: Vec<Outcome>,
    /// Beside each outcome, if the table has sets: its interval, or its radius twice, which is NaN if it is blank.
    sets: Vec<[f64; 2]>,
    /// The lines that end an episode.
    endings: Vec<u32>,
    labels: LabelCache<'a>,
    /// The latest payoff and its text. A pair's rows mostly repeat it, and comparing is quicker than parsing.
    payoff: Option<f64>,
    spelling: String,
}

impl Batch<'_> {
    #[inline(always)]
    fn add(&mut self, row: &mut Row, columns: &MdpColumns) -> Result<(), Fault> {
        let terminated = columns.ending(row)? == Ending::Terminated;
        let [from, action, to, line] = self.labels.read(row, columns, terminated)?;
        if terminated {
            self.endings.push(line);
        }
        let probability = columns.probability.map_or(Ok(f64::NAN), |probability| row.number(probability))?;
        match columns.sets {
            SetColumns::None => {}
            SetColumns::Radius(column) if row.text(column).is_empty() => self.sets.push([f64::NAN; 2]),
            SetColumns::Radius(column) => match row.number(column)? {
                radius @ 0.0..f64::INFINITY => self.sets.push([radius; 2]),
                other => {
                    return Err(Fault::new(
                        row.line,
                        format!("{other} is not a radius"),
                        "use a finite number, 0 or more",
                    ));
                }
            },
            SetColumns::Intervals([low, high]) => self.sets.push([row.number(low)?, row.number(high)?]),
        }
        let place = self.outcomes.len() as u32;
        let payoff = match (self.payoff, columns.payoff) {
            (_, None) => 0.0,
            (Some(payoff), Some(column)) if row.text(column) == self.spelling => payoff,
            (_, Some(column)) => {
                row.text(column).clone_into(&mut self.spelling);
                *self.payoff.insert(row.number(column)?)
            }
        };
        self.outcomes.push(Outcome { to, probability, payoff });
        match self.runs.last_mut() {
            Some(run)
                if (run.from, run.action, run.line + place - run.places.start) == (from, action, line) =>
            {
                run.places.end += 1;
            }
            _ => self.runs.push(Run { from, action, line, part: 0, places: place..place + 1 }),
        }
        Ok(())
    }
}

pub(super) fn read(mut reader: TableReader, columns: MdpColumns) -> Result<MdpTable, Fault> {
    let (mut runs, mut outcomes, coder) = (Vec::new(), Vec::new(), Coder::default());
    let (mut endings, mut sets) = (Vec::new(), Vec::new());
    let start = |rows| Batch {
        runs: Vec::new(),
        outcomes: Vec::with_capacity(rows),
        sets: Vec::new(),
        endings: Vec::new(),
        labels: coder.reader(),
        payoff: None,
        spelling: String::new(),
    };
    let keep = |mut part: Batch| {
        runs.extend(part.runs.into_iter().map(|run| Run { part: outcomes.len() as u32, ..run }));
        // A piece that is mostly blank lines must not hold on to room for them.
        part.outcomes.shrink_to(2 * part.outcomes.len());
        outcomes.push(part.outcomes);
        sets.push(part.sets);
        endings.append(&mut part.endings);
    };
    reader.read(
        SPARE_BYTES * (1 + usize::from(columns.sets != SetColumns::None)),
        start,
        |part, row| part.add(row, &columns),
        keep,
    )?;
    if runs.is_empty() {
        return Err(reader.no_rows("transition"));
    }
    let (states, actions) = rayon::join(
        || coder.states.order(runs.iter().map(|run| run.from)),
        || coder.actions.order(runs.iter().map(|run| run.action)),
    );
    runs.par_iter_mut().with_min_len(BLOCK).for_each(|run| {
        (run.from, run.action) = (states.number(run.from), actions.number(run.action));
    });
    let pair = |run: &Run| u64::from(run.from) << 32 | u64::from(run.action);
    if !runs.is_sorted_by_key(pair) {
        runs.par_sort_unstable_by_key(pair);
    }
    let table = Listing { runs, outcomes, sets, endings, states, actions, columns };
    let mdp = table.build().map_err(|fault| table.stray().unwrap_or(fault))?.into();
    Ok(MdpTable { mdp, states: table.states.labels(), actions: table.actions.labels(), first: None })
}

/// Every row, with the runs in the order of their pairs.
struct Listing {
    runs: Vec<Run>,
    outcomes: Vec<Vec<Outcome>>,
    sets: Vec<Vec<[f64; 2]>>,
    /// The lines that end an episode, rising.
    endings: Vec<u32>,
    states: Numbering,
    actions: Numbering,
    columns: MdpColumns,
}

/// One order for any order of the rows, so that sums round alike.
fn rank(transition: &Transition) -> (u32, u64, u64) {
    (transition.to, transition.payoff.to_bits(), transition.probability.to_bits())
}

impl Listing {
    fn outcomes(&self, run: &Run) -> &[Outcome] {
        &self.outcomes[run.part as usize][run.places.start as usize..run.places.end as usize]
    }

    fn transition(&self, &Outcome { to, probability, payoff }: &Outcome) -> Transition {
        Transition { to: self.states.number(to), probability, payoff }
    }

    /// Each row of some runs, with its line.
    fn rows<'a>(&'a self, runs: &'a [Run]) -> impl Iterator<Item = (&'a Outcome, u32)> {
        runs.iter().flat_map(|run| self.outcomes(run).iter().zip(run.line..))
    }

    fn ends(&self, line: u32) -> bool {
        self.endings.binary_search(&line).is_ok()
    }

    /// The rows of one state's runs as the builder takes them, with their lines. The successor of an ending
    /// needs no action, and then the state itself stands in for it.
    fn ranked(&self, runs: &[Run]) -> Vec<(Transition, u32, [f64; 2])> {
        let sets =
            |run: &Run| self.sets[run.part as usize].get(run.places.start as usize..run.places.end as usize);
        let mut sets = runs.iter().filter_map(sets).flatten().copied();
        let mut rows = Vec::from_iter(self.rows(runs).map(|(outcome, line)| {
            let (one, unlisted) = (self.transition(outcome), self.states.index(outcome.to).is_none());
            let one = if unlisted && self.ends(line) { Transition { to: runs[0].from, ..one } } else { one };
            (one, line, sets.next().unwrap_or_default())
        }));
        rows.sort_unstable_by_key(|&(one, line, set)| {
            (rank(&one), set.map(f64::to_bits), self.ends(line), line)
        });
        rows
    }

    /// The one radius that a pair's rows give.
    fn radius(rows: &[(Transition, u32, [f64; 2])]) -> Result<f64, Error> {
        let mut given = rows.iter().map(|row| row.2[0]).filter(|radius| !radius.is_nan());
        let hint = "give a pair one radius, in all of its rows or in one";
        let first = given.next().ok_or_else(|| Error::invalid("", "there is no radius", hint))?;
        match given.find(|&other| other != first) {
            Some(other) => Err(Error::invalid("", format!("the radius is both {first} and {other}"), hint)),
            None => Ok(first),
        }
    }

    fn builder(&self, pairs: usize, transitions: usize) -> MdpBuilder {
        let mut builder = MdpBuilder::listing(self.states.count(), self.columns.sense);
        builder.reserve(pairs, transitions);
        builder
    }

    fn build(&self) -> Result<Mdp, Fault> {
        let (rows, mut rest) = (self.outcomes.iter().map(Vec::len).sum::<usize>(), &self.runs[..]);
        let least = (BLOCK * rest.len()).div_ceil(rows);
        let blocks = std::iter::from_fn(|| {
            let last = rest[..least.min(rest.len())].last()?.from;
            rest.split_off(..rest.partition_point(|run| run.from <= last))
        });
        let pairs = self.states.count().saturating_mul(self.actions.count()).min(self.runs.len());
        let mut all = self.builder(pairs, rows);
        let keep = |part| {
            all.append(part);
            Ok(())
        };
        ordered_map(blocks, |block| self.build_states(block), keep)?;
        all.finish().map_err(|error| self.locate(error, "the table", &self.runs))
    }

    /// Builds some whole states.
    fn build_states(&self, runs: &[Run]) -> Result<MdpBuilder, Fault> {
        let mut builder = self.builder(runs.len(), runs.iter().map(|run| run.places.len()).sum());
        let (mut transitions, mut intervals) = (Vec::new(), Vec::new());
        for state in runs.chunk_by(|a, b| a.from == b.from) {
            let subject = || format!("state `{}`", self.states.label(state[0].from));
            for pair in state.chunk_by(|a, b| a.action == b.action) {
                transitions.clear();
                let added = if self.endings.is_empty() && self.columns.sets == SetColumns::None {
                    for run in pair {
                        transitions.extend(self.outcomes(run).iter().map(|outcome| self.transition(outcome)));
                    }
                    if !transitions.is_sorted_by(|a, b| a.to < b.to) {
                        transitions.sort_unstable_by_key(rank);
                    }
                    builder.action(pair[0].action, &transitions)
                } else {
                    let rows = self.ranked(pair);
                    transitions.extend(rows.iter().map(|row| row.0));
                    intervals.clear();
                    intervals.extend(rows.iter().map(|row| row.2));
                    let set = match self.columns.sets {
                        SetColumns::None => Ok(RowSet::Common),
                        SetColumns::Radius(_) => Self::radius(&rows).map(RowSet::Radius),
                        SetColumns::Intervals(_) => Ok(RowSet::Intervals(&intervals)),
                    };
                    let ends = |index: usize| self.ends(rows[index].1);
                    set.and_then(|set| builder.uncertain_action(pair[0].action, &transitions, set, ends))
                };
                added.map_err(|error| {
                    let action = self.actions.label(pair[0].action);
                    self.locate(error, &format!("{}, action `{action}`", subject()), pair)
                })?;
            }
            builder.end_state().map_err(|error| self.locate(error, &subject(), state))?;
        }
        Ok(builder)
    }

    /// The first row that leads to no state. The builder refuses it too, but cannot name it.
    fn stray(&self) -> Option<Fault> {
        let strays = self
            .rows(&self.runs)
            .filter(|&(outcome, line)| self.states.index(outcome.to).is_none() && !self.ends(line));
        let (outcome, line) = strays.min_by_key(|&(_, line)| line)?;
        let problem = format!("the successor `{}` has no action of its own", self.states.text(outcome.to));
        let hint = "add a row for it; to make it final, let it lead to itself with probability 1";
        Some(Fault::new(line.into(), problem, hint))
    }

    /// Gives a builder's error about some rows the line of the one that it names, or else of them all.
    fn locate(&self, error: Error, subject: &str, runs: &[Run]) -> Fault {
        const MOST_LISTED: usize = 8;
        let crate::diagnostic::Problem { key, problem, hint, .. } = error.into();
        let rows = self.ranked(runs);
        let named = key.split('.').nth(3).and_then(|index| rows.get(index.parse::<usize>().ok()?));
        let mut lines: Vec<u32> =
            named.map_or(&rows[..], std::slice::from_ref).iter().map(|row| row.1).collect();
        lines.sort_unstable();
        let listed = lines.iter().take(MOST_LISTED).map(u32::to_string).collect::<Vec<_>>().join(", ");
        let all = match lines.len() {
            1 => String::new(),
            2..=MOST_LISTED => format!(" (lines {listed})"),
            _ => format!(" (lines {listed}, ...)"),
        };
        Fault::new(lines[0].into(), format!("{subject}: {problem}{all}"), hint)
    }
}
