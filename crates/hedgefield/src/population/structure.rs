//! What a model has besides states and actions: groups, a calendar, levers, stocks, limits and outcomes.

use std::sync::{Arc, LazyLock};

use super::{
    Batch, Domain, Drawn, Dynamics, Events, Form, Function, Model, Moves, Observations, Risks, Step, Unknowns,
};
use crate::error::{Error, Result, check_non_negative};

/// The most units of time in a step.
const MAX_DURATION: f64 = 100_000.0;

/// The most values of levers in one decision, and the most limits on it.
const MAX_ENTRIES: usize = 100_000;

/// The parts of a model that a plain one lacks. The default has none of them.
#[derive(Clone, Default)]
pub struct Structure {
    /// The ways in which the population is split. [`Model::states`] then lists each compartment in every
    /// combination of groups, with the last group varying fastest, as [`Self::entry_names`] spells them.
    pub groups: Vec<Group>,
    /// With groups, the names of the states before they were split.
    pub compartments: Vec<String>,
    /// How steps relate to time.
    pub calendar: Calendar,
    /// Decisions for everybody.
    pub levers: Vec<Lever>,
    /// Quantities that are not people.
    pub stocks: Vec<Stock>,
    /// What every decision must meet.
    pub limits: Option<Limits>,
    /// What is paid once, on the situation after the last step of a horizon.
    pub final_payoff: Option<Arc<dyn Function>>,
    /// Quantities whose totals over a path are reported.
    pub outcomes: Vec<Outcome>,
    /// The events that simulations count.
    pub events: Option<Events>,
    /// Parameters that are drawn once for each path.
    pub unknowns: Unknowns,
    /// What a plan sees in place of the population.
    pub observations: Option<Observations>,
    /// The chances that a plan must keep.
    pub risks: Option<Risks>,
    /// The number of heads that a share of 1 stands for.
    pub population: Option<f64>,
    /// Names, each with what people call it.
    pub labels: Vec<(String, String)>,
    /// Units and capacities, for output.
    pub presentation: super::Presentation,
}

/// One way to split the population, such as by age.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// The name of each of its parts.
    pub labels: Vec<String>,
}

/// How steps relate to time.
#[derive(Clone, Debug, PartialEq)]
pub struct Calendar {
    /// The units of time in a step.
    pub duration: f64,
    /// Whether the dynamics or the limits depend on [`Batch::step`]. That needs a horizon.
    pub varies: bool,
    /// The name of the unit, in the singular.
    pub unit: Option<String>,
    /// The date of each step of a horizon, and then of its end. An endless model has its first
    /// thousand. The list is empty if the start has no date.
    pub dates: Vec<String>,
}

impl Default for Calendar {
    fn default() -> Self {
        Self { duration: 1.0, varies: false, unit: None, dates: Vec::new() }
    }
}

/// A decision for everybody, or for each part of some groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Lever {
    /// Its name.
    pub name: String,
    /// The places of the groups that it is set for. It has an entry for each combination, the last varying fastest.
    pub by: Vec<usize>,
    /// The values that it may take.
    pub domain: Domain,
    /// Its value before the first step. With one, its previous value is part of the situation.
    pub start: Option<f64>,
}

/// A quantity that is not people, such as doses in store. It may not fall below 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Stock {
    /// Its name.
    pub name: String,
    /// Its value before the first step.
    pub start: f64,
}

/// A quantity whose total over a path is reported, undiscounted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// Its name.
    pub name: String,
    /// Whether it is per head, so that [`Structure::population`] scales it.
    pub per_head: bool,
}

/// Linear conditions on a decision, which hold when it is taken.
#[derive(Clone)]
pub struct Limits {
    /// The conditions.
    pub list: Vec<Limit>,
    /// For each, a gap that is affine in the decision and may not be above 0.
    pub gaps: Arc<dyn Function>,
}

/// One of some [`Limits`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// Its name: `clinics`, or `clinics[north]` for one of several.
    pub name: String,
    /// The dotted key that an error in it is about.
    pub key: String,
    /// Whether its gap may not be below 0 either.
    pub is_equality: bool,
    /// The entries of a decision that its gap depends on, rising.
    pub entries: Vec<usize>,
}

impl Structure {
    /// That of a plain model.
    pub fn none() -> &'static Self {
        static NONE: LazyLock<Structure> = LazyLock::new(Structure::default);
        &NONE
    }

    /// Whether a step can differ from the others: by the calendar, by the stocks or by a final payoff.
    pub fn depends_on_step(&self) -> bool {
        self.calendar.varies || !self.stocks.is_empty() || self.final_payoff.is_some()
    }

    /// Whether the shares and the policy say all that there is to say of a step and of what may be decided.
    pub fn is_plain(&self) -> bool {
        !self.depends_on_step()
            && self.levers.is_empty()
            && self.limits.is_none()
            && self.needs_paths().is_none()
    }

    /// The key of a part of the model that only the paths planner takes, if it has one.
    pub fn needs_paths(&self) -> Option<&'static str> {
        let parts = [
            ("observe", self.observations.is_some()),
            ("unknown", !self.unknowns.list.is_empty()),
            ("risks", self.risks.is_some()),
        ];
        parts.into_iter().find_map(|(key, has)| has.then_some(key))
    }

    /// Whether paths differ by more than their shocks.
    pub(crate) fn draws_more(&self) -> bool {
        !self.unknowns.list.is_empty() || self.observation_list().iter().any(|own| own.error > 0.0)
    }

    /// The number of combinations of all groups: 1 if there are none.
    pub fn cells(&self) -> usize {
        self.groups.iter().map(|group| group.labels.len()).product()
    }

    /// The number of combinations of the groups at these places.
    pub fn count(&self, by: &[usize]) -> usize {
        by.iter().fold(1, |count, &group| count.saturating_mul(self.groups[group].labels.len()))
    }

    /// `name[young, north]` for each combination of the groups at these places, or `name` alone for none.
    pub fn entry_names(&self, name: &str, by: &[usize]) -> Vec<String> {
        let spell = |mut place: usize| {
            let mut labels = Vec::from_iter(by.iter().rev().map(|&group| {
                let labels = &self.groups[group].labels;
                let own = place % labels.len();
                place /= labels.len();
                labels[own].as_str()
            }));
            labels.reverse();
            if by.is_empty() { name.into() } else { format!("{name}[{}]", labels.join(", ")) }
        };
        (0..self.count(by)).map(spell).collect()
    }

    /// The lever of each entry that follows the policy in a decision.
    pub fn lever_entries(&self) -> impl Iterator<Item = &Lever> + Clone {
        self.levers.iter().flat_map(|lever| std::iter::repeat_n(lever, self.count(&lever.by)))
    }

    /// The name of each of [`Self::lever_entries`].
    pub fn lever_names(&self) -> Vec<String> {
        self.levers.iter().flat_map(|lever| self.entry_names(&lever.name, &lever.by)).collect()
    }

    /// The places among [`Self::lever_entries`] whose previous values end a situation.
    pub fn remembered(&self) -> impl Iterator<Item = usize> + Clone {
        self.lever_entries().enumerate().filter(|(_, lever)| lever.start.is_some()).map(|(entry, _)| entry)
    }

    /// The limits, one by one.
    pub fn limit_list(&self) -> &[Limit] {
        self.limits.as_ref().map_or(&[], |limits| &limits.list)
    }

    /// What people call a state, an action, a lever, a stock or an outcome.
    pub fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.labels.iter().find(|(own, _)| own == name).map_or(name, |(_, label)| label)
    }

    /// Checks everything that needs no states or actions.
    pub fn validate(&self) -> Result<()> {
        let duration = self.calendar.duration;
        if !(duration > 0.0 && duration <= MAX_DURATION) {
            let hint = format!("use a number above 0, up to {MAX_DURATION}");
            return Err(Error::invalid("duration", format!("a step cannot last {duration}"), hint));
        }
        if let Some(heads) = self.population.filter(|heads| !(heads.is_finite() && *heads >= 1.0)) {
            return Err(Error::invalid(
                "population",
                format!("{heads} is not a head count"),
                "use 1 or more",
            ));
        }
        let mut entries = 0_usize;
        for Lever { name, by, domain, start } in &self.levers {
            let key = format!("levers.{name}");
            if by.iter().any(|&group| group >= self.groups.len()) {
                return Err(Error::invalid(
                    key,
                    "it is set for a group that the model lacks",
                    "add that group",
                ));
            }
            domain.validate(&key)?;
            if let Some(start) = start.filter(|&start| !domain.contains(start)) {
                let problem = format!("{start} is not a value that this lever can take");
                return Err(Error::invalid(format!("{key}.start"), problem, format!("use {domain}")));
            }
            entries = entries.saturating_add(self.count(by));
        }
        for (key, count) in
            [("levers", entries), ("stocks", self.stocks.len()), ("limits", self.limit_list().len())]
        {
            if count > MAX_ENTRIES {
                let problem = format!("there are {count} {key}, counting one for each group");
                return Err(Error::invalid(key, problem, format!("keep to {MAX_ENTRIES}")));
            }
        }
        self.unknowns.validate()?;
        self.validate_observations()?;
        self.stocks
            .iter()
            .try_for_each(|stock| check_non_negative(&format!("stocks.{}.start", stock.name), stock.start))
    }
}

impl Model {
    /// Its groups, levers, stocks and so on.
    pub fn structure(&self) -> &Structure {
        self.dynamics.structure()
    }

    /// This model, with another structure.
    pub fn with(self, structure: Structure) -> Self {
        Self { dynamics: Arc::new(Structured(self.dynamics, structure)), ..self }
    }

    /// The names of the states before any split into groups.
    pub fn compartments(&self) -> &[String] {
        let Structure { groups, compartments, .. } = self.structure();
        if groups.is_empty() { &self.states.names } else { compartments }
    }

    pub(super) fn validate_structure(&self) -> Result<()> {
        let structure = self.structure();
        structure.validate()?;
        self.validate_risks()?;
        if let Some(key) = structure.needs_paths().filter(|_| self.start.is_none()) {
            let problem =
                format!("a model with [{key}] is planned along paths, which need a first population");
            return Err(Error::invalid(key, problem, "give the model a `start`"));
        }
        if self.compartments().len() * structure.cells() != self.states.count() {
            let hint = "list each compartment in every combination of groups";
            return Err(Error::invalid("groups", "the states do not match the groups", hint));
        }
        if structure.limit_list().iter().flat_map(|limit| limit.entries.last()).max()
            >= Some(&self.decision_len())
        {
            return Err(Error::invalid(
                "limits",
                "a limit names an entry that no decision has",
                "remove that entry",
            ));
        }
        if self.criterion.horizon().is_some() {
            return Ok(());
        }
        let hint = "add a `horizon`, the number of steps";
        match (structure.calendar.varies, &structure.final_payoff) {
            (true, _) => {
                Err(Error::invalid("horizon", "the model depends on the step, but has no end", hint))
            }
            (_, Some(_)) => {
                Err(Error::invalid(format!("final_{}", self.sense.word()), "there is no last step", hint))
            }
            _ => Ok(()),
        }
    }
}

struct Structured(Arc<dyn Dynamics>, Structure);

impl Dynamics for Structured {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        self.0.step(batch, step)
    }

    fn step_drawn(&self, batch: &Batch, drawn: Drawn, step: &mut Step) -> Result<()> {
        self.0.step_drawn(batch, drawn, step)
    }

    fn gradient(&self, batch: &Batch, drawn: Drawn, weights: &Step, gradient: &mut Batch) -> Result<()> {
        self.0.gradient(batch, drawn, weights, gradient)
    }

    fn is_costly(&self) -> bool {
        self.0.is_costly()
    }

    fn work(&self) -> f64 {
        self.0.work()
    }

    fn landings(&self, batch: &Batch, shock: usize, chances: &mut [f64]) -> Result<()> {
        self.0.landings(batch, shock, chances)
    }

    fn moves(&self) -> Result<Option<&dyn Moves>> {
        self.0.moves()
    }

    fn parameters(&self) -> &[(String, f64)] {
        self.0.parameters()
    }

    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        let (dynamics, constant) = self.0.without_constant()?;
        Some((Arc::new(Self(dynamics, self.1.clone())), constant))
    }

    fn form(&self) -> Form {
        self.0.form()
    }

    fn structure(&self) -> &Structure {
        &self.1
    }
}
