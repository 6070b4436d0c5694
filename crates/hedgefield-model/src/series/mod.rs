//! A shock fitted to a series: from a file's column to its history, in the model's units, and on to a law.

mod body;
mod header;
mod options;
mod order;
mod reshape;
mod rows;
pub(crate) mod section;
mod values;

use std::path::Path;

use hedgefield::Error;
use hedgefield::calibrate::{Calibration, calibrate, calibrate_relative};
use schemars::JsonSchema;
use serde::Serialize;

use crate::table::{Fault, TableReader, TableSource};
use crate::{Diagnostic, Spelling};
pub use options::ShockData;
use options::Transform;
use rows::Series;
pub(crate) use values::is_blank;

/// The largest file, in bytes. The rows that pass the filters are held in memory.
const MAX_BYTES: u64 = 256 << 20;

/// A fitted shock, and where it came from.
#[derive(Clone, Debug, Serialize, JsonSchema)]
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
enum Unfit {
    Row(Fault),
    Other(Error),
}

impl ShockData {
    /// Fits the series in a file, for the Wasserstein distance of this `order`.
    pub fn fit_file(&self, path: &Path, order: f64) -> Result<Calibrated, Diagnostic> {
        self.fit_source(&path.into(), order)
    }

    /// [`Self::fit_file`], for a table that may be in memory.
    pub fn fit_source(&self, source: &TableSource, order: f64) -> Result<Calibrated, Diagnostic> {
        let score =
            |cells: &[String], below: &[Vec<String>]| header::score(cells, below, self.column.as_deref());
        let mut reader = TableReader::open(source, header::PERFECT, &score, header::is_row)?;
        let name = reader.name.clone();
        if source.bytes.is_none() && source.path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            let problem = format!("the file is larger than {} MiB", MAX_BYTES >> 20);
            return Err(Diagnostic::in_file(&name, &problem, "save the series and its dates on their own"));
        }
        let mut table = Series::read(&mut reader, self).map_err(|fault| fault.in_file(&name))?;
        table.drop_preamble();
        table.drop_footer();
        let column = header::label(&table.header, table.column);
        let fitted = self.fit_table(table, order).map_err(|refusal| match refusal {
            Unfit::Row(fault) => fault.in_file(&name),
            Unfit::Other(error) => {
                let crate::diagnostic::Problem { key, problem, hint, .. } = error.into();
                let key = if key == "data" { &column } else { &key };
                Diagnostic::in_file(&name, &format!("{key}: {problem}"), hint)
            }
        })?;
        let file = source.path.file_name().map(|name| name.to_string_lossy().into());
        Ok(Calibrated { file, column: Some(column), ..fitted })
    }

    /// Fits a series with NaN where an observation is missing. It is ordered by its `index`, as a file is by its
    /// other columns, or else runs from oldest to newest. Each level of the index has a name, and a label for each entry.
    pub fn fit_indexed(
        &self,
        series: &[f64],
        index: &[(String, Vec<String>)],
        order: f64,
    ) -> hedgefield::Result<Calibrated> {
        let table = Series::of(series, index, self).map_err(Unfit::Row);
        table.and_then(|table| self.fit_table(table, order)).map_err(|refusal| match refusal {
            Unfit::Row(Fault { line: 0, problem, hint }) => {
                Error::invalid("data", problem, hint.spelt(Spelling::Keywords))
            }
            Unfit::Row(Fault { line, problem, hint }) => {
                Error::invalid("data", format!("entry {line}: {problem}"), hint.spelt(Spelling::Keywords))
            }
            Unfit::Other(error) => error,
        })
    }

    fn fit_table(&self, mut table: Series, order: f64) -> Result<Calibrated, Unfit> {
        if !table.rows.iter().any(|row| row.cell.is_number()) {
            let text = table.rows.iter().rfind(|row| matches!(row.cell, values::Cell::Text));
            let example = text.map(|row| format!(", only cells such as `{:.60}`", row.cells[table.column]));
            let problem = format!("there are no numbers{}", example.unwrap_or_default());
            let hint = "choose another column or other rows, or write numbers like 1234.5, with no unit";
            return Err(Unfit::Other(Error::invalid("data", problem, hint)));
        }
        table.unnest();
        let (times, moments) = table.arrange(self).map_err(Unfit::Row)?;
        let values = table.values(self).map_err(Unfit::Row)?;
        let all = || (0..values.len()).collect();
        let places = self.every.map_or_else(all, |every| order::thinned(&moments, &values, every));
        let needs_positive = self.transform.is_some_and(|transform| transform != Transform::Difference);
        if let Some(&at) = places.iter().find(|&&at| needs_positive && values[at] <= 0.0) {
            let problem =
                format!("a ratio or a log return needs positive numbers, and this is {}", values[at]);
            let hint = "take differences instead, or leave that observation blank";
            return Err(Unfit::Row(Fault::new(table.rows[at].line, problem, hint)));
        }
        let series = Vec::from_iter(places.iter().map(|&at| values[at]));
        let observed = || places.iter().filter(|&&at| !values[at].is_nan()).map(|&at| &table.rows[at]);
        let ends = observed().next().zip(observed().next_back()).filter(|_| !times.is_empty());
        Ok(Calibrated {
            dates: ends.map(|(first, last)| [first.date(&times), last.date(&times)]),
            filters: self.filters.iter().map(|(heading, cell)| format!("{heading} = {cell}")).collect(),
            ..self.fit(&series, order).map_err(Unfit::Other)?
        })
    }

    fn fit(&self, series: &[f64], order: f64) -> hedgefield::Result<Calibrated> {
        let refuse =
            |key, number, hint| Err(Error::invalid(key, format!("{number} is not allowed here"), hint));
        let (scale, shift) = (self.scale.unwrap_or(1.0), self.shift.unwrap_or(0.0));
        if !scale.is_normal() {
            return refuse("scale", scale, "use a finite number other than 0");
        } else if !shift.is_finite() {
            return refuse("shift", shift, "use a finite number");
        }
        let mut history = self.changes(series);
        // A change across a gap spans several steps, so it goes with the gap.
        history.retain(|value| !value.is_nan());
        let options = self.fitting(order);
        let relative =
            self.relative.then(|| calibrate_relative(&history, scale, shift, &options)).transpose()?;
        let usual_level = relative.as_ref().map(|(_, level)| *level);
        history.iter_mut().for_each(|value| *value = *value / usual_level.unwrap_or(1.0) * scale + shift);
        let fit = relative.map_or_else(|| calibrate(&history, &options), |(fit, _)| Ok(fit))?;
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

    fn changes(&self, series: &[f64]) -> Vec<f64> {
        let Some(transform) = self.transform else { return series.to_vec() };
        let change = |pair: &[f64]| match transform {
            Transform::Difference => pair[1] - pair[0],
            Transform::Ratio => pair[1] / pair[0],
            Transform::LogReturn => (pair[1] / pair[0]).ln(),
        };
        series.windows(2).map(change).collect()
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
