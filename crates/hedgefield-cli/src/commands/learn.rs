//! `hedgefield learn`: robust Q-learning, measured against the exact answer.

use std::path::{Path, PathBuf};

use hedgefield::{Effort, LearnedRun};
use hedgefield_report::Summary;
use serde_json::{Value, json};

use super::{mdp, solve};
use crate::answer::Form;
use crate::arguments::ModelArguments;
use crate::failure::Failure;
use crate::fields::{files, joined};
use crate::job::{AnyJob, Job};
use crate::text;

/// With more runs than this, the text gives only their summary.
pub const MAX_ROWS: usize = 40;

/// A learned value that beats the exact one by this share of it gets a note.
const HOPEFUL: f64 = 0.03;

const TOO_HOPEFUL: &str = "\n\nThe learned value is better than the exact one. Q-learning takes the best of many noisy estimates,\n\
    which flatters it until the noise fades. Raise learn.updates, or lower grid.action_resolution.";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Save the first run's learned policy with its model, for `act`, `simulate` and NumPy
    #[arg(long, value_name = "POLICY.npz")]
    out: Option<PathBuf>,
}

pub fn run(Arguments { model: arguments, out }: &Arguments) -> Result<(), Failure> {
    let job = arguments.open()?;
    arguments.probe(&[("--out", out)])?;
    answer(job, &arguments.form, out.as_deref())
}

pub fn answer(mut job: AnyJob, form: &Form, out: Option<&Path>) -> Result<(), Failure> {
    if let AnyJob::Population(job) = &mut job {
        let Job { loaded, workers } = &mut **job;
        workers.run(|_| loaded.read_log())?;
        if let Some(file) = &job.loaded.log {
            return super::history::learn(job, file, form, out);
        }
    }
    if job.is_average() {
        return super::average::learn(&job, form, out);
    }
    let job = match job {
        AnyJob::Population(job) => job,
        AnyJob::Mdp(job) => return mdp::learn::learn(&job, form, out),
    };
    let learning = job.compute(hedgefield::learn)?;
    out.iter().try_for_each(|path| job.save(&learning.policy, path))?;
    let (learned, fields) = report(&learning.runs, learning.effort, "the grid's exact Q", out);
    form.offer(|| job.policy(&learning.policy));
    let exact = &learning.exact;
    let gains = learning.runs.iter().map(|run| job.model().sense.apply(run.value - exact.value));
    let hopeful = gains.fold(f64::INFINITY, f64::min) > HOPEFUL * exact.value.abs().max(exact.error_bound);
    let note = if hopeful && learning.effort.is_enough() { TOO_HOPEFUL } else { "" };
    let text = format!(
        "{}\n\nExact\n{}\n\nLearned\n{learned}{note}",
        job.heading(),
        text::facts(solve::facts(&job, exact))
    );
    form.print([job.subject(), solve::fields(&job, exact), fields], &text)?;
    Failure::unless_converged(exact.converged, exact.error_bound, exact.policy.ran_out_of_sweeps())
}

/// The runs for people, and as JSON fields. Errors are distances to `target`, and `out` has been written.
pub fn report(runs: &[LearnedRun], effort: Effort, target: &str, out: Option<&Path>) -> (String, Value) {
    let errors: Vec<f64> = runs.iter().map(|run| run.error).collect();
    let values: Vec<f64> = runs.iter().map(|run| run.value).collect();
    let (spread, learned) = (Summary::of(errors.clone()), Summary::of(values.clone()));

    let mut facts = vec![
        ("Runs", text::count(runs.len() as f64)),
        ("Updates in each", text::count(effort.updates as f64)),
        ("Pairs", text::count(effort.pairs as f64)),
    ];
    facts.extend(spread.iter().map(|spread| {
        let [low, median, high] = [0.1, 0.5, 0.9].map(|level| text::rounded(spread.quantile(level), 3));
        let band = if runs.len() > 1 { format!(" (median; 10-90%: {low} to {high})") } else { String::new() };
        ("Error", format!("{median}{band}, the largest distance to {target}"))
    }));
    facts.extend(learned.iter().map(|learned| ("Learned value", text::mean(learned))));
    let mut text = text::facts(facts);
    if (2..=MAX_ROWS).contains(&runs.len()) {
        let rows = runs
            .iter()
            .map(|run| vec![run.seed.to_string(), text::rounded(run.error, 3), text::value(run.value)]);
        text += &format!("\n\n{}", text::table(["Seed", "Error", "Value"].map(String::from).into(), 0, rows));
    }
    text.extend(shortfall(effort));
    text.extend(out.map(|path| wrote(path, runs[0].seed)));
    let fields = json!({
        "seeds": runs.iter().map(|run| run.seed).collect::<Vec<_>>(),
        "errors": errors,
        "median_error": spread.map(|spread| spread.quantile(0.5)),
        "learned_values": values,
    });
    (text, joined([effort_fields(effort), fields, files(out)]))
}

/// A paragraph on the policy that was saved.
pub fn wrote(path: &Path, seed: u64) -> String {
    format!("\n\nWrote {}, the policy learned with seed {seed}", path.display())
}

/// A paragraph that says so, if a run was too short to mean much.
pub fn shortfall(effort: Effort) -> Option<String> {
    let [updates, pairs, fewest] =
        [effort.updates, effort.pairs, effort.fewest_useful].map(|count| count as f64);
    (!effort.is_enough()).then(|| {
        format!(
            "\n\nToo few updates to learn: {} visit each of the {} pairs {} times on average, so Q still\n\
             owes much to its initial value. Raise learn.updates to {} or more, or leave it out.",
            text::count(updates),
            text::count(pairs),
            text::rounded(updates / pairs, 2),
            text::count(fewest)
        )
    })
}

pub(super) fn effort_fields(effort: Effort) -> Value {
    json!({ "updates": effort.updates, "pairs": effort.pairs, "enough_updates": effort.is_enough() })
}
