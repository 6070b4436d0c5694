//! What a plan sees when it cannot see the population, and what it remembers of that.
//!
//! The memory is part of the situation, so a model with observations is still Markov for its simulator and its
//! adversary. It has a *series* for each observation and each lever: the latest values, and moving averages of the rest.

use std::ops::Range;
use std::sync::Arc;

use super::{Function, Model, Structure};
use crate::error::{Error, Result};

/// The readings that a plan sees one by one, after those that have not come in.
const WINDOW: usize = 4;

/// What each moving average keeps of itself in a step: one for the last few steps, and one for a whole season.
pub(super) const DECAYS: [f64; 2] = [0.7, 0.97];

/// The most values of a lever that are kept one by one. With more levers than the second number, only one is.
const LEVER_LAGS: usize = 8;
const FEW_LEVERS: usize = 32;

/// The longest delay, the largest error, and the most readings in a step.
const MAX_DELAY: usize = 100;
const MAX_ERROR: f64 = 3.0;
const MAX_READINGS: usize = 1000;

/// All that a plan sees, besides its own levers.
#[derive(Clone)]
pub struct Observations {
    /// The observations.
    pub list: Vec<Observation>,
    /// The true value of each of their entries, in a situation.
    pub values: Arc<dyn Function>,
    /// The places of the stocks that follow from the levers and the calendar alone.
    pub seen_stocks: Vec<usize>,
}

/// Something that is measured at the start of each step.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// Its name.
    pub name: String,
    /// The places of the groups that it is measured for. It has an entry for each combination.
    pub by: Vec<usize>,
    /// The steps until a reading comes in.
    pub delay: usize,
    /// A reading is the true value times `exp(error * N(0, 1))`.
    pub error: f64,
    /// Whether it is per head, so that [`Structure::population`] turns it into a count.
    pub per_head: bool,
}

impl Observation {
    /// The number of entries that each of its series takes in a situation. The reading that has just come in is
    /// `delay` places after the first, and older ones follow it.
    pub fn memory_len(&self) -> usize {
        self.delay + WINDOW + DECAYS.len()
    }

    /// Refuses a delay or an error out of range.
    pub fn validate(&self) -> Result<()> {
        let Self { name, delay, error, .. } = self;
        if *delay > MAX_DELAY {
            let hint = format!("count it in steps, from 0 to {MAX_DELAY}");
            Err(Error::invalid(
                format!("observe.{name}.delay"),
                format!("a delay of {delay} steps is too long"),
                hint,
            ))
        } else if !(0.0..=MAX_ERROR).contains(error) {
            let hint = format!("use 0 to {MAX_ERROR}: an error of about 10% is 0.1");
            Err(Error::invalid(format!("observe.{name}.error"), format!("{error} is not allowed here"), hint))
        } else {
            Ok(())
        }
    }
}

/// The entries of a situation that remember one reading or one lever.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    /// Its values, the newest first. The moving averages follow.
    pub lags: Range<usize>,
    pub delay: usize,
    pub error: f64,
}

impl Series {
    pub fn end(&self) -> usize {
        self.lags.end + DECAYS.len()
    }

    /// The entries that a plan sees.
    pub fn seen(&self) -> Range<usize> {
        self.lags.start + self.delay..self.end()
    }
}

impl Structure {
    /// The observations, one by one.
    pub fn observation_list(&self) -> &[Observation] {
        self.observations.as_ref().map_or(&[], |own| &own.list)
    }

    /// The observation of each reading of a step.
    pub fn readings(&self) -> impl Iterator<Item = &Observation> + Clone {
        self.observation_list().iter().flat_map(|own| std::iter::repeat_n(own, self.count(&own.by)))
    }

    /// The name of each of [`Self::readings`].
    pub fn reading_names(&self) -> Vec<String> {
        self.observation_list().iter().flat_map(|own| self.entry_names(&own.name, &own.by)).collect()
    }

    pub(super) fn validate_observations(&self) -> Result<()> {
        self.observation_list().iter().try_for_each(Observation::validate)?;
        let count =
            self.observation_list().iter().fold(0_usize, |all, own| all.saturating_add(self.count(&own.by)));
        if count > MAX_READINGS {
            let problem = format!("there are {count} observations, counting one for each group");
            return Err(Error::invalid("observe", problem, format!("keep to {MAX_READINGS}")));
        }
        Ok(())
    }
}

impl Model {
    /// The series of the readings, and those of the levers. There are none without observations.
    pub(crate) fn memory(&self) -> [Vec<Series>; 2] {
        let structure = self.structure();
        let Some(longest) = structure.readings().map(|own| own.delay).max() else {
            return Default::default();
        };
        let mut first = self.known_len() + structure.unknowns.names().count();
        let mut series = |lags: usize, delay: usize, error: f64| {
            let own = Series { lags: first..first + lags, delay, error };
            first = own.end();
            own
        };
        let readings =
            structure.readings().map(|own| series(own.delay + WINDOW, own.delay, own.error)).collect();
        let levers = structure.lever_entries().count();
        let lags = if levers > FEW_LEVERS { 1 } else { (longest + WINDOW).min(LEVER_LAGS) };
        [readings, (0..levers).map(|_| series(lags, 0, 0.0)).collect()]
    }

    /// For each reading and then each lever entry, the entries of a situation that hold the values which a plan sees one by
    /// one, the newest first, and how many steps ago the newest is about.
    pub fn recalled(&self) -> Vec<(Range<usize>, usize)> {
        let [readings, levers] = self.memory();
        let seen = |own: &Series| own.lags.start + own.delay..own.lags.end;
        readings
            .iter()
            .map(|own| (seen(own), own.delay))
            .chain(levers.iter().map(|own| (seen(own), 1)))
            .collect()
    }

    /// The name of each entry of the memory.
    pub(super) fn memory_names(&self) -> Vec<String> {
        let ([readings, levers], structure, mut names) = (self.memory(), self.structure(), Vec::new());
        for (all, own, first) in
            [(readings, structure.reading_names(), 0), (levers, structure.lever_names(), 1)]
        {
            for (series, name) in all.iter().zip(own) {
                let ago = |lag: usize| format!("{name} {lag} step{} ago", if lag == 1 { "" } else { "s" });
                names.extend((first..first + series.lags.len()).map(ago));
                names.extend(["recent", "long"].map(|span| format!("the {span} average of {name}")));
            }
        }
        names
    }

    /// This model with the whole population in view.
    pub(crate) fn fully_observed(&self) -> Self {
        self.clone().with(Structure { observations: None, ..self.structure().clone() })
    }
}
