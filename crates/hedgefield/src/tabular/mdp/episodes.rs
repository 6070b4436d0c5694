//! What the end of an episode means under each criterion, for tables, logs and environments alike.
//!
//! As in Gymnasium, the last transition earns its payoff, and its successor counts for nothing. Under a discount
//! or a horizon the process then rests. Under the long-run average the next episode begins at once.

use std::sync::Arc;

use super::{Labels, Mdp, MdpAmbiguity, MdpBuilder, MdpModel, MdpSet, MdpStart, RowSet, Transition};
use crate::error::{Error, Result};
use crate::population::{Criterion, Sense};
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

/// What a model of an MDP may have beside its criterion. States are counted as in its table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MdpTerms {
    /// Where the reported value is taken. Episodes begin there, unless the table knows where they do.
    pub start: Option<MdpStart>,
    /// How wrong the rows may be. With a confidence, the table must be a log, whose visits give the radii.
    pub ambiguity: Option<MdpAmbiguity>,
    /// With a confidence, the least and the most that one step could ever pay.
    pub payoff_range: Option<[f64; 2]>,
    /// What each state pays after the last step of a horizon. Empty if that is nothing.
    pub final_values: Vec<f64>,
    /// In place of the payoffs, the chance of reaching one of these states is maximised.
    pub reach: Vec<usize>,
    /// That must happen before any of these is reached. With none to reach, the chance of these is minimised.
    pub avoid: Vec<usize>,
}

impl MdpTable {
    /// The MDP to solve under a criterion. Episodes begin at `start` unless the table knows where they do.
    pub fn model(&self, name: String, criterion: Criterion, start: Option<MdpStart>) -> Result<MdpModel> {
        self.model_with(name, criterion, MdpTerms { start, ..MdpTerms::default() })
    }

    /// [`Self::model`], with any other terms.
    pub fn model_with(&self, name: String, criterion: Criterion, terms: MdpTerms) -> Result<MdpModel> {
        let MdpTerms { start, mut ambiguity, payoff_range, mut final_values, reach, avoid } = terms;
        let (listed, mut states, targets) =
            (self.mdp.states(), self.states.clone(), [&reach[..], &avoid].concat());
        let (mut mdp, confidence) = (self.mdp.clone(), ambiguity.as_ref().and_then(|own| own.confidence));
        if ambiguity.is_none() && mdp.has_sets() {
            let set = if mdp.intervals.is_empty() { MdpSet::TotalVariation } else { MdpSet::Intervals };
            ambiguity = Some(MdpAmbiguity::new(set, 1.0));
        }
        ambiguity.iter().try_for_each(|ambiguity| ambiguity.validate(&mdp))?;
        if !final_values.is_empty() && (criterion.horizon().is_none() || !targets.is_empty()) {
            let (problem, hint) = match targets.is_empty() {
                true => (
                    "it is paid after the last step, and there is no horizon",
                    "give a `horizon`, or leave this out",
                ),
                false => (
                    "a chance of reaching some states has no payoffs",
                    "leave out this, or `reach` and `avoid`",
                ),
            };
            return Err(Error::invalid(format!("final_{}", mdp.sense.word()), problem, hint));
        }
        if !targets.is_empty() {
            let (key, sense, prized) = if reach.is_empty() {
                ("avoid", Sense::Cost, &avoid)
            } else {
                ("reach", Sense::Reward, &reach)
            };
            if criterion.discount() != 1.0 || criterion == Criterion::Average {
                let hint =
                    "leave out the criterion for the chance of ever getting there, or give a `horizon` alone";
                return Err(Error::invalid(key, "a chance has no discount and no long-run average", hint));
            } else if let Some(state) = targets.iter().find(|&&state| state >= listed) {
                return Err(Error::invalid(
                    key,
                    format!("there is no state {state}"),
                    "count the states from 0",
                ));
            }
            final_values = vec![0.0; listed];
            prized.iter().for_each(|&state| final_values[state] = 1.0);
            if let Some(&state) = avoid.iter().find(|&&state| !reach.is_empty() && final_values[state] == 1.0)
            {
                let problem = format!("the state `{}` is also one to reach", states.text(state));
                return Err(Error::invalid("avoid", problem, "list it only once"));
            }
            mdp = mdp.absorbed(&targets, sense)?.into();
        }
        if ambiguity.is_none() && (0..mdp.pairs()).any(|pair| mdp.rows.entries(pair, 0).1.contains(&0.0)) {
            mdp = mdp
                .rewritten(MdpBuilder::new(listed, mdp.sense), |_, one, ends, row| {
                    row.push((one, 1.0, ends))
                })?
                .finish_like(&mdp)?
                .into();
        }
        if criterion == Criterion::Average && !mdp.endings().is_empty() {
            if confidence.is_some() {
                let problem = "in the long run, the sets would not cover where episodes begin";
                return Err(Error::invalid("ambiguity.confidence", problem, "use a discount or a horizon"));
            }
            let first = self.first.as_ref().or(start.as_ref()).ok_or_else(|| self.no_restart())?;
            mdp = mdp.restarting(&first.chances())?.into();
        } else if !mdp.endings().is_empty() {
            mdp = mdp.resting(&final_values, !targets.is_empty())?.into();
        }
        if mdp.states() > listed {
            if ambiguity.as_ref().is_some_and(|own| matches!(own.set, MdpSet::Wasserstein { .. })) {
                let hint =
                    "let episodes end in states that lead to themselves with no reward, or use another kind";
                return Err(Error::invalid("ambiguity.kind", "the end of an episode has no position", hint));
            }
            states.push_new("terminated");
            final_values.extend((!final_values.is_empty()).then_some(0.0));
        }
        if let Some(confidence) = confidence {
            mdp = mdp.with_confidence(confidence, payoff_range, &targets)?.into();
        }
        let (actions, start, is_chance) =
            (self.actions.clone(), start.unwrap_or(MdpStart::Any(listed)), !targets.is_empty());
        Ok(MdpModel { name, mdp, states, actions, criterion, start, ambiguity, final_values, is_chance })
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

    /// A copy with no payoffs, in which nothing leaves the `targets`.
    fn absorbed(&self, targets: &[usize], sense: Sense) -> Result<Self> {
        let mut absorbs = vec![false; self.states()];
        targets.iter().for_each(|&state| absorbs[state] = true);
        let builder =
            self.rewritten(MdpBuilder::listing(self.states(), sense), |state, one, ends, row| {
                let to = if absorbs[state] { state as u32 } else { one.to };
                row.push((Transition { to, payoff: 0.0, ..one }, 1.0, ends && !absorbs[state]));
            })?;
        builder.finish_like(self)
    }

    /// Each ending leads to its successor if that rests already, and otherwise to a new last state that does. An episode
    /// that has ended gets no final value, unless those mark the states whose chance is asked for.
    fn resting(&self, final_values: &[f64], is_chance: bool) -> Result<Self> {
        let is_paid = |state| !is_chance && final_values.get(state).is_some_and(|value: &f64| *value != 0.0);
        let rests = Vec::from_iter((0..self.states()).map(|state| {
            let mut all = self.rows.pairs(state).flat_map(|pair| self.transitions(pair));
            all.all(|one| one.to as usize == state && one.payoff == 0.0) && !is_paid(state)
        }));
        let mut outcomes = (0..self.pairs()).flat_map(|pair| self.outcomes(pair));
        let adds_state = outcomes.any(|(one, ends)| ends && !rests[one.to as usize]);
        let (rest, builder) =
            (self.states() as u32, MdpBuilder::listing(self.states() + usize::from(adds_state), self.sense));
        let mut builder = self.rewritten(builder, |_, one, ends, row| {
            row.push((
                Transition { to: if ends && !rests[one.to as usize] { rest } else { one.to }, ..one },
                1.0,
                ends,
            ));
        })?;
        if adds_state {
            let stay = Transition { to: rest, probability: 1.0, payoff: 0.0 };
            builder.uncertain_action(0, &[stay], self.row_set(None, &[[1.0; 2]]), |_| false)?;
            builder.end_state()?;
        }
        builder.finish_like(self)
    }

    /// Each ending leads to the states in which episodes begin, which `first` gives with their chances.
    fn restarting(&self, first: &[(u32, f64)]) -> Result<Self> {
        let count = self.transition_count() as f64 + self.endings.len() as f64 * first.len() as f64;
        check_memory("average", BYTES_PER_TRANSITION * count, "let episodes begin in fewer states")?;
        let builder =
            self.rewritten(MdpBuilder::listing(self.states(), self.sense), |_, one, ends, row| match ends {
                true => row.extend(first.iter().map(|&(to, share)| (Transition { to, ..one }, share, true))),
                false => row.push((one, 1.0, false)),
            })?;
        builder.finish_like(self)
    }

    /// The set of a pair, or of a new one that is certain, given its intervals.
    fn row_set<'a>(&self, pair: Option<usize>, intervals: &'a [[f64; 2]]) -> RowSet<'a> {
        match (self.radii.is_empty(), self.intervals.is_empty()) {
            (false, _) => RowSet::Radius(pair.map_or(0.0, |pair| self.radii[pair])),
            (_, false) => RowSet::Intervals(intervals),
            _ => RowSet::Common,
        }
    }

    /// Adds every state to a builder. `replace` sees each transition with its state and whether it ends an episode,
    /// and lists those that take its place, each with its share of the chance and whether it does.
    fn rewritten(
        &self,
        mut builder: MdpBuilder,
        replace: impl Fn(usize, Transition, bool, &mut Vec<(Transition, f64, bool)>),
    ) -> Result<MdpBuilder> {
        let (mut parts, mut row, mut intervals) = (Vec::new(), Vec::new(), Vec::new());
        for state in 0..self.states() {
            for pair in self.rows.pairs(state) {
                parts.clear();
                row.clear();
                intervals.clear();
                for (entry, (one, ends)) in self.rows.entry_range(pair, 0).zip(self.outcomes(pair)) {
                    replace(state, one, ends, &mut parts);
                    for &(new, share, _) in &parts[row.len()..] {
                        row.push(Transition { probability: new.probability * share, ..new });
                        intervals.extend(self.intervals.get(entry).map(|ends| ends.map(|end| end * share)));
                    }
                }
                let set = self.row_set(Some(pair), &intervals);
                builder.uncertain_action(self.rows.choice(pair), &row, set, |index| parts[index].2)?;
            }
            builder.end_state()?;
        }
        Ok(builder)
    }
}

impl MdpBuilder {
    /// The finished MDP, with the evidence of the one that it was made from.
    fn finish_like(self, source: &Mdp) -> Result<Mdp> {
        Ok(Mdp { evidence: source.evidence.clone(), ..self.finish()? })
    }
}
