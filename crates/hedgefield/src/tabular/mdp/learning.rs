//! Q-learning on an ordinary MDP. Under a discount or a horizon it is Watkins's.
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
use crate::population::Criterion;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::tabular::average::GainTask;
use crate::tabular::learn::{Examiner, Learner, QLearning, Source, Tabulation};
use crate::tabular::solve::Game;

/// What Q-learning found on an MDP.
pub type MdpLearning = QLearning<MdpSolution, MdpSolution>;

impl Mdp {
    /// Its table as the learners take it, with no adversary.
    pub(crate) fn source(&self) -> Source<'_> {
        static NOMINAL: LazyLock<Balls> = LazyLock::new(|| Balls::fixed(&[1.0]));
        Source { rows: &self.rows, ball: &NOMINAL, own_rewards: Some(&self.own_rewards) }
    }

    /// Its table as arrays, with each pair's mean payoff.
    pub fn tabulate(&self) -> Result<Tabulation> {
        Tabulation::of(&self.rows, self.sense)
    }
}

impl MdpModel {
    /// Runs Q-learning once for each seed.
    pub fn learn(&self, options: &Options, observer: &dyn Observer) -> Result<MdpLearning> {
        let (mdp, criterion, source) = (&self.mdp, self.criterion, self.mdp.source());
        let learn = options.learn.clone().unwrap_or_default();
        criterion.validate()?;
        let exact = learn.is_measured().then(|| mdp.plan(criterion, &options.solve, observer)).transpose()?;
        let examiner = Examiner {
            game: Game { table: source.rows, ball: source.ball, criterion },
            sense: mdp.sense,
            exact: exact.as_ref(),
            headline: &|values| mdp.sense.apply(self.headline(values)),
        };
        let found = if criterion == Criterion::Average {
            GainTask::learn_all(source, &self.learn_options(options)?, &examiner, &options.solve, observer)?
        } else {
            let learner = self.learner(&learn)?;
            learner.learn_all(&examiner, observer, |q| (learner.greedy(q), ()))?.0
        };
        Ok(found.with(exact.map(|plan| mdp.solution(plan)), |plan| mdp.solution(plan)))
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
