//! Whether a plan's claim holds on the real population, and what to change where it does not.

use serde::Serialize;

use super::Planned;
use crate::error::{Error, Result};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Effort, Judgement, STANDARD_ERRORS, Scale, SimulateOptions, Simulation, TOLERANCE};

/// A constant policy wins clearly by this share of the scale.
const CLEAR_WIN: f64 = 5e-3;

/// A gap that may be real or chance is measured once more, with so many times the work.
const SECOND_LOOK: usize = 16;

/// A quick simulation against the adversary, set beside the plan's claim.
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
    /// The value that the plan claimed. A network claims none, and this is then `value`.
    pub claim: f64,
    /// What it gives the real population.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// Whether those two agree.
    pub agrees: bool,
    /// The value of a constant policy, or a rule, that clearly does better, if one does.
    pub beaten_by: Option<f64>,
    /// What to change, unless it holds.
    pub remedy: Option<Remedy>,
}

impl Verdict {
    /// Whether the claim agrees, no constant policy does better, and every risk is kept.
    pub fn holds(&self) -> bool {
        self.agrees && self.beaten_by.is_none() && !matches!(self.remedy, Some(Remedy::Risk(_)))
    }
}

/// The change that can mend a plan that does not hold. Saved policies and studies store these names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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
    /// Set `solve.iterations` to this, or try another `solve.seed`.
    Iterations(u64),
    /// Train a network again, with this situation as the `start`.
    Retrain,
    /// Set `solve.planner` to "paths".
    Paths,
    /// Follow the model's rule that does better, whose value is the verdict's `beaten_by`.
    Rule,
    /// Allow a risk this chance, which is the least that any plan was found to have.
    Risk(f64),
}

impl Audit {
    /// Checks a claim about the population, latest shock and step that `place` gives, or else the model's own.
    pub(crate) fn within(
        policy: &impl Planned,
        claim: f64,
        place: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<Self> {
        Self::of(policy, claim, None, place, effort, observer)
    }

    /// [`Self::within`], for a plan whose worst case has been judged already, and that may claim nothing.
    pub(crate) fn judged(
        policy: &impl Planned,
        claim: Option<f64>,
        judged: &Judgement,
        place: &SimulateOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let claim = claim.unwrap_or(policy.model().sense.apply(judged.value));
        Self::of(
            policy,
            claim,
            Some(judged),
            place,
            Effort { max_cases: f64::INFINITY, ..Effort::QUICK },
            observer,
        )
    }

    fn of(
        policy: &impl Planned,
        claim: f64,
        judged: Option<&Judgement>,
        place: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let options = SimulateOptions { adversary: true, ..place.clone() };
        let (mut simulation, scale) = match policy.simulate(None, &options, effort, &Quiet(observer)) {
            Ok(measured) => measured,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) if judged.is_some() => return Err(error),
            // The planner's answer still stands.
            Err(error) => return Ok(Self::Failed(error.to_string())),
        };
        if let Some(judged) = judged {
            (simulation.value, simulation.standard_error) =
                (policy.model().sense.apply(judged.value), judged.error);
        } else if !policy.model().structure().is_plain() {
            let exact = policy.with_simulator(None, &options, |simulator, _| {
                simulator.exact_value(policy, policy.balls(), effort.cases, &Quiet(observer))
            });
            match exact {
                Ok(Some(reward)) => {
                    (simulation.value, simulation.standard_error) = (policy.model().sense.apply(reward), 0.0);
                }
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                // The tree also holds shocks that have no chance, after which the model need not be sound.
                Ok(None) | Err(_) => {}
            }
        }
        let Simulation { value, standard_error, ref constant, .. } = simulation;
        let step = policy.model().criterion.horizon().map_or(0, |_| place.step);
        let (scale, exact) = (scale.of(value, step), policy.error_bound() + Scale::rounding(value));
        let allowed = |share: f64, error: f64| share * scale + STANDARD_ERRORS * error + exact;
        let agrees = (claim - value).abs() <= allowed(TOLERANCE, standard_error);
        let beaten = -constant.advantage > allowed(CLEAR_WIN, constant.advantage_error);
        let suspect = judged.is_none() && (claim - value).abs() > allowed(TOLERANCE, 0.0)
            || -constant.advantage > allowed(CLEAR_WIN, 0.0);
        if suspect && agrees && !beaten && effort.paths <= Effort::QUICK.paths {
            let [cases, max_cases] = [effort.cases, effort.max_cases].map(|own| own * SECOND_LOOK as f64);
            let effort = Effort { paths: effort.paths * SECOND_LOOK, cases, max_cases, ..effort };
            return Self::of(policy, claim, judged, place, effort, observer);
        }
        let elsewhere = policy.model().start.is_none() || place.start.is_some();
        let remedy = (!agrees || beaten).then(|| policy.remedy(agrees, elsewhere, constant));
        Ok(Self::Done { simulation: Box::new(simulation), agrees, beaten, remedy })
    }

    /// How far a claim is from the simulated value, if there is one.
    pub fn gap(&self, claim: f64) -> f64 {
        self.verdict(claim).map_or(0.0, |verdict| (claim - verdict.value).abs())
    }

    /// The verdict of an audit that was [judged](Self::judged).
    pub(crate) fn verdict_on(&self, claim: Option<f64>) -> Verdict {
        let verdict = self.verdict(0.0).expect("a judged policy was followed");
        Verdict { claim: claim.unwrap_or(verdict.value), ..verdict }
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
