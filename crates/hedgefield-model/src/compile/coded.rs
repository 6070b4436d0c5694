//! The stocks' changes and the outcomes that a model written as code gives as expressions.
//!
//! Code covers a whole step, so nothing is known of the situation within one. An expression is taken at the step's
//! start, and may read what moves only where a step is one unit of time.

use std::sync::Arc;

use hedgefield::population::{Batch, Dynamics, Function, Step};

use super::graph::Input;
use super::routine::{Lowered, Routine};
use crate::diagnostic::Result;
use crate::equations::Equations;
use crate::spec::Spec;

struct Completed {
    code: Arc<dyn Dynamics>,
    /// For each shock value, a unit's change in each of `stocks`, and then in each of `outcomes`.
    routine: Routine,
    /// Their places in a situation, and among the model's outcomes.
    stocks: Vec<usize>,
    outcomes: Vec<usize>,
}

/// The dynamics of `code`, with what the expressions add.
pub(crate) fn dynamics(
    spec: &Spec,
    equations: &Arc<Equations>,
    code: Arc<dyn Dynamics>,
) -> Result<Arc<dyn Dynamics>> {
    let terms = Vec::from_iter(equations.changes.iter().flatten().chain(&equations.outcomes).copied());
    if terms.is_empty() {
        return Ok(code);
    }
    let (world, states) = (&equations.world, equations.world.split_states.count());
    let all = (0..world.shocks()).flat_map(|shock| terms.iter().map(move |&term| (term, shock)));
    let lowered = Lowered::new(equations, |own| all.map(|(term, shock)| own.payoff(term, shock)).collect())?;
    let moves = lowered.graph.depending(|input| match input {
        Input::Situation(entry) => (entry as usize) < states + equations.changes.len(),
        _ => input == Input::Time,
    });
    let moving = lowered.outputs.iter().position(|&id| moves[id as usize]);
    if let Some(output) = moving.filter(|_| world.structure.calendar.duration != 1.0) {
        let problem = "this changes within a step, and the `step` function gives only the step's end";
        let hint = "write it as a function that returns its total over the step";
        return Err(equations.terms.problem(terms[output % terms.len()], problem, hint));
    }
    let stocks = (states..).zip(&equations.changes).filter_map(|(entry, change)| change.map(|_| entry));
    let outcomes = (0..).zip(&spec.outcomes.0).filter_map(|(place, (_, own))| own.formula().map(|_| place));
    let (stocks, outcomes) = (stocks.collect(), outcomes.collect());
    Ok(Arc::new(Completed { code, routine: Routine::new(lowered), stocks, outcomes }))
}

impl Dynamics for Completed {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.code.step(batch, step)?;
        let Lowered { equations, outputs, .. } = &self.routine.lowered;
        let mut values = vec![0.0; outputs.len() * batch.len()];
        self.routine.values(batch, &mut values)?;
        values.iter_mut().for_each(|value| *value *= equations.world.structure.calendar.duration);
        let mut columns = values.chunks_exact(batch.len().max(1));
        for shock in 0..equations.world.shocks() {
            for (&entry, changes) in self.stocks.iter().zip(&mut columns) {
                let pairs = batch.situation(entry).iter().zip(changes);
                step.next_mut(shock, entry)
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(next, (now, change))| *next = now + change);
            }
            for (&outcome, totals) in self.outcomes.iter().zip(&mut columns) {
                step.outcome_mut(shock, outcome).copy_from_slice(totals);
            }
        }
        Ok(())
    }

    fn is_costly(&self) -> bool {
        self.code.is_costly()
    }

    fn work(&self) -> f64 {
        self.code.work()
    }

    fn landings(&self, batch: &Batch, shock: usize, chances: &mut [f64]) -> hedgefield::Result<()> {
        self.code.landings(batch, shock, chances)
    }

    fn parameters(&self) -> &[(String, f64)] {
        self.code.parameters()
    }
}
