//! What a model's expressions tell of how to show it: which levers count things, and which levels are capacities.

use hedgefield::population::{Capacity, Presentation};

use super::lower::{Context, Lowering};
use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::expression::{At, Kind, Op, TermId, Terms, Uses, is_name};
use crate::spec::Spec;

/// The most lines in one figure.
const MAX_CAPACITIES: usize = 2;

pub(crate) fn of(spec: &Spec, equations: &Equations) -> Result<Presentation> {
    let (mut found, mut counted) = (Presentation::default(), Vec::new());
    for ((name, stock), change) in spec.stocks.0.iter().zip(&equations.changes) {
        let levers = change.map_or(Vec::new(), |change| summed_levers(&equations.terms, change));
        found.flows.extend(levers.iter().map(|&place| spec.levers.0[place].0.clone()));
        if stock.per_head != Some(false) {
            found.per_head.push(name.clone());
            counted.extend(levers);
        }
    }
    let levers = spec.levers.0.iter().enumerate();
    let levers = levers.filter(|(place, (_, lever))| lever.per_head.unwrap_or(counted.contains(place)));
    found.per_head.extend(levers.map(|(_, (name, _))| name.clone()));

    let (terms, mut lowering) = (&equations.terms, Lowering::new(equations)?);
    let limits = equations.limits.iter().map(|limit| limit.comparison);
    let tests = terms
        .reached(equations.events.iter().chain(&equations.risks).copied().chain(limits).collect())
        .into_iter();
    let compared = tests.filter(|&term| matches!(terms[term].kind, Kind::Apply(Op::Less | Op::LessEqual, _)));
    // An excess is written `max(H - beds, 0)`.
    let greater = terms.reached(equations.payoff.into_iter().collect()).into_iter();
    let greater = greater.filter(|&term| matches!(terms[term].kind, Kind::Apply(Op::Max, _)));
    let excesses = greater.flat_map(|term| terms.operands(term)).copied();
    for term in excesses.filter(|&term| matches!(terms[term].kind, Kind::Apply(Op::Sub, _))).chain(compared) {
        let &[left, right] = terms.operands(term) else { continue };
        for own in
            [[left, right], [right, left]].into_iter().filter_map(|sides| capacity(&mut lowering, sides))
        {
            let others = Vec::from_iter(found.capacities.iter().filter(|other| other.of == own.of));
            if others.len() < MAX_CAPACITIES && others.iter().all(|other| other.level != own.level) {
                found.capacities.push(own);
            }
        }
    }
    Ok(found)
}

/// The levers without groups that are terms of a sum, and so have its units.
fn summed_levers(terms: &Terms, term: TermId) -> Vec<usize> {
    match &terms[term].kind {
        Kind::Lever(place, groups) if groups.is_empty() => vec![*place],
        Kind::Apply(Op::Add | Op::Sub | Op::Neg, parts) => {
            parts.iter().flat_map(|&part| summed_levers(terms, part)).collect()
        }
        _ => Vec::new(),
    }
}

/// The level that a quantity is set against, if that is fixed. Where each group has its own, it is their sum.
fn capacity(lowering: &mut Lowering, [quantity, level]: [TermId; 2]) -> Option<Capacity> {
    let (terms, world) = (lowering.terms, lowering.world);
    let of = match terms[quantity].kind {
        Kind::StateShare(state, _) => &world.states.names[state],
        Kind::ActionShare(action, _) => &world.actions.names[action],
        Kind::Stock(stock) => &world.structure.stocks[stock].name,
        _ => return None,
    };
    let (named, fixed) = (terms[quantity].kind.subscripts(), &terms[level]);
    if fixed.uses.any(Uses::RUN | Uses::INDIVIDUAL) || fixed.indices & !terms[quantity].indices != 0 {
        return None;
    }
    let mut value = |slot: Option<(usize, usize)>| {
        slot.into_iter().for_each(|(slot, place)| lowering.at[slot] = place);
        lowering.lower(level, Context::default()).ok().and_then(|id| lowering.graph.value(id))
    };
    let total = match named {
        [] => value(None)?,
        [only] => {
            let At::Slot(slot) = only.at else { return None };
            (0..world.size(only.group)).map(|place| value(Some((slot, place)))).sum::<Option<f64>>()?
        }
        _ => return None,
    };
    let name = match terms.text(level) {
        _ if !named.is_empty() => "total capacity",
        text if is_name(text) => text,
        _ if terms.key(level).starts_with("limits.") => "limit",
        _ => "threshold",
    };
    (total > 0.0 && total.is_finite()).then(|| Capacity { of: of.clone(), level: total, name: name.into() })
}
