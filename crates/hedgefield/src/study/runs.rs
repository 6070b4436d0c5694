//! A study's learning runs on any table: learn each wanted seed, evaluate its policy exactly, and hand it in.

use super::{RadiusResult, SeedResult, StudyRun, Work};
use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::{LearnMethod, LearnOptions, SolveOptions};
use crate::plan::grid::history::Coverage;
use crate::runtime::progress::Observer;
use crate::tabular::average::{GainLearning, GainRun, GainTask};
use crate::tabular::learn::{Effort, Learner, Run, checkpoints_up_to};
use crate::tabular::solve::Plan;
use crate::tabular::table::Table;

/// Under the average criterion a study compares these, from the same seeds.
pub(super) const METHODS: [LearnMethod; 2] = [LearnMethod::Ssp, LearnMethod::Rvi];

/// Refuses steps under which either method need not converge.
pub(super) fn check_comparable(options: &LearnOptions) -> Result<()> {
    METHODS.iter().try_for_each(|&method| options.gain_method(method).map(drop))
}

/// A policy's value under each drift, and a bound on the errors.
pub(super) type Profile = (Vec<f64>, f64);

/// Evaluates some choices in a table, given the exact values as a guess.
type Evaluate<'a> = &'a (dyn Fn(&dyn Table, &[u32], &[f64]) -> Result<Profile> + Sync);

/// One radius, solved exactly.
pub(super) struct Solved<'a> {
    /// Its place in the outline.
    pub place: usize,
    pub ball: &'a Balls,
    pub plan: &'a Plan,
}

/// The runs of some radii that share a table.
pub(super) struct SeedRuns<'a> {
    pub work: &'a Work<'a>,
    pub observer: &'a dyn Observer,
    pub profile: Evaluate<'a>,
}

impl SeedRuns<'_> {
    /// Q-learning under a discount or a horizon, for all the radii side by side.
    pub fn learn(&self, learner: &Learner, radii: &[Solved]) -> Result<()> {
        let (balls, exact): (Vec<Balls>, Vec<&[f64]>) =
            radii.iter().map(|radius| (radius.ball.clone(), &radius.plan.values[..])).unzip();
        let finish = |Run { ball, seed, q, errors }| {
            let result = unevaluated(learner.effort, seed, errors, None);
            self.hand_in(&radii[ball], &*learner.rows, &learner.greedy(&q).1, result)
        };
        let (seeds, checkpoints) =
            (&self.work.wanted(radii[0].place).seeds, checkpoints_up_to(learner.effort.updates));
        learner.run(&balls, &exact, seeds, &checkpoints, self.observer, finish).map(drop)
    }

    /// SSP against RVI under the average criterion. The study's run is that of `learn.method`.
    pub fn compare(&self, task: &GainTask, radius: &Solved, solve: &SolveOptions) -> Result<()> {
        let chosen = usize::from(task.method == METHODS[1]);
        let finish = |comparison: Vec<GainLearning>| {
            let GainRun { seed, history, actions, .. } = comparison[chosen].runs[0].clone();
            let result = unevaluated(task.effort, seed, history.iter().map(|at| at.error).collect(), None);
            self.hand_in(radius, task.source.rows, &actions, SeedResult { comparison, ..result })
        };
        let seeds = &self.work.wanted(radius.place).seeds;
        let blanks = task.blanks(seeds.len(), Some(radius.plan), solve, self.observer)?;
        task.learn_each(blanks, seeds, self.observer, finish).map(drop)
    }

    /// Completes a result with the profile of the `choices` that it learned.
    pub fn hand_in(
        &self,
        radius: &Solved,
        table: &dyn Table,
        choices: &[u32],
        mut result: SeedResult,
    ) -> Result<()> {
        (result.run.profile, result.error_bound) = (self.profile)(table, choices, &radius.plan.values)?;
        self.work.hand_in(radius.place, RadiusResult::Learned(result))
    }
}

/// A run's result, but for its profile.
pub(super) fn unevaluated(
    effort: Effort,
    seed: u64,
    errors: Vec<f64>,
    coverage: Option<Coverage>,
) -> SeedResult {
    let run = StudyRun { seed, profile: Vec::new(), errors, coverage };
    SeedResult {
        effort,
        checkpoints: checkpoints_up_to(effort.updates),
        run,
        error_bound: 0.0,
        comparison: Vec::new(),
    }
}
