//! Meeting limits by prices. Each limit has one, which comes off the logits of whatever uses it up, in proportion to
//! the use per head. It is the least price at which the limit holds, found by Newton's method, and its derivatives
//! follow from the implicit function theorem. Limits that overlap take turns until all hold.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::decoder::{Decoded, Decoder, columns, softmax, weighted_means};
use crate::control::{Enforcer, Gaps};
use crate::error::Result;
use crate::population::{Batch, Model};

/// A limit is met once its gap is within this share of its terms.
const EXACT: f64 = 1e-12;

/// At this price nothing is used at all.
const MAX_PRICE: f64 = 2e4;

/// A variable that uses a limit at all feels at least this share of its price.
const LEAST_PULL: f64 = 0.05;

/// Newton's first move is at most this, and each later one twice as much.
const FIRST_MOVE: f64 = 8.0;

/// The most steps for one price, and the most turns for overlapping limits.
const MAX_STEPS: usize = 80;
const MAX_TURNS: usize = 12;

/// One limit on the variables: a model's, or that a state's shares sum to at most 1.
#[derive(Clone)]
pub(crate) struct Row {
    /// Its place among the model's limits.
    limit: Option<usize>,
    is_equality: bool,
    blocks: Vec<usize>,
    /// For each variable of those blocks, the share of the price that it feels.
    pulls: Vec<f64>,
    /// Likewise the places of its entry, and of its state's rest, among the limit's entries.
    places: Vec<(usize, Option<usize>)>,
}

/// A row in each of some cases: its gap is `constants` plus each fraction times its column of `slopes`.
#[derive(Clone, Default)]
pub(crate) struct Priced {
    constants: Vec<f64>,
    slopes: Vec<f64>,
    /// What a unit of price takes off each logit.
    pulls: Vec<f64>,
    prices: Vec<f64>,
}

impl Row {
    pub fn of_state(decoder: &Decoder, blocks: Range<usize>) -> Self {
        let widths = blocks.clone().map(|block| decoder.variables[decoder.blocks[block].start].width);
        Self {
            limit: None,
            is_equality: false,
            pulls: widths.map(|_| 1.0).collect(),
            blocks: blocks.collect(),
            places: Vec::new(),
        }
    }

    pub fn of_limits(decoder: &Decoder, model: &Model) -> Result<Vec<Self>> {
        let (gaps, states, mut batch) = (Gaps::new(model), model.states.count(), Batch::of(model));
        if gaps.list().is_empty() {
            return Ok(Vec::new());
        }
        // With everybody spread evenly, a slope times the number of states is the use per head.
        batch.resize(1);
        batch.set(0, &model.situation(&vec![(states as f64).recip(); states]), &decoder.least);
        let (slopes, mut block_of) = (gaps.slopes(&batch)?, vec![None; decoder.least.len()]);
        for (place, block) in decoder.blocks.iter().enumerate() {
            block_of[decoder.variables[block.start].entry] = Some(place);
        }
        let row = |(limit, own): (usize, &crate::population::Limit)| {
            let (entries, slopes) = (gaps.entries(limit), Vec::from_iter(slopes.of(limit, 0)));
            let blocks = Vec::from_iter(entries.iter().filter_map(|&entry| block_of[entry]));
            let place = |entry: usize| entries.partition_point(|&own| own < entry);
            let variables =
                blocks.iter().flat_map(|&block| &decoder.variables[decoder.blocks[block].clone()]);
            let places = Vec::from_iter(variables.map(|own| (place(own.entry), own.rest.map(place))));
            let uses = places.iter().map(|&(own, rest)| {
                rest.map_or(slopes[own], |rest| (slopes[own] - slopes[rest]) * states as f64).abs()
            });
            let most = uses.clone().fold(f64::MIN_POSITIVE, f64::max);
            let pulls = uses.map(|own| if own > 0.0 { (own / most).max(LEAST_PULL) } else { 1.0 }).collect();
            Self { limit: Some(limit), is_equality: own.is_equality, blocks, pulls, places }
        };
        let mut rows =
            Vec::from_iter(gaps.list().iter().enumerate().map(row).filter(|row| !row.blocks.is_empty()));
        rows.sort_by_key(|row| row.pulls.len());
        Ok(rows)
    }
}

impl Decoder {
    /// A row's blocks, each with the places of its variables in the row.
    #[inline(always)]
    fn parts<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (&'a Range<usize>, Range<usize>)> {
        row.blocks.iter().scan(0, |end, &block| {
            *end += self.blocks[block].len();
            Some((&self.blocks[block], *end - self.blocks[block].len()..*end))
        })
    }

    fn overlaps(&self) -> bool {
        let mut seen = vec![false; self.blocks.len()];
        self.rows.iter().flat_map(|row| &row.blocks).any(|&block| std::mem::replace(&mut seen[block], true))
    }

    /// Fills in the rows, for a batch that holds the least decision.
    pub fn find_slopes(&self, limits: &Enforcer, batch: &Batch, decoded: &mut Decoded) -> Result<()> {
        let cases = batch.len();
        let found =
            self.rows.iter().any(|row| row.limit.is_some()).then(|| limits.gaps.slopes(batch)).transpose()?;
        decoded.rows.resize(self.rows.len(), Priced::default());
        for (row, Priced { constants, slopes, pulls, prices }) in self.rows.iter().zip(&mut decoded.rows) {
            [&mut *constants, slopes, pulls, prices].into_iter().for_each(Vec::clear);
            prices.resize(cases, 0.0);
            for (place, variable) in
                self.parts(row).flat_map(|(block, _)| &self.variables[block.clone()]).enumerate()
            {
                let Some((limit, found)) = row.limit.zip(found.as_ref()) else {
                    constants.resize(cases, -variable.rest.map_or(0.0, |rest| self.least[rest]));
                    slopes.resize(slopes.len() + cases, variable.width);
                    continue;
                };
                let own = found.column(limit, row.places[place].0).iter();
                match row.places[place].1 {
                    Some(rest) => slopes.extend(
                        own.zip(found.column(limit, rest)).map(|(own, rest)| variable.width * (own - rest)),
                    ),
                    None => slopes.extend(own.map(|own| variable.width * own)),
                }
            }
            if let Some((limit, found)) = row.limit.zip(found.as_ref()) {
                constants.extend((0..cases).map(|case| found.gap(limit, case)));
            }
            for (column, &pull) in slopes.chunks_exact(cases).zip(&row.pulls) {
                pulls.extend(
                    column.iter().map(|&slope| if slope == 0.0 { 0.0 } else { pull.copysign(slope) }),
                );
            }
        }
        Ok(())
    }

    /// Changes the logits and the fractions until the rows hold. Returns whether they all surely do.
    pub fn find_prices(
        &self,
        logits: &mut [f64],
        Decoded { fractions, rows }: &mut Decoded,
        cases: usize,
    ) -> bool {
        let overlaps = self.overlaps();
        dispatch!(Level::new(), _ => {
            for _ in 0..MAX_TURNS {
                let (mut moved, mut met) = (false, true);
                for (row, priced) in self.rows.iter().zip(&mut *rows) {
                    let own = self.find_price(row, priced, logits, fractions, cases);
                    (moved, met) = (moved | own.0, met & own.1);
                }
                if !(moved && overlaps) {
                    return met;
                }
            }
            false
        })
    }

    /// Returns whether any price moved, and whether the row holds in every case.
    #[inline(always)]
    fn find_price(
        &self,
        row: &Row,
        priced: &mut Priced,
        logits: &mut [f64],
        fractions: &mut [f64],
        cases: usize,
    ) -> (bool, bool) {
        let least = if row.is_equality { -MAX_PRICE } else { 0.0 };
        let mut space = vec![0.0; 6 * cases];
        let mut lists = space.chunks_exact_mut(cases);
        let [uses, frees, use_falls, free_rises, moves, means] =
            std::array::from_fn(|_| lists.next().unwrap_or_default());
        let mut brackets = vec![[f64::NEG_INFINITY, f64::INFINITY]; cases];
        for step in 0..MAX_STEPS {
            for (case, &constant) in priced.constants.iter().enumerate() {
                (uses[case], frees[case], use_falls[case], free_rises[case]) =
                    (constant.max(0.0), (-constant).max(0.0), 0.0, 0.0);
            }
            for (block, own) in self.parts(row) {
                let (fractions, pulls) =
                    (&fractions[columns(block, cases)], &priced.pulls[columns(&own, cases)]);
                weighted_means(fractions, pulls, means);
                let slopes = priced.slopes[columns(&own, cases)].chunks_exact(cases);
                for ((slopes, fractions), pulls) in
                    slopes.zip(fractions.chunks_exact(cases)).zip(pulls.chunks_exact(cases))
                {
                    for case in 0..cases {
                        let (term, pull) = (slopes[case] * fractions[case], pulls[case] - means[case]);
                        let used = if term > 0.0 { term } else { 0.0 };
                        uses[case] += used;
                        frees[case] += used - term;
                        use_falls[case] += used * pull;
                        free_rises[case] += (term - used) * pull;
                    }
                }
            }
            let mut met = true;
            for (case, (price, [below, above])) in priced.prices.iter_mut().zip(&mut brackets).enumerate() {
                let (gap, near) = (uses[case] - frees[case], EXACT * (uses[case] + frees[case]));
                moves[case] = 0.0;
                if gap.abs() <= near || gap < 0.0 && *price == 0.0 && !row.is_equality {
                    continue;
                }
                met = false;
                *if gap > 0.0 { &mut *below } else { &mut *above } = *price;
                // The logarithm of what is used is nearly linear in the price.
                let ratio = (uses[case] / frees[case]).ln();
                let slope =
                    (use_falls[case] / uses[case]).max(0.0) + (free_rises[case] / frees[case]).max(0.0);
                let most = if ratio.is_finite() {
                    FIRST_MOVE * f64::from(1 << step.min(20))
                } else {
                    2.0 * MAX_PRICE
                };
                let next = *price + (ratio.abs() / slope).min(most).copysign(gap);
                let next = if *below < next && next < *above { next } else { below.midpoint(*above) };
                moves[case] = if next.is_finite() { next.clamp(least, MAX_PRICE) - *price } else { 0.0 };
                *price += moves[case];
            }
            if moves.iter().all(|&own| own == 0.0) {
                return (step > 0, met);
            }
            for (block, own) in self.parts(row) {
                let pulls = priced.pulls[columns(&own, cases)].chunks_exact(cases);
                for (logits, pulls) in logits[columns(block, cases)].chunks_exact_mut(cases).zip(pulls) {
                    logits
                        .iter_mut()
                        .zip(pulls.iter().zip(&*moves))
                        .for_each(|(logit, (pull, by))| *logit -= pull * by);
                }
                softmax(block, logits, fractions, means);
            }
        }
        (true, false)
    }

    /// Takes off the derivatives in the fractions what the binding rows' prices would undo, and adds to `gradient` what
    /// the situation does to those rows.
    ///
    /// Those exact derivatives cannot see that a limit is better left slack, since using a little less only lowers its
    /// price. So a share of them is kept, which is `leak` at a price of 0 and falls as the price rises.
    pub fn pull_back_prices(
        &self,
        model: &Model,
        batch: &Batch,
        decoded: &Decoded,
        gradient: &mut Batch,
        outer: &mut [f64],
        leak: f64,
    ) -> Result<()> {
        let (cases, limits) = (batch.len(), &model.structure().limits);
        let mut weights = vec![0.0; model.structure().limit_list().len() * cases];
        let mut space = vec![0.0; 3 * cases];
        let mut lists = space.chunks_exact_mut(cases);
        let [worth, room, means] = std::array::from_fn(|_| lists.next().unwrap_or_default());
        dispatch!(Level::new(), _ => {
            let turns = if self.overlaps() { MAX_TURNS } else { 1 };
            for turn in 1..=turns {
                for (row, priced) in self.rows.iter().zip(&decoded.rows) {
                    worth.fill(0.0);
                    room.fill(0.0);
                    for (block, own) in self.parts(row) {
                        let (fractions, pulls) = (&decoded.fractions[columns(block, cases)], &priced.pulls[columns(&own, cases)]);
                        weighted_means(fractions, pulls, means);
                        for (variable, own) in block.clone().zip(own) {
                            let [fractions, outer] = [&decoded.fractions[..], outer].map(|all| &all[variable * cases..][..cases]);
                            let [slopes, pulls] = [&priced.slopes, &priced.pulls].map(|all| &all[own * cases..][..cases]);
                            for case in 0..cases {
                                let response = fractions[case] * (pulls[case] - means[case]);
                                worth[case] += response * outer[case];
                                room[case] += response * slopes[case];
                            }
                        }
                    }
                    for (case, &price) in priced.prices.iter().enumerate() {
                        let binds = (price != 0.0 || row.is_equality) && room[case] > f64::MIN_POSITIVE;
                        worth[case] = if binds { worth[case] / room[case] } else { 0.0 };
                        row.limit.inspect(|limit| weights[limit * cases + case] -= worth[case]);
                        if binds && turn == turns && !row.is_equality {
                            worth[case] *= 1.0 - leak / (1.0 + price * price);
                        }
                    }
                    for (block, own) in self.parts(row) {
                        let slopes = priced.slopes[columns(&own, cases)].chunks_exact(cases);
                        for (outer, slopes) in outer[columns(block, cases)].chunks_exact_mut(cases).zip(slopes) {
                            outer.iter_mut().zip(slopes.iter().zip(&*worth)).for_each(|(outer, (slope, worth))| *outer -= slope * worth);
                        }
                    }
                }
            }
        });
        match limits {
            Some(limits) if weights.iter().any(|&weight| weight != 0.0) => {
                limits.gaps.gradient(batch, &weights, gradient)
            }
            _ => Ok(()),
        }
    }

    /// The fractions, with each that has levels at the nearest. Where that breaks a row by more than its continuous
    /// variables can mend, those that were the least sure move on to their next levels.
    pub fn rounded(&self, Decoded { fractions, rows }: &Decoded, cases: usize) -> Vec<f64> {
        let mut rounded = fractions.clone();
        for (variable, column) in self.variables.iter().zip(rounded.chunks_exact_mut(cases)) {
            for own in column.iter_mut().filter(|_| !variable.levels.is_empty()) {
                let above =
                    variable.levels.partition_point(|level| level < own).clamp(1, variable.levels.len() - 1);
                let [low, high] = [above - 1, above].map(|place| variable.levels[place]);
                *own = if *own - low <= high - *own { low } else { high };
            }
        }
        for ((row, priced), case) in
            self.rows.iter().zip(rows).flat_map(|own| (0..cases).map(move |case| (own, case)))
        {
            let terms = || self.parts(row).flat_map(|(block, own)| block.clone().zip(own));
            let terms = || terms().map(|(variable, own)| (variable, priced.slopes[own * cases + case]));
            for _ in 0..MAX_STEPS + row.pulls.len() {
                let (mut ends, mut size) = ([priced.constants[case]; 2], priced.constants[case].abs());
                for (variable, slope) in terms() {
                    let is_free = self.variables[variable].levels.is_empty();
                    let [low, high] = if is_free {
                        [slope.min(0.0), slope.max(0.0)]
                    } else {
                        [slope * rounded[variable * cases + case]; 2]
                    };
                    (ends, size) = ([ends[0] + low, ends[1] + high], size + low.abs());
                }
                let excess = if row.is_equality && ends[1] < 0.0 { ends[1] } else { ends[0].max(0.0) };
                let next = |(variable, slope): (usize, f64)| {
                    let (levels, place) = (&self.variables[variable].levels, variable * cases + case);
                    let now = levels.partition_point(|level| *level < rounded[place]);
                    let level =
                        *levels.get(if slope * excess > 0.0 { now.checked_sub(1)? } else { now + 1 })?;
                    let change = slope * (level - rounded[place]);
                    let helps = slope != 0.0 && (!row.is_equality || change.abs() < 2.0 * excess.abs());
                    helps.then(|| {
                        ((level - fractions[place]).abs() / (level - rounded[place]).abs(), place, level)
                    })
                };
                let best = (excess.abs() > EXACT * size)
                    .then(|| terms().filter_map(next).min_by(|a, b| a.0.total_cmp(&b.0)));
                let Some((_, place, level)) = best.flatten() else { break };
                rounded[place] = level;
            }
        }
        rounded
    }
}
