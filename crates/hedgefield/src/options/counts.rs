//! Reading a count, whether it is written as an integer or a float.

use serde::{Deserializer, de};

/// Reads a count, however it is written: `3000000`, `3e6` or `3000000.0`.
pub fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    whole_as(deserializer, "a whole number, 1 or more")
}

pub(super) fn seed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    whole_as(deserializer, "a whole number, 0 or more")
}

pub(super) fn resolution<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole_as(deserializer, "a whole number, 1 or more: 10 for steps of 0.1").map(Some)
}

/// `expected` is for messages. Whoever validates the number refuses a 0.
fn whole_as<'de, D: Deserializer<'de>>(deserializer: D, expected: &'static str) -> Result<u64, D::Error> {
    struct Whole(&'static str);
    impl de::Visitor<'_> for Whole {
        type Value = u64;
        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str(self.0)
        }
        fn visit_u64<E: de::Error>(self, value: u64) -> Result<u64, E> {
            Ok(value)
        }
        fn visit_i64<E: de::Error>(self, value: i64) -> Result<u64, E> {
            value.try_into().map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
        }
        fn visit_f64<E: de::Error>(self, value: f64) -> Result<u64, E> {
            let fits = value.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&value);
            fits.then_some(value as u64).ok_or_else(|| E::invalid_value(de::Unexpected::Float(value), &self))
        }
    }
    deserializer.deserialize_any(Whole(expected))
}

/// [`whole`], for a count that may be left out.
pub fn optional_whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole(deserializer).map(Some)
}
