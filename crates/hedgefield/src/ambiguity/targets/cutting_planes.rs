//! Maximises the worst case's dual in every lane, by cutting planes.
//!
//! A *plan* sends each source wholly to one target. Its line `mean + λ (cost - budget)` lies above the
//! dual, and touches it at the prices where that plan is the adversary's best reply. The search keeps
//! one plan over budget and one within it, and asks for the best reply where their lines cross. When
//! that is no new plan, the crossing is the exact maximum.
//!
//! Against the greedy method lane by lane, a study of 8 radii with 5 to 9 shock values is 6 to 8 times as fast.

use fearless_simd::{Select, Simd, SimdMask};

use crate::ambiguity::{Ball, Transport};
use crate::runtime::lanes::Lanes;

/// Two plans whose costs differ by less than this part are the same plan.
const ROUNDING: f64 = 1e-12;

/// A search for balls that differ in their budgets alone.
pub(super) struct CuttingPlanes<'a, V> {
    pub transport: &'a Transport,
    /// The rising prices to choose among, if they are listed.
    listed: Option<&'a [f64]>,
    law: &'a [f64],
    pub budget: V,
    /// 0, or the prohibitive price of a lane that takes no part.
    floor: V,
    /// The cost of sending everything to each value.
    gather_costs: Vec<f64>,
    /// The outcomes less the lowest, so that no common offset drowns their differences.
    excess: Vec<V>,
    /// Along a chain, each value's best offer from its left and from its right.
    offers: [Vec<Reply<V>>; 2],
}

/// An outcome plus the charge for reaching it, and the cost of that move; or the means of both.
#[derive(Clone, Copy)]
struct Reply<V> {
    charged: V,
    cost: V,
}

/// A plan's line, and a price at which it is the best reply.
#[derive(Clone, Copy)]
struct Plane<V> {
    mean: V,
    cost: V,
    price: V,
}

impl<'a, V: Copy> CuttingPlanes<'a, V> {
    pub fn new<S: Simd>(
        simd: S,
        transport: &'a Transport,
        listed: Option<&'a [f64]>,
        balls: &[&'a Ball],
    ) -> Self
    where
        V: Lanes<S>,
    {
        let budget_of = |lane: usize| Some(balls.get(lane)?.shape().transport()?.budget());
        let (law, floor) =
            (balls[0].law(), V::from_fn(simd, |lane| budget_of(lane).map_or(f64::MAX, |_| 0.0)));
        let gather = |to| law.iter().zip(transport.costs(to)).map(|(mass, cost)| mass * cost).sum();
        let offers = vec![Reply { charged: floor, cost: floor }; law.len()];
        Self {
            transport,
            listed,
            law,
            budget: V::from_fn(simd, |lane| budget_of(lane).unwrap_or(0.0)),
            floor,
            gather_costs: (0..law.len()).map(gather).collect(),
            excess: vec![floor; law.len()],
            offers: [offers.clone(), offers],
        }
    }

    /// A price that maximises the dual.
    #[inline(always)]
    pub fn best_price<S: Simd>(&mut self, simd: S, outcomes: &[V]) -> V
    where
        V: Lanes<S>,
    {
        if let Some(prices) = self.listed {
            return self.best_listed(simd, outcomes, prices);
        }
        let (zero, prohibitive) = (V::splat(simd, 0.0), V::splat(simd, f64::MAX));
        let mut over = Plane { mean: zero, cost: self.load(simd, outcomes), price: zero };
        let mut within = Plane { mean: self.unmoved_mean(simd), cost: zero, price: prohibitive };
        let mut open = over.cost.simd_gt(self.budget) & self.floor.simd_eq(zero);
        let mut answer = self.floor;
        while open.any_true() {
            let crossing = (within.mean - over.mean) / (over.cost - within.cost);
            // Rounding must not carry the price outside the bracket, where the dual may be very steep.
            let price = crossing.max(over.price).min(within.price);
            let price = open.select(price, prohibitive);
            answer = open.select(price, answer);
            let Reply { charged, cost } = self.reply(simd, price);
            let new =
                cost.simd_lt(over.cost * (1.0 - ROUNDING)) & cost.simd_gt(within.cost * (1.0 + ROUNDING));
            open &= new;
            let plan = Plane { mean: charged - price * cost, cost, price };
            let dear = cost.simd_gt(self.budget);
            (over, within) = (choose(dear, plan, over), choose(dear, within, plan));
        }
        answer
    }

    /// The first of the rising `prices` at which the dual is largest.
    #[inline(always)]
    fn best_listed<S: Simd>(&mut self, simd: S, outcomes: &[V], prices: &[f64]) -> V
    where
        V: Lanes<S>,
    {
        self.load(simd, outcomes);
        let (mut answer, mut highest) = (self.floor, V::splat(simd, f64::NEG_INFINITY));
        let mut open = self.floor.simd_eq(0.0);
        for &price in prices {
            let price = V::splat(simd, price);
            let Reply { charged, cost } = self.reply(simd, price);
            let dual = charged - price * self.budget;
            answer = (open & dual.simd_gt(highest)).select(price, answer);
            highest = highest.max(dual);
            // Once the best reply is within budget, the dual only falls.
            open &= cost.simd_gt(self.budget);
            if open.all_false() {
                break;
            }
        }
        answer
    }

    /// Takes new outcomes, and returns the cost of sending everything to the lowest.
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, outcomes: &[V]) -> V
    where
        V: Lanes<S>,
    {
        let mut lowest = Reply { charged: outcomes[0], cost: V::splat(simd, self.gather_costs[0]) };
        for (&outcome, &cost) in outcomes.iter().zip(&self.gather_costs).skip(1) {
            lowest = better(lowest, outcome, V::splat(simd, cost));
        }
        for (excess, &outcome) in self.excess.iter_mut().zip(outcomes) {
            *excess = outcome - lowest.charged;
        }
        lowest.cost
    }

    /// The mean excess after free moves alone.
    #[inline(always)]
    fn unmoved_mean<S: Simd>(&self, simd: S) -> V
    where
        V: Lanes<S>,
    {
        let mut mean = V::splat(simd, 0.0);
        for (source, &mass) in self.law.iter().enumerate() {
            let mut best = self.excess[source];
            for &(_, target) in self.transport.routes(source).iter().take_while(|route| route.0 == 0.0) {
                best = best.min(self.excess[target]);
            }
            mean += best * mass;
        }
        mean
    }

    /// The adversary's best reply when moves are charged at `price`.
    #[inline(always)]
    fn reply<S: Simd>(&mut self, simd: S, price: V) -> Reply<V>
    where
        V: Lanes<S>,
    {
        let zero = V::splat(simd, 0.0);
        let (mut charged, mut cost) = (zero, zero);
        if let Some(chain) = self.transport.chain() {
            // Costs add up along the chain, so one sweep each way finds every source's best offer.
            // A study is 1.5 times as fast for it with 9 shock values, and 1.8 times with 15.
            let [from_left, from_right] = &mut self.offers;
            let size = chain.len();
            let (from_left, from_right) = (&mut from_left[..size], &mut from_right[..size]);
            let none = Reply { charged: V::splat(simd, f64::INFINITY), cost: zero };
            let (mut left, mut right, mut right_gap) = (none, none, 0.0);
            for (at, &(gap, value)) in chain.iter().enumerate() {
                let stay = Reply { charged: self.excess[value], cost: zero };
                left = better(stay, left.charged + price * gap, left.cost + gap);
                from_left[at] = left;
                let (gap, value) = chain[size - 1 - at];
                let stay = Reply { charged: self.excess[value], cost: zero };
                right = better(stay, right.charged + price * right_gap, right.cost + right_gap);
                (from_right[size - 1 - at], right_gap) = (right, gap);
            }
            for ((&left, right), &(_, value)) in from_left.iter().zip(from_right).zip(chain) {
                let best = better(left, right.charged, right.cost);
                charged += best.charged * self.law[value];
                cost += best.cost * self.law[value];
            }
        } else {
            for (source, &mass) in self.law.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
                let mut best = Reply { charged: self.excess[source], cost: zero };
                for routes in self.transport.routes(source).chunks(8) {
                    // No excess is negative, so dearer routes cannot win.
                    if (price * routes[0].0).simd_ge(best.charged).all_true() {
                        break;
                    }
                    for &(cost, target) in routes {
                        best = better(best, self.excess[target] + price * cost, V::splat(simd, cost));
                    }
                }
                charged += best.charged * mass;
                cost += best.cost * mass;
            }
        }
        Reply { charged, cost }
    }
}

/// The offer held, unless the new one is lower.
#[inline(always)]
fn better<S: Simd, V: Lanes<S>>(held: Reply<V>, charged: V, cost: V) -> Reply<V> {
    Reply { charged: held.charged.min(charged), cost: charged.simd_lt(held.charged).select(cost, held.cost) }
}

#[inline(always)]
fn choose<S: Simd, V: Lanes<S>>(mask: V::Mask, yes: Plane<V>, no: Plane<V>) -> Plane<V> {
    Plane {
        mean: mask.select(yes.mean, no.mean),
        cost: mask.select(yes.cost, no.cost),
        price: mask.select(yes.price, no.price),
    }
}
