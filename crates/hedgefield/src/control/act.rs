//! Any controller's decisions at situations that a user gives.

use rayon::prelude::*;

use super::{Context, Controller};
use crate::error::{Error, LAW_SLACK, Result};
use crate::population::{Batch, Model};
use crate::runtime::progress::Observer;

/// How many situations a thread takes at a time, unless they and their decisions would make more numbers than this.
const BLOCK: usize = 512;
const BLOCK_NUMBERS: usize = 1 << 18;

/// A controller's decisions at many situations, on all threads. Both lie end to end. `lasts` names the latest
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
    if model.structure().observations.is_some() {
        let problem =
            "the model has [observe], so its plan decides by the observations and not by the population";
        return Err(Error::invalid("history", problem, "give the observations so far"));
    }
    let (states, width, entries) = (model.states.count(), model.known_len(), model.decision_len());
    let usual = model.situation(&vec![0.0; states]);
    let size = (BLOCK_NUMBERS / (width + entries)).clamp(1, BLOCK);
    if !populations.len().is_multiple_of(width) {
        let problem = format!("{} numbers do not make rows of {width}", populations.len());
        let others = if width > states { ", and then the stocks and the previous levers" } else { "" };
        return Err(Error::invalid(
            "populations",
            problem,
            format!("give one share for each state in each row{others}"),
        ));
    }
    let lasts = match (lasts, populations.len() / width) {
        ([] | [_], count) => vec![model.shock.needed_last(lasts.first().map(Vec::as_slice))?; count],
        (_, count) if count == lasts.len() => {
            lasts.iter().map(|last| model.shock.needed_last(Some(last))).collect::<Result<_>>()?
        }
        (_, count) => {
            let problem = format!("there are {} shocks for {count} populations", lasts.len());
            return Err(Error::invalid("last", problem, "give one for each, or one for all"));
        }
    };
    let mut policies = vec![0.0; lasts.len() * entries];
    observer.begin("deciding", Some(lasts.len() as u64));
    let decide = |batch: &mut Batch, (block, (rows, policies)): (usize, (&[f64], &mut [f64]))| {
        let (count, mut scaled) = (rows.len() / width, usual.clone());
        observer.tick(count as u64)?;
        batch.resize(count);
        batch.set_step(step);
        for (case, row) in rows.chunks(width).enumerate() {
            let (shares, others) = row.split_at(states);
            let sum: f64 = shares.iter().sum();
            // Only a row in doubt pays for the full check and its message.
            if !((sum - 1.0).abs() <= LAW_SLACK
                && shares.iter().all(|&share| share >= 0.0)
                && others.is_empty())
            {
                model.checked_situation(&format!("populations.{}", block * size + case), row)?;
                scaled[states..width].copy_from_slice(others);
            }
            scaled.iter_mut().zip(shares).for_each(|(scaled, share)| *scaled = share / sum);
            batch.set(case, &scaled, &[]);
        }
        let lasts = &lasts[block * size..][..count];
        controller.decide(batch, Context { lasts, variants: &[0; BLOCK][..count] })?;
        for (case, policy) in policies.chunks_mut(entries).enumerate() {
            policy.iter_mut().zip(batch.decision_of(case)).for_each(|(to, from)| *to = from);
        }
        Ok(())
    };
    let blocks = populations.par_chunks(size * width).zip(policies.par_chunks_mut(size * entries));
    // Gathered in order, so that the error is the first row's whatever the threads.
    let outcomes: Vec<Result<()>> = blocks.enumerate().map_init(|| Batch::of(model), decide).collect();
    outcomes.into_iter().collect::<Result<()>>().map(|()| policies)
}
