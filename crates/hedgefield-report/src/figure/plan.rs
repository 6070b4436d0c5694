//! The figures of one plan: where the population goes, what is decided where, and what the adversary does.

use hedgefield::study::{Briefing, Layer, PolicyMap, Study};
use hedgefield::{Band, Simulation};

use super::{Axis, Chart, Curve, Ink, Key, MAX_FANS, Shape, Stroke, coordinates, draw};
use crate::words::percent;

/// The most steps that a fan draws; a longer one skips some.
const MAX_DRAWN: usize = 250;

/// The most shades that a map's legend names.
const MAX_KEYS: usize = 6;

pub(super) fn charts(study: &Study) -> Vec<(String, Option<Chart>)> {
    let Some(briefing) = study.briefing() else { return Vec::new() };
    let mut charts = vec![("shocks".into(), shocks(briefing))];
    let mut fans = |kind: &str, words: &str, names: &[String], of: fn(&Simulation) -> &Vec<Vec<Band>>| {
        let paths = |index: usize| {
            Vec::from_iter(briefing.outlooks.iter().map(|outlook| &of(&outlook.simulation)[index][..]))
        };
        // Of too many, the largest.
        let peak = |index: &usize| paths(*index).concat().iter().map(|band| band.mean).fold(0.0, f64::max);
        let mut shown: Vec<usize> = (0..names.len()).collect();
        shown.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
        shown.truncate(MAX_FANS);
        shown.sort();
        for (number, index) in (1..).zip(shown) {
            charts.push((
                format!("{kind}-{number}"),
                fan(format!("share {words} {}", names[index]), &paths(index)),
            ));
        }
    };
    fans("state", "in", &briefing.states, |simulation| &simulation.states);
    fans("action", "taking", &briefing.actions, |simulation| &simulation.actions);
    if let Some(map) = &briefing.map {
        charts.extend(
            (1..)
                .zip(&map.layers)
                .map(|(number, layer)| (format!("map-{number}"), Some(chart_of(briefing, map, layer)))),
        );
    }
    for chart in charts.iter_mut().filter_map(|(_, chart)| chart.as_mut()) {
        chart.title = format!("{}: {}", study.name, chart.title);
    }
    charts
}

/// One share's paths under the reference law and then, if there is one, against the adversary.
fn fan(title: String, paths: &[&[Band]]) -> Option<Chart> {
    let (mut curves, mut shocks) = (Vec::new(), Vec::new());
    let kinds =
        [(Ink::Reference, Stroke::Solid, "reference law"), (Ink::Adversary, Stroke::Dashed, "worst case")];
    for (bands, (ink, stroke, label)) in paths.iter().zip(kinds) {
        let steps = bands.iter().enumerate().step_by(bands.len().div_ceil(MAX_DRAWN).max(1));
        let steps = steps
            .map(|(step, band)| (step as f64, band.quantiles.map(|share| (1e14 * share).round() / 1e12)));
        let band = |low: usize, high: usize| {
            Shape::Band(steps.clone().map(|(step, at)| (step, at[low], at[high])).collect())
        };
        let median = Shape::Line(stroke, steps.clone().map(|(step, at)| (step, at[2])).collect());
        curves.extend([band(0, 4), band(1, 3), median].map(|shape| Curve { ink, shape }));
        shocks.push(Key::line(ink, stroke, label));
    }
    let (xs, ys) = coordinates(&curves);
    let spread = vec![
        Key::line(Ink::Black, Stroke::Solid, "median"),
        Key::patch(Ink::Black, 2.0 * draw::BAND_OPACITY, "half of paths"),
        Key::band("nine in ten"),
    ];
    ys.iter().any(|&share| share > 0.0).then(|| Chart {
        title,
        x: Axis::linear("Steps from today".into(), &xs),
        y: Axis::linear("% of the population".into(), &ys),
        curves,
        legend: vec![("Shocks".into(), shocks), ("Paths".into(), spread)],
    })
}

fn shocks(briefing: &Briefing) -> Option<Chart> {
    let (worst, values) = (briefing.worst_law.as_ref()?, &briefing.shock_values);
    let mut places: Vec<f64> = values.iter().map(|value| value[0]).collect();
    let mut sorted = places.clone();
    sorted.sort_by(f64::total_cmp);
    let mut gap = sorted.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
    // Vectors have no place on a line, and values that crowd together would leave no room for bars.
    let numbered =
        values[0].len() > 1 || gap <= (sorted[sorted.len() - 1] - sorted[0]) / (20 * sorted.len()) as f64;
    if numbered {
        (places, gap) = ((1..=values.len()).map(|number| number as f64).collect(), 1.0);
    }
    let bars = |law: &[f64], from: f64, ink| {
        let bar = |(place, chance): (&f64, &f64)| {
            [(place + from * gap, 0.0), (place + (from + 0.33) * gap, 100.0 * chance)]
        };
        Curve { ink, shape: Shape::Boxes(places.iter().zip(law).map(bar).collect()) }
    };
    let curves = vec![bars(&briefing.law, -0.35, Ink::Reference), bars(worst, 0.02, Ink::Adversary)];
    let (xs, ys) = coordinates(&curves);
    let keys =
        vec![Key::patch(Ink::Reference, 1.0, "reference"), Key::patch(Ink::Adversary, 1.0, "worst case")];
    Some(Chart {
        title: "the worst law beside the reference law".into(),
        x: Axis::linear(if numbered { "Shock, by its place in the list" } else { "Shock" }.into(), &xs),
        y: Axis::linear("Chance, %".into(), &ys),
        curves,
        legend: vec![("Law".into(), keys)],
    })
}

/// A layer of the map: shades over two axes, or a line over one.
fn chart_of(briefing: &Briefing, map: &PolicyMap, Layer { state, action, shares }: &Layer) -> Chart {
    let (state, action) = (&briefing.states[*state], &briefing.actions[*action]);
    let title = format!("share of {state} taking {action}");
    let label = |axis: usize| format!("% of the population in {}", briefing.states[map.axes[axis].0]);
    let today = |axis: usize| briefing.start.as_ref().map(|start| 100.0 * start[map.axes[axis].0]);
    let across = &map.axes[0].1;
    let Some((_, up)) = map.axes.get(1) else {
        let points: Vec<_> =
            across.iter().zip(shares).filter_map(|(x, y)| Some((100.0 * x, 100.0 * (*y)?))).collect();
        let nearest =
            |x: f64| points.iter().copied().min_by(|a, b| (a.0 - x).abs().total_cmp(&(b.0 - x).abs()));
        let mark = today(0)
            .and_then(nearest)
            .map(|point| Curve { ink: Ink::Adversary, shape: Shape::Mark(point, "today".into()) });
        let curves: Vec<_> = [Curve { ink: Ink::Reference, shape: Shape::Line(Stroke::Solid, points) }]
            .into_iter()
            .chain(mark)
            .collect();
        let (xs, ys) = coordinates(&curves);
        let (x, y) = (Axis::linear(label(0), &xs), Axis::linear(format!("% of {state}"), &ys));
        return Chart { title, x, y, curves, legend: Vec::new() };
    };
    let mut levels: Vec<f64> = shares.iter().flatten().copied().collect();
    levels.sort_by(f64::total_cmp);
    levels.dedup();
    // A cell reaches halfway to its neighbours.
    let edge = |along: &[f64], cell: usize| {
        50.0 * (along[cell.saturating_sub(1)] + along[cell.min(along.len() - 1)])
    };
    let (mut curves, mut keys) = (Vec::new(), Vec::new());
    for (rank, &level) in levels.iter().enumerate() {
        let mut boxes = Vec::new();
        for (row, cells) in shares.chunks(across.len()).enumerate() {
            let mut column = 0;
            for run in cells.chunk_by(|a, b| a == b) {
                let corners = [(column, row), (column + run.len(), row + 1)]
                    .map(|(x, y)| (edge(across, x), edge(up, y)));
                boxes.extend((run[0] == Some(level)).then_some(corners));
                column += run.len();
            }
        }
        let ink = Ink::Shade(level / levels[levels.len() - 1]);
        curves.push(Curve { ink, shape: Shape::Boxes(boxes) });
        if rank % levels.len().div_ceil(MAX_KEYS) == 0 || rank + 1 == levels.len() {
            keys.push(Key::patch(ink, 1.0, percent(level)));
        }
    }
    let mut legend = vec![("Share".into(), keys)];
    if let Some(point) = today(0).zip(today(1)) {
        curves.push(Curve { ink: Ink::Adversary, shape: Shape::Mark(point, String::new()) });
        legend.push(("Population".into(), vec![Key::patch(Ink::Adversary, 1.0, "today")]));
    }
    let (xs, ys) = coordinates(&curves);
    Chart { title, x: Axis::tight(label(0), &xs), y: Axis::tight(label(1), &ys), curves, legend }
}
