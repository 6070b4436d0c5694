//! The sampled robust target `min_j (o_j + λ c(e, j)) - λ budget`, for several balls side by side.
//!
//! With `λ` the dual's maximiser, its mean over shocks `e` from the reference law is the worst mean.

use fearless_simd::{Select, Simd};

use super::Lanes;
use super::outcomes::{Outcomes, three_of};
use super::search::Search;
use crate::ambiguity::{Ball, Shape, Transport};

/// The most balls in a team.
pub(super) const WIDTH: usize = 8;

/// Balls that can share a vector: they have the same costs, and find their prices the same way.
pub(super) struct Team<'a> {
    /// Each lane's ball, and its index among all.
    pub members: Vec<(usize, &'a Ball)>,
    /// The first ball that has an adversary, if any has.
    leader: &'a Ball,
}

impl<'a> Team<'a> {
    /// Sorts balls around one law into few teams.
    pub fn split(balls: &'a [Ball]) -> Vec<Self> {
        let (fixed, robust): (Vec<_>, Vec<_>) =
            balls.iter().enumerate().partition(|(_, ball)| ball.is_fixed());
        let mut teams: Vec<Self> = Vec::new();
        for (index, ball) in robust.into_iter().chain(fixed) {
            match teams.iter_mut().find(|team| team.members.len() < WIDTH && team.admits(ball)) {
                Some(team) => team.members.push((index, ball)),
                None => teams.push(Self { members: vec![(index, ball)], leader: ball }),
            }
        }
        teams
    }

    fn admits(&self, ball: &Ball) -> bool {
        match (self.leader.shape(), ball.shape()) {
            // A fixed ball rides along at a prohibitive price, which cannot stop a free move.
            (leader, Shape::Point) => leader.transport().is_none_or(Transport::charges_every_move),
            (Shape::Polygon(a, _), Shape::Polygon(b, _)) | (Shape::Wasserstein(a), Shape::Wasserstein(b)) => {
                a.shares_costs(b)
            }
            (Shape::Listed(a, first), Shape::Listed(b, second)) => a.shares_costs(b) && first == second,
            _ => false,
        }
    }

    /// One number for each lane. Spare lanes hold fixed balls.
    fn lanes<S: Simd, V: Lanes<S>>(&self, simd: S, number: &dyn Fn(&Shape) -> f64) -> V {
        V::from_fn(simd, |lane| {
            number(self.members.get(lane).map_or(&Shape::Point, |(_, ball)| ball.shape()))
        })
    }

    /// The team's way of sampling.
    pub fn target<S: Simd, V: Lanes<S>>(&self, simd: S) -> AnyTarget<'a, V> {
        let budget = self.lanes(simd, &|shape| shape.transport().map_or(0.0, Transport::budget));
        let floor = self.lanes(simd, &|shape| if shape.transport().is_some() { 0.0 } else { f64::MAX });
        let law = self.leader.law();
        let general = |transport, prices| {
            let (search, outcomes) = (Search::new(transport, law, budget, floor), vec![budget; law.len()]);
            AnyTarget::General(General { transport, prices, budget, search, outcomes })
        };
        match self.leader.shape() {
            Shape::Point => AnyTarget::Plain(Plain),
            Shape::Wasserstein(transport) => general(transport, None),
            Shape::Listed(transport, prices) => general(transport, Some(&prices[..])),
            Shape::Polygon(transport, _) => {
                let most = self.members.iter().map(|(_, ball)| ball.shape().corners().len()).max();
                // A lane with fewer corners repeats its last, which never wins against itself.
                let form = |index: usize, part: usize| {
                    self.lanes(simd, &|shape| {
                        let corner = shape.corners().get(index).or(shape.corners().last());
                        corner.map_or(0.0, |corner| [corner.score, corner.price].as_flattened()[part])
                    })
                };
                let corners = (0..most.unwrap_or(0)).map(|index| [0, 1, 2, 3].map(|part| form(index, part)));
                let shocks = three_of(law.len());
                let costs = (0..law.len()).map(|from| shocks.map(|to| transport.costs(from)[to])).collect();
                AnyTarget::Corners(Corners { corners: corners.collect(), costs, budget, floor })
            }
        }
    }
}

/// Samples a pair's target in every lane.
pub(super) trait Target<S: Simd, V: Lanes<S>> {
    /// The target of `pair` when `shock` is drawn. `onward` holds each state's discounted value.
    fn sample(&mut self, simd: S, table: &Outcomes, pair: usize, shock: usize, onward: &[V]) -> V;
}

/// One of the targets, to be matched outside the loop that uses it.
pub(super) enum AnyTarget<'a, V> {
    Plain(Plain),
    Corners(Corners<V>),
    General(General<'a, V>),
}

/// No adversary: the target is the drawn outcome.
pub(super) struct Plain;

impl<S: Simd, V: Lanes<S>> Target<S, V> for Plain {
    #[inline(always)]
    fn sample(&mut self, simd: S, table: &Outcomes, pair: usize, shock: usize, onward: &[V]) -> V {
        table.one(simd, pair, shock, onward)
    }
}

/// Polygons: the price is that of the winning corner.
pub(super) struct Corners<V> {
    /// Each corner's score, then its price.
    corners: Vec<[V; 4]>,
    costs: Vec<[f64; 3]>,
    budget: V,
    /// The lowest price: 0, or prohibitive for a fixed ball.
    floor: V,
}

impl<S: Simd, V: Lanes<S>> Target<S, V> for Corners<V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, table: &Outcomes, pair: usize, shock: usize, onward: &[V]) -> V {
        let [a, b, c] = table.three(simd, pair, onward);
        let (first, last) = (a - b, c - b);
        let [x, y, mut by_first, mut by_last] = self.corners[0];
        let mut lowest = x * first + y * last;
        for corner in &self.corners[1..] {
            let score = corner[0] * first + corner[1] * last;
            let wins = score.simd_lt(lowest);
            by_first = wins.select(corner[2], by_first);
            by_last = wins.select(corner[3], by_last);
            lowest = lowest.min(score);
        }
        let price = (by_first * first + by_last * last).max(self.floor);
        let costs = self.costs[shock];
        (a + price * costs[0]).min(b + price * costs[1]).min(c + price * costs[2]) - price * self.budget
    }
}

/// Any ball: the price comes from a search, among `prices` if they are listed.
pub(super) struct General<'a, V> {
    transport: &'a Transport,
    prices: Option<&'a [f64]>,
    budget: V,
    search: Search<'a, V>,
    outcomes: Vec<V>,
}

impl<S: Simd, V: Lanes<S>> Target<S, V> for General<'_, V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, table: &Outcomes, pair: usize, shock: usize, onward: &[V]) -> V {
        for (value, outcome) in self.outcomes.iter_mut().enumerate() {
            *outcome = table.one(simd, pair, value, onward);
        }
        let price = match self.prices {
            Some(prices) => self.search.best_listed(simd, &self.outcomes, prices),
            None => self.search.best(simd, &self.outcomes),
        };
        let mut cheapest = self.outcomes[shock];
        for (&outcome, &cost) in self.outcomes.iter().zip(self.transport.costs(shock)) {
            cheapest = cheapest.min(outcome + price * cost);
        }
        cheapest - price * self.budget
    }
}
