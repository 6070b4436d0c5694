//! Paths that see every choice of a grid's policy at each step, so that they can explore.

use std::ops::Range;

use rayon::prelude::*;

use super::{Lookahead, Turn};
use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::runtime::progress::Observer;

/// How many paths a thread steps together.
const GROUP: usize = 32;

/// Likewise, for dynamics whose calls are costly.
const COSTLY_GROUP: usize = 1024;

/// One path: it draws its own shocks and keeps its own records.
pub(crate) trait Walker: Send {
    /// Changes the common start to this path's own.
    fn begin(&self, _shares: &mut [f64]) {}

    /// Its latest shock.
    fn last(&self) -> usize;

    /// The choice that it makes at a population in place of the best.
    fn insists_on(&self, _shares: &[f64]) -> Option<u32> {
        None
    }

    /// Takes one step, and writes the next population.
    fn turn(&mut self, turn: Turn, next: &mut [f64]);
}

/// Leads each walker from `start` through some steps.
pub(crate) fn walk(
    policy: &GridPolicy,
    start: &[f64],
    steps: Range<usize>,
    walkers: &mut [impl Walker],
    observer: &dyn Observer,
) -> Result<()> {
    let lead = |group: &mut [_]| {
        let mut lookahead = Lookahead::new(policy);
        let (mut now, mut next) = (start.repeat(group.len()), start.repeat(group.len()));
        group
            .iter()
            .zip(now.chunks_mut(start.len()))
            .for_each(|(walker, shares)| Walker::begin(walker, shares));
        let (mut only, mut lasts) = (Vec::new(), Vec::new());
        for step in steps.clone() {
            only.clear();
            lasts.clear();
            lasts.extend(group.iter().map(Walker::last));
            let places = group.iter().zip(now.chunks(start.len()));
            only.extend(places.map(|(walker, shares)| Walker::insists_on(walker, shares)));
            lookahead.decide_among(&now, &lasts, &only, step, |path, turn| {
                Walker::turn(&mut group[path], turn, &mut next[path * start.len()..][..start.len()])
            })?;
            std::mem::swap(&mut now, &mut next);
            observer.tick(group.len() as u64)?;
        }
        Ok(())
    };
    let most = if policy.model().dynamics.is_costly() { COSTLY_GROUP } else { GROUP };
    let size = most.min(walkers.len().div_ceil(rayon::current_num_threads())).max(1);
    walkers.par_chunks_mut(size).map(lead).collect::<Vec<_>>().into_iter().collect()
}
