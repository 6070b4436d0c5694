//! `act` for a plan that sees only observations: today's decision from the data so far, and what those imply.

use hedgefield::{Chance, Decision, Error, History, Inference, Model, Policy, Surprise};
use hedgefield_model::{HistoryFile, TableSource, read_history};
use hedgefield_report::words::{brief, orders, percent, settings};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ActRequest, ActResult, Novelty, has_choice, lever_table};
use crate::parts::names::laws;
use crate::parts::{ByName, Header, Origin, ShockValue, Standing, Verification, audit, decision, hedging};
use crate::text::{self, Fact};
use crate::{Answer, Failure, Front};

/// What the observations so far imply.
#[derive(Serialize, JsonSchema)]
pub(super) struct Evidence {
    /// Today's share in each state, summed over any groups.
    hidden_states: ByName<Posterior>,
    /// Each unknown.
    unknowns: ByName<Posterior>,
    /// Whether any reading is unlike anything that the model produces. The decision may then be poor.
    unlike_model: bool,
    /// Those readings.
    surprises: Vec<UnlikeReading>,
    /// For each reading, the steps whose numbers should have come in by now, and have not.
    missing: ByName<Vec<usize>>,
    /// The headings of the data's columns that were not read.
    unused_columns: Vec<String>,
    /// The chance that each event holds from today on, under the reference law.
    events: ByName<Chance>,
    /// Likewise the chance of each risk, against the worst law for it.
    risks_from_today: ByName<Chance>,
}

/// A posterior mean, and a 90% interval.
#[derive(Serialize, JsonSchema)]
struct Posterior {
    /// The mean.
    mean: f64,
    /// The 5% quantile.
    low: f64,
    /// The 95% quantile.
    high: f64,
}

/// A reading that the model can hardly have produced, given those before it.
#[derive(Serialize, JsonSchema)]
struct UnlikeReading {
    /// Its name.
    name: String,
    /// The step that it is about.
    step: usize,
    /// Its value, in the units that it was given in.
    value: f64,
    /// The range that would have been no surprise.
    expected: [f64; 2],
}

/// The data that a request gives. With none, it is step 0.
fn data(model: &Model, ActRequest { situation, data, history }: &ActRequest) -> Result<HistoryFile, Failure> {
    let refuse = |key, problem| {
        Err(Failure::Option(Error::invalid(key, problem, "give the observations so far as the data")))
    };
    let problem = "the model has [observe], so its plan cannot be told this";
    if !situation.start.is_empty() {
        return refuse("start", problem);
    } else if let Some(key) = [("stocks", &situation.stocks), ("previous", &situation.previous)]
        .iter()
        .find(|own| !own.1.is_empty())
    {
        return refuse(key.0, problem);
    }
    let none = |count| vec![Vec::new(); count];
    let history = match (data, history) {
        (Some(path), _) => return Ok(read_history(&TableSource { path: path.clone(), bytes: None }, model)?),
        (_, Some(history)) => history.clone(),
        _ if situation.step > 0 => {
            return refuse("step", "after step 0 the plan decides by what has been observed");
        }
        _ => History {
            cases: 1,
            readings: none(model.structure().readings().count()),
            levers: none(model.structure().lever_entries().count()),
        },
    };
    Ok(HistoryFile { history, first_row: None, unused: Vec::new() })
}

pub(super) fn act(policy: &Policy, request: &ActRequest, front: Front) -> Result<Answer<ActResult>, Failure> {
    let (model, options, structure) = (policy.model(), policy.options(), policy.model().structure());
    let HistoryFile { mut history, first_row, unused } = data(model, request)?;
    let counted = history.count_in_shares(model)?;
    let step = if request.situation.step > 0 { request.situation.step } else { history.today(model) };
    if let Some(steps) =
        model.criterion.horizon().filter(|&steps| step >= steps && request.situation.step == 0)
    {
        let problem = format!("it covers all {steps} steps of the horizon, so nothing is left to decide");
        let hint = "give the steps before today, or solve again with a longer `horizon`";
        return Err(Failure::Option(Error::invalid("data", problem, hint)));
    }
    policy.check_step(step).map_err(Failure::Option)?;
    let found = hedgefield::infer(model, &options.ambiguity, policy, &history, step, front.observer)?;
    let evidence =
        Evidence { unused_columns: unused, ..Evidence::of(model, &history, &counted, step, &found) };
    let Inference { situation, decision: mut taken, value, .. } = found;
    let (shares, others) = situation[..model.known_len()].split_at(model.states.count());
    let (stocks, previous) = others.split_at(structure.stocks.len());
    let levers = taken.split_off(model.states.count() * model.actions.count());
    let worst_law = model.shock.law.after(model.shock.last.unwrap_or(0)).to_vec();
    let decision = Decision {
        policy: taken,
        levers,
        value: value.value,
        worst_law,
        last: None,
        runner_up: None,
        outside: Vec::new(),
    };
    let unfamiliar = policy.network().map_or(Vec::new(), |network| network.unfamiliar(&situation, step));

    let (origin, header) = (Origin::of(policy), Header::population(model, options).at(Some("population")));
    let (stock_names, lever_names) =
        (Vec::from_iter(structure.stocks.iter().map(|own| own.name.clone())), structure.lever_names());
    let kind = audit::value_kind(options);
    let worth = format!(
        "{}, the plan's {kind} {} from today on, given the data",
        text::estimate(value.value, value.standard_error),
        model.sense.word()
    );
    let mut facts = vec![("Data", evidence.data_words(model, &history, &counted, step, first_row))];
    facts.extend(evidence.facts(policy));
    facts.extend(
        (!stocks.is_empty()).then(|| ("Stocks", settings(&decision::labels(model, &stock_names), stocks))),
    );
    facts.push(("Value", worth));
    facts.extend(unfamiliar.first().map(|own| {
        let ([low, high], name) =
            (own.seen.map(|end| brief(end, 3)), &model.situation_names()[own.entries[0]]);
        let example = format!("{name} is {}, where they ran from {low} to {high}", brief(own.value, 3));
        (
            "History",
            format!(
                "OUTSIDE the paths that the plan was trained on, so a better decision may exist\n{example}"
            ),
        )
    }));
    facts.push(origin.fact());
    let failed = policy.verdict().filter(|verdict| !verdict.holds());
    let time = header
        .horizon
        .map_or(format!(", step {step}"), |steps| format!(", step {step} (0 to {})", steps - 1));
    let (date, strange) = (decision::date(model, step), evidence.complaint());
    let standing = match Standing::of(policy.verdict().as_slice()) {
        Standing { complaint: None, .. } if strange.is_some() => {
            Standing { holds: Some(false), complaint: strange.clone() }
        }
        own => own,
    };
    let text = format!(
        "{}{time}{}\n\n{}{}{}{}{}",
        header.heading,
        date.as_ref().map_or(String::new(), |date| format!(", {date}")),
        audit::opening(failed),
        strange.as_ref().map_or(String::new(), |strange| format!("{strange}\n\n")),
        lever_table(model, previous, &decision),
        action_table(model, shares, &decision),
        text::facts(facts)
    );
    let result = ActResult {
        radius: options.ambiguity.radius,
        population: ByName::new(&model.states.names, shares.iter().copied()),
        step: Some(step),
        date,
        heads: structure
            .population
            .map(|heads| ByName::new(&model.states.names, shares.iter().map(|share| share * heads))),
        stocks: ByName::new(&stock_names, stocks.iter().copied()),
        previous: ByName(
            structure
                .remembered()
                .map(|entry| lever_names[entry].clone())
                .zip(previous.iter().copied())
                .collect(),
        ),
        policy: laws(&model.states.names, &model.actions.names, &decision.policy),
        levers: decision::levers(model, &decision.levers),
        held_levels: ByName(Vec::new()),
        worst_law: Vec::new(),
        shock_values: (0..model.shock.count()).map(|place| ShockValue::of(model, place)).collect(),
        last: None,
        runner_up: None,
        reached_by_log: None,
        stand_in: None,
        outside_region: evidence.unlike_model || !unfamiliar.is_empty(),
        outside: Vec::new(),
        unfamiliar: unfamiliar.iter().map(|own| Novelty::of(model, own)).collect(),
        value: value.value,
        grid_value: None,
        evidence: Some(evidence),
        verification: Verification {
            simulated_value: Some(value.value),
            standard_error: Some(value.standard_error),
            agrees: Some(true),
            unchecked: None,
            standing,
        },
        header,
        origin,
    };
    Ok(Answer::new(result, text).judged(failed.as_slice()).refuted_by(strange))
}

/// A row for each state that has a choice, as a paragraph. It is empty if none has.
fn action_table(model: &Model, shares: &[f64], decision: &Decision) -> String {
    let (glossary, actions) = (model.glossary(), &model.actions.names);
    let open = decision.policy.chunks(actions.len()).enumerate().filter(|own| has_choice(model, own.0));
    let rows = Vec::from_iter(open.map(|(state, law)| {
        vec![glossary.label(&model.states.names[state]), orders(&glossary, actions, law, shares[state])]
    }));
    let title = if glossary.population.is_some() { "Policy (estimated heads)" } else { "Policy" };
    if rows.is_empty() { String::new() } else { text::table(["State", title], 2, rows) + "\n\n" }
}

impl Evidence {
    fn of(model: &Model, history: &History, counted: &[bool], step: usize, found: &Inference) -> Self {
        let (structure, names) = (model.structure(), model.structure().reading_names());
        let posterior = |&[mean, low, high]: &[f64; 3]| Posterior { mean, low, high };
        let unlike = |&Surprise { reading, step, value, expected }: &Surprise| {
            let unit = structure.population.filter(|_| counted[reading]).unwrap_or(1.0);
            UnlikeReading {
                name: names[reading].clone(),
                step,
                value: unit * value,
                expected: expected.map(|end| unit * end),
            }
        };
        let missing = structure.readings().zip(&history.readings).map(|(own, numbers)| {
            (0..(step + 1).saturating_sub(own.delay))
                .filter(|&step| numbers.get(step).is_none_or(|own| own.is_nan()))
                .collect()
        });
        Self {
            hidden_states: ByName::new(model.compartments(), found.states.iter().map(posterior)),
            unknowns: ByName(
                structure.unknowns.names().cloned().zip(found.unknowns.iter().map(posterior)).collect(),
            ),
            unlike_model: !found.surprises.is_empty(),
            surprises: found.surprises.iter().map(unlike).collect(),
            missing: ByName::new(&names, missing),
            unused_columns: Vec::new(),
            events: ByName(
                model
                    .events()
                    .iter()
                    .map(|event| event.name.clone())
                    .zip(found.events.iter().copied())
                    .collect(),
            ),
            risks_from_today: ByName(
                structure
                    .risk_list()
                    .iter()
                    .map(|risk| risk.name.clone())
                    .zip(found.risks.iter().copied())
                    .collect(),
            ),
        }
    }

    /// What is wrong and what to do, if any reading is a surprise.
    fn complaint(&self) -> Option<String> {
        let UnlikeReading { name, step, value, expected: [low, high] } = self.surprises.first()?;
        let others = match self.surprises.len() - 1 {
            0 => String::new(),
            1 => " One more reading is as strange.".into(),
            count => format!(" {count} more readings are as strange."),
        };
        Some(format!(
            "THE DATA ARE UNLIKE anything that the model produces: {name} is {} at step {step}, where the model gives {} to {}.{others}\n\
             Do not rely on this decision until you have checked the data's units and dates, and the model's `start` and parameters.",
            amount(*value),
            amount(*low),
            amount(*high)
        ))
    }

    /// How the data were read.
    fn data_words(
        &self,
        model: &Model,
        history: &History,
        counted: &[bool],
        step: usize,
        first_row: Option<[String; 2]>,
    ) -> String {
        let given = history.readings.iter().flatten().filter(|own| !own.is_nan()).count();
        let unit = if counted.contains(&true) { ", read as head counts" } else { "" };
        let mut lines = vec![format!("{given} reading{}{unit}", if given == 1 { "" } else { "s" })];
        lines.extend(first_row.map(|[heading, time]| format!("{heading} {time} is taken as step 0")));
        lines.extend(self.unused_columns.iter().map(|heading| format!("the column `{heading}` is NOT USED")));
        for (name, steps) in self.missing.0.iter().filter(|own| !own.1.is_empty()) {
            let steps = Vec::from_iter(steps.iter().map(usize::to_string));
            lines.push(format!(
                "{name} is missing for step {}, and was estimated",
                hedgefield_report::words::listed(&steps, ", ")
            ));
        }
        let lacks =
            |numbers: &Vec<f64>| (0..step).any(|step| numbers.get(step).is_none_or(|own| own.is_nan()));
        let followed =
            model.structure().lever_names().into_iter().zip(&history.levers).filter(|own| lacks(own.1));
        let followed = Vec::from_iter(followed.map(|own| own.0));
        lines.extend((!followed.is_empty()).then(|| {
            format!(
                "where it is not given, the plan is taken to have been followed for {}",
                hedgefield_report::words::listed(&followed, ", ")
            )
        }));
        lines.join("\n")
    }

    fn facts(&self, policy: &Policy) -> Vec<Fact> {
        let structure = policy.model().structure();
        let is_robust = policy.options().ambiguity.radius > 0.0;
        let lines = |all: &ByName<Posterior>, unit: f64| {
            let line = |(name, own): &(String, Posterior)| {
                let [mean, low, high] = [own.mean, own.low, own.high].map(|own| amount(unit * own));
                format!("{} {mean} (90%: {low} to {high})", structure.label(name))
            };
            Vec::from_iter(all.0.iter().map(line)).join("\n")
        };
        let chance = |(name, own): &(String, Chance)| {
            let words = |own: &Chance| hedging::percent(own.chance, own.standard_error);
            let risk =
                structure.risk_list().iter().zip(&self.risks_from_today.0).find(|own| own.0.name == *name);
            let terms = match (risk, is_robust) {
                (None, false) => String::new(),
                (None, true) => ", under the reference law and not the worst".into(),
                (Some((risk, _)), false) => {
                    format!(", where {} was allowed at the start", percent(risk.chance))
                }
                (Some((risk, (_, worst))), true) => format!(
                    " under the reference law\n  and {} under the worst, where {} was allowed at the start",
                    words(worst),
                    percent(risk.chance)
                ),
            };
            format!("{}: {} from today on{terms}", structure.label(name), words(own))
        };
        let facts = [
            ("Today, likely", lines(&self.hidden_states, structure.population.unwrap_or(1.0))),
            ("Unknowns", lines(&self.unknowns, 1.0)),
            ("Chances", Vec::from_iter(self.events.0.iter().map(chance)).join("\n")),
        ];
        facts.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }
}

/// A number to three digits, which for a large one are followed by zeros.
fn amount(number: f64) -> String {
    let unit = 10.0_f64.powf(number.abs().log10().floor() - 2.0);
    if unit >= 1.0 { text::count((number / unit).round() * unit) } else { brief(number, 3) }
}
