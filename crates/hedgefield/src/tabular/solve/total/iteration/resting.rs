//! Changing the players' moves so that their chain still comes to rest.

use super::{Halt, Iteration, Move, Mover};
use crate::tabular::solve::sweep::in_blocks;
use crate::tabular::solve::total::structure::NONE;
use crate::tabular::table::{Nature, Table};

impl Iteration<'_> {
    /// Makes the changes that leave a chain that rests, and counts them. If `gains`, the others prove a total infinite.
    pub(super) fn apply(
        &mut self,
        mut changes: Vec<(usize, Move)>,
        mover: Mover,
        gains: bool,
    ) -> Result<usize, Halt> {
        if changes.is_empty() && !(mover == Mover::Fresh && gains) {
            return Ok(0);
        }
        changes.iter_mut().for_each(|(state, own)| std::mem::swap(own, &mut self.moves[*state]));
        let is_open = mover != Mover::Adversary;
        loop {
            if is_open && self.may_stop {
                let open = self.pinned.iter().map(|pinned| !pinned).collect();
                let idling = self.graph.idling(open, |state, pair| pair == self.moves[state].pair);
                for ((stoppable, own), pair) in self.stoppable.iter_mut().zip(&mut self.moves).zip(idling) {
                    *stoppable = pair != NONE;
                    own.stops &= *stoppable;
                }
                // Neither haste nor a bonus is a reason to offer the adversary a cycle in which nothing is earned.
                let is_trap = |state: usize| {
                    mover == Mover::Planner && self.stoppable[state] && self.values[state] > 0.0
                };
                let undone = Vec::from_iter(changes.extract_if(.., |(state, _)| is_trap(*state)));
                if !undone.is_empty() {
                    undone.into_iter().for_each(|(state, own)| self.moves[state] = own);
                    continue;
                }
            }
            let (mut stuck, mut cycles) = self.write_chain()?;
            if stuck.contains(&true)
                && self.graph.cuts
                && (mover == Mover::Fresh || is_open && !self.table.is_optimistic())
            {
                self.release(&mut stuck);
                (stuck, cycles) = self.write_chain()?;
            }
            if cycles.is_empty() {
                break;
            }
            let earns =
                |&state: &usize| self.table.possible(self.moves[state].pair).any(|edge| edge.reward > 0.0);
            if let Some(cycle) = cycles.iter().find(|cycle| gains && cycle.iter().any(earns)) {
                return Err(Halt::Unbounded(cycle.clone()));
            }
            let mut in_cycle = vec![false; stuck.len()];
            cycles.iter().flatten().for_each(|&state| in_cycle[state] = true);
            let undone = Vec::from_iter(changes.extract_if(.., |(state, _)| in_cycle[*state]));
            if undone.is_empty() {
                // No change made these cycles, so they are free ones that only some law keeps closed.
                cycles.iter().flatten().for_each(|&state| self.moves[state].stops = true);
                self.write_chain()?;
                break;
            }
            undone.into_iter().for_each(|(state, own)| self.moves[state] = own);
        }
        let stopped = self.values.iter_mut().zip(&self.moves).zip(&self.pinned);
        stopped.filter(|((_, own), pinned)| own.stops && !**pinned).for_each(|((value, _), _)| *value = 0.0);
        Ok(changes.len())
    }

    /// Gives nature a stop, or a law that leads on, in each state that is `stuck` and has one.
    fn release(&mut self, stuck: &mut [bool]) {
        for state in 0..stuck.len() {
            if stuck[state] && self.stoppable[state] {
                (self.moves[state].stops, stuck[state]) = (true, false);
            }
        }
        let (mut nature, mut waiting) = (Nature::new(self.table), Vec::from_iter(0..stuck.len()));
        while let Some(state) = waiting.pop() {
            let pair = self.moves[state].pair;
            if stuck[state] && self.table.possible(pair).any(|edge| !stuck[edge.to]) {
                nature.least(pair, |edge| f64::from(stuck[edge.to]));
                (self.moves[state].law, stuck[state]) = (nature.law.clone(), false);
                waiting.extend(
                    self.graph.predecessors.arrivals(state).iter().map(|arrival| arrival.state as usize),
                );
            }
        }
    }

    /// Writes the chain of the moves, and gives whether each state never rests in it, with its closed classes.
    pub(super) fn write_chain(&mut self) -> Result<(Vec<bool>, Vec<Vec<usize>>), Halt> {
        let (size, mut chain) = (self.table.shape().block(), std::mem::take(&mut self.chain));
        let ends = |state: usize| self.pinned[state] || self.moves[state].stops;
        in_blocks(
            self.moves.chunks(size),
            Some(&mut chain),
            self.observer,
            &|index, moves: &[Move], block| {
                let mut rows = block.expect("the chain has the sweep's blocks").rewrite();
                for (state, own) in (index * size..).zip(moves) {
                    rows.add_law(
                        self.table.rows.entries(own.pair, 0).0,
                        if ends(state) { &[] } else { self.law(own) },
                    );
                }
                Ok(())
            },
        )?;
        let (mut stuck, mut seen, mut cycles) =
            (vec![true; self.moves.len()], vec![false; self.moves.len()], Vec::new());
        chain.components(|states| {
            let successors =
                || states.iter().flat_map(|&state| chain.row(state as usize)).map(|entry| entry.0 as usize);
            let rests = ends(states[0] as usize) || successors().any(|to| !stuck[to]);
            if !rests && !successors().any(|to| seen[to]) {
                cycles.push(states.iter().map(|&state| state as usize).collect());
            }
            states.iter().for_each(|&state| (stuck[state as usize], seen[state as usize]) = (!rests, true));
            Ok(())
        })?;
        self.chain = chain;
        Ok((stuck, cycles))
    }
}
