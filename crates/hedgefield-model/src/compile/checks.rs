//! What must hold at every population, and the words for when it does not.

use std::collections::HashSet;

use hedgefield::population::Batch;
use hedgefield::{Error, ErrorKind};

use super::graph::{Id, Node, evaluate};
use super::program::Effect;
use super::ranges::Range;
use crate::world::World;

/// How far rounding may take a share or a probability out of range.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Limit {
    Payoff,
    Probability,
    /// The sum of the probabilities out of a state.
    Probabilities,
    /// The next share of this state.
    Share(usize),
    /// The number of states that an agent lands on.
    Landing,
    /// One agent's chance of leaving this state, with flows as probabilities.
    Leaving(usize),
}

impl Limit {
    fn range(self) -> (f64, f64) {
        match self {
            Self::Payoff => (f64::MIN, f64::MAX),
            Self::Probability => (-ROUNDING, 1.0 + ROUNDING),
            Self::Probabilities => (f64::MIN, 1.0 + ROUNDING),
            Self::Share(_) => (-ROUNDING, f64::MAX),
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
    pub limit: Limit,
    pub value: Id,
    /// The check is waived where this is 0.
    pub guard: Id,
    pub place: Place,
    /// The keys and values that make up `value`. The largest takes the blame.
    pub parts: Vec<(String, Id)>,
}

#[derive(Default)]
pub(super) struct Checks {
    /// Causes come before their effects.
    list: Vec<Check>,
    seen: HashSet<(Limit, Id, Id)>,
}

impl Checks {
    pub fn add(&mut self, check: Check) {
        if self.seen.insert((check.limit, check.value, check.guard)) {
            self.list.push(check);
        }
    }

    /// The checks that may fail, given each node's range.
    pub fn effects(&self, ranges: &[Range]) -> impl Iterator<Item = (Id, Effect)> {
        let is_sure = |check: &Check| {
            ranges[check.value as usize].is_some_and(|ends| ends.iter().all(|&end| check.limit.holds(end)))
        };
        self.list.iter().filter(move |check| !is_sure(check)).map(|check| {
            let (low, high) = check.limit.range();
            (check.value, Effect::Check { guard: check.guard, low, high })
        })
    }

    /// The first fault of one case, if it has any.
    pub fn diagnose(&self, nodes: &[Node], world: &World, batch: &Batch, case: usize) -> Result<(), Error> {
        let values = evaluate(nodes, batch, case);
        let value = |id: Id| values[id as usize];
        let failed = self
            .list
            .iter()
            .find(|check| value(check.guard) != 0.0 && !check.limit.holds(value(check.value)));
        failed.map_or(Ok(()), |check| Err(check.error(world, value, Some((batch, case)))))
    }
}

impl Check {
    /// The error for a failure in one case or, without one, at every population.
    pub fn error(&self, world: &World, value: impl Fn(Id) -> f64, case: Option<(&Batch, usize)>) -> Error {
        let size = |id: Id| if value(id).is_nan() { f64::INFINITY } else { value(id) };
        let blamed = self.parts.iter().max_by(|a, b| size(a.1).total_cmp(&size(b.1)));
        let key = blamed.map_or("", |(key, _)| key);
        let number = show(value(self.value));
        let guard = "guard divisions, `log` and `sqrt` with `if` or `max`";
        let (problem, hint) = match self.limit {
            Limit::Payoff => (format!("the {key} is not finite ({number})"), guard.to_owned()),
            Limit::Probability if value(self.value).is_nan() => {
                ("the probability is NaN".into(), guard.into())
            }
            Limit::Probability => (
                format!("the probability is {number}"),
                "keep it from 0 to 1, with `clamp(..., 0, 1)` if need be".into(),
            ),
            Limit::Probabilities => (
                format!("the probabilities of moving sum to {number}"),
                "lower them to sum to at most 1".into(),
            ),
            Limit::Share(_) if !value(self.value).is_finite() => {
                ("the flow is not finite".into(), guard.into())
            }
            Limit::Share(state) => {
                let name = &world.states.names[state];
                let hint =
                    format!("move no more than is there, as in `min({name}, ...)`, or use `probability`");
                (format!("the flow takes the share of `{name}` below 0, to {number},"), hint)
            }
            Limit::Leaving(state) => (
                format!(
                    "the model has no N-agent form: with each net flow as flow / share, the chance of leaving `{}` is {number}",
                    world.states.names[state]
                ),
                "move no more out of a state than is in it, or simulate the infinite population".into(),
            ),
            Limit::Landing => {
                let point = show_all(self.parts.iter().map(|&(_, id)| value(id)));
                let hint = "make it the position of a state, with `clamp` at the edges".into();
                (format!("the position {point} lands on no state"), hint)
            }
        };
        let kind = if case.is_some() { ErrorKind::AtPopulation } else { ErrorKind::Input };
        Error::invalid(key, problem + &self.place.describe(world, case), hint).of_kind(kind)
    }
}

impl Place {
    fn describe(&self, world: &World, case: Option<(&Batch, usize)>) -> String {
        let World { states, actions, noise, shock, .. } = world;
        let shock = self.shock.zip(shock.as_ref()).map(|(index, shock)| &shock.values[index][..]);
        let noise = self.noise.zip(noise.as_ref()).map(|(index, noise)| &noise.values[index]);
        let phrases = [
            self.state.map(|state| format!(" for an agent in `{}`", states.names[state])),
            self.action.map(|action| format!(" that takes `{}`", actions.names[action])),
            noise.map(|noise| format!(" with noise {}", show_all(noise.iter().copied()))),
            match case {
                Some((batch, case)) => Some(format!(
                    " {}",
                    hedgefield::population::Vocabulary {
                        states,
                        actions,
                        structure: hedgefield::population::Structure::none()
                    }
                    .case(batch, case, shock)
                )),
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
