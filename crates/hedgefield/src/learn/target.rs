//! The sampled robust target `min_j (o_j + λ c(e, j)) - λ budget`, for several balls side by side.
//!
//! With `λ` the dual's maximiser, its mean over shocks `e` from the reference law is the worst mean.

use fearless_simd::Simd;

use super::Lanes;
use super::corners::Corners;
use super::outcomes::Outcomes;
use super::search::Search;
use super::team::Team;
use crate::ambiguity::{Shape, Transport};

/// Samples a pair's target in every lane.
pub(super) trait Target<S: Simd, V: Lanes<S>> {
    /// The target of `pair` when `shock` is drawn, and the states are worth `values`.
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V;
}

/// A loop that samples targets. It is compiled once for each kind of target.
pub(super) trait Sampling<S: Simd, V: Lanes<S>> {
    fn run(self, simd: S, target: &mut impl Target<S, V>);
}

/// A team's way of finding its targets.
pub(super) enum Method<'a, V> {
    Plain(&'a Outcomes<'a>),
    Corners(&'a Outcomes<'a>, Box<Corners<V>>),
    Searched(Box<Searched<'a, V>>),
}

impl<'a, V: Copy> Method<'a, V> {
    pub fn new<S: Simd>(simd: S, team: &Team<'a>, table: &'a Outcomes) -> Self
    where
        V: Lanes<S>,
    {
        if let Some(polygons) =
            team.members.iter().map(|(_, ball)| ball.corners()).collect::<Option<Vec<_>>>()
        {
            return Self::Corners(table, Box::new(Corners::new(simd, &polygons)));
        }
        let (law, shape) = (team.leader().law(), team.leader().shape());
        let Some(transport) = shape.transport() else { return Self::Plain(table) };
        let prices = if let Shape::Listed(_, prices) = shape { Some(&prices[..]) } else { None };
        let transport_of =
            |lane: usize| team.members.get(lane).and_then(|(_, ball)| ball.shape().transport());
        let budget = V::from_fn(simd, |lane| transport_of(lane).map_or(0.0, Transport::budget));
        let floor = V::from_fn(simd, |lane| transport_of(lane).map_or(f64::MAX, |_| 0.0));
        let search = Search::new(transport, law, budget, floor);
        let (outcomes, last) = (vec![floor; law.len()], vec![V::splat(simd, 0.0); table.rows.pair_count()]);
        Self::Searched(Box::new(Searched { table, transport, prices, budget, search, outcomes, last }))
    }

    #[inline(always)]
    pub fn serve<S: Simd>(&mut self, simd: S, sampling: impl Sampling<S, V>)
    where
        V: Lanes<S>,
    {
        match self {
            Self::Plain(table) => sampling.run(simd, table),
            Self::Corners(table, corners) => match table.single() {
                Some(single) => sampling.run(simd, &mut corners.over(single)),
                None => sampling.run(simd, &mut corners.over(table.spread())),
            },
            Self::Searched(searched) => sampling.run(simd, searched.as_mut()),
        }
    }
}

/// With no adversary, the target is the drawn outcome.
impl<S: Simd, V: Lanes<S>> Target<S, V> for &Outcomes<'_> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        self.one(simd, pair, shock, values)
    }
}

/// Any ball: the price comes from a search, among `prices` if they are listed.
pub(super) struct Searched<'a, V> {
    table: &'a Outcomes<'a>,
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
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        for (value, slot) in self.outcomes.iter_mut().enumerate() {
            *slot = self.table.one(simd, pair, value, values);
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
