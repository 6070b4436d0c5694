//! Values for an MDP that drifts towards absorbing states from far away, as a large grid-world does.
//!
//! There policy iteration takes many rounds, each with a hard linear system. But a state's value hardly depends on
//! the states far behind it. So the states are put in order as by Dijkstra's method, and Gauss-Seidel sweeps run
//! over a window that moves outwards: layers enter one by one, and leave when they no longer change. Each state
//! then takes a number of backups that depends on the drift, and not on how long its way is.
//!
//! The result is only a first guess. The solvers that start from it prove their own bounds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use super::scale::{larger, range, ulps};
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::graph::Predecessors;
use crate::tabular::table::{MdpRows, Nature, Rows, Table};

/// With fewer layers than this, policy iteration is quick without help.
const SHALLOW: usize = 24;

/// The most sweeps that a layer gets. Once one has needed more, the values cannot end exact, and the rest get few.
const SWEEPS: usize = 1500;
const FEW_SWEEPS: usize = 24;

/// Each so many layers in the window add a sweep before the next enters. Errors die out only if the window moves more
/// slowly than the sweeps carry values, and a wide window shows that they do so slowly.
const WIDTH_PER_SWEEP: f64 = 48.0;

/// A layer's choices are made afresh once its change has fallen to this share, or after so many sweeps.
const STALE: f64 = 0.02;
const OLDEST: usize = 32;

/// The states are cut into no more layers than this, since each takes a sweep of the window.
const MOST_LAYERS: usize = 8192;

/// The chance of leaving a state counts as at least this, so that a loop has a finite value.
const LEAST_EXIT: f64 = 1e-12;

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

/// Each state's value: roughly, or with about the residual that is `enough` given the lowest value.
pub(super) fn values(
    table: MdpRows,
    discount: f64,
    predecessors: &Predecessors,
    enough: impl Fn(f64) -> f64,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    let (order, mut values) = Order::of(table, discount, predecessors, observer)?;
    if order.layers.len() >= SHALLOW {
        let (enough, ranked) =
            (enough(range(&values).0), order.states.iter().map(|&state| values[state as usize]));
        let mut window =
            Window { nature: Nature::new(table), discount, order: &order, values: ranked.collect() };
        window.advance(enough, observer)?;
        order.states.iter().zip(window.values).for_each(|(&state, value)| values[state as usize] = value);
    }
    // A cycle that gains can overflow, which is for the solver to report.
    values.iter_mut().filter(|value| !(-1e200..1e200).contains(*value)).for_each(|value| *value = 0.0);
    Ok(values)
}

/// A state's value if its successors that are not `known` were worth as much as itself, unless none is.
#[inline]
fn estimate(rows: &Rows, state: usize, discount: f64, known: impl Fn(u32) -> Option<f64>) -> Option<f64> {
    let mut best = f64::NEG_INFINITY;
    for pair in rows.pairs(state) {
        let ((successors, weights), mut sum, mut mass) = (rows.entries(pair, 0), 0.0, 0.0);
        for (value, weight) in
            successors.iter().zip(weights).filter_map(|(&to, weight)| Some((known(to)?, weight)))
        {
            (sum, mass) = (sum + weight * value, mass + weight);
        }
        if mass > 0.0 {
            let exit = larger(1.0 - discount + discount * mass, LEAST_EXIT);
            best = larger(best, (rows.reward(pair, 0) + discount * sum) / exit);
        }
    }
    best.is_finite().then_some(best)
}

/// The states from the absorbing ones outwards, the most valuable first. Those that reach none come last.
struct Order {
    states: Vec<u32>,
    ranks: Vec<u32>,
    /// Ranks of states whose estimates rest on earlier layers alone.
    layers: Vec<Range<usize>>,
}

impl Order {
    /// The order, and the estimates that gave it.
    fn of(
        table: MdpRows,
        discount: f64,
        predecessors: &Predecessors,
        observer: &dyn Observer,
    ) -> Result<(Self, Vec<f64>)> {
        let (rows, count) = (table.rows, table.rows.states());
        let (mut ranks, mut values) = (vec![u32::MAX; count], vec![f64::NEG_INFINITY; count]);
        let mut states = Vec::from_iter((0..count as u32).filter(|&state| table.absorbs(state as usize)));
        for (rank, state) in (0..).zip(states.iter().map(|&state| state as usize)) {
            let best = rows.pairs(state).map(|pair| rows.reward(pair, 0)).fold(f64::MIN, larger);
            ranks[state] = rank;
            values[state] = if discount < 1.0 { best / (1.0 - discount) } else { 0.0 };
        }
        // Each entry has an estimate, and the rank of the state that gave it. Of equals the earliest is taken.
        let (mut waiting, mut layers, mut start) = (BinaryHeap::new(), Vec::new(), states.len());
        let key = |value: f64| value.to_bits() ^ if value.is_sign_negative() { u64::MAX } else { 1 << 63 };
        for rank in 0..count {
            while rank == states.len() {
                let Some((bits, Reverse(parent), state)) = waiting.pop() else { break };
                if ranks[state as usize] == u32::MAX && bits == key(values[state as usize]) {
                    if parent as usize >= start && rank - start > count / MOST_LAYERS {
                        layers.push(std::mem::replace(&mut start, rank)..rank);
                        observer.tick(0)?;
                    }
                    ranks[state as usize] = rank as u32;
                    states.push(state);
                }
            }
            let Some(&to) = states.get(rank) else { break };
            for arrivals in predecessors.arrivals(to as usize).chunk_by(|a, b| a.state == b.state) {
                let (state, is_known) =
                    (arrivals[0].state as usize, |to: u32| ranks[to as usize] != u32::MAX);
                if !is_known(state as u32)
                    && let Some(best) =
                        estimate(rows, state, discount, |to| is_known(to).then(|| values[to as usize]))
                    && best != std::mem::replace(&mut values[state], best)
                {
                    waiting.push((key(best), Reverse(rank as u32), state as u32));
                }
            }
        }
        layers.push(start..states.len());
        for state in 0..count {
            if ranks[state] == u32::MAX {
                (ranks[state], values[state]) = (states.len() as u32, 0.0);
                states.push(state as u32);
            }
        }
        Ok((Self { states, ranks, layers }, values))
    }
}

/// A layer in the window, with a compact copy of its chosen rows. Most sweeps read only that.
#[derive(Default)]
struct Layer {
    ranks: Range<usize>,
    pairs: Vec<usize>,
    /// Each row's reward and end. The discount is in the weights, and a state's loop is solved for.
    rows: Vec<(f64, usize)>,
    entries: Vec<(u32, f64)>,
    /// The highest rank that it has or leads to.
    reach: usize,
    /// The largest change in the last sweep, and in any since the choices were made.
    change: f64,
    peak: f64,
    sweeps: usize,
    since_choice: usize,
}

struct Window<'a> {
    nature: Nature<'a>,
    discount: f64,
    order: &'a Order,
    /// By rank.
    values: Vec<f64>,
}

impl Window<'_> {
    /// Moves over all the layers. One leaves when it and all that it leads to change by less than `enough`, or rounding.
    fn advance(&mut self, enough: f64, observer: &dyn Observer) -> Result<()> {
        let (layers, share) = (&self.order.layers, 0.4 * ulps(self.nature.table.shape()));
        let (mut window, mut entered, mut owed) = (VecDeque::<Layer>::new(), 0, 0.0_f64);
        let (mut most, mut largest) = (SWEEPS, 0.0_f64);
        while entered < layers.len() || !window.is_empty() {
            owed -= 1.0;
            if entered < layers.len() && (owed <= 0.0 || window.is_empty()) {
                window.push_back(Layer { ranks: layers[entered].clone(), ..Layer::default() });
                let (lowest, highest) = range(&self.values[layers[entered].clone()]);
                (entered, largest) = (entered + 1, highest.max(-lowest).max(largest));
                owed = owed.max(-1.0) + 1.0 + window.len() as f64 / WIDTH_PER_SWEEP;
                layers.get(entered).into_iter().for_each(|next| self.guess(next.clone()));
            }
            let quiet = enough.max(share * largest);
            let mut moving = layers.get(entered).map_or(usize::MAX, |next| next.start);
            for layer in &mut window {
                let is_stale = layer.change <= quiet.max(STALE * layer.peak) && layer.peak > quiet;
                if layer.sweeps == 0 || is_stale || layer.since_choice >= OLDEST {
                    (layer.peak, layer.since_choice) = (0.0, 0);
                    self.choose(layer);
                } else {
                    self.follow(layer);
                }
                (layer.sweeps, layer.since_choice) = (layer.sweeps + 1, layer.since_choice + 1);
                layer.peak = layer.peak.max(layer.change);
                moving = if layer.change > quiet { moving.min(layer.ranks.start) } else { moving };
            }
            while let Some(layer) =
                window.front().filter(|own| own.peak <= quiet && own.reach < moving || own.sweeps >= most)
            {
                most = if layer.sweeps >= most { FEW_SWEEPS } else { most };
                window.pop_front();
            }
            observer.tick(0)?;
        }
        Ok(())
    }

    /// Values some ranks from those below them.
    fn guess(&mut self, ranks: Range<usize>) {
        for rank in ranks {
            let known = |to: u32| self.values[..rank].get(self.order.ranks[to as usize] as usize).copied();
            let own =
                estimate(self.nature.table.rows, self.order.states[rank] as usize, self.discount, known);
            self.values[rank] = own.unwrap_or(self.values[rank]);
        }
    }

    /// Sweeps a layer under its chosen rows.
    fn follow(&mut self, layer: &mut Layer) {
        let (mut start, mut change) = (0, 0.0);
        for (rank, &(reward, end)) in layer.ranks.clone().zip(&layer.rows) {
            let entries = &layer.entries[std::mem::replace(&mut start, end)..end];
            let new =
                entries.iter().fold(reward, |sum, &(to, weight)| sum + weight * self.values[to as usize]);
            change = larger(change, (new - std::mem::replace(&mut self.values[rank], new)).abs());
        }
        layer.change = change;
    }

    /// Sweeps a layer with the best pairs and nature's laws, and keeps their rows.
    fn choose(&mut self, layer: &mut Layer) {
        let Self { nature, discount, order: Order { states, ranks, .. }, values } = self;
        let (table, rows, discount, mut law) = (nature.table, nature.table.rows, *discount, Vec::new());
        layer.pairs.resize(layer.ranks.len(), usize::MAX);
        layer.rows.clear();
        layer.entries.clear();
        (layer.change, layer.reach) = (0.0, layer.ranks.end - 1);
        for (rank, held) in layer.ranks.clone().zip(&mut layer.pairs) {
            let (state, worth) = (states[rank], |to: usize| discount * values[ranks[to] as usize]);
            // A pair's reward, chance of leaving and value under a law, if it were taken until the state is left.
            let repeated = |pair: usize, law: &[f64], reward: f64| {
                let (mut sum, mut leaving, mut loops) = (reward, 0.0, false);
                for (&to, chance) in rows.entries(pair, 0).0.iter().zip(law) {
                    if to == state {
                        loops = true;
                    } else {
                        (sum, leaving) = (sum + chance * worth(to as usize), leaving + chance);
                    }
                }
                let exit = if loops { larger(1.0 - discount + discount * leaving, LEAST_EXIT) } else { 1.0 };
                (reward, exit, if loops { sum / exit } else { sum })
            };
            let (first, mut best) = (*held, (0.0, 1.0, f64::NEG_INFINITY));
            let others = rows.pairs(state as usize).filter(|&pair| pair != first);
            for pair in (first != usize::MAX).then_some(first).into_iter().chain(others) {
                let mut offer = repeated(pair, rows.entries(pair, 0).1, rows.reward(pair, 0));
                if table.sets.is_some() && (offer.2 > best.2 || table.is_optimistic()) {
                    nature.reply(pair, |edge| edge.reward + worth(edge.to));
                    let reward =
                        table.listed(pair).zip(&nature.law).map(|(edge, chance)| chance * edge.reward);
                    offer = repeated(pair, &nature.law, reward.sum());
                }
                if offer.2 > best.2 || *held == usize::MAX {
                    (best, *held) = (offer, pair);
                    std::mem::swap(&mut law, &mut nature.law);
                }
            }
            let ((successors, reference), (reward, exit, new)) = (rows.entries(*held, 0), best);
            for (&to, &chance) in successors.iter().zip(if table.sets.is_some() { &law } else { reference }) {
                if to != state && chance > 0.0 {
                    layer.entries.push((ranks[to as usize], discount / exit * chance));
                    layer.reach = layer.reach.max(ranks[to as usize] as usize);
                }
            }
            layer.rows.push((reward / exit, layer.entries.len()));
            layer.change = larger(layer.change, (new - std::mem::replace(&mut values[rank], new)).abs());
        }
    }
}
