//! Runs of Q-learning, with their distances from the exact answer if that is known.

use hedgefield::{CurvePoint, Effort, LearnedRun};
use hedgefield_report::Summary;
use schemars::JsonSchema;
use serde::Serialize;

use crate::text::{self, Fact, MAX_ROWS};

/// How much a learner worked.
#[derive(Serialize, JsonSchema)]
pub struct Updates {
    /// The updates of a single pair in each run.
    pub updates: u64,
    /// The pairs that they are spread over.
    pub pairs: u64,
    /// Whether they are enough to learn from.
    pub enough_updates: bool,
}

/// Some runs of one learner.
#[derive(Serialize, JsonSchema)]
pub struct Runs {
    /// Each run's seed.
    pub seeds: Vec<u64>,
    /// Each run's largest distance to the exact Q, or the distance of its gain from the exact one.
    pub errors: Vec<f64>,
    /// The median of `errors`.
    pub median_error: Option<f64>,
    /// How much each worked.
    #[serde(flatten)]
    pub effort: Updates,
}

/// Learning curves.
#[derive(Serialize, JsonSchema)]
pub struct Curves {
    /// The updates at each checkpoint.
    pub updates: Vec<u64>,
    /// For each run, its error there.
    pub errors: Vec<Vec<f64>>,
    /// For each run, the value that its Q claimed there.
    pub claimed_values: Vec<Vec<f64>>,
}

impl Curves {
    pub(crate) fn of(runs: &[LearnedRun]) -> Self {
        let each = |number: fn(&CurvePoint) -> f64| {
            runs.iter().map(|run| run.curve.iter().map(number).collect()).collect()
        };
        let updates = runs[0].curve.iter().map(|point| point.updates).collect();
        Self { updates, errors: each(|point| point.error), claimed_values: each(|point| point.claim) }
    }
}

impl From<Effort> for Updates {
    fn from(effort: Effort) -> Self {
        Self { updates: effort.updates, pairs: effort.pairs, enough_updates: effort.is_enough() }
    }
}

impl Runs {
    /// From each run's seed and error.
    pub(crate) fn new(runs: impl Iterator<Item = (u64, f64)>, effort: Effort) -> Self {
        let (seeds, errors): (_, Vec<f64>) = runs.unzip();
        Self { seeds, median_error: median(errors.iter().copied()), errors, effort: effort.into() }
    }
}

pub(crate) fn median(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    Summary::of(numbers.filter(|number| !number.is_nan())).map(|numbers| numbers.quantile(0.5))
}

pub(crate) fn effort_facts(runs: usize, effort: Effort) -> Vec<Fact> {
    let counts = [("Runs", runs as u64), ("Updates in each", effort.updates), ("Pairs", effort.pairs)];
    counts.map(|(label, count)| (label, text::count(count as f64))).into()
}

/// The runs for people. Errors are distances to `target`.
pub(crate) fn report(runs: &[LearnedRun], effort: Effort, target: &str) -> String {
    let mut facts = effort_facts(runs.len(), effort);
    facts.extend(Summary::of(runs.iter().map(|run| run.error).filter(|error| !error.is_nan())).map(
        |errors| {
            let [low, median, high] = [0.1, 0.5, 0.9].map(|level| text::rounded(errors.quantile(level), 3));
            let band =
                if runs.len() > 1 { format!(" (median; 10-90%: {low} to {high})") } else { String::new() };
            ("Error", format!("{median}{band}, the largest distance to {target}"))
        },
    ));
    let mean =
        |number: fn(&LearnedRun) -> f64| Summary::of(runs.iter().map(number)).map(|own| text::mean(&own));
    facts.extend(
        mean(|run| run.value)
            .map(|value| ("Learned value", value + ", that of the policy that is greedy in Q")),
    );
    facts.extend(mean(|run| run.claim).map(|claim| ("Q claims", claim)));
    let mut text = text::facts(facts);
    if (2..=MAX_ROWS).contains(&runs.len()) {
        let row = |run: &LearnedRun| vec![run.seed.to_string(), error(run.error), text::value(run.value)];
        text += &format!("\n\n{}", text::table(["Seed", "Error", "Value"], 0, runs.iter().map(row)));
    }
    text + &shortfall(effort).unwrap_or_default()
}

/// A run's error, if it was measured.
pub(crate) fn error(error: f64) -> String {
    if error.is_nan() { "unmeasured".into() } else { text::rounded(error, 3) }
}

/// A paragraph that says so, if a run was too short to mean much.
pub(crate) fn shortfall(effort: Effort) -> Option<String> {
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
