//! Finite sets of populations, and how any other population is placed on them.

mod fitted;
mod lattice;
mod levers;
mod nearest;
mod policies;
mod simplex;
mod situations;
mod transport;

use std::ops::Range;

pub use fitted::Axis;
pub(crate) use fitted::Fitted;
pub(crate) use lattice::{Lattice, compositions, lattice_pairs, next_composition};
pub(crate) use levers::{even_levels, is_range};
pub(crate) use nearest::Geometry;
pub(crate) use policies::Policies;
pub(crate) use situations::Situations;
pub(crate) use transport::transport_cost;

use crate::options::Projection;
pub(crate) use crate::tabular::table::Stencils;

/// What defines a grid. It displays in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Every population whose shares are multiples of 1 / resolution, numbered by its counts, lexicographically.
    Even {
        /// The number of steps from a share of 0 to a share of 1.
        resolution: u64,
        /// How other populations are placed.
        projection: Projection,
    },
    /// Every combination of the knots of these axes, numbered with the last axis varying fastest.
    Fitted(Vec<Axis>),
}

impl std::fmt::Display for Layout {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Even { resolution, projection: Projection::Nearest } => {
                write!(out, "even, resolution {resolution}, nearest point")
            }
            Self::Even { resolution, .. } => write!(out, "even, resolution {resolution}, interpolated"),
            Self::Fitted(axes) => {
                let counts: Vec<String> = axes.iter().map(|axis| axis.knots.len().to_string()).collect();
                write!(out, "fitted, {} knots", counts.join(" × "))
            }
        }
    }
}

pub(crate) trait Grid: Send + Sync {
    fn points(&self) -> usize;

    /// The number of policies that differ, summed over the points.
    fn pairs(&self, policies: &Policies) -> f64;

    /// The most points over which one population is spread.
    fn width(&self) -> usize;

    /// The shares of some points, one population after another.
    fn populations(&self, points: Range<usize>) -> Vec<f64>;

    /// Their whole situations at a step. [`Self::populations`] gives those of the first.
    fn situations(&self, points: Range<usize>, _step: usize) -> Vec<f64> {
        self.populations(points)
    }

    /// The stocks that every point has at a step.
    fn stocks(&self, _step: usize) -> &[f64] {
        &[]
    }

    /// Places situations, given as one column for each entry.
    fn locate(&self, columns: &[f64], stencils: &mut Stencils);

    fn layout(&self) -> Layout;
}

impl dyn Grid + '_ {
    /// What `values` give at one population. If each point has several, one for each latest shock, those of `last`.
    pub fn value_at(&self, shares: &[f64], last: usize, values: &[f64]) -> f64 {
        let (mut stencils, rows) = (Stencils::default(), values.len() / self.points());
        self.locate(shares, &mut stencils);
        stencils.remember(last % rows, rows);
        stencils.mean(0, values)
    }

    /// What `values` on this grid give at each point of another. Each point may have several.
    pub fn carry(&self, values: &[f64], other: &dyn Grid) -> Vec<f64> {
        use rayon::prelude::*;
        const BLOCK: usize = 1024;
        let each = values.len() / self.points();
        let layers: Vec<Vec<f64>> =
            (0..each).map(|last| values[last..].iter().step_by(each).copied().collect()).collect();
        let mut carried = vec![0.0; other.points() * each];
        carried.par_chunks_mut(BLOCK * each).enumerate().for_each_init(
            Stencils::default,
            |stencils, (block, out)| {
                let points = out.len() / each;
                let rows = other.populations(block * BLOCK..block * BLOCK + points);
                let states = rows.len() / points;
                let columns: Vec<f64> =
                    (0..states).flat_map(|s| rows[s..].iter().step_by(states).copied()).collect();
                self.locate(&columns, stencils);
                for (point, out) in out.chunks_exact_mut(each).enumerate() {
                    out.iter_mut().zip(&layers).for_each(|(out, layer)| *out = stencils.mean(point, layer));
                }
            },
        );
        carried
    }
}

#[cfg(test)]
mod tests;
