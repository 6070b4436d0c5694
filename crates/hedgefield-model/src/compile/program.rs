//! Straight-line code for a graph, with its registers reused.

use std::ops::Range;

use super::checks::Check;
use super::graph::{Graph, Id, Input, Node};
use super::order::{Bundle, bundles};
use super::schedule::{Task, tasks};
use crate::expression::Op;

/// In place of a register.
pub(super) const NONE: u32 = u32::MAX;

/// The register that always holds 1.
pub(super) const ONE: u32 = 0;

/// So many rows of a matrix product are taken together.
pub(super) const ROWS: usize = 4;

pub(super) enum Instruction {
    /// Sums of terms, each taken in order. A sum's last term has its register, and the others have [`NONE`]. The flag
    /// says whether any has a second operand.
    Sums(Vec<(Term, u32)>, bool),
    Rows(Box<Rows>),
    /// For each result, its register and those of its operands.
    Apply(Op, Vec<(u32, [u32; 3])>),
    /// For each, a fault unless the first register is in range or the second is 0.
    Checks(Vec<([u32; 2], [f64; 2])>),
}

/// A register, or the product of two, times a number. Every step is rounded as the graph's would be.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub operands: [u32; 2],
    pub factor: f64,
}

/// Sums whose terms, after the first, differ only in their factors. Each operand is then read once for all of them.
pub(super) struct Rows {
    pub firsts: Vec<(Term, u32)>,
    pub columns: Vec<(u32, [f64; ROWS])>,
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    /// One more than the last register that it uses.
    pub registers: usize,
    /// About how many operations one case takes.
    pub length: usize,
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

impl Program {
    /// Computes some nodes, in about this order, each into its register. It leaves the rest of `layout` as it is.
    pub fn new(graph: &Graph, layout: &Layout, outputs: &[(Id, u32)], checks: &[Check]) -> Self {
        let mut homes =
            Vec::from_iter((0..graph.nodes.len() as Id).map(|id| layout.home(id).unwrap_or(NONE)));
        for &(id, home) in outputs.iter().rev().filter(|output| layout.home(output.0).is_none()) {
            homes[id as usize] = home;
        }
        let mut tasks = tasks(graph, layout, outputs, checks);
        tasks.retain(|task| !matches!(*task, Task::Copy(id, to) if homes[id as usize] == to));
        let mut reads_left = vec![0_u32; graph.nodes.len()];
        tasks.iter().flat_map(Task::operands).for_each(|id| reads_left[id as usize] += 1);
        let length = |task: &Task| if let Task::Sum(_, terms) = task { 1 + terms.len() } else { 2 };
        let (length, mut free) = (tasks.iter().map(length).sum(), Vec::new());
        let mut program = Self { instructions: Vec::new(), registers: layout.count as usize, length };
        for bundle in bundles(graph, tasks) {
            // A bundle reads its operands before it writes, so it may take the register of one.
            for id in bundle.tasks.iter().flat_map(Task::operands) {
                reads_left[id as usize] -= 1;
                if reads_left[id as usize] == 0 && homes[id as usize] >= layout.count {
                    free.push(homes[id as usize]);
                }
            }
            for id in bundle.tasks.iter().filter_map(Task::result) {
                if homes[id as usize] == NONE {
                    homes[id as usize] = free.pop().unwrap_or(program.registers as u32);
                    program.registers = program.registers.max(homes[id as usize] as usize + 1);
                }
            }
            program.push(Instruction::of(bundle, |id| if id == NONE { ONE } else { homes[id as usize] }));
        }
        program
    }

    /// Joins an instruction to the last, if they are alike.
    fn push(&mut self, instruction: Instruction) {
        use Instruction::{Apply, Checks, Sums};
        match (self.instructions.last_mut(), instruction) {
            (Some(Sums(all, had)), Sums(more, has)) if *had == has => all.extend(more),
            (Some(Apply(last, all)), Apply(op, more)) if *last == op => all.extend(more),
            (Some(Checks(all)), Checks(more)) => all.extend(more),
            (_, other) => self.instructions.push(other),
        }
    }
}

impl Instruction {
    fn of(Bundle { tasks, columns }: Bundle, home: impl Fn(Id) -> u32) -> Self {
        let placed = |&Term { operands, factor }: &Term| Term { operands: operands.map(&home), factor };
        match tasks[..] {
            [Task::Apply(id, op, operands)] => Self::Apply(op, vec![(home(id), operands.map(&home))]),
            [Task::Check(operands, range)] => Self::Checks(vec![(operands.map(&home), range)]),
            [Task::Copy(id, to)] => {
                Self::Sums(vec![(Term { operands: [home(id), ONE], factor: 1.0 }, to)], false)
            }
            [Task::Sum(id, ref terms)] => {
                let homes = std::iter::repeat_n(NONE, terms.len() - 1).chain([home(id)]);
                Self::Sums(
                    terms.iter().map(placed).zip(homes).collect(),
                    terms.iter().any(|own| own.operands[1] != NONE),
                )
            }
            _ => {
                let mut rows = Rows {
                    firsts: Vec::new(),
                    columns: columns.iter().map(|&id| (home(id), [0.0; ROWS])).collect(),
                };
                for (row, task) in tasks.iter().enumerate() {
                    let Task::Sum(id, terms) = task else { unreachable!("rows are sums") };
                    let mut rest = terms[1..].iter().peekable();
                    for (&column, (_, factors)) in columns.iter().zip(&mut rows.columns) {
                        factors[row] =
                            rest.next_if(|term| term.operands[0] == column).map_or(0.0, |term| term.factor);
                    }
                    rows.firsts.push((placed(&terms[0]), home(*id)));
                }
                Self::Rows(Box::new(rows))
            }
        }
    }
}
