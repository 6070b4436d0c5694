//! SSP against RVI: the gain's error against the number of updates, under the bound that certifies it.

use hedgefield::average::Estimate;
use hedgefield::study::Study;

use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates, short};
use crate::Summary;

/// Errors below this share of the largest are rounding noise, or 0, and are drawn there.
const FLOOR: f64 = 1e-12;

/// Draws the middle one of the radii that compare the two methods, if there are any.
pub(super) fn chart(study: &Study) -> Option<Chart> {
    let mut parts: Vec<_> = study.radii.iter().filter(|part| !part.comparison.is_empty()).collect();
    parts.sort_by(|a, b| a.radius.total_cmp(&b.radius));
    let part = parts.get(parts.len() / 2)?;
    let estimates = part.comparison.iter().flat_map(|learning| &learning.runs).flat_map(|run| &run.history);
    let top = estimates.map(Estimate::bound).fold(0.0, f64::max);
    let (floor, runs) = (FLOOR * if top > 0.0 { top } else { 1.0 }, part.comparison[0].runs.len());

    let (mut curves, mut colours) = (Vec::new(), Vec::new());
    for (learning, ink) in part.comparison.iter().zip([Ink::Ramp(0.05), Ink::Ramp(0.75)]) {
        let (mut band, mut errors, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &updates) in learning.checkpoints.iter().enumerate() {
            let estimates = learning.runs.iter().map(|run| run.history[index]);
            let spread = Summary::of(estimates.clone().map(|estimate| estimate.error))?;
            let [low, median, high] = [0.1, 0.5, 0.9].map(|level| spread.quantile(level).max(floor));
            band.extend((runs > 1).then_some((updates as f64, low, high)));
            errors.push((updates as f64, median));
            let bound = Summary::of(estimates.map(|estimate| estimate.bound()))?.quantile(0.5);
            bounds.push((updates as f64, bound.max(floor)));
        }
        let shapes =
            [Shape::Band(band), Shape::Line(Stroke::Solid, errors), Shape::Line(Stroke::Dashed, bounds)];
        curves.extend(shapes.map(|shape| Curve { ink, shape }));
        colours.push(Key::line(ink, Stroke::Solid, learning.steps.method.word().to_uppercase()));
    }

    let mut marks = vec![Key::line(Ink::Black, Stroke::Solid, "error")];
    marks.extend((runs > 1).then(|| Key::band("10–90%")));
    marks.push(Key::line(Ink::Black, Stroke::Dashed, "certified bound"));
    let heading = if runs > 1 { format!("Median of {runs} runs") } else { "One run".into() };
    let at = if parts.len() > 1 || part.radius > 0.0 {
        format!(", radius {}", short(part.radius))
    } else {
        String::new()
    };
    let (xs, ys) = coordinates(&curves);
    let zeros = if ys.contains(&floor) { " (0 is drawn lowest)" } else { "" };
    Some(Chart {
        title: format!("{}{at}: SSP against RVI Q-learning", study.name),
        x: Axis::log("Updates".into(), &xs),
        y: Axis::log(format!("Error in the long-run {} per step{zeros}", study.sense.word()), &ys),
        curves,
        legend: vec![("Method".into(), colours), (heading, marks)],
    })
}
