//! The two update rules, one transition at a time.

use std::ops::Range;
use std::sync::Arc;

use super::Steps;
use super::steps::Tally;
use crate::error::{Error, Result};
use crate::options::LearnMethod;
use crate::tabular::learn::{Number, first_highest, happens, pick};

const NO_STATE: usize = usize::MAX;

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
    pub(super) steps: Steps,
    /// The steps for Q, by slot, as far as the run is meant to go.
    pub(super) table: Arc<[f64]>,
    /// Each state's first pair, and its number of pairs.
    spans: Vec<[u32; 2]>,
    pub(super) q: Vec<f64>,
    pub(super) visits: Vec<Tally>,
    /// max Q at each state, but 0 at SSP's reference.
    pub(super) onward: Vec<f64>,
    pub(super) gain: Gain,
}

/// The gain, and how it moves with Q.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gain {
    value: f64,
    /// SSP's reference; under RVI, no state.
    pinned: usize,
    /// One over the number of pairs: of `pinned`, or under RVI of all states.
    share: f64,
    /// The updates made at `pinned`, times `share`.
    sweeps: f64,
}

impl Gain {
    /// A pair's new Q. RVI's gain follows the mean of Q.
    #[inline(always)]
    pub fn move_q(&mut self, old: f64, target: f64, step: f64) -> f64 {
        let change = step * (target - (old + self.value));
        if self.pinned == NO_STATE {
            self.value += self.share * change;
        }
        old + change
    }

    /// What a state is worth as a next state, after an update. SSP's reference takes the slow step instead.
    #[inline(always)]
    pub fn worth(&mut self, steps: &Steps, state: usize, highest: f64) -> f64 {
        if state != self.pinned {
            return highest;
        }
        std::hint::cold_path();
        self.value = steps.within_rewards(self.value + self.share * steps.gain_step(self.sweeps) * highest);
        self.sweeps += self.share;
        0.0
    }
}

impl GainLearner {
    /// A learner for states with so many actions each, all of whose Q start at `initial_q`.
    pub fn new(actions: &[usize], steps: Steps, initial_q: f64) -> Result<Self> {
        let pairs = actions.iter().try_fold(0_u32, |sum, &count| sum.checked_add(count.try_into().ok()?));
        let Some(pairs) = pairs.filter(|_| !actions.contains(&0)) else {
            let hint = "give each state one or more, and fewer than 2^32 in all";
            return Err(Error::invalid("actions", "a state has no action, or there are too many", hint));
        };
        check_reference(steps.reference(), actions.len())?;
        let span = |first: &mut u32, &count: &usize| {
            *first += count as u32;
            Some([*first - count as u32, count as u32])
        };
        let (pinned, sharing) = match steps.method {
            LearnMethod::Ssp => (steps.reference(), actions[steps.reference()]),
            LearnMethod::Rvi => (NO_STATE, pairs as usize),
        };
        let updates = steps.scales.sweeps * f64::from(pairs);
        Ok(Self {
            table: (0..Tally::of(updates as u64).slot() + 2).map(|slot| steps.step_in(slot)).collect(),
            spans: actions.iter().scan(0, span).collect(),
            q: vec![initial_q; pairs as usize],
            visits: vec![Tally::of(0); pairs as usize],
            onward: (0..actions.len()).map(|state| if state == pinned { 0.0 } else { initial_q }).collect(),
            gain: Gain {
                value: steps.scales.first_gain,
                pinned,
                share: (sharing as f64).recip(),
                sweeps: 0.0,
            },
            steps,
        })
    }

    /// Learns from one transition.
    pub fn observe(&mut self, state: usize, action: usize, reward: f64, next: usize) -> Result<()> {
        if state.max(next) >= self.states() || action >= self.pairs(state).len() || !reward.is_finite() {
            let problem =
                format!("state {state}, action {action}, reward {reward}, next state {next} cannot occur");
            return Err(Error::invalid("transition", problem, "count from 0, and use a finite reward"));
        }
        self.update(state, self.pairs(state).start + action, reward + self.onward[next]);
        Ok(())
    }

    /// Moves one pair of `state` towards a sample of the reward plus [`Self::onward`] at the next state.
    ///
    /// # Panics
    /// If there is no such state or pair.
    #[inline(always)]
    pub fn update(&mut self, state: usize, pair: usize, target: f64) {
        let (old, visits) = (self.q[pair], self.visits[pair]);
        let step =
            self.table.get(visits.slot()).copied().unwrap_or_else(|| self.steps.step_in(visits.slot()));
        let new = self.gain.move_q(old, target, step);
        (self.q[pair], self.visits[pair]) = (new, visits.next());
        let (q, value) = (&self.q[self.pairs(state)], self.onward[state]);
        // Among a few actions, looking at all is quicker than a branch that guesses wrong.
        let looks = q.len() <= 8 || old == value || state == self.gain.pinned;
        self.onward[state] =
            self.gain.worth(&self.steps, state, if looks { highest(q) } else { new.larger(value) });
    }

    /// The action to take: with chance `exploration` any, and otherwise the best. `bits` are random.
    pub fn act(&self, state: usize, exploration: f64, bits: u64) -> usize {
        match happens(bits, exploration) {
            true => pick(bits, self.pairs(state).len()).0,
            false => self.greedy(state),
        }
    }

    /// The first action with the highest Q.
    pub fn greedy(&self, state: usize) -> usize {
        first_highest(self.q[self.pairs(state)].iter().copied())
    }

    /// The estimate of the best long-run reward per step.
    pub fn gain(&self) -> f64 {
        self.gain.value
    }

    /// Each pair's Q.
    pub fn q(&self) -> &[f64] {
        &self.q
    }

    /// What each state is worth as a next state.
    #[inline(always)]
    pub fn onward(&self) -> &[f64] {
        &self.onward
    }

    /// Its settings.
    pub fn steps(&self) -> &Steps {
        &self.steps
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.spans.len()
    }

    /// A state's pairs.
    #[inline(always)]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        let [first, count] = self.spans[state].map(|number| number as usize);
        first..first + count
    }
}

pub(super) fn check_reference(reference: usize, states: usize) -> Result<()> {
    if reference < states {
        return Ok(());
    }
    let hint = format!("use one of the {states} states, counted from 0, or leave it out");
    Err(Error::invalid("learn.reference_state", format!("there is no state {reference}"), hint))
}

#[inline(always)]
fn highest(q: &[f64]) -> f64 {
    let four = |q: &[f64; 4]| q[0].larger(q[1]).larger(q[2].larger(q[3]));
    // The two ends may overlap, which spares short lists a loop.
    match (q.first_chunk(), q.last_chunk()) {
        (Some(first), Some(last)) if q.len() <= 8 => four(first).larger(four(last)),
        (_, Some(last)) => q.as_chunks().0.iter().map(four).fold(four(last), f64::larger),
        _ => q[0].larger(q[q.len() / 2]).larger(q[q.len() - 1]),
    }
}
