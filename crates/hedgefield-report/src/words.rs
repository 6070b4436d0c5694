//! Numbers, policies and advice in words, for the report and the command line alike.

use std::collections::HashMap;

use hedgefield::population::{Calendar, Domain, Glossary, Law, Lever};
use hedgefield::study::{Briefing, Choosing, Measured, Switch};
use hedgefield::{Baseline, Chance};

use crate::{dates, groups};

/// The most entries for groups that a sentence lists.
const MAX_LISTED: usize = 12;

/// With more entries than this, a lever is summed up by its range.
const FEW_ENTRIES: usize = 4;

/// A network only nears the end of a lever's range. Within this share of the range, it is there.
const AT_END: f64 = 1e-6;

/// A smaller share of a state goes unmentioned, unless it comes to so many heads.
pub(crate) const LEAST_SHARE: f64 = 5e-5;
const LEAST_HEADS: f64 = 10.0;

/// A number to so many significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    let power = value.abs().log10().floor();
    if value == 0.0 {
        "0".into()
    } else if (-4.0..12.0).contains(&power) {
        format!("{value:.*}", (digits as f64 - 1.0 - power).max(0.0) as usize)
    } else {
        format!("{value:.*e}", digits - 1)
    }
}

/// How many significant digits of `value` reach the first digit of `error`, up to all that it has.
pub fn digits_to(value: f64, error: f64) -> usize {
    (value.abs().log10().floor() - error.log10().floor() + 1.0).clamp(0.0, f64::DIGITS.into()) as usize
}

/// An error bound, rounded up so that it still holds.
pub fn bound(bound: f64) -> String {
    let nearest = format!("{bound:.1e}");
    match nearest.parse::<f64>() {
        Ok(0.0) => "0".into(),
        Ok(shown) if shown < bound => format!("{:.1e}", shown + 10f64.powf(bound.log10().floor() - 1.0)),
        _ => nearest,
    }
}

/// Shares in words: `free` or `70% free, 30% distance`.
pub fn mixture(names: &[String], shares: &[f64]) -> String {
    let parts: Vec<_> = names.iter().zip(shares).filter(|(_, share)| **share > 0.0).collect();
    if let [(name, _)] = parts[..] {
        return name.clone();
    }
    let percent = |(name, share): (&String, &f64)| format!("{}% {name}", (share * 1e3).round() / 10.0);
    parts.into_iter().map(percent).collect::<Vec<_>>().join(", ")
}

/// The action law of a state that holds this `share` of the population. With a head count, each action but the first also
/// gives the number who take it: `99% wait, 1% vaccinate (2,400 per day)`.
pub fn orders(glossary: &Glossary, actions: &[String], law: &[f64], share: f64) -> String {
    let heads = |action: usize| glossary.population.map(|all| all * share * law[action]);
    let taken = (0..law.len()).filter(|&own| law[own] >= LEAST_SHARE || heads(own) >= Some(LEAST_HEADS));
    let taken = Vec::from_iter(taken);
    let part = |&action: &usize| {
        let part = match (law[action] * 1e3).round() / 10.0 {
            _ if taken.len() == 1 => String::new(),
            0.0 => format!("{}% ", brief(100.0 * law[action], 1)),
            percent => format!("{percent}% "),
        };
        let count = heads(action)
            .filter(|_| action > 0)
            .map(|heads| format!(" ({}{})", amount(heads.round()), dates::per_unit(&glossary.calendar)));
        part + &actions[action] + &count.unwrap_or_default()
    };
    Vec::from_iter(taken.iter().map(part)).join(", ")
}

/// A number to at most so many significant digits, without trailing zeros.
pub fn brief(value: f64, digits: usize) -> String {
    let text = rounded(value, digits);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

/// A share as a percentage.
pub fn percent(share: f64) -> String {
    format!("{}%", brief(100.0 * share, 3))
}

/// A value to the digits that its standard error supports, up to five.
pub fn measured(Measured { value, standard_error }: Measured) -> String {
    if standard_error <= 1e-9 * value.abs() {
        return brief(if value.abs() < 1e-12 { 0.0 } else { value }, 5);
    }
    let digits = (digits_to(value, standard_error) + 1).clamp(1, 5);
    match rounded(value, digits) {
        // The error is rounded up to the value's last decimal.
        text if text.contains('.') && !text.contains('e') => {
            let decimals = text.rsplit('.').next().map_or(0, str::len);
            let unit = 10f64.powi(-(decimals as i32));
            format!("{text} ± {:.decimals$}", (standard_error / unit).ceil() * unit)
        }
        text => format!("{text} ± {}", rounded(standard_error, 2)),
    }
}

/// A large number to so many significant digits, with its thousands set apart.
pub(crate) fn grouped(value: f64, digits: usize) -> String {
    let unit = 10f64.powf((value.abs().log10().floor() + 1.0 - digits as f64).max(0.0));
    let whole = format!("{:.0}", (value.abs() / unit).round() * unit);
    let parts = Vec::from_iter(whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{}{}", if value < 0.0 { "-" } else { "" }, parts.join(","))
}

/// A head count, a lever or a stock, to three digits: `0.25`, `61,200` or `47.9M`.
pub fn amount(value: f64) -> String {
    match value.abs() {
        999.5..999_500.0 => grouped(value, 3),
        999_500.0..1e10 => format!("{}M", brief(value / 1e6, 3)),
        _ => brief(value, 3),
    }
}

/// A share of the population: in heads if it has a count, and else as a percentage.
pub(crate) fn agents(glossary: &Glossary, share: f64) -> String {
    glossary.population.map_or_else(|| percent(share), |heads| amount((heads * share).round()))
}

/// A lever's value as one would announce it: a listed level, or else to about a hundredth of its range.
pub(crate) fn announced(lever: &Lever, value: f64) -> f64 {
    let Domain::Range { min, max } = lever.domain else { return value };
    let unit = 10f64.powf(((max - min) / 100.0).log10().floor());
    let near_end = [min, max].into_iter().find(|end| (value - end).abs() <= unit / 2.0);
    near_end.unwrap_or((unit * (value / unit).round()).clamp(min, max))
}

/// The value of a lever entry or a stock, without what a network leaves of a lever that it holds at an end.
pub fn tidied(glossary: &Glossary, name: &str, value: f64) -> f64 {
    let lever = glossary.lever_kinds.iter().find(|own| Some(own.name.as_str()) == name.split('[').next());
    let Some([min, max]) = lever.map(|own| own.domain.bounds()) else { return value };
    [min, max].into_iter().find(|end| (value - end).abs() <= AT_END * (max - min)).unwrap_or(value)
}

/// The groups of an entry such as `closed[City]`.
pub(crate) fn groups_of(entry: &str) -> &str {
    entry.split_once('[').map_or(entry, |(_, groups)| groups.strip_suffix(']').unwrap_or(groups))
}

/// Each entry of a lever with its groups, if there are few: `0.2 for City, 0.1 for Rural`.
pub(crate) fn few_settings(
    glossary: &Glossary,
    lever: &Lever,
    names: &[String],
    values: &[f64],
) -> Option<String> {
    let entry = |(name, &value): (&String, &f64)| {
        format!("{} for {}", setting(glossary, lever, value), groups_of(name))
    };
    (names.len() <= FEW_ENTRIES && lever.by.len() == 1)
        .then(|| Vec::from_iter(names.iter().zip(values).map(entry)).join(", "))
}

/// A lever's value in words, for the whole population if it is per head.
pub(crate) fn setting(glossary: &Glossary, lever: &Lever, value: f64) -> String {
    match glossary.scale(&lever.name) * announced(lever, value) {
        large if large.abs() >= 1e3 => amount(large),
        small => brief(small, 4),
    }
}

/// The total of the outcome at this place, in heads where it counts them.
pub fn outcome(glossary: &Glossary, totals: &[Measured], place: usize) -> String {
    let [value, standard_error] =
        [totals[place].value, totals[place].standard_error].map(|own| own * glossary.outcome_scale(place));
    if !(1e3..1e12).contains(&value.abs()) {
        return measured(Measured { value, standard_error });
    }
    let total = grouped(value, (digits_to(value, standard_error) + 1).clamp(1, 5));
    match standard_error > 1e-9 * value.abs() {
        true => format!("{total} ± {}", grouped(standard_error.ceil(), 2)),
        false => total,
    }
}

/// What stands in place of a figure of a constant policy that the model forbids, and what that means.
pub const RULED_OUT: [&str; 2] = [
    "ruled out",
    "the best one that was found breaks a risk, a limit or a stock, though a poorer one may keep them",
];

/// A figure of the best constant policy, unless that one is [ruled out](RULED_OUT).
pub fn unless_infeasible(constant: &Baseline, figure: String) -> String {
    if constant.is_infeasible { RULED_OUT[0].into() } else { figure }
}

/// What people call an event or a risk. Its name may be its condition, whose brackets are no entry's.
pub fn event(glossary: &Glossary, name: &str) -> String {
    glossary.labels.iter().find(|own| own.0 == name).map_or(name, |own| &own.1).into()
}

/// Why caution may lose even under adverse odds, in a model with risks.
pub const RISKS_COST: &str = "These figures leave out what caution does for the risks. A cautious plan pays to keep them \
    even if the odds are wrong, so it can do worse on this measure under any odds.";

/// A text with its first letter as a capital.
pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// When a step begins: its date, its time in the calendar's unit, or else its number.
pub fn moment(calendar: &Calendar, step: usize) -> String {
    match (calendar.dates.get(step), &calendar.unit) {
        (Some(date), _) => date.clone(),
        (_, Some(unit)) => format!("{} {}", capital(unit), brief(step as f64 * calendar.duration, 6)),
        _ => format!("Step {step}"),
    }
}

/// How long so many steps from the step `first` last, and their dates: `168 days, 2026-10-05 to 2027-03-22`.
/// It is `None` if the calendar has no unit.
pub fn period(calendar: &Calendar, first: usize, steps: usize) -> Option<String> {
    let (unit, time) = (calendar.unit.as_ref()?, brief(steps as f64 * calendar.duration, 6));
    let dates = calendar.dates.get(first).zip(calendar.dates.get(first + steps));
    let dates = dates.map_or(String::new(), |(from, to)| format!(", {from} to {to}"));
    Some(format!("{time} {unit}{}{dates}", if time == "1" { "" } else { "s" }))
}

/// Names with their texts. Where all the groups of one name have the same text, that name stands for them.
fn merged<'a>(entries: &[(&'a str, String)]) -> Vec<(&'a str, String)> {
    let stem = |name: &'a str| name.split('[').next().unwrap_or(name);
    let runs = entries.chunk_by(|a, b| a.0.ends_with(']') && stem(a.0) == stem(b.0));
    let merge = |run: &[(&'a str, String)]| match run.len() > 1 && run.iter().all(|own| own.1 == run[0].1) {
        true => vec![(stem(run[0].0), run[0].1.clone())],
        false => run.to_vec(),
    };
    runs.flat_map(merge).collect()
}

/// Some parts of a sentence. Groups can make thousands, of which it gives the first.
pub fn listed(parts: &[String], separator: &str) -> String {
    match parts.len().saturating_sub(MAX_LISTED) {
        more @ 2.. if parts.iter().any(|part| part.contains('[')) => {
            format!("{}{separator}and {more} more", parts[..MAX_LISTED].join(separator))
        }
        _ => parts.join(separator),
    }
}

/// How large a difference could be by chance and by the grid's error alone.
fn margin(difference: Measured, grid_error: f64) -> f64 {
    2.0 * difference.standard_error + grid_error
}

/// Whether a difference is larger than its error, the grid's included.
pub fn is_finding(difference: Measured, grid_error: f64) -> bool {
    difference.value.abs() > margin(difference, grid_error)
}

/// An event's chance, from so many paths. Where none or all met it, this gives the 95% limit, 3 / paths.
pub fn chance(Chance { chance, standard_error }: Chance, paths: usize) -> String {
    match chance {
        _ if paths == 1 => if chance > 0.0 { "certain" } else { "never" }.into(),
        0.0 => format!("under {}%", brief((300.0 / paths as f64).min(100.0), 2)),
        1.0 => format!("over {}", percent((1.0 - 3.0 / paths as f64).max(0.0))),
        _ => format!("{:.1}% ± {:.1}", 100.0 * chance, 100.0 * standard_error),
    }
}

/// Each state's action law. The commonest is given once, for all the states that share it.
/// `which` narrows "everyone" and "everyone else" to the states given.
fn policy(which: &str, states: &[String], actions: &[String], policy: &[f64]) -> String {
    let laws = policy.chunks(actions.len()).map(|law| mixture(actions, law));
    let laws = merged(&Vec::from_iter(states.iter().map(String::as_str).zip(laws)));
    let mut uses = HashMap::new();
    laws.iter().for_each(|(_, law)| *uses.entry(law).or_insert(0) += 1);
    let common = laws.iter().map(|(_, law)| law).max_by_key(|law| uses[law]).filter(|law| uses[law] > 1);
    let own = laws.iter().filter(|(_, law)| Some(law) != common);
    let own = listed(&Vec::from_iter(own.map(|(state, law)| format!("{state}: {law}"))), "; ");
    let who = if own.is_empty() { "everyone" } else { "everyone else" };
    joined([own, common.map_or(String::new(), |law| format!("{who}{which}: {law}"))])
}

fn joined(parts: [String; 2]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
}

/// Some levers or stocks with their values: `lockdown = 0.5, jabs = 0.002`.
pub fn settings(names: &[impl AsRef<str>], values: &[f64]) -> String {
    equations(names.iter().map(AsRef::as_ref).zip(values.iter().map(|&value| brief(value, 4))).collect())
}

/// The same under their labels. One that is per head also gives its total: `doses = 0.05 (250,000 in all)`.
pub fn quantities(glossary: &Glossary, names: &[String], values: &[f64]) -> String {
    let text = |(name, &value): (&String, &f64)| match (glossary.scale(name), tidied(glossary, name, value)) {
        (scale, value) if scale == 1.0 || value == 0.0 => brief(value, 4),
        (heads, value) => format!("{} ({} in all)", brief(value, 4), amount(heads * value)),
    };
    let labels = glossary.labelled(names);
    equations(labels.iter().map(String::as_str).zip(names.iter().zip(values).map(text)).collect())
}

fn equations(entries: Vec<(&str, String)>) -> String {
    listed(&Vec::from_iter(merged(&entries).iter().map(|(name, value)| format!("{name} = {value}"))), ", ")
}

/// A whole decision: the levers, and each state's action law unless the levers are all that there is to choose.
pub fn decision(glossary: &Glossary, states: &[String], actions: &[String], decision: &[f64]) -> String {
    let (laws, levers) = decision.split_at(states.len() * actions.len());
    let states = if actions.len() == 1 && !levers.is_empty() { &[] } else { states };
    let policy = policy("", &glossary.labelled(states), &glossary.labelled(actions), laws);
    joined([quantities(glossary, &glossary.levers, levers), policy])
}

/// The levers, and the action law of each state in which there is a choice and, if `today`, somebody to make it for.
/// With groups, it sums up each lever and gives the total that takes each action.
pub fn steering(briefing: &Briefing, decision: &[f64], today: bool) -> String {
    let (Briefing { glossary, actions, .. }, states) = (briefing, steered(briefing, today));
    let values = &decision[briefing.states.len() * actions.len()..];
    let lever = |(lever, entries): (&Lever, std::ops::Range<usize>)| {
        let ends =
            [f64::min, f64::max].map(|pick| values[entries.clone()].iter().copied().fold(f64::NAN, pick));
        let (label, [least, most]) =
            (glossary.label(&lever.name), ends.map(|end| setting(glossary, lever, end)));
        match few_settings(glossary, lever, &glossary.levers[entries.clone()], &values[entries]) {
            _ if least == most => format!("{label} = {least}"),
            Some(each) => format!("{label} = {each}"),
            None => format!("{label} by group, from {least} to {most}"),
        }
    };
    let levers = Vec::from_iter(groups::levers(glossary).map(lever)).join(", ");
    if let Some(start) = briefing.start.as_ref().filter(|_| !glossary.groups.is_empty()) {
        let total = |(action, name): (usize, &String)| {
            let takers = start.iter().zip(decision[action..].iter().step_by(actions.len()));
            format!(
                "{}: {}",
                glossary.label(name),
                agents(glossary, takers.map(|(share, own)| share * own).sum())
            )
        };
        return joined([levers, Vec::from_iter(actions.iter().enumerate().skip(1).map(total)).join(", ")]);
    }
    let laws = states.iter().flat_map(|&state| &decision[state * actions.len()..][..actions.len()]);
    let names: Vec<_> = states.iter().map(|&state| glossary.label(&briefing.states[state])).collect();
    let bound = names.len() < briefing.states.len() && briefing.steered.contains(&false);
    let which = if bound { " with a choice" } else { "" };
    let policy = policy(which, &names, &glossary.labelled(actions), &Vec::from_iter(laws.copied()));
    joined([levers, policy])
}

/// The states that [`steering`] names: all, if none has a choice and there is no lever.
pub(crate) fn steered(briefing: &Briefing, today: bool) -> Vec<usize> {
    let occupied = |state: usize| !today || briefing.start.as_ref().is_none_or(|start| start[state] > 0.0);
    let all = 0..briefing.states.len();
    let steered: Vec<_> = all.clone().filter(|&state| briefing.steered[state] && occupied(state)).collect();
    if steered.is_empty() && briefing.levers.is_empty() { all.collect() } else { steered }
}

/// A law, as a list.
pub fn law(chances: &[f64]) -> String {
    Vec::from_iter(chances.iter().map(|&chance| percent(if chance < 1e-9 { 0.0 } else { chance }))).join(", ")
}

/// An adverse law. A persistent one has too many rows to list.
pub fn adverse(adverse: &Law) -> String {
    if let [row] = &adverse.0[..] { law(row) } else { "that its matrix gives after each shock".into() }
}

/// The header and the rows of the table of radii.
pub fn offers(choosing: &Choosing, briefing: Option<&Briefing>) -> (Vec<String>, Vec<Vec<String>>) {
    let mut header = vec!["Radius", "Price"];
    header.extend(choosing.adverse_law.as_ref().map(|_| "Protection"));
    let decides = briefing.filter(|briefing| briefing.decision.is_some());
    header.extend(decides.map(|_| "Today's decision"));
    let rows = choosing.offers.iter().map(|offer| {
        let cell = |own: Measured| match own.value == 0.0 || is_finding(own, offer.grid_error) {
            true => measured(own),
            false => format!("0 ± {}", brief(own.value.abs() + margin(own, offer.grid_error), 2)),
        };
        let mut row = vec![brief(offer.radius, 4), cell(offer.price)];
        row.extend(offer.protection.map(cell));
        row.extend(
            decides
                .zip(offer.decision.as_ref())
                .map(|(briefing, decision)| steering(briefing, decision, true)),
        );
        row
    });
    (header.into_iter().map(String::from).collect(), rows.collect())
}

/// The changes in today's decision that show in its words. A network's last digits differ at every radius.
pub(crate) fn visible_switches<'a>(choosing: &'a Choosing, briefing: &Briefing) -> Vec<&'a Switch> {
    let mut before = choosing.offers[0].decision.as_ref().map(|own| steering(briefing, own, true));
    let shows = |switch: &&Switch| before.replace(steering(briefing, &switch.decision, true)) != before;
    choosing.switches.iter().filter(shows).collect()
}

/// Where today's decision changes, and where nothing does any more: a sentence each.
pub fn turning_points(choosing: &Choosing, briefing: Option<&Briefing>) -> Vec<String> {
    let (mut sentences, radius) = (Vec::new(), |radius| brief(radius, 3));
    if let Some(briefing) = briefing.filter(|briefing| briefing.decision.is_some()) {
        let switches = visible_switches(choosing, briefing);
        sentences.extend(switches.iter().map(|switch| {
            let [low, high] = switch.between;
            let place = match high - low <= 0.01 * high {
                true => format!("At a radius of about {}", radius(high)),
                false => format!("Between radii {} and {}", radius(low), radius(high)),
            };
            format!("{place}, today's decision becomes {}.", steering(briefing, &switch.decision, true))
        }));
        let from = switches.last().map_or(choosing.offers[0].radius, |switch| switch.between[1]);
        if from < choosing.tried_to {
            let (from, to) = (radius(from), radius(choosing.tried_to));
            sentences
                .push(format!("Today's decision is the same at every radius tried from {from} to {to}."));
        }
    }
    sentences.extend(choosing.settled.map(|from| {
        format!(
            "From {} on, every radius in the study gives the same plan at every grid point.",
            radius(from)
        )
    }));
    let saturation = radius(choosing.saturation);
    sentences.push(format!(
        "A radius of {saturation} already allows for the most extreme odds, so a larger one gives the same plan."
    ));
    sentences
}
