//! The rules of `[rules.NAME]`: policies written as expressions about the whole population, or about one group.

use std::sync::Arc;

use hedgefield::control::{Context, Controller, Named};
use hedgefield::population::{Batch, Function};

use super::graph::Id;
use super::lower::{self, Lowering};
use super::routine::{Lowered, Routine};
use crate::diagnostic::{Problem, Result, suggest};
use crate::equations::{Equations, Part};
use crate::expression::{Kind, Op, Scope, TermId, Uses};
use crate::shapes::{Either, Formula};
use crate::spec::Spec;
use crate::world::{World, position};

/// Where two entries are about the same thing, the later one counts.
#[derive(Clone, Default)]
pub(crate) struct Written {
    name: String,
    /// A state, an action, and the share of the one that takes the other.
    shares: Vec<(Part, usize, TermId)>,
    levers: Vec<(Part, TermId)>,
}

pub(crate) fn read(scope: &mut Scope, spec: &Spec, world: &World) -> Result<Vec<Written>> {
    let mut rules = Vec::new();
    scope.sees_readings = true;
    for (name, entries) in &spec.rules.0 {
        if name.trim().is_empty() {
            return Err(
                Problem::new(format!("rules.{name}"), "a rule needs a name", "write [rules.NAME]").on_key()
            );
        }
        let mut rule = Written { name: name.clone(), ..Written::default() };
        for (target, entry) in &entries.0 {
            rule.add(scope, world, &format!("rules.{name}.{target}"), target, entry)?;
        }
        rules.push(rule);
    }
    scope.sees_readings = false;
    Ok(rules)
}

impl Written {
    /// The first part of it that a plan may not see.
    pub fn unseen(&self, equations: &Equations) -> Option<TermId> {
        let mut terms = self.shares.iter().map(|own| own.2).chain(self.levers.iter().map(|own| own.1));
        terms.find_map(|term| equations.unseen(term))
    }

    fn add(
        &mut self,
        scope: &mut Scope,
        world: &World,
        key: &str,
        target: &str,
        entry: &Either<Formula, crate::shapes::Entries<Formula>>,
    ) -> Result<()> {
        let refuse = |problem: String, hint: String| Err(Problem::new(key, problem, hint).on_key());
        match (scope.target(key, target).map_err(Problem::on_key)?, entry) {
            (Some(Kind::Lever(place, subscripts)), Either::Plain(formula)) => {
                let term = read_term(scope, key, formula)?;
                let set = world.structure.levers[place].by.iter().fold(0, |all, group| all | 1 << group);
                if let Some(culprit) =
                    scope.terms.first_where(term, |own| own.indices & scope.terms.own & !set != 0)
                {
                    let problem = format!(
                        "`{}` differs between groups that share one `{target}`",
                        scope.terms.text(culprit)
                    );
                    return Err(scope.terms.problem(
                        culprit,
                        problem,
                        "sum over them, or give the lever a `by`",
                    ));
                }
                self.levers.push((Part { place, subscripts }, term));
            }
            (Some(Kind::StateShare(place, subscripts)), Either::Table(actions)) => {
                for (action, formula) in &actions.0 {
                    let key = format!("{key}.{action}");
                    let taken =
                        position(&world.actions, "an action", action, &key).map_err(Problem::on_key)?;
                    if !world.choices(place).contains(&taken) {
                        let problem =
                            format!("[policy] does not let `{}` take `{action}`", world.states.names[place]);
                        return Err(
                            Problem::new(key, problem, "allow it there, or remove this line").on_key()
                        );
                    }
                    self.shares.push((
                        Part { place, subscripts: subscripts.clone() },
                        taken,
                        read_term(scope, &key, formula)?,
                    ));
                }
            }
            (Some(Kind::Lever(..)), _) => {
                return refuse(format!("`{target}` is a lever"), format!("write `{target} = \"...\"`"));
            }
            (Some(_), _) => {
                let hint = format!(
                    "name an action too, as in `{target}.{} = ...`",
                    world.actions.names[world.actions.count() - 1]
                );
                return refuse(format!("`{target}` is a state"), hint);
            }
            (None, _) if world.actions.names.iter().any(|action| action == target) => {
                let hint = format!("name a state first, as in `{}.{target} = ...`", world.states.names[0]);
                return refuse(format!("`{target}` is an action"), hint);
            }
            (None, _) => {
                let levers = world.structure.levers.iter().map(|lever| &lever.name);
                let what = if levers.len() == 0 { "a state" } else { "a state or a lever" };
                return refuse(
                    format!("`{target}` is not {what}"),
                    suggest(target, world.states.names.iter().chain(levers)),
                );
            }
        }
        Ok(())
    }

    /// The chance of each action in one state, as the core counts them.
    fn law(&self, lowering: &mut Lowering, state: usize) -> Result<Vec<Id>> {
        let (world, place) = (lowering.world, lowering.enter(state));
        let mut law = vec![lowering.graph.constant(0.0); world.actions.count()];
        for (action, domain) in world.allowed[place].domains().into_iter().flatten() {
            law[action] = lowering.graph.constant(domain.bounds()[0]);
        }
        let mut named = Vec::new();
        for (part, action, term) in &self.shares {
            if part.place == place && lowering.is_in(&part.subscripts) {
                law[*action] = lowering.lower(*term, lower::Context::default())?;
                if let Some(share) =
                    lowering.graph.value(law[*action]).filter(|share| !(0.0..=1.0).contains(share))
                {
                    let hint = "use a number from 0 to 1: half the state is 0.5";
                    return Err(lowering.terms.problem(*term, format!("{share} is not a share"), hint));
                }
                named.push(*action);
            }
        }
        // The first action that the rule leaves out takes the rest.
        if let Some(&rest) = lowering.choices(state).iter().find(|own| !named.contains(own)) {
            let others = lowering.graph.sum((0..law.len()).filter(|&own| own != rest).map(|own| law[own]));
            let whole = lowering.graph.constant(1.0);
            law[rest] = lowering.graph.apply(Op::Sub, &[whole, others]);
        }
        Ok(law)
    }

    fn decision(&self, lowering: &mut Lowering) -> Result<Vec<Id>> {
        let (world, mut decision) = (lowering.world, Vec::new());
        for state in 0..world.split_states.count() {
            decision.extend(self.law(lowering, state)?);
        }
        for (place, lever) in world.structure.levers.iter().enumerate() {
            // The slot of the agent's own group is that group's place.
            lowering.for_each(&lever.by, &mut |own| {
                let entry =
                    self.levers.iter().rfind(|(part, _)| part.place == place && own.is_in(&part.subscripts));
                decision.push(match entry {
                    Some((_, term)) => own.lower(*term, lower::Context::default())?,
                    None => own.graph.constant(lever.start.unwrap_or(lever.domain.nearest(0.0))),
                });
                Ok(())
            })?;
        }
        Ok(decision)
    }
}

fn read_term(scope: &mut Scope, key: &str, formula: &Formula) -> Result<TermId> {
    let term = scope.read(key, formula, 1)?;
    let unknown = [
        (Uses::INDIVIDUAL, "is about one agent, but a rule is about the whole population"),
        (Uses::SHOCK, "is not known yet when the rule decides"),
        (Uses::DECISION, "is what the rule is to decide"),
    ];
    let hint = "use the states' shares, parameters and definitions, or the step, a stock or `previous(...)`";
    unknown.into_iter().try_for_each(|(uses, why)| scope.terms.refuse(term, uses, why, hint)).map(|()| term)
}

/// The model's rules, in the order written.
pub(crate) fn compile(equations: &Arc<Equations>) -> Result<Vec<Named>> {
    let named = |rule: &Written| {
        let routine = Routine::new(Lowered::new(equations, |own| rule.decision(own))?);
        let controller = Arc::new(Rule { routine, sees_hidden: rule.unseen(equations).is_some() });
        Ok(Named { name: rule.name.clone(), key: format!("rules.{}", rule.name), controller })
    };
    equations.rules.iter().map(named).collect()
}

struct Rule {
    routine: Routine,
    sees_hidden: bool,
}

impl Controller for Rule {
    fn decide(&self, batch: &mut Batch, _: Context) -> hedgefield::Result<()> {
        let mut decisions = vec![0.0; batch.columns()[1].len()];
        self.routine.values(batch, &mut decisions)?;
        batch.columns_mut()[1].copy_from_slice(&decisions);
        Ok(())
    }

    fn sees_hidden(&self) -> bool {
        self.sees_hidden
    }
}
