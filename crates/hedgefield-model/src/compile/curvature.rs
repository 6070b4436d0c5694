//! How each node bends in the joint shares, by the rules of disciplined convex programming (Grant, Boyd and Ye, 2006).
//! They never claim too much, but may miss what a function's form hides.

use hedgefield::population::Curvature::{self, Affine, Concave, Continuous, Convex, Unknown};

use super::graph::{Id, Input, Node};
use super::routine::Lowered;
use crate::expression::Op;

impl Lowered {
    /// The curvature of each output.
    pub fn curvatures(&self) -> Vec<Curvature> {
        let (graph, world) = (&self.graph, &self.equations.world);
        let (states, actions) = (world.split_states.count() as u32, world.actions.count() as u32);
        let varies = graph.depending(|input| matches!(input, Input::Situation(_) | Input::Decision(_)));
        let is_joint = |share: Id, chance: Id| match [share, chance].map(|id| graph.nodes[id as usize]) {
            [Node::Input(Input::Situation(state)), Node::Input(Input::Decision(entry))] => {
                state < states && entry / actions == state
            }
            _ => false,
        };
        let is_positive = |id: Id| graph.range(id).is_some_and(|range| range[0] >= 0.0);
        let scaled = |own: Curvature, factor: Id| match graph.range(factor) {
            Some([least, _]) if least >= 0.0 => own,
            Some([_, most]) if most <= 0.0 => own.negated(),
            _ => own.and(own.negated()),
        };
        let mut all = Vec::<Curvature>::with_capacity(graph.nodes.len());
        for (&node, &is_varying) in graph.nodes.iter().zip(&varies) {
            let (op, [a, b, c]) = match node {
                Node::Apply(op, operands) if is_varying => (op, operands),
                // A chance is a ratio of joint shares.
                Node::Input(Input::Decision(entry)) if entry < states * actions => {
                    all.push(Continuous);
                    continue;
                }
                _ => {
                    all.push(Affine);
                    continue;
                }
            };
            let ([first, second, third], is_fixed) =
                ([a, b, c].map(|id| all[id as usize]), |id: Id| !varies[id as usize]);
            all.push(match op {
                Op::Add => first.and(second),
                Op::Sub => first.and(second.negated()),
                Op::Neg => first.negated(),
                Op::Mul | Op::Weigh if is_joint(a, b) || is_joint(b, a) => Affine,
                Op::Mul | Op::Weigh | Op::Div if is_fixed(b) => scaled(first, b),
                Op::Mul | Op::Weigh if is_fixed(a) => scaled(second, a),
                Op::Mul | Op::Weigh if a == b && (first == Affine || first == Convex && is_positive(a)) => {
                    Convex
                }
                Op::Abs if first == Affine => Convex,
                Op::Max | Op::Exp | Op::Expm1 => Convex.and(first).and(second),
                Op::Min => Concave.and(first).and(second),
                Op::If if is_fixed(a) => second.and(third),
                Op::If if graph.is_power_less_one(a, b, c) => Continuous.and(third),
                Op::If | Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual => Unknown,
                Op::Sign | Op::Floor | Op::Round | Op::Finite => Unknown,
                _ => Continuous.and(first).and(second),
            });
        }
        self.outputs.iter().map(|&id| all[id as usize]).collect()
    }
}
