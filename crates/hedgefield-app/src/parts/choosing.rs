//! Help in choosing a radius, today's decision, and the chances of events.

use hedgefield::population::{Event, Glossary, Law};
use hedgefield::study::{Briefing, Offer, Study};
use hedgefield::{Chance, Simulation};
use hedgefield_report::words;
use schemars::JsonSchema;
use serde::Serialize;

use super::names::{ByName, Laws, laws};
use super::{Outcomes, outcomes};
use crate::text;

/// The kinds of shocks, in the order of a briefing's outlooks.
const SHOCKS: [&str; 2] = ["reference", "adversary"];

/// What a study advises.
#[derive(Serialize, JsonSchema)]
pub struct Advice {
    /// What each radius costs and protects.
    pub choosing: Option<RadiusChoice>,
    /// The decision at the start.
    today: Option<Today>,
    /// The chance of each event, under the "reference" law and against the "adversary".
    events: Vec<StudiedEvent>,
    /// The outcomes of the plan, under the same two.
    outcomes: ByName<Outcomes>,
}

/// What each radius costs and protects.
#[derive(Serialize, JsonSchema)]
pub struct RadiusChoice {
    /// Where the values come from: "simulated" or "grid".
    basis: &'static str,
    /// The law that protection is measured under.
    adverse_law: Option<Law>,
    /// One for each radius.
    radii: Vec<RadiusOffer>,
    /// Where today's decision changes.
    switches: Vec<DecisionSwitch>,
    /// From this radius on, the ball holds every law.
    saturation_radius: f64,
    /// From this radius on, today's decision stays the same.
    settled_radius: Option<f64>,
}

/// One radius's price and protection.
#[derive(Serialize, JsonSchema)]
struct RadiusOffer {
    /// The radius.
    radius: f64,
    /// Its plan's value under the reference law.
    reference_value: f64,
    /// The standard error of that.
    reference_error: f64,
    /// What it loses against the smallest radius's plan, if the reference law is right.
    price: f64,
    /// The standard error of that.
    price_error: f64,
    /// Its value under the adverse law.
    adverse_value: Option<f64>,
    /// The standard error of that.
    adverse_error: Option<f64>,
    /// What it saves under the adverse law.
    protection: Option<f64>,
    /// The standard error of that.
    protection_error: Option<f64>,
    /// How much of a difference the grid's error could explain.
    grid_error: f64,
    /// Its decision at the start.
    policy: Option<Laws>,
    /// The levers in that decision.
    levers: Option<ByName<f64>>,
}

/// A change in today's decision.
#[derive(Serialize, JsonSchema)]
struct DecisionSwitch {
    /// The radii between which it changes.
    between: [f64; 2],
    /// The decision from then on.
    policy: Laws,
    /// The value of each lever.
    levers: ByName<f64>,
}

/// The decision at the start.
#[derive(Serialize, JsonSchema)]
struct Today {
    /// The radius that it is for.
    radius: f64,
    /// The share of each state that takes each action.
    policy: Laws,
    /// The value of each lever.
    levers: ByName<f64>,
    /// The chance that the adversary gives each shock value.
    worst_law: Vec<f64>,
}

/// An event in a study.
#[derive(Serialize, JsonSchema)]
struct StudiedEvent {
    #[serde(flatten)]
    event: Event,
    /// Its chances under the reference law.
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<Chances>,
    /// Its chances against the adversary.
    #[serde(skip_serializing_if = "Option::is_none")]
    adversary: Option<Chances>,
}

/// An event's chance under a plan, and under the best constant policy.
#[derive(Serialize, JsonSchema)]
struct Chances {
    #[serde(flatten)]
    plan: Chance,
    /// Its chance under the best constant policy.
    best_constant: Chance,
}

/// An event in a simulation.
#[derive(Serialize, JsonSchema)]
pub struct EventChance {
    #[serde(flatten)]
    event: Event,
    #[serde(flatten)]
    chances: Chances,
}

impl Chances {
    fn of(simulation: &Simulation, event: usize) -> Self {
        Self { plan: simulation.events[event], best_constant: simulation.constant.events[event] }
    }
}

impl EventChance {
    pub(crate) fn all(events: &[Event], simulation: &Simulation) -> Vec<Self> {
        let entry = |(index, event)| Self { event, chances: Chances::of(simulation, index) };
        events.iter().cloned().enumerate().map(entry).collect()
    }
}

impl Advice {
    pub(crate) fn of(study: &Study) -> Option<Self> {
        let Briefing { states, actions, levers, radius, events, outlooks, decision, worst_law, law, .. } =
            study.briefing()?;
        let policy = |decision: &Vec<f64>| laws(states, actions, decision);
        let levers = |decision: &Vec<f64>| {
            ByName::new(levers, decision[states.len() * actions.len()..].iter().copied())
        };
        let offer = |offer: &Offer| RadiusOffer {
            radius: offer.radius,
            reference_value: offer.reference.value,
            reference_error: offer.reference.standard_error,
            price: offer.price.value,
            price_error: offer.price.standard_error,
            adverse_value: offer.adverse.map(|cell| cell.value),
            adverse_error: offer.adverse.map(|cell| cell.standard_error),
            protection: offer.protection.map(|cell| cell.value),
            protection_error: offer.protection.map(|cell| cell.standard_error),
            grid_error: offer.grid_error,
            policy: offer.decision.as_ref().map(policy),
            levers: offer.decision.as_ref().map(levers),
        };
        let choosing = study.choosing().map(|choosing| RadiusChoice {
            basis: if choosing.simulated { "simulated" } else { "grid" },
            radii: choosing.offers.iter().map(offer).collect(),
            switches: Vec::from_iter(choosing.switches.iter().map(|own| DecisionSwitch {
                between: own.between,
                policy: policy(&own.decision),
                levers: levers(&own.decision),
            })),
            saturation_radius: choosing.saturation,
            settled_radius: choosing.settled,
            adverse_law: choosing.adverse_law,
        });
        let worst_law = worst_law.as_ref().unwrap_or(law).clone();
        let today = decision.as_ref().map(|decision| Today {
            radius: *radius,
            policy: policy(decision),
            levers: levers(decision),
            worst_law,
        });
        let event = |(index, event)| {
            let [reference, adversary] =
                [0, 1].map(|shocks| Some(Chances::of(&outlooks.get(shocks)?.simulation, index)));
            StudiedEvent { event, reference, adversary }
        };
        let glossary = &study.briefing()?.glossary;
        let totals = outlooks.iter().map(|outlook| Outcomes::of(glossary, &outlook.simulation.outcomes));
        let outcomes =
            ByName::new(&SHOCKS.map(String::from), totals.filter(|own| !own.outcomes.0.is_empty()));
        Some(Self {
            choosing,
            today,
            outcomes,
            events: events.iter().cloned().enumerate().map(event).collect(),
        })
    }
}

/// Paragraphs to follow a study's table.
pub(crate) fn text(study: &Study) -> String {
    let (mut text, briefing) = (String::new(), study.briefing());
    if let Some(choosing) = study.choosing() {
        let (header, rows) = words::offers(&choosing, briefing);
        let protection = choosing.adverse_law.as_ref().map(|law| {
            format!(
                "\nProtection is what it saves under the adverse law, with the chances {}.",
                words::adverse(law)
            )
        });
        text += &format!(
            "\n\n{}\n\nPrice is what a plan loses against radius {}'s if the reference law is right.{}\n{}\n\
             A difference within its error{} is shown as 0, with the most that it could be.\n{}{}",
            text::table(header, 1, rows),
            choosing.offers[0].radius,
            protection.unwrap_or_default(),
            if choosing.simulated {
                "They are the real population's, ± one standard error."
            } else {
                "They are the grid's."
            },
            if study.has_networks() { "" } else { ", the grid's included," },
            briefing
                .filter(|own| !own.risks.is_empty())
                .map_or(String::new(), |_| words::RISKS_COST.replace(". ", ".\n") + "\n"),
            words::turning_points(&choosing, briefing).join("\n")
        );
    }
    let Some(briefing) = briefing else { return text };
    if let Some(decision) = &briefing.decision {
        text += &format!(
            "\n\nToday, at radius {}: {}.",
            briefing.radius,
            words::steering(briefing, decision, true)
        );
    }
    let outlooks: Vec<_> =
        SHOCKS.into_iter().zip(briefing.outlooks.iter().map(|outlook| &outlook.simulation)).collect();
    text += &outcomes::text(&briefing.glossary, "Outcome", "Plan", &outlooks);
    text + &events_text(&briefing.glossary, &briefing.events, "Plan", &outlooks)
}

/// A table with a row for each event and each simulation, which comes with a word for its shocks.
/// `who` names the policy.
pub(crate) fn events_text(
    glossary: &Glossary,
    events: &[Event],
    who: &str,
    simulations: &[(&str, &Simulation)],
) -> String {
    let Some((_, first)) = simulations.first().filter(|_| !events.is_empty()) else { return String::new() };
    let rows = events.iter().enumerate().flat_map(|(index, event)| {
        simulations.iter().map(move |(shocks, simulation)| {
            let chances = [&simulation.events, &simulation.constant.events]
                .map(|all| words::chance(all[index], simulation.paths));
            [[words::event(glossary, &event.name), shocks.to_string()], chances].concat()
        })
    });
    let header = [&format!("Chance within {} steps", first.steps), "Shocks", who, "Best constant"];
    format!("\n\n{}", text::table(header, 2, rows))
}
