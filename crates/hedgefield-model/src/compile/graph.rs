//! A graph of arithmetic in which constants are folded and each distinct operation appears once.

use std::collections::HashMap;

use hedgefield::population::Batch;

use crate::expression::Op;

/// The index of a node. Operands come before the nodes that use them.
pub(super) type Id = u32;

/// The most values that [`Graph::possible_values`] lists.
const MAX_POSSIBLE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The bits of a number.
    Constant(u64),
    Input(Input),
    /// Operands past the operation's arity repeat the first.
    Apply(Op, [Id; 3]),
}

/// A column of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Share(u32),
    /// The chance of an action, given a state.
    Policy(u32, u32),
}

impl Input {
    #[inline(always)]
    pub fn column(self, batch: &Batch) -> &[f64] {
        match self {
            Self::Share(state) => batch.share(state as usize),
            Self::Policy(state, action) => batch.policy(state as usize, action as usize),
        }
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    ids: HashMap<Node, Id>,
    /// The possible values of the first nodes; empty where they are not a short list.
    possible: Vec<Vec<f64>>,
}

impl Graph {
    pub fn add(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as Id - 1
        })
    }

    pub fn constant(&mut self, number: f64) -> Id {
        self.add(Node::Constant(number.to_bits()))
    }

    /// The node's value, if it is a constant.
    pub fn value(&self, id: Id) -> Option<f64> {
        match self.nodes[id as usize] {
            Node::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn apply(&mut self, op: Op, operands: &[Id]) -> Id {
        let [a, b, c] = [0, 1, 2].map(|index| *operands.get(index).unwrap_or(&operands[0]));
        match (op, self.value(a), self.value(b), self.value(c)) {
            (_, Some(a), Some(b), Some(c)) => self.constant(op.apply(a, b, c)),
            (Op::Add, Some(0.0), ..) | (Op::Mul, Some(1.0), ..) => b,
            (Op::Add | Op::Sub, _, Some(0.0), _) | (Op::Mul | Op::Div | Op::Pow, _, Some(1.0), _) => a,
            (Op::Weigh, Some(0.0), ..) | (Op::Weigh, _, Some(0.0), _) => self.constant(0.0),
            (Op::Weigh, Some(_), ..) => self.apply(Op::Mul, &[a, b]),
            (Op::Weigh, _, Some(value), _) if value.is_finite() => self.apply(Op::Mul, &[a, b]),
            (Op::Pow, _, Some(0.5), _) => self.apply(Op::Sqrt, &[a]),
            (Op::Pow, _, Some(power @ (2.0 | 3.0 | 4.0)), _) => {
                (1..power as usize).fold(a, |product, _| self.apply(Op::Mul, &[product, a]))
            }
            (Op::Add | Op::Mul, ..) => self.add(Node::Apply(op, [a.min(b), a.max(b), a.min(b)])),
            _ => self.add(Node::Apply(op, [a, b, c])),
        }
    }

    pub fn sum(&mut self, terms: impl IntoIterator<Item = Id>) -> Id {
        let sum = terms.into_iter().reduce(|sum, term| self.apply(Op::Add, &[sum, term]));
        sum.unwrap_or_else(|| self.constant(0.0))
    }

    /// The sum of weight times value over `pairs`, with one product for each distinct value.
    pub fn weighted_sum(&mut self, pairs: impl IntoIterator<Item = (Id, Id)>) -> Id {
        let mut pairs: Vec<_> =
            pairs.into_iter().filter(|&(_, value)| self.value(value) != Some(0.0)).collect();
        pairs.sort_by_key(|&(_, value)| value);
        pairs.chunk_by(|a, b| a.1 == b.1).fold(self.constant(0.0), |sum, group| {
            let weight = self.sum(group.iter().map(|&(weight, _)| weight));
            let product = self.apply(Op::Weigh, &[weight, group[0].1]);
            self.apply(Op::Add, &[sum, product])
        })
    }

    /// A short list with every value but NaN that the node can take, if one is evident.
    pub fn possible_values(&mut self, id: Id) -> Option<&[f64]> {
        while self.possible.len() <= id as usize {
            let of = |id: Id| &self.possible[id as usize];
            let mut values = match self.nodes[self.possible.len()] {
                Node::Constant(bits) => vec![f64::from_bits(bits)],
                Node::Input(_) => Vec::new(),
                Node::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual, _) => vec![0.0, 1.0],
                Node::Apply(Op::Sign, _) => vec![-1.0, -0.0, 0.0, 1.0],
                Node::Apply(Op::If, [_, b, c]) if !of(b).is_empty() && !of(c).is_empty() => {
                    [&of(b)[..], of(c)].concat()
                }
                Node::Apply(Op::If | Op::Weigh, _) => Vec::new(),
                Node::Apply(op, [a, ..]) if op.arity() == 1 => {
                    of(a).iter().map(|&a| op.apply(a, a, a)).collect()
                }
                Node::Apply(op, [a, b, _]) => {
                    of(a).iter().flat_map(|&a| of(b).iter().map(move |&b| op.apply(a, b, a))).collect()
                }
            };
            values.sort_by(f64::total_cmp);
            values.dedup_by_key(|value| value.to_bits());
            self.possible.push(if values.len() <= MAX_POSSIBLE { values.to_vec() } else { Vec::new() });
        }
        Some(&self.possible[id as usize][..]).filter(|values| !values.is_empty())
    }
}

/// The value of every node in one case: slow, for explaining a fault.
pub(super) fn evaluate(nodes: &[Node], batch: &Batch, case: usize) -> Vec<f64> {
    let mut values: Vec<f64> = Vec::with_capacity(nodes.len());
    for &node in nodes {
        values.push(match node {
            Node::Constant(bits) => f64::from_bits(bits),
            Node::Input(input) => input.column(batch)[case],
            Node::Apply(op, operands) => {
                let [a, b, c] = operands.map(|id| values[id as usize]);
                op.apply(a, b, c)
            }
        });
    }
    values
}
