//! `hedgefield bound`: the paper's guarantees for a model.

use hedgefield::mdp::MdpModel;
use hedgefield::population::Criterion;
use hedgefield::theory::{Claim, Discounted, Discretisation, Iterations, Theory};
use serde_json::json;

use super::{shortest_path, solve};
use crate::answer::Form;
use crate::arguments::ModelArguments;
use crate::failure::Failure;
use crate::job::{AnyJob, Job};
use crate::mdp::{self, MdpJob};
use crate::text::{self, rounded};

const RESIDUAL: &str = "The Bellman residual: the plan against the exact one, with no assumptions";

pub fn run(arguments: &ModelArguments) -> Result<(), Failure> {
    answer(arguments.open()?, &arguments.form)
}

pub fn answer(job: AnyJob, form: &Form) -> Result<(), Failure> {
    match job {
        AnyJob::Population(job) => for_population(&job, form),
        AnyJob::Mdp(job) => for_mdp(&job, form),
    }
}

fn for_population(job: &Job, form: &Form) -> Result<(), Failure> {
    let guarantees = job.compute(hedgefield::bound)?;
    let (solution, states) = (&guarantees.solution, &job.model().states.names);
    let point = |point| {
        let shares = states.iter().zip(solution.policy.population(point)).filter(|(_, share)| *share > 0.0);
        format!(
            "({})",
            shares
                .map(|(name, share)| format!("{name} {}", rounded(share, 3)))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let theory = match &guarantees.theory {
        Theory::Discounted(theorems) => discounted(theorems),
        Theory::Average(found) => shortest_path::text(found, point, |choice| format!("policy {choice}")),
    };
    let text =
        format!("{}\n\n{theory}\n\n{RESIDUAL}\n{}", job.heading(), text::facts(solve::facts(job, solution)));
    form.print([job.subject(), solve::fields(job, solution), json!(guarantees.theory)], &text)?;
    Failure::unless_converged(solution.converged, solution.error_bound, solution.policy.ran_out_of_sweeps())
}

fn for_mdp(job: &MdpJob, form: &Form) -> Result<(), Failure> {
    let (model, solution) = (job.model(), job.compute(MdpModel::solve)?);
    let (mut theory, mut fields) =
        ("The papers' theorems need a population model, or `average = true`.".into(), json!({}));
    if model.criterion == Criterion::Average {
        let found = job.compute(MdpModel::shortest_path)?;
        theory = shortest_path::text(
            &found,
            |state| model.states.text(state),
            |action| model.actions.text(action),
        );
        fields = json!(found);
        let labels = |&(state, action): &(usize, u32)| {
            [mdp::label(&model.states, state), mdp::label(&model.actions, action as usize)]
        };
        fields["reference_state"] = mdp::label(&model.states, found.reference_state);
        fields["better_reference_state"] =
            json!(found.better_reference_state.map(|state| mdp::label(&model.states, state)));
        fields["witness"] = json!(found.witness.iter().map(labels).collect::<Vec<_>>());
    }
    let text = format!(
        "{}\n\n{theory}\n\n{RESIDUAL}\n{}",
        job.heading(),
        text::facts(super::mdp::solve::facts(job, &solution))
    );
    form.print([job.subject(), super::mdp::solve::fields(job, &solution), fields], &text)?;
    super::mdp::solve::unless_converged(job, &solution)
}

fn discounted(theorems: &Discounted) -> String {
    let rows = theorems.assumptions.iter().map(|each| {
        vec![each.statement.into(), if each.holds { "yes" } else { "NO" }.into(), each.finding.clone()]
    });
    let section = |claim, facts: Option<Vec<(&str, String)>>| {
        let failed =
            theorems.assumptions.iter().filter(|each| !each.holds && each.needed_by.contains(&claim));
        let needs: String = failed.map(|each| format!("\n    {}", each.statement)).collect();
        facts.map_or(format!("  It does not apply. It needs that{needs}"), text::facts)
    };
    format!(
        "{}\n\nTheorem 2.15: the grid against the real population\n{}\n\nTheorem 2.17: learning against the grid\n{}",
        text::table(["Assumption", "Holds", "Found"].map(String::from).into(), 3, rows),
        section(Claim::Discretisation, theorems.discretisation.as_ref().map(discretisation)),
        section(Claim::Iterations, theorems.iterations.as_ref().map(iterations)),
    )
}

fn discretisation(found: &Discretisation) -> Vec<(&'static str, String)> {
    let [c1, states, c2, actions, range] =
        [found.state_factor, found.state_radius, found.action_factor, found.action_radius, found.value_range]
            .map(|number| rounded(number, 4));
    let verdict = if found.vacuous { ", so the bound on Q is vacuous; refine the grid" } else { "" };
    vec![
        ("Error of Q", format!("at most {}", text::bound(found.bound))),
        ("C1 ε_S + C2 ε_A", format!("{c1} × {states} + {c2} × {actions}")),
        ("Error of the value", format!("at most {}", text::bound(found.value_bound))),
        ("Range of values", format!("{range}{verdict}")),
        standing(found.estimated),
    ]
}

fn iterations(found: &Iterations) -> Vec<(&'static str, String)> {
    let verdict = if found.vacuous { "; vacuous, as the values span less than that" } else { "" };
    let updates = match found.updates {
        ..1e15 => format!("{} are enough", text::bound(found.updates)),
        ..f64::INFINITY => format!("{} are enough, which is beyond any computer", text::bound(found.updates)),
        _ => "more than 1e308, so the count is vacuous".into(),
    };
    vec![
        (
            "Error of Q",
            format!("at most {}, with confidence {}{verdict}", rounded(found.error, 3), found.confidence),
        ),
        ("Updates", updates),
        ("In practice", "`hedgefield learn` measures the error of real runs".into()),
        standing(found.estimated),
    ]
}

fn standing(estimated: bool) -> (&'static str, String) {
    let words = match estimated {
        true => "an estimate that may be too small; give the constants under [bound] for a guarantee",
        false => "guaranteed, if the given constants are right",
    };
    ("Standing", words.into())
}
