//! The plan beside the model's rules and the constant policies, and what it guards against.

use hedgefield::study::{Briefing, Measured, Outlook, Study};
use hedgefield::{Audit, Chance, Performance, Simulation};
use serde_json::{Value, json};

use crate::verdict::complaint;
use crate::words::{self, brief, capital, measured};
use crate::{dates, groups};

/// The kinds of shocks, in the order of a briefing's outlooks.
const SHOCKS: [&str; 2] = ["Expected", "Worst case"];

/// A difference, its sign (0 if it is within its error), and its size as a share of `base`.
pub(super) fn difference(measured: Measured, grid_error: f64, base: f64) -> Value {
    let (value, clear) = (measured.value, words::is_finding(measured, grid_error + 1e-9 * base.abs()));
    // Next to a value near 0, a share says nothing.
    let share = Some((value / base).abs())
        .filter(|&share| share < 1.0)
        .map(|share| format!("{}%", brief(100.0 * share, 2)));
    json!({
        "amount": share.clone().unwrap_or(brief(value.abs(), 2)),
        "sign": if clear { value.signum() as i32 } else { 0 },
        "size": brief(value.abs(), 2),
        "share": share,
    })
}

/// The model's rules, which follow the plan in the briefing's comparison.
pub(super) fn rules(briefing: &Briefing) -> impl Iterator<Item = &Performance> + Clone {
    briefing.rules.iter().flat_map(|comparison| comparison.policies.iter().skip(1))
}

/// Why a rule is no fair rival to the plan, if it is not.
pub(super) fn handicap(
    Briefing { informed_rules, risks, events, .. }: &Briefing,
    rule: &Performance,
) -> Option<&'static str> {
    let mut chances =
        [&rule.reference, &rule.worst_case].into_iter().flat_map(|own| events.iter().zip(&own.events));
    let breaks = chances
        .any(|(event, own)| risks.iter().any(|risk| risk.name == event.name && own.chance > risk.allowed));
    informed_rules
        .contains(&rule.name)
        .then_some("sees more than the plan")
        .or(breaks.then_some("breaks a risk"))
}

/// Whether the plan has an adversary. One that cannot see the population has no single worst law for today.
fn is_robust(briefing: &Briefing) -> bool {
    briefing.worst_law.is_some() || briefing.outlooks.len() > 1
}

/// What the default decision is called: in a table, and after "with".
pub(super) fn default_name(Briefing { glossary, .. }: &Briefing) -> (&'static str, &'static str) {
    let rests =
        groups::levers(glossary).all(|(lever, _)| lever.start.unwrap_or(lever.domain.bounds()[0]) == 0.0);
    match (glossary.levers.is_empty(), rests) {
        (true, _) => ("Default choices", "the default choices"),
        (_, true) => ("No action", "no action"),
        _ => ("No change", "no change"),
    }
}

pub(super) fn context(study: &Study, briefing: &Briefing) -> Value {
    let Briefing { glossary, outlooks, states, .. } = briefing;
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
    let (first, policies) = (outlooks.first().map(|outlook| &outlook.simulation), Policies::of(briefing));
    let steering = |decision: &[f64]| words::steering(briefing, decision, false);
    let fixed = policies.iter().flat_map(|all| &all.simulations).rfind(|own| !own.constant.is_infeasible);
    json!({
        "radius": brief(briefing.radius, 3),
        "robust": is_robust(briefing),
        "ruled_out": policies.iter().flat_map(|all| &all.simulations).any(|own| own.constant.is_infeasible).then_some(words::RULED_OUT),
        "complaint": briefing.start.as_ref().and(briefing.audit.verdict(briefing.value)).as_ref().and_then(complaint),
        "runner_up": briefing.runner_up.as_ref().map(|(policy, margin)| json!({ "policy": words::steering(briefing, policy, true), "margin": (*margin > briefing.grid_error()).then(|| brief(*margin, 2)) })),
        "fixed": fixed.map(|own| json!({ "policy": steering(&own.constant.policy), "exhaustive": own.constant.exhaustive })),
        "default": outlooks.first().map(|own| json!({ "name": default_name(briefing).0, "policy": steering(&own.default_policy) })),
        "measures": policies.as_ref().map(|all| all.measures(study, briefing)),
        "has_outcomes": first.is_some() && !glossary.outcomes.is_empty(),
        "has_events": first.is_some() && !briefing.events.is_empty(),
        "heads": glossary.population.map(words::amount),
        "grouped": !glossary.compartments.is_empty(),
        "paths": first.map(|simulation| words::amount(simulation.paths as f64)),
        "steps": first.map(|simulation| simulation.steps),
        "length": first.map(|simulation| dates::length(&glossary.calendar, simulation.steps)),
        "map": briefing.map.as_ref().map(|map| json!({ "rest": glossary.label(&states[map.rest]), "others": states.len() > 3 })),
        "shocks": shocks,
        "last": briefing.last,
        "is_network": briefing.grid_points == 0,
        "better": if study.sense.apply(1.0) > 0.0 { "Higher" } else { "Lower" },
    })
}

/// How one policy does under one kind of shocks.
#[derive(Clone, Copy)]
struct Showing<'a> {
    value: Measured,
    outcomes: &'a [Measured],
    events: &'a [Chance],
    paths: usize,
}

/// The plan, each rule, the best constant policy and the default one, under each kind of shocks.
struct Policies<'a> {
    simulations: Vec<&'a Simulation>,
    shocks: &'static [&'static str],
    /// A constant policy that breaks a limit or a risk has no showing.
    rows: Vec<(String, Vec<Option<Showing<'a>>>)>,
}

impl<'a> Policies<'a> {
    fn of(briefing: &'a Briefing) -> Option<Self> {
        let (mut simulations, mut shocks) =
            (Vec::from_iter(briefing.outlooks.iter().map(|outlook| &outlook.simulation)), &SHOCKS[..]);
        if simulations.is_empty() {
            let Audit::Done { simulation, .. } = &briefing.audit else { return None };
            (simulations, shocks) = (vec![&**simulation], &SHOCKS[usize::from(is_robust(briefing))..]);
        }
        let showing = |(value, standard_error), outcomes, events, paths| {
            Some(Showing { value: Measured { value, standard_error }, outcomes, events, paths })
        };
        let plan = simulations
            .iter()
            .map(|own| showing((own.value, own.standard_error), &own.outcomes, &own.events, own.paths));
        let mut rows = vec![("This plan".into(), plan.collect())];
        let paths = briefing.rules.as_ref().map_or(0, |rules| rules.paths);
        rows.extend(rules(briefing).map(|rule| {
            let scores = [&rule.reference, &rule.worst_case].into_iter().take(briefing.outlooks.len());
            let cells =
                scores.map(|own| showing((own.value, own.standard_error), &own.outcomes, &own.events, paths));
            let remark = handicap(briefing, rule).map_or(String::new(), |why| format!(", which {why}"));
            (format!("Rule “{}”{remark}", rule.name), cells.collect())
        }));
        let fixed = simulations.iter().map(|Simulation { constant: own, paths, .. }| {
            showing((own.value, own.standard_error), &own.outcomes, &own.events, *paths)
                .filter(|_| !own.is_infeasible)
        });
        rows.push(("Best fixed decision".into(), fixed.collect()));
        let default = briefing.outlooks.iter().map(
            |Outlook { default_value: own, default_outcomes, default_events, simulation, .. }| {
                showing((own.value, own.standard_error), default_outcomes, default_events, simulation.paths)
            },
        );
        rows.push((default_name(briefing).0.into(), default.collect()));
        Some(Self { shocks: &shocks[..simulations.len()], simulations, rows })
    }

    /// A table for each outcome, each event and the payoff.
    fn measures(&self, study: &Study, Briefing { glossary, events, outlooks, .. }: &Briefing) -> Vec<Value> {
        let outcomes = glossary.outcomes.iter().enumerate().map(|(index, outcome)| {
            let total = |own: &Showing| {
                Some((own.outcomes.get(index)?.value, words::outcome(glossary, own.outcomes, index)))
            };
            self.table(capital(&glossary.label(&outcome.name)), None, total)
        });
        let events = events.iter().enumerate().map(|(index, event)| {
            let chance = |own: &Showing| {
                own.events.get(index).map(|&chance| (chance.chance, words::chance(chance, own.paths)))
            };
            self.table(
                format!("Chance of “{}”", words::event(glossary, &event.name)),
                Some(&event.condition).filter(|&own| *own != event.name),
                chance,
            )
        });
        let payoff = self.table(format!("Overall {}", study.sense.word()), None, |own| {
            Some((own.value.value, measured(own.value)))
        });
        outcomes.chain(events).filter(|_| !outlooks.is_empty()).chain([payoff]).collect()
    }

    /// `cell` gives a figure, and its words. Where none is negative, the first column also has bars.
    fn table(
        &self,
        title: String,
        code: Option<&String>,
        cell: impl Fn(&Showing) -> Option<(f64, String)>,
    ) -> Value {
        let row = |(name, own): &(String, Vec<Option<Showing>>)| {
            let cells =
                own.iter().map(|own| own.as_ref().map_or(Some((0.0, words::RULED_OUT[0].into())), &cell));
            Some((name.clone(), cells.collect::<Option<Vec<_>>>().filter(|cells| !cells.is_empty())?))
        };
        let rows = Vec::from_iter(self.rows.iter().filter_map(row));
        let [low, high] =
            [f64::min, f64::max].map(|pick| rows.iter().map(|(_, cells)| cells[0].0).fold(0.0, pick));
        let row = |(name, cells): &(String, Vec<(f64, String)>)| {
            let bar = (low == 0.0 && high > 0.0).then(|| (100.0 * cells[0].0 / high).round());
            let words = cells
                .iter()
                .map(|(own, words)| if *own != 0.0 && own.abs() < 1e-5 * (high - low) { "0" } else { words });
            json!({ "name": name, "bar": bar, "cells": Vec::from_iter(words) })
        };
        json!({ "title": title, "code": code, "shocks": self.shocks, "rows": rows.iter().map(row).collect::<Value>() })
    }
}
