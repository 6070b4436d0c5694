//! A law fitted to one window, and its distance from another window.

use super::quantise::{nearest, quantise, transport_cost};
use super::{CalibrateOptions, power, sorted};

/// The most steps towards a stationary law. It takes some tens for each observation in the window.
const MOST_STEPS: usize = 100_000;

/// Shock values in increasing order, and their weights.
pub(super) struct Fitted {
    pub values: Vec<f64>,
    pub law: Vec<f64>,
    /// For a persistent shock, the law that follows each value.
    pub rows: Option<Vec<Vec<f64>>>,
}

impl Fitted {
    pub fn new(window: &[f64], options: &CalibrateOptions) -> Self {
        Self::on(quantise(&sorted(window), options.points, options.order), window, options.persistent)
    }

    /// Each observation counts for the value nearest to it.
    pub fn on(values: Vec<f64>, window: &[f64], persistent: bool) -> Self {
        let cell = |&observation: &f64| nearest(&values, observation);
        let mut counts = vec![0.0; values.len()];
        window.iter().for_each(|observation| counts[cell(observation)] += 1.0);
        let law = shares(counts);
        let rows = persistent.then(|| {
            // Every row starts from one observation spread by the plain law, so a rare value is no trap.
            let mut counts = vec![law.clone(); values.len()];
            window.windows(2).for_each(|pair| counts[cell(&pair[0])][cell(&pair[1])] += 1.0);
            counts.into_iter().map(shares).collect()
        });
        Self { values, law, rows }
    }

    /// The mean value. With a law for each previous value, it is that of their stationary law.
    pub fn mean(&self) -> f64 {
        let mut law = self.law.clone();
        // Every row has weight wherever the plain law has, so the steps converge.
        for rows in self.rows.iter().cycle().take(MOST_STEPS) {
            let weight = |to: usize| law.iter().zip(rows).map(|(weight, row)| weight * row[to]).sum();
            let next = shares((0..law.len()).map(weight).collect());
            let settled = law.iter().zip(&next).all(|(old, new)| (old - new).abs() < 1e-14);
            law = next;
            if settled {
                break;
            }
        }
        law.iter().zip(&self.values).map(|(weight, value)| weight * value).sum()
    }

    /// The distance from the plain law to a sample's.
    pub fn distance(&self, sample: &[f64], order: f64) -> f64 {
        power(transport_cost(&self.values, &self.law, &sorted(sample), order), order.recip())
    }

    /// The distance to what follows the first entry of `path`. Each row of a persistent law is set against
    /// what follows its own value, and counts as often as that value occurs.
    pub fn miss(&self, path: &[f64], order: f64) -> f64 {
        let Some(rows) = &self.rows else { return self.distance(&path[1..], order) };
        let mut followers =
            Vec::from_iter(rows.iter().map(|_| Vec::with_capacity(2 * path.len() / rows.len())));
        path.windows(2).for_each(|pair| followers[nearest(&self.values, pair[0])].push(pair[1]));
        let costs = rows.iter().zip(&followers).map(|(row, followers)| {
            followers.len() as f64 * transport_cost(&self.values, row, &sorted(followers), order)
        });
        power(costs.sum::<f64>() / (path.len() - 1) as f64, order.recip())
    }

    /// Adds a value of weight 0. Its row is that of its neighbour.
    pub fn reach(&mut self, value: f64) {
        let Err(place) = self.values.binary_search_by(|held| held.total_cmp(&value)) else { return };
        if let Some(rows) = &mut self.rows {
            rows.insert(place, rows[nearest(&self.values, value)].clone());
            rows.iter_mut().for_each(|row| row.insert(place, 0.0));
        }
        self.values.insert(place, value);
        self.law.insert(place, 0.0);
    }

    /// Rounds the weights to six decimals, keeping each law's sum at 1.
    pub fn round_weights(&mut self) {
        for law in self.rows.iter_mut().flatten().chain([&mut self.law]) {
            let (mut sum, mut given) = (0.0, 0.0);
            for weight in law {
                sum += *weight * 1e6;
                (*weight, given) = ((f64::round(sum) - given) / 1e6, f64::round(sum));
            }
        }
    }
}

fn shares(counts: Vec<f64>) -> Vec<f64> {
    let total: f64 = counts.iter().sum();
    counts.into_iter().map(|count| count / total).collect()
}
