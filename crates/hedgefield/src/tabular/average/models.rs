//! Learning the gain of a population model on its grid.

use super::{GainLearning, Source, Task, one_gain};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::plan::Solution;
use crate::plan::grid::policy::Policy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::q_learning::Learner;
use crate::population::{Criterion, Model};
use crate::runtime::progress::Observer;
use crate::tabular::solve::Plan;
use crate::tabular::status::Learned;
use crate::tabular::table::{Rows, store};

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
    let policy = Policy::new(exact.problem.clone(), exact.ball.clone(), plan);
    Ok(PopulationLearning { exact: Solution::new(exact), learning, policy })
}

/// The table without redundant pairs: the highest of many noisy copies would bias the gain upwards.
pub(crate) fn rows_to_learn(problem: &Problem, observer: &dyn Observer) -> Result<Rows> {
    Learner::check_fits(problem, 1)?;
    observer.begin("tabulating", None);
    store(&problem.table(), true, observer)
}
