//! A log's rows as pairs of the grid, and how much of the grid they cover.

use std::collections::BTreeMap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Log, LogRow, least, moved};
use crate::error::{Error, Result};
use crate::plan::grid::points::Stencils;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::support::{Support, point_of};

/// How much of the grid a log visits. Only policies that differ at a point are counted apart.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Coverage {
    /// The rows that give a policy.
    pub rows: usize,
    /// The first of them that the updates reach. All else here is about those.
    pub rows_used: usize,
    /// The pairs visited.
    pub pairs_visited: usize,
    /// The grid's pairs.
    pub pairs: u64,
    /// The points visited.
    pub points_visited: usize,
    /// The grid's points.
    pub points: usize,
    /// The points at which more than one policy was tried.
    pub points_with_choice: usize,
    /// The visits to the least visited of the visited pairs.
    pub fewest_visits: usize,
    /// Any so many rows on end, as the log repeats, hold every visited pair.
    pub covering_time: usize,
    /// The largest share of people that the projection of one row moves to another state.
    pub population_rounding: f64,
    /// The largest share of people that it gives another action.
    pub policy_rounding: f64,
}

pub(super) struct Projected {
    pub support: Support,
    /// The pair of each row that is used.
    pub order: Vec<u32>,
    pub coverage: Coverage,
}

/// One row on the grid.
struct Placed {
    /// Its point and its choice there.
    key: (u32, u32),
    laws: Vec<usize>,
    rounding: [f64; 2],
}

/// Projects up to `most` of the rows that give a policy.
pub(super) fn project(log: &Log, problem: &Problem, most: usize) -> Result<Projected> {
    log.validate(&problem.model)?;
    let rows: Vec<&LogRow> = log.rows.iter().filter(|row| !row.policy.is_empty()).collect();
    let used = rows.par_iter().take(most);
    let placed: Vec<Placed> = used.map_init(Stencils::default, |at, row| place(row, problem, at)).collect();

    // For each pair, the rows that visit it.
    let mut visits: BTreeMap<(u32, u32), Vec<usize>> = BTreeMap::new();
    placed.iter().enumerate().for_each(|(row, placed)| visits.entry(placed.key).or_default().push(row));
    let (mut pairs, mut order, mut covering_time) = (Vec::new(), vec![0; placed.len()], 0);
    for (pair, (&(point, _), rows)) in visits.iter().enumerate() {
        pairs.push(point);
        pairs.extend(placed[rows[0]].laws.iter().map(|&law| law as u32));
        rows.iter().for_each(|&row| order[row] = pair as u32);
        let around = rows[0] + placed.len() - rows[rows.len() - 1];
        covering_time =
            rows.windows(2).map(|two| two[1] - two[0]).fold(covering_time.max(around), usize::max);
    }
    let support = Support::new(pairs, &*problem.grid, &problem.policies).ok_or_else(|| {
        Error::invalid("learn.log", "no row of the log gives a policy", "fill in the actions' shares")
    })?;
    let largest = |kind: usize| placed.iter().map(|placed| placed.rounding[kind]).fold(0.0, f64::max);
    let coverage = Coverage {
        rows: rows.len(),
        rows_used: placed.len(),
        pairs_visited: visits.len(),
        pairs: problem.grid.pairs(&problem.policies).round() as u64,
        points_visited: support.sites.len(),
        points: problem.grid.points(),
        points_with_choice: support.sites.iter().filter(|site| site.pairs.len() > 1).count(),
        fewest_visits: visits.values().map(Vec::len).min().unwrap_or(0),
        covering_time,
        population_rounding: largest(0),
        policy_rounding: largest(1),
    };
    Ok(Projected { support, order, coverage })
}

fn place(row: &LogRow, problem: &Problem, located: &mut Stencils) -> Placed {
    let (point, actions) = (point_of(&*problem.grid, &row.shares, located), problem.model.actions.count());
    let shares = problem.grid.populations(point..point + 1);
    let nearest =
        |(laws, taken): (&Vec<f64>, &[f64])| least(laws.chunks(actions).map(|law| moved(law, taken)));
    let (laws, gaps): (Vec<_>, Vec<_>) =
        problem.policies.laws().iter().zip(row.policy.chunks(actions)).map(nearest).unzip();
    let switched = gaps.iter().zip(&row.shares).map(|(gap, share)| gap * share).sum();
    let key = (point as u32, problem.policies.choice_of(&shares, &laws));
    Placed { key, laws, rounding: [moved(&shares, &row.shares), switched] }
}
