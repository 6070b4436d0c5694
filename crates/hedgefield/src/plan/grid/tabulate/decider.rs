//! The one way in which a choice becomes a decision that meets the limits.
//!
//! Whatever is continuous in it moves until the limits hold. If that cannot be done, the first choice for which it
//! can stands in. Where there is none, the choice stays unmet: no real path need ever reach that situation.

use std::ops::Range;

use crate::control::Enforcer;
use crate::error::Result;
use crate::plan::grid::points::Policies;
use crate::population::{Batch, Model};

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
        feasible.resize(batch.len(), true);
        enforcer.enforce(batch, feasible)?;
        let first_met = |batch: &Batch, feasible: &[bool], mut cases: Range<usize>| {
            cases.find(|&case| feasible[case]).map(|case| Vec::from_iter(batch.decision_of(case)))
        };
        let mut cases = 0..0;
        for (situation, choices) in situations.chunks_exact(model.situation_len()).zip(choices) {
            cases = cases.end..cases.end + choices.len();
            if !feasible[cases.clone()].contains(&false) {
                continue;
            }
            let count = policies.count_at(situation);
            let stand_in = if choices.len() == count {
                first_met(batch, feasible, cases.clone())
            } else {
                let (mut all, mut met) = (Batch::of(model), vec![true; count]);
                all.set_step(step);
                policies.fill(situation, std::slice::from_ref(&(0..count as u32)), &mut all);
                enforcer.enforce(&mut all, &mut met)?;
                first_met(&all, &met, 0..count)
            };
            let Some(decision) = stand_in else { continue };
            for case in cases.clone() {
                if !std::mem::replace(&mut feasible[case], true) {
                    batch.set(case, &[], &decision);
                }
            }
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
