//! The common shock: its values, and its law, which may depend on the shock before.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::space::{check_count, check_vectors};
use crate::error::{Error, Result, checked_law};

/// The most values of a persistent shock: each row's ball stores the cost of every move between two.
const MAX_ROWS: usize = 100;

/// A value is named by any number within this share of it.
const NEAR: f64 = 1e-9;

/// A random value with finitely many outcomes.
#[derive(Clone, Debug, PartialEq)]
pub struct Shock {
    /// The values, in any order: vectors of one length.
    pub values: Vec<Vec<f64>>,
    /// The reference probability of each.
    pub law: Law,
    /// The place in `values` of the latest shock, whose row of the law the next is drawn from.
    pub last: Option<usize>,
}

/// The probability of each value: one row, or for a persistent shock a row for each previous value.
#[derive(Clone, Debug, PartialEq)]
pub struct Law(pub Vec<Vec<f64>>);

impl Shock {
    /// No shock: the single value 0.
    pub fn none() -> Self {
        Self::scalar(&[0.0], &[1.0])
    }

    /// An independent shock whose values are plain numbers.
    pub fn scalar(values: &[f64], law: &[f64]) -> Self {
        Self {
            values: values.iter().map(|&value| vec![value]).collect(),
            law: law.to_vec().into(),
            last: None,
        }
    }

    /// The number of values.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// Checks the values and returns the law, as [`Law::checked`] does. `key` names the section.
    pub fn checked_law(&self, key: &str) -> Result<Law> {
        check_count(&format!("{key}.values"), self.count())?;
        check_vectors(&self.values, |index| format!("{key}.values.{index}"))?;
        if let Some(last) = self.last.filter(|&last| last >= self.count()) {
            let hint = format!("use 0 to {}", self.count() - 1);
            return Err(Error::invalid(
                format!("{key}.last"),
                format!("there is no value at place {last}"),
                hint,
            ));
        }
        self.law.checked(&format!("{key}.law"), self.count())
    }

    /// The place of the value `named`. Where values are vectors, one whole number is a place, from 0.
    pub fn find(&self, key: &str, named: &[f64]) -> Result<usize> {
        let vectors = self.values[0].len() > 1;
        match *named {
            [place] if vectors && place.fract() == 0.0 && (0.0..self.count() as f64).contains(&place) => {
                return Ok(place as usize);
            }
            _ => {}
        }
        let within = |share: f64| {
            let near = move |(a, b): (&f64, &f64)| (a - b).abs() <= share * a.abs();
            let fits = move |value: &[f64]| value.len() == named.len() && value.iter().zip(named).all(near);
            (0..self.count()).filter(move |&place| fits(&self.values[place]))
        };
        let mut places = within(if within(0.0).next().is_some() { 0.0 } else { NEAR });
        let Some(place) = places.next() else {
            let or = if vectors { ", or its place in that list, from 0" } else { "" };
            let hint = format!("give one of {}{or}", self.listed());
            return Err(Error::invalid(key, format!("{} is not a value of the shock", spelt(named)), hint));
        };
        if places.any(|other| self.law.after(other) != self.law.after(place)) {
            let problem =
                format!("the shock has the value {} more than once, with different rows", spelt(named));
            return Err(Error::invalid(
                key,
                problem,
                "tell them apart with a second part, as in [1, 0] and [1, 1]",
            ));
        }
        Ok(place)
    }

    /// The place of the latest shock: the one `named`, or else the model's, if there is either.
    pub(crate) fn latest(&self, named: Option<&[f64]>) -> Result<Option<usize>> {
        named.map_or(Ok(self.last), |named| self.find("last", named).map(Some))
    }

    /// [`Self::latest`], which a persistent shock must have.
    pub(crate) fn needed_last(&self, named: Option<&[f64]>) -> Result<usize> {
        self.latest(named)?.or((self.law.rows() == 1).then_some(0)).ok_or_else(|| self.needs_last("last"))
    }

    /// The complaint when a persistent law has no latest shock to start from.
    pub(crate) fn needs_last(&self, key: &str) -> Error {
        let problem = "the law depends on the previous shock, so the latest one is needed";
        Error::invalid(key, problem, format!("set `last` to one of {}", self.listed()))
    }

    /// The value at a place, for a message, unless it is the only one.
    pub(crate) fn shown(&self, place: usize) -> Option<&[f64]> {
        (self.count() > 1).then(|| &self.values[place][..])
    }

    /// A value in words, by its place.
    pub fn label(&self, place: usize) -> String {
        spelt(&self.values[place])
    }

    fn listed(&self) -> String {
        self.values.iter().map(|value| spelt(value)).collect::<Vec<_>>().join(", ")
    }
}

fn spelt(value: &[f64]) -> String {
    if let [number] = value { number.to_string() } else { format!("{value:?}") }
}

impl Law {
    /// The number of rows: 1 for independent shocks.
    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// The law of the shock that follows the one at this place.
    pub fn after(&self, last: usize) -> &[f64] {
        &self.0[last % self.rows()]
    }

    /// Checks that this is a law over `count` values. Each row is rescaled to sum to 1, and equal rows become one.
    pub fn checked(&self, key: &str, count: usize) -> Result<Self> {
        if let [row] = &self.0[..] {
            return checked_law(key, row, count).map(Self::from);
        }
        if self.rows() != count {
            let problem = format!("the law has {} rows for {count} values", self.rows());
            return Err(Error::invalid(
                key,
                problem,
                "give one row for each previous value, in the same order",
            ));
        }
        let rows =
            self.0.iter().enumerate().map(|(last, row)| checked_law(&format!("{key}.{last}"), row, count));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        if rows.iter().all(|row| *row == rows[0]) {
            rows.truncate(1);
        }
        if rows.len() > MAX_ROWS {
            let problem = format!("a law with a row for each of {count} values is too large");
            return Err(Error::invalid(key, problem, format!("use up to {MAX_ROWS} values")));
        }
        Ok(Self(rows))
    }

    /// `(1 - share) self + share other`, row by row.
    pub(crate) fn mixed(&self, other: &Self, share: f64) -> Self {
        let row =
            |last| self.after(last).iter().zip(other.after(last)).map(|(p, q)| (1.0 - share) * p + share * q);
        Self((0..self.rows().max(other.rows())).map(|last| row(last).collect()).collect())
    }
}

impl From<Vec<f64>> for Law {
    fn from(row: Vec<f64>) -> Self {
        Self(vec![row])
    }
}

impl Serialize for Law {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let [row] = &self.0[..] { row.serialize(out) } else { self.0.serialize(out) }
    }
}

impl JsonSchema for Law {
    fn schema_name() -> Cow<'static, str> {
        "Law".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = [generator.subschema_for::<Vec<f64>>(), generator.subschema_for::<Vec<Vec<f64>>>()];
        schemars::json_schema!({ "anyOf": forms })
    }
}

impl<'de> Deserialize<'de> for Law {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (mut weights, mut rows) = (Vec::new(), Vec::new());
        for item in Vec::<Item>::deserialize(input)? {
            match item {
                Item::Weight(weight) => weights.push(weight),
                Item::Row(row) => rows.push(row),
            }
        }
        match (weights.is_empty(), rows.is_empty()) {
            (_, true) => Ok(weights.into()),
            (true, false) => Ok(Self(rows)),
            (false, false) => {
                Err(de::Error::custom("a law is a list of numbers or a list of rows, not a mix"))
            }
        }
    }
}

/// One entry of a written law. It reads itself, since an untagged enum would lose the place of an error.
enum Item {
    Weight(f64),
    Row(Vec<f64>),
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ItemReader)
    }
}

struct ItemReader;

impl<'de> Visitor<'de> for ItemReader {
    type Value = Item;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number, or a row of numbers")
    }

    fn visit_f64<E: de::Error>(self, weight: f64) -> Result<Item, E> {
        Ok(Item::Weight(weight))
    }

    fn visit_i64<E: de::Error>(self, weight: i64) -> Result<Item, E> {
        self.visit_f64(weight as f64)
    }

    fn visit_u64<E: de::Error>(self, weight: u64) -> Result<Item, E> {
        self.visit_f64(weight as f64)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, row: A) -> Result<Item, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(row)).map(Item::Row)
    }
}
