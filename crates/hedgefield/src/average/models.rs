//! Learning the gain of a population model on its grid, or of an ordinary MDP.

use super::{GainLearning, Source, Task, one_gain};
use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::learning::Learner;
use crate::mdp::{Mdp, MdpModel, MdpSolution};
use crate::options::{LearnMethod, LearnOptions, Options, Schedule, SolveOptions, StateLabel};
use crate::planning::Solution;
use crate::policy::Policy;
use crate::population::{Criterion, Model};
use crate::problem::Problem;
use crate::progress::Observer;
use crate::solve::Plan;
use crate::status::Learned;
use crate::table::{Rows, store};

/// What was learned about a population. Every gain is the grid's.
#[derive(Clone)]
pub struct PopulationLearning {
    /// The exact answer.
    pub exact: Solution,
    /// The runs.
    pub learning: GainLearning,
    /// The first run's policy, with its learned gain and relative values.
    pub policy: Policy,
}

/// Learns the robust gain of a model whose criterion is the average, once for each seed.
///
/// It is refused if the best gain depends on the starting population.
pub fn learn(model: &Model, options: &Options, observer: &dyn Observer) -> Result<PopulationLearning> {
    if model.criterion != Criterion::Average {
        return Err(Error::invalid("average", "only the long-run average has a gain", "set average = true"));
    }
    let problem = Problem::new(model, options)?;
    Learner::check_fits(&problem, 1)?;
    observer.begin("planning", None);
    let exact = Policy::solve(&problem, options.ambiguity.radius, observer)?;
    one_gain(&exact.plan, model.sense)?;
    let (rows, options) =
        (rows_to_learn(&exact.problem, observer)?, options.learn.clone().unwrap_or_default());
    let (source, method) = (Source { rows: &rows, ball: &exact.ball, own_rewards: None }, options.method);
    let task = Task::new(source, model.sense, options)?;
    let learning =
        task.learn(&[method.unwrap_or_default()], &exact.plan, &exact.options().solve, observer)?.remove(0);
    let first = &learning.runs[0];
    let plan = Plan {
        values: first.relative_values.iter().map(|&value| model.sense.apply(value)).collect(),
        gains: vec![model.sense.apply(first.last().gain); rows.states()],
        choices: first.actions.clone(),
        error_bound: first.last().bound(),
        learned: Some(Learned { seed: first.seed, updates: learning.effort.updates }),
        ..exact.plan
    };
    let policy = Policy { plan, problem: exact.problem.clone(), ball: exact.ball.clone() };
    Ok(PopulationLearning { exact: Solution::new(exact), learning, policy })
}

/// The table without redundant pairs: the highest of many noisy copies would bias the gain upwards.
pub(super) fn rows_to_learn(problem: &Problem, observer: &dyn Observer) -> Result<Rows> {
    Learner::check_fits(problem, 1)?;
    observer.begin("tabulating", None);
    store(&problem.table(), true, observer)
}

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
            learned: Some(Learned { seed: first.seed, updates: self.effort.updates }),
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
        let ball = Balls::fixed(&[1.0]);
        let source = Source { rows: &self.rows, ball: &ball, own_rewards: Some(&self.own_rewards) };
        let task = Task::new(source, self.sense(), options.clone())?;
        task.learn(methods, &self.plan(Criterion::Average, solve, observer)?, solve, observer)
    }
}

impl MdpModel {
    /// [`Mdp::learn_average`], with the reference state given by its label.
    pub fn learn_average(
        &self,
        methods: &[LearnMethod],
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Vec<GainLearning>> {
        self.mdp.learn_average(methods, &self.learn_options(options)?, &options.solve, observer)
    }

    /// The options, with the reference state by number. A log is replayed pair by pair, so that rare pairs keep up.
    pub(crate) fn learn_options(&self, options: &Options) -> Result<LearnOptions> {
        let mut learn = options.learn.clone().unwrap_or_default();
        if self.mdp.evidence().is_some() {
            self.check_for_log()?;
            learn.schedule =
                if learn.schedule == Schedule::Log { Schedule::Shuffled } else { learn.schedule };
        }
        if let Some(label) = &mut learn.reference_state {
            let text = match label {
                StateLabel::Number(number) => number.to_string(),
                StateLabel::Name(name) => name.clone(),
            };
            let mend = "name one as the table does, or leave it out";
            let unknown =
                || Error::invalid("learn.reference_state", format!("there is no state `{text}`"), mend);
            *label = StateLabel::Number(self.states.find(&text).ok_or_else(unknown)? as u64);
        }
        Ok(learn)
    }
}
