//! The sampled robust target `min_j (o_j + λ c(e, j)) - λ budget`, for several balls side by side.
//!
//! With `λ` the dual's maximiser, its mean over shocks `e` from the reference law is the worst mean.

use fearless_simd::{Select, Simd};

use super::Lanes;
use super::outcomes::{Outcomes, Single, Spread, Three, outcome};
use super::search::Search;
use crate::ambiguity::{Ball, Polygon, Shape, Transport};
use crate::table::Rows;

/// The most balls in a team.
const WIDTH: usize = 8;

/// So many corners are always tried, which keeps them in registers. Few polygons have more.
const USUAL_CORNERS: usize = 6;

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

    /// The team's way of sampling from `table`.
    pub fn target<S: Simd, V: Lanes<S>>(&self, simd: S, table: &'a Outcomes) -> AnyTarget<'a, V> {
        let budget = self.lanes(simd, &|shape| shape.transport().map_or(0.0, Transport::budget));
        let floor = self.lanes(simd, &|shape| if shape.transport().is_some() { 0.0 } else { f64::MAX });
        let (rows, law) = (table.rows, self.leader.law());
        let searched = |transport, prices| {
            let search = Search::new(transport, law, budget, floor);
            let (outcomes, last) = (vec![floor; law.len()], vec![V::splat(simd, 0.0); rows.pair_count()]);
            AnyTarget::Searched(Searched { rows, transport, prices, budget, search, outcomes, last })
        };
        match self.leader.shape() {
            Shape::Point => AnyTarget::Plain(Plain(rows)),
            Shape::Wasserstein(transport) => searched(transport, None),
            Shape::Listed(transport, prices) => searched(transport, Some(&prices[..])),
            Shape::Polygon(_, Polygon { costs, .. }) => {
                // A lane with fewer corners repeats its last, which never wins against itself.
                let form = |index: usize, part: usize| {
                    self.lanes(simd, &|shape| {
                        let corner = shape.corners().get(index).or(shape.corners().last());
                        corner.map_or(0.0, |corner| [corner.score, corner.price].as_flattened()[part])
                    })
                };
                let corner = |index| [0, 1, 2, 3].map(|part| form(index, part));
                let most = self.members.iter().map(|(_, ball)| ball.shape().corners().len()).max();
                let more = (USUAL_CORNERS..most.unwrap_or(0)).map(corner).collect();
                let corners = Corners { usual: std::array::from_fn(corner), more, costs, budget, floor };
                match table.single() {
                    Some(single) => AnyTarget::Single((corners, single)),
                    None => AnyTarget::Spread((corners, table.spread())),
                }
            }
        }
    }
}

/// Samples a pair's target in every lane.
pub(super) trait Target<S: Simd, V: Lanes<S>> {
    /// The target of `pair` when `shock` is drawn. `onward` holds each state's discounted value.
    fn sample(&mut self, simd: S, pair: usize, shock: usize, onward: &[V]) -> V;
}

/// One of the targets. Match it outside the loop that samples it.
pub(super) enum AnyTarget<'a, V> {
    Plain(Plain<'a>),
    Single((Corners<'a, V>, Single<'a>)),
    Spread((Corners<'a, V>, Spread<'a>)),
    Searched(Searched<'a, V>),
}

/// No adversary: the target is the drawn outcome.
#[derive(Clone)]
pub(super) struct Plain<'a>(&'a Rows);

impl<S: Simd, V: Lanes<S>> Target<S, V> for Plain<'_> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, onward: &[V]) -> V {
        outcome(simd, self.0, pair, shock, onward)
    }
}

/// Polygons: the price is that of the winning corner.
pub(super) struct Corners<'a, V> {
    /// Each corner's score, then its price.
    usual: [[V; 4]; USUAL_CORNERS],
    more: Vec<[V; 4]>,
    costs: &'a [[f64; 3]],
    budget: V,
    /// The lowest price: 0, or prohibitive for a fixed ball.
    floor: V,
}

impl<V: Copy> Clone for Corners<'_, V> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { more: self.more.clone(), ..*self }
    }
}

impl<S: Simd, V: Lanes<S>, T: Three> Target<S, V> for (Corners<'_, V>, T) {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, onward: &[V]) -> V {
        let (Corners { usual, more, costs, budget, floor }, table) = self;
        let [a, b, c] = table.three(simd, pair, onward);
        let (first, last) = (a - b, c - b);
        let [x, y, by_first, by_last] = usual[0];
        let mut best = [x * first + y * last, by_first, by_last];
        for corner in &usual[1..] {
            best = challenge(best, corner, first, last);
        }
        for corner in more {
            best = challenge(best, corner, first, last);
        }
        let price = (best[1] * first + best[2] * last).max(*floor);
        let costs = costs[shock];
        (a + price * costs[0]).min(b + price * costs[1]).min(c + price * costs[2]) - price * *budget
    }
}

/// The lowest score and its price's form, once `corner` has been tried.
#[inline(always)]
fn challenge<S: Simd, V: Lanes<S>>(best: [V; 3], corner: &[V; 4], first: V, last: V) -> [V; 3] {
    let score = corner[0] * first + corner[1] * last;
    let wins = score.simd_lt(best[0]);
    [best[0].min(score), wins.select(corner[2], best[1]), wins.select(corner[3], best[2])]
}

/// Any ball: the price comes from a search, among `prices` if they are listed.
pub(super) struct Searched<'a, V> {
    rows: &'a Rows,
    transport: &'a Transport,
    prices: Option<&'a [f64]>,
    budget: V,
    search: Search<'a, V>,
    outcomes: Vec<V>,
    /// Each pair's price at its last visit.
    last: Vec<V>,
}

impl<S: Simd, V: Lanes<S>> Target<S, V> for Searched<'_, V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, onward: &[V]) -> V {
        for (value, slot) in self.outcomes.iter_mut().enumerate() {
            *slot = outcome(simd, self.rows, pair, value, onward);
        }
        let price = match self.prices {
            Some(prices) => self.search.best_listed(simd, &self.outcomes, prices),
            None => self.search.best(simd, &self.outcomes, self.last[pair]),
        };
        self.last[pair] = price;
        let mut cheapest = self.outcomes[shock];
        for (&outcome, &cost) in self.outcomes.iter().zip(self.transport.costs(shock)) {
            cheapest = cheapest.min(outcome + price * cost);
        }
        cheapest - price * self.budget
    }
}
