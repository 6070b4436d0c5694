//! The 1-Wasserstein distance between laws on a space, and how far a lattice leaves any law.

use crate::options::Projection;
use crate::plan::grid::points::transport_cost;
use crate::population::Space;

pub(super) struct Metric<'a> {
    space: &'a Space,
    /// The largest distance between two members.
    pub diameter: f64,
    /// The least; infinite with one member.
    pub separation: f64,
    geometry: Geometry,
}

enum Geometry {
    Names,
    /// The members by position.
    Line(Vec<usize>),
    /// The distance between each two, the largest being 1.
    Anywhere(Vec<Vec<f64>>),
}

impl<'a> Metric<'a> {
    pub fn new(space: &'a Space) -> Self {
        let all = || 0..space.count();
        let distances = || all().flat_map(|a| (0..a).map(move |b| space.distance(a, b)));
        let diameter = distances().fold(0.0, f64::max);
        let geometry = match &space.positions {
            Some(positions) if positions[0].len() == 1 || positions.len() <= 2 => {
                let mut order: Vec<usize> = all().collect();
                order.sort_by(|&a, &b| positions[a][0].total_cmp(&positions[b][0]));
                Geometry::Line(order)
            }
            Some(_) => Geometry::Anywhere(
                all().map(|a| all().map(|b| space.distance(a, b) / diameter).collect()).collect(),
            ),
            None => Geometry::Names,
        };
        Self { space, diameter, separation: distances().fold(f64::INFINITY, f64::min), geometry }
    }

    /// About how many operations one [`Self::length`] takes.
    pub fn work(&self) -> usize {
        self.space.count().pow(if matches!(self.geometry, Geometry::Anywhere(_)) { 3 } else { 1 })
    }

    /// The distance between two laws, from their difference.
    pub fn length(&self, change: &[f64]) -> f64 {
        let moved = change.iter().map(|change| change.abs()).sum::<f64>() / 2.0;
        match &self.geometry {
            Geometry::Line(order) => {
                let crossings = order.windows(2).scan(0.0, |crossing, pair| {
                    *crossing += change[pair[0]];
                    Some(f64::abs(*crossing) * self.space.distance(pair[0], pair[1]))
                });
                crossings.sum()
            }
            Geometry::Anywhere(distances) if moved > 0.0 => {
                moved * self.diameter * transport_cost(distances, change.iter().map(|c| c / moved).collect())
            }
            _ => moved,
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
            (Projection::Nearest, Geometry::Line(_)) => self.diameter / 2.0,
            // The most mass that rounding by largest remainder moves.
            (Projection::Nearest, _) => self.diameter * (count / 2 * count.div_ceil(2)) as f64 / count as f64,
        };
        in_steps / resolution as f64
    }
}
