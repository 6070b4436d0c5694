//! From a model's expressions to its dynamics.
//!
//! Every expression is specialised for each state, action, noise value and shock value (`lower`)
//! into one graph that holds each distinct operation once (`graph`), along with the payoff, the next
//! shares and the checks on them (`motion`, `checks`). The graph becomes a register program
//! (`program`) that runs on blocks of cases (`machine`).

mod checks;
mod graph;
mod lower;
mod machine;
mod motion;
mod program;

use hedgefield::population::{Batch, Dynamics, Step};

use crate::diagnostic::Result;
use crate::rules::{Rules, Setting};
use checks::Checks;
use graph::{Graph, Node};
use lower::Lowering;
use program::{Effect, Program};

struct Compiled {
    program: Program,
    /// What follows is read only to explain a fault.
    nodes: Vec<Node>,
    checks: Checks,
    setting: Setting,
}

pub(crate) fn compile(rules: &Rules, setting: &Setting) -> Result<impl Dynamics + use<>> {
    let mut lowering = Lowering::new(&rules.terms, setting)?;
    let mut effects = Vec::new();
    for shock in 0..setting.shock.as_ref().map_or(1, |shock| shock.count()) {
        effects.push((lowering.payoff(rules.payoff, shock)?, Effect::Payoff { shock }));
        let shares = lowering.next_shares(&rules.motion, shock)?;
        effects.extend(
            shares.into_iter().enumerate().map(|(state, share)| (share, Effect::Share { shock, state })),
        );
    }
    let Lowering { graph: Graph { nodes, .. }, checks, .. } = lowering;
    effects.extend(checks.effects());
    Ok(Compiled { program: Program::new(&nodes, effects), nodes, checks, setting: setting.clone() })
}

impl Dynamics for Compiled {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        step.resize(batch.len());
        match machine::run(&self.program, batch, step) {
            Ok(()) => Ok(()),
            Err(mut block) => {
                block.try_for_each(|case| self.checks.diagnose(&self.nodes, &self.setting, batch, case))
            }
        }
    }
}
