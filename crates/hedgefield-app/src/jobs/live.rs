//! Learning on a live environment, with no model.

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
    /// What was learned of the long-run average.
    #[serde(flatten)]
    pub average: Option<LiveGain>,
    /// What was learned under a discount.
    #[serde(flatten)]
    pub discounted: Option<LiveValue>,
    /// The action in each state.
    pub policy: Vec<usize>,
    /// The standard error of `policy_gain`, or of `value`.
    pub standard_error: f64,
    /// Q for each state and action. Where `visits` is 0, it is still its initial value.
    pub q: Vec<Vec<f64>>,
    /// The updates of each state and action.
    pub visits: Vec<Vec<u64>>,
    /// The steps taken in the environment.
    pub steps: u64,
}

/// A gain that was learned live.
#[derive(Serialize, JsonSchema)]
pub struct LiveGain {
    /// The kind of Q-learning.
    pub method: LearnMethod,
    /// The learned gain.
    pub gain: f64,
    /// The gain that the policy then earned.
    pub policy_gain: f64,
    /// The state that values are measured from.
    pub reference_state: usize,
}

/// A discounted value that was learned live.
#[derive(Serialize, JsonSchema)]
pub struct LiveValue {
    /// The discounted reward that the policy then earned from an episode's start.
    pub value: f64,
    /// What Q claims for that.
    pub claimed_value: f64,
}

fn by_state<T: Clone>(pairs: &[T], actions: usize) -> Vec<Vec<T>> {
    pairs.chunks(actions).map(Vec::from).collect()
}

/// Learns on one trajectory of an environment with so many states and actions, on the caller's thread. Without a
/// `discount`, the criterion is the long-run average.
pub fn learn_live(
    environment: &mut impl Environment,
    [states, actions]: [usize; 2],
    discount: Option<f64>,
    options: &LearnOptions,
    observer: &dyn Observer,
) -> Result<Answer<LiveResult>, Failure> {
    let (result, kind, noun, claim, earned) = if let Some(discount) = discount {
        let found =
            average::learn_live_discounted(environment, [states, actions], discount, options, observer)?;
        let result = LiveResult {
            average: None,
            discounted: Some(LiveValue { value: found.value, claimed_value: found.claim }),
            policy: found.policy,
            standard_error: found.standard_error,
            q: by_state(&found.q, actions),
            visits: by_state(&found.visits, actions),
            steps: found.steps,
        };
        (result, "Discounted".into(), "value", found.claim, found.value)
    } else {
        let found = average::learn_live(environment, [states, actions], options, observer)?;
        let (learner, policy_gain) = (&found.learner, found.policy_gain);
        let (method, gain, reference_state) =
            (learner.steps().method, learner.gain(), learner.steps().reference());
        let result = LiveResult {
            average: Some(LiveGain { method, gain, policy_gain, reference_state }),
            discounted: None,
            policy: (0..states).map(|state| learner.greedy(state)).collect(),
            standard_error: found.standard_error,
            q: by_state(learner.q(), actions),
            visits: by_state(&found.visits, actions),
            steps: found.steps,
        };
        (result, method.word().to_uppercase(), "gain", gain, policy_gain)
    };
    let (error, steps) = (result.standard_error, text::count(result.steps as f64));
    let facts = text::facts([
        (format!("Learned {noun}"), text::rounded(claim, 5)),
        ("Its policy earns".into(), text::estimate(earned, error)),
    ]);
    let agrees = (claim - earned).abs() <= TOLERANCE * earned.abs() + STANDARD_ERRORS * error;
    let answer =
        Answer::new(result, format!("{kind} Q-learning on a live environment, {steps} steps\n{facts}"));
    Ok(answer.warn((!agrees).then_some(Warning::DoubtfulGain(noun, claim, earned))))
}
