//! What can mend a grid's plan that does not hold.

use crate::error::LAW_SLACK;
use crate::options::Projection;
use crate::plan::Remedy;
use crate::plan::grid::budget::{self, FINEST_AGREEMENT};
use crate::plan::grid::points::Layout;
use crate::plan::grid::policy::GridPolicy;
use crate::simulate::Baseline;

/// A fitted grid that is too small is told to grow so many times.
const MORE_POINTS: f64 = 4.0;

/// No real population has so small a share of anything.
const VANISHING: f64 = 1e-14;

/// A share is well met by a level within this part of it, or of the rest.
const NEAR_LEVEL: f64 = 0.15;

/// The first change that is open to the user and can help.
pub(super) fn remedy(policy: &GridPolicy, agrees: bool, elsewhere: bool, constant: &Baseline) -> Remedy {
    let (model, options, problem) = (policy.model(), policy.options(), &policy.problem);
    let even_by_choice = options.grid.resolution.is_some() || options.grid.projection == Projection::Nearest;
    let agreement_has_room = options.grid.agreement.is_none_or(|agreement| agreement > FINEST_AGREEMENT);
    match () {
        _ if !agrees && options.ambiguity.multipliers.is_some() => Remedy::ExactDual,
        _ if agrees && constant.between_levels => finer_levels(policy, &constant.policy),
        _ if elsewhere && even_by_choice => Remedy::StartAndFittedGrid,
        _ if elsewhere => Remedy::Start,
        _ if even_by_choice => Remedy::FittedGrid,
        _ if policy.plan.learned.is_some() => Remedy::Updates,
        _ if has_vanishing_share(policy) => Remedy::SmootherModel,
        _ if problem.is_fitted() && !problem.spent_budget && agreement_has_room => {
            Remedy::Agreement(FINEST_AGREEMENT)
        }
        _ => {
            let budget = budget::max_points(model, options, &problem.policies);
            let fewest = budget::fewest_points(model);
            let points =
                (MORE_POINTS * budget).max(budget::usual_points(model, &problem.policies)).max(fewest);
            // The fit places only the knots that it has a use for.
            if problem.is_fitted() && MORE_POINTS * (problem.populations() as f64) < budget {
                Remedy::SmootherModel
            } else if budget::check_fitted(model, &problem.policies, points).is_ok() {
                Remedy::MaxPoints(points as u64)
            } else {
                Remedy::SmallerModel
            }
        }
    }
}

/// Whether the value bends where a share is next to nothing. Below the first knot the grid then takes the share
/// for partly extinct, and the planner exploits that at any size of grid.
fn has_vanishing_share(policy: &GridPolicy) -> bool {
    matches!(policy.layout(), Layout::Fitted(axes) if axes.iter().any(|axis| axis.knots[1] < VANISHING))
}

/// The coarsest action resolution that gives a constant policy, or else comes near it, or else the finest that is workable.
fn finer_levels(policy: &GridPolicy, constant: &[f64]) -> Remedy {
    let within = |part: f64, resolution: u64| {
        let miss = |share: f64| (share - (share * resolution as f64).round() / resolution as f64).abs();
        constant.iter().all(|&share| miss(share) <= part * share.min(1.0 - share) + LAW_SLACK)
    };
    let mut finer = policy.problem.policies.finer_resolutions(policy.model());
    let found = [0.0, NEAR_LEVEL].into_iter().find_map(|part| finer.clone().find(|&own| within(part, own)));
    found.or(finer.next_back()).map_or(Remedy::Levels, Remedy::ActionResolution)
}
