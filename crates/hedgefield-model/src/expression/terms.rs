//! The parsed expressions of one model, in one list. A term's operands are its indices.

use std::ops::{BitOr, Index, Range};

use super::{Op, is_name};
use crate::diagnostic::{Part, Problem, Result};

/// The longest chain of terms, each an operand of the last, counted through definitions.
const MAX_DEPTH: usize = 1500;

pub(crate) type TermId = usize;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Number(f64),
    /// The share of the population in a state and some groups. Groups left out are summed.
    StateShare(usize, Vec<Subscript>),
    /// Likewise the share that takes an action.
    ActionShare(usize, Vec<Subscript>),
    /// Likewise the share in a state that takes an action.
    JointShare(usize, usize, Vec<Subscript>),
    /// An entry of one of the world's arrays.
    Array(usize, Vec<Subscript>),
    Lever(usize, Vec<Subscript>),
    Previous(usize, Vec<Subscript>),
    Stock(usize),
    /// By its place among the names of all unknowns.
    Unknown(usize),
    /// The reading of an observation that came in so many steps before the latest.
    Reading(usize, Vec<Subscript>, usize),
    Step,
    Time,
    /// The place of an index or a label in its group, for comparing it with another.
    Place(Subscript),
    /// The sum of a term over the values of the index in this slot.
    Sum(usize, TermId),
    IsState(usize),
    IsAction(usize),
    /// A variable, with its number of coordinates.
    Variable(Variable, usize),
    /// The definition with this index.
    Definition(usize),
    Mean(TermId),
    /// Applied to each coordinate; a plain number serves for all of them.
    Apply(Op, Vec<TermId>),
    Vector(Vec<TermId>),
    Coordinate(TermId, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    State,
    Action,
    Noise,
    Shock,
}

/// One index in square brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subscript {
    /// The place of its group, or [`STEP`].
    pub group: usize,
    pub at: At,
}

/// Stands for a group where an array is by step.
pub(crate) const STEP: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum At {
    /// The value of the index in this one of [`Terms::slots`].
    Slot(usize),
    /// The label at this place.
    Label(usize),
}

impl Kind {
    pub fn subscripts(&self) -> &[Subscript] {
        match self {
            Self::StateShare(_, all) | Self::ActionShare(_, all) | Self::JointShare(_, _, all) => all,
            Self::Array(_, all) | Self::Lever(_, all) | Self::Previous(_, all) | Self::Reading(_, all, _) => {
                all
            }
            Self::Place(only) => std::slice::from_ref(only),
            _ => &[],
        }
    }
}

/// A set of the things that a term depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Uses(u16);

impl Uses {
    pub const STATE: Self = Self(1);
    pub const ACTION: Self = Self(2);
    pub const NOISE: Self = Self(4);
    /// Whatever differs between two agents of one group.
    pub const INDIVIDUAL: Self = Self(7);
    /// The agent's own group.
    pub const GROUP: Self = Self(8);
    /// Whatever differs from one agent to the next.
    pub const AGENT: Self = Self(15);
    pub const SHOCK: Self = Self(16);
    pub const ACTION_SHARE: Self = Self(32);
    /// Whatever the step's decision changes.
    pub const DECISION: Self = Self(64);
    /// Shares, stocks and previous levers.
    pub const SITUATION: Self = Self(128);
    /// The step and the time.
    pub const CALENDAR: Self = Self(256);
    /// An array by step.
    pub const SCHEDULE: Self = Self(512);
    /// Whatever is not known until the model runs.
    pub const RUN: Self = Self(1008);
    /// A parameter that each path draws.
    pub const UNKNOWN: Self = Self(1024);

    pub fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone)]
pub(crate) struct Term {
    pub kind: Kind,
    pub uses: Uses,
    /// A bit for the slot of each index that it depends on.
    pub indices: u64,
    /// The number of coordinates: 1 for a plain number.
    pub width: usize,
    depth: usize,
    entry: usize,
    span: Range<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Terms {
    terms: Vec<Term>,
    /// The key and the text of each expression.
    entries: Vec<(String, String)>,
    /// The term of each definition.
    pub definitions: Vec<TermId>,
    /// The name and the group of each index. The first ones are the agent's own groups, in their order.
    pub slots: Vec<(String, usize)>,
    /// A bit for each of those first slots.
    pub own: u64,
}

impl Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, term: TermId) -> &Term {
        &self.terms[term]
    }
}

impl Terms {
    pub(super) fn count(&self) -> usize {
        self.terms.len()
    }

    /// Starts the expression that the next terms belong to.
    pub(super) fn begin(&mut self, key: &str, text: &str) {
        self.entries.push((key.into(), text.into()));
    }

    /// Adds a term, which is of no use until [`Terms::analyse`] has seen it.
    pub(super) fn push(&mut self, kind: Kind, span: Range<usize>) -> TermId {
        let entry = self.entries.len() - 1;
        self.terms.push(Term { kind, uses: Uses::default(), indices: 0, width: 1, depth: 0, entry, span });
        self.terms.len() - 1
    }

    pub fn operands(&self, term: TermId) -> &[TermId] {
        match &self[term].kind {
            Kind::Definition(index) => std::slice::from_ref(&self.definitions[*index]),
            Kind::Mean(operand) | Kind::Coordinate(operand, _) | Kind::Sum(_, operand) => {
                std::slice::from_ref(operand)
            }
            Kind::Apply(_, operands) | Kind::Vector(operands) => operands,
            _ => &[],
        }
    }

    /// Works out what a term uses and how wide it is, once that is known of its operands.
    pub(super) fn analyse(&mut self, term: TermId) -> Result<()> {
        let operands = self.operands(term);
        let depth = 1 + operands.iter().map(|&operand| self[operand].depth).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            let problem = format!("this is more than {MAX_DEPTH} operations deep");
            return Err(self.problem(term, problem, "group long sums with brackets, or use `mean`"));
        }
        let uses = operands.iter().fold(Uses::default(), |uses, &operand| uses | self[operand].uses);
        let width = operands.iter().map(|&operand| self[operand].width).max().unwrap_or(1);
        let all = |operands: &[TermId], width: usize| {
            let mut vectors = operands.iter().filter(|&&operand| self[operand].width > 1);
            vectors.try_for_each(|&operand| self.check_width(operand, width))
        };
        let named = self[term].kind.subscripts().iter().map(|subscript| match subscript.at {
            At::Slot(slot) => 1 << slot,
            At::Label(_) => 0,
        });
        let indices = named.chain(operands.iter().map(|&operand| self[operand].indices)).fold(0, u64::bitor);
        let indices = match self[term].kind {
            Kind::Mean(_) => indices & !self.own,
            Kind::Sum(slot, _) => indices & !(1 << slot),
            _ => indices,
        };
        let (uses, width) = match self[term].kind {
            Kind::StateShare(..) | Kind::Stock(_) | Kind::Previous(..) | Kind::Reading(..) => {
                (Uses::SITUATION, 1)
            }
            Kind::Unknown(_) => (Uses::UNKNOWN, 1),
            Kind::ActionShare(..) => (Uses::ACTION_SHARE | Uses::DECISION | Uses::SITUATION, 1),
            Kind::JointShare(..) => (Uses::DECISION | Uses::SITUATION, 1),
            Kind::Lever(..) => (Uses::DECISION, 1),
            Kind::Step | Kind::Time => (Uses::CALENDAR, 1),
            Kind::Array(_, ref all) if all.iter().any(|own| own.group == STEP) => {
                (Uses::CALENDAR | Uses::SCHEDULE, 1)
            }
            Kind::IsState(_) => (Uses::STATE, 1),
            Kind::IsAction(_) => (Uses::ACTION | Uses::DECISION, 1),
            Kind::Variable(Variable::State, width) => (Uses::STATE, width),
            Kind::Variable(Variable::Action, width) => (Uses::ACTION | Uses::DECISION, width),
            Kind::Variable(Variable::Noise, width) => (Uses::NOISE, width),
            Kind::Variable(Variable::Shock, width) => (Uses::SHOCK, width),
            Kind::Mean(_) => (Uses(uses.0 & !Uses::AGENT.0) | Uses::SITUATION, width),
            Kind::Vector(_) => all(operands, 1).map(|()| (uses, operands.len()))?,
            Kind::Coordinate(_, index) if index >= width => {
                let problem = format!("there is no coordinate {index}");
                return Err(self.problem(term, problem, format!("count from 0 to {}", width - 1)));
            }
            Kind::Coordinate(..) => (uses, 1),
            Kind::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual, _) => {
                all(operands, 1).map_err(|problem| self.share_as_position(term).unwrap_or(problem))?;
                (uses, 1)
            }
            Kind::Apply(Op::If, _) => {
                all(&operands[..1], 1).and(all(operands, width)).map(|()| (uses, width))?
            }
            _ => all(operands, width).map(|()| (uses, width))?,
        };
        let uses = if indices & self.own == 0 { uses } else { uses | Uses::GROUP };
        let term = &mut self.terms[term];
        (term.uses, term.indices, term.width, term.depth) = (uses, indices, width, depth);
        Ok(())
    }

    pub(super) fn check_width(&self, term: TermId, wanted: usize) -> Result<()> {
        if self[term].width == wanted {
            return Ok(());
        }
        let describe = |width| if width == 1 { "a number".into() } else { format!("a vector of {width}") };
        let problem = format!("this is {}, where {} is needed", describe(self[term].width), describe(wanted));
        if wanted > 1 {
            return Err(self.problem(term, problem, "write a vector as `[x, y]`"));
        }
        // Blame the vector itself, not the arithmetic around it.
        let inner = |&term: &TermId| match self[term].kind {
            Kind::Apply(..) | Kind::Mean(_) => {
                self.operands(term).iter().copied().find(|&operand| self[operand].width > 1)
            }
            _ => None,
        };
        let vector = std::iter::successors(Some(term), inner).last().unwrap_or(term);
        let name = Some(self.text(vector)).filter(|text| is_name(text)).unwrap_or("shock");
        Err(self.problem(vector, problem, format!("pick a coordinate, as in `{name}[0]`")))
    }

    /// The slip in `state == S`, if `term` is such a comparison.
    pub fn share_as_position(&self, term: TermId) -> Option<Problem> {
        let Kind::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual, sides) = &self[term].kind else {
            return None;
        };
        let inner = |&term: &TermId| {
            matches!(self[term].kind, Kind::Definition(_) | Kind::Coordinate(..))
                .then(|| self.operands(term)[0])
        };
        let mut sides = sides.iter().filter_map(|&side| std::iter::successors(Some(side), inner).last());
        let share = sides
            .clone()
            .find(|&side| matches!(self[side].kind, Kind::StateShare(..) | Kind::ActionShare(..)))?;
        let position = sides
            .find(|&side| matches!(self[side].kind, Kind::Variable(Variable::State | Variable::Action, _)))?;
        let (name, position) = (self.text(share), self.text(position));
        let problem = format!("`{position}` is a position, but `{name}` is a share of the population");
        Some(self.problem(term, problem, format!("write `is({name})` to pick out those agents")))
    }

    /// Sets to 0 the plain numbers that a sum adds or subtracts, and returns their total.
    pub fn take_constant(&mut self, term: TermId) -> f64 {
        match self[term].kind.clone() {
            Kind::Number(number) => {
                self.terms[term].kind = Kind::Number(0.0);
                number
            }
            Kind::Apply(op @ (Op::Add | Op::Sub | Op::Neg), operands) => {
                let first = self.take_constant(operands[0]);
                op.apply(first, operands.get(1).map_or(0.0, |&second| self.take_constant(second)), 0.0)
            }
            _ => 0.0,
        }
    }

    /// Every term that `roots` need, in the order read.
    pub fn reached(&self, mut roots: Vec<TermId>) -> Vec<TermId> {
        let mut seen = vec![false; self.count()];
        while let Some(term) = roots.pop() {
            if !std::mem::replace(&mut seen[term], true) {
                roots.extend(self.operands(term));
            }
        }
        (0..self.count()).filter(|&term| seen[term]).collect()
    }

    /// The first name in `term`, or in its definitions, that brings in any of `uses`.
    pub fn first_use(&self, term: TermId, uses: Uses) -> Option<TermId> {
        self.first_where(term, |term| term.uses.any(uses))
    }

    /// The innermost part of `term` that is reached through operands that all pass a test.
    pub fn first_where(&self, term: TermId, test: impl Fn(&Term) -> bool) -> Option<TermId> {
        let passes = |term: &TermId| test(&self[*term]);
        let inner = |&term: &TermId| self.operands(term).iter().copied().find(passes);
        std::iter::successors(Some(term).filter(passes), inner).last()
    }

    /// Refuses a term that depends on any of `uses`. `why` follows the text of the part at fault.
    pub fn refuse(&self, term: TermId, uses: Uses, why: &str, hint: &str) -> Result<()> {
        let Some(culprit) = self.first_use(term, uses) else { return Ok(()) };
        Err(self.problem(culprit, format!("`{}` {why}", self.text(culprit)), hint))
    }

    /// The key of the expression that holds `term`.
    pub fn key(&self, term: TermId) -> &str {
        &self.entries[self[term].entry].0
    }

    pub fn text(&self, term: TermId) -> &str {
        &self.entries[self[term].entry].1[self[term].span.clone()]
    }

    pub fn problem(&self, term: TermId, problem: impl Into<String>, hint: impl Into<String>) -> Problem {
        self.located(self[term].entry, self[term].span.clone(), problem.into(), hint.into())
    }

    /// A problem at `span` of the expression being read.
    pub(super) fn problem_at(&self, span: Range<usize>, problem: String, hint: String) -> Problem {
        self.located(self.entries.len() - 1, span, problem, hint)
    }

    fn located(&self, entry: usize, span: Range<usize>, problem: String, hint: String) -> Problem {
        let (key, text) = &self.entries[entry];
        let part = if text.is_empty() { Part::Value } else { Part::Within(text.as_str().into(), span) };
        Problem { key: key.clone(), problem, hint: hint.into(), part }
    }
}
