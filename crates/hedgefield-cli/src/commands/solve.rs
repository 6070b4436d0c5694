//! `hedgefield solve`: plans exactly.

use std::path::{Path, PathBuf};

use hedgefield::{Audit, Model, Policy, Solution};
use hedgefield_report::words::mixture;
use hedgefield_report::write_policy_table;
use serde_json::{Map, Value, json};

use super::{audit, mdp};
use crate::answer::Form;
use crate::arguments::ModelArguments;
use crate::failure::Failure;
use crate::fields::{named, shock_values};
use crate::job::{AnyJob, Job};
use crate::text;

/// On a grid of up to this many points, the answer shows the policy itself.
const SMALL_GRID: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Save the policy with its model, for `act`, `simulate` and NumPy
    #[arg(long, value_name = "POLICY.npz")]
    out: Option<PathBuf>,
    /// Write the policy as CSV: each grid point's shares, value and action shares
    #[arg(long, value_name = "FILE.csv")]
    table: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let job = arguments.model.open()?;
    arguments.model.probe(&[("--out", &arguments.out), ("--table", &arguments.table)])?;
    answer(job, &arguments.model.form, arguments.out.as_deref(), arguments.table.as_deref())
}

pub fn answer(job: AnyJob, form: &Form, out: Option<&Path>, table: Option<&Path>) -> Result<(), Failure> {
    let job = match job {
        AnyJob::Population(job) => job,
        AnyJob::Mdp(job) => return mdp::solve::run(&job, form, out, table),
    };
    let solution = job.compute(hedgefield::solve)?;
    let (model, policy) = (job.model(), &solution.policy);

    let (claim, verdict) = (solution.value, policy.verdict());
    let mut facts = audit::facts(model, audit::outcome(&solution.audit, claim), facts(&job, &solution));
    if let Audit::Done { simulation, .. } = &solution.audit {
        facts.push(audit::constant_fact(model, &simulation.constant));
    }
    let mut text = format!("{}\n{}{}", job.heading(), audit::opening(verdict), text::facts(facts));
    let mut objects = vec![
        job.subject(),
        fields(&job, &solution),
        audit::values(job.options(), claim, verdict),
        audit::fields(model, &solution.audit, claim),
    ];
    if policy.entries() <= SMALL_GRID {
        if let Some(steps) = model.criterion.horizon() {
            text += &format!(
                "\n\nThe policy at step 0, the first of {steps}; --table FILE.csv lists every step."
            );
            objects.push(json!({ "step": 0 }));
        }
        text += &format!("\n\n{}", policy_text(model, policy, solution.error_bound));
        let points: Vec<_> = (0..policy.entries()).map(|point| point_json(model, policy, point)).collect();
        objects.push(json!({ "points": points }));
    }
    form.offer(|| job.policy(policy));
    out.iter().try_for_each(|path| job.save(policy, path))?;
    table.iter().try_for_each(|path| write_policy_table(path, model, policy))?;
    let files: Vec<_> = out.iter().chain(&table).map(|path| path.to_string_lossy()).collect();
    if !files.is_empty() {
        text += &format!("\n\nWrote {}", files.join(" and "));
        objects.push(json!({ "files": files }));
    } else if policy.entries() > SMALL_GRID && !form.is_captured() {
        text += "\n\nAdd --out POLICY.npz to save the policy, or --table FILE.csv to list it at every point.";
    }
    form.print(objects, &text)?;
    Failure::unless_converged(solution.converged, solution.error_bound, policy.ran_out_of_sweeps())?;
    Failure::unless_sound(verdict)
}

/// An exact solution for people.
pub(super) fn facts(job: &Job, solution: &Solution) -> Vec<(&'static str, String)> {
    let status = if solution.converged { "" } else { " (not converged)" };
    vec![
        (
            "Value",
            format!(
                "{}, the worst-case expected {}",
                text::value_within(solution.value, solution.error_bound),
                job.meaning()
            ),
        ),
        ("Error bound", format!("{}{status}", text::bound(solution.error_bound))),
        ("Grid points", text::count(solution.grid_points as f64)),
    ]
}

/// An exact solution as JSON fields.
pub(super) fn fields(job: &Job, solution: &Solution) -> Value {
    json!({
        "radius": job.options().ambiguity.radius,
        "value": solution.value,
        "error_bound": solution.error_bound,
        "converged": solution.converged,
        "grid_points": solution.grid_points,
        "sweeps": solution.sweeps,
        "horizon": job.model().criterion.horizon(),
    })
}

/// The states that hold someone at a point: each one's name, share and action shares.
fn occupied<'a>(model: &'a Model, policy: &Policy, point: usize) -> Vec<(&'a String, f64, Vec<f64>)> {
    let choice = policy.choice(point);
    let states =
        model.states.names.iter().zip(policy.population(point)).zip(choice.chunks(model.actions.count()));
    states
        .filter(|((_, share), _)| *share > 0.0)
        .map(|((name, share), law)| (name, share, law.to_vec()))
        .collect()
}

fn point_json(model: &Model, policy: &Policy, point: usize) -> Value {
    let laws = occupied(model, policy, point).into_iter();
    let mut fields = json!({
        "population": named(&model.states.names, &policy.population(point)),
        "value": policy.value(point),
        "policy": laws.map(|(state, _, law)| (state.clone(), named(&model.actions.names, &law))).collect::<Map<_, _>>(),
    });
    if let Some(last) = policy.last(point) {
        fields["last"] = shock_values(model).swap_remove(last);
    }
    fields
}

fn policy_text(model: &Model, policy: &Policy, error_bound: f64) -> String {
    let mut points: Vec<_> = (0..policy.entries()).map(|point| (policy.population(point), point)).collect();
    // Populations in the earlier states come first, as the states are listed.
    points.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal));
    let rows = points.iter().map(|(population, point)| {
        let states = occupied(model, policy, *point);
        let laws = states.iter().map(|(state, _, law)| match states.len() {
            1 => mixture(&model.actions.names, law),
            _ => format!("{state}: {}", mixture(&model.actions.names, law)),
        });
        let laws = laws.collect::<Vec<_>>().join("; ");
        let after = policy.last(*point).map(|last| format!(", after shock {}", model.shock.label(last)));
        vec![
            mixture(&model.states.names, population) + &after.unwrap_or_default(),
            laws,
            text::value_within(policy.value(*point), error_bound),
        ]
    });
    text::table(["Population", "Policy", "Value"].map(String::from).into(), 2, rows)
}
