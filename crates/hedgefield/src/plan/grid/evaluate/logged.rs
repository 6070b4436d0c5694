//! What a policy that was learned from a log may choose.

use crate::error::checked_law;
use crate::plan::grid::points::Stencils;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::support::{Site, Support, point_of};

impl GridPolicy {
    /// Whether it was learned from a log, and so takes only the policies that the log took.
    pub fn is_from_log(&self) -> bool {
        self.problem.support.is_some()
    }

    /// If it was learned from a log that never reached a population: the nearest grid point that the log
    /// did reach, whose policies it chooses among.
    pub fn stand_in(&self, shares: &[f64]) -> Option<Vec<f64>> {
        let shares = checked_law("", shares, self.model().states.count()).ok()?;
        self.site(&shares).filter(|(.., reached)| !reached).map(|(_, site, _)| site.shares.clone())
    }

    /// If it was learned from a log: the choices open at a population, rising.
    pub(crate) fn logged_choices(&self, shares: &[f64]) -> Option<Vec<u32>> {
        let (support, site, _) = self.site(shares)?;
        let mut choices: Vec<u32> =
            site.pairs.clone().map(|pair| support.choice(pair, shares, &self.problem.policies)).collect();
        choices.sort_unstable();
        choices.dedup();
        Some(choices)
    }

    fn site(&self, shares: &[f64]) -> Option<(&Support, &Site, bool)> {
        let support = self.problem.support.as_deref()?;
        let point = point_of(&*self.problem.grid, shares, &mut Stencils::default());
        let (site, reached) = support.site_for(point, shares);
        Some((support, &support.sites[site], reached))
    }
}
