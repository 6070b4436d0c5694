//! Which grid a model gets, and how large it may grow, where its options leave that open.

use crate::error::{Error, ErrorKind, Result, count};
use crate::options::{GridOptions, Options, Projection};
use crate::plan::grid::points::{Axis, Layout, Policies, compositions, lattice_pairs};
use crate::plan::grid::size;
use crate::population::{Criterion, Model};

/// For an even grid: the most points, and the most (pair, shock value) cases in one sweep. That is about a second.
const EVEN_POINTS: f64 = 2e5;
const EVEN_CASES: f64 = 2e7;

/// For a fitted grid: the most (pair, shock value) cases in one sweep, and the most memory. That is a minute or two.
const FITTED_CASES: f64 = 1e8;
const FITTED_BYTES: f64 = 1.5e9;

/// The most that a fitted grid's saved policy takes by default. It has a value and a choice for each point and step.
const SAVED_BYTES: f64 = 1e8;
const BYTES_OF_ENTRY: f64 = 12.0;

/// The most states of any grid: as many as a model without groups may have.
const MOST_STATES: usize = 1000;

/// The fewest knots on an axis: the two ends, and one more to show a bend.
pub(crate) const FEWEST_KNOTS: usize = 3;

/// A fit asks for no closer agreement than this.
pub(crate) const FINEST_AGREEMENT: f64 = 1e-5;

/// A grid is worth a trial beside another planner with so many knots on each axis.
const USEFUL_KNOTS: f64 = 7.0;

/// A fit takes longer where the future counts for long: by once more for each so many steps that hold nearly all of its
/// weight, and at most so many times, as under the average criterion.
const USUAL_STEPS: f64 = 500.0;
const SLOWEST: f64 = 20.0;

/// The most populations of a fitted grid with so many cases in a sweep, unless that is too few to be of use.
pub(crate) fn trial_points(model: &Model, grid: &GridOptions, cases: f64) -> Result<Option<u64>> {
    let useful = USEFUL_KNOTS.powi(model.states.count() as i32 - 1);
    if useful > cases {
        return Ok(None);
    }
    let each = match model.criterion {
        Criterion::Average => SLOWEST,
        Criterion::Horizon { .. } => 1.0,
        discounted => (discounted.steps_until(1e-3) as f64 / USUAL_STEPS).clamp(1.0, SLOWEST),
    };
    let policies = Policies::new(model, grid)?;
    let points = (cases / each / cases_per_point(model, &policies)).min(usual_points(model, &policies));
    Ok((points >= useful).then_some(points as u64))
}

/// The even grid to solve on, or the sketch that a fit starts from.
pub(crate) fn first_layout(model: &Model, options: &Options, policies: &Policies) -> Layout {
    let share = size::sweeps_share(model) * policies.levers.memories;
    let each = model.shock.count() as f64 * policies.levers.settings * size::work(model) * share;
    let affordable = |&resolution: &u64| {
        compositions(resolution, model.states.count()) * share <= EVEN_POINTS
            && lattice_pairs(resolution, policies) * each <= EVEN_CASES
    };
    let finest = || (2..=2000).take_while(affordable).last().unwrap_or(1);
    sketch(model, options, policies).unwrap_or_else(|| Layout::Even {
        resolution: options.grid.resolution.unwrap_or_else(finest),
        projection: options.grid.projection,
    })
}

/// Refuses a model with so many states that its default grid could only mislead. A plain model gets a coarse even
/// one, with its verdict. Without `policies` the test is a rough one, which costs nothing at any size.
pub(crate) fn check_reach(model: &Model, options: &Options, policies: Option<&Policies>) -> Result<()> {
    let (structure, states) = (model.structure(), model.states.count());
    let is_exempt = options.grid.resolution.is_some() || structure.is_plain() && structure.groups.is_empty();
    let budget = policies.map_or(FITTED_CASES, |policies| usual_points(model, policies));
    let budget = budget.max(options.grid.max_points.unwrap_or(0) as f64);
    if states <= MOST_STATES && (is_exempt || fewest_points(model) <= budget) {
        return Ok(());
    }
    let beside = policies.map_or(String::new(), |own| format!(" with {} policies", count(own.total())));
    let problem =
        format!("a model of {} states{beside} is too large for the grid planner", count(states as f64));
    let key = if structure.groups.is_empty() { "states" } else { "groups" };
    let hint = "use fewer states, groups, levels or steps: the grid reaches about eight states";
    Err(size::with_way_out(Error::invalid(key, problem, hint).of_kind(ErrorKind::GridTooLarge)))
}

/// The populations of the smallest fitted grid.
pub(crate) fn fewest_points(model: &Model) -> f64 {
    (FEWEST_KNOTS as f64).powi(model.states.count() as i32 - 1)
}

/// The cases that a solve works through for each population, each counted by its work.
pub(crate) fn cases_per_point(model: &Model, policies: &Policies) -> f64 {
    policies.total()
        * model.shock.count() as f64
        * policies.levers.memories
        * size::sweeps_share(model)
        * size::work(model)
}

/// The most populations of a fitted grid.
pub(crate) fn max_points(model: &Model, options: &Options, policies: &Policies) -> f64 {
    options.grid.max_points.map_or_else(|| usual_points(model, policies), |points| points as f64)
}

/// [`max_points`] by default.
pub(crate) fn usual_points(model: &Model, policies: &Policies) -> f64 {
    let bytes = size::point_bytes(model, Projection::Interpolate) * policies.levers.memories;
    let entries = (model.criterion.stages() * model.shock.law.rows()) as f64 * policies.levers.memories;
    let fits = (FITTED_BYTES / bytes).min(SAVED_BYTES / (BYTES_OF_ENTRY * entries));
    (FITTED_CASES / cases_per_point(model, policies)).min(fits).floor()
}

/// Refuses a fitted grid of so many points if the machine could not solve it.
pub(crate) fn check_fitted(model: &Model, policies: &Policies, points: f64) -> Result<()> {
    let points = points * policies.levers.memories;
    let (each, bytes) = (policies.total(), points * size::point_bytes(model, Projection::Interpolate));
    size::check_fits(points, each, points * each, model.shock.count(), bytes).map_err(|error| match error {
        Error::Invalid { kind, problem, .. } => {
            Error::invalid("grid.max_points", problem, "use fewer points").of_kind(kind)
        }
        other => other,
    })
}

/// The grid to start from, if the model is to have a fitted one.
fn sketch(model: &Model, options: &Options, policies: &Policies) -> Option<Layout> {
    let start = model.start.as_ref().filter(|start| start.len() > 1)?;
    let wanted = options.grid.resolution.is_none() && options.grid.projection == Projection::Interpolate;
    // With too few knots on an axis, the even grid covers the simplex better.
    (wanted && fewest_points(model) <= max_points(model, options, policies))
        .then(|| Layout::Fitted(around(start)))
}

/// A first sketch: the states split off one by one, smallest first, with a knot at the start.
fn around(start: &[f64]) -> Vec<Axis> {
    let mut order: Vec<usize> = (0..start.len()).collect();
    order.sort_by(|&a, &b| start[a].total_cmp(&start[b]));
    let axis = |first: usize| {
        let mut axis = Axis::between(vec![order[first]], order[first + 1..].to_vec());
        axis.rest.sort_unstable();
        let middle = axis.fraction(start).filter(|&fraction| fraction > 0.0 && fraction < 1.0);
        Axis { knots: vec![0.0, middle.unwrap_or(0.5), 1.0], ..axis }
    };
    (0..start.len() - 1).map(axis).collect()
}
