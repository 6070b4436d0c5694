//! A shock fitted to a series: from a file's column to its history, in the model's units, and on to a law.

pub(crate) mod dates;
mod options;
mod order;
pub(crate) mod section;
mod table;

use std::path::Path;

use hedgefield::Error;
use hedgefield::calibrate::{Calibration, calibrate};
use serde::Serialize;

use crate::Diagnostic;
use crate::sheet::Fault;
use options::Transform;
pub use options::{ShockData, Spelling};
use table::Table;

/// A fitted shock, and where it came from.
#[derive(Clone, Debug, Serialize)]
pub struct Calibrated {
    /// The values, the law, the radius and the evidence.
    #[serde(flatten)]
    pub fit: Calibration,
    /// The file's name, without its folder.
    pub file: Option<String>,
    /// The series' heading.
    pub column: Option<String>,
    /// The first and the last observation's date, as the file writes them.
    pub dates: Option<[String; 2]>,
    /// How many observations were missing, after any thinning.
    pub missing: usize,
    /// The level that `relative` divided by.
    pub usual_level: Option<f64>,
    /// The filters that chose its rows, each as `heading = cell`.
    #[serde(skip)]
    pub filters: Vec<String>,
    /// The series as it was fitted, oldest first.
    #[serde(skip)]
    pub history: Vec<f64>,
}

/// Why a series cannot be fitted.
enum Refusal {
    /// The observation at this place has no logarithm or ratio.
    NotPositive(usize),
    Other(Error),
}

const NOT_POSITIVE: &str = "a ratio or a log return needs positive numbers";
const TRY_DIFFERENCES: &str = "take differences instead, or leave that observation blank";

impl ShockData {
    /// Fits the series in a file, for the Wasserstein distance of this `order`.
    pub fn fit_file(&self, path: &Path, order: f64, spelling: Spelling) -> Result<Calibrated, Diagnostic> {
        let mut table = Table::read(path, self, spelling)?;
        let columns = table.arrange(self).map_err(|fault| fault.in_file(&table.name))?;
        let series: Vec<f64> = table.rows.iter().map(|row| row.value).collect();
        let fitted = self.fit(&series, order).map_err(|refusal| match refusal {
            Refusal::NotPositive(at) => {
                let problem = format!("{NOT_POSITIVE}, and this is {}", series[at]);
                Fault::new(table.rows[at].line, problem, TRY_DIFFERENCES).in_file(&table.name)
            }
            Refusal::Other(error) => {
                let crate::diagnostic::Problem { key, problem, mend, .. } = error.into();
                let key = if key == "data" { &table.header[table.column] } else { &key };
                Diagnostic::in_file(&table.name, &format!("{key}: {problem}"), &mend)
            }
        })?;
        let observed = || table.rows.iter().filter(|row| !row.value.is_nan());
        let ends = observed().next().zip(observed().next_back()).filter(|_| !columns.is_empty());
        Ok(Calibrated {
            file: path.file_name().map(|name| name.to_string_lossy().into()),
            column: Some(table.header[table.column].clone()),
            dates: ends.map(|(first, last)| [first.date(&columns), last.date(&columns)]),
            filters: self.filters.iter().map(|(heading, cell)| format!("{heading} = {cell}")).collect(),
            ..fitted
        })
    }

    /// Fits a series that runs from oldest to newest, with NaN where an observation is missing.
    pub fn fit_series(&self, series: &[f64], order: f64) -> hedgefield::Result<Calibrated> {
        self.fit(series, order).map_err(|refusal| match refusal {
            Refusal::NotPositive(at) => Error::invalid(
                "data",
                format!("{NOT_POSITIVE}, and entry {at} is {}", series[at]),
                TRY_DIFFERENCES,
            ),
            Refusal::Other(error) => error,
        })
    }

    fn fit(&self, series: &[f64], order: f64) -> Result<Calibrated, Refusal> {
        let refuse = |key, problem: String, mend| Err(Refusal::Other(Error::invalid(key, problem, mend)));
        let (scale, shift) = (self.scale.unwrap_or(1.0), self.shift.unwrap_or(0.0));
        if !scale.is_normal() {
            return refuse(
                "scale",
                format!("{scale} is not allowed here"),
                "use a finite number other than 0",
            );
        } else if !shift.is_finite() {
            return refuse("shift", format!("{shift} is not allowed here"), "use a finite number");
        }
        let mut history = self.changes(series)?;
        // A change across a gap spans several steps, so it goes with the gap.
        history.retain(|value| !value.is_nan());
        let usual_level = self.relative.then(|| history.iter().sum::<f64>() / history.len() as f64);
        if self.relative && (usual_level == Some(0.0) || history.iter().any(|&value| value < 0.0)) {
            let problem = "the series has negative values or only zeros, so its mean is no usual level";
            return refuse("relative", problem.into(), "use `scale` and `shift` instead");
        }
        history.iter_mut().for_each(|value| *value = *value / usual_level.unwrap_or(1.0) * scale + shift);
        let fit = calibrate(&history, &self.fitting(order)).map_err(Refusal::Other)?;
        let missing = series.iter().filter(|value| value.is_nan()).count();
        Ok(Calibrated {
            fit,
            file: None,
            column: None,
            dates: None,
            missing,
            usual_level,
            filters: Vec::new(),
            history,
        })
    }

    fn changes(&self, series: &[f64]) -> Result<Vec<f64>, Refusal> {
        let Some(transform) = self.transform else { return Ok(series.to_vec()) };
        if let Some(at) = series.iter().position(|&value| value <= 0.0 && transform != Transform::Difference)
        {
            return Err(Refusal::NotPositive(at));
        }
        let change = |pair: &[f64]| match transform {
            Transform::Difference => pair[1] - pair[0],
            Transform::Ratio => pair[1] / pair[0],
            Transform::LogReturn => (pair[1] / pair[0]).ln(),
        };
        Ok(series.windows(2).map(change).collect())
    }
}

impl Calibrated {
    /// The keys of `[shock]`, each as `key = value` in TOML.
    pub fn shock_keys(&self) -> Vec<String> {
        let Calibration { values, law, last, .. } = &self.fit;
        let law = match &law.0[..] {
            [law] => format!("{law:?}"),
            rows => {
                format!("[\n{}]", String::from_iter(rows.iter().map(|row| format!("  {row:?},\n"))))
            }
        };
        let last = last.map(|last| format!("last = {last:?}"));
        [format!("values = {values:?}"), format!("law = {law}")].into_iter().chain(last).collect()
    }
}
