//! The nominal backup: that of a stored table with one shock value, where the adversary has nothing to choose.
//!
//! The time goes in reading the table, so little of it is read. The chosen pairs are kept side by side. And no
//! pair is worth more than its reward plus β times the highest value, which rules out most of the others.
//!
//! The general backup gives the same values. With this one a Garnet MDP solves about 1.5 times faster at
//! 100,000 states, and 1.7 times at 10,000.

use std::hint::select_unpredictable;

use super::choose::{admit, top_two};
use super::linear::Block;
use super::scale::{larger, range};
use super::sweep::{Backup, Swept};
use crate::tabular::table::{Rows, mean_over};

/// Pairs are read if their bound is within this share of the values' span of the best, so that a bound
/// seldom passes for a close rival.
const MARGIN: f64 = 1e-2;

/// So many states are improved together, and their rows stay in the cache meanwhile.
const GROUP: usize = 256;

/// A copy of the chosen pairs of one block of states, kept from sweep to sweep.
#[derive(Clone, Default)]
pub(super) struct PolicyRows {
    slots: Vec<Slot>,
    successors: Vec<u32>,
    weights: Vec<f64>,
    /// Whether the block's part of the chain is that of these pairs.
    chained: bool,
}

/// Each state has room for its longest row.
#[derive(Clone, Copy)]
struct Slot {
    start: usize,
    length: u32,
    choice: u32,
    reward: f64,
}

impl PolicyRows {
    fn new(rows: &Rows, first: usize, count: usize) -> Self {
        let mut end = 0;
        let slot = |state| {
            let longest = rows.pairs(state).map(|pair| rows.entry_range(pair, 0).len()).max().unwrap_or(0);
            end += longest;
            Slot { start: end - longest, length: 0, choice: u32::MAX, reward: 0.0 }
        };
        let slots = (first..first + count).map(slot).collect();
        Self { slots, successors: vec![0; end], weights: vec![0.0; end], chained: false }
    }

    #[inline]
    fn hold(&mut self, place: usize, rows: &Rows, pair: usize) {
        let (slot, (successors, weights)) = (&mut self.slots[place], rows.entries(pair, 0));
        *slot = Slot {
            length: weights.len() as u32,
            choice: rows.choice(pair),
            reward: rows.reward(pair, 0),
            ..*slot
        };
        self.successors[slot.start..][..weights.len()].copy_from_slice(successors);
        self.weights[slot.start..][..weights.len()].copy_from_slice(weights);
        self.chained = false;
    }

    #[inline]
    fn entries(&self, slot: &Slot) -> (&[u32], &[f64]) {
        let range = slot.start..slot.start + slot.length as usize;
        (&self.successors[range.clone()], &self.weights[range])
    }
}

pub(super) struct NominalBackup<'a> {
    rows: &'a Rows,
    values: &'a [f64],
    discount: f64,
    tie: f64,
    hold: bool,
    /// The least and the greatest discounted value.
    ends: (f64, f64),
}

/// A pair of the state at some place in the block.
#[derive(Clone, Copy, Default)]
struct Rival {
    place: usize,
    pair: usize,
    value: f64,
}

impl<'a> NominalBackup<'a> {
    pub fn new(rows: &'a Rows, values: &'a [f64], discount: f64, tie: f64, hold: bool) -> Self {
        let (least, most) = range(values);
        Self { rows, values, discount, tie, hold, ends: (discount * least, discount * most) }
    }

    /// Whether all values are the same, as at the start, so that successors don't matter.
    fn is_level(&self) -> bool {
        self.ends.0 == self.ends.1
    }

    pub fn back_up(
        &self,
        first: usize,
        backups: &mut [Backup],
        held: &mut PolicyRows,
        block: Option<&mut Block>,
    ) -> Swept {
        let Self { rows, tie, hold, .. } = *self;
        if held.slots.is_empty() {
            *held = PolicyRows::new(rows, first, backups.len());
        }
        let (mut swept, mut rivals, mut open) = (Swept::default(), Vec::new(), [0; GROUP]);
        for start in (0..backups.len()).step_by(GROUP) {
            let mut count = 0;
            for (place, backup) in backups.iter_mut().enumerate().skip(start).take(GROUP) {
                let is_open = !hold & (backup.gap <= tie);
                backup.first_tied = if hold { backup.first_tied } else { backup.choice };
                open[count] = place;
                count += usize::from(is_open);
                if self.is_level() && is_open {
                    continue;
                } else if held.slots[place].choice != backup.choice {
                    held.hold(place, rows, rows.pair_of(first + place, backup.choice));
                }
                let slot = &held.slots[place];
                backup.value = slot.reward + self.discount * mean_over(held.entries(slot), self.values);
            }
            swept.changed += match self.is_level() {
                true => self.by_reward(first, &open[..count], backups, held),
                false => self.improve(first, &open[..count], backups, held, &mut rivals),
            };
        }
        for (backup, old) in backups.iter().zip(&self.values[first..]) {
            swept.residual = larger(swept.residual, (backup.value - old).abs());
            swept.magnitude = larger(swept.magnitude, larger(backup.value.abs(), old.abs()));
        }
        if let Some(block) = block.filter(|_| !held.chained) {
            let mut chain = block.reserved(held.weights.len()).rewrite();
            held.slots.iter().for_each(|slot| chain.add_row(held.entries(slot)));
            held.chained = true;
        }
        swept
    }

    /// Gives the `open` states the pairs with the highest rewards, and counts them.
    fn by_reward(
        &self,
        first: usize,
        open: &[usize],
        backups: &mut [Backup],
        held: &mut PolicyRows,
    ) -> usize {
        let rows = self.rows;
        let choose = |&place: &usize| {
            let pairs = rows.pairs(first + place);
            let (best, top) = top_two(rows.rewards(pairs.clone()));
            let best = pairs.start + best;
            let (gap, tied) = (top[0] - top[1], |&pair: &usize| rows.reward(pair, 0) >= top[0] - self.tie);
            let first_tied = if gap > self.tie { None } else { (pairs.start..best).find(tied) };
            let [choice, first_tied] = [best, first_tied.unwrap_or(best)].map(|pair| rows.choice(pair));
            backups[place] = Backup { value: top[0] + self.ends.1, gap, choice, first_tied };
            best
        };
        let chosen: Vec<usize> = open.iter().map(choose).collect();
        open.iter().zip(chosen).for_each(|(&place, pair)| held.hold(place, rows, pair));
        open.len()
    }

    /// Gives the `open` states their best pairs, and counts those that clearly gain.
    ///
    /// Each stage is a loop over all of them with few branches, so that the waits for memory overlap.
    fn improve(
        &self,
        first: usize,
        open: &[usize],
        backups: &mut [Backup],
        held: &mut PolicyRows,
        rivals: &mut Vec<Rival>,
    ) -> usize {
        let (rows, tie) = (self.rows, self.tie);
        let margin = tie + MARGIN * (self.ends.1 - self.ends.0);
        let most = open.iter().map(|&place| rows.pairs(first + place).len()).sum();
        rivals.resize(rivals.len().max(most), Rival::default());
        let (mut count, mut old) = (0, Vec::with_capacity(open.len()));
        // Until the end, `gap` holds the second best value, and `choice` counts the state's pairs.
        for &place in open {
            let (backup, pairs) = (&mut backups[place], rows.pairs(first + place));
            let (own, floor) = (rows.pair_of(first + place, backup.choice), backup.value - margin);
            let mut second = f64::NEG_INFINITY;
            for pair in pairs.clone() {
                let bound = rows.reward(pair, 0) + self.ends.1;
                let ruled_out = select_unpredictable(bound < floor, bound, f64::NEG_INFINITY);
                second = if ruled_out > second { ruled_out } else { second };
                (rivals[count].place, rivals[count].pair) = (place, pair);
                count += usize::from((bound >= floor) & (pair != own));
            }
            (backup.gap, backup.choice) = (second, (own - pairs.start) as u32);
            old.push(Rival { place, pair: own, value: backup.value });
        }
        let rivals = &mut rivals[..count];
        for rival in &mut *rivals {
            rival.value =
                rows.reward(rival.pair, 0) + self.discount * rows.continuation(rival.pair, 0, self.values);
        }
        for &Rival { place, pair, value } in &*rivals {
            let (backup, number) = (&mut backups[place], (pair - rows.pairs(first + place).start) as u32);
            let wins = (value > backup.value) | ((value == backup.value) & (number < backup.choice));
            backup.choice = select_unpredictable(wins, number, backup.choice);
            [backup.value, backup.gap] = admit([backup.value, backup.gap], value);
        }
        let mut changed = 0;
        for &Rival { place, pair, value } in &old {
            let backup = &mut backups[place];
            let best = rows.pairs(first + place).start + backup.choice as usize;
            if best != pair {
                held.hold(place, rows, best);
                changed += usize::from(value < backup.value - tie);
            }
            let choice = rows.choice(best);
            *backup = Backup { gap: backup.value - backup.gap, choice, first_tied: choice, ..*backup };
        }
        for rival in rivals.iter().chain(&old) {
            let backup = &mut backups[rival.place];
            if backup.gap <= tie && rival.value >= backup.value - tie {
                backup.first_tied = backup.first_tied.min(rows.choice(rival.pair));
            }
        }
        changed
    }
}
