//! The study under the average criterion: SSP against RVI, from the same seeds.

use super::models::rows_to_learn;
use super::{GainLearning, GainRun, Source, Task, one_gain};
use crate::ambiguity::Ball;
use crate::error::Result;
use crate::evaluate::Audit;
use crate::mdp::MdpModel;
use crate::options::{LearnMethod, LearnOptions, Options};
use crate::policy::Policy;
use crate::population::Criterion;
use crate::progress::{Observer, Quiet};
use crate::solve::{Game, Start};
use crate::study::{RadiusStudy, Study, StudyRun};
use crate::table::Rows;

const METHODS: [LearnMethod; 2] = [LearnMethod::Ssp, LearnMethod::Rvi];

/// How many runs an MDP's study makes with no learning options at all.
const USUAL_SEEDS: u64 = 20;

/// Learns one radius with both methods. `profile` evaluates some choices, and bounds its error.
pub(crate) fn compare(
    entry: &mut RadiusStudy,
    exact: &Policy,
    observer: &dyn Observer,
    profile: impl Fn(&Rows, &[u32]) -> Result<(Vec<f64>, f64)> + Sync,
) -> Result<()> {
    let (sense, options) = (exact.model().sense, exact.options().learn.clone().unwrap_or_default());
    one_gain(&exact.plan, sense)?;
    let rows = rows_to_learn(&exact.problem, observer)?;
    let source = Source { rows: &rows, ball: &exact.ball, own_rewards: None };
    let comparison = Task::new(source, sense, options.clone())?.learn(
        &METHODS,
        &exact.plan,
        &exact.options().solve,
        observer,
    )?;
    enter(entry, comparison, &options, |choices| profile(&rows, choices))
}

/// Keeps both methods' results, and makes those of the chosen method the entry's runs.
fn enter(
    entry: &mut RadiusStudy,
    comparison: Vec<GainLearning>,
    options: &LearnOptions,
    profile: impl Fn(&[u32]) -> Result<(Vec<f64>, f64)>,
) -> Result<()> {
    let method = options.method.unwrap_or_default();
    for chosen in comparison.iter().filter(|learning| learning.steps.method == method) {
        (entry.effort, entry.checkpoints) = (Some(chosen.effort), chosen.checkpoints.clone());
        for GainRun { seed, history, actions, .. } in &chosen.runs {
            let (profile, error) = profile(actions)?;
            entry.error_bound = entry.error_bound.max(error);
            let errors = history.iter().map(|estimate| estimate.error).collect();
            entry.runs.push(StudyRun { seed: *seed, profile, errors });
        }
    }
    entry.comparison = comparison;
    Ok(())
}

impl MdpModel {
    /// Compares SSP with RVI Q-learning under the average criterion, as a study with one radius and one drift.
    pub fn compare_average(&self, options: &Options, observer: &dyn Observer) -> Result<Study> {
        let learn =
            options.learn.clone().unwrap_or(LearnOptions { seeds: USUAL_SEEDS, ..Default::default() });
        let options = Options { learn: Some(learn.clone()), ..options.clone() };
        let comparison = self.learn_average(&METHODS, &options, observer)?;
        let GainLearning { exact_gain: value, error_bound, converged, ran_out_of_sweeps, .. } = comparison[0];
        let mut entry = RadiusStudy {
            radius: 0.0,
            value,
            error_bound,
            converged,
            ran_out_of_sweeps,
            audit: Audit::None,
            profile: vec![value],
            effort: None,
            checkpoints: Vec::new(),
            runs: Vec::new(),
            comparison: Vec::new(),
        };
        let (sense, ball) = (self.mdp.sense(), Ball::fixed(&[1.0]));
        let game = Game { table: &self.mdp.rows, ball: &ball, criterion: Criterion::Average };
        enter(&mut entry, comparison, &learn, |choices| {
            let plan =
                game.solve(Start { values: None, choices: Some(choices) }, &options.solve, &Quiet(observer))?;
            Ok((vec![sense.apply(self.headline(&plan.gains))], plan.error_bound))
        })?;
        Ok(Study {
            name: self.name.clone(),
            sense,
            drifts: vec![0.0],
            rate_exponent: 1.0,
            radii: vec![entry],
        })
    }
}
