//! The states that `next` takes an agent to, within its own groups.

use hedgefield::population::Space;

use super::checks::Bound;
use super::graph::{Graph, Id};
use super::lower::{Group, Lowering, Wanted};
use crate::diagnostic::{Problem, Result};
use crate::expression::{Op, TermId};

/// How far from a state's position an agent may land, in each coordinate.
const LANDING_SLACK: f64 = 1e-9;

/// States, each with the share of some agents that lands there.
type Hits = Vec<(usize, Id)>;

impl Lowering<'_> {
    /// Every group of agents, with where it lands.
    pub fn landings(&mut self, next: TermId, splits: bool, shock: usize) -> Result<Vec<(Group, Hits)>> {
        let states = &self.world.states;
        let (slack, lattice) = (landing_slack(states), splits.then(|| Lattice::of(states)).transpose()?);
        let wanted = |coordinate| Wanted { term: next, coordinate, indices: Vec::new() };
        let (wanted, mut all) = (Vec::from_iter((0..self.terms[next].width).map(wanted)), Vec::new());
        for state in 0..self.world.split_states.count() {
            for group in self.groups(state, shock, &Vec::from_iter(&wanted))? {
                self.spend(next, states.count() / 16)?;
                let (landed, mut hits) = match &lattice {
                    Some(lattice) => lattice.split(&mut self.graph, &group.values, slack),
                    None => exact_hits(&mut self.graph, states, &group.values, slack),
                };
                let parts: Vec<_> = group.values.iter().map(|&value| (next, value)).collect();
                self.require(Bound::Landing, landed, Some(&group), shock, &parts)?;
                hits.iter_mut().for_each(|(to, _)| *to = *to * self.cells + state % self.cells);
                all.push((group, hits));
            }
        }
        Ok(all)
    }
}

/// The number of states that `point` is the position of, and for each that it may be, 1 if it is and 0 if not.
fn exact_hits(graph: &mut Graph, states: &Space, point: &[Id], slack: f64) -> (Id, Hits) {
    let mut near: Vec<_> = states.positions.iter().flatten().enumerate().collect();
    for (axis, &id) in point.iter().enumerate() {
        if let Some(values) = graph.possible_values(id) {
            near.retain(|(_, position)| values.iter().any(|value| (value - position[axis]).abs() <= slack));
        }
    }
    let hit = |(state, position): (usize, &Vec<f64>)| {
        (state, is_near(graph, point, position.iter().map(|&at| (at, slack))))
    };
    let hits: Hits = near.into_iter().map(hit).collect();
    (graph.sum(hits.iter().map(|&(_, hit)| hit)), hits)
}

/// 1 if each coordinate of `point` is within a distance of a centre, and 0 if not.
fn is_near(graph: &mut Graph, point: &[Id], ranges: impl Iterator<Item = (f64, f64)>) -> Id {
    point.iter().zip(ranges).fold(graph.constant(1.0), |hit, (&id, (centre, distance))| {
        let (centre, most) = (graph.constant(centre), graph.constant(distance));
        let offset = graph.apply(Op::Sub, &[id, centre]);
        let distance = graph.apply(Op::Abs, &[offset]);
        let close = graph.apply(Op::LessEqual, &[distance, most]);
        graph.apply(Op::Mul, &[hit, close])
    })
}

/// Positions that are every combination of some values of each coordinate.
struct Lattice {
    /// Each rising.
    axes: Vec<Vec<f64>>,
    /// The state at each combination, the last coordinate varying fastest.
    states: Vec<usize>,
}

impl Lattice {
    fn of(space: &Space) -> Result<Self> {
        let positions = space.positions.as_deref().unwrap_or_default();
        let axis = |coordinate: usize| {
            let mut values = Vec::from_iter(positions.iter().map(|position| position[coordinate]));
            values.sort_by(f64::total_cmp);
            values.dedup();
            values
        };
        let axes = Vec::from_iter((0..positions[0].len()).map(axis));
        if axes.iter().map(|axis| axis.len() as f64).product::<f64>() != positions.len() as f64 {
            let hint = "give a state to every combination of the coordinates' values";
            return Err(Problem::new("split", "the positions do not form a lattice", hint).on_key());
        }
        let mut states = Vec::from_iter(0..positions.len());
        states.sort_by(|&a, &b| positions[a].partial_cmp(&positions[b]).expect("positions are finite"));
        Ok(Self { axes, states })
    }

    /// Whether `point` lies in the lattice, and the weights of linear interpolation there.
    fn split(&self, graph: &mut Graph, point: &[Id], slack: f64) -> (Id, Hits) {
        let (zero, one) = (graph.constant(0.0), graph.constant(1.0));
        let mut hits = vec![(0, one)];
        for (axis, &id) in self.axes.iter().zip(point) {
            let [least, most] = graph.range(id).unwrap_or([f64::MIN, f64::MAX]);
            // The share that lands at each value or above it.
            let mut above = vec![one];
            for ends in axis.windows(2) {
                above.push(match () {
                    _ if least >= ends[1] => one,
                    _ if most <= ends[0] => zero,
                    _ => {
                        let (low, width) = (graph.constant(ends[0]), graph.constant(ends[1] - ends[0]));
                        [(Op::Sub, low), (Op::Div, width), (Op::Max, zero), (Op::Min, one)]
                            .into_iter()
                            .fold(id, |id, (op, other)| graph.apply(op, &[id, other]))
                    }
                });
            }
            above.push(zero);
            let mut wider = Vec::new();
            for (place, pair) in above.windows(2).enumerate().filter(|(_, pair)| pair[0] != pair[1]) {
                let own = graph.apply(Op::Sub, pair);
                wider.extend(
                    hits.iter()
                        .map(|&(at, hit)| (at * axis.len() + place, graph.apply(Op::Mul, &[hit, own]))),
                );
            }
            hits = wider;
        }
        let ends = self.axes.iter().map(|axis| (axis[0], axis[axis.len() - 1]));
        let inside =
            is_near(graph, point, ends.map(|(low, high)| (low.midpoint(high), (high - low) / 2.0 + slack)));
        (inside, hits.into_iter().map(|(at, hit)| (self.states[at], hit)).collect())
    }
}

/// [`LANDING_SLACK`], widened to the rounding of huge positions, but never enough to reach two states.
fn landing_slack(states: &Space) -> f64 {
    let positions = states.positions.as_deref().unwrap_or_default();
    let largest = positions.iter().flatten().fold(0.0, |largest, x| x.abs().max(largest));
    let gap = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |gap, (a, b)| (a - b).abs().max(gap));
    let gaps =
        positions.iter().enumerate().flat_map(|(index, a)| positions[..index].iter().map(|b| gap(a, b)));
    gaps.fold(LANDING_SLACK.max(4.0 * f64::EPSILON * largest), |slack, gap| slack.min(gap / 4.0))
}
