//! The study under the average criterion: SSP against RVI, from the same seeds.

use super::{Lesson, Piece, StudyRun, Work};
use crate::error::Result;
use crate::options::{LearnMethod, LearnOptions, SolveOptions};
use crate::plan::grid::policy::Policy;
use crate::runtime::progress::Observer;
use crate::tabular::average::{GainLearning, GainRun, Task, one_gain, rows_to_learn};
use crate::tabular::learn::Source;
use crate::tabular::solve::Plan;
use crate::tabular::table::Rows;

const METHODS: [LearnMethod; 2] = [LearnMethod::Ssp, LearnMethod::Rvi];

/// Refuses steps under which either method need not converge.
pub(super) fn check_comparable(options: &LearnOptions) -> Result<()> {
    METHODS.iter().try_for_each(|&method| options.exponents(method).map(drop))
}

/// [`Task::compare`] for one radius of a population model.
pub(super) fn compare(
    exact: &Policy,
    work: &Work,
    place: usize,
    observer: &dyn Observer,
    profile: impl Fn(&Rows, &[u32]) -> Result<(Vec<f64>, f64)> + Sync,
) -> Result<()> {
    let (sense, options) = (exact.model().sense, exact.options());
    one_gain(&exact.plan, sense)?;
    let rows = rows_to_learn(&exact.problem, observer)?;
    let source = Source { rows: &rows, ball: &exact.ball, own_rewards: None };
    let task = Task::new(source, sense, options.learn.clone().unwrap_or_default())?;
    task.compare(&exact.plan, &options.solve, work, place, observer, |choices| profile(&rows, choices))
}

impl Task<'_> {
    /// Learns the wanted seeds of the radius at `place` with both methods. The study's run is that of
    /// `learn.method`: `profile` evaluates its choices, and bounds its own error.
    pub(super) fn compare(
        &self,
        exact: &Plan,
        solve: &SolveOptions,
        work: &Work,
        place: usize,
        observer: &dyn Observer,
        profile: impl Fn(&[u32]) -> Result<(Vec<f64>, f64)> + Sync,
    ) -> Result<()> {
        let chosen = usize::from(self.options.method.unwrap_or_default() == METHODS[1]);
        let finish = |comparison: Vec<GainLearning>| {
            let GainRun { seed, history, actions, .. } = &comparison[chosen].runs[0];
            let (profile, error_bound) = profile(actions)?;
            let errors = history.iter().map(|estimate| estimate.error).collect();
            let (run, checkpoints) = (
                StudyRun { seed: *seed, profile, errors, coverage: None },
                comparison[chosen].checkpoints.clone(),
            );
            work.hand_in(
                place,
                Piece::Learned(Lesson { effort: self.effort, checkpoints, run, error_bound, comparison }),
            )
        };
        let seeds = &work.wanted(place).seeds;
        let blanks = self.blanks(&METHODS, seeds.len(), exact, solve, observer)?;
        self.learn_each(blanks, seeds, observer, finish).map(drop)
    }
}
