//! `hedgefield solve` on an MDP.

use std::path::Path;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield_report::write_mdp_policy_table;
use serde_json::{Value, json};

use crate::answer::Form;
use crate::failure::Failure;
use crate::mdp::{MdpJob, label, labels};
use crate::text;

/// With up to this many states, the text shows the policy itself.
const FEW_STATES: usize = 50;

pub fn run(job: &MdpJob, form: &Form, out: Option<&Path>, table: Option<&Path>) -> Result<(), Failure> {
    let (model, solution) = (job.model(), job.compute(MdpModel::solve)?);
    let mut text = format!("{}\n{}", job.heading(), text::facts(facts(job, &solution)));
    if model.mdp.states() <= FEW_STATES {
        if let Some(steps) = model.criterion.horizon() {
            text += &format!(
                "\n\nThe policy at step 0, the first of {steps}; --table FILE.csv lists every step."
            );
        }
        text += &format!("\n\n{}", policy_text(model, &solution));
    }
    out.iter().try_for_each(|path| job.save(&solution, path))?;
    table.iter().try_for_each(|path| write_mdp_policy_table(path, model, &solution))?;
    let files: Vec<_> = out.iter().chain(&table).map(|path| path.to_string_lossy()).collect();
    if !files.is_empty() {
        text += &format!("\n\nWrote {}", files.join(" and "));
    } else if model.mdp.states() > FEW_STATES && !form.is_captured() {
        text += "\n\nAdd --out POLICY.npz to save the policy, or --table FILE.csv to list it in every state.";
    }
    // The lists are long, so they are made only if they will be printed.
    let lists = std::iter::once_with(|| lists(model, &solution)).take(usize::from(!form.is_captured()));
    form.offer(|| job.policy(&solution));
    let objects = [job.subject(), fields(job, &solution), json!({ "files": files })];
    form.print(objects.into_iter().chain(lists), &text)?;
    unless_converged(job, &solution)
}

/// Fails unless the planner converged.
pub fn unless_converged(job: &MdpJob, solution: &MdpSolution) -> Result<(), Failure> {
    let ran_out = solution.sweeps >= job.options().solve.max_sweeps;
    Failure::unless_converged(solution.converged, solution.error_bound, ran_out)
}

/// An exact solution for people.
pub fn facts(job: &MdpJob, solution: &MdpSolution) -> Vec<(&'static str, String)> {
    let value = text::value_within(job.model().headline(&solution.values), solution.error_bound);
    let status = if solution.converged { "" } else { " (not converged)" };
    vec![
        ("Value", format!("{value}, the {}", job.meaning())),
        ("Error bound", format!("{}{status}", text::bound(solution.error_bound))),
        ("States", text::count(solution.values.len() as f64)),
    ]
}

/// An exact solution as JSON fields, without the lists by state.
pub fn fields(job: &MdpJob, solution: &MdpSolution) -> Value {
    json!({
        "value": job.model().headline(&solution.values),
        "error_bound": solution.error_bound,
        "converged": solution.converged,
        "grid_points": solution.values.len(),
        "sweeps": solution.sweeps,
    })
}

fn lists(model: &MdpModel, solution: &MdpSolution) -> Value {
    let policy =
        solution.actions[..model.mdp.states()].iter().map(|&action| label(&model.actions, action as usize));
    let mut lists = Value::from_iter([
        ("states", labels(&model.states)),
        ("values", solution.values[..].into()),
        ("policy", policy.collect()),
    ]);
    if !solution.relative_values.is_empty() {
        lists["relative_values"] = solution.relative_values[..].into();
    }
    lists
}

fn policy_text(model: &MdpModel, solution: &MdpSolution) -> String {
    let worth: &[&str] =
        if solution.relative_values.is_empty() { &["Value"] } else { &["Gain", "Relative value"] };
    let rows = (0..model.mdp.states()).map(|state| {
        let numbers =
            [&solution.values, &solution.relative_values].into_iter().filter_map(|list| list.get(state));
        let words = [model.states.text(state), model.actions.text(solution.actions[state] as usize)];
        words
            .into_iter()
            .chain(numbers.map(|&value| text::value_within(value, solution.error_bound)))
            .collect()
    });
    text::table(["State", "Action"].iter().chain(worth).map(|&name| name.into()).collect(), 2, rows)
}
