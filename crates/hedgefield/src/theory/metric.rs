//! The 1-Wasserstein distance between laws on a space, and how far a lattice leaves any law.

use crate::options::Projection;
use crate::plan::grid::points::{Geometry, transport_cost};
use crate::population::Space;

pub(super) struct Metric<'a> {
    space: &'a Space,
    /// The largest distance between two members.
    pub diameter: f64,
    /// The least; infinite with one member.
    pub separation: f64,
    geometry: Geometry,
}

impl<'a> Metric<'a> {
    pub fn new(space: &'a Space) -> Self {
        let distances = || (0..space.count()).flat_map(|a| (0..a).map(move |b| space.distance(a, b)));
        let diameter = distances().fold(0.0, f64::max);
        let separation = distances().fold(f64::INFINITY, f64::min);
        Self { space, diameter, separation, geometry: Geometry::new(space) }
    }

    /// About how many operations one [`Self::length`] takes.
    pub fn work(&self) -> usize {
        self.space.count().pow(if matches!(self.geometry, Geometry::Metric(_)) { 3 } else { 1 })
    }

    /// The distance between two laws, from their difference.
    pub fn length(&self, change: &[f64]) -> f64 {
        let moved = change.iter().map(|change| change.abs()).sum::<f64>() / 2.0;
        match &self.geometry {
            Geometry::Line { order, .. } => {
                let crossings = order.windows(2).scan(0.0, |crossing, pair| {
                    *crossing += change[pair[0]];
                    Some(f64::abs(*crossing) * self.space.distance(pair[0], pair[1]))
                });
                crossings.sum()
            }
            Geometry::Metric(distances) if moved > 0.0 => {
                moved * self.diameter * transport_cost(distances, change.iter().map(|c| c / moved).collect())
            }
            _ => moved * self.diameter,
        }
    }

    /// No law is further than this from its nearest lattice point or, on average, from its cell's corners.
    pub fn net_radius(&self, resolution: u64, projection: Projection) -> f64 {
        let count = self.space.count();
        let in_steps = match (projection, &self.geometry) {
            // Each cumulative share moves by at most half a step on average, between neighbours in the list.
            (Projection::Interpolate, _) => {
                (1..count).map(|next| self.space.distance(next - 1, next)).sum::<f64>() / 2.0
            }
            (Projection::Nearest, Geometry::Line { .. }) => self.diameter / 2.0,
            // The most mass that rounding by largest remainder moves.
            (Projection::Nearest, _) => self.diameter * (count / 2 * count.div_ceil(2)) as f64 / count as f64,
        };
        in_steps / resolution as f64
    }
}
