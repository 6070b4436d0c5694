//! `hedgefield learn` and `run` on a discounted or finite-horizon MDP.

use std::path::Path;

use hedgefield::mdp::MdpModel;
use hedgefield::study::Study;
use hedgefield_report::Summary;
use serde_json::json;

use super::solve;
use crate::answer::{Closing, Form};
use crate::commands::{learn, run};
use crate::failure::Failure;
use crate::mdp::MdpJob;
use crate::text;

pub fn learn(job: &MdpJob, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    let learning = job.compute(MdpModel::learn)?;
    out.iter().try_for_each(|path| job.save(&learning.policy, path))?;
    form.offer(|| job.policy(&learning.policy));
    let (learned, fields) = learn::report(&learning.runs, learning.effort, "the exact Q", out);
    let exact = text::facts(solve::facts(job, &learning.exact));
    let text = format!("{}\n\nExact\n{exact}\n\nLearned from sampled transitions\n{learned}", job.heading());
    form.print([job.subject(), solve::fields(job, &learning.exact), fields], &text)?;
    solve::unless_converged(job, &learning.exact)
}

pub fn study(job: &MdpJob, study: &Study, closing: &Closing) -> Result<(), Failure> {
    let part = &study.radii[0];
    let mut facts = vec![
        ("Value", format!("{}, the {}", text::value_within(part.value, part.error_bound), job.meaning())),
        ("Error bound", text::bound(part.error_bound)),
    ];
    let followed = Summary::of(part.runs.iter().map(|run| run.profile[0]));
    facts.extend(followed.map(|values| ("Learned policies earn", text::mean(&values))));
    facts.extend(run::median_error(part).map(|error| {
        (
            "Learning error",
            format!("{}, the median run's largest distance to the exact Q", text::rounded(error, 3)),
        )
    }));
    let shortfall = part.effort.and_then(learn::shortfall).unwrap_or_default();
    let text = format!("{}\n{}{shortfall}", job.heading(), text::facts(facts));
    let fields = json!({
        "value": part.value,
        "error_bound": part.error_bound,
        "converged": part.converged,
        "drifts": study.drifts,
        "radii": [run::radius_json(part)],
    });
    closing.print([job.subject(), fields], &text)?;
    Failure::unless_converged(part.converged, part.error_bound, part.ran_out_of_sweeps)
}
