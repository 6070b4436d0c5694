//! Learning from a log of past populations and policies: the offline setting of Laurière, Neufeld and
//! Park (Framework 2.9 (ii) and Remark 2.11).
//!
//! The log says which pairs are updated, and in what order; the model gives each update its target. Q exists
//! only for the pairs that the log visited, and a point that it never reached stands for the nearest that it
//! did. So nothing that is learned rests on the initial Q of any other pair.

mod law;
mod learner;
mod projection;
mod sample;
mod support;

pub use law::{LawEstimate, estimate_law};
pub(crate) use learner::LogLearner;
pub use learner::{LogLearning, learn};
pub use projection::Coverage;
pub use sample::sample_log;
pub(crate) use support::Support;

use crate::error::{Error, Result, checked_law};
pub use crate::options::{Log, LogRow};
use crate::population::Model;

impl Log {
    fn validate(&self, model: &Model) -> Result<()> {
        let (states, actions) = (model.states.count(), model.actions.count());
        for LogRow { line, shares, policy, shock, .. } in &self.rows {
            let fits = checked_law("", shares, states).is_ok()
                && [0, states * actions].contains(&policy.len())
                && policy.chunks(actions).all(|law| checked_law("", law, actions).is_ok())
                && [0, model.shock.values[0].len()].contains(&shock.len())
                && shock.iter().all(|part| part.is_finite());
            if !fits {
                let mend = "give shares that sum to 1, a law of actions for each state, and a finite shock";
                return Err(Error::invalid("learn.log", format!("line {line} does not fit the model"), mend));
            }
        }
        Ok(())
    }
}

/// The share of people who must move to turn one law into another: the total variation distance.
fn moved(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (from - to).abs()).sum::<f64>() / 2.0
}

/// The place of the first of the least distances, and that distance.
fn least(distances: impl Iterator<Item = f64>) -> (usize, f64) {
    distances.enumerate().fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
}
