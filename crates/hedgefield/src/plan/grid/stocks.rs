//! Stocks that follow the calendar alone: they are the same on every path, so the grid needs no axis for them.
//!
//! One path gives their values. Every step that the planner tabulates is then checked against those.

use crate::error::{Error, ErrorKind, Result};
use crate::plan::grid::points::Policies;
use crate::plan::grid::size::with_way_out;
use crate::plan::grid::tabulate::Decider;
use crate::population::{Model, Stepper};

/// Two values of a stock are the same within this share of its size, which is the integrator's accuracy.
const SAME_STOCK: f64 = 1e-6;

/// So many choices are tried at each step of the path, which refuses most other stocks before any solve.
const TRIED_CHOICES: usize = 8;

/// The stocks before each step and after the last, or just the first without a horizon. It is empty without stocks.
pub(crate) fn schedule(model: &Model, policies: &Policies) -> Result<Vec<Vec<f64>>> {
    let (states, count) = (model.states.count(), model.structure().stocks.len());
    if count == 0 {
        return Ok(Vec::new());
    }
    let (even, own) = (vec![1.0 / states as f64; states], states..states + count);
    let mut now = model.situation(model.start.as_ref().unwrap_or(&even));
    let mut schedule = vec![now[own.clone()].to_vec()];
    let (mut stepper, mut decider) = (Stepper::new(model), Decider::new(model, policies));
    for step in 0..model.criterion.stages() {
        // The path may be one that a better plan avoids, so an even population stands by.
        let (mut situations, mut choices) = (Vec::new(), Vec::new());
        for situation in [now.clone(), [&even, &now[states..]].concat()] {
            let all = policies.count_at(&situation);
            for choice in (0..all).step_by(all.div_ceil(TRIED_CHOICES)).chain([all - 1]) {
                situations.extend_from_slice(&situation);
                choices.push(choice as u32..choice as u32 + 1);
            }
        }
        decider.fill(&situations, &choices, step, &mut stepper.batch)?;
        let case = (0..choices.len()).find(|&case| decider.is_met(case)).unwrap_or(0);
        decider.require_met(&stepper.batch, case)?;
        stepper.floors_stocks = true;
        stepper.run()?;
        stepper.step.write_next(case, 0, &mut now);
        if model.criterion.horizon().is_some() {
            schedule.push(now[own.clone()].to_vec());
        }
        check(model, &stepper, &decider, &schedule[schedule.len() - 1])?;
        // Every path would take a stock below 0 where this one does.
        let alone = &situations[case * now.len()..][..now.len()];
        decider.fill(alone, &choices[case..=case], step, &mut stepper.batch)?;
        stepper.floors_stocks = false;
        stepper.run()?;
    }
    Ok(schedule)
}

/// Whether a stock that started at `start` is at its scheduled value.
pub(crate) fn is_on_schedule(value: f64, scheduled: f64, start: f64) -> bool {
    (value - scheduled).abs() <= SAME_STOCK * scheduled.max(start)
}

/// Refuses the model if a step that meets the limits does not lead to the `scheduled` stocks.
pub(crate) fn check(model: &Model, stepper: &Stepper, decider: &Decider, scheduled: &[f64]) -> Result<()> {
    for ((entry, stock), &scheduled) in (model.states.count()..).zip(&model.structure().stocks).zip(scheduled)
    {
        let strays = |(case, &value): (usize, &f64)| {
            let size = stock.start.max(stepper.batch.situation(entry)[case]);
            !is_on_schedule(value, scheduled, size) && decider.is_met(case)
        };
        if (0..model.shock.count())
            .any(|shock| stepper.step.next(shock, entry).iter().enumerate().any(strays))
        {
            let problem = format!(
                "the grid has no axis for `{}`, and takes only a stock that is the same on every path{}",
                stock.name,
                if model.criterion.horizon().is_some() {
                    ""
                } else {
                    " and, without a horizon, at every step"
                }
            );
            let hint = "fix what adds to it and draws on it to a schedule";
            let error = Error::invalid(format!("stocks.{}", stock.name), problem, hint);
            return Err(with_way_out(error.of_kind(ErrorKind::GridTooLarge)));
        }
    }
    Ok(())
}
