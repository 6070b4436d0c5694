//! The runs of `learn` under the average criterion. The steps depend on a run's length, so a longer one starts afresh.

use rayon::prelude::*;

use super::{GainLearning, GainRun, GainTask};
use crate::error::Result;
use crate::options::{LearnOptions, SolveOptions};
use crate::runtime::progress::Observer;
use crate::tabular::learn::{
    CurvePoint, Examined, Examiner, LearnedRun, MOST_WORK, QLearning, Source, nature_work, update_work,
};
use crate::tabular::solve::Plan;
use crate::tabular::status::Learned;
use crate::tabular::table::Table;

/// Each attempt is so many times as long as the last.
const GROWTH: u64 = 4;

/// The work of a run with its pilot and its intervals, against that of its updates under a discount.
const OVERHEAD: f64 = 1.5;

impl GainTask<'_> {
    /// Learns with `options.method`, once for each seed, for as long as the first one's policy needs.
    pub fn learn_all(
        source: Source,
        options: &LearnOptions,
        examiner: &Examiner,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<QLearning<(), Plan>> {
        let methods = [options.method.unwrap_or_default()];
        let attempt = |options: &LearnOptions| {
            let task = GainTask::new(source, examiner.sense, options, &methods)?;
            let gains = task.learn(examiner.exact, solve, observer)?.remove(0);
            let examine = |run: &GainRun| {
                let learned = Learned { seed: run.seed, updates: gains.effort.updates };
                examiner.examine(run.actions.clone(), learned, observer)
            };
            let values = gains.runs[1..].par_iter().map(|run| Ok(examine(run)?.value));
            let (values, first): (Vec<f64>, Examined) =
                (values.collect::<Result<_>>()?, examine(&gains.runs[0])?);
            let runs = summaries(&gains, [first.value].into_iter().chain(values));
            Ok((gains, runs, first, task.first_q.into_inner().expect("the first run has ended")))
        };
        let (gains, runs, first, q) = if options.updates.is_some() {
            attempt(options)?
        } else {
            let each = update_work(source.rows.shape(), 1, source.mdp.is_some(), options.schedule.walks())
                + nature_work(source.mdp);
            let mut left = (MOST_WORK / OVERHEAD / each) as u64;
            let mut updates =
                GainTask::new(source, examiner.sense, options, &methods)?.effort.updates.min(left);
            loop {
                let found = attempt(&LearnOptions { updates: Some(updates), seeds: 1, ..options.clone() })?;
                left -= updates;
                if !found.2.suffices() && left >= 2 * updates {
                    updates = if left < GROWTH * GROWTH * updates { left } else { GROWTH * updates };
                } else if options.seeds == 1 {
                    break found;
                } else {
                    break attempt(&LearnOptions { updates: Some(updates), ..options.clone() })?;
                }
            }
        };
        let (effort, quality) = (gains.effort, first.quality(options.updates.is_none()));
        Ok(QLearning { exact: None, effort, runs, policy: first.plan, quality, q, gains: Some(gains) })
    }
}

/// The runs, given their policies' own gains.
fn summaries(gains: &GainLearning, values: impl Iterator<Item = f64>) -> Vec<LearnedRun> {
    let summary = |(run, value): (&GainRun, f64)| {
        let points = gains.checkpoints.iter().zip(&run.history);
        let curve = points.map(|(&updates, at)| CurvePoint { updates, error: at.error, claim: at.gain });
        LearnedRun::new(run.seed, value, curve.collect())
    };
    gains.runs.iter().zip(values).map(summary).collect()
}
