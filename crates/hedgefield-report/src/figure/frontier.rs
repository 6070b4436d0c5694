//! One outcome against another.

use std::path::Path;

use super::{Axis, Chart, Curve, Format, Ink, Key, Shape, Stroke, coordinates, draw};
use crate::{Draft, WriteError};

/// The plans that trade one outcome against another, with other policies beside them.
pub struct FrontierFigure {
    /// The model's name.
    pub name: String,
    /// What each axis measures.
    pub labels: [String; 2],
    /// The plans, in order.
    pub points: Vec<(f64, f64)>,
    /// The same in the worst case, if there is one.
    pub worst_cases: Vec<(f64, f64)>,
    /// The other policies, by name.
    pub others: Vec<(String, (f64, f64))>,
}

impl FrontierFigure {
    /// Writes it, whole or not at all.
    pub fn write(&self, path: &Path, format: Format) -> Result<(), WriteError> {
        let mut curves =
            vec![Curve { ink: Ink::Reference, shape: Shape::Line(Stroke::Solid, self.points.clone()) }];
        let mut keys = vec![Key::line(Ink::Reference, Stroke::Solid, "best plans, expected")];
        if !self.worst_cases.is_empty() {
            curves.push(Curve {
                ink: Ink::Adversary,
                shape: Shape::Line(Stroke::Dashed, self.worst_cases.clone()),
            });
            keys.push(Key::line(Ink::Adversary, Stroke::Dashed, "in the worst case"));
        }
        let mark = |ink, label: String, point| Curve { ink, shape: Shape::Mark(point, label) };
        curves.extend(
            (1..).zip(&self.points).map(|(number, &point)| mark(Ink::Reference, format!("{number}"), point)),
        );
        curves.extend(self.others.iter().map(|(name, point)| mark(Ink::Black, name.clone(), *point)));
        keys.push(Key::patch(Ink::Black, 1.0, "others, expected"));
        let ((xs, ys), [x, y]) = (coordinates(&curves), self.labels.clone());
        let title = format!("{}: the trade-off", self.name);
        let legend = vec![("Policies".into(), keys)];
        let chart = Chart { title, x: Axis::linear(x, &xs), y: Axis::linear(y, &ys), curves, legend };
        Draft::write(path, |file| file.write_all(&draw::file(&chart, format)?))?.replace()
    }
}
