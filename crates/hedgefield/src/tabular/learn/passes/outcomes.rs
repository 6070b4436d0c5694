//! A pair's outcome under each shock value: its reward plus the discounted value of where it leads.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::runtime::lanes::Number;
use crate::tabular::table::Rows;

/// The table, and a copy that can be read without a mispredicted branch if it has at most three shock values.
pub(super) struct Outcomes<'a> {
    pub rows: Cow<'a, Rows>,
    pub discount: f64,
    /// For each pair, its rewards and first successors.
    heads: Vec<Triple>,
    /// For each pair, `depth` layers of discounted weights and successors, padded with weight 0.
    layers: Vec<Triple>,
    /// 0 if every shock value has one successor.
    pub depth: usize,
    /// Whether no pair's reward depends on the shock.
    pub has_sure_rewards: bool,
    padded: OnceLock<Padded>,
}

/// A copy for any number of shock values. Each has as many entries, so that no loop's end is mispredicted.
struct Padded {
    width: usize,
    /// Discounted, and 0 in the padding.
    weights: Vec<f64>,
    successors: Vec<u32>,
}

/// A number and a successor for each of the shock values [`three_of`].
#[derive(Clone, Copy)]
struct Triple {
    numbers: [f64; 3],
    successors: [u32; 3],
}

/// The first, the middle and the last of so many shock values.
pub(super) fn three_of(shocks: usize) -> [usize; 3] {
    [0, shocks / 2, shocks - 1]
}

impl<'a> Outcomes<'a> {
    /// The copy is made only `for_hinges`.
    pub fn new(rows: Cow<'a, Rows>, discount: f64, for_hinges: bool) -> Self {
        let shocks = three_of(rows.shocks());
        let pairs = 0..if for_hinges { rows.pair_count() } else { 0 };
        let weights = pairs.clone().flat_map(|pair| shocks.map(|shock| rows.entries(pair, shock).1));
        let depth = weights.filter(|weights| *weights != [1.0]).map(<[f64]>::len).max().unwrap_or(0);
        let layer = |pair, at: usize| Triple {
            numbers: shocks.map(|shock| rows.entries(pair, shock).1.get(at).map_or(0.0, |w| discount * w)),
            successors: shocks.map(|shock| rows.entries(pair, shock).0.get(at).copied().unwrap_or(0)),
        };
        let head = |pair| Triple { numbers: shocks.map(|shock| rows.reward(pair, shock)), ..layer(pair, 0) };
        let layers = (0..pairs.len() * depth).map(|at| layer(at / depth, at % depth)).collect();
        let heads = Vec::from_iter(pairs.map(head));
        let has_sure_rewards = heads.iter().all(|Triple { numbers, .. }| *numbers == [numbers[0]; 3]);
        Self { heads, rows, discount, layers, depth, has_sure_rewards, padded: OnceLock::new() }
    }

    /// The outcome under one shock value.
    #[inline(always)]
    pub fn read<T: Number>(&self, pair: usize, shock: usize, values: &[T]) -> T {
        let (successors, weights) = self.rows.entries(pair, shock);
        let mut sum = values[0].filled(self.rows.reward(pair, shock));
        for (&successor, &weight) in successors.iter().zip(weights) {
            sum = values[successor as usize].times_plus(self.discount * weight, sum);
        }
        sum
    }

    fn pad(&self) -> Padded {
        let rows = &*self.rows;
        let all = (0..rows.pair_count() * rows.shocks())
            .map(|row| rows.entries(row / rows.shocks(), row % rows.shocks()));
        let width = all.clone().map(|(successors, _)| successors.len()).max().unwrap_or(1);
        let entries = all.flat_map(|(successors, weights)| {
            (0..width).map(move |at| match weights.get(at) {
                Some(weight) => (self.discount * weight, successors[at]),
                None => (0.0, successors[0]),
            })
        });
        let (weights, successors) = entries.unzip();
        Padded { width, weights, successors }
    }

    /// Hands `put` each of `places` with its shock value's outcome, which is that of [`Self::read`].
    #[inline(always)]
    pub fn read_all<T: Number, P>(
        &self,
        pair: usize,
        values: &[T],
        places: &mut [P],
        put: impl Fn(&mut P, T),
    ) {
        let (padded, rewards) = (self.padded.get_or_init(|| self.pad()), self.rows.rewards(pair..pair + 1));
        // The compiler unrolls the loop for each of the usual widths.
        match padded.width {
            1 => padded.read(1, pair, rewards, values, places, put),
            2 => padded.read(2, pair, rewards, values, places, put),
            3 => padded.read(3, pair, rewards, values, places, put),
            4 => padded.read(4, pair, rewards, values, places, put),
            width => padded.read(width, pair, rewards, values, places, put),
        }
    }

    /// The copy of so many pairs.
    #[inline(always)]
    pub fn triples(&self, pairs: usize) -> Triples<'_> {
        Triples {
            heads: &self.heads[..pairs],
            layers: &self.layers,
            depth: self.depth,
            discount: self.discount,
        }
    }
}

impl Padded {
    #[inline(always)]
    fn read<T: Number, P>(
        &self,
        width: usize,
        pair: usize,
        rewards: &[f64],
        values: &[T],
        places: &mut [P],
        put: impl Fn(&mut P, T),
    ) {
        let own = pair * rewards.len() * width..(pair + 1) * rewards.len() * width;
        let entries =
            self.successors[own.clone()].chunks_exact(width).zip(self.weights[own].chunks_exact(width));
        for ((place, &reward), (successors, weights)) in places.iter_mut().zip(rewards).zip(entries) {
            let mut sum = values[0].filled(reward);
            for (&successor, &weight) in successors.iter().zip(weights) {
                sum = values[successor as usize].times_plus(weight, sum);
            }
            put(place, sum);
        }
    }
}

/// The copy as slices, which a loop keeps in registers.
#[derive(Clone, Copy)]
pub(super) struct Triples<'a> {
    heads: &'a [Triple],
    layers: &'a [Triple],
    depth: usize,
    discount: f64,
}

/// How a copy is read: with one successor for each shock value and one reward for all, or a reward for each; or in layers.
pub(super) const SURE: u8 = 0;
pub(super) const SINGLE: u8 = 1;
pub(super) const LAYERED: u8 = 2;

impl Triples<'_> {
    /// A pair's target, which `of` makes from the outcomes under the shock values [`three_of`].
    #[inline(always)]
    pub fn target<T: Number, const FORM: u8>(self, pair: usize, values: &[T], of: impl Fn([T; 3]) -> T) -> T {
        let Triple { numbers: rewards, successors: [a, b, c] } = &self.heads[pair];
        if FORM != LAYERED {
            let (a, b, c) = (values[*a as usize], values[*b as usize], values[*c as usize]);
            if FORM == SURE {
                // A target shifts and scales with its outcomes.
                return of([a, b, c]).times_plus(self.discount, a.filled(rewards[0]));
            }
            return of([
                a.times_plus(self.discount, a.filled(rewards[0])),
                b.times_plus(self.discount, b.filled(rewards[1])),
                c.times_plus(self.discount, c.filled(rewards[2])),
            ]);
        }
        let like = values[0];
        let mut sums = [like.filled(rewards[0]), like.filled(rewards[1]), like.filled(rewards[2])];
        for Triple { numbers: weights, successors } in &self.layers[pair * self.depth..][..self.depth] {
            for shock in 0..3 {
                sums[shock] = values[successors[shock] as usize].times_plus(weights[shock], sums[shock]);
            }
        }
        of(sums)
    }
}
