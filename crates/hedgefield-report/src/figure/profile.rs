//! The robustness profile: what the policy planned for each radius earns as the true law drifts.

use hedgefield::study::{RadiusStudy, Study};

use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates, short};
use crate::Summary;

/// The most colours that the legend names; the ramp places the others.
const MAX_KEYS: usize = 11;

/// One cell of the profile: where it lies along the x axis, its radius and its drift's index.
type Cell<'a> = (f64, &'a RadiusStudy, usize);

/// Draws value against radius, one colour for each drift: the learned mean and its spread, and the exact
/// value. A study of one radius is drawn against drift instead.
pub(super) fn chart(study: &Study, basis: &str) -> Chart {
    let mut radii: Vec<&RadiusStudy> = study.radii.iter().collect();
    radii.sort_by(|a, b| a.radius.total_cmp(&b.radius));
    let mut drifts: Vec<(usize, f64)> = study.drifts.iter().copied().enumerate().collect();
    drifts.sort_by(|a, b| a.1.total_cmp(&b.1));

    let (x_label, heading, series): (_, _, Vec<(f64, Vec<Cell>)>) = match radii[..] {
        [only] if drifts.len() > 1 => {
            let cells = drifts.iter().map(|&(index, drift)| (drift, only, index)).collect();
            ("Drift of the true law towards the adverse one", "Radius", vec![(only.radius, cells)])
        }
        _ => {
            let cells = |index| radii.iter().map(|&part| (part.radius, part, index)).collect();
            let series = drifts.iter().map(|&(index, drift)| (drift, cells(index))).collect();
            ("Radius planned for", "Drift", series)
        }
    };

    let runs = radii.first().map_or(0, |part| part.runs.len());
    let exact_stroke = if runs > 0 { Stroke::Dashed } else { Stroke::Solid };
    let (mut curves, mut colours) = (Vec::new(), Vec::new());
    for (rank, (level, cells)) in series.iter().enumerate() {
        let ink = Ink::ranked(rank, series.len());
        let exact = cells.iter().map(|&(x, part, drift)| (x, part.profile[drift])).collect();
        let shapes = learned(cells).into_iter().chain([Shape::Line(exact_stroke, exact)]);
        curves.extend(shapes.map(|shape| Curve { ink, shape }));
        if rank % series.len().div_ceil(MAX_KEYS) == 0 || rank + 1 == series.len() {
            colours.push(Key::line(ink, Stroke::Solid, short(*level)));
        }
    }

    let mut methods = vec![Key::line(Ink::Black, exact_stroke, "exact")];
    match runs {
        0 => {}
        1 => methods.push(Key::line(Ink::Black, Stroke::Solid, "learned, one run")),
        _ => methods.extend([
            Key::line(Ink::Black, Stroke::Solid, format!("learned, mean of {runs}")),
            Key::band("± 1 standard deviation"),
        ]),
    }
    let (xs, ys) = coordinates(&curves);
    // Radii that crowd near 0 would hide the very part where the policy changes.
    let crowded = radii.len() > 4 && radii[radii.len() / 2].radius < radii[radii.len() - 1].radius / 8.0;
    let x = if crowded {
        Axis::square_root(format!("{x_label} (square-root scale)"), &xs)
    } else {
        Axis::linear(x_label.into(), &xs)
    };
    Chart {
        title: format!("{}: robustness profile", study.name),
        x,
        y: Axis::linear(format!("Expected {} {basis}", study.sense.word()), &ys),
        curves,
        legend: vec![(heading.into(), colours), ("Policy".into(), methods)],
    }
}

/// The band and the mean of the learned values. Both are empty without learning.
fn learned(cells: &[Cell]) -> [Shape; 2] {
    let (mut band, mut means) = (Vec::new(), Vec::new());
    for &(x, part, drift) in cells {
        let Some(values) = Summary::of(part.runs.iter().map(|run| run.profile[drift])) else { continue };
        let mean = values.mean();
        means.push((x, mean));
        band.extend(values.deviation().map(|spread| (x, mean - spread, mean + spread)));
    }
    [Shape::Band(band), Shape::Line(Stroke::Solid, means)]
}
