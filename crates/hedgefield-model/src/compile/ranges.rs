//! Bounds on each node over all situations and decisions, so that a check that cannot fail is never run.
//!
//! Rounding never reverses an order, so bounds that are rounded as the values are still hold.

use super::graph::Node;
use crate::expression::Op;

/// The least and the greatest value, both finite. A node that may be infinite or NaN has none.
pub(super) type Range = Option<[f64; 2]>;

/// Shares and chances that sum to 1 may pass it by rounding.
pub(super) const WHOLE: f64 = 1.0 + 1e-14;

/// The range of a node, from those of the nodes before it.
pub(super) fn of(node: Node, ranges: &[Range]) -> Range {
    let range = match node {
        Node::Constant(bits) => Some([f64::from_bits(bits); 2]),
        Node::Input(_) => None,
        Node::Apply(op, operands) => apply(op, operands.map(|id| ranges[id as usize])),
    };
    range.filter(|ends| ends.iter().all(|end| end.is_finite()))
}

fn apply(op: Op, [a, b, c]: [Range; 3]) -> Range {
    let (a, b, c) = (a?, b?, c?);
    let span = |values: [f64; 4]| [f64::min, f64::max].map(|pick| values.into_iter().fold(values[0], pick));
    // For an operation that moves one way with each operand.
    let corners = || span([(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| op.apply(a[i], b[j], 0.0)));
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Weigh | Op::Min | Op::Max | Op::Neg | Op::Sign => Some(corners()),
        Op::Floor | Op::Round | Op::Finite => Some(corners()),
        Op::Sin | Op::Cos => Some([-1.0, 1.0]),
        Op::Div => (b[0] > 0.0 || b[1] < 0.0).then(corners),
        Op::Sqrt => (a[0] >= 0.0).then(corners),
        Op::Abs => Some([0.0, corners()[1]]),
        // The last place may be off either way.
        Op::Exp => Some([0.0, corners()[1] * WHOLE]),
        Op::Expm1 => Some([(corners()[0] * WHOLE).clamp(-1.0, 0.0), (corners()[1] * WHOLE).max(0.0)]),
        Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual => Some([0.0, 1.0]),
        Op::If => Some(span([b[0], b[1], c[0], c[1]])),
        Op::Pow | Op::Log | Op::Log1p => None,
    }
}
