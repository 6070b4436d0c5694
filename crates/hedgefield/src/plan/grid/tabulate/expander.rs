//! Every policy's outcomes at some populations, whether on the grid or off it.

use std::ops::Range;

use super::Decider;
use super::block::TransitionBlock;
use crate::error::Result;
use crate::plan::grid::points::{Grid, Policies, Stencils};
use crate::plan::grid::stocks;
use crate::population::{Model, Sense, Stepper};
use crate::runtime::lanes::LANES;
use crate::tabular::table::{Pairs, Scan};

/// How many cases to step at once: enough to spread the overhead, few enough to stay in cache.
const BATCH: usize = 256;

/// Likewise, for dynamics whose calls are costly.
const COSTLY_BATCH: usize = 16_384;

/// Where the pairs of one population really lead, before they are placed on the grid.
#[derive(Clone, Copy)]
pub(crate) struct Moves<'a> {
    stepper: &'a Stepper<'a>,
    decider: &'a Decider<'a>,
    first_case: usize,
    sense: Sense,
}

impl Moves<'_> {
    #[inline]
    pub fn reward(&self, pair: usize, shock: usize) -> f64 {
        self.sense.apply(self.stepper.step.payoff(shock)[self.first_case + pair])
    }

    #[inline]
    pub fn next(&self, pair: usize, shock: usize, situation: &mut [f64]) {
        self.stepper.step.write_next(self.first_case + pair, shock, situation);
    }

    /// The pair's policy and levers.
    pub fn decision(&self, pair: usize) -> impl Iterator<Item = f64> {
        self.stepper.batch.decision_of(self.first_case + pair)
    }

    /// Refuses a situation in which no decision meets the limits.
    pub fn require_met(&self) -> Result<()> {
        self.decider.require_met(&self.stepper.batch, self.first_case)
    }
}

pub(crate) struct Expander<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    stepper: Stepper<'a>,
    decider: Decider<'a>,
    /// Whether its situations are the grid's own, so that their stocks must keep to the grid's.
    on_grid: bool,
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
        let (mut stepper, decider) = (Stepper::new(model), Decider::new(model, policies));
        stepper.floors_stocks = true;
        Self {
            model,
            grid,
            policies,
            stepper,
            decider,
            on_grid: false,
            choices: vec![],
            block,
            outcomes: vec![],
        }
    }

    /// This expander, for the grid's own situations.
    pub(super) fn on_grid(self) -> Self {
        Self { on_grid: true, ..self }
    }

    /// Visits the situations, which lie end to end and take their numbers from the scan's states.
    pub fn expand(
        &mut self,
        populations: &[f64],
        scan: &Scan,
        mut visit: impl FnMut(usize, &Pairs, Moves),
    ) -> Result<()> {
        let mut first = scan.states.start;
        while first < scan.states.end {
            first = self.next_block(populations, scan, first)?.numbers().end;
            let (stepper, decider, sense) = (&self.stepper, &self.decider, self.model.sense);
            self.block.show(scan, &mut self.outcomes, |number, pairs, first_case| {
                visit(number, pairs, Moves { stepper, decider, first_case, sense })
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
        let populations = &populations[(first - scan.states.start) * self.model.situation_len()..];
        self.take_batch(populations, scan, first);
        let Self { model, stepper, decider, block, .. } = self;
        decider.fill(populations, &self.choices, scan.step, &mut stepper.batch)?;
        stepper.run()?;
        if self.on_grid {
            stocks::check(model, stepper, decider, self.grid.stocks(scan.step + 1))?;
        }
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
        for (number, shares) in (first..).zip(populations.chunks_exact(model.situation_len())) {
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
