//! Passes for runs that share no vector with other radii: one ball, any rule, and a few seeds.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x2};

use super::Prepared;
use super::ahead::{Ahead, WIDTH};
use super::dual::needs_dual;
use super::schedule::{Pass, Passes};
use super::target::{Method, Sampling, Target};
use super::team::Team;
use super::values::{Rule, Values};
use crate::ambiguity::Balls;
use crate::options::Schedule;

/// In a table with more pairs than this, one run can fill a vector by itself.
const SMALL: usize = 4096;

/// One run in progress.
pub(crate) struct Solo<'a, R> {
    pub passes: Passes<'a>,
    pub values: Values<f64, R>,
}

/// Makes the same span of visits in each run, whatever the kind of target and the instruction set.
pub(super) trait Driver<R> {
    fn visit(&mut self, runs: &mut [Solo<R>], span: Range<usize>);
}

/// Runs that keep in step.
pub(crate) struct Solos<'a, R> {
    pub runs: Vec<Solo<'a, R>>,
    driver: Box<dyn Driver<R> + 'a>,
}

impl Prepared<'_> {
    /// How many seeds gain by running together against this ball.
    pub fn together(&self, ball: &Balls) -> usize {
        if looks_ahead(ball) && self.pairs() <= SMALL { WIDTH } else { 1 }
    }
}

pub(super) fn looks_ahead(ball: &Balls) -> bool {
    matches!(ball.all(), [only] if needs_dual(only))
}

impl<'a, R: Rule<f64>> Solos<'a, R> {
    /// There are at most [`Prepared::together`] seeds.
    pub fn new(
        table: &'a Prepared,
        ball: &'a Balls,
        schedule: Schedule,
        rule: R,
        initial_q: f64,
        seeds: &[u64],
    ) -> Self {
        assert!(seeds.len() <= table.together(ball));
        let run = |&seed: &u64| Solo {
            passes: Passes::new(table, schedule, seed),
            values: Values::new(table, schedule, rule, initial_q),
        };
        let driver = dispatch!(table.level, simd => driver(simd, table, ball, seeds.len()));
        Self { runs: seeds.iter().map(run).collect(), driver }
    }

    /// Makes so many more updates in each run.
    pub fn advance(&mut self, mut updates: u64) {
        while updates > 0 {
            let spans = self.runs.iter_mut().map(|run| run.passes.next(updates));
            let Some(span) = spans.reduce(|same, _| same) else { return };
            if span.start == 0 {
                self.runs.iter_mut().for_each(|run| run.values.begin(&run.passes.pass));
            }
            updates -= span.len() as u64;
            self.driver.visit(&mut self.runs, span);
        }
    }
}

fn driver<'a, S: Simd, R: Rule<f64>>(
    simd: S,
    table: &'a Prepared,
    ball: &'a Balls,
    runs: usize,
) -> Box<dyn Driver<R> + 'a> {
    if table.own_rewards.is_some() {
        Box::new((simd, table))
    } else if looks_ahead(ball) {
        Box::new(Ahead::new(simd, &table.outcomes, ball.at(0), runs))
    } else {
        Box::new((simd, Method::<f64x2<S>>::new(simd, &Team { members: vec![(0, ball)] }, &table.outcomes)))
    }
}

/// In an ordinary MDP the target is the reward plus the discounted worth of the drawn successor.
impl<S: Simd, R: Rule<f64>> Driver<R> for (S, &Prepared<'_>) {
    fn visit(&mut self, runs: &mut [Solo<R>], span: Range<usize>) {
        let (table, Solo { passes: Passes { pass, .. }, values }) = (self.1, &mut runs[0]);
        self.0.vectorize(
            #[inline(always)]
            || {
                let rewards = if pass.rewards.is_empty() { &table.rewards } else { &pass.rewards };
                let (rewards, discount) = (&rewards[..values.q.len()], table.outcomes.discount);
                values.visit(
                    pass,
                    span,
                    #[inline(always)]
                    |pair, next, values| values[next].mul_add(discount, rewards[pair]),
                );
            },
        );
    }
}

impl<S: Simd, R: Rule<f64>> Driver<R> for (S, Method<'_, f64x2<S>>) {
    fn visit(&mut self, runs: &mut [Solo<R>], span: Range<usize>) {
        let Solo { passes, values } = &mut runs[0];
        self.1.serve(self.0, FirstLane { values, pass: &passes.pass, span });
    }
}

/// The updates of part of a pass, from the first lane's targets.
struct FirstLane<'a, R> {
    values: &'a mut Values<f64, R>,
    pass: &'a Pass,
    span: Range<usize>,
}

impl<S: Simd, R: Rule<f64>> Sampling<S, f64x2<S>> for FirstLane<'_, R> {
    #[inline(always)]
    fn run(self, simd: S, target: &mut impl Target<S, f64x2<S>>) {
        self.values.visit(
            self.pass,
            self.span,
            #[inline(always)]
            |pair, shock, values| target.sample(simd, pair, shock, values)[0],
        );
    }
}
