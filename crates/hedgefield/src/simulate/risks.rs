//! The chance of each of a model's risks under a controller, against the worst law for that risk alone.

use super::{Chance, Effort, SimulateOptions};
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::Model;
use crate::runtime::progress::Observer;

/// The standard error to aim for, as a share of the chance allowed.
const PRECISION: f64 = 0.03;

/// A rare event is harder for an adversary to learn than a cost, so it gets so many times the work.
const ADVERSARY: f64 = 3.0;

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
    chances(model, balls, controller, seed, 1.0, observer)
}

/// [`risk_chances`] for a checked model, with a `share` of the usual work.
pub(crate) fn chances(
    model: &Model,
    balls: &Balls,
    controller: &dyn Controller,
    seed: u64,
    share: f64,
    observer: &dyn Observer,
) -> Result<Vec<Chance>> {
    let mut all = Vec::new();
    for (place, risk) in model.structure().risk_list().iter().enumerate() {
        let (model, usual) = (&model.at_risk(place), Effort::judging(model));
        let options =
            SimulateOptions { adversary: !balls.is_fixed(), seed, ..Default::default() }.checked(model)?;
        let (cases, spare_cases) = (share * ADVERSARY * usual.cases, share * CASES);
        let precision = Some(PRECISION * risk.chance);
        let effort =
            Effort { cases, max_cases: f64::INFINITY, doublings: 0, spare_cases, precision, ..usual };
        let judged = options.simulator(model, balls, None)?.judge(controller, balls, effort, observer)?;
        // Paths that never meet an event still leave room for it.
        let least = if judged.paths() > 1 { (judged.paths() as f64).recip() } else { 0.0 };
        all.push(Chance {
            chance: (0.0 - judged.value).clamp(0.0, 1.0),
            standard_error: judged.error.max(least),
        });
    }
    Ok(all)
}
