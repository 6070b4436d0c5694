//! Each radius's protection under the adverse law, against its price under the reference law.

use hedgefield::study::{Measured, Offer, Study};

use super::{Axis, Chart, Curve, Ink, Key, Shape, Stroke, coordinates};
use crate::words::{brief, is_finding};

pub(super) fn chart(study: &Study) -> Option<Chart> {
    let own = study.briefing().map(|briefing| briefing.radius);
    let offers = study.choosing()?.offers;
    let measured =
        offers.iter().map(|offer| Some([offer.price, offer.protection?])).collect::<Option<Vec<_>>>()?;
    if measured.as_flattened().iter().all(|own| own.value.abs() < 1e-12) {
        return None;
    }
    let point = |(offer, pair): (&Offer, &[Measured; 2])| {
        (offer.radius, pair.map(|own| if is_finding(own, offer.grid_error) { own.value } else { 0.0 }).into())
    };
    let mut points: Vec<(f64, (f64, f64))> = offers.iter().zip(&measured).map(point).collect();
    let line = Shape::Line(Stroke::Solid, points.iter().map(|(_, point)| *point).collect());
    let mut curves = vec![Curve { ink: Ink::Reference, shape: line }];
    // Of radii that share a place, the model's own is shown, or else the smallest.
    let chosen = points.iter().find(|(radius, _)| Some(*radius) == own).copied();
    points.retain(|(_, point)| chosen.is_none_or(|(_, chosen)| *point != chosen));
    let mark = |ink, (radius, point)| Curve { ink, shape: Shape::Mark(point, brief(radius, 3)) };
    curves.extend(chosen.map(|point| mark(Ink::Black, point)));
    curves.extend(points.into_iter().map(|point| mark(Ink::Reference, point)));
    // It took its label first, and is drawn again on top.
    curves
        .extend(chosen.map(|(_, point)| Curve { ink: Ink::Black, shape: Shape::Mark(point, String::new()) }));
    let mut keys = vec![Key::line(Ink::Reference, Stroke::Solid, "each radius's plan")];
    keys.extend(
        chosen.map(|(radius, _)| Key::patch(Ink::Black, 1.0, format!("this plan, {}", brief(radius, 3)))),
    );
    let (xs, ys) = coordinates(&curves);
    Some(Chart {
        title: format!("{}: what caution costs and saves", study.name),
        x: Axis::linear("Price, if the odds are right".into(), &xs),
        y: Axis::linear("Protection, if they are adverse".into(), &ys),
        curves,
        legend: vec![("Radius".into(), keys)],
    })
}
