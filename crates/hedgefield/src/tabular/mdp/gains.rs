//! Learning the gain of an ordinary MDP, and what the theory promises for that.

use super::{Mdp, MdpModel, MdpSolution};
use crate::error::{Error, Result};
use crate::options::{LearnMethod, LearnOptions, Options, Schedule, SolveOptions, StateLabel};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::average::{GainLearning, GainTask, ShortestPath};
use crate::tabular::learn::Source;

impl GainLearning {
    /// The first run on an ordinary MDP, as a solution to save or follow.
    pub fn solution(&self) -> MdpSolution {
        let first = &self.runs[0];
        MdpSolution {
            values: vec![first.last().gain; first.actions.len()],
            later_values: Vec::new(),
            relative_values: first.relative_values.clone(),
            actions: first.actions.clone(),
            error_bound: first.last().bound(),
            converged: self.converged,
            sweeps: 0,
            learned: Some(self.learned()),
        }
    }
}

impl Mdp {
    /// Learns the gain from sampled transitions with each of `methods`, once for each seed.
    ///
    /// It is refused if the best gain depends on the starting state.
    pub fn learn_average(
        &self,
        methods: &[LearnMethod],
        options: &LearnOptions,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let task = GainTask::new(self.source(), self.sense(), options, methods)?;
        let exact =
            options.is_measured().then(|| self.plan(Criterion::Average, solve, observer)).transpose()?;
        task.learn(exact.as_ref(), solve, observer)
    }
}

impl MdpModel {
    /// What the theory promises for SSP Q-learning with `options.learn`, at `options.bound.confidence`.
    pub fn shortest_path(&self, options: &Options, observer: &dyn Observer) -> Result<ShortestPath> {
        options.bound.validate()?;
        let (mdp, learn) = (&self.mdp, self.learn_options(options)?);
        let exact = mdp.plan(Criterion::Average, &options.solve, observer)?;
        ShortestPath::of(mdp.source(), mdp.sense(), &learn, &exact, options.bound.confidence, observer)
    }

    /// [`Mdp::learn_average`], with the reference state given by its label.
    pub fn learn_average(
        &self,
        methods: &[LearnMethod],
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        let (learn, solve) = (self.learn_options(options)?, &options.solve);
        self.with_lesson(observer, |lesson| {
            let task = GainTask::new(Source::of_mdp(lesson.table), self.mdp.sense, &learn, methods)?;
            let exact = learn.is_measured().then(|| self.finite_plan(solve, observer)).transpose()?;
            task.learn(exact.as_ref(), solve, observer)
        })
    }

    /// The options, with the reference state by number. A log is replayed pair by pair, so that rare pairs keep up.
    pub(crate) fn learn_options(&self, options: &Options) -> Result<LearnOptions> {
        let mut learn = options.learn.clone().unwrap_or_default();
        if self.mdp.evidence().is_some() {
            self.check_for_log()?;
            // The learner has no use for it: it is for the true gain's interval.
            learn.reward_range.take().map_or(Ok(()), |range| self.mdp.check_range(range))?;
            learn.schedule =
                if learn.schedule == Schedule::Log { Schedule::Shuffled } else { learn.schedule };
        }
        if let Some(label) = &mut learn.reference_state {
            let text = match label {
                StateLabel::Number(number) => number.to_string(),
                StateLabel::Name(name) => name.clone(),
            };
            let hint = "name one as the table does, or leave it out";
            let unknown =
                || Error::invalid("learn.reference_state", format!("there is no state `{text}`"), hint);
            *label = StateLabel::Number(self.states.find(&text).ok_or_else(unknown)? as u64);
        }
        Ok(learn)
    }
}
