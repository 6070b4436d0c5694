//! What it costs to move probability between shock values.
//!
//! Costs are `(distance / radius)^order`, so the budget is 1 whatever the shock's units and however
//! large the order. A *price* is a multiplier in these units.

/// Moves cheaper than `1 / EXTREME` are free, and dearer ones than `EXTREME` cost that. Either changes
/// a worst mean by under 1e-60 of the outcomes' spread, and no product overflows.
const EXTREME: f64 = 1e60;

/// The cost of every move, and the budget.
#[derive(Clone, Debug)]
pub(crate) struct Transport {
    size: usize,
    costs: Vec<f64>,
    /// For each source, every target with its cost, cheapest first.
    routes: Vec<(f64, usize)>,
    budget: f64,
    /// The multiplier that a price of 1 stands for.
    unit: f64,
}

impl Transport {
    pub fn new(values: &[Vec<f64>], radius: f64, order: f64) -> Self {
        let size = values.len();
        let (scale, budget) = if radius > 0.0 { (radius, 1.0) } else { (1.0, 0.0) };
        let cost = |from: &[f64], to: &[f64]| {
            let distance = from.iter().zip(to).fold(0.0, |sum: f64, (a, b)| sum.hypot(a - b));
            match (distance / scale).powf(order) {
                cost if distance == 0.0 || cost < budget / EXTREME => 0.0,
                cost => cost.clamp(1.0 / EXTREME, EXTREME),
            }
        };
        let costs: Vec<f64> = values.iter().flat_map(|from| values.iter().map(|to| cost(from, to))).collect();
        let mut routes: Vec<_> = costs.iter().copied().zip((0..size).cycle()).collect();
        routes.chunks_mut(size).for_each(|row| row.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Self { size, costs, routes, budget, unit: scale.powf(-order).clamp(f64::MIN_POSITIVE, f64::MAX) }
    }

    pub fn budget(&self) -> f64 {
        self.budget
    }

    /// The cost of moving one unit of probability from `source` to each value.
    pub fn costs(&self, source: usize) -> &[f64] {
        &self.costs[source * self.size..][..self.size]
    }

    /// The same costs with their targets, cheapest first.
    pub fn routes(&self, source: usize) -> &[(f64, usize)] {
        &self.routes[source * self.size..][..self.size]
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
