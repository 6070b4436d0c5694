//! The gains and relative values of one chain, which may have many closed classes.

use super::sweep::{Entry, Position};
use crate::error::Result;
use crate::progress::Observer;
use crate::solve::linear::{Matrix, System};
use crate::solve::scale::range;

/// The share of its residual that a linear solve may leave.
const LEFT: f64 = 1e-7;

#[derive(Default)]
pub(super) struct Chain {
    pub matrix: Matrix,
    /// The values at the planner's last improvement.
    pub pinned: Vec<f64>,
    closed: System,
    transient: System,
}

impl Chain {
    /// Moves `position` to this chain's solution, given its residuals, and returns how far a gain moved.
    ///
    /// One state of each closed class keeps its pinned value. Values then only rise while the gains
    /// stay, so that improvement can't go round in circles.
    pub fn correct(
        &mut self,
        entries: &[Entry],
        position: &mut Position,
        residual: f64,
        goal: f64,
        observer: &dyn Observer,
    ) -> Result<f64> {
        let Self { matrix, pinned, closed, transient } = self;
        let tolerance = (LEFT * residual).max(0.01 * goal);
        let components = Components::of(matrix);
        let (mut gains, mut changes) = (position.gains.clone(), vec![0.0; entries.len()]);
        let to_pin = |state: u32| pinned[state as usize] - position.values[state as usize];
        let (mut recurrent, mut anchors, mut passing) = (Vec::new(), Vec::new(), Vec::new());
        for (states, is_closed) in components.iter() {
            match (states, is_closed) {
                (_, false) => passing.extend(states),
                (&[state], true) => {
                    (gains[state as usize], changes[state as usize]) =
                        (entries[state as usize].value, to_pin(state))
                }
                (_, true) => {
                    anchors.resize(anchors.len() + states.len(), recurrent.len() as u32);
                    recurrent.extend(states);
                }
            }
        }

        closed.matrix.restrict(matrix, &recurrent);
        let old_gain = |anchor: u32| position.gains[recurrent[anchor as usize] as usize];
        let rows = || recurrent.iter().map(|&state| state as usize).zip(anchors.iter().copied());
        let mut x: Vec<f64> = rows().map(|(state, anchor)| entries[state].value - old_gain(anchor)).collect();
        closed.solve(Some(&anchors), &mut x, tolerance, observer)?;
        for ((state, anchor), own) in rows().zip(&x) {
            (gains[state], changes[state]) = (
                old_gain(anchor) + x[anchor as usize],
                own - x[anchor as usize] + to_pin(recurrent[anchor as usize]),
            );
        }

        // A state that can reach only one gain has exactly that one; the rest are solved for.
        let mut reach: Vec<(f64, f64)> = gains.iter().map(|&gain| (gain, gain)).collect();
        for (states, _) in components.iter().filter(|(_, is_closed)| !is_closed) {
            states.iter().for_each(|&state| reach[state as usize] = range(&[]));
            let onward = states
                .iter()
                .flat_map(|&state| matrix.row(state as usize))
                .map(|&(to, _)| reach[to as usize]);
            let both = onward.fold(range(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            states.iter().for_each(|&state| reach[state as usize] = both);
        }
        let (least, most) = reach.iter().fold(range(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let level = most - least <= goal;
        transient.matrix.restrict(matrix, &passing);
        let passing = || passing.iter().map(|&state: &u32| state as usize);
        let onward = |state: usize, of: &dyn Fn(usize) -> f64| -> f64 {
            matrix.row(state).iter().map(|&(to, weight)| f64::from(weight) * of(to as usize)).sum()
        };
        if level {
            gains.fill(least.midpoint(most));
        } else {
            let moved = |state: usize| gains[state] - position.gains[state];
            let mut x: Vec<f64> =
                passing().map(|state| entries[state].drift + onward(state, &moved)).collect();
            let size = x.iter().fold(f64::MIN_POSITIVE, |size, x| x.abs().max(size));
            transient.solve(None, &mut x, LEFT * size, observer)?;
            passing().zip(x).for_each(|(state, x)| {
                gains[state] = (gains[state] + x).max(reach[state].0).min(reach[state].1)
            });
        }
        let mut x: Vec<f64> = passing()
            .map(|state| entries[state].value - gains[state] + onward(state, &|to| changes[to]))
            .collect();
        transient.solve(None, &mut x, tolerance, observer)?;
        passing().zip(x).for_each(|(state, x)| changes[state] = x);

        position.values.iter_mut().zip(changes).for_each(|(value, change)| *value += change);
        // The values share an arbitrary constant, and small ones round less.
        let top = range(&position.values).1;
        position.values.iter_mut().chain(pinned).for_each(|value| *value -= top);
        let step =
            gains.iter().zip(&position.gains).fold(0.0, |step, (new, old)| (new - old).abs().max(step));
        (position.gains, position.level) = (gains, level);
        Ok(step)
    }
}

/// The strongly connected components, each after all that it leads to.
struct Components {
    states: Vec<u32>,
    /// Where each component ends, and whether nothing leaves it.
    ends: Vec<(usize, bool)>,
}

impl Components {
    /// Tarjan's method, with its own stack so that long chains are safe.
    fn of(matrix: &Matrix) -> Self {
        const NEW: u32 = 0;
        const DONE: u32 = u32::MAX;
        let mut components = Self { states: Vec::with_capacity(matrix.size()), ends: Vec::new() };
        // For an open state, the lowest place in `open` that it reaches, from 1.
        let (mut lows, mut open, mut path) = (vec![NEW; matrix.size()], Vec::new(), Vec::new());
        for root in 0..matrix.size() {
            let mut entering = (lows[root] == NEW).then_some(root);
            loop {
                if let Some(state) = entering.take() {
                    open.push(state as u32);
                    lows[state] = open.len() as u32;
                    path.push((state, open.len(), matrix.row(state)));
                }
                let Some((state, place, rest)) = path.last_mut() else { break };
                if let Some((&(to, _), others)) = rest.split_first() {
                    match lows[to as usize] {
                        NEW => entering = Some(to as usize),
                        low => (lows[*state], *rest) = (lows[*state].min(low), others),
                    }
                    continue;
                }
                if lows[*state] as usize == *place {
                    let members = &mut open[*place - 1..];
                    let stays = |&state: &u32| {
                        matrix.row(state as usize).iter().all(|&(to, _)| lows[to as usize] != DONE)
                    };
                    components
                        .ends
                        .push((components.states.len() + members.len(), members.iter().all(stays)));
                    members.iter().for_each(|&state| lows[state as usize] = DONE);
                    members.sort_unstable();
                    components.states.extend(open.drain(*place - 1..));
                }
                path.pop();
            }
        }
        components
    }

    fn iter(&self) -> impl Iterator<Item = (&[u32], bool)> {
        self.ends.iter().scan(0, |start, &(end, is_closed)| {
            Some((&self.states[std::mem::replace(start, end)..end], is_closed))
        })
    }
}
