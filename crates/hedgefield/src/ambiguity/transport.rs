//! What it costs to move probability between shock values.
//!
//! Costs are `(distance / scale)^order`, so the shock's units do not matter. The scale is the longest
//! distance, which lets all radii share one table of costs. Where that would strain the range of a
//! double, as at a large order, it is the radius. A *price* is a multiplier in these units.

/// Moves cheaper than `1 / EXTREME` budgets are free, and dearer ones than `EXTREME` cost that. Either
/// changes a worst mean by under 1e-60 of the outcomes' spread, and no product overflows.
const EXTREME: f64 = 1e60;

/// Costs and budgets in this range are never that far apart.
const MODERATE: std::ops::Range<f64> = 1e-29..1e29;

/// The cost of every move, and the budget.
#[derive(Clone, Debug)]
pub(crate) struct Transport {
    size: usize,
    costs: Vec<f64>,
    /// 1 / cost, and the largest double for a free move.
    reciprocals: Vec<f64>,
    /// For each source, every target with its cost, cheapest first.
    routes: Vec<(f64, usize)>,
    chain: Option<Vec<(f64, usize)>>,
    budget: f64,
    /// The multiplier that a price of 1 stands for.
    unit: f64,
}

impl Transport {
    pub fn new(values: &[Vec<f64>], radius: f64, order: f64) -> Self {
        let distance =
            |from: &[f64], to: &[f64]| from.iter().zip(to).fold(0.0, |sum: f64, (a, b)| sum.hypot(a - b));
        let distances: Vec<f64> =
            values.iter().flat_map(|from| values.iter().map(|to| distance(from, to))).collect();
        let line = (values[0].len() == 1).then(|| values.concat());
        Self::over(&distances, line, radius, order)
    }

    /// Every move costs the same, so the cost is the total variation.
    pub fn discrete(size: usize, radius: f64) -> Self {
        let distances: Vec<f64> = (0..size * size).map(|at| f64::from(at / size != at % size)).collect();
        Self::over(&distances, None, radius, 1.0)
    }

    /// `line` has the values, if they are plain numbers.
    fn over(distances: &[f64], line: Option<Vec<f64>>, radius: f64, order: f64) -> Self {
        let size = distances.len().isqrt();
        let longest = distances.iter().copied().fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
        let is_moderate = |length: &f64| *length == 0.0 || MODERATE.contains(&(length / longest).powf(order));
        let moderate = is_moderate(&radius) && distances.iter().all(is_moderate);
        let scale = if moderate || radius == 0.0 { longest } else { radius };
        let budget = (radius / scale).powf(order);
        let cost = |&distance: &f64| match (distance / scale).powf(order) {
            cost if distance == 0.0 || cost < budget / EXTREME => 0.0,
            cost => cost.clamp(1.0 / EXTREME, EXTREME),
        };
        let costs: Vec<f64> = distances.iter().map(cost).collect();
        let mut routes: Vec<_> = costs.iter().copied().zip((0..size).cycle()).collect();
        routes.chunks_mut(size).for_each(|row| row.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let chain = line.filter(|_| moderate && order == 1.0).map(|line| {
            let mut sorted: Vec<usize> = (0..size).collect();
            sorted.sort_by(|&a, &b| line[a].total_cmp(&line[b]));
            (0..size)
                .map(|at| (costs[sorted[at.saturating_sub(1)] * size + sorted[at]], sorted[at]))
                .collect()
        });
        let unit = scale.powf(-order).clamp(f64::MIN_POSITIVE, f64::MAX);
        let reciprocals = costs.iter().map(|cost| cost.recip().min(f64::MAX)).collect();
        Self { size, costs, reciprocals, routes, chain, budget, unit }
    }

    /// Where costs add up along a line: the values in rising order, each with its cost from the one before.
    #[inline]
    pub fn chain(&self) -> Option<&[(f64, usize)]> {
        self.chain.as_deref()
    }

    /// Whether the two differ in their budgets alone.
    pub fn shares_costs(&self, other: &Self) -> bool {
        self.costs == other.costs && self.chain == other.chain
    }

    /// Whether every move costs something.
    pub fn charges_every_move(&self) -> bool {
        self.costs.iter().filter(|cost| **cost == 0.0).count() == self.size
    }

    #[inline]
    pub fn budget(&self) -> f64 {
        self.budget
    }

    /// The cost of moving one unit of probability from `source` to each value.
    #[inline]
    pub fn costs(&self, source: usize) -> &[f64] {
        &self.costs[source * self.size..][..self.size]
    }

    /// The same costs with their targets, cheapest first.
    #[inline]
    pub fn routes(&self, source: usize) -> &[(f64, usize)] {
        &self.routes[source * self.size..][..self.size]
    }

    /// The most that a move from `source` gains per unit of cost; immense if a free move gains.
    #[inline]
    pub fn steepest(&self, source: usize, outcomes: &[f64]) -> f64 {
        let (reciprocals, here) = (&self.reciprocals[source * self.size..][..self.size], outcomes[source]);
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let ((fours, rest), (outcome_fours, outcome_rest)) =
            (reciprocals.as_chunks::<4>(), outcomes.as_chunks::<4>());
        let mut best = [0.0; 4];
        for (reciprocals, outcomes) in fours.iter().zip(outcome_fours) {
            best = [0, 1, 2, 3].map(|at| larger((here - outcomes[at]) * reciprocals[at], best[at]));
        }
        let rest = rest.iter().zip(outcome_rest).map(|(reciprocal, outcome)| (here - outcome) * reciprocal);
        rest.chain(best).fold(0.0, |best, slope| larger(slope, best))
    }

    pub fn price(&self, multiplier: f64) -> f64 {
        (multiplier / self.unit).min(f64::MAX)
    }

    #[inline]
    pub fn multiplier(&self, price: f64) -> f64 {
        price * self.unit
    }

    /// Whether none of `law` can move.
    pub fn is_stuck(&self, law: &[f64]) -> bool {
        let stuck = |source: usize| law[source] == 0.0 || self.routes(source)[1].0 > 0.0;
        self.size == 1 || (self.budget == 0.0 && (0..self.size).all(stuck))
    }

    /// The cheapest outcome from `source`, when moves are charged at `price`.
    pub fn transform(&self, source: usize, price: f64, outcomes: &[f64]) -> f64 {
        let offers = outcomes.iter().zip(self.costs(source)).map(|(outcome, cost)| outcome + price * cost);
        offers.fold(f64::INFINITY, f64::min)
    }

    /// The dual at `price`: a lower bound on the worst mean.
    pub fn dual(&self, price: f64, law: &[f64], outcomes: &[f64]) -> f64 {
        let terms =
            law.iter().enumerate().map(|(source, mass)| mass * self.transform(source, price, outcomes));
        terms.sum::<f64>() - price * self.budget
    }

    /// The largest dual among `prices`, and the first price that reaches it.
    pub fn best_of(&self, prices: &[f64], law: &[f64], outcomes: &[f64]) -> (f64, f64) {
        let duals = prices.iter().map(|&price| (self.dual(price, law, outcomes), price));
        duals.fold((f64::NEG_INFINITY, 0.0), |best, next| if next.0 > best.0 { next } else { best })
    }
}
