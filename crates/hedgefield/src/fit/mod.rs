//! Fitting a grid to a problem: solve, follow the policy on the real model, move the knots, and
//! repeat with more points until the grid's claim and the simulated value agree.
//!
//! Their difference is the sum, along real paths, of the error of interpolating the value. So knots
//! belong where paths go and the value bends.

mod axes;
mod knots;
mod survey;

use std::sync::Arc;

use crate::ambiguity::Balls;
use crate::budget::{cases_per_point, max_points};
use crate::error::{Error, Result};
use crate::grid::{Axis, Fitted};
use crate::options::{Projection, SolveOptions};
use crate::policy::Policy;
use crate::population::Criterion;
use crate::problem::Problem;
use crate::progress::{Observer, Quiet};
use crate::size;
use survey::Survey;

/// The default agreement, and the cases in a sweep from which it applies. Smaller grids must do better.
const AGREEMENT: (f64, f64) = (0.02, 3.5e6);

/// The first rounds are cheap, and have this many cases in a sweep: they only seek the axes and the region.
const FIRST_CASES: f64 = 5e4;

/// The rounds at the first size. All but the last may change the axes.
const FIRST_ROUNDS: u64 = 4;

/// A grid can agree with its own paths and still miss a better way, so the fit never stops short of so
/// many cases in a sweep, or so many knots for each axis.
const AMPLE: (f64, f64) = (1e6, 60.0);

/// Past this disagreement, a size of up to so many cases gets more rounds, and so many.
const LOST: (f64, f64) = (0.15, 1.5e6);
const REPEATS: u32 = 3;

/// Each later round has this many times the points.
const GROWTH: f64 = 3.0;

pub(crate) fn solve(problem: Problem, ball: Balls, observer: &dyn Observer) -> Result<Policy> {
    refine(problem, ball, observer).map_err(|error| match error {
        Error::Invalid { key, problem, mend } if problem.contains("at the population") => {
            let mend = format!("{mend}; the grid holds populations that the start may never reach, and the model must hold there too");
            Error::Invalid { key, problem, mend }
        }
        other => other,
    })
}

fn refine(mut problem: Problem, ball: Balls, observer: &dyn Observer) -> Result<Policy> {
    let Problem { model, options, policies, .. } = problem.clone();
    let (per_point, budget) = (cases_per_point(&model, &policies), max_points(&model, &options, &policies));
    size::check_fits(
        budget,
        policies.total(),
        budget * policies.total(),
        model.shock.count(),
        budget * size::point_bytes(&model, Projection::Interpolate),
    )
    .map_err(|error| match error {
        Error::Invalid { problem, .. } => Error::invalid("grid.max_points", problem, "use fewer points"),
        other => other,
    })?;
    let dimension = model.states.count() as i32 - 1;
    let first = (FIRST_CASES / per_point).min(40_f64.powi(dimension)).max(5_f64.powi(dimension)).min(budget);
    // Most grids are thrown away, so only the last is solved to the full tolerance.
    let max_sweeps = if model.criterion == Criterion::Average { 60 } else { 8 };
    problem.options.solve = SolveOptions { max_sweeps, ..Default::default() };
    let plan = problem.plan(&problem.table(), &ball, None, observer)?;
    let mut policy = Policy { problem, ball, plan };
    let (mut points, mut repeats, mut earlier) = (first, 0, Vec::new());
    for round in 0.. {
        let mut survey = Survey::take(&policy, round, &Quiet(observer))?;
        let cases = policy.points() as f64 * per_point;
        let agreement =
            options.grid.agreement.unwrap_or(AGREEMENT.0 * (cases / AGREEMENT.1).min(1.0).powf(1.5));
        let ample = points * per_point >= AMPLE.0 || points >= AMPLE.1.powi(dimension);
        if round >= FIRST_ROUNDS && (ample && survey.disagreement <= agreement.max(1e-5) || points >= budget)
        {
            break;
        }
        // Far from agreement, the paths are often still finding their region, and more points won't help yet.
        let lost = round >= FIRST_ROUNDS && survey.disagreement > LOST.0 && cases <= LOST.1;
        let again = lost && repeats < REPEATS;
        repeats = if again { repeats + 1 } else { 0 };
        if round >= FIRST_ROUNDS && !again {
            points = (points * GROWTH).min(budget);
        }
        let fresh = round + 1 < FIRST_ROUNDS || repeats == 1;
        let axes = if fresh { axes::from_paths(&survey) } else { survey.grid.axes().to_vec() };
        if round >= FIRST_ROUNDS {
            survey.recall(&mut earlier);
        }
        let axes = knots::place(&survey, axes, points);
        policy = refit(policy, axes, observer)?;
    }
    let Policy { mut problem, ball, plan } = policy;
    let finished = plan.converged && options.solve.tolerance.is_none();
    problem.options.solve = options.solve;
    let plan =
        if finished { plan } else { problem.plan(&problem.table(), &ball, Some(plan.values), observer)? };
    Ok(Policy { problem, ball, plan })
}

fn refit(old: Policy, axes: Vec<Axis>, observer: &dyn Observer) -> Result<Policy> {
    let grid = Arc::new(Fitted::new(old.model().states.count(), axes)?);
    let guess = old.problem.grid.carry(old.values_at(0), &*grid);
    let Policy { problem, ball, plan } = old;
    drop(plan);
    let problem = Problem { grid, ..problem };
    let plan = problem.plan(&problem.quickest_table(observer)?, &ball, Some(guess), observer)?;
    Ok(Policy { problem, ball, plan })
}
