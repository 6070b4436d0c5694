//! Whether the lists in results that were read from files agree with each other. Tables and figures index
//! them freely.

use hedgefield::average::GainLearning;
use hedgefield::population::Glossary;
use hedgefield::study::{
    Briefing, Outcome, Outline, Outlook, PolicyMap, RadiusResult, RadiusStudy, SeedResult, Study,
};
use hedgefield::{Audit, Simulation};

use crate::groups;

/// Whether a result has the shape of that unit's.
pub(super) fn fits_unit(outline: &Outline, unit: usize, Outcome(results): &Outcome) -> bool {
    let (seed, drifts) = (outline.unit(unit).1, outline.drifts.len());
    let fits = |result: &RadiusResult| match result {
        RadiusResult::Exact(part) => seed.is_none() && part.profile.len() == drifts,
        RadiusResult::Learned(SeedResult { run, checkpoints, .. }) => {
            (seed, drifts, checkpoints.len()) == (Some(run.seed), run.profile.len(), run.errors.len())
        }
    };
    unit < outline.units() && results.len() == outline.group_size() && results.iter().all(fits)
}

/// Always true of a study that was worked out, but not of one that was put together from damaged units.
pub(super) fn is_well_formed(study: &Study) -> bool {
    !study.radii.is_empty()
        && !study.drifts.is_empty()
        && study.briefing().is_none_or(briefing_fits)
        && study.radii.iter().all(|part| radius_fits(part, study.briefing()))
}

fn radius_fits(part: &RadiusStudy, briefing: Option<&Briefing>) -> bool {
    let learning_fits = |GainLearning { checkpoints, runs, .. }: &GainLearning| {
        !checkpoints.is_empty()
            && !runs.is_empty()
            && runs.len() == part.runs.len()
            && runs.iter().all(|run| run.history.len() == checkpoints.len())
    };
    let (lengths, decision) = ((part.checkpoints.len(), part.profile.len()), part.stance.decision.as_ref());
    part.runs.iter().all(|run| (run.errors.len(), run.profile.len()) == lengths)
        && part.comparison.iter().all(learning_fits)
        && part.stance.totals.iter().all(|paths| !paths.is_empty())
        && decision
            .zip(briefing)
            .is_none_or(|(own, all)| own.len() == all.states.len() * all.actions.len() + all.levers.len())
}

fn briefing_fits(briefing: &Briefing) -> bool {
    let Briefing { start, decision, runner_up, probes, shock_values, law, worst_law, outlooks, .. } =
        briefing;
    let (states, actions, events) = (briefing.states.len(), briefing.actions.len(), briefing.events.len());
    let entries = states * actions + briefing.levers.len();
    let (glossary, outcomes) = (&briefing.glossary, briefing.glossary.outcomes.len());
    let compartments = if glossary.compartments.is_empty() { states } else { glossary.compartments.len() };
    if !groups_fit(glossary, states / compartments.max(1)) {
        return false;
    }
    let simulation_fits = |own: &Simulation| {
        let (means, steps) = ([&own.state_means, &own.action_means], own.state_means.first().map(Vec::len));
        [[0, 0], [states, actions * states / compartments]].contains(&means.map(Vec::len))
            && means.into_iter().flatten().all(|path| Some(path.len()) == steps)
            && own.levers.iter().all(|path| path.len() == own.levers[0].len())
            && (own.states.len(), own.actions.len(), own.constant.policy.len())
                == (compartments, actions, entries)
            && [&own.levers, &own.stocks].map(Vec::len) == [glossary.levers.len(), glossary.stocks.len()]
            && [&own.outcomes, &own.constant.outcomes].map(Vec::len) == [outcomes; 2]
    };
    let outlook_fits = |Outlook { simulation, default_policy, default_events, .. }: &Outlook| {
        simulation_fits(simulation)
            && default_policy.len() == entries
            && [&simulation.events, &simulation.constant.events, default_events].map(Vec::len) == [events; 3]
    };
    let decisions = decision.iter().chain(runner_up.iter().map(|second| &second.0));
    let rules = briefing.rules.iter().flat_map(|rules| &rules.policies);
    states * actions > 0
        && states % compartments == 0
        && briefing.steered.len() == states
        && briefing.levers.len() == glossary.levers.len()
        && start.as_ref().is_none_or(|start| start.len() == states)
        && decisions.chain(probes.iter().map(|probe| &probe.1)).all(|own| own.len() == entries)
        && !shock_values.is_empty()
        && worst_law.iter().chain([law]).all(|law| law.len() == shock_values.len())
        && (worst_law.is_none() || shock_values.iter().all(|value| !value.is_empty()))
        && rules
            .flat_map(|own| [&own.reference, &own.worst_case])
            .all(|score| (score.events.len(), score.outcomes.len()) == (events, outcomes))
        && briefing
            .assessment
            .unknowns
            .iter()
            .all(|own| (own.events.len(), own.outcomes.len()) == (events, outcomes))
        && outlooks.len() <= 2
        && outlooks.iter().all(outlook_fits)
        && !matches!(&briefing.audit, Audit::Done { simulation, .. } if !simulation_fits(simulation))
        && briefing.map.as_ref().is_none_or(|map| map_fits(map, states, actions))
}

fn groups_fit(glossary: &Glossary, cells: usize) -> bool {
    let (all, levers) = (groups::all(glossary), &glossary.lever_kinds);
    let entries =
        || levers.iter().fold(0, |sum: usize, own| sum.saturating_add(groups::count(glossary, &own.by)));
    cells > 0
        && groups::count(glossary, &all) == cells
        && levers.iter().all(|own| {
            own.by.iter().all(|group| all.contains(group)) && own.domain.bounds()[0] <= own.domain.bounds()[1]
        })
        && entries() == glossary.levers.len()
}

fn map_fits(PolicyMap { axes, rest, layers }: &PolicyMap, states: usize, actions: usize) -> bool {
    let cells = || axes.iter().map(|(_, shares)| shares.len()).product::<usize>();
    (1..=2).contains(&axes.len())
        && *rest < states
        && axes.iter().all(|(state, shares)| *state < states && !shares.is_empty())
        && layers
            .iter()
            .all(|layer| layer.state < states && layer.action < actions && layer.shares.len() == cells())
}
