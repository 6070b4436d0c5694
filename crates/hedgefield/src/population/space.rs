//! A finite set of named states or actions, with distances between them.

use crate::error::{Error, Result};

/// The most states, actions or shock values that a population model may have.
pub(crate) const MAX_MEMBERS: usize = 1000;

/// The longest position or shock value.
const MAX_COORDINATES: usize = 100;

/// The states, or the actions, of one agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    /// The names, in the order that every result uses.
    pub names: Vec<String>,
    /// A position for each name, all of one dimension. Without them, any two are 1 apart.
    pub positions: Option<Vec<Vec<f64>>>,
}

impl Space {
    /// A space of names alone.
    pub fn named(names: &[&str]) -> Self {
        Self { names: names.iter().map(|&name| name.into()).collect(), positions: None }
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// The distance between two members.
    pub fn distance(&self, from: usize, to: usize) -> f64 {
        match &self.positions {
            Some(positions) => euclidean(&positions[from], &positions[to]),
            None => f64::from(from != to),
        }
    }

    /// Checks the names and positions. `key` is `states` or `actions`.
    pub fn validate(&self, key: &str) -> Result<()> {
        check_count(key, self.count())?;
        for (index, name) in self.names.iter().enumerate() {
            if self.names[..index].contains(name) {
                let problem = format!("`{name}` is listed twice");
                return Err(Error::invalid(format!("{key}.{index}"), problem, "rename or remove one"));
            }
        }
        let Some(positions) = &self.positions else { return Ok(()) };
        if positions.len() != self.count() {
            let problem = format!("there are {} positions for {} names", positions.len(), self.count());
            return Err(Error::invalid(key, problem, "give one position for each name"));
        }
        check_vectors(positions, |index| format!("{key}.{}", self.names[index]))?;
        for (index, name) in self.names.iter().enumerate() {
            if let Some(other) = (0..index).find(|&other| self.distance(index, other) == 0.0) {
                let problem = format!("`{name}` has the same position as `{}`", self.names[other]);
                return Err(Error::invalid(format!("{key}.{name}"), problem, "give each its own position"));
            }
        }
        Ok(())
    }
}

/// The Euclidean distance, without overflow or underflow at extreme scales.
pub(crate) fn euclidean(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).fold(0.0, |length, (a, b)| length.hypot(a - b))
}

pub(crate) fn check_count(key: &str, count: usize) -> Result<()> {
    if (1..=MAX_MEMBERS).contains(&count) {
        return Ok(());
    }
    Err(Error::invalid(key, format!("the list has {count} entries"), format!("give 1 to {MAX_MEMBERS}")))
}

/// Checks that vectors are finite and of one length.
pub(crate) fn check_vectors(vectors: &[Vec<f64>], key: impl Fn(usize) -> String) -> Result<()> {
    for (index, vector) in vectors.iter().enumerate() {
        if vector.len() > MAX_COORDINATES {
            let problem = format!("this has {} coordinates", vector.len());
            return Err(Error::invalid(key(index), problem, format!("give at most {MAX_COORDINATES}")));
        }
        if vector.is_empty() || vector.len() != vectors[0].len() {
            let problem =
                format!("this has {} coordinates, the first has {}", vector.len(), vectors[0].len());
            return Err(Error::invalid(key(index), problem, "give each the same number, at least one"));
        }
        if let Some(bad) = vector.iter().find(|x| !x.is_finite()) {
            return Err(Error::invalid(
                key(index),
                format!("{bad} is not allowed here"),
                "use a finite number",
            ));
        }
    }
    Ok(())
}
