//! What `simulate` and `compare` both say of their paths.

use hedgefield::{Model, SimulateOptions};
use hedgefield_model::Spelling;
use hedgefield_report::words;

use crate::text::{self, Fact};

/// Whose value it is.
pub(crate) fn who(model: &Model, options: &SimulateOptions) -> String {
    let infinite =
        if super::audit::is_fit(model) { "the fitted dynamics" } else { "the real, infinite population" };
    options.agents.map_or(infinite.into(), |agents| {
        format!("{} agent{}", text::count(agents as f64), if agents == 1 { "" } else { "s" })
    })
}

/// Where so many paths of so many steps start, and what shocks they meet.
pub(crate) fn facts(
    model: &Model,
    options: &SimulateOptions,
    counts: [usize; 2],
    spelling: Spelling,
) -> [Fact; 3] {
    let mut from = match (&options.start, &model.start) {
        (Some(_), _) => "the population given".into(),
        (None, Some(_)) => "the start".into(),
        (None, None) => format!(
            "random grid points, as the model has no `start`; give {} for one population",
            spelling.pick("--at", "`start`")
        ),
    };
    if model.criterion.horizon().is_some() && options.step > 0 {
        from += &format!(", with {} steps already taken", options.step);
    }
    let law = match (&options.law, options.adversary) {
        _ if model.shock.count() == 1 => "none",
        (_, true) => "the adversary's worst law at each step",
        (Some(_), _) => "the law given",
        (None, _) => "the reference law",
    };
    let period = words::period(&model.structure().calendar, options.step, counts[1]);
    let period = period.map_or(String::new(), |period| format!(" ({period})"));
    let [paths, steps] = counts.map(|count| text::count(count as f64));
    [("From", from), ("Shocks", law.into()), ("Paths", format!("{paths}, of {steps} steps{period}"))]
}

/// A paragraph on a value that so many paths left skewed.
pub(crate) fn unreliable(value: &str, paths: usize, spelling: Spelling) -> String {
    format!(
        "\n\n{value} is UNRELIABLE: a few rare paths carry it, so it may be off by many standard errors.\nTry {}{}.",
        spelling.pick("--paths ", "paths="),
        10 * paths
    )
}

/// Skewed paths refute an answer, unless the user named their number, and so may want a rough one.
pub(crate) fn complaint(skewed: bool, options: &SimulateOptions) -> Option<String> {
    let complaint = "A few rare paths carry the value, so it may be far off. Use more paths.";
    (skewed && options.paths.is_none()).then(|| complaint.into())
}
