//! The figures of a study or a simulation. Each is described as a [`Chart`], which `draw` alone turns into a file or a part of the report.

mod axis;
mod convergence;
mod draw;
mod fans;
mod frontier;
mod gains;
mod heat;
mod plan;
mod profile;
mod tradeoff;
mod values;

use std::path::Path;

use hedgefield::study::{Study, Sweep};
use hedgefield::{Model, SimulateOptions};

pub(crate) use draw::{colour, file, inline};
pub use frontier::FrontierFigure;

use axis::Axis;

use crate::{AboutMdp, Draft, Quantity, Series, WriteError};

/// The most series of one kind that get a fan chart.
const MAX_FANS: usize = 12;

/// A kind of file for figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Vector graphics for the web.
    Svg,
    /// Vector graphics for print, with their fonts.
    Pdf,
    /// Pixels, 1600 wide.
    Png,
}

impl Format {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Svg, Self::Pdf, Self::Png];

    /// The ending of its files' names.
    pub fn extension(self) -> &'static str {
        ["svg", "pdf", "png"][self as usize]
    }
}

impl std::str::FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|format| text.trim().eq_ignore_ascii_case(format.extension()));
        named.ok_or_else(|| format!("`{text}` is not a format for figures; use svg, pdf or png"))
    }
}

/// Every figure of a study, with the stem of its file's name.
pub(crate) fn charts(sweep: &Sweep, mdp: Option<&AboutMdp>) -> Vec<(String, Chart)> {
    let basis = |study: &Study| if mdp.is_some() { "in the MDP" } else { study.basis() };
    let swept = sweep.settings.first().and_then(|(_, first)| values::chart(sweep, basis(first)));
    let mut charts =
        vec![("values".into(), swept.or_else(|| values::of_mdp(&sweep.settings.first()?.1, mdp?)))];
    if let [(_, study)] = &sweep.settings[..] {
        charts.push(("profile".into(), Some(profile::chart(study, basis(study)))));
        charts.push(("convergence".into(), convergence::chart(study)));
        charts.push(("tradeoff".into(), tradeoff::chart(study)));
        charts.extend(plan::charts(study));
    }
    charts.into_iter().filter_map(|(stem, chart)| Some((stem, chart?))).collect()
}

/// Writes one figure, with a fan chart for each of a simulation's series.
pub fn write_paths_figure(
    (path, format): (&Path, Format),
    title: &str,
    model: &Model,
    options: &SimulateOptions,
    series: &[Series],
) -> Result<(), WriteError> {
    let usual = options.law.as_ref().map_or("as expected", |_| "the odds given");
    let shocks = if options.adversary { "worst case" } else { usual };
    let outlook = fans::Outlook { shocks, is_adverse: options.adversary, series };
    let charts = fans::charts(&model.glossary(), &model.actions.names, options.step, &[outlook]);
    let charts = Vec::from_iter(charts.into_iter().map(|(_, chart)| chart));
    Draft::write(path, |file| file.write_all(&draw::sheet(title, &charts, format)?))?.replace()
}

/// Every stem that [`charts`] can give.
pub(crate) fn stems() -> impl Iterator<Item = String> {
    let numbered = Quantity::ALL.map(|quantity| (quantity.word(), MAX_FANS));
    let numbered = numbered
        .into_iter()
        .chain([("heat", MAX_FANS), ("map", 2)])
        .flat_map(|(kind, most)| (1..=most).map(move |number| format!("{kind}-{number}")));
    ["values", "profile", "convergence", "tradeoff", "shocks"].map(String::from).into_iter().chain(numbered)
}

/// Curves on two axes, with a legend.
pub(crate) struct Chart {
    /// The model's name, a colon, and what this shows.
    pub title: String,
    x: Axis,
    y: Axis,
    curves: Vec<Curve>,
    /// Headed groups of legend entries.
    pub legend: Vec<(String, Vec<Key>)>,
}

struct Curve {
    ink: Ink,
    shape: Shape,
}

enum Shape {
    /// Points (x, y), joined in order.
    Line(Stroke, Vec<(f64, f64)>),
    /// Likewise, for a value that is held between them, so that no point is marked.
    Steps(Stroke, Vec<(f64, f64)>),
    /// Triples (x, low, high).
    Band(Vec<(f64, f64, f64)>),
    /// Filled rectangles, each by two opposite corners.
    Boxes(Vec<[(f64, f64); 2]>),
    /// One point, with its label.
    Mark((f64, f64), String),
    /// A level line across the chart through a point, with its label.
    Level((f64, f64), String),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stroke {
    Solid,
    Dashed,
}

#[derive(Clone, Copy)]
pub(crate) enum Ink {
    Black,
    /// The reference law, and the adversary: a pair that reads without colour vision.
    Reference,
    Adversary,
    /// A place from 0 to 1 on a ramp from nearly white to dark blue.
    Shade(f64),
    /// A place from 0 to 1 on a ramp from dark to light that reads without colour vision.
    Ramp(f64),
}

impl Ink {
    /// The colour of one of `count` curves in rising order.
    fn ranked(rank: usize, count: usize) -> Self {
        Self::Ramp(if count > 1 { rank as f64 / (count - 1) as f64 } else { 0.3 })
    }
}

/// One legend entry: a stroke, or with none a patch of band.
pub(crate) struct Key {
    pub ink: Ink,
    pub stroke: Option<Stroke>,
    /// The patch's.
    pub opacity: f64,
    pub label: String,
}

impl Key {
    fn line(ink: Ink, stroke: Stroke, label: impl Into<String>) -> Self {
        Self { ink, stroke: Some(stroke), opacity: 1.0, label: label.into() }
    }

    fn band(label: impl Into<String>) -> Self {
        Self::patch(Ink::Black, draw::BAND_OPACITY, label)
    }

    fn patch(ink: Ink, opacity: f64, label: impl Into<String>) -> Self {
        Self { ink, stroke: None, opacity, label: label.into() }
    }
}

impl Shape {
    /// Every point that the axes must hold.
    fn extremes(&self) -> Vec<(f64, f64)> {
        match self {
            Self::Line(_, points) | Self::Steps(_, points) => points.clone(),
            Self::Boxes(boxes) => boxes.concat(),
            Self::Mark(point, _) | Self::Level(point, _) => vec![*point],
            Self::Band(spans) => spans.iter().flat_map(|&(x, low, high)| [(x, low), (x, high)]).collect(),
        }
    }
}

/// All the x and all the y of some curves.
fn coordinates(curves: &[Curve]) -> (Vec<f64>, Vec<f64>) {
    curves.iter().flat_map(|curve| curve.shape.extremes()).unzip()
}

/// A radius or a drift as a label.
fn short(value: f64) -> String {
    let value = value as f32;
    if value == 0.0 || (1e-4..1e6).contains(&value) { format!("{value}") } else { format!("{value:e}") }
}
