//! The Q tables of one team and seed, side by side in vector lanes.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x2, f64x8};

use super::schedule::Pass;
use super::target::{Method, Sampling, Target};
use super::team::Team;
use super::values::{Discounted, Values};
use super::{Lanes, Prepared, Run, Task};

/// A team's runs, whatever the width and the instruction set.
pub(super) trait Batch {
    /// Makes the visits `span` of `pass`. Spans follow on from each other, from 0 in each pass.
    fn update(&mut self, pass: &Pass, span: Range<usize>);

    /// Notes each run's distance to its exact Q.
    fn record_errors(&mut self);

    fn into_runs(self: Box<Self>, seed: u64) -> Vec<Run>;
}

/// A batch at its initial Q, in the narrower vector if the team fits there.
pub(super) fn new<'a>(task: &'a Task, table: &'a Prepared, team: &'a Team) -> Box<dyn Batch + 'a> {
    dispatch!(table.level, simd => if team.members.len() <= 2 {
        Runs::<_, f64x2<_>>::boxed(simd, task, table, team)
    } else {
        Runs::<_, f64x8<_>>::boxed(simd, task, table, team)
    })
}

struct Runs<'a, S, V> {
    simd: S,
    task: &'a Task<'a>,
    team: &'a Team<'a>,
    method: Method<'a, V>,
    values: Values<V, Discounted<'a>>,
    errors: Vec<V>,
}

impl<'a, S: Simd, V: Lanes<S>> Runs<'a, S, V> {
    fn boxed(simd: S, task: &'a Task, table: &'a Prepared, team: &'a Team) -> Box<dyn Batch + 'a> {
        let (options, method) = (task.options, Method::new(simd, team, &table.outcomes));
        let values = Values::new(table, options.schedule, task.rule(), V::splat(simd, options.initial_q));
        Box::new(Self { simd, task, team, method, values, errors: Vec::new() })
    }
}

impl<S: Simd, V: Lanes<S>> Batch for Runs<'_, S, V> {
    fn update(&mut self, pass: &Pass, span: Range<usize>) {
        if span.start == 0 {
            self.simd.vectorize(
                #[inline(always)]
                || self.values.begin(pass),
            );
        }
        self.method.serve(self.simd, Visits { values: &mut self.values, pass, span });
    }

    fn record_errors(&mut self) {
        let mut errors = V::splat(self.simd, 0.0);
        for (lane, &(ball, _)) in self.team.members.iter().enumerate() {
            errors[lane] = super::distance(self.values.q.iter().map(|q| &q[lane]), &self.task.exact_q[ball]);
        }
        self.errors.push(errors);
    }

    fn into_runs(self: Box<Self>, seed: u64) -> Vec<Run> {
        let column = |vectors: &[V], lane: usize| vectors.iter().map(|vector| vector[lane]).collect();
        let run = |lane, ball| Run {
            ball,
            seed,
            q: column(&self.values.q, lane),
            errors: column(&self.errors, lane),
        };
        self.team.members.iter().enumerate().map(|(lane, &(ball, _))| run(lane, ball)).collect()
    }
}

/// The updates of part of a pass.
struct Visits<'a, 'b, V> {
    values: &'a mut Values<V, Discounted<'b>>,
    pass: &'a Pass,
    span: Range<usize>,
}

impl<S: Simd, V: Lanes<S>> Sampling<S, V> for Visits<'_, '_, V> {
    #[inline(always)]
    fn run(self, simd: S, target: &mut impl Target<S, V>) {
        self.values.visit(
            self.pass,
            self.span,
            #[inline(always)]
            |pair, shock, values| target.sample(simd, pair, shock, values),
        );
    }
}
