//! What a model's expressions can refer to, read from the parts of the file that hold none.

use std::collections::HashSet;

use hedgefield::population::{
    Allowed, Criterion, Domain, Group, Law, Lever, Observation, Outcome, Shock, Space, Stock, Structure,
    Unknown, Vocabulary,
};

use crate::diagnostic::{Problem, Result, suggest};
use crate::expression::{STEP, is_name};
use crate::shapes::{By, Either, Names, Nested, Point};
use crate::spec::{self, Common, Spec};

/// The most ways to split a population.
const MAX_GROUPS: usize = 8;

/// The one action of a model that has only levers.
const NO_ACTION: &str = "none";

/// Everything about a model that its expressions can refer to.
#[derive(Clone)]
pub(crate) struct World {
    /// As the file names them. Expressions and `allowed` count these.
    pub states: Space,
    /// Each of those in each *cell*, which is a combination of groups. The core counts these.
    pub split_states: Space,
    pub actions: Space,
    pub allowed: Vec<Allowed>,
    pub shock: Option<Shock>,
    pub noise: Option<Shock>,
    pub horizon: Option<usize>,
    /// All but its limits, final payoff, events, observations and risks, which are compiled.
    pub structure: Structure,
    pub observations: Vec<Observation>,
    /// The parameters that are not single numbers, in the order written.
    pub arrays: Vec<Array>,
}

/// A parameter with a number for each combination of some groups, the last varying fastest.
#[derive(Clone)]
pub struct Array {
    /// Its name.
    pub name: String,
    /// The place of each group. For the step, it is `usize::MAX`.
    pub by: Vec<usize>,
    /// The length along each.
    pub shape: Vec<usize>,
    /// The numbers.
    pub values: Vec<f64>,
}

impl World {
    pub fn read(spec: &Spec, criterion: Criterion) -> Result<Self> {
        let states = space("states", &spec.states)?;
        let actions = match &spec.actions {
            Some(actions) => space("actions", actions)?,
            None if !spec.levers.0.is_empty() => Space::named(&[NO_ACTION]),
            None => {
                let hint =
                    "add `actions = [...]` for what each agent may do, or [levers] for everybody at once";
                return Err(Problem::new("", "`actions` is missing", hint));
            }
        };
        let mut world = Self {
            allowed: allowed(spec, &states, &actions)?,
            shock: spec.shock.as_ref().map(common).transpose()?,
            noise: spec
                .noise
                .as_ref()
                .map(|own| random("noise", &own.values, own.law.clone().into()))
                .transpose()?,
            horizon: criterion.horizon(),
            structure: Structure {
                groups: groups(spec)?,
                population: spec.population,
                ..Structure::default()
            },
            split_states: states.clone(),
            states,
            actions,
            arrays: Vec::new(),
            observations: Vec::new(),
        };
        world.structure.check_size(world.states.count(), world.actions.count())?;
        world.structure.unknowns.list = unknowns(spec)?;
        world.read_structure(spec)?;
        world.observations =
            spec.observe.0.iter().map(|(name, own)| world.observation(name, own)).collect::<Result<_>>()?;
        for (name, parameter) in &spec.parameters.0 {
            if let Either::Table(array) = parameter {
                world.arrays.push(world.array(name, array)?);
            }
        }
        Ok(world)
    }

    fn read_structure(&mut self, spec: &Spec) -> Result<()> {
        let levers =
            spec.levers.0.iter().map(|(name, lever)| self.lever(name, lever)).collect::<Result<_>>()?;
        let structure = &mut self.structure;
        structure.levers = levers;
        structure.calendar.duration = spec.duration.unwrap_or(1.0);
        let stocks =
            spec.stocks.0.iter().map(|(name, stock)| Stock { name: name.clone(), start: stock.start });
        structure.stocks = stocks.collect();
        structure.validate()?;
        structure.calendar = crate::calendar::read(spec)?;
        for (name, outcome) in &spec.outcomes.0 {
            let per_head = !matches!(outcome, Either::Table(spec::Outcome { per_head: Some(false), .. }));
            structure.outcomes.push(Outcome { name: name.clone(), per_head });
        }
        if !structure.groups.is_empty() {
            let all = Vec::from_iter(0..structure.groups.len());
            let names = self.states.names.iter().flat_map(|name| structure.entry_names(name, &all)).collect();
            self.split_states = Space { names, positions: None };
            structure.compartments = self.states.names.clone();
        }
        let mut named = Vec::from_iter(self.states.names.iter().chain(&self.actions.names));
        named.extend(
            structure.groups.iter().map(|own| &own.name).chain(structure.levers.iter().map(|own| &own.name)),
        );
        named.extend(
            structure
                .stocks
                .iter()
                .map(|own| &own.name)
                .chain(structure.outcomes.iter().map(|own| &own.name)),
        );
        named.extend(structure.unknowns.names().chain(spec.observe.0.iter().map(|own| &own.0)));
        named.extend(
            spec.risks.0.iter().map(|own| &own.0).chain(spec.report.events.0.iter().map(|own| &own.0)),
        );
        if let Some((name, _)) = spec.labels.0.iter().find(|(name, _)| !named.contains(&name)) {
            let problem = format!(
                "`{name}` is not a state, an action, a group, a lever, a stock, an outcome, an unknown, an observation, a risk or an event"
            );
            return Err(Problem::new(format!("labels.{name}"), problem, suggest(name, named)).on_key());
        }
        structure.labels = spec.labels.0.clone();
        Ok(())
    }

    /// The actions that an agent in `state` may take.
    pub fn choices(&self, state: usize) -> Vec<usize> {
        self.allowed[state].actions(self.actions.count())
    }

    /// The place of the group with this name.
    pub fn group(&self, name: &str) -> Option<usize> {
        self.structure.groups.iter().position(|group| group.name == name)
    }

    /// The number of labels in a group.
    pub fn size(&self, group: usize) -> usize {
        self.structure.groups[group].labels.len()
    }

    pub fn shocks(&self) -> usize {
        self.shock.as_ref().map_or(1, Shock::count)
    }

    pub fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary { states: &self.split_states, actions: &self.actions, structure: &self.structure }
    }

    /// The places of the groups that `by` names. `other` is one more name that it may hold, which gives [`STEP`].
    fn by(&self, key: &str, by: &By, other: Option<&str>) -> Result<Vec<usize>> {
        let place = |name: &String| {
            self.group(name).or((other == Some(name)).then_some(STEP)).ok_or_else(|| {
                let known =
                    Vec::from_iter(self.structure.groups.iter().map(|group| &*group.name).chain(other));
                let hint = if self.structure.groups.is_empty() {
                    "list it under [groups]".into()
                } else {
                    suggest(name, known)
                };
                Problem::new(format!("{key}.by"), format!("`{name}` is not a group"), hint)
            })
        };
        by.0.iter().map(place).collect()
    }

    fn lever(&self, name: &str, written: &spec::Lever) -> Result<Lever> {
        let key = format!("levers.{name}");
        let domain = match (written.min, written.max, &written.levels) {
            (Some(min), Some(max), None) => Domain::Range { min, max },
            (None, None, Some(levels)) => Domain::Levels(levels.clone()),
            _ => {
                return Err(Problem::new(
                    key,
                    "a lever has a range or levels",
                    "give both `min` and `max`, or only `levels`",
                ));
            }
        };
        Ok(Lever { name: name.into(), by: self.distinct(&key, &written.by)?, domain, start: written.start })
    }

    /// [`Self::by`], where no group may come twice.
    fn distinct(&self, key: &str, by: &By) -> Result<Vec<usize>> {
        let by = self.by(key, by, None)?;
        if (0..by.len()).any(|place| by[..place].contains(&by[place])) {
            return Err(Problem::new(format!("{key}.by"), "a group is listed twice", "list each once"));
        }
        Ok(by)
    }

    fn observation(&self, name: &str, written: &spec::Observation) -> Result<Observation> {
        let key = format!("observe.{name}");
        if !is_name(name) || self.structure.levers.iter().any(|lever| lever.name == name) {
            let hint = "give it a name that no lever has, of letters, digits and `_`";
            return Err(Problem::new(key, format!("`{name}` cannot name an observation"), hint).on_key());
        }
        let observation = Observation {
            name: name.into(),
            by: self.distinct(&key, &written.by)?,
            delay: written.delay.unwrap_or(0) as usize,
            error: written.error.unwrap_or(0.0),
            per_head: written.per_head != Some(false),
        };
        observation.validate()?;
        Ok(observation)
    }

    /// The entry of a situation that holds the first unknown. The memory of the observations follows the last.
    pub fn first_unknown(&self) -> usize {
        self.split_states.count() + self.structure.stocks.len() + self.structure.remembered().count()
    }

    fn array(&self, name: &str, written: &spec::Array) -> Result<Array> {
        let key = format!("parameters.{name}");
        let by = self.by(&key, &written.by, Some("step"))?;
        let steps = by.iter().filter(|&&group| group == STEP).count();
        if by.is_empty() || steps > 1 {
            let hint = "name one or more groups, and the step at most once";
            return Err(Problem::new(format!("{key}.by"), "this gives the array no shape", hint));
        } else if steps == 1 && self.horizon.is_none() {
            let hint = "add `horizon`, the number of steps";
            return Err(Problem::new(format!("{key}.by"), "a list by step needs a horizon", hint));
        }
        let length =
            |&group: &usize| if group == STEP { self.horizon.unwrap_or(1) } else { self.size(group) };
        let mut array =
            Array { name: name.into(), shape: by.iter().map(length).collect(), by, values: Vec::new() };
        self.flatten(&mut array, &written.values, &mut Vec::new())?;
        Ok(array)
    }

    /// Adds the numbers that are written at `path` in an array's lists. Steps past the horizon are left out.
    fn flatten(&self, array: &mut Array, written: &Nested, path: &mut Vec<usize>) -> Result<()> {
        let axis = array.by.get(path.len()).map(|&group| (group, array.shape[path.len()]));
        let (problem, hint) = match (written, axis) {
            (Nested::Number(number), None) if !number.is_nan() => {
                array.values.push(*number);
                return Ok(());
            }
            (Nested::Vector(items), Some((group, length)))
                if items.len() == length || group == STEP && items.len() > length =>
            {
                return items[..length].iter().enumerate().try_for_each(|(place, item)| {
                    path.push(place);
                    self.flatten(array, item, path).map(|()| path.truncate(path.len() - 1))
                });
            }
            (Nested::Number(_), None) => ("NaN is not allowed here".into(), "use a number"),
            (Nested::Vector(_), None) => {
                ("this is a list, where a number is needed".into(), "add a group to `by`")
            }
            (_, Some((group, length))) => {
                let found = match written {
                    Nested::Vector(items) => format!("the list has {} entries", items.len()),
                    Nested::Number(_) => "this is one number".into(),
                };
                match self.structure.groups.get(group) {
                    Some(Group { name, .. }) => (
                        format!("{found}, but `{name}` has {length} labels"),
                        "give one entry for each label, in their order",
                    ),
                    None => (
                        format!("{found}, but the horizon has {length} steps"),
                        "give one entry for each step",
                    ),
                }
            }
        };
        let path: String = path.iter().map(|place| format!(".{place}")).collect();
        Err(Problem::new(format!("parameters.{}.values{path}", array.name), problem, hint))
    }
}

/// The index of `name` in `space`, whose members are each `what`.
pub(crate) fn position(space: &Space, what: &str, name: &str, key: &str) -> Result<usize> {
    let found = space.names.iter().position(|known| known == name);
    found.ok_or_else(|| Problem::new(key, format!("`{name}` is not {what}"), suggest(name, &space.names)))
}

fn unknowns(spec: &Spec) -> Result<Vec<Unknown>> {
    let mut list = Vec::<Unknown>::new();
    for (name, spec::Unknown { values, law, with }) in &spec.unknown.0 {
        let Some(other) = with else {
            list.push(Unknown::new(name, values.clone(), law.as_deref())?);
            continue;
        };
        let key = format!("unknown.{name}.with");
        match list.iter_mut().find(|own| own.columns().iter().any(|own| own.0 == *other)) {
            _ if law.is_some() => {
                return Err(Problem::new(key, "there is also a `law`", "keep one of the two").on_key());
            }
            Some(earlier) => earlier.join(name, values.clone())?,
            None => {
                return Err(Problem::new(
                    key,
                    format!("`{other}` is not an earlier unknown"),
                    "list that one first",
                ));
            }
        }
    }
    Ok(list)
}

fn groups(spec: &Spec) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for (name, labels) in &spec.groups.0 {
        let (key, mut seen) = (format!("groups.{name}"), HashSet::new());
        if groups.len() == MAX_GROUPS {
            return Err(
                Problem::new(key, "there are too many groups", format!("keep to {MAX_GROUPS}")).on_key()
            );
        } else if name == "step" {
            return Err(
                Problem::new(key, "`step` is the index of a list by step", "rename the group").on_key()
            );
        } else if labels.is_empty() {
            return Err(Problem::new(key, "the group has no labels", "list one or more"));
        } else if let Some(place) = labels.iter().position(|label| !seen.insert(&label.0)) {
            let problem = format!("`{}` is listed twice", labels[place].0);
            return Err(Problem::new(format!("{key}.{place}"), problem, "rename or remove one"));
        }
        groups
            .push(Group { name: name.clone(), labels: labels.iter().map(|label| label.0.clone()).collect() });
    }
    Ok(groups)
}

fn space(key: &str, names: &Names<Point>) -> Result<Space> {
    let space = match names {
        Names::List(names) => Space { names: names.clone(), positions: None },
        Names::Table(table) => {
            let (names, positions) =
                table.0.iter().map(|(name, at)| (name.clone(), at.coordinates())).unzip();
            Space { names, positions: Some(positions) }
        }
    };
    space.validate(key)?;
    Ok(space)
}

/// The law stays as written: whoever uses it rescales it.
fn random(key: &str, values: &[Point], law: Law) -> Result<Shock> {
    let random = Shock { values: values.iter().map(Point::coordinates).collect(), law, last: None };
    random.checked_law(key)?;
    Ok(random)
}

fn common(written: &Common) -> Result<Shock> {
    let shock = random("shock", &written.values, written.law.clone())?;
    let last = written.last.as_ref().map(|last| shock.find("shock.last", &last.coordinates())).transpose()?;
    Ok(Shock { last, ..shock })
}

fn allowed(spec: &Spec, states: &Space, actions: &Space) -> Result<Vec<Allowed>> {
    let mut allowed = vec![Allowed::Any; states.count()];
    for (name, rule) in &spec.policy.0 {
        let key = format!("policy.{name}");
        let state = position(states, "a state", name, &key).map_err(Problem::on_key)?;
        let action = |name: &str, entry: &str| {
            position(actions, "an action", name, &format!("{key}.{entry}")).map_err(Problem::on_key)
        };
        allowed[state] = match rule {
            Names::List(names) => {
                let listed = names.iter().enumerate().map(|(index, name)| action(name, &index.to_string()));
                Allowed::Actions(listed.collect::<Result<_>>()?)
            }
            Names::Table(table) => {
                let domain = |written: &Either<Vec<f64>, spec::Range>| match written {
                    Either::Plain(levels) => Domain::Levels(levels.clone()),
                    Either::Table(own) => {
                        Domain::Range { min: own.min.unwrap_or(0.0), max: own.max.unwrap_or(1.0) }
                    }
                };
                let listed = table.0.iter().map(|(name, written)| Ok((action(name, name)?, domain(written))));
                Allowed::within(listed.collect::<Result<_>>()?)
            }
        };
        allowed[state].validate(&key, actions)?;
    }
    Ok(allowed)
}
