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

pub use law::{LawEstimate, estimate_law};
pub(crate) use learner::LogLearner;
pub use learner::{LogLearning, learn};
pub use projection::Coverage;
pub use sample::sample_log;

use crate::error::{Error, Result, checked_law};
pub use crate::options::{Log, LogRow};
use crate::plan::grid::support::{least, moved};
use crate::population::Model;

/// Refuses a model whose decisions a log cannot hold, or whose steps differ.
pub(crate) fn check_loggable(model: &Model) -> Result<()> {
    let problem = "a log holds only shares and policies, and this model has levers, limits, stocks, a calendar or a final payoff";
    let refuse = || Error::invalid("learn.log", problem, "plan it exactly, without a log");
    model.structure().is_plain().then_some(()).ok_or_else(refuse)
}

impl Log {
    fn validate(&self, model: &Model) -> Result<()> {
        check_loggable(model)?;
        let (states, actions) = (model.states.count(), model.actions.count());
        for LogRow { line, shares, policy, shock, .. } in &self.rows {
            let fits = checked_law("", shares, states).is_ok()
                && [0, states * actions].contains(&policy.len())
                && policy.chunks(actions).all(|law| checked_law("", law, actions).is_ok())
                && [0, model.shock.values[0].len()].contains(&shock.len())
                && shock.iter().all(|part| part.is_finite());
            if !fits {
                let hint = "give shares that sum to 1, a law of actions for each state, and a finite shock";
                return Err(Error::invalid("learn.log", format!("line {line} does not fit the model"), hint));
            }
        }
        Ok(())
    }
}
