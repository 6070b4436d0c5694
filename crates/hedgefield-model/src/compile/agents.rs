//! Where one agent lands. Its noise is its own, so it is averaged into the agent's chances.

use std::collections::BTreeMap;

use super::checks::Limit;
use super::graph::Id;
use super::lower::{Context, Group, Lowering};
use super::motion::landing_slack;
use crate::diagnostic::Result;
use crate::expression::{Op, TermId};
use crate::rules::{Motion, Move};

/// A net flow below this is rounding, and moves no one.
const NO_FLOW: f64 = 1e-15;

/// The chance of each move that can happen, by state, action and the state landed on.
pub(super) type Chances = BTreeMap<[usize; 3], Id>;

impl Lowering<'_> {
    pub fn agent_chances(&mut self, motion: &Motion, shock: usize) -> Result<Chances> {
        let mut chances = Chances::new();
        match motion {
            Motion::Moves(moves) => {
                for state in 0..self.setting.states.count() {
                    self.add_moves(state, moves, shock, &mut chances)?;
                }
            }
            &Motion::Next(next) => {
                let slack = landing_slack(&self.setting.states);
                let wanted: Vec<_> =
                    (0..self.terms[next].width).map(|coordinate| (next, coordinate)).collect();
                for state in 0..self.setting.states.count() {
                    for group in self.groups(state, shock, &wanted)? {
                        let hits = self.landings(&group.values, slack);
                        self.add_group(&group, hits, &mut chances);
                    }
                }
            }
        }
        Ok(chances)
    }

    fn add_moves(&mut self, state: usize, moves: &[Move], shock: usize, chances: &mut Chances) -> Result<()> {
        let flows = self.flow_chances(state, moves, shock)?;
        let flow_parts: Vec<_> = flows.iter().map(|&(_, term, chance)| (term, chance)).collect();
        let by_flow = self.graph.sum(flows.iter().map(|flow| flow.2));
        if !flows.is_empty() {
            // This holds for an empty state too: no one can pass through it within a step.
            self.require(Limit::Leaving(state), by_flow, None, shock, &flow_parts)?;
        }
        let own: Vec<_> =
            moves.iter().filter(|each| !each.is_flow && each.from == state && each.to != state).collect();
        for group in self.move_chances(state, &own, shock)? {
            if !flows.is_empty() && !own.is_empty() {
                let leaving = self.graph.sum(group.values.iter().copied().chain([by_flow]));
                self.require(Limit::Leaving(state), leaving, Some(&group), shock, &flow_parts)?;
            }
            let own = own.iter().map(|each| each.to).zip(group.values.iter().copied());
            let all = own.chain(flows.iter().map(|&(to, _, chance)| (to, chance))).collect();
            self.add_group(&group, all, chances);
        }
        Ok(())
    }

    /// Each state joined to `state` by flows, with one of their terms, and net flow / share or else 0.
    fn flow_chances(
        &mut self,
        state: usize,
        moves: &[Move],
        shock: usize,
    ) -> Result<Vec<(usize, TermId, Id)>> {
        let (zero, least, share) =
            (self.graph.constant(0.0), self.graph.constant(NO_FLOW), self.share(state));
        let mut nets = BTreeMap::new();
        for each in moves.iter().filter(|each| each.is_flow && (each.from == state) != (each.to == state)) {
            let amount = self.lower(each.amount, Context { shock, ..Context::default() })?;
            let (other, op) = if each.from == state { (each.to, Op::Add) } else { (each.from, Op::Sub) };
            let (term, net) = nets.entry(other).or_insert((each.amount, zero));
            *net = self.graph.apply(op, &[*net, amount]);
            if each.from == state {
                *term = each.amount;
            }
        }
        let chance = |(to, (term, net))| {
            let leaves = self.graph.apply(Op::Less, &[least, net]);
            let ratio = self.graph.apply(Op::Div, &[net, share]);
            (to, term, self.graph.apply(Op::If, &[leaves, ratio, zero]))
        };
        Ok(nets.into_iter().map(chance).collect())
    }

    /// Adds a group's chance of reaching each of some states, weighted by the chance of its noise.
    fn add_group(&mut self, group: &Group, reached: Vec<(usize, Id)>, chances: &mut Chances) {
        let (zero, weight) = (self.graph.constant(0.0), self.noise_chance(group.noise));
        let actions = group.action.map_or_else(|| self.setting.choices(group.state), |action| vec![action]);
        for (to, chance) in reached {
            let chance = self.graph.apply(Op::Mul, &[weight, chance]);
            for &action in &actions {
                let sum = chances.entry([group.state, action, to]).or_insert(zero);
                *sum = self.graph.apply(Op::Add, &[*sum, chance]);
            }
        }
    }
}
