//! A sweep over a stored table with one shock value, where the adversary has nothing to choose.
//!
//! The time goes in reading the table, so little of it is read. The chosen pairs are kept side by side. And no
//! pair is worth more than its reward plus β times the highest value, which rules out most of the others.

use std::hint::select_unpredictable;

use super::choose::{admit, top_two};
use super::linear::Block;
use super::scale::{larger, range};
use super::sweep::{Decision, Summary, Task};
use crate::tabular::table::{Rows, mean_over};

/// Pairs are read if their bound is within this share of the values' spread of the best, so that a bound
/// seldom passes for a close rival.
const MARGIN: f64 = 1e-2;

/// So many states are improved together, and their rows stay in the cache meanwhile.
const GROUP: usize = 256;

/// A copy of the chosen pairs of one block of states, kept from sweep to sweep.
#[derive(Default)]
pub(super) struct Held {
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

impl Held {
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

pub(super) struct Plain<'a> {
    rows: &'a Rows,
    values: &'a [f64],
    discount: f64,
    task: Task,
    /// The least and the greatest discounted value.
    ends: (f64, f64),
}

/// A pair of the state at some place in the block.
#[derive(Clone, Copy, Default)]
struct Offer {
    place: usize,
    pair: usize,
    value: f64,
}

impl<'a> Plain<'a> {
    pub fn new(rows: &'a Rows, values: &'a [f64], discount: f64, task: Task) -> Self {
        let (least, most) = range(values);
        Self { rows, values, discount, task, ends: (discount * least, discount * most) }
    }

    /// Whether all values are the same, as at the start, so that successors don't matter.
    fn is_level(&self) -> bool {
        self.ends.0 == self.ends.1
    }

    pub fn sweep_block(
        &self,
        first: usize,
        decisions: &mut [Decision],
        held: &mut Held,
        block: Option<&mut Block>,
    ) -> Summary {
        let (rows, Task { tie, hold }) = (self.rows, self.task);
        if held.slots.is_empty() {
            *held = Held::new(rows, first, decisions.len());
        }
        let (mut summary, mut rivals, mut open) = (Summary::default(), Vec::new(), [0; GROUP]);
        for start in (0..decisions.len()).step_by(GROUP) {
            let mut count = 0;
            for (place, decision) in decisions.iter_mut().enumerate().skip(start).take(GROUP) {
                let is_open = !hold & (decision.lead <= tie);
                decision.first_tied = if hold { decision.first_tied } else { decision.choice };
                open[count] = place;
                count += usize::from(is_open);
                if self.is_level() && is_open {
                    continue;
                } else if held.slots[place].choice != decision.choice {
                    held.hold(place, rows, rows.pair_of(first + place, decision.choice));
                }
                let slot = &held.slots[place];
                decision.value = slot.reward + self.discount * mean_over(held.entries(slot), self.values);
            }
            summary.changed += match self.is_level() {
                true => self.by_reward(first, &open[..count], decisions, held),
                false => self.improve(first, &open[..count], decisions, held, &mut rivals),
            };
        }
        for (decision, old) in decisions.iter().zip(&self.values[first..]) {
            summary.residual = larger(summary.residual, (decision.value - old).abs());
            summary.magnitude = larger(summary.magnitude, larger(decision.value.abs(), old.abs()));
        }
        if let Some(block) = block.filter(|_| !held.chained) {
            let mut chain = block.reserved(held.weights.len()).rewrite();
            held.slots.iter().for_each(|slot| chain.add_row(held.entries(slot)));
            held.chained = true;
        }
        summary
    }

    /// Gives the `open` states the pairs with the highest rewards, and counts them.
    fn by_reward(&self, first: usize, open: &[usize], decisions: &mut [Decision], held: &mut Held) -> usize {
        let rows = self.rows;
        let choose = |&place: &usize| {
            let pairs = rows.pairs(first + place);
            let (best, top) = top_two(rows.rewards(pairs.clone()));
            let best = pairs.start + best;
            let (lead, tied) =
                (top[0] - top[1], |&pair: &usize| rows.reward(pair, 0) >= top[0] - self.task.tie);
            let first_tied = if lead > self.task.tie { None } else { (pairs.start..best).find(tied) };
            let [choice, first_tied] = [best, first_tied.unwrap_or(best)].map(|pair| rows.choice(pair));
            decisions[place] = Decision { value: top[0] + self.ends.1, lead, choice, first_tied };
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
        decisions: &mut [Decision],
        held: &mut Held,
        rivals: &mut Vec<Offer>,
    ) -> usize {
        let (rows, tie) = (self.rows, self.task.tie);
        let margin = tie + MARGIN * (self.ends.1 - self.ends.0);
        let most = open.iter().map(|&place| rows.pairs(first + place).len()).sum();
        rivals.resize(rivals.len().max(most), Offer::default());
        let (mut count, mut old) = (0, Vec::with_capacity(open.len()));
        // Until the end, `lead` holds the second best value, and `choice` counts the state's pairs.
        for &place in open {
            let (decision, pairs) = (&mut decisions[place], rows.pairs(first + place));
            let (own, floor) = (rows.pair_of(first + place, decision.choice), decision.value - margin);
            let mut second = f64::NEG_INFINITY;
            for pair in pairs.clone() {
                let bound = rows.reward(pair, 0) + self.ends.1;
                let ruled_out = select_unpredictable(bound < floor, bound, f64::NEG_INFINITY);
                second = if ruled_out > second { ruled_out } else { second };
                (rivals[count].place, rivals[count].pair) = (place, pair);
                count += usize::from((bound >= floor) & (pair != own));
            }
            (decision.lead, decision.choice) = (second, (own - pairs.start) as u32);
            old.push(Offer { place, pair: own, value: decision.value });
        }
        let rivals = &mut rivals[..count];
        for rival in &mut *rivals {
            rival.value =
                rows.reward(rival.pair, 0) + self.discount * rows.onward(rival.pair, 0, self.values);
        }
        for &Offer { place, pair, value } in &*rivals {
            let (decision, number) = (&mut decisions[place], (pair - rows.pairs(first + place).start) as u32);
            let wins = (value > decision.value) | ((value == decision.value) & (number < decision.choice));
            decision.choice = select_unpredictable(wins, number, decision.choice);
            [decision.value, decision.lead] = admit([decision.value, decision.lead], value);
        }
        let mut changed = 0;
        for &Offer { place, pair, value } in &old {
            let decision = &mut decisions[place];
            let best = rows.pairs(first + place).start + decision.choice as usize;
            if best != pair {
                held.hold(place, rows, best);
                changed += usize::from(value < decision.value - tie);
            }
            let choice = rows.choice(best);
            *decision =
                Decision { lead: decision.value - decision.lead, choice, first_tied: choice, ..*decision };
        }
        for offer in rivals.iter().chain(&old) {
            let decision = &mut decisions[offer.place];
            if decision.lead <= tie && offer.value >= decision.value - tie {
                decision.first_tied = decision.first_tied.min(rows.choice(offer.pair));
            }
        }
        changed
    }
}
