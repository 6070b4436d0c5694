//! Maximises the worst case's dual in every lane, by cutting planes.
//!
//! A *plan* sends each source wholly to one target. Its line `mean + λ (cost - budget)` lies above the
//! dual, and touches it at the prices where that plan is the adversary's best reply. The search keeps
//! one plan over budget and one within it, and asks for the best reply where their lines cross. When
//! that is no new plan, the crossing is the exact maximum.

use fearless_simd::{Select, Simd, SimdMask};

use crate::ambiguity::{Ball, Transport};
use crate::runtime::lanes::Lanes;

/// Two plans whose costs differ by less than this part are the same plan.
const ROUNDING: f64 = 1e-12;

/// A search for balls that differ in their budgets alone.
pub(super) struct CuttingPlanes<'a, V> {
    transport: &'a Transport,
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
    /// Whether some move between two values costs nothing.
    has_free_moves: bool,
    /// The values in rising order, if their costs add up along a line.
    chain: Vec<Link<V>>,
    /// Each value's place on the chain.
    places: Vec<usize>,
    /// Whether, in some lane, the outcomes ever rise along the chain, and whether they ever fall.
    rises: bool,
    falls: bool,
}

/// A value on a chain.
#[derive(Clone, Copy)]
struct Link<V> {
    value: usize,
    mass: f64,
    /// The cost of the move to the value before.
    gap: f64,
    excess: V,
    /// Its best offer at the latest price.
    best: Reply<V>,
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
        let (best, chain) = (Reply { charged: floor, cost: floor }, transport.chain().unwrap_or_default());
        let mut places = Vec::from_iter(0..chain.len());
        places.sort_by_key(|&place| chain[place].1);
        let link = |&(gap, value): &(f64, usize)| Link { value, mass: law[value], gap, excess: floor, best };
        Self {
            transport,
            listed,
            law,
            budget: V::from_fn(simd, |lane| budget_of(lane).unwrap_or(0.0)),
            floor,
            gather_costs: (0..law.len()).map(gather).collect(),
            excess: vec![floor; law.len()],
            has_free_moves: !transport.charges_every_move(),
            chain: chain.iter().map(link).collect(),
            places,
            rises: true,
            falls: true,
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
        loop {
            let crossing = (within.mean - over.mean) / (over.cost - within.cost);
            // Rounding must not carry the price outside the bracket, where the dual may be very steep.
            let price = crossing.max(over.price).min(within.price);
            answer = open.select(price, answer);
            // A chain's last reply gives the targets. Elsewhere a prohibitive price cuts the search for routes short.
            let price = if self.chain.is_empty() { open.select(price, prohibitive) } else { answer };
            let Reply { charged, cost } = self.reply(simd, price);
            let new =
                cost.simd_lt(over.cost * (1.0 - ROUNDING)) & cost.simd_gt(within.cost * (1.0 + ROUNDING));
            open &= new;
            if open.all_false() {
                return answer;
            }
            let plan = Plane { mean: charged - price * cost, cost, price };
            let dear = cost.simd_gt(self.budget);
            (over, within) = (choose(dear, plan, over), choose(dear, within, plan));
        }
    }

    /// The cheapest of the `outcomes` from `source`, when moves are charged at their best `price`.
    #[inline(always)]
    pub fn cheapest<S: Simd>(&self, source: usize, outcomes: &[V], price: V) -> V
    where
        V: Lanes<S>,
    {
        let mut cheapest = outcomes[source];
        if let (Some(&place), None) = (self.places.get(source), self.listed) {
            return cheapest - (self.chain[place].excess - self.chain[place].best.charged);
        }
        for (&outcome, &cost) in outcomes.iter().zip(self.transport.costs(source)) {
            cheapest = cheapest.min(outcome + price * cost);
        }
        cheapest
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
        for (&outcome, &cost) in outcomes[1..].iter().zip(&self.gather_costs[1..]) {
            lowest = better(lowest, outcome, V::splat(simd, cost));
        }
        for (excess, &outcome) in self.excess.iter_mut().zip(outcomes) {
            *excess = outcome - lowest.charged;
        }
        if let Some(first) = self.chain.first() {
            let mut before = self.excess[first.value];
            let (mut rises, mut falls) = (before.simd_lt(before), before.simd_lt(before));
            for link in &mut self.chain {
                link.excess = self.excess[link.value];
                rises |= link.excess.simd_gt(before);
                falls |= link.excess.simd_lt(before);
                before = link.excess;
            }
            (self.rises, self.falls) = (rises.any_true(), falls.any_true());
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
        for (source, (&mass, &excess)) in self.law.iter().zip(&self.excess).enumerate() {
            let mut best = excess;
            if self.has_free_moves {
                for &(_, target) in self.transport.routes(source).iter().take_while(|route| route.0 == 0.0) {
                    best = best.min(self.excess[target]);
                }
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
        match (self.chain.is_empty(), self.rises, self.falls) {
            (true, ..) => self.reply_by_routes(simd, price),
            (_, false, _) => self.reply_on_chain::<S, false, true>(simd, price),
            (_, true, false) => self.reply_on_chain::<S, true, false>(simd, price),
            (_, true, true) => self.reply_on_chain::<S, true, true>(simd, price),
        }
    }

    /// Costs add up along the chain, so one sweep each way finds every source's best offer. Outcomes are often
    /// monotone in the shock. One of the sweeps would then change nothing, and is left out.
    #[inline(always)]
    fn reply_on_chain<S: Simd, const LEFT: bool, const RIGHT: bool>(&mut self, simd: S, price: V) -> Reply<V>
    where
        V: Lanes<S>,
    {
        let zero = V::splat(simd, 0.0);
        let none = Reply { charged: V::splat(simd, f64::INFINITY), cost: zero };
        let (mut left, mut right, mut mean) = (none, none, Reply { charged: zero, cost: zero });
        if LEFT {
            for Link { gap, excess, best, .. } in &mut self.chain {
                let stay = Reply { charged: *excess, cost: zero };
                left = better(stay, left.charged + price * *gap, left.cost + *gap);
                *best = left;
            }
        }
        for Link { mass, gap, excess, best, .. } in self.chain.iter_mut().rev() {
            let mut own = *best;
            if RIGHT {
                let onward = better(Reply { charged: *excess, cost: zero }, right.charged, right.cost);
                own = if LEFT { better(own, right.charged, right.cost) } else { onward };
                right = Reply { charged: onward.charged + price * *gap, cost: onward.cost + *gap };
                best.charged = own.charged;
            }
            mean.charged = own.charged.times_plus(*mass, mean.charged);
            mean.cost = own.cost.times_plus(*mass, mean.cost);
        }
        mean
    }

    #[inline(always)]
    fn reply_by_routes<S: Simd>(&self, simd: S, price: V) -> Reply<V>
    where
        V: Lanes<S>,
    {
        let zero = V::splat(simd, 0.0);
        let (mut charged, mut cost) = (zero, zero);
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
