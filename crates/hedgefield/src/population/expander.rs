//! Every policy's outcomes at some populations, whether on the grid or off it.

use std::ops::Range;

use super::{Model, Policies, Sense, Step, Stepper};
use crate::error::Result;
use crate::grid::{Grid, Located};
use crate::table::{Pairs, Scan, Source};

/// How many cases to step at once: enough to spread the overhead, few enough to stay in cache.
const BATCH: usize = 256;

/// Likewise, for dynamics whose calls are costly.
const COSTLY_BATCH: usize = 16_384;

/// Where the pairs of one population really lead, before they are placed on the grid.
#[derive(Clone, Copy)]
pub(crate) struct Moves<'a> {
    step: &'a Step,
    first_case: usize,
    sense: Sense,
}

impl Moves<'_> {
    pub fn reward(&self, pair: usize, shock: usize) -> f64 {
        self.sense.apply(self.step.payoff(shock)[self.first_case + pair])
    }

    /// Writes the next population, put back into the simplex so that rounding never builds up.
    pub fn next(&self, pair: usize, shock: usize, shares: &mut [f64]) {
        for (state, share) in shares.iter_mut().enumerate() {
            *share = self.step.next(shock, state)[self.first_case + pair].max(0.0);
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }
}

pub(crate) struct Expander<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    stepper: Stepper<'a>,
    located: Vec<Located>,
    /// For each population of a batch, the choices stepped: none if it shares an earlier one's.
    choices: Vec<Range<u32>>,
    /// For each, its first case and the choices wanted.
    places: Vec<(usize, Range<u32>)>,
    outcomes: Vec<f64>,
}

impl<'a> Expander<'a> {
    pub fn new(model: &'a Model, grid: &'a dyn Grid, policies: &'a Policies) -> Self {
        let located = vec![Located::default(); model.shock.count()];
        Self {
            model,
            grid,
            policies,
            stepper: Stepper::new(model),
            located,
            choices: vec![],
            places: vec![],
            outcomes: vec![],
        }
    }

    /// Visits the populations, which lie end to end and take their numbers from the scan's states.
    pub fn expand(
        &mut self,
        populations: &[f64],
        scan: &Scan,
        mut visit: impl FnMut(usize, &Pairs, Moves),
    ) -> Result<()> {
        let Self { model, grid, policies, stepper, located, choices, places, outcomes } = self;
        let rows = model.shock.law.rows();
        let (states, shocks) = (model.states.count(), model.shock.count());
        let sign = if model.sense == Sense::Reward { 1.0 } else { -1.0 };
        let batch = if model.dynamics.is_costly() { COSTLY_BATCH } else { BATCH };
        let mut first = scan.states.start;
        while first < scan.states.end {
            let populations = &populations[(first - scan.states.start) * states..];
            let mut cases = 0;
            choices.clear();
            places.clear();
            let mut stepped: (&[f64], Range<u32>) = (&[], 0..0);
            for (number, shares) in (first..).zip(populations.chunks_exact(states)) {
                let wanted = match scan.only(number) {
                    Some(choice) => choice..choice + 1,
                    None => 0..policies.count_at(shares) as u32,
                };
                // The latest shock changes the odds of each outcome, not the outcome, so a point's states share a step.
                if rows > 1
                    && shares == stepped.0
                    && stepped.1.start <= wanted.start
                    && wanted.end <= stepped.1.end
                {
                    choices.push(0..0);
                    places.push((cases - (stepped.1.end - wanted.start) as usize, wanted));
                    continue;
                }
                if cases > 0 && cases + wanted.len() > batch {
                    break;
                }
                places.push((cases, wanted.clone()));
                cases += wanted.len();
                stepped = (shares, wanted.clone());
                choices.push(wanted);
            }
            policies.fill(populations, choices, &mut stepper.batch);
            stepper.run()?;
            outcomes.clear();
            for (shock, located) in located.iter_mut().enumerate() {
                grid.locate(stepper.step.next_columns(shock), located);
                located.remember(shock, rows);
                outcomes.extend(stepper.step.payoff(shock).iter().map(|payoff| sign * payoff));
                if !scan.values.is_empty() {
                    located.add_means(scan.values, scan.discount, &mut outcomes[shock * cases..]);
                }
            }
            for (number, &(first_case, ref wanted)) in (first..).zip(&*places) {
                let source = Source::Located { by_shock: located, first_case, first_choice: wanted.start };
                let pairs = Pairs {
                    count: wanted.len(),
                    shocks,
                    outcomes: &outcomes[first_case..],
                    stride: cases,
                    source,
                };
                visit(number, &pairs, Moves { step: &stepper.step, first_case, sense: model.sense });
            }
            first += choices.len();
        }
        Ok(())
    }
}
