//! Learning the long-run average on a live environment, with no model.

use hedgefield::Observer;
use hedgefield::average::{self, Environment};
use hedgefield::options::{LearnMethod, LearnOptions};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Answer, Failure, Warning, text};

/// The learned gain is doubted when it is further from its policy's than this share of that, ...
const TOLERANCE: f64 = 0.05;
/// ... plus so many standard errors.
const STANDARD_ERRORS: f64 = 4.0;

/// What one trajectory taught.
#[derive(Serialize, JsonSchema)]
pub struct LiveResult {
    /// The kind of Q-learning.
    pub method: LearnMethod,
    /// The learned gain.
    pub gain: f64,
    /// The action in each state.
    pub policy: Vec<usize>,
    /// The gain that this policy then earned.
    pub policy_gain: f64,
    /// The standard error of `policy_gain`.
    pub standard_error: f64,
    /// Q for each state and action. Where `visits` is 0, it is still its initial value.
    pub q: Vec<Vec<f64>>,
    /// The updates of each state and action.
    pub visits: Vec<Vec<u64>>,
    /// The state that values are measured from.
    pub reference_state: usize,
    /// The steps taken in the environment.
    pub steps: u64,
}

/// Learns on one trajectory of an environment with so many states and actions, on the caller's thread.
pub fn learn_live(
    environment: &mut impl Environment,
    [states, actions]: [usize; 2],
    options: &LearnOptions,
    observer: &dyn Observer,
) -> Result<Answer<LiveResult>, Failure> {
    let found = average::learn_live(environment, [states, actions], options, observer)?;
    let learner = &found.learner;
    let (method, gain, earned, error) =
        (learner.steps().method, learner.gain(), found.policy_gain, found.standard_error);
    let result = LiveResult {
        method,
        gain,
        policy: (0..states).map(|state| learner.greedy(state)).collect(),
        policy_gain: earned,
        standard_error: error,
        q: learner.q().to_vec().chunks(actions).map(Vec::from).collect(),
        visits: found.visits.chunks(actions).map(Vec::from).collect(),
        reference_state: learner.steps().reference(),
        steps: found.steps,
    };
    let facts = text::facts([
        ("Learned gain", text::rounded(gain, 5)),
        ("Its policy earns", text::estimate(earned, error)),
    ]);
    let (method, steps) = (method.word().to_uppercase(), text::count(found.steps as f64));
    let agrees = (gain - earned).abs() <= TOLERANCE * earned.abs() + STANDARD_ERRORS * error;
    let answer =
        Answer::new(result, format!("{method} Q-learning on a live environment, {steps} steps\n{facts}"));
    Ok(answer.warn((!agrees).then_some(Warning::DoubtfulGain(gain, earned))))
}
