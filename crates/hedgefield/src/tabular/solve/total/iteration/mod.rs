//! Strategy iteration for the total (Hoffman and Karp), in which the chain always comes to rest.
//!
//! A player changes only for a clear benefit. So the adversary never closes a cycle, and the planner closes one only if
//! it gains in each round of it. Where the adversary can keep the process from earning for ever, it has that as a
//! choice of its own, to stop. Everything is summed as a change from the state's own value, which keeps the precision
//! where the chain moves rarely.

mod resting;

use rayon::prelude::*;

use super::Rewards;
use super::structure::{Graph, NONE};
use crate::error::Error;
use crate::runtime::progress::Observer;
use crate::tabular::solve::linear::{Matrix, System};
use crate::tabular::solve::scale::{larger, range, ulps};
use crate::tabular::solve::sweep::in_blocks;
use crate::tabular::table::{Edge, MdpRows, Nature, Table};

/// In units of a backup's rounding: the residual that a chain's values may keep, the benefit that makes a player
/// change, and a bonus that outweighs both.
const SETTLED: f64 = 2.0;
const CLEAR: f64 = 4.0;
const BONUS: f64 = 12.0;

/// Until that does harm, the planner moves again once the residual is this share of its last benefit.
const HASTE: f64 = 0.02;

/// How many linear solves in a row may fail to halve the residual.
const PATIENCE: u32 = 5;

/// A cycle gains if it was closed for a benefit above this share of the largest value.
const GAINING: f64 = 1e-10;

/// The share of the largest value by which some states are raised, to see whether the planner can hold them there.
const LIFT: f64 = 1e-7;

/// The most rounds of a perturbed solve. Each may only lengthen a way whose length rounding then decides.
const PERTURBED_ROUNDS: u64 = 300;

/// Why there are no values.
pub(super) enum Halt {
    /// A policy gains for ever among these states, which rise.
    Unbounded(Vec<usize>),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// When the iteration may end before only rounding is left.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    /// A residual that will do.
    pub residual: f64,
    /// A value that needs no improving.
    pub ceiling: f64,
    pub most_sweeps: u64,
}

/// What both players do in one state.
#[derive(Clone)]
struct Move {
    pair: usize,
    /// Empty for the reference law.
    law: Vec<f64>,
    /// Whether nature keeps the process from earning any more.
    stops: bool,
}

/// What a pair brings under a law.
#[derive(Clone, Copy)]
struct Prospect {
    /// E[reward + V(next)] - V, with any bonus.
    advantage: f64,
    rounding: f64,
}

/// What a sweep found.
#[derive(Default)]
struct Found {
    changes: Vec<(usize, Move)>,
    /// The largest advantage of the old moves in size, and whether any is more than rounding.
    residual: f64,
    unsettled: bool,
    /// The most that a change gains.
    benefit: f64,
    rounding: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Mover {
    Adversary,
    Planner,
    /// The planner, to pairs that need not be better at once.
    Fresh,
}

pub(super) struct Iteration<'a> {
    graph: &'a Graph<'a>,
    table: MdpRows<'a>,
    observer: &'a dyn Observer,
    pub values: Vec<f64>,
    /// No pair's advantage was above this in the last sweep, nor the chosen ones' below its negative.
    pub residual: f64,
    pub sweeps: u64,
    pub aim: Aim,
    /// No true total is outside these.
    limits: [f64; 2],
    /// Whether the adversary must respond in full, since the planner might otherwise choose a way that never ends.
    is_wary: bool,
    moves: Vec<Move>,
    /// The states whose values are given.
    pinned: Vec<bool>,
    /// Whether the adversary may be able to stop, and where it can against the present pairs.
    may_stop: bool,
    stoppable: Vec<bool>,
    /// Added to each step, in units of its rounding.
    bonus: f64,
    /// The largest value in size, and the share of it that a backup may be wrong by.
    largest: f64,
    ulps: f64,
    chain: Matrix,
    system: System,
}

impl<'a> Iteration<'a> {
    /// Starts from a guess, and from `pairs` that lose only finitely often.
    pub fn new(
        graph: &'a Graph<'a>,
        mut values: Vec<f64>,
        pairs: &[usize],
        rewards: &Rewards,
        aim: Aim,
        observer: &'a dyn Observer,
    ) -> Result<Self, Halt> {
        let table = graph.table;
        // Steps towards values that are all exactly 0 never settle, since the rounding shrinks with them.
        let (mut pairs, [least, most]) = (pairs.to_vec(), rewards.limits());
        let pinned = if least == 0.0 && !(graph.cuts && table.is_optimistic()) {
            graph.barren()
        } else if most == 0.0 && rewards.least_cost() == 0.0 {
            graph.harmless(&mut pairs)
        } else {
            (0..values.len()).map(|state| table.rests(state)).collect()
        };
        values.iter_mut().zip(&pinned).filter(|(_, pinned)| **pinned).for_each(|(value, _)| *value = 0.0);
        let mut iteration = Self {
            graph,
            table,
            observer,
            residual: f64::INFINITY,
            sweeps: 0,
            aim,
            limits: [least, most],
            is_wary: graph.cuts && rewards.passing[0] < 0.0,
            moves: vec![Move { pair: NONE, law: Vec::new(), stops: false }; values.len()],
            pinned,
            may_stop: graph.cuts && rewards.least_cost() == 0.0 && !table.is_optimistic(),
            stoppable: vec![false; values.len()],
            values,
            bonus: 0.0,
            largest: 0.0,
            ulps: ulps(table.shape()),
            chain: Matrix::of(table.shape(), 1.0),
            system: System::in_parts(),
        };
        let mut nature = Nature::new(table);
        for (state, &pair) in pairs.iter().enumerate() {
            iteration.moves[state] = iteration.reply(&mut nature, state, pair);
        }
        iteration.apply(Vec::new(), Mover::Fresh, true)?;
        Ok(iteration)
    }

    pub fn pairs(&self) -> Vec<usize> {
        self.moves.iter().map(|own| own.pair).collect()
    }

    pub fn rests(&self, state: usize) -> bool {
        self.pinned[state]
    }

    /// Improves both players until neither can, and tells whether it got there.
    pub fn run(&mut self) -> Result<bool, Halt> {
        let mut haste = if self.is_wary || self.bonus != 0.0 { 0.0 } else { HASTE };
        let (mut benefit, mut total, mut lifted) = (f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY);
        loop {
            let (response, is_settled, is_stuck) = self.respond(haste * benefit.min(self.largest))?;
            if self.bonus < 0.0 {
                return Ok(is_settled);
            }
            let sum = self.values.iter().sum();
            haste *= if sum < std::mem::replace(&mut total, sum) { HASTE } else { 1.0 };
            let found = self.sweep(Mover::Planner)?;
            (benefit, self.residual) =
                (found.benefit, found.residual + found.benefit + 2.0 * CLEAR * found.rounding + response);
            if self.residual <= 2.0 * self.aim.residual {
                return Ok(true);
            } else if self.sweeps >= self.aim.most_sweeps || is_stuck && benefit <= 4.0 * found.residual {
                return Ok(is_stuck && self.bonus == 0.0);
            }
            let is_exact = is_settled || is_stuck;
            let gains = self.bonus == 0.0 && is_exact && benefit > GAINING * self.largest;
            let wanted = found.changes.len();
            let made = self.apply(found.changes, Mover::Planner, gains)?;
            haste *= if made == 0 {
                0.0
            } else if made < wanted {
                0.5
            } else {
                1.0
            };
            if made == 0 && is_exact {
                let rises = std::mem::replace(&mut lifted, sum) < sum - LIFT * self.largest;
                if !(self.may_stop && self.bonus == 0.0 && rises)
                    || self.apply(self.lift(), Mover::Fresh, false)? == 0
                {
                    return Ok(true);
                }
            }
        }
    }

    /// Values that the true ones do not pass on one `side`, if they can be found. From below they are those of the
    /// present pairs. `limit` gives such a value for some states, from their own.
    pub fn perturbed(
        &mut self,
        side: f64,
        limit: impl Fn(f64) -> Option<f64>,
    ) -> Result<Option<Vec<f64>>, Halt> {
        let before = (self.values.clone(), self.moves.clone(), self.pinned.clone(), self.stoppable.clone());
        let (residual, aim) = (self.residual, self.aim);
        for (value, pinned) in self.values.iter_mut().zip(&mut self.pinned).filter(|(_, pinned)| !**pinned) {
            (*value, *pinned) = limit(*value).map_or((*value, false), |limit| (limit, true));
        }
        let most_sweeps = aim.most_sweeps.min(self.sweeps + PERTURBED_ROUNDS);
        (self.bonus, self.aim) = (side * BONUS, Aim { residual: 0.0, most_sweeps, ..aim });
        self.write_chain()?;
        let bounds = self.run()?.then(|| self.values.clone());
        (self.values, self.moves, self.pinned, self.stoppable) = before;
        (self.bonus, self.residual, self.aim) = (0.0, residual, aim);
        Ok(bounds)
    }

    /// Solves the chain and lets the adversary respond, until the residual is `enough`. Gives what the adversary could
    /// still gain in a step, whether that will do, and whether more is left that cannot be got rid of.
    fn respond(&mut self, enough: f64) -> Result<(f64, bool, bool), Halt> {
        let (mut lowest, mut waited) = (f64::INFINITY, 0);
        let mut is_corrected = false;
        loop {
            let found = self.sweep(Mover::Adversary)?;
            let size = found.residual.max(found.benefit);
            if size <= 0.5 * self.aim.residual {
                return Ok((found.benefit, true, false));
            }
            let changed = self.apply(found.changes, Mover::Adversary, false)? > 0;
            waited =
                if size < 0.5 * lowest || changed && size > 64.0 * found.rounding { 0 } else { waited + 1 };
            lowest = if changed { size } else { lowest.min(size) };
            if !changed && !found.unsettled {
                return Ok((found.benefit, true, false));
            } else if waited >= PATIENCE || self.sweeps >= self.aim.most_sweeps {
                return Ok((size, false, waited >= PATIENCE));
            } else if size <= enough && is_corrected {
                return Ok((size, false, false));
            }
            self.correct(found.rounding.max(0.1 * enough.min(size)))?;
            is_corrected = true;
        }
    }

    /// Moves the values to those of the chain.
    fn correct(&mut self, tolerance: f64) -> Result<(), Halt> {
        let is_open = |&state: &u32| !self.pinned[state as usize] && !self.moves[state as usize].stops;
        let open = Vec::from_iter((0..self.values.len() as u32).filter(is_open));
        let advantage = |&state: &u32| self.prospect_of(state as usize).advantage;
        let mut change: Vec<f64> = open.par_iter().with_min_len(1 << 12).map(advantage).collect();
        let (least, most) = range(&change);
        self.system.matrix.restrict(&self.chain, &open);
        self.system.solve(
            None,
            &mut change,
            (0.2 * tolerance).max(1e-8 * most.max(-least)),
            self.observer,
        )?;
        open.iter().zip(change).for_each(|(&state, change)| self.values[state as usize] += change);
        let ([least, most], (lowest, highest)) = (self.limits, range(&self.values));
        if highest - most > most - least || least - lowest > most - least {
            // The chain takes so long to rest that it has blown up the rounding, and further steps would do so again.
            self.aim.most_sweeps = 0;
        } else if self.values.iter().any(|value| !(-1e300..1e300).contains(value)) {
            let hint = "state the rewards or costs in larger units";
            return Err(Error::invalid("reward", "the values grow beyond 1e300", hint).into());
        }
        Ok(())
    }

    #[inline]
    fn law<'b>(&'b self, own: &'b Move) -> &'b [f64] {
        if own.law.is_empty() { self.table.row(own.pair).reference } else { &own.law }
    }

    /// An edge's part in a prospect.
    #[inline(always)]
    fn terms(&self, state: usize, edge: Edge) -> Prospect {
        let rounding = self.ulps * (edge.reward.abs() + if edge.to == state { 0.0 } else { self.largest });
        let advantage = edge.reward + (self.values[edge.to] - self.values[state]) + self.bonus * rounding;
        Prospect { advantage, rounding }
    }

    #[inline]
    fn prospect(&self, state: usize, pair: usize, law: &[f64]) -> Prospect {
        let add = |sum: Prospect, (edge, chance): (Edge, &f64)| {
            let Prospect { advantage, rounding } = self.terms(state, edge);
            Prospect {
                advantage: sum.advantage + chance * advantage,
                rounding: sum.rounding + chance * rounding,
            }
        };
        self.table.listed(pair).zip(law).fold(Prospect { advantage: 0.0, rounding: 0.0 }, add)
    }

    #[inline]
    fn prospect_of(&self, state: usize) -> Prospect {
        self.prospect(state, self.moves[state].pair, self.law(&self.moves[state]))
    }

    /// A pair's prospect under nature's law, which is left in `nature` if there is a choice.
    #[inline]
    fn offer(&self, nature: &mut Nature, state: usize, pair: usize) -> Prospect {
        if self.table.sets.is_none() {
            return self.prospect(state, pair, self.table.row(pair).reference);
        }
        nature.reply(pair, |edge| self.terms(state, edge).advantage);
        self.prospect(state, pair, &nature.law)
    }

    fn reply(&self, nature: &mut Nature, state: usize, pair: usize) -> Move {
        self.offer(nature, state, pair);
        Move { pair, law: nature.law.clone(), stops: false }
    }

    /// The changes that one player would make. An optimist's laws change with the pairs.
    fn sweep(&mut self, mover: Mover) -> Result<Found, Halt> {
        let (least, most) = range(&self.values);
        self.largest = most.max(-least);
        let (size, this) = (self.table.shape().block(), &*self);
        let responds = this.table.sets.is_some() && !this.table.is_optimistic();
        let parts = in_blocks(this.moves.chunks(size), None, this.observer, &|index, moves: &[Move], _| {
            let (mut nature, mut found) = (Nature::new(this.table), Found::default());
            for (state, own) in (index * size..).zip(moves).filter(|(state, _)| !this.pinned[*state]) {
                let (held, mut change) = (this.prospect_of(state), None);
                if !own.stops {
                    found.residual = larger(found.residual, held.advantage.abs());
                    found.unsettled |= held.advantage.abs() > SETTLED * held.rounding;
                }
                found.rounding = larger(found.rounding, held.rounding);
                let mut benefit = 0.0;
                if mover == Mover::Planner {
                    // Where nature stops, another pair must beat what this one would bring if it did not.
                    let floor =
                        if own.stops { this.bonus * this.ulps * this.largest } else { held.advantage };
                    let is_open = this.values[state] < this.aim.ceiling;
                    for pair in this.table.rows.pairs(state).filter(|_| is_open) {
                        let nominal = || this.prospect(state, pair, this.table.row(pair).reference).advantage;
                        if responds && (pair == own.pair || nominal() <= floor.max(0.0) + benefit) {
                            continue;
                        }
                        let offer = this.offer(&mut nature, state, pair);
                        let gain = offer.advantage - floor.max(0.0);
                        if gain > benefit && gain > CLEAR * offer.rounding {
                            (benefit, change) =
                                (gain, Some(Move { pair, law: nature.law.clone(), stops: false }));
                        }
                    }
                } else if this.stoppable[state] && !own.stops && this.values[state] > 0.0 {
                    (benefit, change) = (this.values[state], Some(Move { stops: true, ..own.clone() }));
                } else if responds {
                    let offer = this.offer(&mut nature, state, own.pair);
                    let ceiling = if own.stops { this.bonus * offer.rounding } else { held.advantage };
                    let gain = ceiling.min(0.0) - offer.advantage;
                    if gain > CLEAR * offer.rounding {
                        benefit = gain;
                        change = Some(Move { pair: own.pair, law: nature.law.clone(), stops: false });
                    }
                }
                found.benefit = larger(found.benefit, benefit);
                found.changes.extend(change.map(|change| (state, change)));
            }
            Ok(found)
        })?;
        self.sweeps += 1;
        self.observer.tick(1)?;
        Ok(parts.into_iter().fold(Found::default(), |mut all, mut part| {
            all.changes.append(&mut part.changes);
            (all.residual, all.benefit) = (all.residual.max(part.residual), all.benefit.max(part.benefit));
            Found {
                unsettled: all.unsettled | part.unsettled,
                rounding: all.rounding.max(part.rounding),
                ..all
            }
        }))
    }

    /// Pairs that tie, but leave the adversary only the choice between a cycle that costs nothing and a smaller loss.
    /// One step cannot show their merit, so it is asked where slightly higher values could be held.
    fn lift(&self) -> Vec<(usize, Move)> {
        let (lift, mut nature) = (LIFT * self.largest, Nature::new(self.table));
        let losing =
            self.values.iter().zip(&self.pinned).map(|(&value, &pinned)| !pinned && value < -2.0 * lift);
        let pairs = self.graph.trap(&mut Vec::from_iter(losing), &self.pairs(), |state, pair, inside| {
            let outcome = |edge: Edge| self.terms(state, edge).advantage - lift * f64::from(!inside[edge.to]);
            self.table.possible(pair).any(|edge| edge.reward == 0.0)
                && nature.least(pair, outcome) >= -2.0 * CLEAR * self.ulps * self.largest
        });
        let new = pairs
            .into_iter()
            .enumerate()
            .filter(|&(state, pair)| pair != NONE && pair != self.moves[state].pair);
        new.map(|(state, pair)| (state, self.reply(&mut nature, state, pair))).collect()
    }
}
