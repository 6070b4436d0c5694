//! One step of improvement: first by the gain that a choice leads to, then by its value.
//!
//! Everything is summed as a change from the state's own gain and value, which keeps the precision
//! where the chain moves rarely and the values are huge. A player changes only for a clear benefit.

use rayon::prelude::*;

use crate::ambiguity::{Ball, Balls, Scratch};
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::solve::Game;
use crate::tabular::solve::linear::{Block, Matrix};
use crate::tabular::solve::scale::{range, ulps};
use crate::tabular::table::{Pairs, Scan};

/// How much more the adversary cares for the gain than for the value.
const PRIORITY: f64 = 1e7;

/// A worst law's weight below this comes from rounding.
const SPECK: f64 = 1e-14;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Movers {
    Neither,
    Adversary,
    Both,
}

pub(super) struct Position {
    pub gains: Vec<f64>,
    pub values: Vec<f64>,
    /// Whether all gains are the same.
    pub level: bool,
    /// Gains closer than this are the same.
    pub noise: f64,
    /// Values closer than this are tied.
    pub tie: f64,
}

/// What the last sweep found in one state.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub choice: u32,
    pub first_tied: u32,
    /// E g(next) - g.
    pub drift: f64,
    /// E[reward + h(next)] - h.
    pub value: f64,
    /// E |reward|.
    pub reward: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// The largest distance between a value and its gain.
    pub residual: f64,
    /// Every gain lies between these, if both players moved.
    pub lowest: f64,
    pub highest: f64,
    /// The size of the largest term in a value.
    pub magnitude: f64,
    /// The widest gap between the values of one state's choices.
    pub spread: f64,
    /// The most value that a choice offers for each unit of gain that it gives up.
    pub pull: f64,
    /// Whether a player found a way to move a gain.
    pub gain_moves: bool,
    pub changed: u32,
}

impl Summary {
    const NONE: Self = Self {
        residual: 0.0,
        lowest: f64::INFINITY,
        highest: f64::NEG_INFINITY,
        magnitude: 0.0,
        spread: 0.0,
        pull: 0.0,
        gain_moves: false,
        changed: 0,
    };

    fn join(self, other: Self) -> Self {
        Self {
            residual: self.residual.max(other.residual),
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
            magnitude: self.magnitude.max(other.magnitude),
            spread: self.spread.max(other.spread),
            pull: self.pull.max(other.pull),
            gain_moves: self.gain_moves | other.gain_moves,
            changed: self.changed + other.changed,
        }
    }
}

/// Updates each state's entry and its law (`laws` has one for each), and writes their chain.
pub(super) fn sweep(
    game: Game,
    movers: Movers,
    position: &Position,
    entries: &mut [Entry],
    laws: &mut [f64],
    chain: &mut Matrix,
    observer: &dyn Observer,
) -> Result<Summary> {
    let shape = game.table.shape();
    let (size, shocks) = (shape.block(), shape.shocks);
    let each = |index: usize, entries: &mut [Entry], laws: &mut [f64], block: &mut Block| {
        observer.tick(0)?;
        let first = index * size;
        let only: Vec<_> =
            entries.iter().map(|entry| (movers != Movers::Both).then_some(entry.choice)).collect();
        let scan = Scan { states: first..first + entries.len(), only: &only, values: &[], discount: 0.0 };
        let mut judge = Judge::new(game.ball, position, ulps(shape));
        let (mut rows, mut summary) = (block.rewrite(), Summary::NONE);
        game.table.scan(&scan, &mut |state, pairs| {
            let law = &mut laws[(state - first) * shocks..][..shocks];
            let (pair, found) = judge.improve(state, pairs, movers, &mut entries[state - first], law);
            summary = summary.join(found);
            rows.add_mixture(pairs, pair, law);
        })?;
        Ok(summary)
    };
    let blocks = entries.par_chunks_mut(size).zip(laws.par_chunks_mut(size * shocks));
    let parts: Vec<Result<Summary>> = blocks
        .zip(chain.blocks_mut(shape.states, size, 1.0))
        .enumerate()
        .map(|(index, ((entries, laws), block))| each(index, entries, laws, block))
        .collect();
    parts.into_iter().try_fold(Summary::NONE, |total, part| Ok(total.join(part?)))
}

/// What a pair brings, under one shock value or one law.
#[derive(Clone, Copy, Default)]
struct Offer {
    drift: f64,
    /// The chance of moving to another gain. Noise in the gains gives the drift an error in proportion.
    crossing: f64,
    value: f64,
    magnitude: f64,
}

struct Judge<'a> {
    balls: &'a Balls,
    /// That of the state being judged.
    ball: &'a Ball,
    position: &'a Position,
    ulps: f64,
    by_shock: Vec<Offer>,
    by_pair: Vec<Offer>,
    outcomes: Vec<f64>,
    law: Vec<f64>,
    scratch: Scratch,
}

impl<'a> Judge<'a> {
    fn new(balls: &'a Balls, position: &'a Position, ulps: f64) -> Self {
        let ball = balls.at(0);
        let (by_shock, by_pair, outcomes, scratch) = Default::default();
        Self { balls, ball, position, ulps, by_shock, by_pair, outcomes, law: ball.law().to_vec(), scratch }
    }

    fn improve(
        &mut self,
        state: usize,
        pairs: &Pairs,
        movers: Movers,
        entry: &mut Entry,
        law: &mut [f64],
    ) -> (usize, Summary) {
        if self.balls.rows() > 1 {
            self.ball = self.balls.at(state);
            self.law.copy_from_slice(self.ball.law());
        }
        let held = (0..pairs.count).find(|&pair| pairs.choice(pair) >= entry.choice).unwrap_or(0);
        self.read(state, pairs, held);
        let (mut pair, mut best) = (held, self.under(law));
        let mut summary = Summary::NONE;
        self.by_pair.clear();
        for other in (0..pairs.count).filter(|_| movers != Movers::Neither) {
            if pairs.count > 1 {
                self.read(state, pairs, other);
            }
            let offer = self.reply();
            if other == held && self.beats(&best, &offer) {
                summary.gain_moves = self.gains_on(&best, &offer);
                best = offer;
                law.copy_from_slice(&self.law);
            }
            self.by_pair.push(offer);
        }
        for (other, offer) in self.by_pair.iter().enumerate() {
            if other != held && self.beats(offer, &best) {
                summary.gain_moves |= self.gains_on(offer, &best);
                (pair, best) = (other, *offer);
            }
        }
        if pair != held {
            self.read(state, pairs, pair);
            self.reply();
            law.copy_from_slice(&self.law);
            summary.changed = 1;
        }
        let mut first_tied = pair;
        (summary.lowest, summary.highest) = (best.value, best.value);
        for (other, offer) in self.by_pair.iter().enumerate().rev() {
            summary.spread = summary.spread.max(best.value - offer.value);
            summary.highest = summary.highest.max(offer.value);
            if self.gains_on(&best, offer) {
                summary.pull = summary
                    .pull
                    .max((offer.value - best.value + 2.0 * self.position.tie) / (best.drift - offer.drift));
            } else if other < first_tied && offer.value >= best.value - self.position.tie {
                first_tied = other;
            }
        }
        if !self.position.level && !self.ball.is_fixed() {
            // The adversary minds the gain first, so only the worst shock value bounds the value from below.
            self.read(state, pairs, pair);
            summary.lowest = self.by_shock.iter().map(|offer| offer.value).fold(best.value, f64::min);
        }
        summary.residual = (best.value - self.position.gains[state]).abs();
        summary.magnitude = best.magnitude;
        let reward =
            law.iter().enumerate().map(|(shock, chance)| chance * pairs.outcome(pair, shock).abs()).sum();
        *entry = Entry {
            choice: pairs.choice(pair),
            first_tied: pairs.choice(first_tied),
            drift: best.drift,
            value: best.value,
            reward,
        };
        (pair, summary)
    }

    #[inline]
    fn read(&mut self, state: usize, pairs: &Pairs, pair: usize) {
        let Position { gains, values, level, .. } = self.position;
        self.by_shock.clear();
        for shock in 0..pairs.shocks {
            let reward = pairs.outcome(pair, shock);
            let mut offer = Offer { value: reward, magnitude: reward.abs(), ..Offer::default() };
            pairs.for_each_entry(pair, shock, |to, weight| {
                let (to, moving) = (to as usize, if to as usize == state { 0.0 } else { weight });
                offer.value += moving * (values[to] - values[state]);
                offer.magnitude += moving * values[to].abs().max(values[state].abs());
                if !level && gains[to] != gains[state] {
                    offer.drift += weight * (gains[to] - gains[state]);
                    offer.crossing += weight;
                }
            });
            self.by_shock.push(offer);
        }
    }

    /// The offer of the pair last read, under a law.
    #[inline]
    fn under(&self, law: &[f64]) -> Offer {
        self.by_shock.iter().zip(law).fold(Offer::default(), |sum, (offer, chance)| Offer {
            drift: sum.drift + chance * offer.drift,
            crossing: sum.crossing + chance * offer.crossing,
            value: sum.value + chance * offer.value,
            magnitude: sum.magnitude + chance * offer.magnitude,
        })
    }

    /// The offer of the pair last read under its worst law, which is left in `self.law`.
    #[inline]
    fn reply(&mut self) -> Offer {
        if !self.ball.is_fixed() {
            let noise = self.position.noise;
            self.outcomes.clear();
            self.outcomes.extend(
                self.by_shock
                    .iter()
                    .map(|offer| if offer.drift.abs() > noise * offer.crossing { offer.drift } else { 0.0 }),
            );
            let (least, most) = range(&self.outcomes);
            let size = self.by_shock.iter().fold(noise, |size, offer| size.max(offer.value.abs()));
            let clear =
                most - least > noise * self.by_shock.iter().fold(0.0, |most, offer| offer.crossing.max(most));
            for (outcome, offer) in self.outcomes.iter_mut().zip(&self.by_shock) {
                *outcome = offer.value
                    + if clear { PRIORITY * size * ((*outcome - least) / (most - least)) } else { 0.0 };
            }
            self.ball.worst(&self.outcomes, &mut self.law, &mut self.scratch);
            // In the long run even a speck of probability counts, so rounding must not leave one.
            let specks = self
                .law
                .iter_mut()
                .zip(self.ball.law())
                .filter(|(chance, reference)| **chance < SPECK && **chance != **reference);
            specks.for_each(|(chance, _)| *chance = 0.0);
        }
        self.under(&self.law)
    }

    #[inline]
    fn gains_on(&self, one: &Offer, other: &Offer) -> bool {
        one.drift - other.drift > self.position.noise * (one.crossing + other.crossing)
    }

    #[inline]
    fn beats(&self, one: &Offer, other: &Offer) -> bool {
        self.gains_on(one, other)
            || !self.gains_on(other, one)
                && one.value - other.value > self.ulps * (one.magnitude + other.magnitude)
    }
}
