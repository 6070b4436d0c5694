//! SSP and RVI Q-learning on a live system, of which nothing is known but what it does.
//!
//! There is one trajectory. A pilot run of RVI and a walk with its policy settle the reference state and the
//! scale of the steps; then the learner runs; then its policy is followed, to measure what it really earns.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::learner::{GainLearner, check_reference};
use super::pilot::{PILOT_MEMORIES, PILOT_SHARE};
use super::steps::{Scales, Steps};
use crate::error::{Error, Result};
use crate::options::{LearnMethod, LearnOptions};
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::simulate::mean_and_error;
use crate::tabular::learn::{StepSizes, extremes, first_highest};

/// By default each pair has so many updates on average, within these limits on the whole.
const VISITS: u64 = 1000;
const FEWEST_UPDATES: u64 = 200_000;
const MOST_UPDATES: u64 = 5_000_000;

/// The final walk is measured in so many stretches. Each walk is as long as the pilot.
const STRETCHES: u64 = 20;

/// The walk with the pilot's policy explores this much less than learning does: enough to leave a trap.
const WALK_EXPLORATION: f64 = 0.1;

/// A system with numbered states and actions, which can only be stepped from where it is.
pub trait Environment {
    /// Starts an episode, and gives its state.
    fn reset(&mut self) -> Result<usize>;

    /// Takes an action.
    fn step(&mut self, action: usize) -> Result<Move>;
}

/// What an action led to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    /// The next state.
    pub next: usize,
    /// The reward, which is maximised.
    pub reward: f64,
    /// The episode is over, so the next one's first state takes the place of `next`.
    pub terminated: bool,
    /// The episode was cut short. It starts again, but `next` is what is learned from.
    pub truncated: bool,
}

/// What was learned on an [`Environment`].
#[derive(Clone, Debug)]
pub struct LiveLearning {
    /// The gain, Q and the greedy actions.
    pub learner: GainLearner,
    /// How often each pair was updated.
    pub visits: Vec<u64>,
    /// The greedy policy's mean reward per step, measured afterwards.
    pub policy_gain: f64,
    /// The standard error of `policy_gain`, from the means of a few long stretches.
    pub standard_error: f64,
    /// The steps taken in all.
    pub steps: u64,
}

/// Learns the long-run average on an environment with so many states and actions.
///
/// Of `options`, `seeds`, `schedule`, `restart` and `confidence` do not apply.
pub fn learn_live(
    environment: &mut dyn Environment,
    [states, actions]: [usize; 2],
    options: &LearnOptions,
    observer: &dyn Observer,
) -> Result<LiveLearning> {
    options.validate()?;
    let method = options.method.unwrap_or_default();
    options.gain_method(method)?;
    check_memory("states", 48.0 * states as f64 * actions as f64, "use fewer states or actions")?;
    let given = options.reference_state.as_ref().map(|state| state.number()).transpose()?;
    check_reference(given.unwrap_or(0), states)?;
    let pairs = (states * actions) as u64;
    let updates = live_updates(options, pairs);
    let stretch = updates.div_ceil(PILOT_SHARE * STRETCHES);
    let (side, exploration) = (stretch * STRETCHES, options.exploration.unwrap_or(1.0));
    let steps = updates.saturating_add(stretch + 3 * side);
    observer.begin("learning", Some(steps));

    // No bound on the rewards is known, since the best may not have been met yet.
    let rewards = [f64::NEG_INFINITY, f64::INFINITY];
    let (brisk, sweeps) =
        ((side as f64 / pairs as f64 / PILOT_MEMORIES).max(1.0), updates as f64 / pairs as f64);
    let mut scales =
        Scales { reference: 0, return_time: 1.0, memory: brisk, sweeps, first_gain: 0.0, rewards };
    let new = |method, scales: &Scales, options: &LearnOptions| {
        let steps = Steps::new(method, *scales, options)?;
        let mut learner = GainLearner::new(&vec![actions; states], steps, options.initial_q)?;
        if let Some(own) = &options.step_size {
            learner.table.step_sizes = StepSizes::Listed(own.list().into());
        }
        Ok(learner)
    };
    let mut path = LiveTrajectory::new(environment, states, options.seed, observer)?;

    let (mut pilot, mut seen) = (new(LearnMethod::Rvi, &scales, &LearnOptions::default())?, Vec::new());
    path.follow(&pilot, 1.0, stretch, |_, reward| seen.push(reward))?;
    seen.sort_by(f64::total_cmp);
    scales.first_gain = seen[seen.len() / 2];
    pilot = new(LearnMethod::Rvi, &scales, &LearnOptions::default())?;
    path.learn(&mut pilot, exploration, side)?;
    let (mut counts, mut range) = (vec![0.0; states], [f64::INFINITY, f64::NEG_INFINITY]);
    path.follow(&pilot, WALK_EXPLORATION * exploration, side, |state, reward| {
        counts[state] += 1.0;
        range = [range[0].min(reward), range[1].max(reward)];
    })?;
    scales.reference = given.unwrap_or_else(|| first_highest(counts.iter().copied()));
    scales.return_time = side as f64 / counts[scales.reference].max(1.0);
    let met = pilot.values().iter().zip(&counts).filter(|(_, count)| **count > 0.0);
    let [lowest, highest] = extremes(met.map(|(value, _)| *value));
    scales.memory = ((highest - lowest) / (range[1] - range[0])).min(PILOT_MEMORIES * brisk);

    let mut learner = new(method, &scales, options)?;
    path.learn(&mut learner, exploration, updates)?;
    let mut means = [0.0; STRETCHES as usize];
    for mean in &mut means {
        path.follow(&learner, 0.0, stretch, |_, reward| *mean += reward / stretch as f64)?;
    }
    let (policy_gain, standard_error) = mean_and_error(&means);
    Ok(LiveLearning { visits: learner.table.visits.clone(), learner, policy_gain, standard_error, steps })
}

pub(super) fn live_updates(options: &LearnOptions, pairs: u64) -> u64 {
    options.updates.unwrap_or((VISITS * pairs).clamp(FEWEST_UPDATES, MOST_UPDATES))
}

/// The trajectory, across episodes.
pub(super) struct LiveTrajectory<'a> {
    environment: &'a mut dyn Environment,
    states: usize,
    pub state: usize,
    pub random: Xoshiro256PlusPlus,
    observer: &'a dyn Observer,
}

impl<'a> LiveTrajectory<'a> {
    pub fn new(
        environment: &'a mut dyn Environment,
        states: usize,
        seed: u64,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut path =
            Self { state: 0, states, environment, random: Xoshiro256PlusPlus::seed_from_u64(seed), observer };
        path.reset().map(|()| path)
    }

    fn known(&self, state: usize) -> Result<usize> {
        let unknown = || {
            let hint = format!("number the {} states from 0", self.states);
            Error::invalid("environment", format!("it gave the state {state}"), hint)
        };
        (state < self.states).then_some(state).ok_or_else(unknown)
    }

    pub fn reset(&mut self) -> Result<()> {
        self.state = self.environment.reset().and_then(|state| self.known(state))?;
        Ok(())
    }

    /// Takes an action, and starts a new episode if that ends one.
    pub fn take(&mut self, action: usize) -> Result<Move> {
        self.observer.tick(1)?;
        let moved = self.environment.step(action)?;
        if !moved.reward.is_finite() {
            let problem = format!("it gave the reward {}", moved.reward);
            return Err(Error::invalid("environment", problem, "keep it finite"));
        }
        if !moved.terminated {
            self.state = self.known(moved.next)?;
        }
        if moved.terminated || moved.truncated {
            self.reset()?;
        }
        Ok(moved)
    }

    /// One transition: the state, the action, the reward and the next state.
    fn step(&mut self, learner: &GainLearner, exploration: f64) -> Result<(usize, usize, f64, usize)> {
        let (state, action) = (self.state, learner.act(self.state, exploration, self.random.next_u64()));
        let Move { next, reward, terminated, .. } = self.take(action)?;
        Ok((state, action, reward, if terminated { self.state } else { next }))
    }

    /// Shows `see` each state and its reward, and learns nothing.
    fn follow(
        &mut self,
        learner: &GainLearner,
        exploration: f64,
        steps: u64,
        mut see: impl FnMut(usize, f64),
    ) -> Result<()> {
        (0..steps)
            .try_for_each(|_| self.step(learner, exploration).map(|(state, _, reward, _)| see(state, reward)))
    }

    fn learn(&mut self, learner: &mut GainLearner, exploration: f64, steps: u64) -> Result<()> {
        for _ in 0..steps {
            let (state, action, reward, next) = self.step(learner, exploration)?;
            learner.observe(state, action, reward, next)?;
        }
        Ok(())
    }
}
