//! One step of the whole population under one shock value: its payoff and its next shares.

use hedgefield::population::{Allowed, Space};

use super::checks::{Check, Limit, Place};
use super::graph::Id;
use super::lower::{Context, Group, Lowering};
use crate::diagnostic::Result;
use crate::equations::{Motion, Move};
use crate::expression::{Op, TermId, Uses};

/// How far from a state's position an agent may land, in each coordinate.
const LANDING_SLACK: f64 = 1e-9;

impl Lowering<'_> {
    pub fn payoff(&mut self, term: TermId, shock: usize) -> Result<Id> {
        let payoff = self.mean(term, shock, 0)?;
        self.require(Limit::Payoff, payoff, None, shock, &[(term, payoff)])?;
        Ok(payoff)
    }

    pub fn next_shares(&mut self, motion: &Motion, shock: usize) -> Result<Vec<Id>> {
        match motion {
            Motion::Moves(moves) => self.after_moves(moves, shock),
            Motion::Next(next) => self.after_landing(*next, shock),
        }
    }

    /// Keeps `value` within `limit`, wherever the agents of `group` exist. `parts` are to blame.
    pub fn require(
        &mut self,
        limit: Limit,
        value: Id,
        group: Option<&Group>,
        shock: usize,
        parts: &[(TermId, Id)],
    ) -> Result<()> {
        if self.graph.value(value).is_some_and(|value| limit.holds(value)) {
            return Ok(());
        }
        self.spend(parts[0].0, 10 * parts.len())?;
        let uses_shock = parts.iter().any(|&(term, _)| self.terms[term].uses.any(Uses::SHOCK));
        let check = Check {
            limit,
            value,
            guard: group.map_or(value, |group| group.weight),
            place: Place {
                state: group.map(|group| group.state),
                action: group.and_then(|group| group.action),
                noise: group.and_then(|group| group.noise),
                shock: uses_shock.then_some(shock),
            },
            parts: parts.iter().map(|&(term, id)| (self.terms.key(term).to_owned(), id)).collect(),
        };
        // Levels may leave an action with no takers, and then its faults never count.
        let may_not_exist = group.is_some_and(|group| {
            group.action.is_some() && matches!(self.world.allowed[group.state], Allowed::Levels(_))
        });
        if self.graph.value(value).is_some() && !may_not_exist {
            return Err(check.error(self.world, |id| self.graph.value(id).unwrap_or(f64::NAN), None).into());
        }
        self.checks.add(check);
        Ok(())
    }

    /// The agents in `state`, grouped by their checked chances of each of `moves`.
    pub fn move_chances(&mut self, state: usize, moves: &[&Move], shock: usize) -> Result<Vec<Group>> {
        let wanted: Vec<_> = moves.iter().map(|each| (each.amount, 0)).collect();
        let groups = self.groups(state, shock, &wanted)?;
        for group in &groups {
            let parts: Vec<_> =
                moves.iter().map(|each| each.amount).zip(group.values.iter().copied()).collect();
            for part in &parts {
                self.require(Limit::Probability, part.1, Some(group), shock, &[*part])?;
            }
            if parts.len() > 1 {
                let sum = self.graph.sum(group.values.iter().copied());
                self.require(Limit::Probabilities, sum, Some(group), shock, &parts)?;
            }
        }
        Ok(groups)
    }

    fn after_moves(&mut self, moves: &[Move], shock: usize) -> Result<Vec<Id>> {
        let count = self.world.states.count();
        let mut by_chance = vec![Vec::new(); count];
        let mut moved = Vec::new();
        for each in moves {
            match each.is_flow {
                true => moved.push((each, self.lower(each.amount, Context { shock, ..Context::default() })?)),
                false => by_chance[each.from].push(each),
            }
        }
        for (state, moves) in by_chance.iter().enumerate().filter(|(_, moves)| !moves.is_empty()) {
            let groups = self.move_chances(state, moves, shock)?;
            for (index, &each) in moves.iter().enumerate() {
                let pairs = groups.iter().map(|group| (group.weight, group.values[index]));
                moved.push((each, self.graph.weighted_sum(pairs)));
            }
        }
        // Moves that ignore the shock go first, so that every shock value shares their sums.
        moved.sort_by_key(|(each, _)| self.terms[each.amount].uses.any(Uses::SHOCK));
        let mut shares: Vec<_> = (0..count).map(|state| self.share(state)).collect();
        let mut drains = vec![Vec::new(); count];
        for (each, amount) in moved.into_iter().filter(|(each, _)| each.from != each.to) {
            shares[each.from] = self.graph.apply(Op::Sub, &[shares[each.from], amount]);
            shares[each.to] = self.graph.apply(Op::Add, &[shares[each.to], amount]);
            if each.is_flow {
                drains[each.from].push((each.amount, amount));
                drains[each.to].push((each.amount, self.graph.apply(Op::Neg, &[amount])));
            }
        }
        for (state, drains) in drains.iter().enumerate().filter(|(_, drains)| !drains.is_empty()) {
            self.require(Limit::Share(state), shares[state], None, shock, drains)?;
        }
        Ok(shares)
    }

    fn after_landing(&mut self, next: TermId, shock: usize) -> Result<Vec<Id>> {
        let states = &self.world.states;
        let slack = landing_slack(states);
        let wanted: Vec<_> = (0..self.terms[next].width).map(|coordinate| (next, coordinate)).collect();
        let mut arrivals = vec![Vec::new(); states.count()];
        for state in 0..states.count() {
            for group in self.groups(state, shock, &wanted)? {
                self.spend(next, states.count() / 16)?;
                let hits = self.landings(&group.values, slack);
                let landed = self.graph.sum(hits.iter().map(|&(_, hit)| hit));
                let parts: Vec<_> = group.values.iter().map(|&value| (next, value)).collect();
                self.require(Limit::Landing, landed, Some(&group), shock, &parts)?;
                hits.into_iter().for_each(|(to, hit)| arrivals[to].push((group.weight, hit)));
            }
        }
        Ok(arrivals.into_iter().map(|pairs| self.graph.weighted_sum(pairs)).collect())
    }

    /// Each state that `point` can land on, with a node that is 1 if it does and 0 if not.
    pub fn landings(&mut self, point: &[Id], slack: f64) -> Vec<(usize, Id)> {
        let graph = &mut self.graph;
        let mut near: Vec<_> = self.world.states.positions.iter().flatten().enumerate().collect();
        for (axis, &id) in point.iter().enumerate() {
            if let Some(values) = graph.possible_values(id) {
                near.retain(|(_, position)| {
                    values.iter().any(|value| (value - position[axis]).abs() <= slack)
                });
            }
        }
        let slack = graph.constant(slack);
        let hit = |(state, position): (usize, &Vec<f64>)| {
            let hit = point.iter().zip(position).fold(graph.constant(1.0), |hit, (&id, &target)| {
                let target = graph.constant(target);
                let offset = graph.apply(Op::Sub, &[id, target]);
                let distance = graph.apply(Op::Abs, &[offset]);
                let close = graph.apply(Op::LessEqual, &[distance, slack]);
                graph.apply(Op::Mul, &[hit, close])
            });
            (state, hit)
        };
        near.into_iter().map(hit).collect()
    }
}

/// [`LANDING_SLACK`], widened to the rounding of huge positions, but never enough to reach two states.
pub(super) fn landing_slack(states: &Space) -> f64 {
    let positions = states.positions.as_deref().unwrap_or_default();
    let largest = positions.iter().flatten().fold(0.0, |largest, x| x.abs().max(largest));
    let gap = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |gap, (a, b)| (a - b).abs().max(gap));
    let gaps =
        positions.iter().enumerate().flat_map(|(index, a)| positions[..index].iter().map(|b| gap(a, b)));
    gaps.fold(LANDING_SLACK.max(4.0 * f64::EPSILON * largest), |slack, gap| slack.min(gap / 4.0))
}
