//! The best pair of one state against the adversary.
//!
//! A ball with few corners is solved for all pairs at once. Otherwise, any law in the ball bounds every pair's
//! worst case from above. So after the exact worst case of a promising pair, its worst law usually rules out all
//! the others at the cost of a dot product each.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use crate::ambiguity::{Ball, Balls, Polygon, Scratch, Shape};
use crate::runtime::lanes::{LANES, load};
use crate::tabular::table::Pairs;

/// How many times the bounds are tightened before the pairs still in doubt are simply all solved.
const ROUNDS: usize = 4;

/// The result for one state. Pairs are counted within the state.
pub(crate) struct Best {
    pub pair: usize,
    pub value: f64,
    /// The action gap: the value is at least this far above every other pair's.
    pub gap: f64,
    /// The first pair whose value ties with the best.
    pub first_tied: usize,
}

pub(crate) struct Maximin<'a> {
    balls: &'a Balls,
    /// That of the last state chosen for.
    ball: &'a Ball,
    /// The worst law of the last best pair.
    pub law: Vec<f64>,
    trial_law: Vec<f64>,
    outcomes: Vec<f64>,
    /// No pair's worst case is higher than its bound.
    bounds: Vec<[f64; LANES]>,
    level: Level,
    scratch: Scratch,
}

impl<'a> Maximin<'a> {
    pub fn new(balls: &'a Balls) -> Self {
        let ball = balls.at(0);
        let law = || ball.law().to_vec();
        let ((bounds, scratch), level) = (Default::default(), Level::new());
        Self { balls, ball, law: law(), trial_law: law(), outcomes: law(), bounds, level, scratch }
    }

    #[inline]
    pub fn choose(&mut self, state: usize, pairs: &Pairs, tie: f64) -> Best {
        if self.balls.rows() > 1 {
            self.ball = self.balls.at(state);
            self.law.copy_from_slice(self.ball.law());
        }
        let fixed = self.ball.is_fixed();
        if pairs.count == 1 {
            return Best { pair: 0, value: self.take(pairs, 0), gap: f64::INFINITY, first_tied: 0 };
        }
        self.bounds.resize(pairs.count.div_ceil(LANES), [0.0; LANES]);
        let (pair, value, gap) = if let Shape::Polygon(_, polygon) = self.ball.shape() {
            worst_means(self.level, polygon, pairs, &mut self.bounds);
            let (pair, [first, second]) = top_two(self.bounds(pairs));
            (pair, self.take(pairs, pair), first - second)
        } else {
            self.bounds.fill([f64::INFINITY; LANES]);
            tighten(self.level, self.ball.law(), pairs, &mut self.bounds);
            if fixed {
                let (pair, [first, second]) = top_two(self.bounds(pairs));
                (pair, first, first - second)
            } else {
                let (pair, value) = self.search(pairs);
                self.bounds(pairs)[pair] = f64::NEG_INFINITY;
                (pair, value, value - top_two(self.bounds(pairs)).1[0])
            }
        };
        let mut tied = |other| {
            self.bounds(pairs)[other] >= value - tie && (fixed || self.worst(pairs, other) >= value - tie)
        };
        let first_tied = if gap > tie { None } else { (0..pair).find(|&other| tied(other)) };
        Best { pair, value, gap, first_tied: first_tied.unwrap_or(pair) }
    }

    /// [`Self::choose`], with the first of the tied pairs as the best.
    pub fn settle(&mut self, state: usize, pairs: &Pairs, tie: f64) -> Best {
        let best = self.choose(state, pairs, tie);
        if best.first_tied == best.pair {
            return best;
        }
        Best { pair: best.first_tied, value: self.take(pairs, best.first_tied), ..best }
    }

    /// One pair's mean outcome under its worst law.
    #[inline]
    pub fn worst(&mut self, pairs: &Pairs, pair: usize) -> f64 {
        if let Shape::Polygon(_, polygon) = self.ball.shape() {
            let outcomes = [0, 1, pairs.shocks - 1].map(|shock| pairs.outcome(pair, shock));
            return polygon.worst(outcomes, &mut self.trial_law).0;
        }
        self.outcomes
            .iter_mut()
            .enumerate()
            .for_each(|(shock, outcome)| *outcome = pairs.outcome(pair, shock));
        self.ball.worst(&self.outcomes, &mut self.trial_law, &mut self.scratch).mean
    }

    /// [`Self::worst`], keeping the law.
    #[inline]
    fn take(&mut self, pairs: &Pairs, pair: usize) -> f64 {
        let value = self.worst(pairs, pair);
        std::mem::swap(&mut self.law, &mut self.trial_law);
        value
    }

    #[inline]
    fn bounds(&mut self, pairs: &Pairs) -> &mut [f64] {
        &mut self.bounds.as_flattened_mut()[..pairs.count]
    }

    fn search(&mut self, pairs: &Pairs) -> (usize, f64) {
        let mut best = (0, f64::NEG_INFINITY);
        for _ in 0..ROUNDS {
            let (pair, [bound, _]) = top_two(self.bounds(pairs));
            if bound <= best.1 {
                return best;
            }
            let value = self.worst(pairs, pair);
            if self.ball.is_exact() {
                tighten(self.level, &self.trial_law, pairs, &mut self.bounds);
            }
            self.record(pair, value, &mut best);
        }
        for pair in 0..pairs.count {
            if self.bounds(pairs)[pair] > best.1 {
                let value = self.worst(pairs, pair);
                self.record(pair, value, &mut best);
            }
        }
        best
    }

    #[inline]
    fn record(&mut self, pair: usize, value: f64, best: &mut (usize, f64)) {
        self.bounds.as_flattened_mut()[pair] = value;
        if value > best.1 {
            *best = (pair, value);
            std::mem::swap(&mut self.law, &mut self.trial_law);
        }
    }
}

/// Lowers every pair's bound to its mean outcome under one law.
#[inline]
fn tighten(level: Level, law: &[f64], pairs: &Pairs, bounds: &mut [[f64; LANES]]) {
    dispatch!(level, simd => {
        for (group, bounds) in bounds.iter_mut().enumerate() {
            let mut means = f64x8::splat(simd, 0.0);
            for (shock, &chance) in law.iter().enumerate() {
                means += load(simd, pairs.outcomes, shock * pairs.stride + group * LANES) * chance;
            }
            *bounds = means.min(f64x8::load_array_ref(simd, bounds)).to_array();
        }
    });
}

/// Every pair's mean outcome under its worst law.
#[inline]
fn worst_means(level: Level, polygon: &Polygon, pairs: &Pairs, means: &mut [[f64; LANES]]) {
    let (second, last) = (pairs.stride, (pairs.shocks - 1) * pairs.stride);
    dispatch!(level, simd => {
        for (group, means) in means.iter_mut().enumerate() {
            let (all, at) = (pairs.outcomes, group * LANES);
            let outcomes = [load(simd, all, at), load(simd, all, second + at), load(simd, all, last + at)];
            *means = polygon.worst_means(simd, outcomes).to_array();
        }
    });
}

/// The place of the first of the highest values, with the highest and the second highest.
#[inline]
pub(super) fn top_two(values: &[f64]) -> (usize, [f64; 2]) {
    values.iter().enumerate().fold((0, [f64::NEG_INFINITY; 2]), |(best, top), (place, &value)| {
        (select_unpredictable(value > top[0], place, best), admit(top, value))
    })
}

/// The highest and the second highest, with one more number taken in.
#[inline]
pub(super) fn admit([best, second]: [f64; 2], value: f64) -> [f64; 2] {
    let (high, low) = (if value > best { value } else { best }, if value < best { value } else { best });
    [high, if low > second { low } else { second }]
}
