//! Fan charts: where the population, the levers and the stocks go.

use hedgefield::Band;
use hedgefield::population::{Calendar, Glossary};

use super::{Axis, Chart, Curve, Ink, Key, MAX_FANS, Shape, Stroke, coordinates, draw};
use crate::words::{agents, amount, capital};
use crate::{Quantity, Series, dates, groups};

/// The most steps that a fan draws; a longer one skips some.
const MAX_DRAWN: usize = 250;

/// A capacity is left out if it is more than so many times the highest path, which it would flatten.
const FAR: f64 = 20.0;

/// The same series under one kind of shocks.
pub(crate) struct Outlook<'a> {
    pub shocks: &'a str,
    pub is_adverse: bool,
    pub series: &'a [Series],
}

/// A chart for each series that is not always 0, with the stem of its file's name. Of too many of one kind, it takes
/// the largest. The paths begin at the step `first`.
pub(crate) fn charts(
    glossary: &Glossary,
    actions: &[String],
    first: usize,
    outlooks: &[Outlook],
) -> Vec<(String, Chart)> {
    let Some(&Outlook { series, .. }) = outlooks.first() else { return Vec::new() };
    let peak = |index: usize| {
        let bands = outlooks.iter().flat_map(|own| &own.series[index].bands);
        bands.map(|band| band.mean.abs()).fold(0.0, f64::max)
    };
    let mut charts = Vec::new();
    for quantity in Quantity::ALL {
        let is_shown = |own: &Series| own.quantity == quantity && own.is_informative(glossary, actions);
        let mut shown = Vec::from_iter((0..series.len()).filter(|&index| is_shown(&series[index])));
        shown.sort_by(|&a, &b| peak(b).total_cmp(&peak(a)));
        shown.truncate(MAX_FANS);
        shown.sort();
        for (number, index) in (1..).zip(shown) {
            let chart = fan(glossary, first, outlooks, index, peak(index));
            charts.extend(chart.map(|chart| (format!("{}-{number}", quantity.word()), chart)));
        }
    }
    charts
}

/// The words for an axis of agents whose greatest share is `peak`, and what a share is multiplied by along it.
pub(super) fn agents_axis(glossary: &Glossary, peak: f64) -> (&'static str, f64) {
    let Some(heads) = glossary.population else { return ("% of the population", 100.0) };
    magnitude(heads * peak).map_or(("Head count", heads), |(word, unit)| (word, heads / unit))
}

/// The word for the units of a large number, and their size.
fn magnitude(peak: f64) -> Option<(&'static str, f64)> {
    [("Millions", 1e6, 1e6), ("Thousands", 1e3, 1e4)]
        .into_iter()
        .find(|own| peak >= own.2)
        .map(|own| (own.0, own.1))
}

fn fan(glossary: &Glossary, first: usize, outlooks: &[Outlook], index: usize, peak: f64) -> Option<Chart> {
    let (Series { quantity, name, .. }, heads) = (&outlooks[0].series[index], glossary.heads());
    let (label, noun) = (glossary.label(name), glossary.population.map_or("share", |_| "number"));
    let (calendar, stem) = (&glossary.calendar, name.split('[').next().unwrap_or(name));
    let title = match quantity {
        Quantity::State if label == *name => format!("{noun} in {name}"),
        Quantity::Action => format!("{noun} taking “{label}”{}", dates::per_unit(calendar)),
        Quantity::Lever if glossary.presentation.flows.contains(name) => label + &dates::per_unit(calendar),
        _ => label,
    };
    let lever = groups::levers(glossary)
        .map(|own| own.0)
        .find(|own| *quantity == Quantity::Lever && own.name == stem);
    let range = lever.map(|lever| lever.domain.bounds());
    let (unit, scale) = match quantity {
        Quantity::State | Quantity::Action => agents_axis(glossary, peak / heads),
        _ => {
            let (scale, plain) = (glossary.scale(name), if lever.is_some() { "Set to" } else { "In stock" });
            magnitude(scale * range.map_or(peak, |[_, most]| most))
                .map_or((plain, scale), |(word, unit)| (word, scale / unit))
        }
    };
    // Agents come in heads, and what is left of them below this share is rounding.
    let shown = |value: f64| match quantity.counts_agents() {
        true => (1e14 * value / heads).round() / (1e14 / scale),
        false => scale * value,
    };
    let pace = pace(calendar);

    let (mut curves, mut shocks) = (Vec::new(), Vec::new());
    for outlook in outlooks {
        let (ink, stroke) = if outlook.is_adverse {
            (Ink::Adversary, Stroke::Dashed)
        } else {
            (Ink::Reference, Stroke::Solid)
        };
        let bands = &outlook.series[index].bands;
        let stride = bands.len().div_ceil(MAX_DRAWN).max(1);
        // A lever holds its value until the next decision.
        let ends = &[0, stride][..if *quantity == Quantity::Lever { 2 } else { 1 }];
        let points = |(step, band): (usize, &Band)| {
            let at = band.quantiles.map(shown);
            ends.iter().map(move |end| ((step + end) as f64 * pace, at))
        };
        let steps = Vec::from_iter(bands.iter().enumerate().step_by(stride).flat_map(points));
        let band = |low: usize, high: usize| {
            Shape::Band(steps.iter().map(|(x, at)| (*x, at[low], at[high])).collect())
        };
        let line = if *quantity == Quantity::Lever { Shape::Steps } else { Shape::Line };
        let median = line(stroke, steps.iter().map(|(x, at)| (*x, at[2])).collect());
        curves.extend([band(0, 4), band(1, 3), median].map(|shape| Curve { ink, shape }));
        shocks.push(Key::line(ink, stroke, outlook.shocks));
    }
    let (xs, mut ys) = coordinates(&curves);
    let spread = vec![
        Key::line(Ink::Black, Stroke::Solid, "median"),
        Key::patch(Ink::Black, 2.0 * draw::BAND_OPACITY, "half of them"),
        Key::band("nine in ten"),
    ];
    // A lever that stays at 0 is a decision, and so is worth seeing.
    let is_drawn = !quantity.counts_agents() || ys.iter().any(|&share| share > 0.0);
    let highest = ys.iter().copied().fold(0.0, f64::max);
    for own in glossary
        .presentation
        .capacities
        .iter()
        .filter(|own| own.of == *name && scale * own.level <= FAR * highest)
    {
        let level = if quantity.counts_agents() {
            agents(glossary, own.level)
        } else {
            amount(glossary.scale(name) * own.level)
        };
        let shape = Shape::Level((0.0, scale * own.level), format!("{}: {level}", own.name));
        curves.push(Curve { ink: Ink::Black, shape });
        ys.push(scale * own.level);
    }
    ys.extend(range.map_or(Vec::from_iter((*quantity != Quantity::State).then_some(0.0)), |ends| {
        ends.map(shown).into()
    }));
    is_drawn.then(|| Chart {
        title,
        x: time_axis(calendar, first, &xs),
        y: Axis::linear(unit.into(), &ys),
        curves,
        legend: vec![("Shocks".into(), shocks), ("Simulated futures".into(), spread)],
    })
}

/// How far along [`time_axis`] a step goes.
pub(super) fn pace(calendar: &Calendar) -> f64 {
    let counts_units =
        calendar.unit.is_some() && calendar.dates.is_empty() && dates::step_word(calendar).is_none();
    if counts_units { calendar.duration } else { 1.0 }
}

pub(super) fn time_axis(calendar: &Calendar, first: usize, xs: &[f64]) -> Axis {
    if let Some(dates @ [_, ..]) = calendar.dates.get(first..) {
        return Axis::dated(dates, xs);
    }
    let unit = dates::step_word(calendar).or(calendar.unit.as_deref()).unwrap_or("step");
    Axis::counting(format!("{}s from today", capital(unit)), xs)
}
