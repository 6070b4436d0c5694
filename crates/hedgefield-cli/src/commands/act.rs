//! `hedgefield act`: today's decision, from a saved policy.

use hedgefield::population::Criterion;
use hedgefield::{Decision, Model, Outside, Policy};
use hedgefield_report::words::mixture;
use serde_json::{Value, json};

use super::audit;
use crate::answer::Form;
use crate::arguments::PolicyArguments;
use crate::failure::Failure;
use crate::fields::{self, named, shock_values};
use crate::job::Job;
use crate::{population, saved, text};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    policy: PolicyArguments,
    /// The population, in shares (S=0.9,I=0.1) or head counts (S=900,I=100). States left out are 0.
    /// For an MDP, one state [default: the model's start]
    #[arg(long, allow_negative_numbers = true, value_name = "STATE=NUMBER,...")]
    at: Vec<String>,
    /// With a persistent shock, the value of the latest one; a vector as 1,0.5 [default: the model's `last`]
    #[arg(long, value_name = "VALUE", value_delimiter = ',', value_parser = listed, allow_hyphen_values = true)]
    last: Option<Vec<f64>>,
    /// Under a finite horizon, how many steps have already been taken
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    step: usize,
}

/// One entry of a list, which may keep the brackets that it has in a model file.
pub(super) fn listed(text: &str) -> Result<f64, std::num::ParseFloatError> {
    text.trim_matches([' ', '[', ']']).parse()
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some(policy) = arguments.policy.load_mdp()? {
        if arguments.last.is_some() {
            return Err(Failure::Usage("--last: an MDP has no shock; leave it out".into()));
        }
        return policy.act(&arguments.policy.form, &arguments.at, arguments.step);
    }
    let (job, policy) = arguments.policy.load()?;
    let shares = population(&arguments.at, policy.model())?;
    answer(&job, &policy, &arguments.policy.form, &shares, arguments.last.as_deref(), arguments.step)
}

pub fn answer(
    job: &Job,
    policy: &Policy,
    form: &Form,
    shares: &[f64],
    last: Option<&[f64]>,
    step: usize,
) -> Result<(), Failure> {
    let (model, status) = (policy.model(), policy.status());
    policy
        .check_step(step)
        .and_then(|()| policy.latest(last))
        .map_err(|error| Failure::Usage(format!("--{error}")))?;
    let decision = job.compute(|_, _, _| match policy.act(shares, last, step) {
        // The fault is in the shares given, not in the model.
        Err(hedgefield::Error::Invalid { key, problem, hint }) if key.starts_with("population") => {
            Ok(Err(Failure::Usage(format!("shares: {problem}\nhelp: {hint}"))))
        }
        other => other.map(Ok),
    })??;

    let (heading, horizon) = match model.criterion {
        Criterion::Horizon { steps, .. } => {
            (format!("{}, step {step} (0 to {})", job.heading(), steps - 1), Some(steps))
        }
        _ => (job.heading(), None),
    };
    let checked = job.compute(|_, _, observer| policy.check(decision.value, shares, last, step, observer))?;
    let here = checked.clone().ok();
    // A plan that failed at its own start is in doubt everywhere.
    let earlier = policy.verdict().filter(|earlier| !earlier.holds() && here.is_none_or(|here| here.holds()));
    let opening = match earlier {
        Some(_) => format!("This plan failed its check from the model's start. {}", audit::opening(earlier)),
        None => audit::opening(here),
    };
    let mut facts = audit::facts(model, Some(checked.clone()), facts(model, &decision, status.error_bound));
    // An even grid has no outside, and that is no comfort where it fails.
    facts.retain(|(label, _)| *label != "Population" || opening.is_empty() || !decision.outside.is_empty());
    let stand_in = policy.stand_in(shares);
    if policy.is_from_log() {
        facts.retain(|(label, _)| *label != "Population" || !decision.outside.is_empty());
        facts.push(super::history::reach(model, stand_in.as_deref()));
        for (_, fact) in
            facts.iter_mut().filter(|(label, _)| *label == "Runner-up" && decision.runner_up.is_none())
        {
            *fact = "none among the policies in the log".into();
        }
    }
    facts.extend(idle_step(model, step));
    facts.push(("Grid values", saved::origin(status)));
    let text = format!("{heading}\n\n{opening}{}\n\n{}", table(model, shares, &decision), text::facts(facts));
    let laws = |policy| fields::laws(&model.states.names, &model.actions.names, policy);
    let runner_up = decision.runner_up.as_ref().map(
        |second| json!({ "policy": laws(&second.policy), "value": second.value, "margin": second.margin }),
    );
    let fields = json!({
        "value_at": "population",
        "radius": policy.options().ambiguity.radius,
        "population": named(&model.states.names, shares),
        "step": horizon.map(|_| step),
        "policy": laws(&decision.policy),
        "worst_law": decision.worst_law,
        "shock_values": shock_values(model),
        "last": decision.last.map(|last| shock_values(model).swap_remove(last)),
        "runner_up": runner_up,
        "reached_by_log": policy.is_from_log().then_some(stand_in.is_none()),
        "stand_in": stand_in.map(|shares| named(&model.states.names, &shares)),
        "outside_region": !decision.outside.is_empty(),
        "outside": decision.outside.iter().map(|outside| outside_json(model, outside)).collect::<Vec<_>>(),
    });
    let verdicts = earlier.into_iter().chain(here);
    let objects = [
        job.subject(),
        fields,
        audit::values(policy.options(), decision.value, here),
        audit::verdict_fields(Some(checked)),
        audit::standing(verdicts.clone()),
        saved::origin_fields(status),
    ];
    form.print(objects, &text)?;
    Failure::unless_converged(status.converged, status.error_bound, policy.ran_out_of_sweeps())?;
    Failure::unless_sound(verdicts)
}

fn population(at: &[String], model: &Model) -> Result<Vec<f64>, Failure> {
    let states = &model.states.names;
    let shares = match (at, &model.start) {
        ([], Some(start)) => Ok(start.clone()),
        ([], None) => Err(format!(
            "the model has no `start`, so a population is needed\nhelp: give shares or head counts of {}",
            states.join(", ")
        )),
        _ => population::parse(&at.join(","), states),
    };
    shares.map_err(|complaint| Failure::Usage(format!("--at: {complaint}")))
}

/// One row for each state that holds someone.
fn table(model: &Model, shares: &[f64], decision: &Decision) -> String {
    let law = |policy: &[f64], state: usize| {
        let actions = &model.actions.names;
        mixture(actions, &policy[state * actions.len()..][..actions.len()])
    };
    let mut header = ["State", "Share", "Policy"].map(String::from).to_vec();
    header.extend(decision.runner_up.iter().map(|_| "Runner-up".into()));
    let rows = (0..shares.len()).filter(|&state| shares[state] > 0.0).map(|state| {
        let name = model.states.names[state].clone();
        let mut row = vec![name, text::rounded(shares[state], 4), law(&decision.policy, state)];
        row.extend(decision.runner_up.iter().map(|second| law(&second.policy, state)));
        row
    });
    text::table(header, 4, rows)
}

fn facts(model: &Model, decision: &Decision, error_bound: f64) -> Vec<(&'static str, String)> {
    let average = model.criterion == Criterion::Average;
    let how = if average {
        " per step in the long run, on the grid"
    } else {
        ": one real step, then the grid's values"
    };
    let value = format!(
        "{}, the worst-case expected {}{how}",
        text::value_within(decision.value, error_bound),
        model.sense.word()
    );
    let second = match &decision.runner_up {
        Some(second) if average => format!(
            "worse by {} in all: a one-off loss from taking it for this step, not a loss per step",
            text::rounded(second.margin, 3)
        ),
        Some(second) => {
            format!(
                "{}, worse by {}",
                text::value_within(second.value, error_bound),
                text::rounded(second.margin, 3)
            )
        }
        None => "none: every policy does the same here".into(),
    };
    let mut facts = vec![("Value", value), ("Runner-up", second)];
    facts.extend(decision.last.map(|last| ("Latest shock", model.shock.label(last))));
    if model.shock.count() > 1 {
        let chances =
            shock_values(model).into_iter().zip(&decision.worst_law).filter(|(_, chance)| **chance > 0.0);
        let chances =
            chances.map(|(shock, &chance)| format!("{}% on {shock}", text::rounded(100.0 * chance, 3)));
        facts.push(("Worst law", chances.collect::<Vec<_>>().join(", ")));
    }
    facts.push(region(model, &decision.outside));
    facts
}

/// A note on a `--step` that has no effect.
pub(super) fn idle_step(model: &Model, step: usize) -> Option<(&'static str, String)> {
    let note = "--step changes nothing: the model has no horizon, so every step has the same policy";
    (step > 0 && model.criterion.horizon().is_none()).then(|| ("Step", note.into()))
}

pub(super) fn region(model: &Model, outside: &[Outside]) -> (&'static str, String) {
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

fn names<'a>(model: &'a Model, states: &[usize]) -> Vec<&'a str> {
    states.iter().map(|&state| model.states.names[state].as_str()).collect()
}

fn outside_json(model: &Model, Outside { axis, fraction }: &Outside) -> Value {
    let [part, rest] = [&axis.part, &axis.rest].map(|states| names(model, states));
    json!({ "part": part, "rest": rest, "fraction": fraction, "visited": axis.visited })
}
