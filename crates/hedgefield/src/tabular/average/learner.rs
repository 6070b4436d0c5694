//! A learner that its caller feeds, one transition at a time.

use std::ops::Range;

use super::rule::GainRule;
use super::steps::Steps;
use crate::error::{Error, Result};
use crate::tabular::learn::trajectory::QTable;
use crate::tabular::learn::{Rule, first_highest};

/// SSP or RVI Q-learning, fed by its caller. Rewards are maximised: negate a cost.
///
/// Pairs are numbered state by state, so with A actions in each the pair (s, a) is `s * A + a`.
///
/// ```
/// use hedgefield::average::{GainLearner, Scales, Steps};
/// use hedgefield::options::{LearnMethod, LearnOptions};
///
/// let rewards = [0.0, 3.0];
/// let scales = Scales { reference: 0, return_time: 2.0, memory: 2.0, sweeps: 1e4, first_gain: 0.0, rewards };
/// let steps = Steps::new(LearnMethod::Ssp, scales, &LearnOptions::default())?;
/// let mut learner = GainLearner::new(&[2, 1], steps, 0.0)?;
/// for _ in 0..10_000 {
///     learner.observe(0, 0, 1.0, 0)?; // stay for 1,
///     learner.observe(0, 1, 0.0, 1)?; // or leave for 0
///     learner.observe(1, 0, 3.0, 0)?; // and come back for 3
/// }
/// assert!((learner.gain() - 1.5).abs() < 1e-3);
/// assert_eq!(learner.greedy(0), 1);
/// # Ok::<(), hedgefield::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GainLearner {
    steps: Steps,
    pub(super) table: QTable<GainRule>,
}

impl GainLearner {
    /// A learner for states with so many actions each, all of whose Q start at `initial_q`.
    pub fn new(actions: &[usize], steps: Steps, initial_q: f64) -> Result<Self> {
        let pairs = actions.iter().try_fold(0_u32, |sum, &count| sum.checked_add(count.try_into().ok()?));
        if pairs.is_none() || actions.contains(&0) {
            let hint = "give each state one or more, and fewer than 2^32 in all";
            return Err(Error::invalid("actions", "a state has no action, or there are too many", hint));
        }
        check_reference(steps.reference(), actions.len())?;
        let algorithm = steps.algorithm(actions, false, initial_q);
        Ok(Self { steps, table: QTable::new(actions.iter().copied(), 1.0, algorithm) })
    }

    /// Learns from one transition.
    pub fn observe(&mut self, state: usize, action: usize, reward: f64, next: usize) -> Result<()> {
        if state.max(next) >= self.states() || action >= self.pairs(state).len() || !reward.is_finite() {
            let problem =
                format!("state {state}, action {action}, reward {reward}, next state {next} cannot occur");
            return Err(Error::invalid("transition", problem, "count from 0, and use a finite reward"));
        }
        self.update(state, self.pairs(state).start + action, reward + self.values()[next]);
        Ok(())
    }

    /// Moves one pair of `state` towards a sample of the reward plus [`Self::values`] at the next state.
    ///
    /// # Panics
    /// If there is no such state or pair.
    pub fn update(&mut self, state: usize, pair: usize, target: f64) {
        self.table.update(state, pair, target);
    }

    /// The action to take: with chance `exploration` any, and otherwise the best. `bits` are random.
    pub fn act(&self, state: usize, exploration: f64, bits: u64) -> usize {
        self.table.act(state, exploration, bits)
    }

    /// The first action with the highest Q.
    pub fn greedy(&self, state: usize) -> usize {
        first_highest(self.q()[self.pairs(state)].iter().copied())
    }

    /// The estimate of the best long-run reward per step.
    pub fn gain(&self) -> f64 {
        self.table.rule.gain()
    }

    /// Each pair's Q.
    pub fn q(&self) -> &[f64] {
        &self.table.q
    }

    /// What each state is worth as a next state: its highest Q, but 0 at SSP's reference.
    pub fn values(&self) -> &[f64] {
        &self.table.continuation
    }

    /// Its settings.
    pub fn steps(&self) -> &Steps {
        &self.steps
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.values().len()
    }

    /// A state's pairs.
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.table.pairs(state)
    }
}

pub(super) fn check_reference(reference: usize, states: usize) -> Result<()> {
    if reference < states {
        return Ok(());
    }
    let hint = format!("use one of the {states} states, counted from 0, or leave it out");
    Err(Error::invalid("learn.reference_state", format!("there is no state {reference}"), hint))
}
