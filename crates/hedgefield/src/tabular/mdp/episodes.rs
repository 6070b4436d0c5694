//! What the end of an episode means under each criterion, for tables, logs and environments alike.
//!
//! As in Gymnasium, the last transition earns its payoff, and its successor counts for nothing. Under a discount
//! or a horizon the process then rests. Under the long-run average the next episode begins at once.

use std::sync::Arc;

use super::{Labels, Mdp, MdpBuilder, MdpModel, MdpStart, Transition};
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::runtime::memory::check_memory;

/// A successor, its chance, its payoff and its place among the endings, with room for the lists to grow.
const BYTES_PER_TRANSITION: f64 = 56.0;

/// An MDP as it was listed, before it has a criterion.
#[derive(Clone, Debug, PartialEq)]
pub struct MdpTable {
    /// The transitions, some of which may end an episode.
    pub mdp: Arc<Mdp>,
    /// One label for each state.
    pub states: Labels,
    /// One label for each action number.
    pub actions: Labels,
    /// Where episodes begin, if the source says.
    pub first: Option<MdpStart>,
}

impl MdpTable {
    /// The MDP to solve under a criterion. Episodes begin at `start` unless the table knows where they do.
    pub fn model(&self, name: String, criterion: Criterion, start: Option<MdpStart>) -> Result<MdpModel> {
        let (listed, mut states) = (&self.mdp, self.states.clone());
        let mdp = if listed.endings().is_empty() {
            listed.clone()
        } else if criterion == Criterion::Average {
            let first = self.first.as_ref().or(start.as_ref()).ok_or_else(|| self.no_restart())?;
            listed.restarting(&first.chances())?.into()
        } else {
            listed.resting()?.into()
        };
        if mdp.states() > listed.states() {
            states.push_new("terminated");
        }
        let start = start.unwrap_or(MdpStart::Any(listed.states()));
        Ok(MdpModel { name, mdp, states, actions: self.actions.clone(), criterion, start })
    }

    fn no_restart(&self) -> Error {
        let (source, other) = match self.mdp.evidence() {
            Some(_) => (
                "the log's rows do not show where, since they do not follow on from each other",
                "; or put the rows in order of time, with a column `truncated` for episodes that were cut short",
            ),
            None => ("the table does not say where", ""),
        };
        Error::invalid(
            "average",
            format!("in the long run a new episode follows each one that terminates, but {source}"),
            format!("set `start` to the state in which episodes begin, or to each state's chance{other}"),
        )
    }
}

impl Mdp {
    /// The places of the transitions that end an episode, rising, among all in the order of [`Mdp::actions`].
    pub fn endings(&self) -> &[usize] {
        &self.endings
    }

    /// A pair's transitions, each with whether it ends an episode.
    pub(super) fn outcomes(&self, pair: usize) -> impl Iterator<Item = (Transition, bool)> {
        let ends = self.rows.entry_range(pair, 0).map(|entry| self.endings.binary_search(&entry).is_ok());
        self.transitions(pair).zip(ends)
    }

    /// Each ending leads to its successor if that rests already, and otherwise to a new last state that does.
    fn resting(&self) -> Result<Self> {
        let rests = Vec::from_iter((0..self.states()).map(|state| {
            let mut all = self.rows.pairs(state).flat_map(|pair| self.transitions(pair));
            all.all(|one| one.to as usize == state && one.payoff == 0.0)
        }));
        let mut outcomes = (0..self.pairs()).flat_map(|pair| self.outcomes(pair));
        let adds_state = outcomes.any(|(one, ends)| ends && !rests[one.to as usize]);
        let rest = self.states() as u32;
        let mut builder = self.redirected(self.states() + usize::from(adds_state), |to| {
            [(if rests[to as usize] { to } else { rest }, 1.0)]
        })?;
        if adds_state {
            builder.action(0, &[Transition { to: rest, probability: 1.0, payoff: 0.0 }])?;
            builder.end_state()?;
        }
        Ok(Self { evidence: self.evidence.clone(), ..builder.finish()? })
    }

    /// Each ending leads to the states in which episodes begin, which `first` gives with their chances.
    fn restarting(&self, first: &[(u32, f64)]) -> Result<Self> {
        let count = self.transition_count() as f64 + self.endings.len() as f64 * first.len() as f64;
        check_memory("average", BYTES_PER_TRANSITION * count, "let episodes begin in fewer states")?;
        let builder = self.redirected(self.states(), |_| first.iter().copied())?;
        Ok(Self { evidence: self.evidence.clone(), ..builder.finish()? })
    }

    /// A copy in which each ending's successor gives way to its `landings`: some states with their chances.
    fn redirected<Landings: IntoIterator<Item = (u32, f64)>>(
        &self,
        states: usize,
        landings: impl Fn(u32) -> Landings,
    ) -> Result<MdpBuilder> {
        let (mut builder, mut row, mut ending) =
            (MdpBuilder::new(states, self.sense), Vec::new(), Vec::new());
        for state in 0..self.states() {
            for pair in self.rows.pairs(state) {
                row.clear();
                ending.clear();
                for (one, ends) in self.outcomes(pair) {
                    if ends {
                        let land =
                            |(to, share)| Transition { to, probability: one.probability * share, ..one };
                        row.extend(landings(one.to).into_iter().map(land));
                    } else {
                        row.push(one);
                    }
                    ending.resize(row.len(), ends);
                }
                builder.episodic_action(self.rows.choice(pair), &row, |index| ending[index])?;
            }
            builder.end_state()?;
        }
        Ok(builder)
    }
}
