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
    /// A register times a number, plus a number.
    Scale(u32, u32, f64, f64),
    /// A register times a number, plus a register.
    AddScaled(u32, u32, f64, u32),
    Use(u32, Effect<u32>),
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub registers: usize,
}

/// How a node is computed. Writing a register takes longer than the arithmetic, so a number is folded into
/// the operation that uses it, and a product with one into a sum. Every step is still rounded.
#[derive(Clone, Copy)]
enum Form {
    Plain(Node),
    Scale(Id, f64, f64),
    AddScaled(Id, f64, Id),
}

impl Form {
    fn of(node: Node, nodes: &[Node]) -> Self {
        let number = |id: Id| match nodes[id as usize] {
            Node::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        };
        let product = |node: Node| match node {
            Node::Apply(Op::Mul, [a, b, _]) => number(a).map(|a| (b, a)).or(number(b).map(|b| (a, b))),
            _ => None,
        };
        let Node::Apply(op @ (Op::Add | Op::Sub), [a, b, _]) = node else {
            return product(node).map_or(Self::Plain(node), |(id, factor)| Self::Scale(id, factor, -0.0));
        };
        let sign = if op == Op::Add { 1.0 } else { -1.0 };
        let [(left, left_factor), (right, right_factor)] =
            [a, b].map(|id| product(nodes[id as usize]).unwrap_or((id, 1.0)));
        match (number(a), number(b)) {
            (Some(a), _) => Self::Scale(right, sign * right_factor, a),
            (_, Some(b)) => Self::Scale(left, left_factor, sign * b),
            _ if right != b => Self::AddScaled(right, sign * right_factor, a),
            _ if left != a && op == Op::Add => Self::AddScaled(left, left_factor, b),
            _ => Self::Plain(node),
        }
    }
}

/// A node to compute, or a use of one.
#[derive(Clone, Copy)]
enum Task {
    Compute(Id),
    Use(Id, Effect),
}

impl Task {
    fn operands(self, nodes: &[Form]) -> Option<[Id; 3]> {
        match self {
            Self::Compute(id) => match nodes[id as usize] {
                Form::Plain(Node::Apply(_, operands)) => Some(operands),
                Form::Scale(id, ..) => Some([id; 3]),
                Form::AddScaled(id, _, other) => Some([id, other, id]),
                Form::Plain(_) => None,
            },
            Self::Use(id, Effect::Check { guard, .. }) => Some([id, guard, id]),
            Self::Use(id, _) => Some([id; 3]),
        }
    }
}

/// Orders the work depth first, so that few values are live at once.
fn schedule(nodes: &[Form], mut effects: Vec<(Id, Effect)>) -> Vec<Task> {
    effects.sort_by_key(|&(id, effect)| Task::Use(id, effect).operands(nodes).into_iter().flatten().max());
    let mut stack: Vec<_> = effects.into_iter().rev().map(|(id, effect)| Task::Use(id, effect)).collect();
    let mut done = vec![false; nodes.len()];
    let mut tasks = Vec::new();
    while let Some(task) = stack.pop() {
        // The deeper operand is usually a running sum, which is best finished first.
        let missing = task.operands(nodes).into_iter().flatten().filter(|&id| !done[id as usize]);
        if let Some(id) = missing.min_by_key(|&id| (Task::Compute(id).operands(nodes).is_none(), id)) {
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
        let nodes: &[Form] = &nodes.iter().map(|&node| Form::of(node, nodes)).collect::<Vec<_>>();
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
                        Form::Plain(Node::Constant(bits)) => Instruction::Fill(home, f64::from_bits(bits)),
                        Form::Plain(Node::Input(input)) => Instruction::Load(home, input),
                        Form::Plain(Node::Apply(op, _)) => Instruction::Apply(home, op, sources),
                        Form::Scale(_, factor, number) => {
                            Instruction::Scale(home, sources[0], factor, number)
                        }
                        Form::AddScaled(_, factor, _) => {
                            Instruction::AddScaled(home, sources[0], factor, sources[1])
                        }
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
