//! Howard's multichain improvement: first by the gain that a choice leads to, then by its value. It ranks
//! choices and laws by two numbers, so it is not the Bellman sweep, and shares only its blocks and its chain.
//!
//! Everything is summed as a change from the state's own gain and value, which keeps the precision
//! where the chain moves rarely and the values are huge. A player changes only for a clear benefit.

use crate::ambiguity::{Ball, Balls, SPECK, Scratch};
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::solve::Game;
use crate::tabular::solve::linear::{Block, Matrix};
use crate::tabular::solve::scale::{range, ulps};
use crate::tabular::solve::sweep::in_blocks;
use crate::tabular::table::{Nature, Pairs, Scan};

/// How much more the adversary cares for the gain than for the value.
pub(crate) const PRIORITY: f64 = 1e7;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Movers {
    Neither,
    Adversary,
    Both,
}

/// Each state's gain and relative value (bias), as far as they are known.
pub(super) struct GainBias {
    pub gains: Vec<f64>,
    pub values: Vec<f64>,
    /// Whether all gains are the same.
    pub one_gain: bool,
    /// Gains closer than this are the same.
    pub noise: f64,
    /// Values closer than this are tied.
    pub tie: f64,
}

/// A state's choice, and what the last improvement found for it.
#[derive(Clone, Copy, Default)]
pub(super) struct Incumbent {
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
pub(super) struct Improvement {
    /// The largest distance between a value and its gain.
    pub residual: f64,
    /// Every gain lies between these, if both players moved.
    pub lowest: f64,
    pub highest: f64,
    /// The size of the largest term in a value.
    pub magnitude: f64,
    /// The widest gap between the values of one state's choices.
    pub span: f64,
    /// The most value that a choice offers for each unit of gain that it gives up.
    pub pull: f64,
    /// Whether a player found a way to move a gain.
    pub gain_moves: bool,
    pub changed: u32,
}

impl Improvement {
    const NONE: Self = Self {
        residual: 0.0,
        lowest: f64::INFINITY,
        highest: f64::NEG_INFINITY,
        magnitude: 0.0,
        span: 0.0,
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
            span: self.span.max(other.span),
            pull: self.pull.max(other.pull),
            gain_moves: self.gain_moves | other.gain_moves,
            changed: self.changed + other.changed,
        }
    }
}

/// Where a state's law begins among all states' laws. With a set around each row, it has room for any of its pairs.
fn law_start(game: Game, state: usize) -> usize {
    let Some(table) = game.robust_rows() else { return state * game.table.shape().shocks };
    if state < table.rows.states() {
        table.row(table.rows.pairs(state).start).entries.start
    } else {
        table.rows.entry_count()
    }
}

/// The reference law of each state's incumbent.
pub(super) fn reference_laws(game: Game, incumbents: &[Incumbent]) -> Vec<f64> {
    let mut laws = vec![0.0; law_start(game, incumbents.len())];
    for (state, incumbent) in incumbents.iter().enumerate() {
        let law = match game.robust_rows() {
            Some(table) => table.row(table.rows.pair_of(state, incumbent.choice)).reference,
            None => game.ball.at(state).law(),
        };
        laws[law_start(game, state)..][..law.len()].copy_from_slice(law);
    }
    laws
}

/// Updates each state's incumbent and its law (`laws` has one for each), and writes their chain.
pub(super) fn improve(
    game: Game,
    movers: Movers,
    estimate: &GainBias,
    incumbents: &mut [Incumbent],
    laws: &mut [f64],
    chain: &mut Matrix,
    observer: &dyn Observer,
) -> Result<Improvement> {
    let shape = game.table.shape();
    let size = shape.block();
    let each = |index: usize,
                (incumbents, laws): (&mut [Incumbent], &mut [f64]),
                block: Option<&mut Block>| {
        let first = index * size;
        let only: Vec<_> =
            incumbents.iter().map(|incumbent| (movers != Movers::Both).then_some(incumbent.choice)).collect();
        let scan = Scan { only: &only, ..Scan::rewards(first..first + incumbents.len()) };
        let mut improver = Improver::new(game, estimate, ulps(shape));
        let start = |state| law_start(game, state) - law_start(game, first);
        let (mut rows, mut summary) = (block.map(Block::rewrite), Improvement::NONE);
        game.table.scan(&scan, &mut |state, pairs| {
            let law = &mut laws[start(state)..start(state + 1)];
            let (pair, found) = improver.improve(state, pairs, movers, &mut incumbents[state - first], law);
            summary = summary.join(found);
            rows.iter_mut().for_each(|rows| match &improver.nature {
                Some(Nature { table, .. }) => {
                    rows.add_law(table.rows.entries(table.rows.pair_of(state, pairs.choice(pair)), 0).0, law);
                }
                None => rows.add_mixture(pairs, pair, law),
            });
        })?;
        Ok(summary)
    };
    let mut rest = laws;
    let laws = (0..shape.states).step_by(size).map_while(|first| {
        rest.split_off_mut(..law_start(game, shape.states.min(first + size)) - law_start(game, first))
    });
    let parts = incumbents.chunks_mut(size).zip(laws);
    Ok(in_blocks(parts, Some(chain), observer, &each)?.into_iter().fold(Improvement::NONE, Improvement::join))
}

/// What a pair brings, under one shock value or one law. With a set around each row, its successors are the shock values.
#[derive(Clone, Copy, Default)]
struct Prospect {
    drift: f64,
    /// The chance of moving to another gain. Noise in the gains gives the drift an error in proportion.
    crossing: f64,
    value: f64,
    magnitude: f64,
}

struct Improver<'a> {
    balls: &'a Balls,
    /// That of the state being judged.
    ball: &'a Ball,
    /// Present with a set around each row, with the pair last read.
    nature: Option<Nature<'a>>,
    row: usize,
    estimate: &'a GainBias,
    ulps: f64,
    by_shock: Vec<Prospect>,
    by_pair: Vec<Prospect>,
    outcomes: Vec<f64>,
    law: Vec<f64>,
    scratch: Scratch,
}

impl<'a> Improver<'a> {
    fn new(game: Game<'a>, estimate: &'a GainBias, ulps: f64) -> Self {
        let (balls, ball, nature) = (game.ball, game.ball.at(0), game.robust_rows().map(Nature::new));
        let (by_shock, by_pair, outcomes, scratch) = Default::default();
        let law = ball.law().to_vec();
        Self { balls, ball, nature, row: 0, estimate, ulps, by_shock, by_pair, outcomes, law, scratch }
    }

    fn is_fixed(&self) -> bool {
        self.ball.is_fixed() && self.nature.is_none()
    }

    fn improve(
        &mut self,
        state: usize,
        pairs: &Pairs,
        movers: Movers,
        incumbent: &mut Incumbent,
        law: &mut [f64],
    ) -> (usize, Improvement) {
        if self.balls.rows() > 1 {
            self.ball = self.balls.at(state);
            self.law.copy_from_slice(self.ball.law());
        }
        let held = (0..pairs.count).find(|&pair| pairs.choice(pair) >= incumbent.choice).unwrap_or(0);
        self.read(state, pairs, held);
        let (mut pair, mut best) = (held, self.under(law));
        let (mut summary, mut highest) = (Improvement::NONE, f64::NEG_INFINITY);
        let optimistic = self.nature.as_ref().is_some_and(|nature| nature.table.is_optimistic());
        self.by_pair.clear();
        for other in (0..pairs.count).filter(|_| movers != Movers::Neither) {
            if pairs.count > 1 {
                self.read(state, pairs, other);
            }
            let prospect = self.reply();
            if optimistic && !self.estimate.one_gain {
                // The gain comes first, so only the best successor bounds the value from above.
                highest = self.by_shock.iter().map(|prospect| prospect.value).fold(highest, f64::max);
            }
            let (better, worse) = if optimistic { (&prospect, &best) } else { (&best, &prospect) };
            if other == held && self.beats(better, worse) {
                summary.gain_moves = self.gains_on(better, worse);
                best = prospect;
                law[..self.law.len()].copy_from_slice(&self.law);
            }
            self.by_pair.push(prospect);
        }
        for (other, prospect) in self.by_pair.iter().enumerate() {
            if other != held && self.beats(prospect, &best) {
                summary.gain_moves |= self.gains_on(prospect, &best);
                (pair, best) = (other, *prospect);
            }
        }
        if pair != held {
            self.read(state, pairs, pair);
            self.reply();
            law[..self.law.len()].copy_from_slice(&self.law);
            summary.changed = 1;
        }
        let mut first_tied = pair;
        (summary.lowest, summary.highest) = (best.value, best.value.max(highest));
        for (other, prospect) in self.by_pair.iter().enumerate().rev() {
            summary.span = summary.span.max(best.value - prospect.value);
            summary.highest = summary.highest.max(prospect.value);
            if self.gains_on(&best, prospect) {
                summary.pull = summary.pull.max(
                    (prospect.value - best.value + 2.0 * self.estimate.tie) / (best.drift - prospect.drift),
                );
            } else if other < first_tied && prospect.value >= best.value - self.estimate.tie {
                first_tied = other;
            }
        }
        if !self.estimate.one_gain && !self.is_fixed() {
            // The adversary minds the gain first, so only the worst shock value bounds the value from below.
            self.read(state, pairs, pair);
            summary.lowest = self.by_shock.iter().map(|prospect| prospect.value).fold(best.value, f64::min);
        }
        summary.residual = (best.value - self.estimate.gains[state]).abs();
        summary.magnitude = best.magnitude;
        let reward = match &self.nature {
            Some(Nature { table, .. }) => {
                let edges = table.listed(table.rows.pair_of(state, pairs.choice(pair)));
                edges.map(|edge| law[edge.place] * edge.reward.abs()).sum()
            }
            None => {
                law.iter().enumerate().map(|(shock, chance)| chance * pairs.outcome(pair, shock).abs()).sum()
            }
        };
        *incumbent = Incumbent {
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
        let GainBias { gains, values, one_gain, .. } = self.estimate;
        let paying = |reward: f64| Prospect { value: reward, magnitude: reward.abs(), ..Prospect::default() };
        let add = |prospect: &mut Prospect, to: usize, weight: f64| {
            let moving = if to == state { 0.0 } else { weight };
            prospect.value += moving * (values[to] - values[state]);
            prospect.magnitude += moving * values[to].abs().max(values[state].abs());
            if !one_gain && gains[to] != gains[state] {
                prospect.drift += weight * (gains[to] - gains[state]);
                prospect.crossing += weight;
            }
        };
        self.by_shock.clear();
        if let Some(Nature { table, .. }) = &self.nature {
            self.row = table.rows.pair_of(state, pairs.choice(pair));
            for edge in table.listed(self.row) {
                let mut prospect = paying(edge.reward);
                add(&mut prospect, edge.to, 1.0);
                self.by_shock.push(prospect);
            }
            return;
        }
        for shock in 0..pairs.shocks {
            let mut prospect = paying(pairs.outcome(pair, shock));
            pairs.for_each_entry(pair, shock, |to, weight| add(&mut prospect, to as usize, weight));
            self.by_shock.push(prospect);
        }
    }

    /// The prospect of the pair last read, under a law.
    #[inline]
    fn under(&self, law: &[f64]) -> Prospect {
        self.by_shock.iter().zip(law).fold(Prospect::default(), |sum, (prospect, chance)| Prospect {
            drift: sum.drift + chance * prospect.drift,
            crossing: sum.crossing + chance * prospect.crossing,
            value: sum.value + chance * prospect.value,
            magnitude: sum.magnitude + chance * prospect.magnitude,
        })
    }

    /// The prospect of the pair last read under its worst law, which is left in `self.law`.
    #[inline]
    fn reply(&mut self) -> Prospect {
        if !self.is_fixed() {
            let noise = self.estimate.noise;
            self.outcomes.clear();
            self.outcomes.extend(self.by_shock.iter().map(|prospect| {
                if prospect.drift.abs() > noise * prospect.crossing { prospect.drift } else { 0.0 }
            }));
            let (least, most) = range(&self.outcomes);
            let size = self.by_shock.iter().fold(noise, |size, prospect| size.max(prospect.value.abs()));
            let clear = most - least
                > noise * self.by_shock.iter().fold(0.0, |most, prospect| prospect.crossing.max(most));
            for (outcome, prospect) in self.outcomes.iter_mut().zip(&self.by_shock) {
                *outcome = prospect.value
                    + if clear { PRIORITY * size * ((*outcome - least) / (most - least)) } else { 0.0 };
            }
            let reference = if let Some(nature) = &mut self.nature {
                nature.reply(self.row, |edge| self.outcomes[edge.place]);
                self.law.clone_from(&nature.law);
                nature.table.row(self.row).reference
            } else {
                self.ball.worst(&self.outcomes, &mut self.law, &mut self.scratch);
                self.ball.law()
            };
            // In the long run even a speck of probability counts, so rounding must not leave one.
            let specks = self
                .law
                .iter_mut()
                .zip(reference)
                .filter(|(chance, reference)| **chance < SPECK && **chance != **reference);
            specks.for_each(|(chance, _)| *chance = 0.0);
        }
        self.under(&self.law)
    }

    #[inline]
    fn gains_on(&self, one: &Prospect, other: &Prospect) -> bool {
        one.drift - other.drift > self.estimate.noise * (one.crossing + other.crossing)
    }

    #[inline]
    fn beats(&self, one: &Prospect, other: &Prospect) -> bool {
        self.gains_on(one, other)
            || !self.gains_on(other, one)
                && one.value - other.value > self.ulps * (one.magnitude + other.magnitude)
    }
}
