//! A grid's policy as the simulator sees it: a controller, a value function and a law of first populations.

use std::cell::RefCell;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Lookahead;
use super::remedy::remedy;
use crate::ambiguity::Balls;
use crate::control::{Context, Controller, ValueFunction};
use crate::error::Result;
use crate::plan::grid::points::{Policies, Stencils};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::planned::check_fits;
use crate::plan::{Planned, Remedy};
use crate::population::{Allowed, Batch, Model};
use crate::simulate::{Baseline, Levels, RandomStart};

impl Controller for GridPolicy {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        let situations = Vec::from_iter((0..batch.len()).flat_map(|case| batch.situation_of(case)));
        let (mut decision, mut met) = (Vec::new(), Ok(()));
        Lookahead::new(self).decide(&situations, context.lasts, batch.step(), |case, turn| {
            if met.is_ok() {
                met = turn.moves.require_met();
            }
            decision.clear();
            decision.extend(turn.moves.decision(turn.best.pair));
            batch.set(case, &[], &decision);
        })?;
        met
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        Some(self)
    }

    fn check_fits(&self, model: &Model) -> Result<(), String> {
        check_fits(self.model(), model)
    }

    fn work(&self, shares: &[f64]) -> usize {
        self.problem.policies.count_at(shares)
    }

    fn extrapolates(&self, shares: &[f64]) -> bool {
        self.is_from_log() && self.stand_in(shares).is_some()
    }
}

impl ValueFunction for GridPolicy {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        thread_local!(static LOCATED: RefCell<Stencils> = RefCell::default());
        let (known, rows) = (self.values_at(step), self.problem.rows());
        if known.is_empty() {
            return values.fill(0.0);
        }
        LOCATED.with_borrow_mut(|located| {
            self.problem.grid.locate(columns, located);
            located.remember(last % rows, rows);
            values.iter_mut().enumerate().for_each(|(case, value)| *value = located.mean(case, known));
        });
    }
}

/// Every point of a policy's grid alike, at one step.
struct AnyPoint<'a> {
    policy: &'a GridPolicy,
    step: usize,
    values: &'a [f64],
    mean: f64,
}

impl RandomStart for AnyPoint<'_> {
    fn draw(&self, last: usize, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, f64) {
        let entry = self.policy.problem.state(rng.random_range(0..self.policy.points()), last);
        (self.policy.situation(self.step, entry), self.values[entry] - self.mean)
    }
}

impl Planned for GridPolicy {
    fn model(&self) -> &Model {
        &self.problem.model
    }

    fn balls(&self) -> &Balls {
        &self.ball
    }

    fn error_bound(&self) -> f64 {
        self.plan.error_bound
    }

    fn has_solved_values(&self) -> bool {
        true
    }

    fn levels(&self, changed: Option<&Model>) -> Result<Levels> {
        let other = changed.map(|model| Policies::new(model, &self.options().grid)).transpose()?;
        let (model, policies) =
            (changed.unwrap_or(self.model()), other.as_ref().unwrap_or(&self.problem.policies));
        // Levels that the user fixed leave no other shares free.
        let free = |allowed: &Allowed| match policies.is_chosen_by_user
            || matches!(allowed, Allowed::Levels(_) | Allowed::Ranges(_))
        {
            true => Vec::new(),
            false => allowed.actions(model.actions.count()),
        };
        Ok(Levels {
            laws: policies.laws().to_vec(),
            free: model.allowed.iter().map(free).collect(),
            levers: Vec::new(),
        })
    }

    fn random_start(&self, step: usize, last: Option<usize>) -> Option<Box<dyn RandomStart + '_>> {
        let values = self.values_at(step);
        Some(Box::new(AnyPoint { policy: self, step, values, mean: self.problem.mean(values, last) }))
    }

    fn may_extrapolate(&self) -> bool {
        self.is_from_log()
    }

    fn remedy(&self, agrees: bool, elsewhere: bool, constant: &Baseline) -> Remedy {
        remedy(self, agrees, elsewhere, constant)
    }
}
