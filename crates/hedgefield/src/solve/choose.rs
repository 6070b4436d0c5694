//! The best pair of one state against the adversary.
//!
//! Any law in the ball bounds every pair's worst case from above. So after the exact worst case of a
//! promising pair, its worst law usually rules out all the others at the cost of a dot product each.

use crate::ambiguity::{Ball, Balls, Scratch};
use crate::table::Pairs;

/// How many times the bounds are tightened before the pairs still in doubt are simply all solved.
const ROUNDS: usize = 4;

/// The result for one state. Pairs are counted within the state.
pub(crate) struct Best {
    pub pair: usize,
    pub value: f64,
    /// The value is at least this far above every other pair's.
    pub lead: f64,
    /// The first pair whose value ties with the best.
    pub first_tied: usize,
}

pub(crate) struct Chooser<'a> {
    balls: &'a Balls,
    /// That of the last state chosen for.
    ball: &'a Ball,
    /// The worst law of the last best pair.
    pub law: Vec<f64>,
    trial_law: Vec<f64>,
    outcomes: Vec<f64>,
    bounds: Vec<f64>,
    means: Vec<f64>,
    scratch: Scratch,
}

impl<'a> Chooser<'a> {
    pub fn new(balls: &'a Balls) -> Self {
        let ball = balls.at(0);
        let law = || ball.law().to_vec();
        let (bounds, means, scratch) = Default::default();
        Self { balls, ball, law: law(), trial_law: law(), outcomes: law(), bounds, means, scratch }
    }

    #[inline]
    pub fn choose(&mut self, state: usize, pairs: &Pairs, tie: f64) -> Best {
        if self.balls.rows() > 1 {
            self.ball = self.balls.at(state);
            self.law.copy_from_slice(self.ball.law());
        }
        let fixed = self.ball.is_fixed();
        if pairs.count == 1 && !fixed {
            let value = self.worst(pairs, 0);
            std::mem::swap(&mut self.law, &mut self.trial_law);
            return Best { pair: 0, value, lead: f64::INFINITY, first_tied: 0 };
        }
        means(pairs, self.ball.law(), &mut self.bounds);
        let (pair, value) = if fixed { highest(&self.bounds) } else { self.search(pairs) };
        self.bounds[pair] = f64::NEG_INFINITY;
        let lead = value - highest(&self.bounds).1;
        let mut tied =
            |other| self.bounds[other] >= value - tie && (fixed || self.worst(pairs, other) >= value - tie);
        let first_tied = if lead > tie { None } else { (0..pair).find(|&other| tied(other)) };
        Best { pair, value, lead, first_tied: first_tied.unwrap_or(pair) }
    }

    /// [`Self::choose`], with the first of the tied pairs as the best.
    pub fn settle(&mut self, state: usize, pairs: &Pairs, tie: f64) -> Best {
        let best = self.choose(state, pairs, tie);
        if best.first_tied == best.pair {
            return best;
        }
        let value = self.worst(pairs, best.first_tied);
        std::mem::swap(&mut self.law, &mut self.trial_law);
        Best { pair: best.first_tied, value, ..best }
    }

    /// One pair's mean outcome under its worst law.
    #[inline]
    pub fn worst(&mut self, pairs: &Pairs, pair: usize) -> f64 {
        self.outcomes
            .iter_mut()
            .enumerate()
            .for_each(|(shock, outcome)| *outcome = pairs.outcome(pair, shock));
        self.ball.worst(&self.outcomes, &mut self.trial_law, &mut self.scratch).mean
    }

    fn search(&mut self, pairs: &Pairs) -> (usize, f64) {
        let mut best = (0, f64::NEG_INFINITY);
        for _ in 0..ROUNDS {
            let (pair, bound) = highest(&self.bounds);
            if bound <= best.1 {
                return best;
            }
            let value = self.worst(pairs, pair);
            if self.ball.is_exact() {
                means(pairs, &self.trial_law, &mut self.means);
                for (bound, &mean) in self.bounds.iter_mut().zip(&self.means) {
                    *bound = if mean < *bound { mean } else { *bound };
                }
            }
            self.record(pair, value, &mut best);
        }
        for pair in 0..pairs.count {
            if self.bounds[pair] > best.1 {
                let value = self.worst(pairs, pair);
                self.record(pair, value, &mut best);
            }
        }
        best
    }

    #[inline]
    fn record(&mut self, pair: usize, value: f64, best: &mut (usize, f64)) {
        self.bounds[pair] = value;
        if value > best.1 {
            *best = (pair, value);
            std::mem::swap(&mut self.law, &mut self.trial_law);
        }
    }
}

/// Every pair's mean outcome under one law.
#[inline]
fn means(pairs: &Pairs, law: &[f64], means: &mut Vec<f64>) {
    means.clear();
    means.extend(pairs.outcomes(0).iter().map(|outcome| law[0] * outcome));
    for (shock, &weight) in law.iter().enumerate().skip(1) {
        means.iter_mut().zip(pairs.outcomes(shock)).for_each(|(mean, outcome)| *mean += weight * outcome);
    }
}

/// The first of the highest values, and its place.
#[inline]
fn highest(values: &[f64]) -> (usize, f64) {
    let higher = |best: (usize, f64), (place, &value): (usize, &f64)| {
        if value > best.1 { (place, value) } else { best }
    };
    values.iter().enumerate().fold((0, f64::NEG_INFINITY), higher)
}
