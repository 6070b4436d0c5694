//! Which pair a pass updates next, and from which draw.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{Level, Simd, dispatch};

use super::cumulative::CumulativeTable;
use super::outcomes::Outcomes;
use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::tabular::learn::aliases::Aliases;
use crate::tabular::learn::random::{BLOCK, Streams};
use crate::tabular::learn::rule::StepSizes;
use crate::tabular::table::{MdpRows, Rows};

/// With more successors than this, an alias table is quicker than a cumulative one.
const FEW_SUCCESSORS: usize = 12;

/// A table made ready for passes: what all the runs on it share.
pub(crate) struct PassTable<'a> {
    pub level: Level,
    pub(super) outcomes: Outcomes<'a>,
    /// As in [`Source`](crate::tabular::learn::Source): an ordinary MDP has it.
    pub(super) mdp: Option<MdpRows<'a>>,
    /// Over an MDP's horizon, Q has so many copies of the table. Each leads to the next, and the last to
    /// states with the final values. A population's table is unrolled instead.
    horizon: Option<usize>,
    /// A population's laws of the shock, or else an MDP's successors if they are few and share their reward.
    cumulative: Option<CumulativeTable>,
    aliases: OnceLock<Aliases>,
    /// For an MDP whose pairs each have one reward, that reward, stage after stage.
    pub(super) rewards: Vec<f64>,
}

impl<'a> PassTable<'a> {
    /// The balls lie around one reference law.
    pub fn new(
        rows: &'a Rows,
        mdp: Option<MdpRows<'a>>,
        balls: &[Balls],
        criterion: Criterion,
    ) -> Result<Self> {
        let own_rewards = mdp.map(|table| table.own_rewards);
        let (horizon, entries) =
            (own_rewards.and(criterion.horizon()), rows.pair_count().saturating_mul(criterion.stages()));
        if u32::try_from(entries.saturating_add(rows.pair_count())).is_err() {
            let problem = format!("{entries} pairs are too many to learn");
            return Err(Error::invalid("learn", problem, "use a smaller grid or horizon, or `solve`"));
        }
        let unrolled = criterion.horizon().filter(|_| horizon.is_none()).map(|steps| rows.unrolled(steps));
        let rows = unrolled.map_or(Cow::Borrowed(rows), Cow::Owned);
        let pairs = rows.pair_count();
        let cumulative = match own_rewards {
            None => {
                let law = |pair| (0..).zip(rows.ball(&balls[0], pair).law().iter().copied());
                Some(CumulativeTable::new(if balls[0].rows() == 1 { 1 } else { pairs }, law))
            }
            Some([]) if (0..pairs).all(|pair| rows.entries(pair, 0).0.len() <= FEW_SUCCESSORS) => {
                Some(CumulativeTable::new(pairs, |pair| {
                    let (successors, weights) = rows.entries(pair, 0);
                    successors.iter().copied().zip(weights.iter().copied())
                }))
            }
            Some(_) => None,
        };
        let rewarded = if own_rewards == Some(&[]) { entries } else { 0 };
        let rewards = (0..pairs).cycle().take(rewarded).map(|pair| rows.reward(pair, 0)).collect();
        let for_hinges = balls.iter().flat_map(Balls::all).any(|ball| ball.corners().is_some());
        let outcomes = Outcomes::new(rows, criterion.discount(), for_hinges);
        Ok(Self {
            level: Level::new(),
            outcomes,
            mdp,
            horizon,
            cumulative,
            aliases: OnceLock::new(),
            rewards,
        })
    }

    pub(super) fn is_mdp(&self) -> bool {
        self.mdp.is_some()
    }

    /// For an ordinary MDP, its alias tables.
    pub fn aliases(&self) -> Option<&Aliases> {
        self.mdp.map(|table| self.aliases.get_or_init(|| Aliases::new(table.rows, table.own_rewards)))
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
    /// Random bits for each pair. Each stage begins a block.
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
        let rewards = if table.mdp.is_some_and(|mdp| !mdp.own_rewards.is_empty()) { visits.len() } else { 0 };
        let pass =
            Pass { drawn: vec![0; visits.len() + BLOCK], rewards: vec![0.0; rewards], visits, step: 0.0 };
        let bits = vec![[0; BLOCK]; table.horizon.unwrap_or(1) * rows.pair_count().div_ceil(BLOCK)];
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

    /// Each pair's visits so far.
    pub fn visits(&self) -> Vec<u64> {
        let mut counts = vec![self.count; self.pass.visits.len()];
        let waiting = if self.place == 0 { &[] } else { &self.pass.visits[self.place..] };
        waiting.iter().for_each(|visit| counts[visit.pair as usize] -= 1);
        counts
    }

    /// Draws each pair's shock or successor, and then the order by Fisher and Yates's shuffle.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S) {
        let Self { table, random, bits, pass, .. } = self;
        let pairs = table.outcomes.rows.pair_count();
        random.fill(simd, bits);
        for (stage, bits) in bits.chunks(pairs.div_ceil(BLOCK)).enumerate() {
            let (first, later) = (stage * pairs, ((stage + 1) * table.stage_offset()) as u32);
            let drawn = &mut pass.drawn[first..];
            if let Some(cumulative) = &table.cumulative {
                // What spills into the next stage is overwritten.
                cumulative.draw(simd, bits, later, drawn.as_chunks_mut().0);
            } else if let Some(aliases) = table.aliases() {
                for (pair, (&bits, drawn)) in bits.as_flattened()[..pairs].iter().zip(drawn).enumerate() {
                    let (next, reward) = aliases.draw(pair, u64::from(bits) << 32);
                    *drawn = next + later;
                    if let Some(own) = pass.rewards.get_mut(first + pair) {
                        *own = reward;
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
