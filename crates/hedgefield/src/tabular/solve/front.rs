//! Values for an MDP that drifts towards absorbing states from far away, as a large grid-world does.
//!
//! There policy iteration takes many rounds, each with a hard linear system. But a state's value hardly depends on
//! the states far behind it. So the states enter in layers, the most valuable first as in Dijkstra's method, and
//! Gauss-Seidel sweeps run over the layers whose successors still change. Each state then takes a number of backups
//! that depends on the drift, and not on how long its way is.
//!
//! A successor that has not entered counts as staying put. Any fixed guess at its value could be too high, and would
//! lure the policy away from the goal for many sweeps.
//!
//! The result is only a first guess. The solvers that start from it prove their own bounds.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::scale::{larger, ulps};
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::graph::Predecessors;
use crate::tabular::table::{MdpRows, Nature, Rows, Table};

/// With fewer layers than this, policy iteration is quick without help.
const SHALLOW: usize = 24;

/// The most sweeps that a layer gets. Once one has needed more, the values cannot end exact, and the rest get few.
const SWEEPS: usize = 1500;
const FEW_SWEEPS: usize = 24;

/// Each so many layers that still change add a sweep before the next enters. Errors die out only if the front moves
/// more slowly than the sweeps carry values, and a wide band of changes shows that they do so slowly.
const WIDTH_PER_SWEEP: f64 = 48.0;

/// A layer's choices are made afresh after as many sweeps as it has had, or at most so many.
const OLDEST: usize = 24;

/// The states are cut into no more layers than this, since each takes a sweep.
const MOST_LAYERS: usize = 8192;

/// A state with more transitions than this is estimated again once for each layer, and not for each successor.
const NARROW: usize = 64;

/// The share of a residual that a layer may still change by, since several such changes add up.
const QUIET: f64 = 0.05;

/// The chance of leaving a state counts as at least this, so that a loop has a finite value.
const LEAST_EXIT: f64 = 1e-12;

/// In place of a state's layer: it has not entered, or it absorbs.
const OUTSIDE: u32 = u32::MAX;
const ABSORBING: u32 = u32::MAX - 1;

/// Whether there are absorbing states, and the first state takes many steps to reach most others.
pub(super) fn suits(table: MdpRows) -> bool {
    let rows = table.rows;
    let Some(first) = (0..rows.states()).find(|&state| !table.absorbs(state)) else { return false };
    let stays = |state| rows.entries(rows.pairs(state).start, 0).0.contains(&(state as u32));
    if !(0..rows.states()).any(|state| stays(state) && table.absorbs(state)) {
        return false;
    }
    let (mut seen, mut layer, mut count) = (vec![false; rows.states()], vec![first as u32], 0);
    for _ in 0..SHALLOW {
        let next = layer.iter().flat_map(|&state| rows.successors_of(state as usize)).copied();
        layer = next.filter(|&to| !std::mem::replace(&mut seen[to as usize], true)).collect();
        count += layer.len();
    }
    2 * count < rows.states()
}

/// Each state's value: roughly, or with about the residual that is `enough` given the lowest value so far.
pub(super) fn values(
    table: MdpRows,
    discount: f64,
    predecessors: &Predecessors,
    enough: impl Fn(f64) -> f64,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    let (mut front, share) = (Front::new(table, discount, predecessors), 0.4 * ulps(table.shape()));
    let (mut owed, mut lowest, mut highest, mut quiet) = (0.0, 0.0_f64, 0.0_f64, 0.0);
    loop {
        observer.tick(0)?;
        if owed <= 0.0 || front.awake.is_empty() {
            if let Some(layer) = front.admit() {
                let values = front.layers[layer].states.iter().map(|&state| front.values[state as usize]);
                (lowest, highest) = (values.clone().fold(lowest, f64::min), values.fold(highest, f64::max));
                quiet = larger(QUIET * enough(lowest), share * highest.max(-lowest));
                owed = f64::max(owed, -1.0) + 1.0 + front.awake.len() as f64 / WIDTH_PER_SWEEP;
            } else if front.awake.is_empty() || front.layers.len() < SHALLOW {
                break;
            }
        }
        front.sweep(quiet);
        owed -= 1.0;
    }
    // A cycle that gains can overflow, which is for the solver to report.
    let finite = |value: f64| if (-1e200..1e200).contains(&value) { value } else { 0.0 };
    Ok(front.values.into_iter().map(finite).collect())
}

/// States that entered together. While it changes it has compact copies of its rows, which may lie far apart.
#[derive(Default)]
struct Layer {
    states: Vec<u32>,
    /// The layers that have a successor in it.
    dependants: Vec<u32>,
    /// All its pairs, and those of them that are chosen.
    own: Option<Rows>,
    pairs: Vec<usize>,
    /// Each chosen row's reward and end. The discount is in the weights, and a state's loop is solved for.
    rows: Vec<(f64, usize)>,
    entries: Vec<(u32, f64)>,
    /// Whether one of its successors has moved since its last sweep.
    is_stale: bool,
    /// Its sweeps so far, and their number at its next choice.
    sweeps: usize,
    due: usize,
}

struct Front<'a> {
    nature: Nature<'a>,
    discount: f64,
    predecessors: &'a Predecessors,
    /// Each state's value, which is NaN while it is outside, and its latest estimate from then.
    values: Vec<f64>,
    estimates: Vec<f64>,
    layer_of: Vec<u32>,
    layers: Vec<Layer>,
    awake: BTreeSet<u32>,
    most_sweeps: usize,
    /// The states outside, each by its priority and then the earliest first, with the estimate that gave it that.
    waiting: BinaryHeap<(u64, Reverse<u32>, u32, u64)>,
    /// Those that lead into the last layer, and the number that have entered.
    fringe: Vec<u32>,
    entered: u32,
}

impl<'a> Front<'a> {
    fn new(table: MdpRows<'a>, discount: f64, predecessors: &'a Predecessors) -> Self {
        let (rows, count) = (table.rows, table.rows.states());
        let mut front = Self {
            nature: Nature::new(table),
            discount,
            predecessors,
            values: vec![f64::NAN; count],
            estimates: vec![f64::NAN; count],
            layer_of: vec![OUTSIDE; count],
            layers: Vec::new(),
            awake: BTreeSet::new(),
            most_sweeps: SWEEPS,
            waiting: BinaryHeap::new(),
            fringe: Vec::new(),
            entered: 0,
        };
        let absorbing = Vec::from_iter((0..count).filter(|&state| table.absorbs(state)));
        for &state in &absorbing {
            let best = rows.rewards(rows.pairs(state)).iter().copied().fold(f64::MIN, larger);
            front.values[state] = if discount < 1.0 { best / (1.0 - discount) } else { 0.0 };
            front.layer_of[state] = ABSORBING;
        }
        absorbing.into_iter().for_each(|state| front.expose(state));
        front.fringe.clear();
        front
    }

    /// Queues the states outside that lead to one that has just entered.
    fn expose(&mut self, state: usize) {
        for arrivals in self.predecessors.arrivals(state).chunk_by(|a, b| a.state == b.state) {
            let from = arrivals[0].state as usize;
            if self.layer_of[from] != OUTSIDE {
                self.link(self.layer_of[from], self.layer_of[state]);
                continue;
            }
            if self.estimates[from].is_nan() || self.nature.table.rows.successors_of(from).len() <= NARROW {
                self.estimate(from);
            }
            self.fringe.push(from as u32);
        }
    }

    fn link(&mut self, from: u32, to: u32) {
        if let Some(layer) = self.layers.get_mut(to as usize)
            && from < ABSORBING
            && !layer.dependants.iter().rev().take(8).any(|&own| own == from)
        {
            layer.dependants.push(from);
        }
    }

    /// Values a state that is outside from those that have entered, and queues it.
    fn estimate(&mut self, state: usize) {
        let (rows, discount) = (self.nature.table.rows, self.discount);
        let (mut best, mut toll) = (f64::NEG_INFINITY, f64::INFINITY);
        for pair in rows.pairs(state) {
            let (sum, mass) = self.known(state, rows.entries(pair, 0));
            toll = toll.min(-rows.reward(pair, 0));
            if mass > 0.0 {
                best = larger(best, (rows.reward(pair, 0) + discount * sum) / self.exit(mass));
            }
        }
        if best.is_finite() && best != std::mem::replace(&mut self.estimates[state], best) {
            // A cost that every action has is no reason to wait, and a costly state's neighbours need its value.
            let priority = best + toll.max(0.0);
            let key = priority.to_bits() ^ if priority.is_sign_negative() { u64::MAX } else { 1 << 63 };
            self.waiting.push((key, Reverse(self.entered), state as u32, best.to_bits()));
        }
    }

    /// The weighted sum of the values of a row's other states that have entered, and their chance.
    #[inline]
    fn known(&self, state: usize, (successors, law): (&[u32], &[f64])) -> (f64, f64) {
        successors.iter().zip(law).fold((0.0, 0.0), |(sum, mass), (&to, chance)| {
            match self.values[to as usize] {
                value if value.is_nan() || to as usize == state => (sum, mass),
                value => (sum + chance * value, mass + chance),
            }
        })
    }

    /// What a step's outcome is divided by if it is repeated until the state is left, which has this chance.
    #[inline]
    fn exit(&self, mass: f64) -> f64 {
        larger(1.0 - self.discount + self.discount * mass, LEAST_EXIT)
    }

    /// Lets in the next layer, which is about one step deep, unless no state is left that leads to the others.
    fn admit(&mut self) -> Option<usize> {
        let mut fringe = std::mem::take(&mut self.fringe);
        fringe.retain(|&state| self.layer_of[state as usize] == OUTSIDE);
        fringe.sort_unstable();
        fringe.dedup();
        fringe.iter().for_each(|&state| self.estimate(state as usize));
        let (size, layer) = (fringe.len().max(1 + self.values.len() / MOST_LAYERS), self.layers.len());
        self.layers.push(Layer::default());
        while self.layers[layer].states.len() < size
            && let Some((.., state, estimate)) = self.waiting.pop()
        {
            let state = state as usize;
            if self.layer_of[state] == OUTSIDE && estimate == self.estimates[state].to_bits() {
                self.values[state] = self.estimates[state];
                (self.layer_of[state], self.entered) = (layer as u32, self.entered + 1);
                self.layers[layer].states.push(state as u32);
                self.expose(state);
                for &to in self.nature.table.rows.successors_of(state) {
                    self.link(layer as u32, self.layer_of[to as usize]);
                }
            }
        }
        if self.layers.pop_if(|own| own.states.is_empty()).is_some() {
            return None;
        }
        // Those that lead into it have so far taken that for staying put.
        for place in 0..self.layers[layer].dependants.len() {
            let dependant = self.layers[layer].dependants[place] as usize;
            self.layers[dependant].due = 0;
        }
        self.awake.insert(layer as u32);
        Some(layer)
    }

    /// Sweeps each layer that is awake. One sleeps after a fresh choice, if none that it leads to has moved by `quiet`.
    fn sweep(&mut self, quiet: f64) {
        let mut next = 0;
        while let Some(&place) = self.awake.range(next..).next() {
            let mut layer = std::mem::take(&mut self.layers[place as usize]);
            let is_last = !std::mem::take(&mut layer.is_stale);
            let change = if is_last || layer.sweeps >= layer.due || layer.own.is_none() {
                layer.due = layer.sweeps + (layer.sweeps + 1).min(OLDEST);
                self.choose(&mut layer)
            } else {
                self.follow(&layer)
            };
            let moved = change > quiet || layer.sweeps == 0;
            (layer.sweeps, next) = (layer.sweeps + 1, place + 1);
            self.most_sweeps = if layer.sweeps >= SWEEPS { FEW_SWEEPS } else { self.most_sweeps };
            if is_last && !moved || layer.sweeps >= self.most_sweeps {
                self.awake.remove(&place);
                (layer.own, layer.pairs, layer.rows, layer.entries) = Default::default();
            }
            self.layers[place as usize] = layer;
            for index in 0..if moved { self.layers[place as usize].dependants.len() } else { 0 } {
                let dependant = self.layers[place as usize].dependants[index];
                let own = &mut self.layers[dependant as usize];
                if own.sweeps < self.most_sweeps && !std::mem::replace(&mut own.is_stale, true) {
                    self.awake.insert(dependant);
                }
            }
        }
    }

    /// Sweeps a layer under its chosen rows, and gives the largest change.
    fn follow(&mut self, layer: &Layer) -> f64 {
        let (mut start, mut change, values) = (0, 0.0, &mut self.values[..]);
        for (&state, &(reward, end)) in layer.states.iter().zip(&layer.rows) {
            let entries = &layer.entries[std::mem::replace(&mut start, end)..end];
            let new = entries.iter().fold(reward, |sum, &(to, weight)| sum + weight * values[to as usize]);
            change = larger(change, (new - std::mem::replace(&mut values[state as usize], new)).abs());
        }
        change
    }

    /// Sweeps a layer with the best pairs and nature's laws, keeps their rows, and gives the largest change.
    fn choose(&mut self, layer: &mut Layer) -> f64 {
        let (table, discount, mut law, mut change) = (self.nature.table, self.discount, Vec::new(), 0.0);
        let rows = &*layer.own.get_or_insert_with(|| table.rows.of_states(&layer.states));
        layer.pairs.resize(layer.states.len(), usize::MAX);
        layer.rows.clear();
        layer.entries.clear();
        for (place, held) in layer.pairs.iter_mut().enumerate() {
            let state = layer.states[place] as usize;
            // A pair's reward, exit and value under a law, if it were taken until the state is left.
            let repeated = |this: &Self, pair: usize, law: &[f64], reward: f64| {
                let (sum, mass) = this.known(state, (rows.entries(pair, 0).0, law));
                let (exit, leaves) = (this.exit(mass), mass > 0.0 || discount < 1.0);
                (reward, exit, if leaves { (reward + discount * sum) / exit } else { f64::NEG_INFINITY })
            };
            let (first, mut best) = (*held, (0.0, 1.0, f64::NEG_INFINITY));
            let others = rows.pairs(place).filter(|&pair| pair != first);
            for pair in (first != usize::MAX).then_some(first).into_iter().chain(others) {
                let mut offer = repeated(self, pair, rows.entries(pair, 0).1, rows.reward(pair, 0));
                if table.sets.is_some() && (offer.2 > best.2 || table.is_optimistic()) {
                    let (Self { nature, values, .. }, listed) =
                        (&mut *self, table.rows.pairs(state).start + pair - rows.pairs(place).start);
                    let worth = |to: usize| values[if values[to].is_nan() { state } else { to }];
                    nature.reply(listed, |edge| edge.reward + discount * worth(edge.to));
                    let paid =
                        table.listed(listed).zip(&self.nature.law).map(|(edge, chance)| chance * edge.reward);
                    offer = repeated(self, pair, &self.nature.law, paid.sum());
                }
                if offer.2 > best.2 {
                    (best, *held) = (offer, pair);
                    std::mem::swap(&mut law, &mut self.nature.law);
                }
            }
            let (reward, exit, new) = best;
            if new == f64::NEG_INFINITY {
                layer.rows.push((self.values[state], layer.entries.len()));
                continue;
            }
            let ((successors, reference), scale) = (rows.entries(*held, 0), discount / exit);
            for (&to, &chance) in successors.iter().zip(if table.sets.is_some() { &law } else { reference }) {
                if to as usize != state && chance > 0.0 && !self.values[to as usize].is_nan() {
                    layer.entries.push((to, scale * chance));
                }
            }
            layer.rows.push((reward / exit, layer.entries.len()));
            change = larger(change, (new - std::mem::replace(&mut self.values[state], new)).abs());
        }
        change
    }
}
