//! What `act` and `simulate` both say of a saved policy, and of where it is asked to decide.

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::options::Planner;
use hedgefield::{Error, GridPolicy, Learned, Model, Outside, Policy, Status, Unfamiliar, Verdict};
use hedgefield_model::Spelling;
use hedgefield_report::words::{brief, quantities};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ByName, audit};
use crate::text::{self, Fact};
use crate::{Failure, Situation};

/// The most sums outside a network's training that the text lists.
const SHOWN: usize = 5;

/// The method of a policy that is a linear programme.
const REPLANNED: &str = "replanned";

/// Where a policy's values come from.
#[derive(Serialize, JsonSchema)]
pub struct Origin {
    /// How the policy was found: "exact" or "learned" on a grid, "trained" along paths, or "replanned" at every step.
    pub method: &'static str,
    /// None of the policy's own values is further than this from the exact one. A network has none.
    pub error_bound: Option<f64>,
    /// Whether the planner reached its tolerance, or its training ran to its end.
    pub converged: bool,
    #[serde(skip)]
    learned: Option<Learned>,
}

impl Origin {
    pub(crate) fn of(policy: &Policy) -> Self {
        let own = Self::of_status(policy.status());
        match policy.planner() {
            Planner::Paths => Self { method: "trained", error_bound: None, ..own },
            Planner::LinearProgramme => Self { method: REPLANNED, error_bound: None, ..own },
            _ => own,
        }
    }

    fn of_status(Status { error_bound, converged, learned, .. }: Status) -> Self {
        let method = if learned.is_some() { "learned" } else { "exact" };
        Self { method, error_bound: Some(error_bound), converged, learned }
    }

    pub(crate) fn bound(&self) -> f64 {
        self.error_bound.unwrap_or(f64::INFINITY)
    }

    /// How a population's policy was found.
    pub(crate) fn fact(&self) -> Fact {
        match (self.error_bound, self.converged) {
            (Some(_), _) => ("Grid values", self.words("the grid's")),
            _ if self.method == REPLANNED => {
                ("Planner", "linear-programme: it plans again at every step".into())
            }
            (None, true) => ("Planner", "paths: a network, trained along simulated paths".into()),
            (None, false) => ("Planner", "paths: a network, whose training was INTERRUPTED".into()),
        }
    }

    pub(crate) fn of_mdp(&MdpSolution { error_bound, converged, sweeps, learned, .. }: &MdpSolution) -> Self {
        Self::of_status(Status { error_bound, converged, sweeps, learned })
    }

    /// `whose` exact values the error bound is about.
    pub(crate) fn words(&self, whose: &str) -> String {
        let how = match self.learned {
            Some(Learned { seed, updates }) => {
                format!("learned (seed {seed}, {} updates)", text::count(updates as f64))
            }
            None if self.converged => "planned".into(),
            None => "planned but not converged".into(),
        };
        format!("{how}, within {} of {whose} exact ones", text::bound(self.bound()))
    }
}

/// A note on a step that has no effect.
pub(crate) fn idle_step(model: &Model, step: usize, spelling: Spelling) -> Option<Fact> {
    let note = "changes nothing: the model has no horizon, so every step has the same policy";
    (step > 0 && model.criterion.horizon().is_none())
        .then(|| ("Step", format!("{} {note}", spelling.name("step"))))
}

/// The date of a step, if the model has a calendar with dates.
pub(crate) fn date(model: &Model, step: usize) -> Option<String> {
    model.structure().calendar.dates.get(step).cloned()
}

/// Each lever entry, by its name.
pub(crate) fn levers(model: &Model, values: &[f64]) -> ByName<f64> {
    ByName::new(&model.structure().lever_names(), values.iter().copied())
}

/// What people call some states, levers or stocks. An entry for a group keeps its brackets.
pub(crate) fn labels(model: &Model, names: &[String]) -> Vec<String> {
    model.glossary().labelled(names)
}

/// The levers in words, under their labels.
pub(crate) fn lever_words(model: &Model, values: &[f64]) -> String {
    quantities(&model.glossary(), &model.structure().lever_names(), values)
}

/// The value to report, with its fact put first among `facts` if it is not the grid's `claim`. Where a short
/// horizon let the check follow every sequence of shocks, it is that exact one, unless the user fixed the grid.
pub(crate) fn value(policy: &GridPolicy, claim: f64, verdict: Option<Verdict>, facts: &mut Vec<Fact>) -> f64 {
    let (model, options) = (policy.model(), policy.options());
    let is_open = options.grid.resolution.is_none()
        && model.criterion.horizon().is_some()
        && !model.structure().is_plain();
    match verdict.filter(|verdict| is_open && verdict.agrees && verdict.standard_error == 0.0) {
        Some(Verdict { value, .. }) => {
            let fact = format!(
                "{}, the plan's exact {} {} on {}",
                text::value(value),
                audit::value_kind(options),
                model.sense.word(),
                audit::ground(model)
            );
            facts[0].0 = "Grid's claim";
            facts.insert(0, ("Value", fact));
            value
        }
        None => audit::value(options, claim, verdict),
    }
}

/// The levels that a plan was held to, where the model allows a range.
pub(crate) fn held_levels(policy: &GridPolicy) -> Option<Fact> {
    let held = policy.held_levels();
    let lines = held.iter().map(|(name, levels)| {
        format!("{name}: {}", Vec::from_iter(levels.iter().map(|&level| brief(level, 4))).join(", "))
    });
    let cut =
        if policy.model().structure().limits.is_some() { ", or what a limit leaves of them" } else { "" };
    let note = format!("ranges were held to these levels{cut}; grid.action_resolution sets how many");
    (!held.is_empty()).then(|| ("Levels", Vec::from_iter(std::iter::once(note).chain(lines)).join("\n")))
}

/// How a situation lies outside what a policy was made for at a step, if it does.
pub(crate) fn excursion(policy: &Policy, situation: &[f64], step: usize) -> Option<Fact> {
    let model = policy.model();
    match policy {
        Policy::Grid(grid) => {
            Some(grid.outside(situation)).filter(|all| !all.is_empty()).map(|all| region(model, &all))
        }
        Policy::Network(network) => {
            let whole = if situation.len() == model.situation_len() {
                situation
            } else {
                &model.situation(situation)
            };
            Some(network.unfamiliar(whole, step))
                .filter(|all| !all.is_empty())
                .map(|all| training(model, &all))
        }
    }
}

/// How to get a policy that is made for a situation.
fn again(model: &Model) -> String {
    format!("{} again with this `start`", if audit::is_fit(model) { "learn" } else { "solve" })
}

/// Whether a situation is like those that a network was trained on.
pub(crate) fn training(model: &Model, unfamiliar: &[Unfamiliar]) -> Fact {
    let mut fact = match unfamiliar {
        [] => "inside the region trained on".to_owned(),
        _ => format!("OUTSIDE the region trained on, so a better decision may exist: {}", again(model)),
    };
    let names = model.situation_names();
    for Unfamiliar { entries, value, seen } in unfamiliar.iter().take(SHOWN) {
        let name = match &entries[..] {
            [first, _, _, .., last] => format!("{} + ... + {}", names[*first], names[*last]),
            few => Vec::from_iter(few.iter().map(|&entry| &names[entry][..])).join(" + "),
        };
        let [value, least, most] = [*value, seen[0], seen[1]].map(|own| text::rounded(own, 3));
        fact += &format!("\n{name} is {value}; paths ran from {least} to {most}");
    }
    if unfamiliar.len() > SHOWN {
        fact += &format!("\nand {} more", unfamiliar.len() - SHOWN);
    }
    ("Population", fact)
}

pub(crate) fn region(model: &Model, outside: &[Outside]) -> Fact {
    let mut region = match outside {
        [] => "inside the region solved".to_owned(),
        _ => format!("OUTSIDE the region solved, where the grid is coarse: {}", again(model)),
    };
    for Outside { axis, fraction } in outside {
        let [part, rest] = [&axis.part, &axis.rest].map(|states| names(model, states).join(" + "));
        let visited = axis.visited.map_or("left these states empty".into(), |ends| {
            format!("ran from {}", ends.map(|end| text::rounded(end, 3)).join(" to "))
        });
        region += &format!("\n{part} is {} of {part} + {rest}; paths {visited}", text::rounded(*fraction, 3));
    }
    ("Population", region)
}

pub(crate) fn names(model: &Model, states: &[usize]) -> Vec<String> {
    states.iter().map(|&state| model.states.names[state].clone()).collect()
}

/// The MDP's state that was given, or else the start if that is one state.
pub(crate) fn state(model: &MdpModel, situation: &Situation) -> Result<Option<usize>, Failure> {
    for (key, given) in [("stocks", &situation.stocks), ("previous", &situation.previous)] {
        if !given.is_empty() {
            return Err(Failure::Option(Error::invalid(
                key,
                "an MDP has no stocks or levers",
                "leave it out",
            )));
        }
    }
    match &situation.start[..] {
        [] => Ok(model.start.state()),
        [name] => {
            let found = model.states.find(name.to_string().trim());
            found.map(Some).ok_or_else(|| no_state(model, &format!("there is no state `{name}`")))
        }
        _ => Err(Failure::Start("an MDP is in one state at a time; give one".into())),
    }
}

pub(crate) fn no_state(MdpModel { states, .. }: &MdpModel, problem: &str) -> Failure {
    let [first, last] = [0, states.count() - 1].map(|state| states.text(state));
    Failure::Start(format!(
        "{problem}\nhelp: name one of the MDP's states, which run from `{first}` to `{last}`"
    ))
}

/// The successors in an MDP's row that have a chance, each once.
pub(crate) fn row(model: &MdpModel, mut row: Vec<(u32, f64)>) -> ByName<f64> {
    row.retain(|entry| entry.1 > 0.0);
    row.sort_by_key(|entry| entry.0);
    let merged =
        |same: &[(u32, f64)]| (model.states.text(same[0].0 as usize), same.iter().map(|entry| entry.1).sum());
    ByName(row.chunk_by(|a, b| a.0 == b.0).map(merged).collect())
}
