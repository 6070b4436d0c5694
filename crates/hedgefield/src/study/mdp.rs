//! The units of an MDP's study. Its one drift is 0: each radius's policy is evaluated under the reference rows.
//! With no sets it has one radius, and under the average criterion it then always learns.

use super::runs::{METHODS, SeedRuns, Solved, check_comparable};
use super::{Outline, RadiusResult, RadiusStudy, Work};
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options, SolveOptions, StudyOptions};
use crate::population::Criterion;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::average::{GainTask, one_gain};
use crate::tabular::learn::Source;
use crate::tabular::mdp::MdpModel;
use crate::tabular::solve::Plan;
use crate::tabular::table::Table;

/// How many runs a study of the average makes with no learning options at all.
const USUAL_SEEDS: u64 = 20;

fn learning(model: &MdpModel, options: &Options) -> Result<Option<LearnOptions>> {
    let average = model.criterion == Criterion::Average;
    let usual = (average && model.ambiguity.is_none())
        .then(|| LearnOptions { seeds: USUAL_SEEDS, ..Default::default() });
    let Some(learn) = options.learn.clone().or(usual) else { return Ok(None) };
    learn.validate()?;
    learn.check_for(model.criterion)?;
    if average {
        check_comparable(&learn)?;
    }
    model.learn_options(&Options { learn: Some(learn), ..Options::default() }).map(Some)
}

pub(super) fn outline(model: &MdpModel, options: &Options) -> Result<Outline> {
    let radii = model.ambiguity.as_ref().map(|own| options.study.radii(own.radius));
    let study = StudyOptions { radii, ..StudyOptions::default() };
    let options = Options { learn: learning(model, options)?, study, ..Options::default() };
    Ok(Outline::new(&model.name, model.mdp.sense(), &options, model.mdp.solve_bytes(model.criterion)))
}

pub(super) fn work(model: &MdpModel, options: &Options, work: &Work, observer: &dyn Observer) -> Result<()> {
    let is_wanted = |&place: &usize| work.wanted(place).plan || !work.wanted(place).seeds.is_empty();
    let mut places = (0..work.outline.radii.len()).filter(is_wanted);
    places.try_for_each(|place| {
        one_radius(&model.with_radius(work.outline.radii[place]), place, options, work, observer)
    })
}

fn one_radius(
    model: &MdpModel,
    place: usize,
    options: &Options,
    work: &Work,
    observer: &dyn Observer,
) -> Result<()> {
    let (mdp, criterion, sense, solve) = (&model.mdp, model.criterion, model.mdp.sense(), &options.solve);
    observer.begin("planning", None);
    let (plan, learn, nominal) =
        (&model.finite_plan(solve, observer)?, learning(model, options)?, model.with_radius(0.0));
    let headline = |plan: &Plan| model.headline(plan.worth(mdp.states()));
    let average = criterion == Criterion::Average;
    let (value, error_bound) =
        if average && learn.is_some() { one_gain(plan, sense)? } else { (headline(plan), plan.error_bound) };
    let profile = |choices: &[u32]| {
        let solve = if average { solve } else { &SolveOptions::default() };
        let own = nominal.plan(Some(choices), solve, &Quiet(observer))?;
        if headline(&own).is_infinite() {
            return Err(Error::invalid(
                "learn.updates",
                "a learned policy may never come to rest",
                "learn for longer",
            ));
        }
        Ok((vec![sense.apply(headline(&own))], own.error_bound))
    };
    if work.wanted(place).plan {
        let part =
            RadiusStudy::planned(work.outline.radii[place], sense.apply(value), plan, criterion, solve);
        let (profile, own_bound) =
            if model.is_robust() { profile(&plan.choices)? } else { (vec![part.value], 0.0) };
        work.hand_in(
            place,
            RadiusResult::Exact(RadiusStudy { error_bound: error_bound.max(own_bound), profile, ..part }),
        )?;
    }
    let Some(learn) = learn.filter(|_| !work.wanted(place).seeds.is_empty()) else { return Ok(()) };
    model.with_lesson(observer, |lesson| {
        let (source, plan) = (Source::of_mdp(lesson.table), &lesson.fold(plan));
        let profile = &|_: &dyn Table, choices: &[u32], _: &[f64]| profile(&lesson.unfold_choices(choices));
        let (runs, radius) =
            (SeedRuns { work, observer, profile }, Solved { place, ball: source.ball, plan });
        if average {
            return runs.compare(&GainTask::new(source, sense, &learn, &METHODS)?, &radius, solve);
        }
        runs.learn(&model.learner(lesson.table, &learn)?, &[radius])
    })
}
