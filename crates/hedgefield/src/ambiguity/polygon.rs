//! A ball over two or three values is a polygon, so its worst law is the best of a few corners.
//!
//! A *plan* sends each source wholly to one target. Between the costs of two neighbouring plans, the
//! worst mean is linear in the budget whatever the outcomes. So the same corner wins throughout that
//! gap, and its price and dual terms are linear forms in the outcomes. At a gap's ends corners merge, so
//! they are told apart by where they lie in its middle.

use std::f64::consts::{PI, TAU};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{Scratch, Transport, dot};

/// The smallest gap, and the cheapest move, as a part of the dearest move. Below it rounding could pick
/// a corner with the wrong price.
const CONDITION: f64 = 1e-6;

/// Budgets, angles and laws this close differ by rounding alone.
const ROUNDING: f64 = 1e-13;

/// Each outcome less the second, as a form.
const OUTCOMES: [[f64; 2]; 3] = [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]];

/// The corners of a ball.
#[derive(Clone, Debug)]
pub(crate) struct Polygon {
    pub corners: Vec<Corner>,
}

/// One corner. Its forms apply to the first and the last outcome, less the second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Corner {
    /// The corner with the lowest score is the worst law.
    pub score: [f64; 2],
    /// The price that maximises the dual when this corner wins.
    price: [f64; 2],
    /// For each value with mass, `min_j (o_j + price c(value, j)) - price budget` less the second outcome.
    pub targets: [[f64; 2]; 3],
    law: [f64; 3],
}

impl Corner {
    /// The one corner of a ball that cannot move, for sampling targets.
    pub const FIXED: Self = Self { score: [0.0; 2], targets: OUTCOMES, price: [0.0; 2], law: [0.0; 3] };
}

impl Polygon {
    /// The corners, unless there are over three values or their scales are too far apart.
    pub fn new(transport: &Transport, reference: &[f64]) -> Option<Self> {
        let size = reference.len();
        if size > 3 {
            return None;
        }
        let middle = middle_of_gap(transport, reference)?;
        let mut scratch = Scratch::default();
        let mut corners: Vec<Corner> = Vec::new();
        for [first, last] in directions(transport, size) {
            let outcomes = &[first, 0.0, last][..size];
            let (mut law, mut inner) = ([0.0; 3], [0.0; 3]);
            scratch.spend(transport, transport.budget(), reference, outcomes, &mut law);
            let margin = scratch.spend(transport, middle, reference, outcomes, &mut inner);
            let score = [inner[0], inner[2]];
            let same =
                |other: &Corner| (other.score[0] - score[0]).hypot(other.score[1] - score[1]) < ROUNDING;
            if !corners.iter().any(same) {
                let price = [margin.price(&[1.0, 0.0, 0.0]), margin.price(&[0.0, 0.0, 1.0])];
                let mut targets = OUTCOMES;
                for (source, target) in targets[..size].iter_mut().enumerate() {
                    let costs = transport.costs(source);
                    let offer = |to: usize| outcomes[to] + margin.price(outcomes) * costs[to];
                    let to =
                        (0..size).fold(source, |best, to| if offer(to) < offer(best) { to } else { best });
                    *target = [0, 1]
                        .map(|axis| OUTCOMES[to][axis] + price[axis] * (costs[to] - transport.budget()));
                }
                corners.push(Corner { score, price, targets, law });
            }
        }
        Some(Self { corners })
    }

    /// The worst means of a group of cases, from their first, second and last outcomes.
    #[inline(always)]
    pub fn worst_means<S: Simd>(&self, simd: S, [first, second, last]: [f64x8<S>; 3]) -> f64x8<S> {
        let mut lowest = f64x8::splat(simd, f64::INFINITY);
        for Corner { law, .. } in &self.corners {
            lowest = lowest.min(first * law[0] + second * law[1] + last * law[2]);
        }
        lowest
    }

    /// The worst mean and its price, from the first, second and last outcomes. The worst law is written to `law`.
    #[inline(always)]
    pub fn worst(&self, outcomes: [f64; 3], law: &mut [f64]) -> (f64, f64) {
        let size = law.len();
        let (first, last) = (outcomes[0] - outcomes[1], outcomes[2] - outcomes[1]);
        let (mut lowest, mut winner) = (f64::INFINITY, 0);
        for (index, corner) in self.corners.iter().enumerate() {
            let score = corner.score[0] * first + corner.score[1] * last;
            winner = std::hint::select_unpredictable(score < lowest, index, winner);
            lowest = if score < lowest { score } else { lowest };
        }
        let corner = &self.corners[winner];
        // With two values, the second write is overwritten.
        (law[0], law[size - 1]) = (corner.law[0], corner.law[2]);
        law[1] = corner.law[1];
        let mean = dot(&corner.law, &outcomes);
        (mean, (corner.price[0] * first + corner.price[1] * last).max(0.0))
    }
}

/// A budget halfway between the dearest affordable plan and the next, if the ball is well conditioned.
fn middle_of_gap(transport: &Transport, reference: &[f64]) -> Option<f64> {
    let moves = || (0..reference.len()).flat_map(|source| transport.costs(source)).copied();
    let least = CONDITION * moves().fold(0.0, f64::max);
    let plans = reference.iter().enumerate().fold(vec![0.0], |plans, (source, mass)| {
        plans
            .iter()
            .flat_map(|plan| transport.costs(source).iter().map(move |cost| plan + mass * cost))
            .collect()
    });
    let limit = transport.budget() * (1.0 + ROUNDING);
    let below = plans.iter().copied().filter(|plan| *plan <= limit).fold(0.0, f64::max);
    let above =
        plans.iter().copied().filter(|plan| *plan > limit).fold(2.0 * (limit + least / CONDITION), f64::min);
    let sound = above - below >= least && moves().all(|cost| cost == 0.0 || cost >= least);
    sound.then_some((below + above) / 2.0)
}

/// One pair of outcomes (first, last) inside each sector in which the greedy method acts alike. Its
/// choices change only where a step's slope is 0 or equals another's.
fn directions(transport: &Transport, size: usize) -> Vec<[f64; 2]> {
    let mut slopes = Vec::new();
    let mut borders = vec![0.0, PI / 4.0, PI / 2.0, PI];
    for costs in (0..size).map(|source| transport.costs(source)) {
        for (from, to) in (0..size * size).map(|step| (step / size, step % size)) {
            if costs[to] > costs[from] {
                slopes.push(
                    [0, 1]
                        .map(|axis| (OUTCOMES[from][axis] - OUTCOMES[to][axis]) / (costs[to] - costs[from])),
                );
            }
        }
    }
    for (index, a) in slopes.iter().enumerate() {
        borders.extend(slopes[..index].iter().map(|b| (a[0] - b[0]).atan2(b[1] - a[1]).rem_euclid(PI)));
    }
    borders.sort_by(f64::total_cmp);
    let mut sectors: Vec<_> =
        borders.windows(2).filter(|sector| sector[1] - sector[0] > ROUNDING * TAU).collect();
    // The widest come first, so that each corner is worked out far from any tie.
    sectors.sort_by(|a, b| (b[1] - b[0]).total_cmp(&(a[1] - a[0])));
    let angles = sectors.into_iter().map(|sector| (sector[0] + sector[1]) / 2.0);
    angles.flat_map(|angle| [1.0, -1.0].map(|sign| [sign * angle.cos(), sign * angle.sin()])).collect()
}
