//! The units of an MDP's study. It has one radius and one drift, both 0, and under the average criterion it
//! always learns.

use super::runs::{METHODS, SeedRuns, Solved, check_comparable};
use super::{Outline, RadiusResult, RadiusStudy, Work};
use crate::error::Result;
use crate::options::{LearnOptions, Options, SolveOptions};
use crate::population::Criterion;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::average::{GainTask, one_gain};
use crate::tabular::mdp::MdpModel;
use crate::tabular::solve::{Game, Plan};
use crate::tabular::table::Table;

/// How many runs a study of the average makes with no learning options at all.
const USUAL_SEEDS: u64 = 20;

fn learning(model: &MdpModel, options: &Options) -> Result<Option<LearnOptions>> {
    let average = model.criterion == Criterion::Average;
    let usual = average.then(|| LearnOptions { seeds: USUAL_SEEDS, ..Default::default() });
    let Some(learn) = options.learn.clone().or(usual) else { return Ok(None) };
    learn.validate()?;
    learn.check_for(model.criterion)?;
    if average {
        check_comparable(&learn)?;
    }
    model.learn_options(&Options { learn: Some(learn), ..Options::default() }).map(Some)
}

pub(super) fn outline(model: &MdpModel, options: &Options) -> Result<Outline> {
    let options = Options { learn: learning(model, options)?, ..Options::default() };
    Ok(Outline::new(&model.name, model.mdp.sense(), &options, model.mdp.solve_bytes(model.criterion)))
}

pub(super) fn work(model: &MdpModel, options: &Options, work: &Work, observer: &dyn Observer) -> Result<()> {
    let (mdp, criterion, sense, solve) = (&model.mdp, model.criterion, model.mdp.sense(), &options.solve);
    let (plan, ball) = (&mdp.plan(criterion, solve, observer)?, mdp.source().ball);
    let headline = |plan: &Plan| model.headline(plan.worth(mdp.states()));
    let average = criterion == Criterion::Average;
    let (value, error_bound) =
        if average { one_gain(plan, sense)? } else { (headline(plan), plan.error_bound) };
    if work.wanted(0).plan {
        let part = RadiusStudy::planned(0.0, sense.apply(value), plan, criterion, solve);
        work.hand_in(0, RadiusResult::Exact(RadiusStudy { error_bound, profile: vec![part.value], ..part }))?;
    }
    let Some(learn) = learning(model, options)?.filter(|_| !work.wanted(0).seeds.is_empty()) else {
        return Ok(());
    };
    let profile = &|table: &dyn Table, choices: &[u32], exact: &[f64]| {
        let (guess, solve) =
            if average { (None, solve) } else { (Some(exact.to_vec()), &SolveOptions::default()) };
        let own = Game { table, ball, criterion }.evaluate(choices, guess, solve, &Quiet(observer))?;
        Ok((vec![sense.apply(headline(&own))], own.error_bound))
    };
    let (runs, radius) = (SeedRuns { work, observer, profile }, Solved { place: 0, ball, plan });
    if average {
        return runs.compare(&GainTask::new(mdp.source(), sense, &learn, &METHODS)?, &radius, solve);
    }
    runs.learn(&model.learner(&learn)?, &[radius])
}
