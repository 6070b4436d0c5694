//! Which column of a table is which.

use hedgefield::population::Sense;

use super::episodes::{Ending, Flags};
use crate::Diagnostic;
use crate::Phrase;
use crate::table::{Fault, Row, TableReader, TableSource, without_unit};

/// Each column's names, in lower case and without punctuation. The usual one is first.
const NAMES: [&[&str]; 5] = [
    &["idstatefrom", "statefrom", "fromstate", "from", "state", "currentstate", "source", "s"],
    &["idaction", "action", "actionid", "a"],
    &[
        "idstateto",
        "stateto",
        "tostate",
        "to",
        "nextstate",
        "next",
        "successor",
        "target",
        "snext",
        "sprime",
        "s'",
    ],
    &["probability", "probabilities", "transitionprobability", "prob", "chance", "p"],
    &["reward", "cost", "rewards", "costs", "r"],
];

/// The names of the columns that mark the ends of episodes, as Gymnasium and common replay buffers have them.
const FLAG_NAMES: [&[&str]; 3] = [
    &["terminated", "isterminated", "termination", "terminations", "terminal", "terminals", "isterminal"],
    &["done", "dones", "isdone"],
    &["truncated", "istruncated", "truncation", "truncations", "timeout", "timeouts", "timelimittruncated"],
];

/// The names of the columns that give each row a set of its own.
const SET_NAMES: [&[&str]; 3] = [
    &["radius", "radii"],
    &["low", "lower", "lowerbound", "probabilitylow", "lowprobability", "plow", "pmin"],
    &["high", "upper", "upperbound", "probabilityhigh", "highprobability", "phigh", "pmax"],
];

const HINT: &str = "name the columns idstatefrom, idaction, idstateto, probability, and reward or cost";

#[derive(Clone, Copy)]
pub(super) struct MdpColumns {
    pub from: usize,
    pub action: usize,
    pub to: usize,
    /// A log has none, and intervals need none.
    pub probability: Option<usize>,
    pub sets: SetColumns,
    /// A chance of reaching some states needs none.
    pub payoff: Option<usize>,
    pub sense: Sense,
    /// None unless some column can say that an episode terminated.
    pub flags: Option<Flags>,
}

/// The columns that give each row a set of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SetColumns {
    None,
    Radius(usize),
    Intervals([usize; 2]),
}

impl MdpColumns {
    pub fn is_log(&self) -> bool {
        self.probability.is_none() && self.sets == SetColumns::None
    }

    #[inline(always)]
    pub fn ending(&self, row: &Row) -> Result<Ending, Fault> {
        self.flags.as_ref().map_or(Ok(Ending::None), |flags| flags.read(row))
    }
}

/// A heading without its case, its punctuation and any unit in brackets.
fn plain(heading: &str) -> String {
    without_unit(heading).chars().filter(|&letter| letter.is_alphanumeric() || letter == '\'').collect()
}

/// How many of the five columns a line names.
pub(super) fn score(cells: &[String]) -> usize {
    let words = cells.iter().filter(|cell| cell.contains(char::is_alphabetic));
    let cells: Vec<String> = words.map(|cell| plain(cell)).collect();
    let has = |names: &[&str]| cells.iter().any(|cell| names.contains(&cell.as_str()));
    let has_intervals = !has(NAMES[3]) && has(SET_NAMES[1]) && has(SET_NAMES[2]);
    NAMES.iter().filter(|names| has(names)).count() + usize::from(has_intervals)
}

pub(super) fn open(source: &TableSource) -> Result<TableReader, Diagnostic> {
    TableReader::open(source, NAMES.len(), &|cells, _| score(cells), |_| false)
}

/// The table may be a log, with no probabilities, only if `logged`. It needs payoffs if it `pays`.
pub(super) fn find(reader: &TableReader, logged: bool, pays: bool) -> Result<MdpColumns, Fault> {
    if score(&reader.header) < 2 {
        return Err(Fault::new(1, "there is no header that names an MDP's columns", HINT));
    }
    let header: Vec<String> = reader.header.iter().map(|cell| plain(cell)).collect();
    // Beside one of the first so many names, the `usual` ones, a synonym is some other column.
    let column = |names: &[&str], usual: usize| {
        let among = |names: &[&str], column: usize| names.contains(&header[column].as_str());
        reader.column(|column| among(&names[..usual], column), |column| among(names, column))
    };
    // A reward beside a cost is in doubt.
    let place = |role: usize| {
        let missing = || reader.fault(format!("there is no column `{}`", NAMES[role][0]), HINT);
        column(NAMES[role], if role == 4 { 4 } else { 1 })?.ok_or_else(missing)
    };
    let has = |names: &[&str]| header.iter().any(|name| names.contains(&name.as_str()));
    if has(&["idoutcome"]) {
        let problem = "the column `idoutcome` lists several possible rows for each pair, as craam2 does, and such sets are not supported";
        return Err(reader.fault(
            problem,
            "keep one outcome and set ambiguity.radius, or give each transition `low` and `high`",
        ));
    }
    let (from, action, to) = (place(0)?, place(1)?, place(2)?);
    let payoff = (pays || has(NAMES[4])).then(|| place(4)).transpose()?;
    let [radius, low, high] = SET_NAMES.map(|names| column(names, 1));
    let sets = match (radius?, low?, high?) {
        _ if logged && !has(NAMES[3]) => SetColumns::None,
        (None, None, None) => SetColumns::None,
        (Some(radius), None, None) => SetColumns::Radius(radius),
        (None, Some(low), Some(high)) => SetColumns::Intervals([low, high]),
        (Some(_), ..) => {
            return Err(reader.fault("there is both a `radius` and an interval", "keep one of them"));
        }
        _ => {
            return Err(reader.fault(
                "an interval needs both `low` and `high`",
                "add the other column, or rename this one",
            ));
        }
    };
    let probability = match has(NAMES[3]) {
        true => Some(place(3)?),
        false if logged || matches!(sets, SetColumns::Intervals(_)) => None,
        false => {
            let hint = Phrase::new(|spelling| {
                let way = spelling.pick(
                    "solve with --set ambiguity.confidence=0.95, or learn with --set average=true --set learn.schedule=log",
                    "use `load_log`, with `confidence=0.95` to solve it",
                );
                format!("add it; or, for a log of transitions, {way}")
            });
            return Err(reader.fault("there is no column `probability`", hint));
        }
    };
    let sense = if payoff.is_some_and(|payoff| header[payoff].starts_with("cost")) {
        Sense::Cost
    } else {
        Sense::Reward
    };
    let [terminated, done, truncated] = FLAG_NAMES.map(|names| column(names, 1));
    let (terminated, done) = (terminated?, done?);
    let flags = match terminated.or(done) {
        Some(_) => Some(Flags { terminated, done, truncated: truncated? }),
        None => None,
    };
    Ok(MdpColumns { from, action, to, probability, sets, payoff, sense, flags })
}
