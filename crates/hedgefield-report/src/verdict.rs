//! A failed check on the real population in words, with what to change.

use hedgefield::{Remedy, Verdict};

use crate::words::{digits_to, rounded};

/// What is wrong and then, on a line of its own, what to do. Nothing, if the verdict holds.
pub fn complaint(verdict: &Verdict) -> Option<String> {
    let &Verdict { claim, value, agrees, beaten_by, remedy, .. } = verdict;
    let apart = |other: f64| {
        let digits = (digits_to(other, (other - value).abs()) + 1).max(4);
        [value, other].map(|value| rounded(value, digits))
    };
    let gap = (!agrees).then(|| apart(claim)).map(|[real, claim]| {
        format!("On the real population the plan gives {real}, not the {claim} that its grid claims.")
    });
    let loss = beaten_by.map(apart).map(|[real, constant]| {
        let rival =
            if remedy == Some(Remedy::Rule) { "One of the model's rules" } else { "A constant policy" };
        format!("{rival} does better than the plan: {constant} against {real}.")
    });
    let risk = remedy.and_then(|own| if let Remedy::Risk(chance) = own { Some(chance) } else { None }).map(|chance| {
        format!("No plan was found that keeps every risk. For the first that is missed, the least chance found is {}%.", rounded(100.0 * chance, 3))
    });
    let problems = Vec::from_iter(risk.into_iter().chain(gap).chain(loss));
    let advice = remedy.map_or("Solve the model again, to see what can help.".into(), advice);
    (!problems.is_empty()).then(|| format!("{}\n{advice}", problems.join(" ")))
}

fn advice(remedy: Remedy) -> String {
    let start = "Solve again with this population as the model's `start`";
    let fitted = "grid.resolution and grid.projection, so that the grid fits itself to the problem.";
    match remedy {
        Remedy::ExactDual => "Remove ambiguity.multipliers, which make the claim too pessimistic.".into(),
        Remedy::Start => format!("{start}, so that the grid fits itself to the paths from here."),
        Remedy::FittedGrid => format!("Remove {fitted}"),
        Remedy::StartAndFittedGrid => format!("{start}, and remove {fitted}"),
        Remedy::Retrain => "Solve again with this population as the model's `start`, so that the plan is trained on the paths from here.".into(),
        Remedy::Paths => "The linear programme looks too few steps ahead. Set solve.planner = \"paths\".".into(),
        Remedy::Iterations(count) => format!("Set solve.iterations = {count}, or try another solve.seed."),
        Remedy::Rule => "Follow that rule: `compare` shows which it is. More solve.iterations, or another solve.seed, may also catch up.".into(),
        Remedy::Risk(_) => "Allow that risk a greater chance, or give the plan stronger levers.".into(),
        Remedy::Updates => "Raise learn.updates, or solve the model exactly.".into(),
        Remedy::ActionResolution(resolution) => {
            format!("The planner's action shares are too coarse. Set grid.action_resolution = {resolution}.")
        }
        Remedy::Levels => {
            "The planner's action shares are too coarse. List that policy's shares as levels under [policy].".into()
        }
        Remedy::Agreement(agreement) => format!("Set grid.agreement = {agreement:e}, for a finer grid."),
        Remedy::MaxPoints(points) => format!("Set grid.max_points = {points}, for a finer grid."),
        Remedy::SmallerModel => {
            "No grid that is fine enough fits this machine. Merge some states, or restrict the actions under [policy]."
                .into()
        }
        Remedy::SmootherModel => "More grid points would not help. A grid cannot follow a share that dwindles \
            without end and then grows back: add a small steady inflow to that state, or a level below which it dies out."
            .into(),
    }
}
