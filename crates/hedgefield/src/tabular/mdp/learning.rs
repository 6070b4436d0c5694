//! Q-learning on a discounted or finite-horizon MDP (Watkins), measured against the exact answer.
//!
//! The learner sees one sampled transition in each update, and never a probability:
//!
//! ```text
//! Q += step * (reward + discount * max Q(next, .) - Q)
//! ```

use std::borrow::Cow;

use super::{MdpModel, MdpSolution};
use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options};
use crate::plan::grid::q_learning::{Effort, LearnedRun, Learner};
use crate::population::Criterion;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::tabular::solve::Plan;
use crate::tabular::status::Learned;

/// What Q-learning found on an MDP.
#[derive(Clone, Debug)]
pub struct MdpLearning {
    /// The exact answer, which the errors are measured from.
    pub exact: MdpSolution,
    /// How long each run was.
    pub effort: Effort,
    /// The runs, by seed.
    pub runs: Vec<LearnedRun>,
    /// The first run's values and actions.
    pub policy: MdpSolution,
}

impl MdpModel {
    /// Runs Q-learning once for each seed, under a discount or a horizon.
    pub fn learn(&self, options: &Options, observer: &dyn Observer) -> Result<MdpLearning> {
        let exact = self.mdp.plan(self.criterion, &options.solve, observer)?;
        let learner = self.learner(options.learn.clone().unwrap_or_default())?;
        let headline = |values: &[f64]| self.mdp.sense.apply(self.headline(values));
        let (runs, (values, choices)) =
            learner.learn_all(&Balls::fixed(&[1.0]), &exact.values, observer, headline)?;
        let plan = Plan {
            values,
            gains: Vec::new(),
            choices,
            error_bound: runs[0].error + exact.error_bound,
            learned: Some(Learned { seed: runs[0].seed, updates: learner.effort.updates }),
            ..exact
        };
        let (exact, policy) = (self.mdp.solution(exact), self.mdp.solution(plan));
        Ok(MdpLearning { exact, effort: learner.effort, runs, policy })
    }

    pub(crate) fn learner(&self, options: LearnOptions) -> Result<Learner<'_>> {
        let (mdp, criterion) = (&self.mdp, self.criterion);
        mdp.evidence().map_or(Ok(()), |_| self.check_for_log())?;
        options.validate()?;
        options.check_no_log()?;
        options.check_for(criterion)?;
        if criterion == Criterion::Average {
            return Err(Error::invalid("average", "this learner needs a discount or a horizon", "give one"));
        }
        let pairs = mdp.pairs() as f64 * criterion.stages() as f64;
        let at_once = options.seeds.min(rayon::current_num_threads() as u64) as f64;
        let bytes = pairs * (16.0 + 48.0 * at_once) + 16.0 * mdp.transition_count() as f64;
        check_memory("learn", bytes, "shorten the horizon, or use `solve`")?;
        Learner::on(Cow::Borrowed(&mdp.rows), Some(&mdp.own_rewards), criterion, mdp.sense, options)
    }
}
