//! Q and `V = max Q` through a pass, for one run or for one in each lane.
//!
//! A pass visits each pair once, in an order known beforehand. So at any moment V is the larger of two
//! running maxima: over a state's pairs already updated, and over those still to come. The second is laid
//! out by one backward sweep. That keeps V exact with no search and no branch.

use std::ops::Range;

use super::draws::{PairVisit, Pass, PassTable, Passes};
use crate::runtime::lanes::Number;
use crate::tabular::learn::rule::{Algorithm, Rule, Snapshot};

/// Some runs' values with their way of finding targets, whatever the rule and the instruction set.
pub(super) trait Updater {
    fn count(&self) -> usize;

    /// Makes the visits `span` of each seed's pass. Spans follow on from each other, from 0 in each pass.
    fn update(&mut self, passes: &[Passes], span: Range<usize>);

    fn snapshot(&self, run: usize) -> Snapshot;
}

pub(super) struct PassValues<T, R> {
    rule: R,
    pub q: Vec<T>,
    /// What each state is worth as a next state.
    pub v: Vec<T>,
    /// Each state's largest Q among the pairs updated in this pass.
    updated: Vec<T>,
    /// For each visit, the largest Q among its state's pairs that come later in this pass.
    waiting: Vec<T>,
    /// Whether an update is seen only by the next pass.
    synchronous: bool,
    /// The states that have pairs.
    states: usize,
}

impl<T: Number, R: Rule> PassValues<T, R> {
    pub fn new(table: &PassTable, algorithm: &Algorithm<R>, synchronous: bool, zero: T) -> Self {
        // Adding 0 turns -0 into 0, whose maximum does not depend on the instruction set.
        let (initial, rule, mut trial) =
            (zero.filled(algorithm.initial_q + 0.0), algorithm.rule, algorithm.rule);
        let (states, q) = (table.states(), vec![initial; table.pairs()]);
        let mut v = Vec::from_iter((0..states).map(|state| trial.value(state, initial)));
        let last = table.mdp.iter().flat_map(|mdp| mdp.final_values).take(table.stage_offset());
        v.extend(last.map(|&value| zero.filled(value)));
        v.resize(states + table.stage_offset(), zero);
        Self { rule, updated: v.clone(), waiting: q.clone(), q, v, synchronous, states }
    }

    /// Comes before the visits `span`, and lays out the pass if they are its first.
    #[inline(always)]
    pub fn begin(&mut self, pass: &Pass, span: &Range<usize>) {
        if span.start > 0 {
            return;
        }
        let (q, largest) = (&self.q[..], &mut self.updated[..]);
        let none = q[0].filled(f64::NEG_INFINITY);
        if !self.synchronous {
            largest.fill(none);
            for (waiting, visit) in self.waiting.iter_mut().zip(&pass.visits).rev() {
                let (own, largest) = (q[visit.pair as usize], &mut largest[visit.state as usize]);
                (*waiting, *largest) = (*largest, largest.larger(own));
            }
        }
        largest.fill(none);
    }

    /// Makes the visits `span` of `pass`. `target` takes a visit, what was drawn for it, and the states' values.
    #[inline(always)]
    pub fn visit(
        &mut self,
        pass: &Pass,
        span: Range<usize>,
        mut target: impl FnMut(PairVisit, usize, &[T]) -> T,
    ) {
        self.visit_while(
            pass,
            span,
            #[inline(always)]
            move |visit, drawn, values| Some(target(visit, drawn, values)),
        );
    }

    /// [`Self::visit`], which stops before the first visit that gets no target.
    #[inline(always)]
    pub fn visit_while(
        &mut self,
        pass: &Pass,
        span: Range<usize>,
        mut target: impl FnMut(PairVisit, usize, &[T]) -> Option<T>,
    ) {
        // A local rule stays in registers, and slices of one length share their checks.
        let (mut rule, synchronous, q, v) = (self.rule, self.synchronous, &mut self.q[..], &mut self.v[..]);
        let (step, drawn, updated) = (pass.step, &pass.drawn[..q.len()], &mut self.updated[..v.len()]);
        for (&visit, &waiting) in pass.visits[span.clone()].iter().zip(&self.waiting[span.clone()]) {
            let (pair, state) = (visit.pair as usize, visit.state as usize);
            let (old, others) = (q[pair], updated[state]);
            let Some(target) = target(visit, drawn[pair] as usize, v) else {
                self.rule = rule;
                return;
            };
            let new = rule.update(old, target, step);
            (q[pair], updated[state]) = (new, others.larger(new));
            if !synchronous {
                v[state] = rule.value(state, others.larger(waiting).larger(new));
            }
        }
        if synchronous && span.end == q.len() && !span.is_empty() {
            rule.end_pass(q);
            for (state, (v, &highest)) in v[..self.states].iter_mut().zip(&*updated).enumerate() {
                *v = rule.value(state, highest);
            }
        }
        self.rule = rule;
    }

    pub fn snapshot(&self, lane: usize) -> Snapshot {
        Snapshot {
            q: self.q.iter().map(|q| q.lane(lane)).collect(),
            gain: self.rule.gain(),
            visits: Vec::new(),
        }
    }
}
