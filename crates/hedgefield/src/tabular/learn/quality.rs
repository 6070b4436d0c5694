//! How good a learned policy is. Q's own claim is the best of many noisy numbers, so the policy is evaluated instead.
//!
//! Without the exact answer, the policy's Bellman residual g = max (T V - V) bounds what it loses: by g / (1 - β)
//! under a discount, by the discounted sum of each stage's g over a horizon, and by g a step in the long run.

use schemars::JsonSchema;
use serde::Serialize;

use super::sampler::{Source, distance, extremes};
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::{Criterion, Sense};
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::solve::{Game, Plan};
use crate::tabular::status::Learned;

/// A good policy is within this share of the best value.
const GOOD: f64 = 0.02;

/// A run aims closer, to leave room for the grid's own error.
const AIM: f64 = 0.005;

/// Values within this share of the largest differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// What ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    /// It made the updates that were given, or those that its log calls for.
    Updates,
    /// Its policy was good.
    Good,
    /// It did about a minute's work.
    Work,
}

/// How good the first run's policy is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    /// The share of the best value by which the policy misses it. Without the exact answer this is an upper bound.
    /// It is NaN if the policy's own value could not be found to within 2%, as in a chain that almost never mixes.
    pub shortfall: f64,
    /// What ended the runs.
    pub stopped_by: Stop,
    /// How it does on the real population, if it was followed there.
    pub real: Option<RealValue>,
}

/// A learned policy's worst case on the real population, in the model's own terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RealValue {
    /// The worst-case value from the start.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// The value that [`solve`](crate::solve) reaches, unless `learn.exact` is false. The shortfall is then from this.
    pub planner: Option<f64>,
}

impl Quality {
    /// Whether the shortfall is at most 2%.
    pub fn is_good(&self) -> bool {
        self.shortfall <= GOOD
    }

    /// The share of a `best` reward by which one's `own` misses it, beyond some `slack`.
    pub(crate) fn shortfall(own: f64, best: f64, slack: f64) -> f64 {
        if best - own > slack { (best - own - slack.min(0.0)) / best.abs() } else { 0.0 }
    }
}

/// Evaluates learned policies.
#[derive(Clone, Copy)]
pub(crate) struct Examiner<'a> {
    pub game: Game<'a>,
    pub sense: Sense,
    pub exact: Option<&'a Plan>,
    /// Sums up the states' rewards at the first step, as one value in the model's own terms.
    pub headline: &'a (dyn Fn(&[f64]) -> f64 + Sync),
}

/// A policy with its own values.
pub(crate) struct Examined {
    /// Its error bound is the distance to the best values.
    pub plan: Plan,
    pub value: f64,
    pub shortfall: f64,
}

impl Examined {
    /// Whether more learning could gain little.
    pub fn suffices(&self) -> bool {
        self.shortfall <= AIM
    }

    pub fn quality(&self, is_open_ended: bool) -> Quality {
        let stopped_by = match is_open_ended {
            false => Stop::Updates,
            true if self.suffices() => Stop::Good,
            true => Stop::Work,
        };
        Quality { shortfall: self.shortfall, stopped_by, real: None }
    }
}

impl Examiner<'_> {
    /// Evaluates the `choices` that a run has learned.
    pub fn examine(&self, choices: Vec<u32>, learned: Learned, observer: &dyn Observer) -> Result<Examined> {
        let states = self.game.table.shape().states;
        let own = self.game.evaluate(&choices, None, &SolveOptions::default(), &Quiet(observer))?;
        let reward = |plan: &Plan| self.sense.apply((self.headline)(plan.worth(states)));
        let size = own.worth(states).iter().fold(0.0, |size: f64, own| size.max(own.abs()));
        // An evaluation that fell short of its tolerance counts against the policy.
        let (value, slack) =
            (reward(&own), ROUNDING * size + if own.converged { own.error_bound } else { -own.error_bound });
        let (shortfall, error_bound) = match self.exact {
            Some(exact) => (
                Quality::shortfall(
                    value,
                    reward(exact),
                    slack + if exact.converged { exact.error_bound } else { 0.0 },
                ),
                exact.error_bound
                    + if own.gains.is_empty() {
                        distance(&own.values, &exact.values)
                    } else {
                        distance(&own.gains, &exact.gains)
                    },
            ),
            None if value.is_infinite() => (f64::INFINITY, f64::INFINITY),
            None => {
                let loss = self.most_lost(&own);
                // The best value may be any up to the bound, and the one nearest to 0 gives the largest share.
                let least = 0_f64.clamp(value, value + loss).abs();
                let rounding = slack
                    * Some(self.game.criterion.weight_from(0)).filter(|own| own.is_finite()).unwrap_or(1.0);
                (if loss > rounding { loss / least } else { 0.0 }, loss + own.error_bound)
            }
        };
        let is_vague = !own.converged && own.error_bound > GOOD * value.abs();
        let shortfall = if is_vague { f64::NAN } else { shortfall };
        let (converged, sweeps) = self.exact.map_or((true, 0), |exact| (exact.converged, exact.sweeps));
        let plan = Plan { choices, error_bound, converged, sweeps, learned: Some(learned), ..own };
        Ok(Examined { plan, value: self.sense.apply(value), shortfall })
    }

    /// A bound on what an evaluated policy loses in any state. Only a stored table gives one.
    fn most_lost(&self, own: &Plan) -> f64 {
        let Game { table, ball, criterion } = self.game;
        let Some(rows) = table.rows() else { return f64::INFINITY };
        let q = Source { rows, ball, mdp: table.mdp() }.q_from(criterion, &own.values);
        let residuals =
            q.chunks(rows.pair_count()).zip(own.values.chunks(rows.states())).map(|(q, values)| {
                let gains = values
                    .iter()
                    .enumerate()
                    .flat_map(|(state, value)| q[rows.pairs(state)].iter().map(move |q| q - value));
                extremes(gains)[1]
            });
        let total = residuals.rev().fold(0.0, |later, residual| residual + criterion.discount() * later);
        match criterion {
            // Nothing limits the steps over which a total's residual adds up.
            Criterion::Discounted(1.0) if total <= own.tie + 2.0 * own.error_bound => 0.0,
            Criterion::Discounted(discount) => total / (1.0 - discount),
            Criterion::Horizon { .. } => total,
            Criterion::Average => total - extremes(own.gains.iter().copied())[0],
        }
        .max(0.0)
    }
}
