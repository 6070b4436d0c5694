//! Planning for a population model: a planner finds a policy, and the real population then judges it.

mod assess;
mod auto;
pub(crate) mod best;
pub(crate) mod grid;
pub(crate) mod linear;
pub(crate) mod network;
pub(crate) mod paths;
mod planned;
mod policy;
pub mod simulator;
mod verdict;

pub use assess::{Assessment, KeptRisk, assess};
pub use auto::uses_paths_alone;
pub(crate) use planned::Planned;
pub use policy::Policy;
pub use verdict::{Audit, Remedy, Verdict};

use crate::error::Result;
use crate::options::{AmbiguityOptions, Options};
use crate::plan::grid::fit;
use crate::plan::grid::points::{Layout, compositions};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::size::Size;
use crate::population::Model;
use crate::runtime::progress::Observer;
use crate::simulate::{Effort, SimulateOptions, Simulation};
use crate::tabular::status::Status;
use crate::tabular::table::{Scan, Table};

/// The best policy that was found, and its value. Values are in the model's own terms.
#[derive(Clone)]
pub struct Solution {
    /// The worst-case value, or the gain under the average criterion. With a `start`, and unless the options fix the
    /// grid, it is the policy's on the real population. Otherwise it is `grid_value`.
    pub value: f64,
    /// The standard error of `value`, if that is the real population's.
    pub standard_error: Option<f64>,
    /// The grid's own value, if the policy is a grid's: at `start`, or else the mean over the grid.
    pub grid_value: Option<f64>,
    /// No value of the grid is further than this from its exact one. Without a grid it is infinite.
    pub error_bound: f64,
    /// Whether the error bound reached the tolerance, or a network's training ran to its end.
    pub converged: bool,
    /// The number of sweeps over the grid's table.
    pub sweeps: u64,
    /// The number of points on the grid: 0 without one.
    pub grid_points: usize,
    /// Whether the caller stopped the run, so that this is only the best policy so far.
    pub interrupted: bool,
    /// How the policy does on the real population, if the model has a start.
    pub audit: Audit,
    /// A value that no policy beats, where `value` is the real population's and an honest one can be had.
    pub best_possible: Option<best::BestPossible>,
    /// What to do.
    pub policy: Policy,
}

impl Solution {
    pub(crate) fn new(policy: GridPolicy) -> Self {
        Self::of(Policy::Grid(policy))
    }

    /// What a policy says of itself, before any check.
    fn of(policy: Policy) -> Self {
        let Status { error_bound, converged, sweeps, .. } = policy.status();
        let grid_value = policy.grid().map(GridPolicy::claim);
        Self {
            value: grid_value.unwrap_or(f64::NAN),
            standard_error: None,
            grid_value,
            error_bound,
            converged,
            sweeps,
            grid_points: policy.points(),
            interrupted: false,
            audit: Audit::None,
            best_possible: None,
            policy,
        }
    }
}

impl GridPolicy {
    /// Its value at the start, or else its mean over the grid.
    pub(crate) fn claim(&self) -> f64 {
        self.problem.worth(&self.plan)
    }

    /// Solves a problem for one radius, fitting its grid first if it is that kind.
    pub(crate) fn solve(problem: &Problem, radius: f64, observer: &dyn Observer) -> Result<Self> {
        let (problem, ball) = problem.at_radius(radius)?;
        if problem.is_fitted() {
            return fit::solve(problem, ball, observer);
        }
        let plan = problem.plan(&problem.quickest_table(observer)?, &ball, None, observer)?;
        Ok(Self::new(problem, ball, plan))
    }
}

/// Checks a model and its options, trying the dynamics on up to a few thousand populations, and gives its sizes.
pub fn check(model: &Model, options: &Options) -> Result<Size> {
    const CASES: f64 = 2e6;
    let problem = Problem::new(model, options)?;
    problem.at_radius(options.ambiguity.radius)?;
    // A fitted grid is only a sketch until it is solved, so an even one stands in for it.
    let resolutions =
        (1..=100).take_while(|&resolution| compositions(resolution, model.states.count()) <= 4096.0);
    let even =
        Layout::Even { resolution: resolutions.last().unwrap_or(1), projection: options.grid.projection };
    let sampled = if problem.is_fitted() { &Problem::on(model, options, Some(even))? } else { &problem };
    let table = sampled.table();
    let shape = table.shape();
    let stride = (shape.pairs * shape.shocks as f64 * grid::size::work(model) / CASES)
        .max(shape.states as f64 / 4096.0)
        .ceil() as usize;
    for point in (0..shape.states).step_by(stride).chain([shape.states - 1]) {
        // The points take turns through the stages, and the last one has the last.
        let stages = model.criterion.stages();
        let step = if point == shape.states - 1 { stages - 1 } else { point / stride % stages };
        table.scan(&Scan { step, ..Scan::rewards(point..point + 1) }, &mut |_, _| {})?;
    }
    Ok(problem.size())
}

/// [`check`], without trying the dynamics.
pub fn size(model: &Model, options: &Options) -> Result<Size> {
    Problem::new(model, options).map(|problem| problem.size())
}

/// Whether the model gets a fitted grid, rather than an even one.
pub fn fits_grid(model: &Model, options: &Options) -> Result<bool> {
    Problem::new(model, options).map(|problem| problem.is_fitted())
}

/// Finds the policy that is best against the worst law in the ball. If the observer stops it once there is a policy,
/// the result is the best so far.
pub fn solve(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Solution> {
    match auto::is_open(model, options) {
        true => auto::solve(model, options, observer),
        false => solve_on_grid(model, options, observer),
    }
}

/// The grid's solution, whatever `solve.planner` says, with the grid's own value.
pub(crate) fn solve_on_grid(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Solution> {
    let problem = Problem::new(model, options)?;
    observer.begin("planning", None);
    let mut policy = GridPolicy::solve(&problem, options.ambiguity.radius, observer)?;
    Ok(Solution { audit: policy.audit(observer)?, ..Solution::new(policy) })
}

/// Follows a policy on the real, unrounded model.
pub fn simulate(policy: &Policy, options: &SimulateOptions, observer: &dyn Observer) -> Result<Simulation> {
    Ok(policy.simulate(None, options, Effort::FULL, observer)?.0)
}

/// [`simulate()`] in a changed world: the policy still decides by its own model, but `model` says what happens.
pub fn simulate_in(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    policy: &Policy,
    options: &SimulateOptions,
    observer: &dyn Observer,
) -> Result<Simulation> {
    Ok(policy.simulate(Some((model, ambiguity)), options, Effort::FULL, observer)?.0)
}
