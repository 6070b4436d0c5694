//! The Q tables of one team and seed, side by side in vector lanes.
//!
//! A pass visits each pair once, in an order known beforehand. So at any moment `V = max Q` is the larger
//! of two running maxima: over a state's pairs already updated, and over those still to come. The
//! second is laid out by one backward sweep. That keeps V exact with no search and no branch.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch, f64x2, f64x8};

use super::outcomes::Outcomes;
use super::schedule::Pass;
use super::target::{Method, Sampling, Target};
use super::team::Team;
use super::{Lanes, Run, Task};
use crate::options::Schedule;

/// A team's runs, whatever the width and the instruction set.
pub(super) trait Batch {
    /// Makes the visits `span` of `pass`. Spans follow on from each other, from 0 in each pass.
    fn update(&mut self, pass: &Pass, span: Range<usize>);

    /// Notes each run's distance to its exact Q.
    fn record_errors(&mut self);

    fn into_runs(self: Box<Self>, seed: u64) -> Vec<Run>;
}

/// A batch at its initial Q, in the narrower vector if the team fits there.
pub(super) fn new<'a>(
    level: Level,
    task: &'a Task,
    table: &'a Outcomes,
    team: &'a Team,
) -> Box<dyn Batch + 'a> {
    dispatch!(level, simd => if team.members.len() <= 2 {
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
    values: Values<V>,
    errors: Vec<V>,
}

struct Values<V> {
    /// Whether an update is seen at once, or only by the next pass.
    at_once: bool,
    q: Vec<V>,
    /// Each state's V.
    v: Vec<V>,
    /// Each state's largest Q among the pairs updated in this pass.
    updated: Vec<V>,
    /// For each visit, the largest Q among its state's pairs that come later in this pass.
    waiting: Vec<V>,
}

impl<'a, S: Simd, V: Lanes<S>> Runs<'a, S, V> {
    fn boxed(simd: S, task: &'a Task, table: &'a Outcomes, team: &'a Team) -> Box<dyn Batch + 'a> {
        // Adding 0 turns -0 into 0, whose maximum does not depend on the instruction set.
        let initial = V::splat(simd, task.options.initial_q + 0.0);
        let (states, pairs) = (task.rows.states(), task.rows.pair_count());
        let at_once = task.options.schedule != Schedule::Synchronous;
        let values = Values {
            at_once,
            q: vec![initial; pairs],
            v: vec![initial; states],
            updated: vec![initial; states],
            waiting: vec![initial; if at_once { pairs } else { 0 }],
        };
        Box::new(Self {
            simd,
            task,
            team,
            method: Method::new(simd, team, table),
            values,
            errors: Vec::new(),
        })
    }
}

impl<S: Simd, V: Lanes<S>> Batch for Runs<'_, S, V> {
    fn update(&mut self, pass: &Pass, span: Range<usize>) {
        let Self { simd, method, values, .. } = self;
        let simd = *simd;
        simd.vectorize(
            #[inline(always)]
            || {
                if span.start == 0 {
                    begin(simd, values, pass);
                }
                method.serve(simd, Visits { values, pass, span });
            },
        );
    }

    fn record_errors(&mut self) {
        let mut errors = V::splat(self.simd, 0.0);
        for (lane, &(ball, _)) in self.team.members.iter().enumerate() {
            let gaps =
                self.values.q.iter().zip(&self.task.exact_q[ball]).map(|(q, exact)| (q[lane] - exact).abs());
            // The bits of a size order as it does, and a NaN comes last.
            errors[lane] = f64::from_bits(gaps.map(f64::to_bits).max().unwrap_or(0));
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

/// Closes the last pass and prepares this one.
#[inline(always)]
fn begin<S: Simd, V: Lanes<S>>(simd: S, values: &mut Values<V>, pass: &Pass) {
    let none = V::splat(simd, f64::NEG_INFINITY);
    let (q, largest) = (&values.q[..], &mut values.updated[..]);
    for (v, largest) in values.v.iter_mut().zip(largest.iter_mut()) {
        (*v, *largest) = (*largest, none);
    }
    for (waiting, visit) in values.waiting.iter_mut().zip(&pass.visits).rev() {
        let largest = &mut largest[visit.state as usize];
        (*waiting, *largest) = (*largest, largest.max(q[visit.pair as usize]));
    }
    largest.fill(none);
}

/// The updates of part of a pass.
struct Visits<'a, V> {
    values: &'a mut Values<V>,
    pass: &'a Pass,
    span: Range<usize>,
}

impl<S: Simd, V: Lanes<S>> Sampling<S, V> for Visits<'_, V> {
    #[inline(always)]
    fn run(self, simd: S, target: &mut impl Target<S, V>) {
        let Self { values, pass, span } = self;
        let (step, at_once) = (pass.step, values.at_once);
        let (q, v, waiting) = (&mut values.q[..], &mut values.v[..], &values.waiting[..]);
        let updated = &mut values.updated[..v.len()];
        for ((index, visit), &shock) in span.clone().zip(&pass.visits[span.clone()]).zip(&pass.shocks[span]) {
            let (pair, state) = (visit.pair as usize, visit.state as usize);
            // The target arrives last, so as little as possible waits for it.
            let (kept, others) = (q[pair].mul_add_precise(-step, q[pair]), updated[state]);
            let new = target.sample(simd, pair, shock.into(), v).mul_add_precise(step, kept);
            (q[pair], updated[state]) = (new, others.max(new));
            if at_once {
                v[state] = others.max(waiting[index]).max(new);
            }
        }
    }
}
