//! The rules of `[rules.NAME]`: policies written as expressions about the whole population.

use std::sync::Arc;

use hedgefield::control::{Context, Controller, Named};
use hedgefield::population::{Allowed, Batch, Step};

use super::Routine;
use super::lower::Lowering;
use super::program::Effect;
use crate::diagnostic::{Problem, Result};
use crate::expression::{Op, Scope, TermId, Uses};
use crate::shapes::{Entries, Formula};
use crate::spec::Spec;
use crate::world::{World, position};

/// For each state, the term for each action that a rule names.
type Shares = Vec<Vec<(usize, TermId)>>;

/// Reads each rule's expressions, which also counts the names in them as used.
pub(crate) fn read(scope: &mut Scope, spec: &Spec, world: &World) -> Result<Vec<Shares>> {
    let rule = |(name, states): &(String, Entries<Entries<Formula>>)| {
        if name.trim().is_empty() {
            return Err(
                Problem::new(format!("rules.{name}"), "a rule needs a name", "write [rules.NAME]").on_key()
            );
        }
        let mut shares = vec![Vec::new(); world.states.count()];
        for (state, actions) in &states.0 {
            let key = format!("rules.{name}.{state}");
            let place = position(&world.states, "a state", state, &key).map_err(Problem::on_key)?;
            for (action, formula) in &actions.0 {
                let key = format!("{key}.{action}");
                let taken = position(&world.actions, "an action", action, &key).map_err(Problem::on_key)?;
                if !world.choices(place).contains(&taken) {
                    let problem = format!("[policy] does not let `{state}` take `{action}`");
                    return Err(Problem::new(key, problem, "allow it there, or remove this line").on_key());
                }
                shares[place].push((taken, read_share(scope, &key, formula)?));
            }
        }
        Ok(shares)
    };
    spec.rules.0.iter().map(rule).collect()
}

fn read_share(scope: &mut Scope, key: &str, formula: &Formula) -> Result<TermId> {
    let term = scope.read(key, formula, 1)?;
    let unknown = [
        (Uses::AGENT, "is about one agent, but a rule is about the whole population"),
        (Uses::SHOCK, "is not known yet when the rule decides"),
        (Uses::DECISION, "is what the rule is to decide"),
    ];
    for (uses, why) in unknown {
        if let Some(culprit) = scope.terms.first_use(term, uses) {
            let problem = format!("`{}` {why}", scope.terms.text(culprit));
            return Err(scope.terms.problem(
                culprit,
                problem,
                "use the states' shares, parameters and definitions",
            ));
        }
    }
    Ok(term)
}

/// The model's rules, in the order written.
pub(crate) fn compile(spec: &Spec, world: &World) -> Result<Vec<Named>> {
    if spec.rules.0.is_empty() {
        return Ok(Vec::new());
    }
    let mut scope = Scope::new(spec, world)?;
    let rules = read(&mut scope, spec, world)?;
    let rule = |((name, _), shares): (&(String, _), Shares)| {
        let (mut lowering, mut effects) = (Lowering::new(&scope.terms, world)?, Vec::new());
        for (state, named) in shares.iter().enumerate() {
            let mut law = vec![0.0; world.actions.count()];
            if let Allowed::Levels(levels) = &world.allowed[state] {
                levels
                    .iter()
                    .for_each(|(action, own)| law[*action] = own.iter().copied().fold(1.0, f64::min));
            }
            let mut law = Vec::from_iter(law.into_iter().map(|lowest| lowering.graph.constant(lowest)));
            for &(action, term) in named {
                law[action] = lowering.mean(term, 0, 0)?;
                if let Some(share) =
                    lowering.graph.value(law[action]).filter(|share| !(0.0..=1.0).contains(share))
                {
                    let problem = format!("{share} is not a share");
                    return Err(scope.terms.problem(
                        term,
                        problem,
                        "use a number from 0 to 1: half the state is 0.5",
                    ));
                }
            }
            // The first action that the rule leaves out takes the rest.
            if let Some(rest) =
                world.choices(state).into_iter().find(|own| named.iter().all(|(to, _)| to != own))
            {
                let others =
                    lowering.graph.sum((0..law.len()).filter(|&own| own != rest).map(|own| law[own]));
                let whole = lowering.graph.constant(1.0);
                law[rest] = lowering.graph.apply(Op::Sub, &[whole, others]);
            }
            law.into_iter().for_each(|share| effects.push((share, Effect::Payoff { shock: effects.len() })));
        }
        let controller = Arc::new(Rule(Routine::new(lowering, effects), world.clone()));
        Ok(Named { name: name.clone(), key: format!("rules.{name}"), controller })
    };
    spec.rules.0.iter().zip(rules).map(rule).collect()
}

/// Its routine gives each entry of the policy as one payoff.
struct Rule(Routine, World);

impl Controller for Rule {
    fn decide(&self, batch: &mut Batch, _: Context) -> hedgefield::Result<()> {
        let Self(routine, world) = self;
        let mut step = Step::new(0, world.states.count() * world.actions.count());
        routine.run(world, batch, &mut step)?;
        batch
            .decision_columns_mut()
            .enumerate()
            .for_each(|(entry, own)| own.copy_from_slice(step.payoff(entry)));
        Ok(())
    }
}
