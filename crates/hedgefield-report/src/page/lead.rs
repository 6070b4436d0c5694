//! The first screen: what the plan achieves, and what could go wrong.

use hedgefield::population::{Capacity, Glossary};
use hedgefield::study::{Briefing, Measured, Study};
use hedgefield::{Audit, Chance, Performance, Simulation};
use serde_json::{Value, json};

use super::plan::{default_name, difference, handicap, rules};
use crate::dates;
use crate::words::{self, agents, amount, brief, capital};

/// The most outcomes, and likewise events, on the first screen. The tables have all.
const LEADING: usize = 3;

pub(super) fn context(study: &Study, briefing: &Briefing) -> Value {
    let (Briefing { glossary, outlooks, .. }, calendar) = (briefing, &briefing.glossary.calendar);
    let audited =
        if let Audit::Done { simulation, .. } = &briefing.audit { Some(&**simulation) } else { None };
    // The plan is made for the worst case, so that is where it is judged.
    let judged = outlooks.last().map(|outlook| &outlook.simulation).or(audited);
    let beaten = matches!(briefing.audit, Audit::Done { beaten: true, .. });
    let fixed = judged.filter(|own| !own.constant.is_infeasible).map(|Simulation { constant, .. }| {
        let lead = Measured { value: constant.advantage, standard_error: constant.advantage_error };
        // A constant policy that passed the check's test is a finding, however poor the grid.
        difference(lead, if lead.value < 0.0 && beaten { 0.0 } else { briefing.grid_error() }, constant.value)
    });
    let reward = |rule: &&Performance| study.sense.apply(rule.worst_case.value);
    let rivals = rules(briefing).filter(|rule| handicap(briefing, rule).is_none());
    let best = rivals.clone().reduce(|best, other| if reward(&other) > reward(&best) { other } else { best });
    let rule = best.map(|Performance { name, worst_case, exceeds_levels, .. }| {
        let lead = Measured {
            value: -study.sense.apply(worst_case.difference),
            standard_error: worst_case.difference_error,
        };
        let lead = difference(lead, briefing.grid_error(), worst_case.value);
        json!({ "name": name, "lead": lead, "exceeds": exceeds_levels, "several": rivals.count() > 1 })
    });
    let first = outlooks.first().map(|outlook| &outlook.simulation);
    let leading = |count: usize| 0..first.map_or(0, |_| count.min(LEADING));
    // The risks come first.
    let mut events = Vec::from_iter(0..briefing.events.len());
    events.sort_by_key(|&index| briefing.risks.iter().all(|risk| risk.name != briefing.events[index].name));
    let switches = study
        .choosing()
        .filter(|_| briefing.decision.is_some())
        .map(|own| words::visible_switches(&own, briefing).len());
    json!({
        "now": dates::now(calendar),
        "date": dates::day(calendar, 0),
        "each": dates::each(calendar),
        "orders": super::orders::all(briefing),
        "until": first.and_then(|own| dates::day(calendar, own.steps)),
        "length": first.map(|own| dates::length(calendar, own.steps)),
        "default": default_name(briefing).1,
        "outcomes": leading(glossary.outcomes.len()).map(|index| outcome(briefing, index, best)).collect::<Value>(),
        "values": Vec::from_iter(outlooks.iter().map(|own| brief(own.simulation.value, 3))),
        "default_value": outlooks.first().map(|own| brief(own.default_value.value, 3)),
        "fixed": fixed,
        "rule": rule,
        "events": events[leading(events.len())].iter().map(|&index| event(briefing, index)).collect::<Value>(),
        "peak": first.filter(|_| briefing.events.is_empty()).and_then(|own| glossary.presentation.capacities.iter().find_map(|capacity| peak(briefing, own, capacity))),
        "has_shock": briefing.shock_values.len() > 1,
        "depends": switches.map(|count| count > 0),
    })
}

/// An outcome's total without its standard error, in whole heads where it counts many.
pub(super) fn total(glossary: &Glossary, index: usize, total: f64) -> String {
    let scale = glossary.outcome_scale(index);
    amount(if scale > 1.0 && (scale * total).abs() >= 10.0 { (scale * total).round() } else { scale * total })
}

fn outcome(
    Briefing { glossary, outlooks, .. }: &Briefing,
    index: usize,
    rule: Option<&Performance>,
) -> Value {
    let first = &outlooks[0];
    let [own, default] =
        [&first.simulation.outcomes, &first.default_outcomes].map(|all| all.get(index).map(|own| own.value));
    // What is left of a lever that a network holds at 0 is no amount.
    let least = 1e-5 * own.iter().chain(&default).fold(0.0, |most: f64, own| most.max(own.abs()));
    let words = |own: f64| total(glossary, index, if own.abs() < least { 0.0 } else { own });
    let spread = first
        .simulation
        .outcome_bands
        .get(index)
        .map(|band| [band.quantiles[0], band.quantiles[4]].map(words));
    json!({
        "name": capital(&glossary.label(&glossary.outcomes[index].name)),
        "value": own.map(words),
        "unit": (glossary.outcomes[index].per_head && glossary.population.is_none()).then_some("per head"),
        "default": default.map(words),
        "rule": rule.map(|rule| words(rule.reference.outcomes[index].value)),
        "spread": spread.filter(|[low, high]| low != high),
        "worst": outlooks.get(1).map(|own| words(own.simulation.outcomes[index].value)),
    })
}

fn event(Briefing { glossary, events, outlooks, risks, .. }: &Briefing, index: usize) -> Value {
    let words = |chance: Chance, paths| match chance.chance {
        share if (0.1..0.95).contains(&share) => format!("{:.0}%", 100.0 * share),
        _ => words::chance(chance, paths).split(" ±").next().unwrap_or_default().into(),
    };
    // A risk's own figure rests on more paths, and on the worst law for that event.
    let risk = risks.iter().find(|risk| risk.name == events[index].name).map(|own| {
        let paths = if own.standard_error > 0.0 { own.standard_error.recip().max(2.0) as usize } else { 1 };
        let chance = words(Chance { chance: own.chance, standard_error: own.standard_error }, paths);
        json!({ "chance": chance, "allowed": words::percent(own.allowed), "kept": own.kept })
    });
    json!({
        "risk": risk,
        "name": words::event(glossary, &events[index].name),
        "chances": Vec::from_iter(outlooks.iter().map(|own| words(own.simulation.events[index], own.simulation.paths))),
        "defaults": Vec::from_iter(outlooks.iter().map(|own| words(own.default_events[index], own.simulation.paths))),
    })
}

/// A state beside its capacity, at the step at which a bad future has most in it.
fn peak(
    Briefing { glossary, states, .. }: &Briefing,
    paths: &Simulation,
    capacity: &Capacity,
) -> Option<Value> {
    let names = if glossary.compartments.is_empty() { states } else { &glossary.compartments };
    let bands = paths.states[names.iter().position(|own| *own == capacity.of)?].iter().enumerate();
    let (step, band) = bands.max_by(|a, b| a.1.quantiles[4].total_cmp(&b.1.quantiles[4]))?;
    let [usual, bad, level] =
        [band.quantiles[2], band.quantiles[4], capacity.level].map(|share| agents(glossary, share));
    let when = dates::at(&glossary.calendar, step);
    Some(
        json!({ "name": glossary.label(&capacity.of), "when": when, "usual": usual, "bad": bad, "capacity": capacity.name, "level": level }),
    )
}
