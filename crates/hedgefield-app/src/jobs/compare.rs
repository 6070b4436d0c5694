//! `compare`: a model's rules and other policies on the same shocks, and each against its own adversary.

use std::path::PathBuf;

use hedgefield::control::Named;
use hedgefield::population::{Criterion, Event, Glossary};
use hedgefield::study::Measured;
use hedgefield::{Chance, Comparison, Error, Model, Performance, Score, SimulateOptions};
use hedgefield_model::Setting;
use hedgefield_report::{words, write_comparison_table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parts::names::files;
use crate::parts::{ByName, Header, Outcomes, RuleRisk, decision, hedging, outcomes, paths};
use crate::request::OPTIONS;
use crate::{Answer, AnyPolicy, Failure, Front, PathOptions, text};

/// A difference below this share of the values is only rounding.
const ROUNDING: f64 = 1e-9;

/// How to follow some policies.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
pub struct CompareRequest {
    /// The paths.
    #[command(flatten)]
    #[serde(flatten)]
    pub along: PathOptions,
    /// Write each policy's value on each path, with its outcomes and the events that it met, as CSV
    #[arg(long, value_name = "FILE.csv")]
    #[serde(skip)]
    pub out: Option<PathBuf>,
}

/// How some policies do on the real population.
#[derive(Serialize, JsonSchema)]
pub struct CompareResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The model's rules, and then the other policies.
    pub policies: Vec<ComparedPolicy>,
    /// How each policy stands with each of the model's risks. It is empty if the model has none.
    pub risks: ByName<Vec<RuleRisk>>,
    /// The number of paths: one if nothing is random.
    pub paths: usize,
    /// The number of steps that each took.
    pub steps: usize,
    /// The radius of each adversary's ball.
    pub radius: f64,
    /// The number of agents; null for the infinite population.
    pub agents: Option<u64>,
    /// The head count that outcomes are multiplied by, if the model has one.
    pub population: Option<f64>,
    /// The seed of the random draws.
    pub seed: u64,
    /// What is wrong, if a few rare paths carry a value at the default number of paths.
    pub complaint: Option<String>,
    /// The files written.
    pub files: Vec<String>,
    /// The library's own result, which has each path's value and events.
    #[serde(skip)]
    pub comparison: Comparison,
}

/// One policy in a comparison.
#[derive(Serialize, JsonSchema)]
pub struct ComparedPolicy {
    /// Its name.
    pub name: String,
    /// Its expected total, or its mean per step, under the reference law or the law given.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// Its value against an adversary of its own.
    pub worst_case_value: f64,
    /// The standard error of `worst_case_value`.
    pub worst_case_error: f64,
    /// Whether the worst case is exact, from the whole tree of shocks. A trained adversary may fall a little short.
    pub worst_case_exact: bool,
    /// `value` less the first policy's.
    pub difference: f64,
    /// The standard error of `difference`, from paths with the same shocks.
    pub difference_error: f64,
    /// `worst_case_value` less the first policy's.
    pub worst_case_difference: f64,
    /// The standard error of `worst_case_difference`.
    pub worst_case_difference_error: f64,
    /// Whether it ever gave an action a larger share than the highest level that the model lists.
    pub exceeds_levels: bool,
    /// Whether a few rare paths carry either value, so that it may be off by many standard errors.
    pub skewed: bool,
    /// Its outcomes under the reference law, or the law given.
    #[serde(flatten)]
    pub outcomes: Outcomes,
    /// The same against its adversary, who aims at the value and not at them.
    pub worst_case_outcomes: ByName<f64>,
    /// The standard error of each of `worst_case_outcomes`.
    pub worst_case_outcome_errors: ByName<f64>,
    /// The chance of each event.
    pub events: Vec<ComparedEvent>,
}

/// An event under one policy.
#[derive(Serialize, JsonSchema)]
pub struct ComparedEvent {
    /// The event.
    #[serde(flatten)]
    pub event: Event,
    /// Its chance under the reference law, or the law given.
    #[serde(flatten)]
    pub reference: Chance,
    /// Its chance against the policy's adversary.
    pub worst_case: Chance,
}

impl ComparedPolicy {
    pub(crate) fn of(own: &Performance, events: &[Event], glossary: &Glossary) -> Self {
        let (reference, worst) = (&own.reference, &own.worst_case);
        let event = |(index, event)| ComparedEvent {
            event,
            reference: reference.events[index],
            worst_case: worst.events[index],
        };
        let adverse = Outcomes::of(glossary, &worst.outcomes);
        Self {
            name: own.name.clone(),
            value: reference.value,
            standard_error: reference.standard_error,
            worst_case_value: worst.value,
            worst_case_error: worst.standard_error,
            worst_case_exact: own.is_exact,
            difference: reference.difference,
            difference_error: reference.difference_error,
            worst_case_difference: worst.difference,
            worst_case_difference_error: worst.difference_error,
            exceeds_levels: own.exceeds_levels,
            skewed: reference.skewed || worst.skewed,
            outcomes: Outcomes::of(glossary, &reference.outcomes),
            worst_case_outcomes: adverse.outcomes,
            worst_case_outcome_errors: adverse.outcome_errors,
            events: events.iter().cloned().enumerate().map(event).collect(),
        }
    }
}

/// A saved policy under a name, for [`compare`].
pub fn contender(name: &str, policy: &AnyPolicy) -> Result<Named, Failure> {
    match policy {
        AnyPolicy::Population(saved) => Ok(Named::new(name, saved.policy.clone())),
        AnyPolicy::Mdp(_) => Err(Failure::usage(format!(
            "`{name}` is an ordinary MDP's policy, and this is a population model"
        ))),
    }
}

/// Follows the model's rules, and then `others`. It builds no grid.
pub fn compare(
    setting: &Setting,
    others: &[Named],
    request: &CompareRequest,
    front: Front,
) -> Result<Answer<CompareResult>, Failure> {
    let Setting::Population(loaded) = setting else {
        return Err(Failure::usage(
            "this model is an ordinary MDP, whose policies are compared by `compare_mdp`",
        ));
    };
    let settings = &loaded.options;
    let events = front.events(&request.along.events);
    let model = &if events.is_empty() { loaded.model.clone() } else { loaded.edited(&events, None)?.model };
    request.along.situation.needed_shares(model)?;
    let (options, all) = (&request.along.simulating(model)?, [&settings.rules, others].concat());
    let comparison = hedgefield::compare(model, &settings.ambiguity, &all, options, front.observer);
    let comparison = comparison.map_err(|error| match &error {
        // The other policies have no place in the model file, whatever their names.
        Error::Invalid { key, .. } if others.iter().any(|own| own.key == *key) => Failure::Refused(error),
        _ => Failure::from(error).among(&OPTIONS).located(|error| loaded.explain(error)),
    })?;
    request.out.iter().try_for_each(|path| write_comparison_table(path, model, &comparison))?;

    let glossary = &model.glossary();
    let policies = Vec::from_iter(
        comparison.policies.iter().map(|own| ComparedPolicy::of(own, model.events(), glossary)),
    );
    let (header, radius) = (Header::population(model, settings), settings.ambiguity.radius);
    let mut text =
        format!("{}\n\n{}", header.heading, report(model, options, &comparison, radius > 0.0, front));
    let mut risks = ByName(Vec::new());
    // The adversaries above aim at the value, and a risk must also be kept against one that aims at its event.
    for own in all.iter().filter(|_| model.structure().risks.is_some()) {
        let chances = hedgefield::risk_chances(
            model,
            &settings.ambiguity,
            &*own.controller,
            options.seed,
            front.observer,
        )
        .map_err(|error| Failure::from(error).located(|error| loaded.explain(error)))?;
        risks.0.push((own.name.clone(), RuleRisk::all(model, &chances)));
    }
    text += &risk_table(model, &risks, radius > 0.0);
    let named = |wanted: fn(&ComparedPolicy) -> bool| {
        let names =
            Vec::from_iter(policies.iter().filter(|own| wanted(own)).map(|own| format!("`{}`", own.name)));
        (!names.is_empty()).then(|| names.join(", "))
    };
    text.extend(named(|own| own.exceeds_levels).map(|names| {
        format!(
            "\n\nAt times {names} gave an action a larger share than the levels under [policy] allow a plan."
        )
    }));
    let skewed = named(|own| own.skewed);
    text.extend(
        skewed.iter().map(|names| {
            paths::unreliable(&format!("The value of {names}"), comparison.paths, front.spelling)
        }),
    );
    let (complaint, files) = (paths::complaint(skewed.is_some(), options), files(&request.out));
    let closing = files.iter().map(|path| format!("Wrote {path}")).collect();
    let result = CompareResult {
        header: header.at(options.start.as_ref().map(|_| "population")),
        policies,
        risks,
        paths: comparison.paths,
        steps: comparison.steps,
        radius,
        agents: options.agents,
        population: glossary.population,
        seed: options.seed,
        complaint: complaint.clone(),
        files,
        comparison,
    };
    Ok(Answer { closing, ..Answer::new(result, text) }.refuted_by(complaint))
}

/// The table of values, what they mean, and the tables of outcomes and events. `robust` adds the worst cases.
pub(crate) fn report(
    model: &Model,
    options: &SimulateOptions,
    comparison: &Comparison,
    robust: bool,
    front: Front,
) -> String {
    let Comparison { paths, steps, policies } = comparison;
    let (first, several, sense) = (&policies[0].name, policies.len() > 1, model.sense.word());
    let shown = 1 + usize::from(robust);
    let expected = format!("Expected {sense}");
    let titles = [expected.as_str(), "Worst case"].into_iter().take(shown);
    let titles = titles.flat_map(|title| [title].into_iter().chain(several.then_some("Difference")));
    let rows = policies.iter().enumerate().map(|(place, own)| {
        let mut row = vec![own.name.clone()];
        for score in [&own.reference, &own.worst_case].into_iter().take(shown) {
            row.push(words::measured(Measured { value: score.value, standard_error: score.standard_error }));
            row.extend(several.then(|| if place == 0 { String::new() } else { difference(score) }));
        }
        row
    });
    let rate = if model.criterion == Criterion::Average { " per step in the long run" } else { "" };
    let mut facts = vec![(
        "Values",
        format!("the {sense}{rate} for {}, ± one standard error", paths::who(model, options)),
    )];
    facts.extend(
        several.then(|| {
            ("Difference", format!("each value less that of `{first}`, on the same random numbers"))
        }),
    );
    facts.extend(robust.then(|| {
        let how = if policies.iter().all(|own| own.is_exact) {
            "found exactly"
        } else {
            "trained, so it may fall a little short"
        };
        let around = if options.law.is_some() {
            ";\nit stays near the model's own law, not the law given"
        } else {
            ""
        };
        ("Worst case", format!("against each policy's own adversary, which is {how}{around}"))
    }));
    facts.extend(paths::facts(model, options, [*paths, *steps], front.spelling));
    facts.extend(decision::idle_step(model, options.step, front.spelling));
    let mut text =
        format!("{}\n\n{}", text::table(["Policy"].into_iter().chain(titles), 1, rows), text::facts(facts));

    let glossary = &model.glossary();
    let rows = glossary.outcomes.iter().enumerate().flat_map(|(index, outcome)| {
        policies.iter().map(move |own| {
            let totals = [&own.reference, &own.worst_case]
                .map(|score| words::outcome(glossary, &score.outcomes, index));
            [&[glossary.label(&outcome.name), own.name.clone()], &totals[..shown]].concat()
        })
    });
    if !glossary.outcomes.is_empty() {
        let titles =
            [&outcomes::title(model.criterion, *steps), "Policy", "Expected", "Against its adversary"];
        text += &format!("\n\n{}", text::table(&titles[..2 + shown], 2, rows));
    }

    let rows = model.events().iter().enumerate().flat_map(|(index, event)| {
        policies.iter().map(move |own| {
            let chances =
                [&own.reference, &own.worst_case].map(|score| words::chance(score.events[index], *paths));
            [&[words::event(glossary, &event.name), own.name.clone()], &chances[..shown]].concat()
        })
    });
    if !model.events().is_empty() {
        let titles = [&format!("Event within {steps} steps"), "Policy", "Chance", "Against its adversary"];
        text += &format!("\n\n{}", text::table(&titles[..2 + shown], 2, rows));
    }
    text
}

/// A row for each risk and policy, as a paragraph. It is empty if the model has no risks.
fn risk_table(model: &Model, ByName(policies): &ByName<Vec<RuleRisk>>, robust: bool) -> String {
    let Some((_, first)) = policies.first() else { return String::new() };
    let rows = (0..first.len()).flat_map(|place| {
        policies.iter().map(move |(policy, risks)| {
            let own = &risks[place];
            let (name, chance) = (model.structure().label(&own.name), own.chance);
            let chance = hedging::percent(chance.chance, chance.standard_error);
            vec![name.into(), policy.clone(), chance, words::percent(own.allowed), own.standing().into()]
        })
    });
    let law = if robust { "the worst law for that event" } else { "the reference law" };
    format!(
        "\n\n{}\n\nA risk is judged on the infinite population from the model's start, under {law}.",
        text::table(["Risk", "Policy", "Chance", "Allowed", "Standing"], 2, rows)
    )
}

/// A difference within its error is no finding, so its sign is not shown.
fn difference(&Score { value, difference, difference_error: standard_error, .. }: &Score) -> String {
    let rounding = ROUNDING * value.abs();
    let measured = Measured { value: difference, standard_error };
    if words::is_finding(measured, rounding) {
        format!("{}{}", if difference > 0.0 { "+" } else { "" }, words::measured(measured))
    } else if standard_error <= rounding {
        "none".into()
    } else {
        format!("unclear (under {})", text::rounded(difference.abs() + 2.0 * standard_error, 2))
    }
}
