//! Values that may be written in more than one way.
//!
//! Serde's untagged enums would lose both the place and the cause of an error, so these read themselves.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A table, in the order written.
pub(crate) struct Entries<T>(pub Vec<(String, T)>);

/// A list of names, or a table with something for each name.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(crate) enum Names<T> {
    List(Vec<String>),
    Table(Entries<T>),
}

/// A number or a vector.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Point {
    Number(f64),
    Vector(Vec<f64>),
}

/// An expression, a plain number, or a vector of them.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Formula {
    Number(f64),
    Text(String),
    Vector(Vec<Formula>),
}

/// A number, or lists of them nested to any depth.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Nested {
    Number(f64),
    Vector(Vec<Nested>),
}

/// One name, or a list of them.
#[derive(Default, JsonSchema)]
#[schemars(with = "Either<String, Vec<String>>")]
pub(crate) struct By(pub Vec<String>);

/// A word or a whole number.
#[derive(JsonSchema)]
#[schemars(with = "Either<String, i64>")]
pub(crate) struct Label(pub String);

/// A plain value, or a table that says more.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(crate) enum Either<S, T> {
    Plain(S),
    Table(T),
}

impl Point {
    pub fn coordinates(&self) -> Vec<f64> {
        match self {
            Self::Number(number) => vec![*number],
            Self::Vector(vector) => vector.clone(),
        }
    }
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: JsonSchema> JsonSchema for Entries<T> {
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

struct Reader<T>(PhantomData<T>);

/// Implements `Deserialize` from what is expected and the visitor's methods.
macro_rules! read {
    ($shape:ident $(<$($item:ident),*>)?, $expected:literal, $($methods:tt)*) => {
        impl<'de $($(, $item: Deserialize<'de>)*)?> Deserialize<'de> for $shape $(<$($item),*>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Reader::<Self>(PhantomData))
            }
        }

        impl<'de $($(, $item: Deserialize<'de>)*)?> Visitor<'de> for Reader<$shape $(<$($item),*>)?> {
            type Value = $shape $(<$($item),*>)?;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str($expected)
            }

            $($methods)*
        }
    };
}

/// The visitor's methods for a shape with `Number` and `Vector` variants.
macro_rules! numbers {
    () => {
        fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
            self.visit_f64(number as f64)
        }

        fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
            Ok(Self::Value::Number(number))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self::Value::Vector)
        }
    };
}

read! { Entries<T>, "a table of name = value",
    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
    }
}

read! { Names<T>, "a list of names in square brackets, or a table",
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Names::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Reader::<Entries<T>>(PhantomData).visit_map(table).map(Names::Table)
    }
}

read! { Point, "a number or a list of numbers", numbers!(); }

read! { Formula, "an expression in quotes, or a number",
    numbers!();

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Formula::Text(text.into()))
    }
}

read! { Nested, "a number or a list", numbers!(); }

read! { By, "a name in quotes, or a list of names",
    fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(By(vec![name.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(By)
    }
}

read! { Label, "a word in quotes, or a whole number",
    fn visit_str<E: Error>(self, label: &str) -> Result<Self::Value, E> {
        Ok(Label(label.into()))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Label(number.to_string()))
    }
}

/// The visitor's methods that pass a value on to the plain form.
macro_rules! plain {
    ($($method:ident: $value:ty),*) => {$(
        fn $method<E: Error>(self, value: $value) -> Result<Self::Value, E> {
            S::deserialize(value.into_deserializer()).map(Either::Plain)
        }
    )*};
}

read! { Either<S, T>, "a value or a table",
    plain!(visit_bool: bool, visit_i64: i64, visit_f64: f64, visit_str: &str);

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        S::deserialize(SeqAccessDeserializer::new(items)).map(Either::Plain)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(Either::Table)
    }
}
