//! How far the numbers can be trusted, and what each check is about.

use hedgefield::Audit;
use hedgefield::study::{Briefing, Measured, RadiusStudy, Sweep};
use serde::Serialize;

use crate::Summary;
use crate::words::{RULED_OUT, bound, brief, measured};

#[derive(Serialize)]
pub(super) struct Check {
    title: &'static str,
    /// `None` for a figure that has no pass mark.
    passed: Option<bool>,
    text: String,
}

/// The simulated value, if there is one.
pub(super) fn simulated(audit: &Audit) -> Option<String> {
    let Audit::Done { simulation, .. } = audit else { return None };
    Some(measured(Measured { value: simulation.value, standard_error: simulation.standard_error }))
}

pub(super) fn all(sweep: &Sweep) -> Vec<Check> {
    let parts: Vec<&RadiusStudy> = sweep.settings.iter().flat_map(|(_, study)| &study.radii).collect();
    let briefing = sweep.settings[0].1.briefing();
    let largest = parts
        .iter()
        .map(|part| part.error_bound)
        .chain(briefing.map(|own| own.error_bound))
        .fold(0.0, f64::max);
    let converged = parts.iter().all(|part| part.converged);
    let short = if converged { "" } else { "The planner stopped short of its tolerance. " };
    let about = match briefing {
        Some(briefing) => format!(
            "the exact answer on its grid of {} populations. This says nothing about populations between them",
            briefing.grid_points
        ),
        None => "the exact answer for the states that were solved".into(),
    };
    let text = format!("{short}Every value that it claims is within {} of {about}.", bound(largest));
    let mut checks = vec![Check { title: "The planner's arithmetic", passed: Some(converged), text }];
    if parts.iter().any(|part| part.is_network) {
        let is_robust = parts.iter().any(|part| part.radius > 0.0);
        let text = format!(
            "The plan was trained on simulated futures. Its values are measured on new ones, and come with their standard \
             errors.{} A better plan may exist.",
            if is_robust { " Its worst case was sought afresh once the training was over." } else { "" }
        );
        checks = vec![Check { title: "The planner", passed: None, text }];
    }
    checks.extend(briefing.into_iter().flat_map(followed));

    let agree = parts.iter().filter_map(|part| Some(part.audit.verdict(part.value)?.holds()));
    let (count, doubtful) = (agree.clone().count(), agree.filter(|agrees| !agrees).count());
    if count > usize::from(briefing.is_some()) {
        let text = format!(
            "The plan holds in a simulation of the real population in {} of the {count} rows below.",
            count - doubtful
        );
        checks.push(Check { title: "Every plan in the study", passed: Some(doubtful == 0), text });
    }
    if let Some(errors) =
        Summary::of(parts.iter().flat_map(|part| &part.runs).filter_map(|run| run.errors.last().copied()))
    {
        let [median, worst] = [0.5, 1.0].map(|level| brief(errors.quantile(level), 2));
        let text = format!(
            "The runs end {median} from the exact answer at the median, and {worst} at worst. No other number here rests on learning."
        );
        checks.push(Check { title: "Learning", passed: None, text });
    }
    checks
}

/// What came of following the briefed plan on the real population.
fn followed(briefing: &Briefing) -> Vec<Check> {
    let title = "The grid against the real population";
    let (agrees, beaten, ruled_out) = match &briefing.audit {
        Audit::None => return Vec::new(),
        Audit::Failed(reason) => {
            return vec![Check { title, passed: Some(false), text: format!("This is unchecked: {reason}.") }];
        }
        Audit::Done { agrees, beaten, simulation, .. } => {
            (*agrees, *beaten, simulation.constant.is_infeasible)
        }
    };
    let (claim, real) = (brief(briefing.value, 5), simulated(&briefing.audit).unwrap_or_default());
    let verdict = if agrees {
        "They agree: any gap beyond sampling error is under 3% of the size of the value."
    } else if briefing.start.is_none() {
        "They disagree, so these values are the grid's alone. To decide, give the model a start and no resolution."
    } else {
        "They disagree, so the grid is too coarse to trust."
    };
    let kind = if briefing.worst_law.is_some() { "a worst case" } else { "a value" };
    let text = format!(
        "The grid claims {kind} of {claim}. Following the plan with no rounding gives {real}. {verdict}"
    );
    let mut checks =
        Vec::from_iter((briefing.grid_points > 0).then_some(Check { title, passed: Some(agrees), text }));
    let (passed, text) = match (beaten, ruled_out) {
        (true, _) => (
            Some(false),
            "A decision that never changes does clearly better, which a sound plan would not allow.".into(),
        ),
        (_, true) => (
            None,
            format!(
                "The plan was not checked against a decision that never changes, since {}.",
                RULED_OUT[1]
            ),
        ),
        _ => (Some(true), "No decision that never changes was found to do clearly better.".into()),
    };
    checks.push(Check { title: "The plan against fixed decisions", passed, text });
    if briefing.outlooks.iter().any(|outlook| outlook.simulation.skewed) {
        let text = "A few rare futures carry the simulated value, so it may be off by many standard errors. Simulate the plan with more paths.";
        checks.push(Check { title: "Rare paths", passed: Some(false), text: text.into() });
    }
    checks
}
