//! An MDP as its author sees it: with a name, labels and a criterion.

use std::sync::Arc;

use super::{Mdp, MdpAmbiguity, MdpSolution, MdpStart};
use crate::error::{Error, Result};
use crate::options::{Options, SolveOptions};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::solve::{Plan, total};
use crate::tabular::table::Rows;

/// What the states, or the actions, of an [`Mdp`] are called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Labels {
    /// Whole numbers, rising.
    Numbers(Vec<u32>),
    /// Any text.
    Names(Vec<String>),
}

impl Labels {
    /// The numbers from 0.
    pub fn counting(count: usize) -> Self {
        Self::Numbers((0..count as u32).collect())
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Names(names) => names.len(),
        }
    }

    /// One label, as text.
    pub fn text(&self, index: usize) -> String {
        match self {
            Self::Numbers(numbers) => numbers[index].to_string(),
            Self::Names(names) => names[index].clone(),
        }
    }

    /// The place of a label. As in a table, `3.0` is another spelling of `3`.
    pub fn find(&self, text: &str) -> Option<usize> {
        let whole = Self::whole(text);
        match self {
            Self::Numbers(numbers) => numbers.binary_search(&whole.or_else(|| text.parse().ok())?).ok(),
            Self::Names(names) => {
                let place = |text: &str| names.iter().position(|name| name == text);
                place(text).or_else(|| place(&whole?.to_string()))
            }
        }
    }

    /// The number that a label is: `3`, or `3.0` and `3e+0` as array libraries write it. With a leading zero, as
    /// in `011`, digits are a name.
    pub fn whole(text: &str) -> Option<u32> {
        match text.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'0'..=b'9', ..] => text.parse().ok().or_else(|| {
                let spelt_as_float = text.contains('.') || text.contains("e+");
                text.parse()
                    .ok()
                    .filter(|number: &f64| spelt_as_float && number.fract() == 0.0)
                    .map(|number| number as u32)
            }),
            _ => None,
        }
    }

    /// Adds a label unlike the others: the next number, or `name` in as many brackets as that takes.
    pub(super) fn push_new(&mut self, name: &str) {
        match self {
            Self::Numbers(numbers) => numbers.push(numbers.last().map_or(0, |last| last + 1)),
            Self::Names(names) => {
                let mut spellings =
                    std::iter::successors(Some(name.to_owned()), |name| Some(format!("({name})")));
                let new = spellings.find(|name| !names.contains(name));
                names.extend(new);
            }
        }
    }
}

/// An [`Mdp`] with all that a report on it needs.
#[derive(Clone, Debug, PartialEq)]
pub struct MdpModel {
    /// For titles.
    pub name: String,
    /// The transitions and payoffs.
    pub mdp: Arc<Mdp>,
    /// One label for each state.
    pub states: Labels,
    /// One label for each action number.
    pub actions: Labels,
    /// How payoffs add up.
    pub criterion: Criterion,
    /// Where the reported value is taken.
    pub start: MdpStart,
    /// How wrong its rows may be.
    pub ambiguity: Option<MdpAmbiguity>,
    /// What each state pays after the last step of a horizon or, for the total, once it has absorbed the process.
    /// Empty if that is nothing.
    pub final_values: Vec<f64>,
    /// Whether its values are the chances of reaching the states whose final value is 1.
    pub is_chance: bool,
}

impl MdpModel {
    /// Solves exactly. Of the options, only `solve` matters. It is an error if the value at the start is infinite.
    pub fn solve(&self, options: &Options, observer: &dyn Observer) -> Result<MdpSolution> {
        observer.begin("planning", None);
        self.finite_plan(&options.solve, observer).map(|plan| self.mdp.solution(plan))
    }

    /// The exact values of a policy: each state's action, step after step if there is a horizon.
    pub fn evaluate(
        &self,
        actions: &[u32],
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<MdpSolution> {
        let states = self.mdp.states();
        let allowed = |(cell, &action): (usize, &u32)| self.pair(cell % states, action).is_some();
        if actions.len() != states * self.criterion.stages() || !actions.iter().enumerate().all(allowed) {
            return Err(Error::invalid(
                "policy",
                "its actions are not the MDP's",
                "give each state one that it allows",
            ));
        }
        self.plan(Some(actions), &options.solve, observer).map(|plan| self.mdp.solution(plan))
    }

    pub(crate) fn plan(
        &self,
        given: Option<&[u32]>,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        let name = &|state| self.states.text(state);
        self.with_table(|table| self.mdp.run(table, self.criterion, given, options, name, observer))
            .map_err(|error| self.blame_sets(error))
    }

    /// Where a total is refused under a log's sets, they are the cause, and no change to the table would help.
    fn blame_sets(&self, error: Error) -> Error {
        let is_logged = self.ambiguity.as_ref().is_some_and(|own| own.confidence.is_some());
        match error {
            Error::Invalid { key, problem, .. }
                if key == "discount" && is_logged && self.criterion == Criterion::TOTAL =>
            {
                let hint = "the cause is ambiguity.confidence, whose sets let any state follow any other; \
                            use a discount below 1, or a horizon";
                Error::invalid(key, problem, hint)
            }
            other => other,
        }
    }

    pub(crate) fn finite_plan(&self, options: &SolveOptions, observer: &dyn Observer) -> Result<Plan> {
        let plan = self.plan(None, options, observer)?;
        let Some(lost) = self.restless(&plan.values).filter(|_| !self.headline(&plan.values).is_finite())
        else {
            return Ok(plan);
        };
        let hint = "give them a way to a state that leads to itself with no reward, or set `start` to another state; \
                    or use a discount below 1, a horizon or the long-run average";
        Err(self.blame_sets(Error::invalid("discount", lost, hint)))
    }

    /// A sentence that names the states whose `values` are infinite, if there are any.
    pub fn restless(&self, values: &[f64]) -> Option<String> {
        let lost = Vec::from_iter((0..self.mdp.states()).filter(|&state| values[state].is_infinite()));
        (!lost.is_empty()).then(|| {
            let (named, word) = (total::named_states(&lost, &|state| self.states.text(state)), self.mdp.sense.word());
            let against = if self.is_robust() { " against the worst rows" } else { "" };
            format!("from {named} no policy is sure to come to rest{against}, so the total {word} there is infinitely bad")
        })
    }

    /// For the total, a sentence that names the states in which a policy stays for ever for free, though they do not absorb.
    pub fn idling(&self, solution: &MdpSolution) -> Option<String> {
        let (table, states) = (self.mdp.table(), self.mdp.states());
        let is_free = |state| solution.values[state] == 0.0 && !table.absorbs(state);
        if self.criterion != Criterion::TOTAL || self.is_chance || !(0..states).any(is_free) {
            return None;
        }
        let mut chain = Rows::new(1);
        for (state, &action) in solution.actions.iter().enumerate() {
            table.possible(self.pair(state, action)?).for_each(|edge| chain.push_entry(edge.to as u32, 1.0));
            chain.end_shock(0.0);
            chain.end_pair(0);
            chain.end_state();
        }
        let classes = chain.closed_classes(0..states).into_iter().flatten();
        let idle = Vec::from_iter(classes.map(|state| state as usize).filter(|&state| is_free(state)));
        let named =
            (!idle.is_empty()).then(|| total::named_states(&idle, &|state| self.states.text(state)))?;
        Some(format!("the policy stays for ever in {named}, where no step has a {}", self.mdp.sense.word()))
    }

    pub(super) fn pair(&self, state: usize, action: u32) -> Option<usize> {
        self.mdp.rows.pairs(state).find(|&pair| self.mdp.rows.choice(pair) == action)
    }

    /// The one number that stands for the states' values.
    pub fn headline(&self, values: &[f64]) -> f64 {
        self.start.mean(values)
    }
}
