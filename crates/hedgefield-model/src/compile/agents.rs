//! Where one agent lands. Its noise is its own, so it is averaged into the agent's chances.

use std::collections::BTreeMap;

use super::checks::Bound;
use super::graph::{Graph, Id};
use super::lower::{Group, Lowering};
use super::motion::Edge;
use crate::diagnostic::Result;
use crate::equations::{Motion, Move};
use crate::expression::{Op, TermId};

/// A net flow below this is rounding, and moves no one.
const NO_FLOW: f64 = 1e-15;

/// The chance of each move that can happen, by state, action and the state landed on.
pub(super) type Chances = BTreeMap<[usize; 3], Id>;

/// The ways out of one state.
struct Exits {
    /// Each state joined to it by flows, with one of their terms, and the net flow to it or else 0.
    flows: Vec<(usize, TermId, Id)>,
    /// Where each of its probabilities leads.
    targets: Vec<usize>,
    /// Its agents, grouped by those probabilities.
    groups: Vec<Group>,
}

/// For a flow's two states: how much of it is netted against the probabilities that lead back, and the
/// share of those that is left.
type Netted = BTreeMap<[usize; 2], (Id, Id)>;

impl Lowering<'_> {
    pub fn agent_chances(&mut self, shock: usize) -> Result<Chances> {
        let (mut chances, states) = (Chances::new(), 0..self.world.split_states.count());
        match &self.equations.motion {
            Motion::Moves(moves) => {
                let flows = self.net_flows(moves, shock)?.into_iter().enumerate();
                let exits = flows.map(|(state, flows)| {
                    let edges = self.edges(moves, state, false)?;
                    let groups = self.move_chances(state, &edges, shock)?;
                    Ok(Exits { flows, targets: edges.iter().map(|edge| edge.to).collect(), groups })
                });
                let exits = exits.collect::<Result<Vec<_>>>()?;
                let netted: Netted = states.clone().flat_map(|state| self.netted(state, &exits)).collect();
                for state in states {
                    self.add_moves(state, &exits[state], &netted, shock, &mut chances)?;
                }
            }
            &Motion::Next(next, splits) => {
                for (group, hits) in self.landings(next, splits, shock)? {
                    self.add_group(&group, hits, &mut chances);
                }
            }
        }
        chances.retain(|&[from, _, to], chance| from != to && self.graph.value(*chance) != Some(0.0));
        Ok(chances)
    }

    /// Nets as much of the flows from `state` as it has no room for. Equal amounts come off both
    /// directions, so the mean is unchanged.
    fn netted(&mut self, state: usize, exits: &[Exits]) -> Netted {
        let (share, graph) = (self.share(state), &mut self.graph);
        let (zero, one) = (graph.constant(0.0), graph.constant(1.0));
        let mut opposed = Vec::new();
        for &(to, _, flow) in exits[state].flows.iter().filter(|flow| exits[flow.0].targets.contains(&state))
        {
            let Exits { targets, groups, .. } = &exits[to];
            let back = (0..targets.len()).filter(|&index| targets[index] == state);
            let back =
                back.flat_map(|index| groups.iter().map(move |group| (group.weight, group.values[index])));
            let back = graph.weighted_sum(back);
            opposed.push((to, back, graph.apply(Op::Min, &[flow, back])));
        }
        let busiest = exits[state].groups.iter().fold(zero, |most, group| {
            let leaving = graph.sum(group.values.iter().copied());
            let leaving = graph.apply(Op::If, &[group.weight, leaving, zero]);
            graph.apply(Op::Max, &[most, leaving])
        });
        let taken = graph.apply(Op::Mul, &[share, busiest]);
        let wanted = graph.sum(exits[state].flows.iter().map(|flow| flow.2).chain([taken]));
        let excess = graph.apply(Op::Sub, &[wanted, share]);
        let most = graph.sum(opposed.iter().map(|each| each.2));
        let part = fraction(graph, excess, most);
        let net = |(to, back, most)| {
            let amount = graph.apply(Op::Mul, &[part, most]);
            let gone = fraction(graph, amount, back);
            ([state, to], (amount, graph.apply(Op::Sub, &[one, gone])))
        };
        opposed.into_iter().map(net).collect()
    }

    fn add_moves(
        &mut self,
        state: usize,
        exits: &Exits,
        netted: &Netted,
        shock: usize,
        chances: &mut Chances,
    ) -> Result<()> {
        let (zero, least, share) =
            (self.graph.constant(0.0), self.graph.constant(NO_FLOW), self.share(state));
        let chance = |&(to, term, mut net): &(usize, TermId, Id)| {
            if let Some(&(amount, _)) = netted.get(&[state, to]) {
                // What is left may fill a tiny share exactly, and rounding must not overfill it.
                let amount = self.graph.apply(Op::Add, &[amount, least]);
                net = self.graph.apply(Op::Sub, &[net, amount]);
            }
            let leaves = self.graph.apply(Op::Less, &[least, net]);
            let ratio = self.graph.apply(Op::Div, &[net, share]);
            (to, term, self.graph.apply(Op::If, &[leaves, ratio, zero]))
        };
        let flows: Vec<_> = exits.flows.iter().map(chance).collect();
        let flow_parts: Vec<_> = flows.iter().map(|&(_, term, chance)| (term, chance)).collect();
        let by_flow = self.graph.sum(flows.iter().map(|flow| flow.2));
        if !flows.is_empty() {
            // This holds for an empty state too: no one can pass through it within a step.
            self.require(Bound::Leaving(state), by_flow, None, shock, &flow_parts)?;
        }
        for group in &exits.groups {
            let left = |(&to, &chance): (&usize, &Id)| match netted.get(&[to, state]) {
                Some(&(_, left)) => (to, self.graph.apply(Op::Mul, &[left, chance])),
                None => (to, chance),
            };
            let mut all: Vec<_> = exits.targets.iter().zip(&group.values).map(left).collect();
            if !flows.is_empty() && !all.is_empty() {
                let leaving = self.graph.sum(all.iter().map(|own| own.1).chain([by_flow]));
                self.require(Bound::Leaving(state), leaving, Some(group), shock, &flow_parts)?;
            }
            all.extend(flows.iter().map(|&(to, _, chance)| (to, chance)));
            self.add_group(group, all, chances);
        }
        Ok(())
    }

    /// For each state, its [`Exits::flows`].
    fn net_flows(&mut self, moves: &[Move], shock: usize) -> Result<Vec<Vec<(usize, TermId, Id)>>> {
        let zero = self.graph.constant(0.0);
        let mut nets = vec![BTreeMap::new(); self.world.split_states.count()];
        for (Edge { from, to, wanted, .. }, amount) in self.flows(moves, shock)? {
            for (state, other, op) in [(from, to, Op::Add), (to, from, Op::Sub)] {
                let (term, net) = nets[state].entry(other).or_insert((wanted.term, zero));
                *net = self.graph.apply(op, &[*net, amount]);
                if state == from {
                    *term = wanted.term;
                }
            }
        }
        let mut outward = |(to, (term, net))| (to, term, self.graph.apply(Op::Max, &[net, zero]));
        Ok(nets.into_iter().map(|nets| nets.into_iter().map(&mut outward).collect()).collect())
    }

    /// Adds a group's chance of reaching each of some states, weighted by the chance of its noise.
    fn add_group(&mut self, group: &Group, reached: Vec<(usize, Id)>, chances: &mut Chances) {
        let (zero, weight) = (self.graph.constant(0.0), self.noise_chance(group.noise));
        let actions = group.action.map_or_else(|| self.choices(group.state).to_vec(), |action| vec![action]);
        for (to, chance) in reached {
            let chance = self.graph.apply(Op::Mul, &[weight, chance]);
            for &action in &actions {
                let sum = chances.entry([group.state, action, to]).or_insert(zero);
                *sum = self.graph.apply(Op::Add, &[*sum, chance]);
            }
        }
    }
}

/// part / whole, kept from 0 to 1, and 0 if the whole is.
fn fraction(graph: &mut Graph, part: Id, whole: Id) -> Id {
    let (zero, one) = (graph.constant(0.0), graph.constant(1.0));
    let ratio = graph.apply(Op::Div, &[part, whole]);
    let ratio = graph.apply(Op::Min, &[ratio, one]);
    let ratio = graph.apply(Op::Max, &[ratio, zero]);
    graph.apply(Op::If, &[whole, ratio, zero])
}
