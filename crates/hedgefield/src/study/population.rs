//! The units of a population model's study. A process that learns a radius first plans it for itself.

use rayon::prelude::*;

use super::choosing::{self, optional};
use super::runs::{METHODS, SeedRuns, Solved, check_comparable, unevaluated};
use super::{Briefing, Outline, RadiusResult, RadiusStudy, Stance, Work};
use crate::error::Result;
use crate::options::{Options, Schedule};
use crate::plan::grid::history::{LogLearner, check_loggable};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::size::ball_bytes;
use crate::plan::{Planned, Policy, check};
use crate::population::{Criterion, Law, Model};
use crate::runtime::memory::check_memory;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::average::{GainTask, one_gain};
use crate::tabular::learn::{Run, Source, checkpoints_up_to};
use crate::tabular::table::Table;

pub(super) fn outline(model: &Model, options: &Options) -> Result<Outline> {
    let (size, problem) = (check(model, options)?, Problem::new(model, options)?);
    if options.learn.as_ref().is_some_and(|learn| learn.schedule == Schedule::Log) {
        check_loggable(model)?;
    }
    let mut outline = Outline::new(&model.name, model.sense, options, size.solve_bytes);
    outline.radii = choosing::radii(&problem.model, options);
    if let Some(learn) = options.learn.as_ref().filter(|learn| learn.schedule != Schedule::Log) {
        if model.criterion == Criterion::Average {
            check_comparable(learn)?;
        }
        outline.together = !problem.is_fitted() && model.criterion != Criterion::Average;
        let lanes = if outline.together { outline.radii.len() } else { 1 };
        problem.check_learnable(lanes)?;
        check_memory("study.radii", lanes as f64 * ball_bytes(&problem.model), "use fewer radii")?;
        outline.bytes += size.learn_bytes * lanes as f64;
    }
    outline.radii.iter().try_for_each(|&radius| problem.at_radius(radius).map(drop))?;
    Ok(outline)
}

pub(super) fn work(model: &Model, options: &Options, work: &Work, observer: &dyn Observer) -> Result<()> {
    let problem = Problem::new(model, options)?;
    let mut radii: Vec<(usize, f64)> = work.outline.radii.iter().copied().enumerate().collect();
    radii.retain(|&(place, _)| work.wanted(place).plan || !work.wanted(place).seeds.is_empty());
    let frame = Frame::new(&problem, work, observer)?;
    if !problem.is_fitted() {
        return learn(&plan_on_one_grid(&frame, &radii, work, observer)?, work, observer);
    }
    // Each radius has its own grid, so that its answer doesn't depend on the others.
    for (place, radius) in radii {
        observer.begin(&format!("planning for radius {radius}"), None);
        let policy = GridPolicy::solve(&problem, radius, observer)?;
        let problem = policy.problem.clone();
        learn(planned(&frame, place, policy, &problem.table(), work, observer)?.as_slice(), work, observer)?;
    }
    Ok(())
}

/// What all the radii of a study share.
struct Frame<'a> {
    problem: &'a Problem,
    radii: &'a [f64],
    /// The law under which protection is measured.
    adverse_law: Option<Law>,
    /// The place of the radius that carries the briefing.
    briefed: Option<usize>,
}

impl<'a> Frame<'a> {
    fn new(problem: &'a Problem, work: &'a Work, observer: &dyn Observer) -> Result<Self> {
        let (radii, own) = (&work.outline.radii[..], problem.options.ambiguity.radius);
        let adverse_law = match problem.options.study.adverse_law {
            _ if radii.len() < 2 || problem.model.shock.count() < 2 => None,
            Some(_) => choosing::farthest(&work.outline.drifts, problem.drifted_laws()?),
            None if own > 0.0 => choosing::adverse_law(problem, own, observer)?,
            None => choosing::adverse_law(problem, radii.iter().copied().fold(0.0, f64::max), observer)?,
        };
        let briefed =
            work.outline.briefs.then(|| radii.iter().position(|&radius| radius == own).unwrap_or(0));
        Ok(Self { problem, radii, adverse_law, briefed })
    }

    fn stance(
        &self,
        policy: &GridPolicy,
        table: &dyn Table,
        drifts: &[Law],
        entry: &mut RadiusStudy,
        observer: &dyn Observer,
    ) -> Result<Stance> {
        let (model, plan) = (policy.model(), &policy.plan);
        let compared = self.radii.len() > 1 && model.shock.count() > 1;
        let laws: Vec<_> =
            [&model.shock.law].into_iter().chain(&self.adverse_law).filter(|_| compared).collect();
        // Two radii's fitted grids can differ by more than their plans do, so paths are the better judge.
        let follow =
            |_| optional(laws.iter().map(|law| policy.totals_under(law, &Quiet(observer))).collect());
        let followed: Option<Vec<_>> = model.start.as_ref().map(follow).transpose()?.and_then(Result::ok);
        let mut on_grid = |law: &&Law| {
            if let Some(drift) = drifts.iter().position(|drifted| drifted == *law) {
                return Ok(vec![entry.profile[drift]]);
            }
            let laws = std::slice::from_ref(*law);
            let (values, error) =
                policy.problem.profile(laws, table, &plan.choices, &plan.values, observer)?;
            entry.error_bound = entry.error_bound.max(error);
            Ok(values)
        };
        // FNV-1a, which is the same in every release.
        let hash = |hash: u64, choice: &u32| (hash ^ u64::from(*choice)).wrapping_mul(0x100_0000_01b3);
        Ok(Stance {
            decision: model
                .start
                .as_ref()
                .and_then(|start| policy.act(start, None, 0).ok())
                .map(|today| today.entries()),
            choices: (!self.problem.is_fitted())
                .then(|| plan.choices.iter().fold(0xcbf2_9ce4_8422_2325, hash)),
            saturation: choosing::saturation(&model.shock, &policy.options().ambiguity),
            adverse_law: self.adverse_law.clone(),
            simulated: followed.is_some(),
            totals: followed.map_or_else(|| laws.iter().map(&mut on_grid).collect::<Result<_>>(), Ok)?,
        })
    }

    /// The briefing is on the model's own radius, whether or not the study has it.
    fn briefing(
        &self,
        policy: &GridPolicy,
        entry: &RadiusStudy,
        observer: &dyn Observer,
    ) -> Result<Briefing> {
        let (problem, own) = (self.problem, self.problem.options.ambiguity.radius);
        if entry.radius == own {
            return Briefing::of(
                Some(problem),
                &Policy::Grid(policy.clone()),
                entry.audit.clone(),
                self.radii,
                observer,
            );
        }
        let mut policy = GridPolicy::solve(problem, own, &Quiet(observer))?;
        let audit = policy.audit(observer)?;
        Briefing::of(Some(problem), &Policy::Grid(policy), audit, self.radii, observer)
    }
}

/// A radius's place in the outline, and its exact policy.
type Placed = (usize, GridPolicy);

/// Hands in a radius's exact results if they are wanted, and keeps its policy if a learner needs it.
fn planned(
    frame: &Frame,
    place: usize,
    mut policy: GridPolicy,
    table: &dyn Table,
    work: &Work,
    observer: &dyn Observer,
) -> Result<Option<Placed>> {
    if work.wanted(place).plan {
        let audit = policy.audit(observer)?;
        let (GridPolicy { problem, plan, .. }, drifts) = (&policy, policy.problem.drifted_laws()?);
        let Options { ambiguity, solve, .. } = &problem.options;
        let (profile, error) = problem.profile(&drifts, table, &plan.choices, &plan.values, observer)?;
        let entry =
            RadiusStudy::planned(ambiguity.radius, problem.worth(plan), plan, problem.model.criterion, solve);
        let mut entry = RadiusStudy { error_bound: plan.error_bound.max(error), audit, profile, ..entry };
        entry.stance = frame.stance(&policy, table, &drifts, &mut entry, observer)?;
        if frame.briefed == Some(place) {
            entry.briefing = Some(frame.briefing(&policy, &entry, observer)?.into());
        }
        work.hand_in(place, RadiusResult::Exact(entry))?;
    }
    Ok((!work.wanted(place).seeds.is_empty()).then_some((place, policy)))
}

fn plan_on_one_grid(
    frame: &Frame,
    radii: &[(usize, f64)],
    work: &Work,
    observer: &dyn Observer,
) -> Result<Vec<Placed>> {
    let problem = frame.problem;
    observer.begin("planning", Some(radii.len() as u64));
    let table = &problem.quickest_table(&Quiet(observer))?;
    let plan = |&(place, radius): &(usize, f64)| {
        let (problem, ball) = problem.at_radius(radius)?;
        let plan = problem.plan(table, &ball, None, &Quiet(observer))?;
        let kept = planned(frame, place, GridPolicy::new(problem, ball, plan), table, work, observer)?;
        observer.tick(1).map(|()| kept)
    };
    // A large solve fills the threads and the memory by itself.
    let at_once = if table.is_kept() { 1 } else { radii.len() };
    let kept: Vec<_> = radii.par_iter().with_min_len(at_once).map(plan).collect();
    kept.into_iter().filter_map(Result::transpose).collect()
}

/// Learns radii that share a grid.
fn learn(planned: &[Placed], work: &Work, observer: &dyn Observer) -> Result<()> {
    let Some((_, GridPolicy { problem, .. })) = planned.first() else { return Ok(()) };
    let (drifts, options) = (problem.drifted_laws()?, problem.options.learn.clone().unwrap_or_default());
    let profile = &|table: &dyn Table, choices: &[u32], exact: &[f64]| {
        problem.profile(&drifts, table, choices, exact, observer)
    };
    let runs = SeedRuns { work, observer, profile };
    let radii = Vec::from_iter(planned.iter().map(|(place, GridPolicy { ball, plan, .. })| Solved {
        place: *place,
        ball,
        plan,
    }));
    let Model { criterion, sense, .. } = problem.model;
    if criterion != Criterion::Average && options.schedule != Schedule::Log {
        return runs.learn(&problem.learner(radii.len(), observer)?, &radii);
    }
    for (radius, (_, exact)) in radii.iter().zip(planned) {
        if criterion == Criterion::Average {
            one_gain(radius.plan, sense)?;
            let source = Source { rows: &problem.rows_for_gain(observer)?, ball: radius.ball, mdp: None };
            runs.compare(&GainTask::new(source, sense, &options, &METHODS)?, radius, &problem.options.solve)?;
        } else {
            let (logged, table) = (LogLearner::new(&exact.problem, observer)?, problem.table());
            let (learner, seeds) = (&logged.learner, &work.wanted(radius.place).seeds);
            let finish = |Run { seed, q, errors, .. }| {
                let result = unevaluated(learner.effort, seed, errors, Some(logged.coverage.clone()));
                runs.hand_in(radius, &table, &logged.greedy(&q).1, result)
            };
            let (balls, checkpoints) =
                (std::slice::from_ref(radius.ball), checkpoints_up_to(learner.effort.updates));
            learner.run(balls, &[&radius.plan.values], seeds, &checkpoints, observer, finish)?;
        }
    }
    Ok(())
}
