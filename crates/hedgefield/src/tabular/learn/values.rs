//! Q and `V = max Q` through a pass, for one run or for one in each lane.
//!
//! A pass visits each pair once, in an order known beforehand. So at any moment V is the larger of two
//! running maxima: over a state's pairs already updated, and over those still to come. The second is laid
//! out by one backward sweep. That keeps V exact with no search and no branch.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat, f64x2, f64x8};

use super::Prepared;
use super::schedule::Pass;
use crate::options::{LearnOptions, Schedule};
use crate::population::Criterion;

/// A number, or a vector of them. Each lane rounds as the plain number does.
pub(crate) trait Number: Copy {
    fn filled(self, number: f64) -> Self;
    fn larger(self, other: Self) -> Self;
    /// `self * factor + term`, rounded once.
    fn times_plus(self, factor: f64, term: Self) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn filled(self, number: f64) -> Self {
        number
    }

    /// One instruction, where `f64::max` takes several.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn times_plus(self, factor: f64, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

macro_rules! numbers {
    ($($vector:ident),*) => {$(
        impl<S: Simd> Number for $vector<S> {
            #[inline(always)]
            fn filled(self, number: f64) -> Self {
                Self::splat(self.simd, number)
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn times_plus(self, factor: f64, term: Self) -> Self {
                self.mul_add_precise(factor, term)
            }
        }
    )*};
}
numbers!(f64x2, f64x8);

/// How Q follows its targets.
pub(crate) trait Rule<T>: Copy {
    /// A pass begins, after so many others.
    fn begin(&mut self, passes: u64);

    /// A pair's new Q.
    fn update(&mut self, old: T, target: T) -> T;

    /// What a state is worth as a next state, when its highest Q is first seen to be this.
    #[inline(always)]
    fn worth(&mut self, _state: usize, highest: T) -> T {
        highest
    }

    /// A synchronous pass has ended with this Q.
    fn close(&mut self, _q: &[T]) {}
}

/// `Q += step * (target - Q)`.
#[derive(Clone, Copy)]
pub(super) struct Discounted<'a> {
    options: &'a LearnOptions,
    decay: f64,
    step: f64,
}

impl<'a> Discounted<'a> {
    pub fn new(options: &'a LearnOptions, criterion: Criterion) -> Self {
        Self { options, decay: step_decay(criterion), step: 0.0 }
    }

    /// The step of a pair that has been visited so many times before.
    #[inline]
    pub fn step(&self, before: u64) -> f64 {
        match self.options.step_exponent {
            Some(exponent) => (before as f64 + 1.0).powf(-exponent),
            None => 1.0 / (1.0 + self.decay * before as f64),
        }
    }
}

/// One over the span: the number of steps that a value looks ahead.
pub(crate) fn step_decay(criterion: Criterion) -> f64 {
    match criterion {
        Criterion::Horizon { steps, discount } => (1.0 - discount).max(1.0 / steps as f64),
        _ => 1.0 - criterion.discount(),
    }
}

impl<T: Number> Rule<T> for Discounted<'_> {
    fn begin(&mut self, passes: u64) {
        self.step = self.step(passes);
    }

    /// The target arrives last, so as little as possible waits for it.
    #[inline(always)]
    fn update(&mut self, old: T, target: T) -> T {
        target.times_plus(self.step, old.times_plus(-self.step, old))
    }
}

pub(crate) struct Values<T, R> {
    pub rule: R,
    pub q: Vec<T>,
    /// What each state is worth as a next state.
    pub(super) v: Vec<T>,
    /// Each state's largest Q among the pairs updated in this pass.
    updated: Vec<T>,
    /// For each visit, the largest Q among its state's pairs that come later in this pass.
    waiting: Vec<T>,
    /// The states that have pairs.
    states: usize,
    /// Whether an update is seen at once, or only by the next pass.
    at_once: bool,
    passes: u64,
}

impl<T: Number, R: Rule<T>> Values<T, R> {
    pub(super) fn new(table: &Prepared, schedule: Schedule, rule: R, initial: T) -> Self {
        // Adding 0 turns -0 into 0, whose maximum does not depend on the instruction set.
        let ([states, ends], zero) = (table.states(), initial.filled(0.0));
        let (initial, mut trial) = (initial.times_plus(1.0, zero), rule);
        let mut v: Vec<T> = (0..states).map(|state| trial.worth(state, initial)).collect();
        v.resize(states + ends, zero);
        let (q, at_once) = (vec![initial; table.pairs()], schedule != Schedule::Synchronous);
        Self { rule, updated: v.clone(), waiting: q.clone(), q, v, states, at_once, passes: 0 }
    }

    /// Makes the visits `span` of `pass`, where spans follow on from each other. `target` takes a pair, what
    /// was drawn for it, and the states' worth.
    #[inline(always)]
    pub(super) fn visit(
        &mut self,
        pass: &Pass,
        span: Range<usize>,
        mut target: impl FnMut(usize, usize, &[T]) -> T,
    ) {
        // A local rule stays in registers, and slices of one length share their checks.
        let (mut rule, at_once, q, v) = (self.rule, self.at_once, &mut self.q[..], &mut self.v[..]);
        let (drawn, updated) = (&pass.drawn[..q.len()], &mut self.updated[..v.len()]);
        for (visit, &waiting) in pass.visits[span.clone()].iter().zip(&self.waiting[span.clone()]) {
            let (pair, state) = (visit.pair as usize, visit.state as usize);
            let (old, others) = (q[pair], updated[state]);
            let new = rule.update(old, target(pair, drawn[pair] as usize, v));
            (q[pair], updated[state]) = (new, others.larger(new));
            if at_once {
                v[state] = rule.worth(state, others.larger(waiting).larger(new));
            }
        }
        if !at_once && span.end == q.len() {
            rule.close(q);
            for (state, (v, &highest)) in v[..self.states].iter_mut().zip(&*updated).enumerate() {
                *v = rule.worth(state, highest);
            }
        }
        self.rule = rule;
    }

    /// Comes before a pass's first visit.
    #[inline(always)]
    pub(super) fn begin(&mut self, pass: &Pass) {
        self.rule.begin(self.passes);
        self.passes += 1;
        let (q, largest) = (&self.q[..], &mut self.updated[..]);
        let none = q[0].filled(f64::NEG_INFINITY);
        if self.at_once {
            largest.fill(none);
            for (waiting, visit) in self.waiting.iter_mut().zip(&pass.visits).rev() {
                let (own, largest) = (q[visit.pair as usize], &mut largest[visit.state as usize]);
                (*waiting, *largest) = (*largest, largest.larger(own));
            }
        }
        largest.fill(none);
    }
}
