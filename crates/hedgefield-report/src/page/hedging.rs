//! The plan's risks, how it fares under each unknown, and what it loses by not seeing the population.

use hedgefield::population::Observation;
use hedgefield::study::{Briefing, Measured, Study};
use hedgefield::{KeptRisk, Stratum};
use serde_json::{Value, json};

use super::lead::total;
use super::plan::difference;
use crate::dates;
use crate::words::{self, brief, capital, measured, percent};

pub(super) fn context(study: &Study, briefing: &Briefing) -> Value {
    let Briefing { glossary, observations, risks, assessment, .. } = briefing;
    let seen = |Observation { name, delay, error, .. }: &Observation| {
        let late = (*delay > 0).then(|| format!("{} late", dates::length(&glossary.calendar, *delay)));
        let error = (*error > 0.0).then(|| format!("with an error of about {}%", brief(100.0 * error, 2)));
        json!({ "name": glossary.label(name), "flaws": Vec::from_iter(late.into_iter().chain(error)).join(" and ") })
    };
    let own_error = briefing.audit.verdict(briefing.value).map_or(0.0, |own| own.standard_error);
    let seeing = assessment.full_observation.map(|full| {
        let gain = Measured {
            value: study.sense.apply(full.value - briefing.value),
            standard_error: full.standard_error.hypot(own_error),
        };
        let own = Measured { value: briefing.value, standard_error: own_error };
        json!({ "gain": difference(gain, 0.0, briefing.value), "full": measured(full), "own": measured(own) })
    });
    let unknowns = assessment.unknowns.chunk_by(|a, b| a.unknown == b.unknown);
    json!({
        "observations": observations.iter().map(seen).collect::<Value>(),
        "seeing": seeing,
        "risks": (!risks.is_empty()).then(|| json!({
            "header": ["Risk", "Allowed", "Chance", "Price"],
            "rows": risks.iter().map(|own| risk(briefing, own)).collect::<Value>(),
        })),
        "unknowns": unknowns.map(|own| unknown(study, briefing, own)).collect::<Value>(),
        "hardest": hardest(study, briefing),
    })
}

fn risk(briefing: &Briefing, own: &KeptRisk) -> Value {
    let price = match own.price / 100.0 {
        _ if !own.kept => "not kept".into(),
        0.0 => "nothing".into(),
        price if price < briefing.value.abs() => {
            format!("{} ({}%)", brief(price, 2), brief(100.0 * price / briefing.value.abs(), 2))
        }
        price => brief(price, 2),
    };
    let chance = format!("{}% ± {}", brief(100.0 * own.chance, 3), brief(100.0 * own.standard_error, 2));
    json!([words::event(&briefing.glossary, &own.name), percent(own.allowed), chance, price])
}

fn values(own: &Stratum) -> String {
    let [low, high] = own.values.map(|end| brief(end, 3));
    if low == high { low } else { format!("{low} to {high}") }
}

/// A row for each value, or range of values, of one unknown.
fn unknown(study: &Study, Briefing { glossary, events, .. }: &Briefing, strata: &[Stratum]) -> Value {
    let mut header = vec!["If it is".into(), "Chance of that".into()];
    header.extend(glossary.outcomes.iter().map(|own| capital(&glossary.label(&own.name))));
    header.extend(events.iter().map(|own| format!("Chance of “{}”", words::event(glossary, &own.name))));
    header.push(format!("Overall {}", study.sense.word()));
    let row = |own: &Stratum| {
        let outcomes = (0..own.outcomes.len()).map(|place| words::outcome(glossary, &own.outcomes, place));
        let events = own.events.iter().map(|own| match own.chance {
            0.0 => "not seen".into(),
            1.0 => "always seen".into(),
            _ => words::chance(*own, 0),
        });
        Vec::from_iter(
            [values(own), percent(own.chance)]
                .into_iter()
                .chain(outcomes)
                .chain(events)
                .chain([measured(own.value)]),
        )
    };
    json!({ "name": capital(&glossary.label(&strata[0].unknown)), "table": { "header": header, "rows": strata.iter().map(row).collect::<Value>() } })
}

/// The value of any unknown under which the plan does worst, with its first outcome or else its value.
fn hardest(study: &Study, Briefing { glossary, assessment, .. }: &Briefing) -> Option<Value> {
    let reward = |own: &Stratum| study.sense.apply(own.value.value);
    let own = assessment.unknowns.iter().min_by(|a, b| reward(a).total_cmp(&reward(b)))?;
    let (measure, amount) = match glossary.outcomes.first() {
        Some(first) => (glossary.label(&first.name), total(glossary, 0, own.outcomes[0].value)),
        None => (study.sense.word().into(), brief(own.value.value, 3)),
    };
    Some(
        json!({ "name": glossary.label(&own.unknown), "values": values(own), "chance": percent(own.chance), "measure": measure, "amount": amount }),
    )
}
