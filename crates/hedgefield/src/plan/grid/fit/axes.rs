//! Choosing a fitted grid's axes.
//!
//! States whose shares rise and fall together are grouped first. Their ratio then needs few knots,
//! and one axis carries their common size.

use super::survey::Survey;
use crate::plan::grid::points::Axis;

/// Axes, without knots, that suit the surveyed paths.
pub(super) fn from_paths(survey: &Survey) -> Vec<Axis> {
    let visits = || survey.visits.iter().step_by(survey.visits.len() / 4000 + 1);
    // The mean and the variance of the log of a ratio, where it has one.
    let moments = |axis: &Axis| {
        let (mut total, mut sum, mut squares) = (f64::MIN_POSITIVE, 0.0, 0.0);
        for visit in visits() {
            let [part, rest] = axis.sides(&visit.shares);
            let ratio = (part / rest).ln();
            if ratio.is_finite() {
                (total, sum, squares) = (
                    total + visit.weight,
                    sum + visit.weight * ratio,
                    squares + visit.weight * ratio * ratio,
                );
            }
        }
        (sum / total, squares / total - (sum / total).powi(2))
    };
    let mut groups: Vec<Vec<usize>> =
        (0..survey.policy.model().states.count()).map(|state| vec![state]).collect();
    let mut axes = Vec::new();
    while groups.len() > 1 {
        let joins = (0..groups.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let joins = joins.map(|(a, b)| Axis::between(groups[a].clone(), groups[b].clone()));
        let steadiest = joins.map(|axis| (moments(&axis), axis)).min_by(|a, b| a.0.1.total_cmp(&b.0.1));
        let Some(((mean, _), mut axis)) = steadiest else { break };
        // Fractions near 0 are more precise than fractions near 1.
        if mean > 0.0 {
            std::mem::swap(&mut axis.part, &mut axis.rest);
        }
        groups.retain(|group| *group != axis.part && *group != axis.rest);
        let mut both = [&axis.part[..], &axis.rest].concat();
        both.sort_unstable();
        groups.push(both);
        axes.push(axis);
    }
    // An axis that paths travel one way goes first, so that the linear solver's passes run along it.
    let directness = |axis: &Axis| {
        let pairs = survey.visits.windows(2).filter(|pair| pair[1].step == pair[0].step + 1);
        let moves = pairs.filter_map(|pair| {
            Some(pair[0].weight * (axis.fraction(&pair[1].shares)? - axis.fraction(&pair[0].shares)?))
        });
        let (net, gross) =
            moves.fold((0.0, f64::MIN_POSITIVE), |(net, gross), change| (net + change, gross + change.abs()));
        (1e6 * net.abs() / gross) as u64
    };
    axes.sort_by_cached_key(|axis| std::cmp::Reverse(directness(axis)));
    axes
}
