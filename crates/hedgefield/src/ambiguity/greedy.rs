//! The primal worst case, as a fractional knapsack.
//!
//! From one source, only targets on the lower convex hull of (cost, outcome) are worth reaching, and
//! each step along the hull gains less per unit of cost than the last. So the adversary takes the
//! steepest step of any source until the budget is spent. The slope of the step at which it runs out
//! maximises the dual.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Transport;

/// Working space for [`Ball::worst`](super::Ball::worst). One serves any number of balls.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    /// Every source's hull, one after another.
    stops: Vec<Stop>,
    /// For each source with mass, the stop it has reached.
    movers: Vec<Mover>,
    /// The movers that can go on, by the bits of their next slope, which order as positive numbers do.
    steepest: BinaryHeap<(u64, usize)>,
}

#[derive(Clone, Copy, Debug)]
struct Stop {
    target: usize,
    cost: f64,
    outcome: f64,
}

#[derive(Clone, Copy, Debug)]
struct Mover {
    mass: f64,
    at: usize,
    last: usize,
}

/// The step at which the budget ran out. If it never did, the step goes nowhere.
#[derive(Clone, Copy, Debug)]
pub(super) struct Margin {
    from: usize,
    to: usize,
    cost: f64,
}

impl Margin {
    /// What one more unit of budget gains.
    pub fn price(&self, outcomes: &[f64]) -> f64 {
        (outcomes[self.from] - outcomes[self.to]) / self.cost
    }
}

impl Scratch {
    /// Spends `budget` on moving `reference` towards low outcomes, and writes the result to `law`.
    pub(super) fn spend(
        &mut self,
        transport: &Transport,
        mut budget: f64,
        reference: &[f64],
        outcomes: &[f64],
        law: &mut [f64],
    ) -> Margin {
        self.stops.clear();
        self.movers.clear();
        self.steepest.clear();
        let lowest = outcomes.iter().copied().fold(f64::INFINITY, f64::min);
        for (source, &mass) in reference.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
            let at = self.stops.len();
            self.push_hull(source, transport.routes(source), outcomes, lowest);
            let mover = Mover { mass, at, last: self.stops.len() - 1 };
            if let Some(slope) = mover.slope(&self.stops) {
                self.steepest.push((slope, self.movers.len()));
            }
            self.movers.push(mover);
        }

        law.fill(0.0);
        let mut margin = Margin { from: 0, to: 0, cost: 1.0 };
        while let Some(mut top) = self.steepest.peek_mut() {
            let mover = &mut self.movers[top.1];
            let (from, to) = (self.stops[mover.at], self.stops[mover.at + 1]);
            let cost = to.cost - from.cost;
            if mover.mass * cost > budget {
                let moved = (budget / cost).min(mover.mass);
                law[to.target] = moved;
                mover.mass -= moved;
                margin = Margin { from: from.target, to: to.target, cost };
                break;
            }
            budget -= mover.mass * cost;
            mover.at += 1;
            match mover.slope(&self.stops) {
                Some(slope) => top.0 = slope,
                None => drop(PeekMut::pop(top)),
            }
        }
        for mover in &self.movers {
            law[self.stops[mover.at].target] += mover.mass;
        }
        margin
    }

    /// Appends the falling part of one source's lower hull. Its first stop is free.
    fn push_hull(&mut self, source: usize, routes: &[(f64, usize)], outcomes: &[f64], lowest: f64) {
        let first = self.stops.len();
        let mut best = outcomes[source];
        self.stops.push(Stop { target: source, cost: 0.0, outcome: best });
        for &(cost, target) in routes {
            let outcome = outcomes[target];
            if outcome < best {
                best = outcome;
                while match self.stops[first..] {
                    [.., a, b] => {
                        (a.outcome - b.outcome) * (cost - b.cost) <= (b.outcome - outcome) * (b.cost - a.cost)
                    }
                    [only] => only.cost == cost,
                    [] => false,
                } {
                    self.stops.pop();
                }
                self.stops.push(Stop { target, cost, outcome });
            }
            if best == lowest {
                break;
            }
        }
    }
}

impl Mover {
    /// The bits of the next step's gain per unit of cost, if there is a next step.
    fn slope(&self, stops: &[Stop]) -> Option<u64> {
        (self.at < self.last).then(|| {
            let (from, to) = (stops[self.at], stops[self.at + 1]);
            ((from.outcome - to.outcome) / (to.cost - from.cost)).to_bits()
        })
    }
}
