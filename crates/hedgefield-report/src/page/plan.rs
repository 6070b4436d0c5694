//! The recommendation, and how it compares with the constant policies.

use hedgefield::study::{Briefing, Measured, Outlook, Study};
use hedgefield::{Audit, Chance, Performance, Score, Simulation};
use serde_json::{Value, json};

use crate::verdict::complaint;
use crate::words::{self, brief, measured, percent};

/// The kinds of shocks, in the order of a briefing's outlooks.
const SHOCKS: [&str; 2] = ["Reference law", "Worst case"];

/// The most rules that the opening names. The tables have all.
const LEADING_RULES: usize = 5;

/// A difference, its sign (0 if it is within its error), and its size as a share of `base`.
pub(super) fn difference(measured: Measured, grid_error: f64, base: f64) -> Value {
    let (value, clear) = (measured.value, words::is_finding(measured, grid_error + 1e-9 * base.abs()));
    let share = (value / base).abs();
    json!({
        "sign": if clear { value.signum() as i32 } else { 0 },
        "size": brief(value.abs(), 2),
        // Next to a value near 0, a share says nothing.
        "share": (share < 1.0).then(|| format!("{}%", brief(100.0 * share, 2))),
    })
}

/// The model's rules, which follow the plan in the briefing's comparison.
fn rules(briefing: &Briefing) -> impl Iterator<Item = &Performance> {
    briefing.rules.iter().flat_map(|comparison| comparison.policies.iter().skip(1))
}

/// A row for each rule, with a cell for each of the first kinds of shocks.
fn rule_rows(briefing: &Briefing, kinds: usize, cell: impl Fn(&Score) -> String) -> Vec<Vec<String>> {
    let row = |rule: &Performance| {
        let cells = [&rule.reference, &rule.worst_case].into_iter().take(kinds).map(&cell);
        [format!("Rule “{}”", rule.name)].into_iter().chain(cells).collect()
    };
    rules(briefing).map(row).collect()
}

pub(super) fn context(study: &Study, briefing: &Briefing) -> Value {
    let Briefing { glossary, outlooks, .. } = briefing;
    let (states, actions) = (&glossary.labelled(&briefing.states), &glossary.labelled(&briefing.actions));
    let audited =
        if let Audit::Done { simulation, .. } = &briefing.audit { Some(&**simulation) } else { None };
    // The plan is made for the worst case, so that is where it is judged.
    let judged = outlooks.last().map(|outlook| &outlook.simulation).or(audited);
    let orders = briefing.decision.as_ref().zip(briefing.start.as_ref()).map(|(decision, start)| {
        let order = |state: usize| {
            let law = decision[state * actions.len()..].iter().zip(actions).enumerate().filter(|(_, (share, _))| **share > 0.0);
            let parts = law.map(|(index, (share, action))| json!({ "share": percent(*share), "width": brief(100.0 * share, 4), "action": action, "tone": if index == 0 { 0 } else { 1 + (index - 1) % 5 } }));
            json!({ "state": states[state], "size": percent(start[state]), "heads": glossary.population.map(|heads| words::amount((heads * start[state]).round())), "parts": parts.collect::<Value>() })
        };
        words::steered(briefing, true).into_iter().map(order).collect::<Value>()
    });
    let beaten = matches!(briefing.audit, Audit::Done { beaten: true, .. });
    let against = judged.filter(|simulation| !simulation.constant.is_infeasible).map(|Simulation { constant, .. }| {
        let lead = Measured { value: constant.advantage, standard_error: constant.advantage_error };
        // A constant policy that passed the check's test is a finding, however poor the grid.
        let grid_error = if lead.value < 0.0 && beaten { 0.0 } else { briefing.grid_error() };
        json!({ "lead": difference(lead, grid_error, constant.value), "policy": words::steering(briefing, &constant.policy, false), "exhaustive": constant.exhaustive })
    });
    let rule = |Performance { name, worst_case, exceeds_levels, .. }: &Performance| {
        let lead = Measured {
            value: -study.sense.apply(worst_case.difference),
            standard_error: worst_case.difference_error,
        };
        json!({ "name": name, "lead": difference(lead, briefing.grid_error(), worst_case.value), "exceeds": exceeds_levels })
    };
    let mean = |law: &[f64]| {
        brief(briefing.shock_values.iter().zip(law).map(|(value, chance)| value[0] * chance).sum(), 4)
    };
    let shocks = briefing.worst_law.as_ref().map(|worst| {
        let rows = briefing.shock_values.iter().zip(briefing.law.iter().zip(worst)).map(
            |(value, (reference, worst))| {
                [
                    Vec::from_iter(value.iter().map(|&part| brief(part, 4))).join(", "),
                    words::law(&[*reference]),
                    words::law(&[*worst]),
                ]
            },
        );
        json!({
            "table": { "header": ["Shock", SHOCKS[0], SHOCKS[1]], "rows": rows.collect::<Vec<_>>() },
            "means": (briefing.shock_values[0].len() == 1).then(|| [mean(&briefing.law), mean(worst)]),
        })
    });
    let first = outlooks.first().map(|outlook| &outlook.simulation);
    json!({
        "radius": brief(briefing.radius, 3),
        "robust": briefing.worst_law.is_some(),
        "value": judged.map_or(brief(briefing.value, 4), |simulation| brief(simulation.value, 4)),
        "real": judged.is_some(),
        "complaint": briefing.start.as_ref().and(briefing.audit.verdict(briefing.value)).as_ref().and_then(complaint),
        "orders": orders,
        "levers": briefing.decision.as_ref().map(|decision| words::settings(&glossary.labelled(&glossary.levers), &decision[states.len() * actions.len()..])),
        "runner_up": briefing.runner_up.as_ref().map(|(policy, margin)| json!({ "policy": words::steering(briefing, policy, true), "margin": (*margin > briefing.grid_error()).then(|| brief(*margin, 2)) })),
        "against": against,
        "rules": rules(briefing).take(LEADING_RULES).map(rule).collect::<Value>(),
        "comparison": comparison(briefing, audited),
        "events": briefing.events.iter().enumerate().filter(|_| first.is_some()).map(|(index, event)| json!({ "name": event.name, "condition": event.condition, "table": chances(briefing, index), "headline": Vec::from_iter(outlooks.iter().map(|outlook| bare(outlook, outlook.simulation.events[index]))), "default": bare(&outlooks[0], outlooks[0].default_events[index]) })).collect::<Value>(),
        "outcomes": (0..glossary.outcomes.len()).filter(|_| first.is_some()).map(|index| outcome(briefing, index)).collect::<Value>(),
        "heads": glossary.population.map(words::amount),
        "grouped": !glossary.compartments.is_empty(),
        "date": glossary.calendar.dates.first(),
        "period": first.and_then(|simulation| words::period(&glossary.calendar, 0, simulation.steps)),
        "paths": first.map(|simulation| simulation.paths),
        "steps": first.map(|simulation| simulation.steps),
        "map": briefing.map.as_ref().map(|map| json!({ "rest": states[map.rest], "others": states.len() > 3 })),
        "shocks": shocks,
        "last": briefing.last,
        "better": if study.sense.apply(1.0) > 0.0 { "Higher" } else { "Lower" },
    })
}

/// The plan's value beside the constant policies', under each kind of shocks.
fn comparison(briefing: &Briefing, audited: Option<&Simulation>) -> Option<Value> {
    let (mut simulations, mut shocks) =
        (Vec::from_iter(briefing.outlooks.iter().map(|outlook| &outlook.simulation)), &SHOCKS[..]);
    if simulations.is_empty() {
        (simulations, shocks) = (vec![audited?], &SHOCKS[usize::from(briefing.worst_law.is_some())..]);
    }
    let row = |label: &str, cell: &dyn Fn(&Simulation) -> String| {
        Vec::from_iter([label.to_owned()].into_iter().chain(simulations.iter().map(|own| cell(own))))
    };
    let value = |value, standard_error| measured(Measured { value, standard_error });
    let mut rows = vec![
        row("This plan", &|own| value(own.value, own.standard_error)),
        row("Best fixed rule", &|Simulation { constant, .. }| {
            words::unless_infeasible(constant, value(constant.value, constant.standard_error))
        }),
    ];
    rows.extend(briefing.outlooks.first().map(|first| {
        let label = format!("Default rule ({})", words::steering(briefing, &first.default_policy, false));
        [label]
            .into_iter()
            .chain(briefing.outlooks.iter().map(|outlook| measured(outlook.default_value)))
            .collect()
    }));
    let cell = |&Score { value, standard_error, .. }: &Score| measured(Measured { value, standard_error });
    rows.extend(rule_rows(briefing, briefing.outlooks.len(), cell));
    Some(json!({ "header": ([&["Policy"], &shocks[..simulations.len()]].concat()), "rows": rows, "own": 0 }))
}

/// One outcome under the plan, the best constant policy and each rule.
fn outcome(briefing: &Briefing, index: usize) -> Value {
    let Briefing { glossary, outlooks, .. } = briefing;
    let total = |totals: &[Measured]| words::outcome(glossary, totals, index);
    let row = |label: &str, cell: &dyn Fn(&Simulation) -> String| {
        Vec::from_iter([label.to_owned()].into_iter().chain(outlooks.iter().map(|own| cell(&own.simulation))))
    };
    let mut rows = vec![
        row("This plan", &|own| total(&own.outcomes)),
        row("Best fixed rule", &|own| words::unless_infeasible(&own.constant, total(&own.constant.outcomes))),
    ];
    rows.extend(rule_rows(briefing, outlooks.len(), |own| total(&own.outcomes)));
    json!({
        "name": words::capital(&glossary.label(&glossary.outcomes[index].name)),
        "table": { "header": ([&["Policy"], &SHOCKS[..outlooks.len()]].concat()), "rows": rows, "own": 0 },
    })
}

fn chances(briefing: &Briefing, event: usize) -> Value {
    let (outlooks, paths) = (&briefing.outlooks, briefing.rules.as_ref().map_or(0, |rules| rules.paths));
    let row = |label: &str, of: fn(&Outlook) -> &[Chance]| {
        let cells =
            outlooks.iter().map(|outlook| words::chance(of(outlook)[event], outlook.simulation.paths));
        Vec::from_iter([label.to_owned()].into_iter().chain(cells))
    };
    let rows = [
        row("This plan", |outlook| &outlook.simulation.events),
        row("Best fixed rule", |outlook| &outlook.simulation.constant.events),
        row("Default rule", |outlook| &outlook.default_events),
    ];
    let rows =
        [rows.into(), rule_rows(briefing, outlooks.len(), |own| words::chance(own.events[event], paths))]
            .concat();
    json!({ "header": ([&["Policy"], &SHOCKS[..outlooks.len()]].concat()), "rows": rows, "own": 0 })
}

/// A chance without its standard error.
fn bare(outlook: &Outlook, chance: Chance) -> String {
    words::chance(chance, outlook.simulation.paths).split(" ±").next().unwrap_or_default().into()
}
