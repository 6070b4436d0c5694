//! From a model's expressions to its dynamics.
//!
//! Every expression is specialised for each state, group, action and noise value (`lower`, `sums`) into one graph
//! that holds each distinct operation once (`graph`), along with the payoff, the next shares and the checks on them
//! (`motion`, `landing`, `checks`). Derivatives are more nodes of it (`reverse`). The graph becomes register programs
//! (`program`) that run on blocks of cases (`machine`): once (`routine`), or for each unit of time (`stepping`,
//! `integrate`). One agent's chances (`agents`), the limits, the rules and the events go the same way.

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
mod program;
mod ranges;
mod reverse;
mod routine;
pub(crate) mod rules;
mod stepping;
mod sums;

use std::sync::Arc;

use hedgefield::population::Function;

use crate::diagnostic::Result;
use crate::equations::Equations;
pub(crate) use dynamics::dynamics;
use lower::{Context, Lowering};
use routine::{Lowered, Routine};

pub(crate) fn final_payoff(equations: &Arc<Equations>) -> Result<Option<Arc<dyn Function>>> {
    let Some(term) = equations.final_payoff else { return Ok(None) };
    Ok(Some(Arc::new(Routine::new(Lowered::new(equations, |own| Ok(vec![own.payoff(term, 0)?]))?))))
}

/// The number that `start` gives each state, as the core counts them. A later entry replaces an earlier one.
pub(crate) fn start(equations: &Equations) -> Result<Option<Vec<f64>>> {
    let Some(entries) = &equations.start else { return Ok(None) };
    let (mut lowering, names) = (Lowering::new(equations)?, &equations.world.split_states.names);
    let (mut numbers, cells) = (vec![0.0; names.len()], lowering.cells);
    for (part, term) in entries {
        for state in part.place * cells..(part.place + 1) * cells {
            lowering.enter(state);
            if lowering.is_in(&part.subscripts) {
                let id = lowering.lower(*term, Context::default())?;
                numbers[state] = lowering.graph.value(id).unwrap_or(f64::NAN);
            }
            if !(numbers[state].is_finite() && numbers[state] >= 0.0) {
                let place = if cells > 1 { format!(" for `{}`", names[state]) } else { String::new() };
                let problem = format!("{} is not allowed here{place}", numbers[state]);
                return Err(equations.terms.problem(*term, problem, "use a finite number, 0 or more"));
            }
        }
    }
    Ok(Some(numbers))
}
