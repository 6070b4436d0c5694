//! Building an [`Mdp`] pair by pair, with every check.

use super::Mdp;
use crate::error::{Error, LAW_SLACK, Result};
use crate::population::Sense;
use crate::tabular::table::Rows;

/// One thing that can happen to a state-action pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The next state.
    pub to: u32,
    /// Its chance.
    pub probability: f64,
    /// The reward or cost. A reward of minus infinity, or an infinite cost, forbids the action.
    pub payoff: f64,
}

/// Takes the states in order, and each state's actions in rising order.
#[derive(Clone, Debug)]
pub struct MdpBuilder {
    mdp: Mdp,
    states: usize,
    last_action: Option<u32>,
}

impl MdpBuilder {
    /// Starts at state 0 of so many.
    pub fn new(states: usize, sense: Sense) -> Self {
        Self {
            mdp: Mdp {
                rows: Rows::new(1),
                own_rewards: Vec::new(),
                endings: Vec::new(),
                sense,
                evidence: None,
            },
            states,
            last_action: None,
        }
    }

    /// Makes room for so many more pairs and transitions.
    pub fn reserve(&mut self, pairs: usize, transitions: usize) {
        self.mdp.rows.reserve(pairs, transitions);
    }

    /// Takes another builder's states as its next ones, so that threads can each build some. Both have just
    /// ended a state.
    pub fn append(&mut self, later: Self) {
        let (Mdp { rows, own_rewards, endings, .. }, mut later) = (&mut self.mdp, later.mdp);
        endings.extend(later.endings.iter().map(|entry| entry + rows.entry_count()));
        if !own_rewards.is_empty() || !later.own_rewards.is_empty() {
            spell_out(rows, own_rewards);
            spell_out(&later.rows, &mut later.own_rewards);
            own_rewards.append(&mut later.own_rewards);
        }
        rows.append(&later.rows);
    }

    /// Adds an action to the current state. Probabilities within 1e-6 of summing to 1 are rescaled.
    ///
    /// An error's key is `transitions.STATE.ACTION`, then `.INDEX` if one transition is at fault.
    pub fn action(&mut self, action: u32, transitions: &[Transition]) -> Result<()> {
        self.episodic_action(action, transitions, |_| false)
    }

    /// [`Self::action`], where `ends` tells by its index whether a transition ends an episode. That takes effect
    /// in [`MdpTable::model`](super::MdpTable::model), since its meaning depends on the criterion.
    pub fn episodic_action(
        &mut self,
        action: u32,
        transitions: &[Transition],
        ends: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let Mdp { rows, own_rewards, endings, sense, .. } = &mut self.mdp;
        let key = || format!("transitions.{}.{action}", rows.states());
        if self.last_action.replace(action) >= Some(action) {
            return Err(Error::invalid(
                key(),
                "the action is out of order",
                "give each state's actions once, rising",
            ));
        }
        let (mut sum, mut mean) = (0.0, 0.0);
        for (index, &Transition { to, probability, payoff }) in transitions.iter().enumerate() {
            let fault = |problem: String, hint: &str| {
                Err(Error::invalid(format!("{}.{index}", key()), problem, hint))
            };
            if !(probability >= 0.0 && probability.is_finite()) {
                return fault(format!("{probability} is not a probability"), "use a number from 0 to 1");
            } else if payoff.is_nan() || sense.apply(payoff) == f64::INFINITY {
                return fault(format!("the {} is {payoff}", sense.word()), "use a finite number");
            } else if to as usize >= self.states {
                return fault(format!("there is no state {to}"), "number the states from 0");
            }
            sum += probability;
            mean += if probability > 0.0 { probability * sense.apply(payoff) } else { 0.0 };
        }
        if mean == f64::NEG_INFINITY {
            return Ok(());
        }
        if (sum - 1.0).abs() > LAW_SLACK {
            let problem = format!("the probabilities sum to {}, not 1", sum as f32);
            return Err(Error::invalid(key(), problem, "change them so that they sum to 1"));
        }
        let possible = || transitions.iter().filter(|transition| transition.probability > 0.0);
        let first = possible().next().map_or(0.0, |transition| transition.payoff);
        let varies = possible().any(|transition| transition.payoff != first);
        if varies || !own_rewards.is_empty() {
            spell_out(rows, own_rewards);
            own_rewards.extend(possible().map(|transition| sense.apply(transition.payoff)));
        }
        for (index, transition) in transitions.iter().enumerate().filter(|(_, one)| one.probability > 0.0) {
            if ends(index) {
                endings.push(rows.entry_count());
            }
            rows.push_entry(transition.to, transition.probability / sum);
        }
        rows.end_shock(if varies { mean / sum } else { sense.apply(first) });
        rows.end_pair(action);
        Ok(())
    }

    /// Moves on to the next state. An error's key is `transitions.STATE`.
    pub fn end_state(&mut self) -> Result<()> {
        let rows = &mut self.mdp.rows;
        let state = rows.states();
        rows.end_state();
        self.last_action = None;
        if rows.pairs(state).is_empty() {
            let hint = "give it one; to make it final, let it lead to itself with probability 1";
            return Err(Error::invalid(
                format!("transitions.{state}"),
                "the state has no action that is allowed",
                hint,
            ));
        }
        Ok(())
    }

    /// The finished MDP.
    pub fn finish(self) -> Result<Mdp> {
        if self.states == 0 || self.mdp.states() != self.states {
            let problem = format!("{} of {} states were given", self.mdp.states(), self.states);
            return Err(Error::invalid("transitions", problem, "give every state, and at least one"));
        }
        Ok(self.mdp)
    }
}

/// Gives each entry its pair's reward, unless the entries have their own.
fn spell_out(rows: &Rows, own_rewards: &mut Vec<f64>) {
    if own_rewards.is_empty() {
        for pair in 0..rows.pair_count() {
            own_rewards.resize(rows.entry_range(pair, 0).end, rows.reward(pair, 0));
        }
    }
}
