//! One application of the robust Bellman operator, on all threads. It optimises and evaluates alike.
//!
//! A state whose action gap exceeds what the values have since moved keeps its choice, and no other pair of
//! it is read. A choice to evaluate is one with an infinite gap.

use rayon::prelude::*;

use super::choose::Maximin;
use super::linear::{Block, Matrix};
use super::nominal::{NominalBackup, PolicyRows};
use super::robust::RobustBackup;
use super::scale::{larger, range};
use super::{Game, Plan};
use crate::error::{Error, Result};
use crate::runtime::progress::Observer;
use crate::tabular::table::Scan;

/// Larger values could overflow in the sums of the next sweep.
const MAX_VALUE: f64 = 1e300;

/// What the last sweep found in one state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backup {
    pub value: f64,
    /// The action gap: how far the choice is known to be ahead of every other.
    pub gap: f64,
    pub choice: u32,
    /// The lowest choice that ties with `choice`.
    pub first_tied: u32,
}

/// What a sweep found over some states.
#[derive(Clone, Copy, Default)]
pub(super) struct Swept {
    /// The largest change in a value.
    pub residual: f64,
    /// The size of the largest number that went into a value.
    pub magnitude: f64,
    /// For an ordinary MDP, the number of states that found a clearly better choice.
    pub changed: usize,
}

/// The values of one solve, and the sweeps over them.
pub(super) struct Sweeper<'a> {
    pub game: Game<'a>,
    /// The choices to evaluate, stage after stage, unless the best are sought.
    pub given: Option<&'a [u32]>,
    pub observer: &'a dyn Observer,
    /// V, and what the last sweep made of it.
    pub values: Vec<f64>,
    pub backups: Vec<Backup>,
    /// Values closer than this are tied.
    pub tie: f64,
    /// Whether to keep every state's choice for now, so that only the adversary responds.
    pub hold: bool,
    pub sweeps: u64,
    stage: usize,
    policy_rows: Vec<PolicyRows>,
}

impl<'a> Sweeper<'a> {
    pub fn new(
        game: Game<'a>,
        given: Option<&'a [u32]>,
        guess: Option<Vec<f64>>,
        observer: &'a dyn Observer,
    ) -> Self {
        let shape = game.table.shape();
        let values = guess.unwrap_or_else(|| vec![0.0; shape.states]);
        let backups = vec![Backup::default(); shape.states];
        let policy_rows = vec![PolicyRows::default(); shape.states.div_ceil(shape.block())];
        let mut sweeper = Self {
            game,
            given,
            observer,
            values,
            backups,
            tie: 0.0,
            hold: false,
            sweeps: 0,
            stage: 0,
            policy_rows,
        };
        sweeper.enter_stage(0);
        sweeper
    }

    /// Moves to a stage, and takes up its given choices, if there are any.
    pub fn enter_stage(&mut self, stage: usize) {
        // An action gap says nothing of another table.
        if stage < self.stage && self.game.table.changes_after(stage) {
            self.backups.fill(Backup::default());
        }
        self.stage = stage;
        let choices = self.given.map_or(&[][..], |all| &all[stage * self.values.len()..]);
        for (backup, &choice) in self.backups.iter_mut().zip(choices) {
            *backup = Backup { value: 0.0, gap: f64::INFINITY, choice, first_tied: choice };
        }
    }

    /// Backs up every state, and writes the chain of the choices and worst laws to `chain`, which must be
    /// the same one each time.
    pub fn sweep(&mut self, chain: Option<&mut Matrix>) -> Result<Swept> {
        let (game, tie, hold, values) = (self.game, self.tie, self.hold, &self.values[..]);
        let (size, discount) = (game.table.shape().block(), game.criterion.discount());
        let nominal = game.nominal_rows().map(|rows| NominalBackup::new(rows, values, discount, tie, hold));
        let robust = game.robust_rows().map(|table| RobustBackup::new(table, values, discount, tie, hold));
        let scan = Scan { values, discount, step: self.stage, ..Scan::rewards(0..0) };
        let parts = self.backups.chunks_mut(size).zip(&mut self.policy_rows);
        let parts = in_blocks(parts, chain, self.observer, &|index, (backups, policy_rows), block| match (
            &nominal, &robust,
        ) {
            (_, Some(robust)) => Ok(robust.back_up(index * size, backups, block)),
            (Some(nominal), _) => Ok(nominal.back_up(index * size, backups, policy_rows, block)),
            _ => back_up(game, &scan, tie, hold, index * size, backups, block),
        })?;
        let total = parts.into_iter().fold(Swept::default(), |total, part| Swept {
            residual: total.residual.max(part.residual),
            magnitude: total.magnitude.max(part.magnitude),
            changed: total.changed + part.changed,
        });
        if total.magnitude > MAX_VALUE {
            let hint = "state the rewards or costs in larger units";
            return Err(Error::invalid("reward", format!("the values grow beyond {MAX_VALUE:e}"), hint));
        }
        self.sweeps += 1;
        self.observer.tick(1).map(|()| total)
    }

    /// T V - V, as of the last sweep.
    pub fn changes(&self) -> Vec<f64> {
        self.backups.iter().zip(&self.values).map(|(new, old)| new.value - old).collect()
    }

    /// Adds to the values, which narrows each action gap by the discounted span of the changes at most.
    pub fn advance(&mut self, changes: &[f64], rounding: f64) {
        let (least, most) = range(changes);
        let narrowing = self.game.criterion.discount() * (most - least) + rounding;
        for ((value, change), backup) in self.values.iter_mut().zip(changes).zip(&mut self.backups) {
            *value += change;
            backup.gap -= narrowing;
        }
    }

    /// Replaces V by exactly T V, leaving the action gaps as they are.
    pub fn accept(&mut self) {
        self.values.iter_mut().zip(&self.backups).for_each(|(value, backup)| *value = backup.value);
    }

    /// The values and the last sweep's choices. Under the average criterion, every state has one `gain`.
    pub fn into_plan(self, gain: Option<f64>, error_bound: f64, converged: bool) -> Plan {
        let Self { values, backups, tie, sweeps, .. } = self;
        let gains = gain.map_or(Vec::new(), |gain| vec![gain; values.len()]);
        let choices = backups.iter().map(|backup| backup.first_tied).collect();
        Plan { values, gains, choices, error_bound, converged, sweeps, tie, learned: None }
    }
}

/// Works on each block of states side by side, with its number, its part and its rows of `chain`. The results
/// are in order, so that neither they nor the fault reported depend on the threads.
pub(super) fn in_blocks<Part: Send, Found: Send>(
    parts: impl Iterator<Item = Part>,
    chain: Option<&mut Matrix>,
    observer: &dyn Observer,
    work: &(impl Fn(usize, Part, Option<&mut Block>) -> Result<Found> + Sync),
) -> Result<Vec<Found>> {
    let mut blocks = chain.into_iter().flat_map(|chain| &mut chain.blocks);
    let parts = Vec::from_iter(parts.enumerate().map(|(index, part)| (index, part, blocks.next())));
    let each = |(index, part, block)| observer.tick(0).and_then(|()| work(index, part, block));
    parts.into_par_iter().with_max_len(1).map(each).collect::<Vec<_>>().into_iter().collect()
}

/// Backs up the states from `first` on, with the values and at the stage of `scan`.
fn back_up(
    game: Game,
    scan: &Scan,
    tie: f64,
    hold: bool,
    first: usize,
    backups: &mut [Backup],
    block: Option<&mut Block>,
) -> Result<Swept> {
    let only =
        Vec::from_iter(backups.iter().map(|backup| (hold || backup.gap > tie).then_some(backup.choice)));
    let (values, scan) = (scan.values, Scan { states: first..first + backups.len(), only: &only, ..*scan });
    let (mut maximin, mut swept, mut rows) =
        (Maximin::new(game.ball), Swept::default(), block.map(Block::rewrite));
    game.table.scan(&scan, &mut |state, pairs| {
        let (best, backup) = (maximin.choose(state, pairs, tie), &mut backups[state - first]);
        backup.value = best.value;
        if only[state - first].is_none() {
            backup.gap = best.gap;
            backup.choice = pairs.choice(best.pair);
            backup.first_tied = pairs.choice(best.first_tied);
        } else if !hold {
            backup.first_tied = backup.choice;
        }
        swept.residual = larger(swept.residual, (best.value - values[state]).abs());
        let term = |(shock, chance): (usize, &f64)| chance * pairs.outcome(best.pair, shock).abs();
        let terms = maximin.law.iter().enumerate().map(term);
        swept.magnitude = larger(swept.magnitude, terms.fold(values[state].abs(), larger));
        if let Some(rows) = &mut rows {
            rows.add_mixture(pairs, best.pair, &maximin.law);
        }
    })?;
    Ok(swept)
}
