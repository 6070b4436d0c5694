//! Targets for balls whose dual must be solved at each update, one in each lane.

use fearless_simd::Simd;

use super::Lanes;
use super::search::Search;
use super::tilt::Tilt;
use crate::ambiguity::{Ball, Shape, Transport};

pub(super) fn needs_dual(ball: &Ball) -> bool {
    !ball.is_fixed() && ball.corners().is_none()
}

pub(super) struct Dual<'a, V> {
    /// The outcome under each shock value, which the caller writes.
    pub outcomes: Vec<V>,
    solver: Solver<'a, V>,
    price: V,
    /// What every target of the last solve has taken off.
    charge: V,
}

enum Solver<'a, V> {
    /// The price comes from a search, among some prices if they are listed.
    Transport(&'a Transport, Option<&'a [f64]>, Search<'a, V>),
    Entropy(Tilt<'a, V>),
}

impl<'a, V: Copy> Dual<'a, V> {
    /// The first ball [needs a dual](needs_dual), and leads the others.
    pub fn new<S: Simd>(simd: S, balls: Vec<&'a Ball>) -> Self
    where
        V: Lanes<S>,
    {
        let (law, shape, zero) = (balls[0].law(), balls[0].shape(), V::splat(simd, 0.0));
        let solver = if let Some(transport) = shape.transport() {
            let prices = if let Shape::Listed(_, prices) = shape { Some(&prices[..]) } else { None };
            let transport_of = |lane: usize| balls.get(lane).and_then(|ball| ball.shape().transport());
            let budget = V::from_fn(simd, |lane| transport_of(lane).map_or(0.0, Transport::budget));
            let floor = V::from_fn(simd, |lane| transport_of(lane).map_or(f64::MAX, |_| 0.0));
            Solver::Transport(transport, prices, Search::new(transport, law, budget, floor))
        } else {
            Solver::Entropy(Tilt::new(simd, balls))
        };
        Self { outcomes: vec![zero; law.len()], solver, price: zero, charge: zero }
    }

    /// Solves at the outcomes. It starts from a guess, where 0 is none, and returns a better one.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, guess: V) -> V
    where
        V: Lanes<S>,
    {
        // A function of its own, compiled once for all the loops that call it.
        #[inline(never)]
        fn apart<S: Simd, V: Lanes<S>>(dual: &mut Dual<V>, simd: S, guess: V) {
            let Dual { outcomes, solver, price, charge } = dual;
            simd.vectorize(
                #[inline(always)]
                || match solver {
                    Solver::Transport(_, prices, search) => {
                        *price = match prices {
                            Some(prices) => search.best_listed(simd, outcomes, prices),
                            None => search.best(simd, outcomes, guess),
                        };
                        *charge = *price * search.budget;
                    }
                    Solver::Entropy(tilt) => (*price, *charge) = tilt.solve(simd, outcomes, guess),
                },
            );
        }
        apart(self, simd, guess);
        self.price
    }

    /// After a solve, the target when `shock` is drawn, as in [`Ball::target`].
    #[inline(always)]
    pub fn target<S: Simd>(&self, shock: usize) -> V
    where
        V: Lanes<S>,
    {
        let mut cheapest = self.outcomes[shock];
        if let Solver::Transport(transport, ..) = &self.solver {
            for (&outcome, &cost) in self.outcomes.iter().zip(transport.costs(shock)) {
                cheapest = cheapest.min(outcome + self.price * cost);
            }
        }
        cheapest - self.charge
    }
}
