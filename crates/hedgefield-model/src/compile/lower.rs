//! Specialises terms for one kind of agent, where `is`, `state`, `action`, `noise` and every index are constants.
//! So is `shock`, unless each case is to draw its own.

use std::collections::HashMap;
use std::rc::Rc;

use foldhash::fast::FixedState;

use super::checks::Checks;
use super::graph::{Graph, Id, Input};
use super::ranges::WHOLE;
use super::sums::Monomial;
use crate::diagnostic::{Problem, Result};
use crate::equations::Equations;
use crate::expression::{At, Kind, Op, STEP, Subscript, TermId, Terms, Uses, Variable};
use crate::world::World;

/// The most distinct operations, and the most steps taken to find them.
const MAX_NODES: usize = 2_000_000;
const MAX_STEPS: usize = 20_000_000;

/// A model with groups may have so many times those.
const GROUPED: usize = 10;

/// In place of a shock value's place: each case has its own.
pub(super) const DRAWN: usize = usize::MAX;

/// What a term is specialised for, besides the indices.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    /// As the file counts them.
    pub state: usize,
    pub action: usize,
    pub noise: usize,
    pub shock: usize,
    pub coordinate: usize,
}

/// One coordinate of a term, with some indices set.
#[derive(Clone)]
pub(super) struct Wanted {
    pub term: TermId,
    pub coordinate: usize,
    /// Slots, each with its value.
    pub indices: Vec<(usize, usize)>,
}

/// The agents of one state and cell whose values are all alike.
pub(super) struct Group {
    /// Their share of the population.
    pub weight: Id,
    /// As the core counts them.
    pub state: usize,
    /// `None` if the action makes no difference; likewise the noise.
    pub action: Option<usize>,
    pub noise: Option<usize>,
    pub values: Vec<Id>,
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub id: Id,
    /// Whether it only tells which agents are meant, like `is(S)` or `1 - is(S)`. As a factor, such
    /// a 0 wins over anything.
    pub selects: bool,
}

pub(super) struct Lowering<'a> {
    pub graph: Graph,
    pub checks: Checks,
    pub equations: &'a Equations,
    pub terms: &'a Terms,
    pub world: &'a World,
    /// The value of the index in each slot.
    pub at: Vec<usize>,
    /// The number of combinations of groups.
    pub cells: usize,
    /// Whether a mean is the sum of its parts' means.
    pub splits_means: bool,
    pub expanded: HashMap<TermId, Rc<[Monomial]>>,
    choices: Vec<Rc<[usize]>>,
    noise_law: Vec<f64>,
    known: HashMap<(TermId, Context, usize), Value, FixedState>,
    steps: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(equations: &'a Equations) -> Result<Self> {
        let Equations { world, terms, .. } = equations;
        let noise = world.noise.as_ref().map(|noise| noise.checked_law("noise")).transpose()?;
        Ok(Self {
            graph: Graph::default(),
            checks: Checks::default(),
            equations,
            terms,
            world,
            at: vec![0; terms.slots.len()],
            cells: world.structure.cells(),
            splits_means: world.structure.cells() > 1,
            expanded: HashMap::new(),
            choices: (0..world.states.count()).map(|state| world.choices(state).into()).collect(),
            noise_law: noise.map_or(vec![1.0], |law| law.after(0).to_vec()),
            known: HashMap::default(),
            steps: 0,
        })
    }

    /// Counts `steps` of work on `term` against the limits.
    pub fn spend(&mut self, term: TermId, steps: usize) -> Result<()> {
        self.steps += steps;
        let (room, each) = if self.terms.own == 0 { (1, "state") } else { (GROUPED, "state, group") };
        if self.steps <= room * MAX_STEPS && self.graph.nodes.len() + self.known.len() <= room * MAX_NODES {
            return Ok(());
        }
        Err(Problem::new(
            self.terms.key(term),
            format!(
                "the model is too large once written out for every {each}, action, noise value and shock value"
            ),
            "use fewer of them, or simpler expressions",
        ))
    }

    /// The actions open in a state, as the core counts them.
    pub fn choices(&self, state: usize) -> Rc<[usize]> {
        self.choices[state / self.cells].clone()
    }

    pub fn share(&mut self, state: usize) -> Id {
        self.graph.input(Input::Situation(state as u32), Some([0.0, WHOLE]))
    }

    pub fn stock(&mut self, stock: usize) -> Id {
        self.graph.input(Input::Situation((self.world.split_states.count() + stock) as u32), None)
    }

    pub fn joint_share(&mut self, state: usize, action: usize) -> Id {
        let choices = self.choices(state);
        if !choices.contains(&action) {
            return self.graph.constant(0.0);
        }
        let share = self.share(state);
        if choices.len() == 1 {
            return share;
        }
        let entry = state * self.world.actions.count() + action;
        let chance = self.graph.input(Input::Decision(entry as u32), Some([0.0, WHOLE]));
        self.graph.apply(Op::Mul, &[share, chance])
    }

    pub fn noise_chance(&mut self, noise: Option<usize>) -> Id {
        self.graph.constant(noise.map_or(1.0, |noise| self.noise_law[noise]))
    }

    /// Splits the agents in `state` by what they get for each of `wanted`.
    pub fn groups(&mut self, state: usize, shock: usize, wanted: &[&Wanted]) -> Result<Vec<Group>> {
        let uses = wanted.iter().fold(Uses::default(), |uses, own| uses | self.terms[own.term].uses);
        let noises = match uses.any(Uses::NOISE) {
            true => {
                (0..self.noise_law.len()).filter(|&noise| self.noise_law[noise] > 0.0).map(Some).collect()
            }
            false => vec![None],
        };
        let (mut groups, choices, named) = (Vec::new(), self.choices(state), self.enter(state));
        for noise in noises {
            let mut by_action = Vec::new();
            for &action in if uses.any(Uses::ACTION) { &choices[..] } else { &choices[..1] } {
                let context =
                    Context { state: named, action, noise: noise.unwrap_or(0), shock, coordinate: 0 };
                let values = wanted.iter().map(|own| self.lower_wanted(own, context));
                by_action.push((Some(action), values.collect::<Result<Vec<_>>>()?));
            }
            if by_action.iter().all(|(_, values)| *values == by_action[0].1) {
                by_action = by_action.into_iter().take(1).map(|(_, values)| (None, values)).collect();
            }
            for (action, values) in by_action {
                let share = match action {
                    Some(action) => self.joint_share(state, action),
                    None => self.share(state),
                };
                let chance = self.noise_chance(noise);
                let weight = self.graph.apply(Op::Mul, &[share, chance]);
                groups.push(Group { weight, state, action, noise, values });
            }
        }
        Ok(groups)
    }

    /// The population's mean of one coordinate of `term`.
    pub fn mean(&mut self, term: TermId, shock: usize, coordinate: usize) -> Result<Id> {
        if !self.terms[term].uses.any(Uses::AGENT) {
            return self.lower(term, Context { shock, coordinate, ..Context::default() });
        } else if let Some(mean) = self.mean_by_parts(term, shock, coordinate)? {
            return Ok(mean);
        }
        let (mut pairs, outer, wanted) =
            (Vec::new(), self.at.clone(), Wanted { term, coordinate, indices: Vec::new() });
        for state in 0..self.world.split_states.count() {
            pairs.extend(
                self.groups(state, shock, &[&wanted])?.iter().map(|group| (group.weight, group.values[0])),
            );
        }
        self.at = outer;
        let widen = |[low, high]: [f64; 2], &(_, value): &(Id, Id)| {
            self.graph.range(value).map(|own| [low.min(own[0]), high.max(own[1])])
        };
        let hull = pairs.iter().try_fold([f64::MAX, f64::MIN], widen);
        let mean = self.graph.weighted_sum(pairs);
        hull.inspect(|&hull| self.graph.narrow(mean, hull));
        Ok(mean)
    }

    pub fn lower_wanted(&mut self, wanted: &Wanted, context: Context) -> Result<Id> {
        wanted.indices.iter().for_each(|&(slot, value)| self.at[slot] = value);
        self.lower(wanted.term, Context { coordinate: wanted.coordinate, ..context })
    }

    pub fn lower(&mut self, term: TermId, context: Context) -> Result<Id> {
        Ok(self.value(term, context, None)?.id)
    }

    /// Lowers `term`, which may be an operand of `outer`.
    pub fn value(&mut self, term: TermId, context: Context, outer: Option<TermId>) -> Result<Value> {
        self.spend(term, 1)?;
        let found = &self.terms[term];
        let keep = |uses, index| if found.uses.any(uses) { index } else { 0 };
        let context = Context {
            state: keep(Uses::STATE, context.state),
            action: keep(Uses::ACTION, context.action),
            noise: keep(Uses::NOISE, context.noise),
            shock: keep(Uses::SHOCK, context.shock),
            coordinate: if found.width > 1 { context.coordinate } else { 0 },
        };
        let varies_as = |other: TermId| {
            let other = &self.terms[other];
            [Uses::STATE, Uses::ACTION, Uses::NOISE, Uses::SHOCK]
                .iter()
                .all(|&own| found.uses.any(own) == other.uses.any(own))
                && found.indices == other.indices
        };
        let recurs = match found.kind {
            Kind::Definition(_) | Kind::Mean(_) | Kind::ActionShare(..) | Kind::Sum(..) => true,
            Kind::StateShare(_, ref named) | Kind::JointShare(_, _, ref named) => {
                named.len() < self.world.structure.groups.len()
            }
            Kind::Apply(..) => !outer.is_some_and(varies_as) && !found.uses.any(Uses::NOISE),
            _ => false,
        };
        if !recurs {
            return self.compute(term, context);
        }
        let key = (term, context, self.combination(found.indices));
        if let Some(&value) = self.known.get(&key) {
            return Ok(value);
        }
        let value = self.compute(term, context)?;
        self.known.insert(key, value);
        Ok(value)
    }

    fn compute(&mut self, term: TermId, context: Context) -> Result<Value> {
        let terms = self.terms;
        let at = |coordinate| Context { coordinate, ..context };
        let id = match terms[term].kind {
            Kind::Apply(op, ref operands) => return self.operation(op, operands, context, term),
            Kind::Definition(index) => return self.value(terms.definitions[index], context, Some(term)),
            Kind::Vector(ref items) => return self.value(items[context.coordinate], context, Some(term)),
            Kind::Coordinate(vector, index) => return self.value(vector, at(index), Some(term)),
            Kind::Mean(operand) => self.mean(operand, context.shock, context.coordinate)?,
            Kind::Sum(slot, body) => self.sum(slot, body, context)?,
            Kind::StateShare(state, ref named) => self.total_share(term, state..state + 1, None, named)?,
            Kind::JointShare(state, action, ref named) => {
                self.total_share(term, state..state + 1, Some(action), named)?
            }
            Kind::ActionShare(action, ref named) => {
                self.total_share(term, 0..self.choices.len(), Some(action), named)?
            }
            ref leaf => self.leaf(leaf, context),
        };
        Ok(Value { id, selects: matches!(terms[term].kind, Kind::IsState(_) | Kind::IsAction(_)) })
    }

    /// Apart from [`Self::compute`], so that deep expressions take little stack.
    #[inline(never)]
    fn leaf(&mut self, kind: &Kind, context: Context) -> Id {
        let World { states, actions, noise, shock, structure, arrays, horizon, split_states, .. } =
            self.world;
        let steps = horizon.unwrap_or(0) as f64;
        let number = match *kind {
            Kind::Number(number) => number,
            Kind::IsState(state) => f64::from(state == context.state),
            Kind::IsAction(action) => f64::from(action == context.action),
            Kind::Place(subscript) => self.place(subscript) as f64,
            Kind::Stock(stock) => return self.stock(stock),
            Kind::Unknown(place) => {
                let mut columns = structure.unknowns.list.iter().flat_map(|own| own.columns());
                let values = columns.nth(place).into_iter().flat_map(|own| &own.1);
                let range =
                    values.fold([f64::MAX, f64::MIN], |[low, high], &own| [low.min(own), high.max(own)]);
                return self
                    .graph
                    .input(Input::Situation((self.world.first_unknown() + place) as u32), Some(range));
            }
            Kind::Reading(place, ref named, lag) => {
                let (all, own) = (&self.world.observations, &self.world.observations[place]);
                let first = self.world.first_unknown() + structure.unknowns.names().count();
                let earlier: usize =
                    all[..place].iter().map(|own| structure.count(&own.by) * own.memory_len()).sum();
                let entry = self.entry(named, named.iter().map(|own| self.world.size(own.group)));
                let input = first + earlier + entry * own.memory_len() + own.delay + lag;
                return self.graph.input(Input::Situation(input as u32), None);
            }
            Kind::Step => return self.graph.input(Input::Step, Some([0.0, steps])),
            Kind::Time => {
                return self
                    .graph
                    .input(Input::Time, Some([0.0, steps * structure.calendar.duration * WHOLE]));
            }
            Kind::Array(array, ref named) => {
                let place = self.entry(named, arrays[array].shape.iter().copied());
                if named.iter().any(|own| own.group == STEP) {
                    return self.graph.input(Input::Scheduled(array as u32, place as u32), None);
                }
                arrays[array].values[place]
            }
            Kind::Lever(lever, ref named) | Kind::Previous(lever, ref named) => {
                let is_now = matches!(kind, Kind::Lever(..));
                let earlier = structure.levers[..lever].iter().filter(|own| is_now || own.start.is_some());
                let entry = earlier.map(|own| structure.count(&own.by)).sum::<usize>()
                    + self.entry(named, named.iter().map(|own| self.world.size(own.group)));
                let input = match is_now {
                    true => Input::Decision((split_states.count() * actions.count() + entry) as u32),
                    false => Input::Situation((split_states.count() + structure.stocks.len() + entry) as u32),
                };
                return self.graph.input(input, Some(structure.levers[lever].domain.bounds()));
            }
            Kind::Variable(variable, _) => {
                let (vectors, index) = match variable {
                    Variable::State => (states.positions.as_ref(), context.state),
                    Variable::Action => (actions.positions.as_ref(), context.action),
                    Variable::Noise => (noise.as_ref().map(|noise| &noise.values), context.noise),
                    Variable::Shock => (shock.as_ref().map(|shock| &shock.values), context.shock),
                };
                let vectors = vectors.expect("a variable resolves only if the model has it");
                let values = vectors.iter().map(|vector| vector[context.coordinate]);
                if index == DRAWN {
                    let range = [values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max)];
                    return self.graph.input(Input::Shock(context.coordinate as u32), Some(range));
                }
                vectors[index][context.coordinate]
            }
            _ => unreachable!("a term with operands is no leaf"),
        };
        self.graph.constant(number)
    }

    /// The place in its group that a subscript now names.
    pub fn place(&self, subscript: Subscript) -> usize {
        match subscript.at {
            At::Slot(slot) => self.at[slot],
            At::Label(place) => place,
        }
    }

    /// The place that some subscripts name in an array of this shape.
    fn entry(&self, named: &[Subscript], shape: impl Iterator<Item = usize>) -> usize {
        named.iter().zip(shape).fold(0, |entry, (&own, length)| entry * length + self.place(own))
    }

    fn operation(&mut self, op: Op, operands: &[TermId], context: Context, term: TermId) -> Result<Value> {
        let mut values = [self.value(operands[0], context, Some(term))?; 3];
        let first = self.graph.value(values[0].id);
        if let (Op::If, Some(condition)) = (op, first.filter(|condition| !condition.is_nan())) {
            let branch = operands[if condition == 0.0 { 2 } else { 1 }];
            let Value { id, selects } = self.value(branch, context, Some(term))?;
            let is_number = matches!(self.terms[branch].kind, Kind::Number(_));
            return Ok(Value { id, selects: selects || (values[0].selects && is_number) });
        }
        let excludes = |graph: &Graph, value: Value| value.selects && graph.value(value.id) == Some(0.0);
        if matches!(op, Op::Mul | Op::Div) && excludes(&self.graph, values[0]) {
            return Ok(Value { id: self.graph.constant(0.0), selects: true });
        }
        for index in 1..operands.len() {
            values[index] = self.value(operands[index], context, Some(term))?;
        }
        let [a, b, _] = values;
        if op == Op::Mul && excludes(&self.graph, b) {
            return Ok(Value { id: self.graph.constant(0.0), selects: true });
        }
        let selects = match op {
            _ if matches!(self.terms[operands[0]].kind, Kind::Place(_)) => true,
            Op::Neg | Op::Equal | Op::NotEqual => a.selects,
            Op::Sub if first == Some(1.0) => b.selects,
            Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max => a.selects && b.selects,
            _ => false,
        };
        Ok(Value { id: self.graph.apply(op, &values.map(|value| value.id)), selects })
    }
}
