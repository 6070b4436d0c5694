//! A table made ready for passes: what all the runs on it share.

use std::sync::OnceLock;

use fearless_simd::{Level, Simd};

use super::Sampler;
use super::aliases::Aliases;
use super::outcomes::Outcomes;
use super::random::BLOCK;
use super::rungs::Rungs;
use super::schedule::{Pass, Visit};
use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::population::Criterion;
use crate::tabular::table::Rows;

/// With more successors than this, an alias table is quicker than rungs.
const MOST_RUNGS: usize = 12;

pub(crate) struct Prepared<'a> {
    pub(super) level: Level,
    pub(super) outcomes: Outcomes<'a>,
    /// As in [`Source`](super::Source): an ordinary MDP has them.
    pub(super) own_rewards: Option<&'a [f64]>,
    /// Over an MDP's horizon, Q has so many copies of the table. Each leads to the next, and the last to
    /// states that are worth 0. A population's table must come unrolled.
    horizon: Option<usize>,
    /// A population's laws of the shock, or else an MDP's successors if they are few and share their reward.
    rungs: Option<Rungs>,
    aliases: OnceLock<Aliases>,
    /// For an MDP whose pairs each have one reward, that reward, stage after stage.
    pub(super) rewards: Vec<f64>,
}

impl<'a> Prepared<'a> {
    /// The balls lie around one reference law.
    pub fn new(
        rows: &'a Rows,
        own_rewards: Option<&'a [f64]>,
        balls: &[Balls],
        criterion: Criterion,
    ) -> Result<Self> {
        let (horizon, pairs) = (own_rewards.and(criterion.horizon()), rows.pair_count());
        let stages = horizon.unwrap_or(1);
        if u32::try_from(pairs.saturating_mul(stages + 1)).is_err() {
            let problem = format!("{} pairs are too many to learn", pairs.saturating_mul(stages));
            return Err(Error::invalid("learn", problem, "use a smaller grid or horizon, or `solve`"));
        }
        let rungs = match own_rewards {
            None => {
                let count = if balls[0].rows() == 1 { 1 } else { pairs };
                Some(Rungs::new(count, |pair| (0..).zip(balls[0].of_pair(rows, pair).law().iter().copied())))
            }
            Some([]) if (0..pairs).all(|pair| rows.entries(pair, 0).0.len() <= MOST_RUNGS) => {
                Some(Rungs::new(pairs, |pair| {
                    let (successors, weights) = rows.entries(pair, 0);
                    successors.iter().copied().zip(weights.iter().copied())
                }))
            }
            Some(_) => None,
        };
        let rewarded = if own_rewards == Some(&[]) { stages } else { 0 };
        let for_corners = balls.iter().flat_map(Balls::all).any(|ball| ball.corners().is_some());
        Ok(Self {
            level: Level::new(),
            outcomes: Outcomes::new(rows, criterion.discount(), for_corners),
            own_rewards,
            horizon,
            rungs,
            aliases: OnceLock::new(),
            rewards: (0..rewarded).flat_map(|_| (0..pairs).map(|pair| rows.reward(pair, 0))).collect(),
        })
    }

    /// For an ordinary MDP, its alias tables.
    pub fn aliases(&self) -> Option<&Aliases> {
        self.own_rewards.map(|own| self.aliases.get_or_init(|| Aliases::new(self.rows(), own)))
    }

    pub(super) fn rows(&self) -> &'a Rows {
        self.outcomes.rows
    }

    fn stages(&self) -> usize {
        self.horizon.unwrap_or(1)
    }

    /// The number of entries in Q.
    pub(super) fn pairs(&self) -> usize {
        self.stages() * self.rows().pair_count()
    }

    /// The number of states that have pairs, and of those after them that are worth 0.
    pub(super) fn states(&self) -> [usize; 2] {
        [self.stages(), usize::from(self.horizon.is_some())].map(|stages| stages * self.rows().states())
    }

    /// A pass in the order of Q, with nothing drawn yet.
    pub(super) fn blank_pass(&self) -> Pass {
        let (rows, mut visits) = (self.rows(), Vec::with_capacity(self.pairs()));
        for state in 0..self.states()[0] {
            let pairs = visits.len()..visits.len() + rows.pairs(state % rows.states()).len();
            visits.extend(pairs.map(|pair| Visit { pair: pair as u32, state: state as u32 }));
        }
        let rewards = if self.own_rewards.is_some_and(|own| !own.is_empty()) { visits.len() } else { 0 };
        Pass { drawn: vec![0; visits.len() + BLOCK], rewards: vec![0.0; rewards], visits }
    }

    /// The blocks of random bits that [`Self::draw`] takes.
    pub(super) fn blocks(&self) -> usize {
        self.stages() * self.rows().pair_count().div_ceil(BLOCK)
    }

    /// Draws each pair's shock or successor.
    #[inline(always)]
    pub(super) fn draw<S: Simd>(&self, simd: S, mut bits: &[[u32; BLOCK]], pass: &mut Pass) {
        let (pairs, blocks) = (self.rows().pair_count(), self.rows().pair_count().div_ceil(BLOCK));
        for stage in 0..self.stages() {
            let (first, later) = (stage * pairs, ((stage + 1) * self.states()[1]) as u32);
            let (drawn, own) = (&mut pass.drawn[first..], &bits[..blocks]);
            if let Some(rungs) = &self.rungs {
                // What spills into the next stage is overwritten.
                rungs.draw(simd, own, later, drawn.as_chunks_mut().0);
            } else if let Some(aliases) = self.aliases() {
                let mut sampler = aliases.sampler();
                for (pair, (&bits, drawn)) in own.as_flattened()[..pairs].iter().zip(drawn).enumerate() {
                    let sample = sampler.sample(pair, u64::from(bits) << 32);
                    *drawn = sample.next + later;
                    if let Some(reward) = pass.rewards.get_mut(first + pair) {
                        *reward = sample.reward;
                    }
                }
            }
            bits = &bits[blocks..];
        }
    }
}
