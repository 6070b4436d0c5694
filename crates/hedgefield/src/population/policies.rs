//! The policies that the planner chooses from: one action law for each state.
//!
//! A *choice* numbers the policies that differ at one population, from the lexicographically largest
//! down. What an empty state does can't matter, so it keeps its first law and is not counted.

use std::ops::Range;

use super::{Allowed, Batch, Model};
use crate::error::{Error, LAW_SLACK, Result};
use crate::grid::{compositions, next_composition};
use crate::options::GridOptions;

/// The most action laws in one state, and the most policies that differ at one population.
const MAX_POLICIES: f64 = 1e6;

/// With no action resolution given, the most policies at one population: on a grid that the user
/// fixed, and on one whose points compete with the policies for a budget.
const WORKABLE: [f64; 2] = [1400.0, 256.0];

#[derive(Clone, Debug)]
pub(crate) struct Policies {
    pub action_resolution: u64,
    actions: usize,
    /// For each state its laws, end to end.
    laws: Vec<Vec<f64>>,
    /// Whether empty states count too.
    redundant: bool,
}

impl Policies {
    pub fn new(model: &Model, grid: &GridOptions) -> Result<Self> {
        let actions = model.actions.count();
        let occupied = grid.resolution.map_or(usize::MAX, |resolution| resolution as usize);
        let fullest = |resolution| {
            let mut counts: Vec<f64> =
                model.allowed.iter().map(|a| law_count(a, actions, resolution)).collect();
            counts.sort_by(|a, b| b.total_cmp(a));
            counts.iter().take(occupied).product::<f64>()
        };
        let workable = WORKABLE[usize::from(grid.resolution.is_none())];
        let finest = || (2..=10).rev().find(|&resolution| fullest(resolution) <= workable).unwrap_or(1);
        let action_resolution = grid.action_resolution.unwrap_or_else(finest);
        let most = fullest(action_resolution);
        if most > MAX_POLICIES {
            let points = grid.resolution.map_or(String::new(), |resolution| {
                format!(", on a grid of {:.0} points", compositions(resolution, model.states.count()))
            });
            return Err(too_many(most, &points));
        }
        let laws = model.allowed.iter().map(|allowed| laws(allowed, actions, action_resolution)).collect();
        Ok(Self { action_resolution, actions, laws, redundant: false })
    }

    /// The same policies, with those that differ only in empty states counted apart, as Algorithm 1 does.
    pub fn with_redundant(&self) -> Self {
        Self { redundant: true, ..self.clone() }
    }

    pub fn laws(&self) -> &[Vec<f64>] {
        &self.laws
    }

    /// The number of laws in each state.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.laws.iter().map(|laws| laws.len() / self.actions)
    }

    pub fn is_redundant(&self) -> bool {
        self.redundant
    }

    /// The number of policies where no state is empty.
    pub fn total(&self) -> f64 {
        self.counts().map(|count| count as f64).product()
    }

    /// The number of choices at a population.
    #[inline]
    pub fn count_at(&self, shares: &[f64]) -> usize {
        shares.iter().enumerate().map(|(state, &share)| self.radix(state, share)).product()
    }

    #[inline]
    fn radix(&self, state: usize, share: f64) -> usize {
        let length = self.laws[state].len();
        if length > self.actions && (share > 0.0 || self.redundant) { length / self.actions } else { 1 }
    }

    /// A choice at a population, as the chance of each action in each state.
    pub fn policy(&self, shares: &[f64], choice: u32) -> Vec<f64> {
        let mut policy = vec![0.0; shares.len() * self.actions];
        let mut rest = choice as usize;
        for (state, law) in policy.chunks_mut(self.actions).enumerate().rev() {
            let radix = self.radix(state, shares[state]);
            law.copy_from_slice(&self.laws[state][rest % radix * self.actions..][..self.actions]);
            rest /= radix;
        }
        policy
    }

    /// The choice at a population that agrees with a choice among [`Self::with_redundant`].
    pub fn plain_choice(&self, shares: &[f64], redundant: u32) -> u32 {
        let (mut rest, mut choice, mut period) = (redundant as usize, 0, 1);
        for (state, &share) in shares.iter().enumerate().rev() {
            let (count, radix) = (self.laws[state].len() / self.actions, self.radix(state, share));
            choice += rest % count % radix * period;
            (rest, period) = (rest / count, period * radix);
        }
        choice as u32
    }

    /// The choice at a population that gives each state the law with its number in `laws`.
    pub fn choice_of(&self, shares: &[f64], laws: &[usize]) -> u32 {
        let digits = shares.iter().zip(laws).enumerate();
        digits.fold(0, |choice, (state, (&share, law))| {
            let radix = self.radix(state, share);
            if radix > 1 { choice * radix + law } else { choice }
        }) as u32
    }

    /// The policy that gives each state the law with its number in `laws`.
    pub fn constant(&self, laws: &[usize]) -> Vec<f64> {
        self.laws
            .iter()
            .zip(laws)
            .flat_map(|(all, law)| &all[law * self.actions..][..self.actions])
            .copied()
            .collect()
    }

    /// Refuses populations with too many choices. Off a coarse grid, more states can be occupied than on it.
    pub fn check_counts(&self, populations: &[f64]) -> Result<()> {
        if self.total() <= MAX_POLICIES {
            return Ok(());
        }
        let count = |shares: &[f64]| -> f64 {
            shares.iter().enumerate().map(|(state, &share)| self.radix(state, share) as f64).product()
        };
        match populations.chunks(self.laws.len()).map(count).fold(0.0, f64::max) {
            most if most > MAX_POLICIES => Err(too_many(most, ", off the grid")),
            _ => Ok(()),
        }
    }

    /// Fills a batch with some choices at each of some populations, which lie end to end.
    pub fn fill(&self, populations: &[f64], choices: &[Range<u32>], batch: &mut Batch) {
        let states = self.laws.len();
        batch.resize(choices.iter().map(Range::len).sum());
        for (state, laws) in self.laws.iter().enumerate() {
            let mut column = batch.share_mut(state);
            for (shares, choices) in populations.chunks_exact(states).zip(choices) {
                let (cases, rest) = column.split_at_mut(choices.len());
                cases.fill(shares[state]);
                column = rest;
            }
            for (action, &chance) in laws[..self.actions].iter().enumerate() {
                batch.policy_mut(state, action).fill(chance);
            }
        }
        let mut first_case = 0;
        for (shares, choices) in populations.chunks_exact(states).zip(choices) {
            let mut period = 1;
            for (state, laws) in self.laws.iter().enumerate().rev() {
                let radix = self.radix(state, shares[state]);
                if radix == 1 {
                    continue;
                }
                let first = choices.start as usize;
                let (first_held, first_law) = (first % period, first / period % radix);
                for action in 0..self.actions {
                    let (mut held, mut law) = (first_held, first_law);
                    for chance in &mut batch.policy_mut(state, action)[first_case..][..choices.len()] {
                        *chance = laws[law * self.actions + action];
                        held += 1;
                        if held == period {
                            (held, law) = (0, if law + 1 == radix { 0 } else { law + 1 });
                        }
                    }
                }
                period *= radix;
            }
            first_case += choices.len();
        }
    }
}

fn too_many(count: f64, place: &str) -> Error {
    let problem = format!("{count:.3e} policies differ at one population{place}; the limit is a million");
    let mend = "lower grid.action_resolution, or restrict the actions under [policy]";
    Error::invalid("grid.action_resolution", problem, mend)
}

/// The number of laws that [`laws`] would list, without listing many more than the limit.
fn law_count(allowed: &Allowed, actions: usize, resolution: u64) -> f64 {
    match allowed {
        Allowed::Any => compositions(resolution, actions),
        Allowed::Actions(listed) => compositions(resolution, listed.len()),
        Allowed::Levels(levels) => match levels.iter().map(|(_, shares)| shares.len() as f64).product() {
            all if all > MAX_POLICIES => all,
            _ => level_laws(levels, actions).len() as f64,
        },
    }
}

/// A state's laws, lexicographically largest first.
fn laws(allowed: &Allowed, actions: usize, resolution: u64) -> Vec<f64> {
    let mut laws = match allowed {
        Allowed::Any => mixes(&(0..actions).collect::<Vec<_>>(), actions, resolution),
        Allowed::Actions(listed) => mixes(listed, actions, resolution),
        Allowed::Levels(levels) => level_laws(levels, actions),
    };
    // The first share is computed, so its rounding must not decide the order.
    let key = |law: &Vec<f64>| law.iter().map(|share| (share * 1e14).round() as u64).collect::<Vec<_>>();
    laws.sort_by_cached_key(|law| std::cmp::Reverse(key(law)));
    laws.dedup();
    laws.concat()
}

fn mixes(listed: &[usize], actions: usize, resolution: u64) -> Vec<Vec<f64>> {
    let mut counts = vec![0; listed.len()];
    counts[listed.len() - 1] = resolution;
    let mut laws = Vec::new();
    loop {
        let mut law = vec![0.0; actions];
        listed
            .iter()
            .zip(&counts)
            .for_each(|(&action, &count)| law[action] = count as f64 / resolution as f64);
        laws.push(law);
        if !next_composition(&mut counts) {
            return laws;
        }
    }
}

fn level_laws(levels: &[(usize, Vec<f64>)], actions: usize) -> Vec<Vec<f64>> {
    let mut laws = vec![vec![0.0; actions]];
    for (action, shares) in levels {
        let with = |law: &Vec<f64>, share| [&law[..*action], &[share], &law[action + 1..]].concat();
        laws = laws.iter().flat_map(|law| shares.iter().map(move |&share| with(law, share))).collect();
        laws.retain(|law| law.iter().sum::<f64>() <= 1.0 + LAW_SLACK);
    }
    for law in &mut laws {
        match law.iter().sum::<f64>() {
            sum if sum < 1.0 - 1e-12 => law[0] = 1.0 - sum,
            sum => law.iter_mut().for_each(|share| *share /= sum),
        }
    }
    laws
}
