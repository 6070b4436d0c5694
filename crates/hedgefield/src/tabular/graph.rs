//! Which states lead to which: strongly connected components, closed classes and predecessors.

use std::convert::Infallible;

use crate::tabular::table::Rows;

/// The marks of a state that the search has not met, and of one whose component is known.
const NEW: u32 = 0;
const DONE: u32 = u32::MAX;

/// Visits each strongly connected component that `roots` lead to, after all that it leads to. Its states rise.
///
/// It is Tarjan's method (1972), with its own stack so that long chains are safe.
#[inline]
pub(crate) fn components<Targets: Iterator<Item = u32> + Clone, Failure>(
    size: usize,
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> Targets,
    mut visit: impl FnMut(&[u32]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    // For an open state, the lowest place in `open` that it reaches, from 1.
    let (mut lows, mut open, mut path) = (vec![NEW; size], Vec::new(), Vec::new());
    for root in roots {
        let mut entering = (lows[root] == NEW).then_some(root);
        loop {
            if let Some(state) = entering.take() {
                let row = successors(state);
                if row.clone().fold(DONE, |all, to| all & lows[to as usize]) == DONE {
                    lows[state] = DONE;
                    visit(&[state as u32])?;
                } else {
                    open.push(state as u32);
                    lows[state] = open.len() as u32;
                    path.push((state, open.len(), row));
                }
            }
            let Some((state, place, rest)) = path.last_mut() else { break };
            let mut low = lows[*state];
            while let Some(to) = rest.clone().next() {
                if lows[to as usize] == NEW {
                    entering = Some(to as usize);
                    break;
                }
                low = low.min(lows[to as usize]);
                rest.next();
            }
            lows[*state] = low;
            if entering.is_some() {
                continue;
            }
            if low as usize == *place {
                let members = &mut open[*place - 1..];
                members.iter().for_each(|&state| lows[state as usize] = DONE);
                members.sort_unstable();
                visit(members)?;
                open.truncate(*place - 1);
            }
            path.pop();
        }
    }
    Ok(())
}

impl Rows {
    /// The closed classes that `roots` lead to, by their lowest states. No pair leaves such a class, and
    /// all its states reach each other. In a Markov chain they are the recurrent classes.
    pub fn closed_classes(&self, roots: impl IntoIterator<Item = usize>) -> Vec<Vec<u32>> {
        let (mut classes, mut earlier) = (Vec::new(), vec![false; self.states()]);
        let successors = |state| self.successors_of(state).iter().copied();
        let Ok(()) = components::<_, Infallible>(self.states(), roots, successors, |states| {
            if !states.iter().flat_map(|&state| successors(state as usize)).any(|to| earlier[to as usize]) {
                classes.push(states.to_vec());
            }
            states.iter().for_each(|&state| earlier[state as usize] = true);
            Ok(())
        });
        classes.sort();
        classes
    }

    /// The states from which some policy never reaches `targets`, each with a choice that keeps among them.
    pub fn avoiding(&self, targets: &[usize]) -> Vec<(usize, u32)> {
        let (predecessors, mut avoids) = (Predecessors::of(self), vec![true; self.pair_count()]);
        let mut pairs_left = Vec::from_iter((0..self.states()).map(|state| self.pairs(state).len()));
        let mut lost = targets.to_vec();
        targets.iter().for_each(|&target| pairs_left[target] = 0);
        while let Some(to) = lost.pop() {
            for &Arrival { pair, state, .. } in predecessors.arrivals(to) {
                let left = &mut pairs_left[state as usize];
                if *left > 0 && std::mem::take(&mut avoids[pair]) {
                    *left -= 1;
                    lost.extend((*left == 0).then_some(state as usize));
                }
            }
        }
        let choice =
            |state| self.pairs(state).find(|&pair| avoids[pair]).map(|pair| (state, self.choice(pair)));
        (0..self.states()).filter(|&state| pairs_left[state] > 0).filter_map(choice).collect()
    }
}

/// A pair that leads to some state.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    pub pair: usize,
    /// The pair's own state.
    pub state: u32,
    /// Its chance, rounded down.
    pub weight: f32,
}

/// The pairs that lead to each state of a table with one shock value.
pub(crate) struct Predecessors {
    starts: Vec<usize>,
    arrivals: Vec<Arrival>,
}

impl Predecessors {
    pub fn of(rows: &Rows) -> Self {
        let mut starts = vec![0; rows.states() + 1];
        (0..rows.pair_count())
            .flat_map(|pair| rows.entries(pair, 0).0)
            .for_each(|&to| starts[to as usize] += 1);
        (1..starts.len()).for_each(|state| starts[state] += starts[state - 1]);
        let mut arrivals = vec![Arrival::default(); rows.entry_count()];
        for state in 0..rows.states() {
            for pair in rows.pairs(state) {
                let (successors, weights) = rows.entries(pair, 0);
                for (&to, &weight) in successors.iter().zip(weights) {
                    starts[to as usize] -= 1;
                    arrivals[starts[to as usize]] =
                        Arrival { pair, state: state as u32, weight: (weight as f32).next_down() };
                }
            }
        }
        Self { starts, arrivals }
    }

    pub fn arrivals(&self, state: usize) -> &[Arrival] {
        &self.arrivals[self.starts[state]..self.starts[state + 1]]
    }
}
