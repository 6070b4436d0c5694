//! Cells, and sums over them.
//!
//! A sum's term is multiplied out as far as that helps. `sum(b in age, (home[age, b] + open * away[age, b]) * I[b])`
//! becomes two products of a constant matrix and the vector `I`, with `open` applied once to the second.

use std::ops::Range;
use std::rc::Rc;

use super::graph::Id;
use super::lower::{Context, Lowering};
use crate::diagnostic::Result;
use crate::expression::{Kind, Op, Subscript, TermId, Uses};

/// A term that would multiply out into more products than this is left as it is.
const MAX_MONOMIALS: usize = 16;

/// Likewise a part that lies deeper than this.
const MAX_DEPTH: usize = 24;

/// A sign times some terms, each of which multiplies or divides.
#[derive(Clone)]
pub(super) struct Monomial {
    sign: f64,
    factors: Vec<(Op, TermId)>,
}

impl Lowering<'_> {
    /// Sets the agent's own groups to those of a state, as the core counts them. Returns it as the file does.
    pub fn enter(&mut self, mut state: usize) -> usize {
        for group in (0..self.world.structure.groups.len()).rev() {
            let size = self.world.size(group);
            (state, self.at[group]) = (state / size, state % size);
        }
        state
    }

    /// The cell of the agent's own groups, after some are changed.
    pub fn cell_with(&self, changed: &[Subscript]) -> usize {
        (0..self.world.structure.groups.len()).fold(0, |cell, group| {
            let named = changed.iter().find(|own| own.group == group);
            cell * self.world.size(group) + named.map_or(self.at[group], |&own| self.place(own))
        })
    }

    /// Whether the agent's own groups are those that some subscripts name.
    pub fn is_in(&self, named: &[Subscript]) -> bool {
        named.iter().all(|&own| self.at[own.group] == self.place(own))
    }

    /// One number for the values of the indices that have a bit in `slots`.
    pub fn combination(&self, mut slots: u64) -> usize {
        let mut number = 0_usize;
        while slots != 0 {
            let slot = slots.trailing_zeros() as usize;
            number =
                number.wrapping_mul(self.world.size(self.terms.slots[slot].1)).wrapping_add(self.at[slot]);
            slots &= slots - 1;
        }
        number
    }

    /// Does some work for each combination of the indices in some slots, the last varying fastest.
    pub fn for_each(&mut self, slots: &[usize], work: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let Some((&slot, rest)) = slots.split_first() else { return work(self) };
        let outer = self.at[slot];
        for value in 0..self.world.size(self.terms.slots[slot].1) {
            self.at[slot] = value;
            self.for_each(rest, work)?;
        }
        self.at[slot] = outer;
        Ok(())
    }

    /// The share that is in some states and the `named` groups, and takes `action` if there is one.
    pub fn total_share(
        &mut self,
        term: TermId,
        states: Range<usize>,
        action: Option<usize>,
        named: &[Subscript],
    ) -> Result<Id> {
        let mut cells = vec![0];
        for group in 0..self.world.structure.groups.len() {
            let size = self.world.size(group);
            let one = named.iter().find(|own| own.group == group).map(|&own| self.place(own));
            let places = one.map_or(0..size, |place| place..place + 1);
            cells = cells
                .into_iter()
                .flat_map(|cell| places.clone().map(move |place| cell * size + place))
                .collect();
        }
        self.spend(term, cells.len() * states.len())?;
        let all = self.cells;
        let shares =
            states.flat_map(|state| cells.iter().map(move |cell| state * all + cell)).map(
                |state| match action {
                    Some(action) => self.joint_share(state, action),
                    None => self.share(state),
                },
            );
        let shares = Vec::from_iter(shares);
        let total = self.graph.sum(shares);
        self.graph.narrow(total, [0.0, 1.0]);
        Ok(total)
    }

    /// A mean over many cells, from the means of its parts. Each part then differs between few kinds of agent.
    pub fn mean_by_parts(&mut self, term: TermId, shock: usize, coordinate: usize) -> Result<Option<Id>> {
        let terms = self.terms;
        let is_common = |term: TermId| !terms[term].uses.any(Uses::AGENT);
        let (op, operands) = match terms[term].kind {
            _ if !self.splits_means => return Ok(None),
            Kind::Definition(index) => {
                return self.mean(terms.definitions[index], shock, coordinate).map(Some);
            }
            Kind::Apply(op @ (Op::Add | Op::Sub | Op::Neg), ref operands) => (op, operands.clone()),
            Kind::Apply(Op::Mul, ref both) if is_common(both[0]) => (Op::Weigh, vec![both[1], both[0]]),
            Kind::Apply(Op::Mul, ref both) if is_common(both[1]) => (Op::Weigh, both.clone()),
            _ => return Ok(None),
        };
        self.spend(term, 1)?;
        let means =
            operands.into_iter().map(|own| self.mean(own, shock, coordinate)).collect::<Result<Vec<_>>>()?;
        Ok(Some(self.graph.apply(op, &means)))
    }

    /// The sum of `body` over the index in `slot`.
    pub fn sum(&mut self, slot: usize, body: TermId, context: Context) -> Result<Id> {
        if !self.expanded.contains_key(&body) {
            let mut monomials = self.expand(body, body, slot, 0);
            // Constants come first, so that a 0 in a matrix saves the rest.
            let is_variable = |&(_, term): &(Op, TermId)| self.terms[term].uses.any(Uses::RUN);
            monomials.iter_mut().for_each(|own| own.factors.sort_by_key(is_variable));
            self.expanded.insert(body, Rc::from(monomials));
        }
        let (terms, mut total) = (self.terms, self.graph.constant(0.0));
        for Monomial { sign, factors } in self.expanded[&body].clone().iter() {
            let (inner, outer): (Vec<_>, Vec<_>) =
                factors.iter().partition(|(_, term)| terms[*term].indices >> slot & 1 == 1);
            let mut sum = self.graph.constant(0.0);
            self.for_each(&[slot], &mut |own| {
                let term = own.product(*sign, &inner, context)?;
                sum = own.graph.apply(Op::Add, &[sum, term]);
                own.spend(body, 1)
            })?;
            let outer = self.product(1.0, &outer, context)?;
            let term = self.graph.apply(Op::Weigh, &[outer, sum]);
            total = self.graph.apply(Op::Add, &[total, term]);
        }
        Ok(total)
    }

    /// A number times some factors, with all the constants among them gathered into it.
    fn product(&mut self, mut number: f64, factors: &[(Op, TermId)], context: Context) -> Result<Id> {
        let mut rest = self.graph.constant(1.0);
        for &(op, term) in factors {
            let factor = self.value(term, context, None)?.id;
            match self.graph.value(factor) {
                Some(0.0) if op == Op::Mul => return Ok(factor),
                Some(value) => number = op.apply(number, value, 0.0),
                None => rest = self.graph.apply(op, &[rest, factor]),
            }
        }
        let number = self.graph.constant(number);
        Ok(self.graph.apply(Op::Mul, &[number, rest]))
    }

    /// A part of a sum's `body`, as a sum of products. One that lacks any of the body's indices is shared by several
    /// terms, and is better computed whole.
    fn expand(&self, term: TermId, body: TermId, slot: usize, depth: usize) -> Vec<Monomial> {
        let (found, whole) =
            (&self.terms[term], vec![Monomial { sign: 1.0, factors: vec![(Op::Mul, term)] }]);
        let is_own = found.indices == self.terms[body].indices && found.indices >> slot & 1 == 1;
        if !is_own || !found.uses.any(Uses::RUN) || found.width > 1 || depth == MAX_DEPTH {
            return whole;
        }
        let part = |term: TermId| self.expand(term, body, slot, depth + 1);
        let negated =
            |all: Vec<Monomial>| all.into_iter().map(|own| Monomial { sign: -own.sign, ..own }).collect();
        let times = |left: Vec<Monomial>, right: &[Monomial]| {
            let product = |a: &Monomial, b: &Monomial| Monomial {
                sign: a.sign * b.sign,
                factors: [&a.factors[..], &b.factors].concat(),
            };
            left.iter().flat_map(|a| right.iter().map(move |b| product(a, b))).collect()
        };
        let all: Vec<Monomial> = match found.kind {
            Kind::Definition(index) => part(self.terms.definitions[index]),
            Kind::Apply(Op::Add, ref both) => [part(both[0]), part(both[1])].concat(),
            Kind::Apply(Op::Sub, ref both) => [part(both[0]), negated(part(both[1]))].concat(),
            Kind::Apply(Op::Neg, ref only) => negated(part(only[0])),
            Kind::Apply(Op::Mul, ref both) => times(part(both[0]), &part(both[1])),
            Kind::Apply(Op::Div, ref both) => {
                times(part(both[0]), &[Monomial { sign: 1.0, factors: vec![(Op::Div, both[1])] }])
            }
            _ => return whole,
        };
        // Two variables that are subtracted and then multiplied out, as in a square, would lose their digits.
        let variables = |own: &Monomial| {
            let varies = |term: TermId| self.terms[term].uses.any(Uses::SITUATION);
            own.factors.iter().filter(|(_, term)| varies(*term)).count()
        };
        let cancels = all.iter().any(|own| own.sign < 0.0 && variables(own) > 1) && all.len() > 2;
        let is_long = all.len() > MAX_MONOMIALS || all.iter().any(|own| own.factors.len() > MAX_DEPTH);
        if is_long || cancels { whole } else { all }
    }
}
