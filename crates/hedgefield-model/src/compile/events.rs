//! The events of `[report]` and of `[risks]`: conditions on the whole population, in the model's own expressions.

use std::sync::Arc;

use hedgefield::population::{Event, Events};

use super::graph::{Input, Node, evaluate};
use super::routine::{Lowered, Routine};
use crate::diagnostic::{Problem, Result};
use crate::equations::Equations;
use crate::spec::Spec;

/// The model's events, if it names any.
pub(crate) fn compile(spec: &Spec, equations: &Arc<Equations>) -> Result<Option<Events>> {
    let reported = spec
        .report
        .events
        .0
        .iter()
        .map(|(name, condition)| (format!("report.events.{name}"), name, condition));
    let risks = spec.risks.0.iter().map(|(name, own)| (format!("risks.{name}.event"), name, &own.event));
    let is_new =
        |((_, name, _), _): &((_, &String, _), _)| spec.report.events.0.iter().all(|own| own.0 != **name);
    let (named, terms): (Vec<_>, Vec<&usize>) =
        reported.zip(&equations.events).chain(risks.zip(&equations.risks).filter(is_new)).unzip();
    if terms.is_empty() {
        return Ok(None);
    }
    let all = (0..equations.world.shocks()).flat_map(|shock| terms.iter().map(move |&&term| (term, shock)));
    let lowered = Lowered::new(equations, |own| all.map(|(term, shock)| own.mean(term, shock, 0)).collect())?;

    // A condition is 0 or 1, and at so uneven a population a quantity is neither.
    let (states, nodes) = (equations.world.split_states.count() as f64, &lowered.graph.nodes);
    let values = evaluate(nodes, |id| match nodes[id as usize] {
        Node::Input(Input::Situation(entry)) => {
            (f64::from(entry) + 0.618) / (states * (states + 0.236) / 2.0)
        }
        _ => 0.618 / (1.0 + f64::from(id)).sqrt(),
    });
    let is_quantity =
        |&id: &u32| matches!(values[id as usize], value if value != 0.0 && value != 1.0 && !value.is_nan());
    if let Some(output) = lowered.outputs.iter().position(is_quantity) {
        let (key, _, condition) = &named[output % terms.len()];
        let hint = format!("compare it with something, as in `{condition} > 0.1`");
        return Err(Problem::new(key, "this is a number, not a condition", hint));
    }
    let event = |&(_, name, condition): &(_, &String, &String)| Event {
        name: name.clone(),
        condition: condition.clone(),
    };
    Ok(Some(Events { list: named.iter().map(event).collect(), test: Arc::new(Routine::new(lowered)) }))
}
