//! `check`: validates a model and gives its sizes.

use hedgefield::{Error, ErrorKind, Model, Options};
use hedgefield_model::{Loaded, LoadedMdp, Phrase, Setting};
use hedgefield_report::words;
use indicatif::DecimalBytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Number, Value};

use crate::parts::{ByName, Header, Label};
use crate::text::{self, Fact};
use crate::{Answer, Failure, Front, Warning};

/// A valid model's sizes.
#[derive(Serialize, JsonSchema)]
pub struct CheckResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The states, in the order of every array.
    pub states: Vec<Label>,
    /// The actions, in the order of every array.
    pub actions: Vec<Label>,
    #[serde(flatten)]
    population: Option<PopulationSize>,
    /// The pairs of a point and a policy that differ, or those of a state and an action that an MDP allows.
    pub pairs: Option<Number>,
    /// The number of an MDP's transitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transitions: Option<usize>,
    /// About how much memory an exact solve needs.
    pub solve_bytes: Option<Number>,
    /// The model's sections of options, with the defaults filled in.
    pub options: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
struct PopulationSize {
    /// The number of shock values.
    shocks: usize,
    /// The parts of each group.
    groups: ByName<Vec<String>>,
    /// The states before they are split into groups.
    compartments: Vec<String>,
    /// The number of shares and levers that each decision is free to set.
    decisions: usize,
    /// The levers, with one for each group that they are set for.
    levers: Vec<String>,
    /// The stocks.
    stocks: Vec<String>,
    /// The limits, likewise.
    limits: Vec<String>,
    /// The outcomes.
    outcomes: Vec<String>,
    /// The names of the model's rules.
    rules: Vec<String>,
    /// The grid in words. This and its sizes are null if the model is too large for one.
    grid: Option<String>,
    /// The number of populations on the grid.
    grid_points: Option<usize>,
    /// The number of policies where no state is empty.
    policies: Option<Number>,
    /// About how much memory learning needs.
    learn_bytes: Option<Number>,
}

/// Validates a model. A plain one that is too large for a grid passes only if it has rules to compare.
pub fn check(setting: &Setting, front: Front) -> Result<Answer<CheckResult>, Failure> {
    match setting {
        Setting::Population(loaded) => population(loaded, front),
        Setting::Mdp(loaded) => Ok(mdp(loaded)),
    }
}

fn population(loaded: &Loaded, front: Front) -> Result<Answer<CheckResult>, Failure> {
    let Loaded { model, options, .. } = loaded;
    let rules = Vec::from_iter(options.rules.iter().map(|rule| rule.name.clone()));
    let still =
        Phrase::new(|spelling| format!("{} needs no grid, so it still works", spelling.command("compare")));
    let (structure, glossary) = (model.structure(), model.glossary());
    let by_paths = hedgefield::uses_paths_alone(model, options);
    let needs_grid = rules.is_empty() && is_plain(model) && !by_paths;
    let refused = |error| Failure::from(error).located(|error| loaded.explain(error));
    model.check_limits().map_err(refused)?;
    let (size, too_large) = match hedgefield::check(model, options) {
        Ok(size) => (Some(size), None),
        Err(Error::Invalid { kind: ErrorKind::GridTooLarge, problem, hint, .. }) if !needs_grid => {
            (None, Some((problem, hint)))
        }
        Err(Error::Invalid { key, problem, hint, .. })
            if by_paths && structure.needs_paths() == Some(&key) =>
        {
            (None, Some((problem, hint)))
        }
        Err(error @ Error::Invalid { kind: ErrorKind::GridTooLarge, .. }) => {
            let note =
                Phrase::new(|spelling| format!("{}, given a [rules.NAME] section", still.spelt(spelling)));
            return Err(Failure::Model(loaded.explain(error), Some(note)));
        }
        Err(error) => return Err(loaded.explain(error).into()),
    };
    match (&size, &model.start) {
        (None, _) => hedgefield::try_paths(model, &options.rules, front.observer),
        (_, Some(_)) => hedgefield::try_rules(model, &options.rules, front.observer),
        _ => Ok(()),
    }
    .map_err(refused)?;
    let mut facts = description(model);
    facts.push(("Shock values", model.shock.count().to_string()));
    facts.extend((!rules.is_empty()).then(|| ("Rules", rules.join(", "))));
    facts.extend(by_paths.then(|| ("Planner", "paths, which needs no grid".into())));
    facts.extend(too_large.iter().map(|(problem, hint)| match is_plain(model) {
        _ if by_paths => ("Grid", format!("none fits: {problem}")),
        true => ("Grid", format!("TOO LARGE to solve: {problem}; {hint}\n{}", still.spelt(front.spelling))),
        false => ("Grid", format!("NONE FITS: {problem}\n{}", hint.replace("; ", "\n"))),
    }));
    facts.extend(too_large.as_ref().map(|_| {
        let rules = if rules.is_empty() { "" } else { "every rule and " };
        ("Tried", format!("a few paths under {rules}some constant decisions, with every shock value"))
    }));
    facts.extend(size.iter().flat_map(|size| {
        [
            ("Grid", size.grid.clone()),
            ("Grid points", text::count(size.grid_points as f64)),
            ("Policies", text::count(size.policies)),
            ("Pairs that differ", text::count(size.pairs)),
            memory("Memory to solve", size.solve_bytes),
            memory("Memory to learn", size.learn_bytes),
        ]
    }));
    let (size, names) = (size.as_ref(), |names: &[String]| names.iter().cloned().map(Label::Name).collect());
    let result = CheckResult {
        header: Header::population(model, options),
        states: names(&model.states.names),
        actions: names(&model.actions.names),
        population: Some(PopulationSize {
            shocks: model.shock.count(),
            groups: ByName(
                structure.groups.iter().map(|own| (own.name.clone(), own.labels.clone())).collect(),
            ),
            compartments: model.compartments().into(),
            decisions: decisions(model),
            levers: glossary.levers,
            stocks: glossary.stocks,
            limits: structure.limit_list().iter().map(|limit| limit.name.clone()).collect(),
            outcomes: glossary.outcomes.into_iter().map(|outcome| outcome.name).collect(),
            rules,
            grid: size.map(|size| size.grid.clone()),
            grid_points: size.map(|size| size.grid_points),
            policies: size.and_then(|size| whole(size.policies)),
            learn_bytes: size.and_then(|size| whole(size.learn_bytes)),
        }),
        pairs: size.and_then(|size| whole(size.pairs)),
        transitions: None,
        solve_bytes: size.and_then(|size| whole(size.solve_bytes)),
        options: sections(options),
    };
    let text = format!("{}: the model is valid\n{}", model.name, text::facts(facts));
    Ok(Answer::new(result, text).warn(
        too_large.filter(|_| !by_paths).map(|(problem, hint)| Warning::NoGrid(format!("{problem}; {hint}"))),
    ))
}

fn is_plain(model: &Model) -> bool {
    model.structure().is_plain() && model.structure().groups.is_empty()
}

/// The number of shares and levers that a decision is free to set.
fn decisions(model: &Model) -> usize {
    let shares = model.allowed.iter().map(|allowed| allowed.actions(model.actions.count()).len() - 1);
    shares.sum::<usize>() + model.structure().lever_entries().count()
}

/// A fact for each kind of thing that a model has.
fn description(model: &Model) -> Vec<Fact> {
    let (structure, glossary) = (model.structure(), model.glossary());
    let list = |parts: Vec<String>| parts.join(", ");
    let named = |name: &String| match glossary.label(name) {
        label if label == *name => label,
        label => format!("{name} ({label})"),
    };
    let times = |name: String, count: usize| match count {
        1 => name,
        _ => format!("{name} × {}", text::count(count as f64)),
    };
    let mut states = list(model.compartments().iter().map(named).collect());
    if !structure.groups.is_empty() {
        states += &format!(" in each group: {} in all", text::count(model.states.count() as f64));
    }
    let groups = structure.groups.iter().map(|group| times(group.name.clone(), group.labels.len()));
    let levers = structure.levers.iter().map(|lever| times(named(&lever.name), structure.count(&lever.by)));
    let limits = structure
        .limit_list()
        .chunk_by(|a, b| a.key == b.key)
        .map(|run| times(run[0].name.split('[').next().unwrap_or_default().into(), run.len()));
    let steps = model.criterion.horizon();
    let calendar = words::period(&structure.calendar, 0, steps.unwrap_or(1)).map(|period| match steps {
        Some(steps) => format!("{steps} steps: {period}"),
        None => format!("each step is like the first: {period}"),
    });
    let has_actions = model.actions.count() > 1 || structure.levers.is_empty();
    let facts = [
        ("Groups", list(groups.collect())),
        ("States", states),
        ("Actions", list(model.actions.names.iter().filter(|_| has_actions).map(named).collect())),
        ("Levers", list(levers.collect())),
        (
            "Decisions",
            if is_plain(model) {
                String::new()
            } else {
                format!("{} at each step", text::count(decisions(model) as f64))
            },
        ),
        ("Stocks", list(glossary.stocks.iter().map(named).collect())),
        ("Limits", list(limits.collect())),
        ("Outcomes", list(glossary.outcomes.iter().map(|outcome| named(&outcome.name)).collect())),
        ("Population", glossary.population.map(text::count).unwrap_or_default()),
        ("Calendar", calendar.unwrap_or_default()),
    ];
    facts.into_iter().filter(|(_, fact)| !fact.is_empty()).collect()
}

fn mdp(LoadedMdp { model, options, .. }: &LoadedMdp) -> Answer<CheckResult> {
    let (header, mdp, bytes) = (Header::mdp(model), &model.mdp, model.mdp.solve_bytes(model.criterion));
    let facts = text::facts([
        ("States", text::count(mdp.states() as f64)),
        ("Actions", text::count(model.actions.count() as f64)),
        ("Pairs allowed", text::count(mdp.pairs() as f64)),
        ("Transitions", text::count(mdp.transition_count() as f64)),
        memory("Memory to solve", bytes),
    ]);
    let text = format!("{}: the MDP is valid\n{facts}", header.heading);
    let result = CheckResult {
        header,
        states: Label::all(&model.states),
        actions: Label::all(&model.actions),
        population: None,
        pairs: Some(mdp.pairs().into()),
        transitions: Some(mdp.transition_count()),
        solve_bytes: whole(bytes),
        options: sections(options)
            .into_iter()
            .filter(|(name, _)| name == "solve" || name == "learn")
            .collect(),
    };
    Answer::new(result, text)
}

fn sections(options: &Options) -> Map<String, Value> {
    serde_json::to_value(options).and_then(serde_json::from_value).expect("options are an object")
}

fn memory(label: &'static str, bytes: f64) -> Fact {
    (label, format!("about {}", DecimalBytes(bytes as u64)))
}

/// A count as an integer, where it fits one.
fn whole(count: f64) -> Option<Number> {
    if count < u64::MAX as f64 { Some((count as u64).into()) } else { Number::from_f64(count) }
}
