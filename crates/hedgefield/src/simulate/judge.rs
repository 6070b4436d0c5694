//! One controller's worst case on the real population, as a planner needs it to choose between controllers.

use super::adversary::Adversary;
use super::paths::{Keep, Simulator};
use super::total::{Estimate, Total};
use super::tree::Tree;
use super::{Effort, Scale};
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::population::Model;
use crate::runtime::progress::{Observer, Quiet};

/// The whole tree of shocks replaces an adversary's training and its paths, so it may take so many times their work.
const TREE_WORK: f64 = 3.0;

/// The standard error to aim for, as a share of the scale.
const PRECISION: f64 = 2.5e-3;

/// A worst case, as a reward.
pub(crate) struct Judgement {
    pub value: f64,
    pub error: f64,
    /// Each path's total. There are none if the value is exact.
    totals: Vec<Total>,
}

impl Judgement {
    /// The number of its paths: none if it is exact.
    pub fn paths(&self) -> usize {
        self.totals.len()
    }

    /// How much better this is than another from the same place, and the standard error of that.
    pub fn lead(&self, other: &Self) -> (f64, f64) {
        let (lead, apart) = (self.value - other.value, self.error.hypot(other.error));
        if self.totals.is_empty() || other.totals.is_empty() {
            return (lead, apart);
        }
        // Paths with the same number have the same random numbers, but one controller may have had more of them.
        let paired = Estimate::of_difference(&self.totals, &other.totals);
        if paired.error < apart { (paired.value, paired.error) } else { (lead, apart) }
    }
}

impl Simulator<'_> {
    /// Exact where the tree of shocks is small. Otherwise a new adversary is trained, and then met on new paths.
    /// This simulator's shocks must be the worst in `balls`.
    pub fn judge(
        self,
        controller: &dyn Controller,
        balls: &Balls,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<Judgement> {
        self.judge_with(self.model, controller, balls, effort, observer)
    }

    /// [`Self::judge`], with an adversary that is trained on a `proxy`: the same model with another payoff.
    pub(super) fn judge_with(
        mut self,
        proxy: &Model,
        controller: &dyn Controller,
        balls: &Balls,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<Judgement> {
        let (model, quiet) = (self.model, &Quiet(observer));
        match self.exact_value(controller, balls, TREE_WORK * effort.cases, quiet) {
            Ok(Some(value)) => return Ok(Judgement { value, error: 0.0, totals: Vec::new() }),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // The tree also holds shocks that have no chance, after which the model need not be sound.
            Ok(None) | Err(_) => {}
        }
        let cost = self.cost_of(controller, quiet)?;
        let paths = self.set_length(None, effort, cost, 0)?;
        let adversary =
            Adversary::train(&Simulator { model: proxy, ..self }, controller, cost, effort.cases, quiet)?;
        let joined = adversary.joins(&self);
        let tree = Tree::ahead(&joined, controller, adversary.until, effort.cases / cost / paths as f64);
        let joined = Simulator { values: tree.as_ref().map_or(joined.values, |tree| Some(tree)), ..joined };
        let scale = Scale::new(model, &model.pure_laws(), model.start.as_deref());
        let runs = [(&joined, controller)];
        let mut drawn =
            super::until_unskewed(&runs, paths, effort.doublings, Keep::default(), &scale, quiet)?
                .remove(0)
                .totals;
        let first = Estimate::of(&self.stratified(&drawn));
        let wanted =
            effort.precision.unwrap_or(PRECISION * scale.of(model.sense.apply(first.value), self.first));
        // A rare event that no path has met leaves no trace in the standard error.
        let error = first.error.max(effort.precision.map_or(0.0, |_| (drawn.len() as f64).recip()));
        // With no values to look ahead by, a path is stepped under one shock value alone.
        let each =
            cost * self.steps as f64 / if joined.values.is_none() { model.shock.count() as f64 } else { 1.0 };
        let needed = (drawn.len() as f64 * (error / wanted).powi(2)).min(effort.spare_cases / each) as usize;
        if needed > drawn.len() && !self.is_certain() {
            drawn.extend(joined.run(controller, drawn.len()..needed, Keep::default(), quiet)?.totals);
        }
        let totals = self.stratified(&drawn);
        let Estimate { value, error, .. } = Estimate::of(&totals);
        Ok(Judgement { value, error, totals })
    }
}
