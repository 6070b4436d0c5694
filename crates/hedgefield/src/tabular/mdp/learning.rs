//! Q-learning on a discounted or finite-horizon MDP (Watkins), measured against the exact answer.
//!
//! The learner sees one sampled transition in each update, and never a probability:
//!
//! ```text
//! Q += step * (reward + discount * max Q(next, .) - Q)
//! ```

use std::borrow::Cow;
use std::sync::LazyLock;

use super::{Mdp, MdpModel, MdpSolution};
use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::{LearnOptions, Options};
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::tabular::learn::{Effort, LearnedRun, Learner, Source};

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

impl Mdp {
    /// Its table as the learners take it, with no adversary.
    pub(crate) fn source(&self) -> Source<'_> {
        static NOMINAL: LazyLock<Balls> = LazyLock::new(|| Balls::fixed(&[1.0]));
        Source { rows: &self.rows, ball: &NOMINAL, own_rewards: Some(&self.own_rewards) }
    }
}

impl MdpModel {
    /// Runs Q-learning once for each seed, under a discount or a horizon.
    pub fn learn(&self, options: &Options, observer: &dyn Observer) -> Result<MdpLearning> {
        let exact = self.mdp.plan(self.criterion, &options.solve, observer)?;
        let learner = self.learner(&options.learn.clone().unwrap_or_default())?;
        let headline = |values: &[f64]| self.mdp.sense.apply(self.headline(values));
        let (runs, _, plan) = learner.learn_all(
            self.mdp.source().ball,
            &exact,
            observer,
            |q| (learner.greedy(q), ()),
            headline,
        )?;
        let (exact, policy) = (self.mdp.solution(exact), self.mdp.solution(plan));
        Ok(MdpLearning { exact, effort: learner.effort, runs, policy })
    }

    pub(crate) fn learner(&self, options: &LearnOptions) -> Result<Learner<'_>> {
        let (mdp, criterion) = (&self.mdp, self.criterion);
        mdp.evidence().map_or(Ok(()), |_| self.check_for_log())?;
        let settings = options.discounted(criterion, mdp.sense)?;
        let pairs = mdp.pairs() as f64 * criterion.stages() as f64;
        let at_once = options.seeds.min(rayon::current_num_threads() as u64) as f64;
        let bytes = pairs * (16.0 + 48.0 * at_once) + 16.0 * mdp.transition_count() as f64;
        check_memory("learn", bytes, "shorten the horizon, or use `solve`")?;
        Learner::new(Cow::Borrowed(&mdp.rows), Some(&mdp.own_rewards), criterion, settings)
    }
}
