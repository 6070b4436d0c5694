//! The study's figures. Each is described as a [`Chart`], which `draw` alone turns into SVG.

mod axis;
mod convergence;
mod draw;
mod gains;
mod profile;
mod values;

pub use convergence::convergence_svg;
pub use profile::profile_svg;
pub use values::values_svg;

use axis::Axis;

/// Curves on two axes, with a legend at the right.
struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    curves: Vec<Curve>,
    /// Headed groups of legend entries.
    legend: Vec<(String, Vec<Key>)>,
}

struct Curve {
    ink: Ink,
    shape: Shape,
}

enum Shape {
    /// Points (x, y), joined in order.
    Line(Stroke, Vec<(f64, f64)>),
    /// Triples (x, low, high).
    Band(Vec<(f64, f64, f64)>),
}

#[derive(Clone, Copy, PartialEq)]
enum Stroke {
    Solid,
    Dashed,
}

#[derive(Clone, Copy)]
enum Ink {
    Black,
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
struct Key {
    ink: Ink,
    stroke: Option<Stroke>,
    label: String,
}

impl Key {
    fn line(ink: Ink, stroke: Stroke, label: impl Into<String>) -> Self {
        Self { ink, stroke: Some(stroke), label: label.into() }
    }

    fn band(label: impl Into<String>) -> Self {
        Self { ink: Ink::Black, stroke: None, label: label.into() }
    }
}

impl Shape {
    /// Every point that the axes must hold.
    fn extremes(&self) -> Vec<(f64, f64)> {
        match self {
            Self::Line(_, points) => points.clone(),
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
