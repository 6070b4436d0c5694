//! A learner whose states have few actions, repacked for a long stretch of updates.
//!
//! Such a loop is held back by its number of instructions. Here all of a state lies at one address, and its
//! Q is stored twice in a row, so that the actions other than any one follow it at fixed offsets.

use super::GainLearner;
use super::learner::Gain;
use super::steps::Tally;
use crate::tabular::learn::Number;

/// The most actions in a state.
pub(super) const MOST: usize = 8;

/// `ACTIONS` is the most that any state has. A state with fewer has a Q of minus infinity for the rest.
pub(super) struct Packed<'a, const ACTIONS: usize> {
    states: Vec<State>,
    gain: Gain,
    learner: &'a mut GainLearner,
}

struct State {
    q: [f64; 2 * MOST],
    visits: [Tally; MOST],
    first_pair: usize,
}

impl<'a, const ACTIONS: usize> Packed<'a, ACTIONS> {
    /// The learner must not go on for longer than its steps were scaled for.
    #[inline(always)]
    pub fn new(learner: &'a mut GainLearner) -> Self {
        let state = |state| {
            let (pairs, mut q, mut visits) =
                (learner.pairs(state), [f64::NEG_INFINITY; 2 * MOST], [Tally::of(0); MOST]);
            for (action, pair) in pairs.clone().enumerate() {
                (q[action], q[action + ACTIONS], visits[action]) =
                    (learner.q[pair], learner.q[pair], learner.visits[pair]);
            }
            State { q, visits, first_pair: pairs.start }
        };
        Self { states: (0..learner.states()).map(state).collect(), gain: learner.gain, learner }
    }

    #[inline(always)]
    pub fn learner(&self) -> &GainLearner {
        self.learner
    }

    /// As [`GainLearner::update`].
    #[inline(always)]
    pub fn update(&mut self, state: usize, pair: usize, target: f64) {
        let GainLearner { steps, table, onward, .. } = &mut *self.learner;
        let (worth, State { q, visits, first_pair }) = (&mut onward[state], &mut self.states[state]);
        let action = pair.wrapping_sub(*first_pair) % MOST;
        // The others are read first: a load that may or may not meet the store just before it is slow.
        let others = (2..ACTIONS).fold(q[action + 1], |best, offset| best.larger(q[action + offset]));
        let new = self.gain.move_q(q[action], target, table[visits[action].slot()]);
        (q[action], q[action + ACTIONS], visits[action]) = (new, new, visits[action].next());
        *worth = self.gain.worth(steps, state, others.larger(new));
    }

    #[inline(always)]
    pub fn unpack(self) {
        let Self { states, gain, learner } = self;
        learner.gain = gain;
        for (state, State { q, visits, .. }) in states.iter().enumerate() {
            for (action, pair) in learner.pairs(state).enumerate() {
                (learner.q[pair], learner.visits[pair]) = (q[action], visits[action]);
            }
        }
    }
}
