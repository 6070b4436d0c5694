//! How large the values are, so that no threshold depends on the units of the reward.

use crate::tabular::table::Dimensions;

/// Policies are tied within this share of a typical reward.
pub(super) const TIE: f64 = 1e-9;

/// The default tolerance, for rewards of order 1 or more.
pub(super) const TOLERANCE: f64 = 1e-6;

pub(super) struct ValueScale {
    /// A typical reward. It is a median, since a few ruinous states must not blur the rest.
    pub typical: f64,
    /// The greatest value less the least.
    pub span: f64,
    pub largest: f64,
}

impl ValueScale {
    /// `share` is the part of a value that one step's reward makes up.
    pub fn of(values: &[f64], share: f64) -> Self {
        let (least, most) = range(values);
        let sample = values.iter().step_by((values.len() / 512) | 1);
        let mut sizes: Vec<f64> = sample.map(|value| value.abs()).filter(|&size| size > 0.0).collect();
        let largest = most.max(-least);
        let median = match sizes.len() {
            0 => largest,
            count => *sizes.select_nth_unstable_by(count / 2, f64::total_cmp).1,
        };
        Self { typical: share * median, span: most - least, largest }
    }

    pub fn tie(&self, ulps: f64) -> f64 {
        (TIE * self.typical.min(self.span)).max(4.0 * ulps * self.largest)
    }

    pub fn tolerance(&self) -> f64 {
        TOLERANCE * self.typical.min(1.0)
    }
}

/// The relative rounding error allowed for in one value of a sweep.
pub(super) fn ulps(shape: Dimensions) -> f64 {
    f64::EPSILON * (4.0 + (shape.width * shape.shocks as f64).sqrt())
}

/// The residual that a Newton step's linear solve may leave. The step's own error is about the square of
/// the last one, so solving further is wasted.
pub(super) fn newton_accuracy(residual: f64, magnitude: f64, goal: f64) -> f64 {
    ((residual / magnitude).clamp(1e-7, 1e-3) * residual).max(0.1 * goal)
}

/// The maximum in one instruction. It is `a` if either is NaN.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// The least and the greatest.
pub(crate) fn range(values: &[f64]) -> (f64, f64) {
    let widen = |(least, most): (f64, f64), &x: &f64| {
        (if x < least { x } else { least }, if x > most { x } else { most })
    };
    // In lanes, so that it takes vector instructions.
    let (chunks, rest) = values.as_chunks::<8>();
    let (mut least, mut most) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
    for chunk in chunks {
        (0..8).for_each(|lane| (least[lane], most[lane]) = widen((least[lane], most[lane]), &chunk[lane]));
    }
    let ends = rest.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen);
    if chunks.is_empty() {
        ends
    } else {
        (least.into_iter().fold(ends.0, f64::min), most.into_iter().fold(ends.1, f64::max))
    }
}
