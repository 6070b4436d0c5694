//! A set of laws around each row of an ordinary MDP, over the row's listed successors.
//!
//! The sets of different pairs are independent (rectangular: Iyengar, 2005; Nilim and El Ghaoui, 2005), so each
//! backup needs only the least mean of one row's outcomes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Scratch, Transport, dot, entropy};
use crate::error::Result;
use crate::runtime::memory::check_memory;

/// So little probability is left over only by rounding. It must not count as a way from one state to another.
pub(crate) const SPECK: f64 = 1e-14;

/// Up to this length, finding the next extreme afresh is quicker than sorting.
const SHORT: usize = 16;

/// The kind of set that every row has.
#[derive(Clone, Debug)]
pub(crate) enum RowShape<'a> {
    TotalVariation,
    Kl,
    /// Each pair's costs and budget.
    Wasserstein(Vec<Arc<Transport>>),
    /// Each entry's least and greatest chance.
    Intervals(Cow<'a, [[f64; 2]]>),
}

/// The set of every pair.
#[derive(Clone, Debug)]
pub(crate) struct RowSets<'a> {
    pub shape: RowShape<'a>,
    /// One for all pairs, or one for each. A pair with 0 has its reference law alone, unless it has intervals.
    pub radii: Vec<f64>,
    /// What is added to each pair's reward. Empty if that is nothing.
    pub shifts: Vec<f64>,
    /// Whether the best law is taken, in place of the worst.
    pub optimistic: bool,
}

/// One pair's place in the table, and its reference law.
#[derive(Clone)]
pub(crate) struct Row<'a> {
    pub pair: usize,
    pub entries: Range<usize>,
    pub reference: &'a [f64],
}

/// Working space for [`RowSets::least`].
#[derive(Clone, Default)]
pub(crate) struct RowScratch {
    order: Vec<usize>,
    keys: Vec<f64>,
    greedy: Scratch,
}

impl RowShape<'_> {
    /// From each pair's radius and its successors' positions. Rows that differ only by a shift share their costs.
    pub fn wasserstein(rows: impl Iterator<Item = (f64, Vec<Vec<f64>>)>, order: f64) -> Result<Self> {
        let (mut known, mut bytes, mut checked) = (HashMap::<Vec<u64>, Arc<Transport>>::new(), 0.0, 1e8);
        let transports = rows.map(|(radius, mut positions)| {
            let origin = positions[0].clone();
            positions
                .iter_mut()
                .flatten()
                .zip(origin.iter().cycle())
                .for_each(|(own, origin)| *own -= origin);
            let key = Vec::from_iter(positions.iter().flatten().chain([&radius]).map(|x| x.to_bits()));
            if let Some(transport) = known.get(&key) {
                return Ok(transport.clone());
            }
            bytes += 300.0 + 32.0 * (positions.len() as f64).powi(2);
            if bytes > checked {
                check_memory("ambiguity.kind", bytes, "list fewer successors, or use total variation")?;
                checked = 1.5 * bytes;
            }
            Ok(known.entry(key).or_insert(Transport::new(&positions, radius, order).into()).clone())
        });
        transports.collect::<Result<_>>().map(Self::Wasserstein)
    }
}

impl RowSets<'_> {
    #[inline]
    fn radius(&self, pair: usize) -> f64 {
        if let [only] = self.radii[..] { only } else { self.radii[pair] }
    }

    /// The least mean of `outcomes` over a row's set. Its law is written to `law`.
    #[inline]
    pub fn least(&self, row: &Row, outcomes: &[f64], law: &mut [f64], scratch: &mut RowScratch) -> f64 {
        let (radius, reference) = (self.radius(row.pair), row.reference);
        match &self.shape {
            RowShape::Intervals(bounds) => {
                let bounds = &bounds[row.entries.clone()];
                law.iter_mut().zip(bounds).for_each(|(chance, [low, _])| *chance = *low);
                let mut spare = 1.0 - law.iter().sum::<f64>();
                scratch.rising(outcomes.iter().copied(), |entry| {
                    let more = (bounds[entry][1] - bounds[entry][0]).min(spare);
                    if spare > SPECK {
                        (law[entry], spare) = (law[entry] + more, spare - more);
                    }
                    spare > SPECK
                });
            }
            _ if radius == 0.0 || law.len() == 1 => law.copy_from_slice(reference),
            RowShape::TotalVariation => {
                law.copy_from_slice(reference);
                let (lowest, mut left) = (first_lowest(outcomes), radius);
                let key = |(&outcome, &mass): (&f64, &f64)| if mass > 0.0 { -outcome } else { f64::INFINITY };
                scratch.rising(outcomes.iter().zip(reference).map(key), |entry| {
                    if outcomes[entry] <= outcomes[lowest] {
                        return false;
                    }
                    let moved = if law[entry] <= left * (1.0 + SPECK) { law[entry] } else { left };
                    law[entry] -= moved;
                    law[lowest] += moved;
                    left -= moved;
                    left > SPECK * radius
                });
            }
            RowShape::Kl => return entropy::worst(reference, radius, outcomes, law).mean,
            RowShape::Wasserstein(transports) => {
                let transport = &transports[row.pair];
                scratch.greedy.spend(transport, transport.budget(), reference, outcomes, law);
                let specks = law.iter_mut().zip(reference).filter(|(own, mass)| **own < SPECK * **mass);
                specks.for_each(|(chance, _)| *chance = 0.0);
            }
        }
        dot(law, outcomes)
    }

    /// Whether some law of the set gives a chance to the entry at `place` in its row.
    #[inline]
    pub fn is_possible(&self, row: &Row, place: usize) -> bool {
        row.reference[place] > 0.0
            || match &self.shape {
                RowShape::Intervals(bounds) => bounds[row.entries.start + place][1] > 0.0,
                RowShape::Kl => false,
                RowShape::TotalVariation | RowShape::Wasserstein(_) => self.radius(row.pair) > 0.0,
            }
    }

    /// Whether every law of the set is known to.
    #[inline]
    pub fn is_sure(&self, row: &Row, place: usize) -> bool {
        let (mass, radius) = (row.reference[place], self.radius(row.pair) * (1.0 + 4.0 * SPECK));
        match &self.shape {
            _ if row.reference.len() == 1 => true,
            RowShape::Intervals(bounds) => bounds[row.entries.start + place][0] > 0.0,
            RowShape::TotalVariation => mass > radius,
            RowShape::Kl => -(-mass).ln_1p() > radius,
            RowShape::Wasserstein(_) if radius == 0.0 => mass > 0.0,
            RowShape::Wasserstein(transports) => {
                let transport = &transports[row.pair];
                mass * transport.routes(place)[1].0 > transport.budget() * (1.0 + 4.0 * SPECK)
            }
        }
    }

    /// The sets of some rows, in their order, without the shifts. `None` is a new row with one successor.
    pub fn select(&self, rows: &[Option<Row>]) -> RowSets<'static> {
        let shape = match &self.shape {
            RowShape::TotalVariation => RowShape::TotalVariation,
            RowShape::Kl => RowShape::Kl,
            RowShape::Wasserstein(all) => RowShape::Wasserstein(Vec::from_iter(
                rows.iter().map(|row| all[row.as_ref().map_or(0, |row| row.pair)].clone()),
            )),
            RowShape::Intervals(all) => RowShape::Intervals(
                (rows.iter())
                    .flat_map(|row| row.as_ref().map_or(&[[1.0; 2]][..], |row| &all[row.entries.clone()]))
                    .copied()
                    .collect(),
            ),
        };
        let radii = rows.iter().map(|row| row.as_ref().map_or(0.0, |row| self.radius(row.pair))).collect();
        RowSets { shape, radii, shifts: Vec::new(), optimistic: self.optimistic }
    }
}

impl RowScratch {
    /// Visits the places of `keys` from the lowest up, the first of equals first, while `visit` says to go on.
    #[inline(always)]
    fn rising(&mut self, keys: impl Iterator<Item = f64>, mut visit: impl FnMut(usize) -> bool) {
        self.keys.clear();
        self.keys.extend(keys);
        let Self { order, keys, .. } = self;
        if keys.len() <= SHORT {
            for _ in 0..keys.len() {
                let next = first_lowest(keys);
                if std::mem::replace(&mut keys[next], f64::INFINITY) == f64::INFINITY || !visit(next) {
                    return;
                }
            }
        } else {
            order.clear();
            order.extend((0..keys.len()).filter(|&place| keys[place] < f64::INFINITY));
            order.sort_unstable_by(|&a, &b| keys[a].total_cmp(&keys[b]).then(a.cmp(&b)));
            order.iter().all(|&place| visit(place));
        }
    }
}

#[inline(always)]
fn first_lowest(keys: &[f64]) -> usize {
    let keep = |(best, least): (usize, f64), (place, &key): (usize, &f64)| {
        (std::hint::select_unpredictable(key < least, place, best), if key < least { key } else { least })
    };
    keys.iter().enumerate().fold((0, f64::INFINITY), keep).0
}
