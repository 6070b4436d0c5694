//! `hedgefield check` on an MDP.

use indicatif::DecimalBytes;
use serde_json::json;

use crate::answer::Form;
use crate::failure::Failure;
use crate::mdp::{MdpJob, labels};
use crate::text;

pub fn run(job: &MdpJob, form: &Form) -> Result<(), Failure> {
    let (model, mdp) = (job.model(), &job.model().mdp);
    let bytes = mdp.solve_bytes(model.criterion) as u64;
    let facts = text::facts([
        ("States", text::count(mdp.states() as f64)),
        ("Actions", text::count(model.actions.count() as f64)),
        ("Pairs allowed", text::count(mdp.pairs() as f64)),
        ("Transitions", text::count(mdp.transition_count() as f64)),
        ("Memory to solve", format!("about {}", DecimalBytes(bytes))),
    ]);
    let fields = json!({
        "states": labels(&model.states),
        "actions": labels(&model.actions),
        "pairs": mdp.pairs(),
        "transitions": mdp.transition_count(),
        "solve_bytes": bytes,
        "options": { "solve": job.options().solve, "learn": job.options().learn },
    });
    form.print([job.subject(), fields], &format!("{}: the MDP is valid\n{facts}", job.heading()))
}
