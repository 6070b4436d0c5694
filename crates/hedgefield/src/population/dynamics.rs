//! The traits that give a model its behaviour.

use std::sync::Arc;

use super::{Batch, Curvature, Form, Step, Structure};
use crate::{Error, Result};

/// One step of the whole population, for many cases at once.
///
/// It is called from several threads, and must give each case a result that depends on that case
/// alone. Every population passed lies in the simplex.
pub trait Dynamics: Send + Sync {
    /// Writes the payoff and the next population of every case in `batch`, for every shock value. A model with
    /// stocks or outcomes writes those too.
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()>;

    /// [`Self::step`] under each case's own shock value alone, written as if that were the first.
    fn step_drawn(&self, batch: &Batch, drawn: Drawn, step: &mut Step) -> Result<()> {
        let mut all = step.with_shocks(drawn.among);
        self.step(batch, &mut all)?;
        step.gather(&all, drawn.shocks);
        Ok(())
    }

    /// Reverse-mode derivatives of [`Self::step_drawn`]. For each case, it sums the step's results, each times its
    /// entry in `weights`, and adds the gradient of that sum to the case's situation and decision in `gradient`.
    ///
    /// Shares sum to 1, so their derivatives are defined only up to a common constant; likewise a state's actions.
    /// Left out, they are found by finite differences, at the cost of a step for each entry.
    fn gradient(&self, batch: &Batch, drawn: Drawn, weights: &Step, gradient: &mut Batch) -> Result<()> {
        let mut step = weights.clone();
        super::differences::add_gradient(batch, gradient, |moved, sums| {
            step.resize(moved.len());
            self.step_drawn(
                moved,
                Drawn { shocks: &drawn.shocks.repeat(moved.len() / batch.len()), ..drawn },
                &mut step,
            )?;
            step.weighted_sums(weights, moved, sums);
            Ok(())
        })
    }

    /// Whether each call has a large fixed cost, as one into an interpreter has. It then gets larger batches.
    fn is_costly(&self) -> bool {
        false
    }

    /// The work in one case under one shock value, where a step of a model with a few states takes 1.
    fn work(&self) -> f64 {
        1.0
    }

    /// Where one agent lands under one shock value. Only a simulation of N agents needs it, or else [`Self::moves`].
    ///
    /// `batch` holds one case, which [`Self::step`] has accepted. Entry
    /// `(state * actions + action) * states + to` of `chances`, which starts at 0, takes the chance that
    /// an agent in `state` that takes `action` moves to `to`. Whoever doesn't move stays, so the entry
    /// for `state` itself is ignored, as are those of agents that don't exist.
    fn landings(&self, _batch: &Batch, _shock: usize, _chances: &mut [f64]) -> Result<()> {
        let hint =
            "leave this out to simulate the infinite population, or write the model's moves as transitions";
        Err(Error::invalid("agents", "the model has no N-agent form", hint))
    }

    /// What [`Self::landings`] tells, for a model with many states or a step of several parts.
    fn moves(&self) -> Result<Option<&dyn Moves>> {
        Ok(None)
    }

    /// Named numbers that the code depends on. A saved policy records them, and names any that has changed.
    fn parameters(&self) -> &[(String, f64)] {
        &[]
    }

    /// These dynamics less a constant term of their payoff for a step, and that term. A grid is fitted to the former,
    /// so that not even rounding lets the constant change it.
    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        None
    }

    /// If they were fitted to a simulator, the numbers that [`restore`](crate::simulator::restore) rebuilds them from.
    fn fitted_terms(&self) -> Option<Vec<f64>> {
        None
    }

    /// What is certain of the step's shape. Without it there is no [`best_possible`](crate::best_possible).
    fn form(&self) -> Form {
        Form::default()
    }

    /// The model's groups, levers, stocks and so on. [`Model::with`](super::Model::with) gives some to any model.
    fn structure(&self) -> &Structure {
        Structure::none()
    }
}

/// The shock that strikes each case of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Drawn<'a> {
    /// For each case, the place of its shock among the values.
    pub shocks: &'a [usize],
    /// The number of values.
    pub among: usize,
}

/// Some numbers that depend on a case alone, such as a final payoff or the gaps of the limits.
pub trait Function: Send + Sync {
    /// Writes a column for each of the numbers, one after another.
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()>;

    /// As [`Dynamics::gradient`], with `weights` laid out as the values are.
    fn gradient(&self, batch: &Batch, weights: &[f64], gradient: &mut Batch) -> Result<()> {
        super::differences::add_gradient(batch, gradient, |moved, sums| {
            let mut values = vec![0.0; weights.len() / batch.len() * moved.len()];
            self.values(moved, &mut values)?;
            super::differences::add_products(&values, weights, batch.len(), sums);
            Ok(())
        })
    }

    /// What is certain of all the numbers.
    fn curvature(&self) -> Curvature {
        Curvature::Unknown
    }
}

/// The moves that single agents can make, and how many make them.
pub trait Moves: Send + Sync {
    /// Every move, in the order of the amounts that [`Self::part`] writes.
    fn list(&self) -> &[Move];

    /// The number of equal parts of a step. Agents move once in each, under the same decision and shock.
    fn parts(&self) -> usize;

    /// Whether time is continuous. An amount is then the share of the whole population that makes a move during
    /// the part, where one agent may make several. Otherwise it is one agent's chance.
    fn is_continuous(&self) -> bool;

    /// [`Dynamics::step_drawn`] for the part of the step with this number, from the situations in `batch`.
    /// It also writes a column of `amounts` for each move.
    fn part(
        &self,
        batch: &Batch,
        drawn: Drawn,
        part: usize,
        step: &mut Step,
        amounts: &mut [f64],
    ) -> Result<()>;
}

/// A way from one state to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    /// The state left.
    pub from: usize,
    /// The action that it follows. In continuous time there is none.
    pub action: Option<usize>,
    /// The state entered.
    pub to: usize,
}
