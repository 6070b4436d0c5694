//! Which pair a pass updates next, and from which draw.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::outcomes::Outcomes;
use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::tabular::learn::aliases::Aliases;
use crate::tabular::learn::random::{BLOCK, Streams};
use crate::tabular::learn::rule::StepSizes;
use crate::tabular::table::Rows;

/// A table made ready for passes: what all the runs on it share.
pub(crate) struct PassTable<'a> {
    pub level: Level,
    pub(super) outcomes: Outcomes<'a>,
    /// Over an MDP's horizon, Q has so many copies of the table. Each leads to the next, and the last to
    /// states that are worth 0. A population's table is unrolled instead.
    horizon: Option<usize>,
    /// An ordinary MDP's successors are drawn from these.
    pub aliases: Option<Aliases>,
    /// A population's shocks are drawn from the cumulative table of each row of their law.
    cumulative: Vec<Vec<u32>>,
    /// For an MDP whose pairs each have one reward, that reward, stage after stage.
    pub(super) rewards: Vec<f64>,
}

impl<'a> PassTable<'a> {
    /// The balls lie around one reference law. An ordinary MDP has `own_rewards`, as a `Source` does.
    pub fn new(
        rows: &'a Rows,
        own_rewards: Option<&'a [f64]>,
        balls: &[Balls],
        criterion: Criterion,
    ) -> Result<Self> {
        let (horizon, entries) =
            (own_rewards.and(criterion.horizon()), rows.pair_count().saturating_mul(criterion.stages()));
        if u32::try_from(entries.saturating_add(rows.pair_count())).is_err() {
            let problem = format!("{entries} pairs are too many to learn");
            return Err(Error::invalid("learn", problem, "use a smaller grid or horizon, or `solve`"));
        }
        let unrolled = criterion.horizon().filter(|_| horizon.is_none()).map(|steps| rows.unrolled(steps));
        let rows = unrolled.map_or(Cow::Borrowed(rows), Cow::Owned);
        let pairs = rows.pair_count();
        let cumulative = balls[0].all().iter().map(|ball| cumulative(ball.law())).collect();
        let aliases = own_rewards.map(|own| Aliases::new(&rows, own));
        let rewarded = if own_rewards == Some(&[]) { entries } else { 0 };
        let rewards = (0..pairs).cycle().take(rewarded).map(|pair| rows.reward(pair, 0)).collect();
        let for_hinges = balls.iter().flat_map(Balls::all).any(|ball| ball.corners().is_some());
        let outcomes = Outcomes::new(rows, criterion.discount(), for_hinges);
        Ok(Self { level: Level::new(), outcomes, horizon, aliases, cumulative, rewards })
    }

    /// The number of entries in Q.
    pub(super) fn pairs(&self) -> usize {
        self.horizon.unwrap_or(1) * self.outcomes.rows.pair_count()
    }

    /// The number of states that have pairs.
    pub(super) fn states(&self) -> usize {
        self.horizon.unwrap_or(1) * self.outcomes.rows.states()
    }

    /// How much further on the states of the next stage are.
    pub(super) fn stage_offset(&self) -> usize {
        self.horizon.map_or(0, |_| self.outcomes.rows.states())
    }
}

/// Where each value but the first begins, in units of 2^-32. A value that would begin at 1 is never drawn.
fn cumulative(law: &[f64]) -> Vec<u32> {
    let mut sum = 0.0;
    let end = |mass| {
        sum += mass;
        u32::try_from((sum * 2f64.powi(32) + 0.5) as u64).ok()
    };
    law[..law.len() - 1].iter().map_while(end).collect()
}

/// Inverts a cumulative table at each of `bits`, in loops that compile to vector comparisons.
#[inline(always)]
fn draw_shocks(cumulative: &[u32], bits: &[u32], shocks: &mut [u32]) {
    shocks.fill(0);
    for &begin in cumulative {
        shocks.iter_mut().zip(bits).for_each(|(shock, &bits)| *shock += u32::from(bits >= begin));
    }
}

/// A pair and its state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PairVisit {
    pub pair: u32,
    pub state: u32,
}

/// One visit to every pair.
pub(crate) struct Pass {
    pub visits: Vec<PairVisit>,
    /// For each pair, its shock; in an ordinary MDP, its successor.
    pub drawn: Vec<u32>,
    /// For each pair, the reward that came with its successor, if they have their own.
    pub rewards: Vec<f64>,
    pub step: f64,
}

/// The passes of one seed.
pub(crate) struct Passes<'a> {
    table: &'a PassTable<'a>,
    synchronous: bool,
    random: Streams,
    /// Random bits for each pair.
    bits: Vec<[u32; BLOCK]>,
    /// The passes begun, and the visits made in this one.
    count: u64,
    place: usize,
    pub pass: Pass,
}

impl<'a> Passes<'a> {
    pub fn new(table: &'a PassTable, synchronous: bool, seed: u64) -> Self {
        let (rows, mut visits) = (&*table.outcomes.rows, Vec::with_capacity(table.pairs()));
        for state in 0..table.states() {
            let pairs = visits.len()..visits.len() + rows.pairs(state % rows.states()).len();
            visits.extend(pairs.map(|pair| PairVisit { pair: pair as u32, state: state as u32 }));
        }
        let rewards = if table.aliases.is_some() && table.rewards.is_empty() { visits.len() } else { 0 };
        let pass = Pass {
            drawn: vec![0; table.pairs().next_multiple_of(BLOCK)],
            rewards: vec![0.0; rewards],
            visits,
            step: 0.0,
        };
        let bits = vec![[0; BLOCK]; table.pairs().div_ceil(BLOCK)];
        Self { table, synchronous, random: Streams::new(seed), bits, count: 0, place: 0, pass }
    }

    /// The next visits, at most so many. A new pass is drawn when the last is used up.
    pub fn next(&mut self, most: u64, step_sizes: &StepSizes) -> Range<usize> {
        let (first, pairs) = (self.place, self.pass.visits.len());
        if first == 0 {
            (self.pass.step, self.count) = (step_sizes.after(self.count), self.count + 1);
            dispatch!(self.table.level, simd => self.draw(simd));
        }
        let end = first + most.min((pairs - first) as u64) as usize;
        self.place = if end == pairs { 0 } else { end };
        first..end
    }

    /// Draws each pair's shock or successor, and then the order by Fisher and Yates's shuffle.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S) {
        let Self { table, random, bits, pass, .. } = self;
        let (rows, drawn) = (&*table.outcomes.rows, &mut pass.drawn[..]);
        random.fill(simd, bits);
        match (&table.aliases, &table.cumulative[..]) {
            (None, [only]) => draw_shocks(only, bits.as_flattened(), drawn),
            (None, by_row) => {
                for (state, cumulative) in (0..rows.states()).zip(by_row.iter().cycle()) {
                    draw_shocks(
                        cumulative,
                        &bits.as_flattened()[rows.pairs(state)],
                        &mut drawn[rows.pairs(state)],
                    );
                }
            }
            (Some(aliases), _) => {
                let pairs = rows.pair_count();
                for (stage, bits) in bits.as_flattened()[..table.pairs()].chunks(pairs).enumerate() {
                    let (first, later) = (stage * pairs, ((stage + 1) * table.stage_offset()) as u32);
                    for (pair, (&bits, drawn)) in bits.iter().zip(&mut drawn[first..]).enumerate() {
                        let (next, reward) = aliases.draw(pair, u64::from(bits) << 32);
                        *drawn = next + later;
                        if let Some(own) = pass.rewards.get_mut(first + pair) {
                            *own = reward;
                        }
                    }
                }
            }
        }
        if !self.synchronous {
            random.fill(simd, bits);
            let visits = &mut pass.visits[..];
            for (index, &bits) in bits.as_flattened()[..visits.len()].iter().enumerate() {
                visits.swap(index, ((u64::from(bits) * (index as u64 + 1)) >> 32) as usize);
            }
        }
    }
}
