//! The one way in which a choice becomes a decision that meets the limits.
//!
//! Whatever is continuous in it moves until the limits hold. If that cannot be done, the first choice for which it
//! can stands in. A situation with no such choice may be one that no real path reaches, so it is no error here. Only
//! the choices that come nearest are open there, so that it neither lures a plan nor spoils its neighbours' values.

use std::ops::Range;

use crate::control::Enforcer;
use crate::error::Result;
use crate::plan::grid::points::Policies;
use crate::plan::grid::support::least;
use crate::population::{Batch, Model};

/// Two choices miss the limits equally within this share.
const SAME_EXCESS: f64 = 1e-6;

pub(crate) struct Decider<'a> {
    model: &'a Model,
    policies: &'a Policies,
    enforcer: Option<Enforcer<'a>>,
    /// For each case of the last batch, whether it meets the limits. It is empty if there are none.
    feasible: Vec<bool>,
}

impl<'a> Decider<'a> {
    pub fn new(model: &'a Model, policies: &'a Policies) -> Self {
        let enforcer = model.structure().limits.is_some().then(|| Enforcer::new(model));
        Self { model, policies, enforcer, feasible: Vec::new() }
    }

    /// Fills a batch with the decisions of one choice, all or none at each of some situations, which lie end to end.
    pub fn fill(
        &mut self,
        situations: &[f64],
        choices: &[Range<u32>],
        step: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        let Self { model, policies, enforcer, feasible } = self;
        batch.set_step(step);
        policies.fill(situations, choices, batch);
        let Some(enforcer) = enforcer else { return Ok(()) };
        let excesses = enforce(enforcer, batch)?;
        feasible.clear();
        let mut cases = 0..0;
        for (situation, choices) in situations.chunks_exact(model.situation_len()).zip(choices) {
            cases = cases.end..cases.end + choices.len();
            if excesses[cases.clone()].iter().all(|&excess| excess == 0.0) {
                feasible.resize(cases.end, true);
                continue;
            }
            let count = policies.count_at(situation);
            let (least, stand_in) = if choices.len() == count {
                nearest(batch, &excesses, cases.clone())
            } else {
                let mut all = Batch::of(model);
                all.set_step(step);
                policies.fill(situation, std::slice::from_ref(&(0..count as u32)), &mut all);
                let excesses = enforce(enforcer, &mut all)?;
                nearest(&all, &excesses, 0..count)
            };
            let too_far = cases.clone().filter(|&case| excesses[case] > least * (1.0 + SAME_EXCESS));
            too_far.for_each(|case| batch.set(case, &[], &stand_in));
            feasible.resize(cases.end, least == 0.0);
        }
        Ok(())
    }

    /// Whether a case of the last batch meets the limits.
    pub fn is_met(&self, case: usize) -> bool {
        self.feasible.get(case) != Some(&false)
    }

    /// The error that names the limit and the situation, unless [`Self::is_met`].
    pub fn require_met(&self, batch: &Batch, case: usize) -> Result<()> {
        let unmet = self.enforcer.as_ref().filter(|_| !self.is_met(case));
        unmet.map_or(Ok(()), |enforcer| Err(enforcer.unmeetable(batch, case)))
    }
}

/// Moves the decisions towards the limits, and gives by how much each still misses them in all: 0 if it meets them.
fn enforce(enforcer: &Enforcer, batch: &mut Batch) -> Result<Vec<f64>> {
    let (mut feasible, mut excesses) = (vec![true; batch.len()], vec![0.0; batch.len()]);
    enforcer.enforce(batch, &mut feasible)?;
    if feasible.contains(&false) {
        let slopes = enforcer.gaps.slopes(batch)?;
        for case in (0..batch.len()).filter(|&case| !feasible[case]) {
            let limits = enforcer.gaps.list().iter().enumerate();
            let each = limits.map(|(place, limit)| limit.excess(slopes.gap(place, case)).max(0.0));
            excesses[case] = each.sum::<f64>().max(f64::MIN_POSITIVE);
        }
    }
    Ok(excesses)
}

/// The least excess among some cases, and the first decision that has it.
fn nearest(batch: &Batch, excesses: &[f64], cases: Range<usize>) -> (f64, Vec<f64>) {
    let (place, excess) = least(excesses[cases.clone()].iter().copied());
    (excess, batch.decision_of(cases.start + place).collect())
}
