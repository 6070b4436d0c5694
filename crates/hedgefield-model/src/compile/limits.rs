//! The comparisons of `[limits]`, which must be linear in the decision.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hedgefield::population::{Limit, Limits};

use super::graph::{Graph, Id, Input, Node};
use super::lower::Context;
use super::routine::{Lowered, Routine};
use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::expression::{Kind, Op, Scope, TermId, Terms, Uses};
use crate::shapes::{Either, Formula};
use crate::spec::Spec;

#[derive(Clone)]
pub(crate) struct Written {
    name: String,
    /// The slots of the indices in its `for`.
    each: Vec<usize>,
    /// Its first operand is at most its second, or equal to it.
    pub comparison: TermId,
}

pub(crate) fn read(scope: &mut Scope, spec: &Spec) -> Result<Vec<Written>> {
    let mut all = Vec::new();
    for (name, written) in &spec.limits.0 {
        let (key, each, holds) = match written {
            Either::Plain(holds) => (format!("limits.{name}"), None, holds),
            Either::Table(limit) => (format!("limits.{name}.holds"), limit.each.as_deref(), &limit.holds),
        };
        all.push(scope.for_each(&format!("limits.{name}.for"), each, |scope, each| {
            let mut comparison = scope.read(&key, &Formula::Text(holds.clone()), 1)?;
            while let Kind::Definition(index) = scope.terms[comparison].kind {
                comparison = scope.terms.definitions[index];
            }
            check(&scope.terms, comparison).map(|()| Written { name: name.clone(), each, comparison })
        })?);
    }
    Ok(all)
}

fn check(terms: &Terms, limit: TermId) -> Result<()> {
    if !matches!(terms[limit].kind, Kind::Apply(Op::LessEqual | Op::Equal, _)) {
        return Err(terms.problem(
            limit,
            "a limit is one comparison",
            "use `<=`, `>=` or `==` once, and write any other as a limit of its own",
        ));
    }
    let hint = "inside a sum, use its index; for one limit in each group, write `{ for = \"r in region\", holds = \"...\" }` and use `r` as the index";
    terms.refuse(
        limit,
        Uses::GROUP,
        "is about one group, but a limit is about the whole population",
        hint,
    )?;
    terms.refuse(
        limit,
        Uses::AGENT,
        "is about one agent, but a limit is about the whole population",
        "use a share, or `mean(...)`",
    )?;
    terms.refuse(
        limit,
        Uses::SHOCK,
        "is not known yet when a limit must hold",
        "use shares, stocks, levers and parameters",
    )?;
    let (mut degrees, mut decides) = (HashMap::new(), false);
    for &side in terms.operands(limit) {
        decides |= is_decided(terms, side, &mut degrees)?;
    }
    let hint =
        "a limit is on levers and on the shares taking actions; put a price on anything else in the payoff";
    if decides { Ok(()) } else { Err(terms.problem(limit, "nothing in this limit is decided", hint)) }
}

/// Whether a term is of degree 1 in the decision, and not 0. Any other is refused. An agent's own action only picks
/// out agents, so it counts once its mean is taken.
fn is_decided(terms: &Terms, term: TermId, known: &mut HashMap<TermId, bool>) -> Result<bool> {
    if let Some(&found) = known.get(&term).or((!terms[term].uses.any(Uses::DECISION)).then_some(&false)) {
        return Ok(found);
    }
    let operands =
        terms.operands(term).iter().map(|&own| is_decided(terms, own, known)).collect::<Result<Vec<_>>>()?;
    let count = operands.iter().filter(|&&own| own).count();
    let degree = match terms[term].kind {
        Kind::Lever(..) | Kind::ActionShare(..) | Kind::JointShare(..) => 1,
        Kind::Mean(operand) => count + usize::from(terms[operand].uses.any(Uses::ACTION)),
        Kind::Apply(Op::Mul, _) => count,
        Kind::Apply(Op::Div, _) if !operands[1] => count,
        Kind::Apply(Op::If, _) if !operands[0] => count.min(1),
        Kind::Apply(Op::Add | Op::Sub | Op::Neg, _) => count.min(1),
        Kind::Apply(..) => 2 * count,
        _ => count.min(1),
    };
    if degree > 1 {
        let problem = format!("`{}` is not linear in the decision", terms.text(term));
        let hint = "add up levers and shares taking actions, each times something that is not decided";
        return Err(terms.problem(term, problem, hint));
    }
    known.insert(term, degree == 1);
    Ok(degree == 1)
}

pub(crate) fn compile(equations: &Arc<Equations>) -> Result<Option<Limits>> {
    if equations.limits.is_empty() {
        return Ok(None);
    }
    let (Equations { terms, world, .. }, mut list) = (&**equations, Vec::new());
    let lowered = Lowered::new(equations, |lowering| {
        let mut gaps = Vec::new();
        for Written { name, each, comparison } in &equations.limits {
            lowering.for_each(each, &mut |own| {
                let sides =
                    terms.operands(*comparison).iter().map(|&side| own.lower(side, Context::default()));
                let sides = sides.collect::<Result<Vec<_>>>()?;
                let gap = own.graph.apply(Op::Sub, &sides);
                own.require(super::checks::Bound::Payoff, gap, None, 0, &[(*comparison, gap)])?;
                let labels = each
                    .iter()
                    .map(|&slot| &*world.structure.groups[terms.slots[slot].1].labels[own.at[slot]]);
                let labels = Vec::from_iter(labels).join(", ");
                let (entries, work) = decisions_in(&own.graph, gap);
                gaps.push(gap);
                list.push(Limit {
                    name: if each.is_empty() { name.clone() } else { format!("{name}[{labels}]") },
                    key: format!("limits.{name}"),
                    is_equality: matches!(terms[*comparison].kind, Kind::Apply(Op::Equal, _)),
                    entries,
                });
                own.spend(*comparison, work)
            })?;
        }
        Ok(gaps)
    })?;
    Ok(Some(Limits { list, gaps: Arc::new(Routine::new(lowered)) }))
}

/// The entries of the decision that a node depends on, rising, and the number of nodes that it needs.
fn decisions_in(graph: &Graph, id: Id) -> (Vec<usize>, usize) {
    let (mut seen, mut stack, mut entries) = (HashSet::from([id]), vec![id], Vec::new());
    while let Some(id) = stack.pop() {
        match graph.nodes[id as usize] {
            Node::Input(Input::Decision(entry)) => entries.push(entry as usize),
            Node::Apply(_, operands) => stack.extend(operands.into_iter().filter(|&own| seen.insert(own))),
            _ => {}
        }
    }
    entries.sort_unstable();
    (entries, seen.len())
}
