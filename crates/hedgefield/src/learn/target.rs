//! The sampled robust target `min_j (o_j + λ c(e, j)) - λ budget`, for several balls side by side.
//!
//! With `λ` the dual's maximiser, its mean over shocks `e` from the reference law is the worst mean.

use fearless_simd::Simd;

use super::Lanes;
use super::corners::Corners;
use super::outcomes::Outcomes;
use super::search::Search;
use super::team::Team;
use crate::ambiguity::{Ball, Scratch, Shape, Transport};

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
pub(super) struct Method<'a, V> {
    /// One for each row of the law.
    ways: Vec<Way<'a, V>>,
    /// Each pair's row, if there are several.
    rows: Vec<u8>,
    /// Each pair's price at its last visit, if prices are searched for.
    guesses: Vec<V>,
}

impl<'a, V: Copy> Method<'a, V> {
    pub fn new<S: Simd>(simd: S, team: &Team<'a>, table: &'a Outcomes) -> Self
    where
        V: Lanes<S>,
    {
        let count = team.members[0].1.rows();
        let ways: Vec<_> = (0..count).map(|row| Way::new(simd, team.around(row), table)).collect();
        let states = 0..if count > 1 { table.rows.states() } else { 0 };
        let rows = states.flat_map(|state| table.rows.pairs(state).map(move |_| (state % count) as u8));
        let searches = ways.iter().any(|way| matches!(way, Way::Searched(_)));
        let guesses = vec![V::splat(simd, 0.0); if searches { table.rows.pair_count() } else { 0 }];
        Self { ways, rows: rows.collect(), guesses }
    }

    #[inline(always)]
    pub fn serve<S: Simd>(&mut self, simd: S, sampling: impl Sampling<S, V>)
    where
        V: Lanes<S>,
    {
        match &mut self.ways[..] {
            [way] => way.serve(simd, &mut self.guesses, sampling),
            _ => sampling.run(simd, self),
        }
    }
}

/// With a persistent shock, each pair's row has its own way.
impl<S: Simd, V: Lanes<S>> Target<S, V> for Method<'_, V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        let mut found = V::splat(simd, 0.0);
        let once = Once { pair, shock, values, found: &mut found };
        self.ways[usize::from(self.rows[pair])].serve(simd, &mut self.guesses, once);
        found
    }
}

/// A single sample.
struct Once<'a, V> {
    pair: usize,
    shock: usize,
    values: &'a [V],
    found: &'a mut V,
}

impl<S: Simd, V: Lanes<S>> Sampling<S, V> for Once<'_, V> {
    #[inline(always)]
    fn run(self, simd: S, target: &mut impl Target<S, V>) {
        *self.found = target.sample(simd, self.pair, self.shock, self.values);
    }
}

/// How targets are found for balls around one row.
enum Way<'a, V> {
    Plain(&'a Outcomes<'a>),
    Corners(&'a Outcomes<'a>, Box<Corners<V>>),
    Searched(Box<Searched<'a, V>>),
    ByLane(Box<ByLane<'a, V>>),
}

impl<'a, V: Copy> Way<'a, V> {
    fn new<S: Simd>(simd: S, balls: Vec<&'a Ball>, table: &'a Outcomes) -> Self
    where
        V: Lanes<S>,
    {
        if let Some(polygons) = balls.iter().map(|ball| ball.corners()).collect::<Option<Vec<_>>>() {
            return Self::Corners(table, Box::new(Corners::new(simd, &polygons)));
        }
        let (law, shape) = (balls[0].law(), balls[0].shape());
        let outcomes = vec![V::splat(simd, 0.0); law.len()];
        if let Shape::Entropy(_) = shape {
            let (own, law, scratch) = (law.to_vec(), law.to_vec(), Scratch::default());
            return Self::ByLane(Box::new(ByLane { table, balls, outcomes, own, law, scratch }));
        }
        let Some(transport) = shape.transport() else { return Self::Plain(table) };
        let prices = if let Shape::Listed(_, prices) = shape { Some(&prices[..]) } else { None };
        let transport_of = |lane: usize| balls.get(lane).and_then(|ball| ball.shape().transport());
        let budget = V::from_fn(simd, |lane| transport_of(lane).map_or(0.0, Transport::budget));
        let floor = V::from_fn(simd, |lane| transport_of(lane).map_or(f64::MAX, |_| 0.0));
        let search = Search::new(transport, law, budget, floor);
        Self::Searched(Box::new(Searched { table, transport, prices, budget, search, outcomes }))
    }

    #[inline(always)]
    fn serve<S: Simd>(&mut self, simd: S, guesses: &mut [V], sampling: impl Sampling<S, V>)
    where
        V: Lanes<S>,
    {
        match self {
            Self::Plain(table) => sampling.run(simd, table),
            Self::Corners(table, corners) => match table.single() {
                Some(single) => sampling.run(simd, &mut corners.over(single)),
                None => sampling.run(simd, &mut corners.over(table.spread())),
            },
            Self::Searched(searched) => sampling.run(simd, &mut (searched.as_mut(), guesses)),
            Self::ByLane(by_lane) => sampling.run(simd, by_lane.as_mut()),
        }
    }
}

/// Balls with no vector method, one lane at a time.
struct ByLane<'a, V> {
    table: &'a Outcomes<'a>,
    balls: Vec<&'a Ball>,
    outcomes: Vec<V>,
    /// One lane's outcomes.
    own: Vec<f64>,
    law: Vec<f64>,
    scratch: Scratch,
}

impl<S: Simd, V: Lanes<S>> Target<S, V> for ByLane<'_, V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        self.table.all(simd, pair, values, &mut self.outcomes);
        let mut targets = V::splat(simd, 0.0);
        for (lane, ball) in self.balls.iter().enumerate() {
            self.own.iter_mut().zip(&self.outcomes).for_each(|(own, outcome)| *own = outcome[lane]);
            targets[lane] = ball.target(shock, &self.own, &mut self.law, &mut self.scratch);
        }
        targets
    }
}

/// With no adversary, the target is the drawn outcome.
impl<S: Simd, V: Lanes<S>> Target<S, V> for &Outcomes<'_> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        self.one(simd, pair, shock, values)
    }
}

/// Any transport ball: the price comes from a search, among `prices` if they are listed.
struct Searched<'a, V> {
    table: &'a Outcomes<'a>,
    transport: &'a Transport,
    prices: Option<&'a [f64]>,
    budget: V,
    search: Search<'a, V>,
    outcomes: Vec<V>,
}

/// The search, with each pair's guess.
impl<S: Simd, V: Lanes<S>> Target<S, V> for (&mut Searched<'_, V>, &mut [V]) {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        let (Searched { table, transport, prices, budget, search, outcomes }, guesses) = self;
        table.all(simd, pair, values, outcomes);
        let price = match prices {
            Some(prices) => search.best_listed(simd, outcomes, prices),
            None => search.best(simd, outcomes, guesses[pair]),
        };
        guesses[pair] = price;
        let mut cheapest = outcomes[shock];
        for (&outcome, &cost) in outcomes.iter().zip(transport.costs(shock)) {
            cheapest = cheapest.min(outcome + price * cost);
        }
        cheapest - price * *budget
    }
}
