//! Help in choosing a radius, and the chances of events, in words and as JSON.

use hedgefield::Simulation;
use hedgefield::population::Event;
use hedgefield::study::{Briefing, Measured, Study};
use hedgefield_report::words;
use serde_json::{Value, json};

use crate::fields::{joined, laws};
use crate::text;

/// The kinds of shocks, in the order of a briefing's outlooks.
const SHOCKS: [&str; 2] = ["reference", "adversary"];

/// Paragraphs to follow a study's table.
pub fn text(study: &Study) -> String {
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
             A difference within its error, the grid's included, is shown as 0, with the most that it could be.\n{}",
            text::table(header, 1, rows),
            choosing.offers[0].radius,
            protection.unwrap_or_default(),
            if choosing.simulated {
                "They are the real population's, ± one standard error."
            } else {
                "They are the grid's."
            },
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
    text + &events_text(&briefing.events, &outlooks)
}

/// A table with a row for each event and each simulation, which comes with a word for its shocks.
pub fn events_text(events: &[Event], simulations: &[(&str, &Simulation)]) -> String {
    let Some((_, first)) = simulations.first().filter(|_| !events.is_empty()) else { return String::new() };
    let rows = events.iter().enumerate().flat_map(|(index, event)| {
        simulations.iter().map(move |(shocks, simulation)| {
            let chances = [&simulation.events, &simulation.constant.events]
                .map(|all| words::chance(all[index], simulation.paths));
            [[event.name.clone(), shocks.to_string()], chances].concat()
        })
    });
    let header = [&format!("Chance within {} steps", first.steps), "Shocks", "Plan", "Best constant"]
        .map(String::from);
    format!("\n\n{}", text::table(header.into(), 2, rows))
}

/// One event's chances in a simulation.
fn chances(simulation: &Simulation, event: usize) -> Value {
    joined([json!(simulation.events[event]), json!({ "best_constant": simulation.constant.events[event] })])
}

pub fn events_json(events: &[Event], simulation: &Simulation) -> Value {
    let entry = |(index, event)| joined([json!(event), chances(simulation, index)]);
    events.iter().enumerate().map(entry).collect()
}

/// The fields `choosing`, `today` and `events`.
pub fn fields(study: &Study) -> Value {
    let Some(briefing) = study.briefing() else { return json!({}) };
    let Briefing { states, actions, radius, events, outlooks, .. } = briefing;
    let policy = |decision: &Vec<f64>| laws(states, actions, decision);
    let choosing = study.choosing().map(|choosing| {
        let offers = choosing.offers.iter().map(|offer| {
            let (value, error) = (|cell: Measured| cell.value, |cell: Measured| cell.standard_error);
            json!({
                "radius": offer.radius,
                "reference_value": offer.reference.value,
                "reference_error": offer.reference.standard_error,
                "price": offer.price.value,
                "price_error": offer.price.standard_error,
                "adverse_value": offer.adverse.map(value),
                "adverse_error": offer.adverse.map(error),
                "protection": offer.protection.map(value),
                "protection_error": offer.protection.map(error),
                "grid_error": offer.grid_error,
                "policy": offer.decision.as_ref().map(policy),
            })
        });
        let switches = choosing
            .switches
            .iter()
            .map(|switch| json!({ "between": switch.between, "policy": policy(&switch.decision) }));
        json!({
            "basis": if choosing.simulated { "simulated" } else { "grid" },
            "adverse_law": choosing.adverse_law,
            "radii": offers.collect::<Value>(),
            "switches": switches.collect::<Value>(),
            "saturation_radius": choosing.saturation,
            "settled_radius": choosing.settled,
        })
    });
    let event = |(index, event)| {
        let each = SHOCKS.into_iter().zip(outlooks.iter().map(|outlook| chances(&outlook.simulation, index)));
        joined([json!(event), each.collect()])
    };
    json!({
        "choosing": choosing,
        "today": briefing.decision.as_ref().map(|decision| json!({ "radius": radius, "policy": policy(decision), "worst_law": briefing.worst_law.as_ref().unwrap_or(&briefing.law) })),
        "events": events.iter().enumerate().map(event).collect::<Value>(),
    })
}
