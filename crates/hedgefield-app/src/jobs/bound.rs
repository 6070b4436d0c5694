//! `bound`: the papers' guarantees for a model.

use hedgefield::population::Criterion;
use hedgefield::theory::{Claim, Discounted, Discretisation, Iterations, Theory};
use hedgefield_model::{Loaded, LoadedMdp, Setting, Spelling};
use schemars::JsonSchema;
use serde::Serialize;

use crate::parts::{Exact, Header, SspTheory, gains, shortest_path};
use crate::text::{self, Fact, rounded};
use crate::{Answer, Failure, Front};

const RESIDUAL: &str = "The Bellman residual: the plan against the exact one, with no assumptions";

/// What the theorems guarantee.
#[derive(Serialize, JsonSchema)]
pub struct BoundResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The plan, whose error bound needs no assumptions.
    #[serde(flatten)]
    pub exact: Exact,
    /// The theorems about a discounted population.
    #[serde(flatten)]
    pub discounted: Option<Box<Discounted>>,
    /// Those about the long-run average.
    #[serde(flatten)]
    pub average: Option<SspTheory>,
}

/// Checks the assumptions of the theorems, and gives what they guarantee.
pub fn bound(setting: &Setting, front: Front) -> Result<Answer<BoundResult>, Failure> {
    let found = match setting {
        Setting::Population(loaded) => population(loaded, front),
        Setting::Mdp(loaded) => mdp(loaded, front),
    };
    let (result, theory) =
        found.map_err(|error| Failure::from(error).located(|error| setting.explain(error)))?;
    let BoundResult { header, exact, average, .. } = &result;
    let text = format!("{}\n\n{theory}\n\n{RESIDUAL}\n{}", header.heading, text::facts(exact.facts(header)));
    let (ending, misplaced) =
        (exact.ending(), average.as_ref().and_then(|own| gains::misplaced(&own.better_reference_state)));
    Ok(Answer::new(result, text).planned(ending).warn(misplaced))
}

fn population(
    Loaded { model, options, .. }: &Loaded,
    front: Front,
) -> hedgefield::Result<(BoundResult, String)> {
    let guarantees = hedgefield::bound(model, options, front.observer)?;
    let (header, exact) =
        (Header::population(model, options), Exact::population(&guarantees.solution, options));
    let point = |point| {
        let shares = model.states.names.iter().zip(guarantees.solution.policy.population(point));
        let shares = shares
            .filter(|(_, share)| *share > 0.0)
            .map(|(name, share)| format!("{name} {}", rounded(share, 3)));
        format!("({})", Vec::from_iter(shares).join(", "))
    };
    let (text, discounted, average) = match guarantees.theory {
        Theory::Discounted(theorems) => (discounted(&theorems, front.spelling), Some(theorems), None),
        Theory::Average(found) => {
            let text =
                shortest_path::text(&found, point, |choice| format!("policy {choice}"), front.spelling);
            (text, None, Some(SspTheory::of(found, None)))
        }
    };
    Ok((BoundResult { header, exact, discounted, average }, text))
}

fn mdp(loaded: &LoadedMdp, front: Front) -> hedgefield::Result<(BoundResult, String)> {
    let LoadedMdp { model, options, .. } = loaded;
    let exact = Exact::mdp(&model.solve(options, front.observer)?, loaded);
    let (mut text, mut average) = (
        "The papers' theorems need a population model, or `average = true` with no sets around the rows."
            .into(),
        None,
    );
    if model.criterion == Criterion::Average && !model.is_robust() {
        let found = model.shortest_path(options, front.observer)?;
        let (state, action) = (|state| model.states.text(state), |action| model.actions.text(action));
        text = shortest_path::text(&found, state, action, front.spelling);
        average = Some(SspTheory::of(found, Some(model)));
    }
    Ok((BoundResult { header: Header::mdp(model), exact, discounted: None, average }, text))
}

fn discounted(theorems: &Discounted, spelling: Spelling) -> String {
    let rows = theorems.assumptions.iter().map(|each| {
        vec![each.statement.into(), if each.holds { "yes" } else { "NO" }.into(), each.finding.clone()]
    });
    let section = |claim, facts: Option<Vec<Fact>>| {
        let failed =
            theorems.assumptions.iter().filter(|each| !each.holds && each.needed_by.contains(&claim));
        let needs: String = failed.map(|each| format!("\n    {}", each.statement)).collect();
        facts.map_or(format!("  It does not apply. It needs that{needs}"), text::facts)
    };
    format!(
        "{}\n\nTheorem 2.15: the grid against the real population\n{}\n\nTheorem 2.17: learning against the grid\n{}",
        text::table(["Assumption", "Holds", "Found"], 3, rows),
        section(Claim::Discretisation, theorems.discretisation.as_ref().map(discretisation)),
        section(Claim::Iterations, theorems.iterations.as_ref().map(|found| iterations(found, spelling))),
    )
}

fn discretisation(found: &Discretisation) -> Vec<Fact> {
    let [c1, states, c2, actions, range] =
        [found.state_factor, found.state_radius, found.action_factor, found.action_radius, found.value_range]
            .map(|number| rounded(number, 4));
    let verdict = if found.vacuous { ", so the bound on Q is vacuous; refine the grid" } else { "" };
    vec![
        ("Error of Q", format!("at most {}", text::bound(found.bound))),
        ("C1 ε_S + C2 ε_A", format!("{c1} × {states} + {c2} × {actions}")),
        ("Error of the value", format!("at most {}", text::bound(found.value_bound))),
        ("Range of values", format!("{range}{verdict}")),
        standing(found.estimated),
    ]
}

fn iterations(found: &Iterations, spelling: Spelling) -> Vec<Fact> {
    let verdict = if found.vacuous { "; vacuous, as the values span less than that" } else { "" };
    let updates = match found.updates {
        ..1e15 => format!("{} are enough", text::bound(found.updates)),
        ..f64::INFINITY => format!("{} are enough, which is beyond any computer", text::bound(found.updates)),
        _ => "more than 1e308, so the count is vacuous".into(),
    };
    vec![
        (
            "Error of Q",
            format!("at most {}, with confidence {}{verdict}", rounded(found.error, 3), found.confidence),
        ),
        ("Updates", updates),
        ("In practice", format!("{} measures the error of real runs", spelling.command("learn"))),
        standing(found.estimated),
    ]
}

fn standing(estimated: bool) -> Fact {
    let words = match estimated {
        true => "an estimate that may be too small; give the constants under [bound] for a guarantee",
        false => "guaranteed, if the given constants are right",
    };
    ("Standing", words.into())
}
