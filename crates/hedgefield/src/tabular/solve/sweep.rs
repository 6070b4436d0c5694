//! One application of the robust Bellman operator, on all threads.

use rayon::prelude::*;

use super::Game;
use super::choose::Chooser;
use super::linear::{Block, Matrix};
use super::plain::{Held, Plain};
use super::scale::larger;
use crate::error::{Error, Result};
use crate::runtime::progress::Observer;
use crate::tabular::table::Scan;

/// What the last sweep found in one state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Decision {
    pub value: f64,
    /// How far the choice is known to be ahead of every other. While that is more than a tie, a sweep
    /// reads no other.
    pub lead: f64,
    pub choice: u32,
    /// The lowest choice that ties with `choice`.
    pub first_tied: u32,
}

impl Decision {
    /// Each state's decision before the first sweep.
    pub fn all(states: usize, given: Option<&[u32]>) -> Vec<Self> {
        given.map_or_else(
            || vec![Self::default(); states],
            |choices| choices.iter().map(|&choice| Self::given(choice)).collect(),
        )
    }

    /// A choice that no sweep will change.
    pub fn given(choice: u32) -> Self {
        Self { value: 0.0, lead: f64::INFINITY, choice, first_tied: choice }
    }
}

/// What a sweep does besides the values.
#[derive(Clone, Copy)]
pub(super) struct Task {
    /// Values closer than this are tied.
    pub tie: f64,
    /// Keep every state's choice, so that only the adversary responds.
    pub hold: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    /// The largest change in a value.
    pub residual: f64,
    /// The size of the largest number that went into a value.
    pub magnitude: f64,
    /// For an ordinary MDP, the number of states that found a clearly better choice.
    pub changed: usize,
}

/// The sweeps of one solve.
pub(super) struct Sweeper<'a> {
    game: Game<'a>,
    /// The discount of the chains written.
    discount: f64,
    held: Vec<Held>,
}

impl<'a> Sweeper<'a> {
    pub fn new(game: Game<'a>, discount: f64) -> Self {
        Self { game, discount, held: Vec::new() }
    }

    /// Updates `decisions` from `values`, and writes the chain of the choices and worst laws to `chain`,
    /// which must be the same one each time.
    pub fn sweep(
        &mut self,
        task: Task,
        values: &[f64],
        decisions: &mut [Decision],
        chain: Option<&mut Matrix>,
        observer: &dyn Observer,
    ) -> Result<Summary> {
        let (game, size) = (self.game, self.game.table.shape().block());
        let count = values.len().div_ceil(size);
        let blocks: Vec<Option<&mut Block>> = match chain {
            Some(chain) => chain.blocks_mut(values.len(), size, self.discount).iter_mut().map(Some).collect(),
            None => (0..count).map(|_| None).collect(),
        };
        let plain = game.plain_rows().map(|rows| Plain::new(rows, values, game.criterion.discount(), task));
        self.held.resize_with(count, Held::default);
        let blocks = decisions.par_chunks_mut(size).zip(blocks).zip(&mut self.held);
        let parts: Vec<Result<Summary>> = blocks
            .enumerate()
            .with_max_len(1)
            .map(|(index, ((decisions, block), held))| {
                observer.tick(0)?;
                match &plain {
                    Some(plain) => Ok(plain.sweep_block(index * size, decisions, held, block)),
                    None => sweep_block(game, task, values, index * size, decisions, block),
                }
            })
            .collect();
        // In order, so that the fault reported doesn't depend on the threads.
        let mut total = Summary::default();
        for part in parts {
            let Summary { residual, magnitude, changed } = part?;
            total = Summary {
                residual: total.residual.max(residual),
                magnitude: total.magnitude.max(magnitude),
                changed: total.changed + changed,
            };
        }
        if total.magnitude > 1e300 {
            let hint = "state the rewards or costs in larger units";
            return Err(Error::invalid("reward", "the values grow beyond 1e300", hint));
        }
        Ok(total)
    }
}

fn sweep_block(
    game: Game,
    task: Task,
    values: &[f64],
    first: usize,
    decisions: &mut [Decision],
    block: Option<&mut Block>,
) -> Result<Summary> {
    let discount = game.criterion.discount();
    let settled = |decision: &Decision| (task.hold || decision.lead > task.tie).then_some(decision.choice);
    let only: Vec<Option<u32>> = decisions.iter().map(settled).collect();
    let scan = Scan { states: first..first + decisions.len(), only: &only, values, discount };
    let mut chooser = Chooser::new(game.ball);
    let mut summary = Summary::default();
    let mut rows = block.map(Block::rewrite);
    game.table.scan(&scan, &mut |state, pairs| {
        let best = chooser.choose(state, pairs, task.tie);
        let decision = &mut decisions[state - first];
        decision.value = best.value;
        if only[state - first].is_none() {
            decision.lead = best.lead;
            decision.choice = pairs.choice(best.pair);
            decision.first_tied = pairs.choice(best.first_tied);
        } else if !task.hold {
            decision.first_tied = decision.choice;
        }
        summary.residual = larger(summary.residual, (best.value - values[state]).abs());
        let terms = chooser
            .law
            .iter()
            .enumerate()
            .map(|(shock, chance)| chance * pairs.outcome(best.pair, shock).abs());
        summary.magnitude = larger(summary.magnitude, terms.fold(values[state].abs(), larger));
        if let Some(rows) = &mut rows {
            rows.add_mixture(pairs, best.pair, &chooser.law);
        }
    })?;
    Ok(summary)
}
