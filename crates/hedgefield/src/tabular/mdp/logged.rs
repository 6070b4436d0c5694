//! An MDP known only through a log of its transitions. Sampling a pair replays one of its logged rows.

use rayon::prelude::*;

use super::{Mdp, MdpBuilder, MdpModel, Transition};
use crate::error::{Error, Result};
use crate::population::{Criterion, Sense};

/// How many closed classes a message names.
const MOST_NAMED: usize = 5;

/// One row of a log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observed {
    /// The state.
    pub from: u32,
    /// The action taken.
    pub action: u32,
    /// The next state.
    pub to: u32,
    /// The reward or cost.
    pub payoff: f64,
    /// Whether the episode ended here, of itself and not by a time limit.
    pub terminated: bool,
}

/// The rows behind an MDP that was made from a log.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// The rows of each pair, state after state.
    pub visits: Vec<usize>,
    /// The rows left out because the log does not go on from where they lead.
    pub dead_ends: usize,
    /// How many episodes began in each state. Empty if the log does not show that.
    pub starts: Vec<usize>,
}

impl Mdp {
    /// The MDP whose chances are the frequencies in some rows. Every state must have a row of its own.
    /// `dead_ends` and `starts` are as in [`Evidence`].
    pub fn from_log(
        states: usize,
        sense: Sense,
        mut rows: Vec<Observed>,
        dead_ends: usize,
        starts: Vec<usize>,
    ) -> Result<Self> {
        let pair = |row: &Observed| u64::from(row.from) << 32 | u64::from(row.action);
        rows.par_sort_unstable_by_key(|row| {
            let outcome = u64::from(row.terminated) << 32 | u64::from(row.to);
            (pair(row), u128::from(outcome) << 64 | u128::from(row.payoff.to_bits()))
        });
        let (mut builder, mut visits) = (MdpBuilder::new(states, sense), Vec::new());
        for (state, rows) in rows.chunk_by(|a, b| a.from == b.from).enumerate() {
            if rows[0].from as usize != state || rows.iter().any(|row| !row.payoff.is_finite()) {
                let problem = format!("state {state} has no row, or a payoff that is not finite");
                return Err(Error::invalid("transitions", problem, "give each state rows of finite numbers"));
            }
            for rows in rows.chunk_by(|a, b| a.action == b.action) {
                let transition = |same: &[Observed]| Transition {
                    to: same[0].to,
                    probability: same.len() as f64 / rows.len() as f64,
                    payoff: same[0].payoff,
                };
                let alike = Vec::from_iter(rows.chunk_by(|a, b| a == b));
                let transitions = Vec::from_iter(alike.iter().copied().map(transition));
                builder.episodic_action(rows[0].action, &transitions, |index| alike[index][0].terminated)?;
                visits.push(rows.len());
            }
            builder.end_state()?;
        }
        builder.finish()?.with_evidence(Evidence { visits, dead_ends, starts })
    }

    /// The same MDP, as the frequencies of a log.
    pub fn with_evidence(self, evidence: Evidence) -> Result<Self> {
        if evidence.visits.len() != self.pairs() || ![0, self.states()].contains(&evidence.starts.len()) {
            let hint = "count each pair's visits, and each state's starts or none";
            return Err(Error::invalid("transitions", "the log's counts do not fit them", hint));
        }
        Ok(Self { evidence: Some(evidence), ..self })
    }

    /// The rows behind it, if it was made from a log.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref()
    }
}

impl MdpModel {
    /// Refuses another criterion, and a log with parts that never meet, even if their gains look alike.
    pub(crate) fn check_for_log(&self) -> Result<()> {
        if self.criterion != Criterion::Average {
            let problem = "a log of transitions teaches only the long-run average";
            return Err(Error::invalid("learn.schedule", problem, "give average = true as the criterion"));
        }
        let classes = self.mdp.rows.closed_classes(0..self.mdp.states());
        if classes.len() < 2 {
            return Ok(());
        }
        let named: Vec<_> =
            classes.iter().take(MOST_NAMED).map(|class| self.states.text(class[0] as usize)).collect();
        let problem = format!(
            "no single gain can be learned: the log shows {} closed classes, sets of states that it never leaves, \
             around the states `{}`{}",
            classes.len(),
            named.join("`, `"),
            if classes.len() > MOST_NAMED { " and others" } else { "" }
        );
        let hint = "learn from each class's rows alone, or use `solve` for each state's gain in the log";
        Err(Error::invalid("average", problem, hint))
    }
}
