//! What must hold at every population, and the words for when it does not.

use std::collections::HashSet;

use hedgefield::population::Batch;
use hedgefield::{Error, ErrorKind};

use super::graph::Id;
use crate::equations::Equations;
use crate::expression::TermId;
use crate::world::World;

/// How far rounding may take a share or a probability out of range.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Bound {
    Payoff,
    Probability,
    Rate,
    /// The sum of the probabilities out of a state.
    Probabilities,
    /// The next share of this state.
    Share(usize),
    /// The number of states that an agent lands on.
    Landing,
    /// One agent's chance of leaving this state, with flows as probabilities.
    Leaving(usize),
}

impl Bound {
    pub fn range(self) -> (f64, f64) {
        match self {
            Self::Payoff => (f64::MIN, f64::MAX),
            Self::Probability => (-ROUNDING, 1.0 + ROUNDING),
            Self::Probabilities => (f64::MIN, 1.0 + ROUNDING),
            Self::Share(_) | Self::Rate => (-ROUNDING, f64::MAX),
            Self::Leaving(_) => (f64::MIN, 1.0 + 1e-9),
            Self::Landing => (1.0, 1.0),
        }
    }

    pub fn holds(self, value: f64) -> bool {
        let (low, high) = self.range();
        (low..=high).contains(&value)
    }
}

/// The indices that a check is about, where they matter.
pub(super) struct Place {
    pub state: Option<usize>,
    pub action: Option<usize>,
    pub noise: Option<usize>,
    pub shock: Option<usize>,
}

pub(super) struct Check {
    pub bound: Bound,
    pub value: Id,
    /// The check is waived where this is 0.
    pub guard: Id,
    pub place: Place,
    /// The terms and values that make up `value`. The largest takes the blame.
    pub parts: Vec<(TermId, Id)>,
}

#[derive(Default)]
pub(super) struct Checks {
    /// Causes come before their effects.
    pub list: Vec<Check>,
    seen: HashSet<(Bound, Id, Id)>,
}

impl Checks {
    pub fn add(&mut self, check: Check) {
        if self.seen.insert((check.bound, check.value, check.guard)) {
            self.list.push(check);
        }
    }

    /// The first fault of one case, given the value of every node there.
    pub fn diagnose(&self, equations: &Equations, values: &[f64], case: Case) -> Result<(), Error> {
        let value = |id: Id| values[id as usize];
        let failed = self
            .list
            .iter()
            .find(|check| value(check.guard) != 0.0 && !check.bound.holds(value(check.value)));
        failed.map_or(Ok(()), |check| Err(check.error(equations, value, Some(case))))
    }
}

/// Where a fault happened.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub batch: &'a Batch,
    pub index: usize,
    /// Its own shock, unless the check says which.
    pub shock: Option<usize>,
    /// The time, if that is later than the batch's.
    pub time: Option<f64>,
}

impl Check {
    /// The error for a failure in one case or, without one, at every population.
    pub fn error(&self, equations: &Equations, value: impl Fn(Id) -> f64, case: Option<Case>) -> Error {
        let size = |id: Id| if value(id).is_nan() { f64::INFINITY } else { value(id) };
        let blamed = self.parts.iter().max_by(|a, b| size(a.1).total_cmp(&size(b.1)));
        let (key, world) = (blamed.map_or("", |&(term, _)| equations.terms.key(term)), &equations.world);
        let number = show(value(self.value));
        let guard = "guard divisions, `log` and `sqrt` with `if` or `max`";
        let (problem, hint) = match self.bound {
            Bound::Payoff => {
                let name = if key.contains('.') { "value" } else { key };
                (format!("the {name} is not finite ({number})"), guard.to_owned())
            }
            Bound::Rate if value(self.value) < 0.0 => (
                format!("the rate is {number}"),
                "keep it at 0 or more, with `max(..., 0)` if need be".into(),
            ),
            Bound::Rate => (format!("the rate is not finite ({number})"), guard.into()),
            Bound::Probability if value(self.value).is_nan() => {
                ("the probability is NaN".into(), guard.into())
            }
            Bound::Probability => (
                format!("the probability is {number}"),
                "keep it from 0 to 1, with `clamp(..., 0, 1)` if need be".into(),
            ),
            Bound::Probabilities => (
                format!("the probabilities of moving sum to {number}"),
                "lower them to sum to at most 1".into(),
            ),
            Bound::Share(_) if !value(self.value).is_finite() => {
                ("the flow is not finite".into(), guard.into())
            }
            Bound::Share(state) => {
                let name = &world.split_states.names[state];
                let hint =
                    format!("move no more than is there, as in `min({name}, ...)`, or use `probability`");
                (format!("the flow takes the share of `{name}` below 0, to {number},"), hint)
            }
            Bound::Leaving(state) => (
                format!(
                    "the model has no N-agent form: with each net flow as flow / share, the chance of leaving `{}` is {number}",
                    world.split_states.names[state]
                ),
                "move no more out of a state than is in it, or simulate the infinite population".into(),
            ),
            Bound::Landing => {
                let point = show_all(self.parts.iter().map(|&(_, id)| value(id)));
                let hint = "make it the position of a state, with `clamp` at the edges and `split = true` between them".into();
                (format!("the position {point} lands on no state"), hint)
            }
        };
        let kind = if case.is_some() { ErrorKind::AtPopulation } else { ErrorKind::Input };
        Error::invalid(key, problem + &self.place.describe(world, case), hint).of_kind(kind)
    }
}

impl Place {
    fn describe(&self, world: &World, case: Option<Case>) -> String {
        let World { split_states: states, actions, noise, shock, .. } = world;
        let place = self.shock.and_then(|place| case.and_then(|case| case.shock).or(Some(place)));
        let shock = place.zip(shock.as_ref()).and_then(|(place, shock)| Some(&shock.values.get(place)?[..]));
        let noise = self.noise.zip(noise.as_ref()).map(|(index, noise)| &noise.values[index]);
        let phrases = [
            self.state.map(|state| format!(" for an agent in `{}`", states.names[state])),
            self.action.map(|action| format!(" that takes `{}`", actions.names[action])),
            noise.map(|noise| format!(" with noise {}", show_all(noise.iter().copied()))),
            match case {
                Some(Case { batch, index, time, .. }) => {
                    let time = time.map_or(String::new(), |time| {
                        format!(" at time {}, in a step that began", time as f32)
                    });
                    Some(format!("{time} {}", world.vocabulary().case(batch, index, shock)))
                }
                None => shock.map(|shock| format!(" under shock {}", show_all(shock.iter().copied()))),
            },
        ];
        phrases.into_iter().flatten().collect()
    }
}

/// A number to 13 digits: enough to show what is out of range, and too few to show rounding.
fn show(number: f64) -> String {
    let rounded: f64 = format!("{number:.12e}").parse().unwrap_or(number);
    let plain = rounded == 0.0 || (1e-5..1e13).contains(&rounded.abs());
    if plain { format!("{rounded}") } else { format!("{rounded:e}") }
}

fn show_all(coordinates: impl Iterator<Item = f64>) -> String {
    match &coordinates.map(show).collect::<Vec<_>>()[..] {
        [number] => number.clone(),
        vector => format!("[{}]", vector.join(", ")),
    }
}
