//! `hedgefield check`: validates a model and prints its sizes.

use hedgefield_model::Setting;
use indicatif::DecimalBytes;
use serde_json::{Value, json};

use super::mdp;
use crate::answer::{Form, warn};
use crate::arguments::ModelArguments;
use crate::failure::Failure;
use crate::job::AnyJob;
use crate::{campaign, text};

pub fn run(arguments: &ModelArguments) -> Result<(), Failure> {
    let (settings, workers) = arguments.settings(&[], &[])?;
    if !settings.sweep.keys().is_empty() {
        workers.run(|observer| campaign::check(&settings, observer))?;
    }
    let model = settings.unswept()?;
    if let Setting::Population(loaded) = &model {
        loaded.warnings.iter().for_each(warn);
    }
    answer(AnyJob::new(model, workers), &arguments.form)
}

pub fn answer(job: AnyJob, form: &Form) -> Result<(), Failure> {
    let job = match job {
        AnyJob::Population(job) => job,
        AnyJob::Mdp(job) => return mdp::check::run(&job, form),
    };
    let (model, size) = (job.model(), job.size()?);
    let memory = |bytes: f64| format!("about {}", DecimalBytes(bytes as u64));
    let facts = text::facts([
        ("States", model.states.names.join(", ")),
        ("Actions", model.actions.names.join(", ")),
        ("Shock values", size.shocks.to_string()),
        ("Grid", size.grid.clone()),
        ("Grid points", text::count(size.grid_points as f64)),
        ("Policies", text::count(size.policies)),
        ("Pairs that differ", text::count(size.pairs)),
        ("Memory to solve", memory(size.solve_bytes)),
        ("Memory to learn", memory(size.learn_bytes)),
    ]);
    let fields = json!({
        "states": model.states.names,
        "actions": model.actions.names,
        "shocks": size.shocks,
        "grid": size.grid,
        "grid_points": size.grid_points,
        "policies": whole(size.policies),
        "pairs": whole(size.pairs),
        "solve_bytes": whole(size.solve_bytes),
        "learn_bytes": whole(size.learn_bytes),
        "options": job.options(),
    });
    form.print([job.subject(), fields], &format!("{}: the model is valid\n{facts}", model.name))
}

/// A count as a JSON integer, where it fits one.
fn whole(count: f64) -> Value {
    if count < u64::MAX as f64 { json!(count as u64) } else { json!(count) }
}
