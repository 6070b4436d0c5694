//! The verdicts on a grid's policy: at its start, and wherever it is asked to decide.

use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::planned::is_start;
use crate::plan::{Audit, Planned, Verdict};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Effort, SimulateOptions};

impl GridPolicy {
    /// Checks it from its model's start, and has it remember the verdict.
    pub(crate) fn audit(&mut self, observer: &dyn Observer) -> Result<Audit> {
        if self.model().start.is_none() {
            return Ok(Audit::None);
        }
        let claim = self.claim();
        let audit = Audit::within(self, claim, &SimulateOptions::default(), Effort::QUICK, observer)?;
        let structure = self.model().structure();
        if matches!(audit, Audit::Failed(_)) && (structure.limits.is_some() || !structure.stocks.is_empty()) {
            // The grid passes over a limit that cannot be met, or a stock below 0. A plan whose own paths meet one is no plan.
            self.totals_under(&self.model().shock.law, &Quiet(observer))?;
        }
        self.verdict = audit.verdict(claim);
        Ok(audit)
    }

    /// What its check from the model's start found, if it had one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The verdict on the `claim` that [`Self::act`] makes at a population or a situation, or why it cannot be checked.
    pub fn check(
        &self,
        claim: f64,
        shares: &[f64],
        last: Option<&[f64]>,
        step: usize,
        observer: &dyn Observer,
    ) -> Result<Result<Verdict, String>> {
        let (model, shares) = (self.model(), &self.situation_at(shares, step)?);
        let at_start = is_start(model, shares, self.latest(last)?, step);
        if let Some(verdict) = self.verdict.filter(|_| at_start) {
            return Ok(Ok(verdict));
        }
        let start = (!at_start).then(|| shares.to_vec());
        let place = SimulateOptions { start, last: last.map(Vec::from), step, ..Default::default() };
        Ok(match Audit::within(self, claim, &place, Effort::QUICK, observer)? {
            Audit::Failed(reason) => Err(reason),
            done => Ok(done.verdict(claim).expect("the policy was followed")),
        })
    }
}
