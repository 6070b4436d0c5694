//! One seed's updates, made in order: against several balls side by side, or in an ordinary MDP.

use std::ops::Range;

use fearless_simd::Simd;

use super::draws::{Pass, PassTable, Passes};
use super::outcomes::{Outcomes, three_of};
use super::values::{PassValues, Updater};
use crate::ambiguity::Balls;
use crate::ambiguity::targets::{Hinges, Targets};
use crate::runtime::lanes::Lanes;
use crate::tabular::learn::rule::{Algorithm, Rule, Snapshot};
use crate::tabular::table::Nature;

/// A run against one ball in each lane.
pub(super) struct BallBatch<'a, S, V, R> {
    simd: S,
    table: &'a Outcomes<'a>,
    count: usize,
    /// One for each row of the law.
    targets: Vec<Targets<'a, V>>,
    /// What each pair's dual found at its last visit, if duals are solved.
    guesses: Vec<V>,
    values: PassValues<V, R>,
}

impl<'a, S: Simd, V: Lanes<S>, R: Rule> BallBatch<'a, S, V, R> {
    pub fn new(
        simd: S,
        table: &'a PassTable,
        balls: &[&'a Balls],
        algorithm: &Algorithm<R>,
        synchronous: bool,
    ) -> Self {
        let around = |row| Targets::new(simd, balls.iter().map(|ball| ball.at(row)).collect());
        let (targets, zero) = (Vec::from_iter((0..balls[0].rows()).map(around)), V::splat(simd, 0.0));
        let solves = targets.iter().any(|targets| matches!(targets, Targets::Dual(_)));
        let guesses = vec![zero; if solves { table.pairs() } else { 0 }];
        let values = PassValues::new(table, algorithm, synchronous, zero);
        Self { simd, table: &table.outcomes, count: balls.len(), targets, guesses, values }
    }
}

impl<S: Simd, V: Lanes<S>, R: Rule> Updater for BallBatch<'_, S, V, R> {
    fn count(&self) -> usize {
        self.count
    }

    fn update(&mut self, passes: &[Passes], span: Range<usize>) {
        let Self { simd, table, ref mut targets, ref mut guesses, ref mut values, .. } = *self;
        let pass = &passes[0].pass;
        match (&targets[..], table.depth) {
            ([Targets::Hinges(hinges)], 0) => {
                return visit_hinges::<S, V, R, false>(simd, hinges, table, values, pass, span);
            }
            ([Targets::Hinges(hinges)], _) => {
                return visit_hinges::<S, V, R, true>(simd, hinges, table, values, pass, span);
            }
            _ => {}
        }
        let (rows, [first, second, last]) = (targets.len() as u32, three_of(table.rows.shocks()));
        simd.vectorize(
            #[inline(always)]
            || {
                values.begin(pass, &span);
                values.visit(
                    pass,
                    span,
                    #[inline(always)]
                    |visit, shock, values| {
                        let pair = visit.pair as usize;
                        match &mut targets[if rows == 1 { 0 } else { (visit.state % rows) as usize }] {
                            Targets::Nominal => table.read(pair, shock, values),
                            Targets::Hinges(hinges) => {
                                let three = [
                                    table.read(pair, first, values),
                                    table.read(pair, second, values),
                                    table.read(pair, last, values),
                                ];
                                hinges.view().target(shock, three)
                            }
                            Targets::Dual(dual) => {
                                for (shock, outcome) in dual.outcomes.iter_mut().enumerate() {
                                    *outcome = table.read(pair, shock, values);
                                }
                                dual.solve(simd, &mut guesses[pair]);
                                dual.target(shock)
                            }
                        }
                    },
                );
            },
        );
    }

    fn snapshot(&self, run: usize) -> Snapshot {
        self.values.snapshot(run)
    }
}

/// One law of two or three shock values has a function to itself, and so all the registers.
fn visit_hinges<S: Simd, V: Lanes<S>, R: Rule, const LAYERED: bool>(
    simd: S,
    hinges: &Hinges<V>,
    table: &Outcomes,
    values: &mut PassValues<V, R>,
    pass: &Pass,
    span: Range<usize>,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            values.begin(pass, &span);
            let (hinges, triples) = (hinges.view(), table.triples(values.q.len()));
            values.visit(
                pass,
                span,
                #[inline(always)]
                move |visit, shock, values| {
                    hinges.target(shock, triples.read::<V, LAYERED>(visit.pair as usize, values))
                },
            );
        },
    );
}

/// A run in an ordinary MDP, whose target is the reward plus the discounted value of the drawn successor, with
/// nature's correction if there are sets.
pub(super) struct Watkins<'a, S, R> {
    pub simd: S,
    pub table: &'a PassTable<'a>,
    pub values: PassValues<f64, R>,
}

impl<S: Simd, R: Rule> Updater for Watkins<'_, S, R> {
    fn count(&self) -> usize {
        1
    }

    fn update(&mut self, passes: &[Passes], span: Range<usize>) {
        let (pass, discount) = (&passes[0].pass, self.table.outcomes.discount);
        let rewards = if pass.rewards.is_empty() { &self.table.rewards[..] } else { &pass.rewards };
        if let Some(mut nature) = self.table.mdp.filter(|table| table.sets.is_some()).map(Nature::new) {
            let (pairs, offset) = (nature.table.rows.pair_count(), self.table.stage_offset());
            self.values.begin(pass, &span);
            return self.values.visit(pass, span, |visit, next, values| {
                let (pair, stage) = (visit.pair as usize % pairs, visit.pair as usize / pairs);
                let correction = nature.correction(pair, discount, &values[(stage + 1) * offset..]);
                rewards[visit.pair as usize] + discount * values[next] + correction
            });
        }
        self.simd.vectorize(
            #[inline(always)]
            || {
                self.values.begin(pass, &span);
                let rewards = &rewards[..self.values.q.len()];
                self.values.visit(
                    pass,
                    span,
                    #[inline(always)]
                    move |visit, next, values| values[next].mul_add(discount, rewards[visit.pair as usize]),
                );
            },
        );
    }

    fn snapshot(&self, _: usize) -> Snapshot {
        self.values.snapshot(0)
    }
}
