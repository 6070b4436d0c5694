//! Watkins's Q-learning on a live system. Nothing is earned after an episode has terminated.

use rand::Rng;

use super::live::{Environment, LiveTrajectory, Move, live_updates};
use super::pilot::PILOT_SHARE;
use crate::error::Result;
use crate::options::{LearnOptions, Schedule};
use crate::population::{Criterion, Sense};
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::simulate::mean_and_error;
use crate::tabular::learn::discounted_algorithm;
use crate::tabular::learn::trajectory::QTable;

/// The policy is measured on so many episodes at least. Each ends when this share of its weight is left.
const FEWEST_EPISODES: usize = 20;
const TAIL: f64 = 1e-4;

/// What was learned on an [`Environment`] under a discount. With A actions, the pair (s, a) is `s * A + a`.
#[derive(Clone, Debug, PartialEq)]
pub struct DiscountedLiveLearning {
    /// Each pair's Q.
    pub q: Vec<f64>,
    /// How often each pair was updated.
    pub visits: Vec<u64>,
    /// Each state's best action among those that were tried.
    pub policy: Vec<usize>,
    /// That policy's discounted reward from an episode's start, measured afterwards.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// What Q claims at the same starts.
    pub claim: f64,
    /// The steps taken in all.
    pub steps: u64,
}

/// Learns the discounted reward on an environment with so many states and actions.
pub fn learn_live_discounted(
    environment: &mut dyn Environment,
    [states, actions]: [usize; 2],
    discount: f64,
    options: &LearnOptions,
    observer: &dyn Observer,
) -> Result<DiscountedLiveLearning> {
    let criterion = Criterion::Discounted(discount);
    criterion.validate()?;
    let settings = LearnOptions { schedule: Schedule::Trajectory, ..options.clone() }
        .discounted(criterion, Sense::Reward)?;
    check_memory("states", 48.0 * states as f64 * actions as f64, "use fewer states or actions")?;
    let updates = live_updates(options, (states * actions) as u64);
    observer.begin("learning", Some(updates + updates / PILOT_SHARE));
    let mut table = QTable::new(
        std::iter::repeat_n(actions, states),
        discount,
        discounted_algorithm(&settings, criterion),
    );
    let mut path = LiveTrajectory::new(environment, states, options.seed, observer)?;
    for _ in 0..updates {
        let state = path.state;
        let action = table.act(state, options.exploration.unwrap_or(1.0), path.random.next_u64());
        let Move { next, reward, terminated, .. } = path.take(action)?;
        table.update(
            state,
            state * actions + action,
            reward + if terminated { 0.0 } else { table.continuation[next] },
        );
    }

    let policy = Vec::from_iter((0..states).map(|state| table.act(state, 0.0, 0)));
    let worth = |state: usize| table.q[state * actions + policy[state]];
    let (mut totals, mut claims, mut steps) = (Vec::new(), 0.0, updates);
    while totals.len() < FEWEST_EPISODES || steps < updates + updates / PILOT_SHARE {
        path.reset()?;
        claims += worth(path.state);
        let (mut total, mut weight) = (0.0, 1.0);
        for _ in 0..criterion.steps_until(TAIL) {
            let Move { next, reward, terminated, truncated } = path.take(policy[path.state])?;
            (total, weight, steps) = (total + weight * reward, weight * discount, steps + 1);
            if terminated || truncated {
                // A time limit hides the rest, for which only Q can stand.
                total += if terminated { 0.0 } else { weight * worth(next) };
                break;
            }
        }
        totals.push(total);
    }
    let ((value, standard_error), claim) = (mean_and_error(&totals), claims / totals.len() as f64);
    Ok(DiscountedLiveLearning {
        q: table.q,
        visits: table.visits,
        policy,
        value,
        standard_error,
        claim,
        steps,
    })
}
