//! The backup of an ordinary MDP with a set around each row.
//!
//! The worst case takes far longer than a mean, so a state's last choice is solved first. Most other pairs are then
//! ruled out by their reward plus β times the highest value, or by their mean under the reference law.

use super::choose::{admit, top_two};
use super::linear::Block;
use super::scale::{larger, range};
use super::sweep::{Backup, Swept};
use crate::tabular::table::{MdpRows, Nature};

/// Pairs are read if their bound is within this share of the values' span of the best, so that a bound
/// seldom passes for a close rival.
const MARGIN: f64 = 1e-2;

pub(super) struct RobustBackup<'a> {
    table: MdpRows<'a>,
    values: &'a [f64],
    discount: f64,
    tie: f64,
    hold: bool,
    /// The least and the greatest discounted value.
    ends: (f64, f64),
}

impl<'a> RobustBackup<'a> {
    pub fn new(table: MdpRows<'a>, values: &'a [f64], discount: f64, tie: f64, hold: bool) -> Self {
        let (least, most) = range(values);
        Self { table, values, discount, tie, hold, ends: (discount * least, discount * most) }
    }

    /// No law of a pair's set gives more than this, which is found only as closely as it takes to get below `floor`.
    #[inline]
    fn bound(&self, pair: usize, floor: f64) -> f64 {
        let (rows, optimistic) = (self.table.rows, self.table.is_optimistic());
        let reward = match optimistic {
            true => self.table.listed(pair).fold(f64::NEG_INFINITY, |most, edge| larger(most, edge.reward)),
            false => rows.reward(pair, 0) + self.table.shift(pair),
        };
        if optimistic || reward + self.ends.1 < floor {
            return reward + self.ends.1;
        }
        reward + self.discount * rows.continuation(pair, 0, self.values)
    }

    pub fn back_up(&self, first: usize, backups: &mut [Backup], block: Option<&mut Block>) -> Swept {
        let Self { table, values, discount, tie, hold, .. } = *self;
        let (rows, margin) = (table.rows, tie + MARGIN * (self.ends.1 - self.ends.0));
        let (mut nature, mut law, mut offers) = (Nature::new(table), Vec::new(), Vec::new());
        let (mut swept, mut chain) = (Swept::default(), block.map(Block::rewrite));
        for (state, backup) in (first..).zip(backups) {
            let (pairs, is_open) = (rows.pairs(state), !hold && backup.gap <= tie);
            let held = match is_open && self.ends.0 == self.ends.1 {
                true => pairs.start + top_two(rows.rewards(pairs.clone())).0,
                false => rows.pair_of(state, backup.choice),
            };
            let (mut best, old) = (held, nature.back_up(held, discount, values));
            std::mem::swap(&mut law, &mut nature.law);
            let mut top = [old, f64::NEG_INFINITY];
            if is_open {
                offers.clear();
                for pair in pairs.clone() {
                    let mut offer = if pair == held { old } else { self.bound(pair, top[0] - margin) };
                    if pair != held {
                        if offer >= top[0] - margin {
                            offer = nature.back_up(pair, discount, values);
                        }
                        if offer > top[0] {
                            best = pair;
                            std::mem::swap(&mut law, &mut nature.law);
                        }
                        top = admit(top, offer);
                    }
                    offers.push(offer);
                }
                let tied = offers.iter().position(|&offer| offer >= top[0] - tie);
                backup.first_tied = rows.choice(tied.map_or(best, |place| pairs.start + place));
                swept.changed += usize::from(top[0] > old + tie || rows.choice(held) != backup.choice);
                (backup.gap, backup.choice) = (top[0] - top[1], rows.choice(best));
            } else if !hold {
                backup.first_tied = backup.choice;
            }
            backup.value = top[0];
            swept.residual = larger(swept.residual, (top[0] - values[state]).abs());
            swept.magnitude = larger(swept.magnitude, larger(top[0].abs(), values[state].abs()));
            if !table.own_rewards.is_empty() {
                let terms = table.listed(best).map(|edge| law[edge.place] * edge.reward.abs());
                swept.magnitude = terms.fold(swept.magnitude, larger);
            }
            if let Some(chain) = &mut chain {
                chain.add_law(rows.entries(best, 0).0, &law);
            }
        }
        swept
    }
}
