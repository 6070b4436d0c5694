//! The observations of `[observe]`, and what else a plan can tell from its own decisions.

use std::sync::Arc;

use hedgefield::population::Observations;

use super::routine::{Lowered, Routine};
use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::expression::{Kind, Scope, TermId, Uses};
use crate::spec::Spec;
use crate::world::World;

pub(crate) fn read(scope: &mut Scope, spec: &Spec, world: &World) -> Result<Vec<TermId>> {
    let mut terms = Vec::new();
    for ((name, written), own) in spec.observe.0.iter().zip(&world.observations) {
        let term = scope.read(&format!("observe.{name}.value"), &written.value, 1)?;
        let hint = "use shares, stocks, parameters and `previous(...)`";
        let later = Uses::DECISION | Uses::SHOCK | Uses::NOISE;
        scope.terms.refuse(
            term,
            later,
            "has no value yet at the start of a step, when this is measured",
            hint,
        )?;
        if !own.by.is_empty() {
            let hint =
                "use shares with the group as their index, as in `I[age]`, and sum over any other group";
            scope.terms.refuse(
                term,
                Uses::INDIVIDUAL,
                "is about one agent, but this is measured for a group",
                hint,
            )?;
            let others = own.by.iter().fold(scope.terms.own, |all, group| all & !(1 << group));
            if let Some(culprit) = scope.terms.first_where(term, |own| own.indices & others != 0) {
                let problem =
                    format!("`{}` differs between groups that share one `{name}`", scope.terms.text(culprit));
                return Err(scope.terms.problem(culprit, problem, hint));
            }
        }
        terms.push(term);
    }
    Ok(terms)
}

pub(crate) fn compile(equations: &Arc<Equations>) -> Result<Option<Observations>> {
    let list = equations.world.observations.clone();
    if list.is_empty() {
        return Ok(None);
    }
    let lowered = Lowered::new(equations, |lowering| {
        let mut values = Vec::new();
        for (observation, &term) in list.iter().zip(&equations.observations) {
            lowering.for_each(&observation.by, &mut |own| {
                values.push(if observation.by.is_empty() {
                    own.mean(term, 0, 0)?
                } else {
                    own.lower(term, Default::default())?
                });
                Ok(())
            })?;
        }
        Ok(values)
    })?;
    Ok(Some(Observations {
        list,
        values: Arc::new(Routine::new(lowered)),
        seen_stocks: equations.seen_stocks(),
    }))
}

impl Equations {
    /// The stocks whose changes read nothing that is hidden.
    fn seen_stocks(&self) -> Vec<usize> {
        let mut seen = Vec::from_iter(0..self.changes.len());
        loop {
            let is_seen = |&stock: &usize| {
                self.changes[stock].is_some_and(|term| self.first_hidden(term, &seen).is_none())
            };
            match Vec::from_iter(seen.iter().copied().filter(is_seen)) {
                fewer if fewer.len() < seen.len() => seen = fewer,
                _ => return seen,
            }
        }
    }

    fn first_hidden(&self, term: TermId, seen_stocks: &[usize]) -> Option<TermId> {
        self.terms.reached(vec![term]).into_iter().find(|&own| match self.terms[own].kind {
            Kind::Stock(stock) => !seen_stocks.contains(&stock),
            Kind::StateShare(..) | Kind::ActionShare(..) | Kind::JointShare(..) | Kind::Unknown(_) => true,
            Kind::IsState(_) | Kind::IsAction(_) | Kind::Variable(..) => true,
            Kind::Mean(operand) => self.terms[operand].uses.any(Uses::GROUP),
            _ => false,
        })
    }

    /// The first part of a rule's term that a plan may not see.
    pub fn unseen(&self, term: TermId) -> Option<TermId> {
        match self.observations.is_empty() {
            true => self.terms.first_use(term, Uses::UNKNOWN),
            false => self.first_hidden(term, &self.seen_stocks()),
        }
    }
}
