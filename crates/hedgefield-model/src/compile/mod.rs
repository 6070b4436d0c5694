//! From a model's expressions to its dynamics.
//!
//! Every expression is specialised for each state, action, noise value and shock value (`lower`)
//! into one graph that holds each distinct operation once (`graph`), along with the payoff, the next
//! shares and the checks on them (`motion`, `checks`). The graph becomes a register program
//! (`program`) that runs on blocks of cases (`machine`). One agent's chances (`agents`) go the same way.

mod agents;
mod checks;
pub(crate) mod events;
mod graph;
mod lower;
mod machine;
mod motion;
mod program;
mod ranges;
pub(crate) mod rules;

use std::sync::{Arc, OnceLock};

use hedgefield::population::{Batch, Dynamics, Step};

use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::world::World;
use checks::Checks;
use graph::{Graph, Id, Node};
use lower::Lowering;
use program::{Effect, Program};

struct Compiled {
    population: Routine,
    /// For each shock value, one agent's chances. Few runs need them, so they are compiled when asked for.
    agents: Vec<OnceLock<Routine>>,
    equations: Equations,
    world: World,
}

struct Routine {
    program: Program,
    /// What follows is read only to explain a fault.
    nodes: Vec<Node>,
    checks: Checks,
}

impl Routine {
    fn new(lowering: Lowering, mut effects: Vec<(Id, Effect)>) -> Self {
        let Lowering { graph: Graph { nodes, .. }, checks, .. } = lowering;
        effects.extend(checks.effects(&ranges::ranges(&nodes)));
        Self { program: Program::new(&nodes, effects), nodes, checks }
    }

    fn run(&self, world: &World, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        step.resize(batch.len());
        machine::run(&self.program, batch, step).or_else(|mut block| {
            block.try_for_each(|case| self.checks.diagnose(&self.nodes, world, batch, case))
        })
    }
}

pub(crate) fn compile(equations: Equations, world: &World) -> Result<Arc<dyn Dynamics>> {
    let mut lowering = Lowering::new(&equations.terms, world)?;
    let (mut effects, mut agents) = (Vec::new(), Vec::new());
    for shock in 0..world.shock.as_ref().map_or(1, |shock| shock.count()) {
        effects.push((lowering.payoff(equations.payoff, shock)?, Effect::Payoff { shock }));
        let shares = lowering.next_shares(&equations.motion, shock)?;
        effects.extend(
            shares.into_iter().enumerate().map(|(state, share)| (share, Effect::Share { shock, state })),
        );
        agents.push(OnceLock::new());
    }
    let population = Routine::new(lowering, effects);
    Ok(Arc::new(Compiled { population, agents, equations, world: world.clone() }))
}

impl Compiled {
    /// Its results come as the shares of a step with one state for each chance.
    fn agent_routine(&self, shock: usize) -> Result<&Routine> {
        if let Some(routine) = self.agents[shock].get() {
            return Ok(routine);
        }
        let (states, actions) = (self.world.states.count(), self.world.actions.count());
        let mut lowering = Lowering::new(&self.equations.terms, &self.world)?;
        let effect = |([from, action, to], chance): ([usize; 3], Id)| {
            (chance, Effect::Share { shock: 0, state: (from * actions + action) * states + to })
        };
        let effects =
            lowering.agent_chances(&self.equations.motion, shock)?.into_iter().map(effect).collect();
        Ok(self.agents[shock].get_or_init(|| Routine::new(lowering, effects)))
    }
}

impl Dynamics for Compiled {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.population.run(&self.world, batch, step)
    }

    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        let mut equations = self.equations.clone();
        let constant =
            Some(equations.terms.take_constant(equations.payoff)).filter(|&constant| constant != 0.0)?;
        Some((compile(equations, &self.world).ok()?, constant))
    }

    fn landings(&self, batch: &Batch, shock: usize, chances: &mut [f64]) -> hedgefield::Result<()> {
        let mut step = Step::new(chances.len(), 1);
        self.agent_routine(shock)?.run(&self.world, batch, &mut step)?;
        chances.iter_mut().enumerate().for_each(|(entry, chance)| *chance = step.next(0, entry)[0]);
        Ok(())
    }
}
