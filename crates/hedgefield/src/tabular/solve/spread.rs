//! Carries improvements backwards through a stored table with one shock value, the largest first.
//!
//! Policy iteration may change one more state in each round, as along a corridor with its prize at the far
//! end. Here each state in turn takes the value of its best pair, and its predecessors see that at once
//! (prioritised sweeping), so the news crosses the corridor in one pass, however the states are numbered.
//! Values that were a policy's only rise, and stay below the optimal ones.

use std::collections::BinaryHeap;

use crate::tabular::table::Rows;

#[derive(Clone, Copy, Default)]
struct Link {
    pair: usize,
    state: u32,
    weight: f32,
}

/// The pairs that lead to each state.
pub(super) struct Predecessors {
    starts: Vec<usize>,
    links: Vec<Link>,
}

impl Predecessors {
    pub fn of(rows: &Rows) -> Self {
        let mut starts = vec![0; rows.states() + 1];
        (0..rows.pair_count())
            .flat_map(|pair| rows.entries(pair, 0).0)
            .for_each(|&to| starts[to as usize] += 1);
        (1..starts.len()).for_each(|state| starts[state] += starts[state - 1]);
        let mut links = vec![Link::default(); rows.entry_count()];
        for state in 0..rows.states() {
            for pair in rows.pairs(state) {
                let (successors, weights) = rows.entries(pair, 0);
                for (&to, &weight) in successors.iter().zip(weights) {
                    starts[to as usize] -= 1;
                    // Rounded down, so that no rise is overstated.
                    links[starts[to as usize]] =
                        Link { pair, state: state as u32, weight: (weight as f32).next_down() };
                }
            }
        }
        Self { starts, links }
    }

    /// How far each value can rise. Rises up to `least` are passed over.
    pub fn rises(&self, rows: &Rows, values: &[f64], discount: f64, least: f64) -> Vec<f64> {
        let (mut offers, mut rises) = (Vec::with_capacity(rows.pair_count()), vec![0.0; values.len()]);
        // The bits of positive floats are in their order.
        let mut waiting = BinaryHeap::new();
        for (state, value) in values.iter().enumerate() {
            let offer = |pair| rows.reward(pair, 0) + discount * rows.onward(pair, 0, values) - value;
            offers.extend(rows.pairs(state).map(offer));
            let best = offers[rows.pairs(state)].iter().copied().fold(0.0, f64::max);
            if best > least {
                rises[state] = best;
                waiting.push((best.to_bits(), state));
            }
        }
        let mut done = vec![false; values.len()];
        while let Some((_, state)) = waiting.pop() {
            if std::mem::replace(&mut done[state], true) {
                continue;
            }
            let rise = discount * rises[state];
            for link in &self.links[self.starts[state]..self.starts[state + 1]] {
                let (from, offer) = (link.state as usize, &mut offers[link.pair]);
                *offer += f64::from(link.weight) * rise;
                if !done[from] && *offer > rises[from].max(least) {
                    rises[from] = *offer;
                    waiting.push((offer.to_bits(), from));
                }
            }
        }
        rises
    }
}
