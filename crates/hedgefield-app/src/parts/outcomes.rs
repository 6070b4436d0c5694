//! The totals of a model's outcomes.

use hedgefield::population::{Criterion, Glossary};
use hedgefield::study::criterion_words;
use hedgefield::{Measured, Simulation};
use hedgefield_report::words;
use schemars::JsonSchema;
use serde::Serialize;

use super::ByName;
use crate::text;

/// What a policy leads to, besides its value.
#[derive(Serialize, JsonSchema)]
pub struct Outcomes {
    /// The expected total of each outcome. One that is per head is multiplied by the model's `population`.
    pub outcomes: ByName<f64>,
    /// The standard error of each of `outcomes`.
    pub outcome_errors: ByName<f64>,
}

impl Outcomes {
    pub(crate) fn of(glossary: &Glossary, totals: &[Measured]) -> Self {
        let part = |of: fn(&Measured) -> f64| {
            let scaled =
                totals.iter().enumerate().map(|(place, own)| of(own) * glossary.outcome_scale(place));
            ByName(glossary.outcomes.iter().map(|outcome| outcome.name.clone()).zip(scaled).collect())
        };
        Self { outcomes: part(|own| own.value), outcome_errors: part(|own| own.standard_error) }
    }
}

/// The title of a column of outcomes, from paths of so many steps.
pub(crate) fn title(criterion: Criterion, steps: usize) -> String {
    let summed = criterion.horizon().map_or(criterion, |_| Criterion::Horizon { steps, discount: 1.0 });
    match summed {
        Criterion::Discounted(_) => "Outcome, discounted".into(),
        _ => format!("Outcome, {}", criterion_words(summed)),
    }
}

/// A table with a row for each outcome and each simulation, which comes with a word for its shocks.
/// `who` names the policy.
pub(crate) fn text(
    glossary: &Glossary,
    title: &str,
    who: &str,
    simulations: &[(&str, &Simulation)],
) -> String {
    if glossary.outcomes.is_empty() || simulations.is_empty() {
        return String::new();
    }
    let rows = glossary.outcomes.iter().enumerate().flat_map(|(place, outcome)| {
        simulations.iter().map(move |(shocks, Simulation { outcomes, constant, .. })| {
            let [own, rival] = [outcomes, &constant.outcomes].map(|own| words::outcome(glossary, own, place));
            vec![
                glossary.label(&outcome.name),
                shocks.to_string(),
                own,
                words::unless_infeasible(constant, rival),
            ]
        })
    });
    format!("\n\n{}", text::table([title, "Shocks", who, "Best constant"], 2, rows))
}
