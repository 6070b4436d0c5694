//! `simulate`: follows a saved policy on the unrounded model or in a changed world, or follows a rule.

use std::path::{Path, PathBuf};

use hedgefield::control::Named;
use hedgefield::history::sample_log;
use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::population::Law;
use hedgefield::{Band, Policy, SimulateOptions, check_memory};
use hedgefield_model::{Code, Edit, Loaded, Phrase, Setting, Spelling};
use hedgefield_report::{
    Format, Quantity, Series, group_means, write_log, write_paths_figure, write_paths_table,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parts::names::files;
use crate::parts::subject::worth;
use crate::parts::{
    BestConstant, ByName, EventChance, Header, Origin, Outcomes, ShockValue, audit, choosing, decision, fans,
    outcomes, paths,
};
use crate::request::{OPTIONS, count};
use crate::text;
use crate::{Answer, AnyPolicy, ByKind, Edits, Failure, Front, PathOptions, Saved, Situation};

/// The memory for one number of a quantile path, on its way to JSON.
const NUMBER_BYTES: f64 = 120.0;

/// The paths through an MDP, by default.
const MDP_PATHS: u64 = 1000;

/// The chance of a random policy in a log, by default.
const EXPLORATION: f64 = 0.3;

/// How to follow a policy.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SimulateRequest {
    /// The paths.
    #[command(flatten)]
    #[serde(flatten)]
    pub along: PathOptions,
    /// Draw each shock from the worst law in the ball
    #[arg(long, conflicts_with = "law")]
    pub adversary: bool,
    /// How many steps the quantile paths cover. The value always covers the whole run
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    pub steps: Option<u64>,
    /// With groups, also give the mean path of each state and each action in each group
    #[arg(long)]
    pub by_group: bool,
    /// Changes to the world. The policy still decides by the model that it was planned for.
    #[command(flatten)]
    #[serde(skip)]
    pub edits: Edits,
    /// Write the quantile paths of each state, action, lever and stock as CSV
    #[arg(long, value_name = "FILE.csv")]
    #[serde(skip)]
    pub out: Option<PathBuf>,
    /// Draw those paths, as SVG, PDF or PNG by the file's ending
    #[arg(long, value_name = "FILE.svg")]
    #[serde(skip)]
    pub figure: Option<PathBuf>,
    /// Also write a log for `learn.log`, of --paths episodes [default: 100] with --steps rows [default: 50]
    #[arg(long, value_name = "FILE.csv", conflicts_with_all = ["agents", "set", "unset"])]
    #[serde(skip)]
    pub log: Option<PathBuf>,
    /// In that log, the chance at each step of a random policy [default: 0.3]
    #[arg(long, value_name = "CHANCE", requires = "log", value_parser = chance)]
    #[serde(skip)]
    pub explore: Option<f64>,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("give a number from 0 to 1")
}

/// A policy's value on the real population.
#[derive(Serialize, JsonSchema)]
pub struct SimulateResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The expected total, or the mean per step under the average criterion.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// Whether a few rare paths carry the value, so that it may be off by many standard errors.
    pub skewed: bool,
    /// What is wrong, if that is so at the default number of paths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complaint: Option<String>,
    /// The steps already taken, under a horizon.
    pub step: Option<usize>,
    /// For a policy from a log, the share of its decisions at populations that the log never reached.
    pub unreached_share: Option<f64>,
    /// Whether the first population is outside the region that was solved.
    pub outside_region: bool,
    /// The radius of the adversary's ball.
    pub radius: f64,
    /// The shock's law, unless the adversary chose it.
    pub law: Option<Law>,
    /// The latest shock, if it is persistent.
    pub last: Option<ShockValue>,
    /// Whether the adversary chose each shock's law.
    pub adversary: bool,
    /// The number of agents; null for the infinite population.
    pub agents: Option<u64>,
    /// The number of paths: one if nothing is random.
    pub paths: usize,
    /// The number of steps that each took.
    pub steps: usize,
    /// The seed of the random draws.
    pub seed: u64,
    /// The best policy that never changes, under the same conditions.
    pub best_constant: BestConstant,
    /// The chance of each event.
    pub events: Vec<EventChance>,
    /// The totals of the outcomes.
    #[serde(flatten)]
    pub outcomes: Outcomes,
    /// The model's head count. With one, `states`, `actions` and their means by group are heads, and not shares.
    pub population: Option<f64>,
    /// The date of each step of those paths; empty if the calendar has no start.
    pub dates: Vec<String>,
    /// For each state, summed over any groups, its share at each step: the "mean", and the quantiles "q05" to "q95"
    /// over the paths.
    pub states: ByName<ByName<Vec<f64>>>,
    /// The same for the share that takes each action.
    pub actions: ByName<ByName<Vec<f64>>>,
    /// The same for each lever.
    pub levers: ByName<ByName<Vec<f64>>>,
    /// The same for each stock.
    pub stocks: ByName<ByName<Vec<f64>>>,
    /// The mean path of each state in each group, if `by_group` asked for it.
    pub states_by_group: ByName<Vec<f64>>,
    /// The same for each action.
    pub actions_by_group: ByName<Vec<f64>>,
    /// The files written.
    pub files: Vec<String>,
    /// The rule that was followed; null for a plan.
    pub rule: Option<String>,
    /// Where a plan's values come from.
    #[serde(flatten)]
    pub origin: Option<Origin>,
}

/// The value of an MDP's policy along random paths.
#[derive(Serialize, JsonSchema)]
pub struct MdpSimulateResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The expected total, or the mean per step under the average criterion.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// The policy's own value.
    pub claimed_value: f64,
    /// The number of paths.
    pub paths: u64,
    /// The number of steps that each took.
    pub steps: usize,
    /// The seed of the random draws.
    pub seed: u64,
}

/// Follows a policy. If its model was written as `code`, a changed world needs that.
pub fn simulate(
    policy: &AnyPolicy,
    request: &SimulateRequest,
    code: Option<&dyn Code>,
    front: Front,
) -> Result<Answer<ByKind<SimulateResult, MdpSimulateResult>>, Failure> {
    match policy {
        AnyPolicy::Population(saved) => {
            let world = &world(saved, request, code, front)?;
            let answer = population(Followed::Plan(&saved.policy), world, request, front);
            let answer =
                answer.map_err(|failure| failure.among(&OPTIONS).located(|error| world.explain(error)));
            Ok(answer?.map(ByKind::Population))
        }
        AnyPolicy::Mdp(policy) => Ok(mdp(&policy.0, &policy.1, request, front)?.map(ByKind::Mdp)),
    }
}

/// Follows one of a model's rules, or its only one. It builds no grid, and `request.edits` play no part.
pub fn simulate_rule(
    setting: &Setting,
    name: Option<&str>,
    request: &SimulateRequest,
    front: Front,
) -> Result<Answer<SimulateResult>, Failure> {
    let Setting::Population(loaded) = setting else {
        return Err(Failure::usage(
            "an ordinary MDP has no rules\nhelp: solve it, and simulate its saved policy",
        ));
    };
    let events = front.events(&request.along.events);
    let (rules, mut world) = (&loaded.options.rules, Loaded::clone(loaded));
    if !events.is_empty() {
        world.model = loaded.edited(&events, None)?.model;
    }
    let Some(rule) = rules.iter().find(|rule| name.map_or(rules.len() == 1, |name| rule.name == name)) else {
        let names = Vec::from_iter(rules.iter().map(|rule| rule.name.as_str())).join(", ");
        let problem = name
            .map_or("the model has several rules".into(), |name| format!("the model has no rule `{name}`"));
        return Err(Failure::Usage(Phrase::new(|spelling| match rules.len() {
            0 => {
                "the model has no rule to follow\nhelp: add a [rules.NAME] section, or simulate a saved plan"
                    .into()
            }
            _ => format!("{problem}\nhelp: give {} one of {names}", spelling.name("rule")),
        })));
    };
    if request.log.is_some() {
        return Err(Failure::usage("a log is sampled from a saved plan, and not from a rule"));
    }
    request.along.situation.needed_shares(&world.model)?;
    let answer = population(Followed::Rule(rule), &world, request, front);
    answer.map_err(|failure| failure.among(&OPTIONS).located(|error| loaded.explain(error)))
}

/// What decides along the paths.
#[derive(Clone, Copy)]
enum Followed<'a> {
    Plan(&'a Policy),
    Rule(&'a Named),
}

/// The policy's model, with the request's changes and events.
fn world(
    Saved { loaded, .. }: &Saved,
    request: &SimulateRequest,
    code: Option<&dyn Code>,
    front: Front,
) -> Result<Loaded, Failure> {
    let (changes, events) = (&request.edits.0[..], &front.events(&request.along.events)[..]);
    if changes.is_empty() && events.is_empty() {
        return Ok(loaded.clone());
    } else if loaded.is_coded() && code.is_none() && !changes.is_empty() {
        return Err(Failure::usage("a changed world needs the functions of the policy's model"));
    }
    // A policy may have another radius than its model's text, from a study, and another law, from a log.
    let radius = Edit::Set(format!("ambiguity.radius={:?}", loaded.options.ambiguity.radius)).keyword();
    let mut world = loaded.edited(&[&[radius], changes, events].concat(), code)?;
    let [changed, written] = [&world, &loaded.edited(&[], code)?].map(|own| own.model.shock.law.clone());
    if changed == written {
        world.model.shock.law = loaded.model.shock.law.clone();
    }
    Ok(world)
}

fn population(
    followed: Followed,
    world: &Loaded,
    request: &SimulateRequest,
    front: Front,
) -> Result<Answer<SimulateResult>, Failure> {
    let (plan, rule, who, title) = match followed {
        Followed::Plan(policy) => (Some(policy), None, "the planned policy", "Plan"),
        Followed::Rule(rule) => (None, Some(rule.name.clone()), "the rule", "Rule"),
    };
    let (model, observer, glossary) = (&world.model, front.observer, &world.model.glossary());
    let (ambiguity, changed) = (&world.options.ambiguity, plan.is_some() && !request.edits.0.is_empty());
    let &SimulateRequest { adversary, steps, .. } = request;
    let options = &SimulateOptions { adversary, steps, ..request.along.simulating(model)? };
    options.validate()?;
    let figure = request.figure.as_deref().map(with_format).transpose()?;
    let others = glossary.levers.len() + glossary.stocks.len();
    let numbers = (model.compartments().len() + model.actions.count() + others) * (1 + Band::NAMES.len());
    let shown = steps.unwrap_or(0).min(model.criterion.horizon().map_or(u64::MAX, |all| all as u64));
    check_memory("steps", NUMBER_BYTES * numbers as f64 * shown as f64, "use fewer")?;
    // The log comes first, as one that is too long is refused at once.
    let exploration = request.explore.unwrap_or(EXPLORATION);
    let log = request
        .log
        .as_ref()
        .and(plan)
        .map(|policy| sample_log(policy, options, exploration, observer))
        .transpose()?;
    let simulation = match followed {
        Followed::Rule(rule) => hedgefield::simulate_named(model, ambiguity, rule, options, observer),
        Followed::Plan(policy) if changed => {
            hedgefield::simulate_in(model, ambiguity, policy, options, observer)
        }
        Followed::Plan(policy) if request.along.events.is_empty() => {
            hedgefield::simulate(policy, options, observer)
        }
        Followed::Plan(policy) => hedgefield::simulate(&policy.for_model(model)?, options, observer),
    }?;

    let (header, origin) = (Header::population(model, &world.options), plan.map(Origin::of));
    let outside = options
        .start
        .as_ref()
        .zip(plan)
        .and_then(|(start, plan)| decision::excursion(plan, start, options.step));
    let latest = options.last.as_ref().map_or(model.shock.last, |last| model.shock.find("last", last).ok());
    let last = latest.filter(|_| model.shock.law.rows() > 1);
    let value = text::estimate(simulation.value, simulation.standard_error);
    let mut facts = vec![(
        "Value",
        format!("{value}, the expected {} for {}", model.sense.word(), paths::who(model, options)),
    )];
    facts.extend(rule.clone().map(|name| ("Rule", name)));
    facts.extend(
        changed.then(|| {
            ("World", "CHANGED; the policy still decides by the model that it was planned for".into())
        }),
    );
    facts.extend(paths::facts(model, options, [simulation.paths, simulation.steps], front.spelling));
    facts.push(audit::constant_fact(model, &simulation.constant, who));
    facts.extend(last.map(|last| ("Latest shock", model.shock.label(last))));
    facts.extend(decision::idle_step(model, options.step, front.spelling));
    facts.extend(outside.clone());
    facts.extend(simulation.unreached.map(|share| {
        let percent = text::rounded(100.0 * share, 3);
        (
            "Log",
            format!(
                "only logged policies; {percent}% of the decisions were at populations that it never reached"
            ),
        )
    }));
    facts.extend(origin.iter().map(Origin::fact));
    let shocks = if adversary { "adversary" } else { options.law.as_ref().map_or("reference", |_| "given") };
    let series = Series::all(glossary, &model.states.names, &model.actions.names, &simulation);
    let means = if request.by_group { group_means(model, &simulation) } else { Vec::new() };
    let table = fans::table(model, &series, options.step, simulation.paths > 1, front.spelling);
    let mut text = format!("{}\n{}\n\n{table}", header.heading, text::facts(facts));
    text += &outcomes::text(
        glossary,
        &outcomes::title(model.criterion, simulation.steps),
        title,
        &[(shocks, &simulation)],
    );
    text += &choosing::events_text(&model.glossary(), model.events(), title, &[(shocks, &simulation)]);
    text.extend(simulation.skewed.then(|| paths::unreliable("The value", simulation.paths, front.spelling)));

    let mut wrote = Vec::new();
    if let Some(path) = &request.out {
        write_paths_table(path, model, options.step, &series, &means)?;
        wrote.push(format!("Wrote {}", path.display()));
    }
    if let Some(figure) = figure {
        let whose = rule.as_ref().map_or("the plan".into(), |name| format!("the rule {name}"));
        write_paths_figure(figure, &format!("{}, under {whose}", model.name), model, options, &series)?;
        wrote.push(format!("Wrote {}", figure.0.display()));
    }
    if let Some((path, log)) = request.log.as_ref().zip(log) {
        write_log(path, model, &log)?;
        let (path, rows) = (path.display(), text::count(log.rows.len() as f64));
        wrote.push(format!(
            "Wrote {path}: {rows} rows, each with a chance of {exploration} of a random policy"
        ));
    }
    let complaint = paths::complaint(simulation.skewed, options);
    let fans = |quantity| fans::named(&series, quantity);
    let means = |wanted| {
        let own = means.iter().filter(|(quantity, ..)| *quantity == wanted);
        ByName(own.map(|(_, name, path)| (name.clone(), path.clone())).collect())
    };
    let dates = glossary.calendar.dates.iter().skip(options.step).take(series[0].bands.len());
    let result = SimulateResult {
        value: simulation.value,
        standard_error: simulation.standard_error,
        skewed: simulation.skewed,
        complaint: complaint.clone(),
        step: header.horizon.map(|_| options.step),
        unreached_share: simulation.unreached,
        outside_region: outside.is_some(),
        radius: ambiguity.radius,
        law: (!adversary).then(|| options.law.as_ref().unwrap_or(&model.shock.law).clone()),
        last: last.map(|last| ShockValue::of(model, last)),
        adversary,
        agents: options.agents,
        paths: simulation.paths,
        steps: simulation.steps,
        seed: options.seed,
        best_constant: BestConstant::of(model, &simulation.constant),
        events: EventChance::all(model.events(), &simulation),
        outcomes: Outcomes::of(glossary, &simulation.outcomes),
        population: glossary.population,
        dates: dates.cloned().collect(),
        states: fans(Quantity::State),
        actions: fans(Quantity::Action),
        levers: fans(Quantity::Lever),
        stocks: fans(Quantity::Stock),
        states_by_group: means(Quantity::State),
        actions_by_group: means(Quantity::Action),
        files: files(request.out.iter().chain(&request.figure).chain(&request.log)),
        header: header.at(options.start.as_ref().map(|_| "population")),
        rule,
        origin,
    };
    Ok(Answer { closing: wrote.join("\n\n"), ..Answer::new(result, text) }.refuted_by(complaint))
}

fn with_format(path: &Path) -> Result<(&Path, Format), Failure> {
    let format = path.extension().unwrap_or_default().to_string_lossy().parse();
    let refuse = |_| Failure::usage("--figure: the file's name must end in .svg, .pdf or .png");
    format.map(|format| (path, format)).map_err(refuse)
}

fn mdp(
    model: &MdpModel,
    solution: &MdpSolution,
    request: &SimulateRequest,
    front: Front,
) -> Result<Answer<MdpSimulateResult>, Failure> {
    let &PathOptions { paths, seed, ref situation, ref events, .. } = &request.along;
    let usual = matches!(
        request,
        SimulateRequest { steps: None, by_group: false, out: None, figure: None, log: None, .. }
    ) && matches!(request.along, PathOptions { agents: None, law: None, .. })
        && matches!(situation, Situation { last: None, step: 0, .. });
    if !usual || !request.edits.0.is_empty() || request.adversary && !model.is_robust() {
        let taken =
            |spelling: Spelling| spelling.pick("--paths, --at and --seed", "`paths`, `start` and `seed`");
        return Err(Failure::Usage(Phrase::new(|own| {
            format!("an MDP's policy takes only {}; leave out the rest", taken(own))
        })));
    } else if !events.is_empty() {
        let option = |spelling: Spelling| spelling.pick("--event", "`events`");
        return Err(Failure::Usage(Phrase::new(|own| {
            format!("events are for population models; leave out {}", option(own))
        })));
    }
    let (start, paths) = (decision::state(model, situation)?, paths.unwrap_or(MDP_PATHS));
    let follow = if request.adversary { MdpModel::simulate_worst } else { MdpModel::simulate };
    let simulation = follow(model, solution, start, paths, seed, front.observer);
    let simulation = simulation.map_err(|error| Failure::from(error).among(&OPTIONS))?;
    let (value, standard_error, steps) = (simulation.value, simulation.standard_error, simulation.steps);
    let claimed_value =
        start.map_or_else(|| model.headline(&solution.values), |start| solution.values[start]);
    let random = if model.start.is_given() { "the random start" } else { "random states" };
    let from = match start {
        Some(start) => format!("state {}", model.states.text(start)),
        None => format!("{random}; give {} for one", front.spelling.pick("--at", "`start`")),
    };
    let rest = if simulation.completed { "; the policy's own values stand for the rest" } else { "" };
    let (meaning, claim) = match model.is_robust() && !request.adversary {
        true => {
            let option = front.spelling.pick("--adversary", "`adversary=True`");
            (
                worth(&model.with_radius(0.0)) + " under the reference rows",
                format!(" under nature's rows, which {option} follows"),
            )
        }
        false => (worth(model), String::new()),
    };
    let most = if model.criterion == hedgefield::population::Criterion::TOTAL { "up to " } else { "" };
    let facts = text::facts([
        ("Value", format!("{}, the {meaning}", text::estimate(value, standard_error))),
        ("Claimed", text::value_within(claimed_value, solution.error_bound) + &claim),
        ("From", from),
        (
            "Paths",
            format!("{}, of {most}{} steps{rest}", text::count(paths as f64), text::count(steps as f64)),
        ),
    ]);
    let header = Header::mdp(model).at(situation.start.first().map(|_| "state"));
    let text = format!("{}\n{facts}", header.heading);
    Ok(Answer::new(
        MdpSimulateResult { header, value, standard_error, claimed_value, paths, steps, seed },
        text,
    ))
}
