//! The simulated value beside the grid's claim, and the best constant policy.

use hedgefield::population::Criterion;
use hedgefield::{Audit, Baseline, Model, Options, Policy, Verdict};
use hedgefield_report::verdict::complaint;
use hedgefield_report::words;
use schemars::JsonSchema;
use serde::Serialize;

use super::names::{ByName, Laws, laws};
use super::{Outcomes, decision};
use crate::Warning;
use crate::text::{self, Fact, estimate};

/// A verdict, or why there is none.
pub(crate) type Checked = Result<Verdict, String>;

/// How a plan does on the real population.
#[derive(Serialize, JsonSchema)]
pub struct Verification {
    /// Its value on the real population, against the adversary.
    pub simulated_value: Option<f64>,
    /// The standard error of `simulated_value`.
    pub standard_error: Option<f64>,
    /// Whether that agrees with the grid's value. Without a grid there is no other value, so it is true.
    pub agrees: Option<bool>,
    /// Why the check could not be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// Whether it holds.
    #[serde(flatten)]
    pub standing: Standing,
}

/// Whether some plans hold on the real population.
#[derive(Serialize, JsonSchema)]
pub struct Standing {
    /// Whether every plan passed its check on the real population; null if none was checked.
    pub holds: Option<bool>,
    /// What is wrong with the first that failed, and what to change.
    pub complaint: Option<String>,
}

/// The best policy that never changes.
#[derive(Serialize, JsonSchema)]
pub struct BestConstant {
    /// The share of each state that takes each action.
    pub policy: Laws,
    /// The value of each lever. Wherever this decision would break a limit, it is scaled back.
    pub levers: ByName<f64>,
    /// Its value.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// How much better the plan does on the same random numbers.
    pub advantage: f64,
    /// The standard error of `advantage`.
    pub advantage_error: f64,
    /// Whether every constant policy on the planner's levels was tried.
    pub exhaustive: bool,
    /// Whether its shares lie between the planner's levels.
    pub between_levels: bool,
    /// Whether even this one broke a limit or overdrew a stock on some path, so that it is no rival.
    pub infeasible: bool,
    /// Its outcomes.
    #[serde(flatten)]
    pub outcomes: Outcomes,
}

impl Verification {
    pub(crate) fn of(checked: &Checked) -> Self {
        let verdict = checked.as_ref().ok();
        Self {
            simulated_value: verdict.map(|verdict| verdict.value),
            standard_error: verdict.map(|verdict| verdict.standard_error),
            agrees: verdict.map(|verdict| verdict.agrees),
            unchecked: checked.clone().err(),
            standing: Standing::of(verdict.copied().as_slice()),
        }
    }
}

impl Standing {
    pub(crate) fn of(verdicts: &[Verdict]) -> Self {
        let complaint = verdicts.iter().find_map(complaint);
        Self { holds: (!verdicts.is_empty()).then_some(complaint.is_none()), complaint }
    }
}

impl BestConstant {
    pub(crate) fn of(model: &Model, constant: &Baseline) -> Self {
        let &Baseline {
            value, standard_error, advantage, advantage_error, exhaustive, between_levels, ..
        } = constant;
        let policy = laws(&model.states.names, &model.actions.names, &constant.policy);
        let levers =
            decision::levers(model, &constant.policy[model.states.count() * model.actions.count()..]);
        let (infeasible, outcomes) =
            (constant.is_infeasible, Outcomes::of(&model.glossary(), &constant.outcomes));
        Self {
            policy,
            levers,
            value,
            standard_error,
            advantage,
            advantage_error,
            exhaustive,
            between_levels,
            infeasible,
            outcomes,
        }
    }
}

/// The best constant policy that an audit found.
pub(crate) fn constant(audit: &Audit) -> Option<&Baseline> {
    if let Audit::Done { simulation, .. } = audit { Some(&simulation.constant) } else { None }
}

/// `who` is the policy that it is set against.
pub(crate) fn constant_fact(model: &Model, constant: &Baseline, who: &str) -> Fact {
    if constant.is_infeasible {
        return ("Best constant", words::RULED_OUT.join(": "));
    }
    let gap = estimate(constant.advantage.abs(), constant.advantage_error);
    let noise = 2.0 * constant.advantage_error + 1e-9 * constant.value.abs();
    let comparison = match constant.advantage {
        advantage if advantage > noise => format!("{who} is better by {gap}"),
        advantage if advantage < -noise => format!("{who} is worse by {gap}"),
        _ => format!("{who} does the same, as far as these paths tell"),
    };
    let policy =
        words::decision(&model.glossary(), &model.states.names, &model.actions.names, &constant.policy);
    let cut = if model.structure().limits.is_some() {
        "\nthat is scaled back wherever it would break a limit"
    } else {
        ""
    };
    let fact =
        format!("{}, with {policy}{cut}\n{comparison}", estimate(constant.value, constant.standard_error));
    (if constant.exhaustive { "Best constant" } else { "Best constant found" }, fact)
}

/// A verdict for people. `claimed` are the facts about the grid's value, which give way to the real one if that differs.
pub(crate) fn facts(model: &Model, checked: Option<&Checked>, mut claimed: Vec<Fact>) -> Vec<Fact> {
    let real = |verdict: &Verdict| estimate(verdict.value, verdict.standard_error);
    let simulated = match checked {
        None => "no: the model has no `start`, so all of this is about the grid alone".into(),
        Some(Err(reason)) => format!("not checked: {reason}"),
        Some(Ok(verdict)) if verdict.agrees => {
            format!("{} on {}, which agrees with the grid", real(verdict), ground(model))
        }
        Some(Ok(verdict)) => {
            claimed[0].0 = "Grid's claim";
            let (real, sense) = (real(verdict), model.sense.word());
            let fact = format!("{real}, the {sense} on {}, which DISAGREES with the grid", ground(model));
            return [vec![("Value", fact)], claimed].concat();
        }
    };
    [claimed, vec![("Simulated", simulated)]].concat()
}

/// What a value is called: with no radius there is no worst case.
pub(crate) fn value_kind(options: &Options) -> &'static str {
    if options.ambiguity.radius > 0.0 { "worst-case" } else { "expected" }
}

/// Whether a model's dynamics are only a fit to a simulator's calls.
pub(crate) fn is_fit(model: &Model) -> bool {
    model.dynamics.fitted_terms().is_some()
}

/// What a model's own paths stand for.
pub(crate) fn ground(model: &Model) -> &'static str {
    if is_fit(model) { "the fitted dynamics" } else { "the real population" }
}

/// A value that was measured on the real population, from `place`.
pub(crate) fn real_fact(policy: &Policy, verdict: &Verdict, place: &str) -> Fact {
    let (model, kind) = (policy.model(), value_kind(policy.options()));
    let rate = if model.criterion == Criterion::Average { " per step in the long run" } else { "" };
    let (value, sense) = match verdict.standard_error {
        0.0 => (text::value(verdict.value), model.sense.word()),
        error => (estimate(verdict.value, error), model.sense.word()),
    };
    let exact = if verdict.standard_error == 0.0 { "exact " } else { "" };
    ("Value", format!("{value}, the plan's {exact}{kind} {sense}{rate} on {}, from {place}", ground(model)))
}

/// What came of an audit, if there was one.
pub(crate) fn outcome(audit: &Audit, claim: f64) -> Option<Checked> {
    if let Audit::Failed(reason) = audit { Some(Err(reason.clone())) } else { audit.verdict(claim).map(Ok) }
}

pub(crate) fn unchecked(audit: &Audit) -> Option<Warning> {
    if let Audit::Failed(reason) = audit { Some(Warning::Unchecked(reason.clone())) } else { None }
}

/// A paragraph to open an answer with, if the verdict fails.
pub(crate) fn opening(verdict: Option<Verdict>) -> String {
    verdict.as_ref().and_then(complaint).map_or(String::new(), |complaint| format!("{complaint}\n\n"))
}

/// Table cells for the simulated value and the best constant policy's.
pub(crate) fn cells(audit: &Audit) -> Vec<String> {
    match audit {
        Audit::None => vec![],
        Audit::Failed(_) => vec!["not checked".into(); 2],
        Audit::Done { simulation, .. } => vec![
            text::plus_or_minus(simulation.value, simulation.standard_error),
            words::unless_infeasible(
                &simulation.constant,
                text::plus_or_minus(simulation.constant.value, simulation.constant.standard_error),
            ),
        ],
    }
}

/// The value to report: the real one where a grid that the user did not fix is wrong.
pub(crate) fn value(options: &Options, claim: f64, verdict: Option<Verdict>) -> f64 {
    let real = verdict.filter(|verdict| !verdict.agrees && options.grid.resolution.is_none());
    real.map_or(claim, |verdict| verdict.value)
}
