//! Solves the duals of the next few visits at once, one in each lane.
//!
//! Most updates leave V as it was, since they are not of a state's best pair. So the visits to come are
//! solved from today's V, and then made in order until one would have read a value that has since changed.
//! That one is solved again. The run is the same, to the bit, as if it had gone one visit at a time.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, f64x2, f64x8};

use super::dual::Dual;
use super::outcomes::Outcomes;
use super::solo::{Driver, Solo};
use super::values::Rule;
use crate::ambiguity::Ball;

/// The lanes, which the runs share evenly.
pub(super) const WIDTH: usize = 8;

pub(super) struct Ahead<'a, S: Simd> {
    simd: S,
    table: &'a Outcomes<'a>,
    dual: Dual<'a, f64x8<S>>,
    /// For each pair, the marks of its successors.
    reads: Vec<u64>,
    /// For each run, each pair's guess.
    guesses: Vec<Vec<f64>>,
}

/// States that share a mark cost a needless second solve, and nothing else.
fn mark(state: u32) -> u64 {
    1 << (state % u64::BITS)
}

impl<'a, S: Simd> Ahead<'a, S> {
    pub fn new(simd: S, table: &'a Outcomes, ball: &'a Ball, runs: usize) -> Self {
        let rows = table.rows;
        let reads = |pair| {
            let successors = (0..rows.shocks()).flat_map(|shock| rows.entries(pair, shock).0);
            successors.fold(0, |marks, &state| marks | mark(state))
        };
        Self {
            simd,
            table,
            dual: Dual::new(simd, vec![ball; WIDTH]),
            reads: (0..rows.pair_count()).map(reads).collect(),
            guesses: vec![vec![0.0; rows.pair_count()]; runs],
        }
    }

    #[inline(always)]
    fn visit_all<R: Rule<f64>>(&mut self, runs: &mut [Solo<R>], span: Range<usize>) {
        let Self { simd, table, dual, reads, guesses } = self;
        let (simd, reach, mut places) = (*simd, WIDTH / runs.len(), [span.start; WIDTH]);
        let (places, mut guess) = (&mut places[..runs.len()], f64x8::splat(simd, 0.0));
        while places.iter().any(|&place| place < span.end) {
            for (run, Solo { passes, values }) in runs.iter().enumerate() {
                let visits = passes.pass.visits[places[run]..span.end].iter().take(reach);
                for (lane, visit) in (run * reach..).zip(visits) {
                    guess[lane] = guesses[run][visit.pair as usize];
                    for (shock, outcome) in dual.outcomes.iter_mut().enumerate() {
                        let both: f64x2<S> = table.one(simd, visit.pair as usize, shock, &values.v);
                        outcome[lane] = both[0];
                    }
                }
            }
            guess = dual.solve(simd, guess);
            for (run, Solo { passes, values }) in runs.iter_mut().enumerate() {
                let (pass, place, mut changed) = (&passes.pass, &mut places[run], 0);
                for (lane, visit) in (run * reach..).zip(pass.visits[*place..span.end].iter().take(reach)) {
                    let (pair, state) = (visit.pair as usize, visit.state as usize);
                    if reads[pair] & changed != 0 {
                        break;
                    }
                    let target = dual.target(pass.drawn[pair] as usize)[lane];
                    let before = values.v[state];
                    values.visit(pass, *place..*place + 1, |_, _, _| target);
                    changed |= mark(visit.state) * u64::from(values.v[state].to_bits() != before.to_bits());
                    (guesses[run][pair], *place) = (guess[lane], *place + 1);
                }
            }
        }
    }
}

impl<S: Simd, R: Rule<f64>> Driver<R> for Ahead<'_, S> {
    fn visit(&mut self, runs: &mut [Solo<R>], span: Range<usize>) {
        self.simd.vectorize(
            #[inline(always)]
            || self.visit_all(runs, span),
        );
    }
}
