//! The simulated value beside the grid's claim, in words and as JSON.

use hedgefield::study::{RadiusStudy, Study};
use hedgefield::{Audit, Baseline, Model, Options, Verdict};
use hedgefield_report::verdict::complaint;
use hedgefield_report::words;
use serde_json::{Value, json};

use crate::fields::{joined, laws};
use crate::text;

/// A line to go under a table of [`cells`].
pub const MEANING: &str =
    "\nSimulated values are the real population's against the adversary, ± one standard error.";

/// A simulated value, to the digits that its standard error supports.
pub fn estimate(value: f64, error: f64) -> String {
    let digits = text::digits_to(value, error) + 1;
    // Such an error is only rounding.
    if error == 0.0 || digits > 14 || (digits > 9 && error < 1e-9) {
        return text::value_within(value, error);
    }
    let value = text::rounded(value, digits.max(2));
    format!("{value} (standard error {})", text::rounded(error, 2))
}

pub fn constant_fact(model: &Model, constant: &Baseline) -> (&'static str, String) {
    let lead = estimate(constant.advantage.abs(), constant.advantage_error);
    let noise = 2.0 * constant.advantage_error + 1e-9 * constant.value.abs();
    let comparison = match constant.advantage {
        advantage if advantage > noise => format!("the planned policy is better by {lead}"),
        advantage if advantage < -noise => format!("the planned policy is worse by {lead}"),
        _ => "the planned policy does the same, as far as these paths tell".into(),
    };
    let label = if constant.exhaustive { "Best constant" } else { "Best constant found" };
    (
        label,
        format!(
            "{}, with {}\n{comparison}",
            estimate(constant.value, constant.standard_error),
            words::policy(&model.states.names, &model.actions.names, &constant.policy)
        ),
    )
}

pub fn constant_json(model: &Model, constant: &Baseline) -> Value {
    json!({
        "policy": laws(&model.states.names, &model.actions.names, &constant.policy),
        "value": constant.value,
        "standard_error": constant.standard_error,
        "advantage": constant.advantage,
        "advantage_error": constant.advantage_error,
        "exhaustive": constant.exhaustive,
        "between_levels": constant.between_levels,
    })
}

/// A verdict for people. `claimed` are the facts about the grid's value, which give way to the real one if that differs.
pub fn facts(
    model: &Model,
    verdict: Option<Result<Verdict, String>>,
    mut claimed: Vec<(&'static str, String)>,
) -> Vec<(&'static str, String)> {
    let real = |verdict: &Verdict| estimate(verdict.value, verdict.standard_error);
    let simulated = match verdict {
        None => "no: the model has no `start`, so all of this is about the grid alone".into(),
        Some(Err(reason)) => format!("not checked: {reason}"),
        Some(Ok(verdict)) if verdict.agrees => {
            format!("{} on the real population, which agrees with the grid", real(&verdict))
        }
        Some(Ok(verdict)) => {
            claimed[0].0 = "Grid's claim";
            let sense = model.sense.word();
            let fact = format!(
                "{}, the {sense} on the real population, which DISAGREES with the grid",
                real(&verdict)
            );
            return [vec![("Value", fact)], claimed].concat();
        }
    };
    [claimed, vec![("Simulated", simulated)]].concat()
}

/// What came of an audit, if there was one.
pub fn outcome(audit: &Audit, claim: f64) -> Option<Result<Verdict, String>> {
    if let Audit::Failed(reason) = audit { Some(Err(reason.clone())) } else { audit.verdict(claim).map(Ok) }
}

/// A paragraph to open an answer with, if the verdict fails.
pub fn opening(verdict: Option<Verdict>) -> String {
    verdict.as_ref().and_then(complaint).map_or(String::new(), |complaint| format!("{complaint}\n\n"))
}

/// The verdict on each plan of a study that has a start, with its radius. The briefed plan may be none of the others.
pub fn verdicts(study: &Study) -> Vec<(f64, Verdict)> {
    let own = |part: &RadiusStudy| Some((part.radius, part.audit.verdict(part.value)?));
    let mut verdicts = Vec::from_iter(study.radii.iter().filter_map(own));
    let briefed = study.briefing().filter(|briefing| briefing.start.is_some());
    let briefed = briefed.filter(|briefing| verdicts.iter().all(|(radius, _)| *radius != briefing.radius));
    verdicts.extend(briefed.and_then(|own| Some((own.radius, own.audit.verdict(own.value)?))));
    verdicts
}

/// The JSON fields `holds` and `complaint`, which is the first of the failures'.
pub fn standing(verdicts: impl IntoIterator<Item = Verdict>) -> Value {
    let verdicts = Vec::from_iter(verdicts);
    let complaint = verdicts.iter().find_map(complaint);
    json!({ "holds": (!verdicts.is_empty()).then_some(complaint.is_none()), "complaint": complaint })
}

/// Table cells for the simulated value and the best constant policy's.
pub fn cells(audit: &Audit) -> Vec<String> {
    let short = |value, error| estimate(value, error).replace("(standard error ", "± ").replace(')', "");
    match audit {
        Audit::None => vec![],
        Audit::Failed(_) => vec!["not checked".into(); 2],
        Audit::Done { simulation, .. } => vec![
            short(simulation.value, simulation.standard_error),
            short(simulation.constant.value, simulation.constant.standard_error),
        ],
    }
}

pub fn fields(model: &Model, audit: &Audit, claim: f64) -> Value {
    let mut fields = verdict_fields(outcome(audit, claim));
    if let Audit::Done { simulation, .. } = audit {
        fields["best_constant"] = constant_json(model, &simulation.constant);
    }
    fields
}

/// The [`fields`] that need no model.
pub fn verdict_fields(outcome: Option<Result<Verdict, String>>) -> Value {
    match outcome {
        None => json!({}),
        Some(Err(reason)) => {
            json!({ "simulated_value": null, "standard_error": null, "agrees": null, "holds": null, "unchecked": reason })
        }
        Some(Ok(verdict)) => {
            let Verdict { value, standard_error, agrees, .. } = verdict;
            let fields =
                json!({ "simulated_value": value, "standard_error": standard_error, "agrees": agrees });
            joined([fields, standing([verdict])])
        }
    }
}

/// The fields `value` and `grid_value`. The first is the real one where a grid that the user did not fix is wrong.
pub fn values(options: &Options, claim: f64, verdict: Option<Verdict>) -> Value {
    let real = verdict.filter(|verdict| !verdict.agrees && options.grid.resolution.is_none());
    json!({ "value": real.map_or(claim, |verdict| verdict.value), "grid_value": claim })
}
