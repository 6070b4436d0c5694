//! Turns a graph into straight-line code: unused nodes are dropped, sums of products are gathered, and registers
//! are reused.

use std::ops::Range;

use super::checks::Check;
use super::graph::{Graph, Id, Input, Node};
use crate::expression::Op;

/// In place of a register.
pub(super) const NONE: u32 = u32::MAX;

/// The register that always holds 1.
pub(super) const ONE: u32 = 0;

/// The most terms in one instruction. All their operands are live at once.
const MAX_TERMS: usize = 32;

#[derive(Clone)]
pub(super) enum Instruction {
    /// The sum, in order, of a term and some of the program's. One row of a matrix product is one of these.
    Sum(u32, Term, Range<u32>),
    Apply(u32, Op, [u32; 3]),
    /// A fault unless the first register is in range or the second is 0.
    Check([u32; 2], [f64; 2]),
}

/// A register, or the product of two, times a number. Every step is rounded as the graph's would be.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub operands: [u32; 2],
    pub factor: f64,
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub terms: Vec<Term>,
    /// One more than the last register that it uses.
    pub registers: usize,
}

/// The registers that keep their meaning from one program to the next.
#[derive(Clone)]
pub(super) struct Layout {
    /// For each of the first nodes, the register that is known to hold it.
    homes: Vec<u32>,
    /// The inputs that are loaded from a batch, with their registers.
    pub inputs: Vec<(Input, u32)>,
    pub count: u32,
}

impl Default for Layout {
    fn default() -> Self {
        Self { homes: Vec::new(), inputs: Vec::new(), count: ONE + 1 }
    }
}

impl Layout {
    pub fn reserve(&mut self, count: usize) -> Range<u32> {
        self.count += count as u32;
        self.count - count as u32..self.count
    }

    pub fn home(&self, id: Id) -> Option<u32> {
        self.homes.get(id as usize).copied().filter(|&home| home != NONE)
    }

    pub fn pin(&mut self, id: Id, home: u32) {
        self.homes.resize(self.homes.len().max(id as usize + 1), NONE);
        self.homes[id as usize] = home;
    }

    /// Gives a register to each input that has none.
    pub fn pin_inputs(&mut self, graph: &Graph) {
        for (id, &node) in (0..).zip(&graph.nodes) {
            if let (Node::Input(input), None) = (node, self.home(id)) {
                let home = self.reserve(1).start;
                self.pin(id, home);
                self.inputs.push((input, home));
            }
        }
    }

    /// Adds so many seeds to `graph`, each in a register of its own.
    pub fn seeds(&mut self, graph: &mut Graph, count: usize) -> (Range<u32>, Vec<Id>) {
        let homes = self.reserve(count);
        let ids = Vec::from_iter(homes.clone().map(|home| graph.input(Input::Seed(home), None)));
        ids.iter().zip(homes.clone()).for_each(|(&id, home)| self.pin(id, home));
        (homes, ids)
    }
}

/// An instruction whose operands are still nodes.
enum Task {
    Sum(Id, Vec<Term>),
    Apply(Id, Op, [Id; 3]),
    Check([Id; 2], [f64; 2]),
    /// Puts a node in a given register too.
    Copy(Id, u32),
}

impl Task {
    fn operands(&self) -> impl DoubleEndedIterator<Item = Id> {
        let (terms, others) = match self {
            Self::Sum(_, terms) => (&terms[..], &[][..]),
            Self::Apply(_, op, operands) => (&[][..], &operands[..op.arity()]),
            Self::Check(operands, _) => (&[][..], &operands[..]),
            Self::Copy(id, _) => (&[][..], std::slice::from_ref(id)),
        };
        terms.iter().flat_map(|term| term.operands).chain(others.iter().copied()).filter(|&id| id != NONE)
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
        let (mut terms, mut rest, mut sign) = (Vec::new(), id, 1.0);
        while let Some((op @ (Op::Add | Op::Sub), a, b)) = self.open(rest)
            && (rest == id || self.continues(rest) && terms.len() + 1 < MAX_TERMS)
        {
            let mut sides = [(a, sign), (b, if op == Op::Add { sign } else { -sign })];
            sides.rotate_left(usize::from(self.continues(b) && !self.continues(a)));
            terms.push(self.term(sides[1].0, sides[1].1, false));
            (rest, sign) = sides[0];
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
                if let Some(&(Task::Sum(id, _) | Task::Apply(id, ..))) = tasks.last() {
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

impl Program {
    /// Computes some nodes, in about this order, each into its register. It leaves the rest of `layout` as it is.
    pub fn new(graph: &Graph, layout: &Layout, outputs: &[(Id, u32)], checks: &[Check]) -> Self {
        let checked = checks.iter().flat_map(|check| [check.value, check.guard]);
        let reads =
            graph.reads(outputs.iter().map(|output| output.0).chain(checked), |id| layout.home(id).is_some());
        let tasks = Scheduler { graph, layout, reads }.schedule(outputs, checks);

        let mut reads_left = vec![0_u32; graph.nodes.len()];
        tasks.iter().flat_map(Task::operands).for_each(|id| reads_left[id as usize] += 1);
        let mut homes =
            Vec::from_iter((0..graph.nodes.len() as Id).map(|id| layout.home(id).unwrap_or(NONE)));
        for &(id, home) in outputs.iter().rev().filter(|output| layout.home(output.0).is_none()) {
            homes[id as usize] = home;
        }
        let (mut program, mut free) =
            (Self { registers: layout.count as usize, ..Self::default() }, Vec::new());
        for task in tasks {
            // An instruction reads its operands before it writes, so it may take the register of one.
            for id in task.operands() {
                reads_left[id as usize] -= 1;
                if reads_left[id as usize] == 0 && homes[id as usize] >= layout.count {
                    free.push(homes[id as usize]);
                }
            }
            if let Task::Sum(id, _) | Task::Apply(id, ..) = task
                && homes[id as usize] == NONE
            {
                homes[id as usize] = free.pop().unwrap_or(program.registers as u32);
                program.registers = program.registers.max(homes[id as usize] as usize + 1);
            }
            program.push(task, |id| homes[id as usize]);
        }
        program
    }

    fn push(&mut self, task: Task, home: impl Fn(Id) -> u32) {
        let (to, terms) = match task {
            Task::Apply(id, op, operands) => {
                return self.instructions.push(Instruction::Apply(home(id), op, operands.map(&home)));
            }
            Task::Check(operands, range) => {
                return self.instructions.push(Instruction::Check(operands.map(&home), range));
            }
            Task::Copy(id, to) if home(id) == to => return,
            Task::Copy(id, to) => (to, vec![Term { operands: [id, NONE], factor: 1.0 }]),
            Task::Sum(id, terms) => (home(id), terms),
        };
        let placed = |Term { operands: [a, b], factor }| Term {
            operands: [if a == NONE { ONE } else { home(a) }, if b == NONE { NONE } else { home(b) }],
            factor,
        };
        let second = self.terms.len() as u32;
        self.terms.extend(terms[1..].iter().copied().map(placed));
        self.instructions.push(Instruction::Sum(to, placed(terms[0]), second..self.terms.len() as u32));
    }

    /// About how many operations one case takes.
    pub fn length(&self) -> usize {
        2 * self.instructions.len() + self.terms.len()
    }
}
