//! Cuts a graph into tasks: unused nodes are dropped, and sums of products are gathered.

use super::checks::Check;
use super::graph::{Graph, Id, Node};
use super::program::{Layout, NONE, Term};
use crate::expression::Op;

/// The most terms in one sum. All their operands are live at once.
const MAX_TERMS: usize = 32;
const LONG_ROW: usize = 6;

/// An instruction whose operands are still nodes.
pub(super) enum Task {
    Sum(Id, Vec<Term>),
    Apply(Id, Op, [Id; 3]),
    Check([Id; 2], [f64; 2]),
    /// Puts a node in a given register too.
    Copy(Id, u32),
}

impl Task {
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = Id> {
        let (terms, others) = match self {
            Self::Sum(_, terms) => (&terms[..], &[][..]),
            Self::Apply(_, op, operands) => (&[][..], &operands[..op.arity()]),
            Self::Check(operands, _) => (&[][..], &operands[..]),
            Self::Copy(id, _) => (&[][..], std::slice::from_ref(id)),
        };
        terms.iter().flat_map(|term| term.operands).chain(others.iter().copied()).filter(|&id| id != NONE)
    }

    pub fn result(&self) -> Option<Id> {
        if let Self::Sum(id, _) | Self::Apply(id, ..) = *self { Some(id) } else { None }
    }
}

struct Scheduler<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    reads: Vec<u32>,
}

impl Scheduler<'_> {
    /// The operation of a node that is still to be computed.
    fn open(&self, id: Id) -> Option<(Op, Id, Id)> {
        self.graph.node(id).filter(|_| self.layout.home(id).is_none())
    }

    /// Whether a node is a sum that only one other reads.
    fn continues(&self, id: Id) -> bool {
        self.reads[id as usize] == 1 && matches!(self.open(id), Some((Op::Add | Op::Sub, ..)))
    }

    /// `sign` times a node. Writing a register takes longer than a product, so those are folded in.
    fn term(&self, id: Id, sign: f64, is_result: bool) -> Term {
        let number = |id: Id| self.graph.value(id);
        match self.open(id) {
            Some((Op::Neg, a, _)) => self.term(a, -sign, false),
            Some((Op::Mul, a, b))
                if let Some((factor, rest)) = number(a).zip(Some(b)).or(number(b).zip(Some(a))) =>
            {
                let inner = Some(self.term(rest, 1.0, false)).filter(|inner| inner.factor == 1.0);
                Term { operands: inner.map_or([rest, NONE], |inner| inner.operands), factor: sign * factor }
            }
            Some((Op::Mul, a, b)) if is_result || self.reads[id as usize] == 1 => {
                Term { operands: [a, b], factor: sign }
            }
            _ => match number(id) {
                Some(value) => Term { operands: [NONE; 2], factor: sign * value },
                None => Term { operands: [id, NONE], factor: sign },
            },
        }
    }

    fn task(&self, id: Id) -> Task {
        if let Node::Apply(op, operands) = self.graph.nodes[id as usize]
            && !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg)
        {
            return Task::Apply(id, op, operands);
        }
        let (mut terms, mut rest, mut sign) = (Vec::<Term>::new(), id, 1.0);
        // The latest place at which what is left has only terms of one operand so far, and the terms taken by then.
        let mut cut = None;
        while let Some((op @ (Op::Add | Op::Sub), a, b)) = self.open(rest)
            && (rest == id || self.continues(rest) && terms.len() + 1 < MAX_TERMS)
        {
            let mut sides = [(a, sign), (b, if op == Op::Add { sign } else { -sign })];
            sides.rotate_left(usize::from(self.continues(b) && !self.continues(a)));
            terms.push(self.term(sides[1].0, sides[1].1, false));
            (rest, sign) = sides[0];
            match cut {
                _ if terms[terms.len() - 1].operands[1] != NONE => cut = Some((terms.len(), rest, sign)),
                // A long run of those is a row of a matrix product, which is quicker as a task of its own.
                Some((taken, row, its_sign)) if terms.len() - taken == LONG_ROW => {
                    terms.truncate(taken);
                    (rest, sign) = (row, its_sign);
                    break;
                }
                _ => {}
            }
        }
        terms.push(self.term(rest, sign, rest == id));
        terms.reverse();
        Task::Sum(id, terms)
    }

    /// Orders the work depth first, so that few values are live at once. A check follows its value.
    fn schedule(&self, outputs: &[(Id, u32)], checks: &[Check]) -> Vec<Task> {
        let mut waiting: Vec<Option<&Check>> = checks.iter().map(Some).collect();
        let mut by_value = Vec::from_iter(checks.iter().map(|check| check.value).zip(0_usize..));
        by_value.sort_unstable();
        let check = |check: &Check| Task::Check([check.value, check.guard], check.bound.range().into());
        let mut done = Vec::from_iter((0..self.reads.len() as Id).map(|id| self.layout.home(id).is_some()));
        let (mut tasks, mut stack) = (Vec::new(), Vec::new());
        for root in 0..outputs.len() + checks.len() {
            stack.extend(match outputs.get(root) {
                Some(&(id, home)) => Some(Task::Copy(id, home)),
                None => waiting[root - outputs.len()].take().map(check),
            });
            while let Some(task) = stack.last() {
                let missing = task.operands().find(|&id| !done[id as usize]);
                if let Some(id) = missing {
                    stack.push(self.task(id));
                    continue;
                }
                tasks.extend(stack.pop());
                if let Some(id) = tasks.last().and_then(Task::result) {
                    done[id as usize] = true;
                    let own = by_value[by_value.partition_point(|own| own.0 < id)..]
                        .iter()
                        .take_while(|own| own.0 == id);
                    let ready = |place: &usize| done[checks[*place].guard as usize];
                    tasks.extend(
                        own.map(|own| own.1)
                            .filter(ready)
                            .filter_map(|place| waiting[place].take())
                            .map(check),
                    );
                }
            }
        }
        tasks
    }
}

/// The tasks that compute some nodes, in about this order, each into its register.
pub(super) fn tasks(graph: &Graph, layout: &Layout, outputs: &[(Id, u32)], checks: &[Check]) -> Vec<Task> {
    let checked = checks.iter().flat_map(|check| [check.value, check.guard]);
    let reads =
        graph.reads(outputs.iter().map(|output| output.0).chain(checked), |id| layout.home(id).is_some());
    Scheduler { graph, layout, reads }.schedule(outputs, checks)
}
