//! The gains and relative values of one chain, which may have many closed classes.

use super::improve::{GainBias, Incumbent};
use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::solve::linear::{Matrix, System};
use crate::tabular::solve::scale::range;
use crate::tabular::table::Dimensions;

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
    pub fn new(shape: Dimensions) -> Self {
        Self { matrix: Matrix::of(shape, 1.0), pinned: vec![0.0; shape.states], ..Self::default() }
    }

    /// Moves `estimate` to this chain's solution, given its residuals, and returns how far a gain moved.
    ///
    /// One state of each closed class keeps its pinned value. Values then only rise while the gains
    /// stay, so that improvement can't go round in circles.
    pub fn correct(
        &mut self,
        incumbents: &[Incumbent],
        estimate: &mut GainBias,
        residual: f64,
        goal: f64,
        observer: &dyn Observer,
    ) -> Result<f64> {
        let Self { matrix, pinned, closed, transient } = self;
        let tolerance = (LEFT * residual).max(0.01 * goal);
        let (mut gains, mut changes) = (estimate.gains.clone(), vec![0.0; incumbents.len()]);
        let to_pin = |state: u32| pinned[state as usize] - estimate.values[state as usize];
        let (mut recurrent, mut anchors, mut passing) = (Vec::new(), Vec::new(), Vec::<u32>::new());
        // Where each component ends among the passing states, and the states of earlier components.
        let (mut ends, mut earlier) = (vec![0], vec![false; incumbents.len()]);
        matrix.components(|states| {
            let leaves =
                |&state: &u32| matrix.row(state as usize).iter().any(|&(to, _)| earlier[to as usize]);
            if states.iter().any(leaves) {
                passing.extend(states);
                ends.push(passing.len());
            } else if let &[state] = states {
                (gains[state as usize], changes[state as usize]) =
                    (incumbents[state as usize].value, to_pin(state));
            } else {
                anchors.resize(anchors.len() + states.len(), recurrent.len() as u32);
                recurrent.extend(states);
            }
            states.iter().for_each(|&state| earlier[state as usize] = true);
            Ok(())
        })?;

        closed.matrix.restrict(matrix, &recurrent);
        let old_gain = |anchor: u32| estimate.gains[recurrent[anchor as usize] as usize];
        let rows = || recurrent.iter().map(|&state| state as usize).zip(anchors.iter().copied());
        let mut x: Vec<f64> =
            rows().map(|(state, anchor)| incumbents[state].value - old_gain(anchor)).collect();
        closed.solve(Some(&anchors), &mut x, tolerance, observer)?;
        for ((state, anchor), own) in rows().zip(&x) {
            (gains[state], changes[state]) = (
                old_gain(anchor) + x[anchor as usize],
                own - x[anchor as usize] + to_pin(recurrent[anchor as usize]),
            );
        }

        // A state that can reach only one gain has exactly that one; the rest are solved for.
        let mut reach: Vec<(f64, f64)> = gains.iter().map(|&gain| (gain, gain)).collect();
        for states in ends.windows(2).map(|ends| &passing[ends[0]..ends[1]]) {
            states.iter().for_each(|&state| reach[state as usize] = range(&[]));
            let reached = states
                .iter()
                .flat_map(|&state| matrix.row(state as usize))
                .map(|&(to, _)| reach[to as usize]);
            let both = reached.fold(range(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            states.iter().for_each(|&state| reach[state as usize] = both);
        }
        let (least, most) = reach.iter().fold(range(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let one_gain = most - least <= goal;
        transient.matrix.restrict(matrix, &passing);
        let passing = || passing.iter().map(|&state: &u32| state as usize);
        if one_gain {
            gains.fill(least.midpoint(most));
        } else {
            let moved = Vec::from_iter(gains.iter().zip(&estimate.gains).map(|(new, old)| new - old));
            let mut x: Vec<f64> =
                passing().map(|state| incumbents[state].drift + matrix.row_sum(state, &moved)).collect();
            let size = x.iter().fold(f64::MIN_POSITIVE, |size, x| x.abs().max(size));
            transient.solve(None, &mut x, LEFT * size, observer)?;
            passing().zip(x).for_each(|(state, x)| {
                gains[state] = (gains[state] + x).max(reach[state].0).min(reach[state].1)
            });
        }
        let mut x: Vec<f64> = passing()
            .map(|state| incumbents[state].value - gains[state] + matrix.row_sum(state, &changes))
            .collect();
        transient.solve(None, &mut x, tolerance, observer)?;
        passing().zip(x).for_each(|(state, x)| changes[state] = x);

        estimate.values.iter_mut().zip(changes).for_each(|(value, change)| *value += change);
        // The values share an arbitrary constant, and small ones round less.
        let top = range(&estimate.values).1;
        estimate.values.iter_mut().chain(pinned).for_each(|value| *value -= top);
        let step =
            gains.iter().zip(&estimate.gains).fold(0.0, |step, (new, old)| (new - old).abs().max(step));
        (estimate.gains, estimate.one_gain) = (gains, one_gain);
        Ok(step)
    }
}
