//! From a model's expressions to its dynamics.
//!
//! Every expression is specialised for each state, group, action and noise value (`lower`, `sums`) into one graph
//! that holds each distinct operation once (`graph`), along with the payoff, the next shares and the checks on them
//! (`motion`, `landing`, `checks`). Derivatives are more nodes of it (`reverse`). The graph becomes register programs
//! (`schedule`, `order`, `program`) that run on blocks of cases (`machine`): once (`routine`), or for each unit of time (`stepping`,
//! `integrate`). One agent's chances (`agents`), the limits, the rules, the events, the observations and the risks go the same way.

mod agents;
mod checks;
pub(crate) mod coded;
mod curvature;
mod dynamics;
pub(crate) mod events;
mod graph;
mod integrate;
mod landing;
pub(crate) mod limits;
mod lower;
mod machine;
mod motion;
pub(crate) mod observations;
mod order;
pub(crate) mod presentation;
mod program;
mod ranges;
mod reverse;
pub(crate) mod risks;
mod routine;
pub(crate) mod rules;
mod schedule;
mod stepping;
mod sums;

use std::sync::Arc;

use hedgefield::population::Function;

use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::expression::{TermId, Uses};
pub(crate) use dynamics::dynamics;
use graph::{Id, Input, Node, evaluate};
use lower::{Context, Lowering};
use routine::{Lowered, Routine};

pub(crate) fn final_payoff(equations: &Arc<Equations>) -> Result<Option<Arc<dyn Function>>> {
    let Some(term) = equations.final_payoff else { return Ok(None) };
    Ok(Some(Arc::new(Routine::new(Lowered::new(equations, |own| Ok(vec![own.payoff(term, 0)?]))?))))
}

/// For each state as the core counts them, the term that `start` gives it, if any, and its node. A later entry replaces
/// an earlier one.
fn start_nodes(lowering: &mut Lowering) -> Result<Vec<(Option<TermId>, Id)>> {
    let (zero, cells) = (lowering.graph.constant(0.0), lowering.cells);
    let mut nodes = vec![(None, zero); lowering.world.split_states.count()];
    for (part, term) in lowering.equations.start.iter().flatten() {
        for (state, node) in nodes.iter_mut().enumerate().skip(part.place * cells).take(cells) {
            lowering.enter(state);
            if lowering.is_in(&part.subscripts) {
                *node = (Some(*term), lowering.lower(*term, Context::default())?);
            }
        }
    }
    Ok(nodes)
}

/// The number that `start` gives each state, with any unknowns at their means.
pub(crate) fn start(equations: &Equations) -> Result<Option<Vec<f64>>> {
    if equations.start.is_none() {
        return Ok(None);
    }
    let (mut lowering, world) = (Lowering::new(equations)?, &equations.world);
    let (nodes, means) = (start_nodes(&mut lowering)?, Vec::from_iter(world.structure.unknowns.means()));
    let values = evaluate(&lowering.graph.nodes, |id| match lowering.graph.nodes[id as usize] {
        Node::Input(Input::Situation(entry)) => means[entry as usize - world.first_unknown()],
        _ => f64::NAN,
    });
    let number = |((term, id), name): ((Option<TermId>, Id), &String)| match (values[id as usize], term) {
        (number, Some(term)) if !(number.is_finite() && number >= 0.0) => {
            let place = if lowering.cells > 1 { format!(" for `{name}`") } else { String::new() };
            Err(equations.terms.problem(
                term,
                format!("{number} is not allowed here{place}"),
                "use a finite number, 0 or more",
            ))
        }
        (number, _) => Ok(number),
    };
    nodes.into_iter().zip(&world.split_states.names).map(number).collect::<Result<_>>().map(Some)
}

/// Those numbers as a function of the unknowns, if they depend on any.
pub(crate) fn unknown_start(equations: &Arc<Equations>) -> Result<Option<Arc<dyn Function>>> {
    if !equations.start.iter().flatten().any(|&(_, term)| equations.terms[term].uses.any(Uses::UNKNOWN)) {
        return Ok(None);
    }
    let lowered =
        Lowered::new(equations, |own| Ok(start_nodes(own)?.into_iter().map(|(_, id)| id).collect()))?;
    Ok(Some(Arc::new(Routine::new(lowered))))
}
