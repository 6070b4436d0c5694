//! How large a problem is, and whether this machine can hold it.

use crate::error::{Error, ErrorKind, Result, count};
use crate::options::{Options, Projection};
use crate::plan::grid::tabulate::varies;
use crate::population::{Criterion, Model};
use crate::runtime::memory::shortage;
use crate::tabular::table::Dimensions;

/// The most (pair, shock value) cases in one sweep: about an hour's work for one core.
const MAX_CASES: f64 = 2e11;

/// A discounted solve costs as much as so many stages of a horizon: with one table for all, or one for each.
const KEPT_STAGES: f64 = 10.0;
const VARYING_STAGES: f64 = 4.0;

/// The sizes of a model on its grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    /// The grid in words.
    pub grid: String,
    /// The number of points: each population on the grid, with each combination of previous levels.
    pub grid_points: usize,
    /// The number of policies where no state is empty.
    pub policies: f64,
    /// The number of policies that differ, summed over the grid's points.
    pub pairs: f64,
    /// The number of shock values.
    pub shocks: usize,
    /// About how much memory an exact solve needs.
    pub solve_bytes: f64,
    /// About how much memory learning needs.
    pub learn_bytes: f64,
}

/// The memory for each point in a solve that keeps no table: its row of the chain and a dozen
/// numbers, or a value and a choice for each step of a horizon.
pub(crate) fn point_bytes(model: &Model, projection: Projection) -> f64 {
    let width = if projection == Projection::Nearest { 1 } else { model.states.count() };
    let each_row = match model.criterion {
        Criterion::Discounted(_) => 112.0 + 8.0 * (width * model.shock.count().min(3)) as f64,
        Criterion::Average => {
            240.0 + 8.0 * (2 * width * model.shock.count().min(3) + model.shock.count()) as f64
        }
        Criterion::Horizon { steps, .. } => 32.0 + 12.0 * steps as f64,
    };
    each_row * model.shock.law.rows() as f64
}

/// The memory for one radius: for each row of the law, a few numbers for every move between two shock values.
pub(crate) fn ball_bytes(model: &Model) -> f64 {
    32.0 * (model.shock.law.rows() * model.shock.count().pow(2)) as f64
}

/// The work of a solve, as a multiple of a discounted one's with independent shocks. The rows of a
/// law share the model's step, so each adds only a part.
pub(crate) fn sweeps_share(model: &Model) -> f64 {
    let stages = model.criterion.stages() as f64 / if varies(model) { VARYING_STAGES } else { KEPT_STAGES };
    stages.max(1.0) * (0.75 + 0.25 * model.shock.law.rows() as f64)
}

/// The work of one case in a sweep. Placing it on the grid takes as much as a simple model's step.
pub(crate) fn work(model: &Model) -> f64 {
    model.dynamics.work().max(1.0)
}

/// An error, with what still works if it says that the model is too large for a grid.
pub(crate) fn with_way_out(mut error: Error) -> Error {
    if let Error::Invalid { kind: ErrorKind::GridTooLarge, hint, .. } = &mut error {
        *hint += "; the paths planner needs no grid, and `solve` uses it given a `start` and no [grid] or `solve.planner`";
    }
    error
}

/// The memory for learning with so many radii. `shape` has every pair of one stage.
pub(crate) fn learn_bytes(shape: Dimensions, criterion: Criterion, options: &Options, radii: usize) -> f64 {
    let staged = criterion.horizon().is_some();
    let seeds =
        options.learn.as_ref().map_or(1, |learn| learn.seeds).min(rayon::current_num_threads() as u64);
    // Radii take the room of whole batches of 8 lanes, unless one batch of 2 holds them.
    let lanes = radii.next_multiple_of(if radii <= 2 { 2 } else { 8 }) as f64;
    // The table gets a second copy. Many shock values also get a multiplier beside each lane's Q and maximum.
    let layers = if shape.width > 1.0 || staged { 1.0 + shape.width } else { 1.0 };
    let (copy, per_lane) = if shape.shocks <= 3 {
        (40.0 * layers, 16.0)
    } else {
        (12.0 * shape.width * shape.shocks as f64, 24.0)
    };
    // A running seed also has its visits and draws, and at its end a batch's Q a second time.
    let per_seed = lanes * per_lane + 16.0 + 8.0 * radii.min(8) as f64;
    let per_pair = copy + 8.0 * radii as f64 + seeds as f64 * per_seed;
    let per_point = 8.0 + 12.0 * radii as f64 + seeds as f64 * (16.0 * lanes + 24.0);
    let stage = shape.stored_bytes() + shape.pairs * per_pair + shape.states as f64 * per_point;
    stage * criterion.stages() as f64 + if staged { shape.stored_bytes() } else { 0.0 }
}

/// Refuses a problem that this machine can't hold, or would never finish.
pub(crate) fn check_fits(points: f64, policies: f64, pairs: f64, shocks: usize, bytes: f64) -> Result<()> {
    let trouble = if let Some(shortage) = shortage(bytes) {
        shortage
    } else if points >= f64::from(u32::MAX) || pairs * shocks as f64 > MAX_CASES {
        format!("is beyond the limits of 4e9 points and {MAX_CASES:e} steps of the model in one sweep")
    } else {
        return Ok(());
    };
    let problem = format!("a grid of {} points with {} policies {trouble}", count(points), count(policies));
    let hint = "lower grid.resolution, grid.action_resolution or any horizon, or restrict the actions under [policy]";
    Err(Error::invalid("grid.resolution", problem, hint).of_kind(ErrorKind::GridTooLarge))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn learning_counts_whole_batches_and_the_second_table() {
        let per_pair = |shocks, radii| {
            let shape = Dimensions { states: 0, pairs: 1.0, shocks, width: 4.0 };
            learn_bytes(shape, Criterion::Discounted(0.5), &Options::default(), radii) - shape.stored_bytes()
        };
        assert!(per_pair(3, 3) > 200.0 + 128.0 + 24.0 && per_pair(5, 3) > 192.0 + 24.0);
        assert_eq!(
            [3, 5].map(|shocks| per_pair(shocks, 24) - per_pair(shocks, 16)),
            [128.0 + 64.0, 192.0 + 64.0]
        );
    }
}
