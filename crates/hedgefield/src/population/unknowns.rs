//! Parameters that are drawn once for each path, and never shown to a plan.

use std::sync::Arc;

use super::{Batch, Function, Model};
use crate::error::{Error, Result, checked_law};

/// The most parameters, and the most draws of one.
const MAX_UNKNOWNS: usize = 1000;
const MAX_DRAWS: usize = 1_000_000;

/// An unknown with more distinct values than this is reported by [`RANGES`] ranges of about equal chance.
const LISTED: usize = 7;
const RANGES: usize = 5;

/// A model's unknown parameters. Their values follow the previous levers in a situation.
#[derive(Clone, Default)]
pub struct Unknowns {
    /// Each is drawn apart from the others.
    pub list: Vec<Unknown>,
    /// The number in each state at the start, if that depends on them. The numbers are divided by their total.
    pub start: Option<Arc<dyn Function>>,
}

/// Some parameters that are drawn together, as one row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Unknown {
    columns: Vec<(String, Vec<f64>)>,
    law: Vec<f64>,
    cumulative: Vec<f64>,
}

/// The rows of an [`Unknown`], split by the value of one of its parameters.
pub(crate) struct Strata {
    /// For each row, its stratum.
    pub of_row: Vec<usize>,
    /// For each stratum, its least and its greatest value, and its chance.
    pub ranges: Vec<([f64; 2], f64)>,
}

impl Unknown {
    /// One parameter. Without a `law`, its values are equally likely.
    pub fn new(name: &str, values: Vec<f64>, law: Option<&[f64]>) -> Result<Self> {
        if !(1..=MAX_DRAWS).contains(&values.len()) {
            let (problem, hint) =
                (format!("there are {} values", values.len()), format!("give 1 to {MAX_DRAWS}"));
            return Err(Error::invalid(format!("unknown.{name}.values"), problem, hint));
        }
        let law = match law {
            Some(law) => checked_law(&format!("unknown.{name}.law"), law, values.len())?,
            None => vec![(values.len() as f64).recip(); values.len()],
        };
        let cumulative = law.iter().scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        let mut unknown = Self { columns: Vec::new(), cumulative: cumulative.collect(), law };
        unknown.join(name, values).map(|()| unknown)
    }

    /// Adds a parameter that is drawn from the same row.
    pub fn join(&mut self, name: &str, values: Vec<f64>) -> Result<()> {
        let key = format!("unknown.{name}.values");
        if values.len() != self.law.len() {
            let problem = format!("there are {} values for {} draws", values.len(), self.law.len());
            return Err(Error::invalid(key, problem, "give one for each draw"));
        } else if let Some(place) = values.iter().position(|value| !value.is_finite()) {
            let problem = format!("{} is not allowed here", values[place]);
            return Err(Error::invalid(format!("{key}.{place}"), problem, "use a finite number"));
        }
        self.columns.push((name.into(), values));
        Ok(())
    }

    /// Each parameter's name, and its value in each row.
    pub fn columns(&self) -> &[(String, Vec<f64>)] {
        &self.columns
    }

    /// The chance of each row.
    pub fn law(&self) -> &[f64] {
        &self.law
    }

    /// The row that a number from 0 to 1 picks.
    pub(crate) fn row(&self, level: f64) -> usize {
        let level = level * self.cumulative[self.law.len() - 1];
        self.cumulative.partition_point(|&sum| sum <= level).min(self.law.len() - 1)
    }

    pub(crate) fn strata(&self, values: &[f64]) -> Strata {
        let mut rows = Vec::from_iter((0..values.len()).filter(|&row| self.law[row] > 0.0));
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let alike = || rows.chunk_by(|&a, &b| values[a] == values[b]);
        let (is_listed, mut below) = (alike().count() <= LISTED, 0.0);
        let mut strata = Strata { of_row: vec![0; values.len()], ranges: Vec::new() };
        for rows in alike() {
            let (value, chance) = (values[rows[0]], rows.iter().map(|&row| self.law[row]).sum::<f64>());
            if is_listed || (below + chance / 2.0) * RANGES as f64 >= strata.ranges.len() as f64 {
                strata.ranges.push(([value; 2], 0.0));
            }
            let last = strata.ranges.len() - 1;
            strata.ranges[last] = ([strata.ranges[last].0[0], value], strata.ranges[last].1 + chance);
            rows.iter().for_each(|&row| strata.of_row[row] = last);
            below += chance;
        }
        strata
    }
}

impl Unknowns {
    /// Every parameter's name, in the order of a situation.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.list.iter().flat_map(|unknown| unknown.columns.iter().map(|(name, _)| name))
    }

    /// Every parameter's mean, likewise.
    pub fn means(&self) -> impl Iterator<Item = f64> {
        self.list.iter().flat_map(|Unknown { columns, law, .. }| {
            columns
                .iter()
                .map(move |(_, values)| values.iter().zip(law).map(|(value, chance)| value * chance).sum())
        })
    }

    pub(super) fn validate(&self) -> Result<()> {
        match self.names().count() {
            ..=MAX_UNKNOWNS => Ok(()),
            count => Err(Error::invalid(
                "unknown",
                format!("there are {count} unknowns"),
                format!("keep to {MAX_UNKNOWNS}"),
            )),
        }
    }
}

impl Model {
    /// Gives each case its unknowns, from a `level` between 0 and 1 for each case and each of the list. Cases that are
    /// at the model's start then get the start that follows from their own.
    pub(crate) fn draw_unknowns(
        &self,
        batch: &mut Batch,
        mut level: impl FnMut(usize, usize) -> f64,
    ) -> Result<()> {
        let (Unknowns { list, start }, cases, states) =
            (&self.structure().unknowns, batch.len(), self.states.count());
        let mut first = self.known_len();
        for (place, unknown) in list.iter().enumerate() {
            for case in 0..cases {
                let row = unknown.row(level(case, place));
                for (entry, (_, values)) in (first..).zip(&unknown.columns) {
                    batch.situation_mut(entry)[case] = values[row];
                }
            }
            first += unknown.columns.len();
        }
        let is_usual = |usual: &Vec<f64>| {
            usual.iter().zip(batch.situation_of(0)).all(|(a, b)| (a - b).abs() <= 1e-12 * a)
        };
        let Some(start) =
            start.as_ref().filter(|_| batch.step() == 0 && self.start.as_ref().is_some_and(is_usual))
        else {
            return Ok(());
        };
        let mut numbers = vec![0.0; states * cases];
        start.values(batch, &mut numbers)?;
        for case in 0..cases {
            let own = || numbers[case..].iter().step_by(cases);
            let total: f64 = own().sum();
            if !(total > 0.0 && total.is_finite() && own().all(|&number| number >= 0.0)) {
                let values =
                    self.structure().unknowns.names().zip(batch.situation_of(case).skip(self.known_len()));
                let values =
                    Vec::from_iter(values.map(|(name, value)| format!("{name} = {value}"))).join(", ");
                let hint = "keep every entry at 0 or more for every value of the unknowns";
                return Err(Error::invalid("start", format!("this is no population where {values}"), hint));
            }
            own().enumerate().for_each(|(state, number)| batch.situation_mut(state)[case] = number / total);
        }
        Ok(())
    }
}
