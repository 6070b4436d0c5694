//! Targets for balls whose worst case must be solved at each update, one in each lane.

use fearless_simd::Simd;

use super::cutting_planes::CuttingPlanes;
use super::tilt::Tilt;
use crate::ambiguity::{Ball, Scratch, Shape, dot};
use crate::runtime::lanes::Lanes;

pub(crate) struct Dual<'a, V> {
    /// The outcome under each shock value, which the caller writes.
    pub outcomes: Vec<V>,
    balls: Vec<&'a Ball>,
    solver: Solver<'a, V>,
    price: V,
    /// What every target of the last solve has taken off.
    charge: V,
    /// Working space for one lane: its worst law, and the solver's own.
    law: Vec<f64>,
    scratch: Scratch,
}

enum Solver<'a, V> {
    Transport(CuttingPlanes<'a, V>),
    Entropy(Tilt<V>),
    LaneByLane,
}

impl<'a, V: Copy> Dual<'a, V> {
    pub fn new<S: Simd>(simd: S, balls: Vec<&'a Ball>) -> Self
    where
        V: Lanes<S>,
    {
        let (law, zero) = (balls[0].law(), V::splat(simd, 0.0));
        let solver = match balls[0].shape() {
            Shape::Wasserstein(transport) => {
                Solver::Transport(CuttingPlanes::new(simd, transport, None, &balls))
            }
            Shape::Listed(transport, prices) => {
                Solver::Transport(CuttingPlanes::new(simd, transport, Some(prices), &balls))
            }
            Shape::Entropy(_) => Solver::Entropy(Tilt::new(simd, &balls)),
            _ => Solver::LaneByLane,
        };
        let (outcomes, law) = (vec![zero; law.len()], law.to_vec());
        Self { outcomes, balls, solver, price: zero, charge: zero, law, scratch: Scratch::default() }
    }

    /// Solves at the outcomes. A Kullback-Leibler ball starts from a guess, where 0 is none, and leaves
    /// a better one.
    // A function of its own, compiled once for all the loops that call it.
    #[inline(never)]
    pub fn solve<S: Simd>(&mut self, simd: S, guess: &mut V)
    where
        V: Lanes<S>,
    {
        let Self { outcomes, balls, solver, price, charge, law, scratch } = self;
        // How far one lane's worst mean is below its reference mean, and its multiplier.
        let mut exact = |lane: usize| {
            let own = Vec::from_iter(outcomes.iter().map(|outcome| outcome[lane]));
            let worst = balls[lane].worst(&own, law, scratch);
            (dot(balls[lane].law(), &own) - worst.mean, worst.multiplier)
        };
        simd.vectorize(
            #[inline(always)]
            || match solver {
                Solver::Transport(planes) => {
                    *price = planes.best_price(simd, outcomes);
                    *charge = *price * planes.budget;
                }
                Solver::Entropy(tilt) => (*guess, *charge) = tilt.solve(simd, outcomes, *guess, &mut exact),
                Solver::LaneByLane => (0..balls.len()).for_each(|lane| charge[lane] = exact(lane).0),
            },
        );
    }

    /// After a solve, the target when `shock` is drawn.
    #[inline(always)]
    pub fn target<S: Simd>(&self, shock: usize) -> V
    where
        V: Lanes<S>,
    {
        let cheapest = match &self.solver {
            Solver::Transport(planes) => planes.cheapest(shock, &self.outcomes, self.price),
            _ => self.outcomes[shock],
        };
        cheapest - self.charge
    }
}
