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

impl ShockData {
    pub(super) fn missing_codes(&self) -> Vec<String> {
        match &self.missing {
            Some(toml::Value::Array(codes)) => codes.iter().map(text).collect(),
            code => code.iter().map(text).collect(),
        }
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

/// Where the options were given, which decides how a hint spells them.
#[derive(Clone, Copy, Debug)]
pub enum Spelling {
    /// `--every week`
    Flags,
    /// `shock.every = "week"`
    Keys,
    /// `every="week"`
    Keywords,
}

/// A word as a shell must be given it.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "=-+_.,:/".contains(letter))
    {
        word.into()
    } else if word.contains(['"', '$', '`', '!', '\\']) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        format!("\"{word}\"")
    }
}

impl Spelling {
    pub(super) fn option(self, key: &str, value: &str) -> String {
        self.setting(key, &quoted(value), &format!("{value:?}"))
    }

    pub(super) fn list(self, key: &str, values: &[String]) -> String {
        let words = Vec::from_iter(values.iter().map(|value| quoted(value)));
        self.setting(key, &words.join(&format!(" --{key} ")), &format!("{values:?}"))
    }

    pub(super) fn stop_at(self, line: u64) -> String {
        format!("add {}", self.setting("last_line", &line.to_string(), &line.to_string()))
    }

    fn setting(self, key: &str, words: &str, literal: &str) -> String {
        match self {
            Self::Flags => format!("`--{} {words}`", key.replace('_', "-")),
            Self::Keys => format!("`shock.{key} = {literal}`"),
            Self::Keywords => format!("`{key}={literal}`"),
        }
    }

    pub(super) fn filters(self, filters: &[(String, &str)]) -> String {
        let each = filters.iter().map(|(name, cell)| match self {
            Self::Flags => format!("--where {}", quoted(&format!("{name}={cell}"))),
            Self::Keys => format!("{name:?} = {cell:?}"),
            Self::Keywords => format!("{name:?}: {cell:?}"),
        });
        let each: Vec<String> = each.collect();
        match self {
            Self::Flags => format!("`{}`", each.join(" ")),
            Self::Keys => format!("`shock.where = {{ {} }}`", each.join(", ")),
            Self::Keywords => format!("`where={{{}}}`", each.join(", ")),
        }
    }
}
