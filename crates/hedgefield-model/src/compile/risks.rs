//! The events of `[risks]`, each as a margin that is above 0 where it holds.

use std::sync::Arc;

use hedgefield::population::{Risk, Risks};

use super::graph::{Graph, Id, Node};
use super::routine::{Lowered, Routine};
use crate::diagnostic::{Problem, Result};
use crate::equations::Equations;
use crate::expression::{Op, Scope, TermId, Uses};
use crate::shapes::Formula;
use crate::spec::Spec;

/// The most comparisons in an event that get a slope. Any others count only as true or false.
const MAX_PARTS: usize = 500;

pub(crate) fn read(scope: &mut Scope, spec: &Spec) -> Result<Vec<TermId>> {
    let mut terms = Vec::new();
    for (name, risk) in &spec.risks.0 {
        let is_other = |(own, condition): &(String, String)| own == name && *condition != risk.event;
        if spec.report.events.0.iter().any(is_other) {
            let problem = format!("another event under [report] is called `{name}`");
            return Err(Problem::new(format!("risks.{name}"), problem, "rename one of them").on_key());
        }
        let term = scope.read(&format!("risks.{name}.event"), &Formula::Text(risk.event.clone()), 1)?;
        let why = "is about one agent, but an event is about the whole population";
        scope.terms.refuse(term, Uses::AGENT, why, "use a state's share, or `mean(...)`")?;
        let why = "has no value yet at the start of a step, when a risk is looked at";
        scope.terms.refuse(
            term,
            Uses::DECISION | Uses::SHOCK,
            why,
            "use shares, stocks, parameters and `previous(...)`",
        )?;
        terms.push(term);
    }
    Ok(terms)
}

pub(crate) fn compile(spec: &Spec, equations: &Arc<Equations>) -> Result<Option<Risks>> {
    if equations.risks.is_empty() {
        return Ok(None);
    }
    let lowered = Lowered::new(equations, |own| {
        let margin = |&term: &TermId| {
            own.mean(term, 0, 0).map(|holds| margin(&mut own.graph, holds, true, &mut { MAX_PARTS }))
        };
        equations.risks.iter().map(margin).collect()
    })?;
    let list =
        spec.risks.0.iter().map(|(name, own)| Risk { name: name.clone(), chance: own.chance }).collect();
    Ok(Some(Risks { list, margins: Arc::new(Routine::new(lowered)) }))
}

/// A number that is above 0 just where a condition is `wanted`. A comparison with a number is measured in that number.
fn margin(graph: &mut Graph, condition: Id, wanted: bool, room: &mut usize) -> Id {
    let node = room.checked_sub(1).map(|left| {
        *room = left;
        graph.nodes[condition as usize]
    });
    match node {
        Some(Node::Apply(op @ (Op::Less | Op::LessEqual), [low, high, _])) => {
            let size =
                graph.value(low).or(graph.value(high)).filter(|size| size.is_normal()).map_or(1.0, f64::abs);
            let (gap, size) =
                (graph.apply(Op::Sub, &if wanted { [high, low] } else { [low, high] }), graph.constant(size));
            let (gap, tie) = (graph.apply(Op::Div, &[gap, size]), graph.constant(f64::MIN_POSITIVE));
            if wanted == (op == Op::LessEqual) { graph.apply(Op::Add, &[gap, tie]) } else { gap }
        }
        // `not`, and what `and` and `or` make of their second operands.
        Some(Node::Apply(op @ (Op::Equal | Op::NotEqual), [inner, zero, _]))
            if graph.value(zero) == Some(0.0) =>
        {
            margin(graph, inner, wanted == (op == Op::NotEqual), room)
        }
        Some(Node::Apply(Op::If, [first, then, otherwise]))
            if graph.value(otherwise) == Some(0.0) || graph.value(then) == Some(1.0) =>
        {
            let is_and = graph.value(otherwise) == Some(0.0);
            let parts =
                [first, if is_and { then } else { otherwise }].map(|part| margin(graph, part, wanted, room));
            graph.apply(if is_and == wanted { Op::Min } else { Op::Max }, &parts)
        }
        _ => {
            let signs = [1.0, -1.0].map(|sign| graph.constant(if wanted { sign } else { -sign }));
            graph.apply(Op::If, &[condition, signs[0], signs[1]])
        }
    }
}
