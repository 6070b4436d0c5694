//! `check`: validates a model and gives its sizes.

use hedgefield::{Error, ErrorKind, Options};
use hedgefield_model::{Loaded, LoadedMdp, Phrase, Setting};
use indicatif::DecimalBytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Number, Value};

use crate::parts::{Header, Label};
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

/// Validates a model. One that is too large for a grid passes only if it has rules to compare.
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
    let (size, too_large) = match hedgefield::check(model, options) {
        Ok(size) => (Some(size), None),
        Err(Error::Invalid { kind: ErrorKind::GridTooLarge, problem, hint, .. }) if !rules.is_empty() => {
            (None, Some(format!("{problem}; {hint}")))
        }
        Err(error @ Error::Invalid { kind: ErrorKind::GridTooLarge, .. }) => {
            let note =
                Phrase::new(|spelling| format!("{}, given a [rules.NAME] section", still.spelt(spelling)));
            return Err(Failure::Model(loaded.explain(error), Some(note)));
        }
        Err(error) => return Err(loaded.explain(error).into()),
    };
    let mut facts = vec![
        ("States", model.states.names.join(", ")),
        ("Actions", model.actions.names.join(", ")),
        ("Shock values", model.shock.count().to_string()),
    ];
    facts.extend((!rules.is_empty()).then(|| ("Rules", rules.join(", "))));
    facts.extend(
        too_large
            .iter()
            .map(|why| ("Grid", format!("TOO LARGE to solve: {why}\n{}", still.spelt(front.spelling)))),
    );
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
    Ok(Answer::new(result, text).warn(too_large.map(Warning::NoGrid)))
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
