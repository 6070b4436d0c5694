//! The two update rules, one transition or one sweep at a time.

use std::ops::Range;

use super::Steps;
use super::sampler::pick;
use crate::error::{Error, Result};
use crate::options::LearnMethod;

/// Adding row k to the Q of up to 8 actions takes action k out of their maximum.
static HOLES: [[f64; 8]; 8] = {
    let (mut holes, mut action) = ([[0.0; 8]; 8], 0);
    while action < 8 {
        holes[action][action] = f64::NEG_INFINITY;
        action += 1;
    }
    holes
};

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
    steps: Steps,
    /// Each state's first pair, and its number of pairs.
    spans: Vec<[u32; 2]>,
    cells: Vec<Cell>,
    /// max Q at each state, but 0 at SSP's reference.
    onward: Vec<f64>,
    gain: f64,
    /// SSP's reference; under RVI, no state.
    pinned: usize,
    /// The updates made at `pinned`, over its number of pairs.
    sweeps: f64,
    /// Under RVI, one over the number of pairs.
    share: f64,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    q: f64,
    visits: f64,
}

impl GainLearner {
    /// A learner for states with so many actions each, all of whose Q start at `initial_q`.
    pub fn new(actions: &[usize], steps: Steps, initial_q: f64) -> Result<Self> {
        let pairs = actions.iter().try_fold(0_u32, |sum, &count| sum.checked_add(count.try_into().ok()?));
        let Some(pairs) = pairs.filter(|_| !actions.contains(&0)) else {
            let mend = "give each state one or more, and fewer than 2^32 in all";
            return Err(Error::invalid("actions", "a state has no action, or there are too many", mend));
        };
        check_reference(steps.reference(), actions.len())?;
        let span = |first: &mut u32, &count: &usize| {
            *first += count as u32;
            Some([*first - count as u32, count as u32])
        };
        let (pinned, share) = match steps.method {
            LearnMethod::Ssp => (steps.reference(), 0.0),
            LearnMethod::Rvi => (NO_STATE, f64::from(pairs).recip()),
        };
        Ok(Self {
            spans: actions.iter().scan(0, span).collect(),
            cells: vec![Cell { q: initial_q, visits: 0.0 }; pairs as usize],
            onward: (0..actions.len()).map(|state| if state == pinned { 0.0 } else { initial_q }).collect(),
            gain: steps.scales.first_gain,
            steps,
            pinned,
            sweeps: 0.0,
            share,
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
        self.update_of::<0>(state, pair, target);
    }

    /// [`Self::update`], unrolled for so many actions in every state unless that is 0.
    #[inline(always)]
    pub(super) fn update_of<const ACTIONS: usize>(&mut self, state: usize, pair: usize, target: f64) {
        let best = if ACTIONS == 0 {
            let (old, new) = self.move_q(pair, target, self.gain);
            let (cells, value) = (&self.cells[self.pairs(state)], self.onward[state]);
            // Among a few actions, looking at all is quicker than a branch that guesses wrong.
            if cells.len() <= 8 || old == value || state == self.pinned {
                highest(cells)
            } else {
                larger(new, value)
            }
        } else {
            // The others are read first: a load that may or may not meet the store just before it is slow.
            let pairs = self.pairs_of::<ACTIONS>(state);
            let holes = &HOLES[(pair - pairs.start) % 8];
            let others: [f64; ACTIONS] =
                std::array::from_fn(|at| self.cells[pairs.clone()][at].q + holes[at]);
            larger(tournament(others), self.move_q(pair, target, self.gain).1)
        };
        if state == self.pinned {
            self.move_gain(best, (self.pairs_of::<ACTIONS>(state).len() as f64).recip());
        } else {
            self.onward[state] = best;
        }
    }

    /// Moves every pair at once, each towards its target.
    pub(super) fn update_all(&mut self, targets: &[f64]) {
        let gain = self.gain;
        if self.steps.method == LearnMethod::Ssp {
            self.move_gain(highest(&self.cells[self.pairs(self.pinned)]), 1.0);
        }
        targets.iter().enumerate().for_each(|(pair, target)| _ = self.move_q(pair, *target, gain));
        for state in (0..self.states()).filter(|&state| state != self.pinned) {
            self.onward[state] = highest(&self.cells[self.pairs(state)]);
        }
    }

    /// Returns the pair's Q before and after. RVI's gain follows the mean of Q.
    #[inline(always)]
    fn move_q(&mut self, pair: usize, target: f64, gain: f64) -> (f64, f64) {
        let cell = &mut self.cells[pair];
        let (old, visits) = (cell.q, cell.visits + 1.0);
        let change = self.steps.step_of_visit(visits) * (target - (old + gain));
        *cell = Cell { q: old + change, visits };
        if self.pinned == NO_STATE {
            self.gain += self.share * change;
        }
        (old, old + change)
    }

    /// SSP's slow step, for this share of a sweep.
    #[inline]
    fn move_gain(&mut self, value: f64, share: f64) {
        let [least, most] = self.steps.scales.rewards;
        let gain = larger(self.gain + share * self.steps.gain_step(self.sweeps) * value, least);
        self.gain = if gain < most { gain } else { most };
        self.sweeps += share;
    }

    /// The action to take: with chance `exploration` any, and otherwise the best. `bits` are random.
    pub fn act(&self, state: usize, exploration: f64, bits: u64) -> usize {
        match (bits as u32 as f64) < exploration * 2f64.powi(32) {
            true => pick(bits, self.pairs(state).len()).0,
            false => self.greedy(state),
        }
    }

    /// The first action with the highest Q.
    pub fn greedy(&self, state: usize) -> usize {
        first_highest(self.cells[self.pairs(state)].iter().map(|cell| cell.q))
    }

    /// The estimate of the best long-run reward per step.
    pub fn gain(&self) -> f64 {
        self.gain
    }

    /// Each pair's Q.
    pub fn q(&self) -> impl ExactSizeIterator<Item = f64> {
        self.cells.iter().map(|cell| cell.q)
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

    #[inline(always)]
    fn pairs_of<const ACTIONS: usize>(&self, state: usize) -> Range<usize> {
        // The state is cut to 32 bits so that the compiler sees that nothing overflows.
        let first = state as u32 as usize * ACTIONS;
        if ACTIONS == 0 { self.pairs(state) } else { first..first + ACTIONS }
    }

    /// The number of actions, if it is the same in every state.
    pub(super) fn actions_everywhere(&self) -> Option<u32> {
        let count = self.spans[0][1];
        self.spans.iter().all(|span| span[1] == count).then_some(count)
    }
}

pub(super) fn check_reference(reference: usize, states: usize) -> Result<()> {
    if reference < states {
        return Ok(());
    }
    let mend = format!("use one of the {states} states, counted from 0, or leave it out");
    Err(Error::invalid("learn.reference_state", format!("there is no state {reference}"), mend))
}

/// The place of the first of the highest values.
pub(super) fn first_highest(values: impl IntoIterator<Item = f64>) -> usize {
    let keep = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), keep).0
}

/// One instruction, where `f64::max` takes several.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn highest(cells: &[Cell]) -> f64 {
    let four = |cells: &[Cell; 4]| larger(larger(cells[0].q, cells[1].q), larger(cells[2].q, cells[3].q));
    // The two ends may overlap, which spares short lists a loop.
    match (cells.first_chunk(), cells.last_chunk()) {
        (Some(first), Some(last)) if cells.len() <= 8 => larger(four(first), four(last)),
        (_, Some(last)) => cells.as_chunks().0.iter().map(four).fold(four(last), larger),
        _ => larger(larger(cells[0].q, cells[cells.len() / 2].q), cells[cells.len() - 1].q),
    }
}

/// The highest of a few values, in rounds so that few comparisons wait on each other.
#[inline(always)]
fn tournament<const COUNT: usize>(mut values: [f64; COUNT]) -> f64 {
    for reach in [4, 2, 1] {
        for at in 0..reach.min(COUNT.saturating_sub(reach)) {
            values[at] = larger(values[at], values[at + reach]);
        }
    }
    values[0]
}
