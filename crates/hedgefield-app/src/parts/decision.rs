//! What `act` and `simulate` both say of a saved policy, and of where it is asked to decide.

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::{Error, Learned, Model, Outside, Policy, Status, Verdict};
use hedgefield_model::Spelling;
use hedgefield_report::words::{brief, settings};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ByName, audit};
use crate::text::{self, Fact};
use crate::{Failure, Situation};

/// Where a policy's values come from.
#[derive(Serialize, JsonSchema)]
pub struct Origin {
    /// How the policy was found: "exact" or "learned".
    pub method: &'static str,
    /// None of the policy's own values is further than this from the exact one.
    pub error_bound: f64,
    /// Whether the planner reached its tolerance.
    pub converged: bool,
    #[serde(skip)]
    learned: Option<Learned>,
}

impl Origin {
    pub(crate) fn of(Status { error_bound, converged, learned, .. }: Status) -> Self {
        Self { method: if learned.is_some() { "learned" } else { "exact" }, error_bound, converged, learned }
    }

    pub(crate) fn of_mdp(&MdpSolution { error_bound, converged, sweeps, learned, .. }: &MdpSolution) -> Self {
        Self::of(Status { error_bound, converged, sweeps, learned })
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
        format!("{how}, within {} of {whose} exact ones", text::bound(self.error_bound))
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
    settings(&labels(model, &model.structure().lever_names()), values)
}

/// The value to report, with its fact put first among `facts` if it is not the grid's `claim`. Where a short
/// horizon let the check follow every sequence of shocks, it is that exact one, unless the user fixed the grid.
pub(crate) fn value(policy: &Policy, claim: f64, verdict: Option<Verdict>, facts: &mut Vec<Fact>) -> f64 {
    let (model, options) = (policy.model(), policy.options());
    let is_open = options.grid.resolution.is_none()
        && model.criterion.horizon().is_some()
        && !model.structure().is_plain();
    match verdict.filter(|verdict| is_open && verdict.agrees && verdict.standard_error == 0.0) {
        Some(Verdict { value, .. }) => {
            let fact = format!(
                "{}, the plan's exact worst-case {} on the real population",
                text::value(value),
                model.sense.word()
            );
            facts[0].0 = "Grid's claim";
            facts.insert(0, ("Value", fact));
            value
        }
        None => audit::value(options, claim, verdict),
    }
}

/// The levels that a plan was held to, where the model allows a range.
pub(crate) fn held_levels(policy: &Policy) -> Option<Fact> {
    let held = policy.held_levels();
    let lines = held.iter().map(|(name, levels)| {
        format!("{name}: {}", Vec::from_iter(levels.iter().map(|&level| brief(level, 4))).join(", "))
    });
    let cut =
        if policy.model().structure().limits.is_some() { ", or what a limit leaves of them" } else { "" };
    let note = format!("ranges were held to these levels{cut}; grid.action_resolution sets how many");
    (!held.is_empty()).then(|| ("Levels", Vec::from_iter(std::iter::once(note).chain(lines)).join("\n")))
}

pub(crate) fn region(model: &Model, outside: &[Outside]) -> Fact {
    let mut region = match outside {
        [] => "inside the region solved".to_owned(),
        _ => "OUTSIDE the region solved, where the grid is coarse: solve again with this `start`".to_owned(),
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
