//! Q-learning on an ordinary MDP. Under a discount or a horizon it is Watkins's.
//!
//! The learner sees one sampled transition in each update, and never a probability:
//!
//! ```text
//! Q += step * (reward + discount * max Q(next, .) - Q)
//! ```
//!
//! With sets around the rows it also knows the reference row, and takes from each target what nature would take from
//! that row's mean. For the total it learns on the table without cycles of zero reward, in which any excess of Q would
//! last for ever. That takes the graph of the MDP, but none of its chances.

use std::borrow::Cow;

use super::{Mdp, MdpModel, MdpSolution};
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options};
use crate::population::Criterion;
use crate::runtime::memory::check_memory;
use crate::runtime::progress::{Observer, QValues};
use crate::tabular::average::GainTask;
use crate::tabular::learn::{Examiner, Learner, QLearning, Source, Tabulation, q_values};
use crate::tabular::solve::total::Reduction;
use crate::tabular::solve::{Game, Plan};
use crate::tabular::table::MdpRows;

/// What Q-learning found on an MDP.
pub type MdpLearning = QLearning<MdpSolution, MdpSolution>;

impl Mdp {
    /// Its table as the learners take it, with no adversary.
    pub(crate) fn source(&self) -> Source<'_> {
        Source::of_mdp(self.table())
    }

    /// Its table as arrays, with each pair's mean payoff.
    pub fn tabulate(&self) -> Result<Tabulation> {
        Tabulation::of(&self.rows, self.sense)
    }
}

/// The table that a model is learned on, and the way from its terms back to the model's.
pub(crate) struct Lesson<'a> {
    pub table: MdpRows<'a>,
    reduction: Option<&'a Reduction<'a>>,
    mdp: &'a Mdp,
}

impl Lesson<'_> {
    /// The model's exact plan, with values for the table's states.
    pub fn fold(&self, plan: &Plan) -> Plan {
        Plan {
            values: self.reduction.map_or(plan.values.clone(), |own| own.fold_values(&plan.values)),
            ..plan.clone()
        }
    }

    pub fn unfold_choices(&self, choices: &[u32]) -> Vec<u32> {
        self.reduction.map_or(choices.to_vec(), |own| own.unfold_choices(choices))
    }

    /// Q for the model's own pairs.
    fn unfold_q(&self, q: &QValues) -> QValues {
        let (Some(reduction), Mdp { rows, sense, .. }) = (self.reduction, self.mdp) else { return q.clone() };
        let (own, visits) =
            reduction.unfold_q(&Vec::from_iter(q.values.iter().map(|&q| sense.apply(q))), &q.visits);
        QValues { greedy: reduction.unfold_choices(&q.greedy), ..q_values(rows, *sense, &own, visits, false) }
    }
}

/// Shows an observer each checkpoint's Q for the model's own pairs.
struct Unfolding<'a>(&'a Lesson<'a>, &'a dyn Observer);

impl Observer for Unfolding<'_> {
    fn begin(&self, stage: &str, work: Option<u64>) {
        self.1.begin(stage, work);
    }

    fn advance(&self, work: u64) {
        self.1.advance(work);
    }

    fn cancelled(&self) -> bool {
        self.1.cancelled()
    }

    fn wants_checkpoints(&self) -> bool {
        self.1.wants_checkpoints()
    }

    fn checkpoint(&self, seed: u64, updates: u64, q: &QValues) {
        self.1.checkpoint(seed, updates, &self.0.unfold_q(q));
    }
}

impl MdpModel {
    /// Runs Q-learning once for each seed.
    pub fn learn(&self, options: &Options, observer: &dyn Observer) -> Result<MdpLearning> {
        let (mdp, criterion, learn) = (&self.mdp, self.criterion, options.learn.clone().unwrap_or_default());
        criterion.validate_for_mdp()?;
        let exact = learn.is_measured().then(|| self.finite_plan(&options.solve, observer)).transpose()?;
        let found = self.with_lesson(observer, |lesson| {
            let (source, folded) =
                (Source::of_mdp(lesson.table), exact.as_ref().map(|plan| lesson.fold(plan)));
            let headline = |values: &[f64]| match lesson.reduction {
                Some(reduction) => self.headline(&reduction.unfold_values(values)),
                None => self.headline(values),
            };
            let examiner = Examiner {
                game: Game { table: &lesson.table, ball: source.ball, criterion },
                sense: mdp.sense,
                exact: folded.as_ref(),
                headline: &|values| mdp.sense.apply(headline(values)),
            };
            if criterion == Criterion::Average {
                return GainTask::learn_all(
                    source,
                    &self.learn_options(options)?,
                    &examiner,
                    &options.solve,
                    observer,
                );
            }
            let learner = self.learner(lesson.table, &learn)?;
            let found =
                learner.learn_all(&examiner, &Unfolding(lesson, observer), |q| (learner.greedy(q), ()))?.0;
            let Some(reduction) = lesson.reduction else { return Ok(found) };
            Ok(QLearning { policy: reduction.unfold(found.policy), q: lesson.unfold_q(&found.q), ..found })
        })?;
        Ok(found.with(exact.map(|plan| mdp.solution(plan)), |plan| mdp.solution(plan)))
    }

    /// Works on the table that the model is learned on.
    pub(crate) fn with_lesson<T>(
        &self,
        observer: &dyn Observer,
        work: impl FnOnce(&Lesson) -> Result<T>,
    ) -> Result<T> {
        if self.mdp.evidence().is_some() && self.is_robust() {
            let problem = "a log's rows are not known, so nothing robust is learned from it";
            return Err(Error::invalid("ambiguity", problem, "use `solve`, or leave this out"));
        }
        self.with_table(|table| {
            let name = &|state| self.states.text(state);
            let reduction = (self.criterion == Criterion::TOTAL)
                .then(|| Reduction::new(table, None, name, observer))
                .transpose()?;
            let reduction = reduction.as_ref();
            work(&Lesson { table: reduction.map_or(table, Reduction::table), reduction, mdp: &self.mdp })
        })
    }

    pub(crate) fn learner<'a>(&self, table: MdpRows<'a>, options: &LearnOptions) -> Result<Learner<'a>> {
        let (mdp, criterion) = (&self.mdp, self.criterion);
        mdp.evidence().map_or(Ok(()), |_| self.check_for_log())?;
        if criterion == Criterion::TOTAL && options.initial_q != 0.0 {
            return Err(Error::invalid(
                "learn.initial_q",
                "a state at rest would keep this value for ever",
                "leave it out",
            ));
        }
        let settings = options.discounted(criterion, mdp.sense)?;
        let pairs = mdp.pairs() as f64 * criterion.stages() as f64;
        let at_once = options.seeds.min(rayon::current_num_threads() as u64) as f64;
        let bytes = pairs * (16.0 + 48.0 * at_once) + 16.0 * mdp.transition_count() as f64;
        check_memory("learn", bytes, "shorten the horizon, or use `solve`")?;
        Learner::new(Cow::Borrowed(table.rows), Some(table), criterion, settings)
    }
}
