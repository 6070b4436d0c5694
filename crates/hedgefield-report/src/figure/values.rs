//! A sweep's exact values against its swept key, and an MDP's against the radius.

use hedgefield::study::{Study, Sweep};

use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates, short};
use crate::AboutMdp;

/// The most curves that the legend names; the ramp places the others.
const MAX_KEYS: usize = 11;

/// The most characters that fit in the legend.
const KEY_WIDTH: usize = 24;

/// Draws value against the first key whose values are numbers, with one curve for each radius and each
/// setting of the other keys. If no key has numbers, it is drawn against the radius.
pub(super) fn chart(sweep: &Sweep, basis: &str) -> Option<Chart> {
    let (_, first) = sweep.settings.first().filter(|_| !sweep.keys.is_empty())?;
    let number = |label: &str| label.parse::<f64>().ok().filter(|number| number.is_finite());
    let column = |key: usize| sweep.settings.iter().map(move |(labels, _)| labels[key].as_str());
    let varies = |key: &usize| column(*key).any(|label| Some(label) != column(*key).next());
    let numeric = |key: &usize| column(*key).all(|label| number(label).is_some());
    let keys = || 0..sweep.keys.len();
    let along = keys().filter(varies).find(numeric);
    let others: Vec<usize> = keys().filter(|key| Some(*key) != along && varies(key)).collect();
    let by_radius = along.is_some() && !sweep.keys.iter().any(|key| key == "ambiguity.radius");

    let mut series: Vec<(String, Vec<(f64, f64)>)> = Vec::new();
    for (labels, study) in &sweep.settings {
        for part in &study.radii {
            let name =
                others.iter().map(|&key| labels[key].clone()).chain(by_radius.then(|| short(part.radius)));
            let name = name.collect::<Vec<_>>().join(", ");
            let point = (along.and_then(|key| number(&labels[key])).unwrap_or(part.radius), part.value);
            match series.iter_mut().find(|(other, _)| *other == name) {
                Some((_, points)) => points.push(point),
                None => series.push((name, vec![point])),
            }
        }
    }

    let (count, mut curves, mut colours) = (series.len(), Vec::new(), Vec::new());
    for (rank, (name, mut points)) in series.into_iter().enumerate() {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ink = Ink::ranked(rank, count);
        curves.push(Curve { ink, shape: Shape::Line(Stroke::Solid, points) });
        if !name.is_empty() && (rank % count.div_ceil(MAX_KEYS) == 0 || rank + 1 == count) {
            colours.push(Key::line(ink, Stroke::Solid, cut(name)));
        }
    }
    let last_part = |&key: &usize| sweep.keys[key].rsplit('.').next().unwrap_or_default();
    let heading: Vec<_> = others.iter().map(last_part).chain(by_radius.then_some("radius")).collect();
    let (xs, ys) = coordinates(&curves);
    let label = along.map_or("Radius planned for".into(), |key| sweep.keys[key].clone());
    let spans_decades =
        xs.iter().all(|&x| x > 0.0) && xs.iter().any(|&low| xs[0].max(xs[xs.len() - 1]) >= 100.0 * low);
    let is_robust = sweep.settings.iter().flat_map(|(_, study)| &study.radii).any(|part| part.radius > 0.0);
    let kind = if is_robust { "Worst-case" } else { "Expected" };
    Some(Chart {
        title: format!("{}: value across the sweep", first.name),
        x: if spans_decades { Axis::log(label, &xs) } else { Axis::linear(label, &xs) },
        y: Axis::linear(format!("{kind} {} {basis}", first.sense.word()), &ys),
        curves,
        legend: vec![(cut(heading.join(", ")), colours)],
    })
}

/// Draws each radius's policy under nature's rows, and under the reference rows.
pub(super) fn of_mdp(study: &Study, about: &AboutMdp) -> Option<Chart> {
    let mut parts = Some(Vec::from_iter(&study.radii)).filter(|parts| parts.len() > 1)?;
    parts.sort_by(|a, b| a.radius.total_cmp(&b.radius));
    let (mut curves, mut keys) = (Vec::new(), Vec::new());
    for (case, (ink, label)) in
        [(Ink::Adversary, about.case()), (Ink::Reference, "Reference rows")].into_iter().enumerate()
    {
        let points = parts.iter().map(|part| (part.radius, [part.value, part.profile[0]][case]));
        curves.push(Curve { ink, shape: Shape::Line(Stroke::Solid, points.collect()) });
        keys.push(Key::line(ink, Stroke::Solid, label));
    }
    let (xs, ys) = coordinates(&curves);
    Some(Chart {
        title: format!("{}: the value of each radius's policy", study.name),
        x: Axis::linear(format!("{} planned for", about.size()), &xs),
        y: Axis::linear("Value".into(), &ys),
        curves,
        legend: vec![("Judged by".into(), keys)],
    })
}

fn cut(text: String) -> String {
    let text = text.replace(|sign: char| sign.is_control() || matches!(sign, '\u{fffe}' | '\u{ffff}'), " ");
    if text.chars().count() <= KEY_WIDTH {
        text
    } else {
        text.chars().take(KEY_WIDTH - 1).chain(['…']).collect()
    }
}
