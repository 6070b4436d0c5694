//! Random transitions of an MDP.

use rand::{Rng, RngExt};

use super::Mdp;

pub(super) struct Draws<'a> {
    mdp: &'a Mdp,
    /// Each entry's weight, plus those before it in its pair.
    cumulative: Vec<f64>,
}

impl<'a> Draws<'a> {
    pub fn new(mdp: &'a Mdp) -> Self {
        let running = |pair| {
            mdp.rows.entries(pair, 0).1.iter().scan(0.0, |sum, weight| {
                *sum += weight;
                Some(*sum)
            })
        };
        Self { mdp, cumulative: (0..mdp.pairs()).flat_map(running).collect() }
    }

    /// A successor of a pair, and the reward that comes with it.
    #[inline]
    pub fn next(&self, pair: usize, random: &mut impl Rng) -> (usize, f64) {
        let (rows, draw) = (&self.mdp.rows, random.random::<f64>());
        let entries = rows.entry_range(pair, 0);
        let place = self.cumulative[entries.start..entries.end - 1].partition_point(|&sum| sum <= draw);
        (rows.entries(pair, 0).0[place] as usize, self.mdp.reward(pair, entries.start + place))
    }
}
