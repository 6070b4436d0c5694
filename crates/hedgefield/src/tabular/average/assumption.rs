//! SSP's assumption that every policy reaches the reference state, and the contraction that it gives.
//!
//! The weights solve `w(i, u) = 1 + Σ_{j != i0} p(j | i, u) max w(j, .)`: the longest that any policy can
//! expect to take to reach `i0`. In the norm `max |Q| / w`, SSP's expected update contracts by `1 - 1 / max w`.

use super::Source;
use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::Criterion;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::solve::Game;
use crate::tabular::table::Rows;

impl Source<'_> {
    /// A pair's successors under the reference law, with their chances.
    pub(super) fn successors(&self, pair: usize) -> impl Iterator<Item = (usize, f64)> {
        let shocks =
            self.rows.ball(self.ball, pair).law().iter().enumerate().filter(|(_, chance)| **chance > 0.0);
        shocks.flat_map(move |(shock, chance)| {
            let (successors, weights) = self.rows.entries(pair, shock);
            successors.iter().zip(weights).map(move |(&to, weight)| (to as usize, chance * weight))
        })
    }

    /// The MDP of the reference law in which each step earns 1 until `reference` is reached. An added last
    /// state then earns nothing for ever.
    fn timed(&self, reference: usize) -> Rows {
        let end = self.rows.states();
        let mut timed = Rows::new(1);
        for state in 0..end {
            for pair in self.rows.pairs(state) {
                for (to, chance) in self.successors(pair) {
                    timed.push_entry(if to == reference { end } else { to } as u32, chance);
                }
                timed.end_shock(1.0);
                timed.end_pair(self.rows.choice(pair));
            }
            timed.end_state();
        }
        timed.push_entry(end as u32, 1.0);
        timed.end_shock(0.0);
        timed.end_pair(0);
        timed.end_state();
        timed
    }

    /// The largest set of states, each with an action, that never leads out of itself or to `reference`.
    /// The assumption holds if it is empty.
    pub(crate) fn witness(&self, reference: usize) -> Vec<(usize, u32)> {
        self.timed(reference).avoiding(&[reference, self.rows.states()])
    }

    /// Each pair's weight, if the assumption holds and double precision can tell the contraction from none.
    pub(super) fn weights(&self, reference: usize, observer: &dyn Observer) -> Result<Option<Vec<f64>>> {
        let (timed, end) = (self.timed(reference), self.rows.states());
        let game = Game { table: &timed, ball: &Balls::fixed(&[1.0]), criterion: Criterion::Average };
        let plan =
            game.solve(None, &SolveOptions { max_sweeps: 500, ..Default::default() }, &Quiet(observer))?;
        let times: Vec<f64> = plan.values.iter().map(|value| value - plan.values[end]).collect();
        let weights = (0..self.rows.pair_count()).map(|pair| 1.0 + timed.continuation(pair, 0, &times));
        Ok((plan.converged && plan.gains.iter().all(|gain| gain.abs() < 1e-6)).then(|| weights.collect()))
    }

    /// Each pair's long-run share of the steps under random actions, unless that takes too long to find.
    pub(super) fn frequencies(&self, reference: usize) -> Option<Vec<f64>> {
        const WORK: usize = 300_000_000;
        let rows = self.rows;
        let (mut masses, mut visits, mut work) = (vec![0.0; rows.states()], vec![0.0; rows.pair_count()], 0);
        masses[reference] = 1.0;
        // The mean visits on one excursion from the reference state.
        while masses.iter().sum::<f64>() > 1e-12 {
            let before = std::mem::replace(&mut masses, vec![0.0; rows.states()]);
            for (state, mass) in before.into_iter().enumerate() {
                let share = mass / rows.pairs(state).len() as f64;
                for pair in rows.pairs(state) {
                    visits[pair] += share;
                    for (to, chance) in self.successors(pair) {
                        masses[to] += share * chance;
                        work += 1;
                    }
                }
            }
            masses[reference] = 0.0;
            if work > WORK {
                return None;
            }
        }
        let length: f64 = visits.iter().sum();
        Some(visits.iter().map(|visits| visits / length).collect())
    }
}
