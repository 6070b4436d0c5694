//! The simulated value beside the grid's claim, in words and as JSON.

use hedgefield::options::Projection;
use hedgefield::{Audit, Model, Options, Yardstick};
use hedgefield_report::words;
use serde_json::{Value, json};

use crate::fields::laws;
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

pub fn constant_fact(model: &Model, constant: &Yardstick) -> (&'static str, String) {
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

pub fn constant_json(model: &Model, constant: &Yardstick) -> Value {
    json!({
        "policy": laws(&model.states.names, &model.actions.names, &constant.policy),
        "value": constant.value,
        "standard_error": constant.standard_error,
        "advantage": constant.advantage,
        "advantage_error": constant.advantage_error,
        "exhaustive": constant.exhaustive,
    })
}

/// Lines to go under the grid's value.
pub fn facts(model: &Model, audit: &Audit) -> Vec<(&'static str, String)> {
    match audit {
        Audit::None => vec![],
        Audit::Failed(_) => vec![("Simulated", "not checked".into())],
        Audit::Done { simulation, agrees, .. } => {
            let value = estimate(simulation.value, simulation.standard_error);
            let verdict = if *agrees { "agrees" } else { "DISAGREES" };
            let fact = format!("{value} on the real population, which {verdict} with the grid");
            vec![("Simulated", fact), constant_fact(model, &simulation.constant)]
        }
    }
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

/// What is wrong with a claim and what to do, if anything.
pub fn warning(options: &Options, claim: f64, audit: &Audit) -> Option<String> {
    let problem = match audit {
        Audit::None | Audit::Done { agrees: true, beaten: false, .. } => return None,
        Audit::Failed(reason) => {
            return Some(format!("The grid's value is unchecked on the real population: {reason}."));
        }
        Audit::Done { simulation, agrees, beaten } => {
            let digits = (text::digits_to(claim, (claim - simulation.value).abs()) + 1).max(4);
            let [claim, real] = [claim, simulation.value].map(|value| text::rounded(value, digits));
            let gap = format!(
                "The grid and the simulation disagree: the grid claims {claim}, but its policy really gives {real}. "
            );
            let worse = "A constant policy does better than the planned one. ";
            [if *agrees { "" } else { &gap }, if *beaten { worse } else { "" }].concat()
        }
    };
    let mend = if options.ambiguity.multipliers.is_some() {
        "Remove ambiguity.multipliers, which make the claim too pessimistic."
    } else if options.grid.resolution.is_some() || options.grid.projection == Projection::Nearest {
        "Remove grid.resolution and grid.projection, so that the grid fits itself to the problem."
    } else {
        "Raise grid.max_points, or lower grid.agreement, for a finer grid."
    };
    Some(format!("{}\n{mend}", problem.trim_end()))
}

pub fn fields(model: &Model, audit: &Audit) -> Value {
    let mut fields = verdict(audit);
    if let Audit::Done { simulation, .. } = audit {
        fields["best_constant"] = constant_json(model, &simulation.constant);
    }
    fields
}

/// The [`fields`] that need no model.
pub fn verdict(audit: &Audit) -> Value {
    match audit {
        Audit::None => json!({}),
        Audit::Failed(reason) => {
            json!({ "simulated_value": null, "standard_error": null, "agrees": null, "unchecked": reason })
        }
        Audit::Done { simulation, agrees, .. } => json!({
            "simulated_value": simulation.value,
            "standard_error": simulation.standard_error,
            "agrees": agrees,
        }),
    }
}
