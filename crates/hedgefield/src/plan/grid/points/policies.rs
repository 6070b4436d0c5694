//! The policies that the planner chooses from: one action law for each state, and one level for each lever.
//!
//! A *choice* numbers the policies that differ at one population, from the lexicographically largest
//! down. What an empty state does can't matter, so it keeps its first law and is not counted. The levers
//! are its last digits.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::levers::{LeverLevels, even_levels, level_count};
use super::{compositions, next_composition};
use crate::error::{Error, ErrorKind, LAW_SLACK, Result};
use crate::options::GridOptions;
use crate::population::{Allowed, Batch, Model};
use crate::runtime::lanes::LANES;
use crate::runtime::memory::check_memory;

/// The most action laws in one state, and the most policies that differ at one population.
const MAX_POLICIES: f64 = 1e6;

/// With no action resolution given, the most policies at one population of a grid that the user fixed.
const WORKABLE_FIXED: f64 = 1400.0;

/// Likewise on a grid whose points compete with the policies for a budget.
const WORKABLE_FITTED: f64 = 256.0;

/// The most policies at one population that advice may lead to: a fitted grid then still has 10,000 points.
const ADVISABLE: f64 = 1e4;

#[derive(Clone, Debug)]
pub(crate) struct Policies {
    pub action_resolution: u64,
    /// Whether the user gave that resolution.
    pub is_chosen_by_user: bool,
    pub levers: LeverLevels,
    actions: usize,
    /// The number of entries in a situation.
    situation_len: usize,
    /// For each state its laws, end to end.
    laws: Vec<Vec<f64>>,
    /// The same with each action's chances together.
    by_action: Vec<Vec<f64>>,
    /// The number of laws in each state.
    counts: Vec<u32>,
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
            counts.into_iter().take(occupied).chain(LeverLevels::counts(model, resolution)).product::<f64>()
        };
        let workable = if grid.resolution.is_some() { WORKABLE_FIXED } else { WORKABLE_FITTED };
        let finest = || (2..=10).rev().find(|&resolution| fullest(resolution) <= workable).unwrap_or(1);
        let action_resolution = grid.action_resolution.unwrap_or_else(finest);
        let most = fullest(action_resolution);
        if most > MAX_POLICIES {
            let points = grid.resolution.map_or(String::new(), |resolution| {
                format!(", on a grid of {:.0} points", compositions(resolution, model.states.count()))
            });
            return Err(too_many(most, &points));
        }
        let (levers, situation_len) = (LeverLevels::new(model, action_resolution), model.situation_len());
        // A thread steps all of a population's policies at once, and keeps where each shock value takes them.
        let each = model.states.count() * (8 * actions + 20 * model.shock.count() * levers.corners());
        let bytes = most * each as f64 * rayon::current_num_threads() as f64;
        check_memory("grid.action_resolution", bytes, "lower it, or restrict the actions under [policy]")?;
        let laws: Vec<Vec<f64>> =
            model.allowed.iter().map(|allowed| laws(allowed, actions, action_resolution)).collect();
        let counts = laws.iter().map(|laws| (laws.len() / actions) as u32).collect();
        let transposed = |laws: &Vec<f64>| {
            (0..actions).flat_map(|action| laws[action..].iter().step_by(actions)).copied().collect()
        };
        let by_action = laws.iter().map(transposed).collect();
        let is_chosen_by_user = grid.action_resolution.is_some();
        Ok(Self {
            action_resolution,
            is_chosen_by_user,
            levers,
            actions,
            situation_len,
            laws,
            by_action,
            counts,
            redundant: false,
        })
    }

    /// The action resolutions above this one that are worth advising.
    pub fn finer_resolutions(&self, model: &Model) -> Range<u64> {
        let total = |resolution| {
            let laws = model.allowed.iter().map(move |own| law_count(own, self.actions, resolution));
            laws.chain(LeverLevels::counts(model, resolution))
        };
        let first = self.action_resolution + 1;
        let workable = (first..=ADVISABLE as u64).take_while(|&own| total(own).product::<f64>() <= ADVISABLE);
        first..first + workable.count() as u64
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
        self.counts.iter().map(|&count| count as usize)
    }

    pub fn is_redundant(&self) -> bool {
        self.redundant
    }

    /// The number of policies where no state is empty.
    pub fn total(&self) -> f64 {
        self.counts().map(|count| count as f64).product::<f64>() * self.levers.settings
    }

    /// The number of choices in a situation.
    #[inline]
    pub fn count_at(&self, situation: &[f64]) -> usize {
        self.radices(situation).product::<usize>() * self.levers.settings as usize
    }

    #[inline]
    fn radices(&self, situation: &[f64]) -> impl Iterator<Item = usize> {
        situation[..self.laws.len()].iter().enumerate().map(|(state, &share)| self.radix(state, share))
    }

    #[inline]
    fn radix(&self, state: usize, share: f64) -> usize {
        if (share > 0.0) | self.redundant { self.counts[state] as usize } else { 1 }
    }

    /// The choice in a situation that agrees with a choice among [`Self::with_redundant`].
    pub fn plain_choice(&self, situation: &[f64], redundant: u32) -> u32 {
        let mut period = self.levers.settings as usize;
        let (mut rest, mut choice) = (redundant as usize / period, redundant as usize % period);
        for (state, &share) in situation[..self.laws.len()].iter().enumerate().rev() {
            let (count, radix) = (self.counts[state] as usize, self.radix(state, share));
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

    /// Each state's first law, and then each lever's start or else its first level.
    pub fn default_decision(&self, model: &Model) -> Vec<f64> {
        let levers = model.structure().lever_entries().zip(&self.levers.levels);
        let levers = levers.map(|(lever, levels)| lever.start.unwrap_or(levels[0]));
        self.laws.iter().flat_map(|laws| &laws[..self.actions]).copied().chain(levers).collect()
    }

    /// Refuses populations with too many choices. Off a coarse grid, more states can be occupied than on it.
    pub fn check_counts(&self, populations: &[f64]) -> Result<()> {
        if self.total() <= MAX_POLICIES {
            return Ok(());
        }
        let count =
            |situation| self.radices(situation).fold(self.levers.settings, |all, own| all * own as f64);
        match populations.chunks(self.situation_len).map(count).fold(0.0, f64::max) {
            most if most > MAX_POLICIES => Err(too_many(most, ", off the grid")),
            _ => Ok(()),
        }
    }

    /// Fills a batch with one choice, all or none in each of some situations, which lie end to end.
    pub fn fill(&self, populations: &[f64], choices: &[Range<u32>], batch: &mut Batch) {
        batch.resize(choices.iter().map(Range::len).sum());
        // For each population, what the later states have left of a single choice, or else their number of choices.
        let mut later: Vec<u32> =
            choices.iter().map(|some| if some.len() == 1 { some.start } else { 1 }).collect();
        dispatch!(Level::new(), _ => {
            self.fill_rest(populations, choices, &mut later, batch);
            for state in (0..self.laws.len()).rev() {
                self.fill_state(state, populations, choices, &mut later, batch);
            }
        });
    }

    /// Fills in the stocks, the previous levers and the levers.
    #[inline(always)]
    fn fill_rest(&self, situations: &[f64], choices: &[Range<u32>], later: &mut [u32], batch: &mut Batch) {
        for entry in self.laws.len()..self.situation_len {
            let mut first = 0;
            for (situation, choices) in situations.chunks_exact(self.situation_len).zip(choices) {
                spill(&mut batch.situation_mut(entry)[first..], choices.len(), situation[entry]);
                first += choices.len();
            }
        }
        for (entry, levels) in self.levers.levels.iter().enumerate().rev() {
            let (column, mut first) = (batch.decision_mut(self.laws.len() * self.actions + entry), 0);
            for (choices, later) in choices.iter().zip(&mut *later) {
                match choices.len() {
                    0 => {}
                    1 => column[first] = levels[next_digit(later, levels.len())],
                    count => {
                        cycle(&mut column[first..], count, levels, *later as usize);
                        *later *= levels.len() as u32;
                    }
                }
                first += choices.len();
            }
        }
    }

    #[inline(always)]
    fn fill_state(
        &self,
        state: usize,
        populations: &[f64],
        choices: &[Range<u32>],
        later: &mut [u32],
        batch: &mut Batch,
    ) {
        let (width, cases, laws) = (self.situation_len, batch.len(), self.counts[state] as usize);
        let (shares, chances) = batch.state_mut(state);
        if laws == 1 {
            (0..self.actions)
                .for_each(|action| chances[action * cases..][..cases].fill(self.laws[state][action]));
        }
        let mut first = 0;
        for (place, (choices, later)) in choices.iter().zip(later).enumerate() {
            let (share, count) = (populations[place * width + state], choices.len());
            spill(&mut shares[first..], count, share);
            if laws > 1 && count > 0 {
                let (radix, all) = (self.radix(state, share), &self.by_action[state]);
                if count == 1 {
                    let law = next_digit(later, radix);
                    (0..self.actions)
                        .for_each(|action| chances[action * cases + first] = all[action * laws + law]);
                } else {
                    for action in 0..self.actions {
                        let column = &mut chances[action * cases + first..(action + 1) * cases];
                        cycle(column, count, &all[action * laws..][..radix], *later as usize);
                    }
                    *later *= radix as u32;
                }
            }
            first += count;
        }
    }
}

/// Takes the last digit off a number.
#[inline(always)]
fn next_digit(number: &mut u32, radix: usize) -> usize {
    if radix == 1 {
        return 0;
    }
    let digit = *number % radix as u32;
    *number /= radix as u32;
    digit as usize
}

/// Sets the first `count` entries, and perhaps a few more, since whole vectors are quicker.
#[inline(always)]
fn spill(column: &mut [f64], count: usize, value: f64) {
    for done in (0..count).step_by(LANES) {
        match column[done..].first_chunk_mut() {
            Some(group) => *group = [value; LANES],
            None => column[done..].fill(value),
        }
    }
}

/// Sets the first `count` entries to `values` over and over, each held for `period` entries.
#[inline(always)]
fn cycle(column: &mut [f64], count: usize, values: &[f64], period: usize) {
    if period == 1 {
        column[..values.len()].copy_from_slice(values);
    } else {
        values
            .iter()
            .enumerate()
            .for_each(|(place, &value)| spill(&mut column[place * period..], period, value));
    }
    let mut done = values.len() * period;
    while done < count {
        column.copy_within(..done.min(count - done), done);
        done *= 2;
    }
}

fn too_many(count: f64, place: &str) -> Error {
    let problem = format!("{count:.3e} policies differ at one population{place}; the limit is a million");
    let hint = "lower grid.action_resolution, or restrict the actions under [policy]";
    Error::invalid("grid.action_resolution", problem, hint).of_kind(ErrorKind::GridTooLarge)
}

/// The number of laws that [`laws`] would list, without listing many more than the limit.
fn law_count(allowed: &Allowed, actions: usize, resolution: u64) -> f64 {
    match allowed {
        Allowed::Any => compositions(resolution, actions),
        Allowed::Actions(listed) => compositions(resolution, listed.len()),
        Allowed::Levels(_) | Allowed::Ranges(_) => {
            match allowed.domains().iter().flatten().map(|(_, own)| level_count(own, resolution)).product() {
                all if all > MAX_POLICIES => all,
                _ => level_laws(allowed, actions, resolution).len() as f64,
            }
        }
    }
}

/// A state's laws, lexicographically largest first.
fn laws(allowed: &Allowed, actions: usize, resolution: u64) -> Vec<f64> {
    let mut laws = match allowed {
        Allowed::Any => mixes(&(0..actions).collect::<Vec<_>>(), actions, resolution),
        Allowed::Actions(listed) => mixes(listed, actions, resolution),
        Allowed::Levels(_) | Allowed::Ranges(_) => level_laws(allowed, actions, resolution),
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

fn level_laws(allowed: &Allowed, actions: usize, resolution: u64) -> Vec<Vec<f64>> {
    let mut laws = vec![vec![0.0; actions]];
    for (action, domain) in allowed.domains().iter().flatten() {
        let shares = even_levels(domain, resolution);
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
