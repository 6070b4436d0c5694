//! The figures of one plan: where the population goes, what is decided where, and what the adversary does.

use hedgefield::study::{Briefing, Layer, PolicyMap, Study};

use super::fans::{self, Outlook};
use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates, heat};
use crate::words::percent;
use crate::{Quantity, Series, groups};

/// The most shades that a map's legend names.
const MAX_KEYS: usize = 6;

/// A lever with more entries than this has only its heat map.
const MAX_ENTRIES: usize = 3;

pub(super) fn charts(study: &Study) -> Vec<(String, Option<Chart>)> {
    let Some(briefing) = study.briefing() else { return Vec::new() };
    let mut charts = vec![("shocks".into(), shocks(briefing))];
    let Briefing { glossary, states, actions, outlooks, .. } = briefing;
    let crowded = groups::levers(glossary).filter(|(_, entries)| entries.len() > MAX_ENTRIES);
    let crowded = std::collections::HashSet::<&String>::from_iter(
        crowded.flat_map(|(_, entries)| &glossary.levers[entries]),
    );
    let series = Vec::from_iter(outlooks.iter().map(|own| {
        let mut series = Series::all(glossary, states, actions, &own.simulation);
        // Those who take the first action are the rest.
        let is_rest =
            |own: &Series| own.quantity == Quantity::Action && !glossary.is_plain() && own.name == actions[0];
        series
            .retain(|own| !(is_rest(own) || own.quantity == Quantity::Lever && crowded.contains(&own.name)));
        series
    }));
    let maps = outlooks.first().map_or(Vec::new(), |own| heat::charts(glossary, actions, &own.simulation));
    charts.extend((1..).zip(maps).map(|(number, own)| (format!("heat-{number}"), Some(own))));
    let kinds = series.iter().zip([("as expected", false), ("worst case", true)]);
    let outlooks =
        Vec::from_iter(kinds.map(|(series, (shocks, is_adverse))| Outlook { shocks, is_adverse, series }));
    charts.extend(
        fans::charts(glossary, actions, 0, &outlooks).into_iter().map(|(stem, own)| (stem, Some(own))),
    );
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
        vec![Key::patch(Ink::Reference, 1.0, "as expected"), Key::patch(Ink::Adversary, 1.0, "worst case")];
    Some(Chart {
        title: "the worst odds beside the expected ones".into(),
        x: Axis::linear(if numbered { "Shock, by its place in the list" } else { "Shock" }.into(), &xs),
        y: Axis::linear("Chance, %".into(), &ys),
        curves,
        legend: vec![("Odds".into(), keys)],
    })
}

/// A layer of the map: shades over two axes, or a line over one.
fn chart_of(briefing: &Briefing, map: &PolicyMap, Layer { state, action, shares }: &Layer) -> Chart {
    let glossary = &briefing.glossary;
    let (state, action) =
        (glossary.label(&briefing.states[*state]), glossary.label(&briefing.actions[*action]));
    let title = format!("share of {state} taking {action}");
    let unit =
        |axis: usize| fans::agents_axis(glossary, map.axes[axis].1.iter().copied().fold(0.0, f64::max));
    let label =
        |axis: usize| format!("{} in {}", unit(axis).0, glossary.label(&briefing.states[map.axes[axis].0]));
    let today = |axis: usize| briefing.start.as_ref().map(|start| unit(axis).1 * start[map.axes[axis].0]);
    let across = &map.axes[0].1;
    if map.axes.len() == 1 {
        let points: Vec<_> =
            across.iter().zip(shares).filter_map(|(x, y)| Some((unit(0).1 * x, 100.0 * (*y)?))).collect();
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
    }
    let mut levels: Vec<f64> = shares.iter().flatten().copied().collect();
    levels.sort_by(f64::total_cmp);
    levels.dedup();
    // A cell reaches halfway to its neighbours.
    let edge = |axis: usize, cell: usize| {
        let along = &map.axes[axis].1;
        0.5 * unit(axis).1 * (along[cell.saturating_sub(1)] + along[cell.min(along.len() - 1)])
    };
    let (mut curves, mut keys) = (Vec::new(), Vec::new());
    for (rank, &level) in levels.iter().enumerate() {
        let mut boxes = Vec::new();
        for (row, cells) in shares.chunks(across.len()).enumerate() {
            let mut column = 0;
            for run in cells.chunk_by(|a, b| a == b) {
                let corners =
                    [(column, row), (column + run.len(), row + 1)].map(|(x, y)| (edge(0, x), edge(1, y)));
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
