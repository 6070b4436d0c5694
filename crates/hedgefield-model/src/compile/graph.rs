//! A graph of arithmetic in which constants are folded and each distinct operation appears once.

use std::collections::HashMap;

use hedgefield::population::Batch;

use crate::expression::Op;

/// The index of a node. Operands come before the nodes that use them.
pub(super) type Id = u32;

/// The most factors of a product that is kept from cancelling against 1.
const MAX_FACTORS: usize = 6;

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
        if let Some(id) = self.without_cancellation(op, a, b) {
            return id;
        }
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

    /// `1 - exp(-x)`, `1 - (1 - x)^n`, `log(1 + x)` and the like, in a form that is not 0 for tiny x. A planner
    /// would take that 0 for the end of an epidemic.
    fn without_cancellation(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let (power, negated) = match (op, self.value(a), self.value(b)) {
            (Op::Log, ..) if self.is_sum(a) => {
                return self.less_one(a, MAX_FACTORS).map(|small| self.apply(Op::Log1p, &[small]));
            }
            (Op::Sub, Some(1.0), _) => (b, true),
            (Op::Sub, _, Some(1.0)) | (Op::Add, _, Some(-1.0)) => (a, false),
            (Op::Add, Some(-1.0), _) => (b, false),
            _ => return None,
        };
        let small = self.less_one(power, MAX_FACTORS).filter(|_| !self.is_sum(power))?;
        Some(if negated { self.apply(Op::Neg, &[small]) } else { small })
    }

    fn is_sum(&self, id: Id) -> bool {
        matches!(self.node(id), Some((Op::Add | Op::Sub, ..)))
    }

    fn node(&self, id: Id) -> Option<(Op, Id, Id)> {
        if let Node::Apply(op, [a, b, _]) = self.nodes[id as usize] { Some((op, a, b)) } else { None }
    }

    /// A node less 1, if its form gives that with no subtraction.
    fn less_one(&mut self, id: Id, depth: usize) -> Option<Id> {
        let ((op, a, b), depth) = (self.node(id)?, depth.checked_sub(1)?);
        match (op, self.value(a), self.value(b)) {
            (Op::Exp, ..) => Some(self.apply(Op::Expm1, &[a])),
            (Op::Add, Some(1.0), _) => Some(b),
            (Op::Add, _, Some(1.0)) => Some(a),
            (Op::Sub, Some(1.0), _) => Some(self.apply(Op::Neg, &[b])),
            // ab - 1 = (a - 1) + a (b - 1)
            (Op::Mul, ..) => {
                let (first, second) = (self.less_one(a, depth)?, self.less_one(b, depth)?);
                let rest = self.apply(Op::Mul, &[a, second]);
                Some(self.apply(Op::Add, &[first, rest]))
            }
            (Op::Pow, base, _) => {
                let log = match base {
                    Some(base) => (base > 0.0).then(|| self.constant(base.ln()))?,
                    None => self.less_one(a, depth).map(|small| self.apply(Op::Log1p, &[small]))?,
                };
                let (zero, one, exponent) =
                    (self.constant(0.0), self.constant(1.0), self.apply(Op::Mul, &[log, b]));
                let (positive, small) =
                    (self.apply(Op::Less, &[zero, a]), self.apply(Op::Expm1, &[exponent]));
                // A base of 0 or less has no logarithm.
                let plain = self.add(Node::Apply(Op::Sub, [id, one, id]));
                Some(if base.is_some() { small } else { self.apply(Op::If, &[positive, small, plain]) })
            }
            _ => None,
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
