//! Numbers under the names and labels that a model gives them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use hedgefield::Model;
use hedgefield::mdp::Labels;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

/// Some things by name, in the model's order. It serialises as an object.
#[derive(Clone, Debug, PartialEq)]
pub struct ByName<T>(pub Vec<(String, T)>);

/// A policy as state → action → share.
pub type Laws = ByName<ByName<f64>>;

impl<T> ByName<T> {
    pub(crate) fn new(names: &[String], things: impl IntoIterator<Item = T>) -> Self {
        Self(names.iter().cloned().zip(things).collect())
    }
}

impl<T: Serialize> Serialize for ByName<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, thing)| (name, thing)))
    }
}

impl<T: JsonSchema> JsonSchema for ByName<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<String, T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, T>::json_schema(generator)
    }
}

/// The name or the number of a state or an action.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Label {
    /// A number.
    Number(u32),
    /// A name.
    Name(String),
}

impl Label {
    /// Without labels, a place is its own.
    pub(crate) fn of(labels: Option<&Labels>, place: usize) -> Self {
        match labels {
            None => Self::Number(place as u32),
            Some(Labels::Numbers(numbers)) => Self::Number(numbers[place]),
            Some(Labels::Names(names)) => Self::Name(names[place].clone()),
        }
    }

    pub(crate) fn all(labels: &Labels) -> Vec<Self> {
        (0..labels.count()).map(|place| Self::of(Some(labels), place)).collect()
    }

    pub(crate) fn each(labels: &Labels, places: &[u32]) -> Vec<Self> {
        places.iter().map(|&place| Self::of(Some(labels), place as usize)).collect()
    }
}

/// One of the shock's values, as a model file writes it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShockValue {
    /// A number.
    Number(f64),
    /// A vector.
    Vector(Vec<f64>),
}

impl ShockValue {
    pub(crate) fn of(model: &Model, place: usize) -> Self {
        match &model.shock.values[place][..] {
            [number] => Self::Number(*number),
            vector => Self::Vector(vector.into()),
        }
    }
}

/// A value as its JSON reads.
pub(crate) fn literal(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("numbers and names can be written")
}

pub(crate) fn laws(states: &[String], actions: &[String], policy: &[f64]) -> Laws {
    ByName::new(states, policy.chunks(actions.len()).map(|law| ByName::new(actions, law.iter().copied())))
}

/// Paths as text, which JSON needs.
pub(crate) fn files<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into()).collect()
}
