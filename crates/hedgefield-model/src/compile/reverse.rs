//! Reverse-mode differentiation of a graph, into more nodes of the same graph.
//!
//! A step, a comparison or a sign has the derivative 0. So has any operation where its own would be infinite or
//! undefined, as in the branch of an `if` that is not taken. At a kink the derivative is that of one side.

use super::graph::{Graph, Id, Input, Node};
use crate::expression::Op;

/// For each node that `graph` had, the derivative in it of the sum of each output times its seed, unless that is 0.
/// Nothing passes through a leaf.
pub(super) fn derivatives(
    graph: &mut Graph,
    seeded: &[(Id, Id)],
    is_leaf: impl Fn(Id) -> bool,
) -> Vec<Option<Id>> {
    let is_active = graph.depending(|input| matches!(input, Input::Situation(_) | Input::Decision(_)));
    let mut found = vec![None; graph.nodes.len()];
    let add = |graph: &mut Graph, found: &mut [Option<Id>], id: Id, term: Id| {
        let own = &mut found[id as usize];
        *own = Some(own.map_or(term, |sum| graph.apply(Op::Add, &[sum, term])));
    };
    for &(output, seed) in seeded.iter().filter(|(output, _)| is_active[*output as usize]) {
        add(graph, &mut found, output, seed);
    }
    for id in (0..found.len() as Id).rev().filter(|&id| !is_leaf(id)) {
        let (Some(outer), Node::Apply(op, operands)) = (found[id as usize], graph.nodes[id as usize]) else {
            continue;
        };
        for (place, &operand) in operands[..op.arity()].iter().enumerate() {
            if let Some(slope) =
                is_active[operand as usize].then(|| partial(graph, op, operands, id, place)).flatten()
            {
                let slope = graph.apply(Op::Finite, &[slope]);
                let term = if graph.value(slope) == Some(-1.0) {
                    graph.apply(Op::Neg, &[outer])
                } else {
                    graph.apply(Op::Mul, &[outer, slope])
                };
                add(graph, &mut found, operand, term);
            }
        }
    }
    found
}

/// The derivative of `result` in its operand at one place, unless that is 0.
fn partial(graph: &mut Graph, op: Op, [a, b, _]: [Id; 3], result: Id, place: usize) -> Option<Id> {
    let (zero, one) = (graph.constant(0.0), graph.constant(1.0));
    let mut of = |op: Op, operands: &[Id]| graph.apply(op, operands);
    Some(match (op, place) {
        (Op::Add, _) | (Op::Sub, 0) | (Op::Finite, _) => one,
        (Op::Sub | Op::Neg, _) => of(Op::Neg, &[one]),
        (Op::Mul | Op::Weigh, _) => [b, a][place],
        (Op::Div, 0) => of(Op::Div, &[one, b]),
        (Op::Div, _) => {
            let ratio = of(Op::Div, &[result, b]);
            of(Op::Neg, &[ratio])
        }
        (Op::Pow, 0) => {
            let lower = of(Op::Sub, &[b, one]);
            let power = of(Op::Pow, &[a, lower]);
            of(Op::Mul, &[b, power])
        }
        (Op::Pow, _) => {
            let log = of(Op::Log, &[a]);
            of(Op::Mul, &[result, log])
        }
        (Op::Min, 0) => of(Op::Less, &[a, b]),
        (Op::Min, _) => of(Op::LessEqual, &[b, a]),
        (Op::Max, 0) => of(Op::Less, &[b, a]),
        (Op::Max, _) => of(Op::LessEqual, &[a, b]),
        (Op::If, 1) => of(Op::NotEqual, &[a, zero]),
        (Op::If, 2) => of(Op::Equal, &[a, zero]),
        (Op::Abs, _) => of(Op::Sign, &[a]),
        (Op::Exp, _) => result,
        (Op::Expm1, _) => of(Op::Add, &[result, one]),
        (Op::Log, _) => of(Op::Div, &[one, a]),
        (Op::Log1p, _) => {
            let whole = of(Op::Add, &[one, a]);
            of(Op::Div, &[one, whole])
        }
        (Op::Sqrt, _) => {
            let twice = of(Op::Add, &[result, result]);
            of(Op::Div, &[one, twice])
        }
        (Op::Sin, _) => of(Op::Cos, &[a]),
        (Op::Cos, _) => {
            let sine = of(Op::Sin, &[a]);
            of(Op::Neg, &[sine])
        }
        (
            Op::If | Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual | Op::Sign | Op::Floor | Op::Round,
            _,
        ) => return None,
    })
}
