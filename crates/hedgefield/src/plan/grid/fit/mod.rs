//! Fitting a grid to a problem: solve, follow the policy on the real model, move the knots, and
//! repeat with more points until the grid's claim and the simulated value agree.
//!
//! Their difference is the sum, along real paths, of the error of interpolating the value. So knots
//! belong where paths go and the value bends.

mod axes;
mod knots;
mod shift;
mod survey;

use crate::ambiguity::Balls;
use crate::error::{Error, ErrorKind, Result};
use crate::options::SolveOptions;
use crate::plan::grid::budget::{FEWEST_KNOTS, FINEST_AGREEMENT, cases_per_point, check_fitted, max_points};
use crate::plan::grid::points::{Axis, Fitted, Layout};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::size::work;
use crate::population::Criterion;
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{STANDARD_ERRORS, Scale, TOLERANCE};
use survey::{Simulated, Survey};

/// The default agreement, and the cases in a sweep from which it applies. Smaller grids are cheap, and must do better.
const AGREEMENT: f64 = 0.02;
const AGREEMENT_CASES: f64 = 3.5e6;

/// The first rounds are cheap, and have this many cases in a sweep: they only seek the axes and the region.
const FIRST_CASES: f64 = 5e4;

/// Whatever that gives, they have between so many knots for each axis.
const FEWEST_FIRST_KNOTS: f64 = 5.0;
const MOST_FIRST_KNOTS: f64 = 40.0;

/// The rounds at the first size. All but the last may change the axes.
const FIRST_ROUNDS: u64 = 4;

/// A grid can agree with its own paths and still miss a better way, so the fit never stops short of so
/// many cases in a sweep, or so many knots for each axis.
const AMPLE_CASES: f64 = 1e6;
const AMPLE_KNOTS: f64 = 60.0;

/// Past this disagreement, a size of up to so many cases gets more rounds, and so many.
const FAR_DISAGREEMENT: f64 = 0.15;
const REPEATED_CASES: f64 = 1.5e6;
const REPEATS: u32 = 3;

/// Each later round has this many times the points.
const GROWTH: f64 = 3.0;

pub(crate) fn solve(mut problem: Problem, ball: Balls, observer: &dyn Observer) -> Result<GridPolicy> {
    let Problem { model, options, policies, .. } = problem.clone();
    check_fitted(&model, &policies, max_points(&model, &options, &policies))?;
    let origin;
    (problem.model, origin) = shift::shifted(&model, policies.laws());
    let policy = fit(problem, ball, observer).map_err(|error| match error {
        Error::Invalid { kind: kind @ ErrorKind::AtPopulation, key, problem, hint } => {
            let hint = format!("{hint}; the grid holds populations that the start may never reach, and the model must hold there too");
            Error::Invalid { kind, key, problem, hint }
        }
        other => other,
    })?;
    Ok(shift::restored(policy, model, origin))
}

fn fit(mut problem: Problem, ball: Balls, observer: &dyn Observer) -> Result<GridPolicy> {
    let Problem { model, options, policies, .. } = problem.clone();
    let scale = Scale::new(&model, policies.laws(), model.start.as_deref());
    // Most grids are thrown away, so only the last is solved to the full tolerance.
    let max_sweeps = if model.criterion == Criterion::Average { 60 } else { 8 };
    problem.options.solve = SolveOptions { max_sweeps, ..Default::default() };
    let plan = problem.plan(&problem.table(), &ball, None, observer)?;
    let sketch = GridPolicy::new(problem, ball, plan);
    let (mut policy, own) = refine(sketch.clone(), &scale, observer)?;

    // Paths that never pass a threshold put no knots beyond it, and then agree with their grid. Even knots have
    // no such blind spot, so a policy from them that really does better is fitted in its turn.
    let wins = |Simulated { value, error, .. }| {
        value - own.value > TOLERANCE * own.scale + STANDARD_ERRORS * error.hypot(own.error)
    };
    let even = evenly_knotted(sketch, observer)?;
    if wins(Survey::take(&even, &scale, 0, &Quiet(observer))?.simulated) {
        let (other, simulated) = refine(even, &scale, observer)?;
        policy = if wins(simulated) { other } else { policy };
    }

    let GridPolicy { mut problem, ball, plan, .. } = policy;
    let finished = plan.converged && options.solve.tolerance.is_none();
    problem.options.solve = options.solve;
    let plan =
        if finished { plan } else { problem.plan(&problem.table(), &ball, Some(plan.values), observer)? };
    Ok(GridPolicy::new(problem, ball, plan))
}

/// The number of points in the first rounds.
fn first_points(Problem { model, options, policies, .. }: &Problem) -> f64 {
    let [fewest, most] =
        [FEWEST_FIRST_KNOTS, MOST_FIRST_KNOTS].map(|knots| knots.powi(model.states.count() as i32 - 1));
    (FIRST_CASES / cases_per_point(model, policies))
        .clamp(fewest, most)
        .min(max_points(model, options, policies))
}

/// The policy on a sketch's axes, with as many even knots as the first rounds have points for.
fn evenly_knotted(mut sketch: GridPolicy, observer: &dyn Observer) -> Result<GridPolicy> {
    let Layout::Fitted(mut axes) = sketch.layout() else { unreachable!("a sketch is a fitted grid") };
    let knots = first_points(&sketch.problem).powf((axes.len() as f64).recip()) as usize;
    let cells = knots.max(FEWEST_KNOTS) - 1;
    axes.iter_mut()
        .for_each(|axis| axis.knots = (0..=cells).map(|knot| knot as f64 / cells as f64).collect());
    // News of a better way spreads back by about one knot in a sweep.
    let rough = sketch.problem.options.solve.max_sweeps;
    sketch.problem.options.solve.max_sweeps += cells as u64;
    let mut even = refit(sketch, axes, observer)?;
    even.problem.options.solve.max_sweeps = rough;
    Ok(even)
}

/// The rounds from a first policy. The last one's policy comes with its [`Survey::simulated`].
fn refine(mut policy: GridPolicy, scale: &Scale, observer: &dyn Observer) -> Result<(GridPolicy, Simulated)> {
    let Problem { model, options, policies, .. } = policy.problem.clone();
    let (per_point, budget) = (cases_per_point(&model, &policies), max_points(&model, &options, &policies));
    let dimension = model.states.count() as i32 - 1;
    let (mut points, mut repeats, mut earlier, mut round) = (first_points(&policy.problem), 0, Vec::new(), 0);
    loop {
        let mut survey = Survey::take(&policy, scale, round, &Quiet(observer))?;
        let cases = policy.problem.populations() as f64 * per_point;
        // A dear step makes a grid slow sooner, but no more accurate, so it only half excuses a loose agreement.
        let spent = cases / work(&model).sqrt() / AGREEMENT_CASES;
        let agreement = options.grid.agreement.unwrap_or(AGREEMENT * spent.min(1.0).powf(1.5));
        let ample = points * per_point >= AMPLE_CASES || points >= AMPLE_KNOTS.powi(dimension);
        let agrees = ample && survey.disagreement <= agreement.max(FINEST_AGREEMENT);
        if round >= FIRST_ROUNDS && (agrees || points >= budget) {
            let simulated = survey.simulated;
            policy.problem.spent_budget = points >= budget;
            return Ok((policy, simulated));
        }
        // Far from agreement, the paths are often still finding their region, and more points won't help yet.
        let lost = round >= FIRST_ROUNDS && survey.disagreement > FAR_DISAGREEMENT && cases <= REPEATED_CASES;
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
        (policy, round) = (refit(policy, axes, observer)?, round + 1);
    }
}

fn refit(old: GridPolicy, axes: Vec<Axis>, observer: &dyn Observer) -> Result<GridPolicy> {
    let problem = old.problem.clone().regridded(Fitted::new(old.model().states.count(), axes)?);
    let guess = old.problem.grid.carry(old.values_at(0), &*problem.grid);
    let GridPolicy { ball, plan, .. } = old;
    drop(plan);
    let plan = problem.plan(&problem.quickest_table(observer)?, &ball, Some(guess), observer)?;
    Ok(GridPolicy::new(problem, ball, plan))
}
