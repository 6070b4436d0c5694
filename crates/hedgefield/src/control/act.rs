//! Any controller's decisions at populations that a user gives.

use rayon::prelude::*;

use super::{Context, Controller};
use crate::error::{Error, LAW_SLACK, Result, checked_law};
use crate::population::{Batch, Model};
use crate::runtime::progress::Observer;

/// How many populations a thread takes at a time.
const BLOCK: usize = 512;

/// A controller's policies at many populations, on all threads. Both lie end to end. `lasts` names the latest
/// shock for each, or one for all, or is empty for the model's.
pub fn act_many(
    model: &Model,
    controller: &dyn Controller,
    populations: &[f64],
    lasts: &[Vec<f64>],
    step: usize,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    model.criterion.check_step(step)?;
    let (states, actions) = (model.states.count(), model.actions.count());
    if !populations.len().is_multiple_of(states) {
        let problem = format!("{} numbers do not make rows of {states}", populations.len());
        return Err(Error::invalid("populations", problem, "give one share for each state in each row"));
    }
    let lasts = match (lasts, populations.len() / states) {
        ([] | [_], count) => vec![model.shock.needed_last(lasts.first().map(Vec::as_slice))?; count],
        (_, count) if count == lasts.len() => {
            lasts.iter().map(|last| model.shock.needed_last(Some(last))).collect::<Result<_>>()?
        }
        (_, count) => {
            let problem = format!("there are {} shocks for {count} populations", lasts.len());
            return Err(Error::invalid("last", problem, "give one for each, or one for all"));
        }
    };
    let mut policies = vec![0.0; populations.len() * actions];
    observer.begin("deciding", Some(lasts.len() as u64));
    let decide = |batch: &mut Batch, (block, (rows, policies)): (usize, (&[f64], &mut [f64]))| {
        let (count, mut scaled) = (rows.len() / states, vec![0.0; states]);
        observer.tick(count as u64)?;
        batch.resize(count);
        batch.set_step(step);
        for (case, shares) in rows.chunks(states).enumerate() {
            let sum: f64 = shares.iter().sum();
            // Only a row in doubt pays for the full check and its message.
            if !((sum - 1.0).abs() <= LAW_SLACK && shares.iter().all(|&share| share >= 0.0)) {
                checked_law(&format!("populations.{}", block * BLOCK + case), shares, states)?;
            }
            scaled.iter_mut().zip(shares).for_each(|(scaled, share)| *scaled = share / sum);
            batch.set(case, &scaled, &[]);
        }
        let lasts = &lasts[block * BLOCK..][..count];
        controller.decide(batch, Context { lasts, variants: &[0; BLOCK][..count] })?;
        for (case, policy) in policies.chunks_mut(states * actions).enumerate() {
            policy.iter_mut().zip(batch.decision_of(case)).for_each(|(to, from)| *to = from);
        }
        Ok(())
    };
    let blocks =
        populations.par_chunks(BLOCK * states).zip(policies.par_chunks_mut(BLOCK * states * actions));
    // Gathered in order, so that the error is the first row's whatever the threads.
    let outcomes: Vec<Result<()>> =
        blocks.enumerate().map_init(|| Batch::new(states, actions), decide).collect();
    outcomes.into_iter().collect::<Result<()>>().map(|()| policies)
}
