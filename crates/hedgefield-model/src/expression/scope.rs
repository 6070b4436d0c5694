//! The names of a model: each means one thing, each parameter is used, and no definition needs itself.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use hedgefield::population::{Shock, Space};

use super::parser::parse;
use super::{Kind, TermId, Terms, Variable, is_name};
use crate::diagnostic::{Problem, Result, did_you_mean, suggest};
use crate::shapes::{Entries, Formula};
use crate::spec::{Spec, dotted_keys, is_top_level_key, misplaced};
use crate::world::World;

const RESERVED: [&str; 7] = ["state", "action", "noise", "shock", "and", "or", "not"];

pub(crate) struct Scope<'a> {
    pub terms: Terms,
    pub(super) world: &'a World,
    spec: &'a Spec,
    names: BTreeMap<&'a str, Kind>,
    used: HashSet<&'a str>,
}

impl<'a> Scope<'a> {
    /// Declares every name, and reads the definitions.
    pub fn new(spec: &'a Spec, world: &'a World) -> Result<Self> {
        let mut scope =
            Self { terms: Terms::default(), world, spec, names: BTreeMap::new(), used: HashSet::new() };
        scope.declare_space("states", &world.states, Kind::StateShare)?;
        scope.declare_space("actions", &world.actions, Kind::ActionShare)?;
        for (name, value) in &spec.parameters.0 {
            let key = format!("parameters.{name}");
            if value.is_nan() {
                return Err(Problem::new(key, "NaN is not allowed here", "use a number"));
            }
            scope.declare(&key, name, Kind::Number(*value))?;
        }
        for (index, (name, _)) in spec.definitions.0.iter().enumerate() {
            scope.declare(&format!("definitions.{name}"), name, Kind::Definition(index))?;
        }
        let mut ranges = Vec::new();
        for (name, formula) in &spec.definitions.0 {
            let first = scope.terms.count();
            let term = scope.parse(&format!("definitions.{name}"), formula)?;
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
        let is_label = matches!(kind, Kind::StateShare(_) | Kind::ActionShare(_)) && !name.trim().is_empty();
        let other = match self.names.insert(name, kind) {
            Some(Kind::StateShare(_)) => "a state",
            Some(Kind::ActionShare(_)) => "an action",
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
                    let name = |&index: &usize| self.spec.definitions.0[index].0.as_str();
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
        self.terms.check_width(term, width)?;
        Ok(term)
    }

    fn parse(&mut self, key: &str, formula: &Formula) -> Result<TermId> {
        let kind = match formula {
            Formula::Text(text) => {
                self.terms.begin(key, text);
                return parse(self, text);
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
        match (name, self.names.get_key_value(name)) {
            ("state", _) => placed(Variable::State, states),
            ("action", _) => placed(Variable::Action, actions),
            ("shock", _) => drawn(Variable::Shock, shock),
            ("noise", _) => drawn(Variable::Noise, noise),
            (_, Some((name, kind))) => {
                self.used.insert(name);
                Ok(kind.clone())
            }
            (_, None) => {
                let known = self.names.keys().chain(&RESERVED[..4]);
                Err((format!("unknown name `{name}`"), suggest(name, known)))
            }
        }
    }

    /// The terms, once every expression is read.
    pub fn finish(self) -> Result<Terms> {
        self.refuse_unused("parameter", &self.spec.parameters, |_, _| true)?;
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
        let (used, unused): (Vec<_>, Vec<_>) = names.partition(|name| self.used.contains(name));
        let mut keyed = unused.into_iter().map(|name| (name, format!("{what}s.{name}")));
        let Some((name, key)) = keyed.find(|(name, key)| matters(name, key)) else { return Ok(()) };
        let hint = misplaced(&dotted_keys(name))
            .or_else(|| did_you_mean(name, &used))
            .unwrap_or("use it in an expression, or remove it".into());
        Err(Problem::new(key, format!("nothing uses the {what} `{name}`"), hint).on_key())
    }
}
