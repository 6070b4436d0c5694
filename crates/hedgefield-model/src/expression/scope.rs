//! The names of a model: each means one thing, each parameter is used, and no definition needs itself.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use hedgefield::population::{Shock, Space};

use super::parser::Parser;
use super::tokens::tokens;
use super::{Kind, Subscript, TermId, Terms, Variable, is_name};
use crate::diagnostic::{Problem, Result, did_you_mean, suggest};
use crate::shapes::{Either, Entries, Formula};
use crate::spec::{Spec, dotted_keys, is_top_level_key, misplaced};
use crate::world::World;

const RESERVED: [&str; 7] = ["state", "action", "noise", "shock", "and", "or", "not"];

/// The names that a model's own take the place of.
const BUILT_IN: [&str; 4] = ["step", "time", "duration", "pi"];

pub(crate) struct Scope<'a> {
    pub terms: Terms,
    pub(super) world: &'a World,
    spec: &'a Spec,
    names: BTreeMap<&'a str, Kind>,
    used: HashSet<&'a str>,
    /// The key and the name of each definition, and then of each outcome.
    defined: Vec<(String, &'a str)>,
    /// The slots of the indices that a `sum` or a `for` binds where the parser now is, the innermost last.
    pub(super) bound: Vec<usize>,
    /// Every index that the model binds anywhere, with its group. A definition may use one.
    pub(super) binders: Vec<(&'a str, usize)>,
    /// Whether the observations have their names, which then hide any others. That is so in rules alone.
    pub sees_readings: bool,
}

impl<'a> Scope<'a> {
    /// Declares every name, and reads the definitions.
    pub fn new(spec: &'a Spec, world: &'a World) -> Result<Self> {
        let (names, used, defined, bound) = Default::default();
        let binders = binders(spec, world);
        let mut scope = Self {
            terms: Terms::default(),
            world,
            spec,
            names,
            used,
            defined,
            bound,
            binders,
            sees_readings: false,
        };
        scope.declare_space("states", &world.states, |state| Kind::StateShare(state, Vec::new()))?;
        if spec.actions.is_some() {
            scope.declare_space("actions", &world.actions, |action| Kind::ActionShare(action, Vec::new()))?;
        }
        let structure = &world.structure;
        for (group, name) in structure.groups.iter().map(|group| &group.name).enumerate() {
            let own = Subscript { group, at: super::At::Slot(group) };
            scope.declare(&format!("groups.{name}"), name, Kind::Place(own))?;
            scope.terms.slots.push((name.clone(), group));
            scope.terms.own |= 1 << group;
        }
        let mut arrays = 0..;
        for (name, value) in &spec.parameters.0 {
            let key = format!("parameters.{name}");
            let kind = match value {
                Either::Plain(value) if value.is_nan() => {
                    return Err(Problem::new(key, "NaN is not allowed here", "use a number"));
                }
                Either::Plain(value) => Kind::Number(*value),
                Either::Table(_) => Kind::Array(arrays.next().unwrap_or_default(), Vec::new()),
            };
            scope.declare(&key, name, kind)?;
        }
        for (place, name) in structure.unknowns.names().enumerate() {
            scope.declare(&format!("unknown.{name}"), name, Kind::Unknown(place))?;
        }
        for (place, lever) in structure.levers.iter().enumerate() {
            scope.declare(&format!("levers.{}", lever.name), &lever.name, Kind::Lever(place, Vec::new()))?;
        }
        for (place, stock) in structure.stocks.iter().enumerate() {
            scope.declare(&format!("stocks.{}", stock.name), &stock.name, Kind::Stock(place))?;
        }
        let definitions =
            spec.definitions.0.iter().map(|(name, formula)| ("definitions", name, ("", formula)));
        let all = definitions
            .chain(spec.outcomes.0.iter().filter_map(|(name, own)| Some(("outcomes", name, own.formula()?))));
        for (index, (section, name, (end, _))) in all.clone().enumerate() {
            scope.declare(&format!("{section}.{name}"), name, Kind::Definition(index))?;
            scope.defined.push((format!("{section}.{name}{end}"), name));
        }
        let mut ranges = Vec::new();
        for (index, (.., (_, formula))) in all.enumerate() {
            let first = scope.terms.count();
            let term = scope.parse(&scope.defined[index].0.clone(), formula)?;
            scope.terms.definitions.push(term);
            ranges.push(first..scope.terms.count());
        }
        scope.analyse_definitions(ranges)?;
        Ok(scope)
    }

    fn declare_space(&mut self, key: &str, space: &'a Space, kind: fn(usize) -> Kind) -> Result<()> {
        space.names.iter().enumerate().try_for_each(|(index, name)| {
            let entry = if space.positions.is_some() { name.clone() } else { index.to_string() };
            self.declare(&format!("{key}.{entry}"), name, kind(index))
        })
    }

    fn declare(&mut self, key: &str, name: &'a str, kind: Kind) -> Result<()> {
        // A state or action may have any label, as long as no expression needs it.
        let is_label =
            matches!(kind, Kind::StateShare(..) | Kind::ActionShare(..)) && !name.trim().is_empty();
        let other = match self.names.insert(name, kind) {
            Some(Kind::StateShare(..)) => "a state",
            Some(Kind::ActionShare(..)) => "an action",
            Some(Kind::Place(_)) => "a group",
            Some(Kind::Lever(..)) => "a lever",
            Some(Kind::Stock(_)) => "a stock",
            Some(Kind::Unknown(_)) => "an unknown",
            Some(Kind::Definition(_)) => "a definition",
            Some(_) => "a parameter",
            None if RESERVED.contains(&name) => "a built-in name",
            None if is_label || is_name(name) => return Ok(()),
            None => {
                let hint = "use letters, digits and `_`, starting with a letter";
                return Err(Problem::new(key, format!("`{name}` is not a name"), hint).on_key());
            }
        };
        Err(Problem::new(key, format!("`{name}` is already {other}"), "give each thing its own name")
            .on_key())
    }

    /// Analyses each definition's terms, after those of the definitions that it names.
    fn analyse_definitions(&mut self, mut left: Vec<Range<TermId>>) -> Result<()> {
        let mut waiting = vec![false; left.len()];
        let mut stack: Vec<usize> = (0..left.len()).rev().collect();
        while let Some(&current) = stack.last() {
            waiting[current] = true;
            let Some(term) = left[current].clone().next() else {
                stack.pop();
                continue;
            };
            match self.terms[term].kind {
                Kind::Definition(other) if !left[other].is_empty() && waiting[other] => {
                    let name = |&index: &usize| self.defined[index].1;
                    let first = stack.iter().rposition(|&index| index == other).unwrap_or(0);
                    let circle: Vec<_> = stack[first..].iter().chain([&other]).map(name).collect();
                    let problem = format!("`{}` is defined by itself: {}", circle[0], circle.join(" -> "));
                    return Err(self.terms.problem(term, problem, "write one of these without the others"));
                }
                Kind::Definition(other) if !left[other].is_empty() => stack.push(other),
                _ => {
                    self.terms.analyse(term)?;
                    left[current].start += 1;
                }
            }
        }
        Ok(())
    }

    /// Reads the expression at `key`, which must have `width` coordinates.
    pub fn read(&mut self, key: &str, formula: &Formula, width: usize) -> Result<TermId> {
        let first = self.terms.count();
        let term = self.parse(key, formula)?;
        (first..self.terms.count()).try_for_each(|term| self.terms.analyse(term))?;
        self.checked(term, width)
    }

    /// A term that stands alone, once its width and its indices are checked.
    pub fn checked(&self, term: TermId, width: usize) -> Result<TermId> {
        self.terms.check_width(term, width)?;
        let loose = self
            .bound
            .iter()
            .fold(self.terms[term].indices & !self.terms.own, |all, slot| all & !(1 << slot));
        let Some(culprit) = self.terms.first_where(term, |term| term.indices & loose != 0) else {
            return Ok(term);
        };
        let (name, group) = &self.terms.slots[(self.terms[culprit].indices & loose).ilog2() as usize];
        let group = &self.world.structure.groups[*group].name;
        let problem = format!("the index `{name}` has no value in `{}`", self.terms.key(term));
        let hint = match self.terms.key(term).rsplit('.').next() {
            Some("from" | "to") => format!("add `for = \"{name} in {group}\"` to the transition"),
            _ => {
                format!("put it inside `sum({name} in {group}, ...)`, or write `{group}` for the agent's own")
            }
        };
        Err(self.terms.problem(culprit, problem, hint))
    }

    /// Reads some more with the indices of a `for`, if there is one. It gets their slots.
    pub fn for_each<T>(
        &mut self,
        key: &str,
        text: Option<&str>,
        read: impl FnOnce(&mut Self, Vec<usize>) -> Result<T>,
    ) -> Result<T> {
        if let Some(text) = text {
            self.terms.begin(key, text);
            Parser::whole(self, text, Parser::binders)?;
        }
        let found = read(self, self.bound.clone());
        self.bound.clear();
        found
    }

    /// Reads a state or a lever that is named with or without some groups, as `S` or `S['0-4']`.
    pub fn target(&mut self, key: &str, text: &str) -> Result<Option<Kind>> {
        let name =
            if self.names.contains_key(text) { text } else { text.split('[').next().unwrap_or(text).trim() };
        match self.names.get(name) {
            Some(kind @ (Kind::StateShare(..) | Kind::Lever(..))) if name == text => Ok(Some(kind.clone())),
            Some(Kind::StateShare(..) | Kind::Lever(..)) => {
                let term = self.read(key, &Formula::Text(text.into()), 1)?;
                Ok(Some(self.terms[term].kind.clone()))
            }
            _ => Ok(None),
        }
    }

    /// Whether the model gives this name to anything but a group.
    pub(super) fn defines(&self, name: &str) -> bool {
        self.names.get(name).is_some_and(|kind| !matches!(kind, Kind::Place(_)))
    }

    fn parse(&mut self, key: &str, formula: &Formula) -> Result<TermId> {
        let kind = match formula {
            Formula::Text(text) => {
                self.terms.begin(key, text);
                return Parser::whole(self, text, Parser::expression);
            }
            Formula::Number(number) if number.is_nan() => {
                return Err(Problem::new(key, "NaN is not allowed here", "use a number or an expression"));
            }
            Formula::Number(number) => Kind::Number(*number),
            Formula::Vector(items) if items.is_empty() => {
                return Err(Problem::new(
                    key,
                    "the list is empty",
                    "give an expression in quotes, or a number",
                ));
            }
            Formula::Vector(items) => {
                let items =
                    items.iter().enumerate().map(|(index, item)| self.parse(&format!("{key}.{index}"), item));
                Kind::Vector(items.collect::<Result<_>>()?)
            }
        };
        self.terms.begin(key, "");
        Ok(self.terms.push(kind, 0..0))
    }

    /// The place of the observation that has this name here.
    pub(super) fn observation(&self, name: &str) -> Option<usize> {
        self.world.observations.iter().position(|own| self.sees_readings && own.name == name)
    }

    /// What a bare name means; or else the problem and its hint.
    pub(super) fn resolve(&mut self, name: &str) -> Result<Kind, (String, String)> {
        let World { states, actions, shock, noise, .. } = self.world;
        let placed = |variable, space: &Space| match &space.positions {
            Some(positions) => Ok(Kind::Variable(variable, positions[0].len())),
            None => Err((
                format!("`{name}` is a position, but the {name}s have none"),
                format!("use `is({})`, or write the {name}s as a table of name = position", space.names[0]),
            )),
        };
        let drawn = |variable, random: &Option<Shock>| match random {
            Some(random) => Ok(Kind::Variable(variable, random.values[0].len())),
            None => {
                Err((format!("the model has no {name}"), format!("add [{name}] with `values` and `law`")))
            }
        };
        if let Some(place) = self.observation(name) {
            return Ok(Kind::Reading(place, Vec::new(), 0));
        }
        match (name, self.names.get_key_value(name)) {
            ("state", _) => placed(Variable::State, states),
            ("action", _) => placed(Variable::Action, actions),
            ("shock", _) => drawn(Variable::Shock, shock),
            ("noise", _) => drawn(Variable::Noise, noise),
            (_, Some((name, kind))) => {
                self.used.insert(name);
                Ok(kind.clone())
            }
            ("step" | "time", None) if self.world.horizon.is_none() => {
                Err((format!("`{name}` needs a horizon"), "add `horizon`, the number of steps".into()))
            }
            ("step", None) => Ok(Kind::Step),
            ("time", None) => Ok(Kind::Time),
            ("duration", None) => Ok(Kind::Number(self.world.structure.calendar.duration)),
            ("pi", None) => Ok(Kind::Number(std::f64::consts::PI)),
            (_, None) if self.world.observations.iter().any(|own| own.name == name) => Err((
                format!("`{name}` is an observation, which only a rule can read"),
                "write out its true value here".into(),
            )),
            (_, None) => {
                let known = self.names.keys().chain(&RESERVED[..4]).chain(&BUILT_IN);
                Err((format!("unknown name `{name}`"), suggest(name, known)))
            }
        }
    }

    /// The terms, once every expression is read.
    pub fn finish(self) -> Result<Terms> {
        self.refuse_unused("parameter", &self.spec.parameters, |_, _| true)?;
        self.refuse_unused("unknown", &self.spec.unknown, |_, _| true)?;
        // A file may keep a spare definition, unless it looks like a slip.
        let is_slip = |name: &str, key: &String| is_top_level_key(name) || self.spec.added.contains(key);
        self.refuse_unused("definition", &self.spec.definitions, is_slip)?;
        Ok(self.terms)
    }

    fn refuse_unused<T>(
        &self,
        what: &str,
        section: &Entries<T>,
        matters: impl Fn(&str, &String) -> bool,
    ) -> Result<()> {
        let names = section.0.iter().map(|(name, _)| name.as_str());
        let section = if what == "unknown" { what.into() } else { format!("{what}s") };
        let (used, unused): (Vec<_>, Vec<_>) = names.partition(|name| self.used.contains(name));
        let mut keyed = unused.into_iter().map(|name| (name, format!("{section}.{name}")));
        let Some((name, key)) = keyed.find(|(name, key)| matters(name, key)) else { return Ok(()) };
        let hint = misplaced(&dotted_keys(name))
            .or_else(|| did_you_mean(name, &used))
            .unwrap_or("use it in an expression, or remove it".into());
        Err(Problem::new(key, format!("nothing uses the {what} `{name}`"), hint).on_key())
    }
}

/// Each `index in group` of the model's expressions.
fn binders<'a>(spec: &'a Spec, world: &World) -> Vec<(&'a str, usize)> {
    let mut found = Vec::new();
    for text in spec.texts() {
        for words in Vec::from_iter(tokens(text)).windows(3).filter(|words| words[1] == "in") {
            let binder = world.group(words[2]).map(|group| (words[0], group));
            found.extend(binder.filter(|binder| !found.contains(binder)));
        }
    }
    found
}
