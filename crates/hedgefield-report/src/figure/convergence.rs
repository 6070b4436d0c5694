//! The learner's error against its number of updates T, beside the theorem's rate sqrt(log T / T^w).

use hedgefield::study::{RadiusStudy, Study};

use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates, short};
use crate::Summary;

/// Draws the median error and its 10–90% band for up to three radii, if the study learned.
/// Under the average criterion it compares the two methods at one radius.
pub(super) fn chart(study: &Study) -> Option<Chart> {
    super::gains::chart(study).or_else(|| q_errors(study))
}

fn q_errors(study: &Study) -> Option<Chart> {
    let shown = shown_radii(study);
    let runs = shown.first()?.runs.len();
    let errors = || shown.iter().flat_map(|part| &part.runs).flat_map(|run| run.errors.iter().copied());
    // A logarithmic axis has no place for 0, so it is drawn a decade below every other error.
    let least = errors().filter(|&error| error > 0.0).reduce(f64::min);
    let floor = least.map_or(f64::EPSILON, |least| (least / 10.0).max(f64::MIN_POSITIVE));

    let (mut curves, mut colours, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for (rank, part) in shown.iter().enumerate() {
        let (mut band, mut medians) = (Vec::new(), Vec::new());
        for (index, &updates) in part.checkpoints.iter().enumerate().filter(|(_, updates)| **updates > 0) {
            let errors = Summary::of(part.runs.iter().map(|run| run.errors[index]))?;
            let [low, median, high] = [0.1, 0.5, 0.9].map(|level| errors.quantile(level).max(floor));
            band.extend((runs > 1).then_some((updates as f64, low, high)));
            medians.push((updates as f64, median));
        }
        ends.extend(medians.last().map(|&end| (end, &part.checkpoints)));
        let ink = Ink::ranked(rank, shown.len());
        curves.extend(
            [Shape::Band(band), Shape::Line(Stroke::Solid, medians)].map(|shape| Curve { ink, shape }),
        );
        colours.push(Key::line(ink, Stroke::Solid, short(part.radius)));
    }

    let mut marks = match runs {
        1 => vec![Key::line(Ink::Black, Stroke::Solid, "one run")],
        _ => {
            vec![Key::line(Ink::Black, Stroke::Solid, format!("median of {runs} runs")), Key::band("10–90%")]
        }
    };
    let (xs, ys) = coordinates(&curves);
    let top = ys.iter().copied().fold(0.0, f64::max);
    let (end, checkpoints) = ends.into_iter().max_by(|(a, _), (b, _)| a.1.total_cmp(&b.1))?;
    let guide = guide(study, checkpoints, end, top);
    if guide.len() > 1 {
        let power = if study.rate_exponent == 1.0 { "T" } else { "Tʷ" };
        marks.push(Key::line(Ink::Black, Stroke::Dashed, format!("∝ √(log T / {power})")));
        curves.push(Curve { ink: Ink::Black, shape: Shape::Line(Stroke::Dashed, guide) });
    }
    let heading = match study.rate_exponent {
        1.0 => "Error".into(),
        exponent => format!("Error (w = {})", short(exponent)),
    };
    let zeros = if errors().any(|error| error == 0.0) { " (0 is drawn lowest)" } else { "" };
    Some(Chart {
        title: format!("{}: convergence of Q-learning", study.name),
        x: Axis::log("Updates, T".into(), &xs),
        y: Axis::log(format!("Largest error in the grid's Q{zeros}"), &ys),
        curves,
        legend: vec![("Radius".into(), colours), (heading, marks)],
    })
}

/// The smallest radius that was learned, the middle one and a larger one.
fn shown_radii(study: &Study) -> Vec<&RadiusStudy> {
    let mut radii: Vec<_> = study.radii.iter().filter(|part| !part.runs.is_empty()).collect();
    radii.sort_by(|a, b| a.radius.total_cmp(&b.radius));
    radii.dedup_by_key(|part| part.radius);
    match radii.len() {
        0..=3 => radii,
        // The very largest radii tend to hold every law, which leaves little to learn.
        count => [0, (count - 1) / 2, count * 4 / 5].map(|index| radii[index]).into(),
    }
}

/// The theorem's rate, scaled to pass through `end`, and kept below `top`.
fn guide(study: &Study, checkpoints: &[u64], end: (f64, f64), top: f64) -> Vec<(f64, f64)> {
    let rate = |updates: f64| (updates.ln() / updates.powf(study.rate_exponent)).sqrt();
    // Below 8 updates the rate may still rise.
    let updates = checkpoints.iter().filter(|&&updates| updates >= 8).map(|&updates| updates as f64);
    updates.map(|at| (at, end.1 * (rate(at) / rate(end.0)))).filter(|&(_, error)| error <= top).collect()
}
