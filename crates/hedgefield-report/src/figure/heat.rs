//! Heat maps of who gets what, and when: a row for each part of a group, and a column for each step.

use hedgefield::Simulation;
use hedgefield::population::Glossary;

use super::fans::{pace, time_axis};
use super::{Axis, Chart, Curve, Ink, Key, MAX_FANS, Shape};
use crate::words::{brief, capital, setting};
use crate::{dates, groups};

/// Beyond so many rows or columns, neighbours are drawn as one.
const MAX_ROWS: usize = 40;
const MAX_COLUMNS: usize = 60;

/// The shades above the lightest, and those that the legend names.
const SHADES: usize = 16;
const KEYS: [usize; 5] = [0, 4, 8, 12, 16];

/// For each step, a number for each part of a group.
type Table = Vec<Vec<f64>>;

/// A map for each action but the first, and each lever that is set by group, along each of their groups.
pub(super) fn charts(glossary: &Glossary, actions: &[String], paths: &Simulation) -> Vec<Chart> {
    let (all, calendar) = (groups::all(glossary), &glossary.calendar);
    let (cells, steps) = (groups::count(glossary, &all), paths.state_means.first().map_or(0, Vec::len));
    let table = |means: &[Vec<f64>], group: usize| -> Table {
        (0..steps)
            .map(|step| groups::sums(glossary, &all, group, means.iter().map(|own| own[step])))
            .collect()
    };
    let mut charts = Vec::new();
    for (name, takers) in actions.iter().zip(paths.action_means.chunks(cells)).skip(1) {
        for &group in &all {
            let (title, heading) = (
                format!("who takes “{}”", glossary.label(name)),
                format!("Group share{}", dates::per_unit(calendar)),
            );
            let shares = [table(takers, group), table(&paths.state_means, group)];
            charts.extend(chart(glossary, group, (title, heading), shares, |share| {
                format!("{}%", brief((1e6 * share).round() / 1e4, 2))
            }));
        }
    }
    for (lever, entries) in groups::levers(glossary) {
        let bands = &paths.levers[entries];
        for (place, &group) in lever.by.iter().enumerate() {
            let table = |number: &dyn Fn(f64) -> f64| -> Table {
                let column = |step: usize| {
                    groups::sums(glossary, &lever.by, place, bands.iter().map(|own| number(own[step].mean)))
                };
                (0..bands[0].len()).map(column).collect()
            };
            let (words, means) =
                ((glossary.label(&lever.name), "Set to".into()), [table(&|mean| mean), table(&|_| 1.0)]);
            charts.extend(chart(glossary, group, words, means, |value| setting(glossary, lever, value)));
        }
    }
    charts.truncate(MAX_FANS);
    charts
}

/// A map of one table over another, unless that would read as 0 throughout.
fn chart(
    glossary: &Glossary,
    group: usize,
    (title, heading): (String, String),
    [parts, wholes]: [Table; 2],
    words: impl Fn(f64) -> String,
) -> Option<Chart> {
    let (group, steps, pace) = (&glossary.groups[group], parts.len(), pace(&glossary.calendar));
    let runs = |count: usize, most: usize| {
        let size = count.div_ceil(most).max(1);
        Vec::from_iter((0..count).step_by(size).map(|first| first..count.min(first + size)))
    };
    let (mut rows, columns) = (runs(group.labels.len(), MAX_ROWS), runs(steps, MAX_COLUMNS));
    // The first is drawn at the top.
    rows.reverse();
    let cells = rows.iter().flat_map(|row| {
        columns.iter().map(|column| {
            let [part, whole] = [&parts, &wholes]
                .map(|all| all[column.clone()].iter().flat_map(|own| &own[row.clone()]).sum::<f64>());
            if whole > 0.0 { part / whole } else { 0.0 }
        })
    });
    let cells = Vec::from_iter(cells);
    let [low, high] = [f64::min, f64::max].map(|pick| cells.iter().copied().fold(0.0, pick));
    if words(low) == words(high) {
        return None;
    }
    let shades = Vec::from_iter(
        cells.iter().map(|cell| (SHADES as f64 * (cell - low) / (high - low)).round() as usize),
    );
    let mut boxes = vec![Vec::new(); SHADES + 1];
    for (row, shades) in shades.chunks(columns.len()).enumerate() {
        let mut column = 0;
        for run in shades.chunk_by(|a, b| a == b) {
            let [from, to] =
                [columns[column].start, columns[column + run.len() - 1].end].map(|step| step as f64 * pace);
            boxes[run[0]].push([(from, row as f64 - 0.5), (to, row as f64 + 0.5)]);
            column += run.len();
        }
    }
    let level = |shade: usize| shade as f64 / SHADES as f64;
    let curves = boxes.into_iter().enumerate().filter(|(_, own)| !own.is_empty());
    let keys =
        KEYS.map(|shade| Key::patch(Ink::Shade(level(shade)), 1.0, words(low + level(shade) * (high - low))));
    let name = |row: &std::ops::Range<usize>| match &group.labels[row.clone()] {
        [first, .., last] => format!("{first} to {last}"),
        only => only.concat(),
    };
    let (label, mut x) =
        (glossary.label(&group.name), time_axis(&glossary.calendar, 0, &[0.0, steps as f64 * pace]));
    x.ends = (x.place(0.0), x.place(steps as f64 * pace));
    Some(Chart {
        title: format!("{title}, by {label}"),
        x,
        y: Axis::named(capital(&label), rows.iter().map(name).collect()),
        curves: curves
            .map(|(shade, own)| Curve { ink: Ink::Shade(level(shade)), shape: Shape::Boxes(own) })
            .collect(),
        legend: vec![(heading, keys.into())],
    })
}
