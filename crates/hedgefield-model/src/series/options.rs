//! Which series to take from a table, and what to fit to it. These are also the keys of a calibrated `[shock]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hedgefield::calibrate::CalibrateOptions;
use hedgefield::options::optional_whole;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::table::Decimal;
use crate::time::{DateOrder, Period};

/// A shock that is fitted to its history.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShockData {
    /// A CSV or TSV file. In a model file, the path starts from that file's folder.
    pub data: Option<PathBuf>,
    /// The heading of the series, or its number from 1. It may be left out if the other columns are dates.
    pub column: Option<String>,
    /// Keeps only the rows with these cells, as heading = cell.
    #[serde(rename = "where")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub filters: BTreeMap<String, toml::Value>,
    /// The last line of the file that is read, where another table follows.
    #[serde(deserialize_with = "optional_whole")]
    pub last_line: Option<u64>,
    /// A code, or a list of codes, for a missing observation. "none" says that all other numbers are real.
    #[schemars(with = "Option<serde_json::Value>")]
    pub missing: Option<toml::Value>,
    /// A mark that stands for zero, such as "-".
    pub zero: Option<String>,
    /// The decimal mark, if no number in the table tells what 1.500 or 1,500 is.
    pub decimal: Option<Decimal>,
    /// The heading of the dates, or several with commas between, or "oldest-first" or "newest-first" to go by the order of the rows.
    pub date: Option<String>,
    /// How to read a date such as 01/02/2024, if no other date in the column tells.
    pub date_order: Option<DateOrder>,
    /// Keeps the rows from this date, week, month or year on.
    #[schemars(with = "Option<serde_json::Value>")]
    pub from: Option<toml::Value>,
    /// Keeps the rows up to and including this date, week, month or year.
    #[schemars(with = "Option<serde_json::Value>")]
    pub until: Option<toml::Value>,
    /// Keeps the last observation of each such period.
    pub every: Option<Period>,
    /// Takes each observation's change from the one before.
    pub transform: Option<Transform>,
    /// Divides by the mean of the fitted law, so that it becomes 1.
    pub relative: bool,
    /// Multiplies by this, after `transform` and `relative`.
    pub scale: Option<f64>,
    /// Adds this, last of all.
    pub shift: Option<f64>,
    /// How many of the latest observations the law is fitted to, and how many ahead the ball is to cover. Left out: 26.
    #[serde(deserialize_with = "optional_whole")]
    pub window: Option<u64>,
    /// The chance that the ball holds the next window's law. Left out: 0.9.
    pub confidence: Option<f64>,
    /// The most values with weight. Left out: 5.
    #[serde(deserialize_with = "optional_whole")]
    pub points: Option<u64>,
    /// Fits a law for each previous value.
    pub persistent: bool,
    /// The lowest reachable value. Left out, it lies a little below all that was observed.
    pub lowest: Option<f64>,
    /// The highest reachable value. Left out, it lies a little above all that was observed.
    pub highest: Option<f64>,
}

/// A measure of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transform {
    /// This observation less the one before.
    Difference,
    /// This observation over the one before.
    Ratio,
    /// The logarithm of the ratio.
    LogReturn,
}

/// A value as a cell would hold it.
pub(super) fn text(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The user's own marks in a series.
#[derive(Default)]
pub(super) struct Codes {
    pub missing: Vec<String>,
    pub zero: Option<String>,
}

impl ShockData {
    pub(super) fn codes(&self) -> Codes {
        let missing = match &self.missing {
            Some(toml::Value::Array(codes)) => codes.iter().map(text).collect(),
            code => code.iter().map(text).collect(),
        };
        Codes { missing, zero: self.zero.clone() }
    }

    pub(super) fn fitting(&self, order: f64) -> CalibrateOptions {
        let usual = CalibrateOptions::default();
        CalibrateOptions {
            window: self.window.map_or(usual.window, |window| window as usize),
            confidence: self.confidence.unwrap_or(usual.confidence),
            points: self.points.map_or(usual.points, |points| points as usize),
            order,
            persistent: self.persistent,
            lowest: self.lowest,
            highest: self.highest,
        }
    }
}
