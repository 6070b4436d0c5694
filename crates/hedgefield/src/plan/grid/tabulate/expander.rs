//! Every policy's outcomes at some populations, whether on the grid or off it.

use std::ops::Range;

use super::block::TransitionBlock;
use crate::error::Result;
use crate::plan::grid::points::{Grid, Policies, Stencils};
use crate::population::{Model, Sense, Step, Stepper};
use crate::runtime::lanes::LANES;
use crate::tabular::table::{Pairs, Scan};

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
    #[inline]
    pub fn reward(&self, pair: usize, shock: usize) -> f64 {
        self.sense.apply(self.step.payoff(shock)[self.first_case + pair])
    }

    #[inline]
    pub fn next(&self, pair: usize, shock: usize, shares: &mut [f64]) {
        self.step.write_next(self.first_case + pair, shock, shares);
    }
}

pub(crate) struct Expander<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    stepper: Stepper<'a>,
    /// For each population of a batch, the choices stepped: none if it shares an earlier one's.
    choices: Vec<Range<u32>>,
    block: TransitionBlock,
    outcomes: Vec<[f64; LANES]>,
}

impl<'a> Expander<'a> {
    pub fn new(model: &'a Model, grid: &'a dyn Grid, policies: &'a Policies) -> Self {
        let block = TransitionBlock {
            stencils: vec![Stencils::default(); model.shock.count()],
            ..TransitionBlock::default()
        };
        Self { model, grid, policies, stepper: Stepper::new(model), choices: vec![], block, outcomes: vec![] }
    }

    /// Visits the populations, which lie end to end and take their numbers from the scan's states.
    pub fn expand(
        &mut self,
        populations: &[f64],
        scan: &Scan,
        mut visit: impl FnMut(usize, &Pairs, Moves),
    ) -> Result<()> {
        let mut first = scan.states.start;
        while first < scan.states.end {
            first = self.next_block(populations, scan, first)?.numbers().end;
            let (step, sense) = (&self.stepper.step, self.model.sense);
            self.block.show(scan, &mut self.outcomes, |number, pairs, first_case| {
                visit(number, pairs, Moves { step, first_case, sense })
            });
        }
        Ok(())
    }

    /// Steps one batch of the scan's populations, from the one numbered `first`.
    pub(super) fn next_block(
        &mut self,
        populations: &[f64],
        scan: &Scan,
        first: usize,
    ) -> Result<&TransitionBlock> {
        let populations = &populations[(first - scan.states.start) * self.model.states.count()..];
        self.take_batch(populations, scan, first);
        let Self { model, stepper, block, .. } = self;
        self.policies.fill(populations, &self.choices, &mut stepper.batch);
        stepper.run()?;
        let (step, shocks) = (&stepper.step, model.shock.count());
        let same =
            |shock| step.payoff(shock).iter().zip(step.payoff(0)).fold(true, |same, (a, b)| same & (a == b));
        let columns = if (1..shocks).all(same) { 1 } else { shocks };
        (block.first, block.groups) = (first, stepper.batch.len().div_ceil(LANES));
        block.rewards.resize(columns * block.groups, [0.0; LANES]);
        let sign = if model.sense == Sense::Reward { 1.0 } else { -1.0 };
        for (shock, rewards) in block.rewards.chunks_exact_mut(block.groups).enumerate() {
            let rewards = rewards.as_flattened_mut().iter_mut();
            rewards.zip(step.payoff(shock)).for_each(|(reward, payoff)| *reward = sign * payoff);
        }
        for (shock, stencils) in block.stencils.iter_mut().enumerate() {
            self.grid.locate(step.next_columns(shock), stencils);
            stencils.remember(shock, model.shock.law.rows());
        }
        Ok(block)
    }

    /// Picks the populations and choices of the next batch.
    fn take_batch(&mut self, populations: &[f64], scan: &Scan, first: usize) {
        let Self { model, policies, choices, block: TransitionBlock { places, .. }, .. } = self;
        let batch = if model.dynamics.is_costly() { COSTLY_BATCH } else { BATCH };
        let persists = model.shock.law.rows() > 1;
        let (mut cases, mut stepped): (usize, (&[f64], Range<u32>)) = (0, (&[], 0..0));
        choices.clear();
        places.clear();
        for (number, shares) in (first..).zip(populations.chunks_exact(model.states.count())) {
            let wanted = match scan.only(number) {
                Some(choice) => choice..choice + 1,
                None => 0..policies.count_at(shares) as u32,
            };
            // The latest shock changes the odds of each outcome, not the outcome, so a point's states share a step.
            if persists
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
    }
}
