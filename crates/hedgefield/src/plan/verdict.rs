//! Whether a plan's claim holds on the real population, and what to change where it does not.

use serde::{Deserialize, Serialize};

use crate::error::{Error, LAW_SLACK, Result};
use crate::options::Projection;
use crate::plan::grid::budget::{self, FEWEST_KNOTS, FINEST_AGREEMENT};
use crate::plan::grid::points::Layout;
use crate::plan::grid::policy::Policy;
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Baseline, Effort, STANDARD_ERRORS, Scale, SimulateOptions, Simulation, TOLERANCE};

/// A constant policy wins clearly by this share of the scale.
const CLEAR_WIN: f64 = 5e-3;

/// A gap that may be real or chance is measured once more, with so many times the work.
const SECOND_LOOK: usize = 16;

/// A fitted grid that is too small is told to grow so many times.
const MORE_POINTS: f64 = 4.0;

/// No real population has so small a share of anything.
const VANISHING: f64 = 1e-14;

/// A share is well met by a level within this part of it, or of the rest.
const NEAR_LEVEL: f64 = 0.15;

/// A quick simulation against the adversary, set beside the grid's claim.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Audit {
    /// The model has no start.
    #[default]
    None,
    /// The policy could not be followed off the grid, for this reason.
    Failed(String),
    /// The policy was followed.
    Done {
        /// What happened. It has no quantile paths.
        simulation: Box<Simulation>,
        /// Whether the claim misses the simulated value by at most 3% of the scale, beyond three standard errors.
        agrees: bool,
        /// Whether a constant policy clearly does better.
        beaten: bool,
        /// What to change, if either test failed.
        remedy: Option<Remedy>,
    },
}

/// What came of an [`Audit`]. Values are in the model's own terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// The value that the plan claimed.
    pub claim: f64,
    /// What it gives the real population.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// Whether those two agree.
    pub agrees: bool,
    /// The value of a constant policy that clearly does better, if one does.
    pub beaten_by: Option<f64>,
    /// What to change, unless it holds.
    pub remedy: Option<Remedy>,
}

impl Verdict {
    /// Whether the claim agrees, and no constant policy does better.
    pub fn holds(&self) -> bool {
        self.agrees && self.beaten_by.is_none()
    }
}

/// The change that can mend a plan that does not hold. Saved policies and studies store these names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    /// Remove `ambiguity.multipliers`.
    ExactDual,
    /// Solve with this population as the `start`.
    Start,
    /// Remove `grid.resolution` and `grid.projection`.
    FittedGrid,
    /// Both of those.
    StartAndFittedGrid,
    /// Raise `learn.updates`.
    Updates,
    /// Set `grid.action_resolution` to this.
    ActionResolution(u64),
    /// List the constant policy's shares as levels, since an even resolution would give too many policies.
    Levels,
    /// Set `grid.agreement` to this.
    Agreement(f64),
    /// Set `grid.max_points` to this.
    MaxPoints(u64),
    /// Use fewer states or policies: no grid that is fine enough fits the machine.
    SmallerModel,
    /// Keep shares from vanishing, or values from jumping: more points would not be used.
    SmootherModel,
}

impl Audit {
    /// Checks a policy from its model's start, and has it remember the verdict.
    pub(crate) fn of(policy: &mut Policy, observer: &dyn Observer) -> Result<Self> {
        if policy.model().start.is_none() {
            return Ok(Self::None);
        }
        let claim = policy.problem.worth(&policy.plan);
        let audit = Self::within(policy, claim, &SimulateOptions::default(), Effort::QUICK, observer)?;
        policy.verdict = audit.verdict(claim);
        Ok(audit)
    }

    /// Checks a claim about the population, latest shock and step that `place` gives, or else the model's own.
    pub(crate) fn within(
        policy: &Policy,
        claim: f64,
        place: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let options = SimulateOptions { adversary: true, ..place.clone() };
        let (simulation, scale) = match policy.simulate(&options, effort, &Quiet(observer)) {
            Ok(measured) => measured,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // The grid's answer still stands.
            Err(error) => return Ok(Self::Failed(error.to_string())),
        };
        let Simulation { value, standard_error, ref constant, .. } = simulation;
        let step = policy.model().criterion.horizon().map_or(0, |_| place.step);
        let (scale, exact) = (scale.of(value, step), policy.plan.error_bound + Scale::rounding(value));
        let allowed = |share: f64, error: f64| share * scale + STANDARD_ERRORS * error + exact;
        let agrees = (claim - value).abs() <= allowed(TOLERANCE, standard_error);
        let beaten = -constant.advantage > allowed(CLEAR_WIN, constant.advantage_error);
        let suspect =
            (claim - value).abs() > allowed(TOLERANCE, 0.0) || -constant.advantage > allowed(CLEAR_WIN, 0.0);
        if suspect && agrees && !beaten && effort.paths <= Effort::QUICK.paths {
            let [cases, max_cases] = [effort.cases, effort.max_cases].map(|own| own * SECOND_LOOK as f64);
            let effort = Effort { paths: effort.paths * SECOND_LOOK, cases, max_cases, ..effort };
            return Self::within(policy, claim, place, effort, observer);
        }
        let elsewhere = policy.model().start.is_none() || place.start.is_some();
        let remedy = (!agrees || beaten).then(|| remedy(policy, agrees, elsewhere, constant));
        Ok(Self::Done { simulation: Box::new(simulation), agrees, beaten, remedy })
    }

    /// How far a claim is from the simulated value, if there is one.
    pub fn gap(&self, claim: f64) -> f64 {
        self.verdict(claim).map_or(0.0, |verdict| (claim - verdict.value).abs())
    }

    /// The verdict on a claim, if the policy was followed.
    pub fn verdict(&self, claim: f64) -> Option<Verdict> {
        let &Self::Done { ref simulation, agrees, beaten, remedy } = self else { return None };
        let Simulation { value, standard_error, ref constant, .. } = **simulation;
        Some(Verdict {
            claim,
            value,
            standard_error,
            agrees,
            beaten_by: beaten.then_some(constant.value),
            remedy,
        })
    }
}

impl Policy {
    /// What its check from the model's start found, if it had one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The verdict on the `claim` that [`Self::act`] makes at a population, or why it cannot be checked.
    pub fn check(
        &self,
        claim: f64,
        shares: &[f64],
        last: Option<&[f64]>,
        step: usize,
        observer: &dyn Observer,
    ) -> Result<Result<Verdict, String>> {
        let model = self.model();
        let near =
            |start: &Vec<f64>| start.iter().zip(shares).all(|(a, b)| (a - b).abs() <= Scale::rounding(*a));
        let at_start = model.start.as_ref().is_some_and(near)
            && (step == 0 || model.criterion.horizon().is_none())
            && self.last(self.latest(last)?) == self.last(self.latest(None)?);
        if let Some(verdict) = self.verdict.filter(|_| at_start) {
            return Ok(Ok(verdict));
        }
        let start = (!at_start).then(|| shares.to_vec());
        let place = SimulateOptions { start, last: last.map(Vec::from), step, ..Default::default() };
        Ok(match Audit::within(self, claim, &place, Effort::QUICK, observer)? {
            Audit::Failed(reason) => Err(reason),
            done => Ok(done.verdict(claim).expect("the policy was followed")),
        })
    }
}

/// The first change that is open to the user and can help.
fn remedy(policy: &Policy, agrees: bool, elsewhere: bool, constant: &Baseline) -> Remedy {
    let (model, options, problem) = (policy.model(), policy.options(), &policy.problem);
    let even_by_choice = options.grid.resolution.is_some() || options.grid.projection == Projection::Nearest;
    let agreement_has_room = options.grid.agreement.is_none_or(|agreement| agreement > FINEST_AGREEMENT);
    match () {
        _ if !agrees && options.ambiguity.multipliers.is_some() => Remedy::ExactDual,
        _ if agrees && constant.between_levels => finer_levels(policy, &constant.policy),
        _ if elsewhere && even_by_choice => Remedy::StartAndFittedGrid,
        _ if elsewhere => Remedy::Start,
        _ if even_by_choice => Remedy::FittedGrid,
        _ if policy.plan.learned.is_some() => Remedy::Updates,
        _ if has_vanishing_share(policy) => Remedy::SmootherModel,
        _ if problem.is_fitted() && !problem.spent_budget && agreement_has_room => {
            Remedy::Agreement(FINEST_AGREEMENT)
        }
        _ => {
            let budget = budget::max_points(model, options, &problem.policies);
            let fewest = (FEWEST_KNOTS as f64).powi(model.states.count() as i32 - 1);
            let points =
                (MORE_POINTS * budget).max(budget::usual_points(model, &problem.policies)).max(fewest);
            // The fit places only the knots that it has a use for.
            if problem.is_fitted() && MORE_POINTS * (policy.points() as f64) < budget {
                Remedy::SmootherModel
            } else if budget::check_fitted(model, &problem.policies, points).is_ok() {
                Remedy::MaxPoints(points as u64)
            } else {
                Remedy::SmallerModel
            }
        }
    }
}

/// Whether the value bends where a share is next to nothing. Below the first knot the grid then takes the share
/// for partly extinct, and the planner exploits that at any size of grid.
fn has_vanishing_share(policy: &Policy) -> bool {
    matches!(policy.layout(), Layout::Fitted(axes) if axes.iter().any(|axis| axis.knots[1] < VANISHING))
}

/// The coarsest action resolution that gives a constant policy, or else comes near it, or else the finest that is workable.
fn finer_levels(policy: &Policy, constant: &[f64]) -> Remedy {
    let within = |part: f64, resolution: u64| {
        let miss = |share: f64| (share - (share * resolution as f64).round() / resolution as f64).abs();
        constant.iter().all(|&share| miss(share) <= part * share.min(1.0 - share) + LAW_SLACK)
    };
    let mut finer = policy.problem.policies.finer_resolutions(policy.model());
    let found = [0.0, NEAR_LEVEL].into_iter().find_map(|part| finer.clone().find(|&own| within(part, own)));
    found.or(finer.next_back()).map_or(Remedy::Levels, Remedy::ActionResolution)
}
