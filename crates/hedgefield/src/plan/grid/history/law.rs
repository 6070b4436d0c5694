//! The shock's law, from a log's own transitions (Remark 2.11 of Laurière, Neufeld and Park).
//!
//! Each step is put down to the shock value whose next population is nearest to the one observed. Values that
//! lead to much the same population cannot be told apart, and leaving such steps out would bias the law
//! against those values. So the law is the one under which the sets of candidates are most likely.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Log, LogRow, least, moved};
use crate::error::{Error, Result};
use crate::population::{Model, Stepper, euclidean};

/// Next populations closer than this are the same.
const SAME: f64 = 1e-9;

/// A step is never called unexplained for missing by less than this share of the people.
const SMALL_MISS: f64 = 0.01;

/// How many steps go through the dynamics at once.
const BATCH: usize = 1024;

/// The likelihood is climbed for up to so many rounds, or until the weights move by rounding alone.
const MOST_ROUNDS: usize = 10_000;
const SETTLED: f64 = 1e-13;

/// A law for the model's shock values.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LawEstimate {
    /// The weight of each value.
    pub law: Vec<f64>,
    /// Each weight's standard error, counting only the steps that are not ambiguous.
    pub standard_errors: Vec<f64>,
    /// Whether the log gave the shocks themselves.
    pub from_shocks: bool,
    /// The steps observed.
    pub steps: usize,
    /// Those that several shock values explain about equally well.
    pub ambiguous: usize,
    /// Those that even the best value misses by more than the values differ among themselves.
    pub unexplained: usize,
    /// By how much the best value misses in the median step that depends on the shock: as a share of the
    /// people, or in the shock's units if `from_shocks`.
    pub median_misfit: f64,
    /// The most by which it misses in any step.
    pub largest_misfit: f64,
    /// The line on which that step starts.
    pub worst_line: u64,
}

/// How one step compares with the shock values.
struct StepFit {
    line: u64,
    misfit: f64,
    /// How far each value's outcome is from the best one's.
    gaps: Vec<f64>,
}

impl StepFit {
    fn of(line: u64, outcomes: &[Vec<f64>], seen: &[f64], distance: fn(&[f64], &[f64]) -> f64) -> Self {
        let (best, misfit) = least(outcomes.iter().map(|outcome| distance(outcome, seen)));
        Self {
            line,
            misfit,
            gaps: outcomes.iter().map(|outcome| distance(outcome, &outcomes[best])).collect(),
        }
    }

    fn spread(&self) -> f64 {
        self.gaps.iter().copied().fold(0.0, f64::max)
    }
}

/// Estimates the law from the log's shocks if it has any, and otherwise from its unprojected transitions.
pub fn estimate_law(model: &Model, log: &Log) -> Result<LawEstimate> {
    model.validate()?;
    log.validate(model)?;
    let refuse = |problem: &str, hint: &str| Err(Error::invalid("learn.estimate_law", problem, hint));
    if model.shock.count() == 1 {
        return refuse("the model has no shock", "leave this out");
    } else if model.shock.checked_law("shock")?.rows() > 1 {
        return refuse(
            "a persistent law is not estimated from a log",
            "fit it with `calibrate`, and leave this out",
        );
    }
    let given = log.rows.iter().filter(|row| !row.shock.is_empty());
    let given: Vec<_> =
        given.map(|row| StepFit::of(row.line, &model.shock.values, &row.shock, euclidean)).collect();
    let from_shocks = !given.is_empty();
    let matches = if from_shocks { given } else { transitions(model, log)? };
    let telling = matches.iter().filter(|step| from_shocks || step.spread() > SAME);
    let mut misfits: Vec<f64> = telling.map(|step| step.misfit).collect();
    misfits.sort_by(f64::total_cmp);
    let median_misfit = misfits.get(misfits.len() / 2).copied().unwrap_or(0.0);

    let (blur, small) = if from_shocks { (0.0, 0.0) } else { (SAME + median_misfit, SMALL_MISS) };
    let mut sets: BTreeMap<Vec<usize>, usize> = BTreeMap::new();
    for StepFit { gaps, .. } in &matches {
        *sets.entry((0..gaps.len()).filter(|&shock| gaps[shock] <= blur).collect()).or_default() += 1;
    }
    let clear: usize = sets.iter().filter(|(set, _)| set.len() == 1).map(|(_, count)| count).sum();
    let unexplained = matches.iter().filter(|step| step.misfit > step.spread().max(small)).count();
    let worst = matches.get(least(matches.iter().map(|step| -step.misfit)).0);
    let Some(worst) = worst else {
        return refuse(
            "no row of the log follows one that gives a policy",
            "give episodes of several steps, or a `shock` column",
        );
    };
    if 2 * unexplained > matches.len() {
        let problem = format!(
            "no shock value explains {unexplained} of the log's {} steps; the worst, on line {}, is missed by {:.3}",
            matches.len(),
            worst.line,
            worst.misfit
        );
        return refuse(&problem, "check the model, the order of the rows, and that each row is one step");
    } else if clear == 0 {
        return refuse("no step of the log tells the shock's values apart", "add a `shock` column");
    }
    let law = likeliest(&sets, model.shock.count());
    Ok(LawEstimate {
        standard_errors: law.iter().map(|weight| (weight * (1.0 - weight) / clear as f64).sqrt()).collect(),
        law,
        from_shocks,
        steps: matches.len(),
        ambiguous: matches.len() - clear,
        unexplained,
        median_misfit,
        largest_misfit: worst.misfit,
        worst_line: worst.line,
    })
}

fn transitions(model: &Model, log: &Log) -> Result<Vec<StepFit>> {
    let steps: Vec<&[LogRow]> =
        log.rows.windows(2).filter(|two| two[1].follows && !two[0].policy.is_empty()).collect();
    let (mut stepper, mut matches) = (Stepper::new(model), Vec::new());
    for steps in steps.chunks(BATCH) {
        stepper.batch.resize(steps.len());
        steps
            .iter()
            .enumerate()
            .for_each(|(case, two)| stepper.batch.set(case, &two[0].shares, &two[0].policy));
        stepper.run()?;
        for (case, two) in steps.iter().enumerate() {
            let next = |shock| {
                (0..model.states.count()).map(|state| stepper.step.next(shock, state)[case]).collect()
            };
            let outcomes: Vec<Vec<f64>> = (0..model.shock.count()).map(next).collect();
            matches.push(StepFit::of(two[0].line, &outcomes, &two[1].shares, moved));
        }
    }
    Ok(matches)
}

/// Expectation-maximisation: each set's count is shared among its values by their weights so far.
fn likeliest(sets: &BTreeMap<Vec<usize>, usize>, shocks: usize) -> Vec<f64> {
    // A set of all the values says nothing, and would only slow the climb.
    let sets = || sets.iter().filter(|(set, _)| set.len() < shocks);
    let total = sets().map(|(_, count)| count).sum::<usize>() as f64;
    let mut law = vec![1.0 / shocks as f64; shocks];
    for _ in 0..MOST_ROUNDS {
        let mut next = vec![0.0; shocks];
        for (set, &count) in sets() {
            let mass: f64 = set.iter().map(|&shock| law[shock]).sum();
            set.iter().for_each(|&shock| next[shock] += count as f64 * (law[shock] / mass) / total);
        }
        if moved(&std::mem::replace(&mut law, next), &law) <= SETTLED {
            break;
        }
    }
    law
}
