//! Turns a graph into straight-line code: unused nodes are dropped and registers are reused.

use super::graph::{Id, Input, Node};
use crate::expression::Op;

/// What is done with a value. `T` names another value.
#[derive(Clone, Copy)]
pub(super) enum Effect<T = Id> {
    Payoff {
        shock: usize,
    },
    /// Written with anything below 0, which can only be rounding, raised to 0.
    Share {
        shock: usize,
        state: usize,
    },
    /// A fault unless the value is in range or the guard is 0.
    Check {
        guard: T,
        low: f64,
        high: f64,
    },
}

/// Registers are numbered from 0. An instruction never writes one that it reads.
#[derive(Clone, Copy)]
pub(super) enum Instruction {
    Fill(u32, f64),
    Load(u32, Input),
    Apply(u32, Op, [u32; 3]),
    Use(u32, Effect<u32>),
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub registers: usize,
}

/// A node to compute, or a use of one.
#[derive(Clone, Copy)]
enum Task {
    Compute(Id),
    Use(Id, Effect),
}

impl Task {
    fn operands(self, nodes: &[Node]) -> Option<[Id; 3]> {
        match self {
            Self::Compute(id) => match nodes[id as usize] {
                Node::Apply(_, operands) => Some(operands),
                _ => None,
            },
            Self::Use(id, Effect::Check { guard, .. }) => Some([id, guard, id]),
            Self::Use(id, _) => Some([id; 3]),
        }
    }
}

/// Orders the work depth first, so that few values are live at once.
fn schedule(nodes: &[Node], mut effects: Vec<(Id, Effect)>) -> Vec<Task> {
    effects.sort_by_key(|&(id, effect)| Task::Use(id, effect).operands(nodes).into_iter().flatten().max());
    let mut stack: Vec<_> = effects.into_iter().rev().map(|(id, effect)| Task::Use(id, effect)).collect();
    let mut done = vec![false; nodes.len()];
    let mut tasks = Vec::new();
    while let Some(task) = stack.pop() {
        // The deeper operand is usually a running sum, which is best finished first.
        let missing = task.operands(nodes).into_iter().flatten().filter(|&id| !done[id as usize]);
        if let Some(id) = missing.min_by_key(|&id| (!matches!(nodes[id as usize], Node::Apply(..)), id)) {
            stack.extend([task, Task::Compute(id)]);
            continue;
        }
        if let Task::Compute(id) = task {
            done[id as usize] = true;
        }
        tasks.push(task);
    }
    tasks
}

impl Program {
    pub fn new(nodes: &[Node], effects: Vec<(Id, Effect)>) -> Self {
        let tasks = schedule(nodes, effects);
        let mut reads_left = vec![0_u32; nodes.len()];
        tasks
            .iter()
            .filter_map(|task| task.operands(nodes))
            .flatten()
            .for_each(|id| reads_left[id as usize] += 1);

        let mut program = Self::default();
        let mut homes = vec![0_u32; nodes.len()];
        let mut free = Vec::new();
        for task in tasks {
            let operands = task.operands(nodes);
            let sources = operands.unwrap_or_default().map(|id| homes[id as usize]);
            program.instructions.push(match task {
                Task::Compute(id) => {
                    let home = free.pop().unwrap_or(program.registers as u32);
                    program.registers = program.registers.max(home as usize + 1);
                    homes[id as usize] = home;
                    match nodes[id as usize] {
                        Node::Constant(bits) => Instruction::Fill(home, f64::from_bits(bits)),
                        Node::Input(input) => Instruction::Load(home, input),
                        Node::Apply(op, _) => Instruction::Apply(home, op, sources),
                    }
                }
                Task::Use(_, effect) => Instruction::Use(
                    sources[0],
                    match effect {
                        Effect::Payoff { shock } => Effect::Payoff { shock },
                        Effect::Share { shock, state } => Effect::Share { shock, state },
                        Effect::Check { low, high, .. } => Effect::Check { guard: sources[1], low, high },
                    },
                ),
            });
            for id in operands.into_iter().flatten() {
                reads_left[id as usize] -= 1;
                if reads_left[id as usize] == 0 {
                    free.push(homes[id as usize]);
                }
            }
        }
        program
    }
}
