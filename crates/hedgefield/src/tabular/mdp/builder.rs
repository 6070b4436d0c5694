//! Building an [`Mdp`] pair by pair, with every check.

use super::Mdp;
use crate::ambiguity::SPECK;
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

/// The set of laws around one pair's row. All pairs of an MDP have the same sort.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowSet<'a> {
    /// None of its own.
    Common,
    /// A ball of this radius.
    Radius(f64),
    /// Each transition's least and greatest chance. If the probabilities are NaN, the reference row lies equally far
    /// along every interval.
    Intervals(&'a [[f64; 2]]),
}

/// Takes the states in order, and each state's actions in rising order.
#[derive(Clone, Debug)]
pub struct MdpBuilder {
    mdp: Mdp,
    states: usize,
    last_action: Option<u32>,
    keeps_zeros: bool,
}

impl MdpBuilder {
    /// Starts at state 0 of so many.
    pub fn new(states: usize, sense: Sense) -> Self {
        Self {
            mdp: Mdp {
                rows: Rows::new(1),
                own_rewards: Vec::new(),
                endings: Vec::new(),
                radii: Vec::new(),
                intervals: Vec::new(),
                margins: Vec::new(),
                sense,
                evidence: None,
            },
            states,
            last_action: None,
            keeps_zeros: false,
        }
    }

    /// [`Self::new`], but a transition of probability 0 stays listed, so that an adversary may use it.
    pub fn listing(states: usize, sense: Sense) -> Self {
        Self { keeps_zeros: true, ..Self::new(states, sense) }
    }

    /// Makes room for so many more pairs and transitions.
    pub fn reserve(&mut self, pairs: usize, transitions: usize) {
        self.mdp.rows.reserve(pairs, transitions);
    }

    /// Takes another builder's states as its next ones, so that threads can each build some. Both have just
    /// ended a state.
    pub fn append(&mut self, later: Self) {
        let (Mdp { rows, own_rewards, endings, radii, intervals, .. }, mut later) =
            (&mut self.mdp, later.mdp);
        radii.append(&mut later.radii);
        intervals.append(&mut later.intervals);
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
        self.add(action, transitions, &[], ends).map(drop)
    }

    /// [`Self::episodic_action`], with a set of its own around the row.
    pub fn uncertain_action(
        &mut self,
        action: u32,
        transitions: &[Transition],
        set: RowSet,
        ends: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let key = |state| format!("transitions.{state}.{action}");
        match set {
            RowSet::Common => self.episodic_action(action, transitions, ends),
            RowSet::Radius(radius) if radius.is_finite() && radius >= 0.0 => {
                let added = self.add(action, transitions, &[], ends)?;
                self.mdp.radii.extend(added.then_some(radius));
                Ok(())
            }
            RowSet::Radius(radius) => {
                let (key, problem) = (key(self.mdp.states()) + ".0", format!("{radius} is not a radius"));
                Err(Error::invalid(key, problem, "use a finite number, 0 or more"))
            }
            RowSet::Intervals(intervals) => {
                let (mut row, mut intervals) = (transitions.to_vec(), intervals.to_vec());
                fit_intervals(&mut row, &mut intervals, self.mdp.sense).map_err(
                    |(place, problem, hint)| {
                        Error::invalid(
                            key(self.mdp.states())
                                + &place.map_or(String::new(), |place| format!(".{place}")),
                            problem,
                            hint,
                        )
                    },
                )?;
                self.add(action, &row, &intervals, ends).map(drop)
            }
        }
    }

    /// Tells whether the action is allowed.
    #[inline]
    fn add(
        &mut self,
        action: u32,
        transitions: &[Transition],
        bounds: &[[f64; 2]],
        ends: impl Fn(usize) -> bool,
    ) -> Result<bool> {
        let Mdp { rows, own_rewards, endings, intervals, sense, .. } = &mut self.mdp;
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
            return Ok(false);
        }
        if (sum - 1.0).abs() > LAW_SLACK {
            let problem = format!("the probabilities sum to {}, not 1", sum as f32);
            return Err(Error::invalid(key(), problem, "change them so that they sum to 1"));
        }
        let keeps_zeros = self.keeps_zeros || !bounds.is_empty();
        let is_kept = |one: &Transition| one.probability > 0.0 || keeps_zeros && one.payoff.is_finite();
        let possible = || transitions.iter().filter(|one| is_kept(one));
        let first = possible().next().map_or(0.0, |transition| transition.payoff);
        let varies = possible().any(|transition| transition.payoff != first);
        if varies || !own_rewards.is_empty() {
            spell_out(rows, own_rewards);
            own_rewards.extend(possible().map(|transition| sense.apply(transition.payoff)));
        }
        for (index, transition) in transitions.iter().enumerate().filter(|(_, one)| is_kept(one)) {
            intervals.extend(bounds.get(index));
            if ends(index) {
                endings.push(rows.entry_count());
            }
            rows.push_entry(transition.to, transition.probability / sum);
        }
        rows.end_shock(if varies { mean / sum } else { sense.apply(first) });
        rows.end_pair(action);
        Ok(true)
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
        let Mdp { radii, intervals, .. } = &self.mdp;
        let counts = [radii.len(), intervals.len()];
        if ![[0, 0], [self.mdp.pairs(), 0], [0, self.mdp.transition_count()]].contains(&counts) {
            let hint = "give every pair a radius, or every pair intervals, or none either";
            return Err(Error::invalid("transitions", "the pairs have different sorts of sets", hint));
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

/// Checks that a row's intervals hold a law, and that its probabilities, if it has any, are one. Where only one law
/// fits, to within rounding, the intervals close on it. A fault comes with the place of its transition, and a hint.
fn fit_intervals(
    row: &mut [Transition],
    intervals: &mut [[f64; 2]],
    sense: Sense,
) -> Result<(), (Option<usize>, String, &'static str)> {
    if row.len() != intervals.len() {
        return Err((None, "the intervals do not fit the transitions".into(), "give each transition one"));
    }
    for (place, (one, &[low, high])) in row.iter().zip(&*intervals).enumerate() {
        let fault = |problem, hint| Err((Some(place), problem, hint));
        if let Some(end) = [low, high].into_iter().find(|end| !(0.0..=1.0 + LAW_SLACK).contains(end)) {
            return fault(format!("{end} is not a probability"), "give `low` and `high` from 0 to 1");
        } else if low > high {
            return fault(
                format!("`low` is {low}, which is above `high`, {high}"),
                "swap them, or correct one",
            );
        } else if one.probability < low - LAW_SLACK || one.probability > high + LAW_SLACK {
            let problem = format!("the probability {} is not between {low} and {high}", one.probability);
            return fault(problem, "widen the interval, or leave out the probabilities");
        }
    }
    if let Some(one) = row
        .iter_mut()
        .zip(&*intervals)
        .find(|(one, ends)| ends[1] > 0.0 && sense.apply(one.payoff) == f64::NEG_INFINITY)
    {
        // The action is forbidden, whatever its other rows say.
        one.0.probability = 1.0;
        row.iter_mut().for_each(|one| one.probability = one.probability.max(0.0));
        return Ok(());
    }
    let [least, most] = [0, 1].map(|end| intervals.iter().map(|ends| ends[end]).sum::<f64>());
    if least > 1.0 + LAW_SLACK {
        return Err((
            None,
            format!("the intervals hold no law, since `low` sums to {}", least as f32),
            "lower them to a sum of 1 or less",
        ));
    } else if most < 1.0 - LAW_SLACK {
        return Err((
            None,
            format!("the intervals hold no law, since `high` sums to {}", most as f32),
            "raise them to a sum of 1 or more",
        ));
    }
    let (sum, only) =
        (row.iter().map(|one| one.probability).sum::<f64>(), [least >= 1.0 - SPECK, most <= 1.0]);
    for (one, ends) in row.iter_mut().zip(intervals) {
        if let Some(end) = only.iter().position(|&only| only) {
            *ends = [ends[end] / [least, most][end]; 2];
        }
        if sum.is_nan() || only.contains(&true) && (sum - 1.0).abs() <= LAW_SLACK {
            let along = if only.contains(&true) { 0.0 } else { (1.0 - least) / (most - least) };
            one.probability = ends[0] + along * (ends[1] - ends[0]);
        } else {
            // The solvers count on the reference row being in its set.
            *ends = [ends[0].min(one.probability / sum), ends[1].max(one.probability / sum)];
        }
    }
    Ok(())
}
