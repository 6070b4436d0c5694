//! Solves the duals of the next few visits at once, one in each lane.
//!
//! Most updates leave V as it was, since they are not of a state's best pair. So the visits to come are
//! solved from today's V, and then made in order until one would have read a value that has since changed.
//! That one is solved again. The run is the same, to the bit, as if it had gone one visit at a time.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, f64x8};

use super::draws::Passes;
use super::outcomes::Outcomes;
use super::values::{PassValues, Updater};
use crate::ambiguity::Ball;
use crate::ambiguity::targets::Dual;
use crate::runtime::lanes::LANES;
use crate::tabular::learn::rule::{Rule, Snapshot};

/// The runs of some seeds against one ball, which share the lanes evenly.
pub(super) struct Speculation<'a, S: Simd, R> {
    simd: S,
    table: &'a Outcomes<'a>,
    dual: Dual<'a, f64x8<S>>,
    /// For each pair, the marks of its successors.
    reads: Vec<u64>,
    runs: Vec<PassValues<f64, R>>,
    /// For each run, what each pair's dual found at its last visit.
    guesses: Vec<Vec<f64>>,
}

/// States that share a mark cost a needless second solve, and nothing else.
fn mark(state: u32) -> u64 {
    1 << (state % u64::BITS)
}

impl<'a, S: Simd, R: Rule> Speculation<'a, S, R> {
    pub fn new(simd: S, table: &'a Outcomes, ball: &'a Ball, runs: Vec<PassValues<f64, R>>) -> Self {
        let rows = &*table.rows;
        let reads = |pair| {
            let successors = (0..rows.shocks()).flat_map(|shock| rows.entries(pair, shock).0);
            successors.fold(0, |marks, &state| marks | mark(state))
        };
        let (reads, guesses) =
            ((0..rows.pair_count()).map(reads).collect(), vec![vec![0.0; rows.pair_count()]; runs.len()]);
        Self { simd, table, dual: Dual::new(simd, vec![ball; LANES]), reads, runs, guesses }
    }

    #[inline(always)]
    fn visit_all(&mut self, passes: &[Passes], span: Range<usize>) {
        let Self { simd, table, dual, reads, runs, guesses } = self;
        let (simd, reach, mut places) = (*simd, LANES / runs.len(), [span.start; LANES]);
        let (places, mut guess) = (&mut places[..runs.len()], f64x8::splat(simd, 0.0));
        for (values, passes) in runs.iter_mut().zip(passes) {
            values.begin(&passes.pass, &span);
        }
        while places.iter().any(|&place| place < span.end) {
            for (run, values) in runs.iter().enumerate() {
                let visits = passes[run].pass.visits[places[run]..span.end].iter().take(reach);
                for (lane, visit) in (run * reach..).zip(visits) {
                    guess[lane] = guesses[run][visit.pair as usize];
                    let put = |to: &mut f64x8<S>, own| to[lane % LANES] = own;
                    table.read_all(visit.pair as usize, &values.v, &mut dual.outcomes, put);
                }
            }
            dual.solve(simd, &mut guess);
            for (run, values) in runs.iter_mut().enumerate() {
                let (place, guesses, mut lane) = (&mut places[run], &mut guesses[run], run * reach);
                // The marks of the states whose values have changed, and the last visit's state with its value before.
                let (mut changed, mut last) = (0, (0, values.v[0]));
                values.visit_while(
                    &passes[run].pass,
                    *place..span.end.min(*place + reach),
                    #[inline(always)]
                    |visit, shock, values| {
                        changed |=
                            mark(last.0) * u64::from(values[last.0 as usize].to_bits() != last.1.to_bits());
                        if reads[visit.pair as usize] & changed != 0 {
                            return None;
                        }
                        let target = dual.target(shock)[lane % LANES];
                        guesses[visit.pair as usize] = guess[lane % LANES];
                        (last, lane, *place) =
                            ((visit.state, values[visit.state as usize]), lane + 1, *place + 1);
                        Some(target)
                    },
                );
            }
        }
    }
}

impl<S: Simd, R: Rule> Updater for Speculation<'_, S, R> {
    fn count(&self) -> usize {
        self.runs.len()
    }

    fn update(&mut self, passes: &[Passes], span: Range<usize>) {
        self.simd.vectorize(
            #[inline(always)]
            || self.visit_all(passes, span),
        );
    }

    fn snapshot(&self, run: usize) -> Snapshot {
        self.runs[run].snapshot(0)
    }
}
