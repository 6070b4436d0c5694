//! The chance of each of a model's risks under a controller, against the worst law for that risk alone.

use super::paths::{Keep, Shocks, Simulator};
use super::{Chance, Effort, SimulateOptions};
use crate::ambiguity::Balls;
use crate::control::{Checked, Controller};
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::Model;
use crate::runtime::elementary::exp;
use crate::runtime::progress::{Observer, Quiet};

/// The standard error to aim for, as a share of the chance allowed.
const PRECISION: f64 = 0.03;

/// A rare event is harder for an adversary to learn than a cost, so it gets so many times the work.
const ADVERSARY: f64 = 3.0;

/// Few paths meet a rare event, so the adversary learns from a smoothed one. Its width is a share of the distance from
/// the edge within which a share of so many paths peak.
const SMOOTHING: f64 = 0.25;
const NEAR: f64 = 0.25;
const PILOT: usize = 256;

/// The most work for one risk, in (policy, shock value) cases.
const CASES: f64 = 2e8;

/// For each of a model's risks, the chance that its event ever holds. Where the ball has more than one law, each risk
/// meets a new adversary that seeks its event. `seed` picks the paths.
pub fn risk_chances(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    controller: &dyn Controller,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Vec<Chance>> {
    let model = &model.checked()?;
    let balls = &Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
    chances(model, balls, &Checked::new("policy", controller, model)?, seed, 1.0, observer)
}

/// [`risk_chances`] for a checked model and a controller that keeps to it, with a `share` of the usual work.
pub(crate) fn chances(
    model: &Model,
    balls: &Balls,
    controller: &dyn Controller,
    seed: u64,
    share: f64,
    observer: &dyn Observer,
) -> Result<Vec<Chance>> {
    let options =
        SimulateOptions { adversary: !balls.is_fixed(), seed, ..Default::default() }.checked(model)?;
    options.simulator(model, balls, None)?.risk_chances(controller, balls, share, observer)
}

impl Simulator<'_> {
    /// [`chances`] from this simulator's start. Its shocks must be the worst in `balls`, and it must have no values.
    pub(super) fn risk_chances(
        self,
        controller: &dyn Controller,
        balls: &Balls,
        share: f64,
        observer: &dyn Observer,
    ) -> Result<Vec<Chance>> {
        let (mut all, usual) = (Vec::new(), Effort::judging(self.model));
        for (place, risk) in self.model.structure().risk_list().iter().enumerate() {
            let width = if balls.is_fixed() {
                0.0
            } else {
                SMOOTHING * self.near_miss(place, controller, observer)?
            };
            let held = |peak: f64| f64::from(peak > 0.0);
            let softly =
                move |peak: f64| if width > 0.0 { (1.0 + exp(-peak / width)).recip() } else { held(peak) };
            let (proxy, model) = (&self.model.at_risk(place, softly), &self.model.at_risk(place, held));
            let (cases, spare_cases) = (share * ADVERSARY * usual.cases, share * CASES);
            let precision = Some(PRECISION * risk.chance);
            let effort =
                Effort { cases, max_cases: f64::INFINITY, doublings: 0, spare_cases, precision, ..usual };
            let judged =
                Simulator { model, ..self }.judge_with(proxy, controller, balls, effort, observer)?;
            // Paths that never meet an event still leave room for it.
            let least = if judged.paths() > 1 { (judged.paths() as f64).recip() } else { 0.0 };
            all.push(Chance {
                chance: (0.0 - judged.value).clamp(0.0, 1.0),
                standard_error: judged.error.max(least),
            });
        }
        Ok(all)
    }

    /// The distance from a risk's edge within which [`NEAR`] of the paths peak, under the reference law.
    fn near_miss(self, risk: usize, controller: &dyn Controller, observer: &dyn Observer) -> Result<f64> {
        let model = &self.model.at_risk(risk, f64::abs);
        let (shocks, steps) = (Shocks::Law(&model.shock.law), model.criterion.stages() - self.first);
        let pilot = Simulator { model, shocks, steps, ..self };
        let totals = pilot.run(controller, 0..PILOT, Keep::default(), &Quiet(observer))?.totals;
        let mut distances = Vec::from_iter(totals.iter().map(|total| total.value.abs()));
        Ok(*distances.select_nth_unstable_by((NEAR * PILOT as f64) as usize, f64::total_cmp).1)
    }
}
