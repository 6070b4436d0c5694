//! The primal worst case, as a fractional knapsack.
//!
//! From one source, only targets on the lower convex hull of (cost, outcome) are worth reaching, and
//! each step along the hull gains less per unit of cost than the last. So the adversary takes the
//! steepest step of any source until the budget is spent. The slope of the step at which it runs out
//! maximises the dual. A source's hull is built only when its first step is the steepest.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Transport;

/// Working space for [`Ball::worst`](super::Ball::worst). One serves any number of balls.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    /// The hulls built so far, one after another.
    stops: Vec<Stop>,
    /// For each source whose hull is built, the stop it has reached.
    movers: Vec<Option<Mover>>,
    /// The sources that can go on, by the bits of their next slope, which order as positive numbers do.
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
        let Self { stops, movers, steepest } = self;
        stops.clear();
        movers.clear();
        movers.resize(reference.len(), None);
        steepest.clear();
        let sources = (0..reference.len()).filter(|&source| reference[source] > 0.0);
        let slopes = sources.map(|source| (transport.steepest(source, outcomes).to_bits(), source));
        steepest.extend(slopes.filter(|(slope, _)| *slope > 0));
        let lowest = outcomes.iter().copied().fold(f64::INFINITY, f64::min);

        let mut margin = Margin { from: 0, to: 0, cost: 1.0 };
        let (mut split, mut moved) = (0, 0.0);
        while let Some(mut top) = steepest.peek_mut() {
            let source = top.1;
            let mover = match &mut movers[source] {
                Some(mover) => {
                    let (from, to) = (stops[mover.at], stops[mover.at + 1]);
                    let cost = to.cost - from.cost;
                    if reference[source] * cost > budget {
                        (split, moved) = (source, (budget / cost).min(reference[source]));
                        margin = Margin { from: from.target, to: to.target, cost };
                        break;
                    }
                    budget -= reference[source] * cost;
                    mover.at += 1;
                    mover
                }
                unbuilt => {
                    unbuilt.insert(push_hull(stops, source, transport.routes(source), outcomes, lowest))
                }
            };
            match mover.slope(stops) {
                Some(slope) => top.0 = slope,
                None => drop(PeekMut::pop(top)),
            }
        }

        law.fill(0.0);
        law[margin.to] = moved;
        for (source, (mover, mass)) in movers.iter().zip(reference).enumerate() {
            let target = mover.map_or(source, |mover| stops[mover.at].target);
            law[target] += if source == split { mass - moved } else { *mass };
        }
        margin
    }
}

/// Appends the falling part of one source's lower hull, whose first stop is free.
fn push_hull(
    stops: &mut Vec<Stop>,
    source: usize,
    routes: &[(f64, usize)],
    outcomes: &[f64],
    lowest: f64,
) -> Mover {
    let at = stops.len();
    let mut best = outcomes[source];
    stops.push(Stop { target: source, cost: 0.0, outcome: best });
    for &(cost, target) in routes {
        let outcome = outcomes[target];
        if outcome < best {
            best = outcome;
            while match stops[at..] {
                [.., a, b] => {
                    (a.outcome - b.outcome) * (cost - b.cost) <= (b.outcome - outcome) * (b.cost - a.cost)
                }
                [only] => only.cost == cost,
                [] => false,
            } {
                stops.pop();
            }
            stops.push(Stop { target, cost, outcome });
        }
        if best == lowest {
            break;
        }
    }
    Mover { at, last: stops.len() - 1 }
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
