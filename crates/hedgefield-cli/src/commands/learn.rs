//! `hedgefield learn`: robust Q-learning, measured against the exact answer.

use hedgefield_report::Summary;
use serde_json::json;

use super::solve;
use crate::failure::Failure;
use crate::job::ModelArguments;
use crate::text;

/// With more runs than this, the text gives only their summary.
const MAX_ROWS: usize = 40;

pub fn run(arguments: &ModelArguments) -> Result<(), Failure> {
    let job = arguments.load()?;
    let learning = job.compute(hedgefield::learn)?;
    let (exact, runs) = (&learning.exact, &learning.runs);
    let errors: Vec<f64> = runs.iter().map(|run| run.error).collect();
    let values: Vec<f64> = runs.iter().map(|run| run.value).collect();
    let (spread, learned) = (Summary::of(errors.clone()), Summary::of(values.clone()));

    let mut facts = vec![
        ("Runs", text::count(runs.len() as f64)),
        ("Updates in each", text::count(learning.updates as f64)),
    ];
    facts.extend(spread.iter().map(|spread| {
        let [low, median, high] = [0.1, 0.5, 0.9].map(|level| text::rounded(spread.quantile(level), 3));
        let band = if runs.len() > 1 { format!(" (median; 10-90%: {low} to {high})") } else { String::new() };
        ("Error", format!("{median}{band}, the largest distance to the grid's exact Q"))
    }));
    facts.extend(learned.iter().map(|learned| ("Learned value", text::mean(learned))));
    let mut text = format!(
        "{}\n\nExact\n{}\n\nLearned\n{}",
        job.heading(),
        text::facts(solve::facts(&job, exact)),
        text::facts(facts)
    );
    if (2..=MAX_ROWS).contains(&runs.len()) {
        let rows = runs
            .iter()
            .map(|run| vec![run.seed.to_string(), text::rounded(run.error, 3), text::value(run.value)]);
        text += &format!("\n\n{}", text::table(["Seed", "Error", "Value"].map(String::from).into(), 0, rows));
    }

    let fields = json!({
        "updates": learning.updates,
        "seeds": runs.iter().map(|run| run.seed).collect::<Vec<_>>(),
        "errors": errors,
        "median_error": spread.map(|spread| spread.quantile(0.5)),
        "learned_values": values,
    });
    arguments.form.print([job.subject(), solve::fields(&job, exact), fields], &text)?;
    Failure::unless_converged(exact.converged, exact.error_bound)
}
