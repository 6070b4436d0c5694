//! `act`: today's decision, from a saved policy.

mod observed;

use std::path::PathBuf;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::options::Planner;
use hedgefield::population::Criterion;
use hedgefield::{Decision, Error, GridPolicy, History, Model, Outside, Policy, Unfamiliar, checked_law};
use hedgefield_report::words::{brief, orders, quantities, tidied};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parts::names::{Laws, laws, literal};
use crate::parts::subject::worth;
use crate::parts::{ByName, Header, Label, Origin, ShockValue, Standing, Verification, audit, decision};
use crate::text::{self, Fact};
use crate::{Answer, AnyPolicy, ByKind, Ending, Failure, Front, Situation, Warning};

/// Where to decide.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
pub struct ActRequest {
    /// The population or the state, and the time.
    #[command(flatten)]
    #[serde(flatten)]
    pub situation: Situation,
    /// For a model with [observe]: a table with a row for each step so far, a column for each observation, and one for
    /// each lever that was not set as the plan said
    #[arg(long, value_name = "FILE.csv")]
    #[serde(default)]
    pub data: Option<PathBuf>,
    /// The same numbers, in place of a file.
    #[arg(skip)]
    #[serde(skip)]
    pub history: Option<History>,
}

/// What to do at one population.
#[derive(Serialize, JsonSchema)]
pub struct ActResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The radius that the policy was planned for.
    pub radius: f64,
    /// The share in each state. Under `[observe]` it is the posterior mean.
    pub population: ByName<f64>,
    /// The steps already taken, under a horizon.
    pub step: Option<usize>,
    /// The date of that step, if the model's calendar has dates.
    pub date: Option<String>,
    /// The head count in each state, if the model has a `population`.
    pub heads: Option<ByName<f64>>,
    /// What is in each stock.
    pub stocks: ByName<f64>,
    /// The last value of each lever that has a start.
    pub previous: ByName<f64>,
    /// The share of each state that takes each action.
    pub policy: Laws,
    /// The value of each lever.
    pub levers: ByName<f64>,
    /// The levels that the plan was held to, for each lever or share that may take any value in a range.
    pub held_levels: ByName<Vec<f64>>,
    /// The chance that the adversary gives each of `shock_values`.
    pub worst_law: Vec<f64>,
    /// The shock's values.
    pub shock_values: Vec<ShockValue>,
    /// The latest shock, if it is persistent.
    pub last: Option<ShockValue>,
    /// The next best decision.
    runner_up: Option<SecondBest>,
    /// For a policy from a log, whether that reached this population.
    pub reached_by_log: Option<bool>,
    /// The nearest population that the log did reach.
    pub stand_in: Option<ByName<f64>>,
    /// Whether the population is outside the region that was solved, or a stock is not what the plan expects.
    pub outside_region: bool,
    /// The ways in which it is, for a grid.
    outside: Vec<Excursion>,
    /// The same for a network.
    unfamiliar: Vec<Novelty>,
    /// The value in the worst case: the real population's for a network, or where a grid that the user did not fix is wrong.
    pub value: f64,
    /// The value of one real step and then the grid's values, if there is a grid.
    pub grid_value: Option<f64>,
    /// What the observations imply, if the plan decides by them.
    #[serde(flatten)]
    evidence: Option<observed::Evidence>,
    /// How the policy does on the real population from here.
    #[serde(flatten)]
    pub verification: Verification,
    /// Where the policy's values come from.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The next best decision.
#[derive(Serialize, JsonSchema)]
struct SecondBest {
    /// The share of each state that takes each action.
    policy: Laws,
    /// The value of each lever.
    levers: ByName<f64>,
    /// Its value.
    value: f64,
    /// How much worse it is.
    margin: f64,
}

/// A ratio of shares that lies outside the region solved.
#[derive(Serialize, JsonSchema)]
struct Excursion {
    /// Some states.
    part: Vec<String>,
    /// The states that they are set against.
    rest: Vec<String>,
    /// The share of `part` in both together.
    fraction: f64,
    /// The range that paths visited.
    visited: Option<[f64; 2]>,
}

/// A sum of shares, stocks or previous levers that no training path came near.
#[derive(Serialize, JsonSchema)]
struct Novelty {
    /// What is summed.
    entries: Vec<String>,
    /// The sum.
    value: f64,
    /// The range that paths visited at this step.
    visited: [f64; 2],
}

impl Novelty {
    fn of(model: &Model, Unfamiliar { entries, value, seen }: &Unfamiliar) -> Self {
        let names = model.situation_names();
        Self {
            entries: entries.iter().map(|&entry| names[entry].clone()).collect(),
            value: *value,
            visited: *seen,
        }
    }
}

/// What to do in one state of an MDP.
#[derive(Serialize, JsonSchema)]
pub struct MdpActResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The state.
    pub state: Label,
    /// The steps already taken, under a horizon.
    pub step: Option<usize>,
    /// The action to take.
    pub action: Label,
    /// The same, in the form of a population's decision.
    pub policy: Laws,
    /// The state's value, or its gain.
    pub value: f64,
    /// The value of each action that is allowed there.
    pub action_values: ByName<f64>,
    /// For a robust MDP, the chance that nature gives each successor of the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_row: Option<ByName<f64>>,
    /// An MDP has no shock, so this is the certain law.
    pub worst_law: Vec<f64>,
    /// Where the policy's values come from.
    #[serde(flatten)]
    pub origin: Origin,
}

/// Decides at one population, or in one state.
pub fn act(
    policy: &AnyPolicy,
    request @ ActRequest { situation, data, history }: &ActRequest,
    front: Front,
) -> Result<Answer<ByKind<ActResult, MdpActResult>>, Failure> {
    let is_observed = matches!(policy, AnyPolicy::Population(saved) if saved.policy.model().structure().observations.is_some());
    if !is_observed && (data.is_some() || history.is_some()) {
        let hint =
            "give the population or the state instead, or add [observe] to the model and solve it again";
        return Err(Failure::Option(Error::invalid(
            "data",
            "the plan's model has no [observe], so it reads no data",
            hint,
        )));
    }
    match policy {
        AnyPolicy::Population(saved) if is_observed => Ok(observed::act(&saved.policy, request, front)
            .map_err(|failure| failure.located(|error| saved.loaded.explain(error)))?
            .map(ByKind::Population)),
        AnyPolicy::Population(saved) => {
            let shares = situation.needed_shares(saved.policy.model())?;
            checked_law("shares", &shares, saved.policy.model().states.count())?;
            let answer = population(&saved.policy, &shares, situation, front);
            Ok(answer
                .map_err(|failure| failure.located(|error| saved.loaded.explain(error)))?
                .map(ByKind::Population))
        }
        AnyPolicy::Mdp(policy) => Ok(mdp(&policy.0, &policy.1, situation)?.map(ByKind::Mdp)),
    }
}

fn population(
    policy: &Policy,
    shares: &[f64],
    situation: &Situation,
    front: Front,
) -> Result<Answer<ActResult>, Failure> {
    let (model, options, origin) = (policy.model(), policy.options(), Origin::of(policy));
    let (last, step) = (situation.last.as_deref(), situation.step);
    policy.check_step(step).and_then(|()| policy.latest(last)).map_err(Failure::Option)?;
    let whole = situation.with_shares(model, shares, policy.stocks(step))?;
    policy.situation_at(&whole, step).map_err(Failure::Option)?;
    let (stocks, previous) = whole[shares.len()..].split_at(model.structure().stocks.len());
    let (decision, checked) = match policy {
        Policy::Grid(grid) => {
            let decision = grid.act(&whole, last, step)?;
            let checked = grid.check(decision.value, &whole, last, step, front.observer)?;
            (decision, checked)
        }
        Policy::Network(network) => network
            .act(&whole, last, step, front.observer)
            .map(|(decision, verdict)| (decision, Ok(verdict)))?,
    };
    let (grid, here) = (policy.grid(), checked.clone().ok());
    let astray = grid.map_or(Vec::new(), |grid| grid.stocks_astray(&whole, step));
    let unfamiliar = policy.network().map_or(Vec::new(), |network| network.unfamiliar(&whole, step));
    let stand_in = grid.and_then(|grid| grid.stand_in(shares));
    // A plan that failed at its own start is in doubt everywhere.
    let earlier = policy.verdict().filter(|earlier| !earlier.holds() && here.is_none_or(|here| here.holds()));
    let opening = match earlier {
        Some(_) => format!("This plan failed its check from the model's start. {}", audit::opening(earlier)),
        None => audit::opening(here),
    };

    let stock_names = Vec::from_iter(model.structure().stocks.iter().map(|stock| stock.name.clone()));
    let stock_words = |values| quantities(&model.glossary(), &stock_names, values);
    let (value, mut facts) = if let Some(grid) = grid {
        let mut facts = [grid_facts(grid, &decision), shock_facts(model, &decision)].concat();
        // An even grid has no outside, and that is no comfort where it fails, or where a log never went.
        let reassures = opening.is_empty() && !policy.is_from_log();
        facts.extend(
            (reassures || !decision.outside.is_empty()).then(|| decision::region(model, &decision.outside)),
        );
        let (given, expected) = (stock_words(stocks), stock_words(grid.stocks(step)));
        facts.extend((!stocks.is_empty()).then(|| match astray[..] {
            [] => ("Stocks", format!("{given}, as the plan expects")),
            _ => (
                "Stocks",
                format!(
                    "{given}, but the plan EXPECTS {expected}\nThis decision meets the limits; what follows it was planned for the expected stocks"
                ),
            ),
        }));
        facts.extend(decision::held_levels(grid));
        let mut facts = audit::facts(model, Some(&checked), facts);
        (decision::value(grid, decision.value, here, &mut facts), facts)
    } else {
        let mut facts = Vec::from_iter(here.iter().map(|verdict| audit::real_fact(policy, verdict, "here")));
        facts.extend(shock_facts(model, &decision));
        facts.extend((policy.planner() == Planner::Paths).then(|| decision::training(model, &unfamiliar)));
        facts.extend((!stocks.is_empty()).then(|| ("Stocks", stock_words(stocks))));
        (decision.value, facts)
    };
    facts.extend(policy.is_from_log().then(|| reach(model, stand_in.as_deref())));
    facts.extend(decision::idle_step(model, step, front.spelling));
    facts.push(origin.fact());
    let header = Header::population(model, options).at(Some("population"));
    let time = header.horizon.map_or(String::new(), |steps| format!(", step {step} (0 to {})", steps - 1));
    let date = decision::date(model, step);
    let time = time + &date.as_ref().map_or(String::new(), |date| format!(", {date}"));
    let text = format!(
        "{}{time}\n\n{opening}{}{}\n\n{}",
        header.heading,
        lever_table(model, previous, &decision),
        table(model, shares, &decision),
        text::facts(facts)
    );

    let laws = |policy: &[f64]| laws(&model.states.names, &model.actions.names, policy);
    let excursion = |Outside { axis, fraction }: &Outside| {
        let [part, rest] = [&axis.part, &axis.rest].map(|states| decision::names(model, states));
        Excursion { part, rest, fraction: *fraction, visited: axis.visited }
    };
    let verdicts = Vec::from_iter(earlier.into_iter().chain(here));
    let ending = grid
        .map_or(Ending::Holds, |grid| Ending::of(origin.converged, origin.bound(), grid.ran_out_of_sweeps()));
    let lever_names = model.structure().lever_names();
    let remembered = model.structure().remembered().map(|entry| lever_names[entry].clone());
    let result = ActResult {
        radius: options.ambiguity.radius,
        population: ByName::new(&model.states.names, shares.iter().copied()),
        step: header.horizon.map(|_| step),
        date,
        heads: (model.structure().population)
            .map(|heads| ByName::new(&model.states.names, shares.iter().map(|share| share * heads))),
        stocks: ByName::new(&stock_names, stocks.iter().copied()),
        previous: ByName(remembered.zip(previous.iter().copied()).collect()),
        policy: laws(&decision.policy),
        levers: decision::levers(model, &decision.levers),
        held_levels: ByName(grid.map_or(Vec::new(), GridPolicy::held_levels)),
        worst_law: decision.worst_law,
        shock_values: (0..model.shock.count()).map(|place| ShockValue::of(model, place)).collect(),
        last: decision.last.map(|last| ShockValue::of(model, last)),
        runner_up: decision.runner_up.map(|own| SecondBest {
            policy: laws(&own.policy),
            levers: decision::levers(model, &own.levers),
            value: own.value,
            margin: own.margin,
        }),
        reached_by_log: policy.is_from_log().then_some(stand_in.is_none()),
        stand_in: stand_in.map(|shares| ByName::new(&model.states.names, shares)),
        outside_region: !decision.outside.is_empty() || !astray.is_empty() || !unfamiliar.is_empty(),
        outside: decision.outside.iter().map(excursion).collect(),
        unfamiliar: unfamiliar.iter().map(|own| Novelty::of(model, own)).collect(),
        value,
        grid_value: grid.map(|_| decision.value),
        evidence: None,
        verification: Verification { standing: Standing::of(&verdicts), ..Verification::of(&checked) },
        header,
        origin,
    };
    Ok(Answer::new(result, text)
        .planned(ending)
        .judged(&verdicts)
        .warn(checked.err().map(Warning::Unchecked)))
}

fn has_choice(model: &Model, state: usize) -> bool {
    model.allowed[state].actions(model.actions.count()).len() > 1
}

/// One row for each state that holds someone and has a choice. If none has, the rows just show the population.
fn table(model: &Model, shares: &[f64], decision: &Decision) -> String {
    let (glossary, actions) = (model.glossary(), &model.actions.names);
    let law = |policy: &[f64], state: usize| {
        orders(&glossary, actions, &policy[state * actions.len()..][..actions.len()], shares[state])
    };
    let (structure, names) = (model.structure(), decision::labels(model, &model.states.names));
    // With one action, the levers are the whole decision.
    let policies = [("Policy", &decision.policy)].into_iter();
    let policies = policies.chain(decision.runner_up.iter().map(|second| ("Runner-up", &second.policy)));
    let policies = policies.filter(|_| model.actions.count() > 1 || structure.levers.is_empty());
    let header = ["State", "Share"].into_iter().chain(structure.population.map(|_| "Heads"));
    let held = (0..shares.len()).filter(|&state| shares[state] > 0.0);
    let is_steered = held.clone().any(|state| has_choice(model, state));
    let rows = held.filter(|&state| !is_steered || has_choice(model, state)).map(|state| {
        let mut row = vec![names[state].clone(), text::rounded(shares[state], 4)];
        row.extend(structure.population.map(|heads| text::count((heads * shares[state]).round())));
        row.extend(policies.clone().map(|(_, policy)| law(policy, state)));
        row
    });
    text::table(header.chain(policies.clone().map(|(name, _)| name)), 5, rows)
}

/// One row for each lever, as a paragraph of its own. It is empty without levers.
fn lever_table(model: &Model, previous: &[f64], decision: &Decision) -> String {
    if decision.levers.is_empty() {
        return String::new();
    }
    let (structure, mut before) = (model.structure(), vec![String::new(); decision.levers.len()]);
    structure.remembered().zip(previous).for_each(|(entry, &value)| before[entry] = brief(value, 4));
    let header = ["Lever", "Set to"].into_iter().chain(decision.runner_up.iter().map(|_| "Runner-up"));
    let header = header.chain(previous.first().map(|_| "Was"));
    let glossary = model.glossary();
    let rows = glossary.levers.iter().zip(before).enumerate().map(|(entry, (name, before))| {
        let shown = |levers: &[f64]| brief(tidied(&glossary, name, levers[entry]), 4);
        let mut row = vec![glossary.label(name), shown(&decision.levers)];
        row.extend(decision.runner_up.iter().map(|second| shown(&second.levers)));
        row.extend(previous.first().map(|_| before));
        row
    });
    text::table(header, 4, rows) + "\n\n"
}

fn grid_facts(policy: &GridPolicy, decision: &Decision) -> Vec<Fact> {
    let (model, shown) = (policy.model(), |value| text::value_within(value, policy.status().error_bound));
    let average = model.criterion == Criterion::Average;
    let how = if average {
        " per step in the long run, on the grid"
    } else {
        ": one real step, then the grid's values"
    };
    let value = format!("{}, the worst-case expected {}{how}", shown(decision.value), model.sense.word());
    let second = match &decision.runner_up {
        Some(second) if average => format!(
            "worse by {} in all: a one-off loss from taking it for this step, not a loss per step",
            text::rounded(second.margin, 3)
        ),
        Some(second) => format!("{}, worse by {}", shown(second.value), text::rounded(second.margin, 3)),
        None if policy.is_from_log() => "none among the policies in the log".into(),
        None => "none: every policy does the same here".into(),
    };
    vec![("Value", value), ("Runner-up", second)]
}

fn shock_facts(model: &Model, decision: &Decision) -> Vec<Fact> {
    let mut facts = Vec::from_iter(decision.last.map(|last| ("Latest shock", model.shock.label(last))));
    if model.shock.count() > 1 {
        let chances = decision.worst_law.iter().enumerate().filter(|(_, chance)| **chance > 0.0).map(
            |(place, chance)| {
                format!("{}% on {}", text::rounded(100.0 * chance, 3), literal(&ShockValue::of(model, place)))
            },
        );
        facts.push(("Worst law", Vec::from_iter(chances).join(", ")));
    }
    facts
}

/// What a policy from a log does at one population, given the point that stands in for it, if any.
fn reach(model: &Model, stand_in: Option<&[f64]>) -> Fact {
    let fact = match stand_in.map(|shares| text::population(&model.states.names, shares)) {
        None => "reached this population; only the policies that it took here were compared".into(),
        Some(nearest) => format!(
            "NEVER REACHED this population; these are policies that it took at the nearest, {nearest}"
        ),
    };
    ("Log", fact)
}

fn mdp(
    model: &MdpModel,
    solution: &MdpSolution,
    situation: &Situation,
) -> Result<Answer<MdpActResult>, Failure> {
    let refuse = |key, problem: String, hint: &str| Err(Failure::Option(Error::invalid(key, problem, hint)));
    if situation.last.is_some() {
        return refuse("last", "an MDP has no shock".into(), "leave it out");
    }
    let state =
        decision::state(model, situation)?.ok_or_else(|| decision::no_state(model, "a state is needed"))?;
    let (header, origin) = (Header::mdp(model).at(Some("state")), Origin::of_mdp(solution));
    let (step, last) = (situation.step, model.criterion.stages() - 1);
    if step > last {
        let hint = header.horizon.map_or("leave it out".into(), |_| format!("use 0 to {last}"));
        return refuse("step", format!("the policy has no step {step}"), &hint);
    }
    let cell = step * model.mdp.states() + state;
    let action = solution.actions[cell] as usize;
    let value =
        if step == 0 { solution.values[state] } else { solution.later_values[cell - model.mdp.states()] };
    let (state_name, action_name) = (model.states.text(state), model.actions.text(action));
    let shown = |value| text::value_within(value, origin.bound());
    let mut facts = vec![("State", state_name.clone()), ("Action", action_name.clone())];
    facts.extend(header.horizon.map(|_| ("Step", format!("{step} (0 to {last})"))));
    facts.extend([
        ("Value", format!("{}, the {}", shown(value), worth(model))),
        ("Values", origin.words("the")),
    ]);
    let offers = model.offers(solution, state, step)?;
    let taken = offers.iter().find(|offer| model.is_robust() && offer.action as usize == action);
    let worst_row = taken.map(|offer| decision::row(model, offer.row.clone()));
    facts.extend(worst_row.as_ref().map(|ByName(row)| {
        let chances = row.iter().map(|(to, chance)| format!("{to} with {}", text::rounded(*chance, 4)));
        ("Nature's row", Vec::from_iter(chances.take(text::MAX_ROWS)).join(", "))
    }));
    let offers =
        Vec::from_iter(offers.iter().map(|offer| (model.actions.text(offer.action as usize), offer.value)));
    let column =
        if model.criterion == Criterion::Average { "Gain it leads to" } else { "Value if taken now" };
    let rows = offers.iter().map(|(action, value)| vec![action.clone(), shown(*value)]);
    let text =
        format!("{}\n{}\n\n{}", header.heading, text::facts(facts), text::table(["Action", column], 1, rows));
    let ending = Ending::of(origin.converged, origin.bound(), true);
    let result = MdpActResult {
        state: Label::of(Some(&model.states), state),
        step: header.horizon.map(|_| step),
        action: Label::of(Some(&model.actions), action),
        policy: laws(&[state_name], &[action_name], &[1.0]),
        value,
        action_values: ByName(offers),
        worst_row,
        worst_law: vec![1.0],
        header,
        origin,
    };
    Ok(Answer::new(result, text).planned(ending))
}
