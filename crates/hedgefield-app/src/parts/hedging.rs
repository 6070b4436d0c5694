//! A plan's risks, how it fares under each unknown, and what it loses by not seeing the population.

use hedgefield::{Assessment, Chance, KeptRisk, Measured, Model, Stratum};
use hedgefield_report::words::brief;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ByName, Outcomes};
use crate::text::{self, Fact};

/// What is to be said of a plan for a model with `[risks]`, `[unknown]` or `[observe]`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Hedging {
    /// How it stands with each risk.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub risks: Vec<KeptRisk>,
    /// How it fares under each value, or range of values, of each unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_unknown: Vec<UnderUnknown>,
    /// Under `[observe]`, the value of a plan that sees the whole population instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_observation: Option<Measured>,
}

/// How a plan fares under the reference law, where one unknown has one value or lies in one range.
#[derive(Serialize, JsonSchema)]
pub struct UnderUnknown {
    /// The unknown's name.
    pub unknown: String,
    /// Its least and its greatest value here.
    pub values: [f64; 2],
    /// The chance of those.
    pub chance: f64,
    /// The plan's value.
    #[serde(flatten)]
    pub value: Measured,
    /// Its outcomes.
    #[serde(flatten)]
    pub outcomes: Outcomes,
    /// The chance of each event.
    pub events: ByName<Chance>,
}

/// A risk under a rule, or under any other policy that was not planned here.
#[derive(Serialize, JsonSchema)]
pub struct RuleRisk {
    /// Its name.
    pub name: String,
    /// The greatest chance that the model allows.
    pub allowed: f64,
    /// Its chance on new paths from the model's start, against the worst law for this event.
    #[serde(flatten)]
    pub chance: Chance,
    /// Whether that is at most `allowed`.
    pub kept: bool,
}

impl RuleRisk {
    /// From the chance of each of a model's risks.
    pub(crate) fn all(model: &Model, chances: &[Chance]) -> Vec<Self> {
        let risks = model.structure().risk_list().iter().zip(chances);
        Vec::from_iter(risks.map(|(risk, &chance)| Self {
            name: risk.name.clone(),
            allowed: risk.chance,
            chance,
            kept: chance.chance <= risk.chance,
        }))
    }

    pub(crate) fn standing(&self) -> &'static str {
        if self.kept { "kept" } else { "NOT KEPT" }
    }
}

pub(crate) fn percent(chance: f64, error: f64) -> String {
    (if error > 0.0 { text::plus_or_minus(100.0 * chance, 100.0 * error) } else { brief(100.0 * chance, 3) })
        + "%"
}

impl Hedging {
    pub(crate) fn of(model: &Model, risks: Vec<KeptRisk>, assessment: &Assessment) -> Self {
        let under = |own: &Stratum| UnderUnknown {
            unknown: own.unknown.clone(),
            values: own.values,
            chance: own.chance,
            value: own.value,
            outcomes: Outcomes::of(&model.glossary(), &own.outcomes),
            events: ByName(
                model
                    .events()
                    .iter()
                    .map(|event| event.name.clone())
                    .zip(own.events.iter().copied())
                    .collect(),
            ),
        };
        Self {
            risks,
            by_unknown: assessment.unknowns.iter().map(under).collect(),
            full_observation: assessment.full_observation,
        }
    }

    /// About the risks and the observations of a plan with this `value`.
    pub(crate) fn facts(&self, model: &Model, radius: f64, value: f64) -> Vec<Fact> {
        let (law, sense) = (if radius > 0.0 { " under its own worst law" } else { "" }, model.sense.word());
        let risk = |own: &KeptRisk| {
            let standing = match own.price {
                _ if !own.kept => "NOT KEPT: that is the least chance found".into(),
                0.0 => "kept at no cost".into(),
                price => format!(
                    "kept; one percentage point more would improve the {sense} by about {}",
                    brief(price / 100.0, 2)
                ),
            };
            let (chance, allowed) = (percent(own.chance, own.standard_error), brief(100.0 * own.allowed, 4));
            (
                "Risk",
                format!(
                    "{}: {chance}{law}, where {allowed}% is allowed\n{standing}",
                    model.structure().label(&own.name)
                ),
            )
        };
        let seeing = self.full_observation.map(|full| {
            let (loss, known) =
                (model.sense.apply(full.value - value), text::estimate(full.value, full.standard_error));
            let loss =
                if loss > 2.0 * full.standard_error { brief(loss, 2) } else { "next to nothing".into() };
            (
                "Seeing all",
                format!("{known} if the population were known, so seeing only the observations loses {loss}"),
            )
        });
        self.risks.iter().map(risk).chain(seeing).collect()
    }
}

/// A row for each stratum of each unknown, as a paragraph. It is empty if there are none.
pub(crate) fn table(model: &Model, strata: &[Stratum]) -> String {
    if strata.is_empty() {
        return String::new();
    }
    let structure = model.structure();
    let events = model.events().iter().map(|event| structure.label(&event.name));
    let outcomes = structure.outcomes.iter().map(|own| structure.label(&own.name));
    let header = ["If", "Chance", "Value"].into_iter().chain(outcomes).chain(events);
    let rows = strata.iter().map(|own| {
        let [low, high] = own.values.map(|end| brief(end, 4));
        let values = if low == high { low } else { format!("{low} to {high}") };
        let outcomes = structure.outcomes.iter().zip(&own.outcomes).map(|(outcome, total)| {
            let unit = structure.population.filter(|_| outcome.per_head).unwrap_or(1.0);
            text::plus_or_minus(unit * total.value, unit * total.standard_error)
        });
        let first = [
            format!("{} is {values}", structure.label(&own.unknown)),
            brief(100.0 * own.chance, 3) + "%",
            text::plus_or_minus(own.value.value, own.value.standard_error),
        ];
        first
            .into_iter()
            .chain(outcomes)
            .chain(own.events.iter().map(|own| percent(own.chance, own.standard_error)))
            .collect()
    });
    format!(
        "\n\nThe same plan under each unknown, at the shock's reference law:\n\n{}",
        text::table(header, 1, rows)
    )
}
