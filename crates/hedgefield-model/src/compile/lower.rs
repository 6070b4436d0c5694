//! Specialises terms for one kind of agent and one shock value, where `is`, `state`, `action`, `noise`
//! and `shock` are all constants.

use std::collections::HashMap;

use super::checks::Checks;
use super::graph::{Graph, Id, Input, Node};
use crate::diagnostic::{Problem, Result};
use crate::expression::{Kind, Op, TermId, Terms, Uses, Variable};
use crate::world::World;

/// The most distinct operations, and the most steps taken to find them.
const MAX_NODES: usize = 2_000_000;
const MAX_STEPS: usize = 20_000_000;

/// The indices that a term is specialised for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    pub state: usize,
    pub action: usize,
    pub noise: usize,
    pub shock: usize,
    pub coordinate: usize,
}

/// The agents of one state whose values are all alike.
pub(super) struct Group {
    /// Their share of the population.
    pub weight: Id,
    pub state: usize,
    /// `None` if the action makes no difference; likewise the noise.
    pub action: Option<usize>,
    pub noise: Option<usize>,
    pub values: Vec<Id>,
}

#[derive(Clone, Copy)]
struct Value {
    id: Id,
    /// Whether it only tells which agents are meant, like `is(S)` or `1 - is(S)`. As a factor, such
    /// a 0 wins over anything.
    selects: bool,
}

pub(super) struct Lowering<'a> {
    pub graph: Graph,
    pub checks: Checks,
    pub terms: &'a Terms,
    pub world: &'a World,
    choices: Vec<Vec<usize>>,
    noise_law: Vec<f64>,
    known: HashMap<(TermId, Context), Value>,
    steps: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(terms: &'a Terms, world: &'a World) -> Result<Self> {
        Ok(Self {
            graph: Graph::default(),
            checks: Checks::default(),
            terms,
            world,
            choices: (0..world.states.count()).map(|state| world.choices(state)).collect(),
            noise_law: world.noise.as_ref().map_or(Ok(Vec::new()), |noise| {
                noise.checked_law("noise").map(|law| law.after(0).to_vec())
            })?,
            known: HashMap::new(),
            steps: 0,
        })
    }

    /// Counts `steps` of work on `term` against the limits.
    pub fn spend(&mut self, term: TermId, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps <= MAX_STEPS && self.graph.nodes.len() + self.known.len() <= MAX_NODES {
            return Ok(());
        }
        Err(Problem::new(
            self.terms.key(term),
            "the model is too large once written out for every state, action, noise value and shock value",
            "use fewer of them, or simpler expressions",
        ))
    }

    pub fn share(&mut self, state: usize) -> Id {
        self.graph.add(Node::Input(Input::Share(state as u32)))
    }

    fn joint_share(&mut self, state: usize, action: usize) -> Id {
        if !self.choices[state].contains(&action) {
            return self.graph.constant(0.0);
        }
        let share = self.share(state);
        if self.choices[state].len() == 1 {
            return share;
        }
        let chance = self.graph.add(Node::Input(Input::Policy(state as u32, action as u32)));
        self.graph.apply(Op::Mul, &[share, chance])
    }

    pub fn noise_chance(&mut self, noise: Option<usize>) -> Id {
        self.graph.constant(noise.map_or(1.0, |noise| self.noise_law[noise]))
    }

    /// Splits the agents in `state` by what they get for each (term, coordinate) of `wanted`.
    pub fn groups(&mut self, state: usize, shock: usize, wanted: &[(TermId, usize)]) -> Result<Vec<Group>> {
        let uses = wanted.iter().fold(Uses::default(), |uses, &(term, _)| uses | self.terms[term].uses);
        let noises = match uses.any(Uses::NOISE) {
            true => {
                (0..self.noise_law.len()).filter(|&noise| self.noise_law[noise] > 0.0).map(Some).collect()
            }
            false => vec![None],
        };
        let mut groups = Vec::new();
        for noise in noises {
            let mut by_action = Vec::new();
            for action in self.choices[state].clone() {
                let context = Context { state, action, noise: noise.unwrap_or(0), shock, coordinate: 0 };
                let values = wanted
                    .iter()
                    .map(|&(term, coordinate)| self.lower(term, Context { coordinate, ..context }));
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
        }
        let mut pairs = Vec::new();
        for state in 0..self.world.states.count() {
            let groups = self.groups(state, shock, &[(term, coordinate)])?;
            pairs.extend(groups.iter().map(|group| (group.weight, group.values[0])));
        }
        Ok(self.graph.weighted_sum(pairs))
    }

    pub fn lower(&mut self, term: TermId, context: Context) -> Result<Id> {
        Ok(self.value(term, context, Uses::AGENT | Uses::SHOCK)?.id)
    }

    /// Lowers `term`, an operand of something that uses `outer`.
    fn value(&mut self, term: TermId, context: Context, outer: Uses) -> Result<Value> {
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
        let recurs = match found.kind {
            Kind::Definition(_) | Kind::Mean(_) | Kind::ActionShare(_) => true,
            Kind::Apply(..) => found.uses != outer && !found.uses.any(Uses::NOISE),
            _ => false,
        };
        if recurs && let Some(&value) = self.known.get(&(term, context)) {
            return Ok(value);
        }
        let value = self.compute(term, context)?;
        if recurs {
            self.known.insert((term, context), value);
        }
        Ok(value)
    }

    fn compute(&mut self, term: TermId, context: Context) -> Result<Value> {
        let (terms, uses) = (self.terms, self.terms[term].uses);
        let at = |coordinate| Context { coordinate, ..context };
        let id = match terms[term].kind {
            Kind::Apply(op, ref operands) => return self.operation(op, operands, context, uses),
            Kind::Definition(index) => return self.value(terms.definitions[index], context, uses),
            Kind::Vector(ref items) => return self.value(items[context.coordinate], context, uses),
            Kind::Coordinate(vector, index) => return self.value(vector, at(index), uses),
            Kind::Mean(operand) => self.mean(operand, context.shock, context.coordinate)?,
            Kind::Number(number) => self.graph.constant(number),
            Kind::StateShare(state) => self.share(state),
            Kind::JointShare(state, action) => self.joint_share(state, action),
            Kind::ActionShare(action) => {
                let shares: Vec<_> =
                    (0..self.choices.len()).map(|state| self.joint_share(state, action)).collect();
                self.graph.sum(shares)
            }
            Kind::IsState(state) => self.graph.constant(f64::from(state == context.state)),
            Kind::IsAction(action) => self.graph.constant(f64::from(action == context.action)),
            Kind::Variable(variable, _) => {
                let World { states, actions, noise, shock, .. } = self.world;
                let (vectors, index) = match variable {
                    Variable::State => (states.positions.as_ref(), context.state),
                    Variable::Action => (actions.positions.as_ref(), context.action),
                    Variable::Noise => (noise.as_ref().map(|noise| &noise.values), context.noise),
                    Variable::Shock => (shock.as_ref().map(|shock| &shock.values), context.shock),
                };
                let vectors = vectors.expect("a variable resolves only if the model has it");
                self.graph.constant(vectors[index][context.coordinate])
            }
        };
        Ok(Value { id, selects: matches!(terms[term].kind, Kind::IsState(_) | Kind::IsAction(_)) })
    }

    fn operation(&mut self, op: Op, operands: &[TermId], context: Context, uses: Uses) -> Result<Value> {
        let mut values = [self.value(operands[0], context, uses)?; 3];
        let first = self.graph.value(values[0].id);
        if let (Op::If, Some(condition)) = (op, first.filter(|condition| !condition.is_nan())) {
            let branch = operands[if condition == 0.0 { 2 } else { 1 }];
            let Value { id, selects } = self.value(branch, context, uses)?;
            let is_number = matches!(self.terms[branch].kind, Kind::Number(_));
            return Ok(Value { id, selects: selects || (values[0].selects && is_number) });
        }
        for index in 1..operands.len() {
            values[index] = self.value(operands[index], context, uses)?;
        }
        let [a, b, _] = values;
        let excludes = |value: Value| value.selects && self.graph.value(value.id) == Some(0.0);
        if (matches!(op, Op::Mul | Op::Div) && excludes(a)) || (op == Op::Mul && excludes(b)) {
            return Ok(Value { id: self.graph.constant(0.0), selects: true });
        }
        let selects = match op {
            Op::Neg | Op::Equal | Op::NotEqual => a.selects,
            Op::Sub if first == Some(1.0) => b.selects,
            Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max => a.selects && b.selects,
            _ => false,
        };
        Ok(Value { id: self.graph.apply(op, &values.map(|value| value.id)), selects })
    }
}
