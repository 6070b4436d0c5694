//! What to do now: each lever's setting, and who takes which action.

use hedgefield::population::{Domain, Glossary, Lever};
use hedgefield::study::Briefing;
use serde_json::{Value, json};

use crate::words::{self, agents, announced, brief, capital, percent, setting};
use crate::{dates, groups};

/// The most parts of a group that are named, and the least share of the takers that one must have.
const MAX_PARTS: usize = 12;
const MAX_TAKERS: usize = 6;
const LEAST_TAKERS: f64 = 0.02;

/// The most levels that a lever's track marks.
const MAX_NOTCHES: usize = 11;

/// The orders for levers and then for actions. There are none without a start.
pub(super) fn all(briefing: &Briefing) -> Vec<Value> {
    let Briefing { glossary, states, actions, .. } = briefing;
    let Some((decision, start)) = briefing.decision.as_ref().zip(briefing.start.as_ref()) else {
        return Vec::new();
    };
    let (laws, values) = decision.split_at(states.len() * actions.len());
    let levers = groups::levers(glossary).map(|(own, entries)| match &values[entries.clone()] {
        &[value] => lever(glossary, own, value),
        values => lever_by_group(glossary, own, &glossary.levers[entries], values),
    });
    let mut steered = words::steered(briefing, true);
    let actions = if glossary.groups.is_empty() {
        steered.sort_by(|&a, &b| start[b].total_cmp(&start[a]));
        Vec::from_iter(
            steered
                .into_iter()
                .map(|state| mixture(briefing, state, start[state], &laws[state * actions.len()..])),
        )
    } else {
        let cells = states.len() / glossary.compartments.len();
        steered.dedup_by_key(|state| *state / cells);
        let pairs = steered
            .into_iter()
            .flat_map(|state| (1..actions.len()).map(move |action| (state / cells, action)));
        pairs.map(|(compartment, action)| takers(briefing, (compartment, action), start, laws)).collect()
    };
    levers.chain(actions).collect()
}

/// Where a value lies along a lever's track, in per cent.
fn along(lever: &Lever, value: f64) -> String {
    let [least, most] = lever.domain.bounds();
    brief(if most > least { (1e3 * (value - least) / (most - least)).round() / 10.0 } else { 0.0 }, 4)
}

fn unit(glossary: &Glossary, lever: &Lever) -> String {
    if glossary.presentation.flows.contains(&lever.name) {
        dates::per_unit(&glossary.calendar)
    } else {
        String::new()
    }
}

fn lever(glossary: &Glossary, lever: &Lever, value: f64) -> Value {
    let (ends, value) = (lever.domain.bounds(), announced(lever, value));
    let change = lever.start.map(|was| match announced(lever, was) {
        was if was == value => "unchanged".into(),
        was => format!("{} from {}", if was < value { "up" } else { "down" }, setting(glossary, lever, was)),
    });
    let notches = match &lever.domain {
        Domain::Levels(levels) if levels.len() <= MAX_NOTCHES => &levels[..],
        _ => &[],
    };
    json!({
        "kind": "lever",
        "name": capital(&glossary.label(&lever.name)),
        "value": setting(glossary, lever, value) + &unit(glossary, lever),
        "note": change.or((value == ends[1]).then(|| "the most allowed".into())),
        "at": along(lever, value),
        "notches": Vec::from_iter(notches.iter().map(|&level| along(lever, level))),
        "ends": ends.map(|end| setting(glossary, lever, end)),
    })
}

fn lever_by_group(glossary: &Glossary, lever: &Lever, names: &[String], values: &[f64]) -> Value {
    let mut entries = Vec::from_iter(names.iter().zip(values.iter().map(|&value| announced(lever, value))));
    entries.sort_by(|a, b| b.1.total_cmp(&a.1));
    let words = |value: f64| setting(glossary, lever, value);
    let ([least, most], (highest, lowest)) =
        (lever.domain.bounds(), (entries[0].1, entries[entries.len() - 1].1));
    let named = Vec::from_iter(
        entries.iter().take(MAX_PARTS).filter(|own| own.1 > lowest || lowest > least && highest > lowest),
    );
    let part = |(name, value): &&(&String, f64)| json!({ "name": words::groups_of(name), "value": words(*value), "at": along(lever, *value) });
    let rest = entries
        .get(named.len())
        .filter(|_| !named.is_empty())
        .map(|&(_, next)| format!("others {}{}", if next > lowest { "up to " } else { "" }, words(next)));
    let by = Vec::from_iter(lever.by.iter().map(|&group| glossary.label(&glossary.groups[group].name)))
        .join(" and ");
    let few = words::few_settings(glossary, lever, names, values);
    let is_listed = few.is_none() && !named.is_empty();
    let (value, varies) = match few {
        _ if highest == lowest => (format!("{} for all", words(highest)), String::new()),
        // A line breaks only between settings.
        Some(each) => (each.replace(" for ", "\u{a0}for\u{a0}"), String::new()),
        None => (format!("{} to {}", words(lowest), words(highest)), format!("depending on {by}, ")),
    };
    json!({
        "kind": "groups",
        "name": capital(&glossary.label(&lever.name)),
        "value": value,
        "note": format!("{varies}on a scale from {} to {}", words(least), words(most)),
        "lists": Vec::from_iter(is_listed.then(|| json!({ "by": format!("By {by}"), "parts": named.iter().map(part).collect::<Value>(), "rest": rest }))),
    })
}

/// The action law of one state, in a model without groups.
fn mixture(
    Briefing { glossary, states, actions, .. }: &Briefing,
    state: usize,
    size: f64,
    law: &[f64],
) -> Value {
    let law = law.iter().zip(actions).enumerate().filter(|(_, (share, _))| **share >= words::LEAST_SHARE);
    let part = |(index, (share, action)): (usize, (&f64, &String))| {
        let tone = if index == 0 { 0 } else { 1 + (index - 1) % 5 };
        json!({ "share": percent(*share), "width": brief(100.0 * share, 4), "action": glossary.label(action), "tone": tone })
    };
    json!({
        "kind": "mixture",
        "state": glossary.label(&states[state]),
        "size": percent(size),
        "heads": glossary.population.map(|_| agents(glossary, size)),
        "parts": law.map(part).collect::<Value>(),
    })
}

/// How many in one compartment take an action, and which parts of each group they are in.
fn takers(briefing: &Briefing, (compartment, action): (usize, usize), start: &[f64], laws: &[f64]) -> Value {
    let (Briefing { glossary, actions, .. }, all) = (briefing, groups::all(&briefing.glossary));
    let cells = groups::count(glossary, &all);
    let states = compartment * cells..(compartment + 1) * cells;
    let takers = states.clone().map(|state| start[state] * laws[state * actions.len() + action]);
    let (total, size) = (takers.clone().sum::<f64>(), start[states].iter().sum::<f64>());
    let is_nobody = total < 1e-6 * size;
    let list = |&group: &usize| {
        let mut parts = Vec::from_iter(glossary.groups[group].labels.iter().zip(groups::sums(
            glossary,
            &all,
            group,
            takers.clone(),
        )));
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let count = parts.iter().take(MAX_TAKERS).filter(|own| own.1 >= LEAST_TAKERS * total).count().max(1);
        let share = |own: f64| (100.0 * own / total).round();
        // A percentage beside a group's name is easily taken for the share of that group.
        let size =
            |own: f64| glossary.population.map_or(format!("{}%", share(own)), |_| agents(glossary, own));
        let part =
            |&(name, own): &(&String, f64)| json!({ "name": name, "value": size(own), "at": share(own) });
        let rest = parts[count..].iter().map(|own| own.1).sum();
        json!({
            "by": format!("Of these, by {}", glossary.label(&glossary.groups[group].name)),
            "parts": parts[..count].iter().map(part).collect::<Value>(),
            "rest": (share(rest) > 0.0).then(|| format!("others {}", size(rest))),
        })
    };
    let (whole, state) = (
        glossary.population.map_or(" of the population", |_| ""),
        glossary.label(&glossary.compartments[compartment]),
    );
    json!({
        "kind": "groups",
        "name": capital(&glossary.label(&actions[action])),
        "value": if is_nobody { "nobody".into() } else { format!("{}{whole}{}", agents(glossary, total), dates::per_unit(&glossary.calendar)) },
        "note": format!("from those in “{state}”"),
        "lists": all.iter().filter(|_| !is_nobody).map(list).collect::<Value>(),
    })
}
