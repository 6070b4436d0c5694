//! The units of an MDP's study: solve, learn, and evaluate each learned policy exactly.

use super::comparison::check_comparable;
use super::{Lesson, Outline, Piece, RadiusStudy, Study, StudyRun, Subject, Work};
use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::{LearnOptions, Options, SolveOptions};
use crate::plan::Audit;
use crate::plan::grid::q_learning::checkpoints_up_to;
use crate::population::Criterion;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::average::{Task, one_gain};
use crate::tabular::learn::{Run, Source};
use crate::tabular::mdp::MdpModel;
use crate::tabular::solve::{Game, Plan, Start};

/// How many runs a study of the average makes with no learning options at all.
const USUAL_SEEDS: u64 = 20;

impl MdpModel {
    /// Solves, learns if `options.learn` is set, and evaluates each learned policy exactly. Under the
    /// average criterion it always learns, with both SSP and RVI. The study has one radius and one drift, both 0.
    pub fn study(&self, options: &Options, observer: &dyn Observer) -> Result<Study> {
        Subject::Mdp(self, options).study(observer)
    }

    fn learning(&self, options: &Options) -> Result<Option<LearnOptions>> {
        let usual = (self.criterion == Criterion::Average)
            .then(|| LearnOptions { seeds: USUAL_SEEDS, ..Default::default() });
        let Some(learn) = options.learn.clone().or(usual) else { return Ok(None) };
        learn.validate()?;
        learn.check_for(self.criterion)?;
        if self.criterion == Criterion::Average {
            check_comparable(&learn)?;
        }
        self.learn_options(&Options { learn: Some(learn), ..Options::default() }).map(Some)
    }

    pub(super) fn outline(&self, options: &Options) -> Result<Outline> {
        let options = Options { learn: self.learning(options)?, ..Options::default() };
        Ok(Outline::new(&self.name, self.mdp.sense(), &options, self.mdp.solve_bytes(self.criterion)))
    }

    pub(super) fn work(&self, options: &Options, work: &Work, observer: &dyn Observer) -> Result<()> {
        let (exact, sense) = (self.mdp.plan(self.criterion, &options.solve, observer)?, self.mdp.sense());
        let headline = |plan: &Plan| self.headline(plan.worth(self.mdp.states()));
        let average = self.criterion == Criterion::Average;
        let (value, error_bound) =
            if average { one_gain(&exact, sense)? } else { (headline(&exact), exact.error_bound) };
        let wanted = work.wanted(0);
        if wanted.plan {
            let part = RadiusStudy {
                radius: 0.0,
                value: sense.apply(value),
                error_bound,
                converged: exact.converged,
                ran_out_of_sweeps: !exact.converged && exact.sweeps >= options.solve.max_sweeps,
                audit: Audit::None,
                profile: vec![sense.apply(value)],
                effort: None,
                checkpoints: Vec::new(),
                runs: Vec::new(),
                comparison: Vec::new(),
                stance: Default::default(),
                briefing: None,
            };
            work.hand_in(0, Piece::Exact(part))?;
        }
        let Some(learn) = self.learning(options)?.filter(|_| !wanted.seeds.is_empty()) else { return Ok(()) };
        let (rows, ball) = (&self.mdp.rows, &Balls::fixed(&[1.0]));
        let follow = |values, choices: &[u32], solve: &SolveOptions| {
            let game = Game { table: rows, ball, criterion: self.criterion };
            let plan = game.solve(Start { values, choices: Some(choices) }, solve, &Quiet(observer))?;
            Ok((vec![sense.apply(headline(&plan))], plan.error_bound))
        };
        if average {
            let task =
                Task::new(Source { rows, ball, own_rewards: Some(&self.mdp.own_rewards) }, sense, learn)?;
            return task.compare(&exact, &options.solve, work, 0, observer, |choices| {
                follow(None, choices, &options.solve)
            });
        }
        let learner = self.learner(learn)?;
        let (effort, checkpoints) = (learner.effort, checkpoints_up_to(learner.effort.updates));
        let finish = |Run { seed, q, errors, .. }| {
            let (profile, error_bound) =
                follow(Some(exact.values.clone()), &learner.greedy(&q).1, &SolveOptions::default())?;
            let (run, checkpoints) =
                (StudyRun { seed, profile, errors, coverage: None }, checkpoints.clone());
            work.hand_in(
                0,
                Piece::Learned(Lesson { effort, checkpoints, run, error_bound, comparison: vec![] }),
            )
        };
        learner
            .run(std::slice::from_ref(ball), &[&exact.values], &wanted.seeds, &checkpoints, observer, finish)
            .map(drop)
    }
}
