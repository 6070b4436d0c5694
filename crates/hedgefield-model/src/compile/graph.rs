//! A graph of arithmetic in which constants are folded and each distinct operation appears once.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::ranges::{self, Range};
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

/// A number that differs from one case, or one moment, to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Situation(u32),
    Decision(u32),
    /// A coordinate of the case's own shock.
    Shock(u32),
    /// The place of that shock among the values.
    Drawn,
    Step,
    Time,
    /// An array by step, and the place in it of the first step's entry.
    Scheduled(u32, u32),
    /// A derivative, which whoever runs the program puts in place.
    Seed(u32),
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    ranges: Vec<Range>,
    ids: HashMap<Node, Id, FixedState>,
    /// The possible values of the first nodes; empty where they are not a short list.
    possible: Vec<Vec<f64>>,
}

impl Graph {
    fn add(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.ranges.push(ranges::of(node, &self.ranges));
            self.nodes.push(node);
            self.nodes.len() as Id - 1
        })
    }

    pub fn input(&mut self, input: Input, range: Range) -> Id {
        let id = self.add(Node::Input(input));
        self.ranges[id as usize] = range.or(self.range(id));
        id
    }

    pub fn range(&self, id: Id) -> Range {
        self.ranges[id as usize]
    }

    /// Notes that a node stays within bounds that its operands do not show, as a mean does.
    pub fn narrow(&mut self, id: Id, [low, high]: [f64; 2]) {
        if let (Some(own), Node::Apply(..)) = (&mut self.ranges[id as usize], self.nodes[id as usize]) {
            let slack = |end: f64| end.abs() * (ranges::WHOLE - 1.0);
            *own = [own[0].max(low - slack(low)), own[1].min(high + slack(high))];
        }
    }

    /// For each node, whether it is an input that passes a test, or depends on one.
    pub fn depending(&self, test: impl Fn(Input) -> bool) -> Vec<bool> {
        let mut depends = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            depends.push(match node {
                Node::Constant(_) => false,
                Node::Input(input) => test(input),
                Node::Apply(_, operands) => operands.iter().any(|&id| depends[id as usize]),
            });
        }
        depends
    }

    /// How often each node is read, by `roots` and by the nodes that those need. A leaf needs none.
    pub fn reads(&self, roots: impl IntoIterator<Item = Id>, is_leaf: impl Fn(Id) -> bool) -> Vec<u32> {
        let mut reads = vec![0; self.nodes.len()];
        roots.into_iter().for_each(|id| reads[id as usize] += 1);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if let (Node::Apply(op, operands), true) = (node, reads[id] > 0 && !is_leaf(id as Id)) {
                operands[..op.arity()].iter().for_each(|&operand| reads[operand as usize] += 1);
            }
        }
        reads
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
            (Op::Weigh, ..) if self.range(b).is_some() => self.apply(Op::Mul, &[a, b]),
            (Op::Mul, Some(0.0), ..) if self.range(b).is_some() => a,
            (Op::Mul, _, Some(0.0), _) if self.range(a).is_some() => b,
            (Op::Finite, ..) if self.range(a).is_some() => a,
            // A sign costs nothing once it has moved out to a sum.
            (Op::Neg, ..) if let Some((Op::Neg, inner, _)) = self.node(a) => inner,
            (Op::Mul, ..) if let Some((Op::Neg, inner, _)) = self.node(a) => self.negated_product(inner, b),
            (Op::Mul, ..) if let Some((Op::Neg, inner, _)) = self.node(b) => self.negated_product(a, inner),
            (Op::Pow, _, Some(0.5), _) => self.apply(Op::Sqrt, &[a]),
            (Op::Pow, _, Some(power @ (2.0 | 3.0 | 4.0)), _) => {
                (1..power as usize).fold(a, |product, _| self.apply(Op::Mul, &[product, a]))
            }
            (Op::Add | Op::Mul, ..) => self.add(Node::Apply(op, [a.min(b), a.max(b), a.min(b)])),
            _ => self.add(Node::Apply(op, [a, b, c])),
        }
    }

    fn negated_product(&mut self, a: Id, b: Id) -> Id {
        let product = self.apply(Op::Mul, &[a, b]);
        self.apply(Op::Neg, &[product])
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

    pub fn node(&self, id: Id) -> Option<(Op, Id, Id)> {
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

    /// Whether the operands of an `if` are those that [`Self::less_one`] gives a power. Its branches then meet.
    pub fn is_power_less_one(&self, condition: Id, small: Id, plain: Id) -> bool {
        let Some((Op::Sub, power, one)) = self.node(plain) else { return false };
        let Some((Op::Pow, base, _)) = self.node(power) else { return false };
        let is_test = |(op, zero, own)| op == Op::Less && self.value(zero) == Some(0.0) && own == base;
        self.value(one) == Some(1.0)
            && self.node(condition).is_some_and(is_test)
            && matches!(self.node(small), Some((Op::Expm1, ..)))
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

/// The value of every node, given those of the inputs: slow, for explaining a fault.
pub(super) fn evaluate(nodes: &[Node], input: impl Fn(Id) -> f64) -> Vec<f64> {
    let mut values: Vec<f64> = Vec::with_capacity(nodes.len());
    for &node in nodes {
        values.push(match node {
            Node::Constant(bits) => f64::from_bits(bits),
            Node::Input(_) => input(values.len() as Id),
            Node::Apply(op, operands) => {
                let [a, b, c] = operands.map(|id| values[id as usize]);
                op.apply(a, b, c)
            }
        });
    }
    values
}
