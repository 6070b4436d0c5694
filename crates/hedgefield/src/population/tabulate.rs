//! The table of a model on a grid, computed as it is read.

use std::ops::Range;

use super::{Model, Policies, Sense, Stepper};
use crate::error::Result;
use crate::grid::{Grid, Located};
use crate::table::{Pairs, Scan, Shape, Source, Table};

/// How many cases to step at once: enough to spread the overhead, few enough to stay in cache.
const BATCH: usize = 256;

/// One state for each grid point, and one pair for each policy there.
pub(crate) struct GridTable<'a> {
    model: &'a Model,
    grid: &'a dyn Grid,
    policies: &'a Policies,
    shape: Shape,
}

impl<'a> GridTable<'a> {
    pub fn new(model: &'a Model, grid: &'a dyn Grid, policies: &'a Policies) -> Self {
        let pairs = match policies.is_redundant() {
            true => grid.points() as f64 * policies.total(),
            false => grid.pairs(policies),
        };
        let shape =
            Shape { states: grid.points(), pairs, shocks: model.shock.count(), width: grid.width() as f64 };
        Self { model, grid, policies, shape }
    }
}

impl Table for GridTable<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn scan(&self, scan: &Scan, visit: &mut dyn FnMut(usize, &Pairs)) -> Result<()> {
        let (states, shocks) = (self.model.states.count(), self.shape.shocks);
        let populations = self.grid.populations(scan.states.clone());
        let mut stepper = Stepper::new(self.model);
        let mut located = vec![Located::default(); shocks];
        let (mut choices, mut outcomes) = (Vec::<Range<u32>>::new(), Vec::new());
        let sign = if self.model.sense == Sense::Reward { 1.0 } else { -1.0 };
        let mut first = scan.states.start;
        while first < scan.states.end {
            let populations = &populations[(first - scan.states.start) * states..];
            let mut cases = 0;
            choices.clear();
            for (point, shares) in (first..).zip(populations.chunks_exact(states)) {
                let wanted = match scan.only(point) {
                    Some(choice) => choice..choice + 1,
                    None => 0..self.policies.count_at(shares) as u32,
                };
                if cases > 0 && cases + wanted.len() > BATCH {
                    break;
                }
                cases += wanted.len();
                choices.push(wanted);
            }
            self.policies.fill(populations, &choices, &mut stepper.batch);
            stepper.run()?;
            outcomes.clear();
            for (shock, located) in located.iter_mut().enumerate() {
                self.grid.locate(stepper.step.next_columns(shock), located);
                outcomes.extend(stepper.step.payoff(shock).iter().map(|payoff| sign * payoff));
                if !scan.values.is_empty() {
                    located.add_means(scan.values, scan.discount, &mut outcomes[shock * cases..]);
                }
            }
            let mut first_case = 0;
            for (point, wanted) in (first..).zip(&choices) {
                let source = Source::Located { by_shock: &located, first_case, first_choice: wanted.start };
                let outcomes = &outcomes[first_case..];
                visit(point, &Pairs { count: wanted.len(), shocks, outcomes, stride: cases, source });
                first_case += wanted.len();
            }
            first += choices.len();
        }
        Ok(())
    }
}
