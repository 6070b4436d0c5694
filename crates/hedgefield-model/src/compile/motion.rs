//! One unit of time for the whole population: its payoff, and its next shares or their rates of change.

use super::checks::{Bound, Check, Place};
use super::graph::{Id, Input};
use super::lower::{Context, DRAWN, Group, Lowering, Wanted};
use crate::diagnostic::Result;
use crate::equations::{Measure, Motion, Move};
use crate::expression::{Op, TermId, Uses};

/// A transition between two states, as the core counts them.
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub measure: Measure,
    pub wanted: Wanted,
}

impl Lowering<'_> {
    /// The mean of a term, which must be finite.
    pub fn payoff(&mut self, term: TermId, shock: usize) -> Result<Id> {
        let payoff = self.mean(term, shock, 0)?;
        self.require(Bound::Payoff, payoff, None, shock, &[(term, payoff)])?;
        Ok(payoff)
    }

    /// The next shares and stocks, or in continuous time their slopes; then the payoff, and the outcomes.
    pub fn unit(&mut self, shock: usize) -> Result<Vec<Id>> {
        let equations = self.equations;
        let totals = equations.payoff.iter().chain(&equations.outcomes).map(|&term| self.payoff(term, shock));
        let totals = totals.collect::<Result<Vec<_>>>()?;
        let mut all = match equations.motion {
            Motion::Moves(ref moves) => self.after_moves(moves, shock)?,
            Motion::Next(next, splits) => self.by_shock(next, shock, &mut |own, shock| {
                let mut arrivals = vec![Vec::new(); own.world.split_states.count()];
                for (group, hits) in own.landings(next, splits, shock)? {
                    hits.into_iter().for_each(|(to, hit)| arrivals[to].push((group.weight, hit)));
                }
                Ok(arrivals.into_iter().map(|pairs| own.graph.weighted_sum(pairs)).collect())
            })?,
        };
        for (stock, &change) in equations.changes.iter().flatten().enumerate() {
            let (now, change) = (self.stock(stock), self.payoff(change, shock)?);
            all.push(if equations.is_continuous() {
                change
            } else {
                self.graph.apply(Op::Add, &[now, change])
            });
        }
        Ok([all, totals].concat())
    }

    /// Some numbers about `term` under a shock. If each case has its own, they are found for every value and then
    /// picked, since only a known shock shows which few states an agent can land on.
    fn by_shock(
        &mut self,
        term: TermId,
        shock: usize,
        numbers: &mut dyn FnMut(&mut Self, usize) -> Result<Vec<Id>>,
    ) -> Result<Vec<Id>> {
        if shock != DRAWN || !self.terms[term].uses.any(Uses::SHOCK) {
            return numbers(self, shock);
        }
        let mut pairs = Vec::new();
        for shock in 0..self.world.shocks() {
            let (struck, all) = (self.struck(shock), numbers(self, shock)?);
            pairs.resize(all.len(), Vec::new());
            pairs.iter_mut().zip(all).for_each(|(pairs, number)| pairs.push((struck, number)));
        }
        Ok(pairs.into_iter().map(|pairs| self.graph.weighted_sum(pairs)).collect())
    }

    /// 1 for the cases that drew this shock value, and 0 for the others.
    pub fn struck(&mut self, shock: usize) -> Id {
        let drawn = self.graph.input(Input::Drawn, Some([0.0, self.world.shocks() as f64]));
        let place = self.graph.constant(shock as f64);
        self.graph.apply(Op::Equal, &[drawn, place])
    }

    /// Keeps `value` within `bound`, wherever the agents of `group` exist. `parts` are to blame.
    pub fn require(
        &mut self,
        bound: Bound,
        value: Id,
        group: Option<&Group>,
        shock: usize,
        parts: &[(TermId, Id)],
    ) -> Result<()> {
        if self.graph.range(value).is_some_and(|ends| ends.iter().all(|&end| bound.holds(end))) {
            return Ok(());
        }
        self.spend(parts[0].0, 10 * parts.len())?;
        let uses_shock = parts.iter().any(|&(term, _)| self.terms[term].uses.any(Uses::SHOCK));
        let check = Check {
            bound,
            value,
            guard: group.map_or(value, |group| group.weight),
            place: Place {
                state: group.map(|group| group.state),
                action: group.and_then(|group| group.action),
                noise: group.and_then(|group| group.noise),
                shock: uses_shock.then_some(shock),
            },
            parts: parts.to_vec(),
        };
        // Levels may leave an action with no takers, and then its faults never count.
        let may_not_exist = group.is_some_and(|group| {
            group.action.is_some() && self.world.allowed[group.state / self.cells].domains().is_some()
        });
        if self.graph.value(value).is_some() && !may_not_exist {
            return Err(check
                .error(self.equations, |id| self.graph.value(id).unwrap_or(f64::NAN), None)
                .into());
        }
        self.checks.add(check);
        Ok(())
    }

    /// The ways out of a state: its flows, or else the others. One that leads back is no way out.
    pub fn edges(&mut self, moves: &[Move], from: usize, flows: bool) -> Result<Vec<Edge>> {
        let (named, mut edges) = (self.enter(from), Vec::new());
        for each in
            moves.iter().filter(|each| each.from.place == named && flows == (each.measure == Measure::Flow))
        {
            self.for_each(&each.each, &mut |own| {
                let to = each.to.place * own.cells + own.cell_with(&each.to.subscripts);
                if to != from && own.is_in(&each.from.subscripts) {
                    let indices = each.each.iter().map(|&slot| (slot, own.at[slot])).collect();
                    let wanted = Wanted { term: each.amount, coordinate: 0, indices };
                    edges.push(Edge { from, to, measure: each.measure, wanted });
                }
                own.spend(each.amount, 1)
            })?;
        }
        Ok(edges)
    }

    /// The agents in `state`, grouped by their checked chances or rates along each of `edges`.
    pub fn move_chances(&mut self, state: usize, edges: &[Edge], shock: usize) -> Result<Vec<Group>> {
        let groups = self.groups(state, shock, &Vec::from_iter(edges.iter().map(|edge| &edge.wanted)))?;
        let are_rates = edges.iter().any(|edge| edge.measure == Measure::Rate);
        for group in &groups {
            let parts =
                Vec::from_iter(edges.iter().map(|edge| edge.wanted.term).zip(group.values.iter().copied()));
            for part in &parts {
                self.require(
                    if are_rates { Bound::Rate } else { Bound::Probability },
                    part.1,
                    Some(group),
                    shock,
                    &[*part],
                )?;
            }
            if parts.len() > 1 && !are_rates {
                let sum = self.graph.sum(group.values.iter().copied());
                self.require(Bound::Probabilities, sum, Some(group), shock, &parts)?;
            }
        }
        Ok(groups)
    }

    /// The transitions that are written as flows, each with its amount.
    pub fn flows(&mut self, moves: &[Move], shock: usize) -> Result<Vec<(Edge, Id)>> {
        let mut moved = Vec::new();
        for state in 0..self.world.split_states.count() {
            for edge in self.edges(moves, state, true)? {
                let amount = self.lower_wanted(&edge.wanted, Context { shock, ..Context::default() })?;
                moved.push((edge, amount));
            }
        }
        Ok(moved)
    }

    /// Every transition, with the share of the whole population that it moves in a unit of time.
    pub fn moved(&mut self, moves: &[Move], shock: usize) -> Result<Vec<(Edge, Id)>> {
        let mut moved = self.flows(moves, shock)?;
        for state in 0..self.world.split_states.count() {
            let edges = self.edges(moves, state, false)?;
            let (groups, share) = (self.move_chances(state, &edges, shock)?, self.share(state));
            for (index, edge) in edges.into_iter().enumerate() {
                let amount = match groups.iter().all(|group| group.values[index] == groups[0].values[index]) {
                    true => self.graph.apply(Op::Weigh, &[share, groups[0].values[index]]),
                    false => self
                        .graph
                        .weighted_sum(groups.iter().map(|group| (group.weight, group.values[index]))),
                };
                moved.extend((self.graph.value(amount) != Some(0.0)).then_some((edge, amount)));
            }
        }
        Ok(moved)
    }

    fn after_moves(&mut self, moves: &[Move], shock: usize) -> Result<Vec<Id>> {
        let (count, continuous) = (self.world.split_states.count(), self.equations.is_continuous());
        let mut moved = self.moved(moves, shock)?;
        // Moves that ignore the shock go first, so that every shock value shares their sums.
        moved.sort_by_key(|(edge, _)| self.terms[edge.wanted.term].uses.any(Uses::SHOCK));
        let base = |state| if continuous { self.graph.constant(0.0) } else { self.share(state) };
        let (mut shares, mut drains) = (Vec::from_iter((0..count).map(base)), vec![Vec::new(); count]);
        for (Edge { from, to, measure, wanted }, amount) in moved {
            shares[from] = self.graph.apply(Op::Sub, &[shares[from], amount]);
            shares[to] = self.graph.apply(Op::Add, &[shares[to], amount]);
            if measure == Measure::Flow && continuous {
                self.require(Bound::Payoff, amount, None, shock, &[(wanted.term, amount)])?;
            } else if measure == Measure::Flow {
                drains[from].push((wanted.term, amount));
                drains[to].push((wanted.term, self.graph.apply(Op::Neg, &[amount])));
            }
        }
        for (state, drains) in drains.iter().enumerate().filter(|(_, drains)| !drains.is_empty()) {
            self.require(Bound::Share(state), shares[state], None, shock, drains)?;
        }
        Ok(shares)
    }
}
