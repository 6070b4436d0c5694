//! One seed's updates, made in order: against several balls side by side, or in an ordinary MDP.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, f64x8};

use super::draws::{Pass, PassTable, Passes};
use super::outcomes::{LAYERED, Outcomes, SINGLE, SURE, three_of};
use super::values::{PassValues, Updater};
use crate::ambiguity::Balls;
use crate::ambiguity::targets::{Hinges, Targets};
use crate::runtime::lanes::{Both, LANES, Lanes, Number};
use crate::tabular::learn::rule::{Algorithm, DiscountedRule, Rule, Snapshot};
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
        if let [Targets::Hinges(hinges)] = &targets[..] {
            let hinges = hinges.view();
            return visit_hinges(
                simd,
                table,
                values,
                pass,
                span,
                #[inline(always)]
                move |shock, three| hinges.target(shock, three),
            );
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
                                table.read_all(pair, values, &mut dual.outcomes, |to, own| *to = own);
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

/// A full batch and the next, around one law of two or three shock values. They share each visit's look-ups.
pub(super) struct TwoBatches<'a, S: Simd, V> {
    simd: S,
    table: &'a Outcomes<'a>,
    count: usize,
    hinges: (Hinges<f64x8<S>>, Hinges<V>),
    values: PassValues<Both<f64x8<S>, V>, DiscountedRule>,
}

impl<'a, S: Simd, V: Lanes<S>> TwoBatches<'a, S, V> {
    /// Every ball lists its corners.
    pub fn new(
        simd: S,
        table: &'a PassTable,
        balls: &[&'a Balls],
        algorithm: &Algorithm<DiscountedRule>,
        synchronous: bool,
    ) -> Self {
        let balls = Vec::from_iter(balls.iter().map(|ball| ball.at(0)));
        let hinges = Hinges::new(simd, &balls[..LANES]).zip(Hinges::new(simd, &balls[LANES..]));
        let zero = Both(f64x8::splat(simd, 0.0), V::splat(simd, 0.0));
        let values = PassValues::new(table, algorithm, synchronous, zero);
        let hinges = hinges.expect("the balls list their corners");
        Self { simd, table: &table.outcomes, count: balls.len(), hinges, values }
    }
}

impl<S: Simd, V: Lanes<S>> Updater for TwoBatches<'_, S, V> {
    fn count(&self) -> usize {
        self.count
    }

    fn update(&mut self, passes: &[Passes], span: Range<usize>) {
        let (first, second) = (self.hinges.0.view(), self.hinges.1.view());
        visit_hinges(
            self.simd,
            self.table,
            &mut self.values,
            &passes[0].pass,
            span,
            #[inline(always)]
            move |shock, [a, b, c]| {
                Both(first.target(shock, [a.0, b.0, c.0]), second.target(shock, [a.1, b.1, c.1]))
            },
        );
    }

    fn snapshot(&self, run: usize) -> Snapshot {
        self.values.snapshot(run)
    }
}

/// The visits under one law of two or three shock values. `target` takes the shock drawn and the outcomes.
fn visit_hinges<S: Simd, T: Number, R: Rule>(
    simd: S,
    table: &Outcomes,
    values: &mut PassValues<T, R>,
    pass: &Pass,
    span: Range<usize>,
    target: impl Fn(usize, [T; 3]) -> T + Copy,
) {
    simd.vectorize(
        #[inline(always)]
        || values.begin(pass, &span),
    );
    match (table.depth, table.has_sure_rewards) {
        (0, true) => visit_form::<S, T, R, SURE>(simd, table, values, pass, span, target),
        (0, false) => visit_form::<S, T, R, SINGLE>(simd, table, values, pass, span, target),
        _ => visit_form::<S, T, R, LAYERED>(simd, table, values, pass, span, target),
    }
}

/// Each form of table has a function to itself, and so all the registers.
fn visit_form<S: Simd, T: Number, R: Rule, const FORM: u8>(
    simd: S,
    table: &Outcomes,
    values: &mut PassValues<T, R>,
    pass: &Pass,
    span: Range<usize>,
    target: impl Fn(usize, [T; 3]) -> T + Copy,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let triples = table.triples(values.q.len());
            values.visit(
                pass,
                span,
                #[inline(always)]
                move |visit, shock, values| {
                    triples.target::<T, FORM>(
                        visit.pair as usize,
                        values,
                        #[inline(always)]
                        |three| target(shock, three),
                    )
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
