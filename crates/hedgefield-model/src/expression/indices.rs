//! The parts of an expression that are about groups: subscripts, labels and sums.

use std::ops::Range;

use super::parser::Parser;
use super::tokens::{is_name, label};
use super::{At, Kind, Op, STEP, Subscript, TermId};
use crate::diagnostic::{Result, suggest};

/// A term notes its indices as the bits of one word.
const MAX_SLOTS: usize = 64;

impl<'p> Parser<'p, '_> {
    fn group_name(&self, group: usize) -> &str {
        self.scope.world.structure.groups.get(group).map_or("step", |group| &group.name)
    }

    /// Whether a token is a label or an index, which has no value as a number.
    pub fn is_index(&self, token: &str) -> bool {
        let is_bound = || self.scope.binders.iter().any(|(name, _)| *name == token);
        label(token).is_some()
            || !self.scope.defines(token) && (self.scope.world.group(token).is_some() || is_bound())
    }

    fn slot(&mut self, name: &str, group: usize) -> Result<usize> {
        let slots = &mut self.scope.terms.slots;
        if let Some(slot) = slots.iter().position(|own| own.0 == name && own.1 == group) {
            return Ok(slot);
        } else if slots.len() == MAX_SLOTS {
            let problem = format!("the model has more than {MAX_SLOTS} different indices");
            return self.refuse(self.end..self.end, problem, "use the same names in different sums");
        }
        slots.push((name.into(), group));
        Ok(slots.len() - 1)
    }

    /// Takes an index or a label. `wanted` is the group that it should be of, where that is known.
    fn subscript(&mut self, wanted: Option<usize>) -> Result<Subscript> {
        let (span, token) = (self.token.clone(), self.peek());
        if token.is_empty() || token == "]" {
            return self.unexpected("an index");
        }
        self.take();
        if let Some(label) = label(token) {
            return self.labelled(label, wanted, span);
        }
        let (scope, slots) = (&*self.scope, &self.scope.terms.slots);
        let bound = scope.bound.iter().rev().copied().find(|&slot| slots[slot].0 == token);
        if let Some(slot) = bound.or(scope.world.group(token)) {
            return Ok(Subscript { group: slots[slot].1, at: At::Slot(slot) });
        } else if token == "step" {
            return Ok(Subscript { group: STEP, at: At::Label(0) });
        }
        // A definition may use the index of a sum that it will stand in.
        let groups = Vec::from_iter(scope.binders.iter().filter(|own| own.0 == token).map(|own| own.1));
        let group = match groups[..] {
            [group] => group,
            [_, _, ..] if let Some(group) = wanted.filter(|group| groups.contains(group)) => group,
            [_, _, ..] => {
                let problem = format!("`{token}` runs over different groups in different places");
                return self.refuse(span, problem, "give each group's index a name of its own");
            }
            [] => {
                let all = &scope.world.structure.groups;
                let names =
                    all.iter().map(|own| &own.name).chain(scope.bound.iter().map(|&slot| &slots[slot].0));
                let hint = match all.iter().any(|group| group.labels.iter().any(|own| own == token)) {
                    true => format!("put a label in quotes: `'{token}'`"),
                    false if wanted == Some(STEP) => "write `step`".into(),
                    false if is_name(token) => suggest(token, names),
                    false => "write a group's name, a sum's index, or a label in quotes".into(),
                };
                return self.refuse(span, format!("`{token}` is not an index"), hint);
            }
        };
        Ok(Subscript { group, at: At::Slot(self.slot(token, group)?) })
    }

    fn labelled(&self, label: &str, wanted: Option<usize>, span: Range<usize>) -> Result<Subscript> {
        let groups = &self.scope.world.structure.groups;
        let place = |group: usize| {
            let at = At::Label(groups.get(group)?.labels.iter().position(|own| own == label)?);
            Some(Subscript { group, at })
        };
        match Vec::from_iter((0..groups.len()).filter_map(place))[..] {
            [only] => Ok(only),
            [_, ..] if let Some(found) = wanted.and_then(place) => Ok(found),
            [first, second, ..] => {
                let [first, second] = [first, second].map(|own| self.group_name(own.group));
                let problem = format!("`{label}` is a label of both `{first}` and `{second}`");
                self.refuse(span, problem, "give the two groups different labels")
            }
            [] if groups.is_empty() => {
                self.refuse(span, "the model has no groups", "write a name without quotes")
            }
            [] => {
                let near = wanted.and_then(|group| groups.get(group..=group)).unwrap_or(groups);
                let hint = suggest(label, near.iter().flat_map(|group| &group.labels));
                self.refuse(span, format!("`{label}` is not a label of any group"), hint)
            }
        }
    }

    /// What `name` means, with the subscripts that follow it.
    pub fn subscripted(&mut self, kind: Kind, name: &str, start: usize) -> Result<Kind> {
        let world = self.scope.world;
        Ok(match kind {
            Kind::StateShare(state, _) => Kind::StateShare(state, self.some_groups()?),
            Kind::ActionShare(action, _) => Kind::ActionShare(action, self.some_groups()?),
            Kind::JointShare(state, action, _) => Kind::JointShare(state, action, self.some_groups()?),
            Kind::Array(array, _) => Kind::Array(array, self.each_of(&world.arrays[array].by, name, start)?),
            Kind::Lever(lever, _) => {
                Kind::Lever(lever, self.each_of(&world.structure.levers[lever].by, name, start)?)
            }
            Kind::Reading(place, _, lag) => {
                Kind::Reading(place, self.each_of(&world.observations[place].by, name, start)?, lag)
            }
            other => other,
        })
    }

    /// The list in square brackets, if one follows. `wanted` has the groups to expect, in order.
    fn subscripts(&mut self, wanted: &[usize]) -> Result<Vec<(Subscript, Range<usize>)>> {
        let mut all = Vec::new();
        while self.peek() == if all.is_empty() { "[" } else { "," } {
            self.take();
            let span = self.token.clone();
            all.push((self.subscript(wanted.get(all.len()).copied())?, span));
        }
        if !all.is_empty() && matches!(self.peek(), "+" | "-") {
            let hint = "list the values already shifted, or use a matrix to link the parts of a group";
            return self.refuse(self.token.clone(), "an index cannot be shifted", hint);
        }
        if all.is_empty() { Ok(all) } else { self.expect("]").map(|()| all) }
    }

    /// A share's subscripts: any of the groups, in any order.
    fn some_groups(&mut self) -> Result<Vec<Subscript>> {
        let groups = self.scope.world.structure.groups.len();
        let all = if groups == 0 { Vec::new() } else { self.subscripts(&Vec::from_iter(0..groups))? };
        for (place, (own, span)) in all.iter().enumerate() {
            if own.group == STEP {
                return self.refuse(
                    span.clone(),
                    "a share is not by step",
                    "remove this: a share is today's",
                );
            } else if all[..place].iter().any(|(earlier, _)| earlier.group == own.group) {
                let problem = format!("this is a second index of `{}`", self.group_name(own.group));
                return self.refuse(span.clone(), problem, "give each group at most once");
            }
        }
        Ok(all.into_iter().map(|(own, _)| own).collect())
    }

    /// The subscripts of an array or a lever: one for each of `by`, in order.
    fn each_of(&mut self, by: &[usize], name: &str, start: usize) -> Result<Vec<Subscript>> {
        if by == [STEP] && self.peek() != "[" {
            return Ok(vec![Subscript { group: STEP, at: At::Label(0) }]);
        }
        let all = self.subscripts(by)?;
        // An index that is given twice would pick the diagonal.
        let repeats = |place: usize| by[..place].contains(&by[place]);
        let index = |place: usize| if repeats(place) { "b" } else { self.group_name(by[place]) };
        let groups = Vec::from_iter((0..by.len()).map(index)).join(", ");
        let also = (0..by.len()).find(|&place| repeats(place));
        let also = also.map_or(String::new(), |place| {
            format!(", inside `sum(b in {}, ...)`", self.group_name(by[place]))
        });
        let hint = if by.is_empty() {
            format!("write `{name}` alone")
        } else {
            format!("write it as `{name}[{groups}]`{also}")
        };
        if all.len() != by.len() {
            let problem =
                format!("`{name}` takes {} in square brackets, not {}", indices(by.len()), all.len());
            return self.refuse(start..self.end, problem, hint);
        }
        if let Some(((own, span), &group)) = all.iter().zip(by).find(|((own, _), group)| own.group != **group)
        {
            let [found, wanted] = [own.group, group].map(|group| self.group_name(group));
            return self.refuse(
                span.clone(),
                format!("this is an index of `{found}`, where `{name}` has `{wanted}`"),
                hint,
            );
        }
        Ok(all.into_iter().map(|(own, _)| own).collect())
    }

    /// `age >= '65+'` or `b != region`: two places in one group, compared by the order of its labels.
    pub fn index_comparison(&mut self) -> Result<TermId> {
        let (start, token) = (self.token.start, self.peek());
        let left = self.subscript(None)?;
        let (group, end) = (self.group_name(left.group).to_owned(), self.end);
        let first = &self.scope.world.structure.groups[left.group].labels[0];
        let hint =
            format!("use it in square brackets, or compare it with a label, as in `{group} == '{first}'`");
        let symbol = if self.compares() { self.take() } else { "" };
        if symbol.is_empty() || !self.is_index(self.peek()) {
            return self.refuse(
                start..end,
                format!("`{token}` names a part of `{group}`, and is not a number"),
                hint,
            );
        }
        let (span, right) = (self.token.clone(), self.subscript(Some(left.group))?);
        if right.group != left.group {
            return self.refuse(
                span,
                format!("this is of `{}`, not `{group}`", self.group_name(right.group)),
                hint,
            );
        }
        let [left, right] = [left, right].map(|own| self.push(start, Kind::Place(own)));
        Ok(self.binary(start, symbol, left, right))
    }

    /// The argument of `is('old')`.
    pub fn in_group(&mut self) -> Result<Kind> {
        let (start, label) = (self.token.start, self.subscript(None)?);
        let own = Subscript { at: At::Slot(label.group), ..label };
        Ok(Kind::Apply(Op::Equal, [own, label].map(|side| self.push(start, Kind::Place(side))).to_vec()))
    }

    /// Takes `b in age`, and binds that index.
    fn binder(&mut self) -> Result<usize> {
        let (span, name) = (self.token.clone(), self.take());
        if !is_name(name) || self.peek() != "in" {
            return self.refuse(span, "expected an index and its group", "write them as `b in age`");
        }
        self.take();
        let (place, word, world) = (self.token.clone(), self.take(), self.scope.world);
        let Some(group) = world.group(word) else {
            let hint = match &world.structure.groups[..] {
                [] => "list it under [groups]".into(),
                groups => suggest(word, groups.iter().map(|group| &group.name)),
            };
            return self.refuse(place, format!("`{word}` is not a group"), hint);
        };
        let is_bound = self.scope.bound.iter().any(|&slot| self.scope.terms.slots[slot].0 == name);
        if is_bound || name == "step" || world.group(name).is_some() {
            return self.refuse(
                span,
                format!("`{name}` is already an index here"),
                "use another name, such as a letter",
            );
        }
        let slot = self.slot(name, group)?;
        self.scope.bound.push(slot);
        Ok(slot)
    }

    /// A `for`: one binder or more, with commas between.
    pub fn binders(&mut self) -> Result<()> {
        self.binder()?;
        while self.peek() == "," {
            self.take();
            self.binder()?;
        }
        Ok(())
    }

    /// The arguments of `sum`.
    pub fn sum(&mut self) -> Result<Kind> {
        let slot = self.binder()?;
        self.expect(",")?;
        let term = self.expression()?;
        self.scope.bound.pop();
        Ok(Kind::Sum(slot, term))
    }

    /// The argument of `previous`.
    pub fn previous(&mut self) -> Result<Kind> {
        let (span, name, levers) = (self.token.clone(), self.take(), &self.scope.world.structure.levers);
        if let Some(place) = self.scope.observation(name) {
            return self.subscripted(Kind::Reading(place, Vec::new(), 1), name, span.start);
        }
        let Some(lever) = levers.iter().position(|lever| lever.name == name) else {
            let hint = match &levers[..] {
                [] => "only a lever has a previous value".into(),
                _ => suggest(name, levers.iter().map(|lever| &lever.name)),
            };
            return self.refuse(span, format!("`{name}` is not a lever"), hint);
        };
        if levers[lever].start.is_none() {
            let problem = format!("`{name}` has no value before the first step");
            return self.refuse(span, problem, format!("give `levers.{name}` a `start`"));
        }
        Ok(Kind::Previous(lever, self.each_of(&levers[lever].by, name, span.start)?))
    }
}

fn indices(count: usize) -> String {
    if count == 1 { "1 index".into() } else { format!("{count} indices") }
}
