//! Which series to take from a table, and what to fit to it. These are also the keys of a calibrated `[shock]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hedgefield::calibrate::CalibrateOptions;
use hedgefield::options::optional_whole;
use schemars::JsonSchema;
use serde::Deserialize;

/// A shock that is fitted to its history.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShockData {
    /// A CSV or TSV file. In a model file, the path starts from that file's folder.
    pub data: Option<PathBuf>,
    /// The heading of the series. It may be left out if the other columns are dates.
    pub column: Option<String>,
    /// Keeps only the rows with these cells, as heading = cell.
    #[serde(rename = "where")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub filters: BTreeMap<String, toml::Value>,
    /// The heading of the dates, or "oldest-first" or "newest-first" to go by the order of the rows.
    pub date: Option<String>,
    /// How to read a date such as 01/02/2024, if no other date in the column tells.
    pub date_order: Option<DateOrder>,
    /// Keeps the last observation of each such period.
    pub every: Option<Period>,
    /// Takes each observation's change from the one before.
    pub transform: Option<Transform>,
    /// Divides by the mean of the whole history, so that 1 is the usual level.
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

/// Which of the day and the month is written first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A calendar period. Weeks start on Monday.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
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

impl ShockData {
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

/// Where the options were given, which decides how a mend spells them.
#[derive(Clone, Copy, Debug)]
pub enum Spelling {
    /// `--every week`
    Flags,
    /// `shock.every = "week"`
    Keys,
    /// `every="week"`
    Keywords,
}

impl Spelling {
    pub(super) fn option(self, key: &str, value: &str) -> String {
        match self {
            Self::Flags => format!("`--{} {value}`", key.replace('_', "-")),
            Self::Keys => format!("`shock.{key} = {value:?}`"),
            Self::Keywords => format!("`{key}={value:?}`"),
        }
    }

    pub(super) fn filters(self, filters: &[(&str, &str)]) -> String {
        let each = filters.iter().map(|(name, cell)| match self {
            Self::Flags if name.contains(' ') || cell.contains(' ') => format!("--where \"{name}={cell}\""),
            Self::Flags => format!("--where {name}={cell}"),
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
