//! The sampled robust target `min_j (o_j + λ c(e, j)) - λ budget`, for several balls side by side.
//!
//! With `λ` the dual's maximiser, its mean over shocks `e` from the reference law is the worst mean.

use fearless_simd::Simd;

use super::corners::Corners;
use super::dual::{Dual, needs_dual};
use super::outcomes::Outcomes;
use super::team::Team;
use super::{Lanes, Stored};
use crate::ambiguity::Ball;

/// Samples a pair's target in every lane.
pub(super) trait Target<S: Simd, V: Lanes<S>> {
    /// The target of `pair` when `shock` is drawn, and the states are worth `values`.
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[impl Stored<S, V>]) -> V;
}

/// A loop that samples targets. It is compiled once for each kind of target.
pub(super) trait Sampling<S: Simd, V: Lanes<S>> {
    fn run(self, simd: S, target: &mut impl Target<S, V>);
}

/// A team's way of finding its targets.
pub(super) struct Method<'a, V> {
    table: &'a Outcomes<'a>,
    /// One for each row of the law.
    ways: Vec<Way<'a, V>>,
    /// Each pair's row, if there are several.
    rows: Vec<u16>,
    /// What each pair's dual found at its last visit, if duals are solved.
    guesses: Vec<V>,
}

/// How targets are found for balls around one row.
enum Way<'a, V> {
    /// With no adversary, the target is the drawn outcome.
    Plain,
    Corners(Box<Corners<V>>),
    Dual(Box<Dual<'a, V>>),
}

impl<'a, V: Copy> Method<'a, V> {
    pub fn new<S: Simd>(simd: S, team: &Team<'a>, table: &'a Outcomes) -> Self
    where
        V: Lanes<S>,
    {
        let way = |balls: Vec<&'a Ball>| match Corners::new(simd, &balls) {
            Some(corners) => Way::Corners(Box::new(corners)),
            None if needs_dual(balls[0]) => Way::Dual(Box::new(Dual::new(simd, balls))),
            None => Way::Plain,
        };
        let count = team.members[0].1.rows();
        let ways: Vec<_> = (0..count).map(|row| way(team.around(row))).collect();
        let states = 0..if count > 1 { table.rows.states() } else { 0 };
        let rows = states.flat_map(|state| table.rows.pairs(state).map(move |_| (state % count) as u16));
        let solves = ways.iter().any(|way| matches!(way, Way::Dual(_)));
        let guesses = vec![V::splat(simd, 0.0); if solves { table.rows.pair_count() } else { 0 }];
        Self { table, ways, rows: rows.collect(), guesses }
    }

    /// The quickest kinds each get a function to themselves, and so all the registers.
    pub fn serve<S: Simd>(&mut self, simd: S, sampling: impl Sampling<S, V>)
    where
        V: Lanes<S>,
    {
        match (&self.ways[..], self.table.single()) {
            ([Way::Corners(corners)], Some(single)) => simd.vectorize(
                #[inline(always)]
                || sampling.run(simd, &mut corners.over(single)),
            ),
            ([Way::Corners(corners)], None) => simd.vectorize(
                #[inline(always)]
                || sampling.run(simd, &mut corners.over(self.table.spread())),
            ),
            _ => simd.vectorize(
                #[inline(always)]
                || sampling.run(simd, self),
            ),
        }
    }
}

/// Any kind. With a persistent shock, each pair's row has its own way.
impl<S: Simd, V: Lanes<S>> Target<S, V> for Method<'_, V> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[impl Stored<S, V>]) -> V {
        let table = self.table;
        match &mut self.ways[self.rows.get(pair).map_or(0, |&row| row.into())] {
            Way::Plain => table.one(simd, pair, shock, values),
            Way::Corners(corners) => match table.single() {
                Some(single) => corners.over(single).sample(simd, pair, shock, values),
                None => corners.over(table.spread()).sample(simd, pair, shock, values),
            },
            Way::Dual(dual) => {
                for (shock, outcome) in dual.outcomes.iter_mut().enumerate() {
                    *outcome = table.one(simd, pair, shock, values);
                }
                self.guesses[pair] = dual.solve(simd, self.guesses[pair]);
                dual.target(shock)
            }
        }
    }
}
