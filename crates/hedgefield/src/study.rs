//! The whole study: plan and learn for each radius, then evaluate under drifting laws.

use rayon::prelude::*;

use crate::ambiguity::Ball;
use crate::average::{self, GainLearning};
use crate::error::{Result, checked_law};
use crate::evaluate::Audit;
use crate::learn::Run;
use crate::learning::{Effort, Learner};
use crate::options::{Options, SolveOptions};
use crate::policy::Policy;
use crate::population::{Criterion, Model, Sense};
use crate::problem::Problem;
use crate::progress::{Observer, Quiet};
use crate::solve::{Game, Start};
use crate::table::Table;

/// How many times in each tenfold growth of the updates a run's error is taken.
const CHECKPOINTS_PER_DECADE: f64 = 8.0;

/// A study's results. Every value is the grid's, in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// The drifts under which each policy was evaluated.
    pub drifts: Vec<f64>,
    /// The w in the theorem's rate, sqrt(log T / T^w): the step exponent, or 1 for the default step.
    pub rate_exponent: f64,
    /// One entry for each radius, in the order asked for.
    pub radii: Vec<RadiusStudy>,
}

/// The part of a [`Study`] for one radius.
#[derive(Clone, Debug, PartialEq)]
pub struct RadiusStudy {
    /// The radius planned for.
    pub radius: f64,
    /// The exact robust value.
    pub value: f64,
    /// A bound on the error of `value` and of every profile entry.
    pub error_bound: f64,
    /// Whether the planner reached its tolerance.
    pub converged: bool,
    /// Whether `solve.max_sweeps` is what stopped it short.
    pub ran_out_of_sweeps: bool,
    /// How the exact policy does on the real population, if the model has a start.
    pub audit: Audit,
    /// The exact policy's value under each drift.
    pub profile: Vec<f64>,
    /// How long each learning run was. A fitted grid, and so the default, differs between radii.
    pub effort: Option<Effort>,
    /// The numbers of updates, rising, at which each run's error was taken. Empty without learning.
    pub checkpoints: Vec<u64>,
    /// The learning runs.
    pub runs: Vec<StudyRun>,
    /// Under the average criterion, what SSP and RVI learned. `runs` then repeats those of `learn.method`.
    pub comparison: Vec<GainLearning>,
}

/// One learning run in a [`Study`].
#[derive(Clone, Debug, PartialEq)]
pub struct StudyRun {
    /// The run's seed.
    pub seed: u64,
    /// The learned policy's value under each drift.
    pub profile: Vec<f64>,
    /// The sup-norm distance to the exact Q at each checkpoint; under the average criterion, the gain's error.
    pub errors: Vec<f64>,
}

/// Plans for each radius, learns it if `options.learn` is set, and evaluates every policy under each drift.
pub fn study(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Study> {
    let problem = Problem::new(model, options)?;
    let radii = options.study.radii(options.ambiguity.radius);
    let drifts = options.study.drifts();
    let mut entries = Vec::new();
    if problem.is_fitted() {
        // Each radius has its own grid, so that its answer doesn't depend on the others.
        for &radius in &radii {
            observer.begin(&format!("planning for radius {radius}"), None);
            let policy = Policy::solve(&problem, radius, observer)?;
            let problem = policy.problem.clone();
            let entry = Drifts::new(&problem)?.entry(&problem.table(), &policy, observer)?;
            entries.extend(add_runs(&problem, vec![(entry, Some(policy))], observer)?);
        }
    } else {
        entries = add_runs(&problem, plan_on_one_grid(&problem, &radii, observer)?, observer)?;
    }
    let rate_exponent = options.learn.as_ref().and_then(|learn| learn.step_exponent).unwrap_or(1.0);
    let (name, sense) = (model.name.clone(), model.sense);
    Ok(Study { name, sense, drifts, rate_exponent, radii: entries })
}

/// A radius's exact results, with its policy if a learner will need it.
type Planned = (RadiusStudy, Option<Policy>);

fn plan_on_one_grid(problem: &Problem, radii: &[f64], observer: &dyn Observer) -> Result<Vec<Planned>> {
    let learns = problem.options.learn.is_some();
    if learns {
        Learner::check_fits(problem, radii.len())?;
    }
    observer.begin("planning", Some(radii.len() as u64));
    let (computed, stored, drifts) =
        (problem.table(), problem.stored(&Quiet(observer))?, Drifts::new(problem)?);
    let table = stored.as_ref().map_or(&computed as &dyn Table, |rows| rows);
    let plan = |&radius: &f64| {
        let (problem, ball) = problem.at_radius(radius)?;
        let plan = problem.plan(stored.as_ref(), &ball, None, &Quiet(observer))?;
        let policy = Policy { problem, ball, plan };
        let entry = drifts.entry(table, &policy, observer)?;
        observer.tick(1).map(|()| (entry, learns.then_some(policy)))
    };
    // A large solve fills the threads and the memory by itself.
    let at_once = if stored.is_some() { 1 } else { radii.len() };
    radii.par_iter().with_min_len(at_once).map(plan).collect::<Vec<_>>().into_iter().collect()
}

/// Learns radii that share a grid, if the study learns.
fn add_runs(problem: &Problem, planned: Vec<Planned>, observer: &dyn Observer) -> Result<Vec<RadiusStudy>> {
    let (mut entries, policies): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
    if problem.options.learn.is_none() {
        return Ok(entries);
    }
    if problem.model.criterion == Criterion::Average {
        let drifts = Drifts::new(problem)?;
        for (entry, exact) in entries.iter_mut().zip(policies.iter().flatten()) {
            average::compare(entry, exact, observer, |rows, choices| {
                drifts.profile(rows, choices, &exact.plan.values, observer)
            })?;
        }
        return Ok(entries);
    }
    let (learner, drifts) = (Learner::new(problem, entries.len(), observer)?, Drifts::new(problem)?);
    let (balls, exact): (Vec<Ball>, Vec<&[f64]>) =
        policies.iter().flatten().map(|policy| (policy.ball.clone(), &policy.plan.values[..])).unzip();
    let finish = |run: Run| {
        let (_, choices) = learner.greedy(&run.q);
        let (profile, error) = drifts.profile(&learner.rows, &choices, exact[run.ball], observer)?;
        Ok((StudyRun { seed: run.seed, profile, errors: run.errors }, error))
    };
    let checkpoints = checkpoints_up_to(learner.effort.updates);
    for (entry, runs) in
        entries.iter_mut().zip(learner.run(&balls, &exact, &checkpoints, observer, finish)?)
    {
        (entry.effort, entry.checkpoints) = (Some(learner.effort), checkpoints.clone());
        entry.error_bound = runs.iter().fold(entry.error_bound, |bound, (_, error)| bound.max(*error));
        entry.runs = runs.into_iter().map(|(run, _)| run).collect();
    }
    Ok(entries)
}

/// Evenly spaced on a log scale, over up to four decades.
pub(crate) fn checkpoints_up_to(updates: u64) -> Vec<u64> {
    let back =
        |steps: u32| (updates as f64 / 10_f64.powf(f64::from(steps) / CHECKPOINTS_PER_DECADE)).ceil() as u64;
    let mut checkpoints: Vec<u64> =
        (1..=4 * CHECKPOINTS_PER_DECADE as u32).rev().map(back).chain([updates]).collect();
    checkpoints.dedup();
    checkpoints
}

/// The laws under which a study evaluates its policies.
struct Drifts<'a> {
    problem: &'a Problem,
    laws: Vec<Ball>,
}

impl<'a> Drifts<'a> {
    fn new(problem: &'a Problem) -> Result<Self> {
        let (law, options) = (&problem.model.shock.law, &problem.options.study);
        let adverse =
            checked_law("study.adverse_law", options.adverse_law.as_ref().unwrap_or(law), law.len())?;
        let mix = |drift: &f64| -> Vec<f64> {
            law.iter().zip(&adverse).map(|(p, q)| (1.0 - drift) * p + drift * q).collect()
        };
        Ok(Self { problem, laws: options.drifts().iter().map(|drift| Ball::fixed(&mix(drift))).collect() })
    }

    fn entry(&self, table: &dyn Table, policy: &Policy, observer: &dyn Observer) -> Result<RadiusStudy> {
        let (plan, radius) = (&policy.plan, policy.options().ambiguity.radius);
        let (profile, error) = self.profile(table, &plan.choices, &plan.values, observer)?;
        let (value, error_bound) = (self.problem.worth(plan), plan.error_bound.max(error));
        let audit = Audit::of(policy, observer)?;
        Ok(RadiusStudy {
            radius,
            value,
            error_bound,
            converged: plan.converged,
            ran_out_of_sweeps: policy.ran_out_of_sweeps(),
            profile,
            effort: None,
            checkpoints: vec![],
            audit,
            runs: vec![],
            comparison: vec![],
        })
    }

    /// The value of some choices under each law, and a bound on the errors.
    fn profile(
        &self,
        table: &dyn Table,
        choices: &[u32],
        guess: &[f64],
        observer: &dyn Observer,
    ) -> Result<(Vec<f64>, f64)> {
        let (mut profile, mut error_bound) = (Vec::new(), 0.0_f64);
        for ball in &self.laws {
            let game = Game { table, ball, criterion: self.problem.model.criterion };
            let start = Start { values: Some(guess.to_vec()), choices: Some(choices) };
            let plan = game.solve(start, &SolveOptions::default(), &Quiet(observer))?;
            profile.push(self.problem.worth(&plan));
            error_bound = error_bound.max(plan.error_bound);
        }
        Ok((profile, error_bound))
    }
}
