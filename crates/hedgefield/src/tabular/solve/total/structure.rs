//! What the graph of an MDP says about its total: where the process can rest, and where it can wander for free.

use std::collections::VecDeque;
use std::convert::Infallible;

use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::graph::{Predecessors, components};
use crate::tabular::table::{Edge, MdpRows, Nature};

/// In place of a pair.
pub(super) const NONE: usize = usize::MAX;

pub(super) struct Graph<'a> {
    pub table: MdpRows<'a>,
    pub predecessors: Predecessors,
    /// Whether the choice of a law may decide which successors can follow.
    pub cuts: bool,
}

impl<'a> Graph<'a> {
    pub fn new(table: MdpRows<'a>) -> Self {
        Self { table, predecessors: Predecessors::of(table.rows), cuts: table.can_cut() }
    }

    /// Shrinks `inside` to the greatest set whose every state has a pair that `holds` for that set, and gives those
    /// pairs. A state's `preferred` pair is tried first.
    pub fn trap(
        &self,
        inside: &mut [bool],
        preferred: &[usize],
        mut holds: impl FnMut(usize, usize, &[bool]) -> bool,
    ) -> Vec<usize> {
        let (mut pairs, mut queued) = (vec![NONE; inside.len()], inside.to_vec());
        let mut waiting = VecDeque::from_iter((0..inside.len()).filter(|&state| inside[state]));
        while let Some(state) = waiting.pop_front() {
            let mut own = preferred.get(state).copied().into_iter().chain(self.table.rows.pairs(state));
            (queued[state], pairs[state]) =
                (false, own.find(|&pair| holds(state, pair, inside)).unwrap_or(NONE));
            if pairs[state] == NONE {
                inside[state] = false;
                for arrival in self.predecessors.arrivals(state) {
                    let from = arrival.state as usize;
                    if pairs[from] == arrival.pair && !std::mem::replace(&mut queued[from], true) {
                        waiting.push_back(from);
                    }
                }
            }
        }
        pairs
    }

    /// The states in which some law keeps an `allowed` pair among them for ever, with no reward, and those pairs.
    pub fn idling(&self, mut inside: Vec<bool>, allowed: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        let mut nature = Nature::new(self.table);
        self.trap(&mut inside, &[], |state, pair, inside| {
            allowed(state, pair) && nature.can_avoid(pair, |edge| edge.reward != 0.0 || !inside[edge.to])
        })
    }

    /// The states from which nature can keep every policy from any reward, for ever.
    pub fn barren(&self) -> Vec<bool> {
        let (rows, mut nature) = (self.table.rows, Nature::new(self.table));
        let (mut inside, mut left) = (vec![true; rows.states()], Vec::new());
        let mut try_pair = |state: usize, pair, left: &mut Vec<usize>| {
            if inside[state] && !nature.can_avoid(pair, |edge| edge.reward != 0.0 || !inside[edge.to]) {
                inside[state] = false;
                left.push(state);
            }
        };
        (0..rows.states())
            .for_each(|state| rows.pairs(state).for_each(|pair| try_pair(state, pair, &mut left)));
        while let Some(state) = left.pop() {
            for arrival in self.predecessors.arrivals(state) {
                try_pair(arrival.state as usize, arrival.pair, &mut left);
            }
        }
        inside
    }

    /// The states from which the planner can keep clear of every reward, for ever. Their `pairs` become ones that do.
    pub fn harmless(&self, pairs: &mut [usize]) -> Vec<bool> {
        let (table, mut nature, mut inside) = (self.table, Nature::new(self.table), vec![true; pairs.len()]);
        let found = self.trap(&mut inside, pairs, |_, pair, inside| {
            let harms = |edge: Edge| edge.reward != 0.0 || !inside[edge.to];
            if table.is_optimistic() {
                nature.can_avoid(pair, harms)
            } else {
                !table.possible(pair).any(harms)
            }
        });
        pairs.iter_mut().zip(found).filter(|(_, pair)| *pair != NONE).for_each(|(own, pair)| *own = pair);
        inside
    }

    /// A policy of `allowed` pairs that surely loses only finitely often, whatever the laws. It has [`NONE`] where
    /// there is none, and the pairs that can lead there are no longer allowed.
    pub fn winning(&self, allowed: &mut [bool], observer: &dyn Observer) -> Result<Vec<usize>> {
        let table = self.table;
        loop {
            let pairs = self.progressing(allowed, &[], observer)?;
            let mut inside = Vec::from_iter(pairs.iter().map(|&pair| pair != NONE));
            if !inside.contains(&false) {
                return Ok(pairs);
            }
            let stays = |pair, inside: &[bool]| table.possible(pair).all(|edge| inside[edge.to]);
            self.trap(&mut inside, &[], |_, pair, inside| allowed[pair] && stays(pair, inside));
            let mut changed = false;
            for state in 0..inside.len() {
                for pair in table.rows.pairs(state).filter(|&pair| !inside[state] || !stays(pair, &inside)) {
                    changed |= std::mem::take(&mut allowed[pair]);
                }
            }
            if !changed {
                return Ok(pairs);
            }
        }
    }

    /// A policy of `allowed` pairs that, whatever the laws, has some chance of getting to where it never loses again.
    /// It keeps to the `preferred` pairs where it can.
    pub fn progressing(
        &self,
        allowed: &[bool],
        preferred: &[usize],
        observer: &dyn Observer,
    ) -> Result<Vec<usize>> {
        let (table, count) = (self.table, self.table.rows.states());
        let (mut pairs, mut nature) = (vec![NONE; count], Nature::new(table));
        // The pairs with a successor that has been won: the preferred ones, and the others.
        let (mut waiting, mut queued) = ([VecDeque::new(), VecDeque::new()], vec![false; allowed.len()]);
        loop {
            observer.tick(0)?;
            let mut inside = Vec::from_iter(pairs.iter().map(|&pair| pair == NONE));
            let safe = self.trap(&mut inside, preferred, |_, pair, inside| {
                let harmless = |edge: Edge| pairs[edge.to] != NONE || edge.reward >= 0.0 && inside[edge.to];
                allowed[pair] && table.possible(pair).all(harmless)
            });
            let mut won = Vec::from_iter((0..count).filter(|&state| inside[state]));
            if won.is_empty() {
                return Ok(pairs);
            }
            won.iter().for_each(|&state| pairs[state] = safe[state]);
            loop {
                for arrival in won.drain(..).flat_map(|state| self.predecessors.arrivals(state)) {
                    let (from, pair) = (arrival.state as usize, arrival.pair);
                    if pairs[from] == NONE && allowed[pair] && !std::mem::replace(&mut queued[pair], true) {
                        waiting[usize::from(preferred.get(from) != Some(&pair))].push_back((from, pair));
                    }
                }
                let Some((state, pair)) = waiting.iter_mut().find_map(VecDeque::pop_front) else { break };
                queued[pair] = false;
                let is_won = |edge: Edge| pairs[edge.to] != NONE;
                let gets_on = pairs[state] == NONE
                    && match table.is_optimistic() {
                        true => table.possible(pair).any(is_won),
                        false => !nature.can_avoid(pair, is_won),
                    };
                if gets_on {
                    pairs[state] = pair;
                    won.push(state);
                }
            }
        }
    }

    /// The end components of zero reward: sets of two or more states that the planner can stay in for free, and get
    /// anywhere in, whatever the laws. Gives each state the lowest of its set, or itself, and marks the pairs within.
    pub fn free_components(
        &self,
        allowed: &[bool],
        observer: &dyn Observer,
    ) -> Result<(Vec<u32>, Vec<bool>)> {
        let (table, rows, count) = (self.table, self.table.rows, self.table.rows.states());
        let (mut leaders, mut within) = (Vec::from_iter(0..count as u32), allowed.to_vec());
        for state in 0..count {
            for pair in rows.pairs(state) {
                within[pair] &=
                    table.possible(pair).all(|edge| edge.reward == 0.0) && !table.idles(state, pair);
            }
        }
        let (mut inside, mut changed) = (vec![true; count], within.contains(&true));
        while std::mem::take(&mut changed) {
            observer.tick(0)?;
            self.trap(&mut inside, &[], |_, pair, inside| {
                within[pair] = within[pair] && table.possible(pair).all(|edge| inside[edge.to]);
                within[pair]
            });
            let (mut starts, mut targets) = (vec![0], Vec::new());
            for state in 0..count {
                let edges = rows.pairs(state).filter(|&pair| within[pair]).flat_map(|pair| table.sure(pair));
                targets.extend(edges.map(|edge| edge.to as u32));
                starts.push(targets.len());
            }
            let successors = |state: usize| targets[starts[state]..starts[state + 1]].iter().copied();
            let Ok(()) = components::<_, Infallible>(count, 0..count, successors, |states| {
                states.iter().for_each(|&state| leaders[state as usize] = states[0]);
                Ok(())
            });
            for state in 0..count {
                for pair in rows.pairs(state) {
                    if within[pair] && table.possible(pair).any(|edge| leaders[edge.to] != leaders[state]) {
                        (within[pair], changed) = (false, true);
                    }
                }
            }
        }
        Ok((leaders, within))
    }

    /// Gives the states of free components that have no pair yet one `within`, which leads to the state that has.
    pub fn gather(&self, within: &[bool], pairs: &mut [usize]) {
        let table = self.table;
        let mut steps = Vec::from_iter(pairs.iter().map(|&pair| if pair == NONE { u32::MAX } else { 0 }));
        let mut waiting = VecDeque::from_iter((0..pairs.len()).filter(|&state| pairs[state] != NONE));
        while let Some(to) = waiting.pop_front() {
            for arrival in self.predecessors.arrivals(to).iter().filter(|arrival| within[arrival.pair]) {
                let from = arrival.state as usize;
                if steps[from] == u32::MAX && table.sure(arrival.pair).any(|edge| edge.to == to) {
                    steps[from] = steps[to] + 1;
                    waiting.push_back(from);
                }
            }
        }
        // Any pair that can get nearer would do, but one that mostly does not could take ages.
        let steps_left = Vec::from_iter(steps.iter().map(|&steps| f64::from(steps)));
        for (state, own) in pairs.iter_mut().enumerate().filter(|(_, pair)| **pair == NONE) {
            let nears =
                |&pair: &usize| within[pair] && table.sure(pair).any(|edge| steps[edge.to] < steps[state]);
            let left = |&pair: &usize| table.rows.continuation(pair, 0, &steps_left);
            let best = table.rows.pairs(state).filter(nears).min_by(|a, b| left(a).total_cmp(&left(b)));
            *own = best.unwrap_or(NONE);
        }
    }
}
