//! The events of `[report]`: conditions on the whole population, in the model's own expressions.

use std::sync::Arc;

use hedgefield::population::{Batch, Dynamics, Event, Events, Step};

use super::Routine;
use super::lower::Lowering;
use super::program::Effect;
use crate::diagnostic::{Problem, Result};
use crate::equations::read_events;
use crate::expression::Scope;
use crate::spec::Spec;
use crate::world::World;

/// The model's events, if it names any.
pub(crate) fn compile(spec: &Spec, world: &World) -> Result<Option<Events>> {
    if spec.report.events.0.is_empty() {
        return Ok(None);
    }
    let mut scope = Scope::new(spec, world)?;
    let terms = read_events(&mut scope, spec)?;
    let (mut lowering, mut effects) = (Lowering::new(&scope.terms, world)?, Vec::new());
    for shock in 0..world.shock.as_ref().map_or(1, |shock| shock.count()) {
        for &term in &terms {
            effects.push((lowering.mean(term, shock, 0)?, Effect::Payoff { shock: effects.len() }));
        }
    }
    let (outputs, test) = (effects.len(), Test(Routine::new(lowering, effects), world.clone()));

    // A condition is 0 or 1, and at so uneven a population a quantity is neither.
    let (states, actions) = (world.states.count(), world.actions.count());
    let uneven = |count: usize| {
        (0..count).map(move |index| (index as f64 + 0.618) / (count as f64 * (count as f64 + 0.236) / 2.0))
    };
    let (mut batch, mut step) = (Batch::new(states, actions), Step::new(0, outputs));
    batch.resize(1);
    batch.set(0, &Vec::from_iter(uneven(states)), &Vec::from_iter(uneven(actions)).repeat(states));
    test.step(&batch, &mut step)?;
    let is_quantity = |output: &usize| matches!(step.payoff(*output)[0], value if value != 0.0 && value != 1.0 && !value.is_nan());
    if let Some(output) = (0..outputs).find(is_quantity) {
        let (name, condition) = &spec.report.events.0[output % terms.len()];
        let hint = format!("compare it with something, as in `{condition} > 0.1`");
        return Err(Problem::new(format!("report.events.{name}"), "this is a number, not a condition", hint));
    }
    let event =
        |(name, condition): &(String, String)| Event { name: name.clone(), condition: condition.clone() };
    Ok(Some(Events { list: spec.report.events.0.iter().map(event).collect(), test: Arc::new(test) }))
}

struct Test(Routine, World);

impl hedgefield::population::Function for Test {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> hedgefield::Result<()> {
        let mut step = Step::new(0, values.len() / batch.len());
        self.step(batch, &mut step)?;
        values.copy_from_slice(step.columns_mut()[0]);
        Ok(())
    }
}

impl Dynamics for Test {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.0.run(&self.1, batch, step)
    }
}
