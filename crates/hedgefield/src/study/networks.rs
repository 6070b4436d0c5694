//! The study of a model that has no affordable grid: a network for each radius, and every value simulated.

use super::choosing::{self, optional};
use super::{Briefing, Measured, Outline, RadiusResult, RadiusStudy, Stance, Work};
use crate::ambiguity::{Balls, Scratch};
use crate::control::Constants;
use crate::error::{Error, Result};
use crate::options::{AmbiguityOptions, Options, Planner};
use crate::plan::{Planned, Solution, solve, uses_paths_alone};
use crate::population::{Law, Model};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Effort, Keep, STANDARD_ERRORS, SimulateOptions, Simulator, try_paths};

/// About the memory of one training, which is enough that a study's settings take turns.
const BYTES: f64 = 5e8;

/// Whether a study is of this kind. One that learns needs a grid.
pub(super) fn suit(model: &Model, options: &Options) -> bool {
    options.solve.planner == Planner::Paths || options.learn.is_none() && uses_paths_alone(model, options)
}

pub(super) fn outline(model: &Model, options: &Options) -> Result<Outline> {
    let model = &model.checked()?;
    options.validate(model.shock.count())?;
    if options.learn.is_some() {
        let problem = "Q-learning needs a grid, and the paths planner has none";
        return Err(Error::invalid("solve.planner", problem, "remove it, or [learn]"));
    }
    options.study.drifted_laws(&model.shock)?.iter().try_for_each(|law| model.check_last(law))?;
    try_paths(model, &options.rules, &crate::Silent)?;
    let radii = choosing::radii(model, options);
    radii.iter().try_for_each(|&radius| balls(model, options, radius).map(drop))?;
    Ok(Outline { radii, ..Outline::new(&model.name, model.sense, options, BYTES) })
}

pub(super) fn work(model: &Model, options: &Options, work: &Work, observer: &dyn Observer) -> Result<()> {
    let (model, radii, own) = (&model.checked()?, &work.outline.radii, options.ambiguity.radius);
    let (drifts, quiet) = (options.study.drifted_laws(&model.shock)?, &Quiet(observer));
    let compared = radii.len() > 1 && model.shock.count() > 1;
    let adverse_law = match options.study.adverse_law {
        _ if !compared => None,
        Some(_) => choosing::farthest(&work.outline.drifts, drifts.clone()),
        None => {
            let radius = if own > 0.0 { own } else { radii.iter().copied().fold(0.0, f64::max) };
            optional(adverse_law(model, &balls(model, options, radius)?, quiet))?.ok()
        }
    };
    let adverse_law = adverse_law.filter(|law| *law != model.shock.law);
    let briefed = work.outline.briefs.then(|| radii.iter().position(|&radius| radius == own).unwrap_or(0));
    let plan = |radius: f64| {
        observer.begin(&format!("planning for radius {radius}"), None);
        let mut options = options.clone();
        (options.ambiguity.radius, options.solve.planner) = (radius, Planner::Paths);
        // A stored unit is never done again, so the best policy so far will not do.
        Some(solve(model, &options, quiet)?).filter(|own| !own.interrupted).ok_or(Error::Interrupted)
    };
    for (place, &radius) in radii.iter().enumerate().filter(|&(place, _)| work.wanted(place).plan) {
        let solution = plan(radius)?;
        let Solution { policy, value, standard_error, .. } = &solution;
        let under = |law| policy.totals_under(law, quiet);
        let profile = drifts.iter().map(|law| Ok(Measured::of(&under(law)?))).collect::<Result<Vec<_>>>()?;
        let error = profile.iter().map(|own| own.standard_error).chain(*standard_error).fold(0.0, f64::max);
        let laws = [&model.shock.law].into_iter().chain(&adverse_law).filter(|_| compared);
        let stance = Stance {
            decision: policy.first_decision().ok(),
            choices: None,
            saturation: choosing::saturation(&model.shock, &options.ambiguity),
            adverse_law: adverse_law.clone(),
            totals: laws.map(under).collect::<Result<_>>()?,
            simulated: true,
        };
        let brief = |Solution { policy, audit, .. }| Briefing::of(None, &policy, audit, radii, observer);
        let briefing = (briefed == Some(place))
            .then(|| brief(if radius == own { solution.clone() } else { plan(own)? }));
        let entry = RadiusStudy {
            radius,
            value: *value,
            error_bound: STANDARD_ERRORS * error,
            converged: true,
            is_network: true,
            audit: solution.audit.clone(),
            profile: profile.iter().map(|own| own.value).collect(),
            stance,
            briefing: briefing.transpose()?.map(Box::new),
            ..RadiusStudy::default()
        };
        work.hand_in(place, RadiusResult::Exact(entry))?;
    }
    Ok(())
}

fn balls(model: &Model, options: &Options, radius: f64) -> Result<Balls> {
    let ambiguity = AmbiguityOptions { radius, ..options.ambiguity.clone() };
    Balls::new(&model.shock, &ambiguity, model.criterion.discount())
}

/// The law in `balls` that leans to the shock values that do most harm when they last and nothing is done. It needs no
/// plan, so every part of a study finds the same one cheaply.
fn adverse_law(model: &Model, balls: &Balls, observer: &dyn Observer) -> Result<Law> {
    let (count, idle) = (model.shock.count(), model.idle_decision());
    let held = |shock: usize| {
        let law = Law(vec![(0..count).map(|other| f64::from(other == shock)).collect()]);
        let options = SimulateOptions { law: Some(law), ..Default::default() }.checked(model)?;
        let mut simulator = Simulator { repairs: true, ..options.simulator(model, balls, None)? };
        simulator.set_length(None, Effort::QUICK, simulator.step_cost(1), 0)?;
        Ok(simulator.run(&Constants::one(&idle), 0..1, Keep::default(), observer)?.totals[0].value)
    };
    let rewards = (0..count).map(held).collect::<Result<Vec<_>>>()?;
    let row = |last| {
        let mut law = vec![0.0; count];
        balls.at(last).worst(&rewards, &mut law, &mut Scratch::default());
        law
    };
    Ok(Law((0..balls.rows()).map(row).collect()))
}
