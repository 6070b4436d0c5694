//! Paths by the values of their unknowns: how a controller fares under each, and a mean without the noise of their draw.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::paths::{Keep, Simulator, Start};
use super::total::Total;
use super::{Chance, Effort, Measured};
use crate::control::Controller;
use crate::error::Result;
use crate::runtime::progress::Observer;

/// A stratum with fewer paths than this has no mean worth correcting by.
const FEWEST_PATHS: usize = 8;

/// How a plan fares under the reference law, where one unknown has one value or lies in one range.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Stratum {
    /// The unknown's name.
    pub unknown: String,
    /// Its least and its greatest value here.
    pub values: [f64; 2],
    /// The chance of those.
    pub chance: f64,
    /// The plan's value.
    #[serde(flatten)]
    pub value: Measured,
    /// The total of each of the model's outcomes, per head.
    pub outcomes: Vec<Measured>,
    /// The chance of each of its events.
    pub events: Vec<Chance>,
}

/// One stratum's unknown, values and chance, and the numbers of its paths.
type Members<'a> = (&'a str, [f64; 2], f64, Vec<usize>);

impl Simulator<'_> {
    /// For each parameter, its strata among the first paths.
    fn members(&self, paths: usize) -> Vec<Vec<Members<'_>>> {
        let list = &self.model.structure().unknowns.list;
        let drawn = (0..paths).filter(|_| !list.is_empty() && matches!(self.start, Start::At(_)));
        let mut streams = Vec::from_iter(drawn.map(|number| self.other_stream(number)));
        let mut all = Vec::new();
        for unknown in list {
            let rows = Vec::from_iter(streams.iter_mut().map(|stream| unknown.row(stream.random())));
            for (name, values) in unknown.columns() {
                let strata = unknown.strata(values);
                let mut own = Vec::from_iter(
                    strata.ranges.iter().map(|&(ends, chance)| (&**name, ends, chance, Vec::new())),
                );
                rows.iter().enumerate().for_each(|(path, &row)| own[strata.of_row[row]].3.push(path));
                all.push(own);
            }
        }
        all
    }

    /// The first paths' totals, post-stratified: each less what its unknowns' strata add to the mean.
    pub(super) fn stratified(&self, totals: &[Total]) -> Vec<Total> {
        let mut totals = totals.to_vec();
        for strata in
            self.members(totals.len()).iter().filter(|own| own.iter().all(|own| own.3.len() >= FEWEST_PATHS))
        {
            let mean = |(.., paths): &Members| {
                paths.iter().map(|&path| totals[path].value).sum::<f64>() / paths.len() as f64
            };
            let means = Vec::from_iter(strata.iter().map(mean));
            let overall: f64 = strata.iter().zip(&means).map(|(own, mean)| own.2 * mean).sum();
            for ((.., paths), mean) in strata.iter().zip(means) {
                paths.iter().for_each(|&path| totals[path].value += overall - mean);
            }
        }
        totals
    }

    /// How a controller fares in each stratum that two or more paths fall in.
    pub fn by_unknown(
        mut self,
        controller: &dyn Controller,
        observer: &dyn Observer,
    ) -> Result<Vec<Stratum>> {
        if self.model.structure().unknowns.list.is_empty() {
            return Ok(Vec::new());
        }
        let effort = Effort { paths: 4 * Effort::FULL.paths, ..Effort::FULL };
        let count =
            self.set_length(None, effort, self.cost_of(controller, observer)?, 0)?.max(Effort::QUICK.paths);
        let all = self.run(
            controller,
            0..count,
            Keep { events: true, outcomes: true, ..Keep::default() },
            observer,
        )?;
        let stratum = |(name, values, chance, paths): Members| {
            let picked = |totals: &Vec<Total>| Vec::from_iter(paths.iter().map(|&path| totals[path]));
            let own = Measured::of_each(&[picked(&all.totals)])[0];
            Stratum {
                unknown: name.into(),
                values,
                chance,
                value: Measured { value: self.model.sense.apply(own.value), ..own },
                outcomes: Measured::of_each(&Vec::from_iter(all.outcomes.iter().map(picked))),
                events: Chance::of_each(&Vec::from_iter(
                    paths.iter().filter_map(|&path| all.met.get(path).cloned()),
                )),
            }
        };
        Ok(self.members(count).into_iter().flatten().filter(|own| own.3.len() > 1).map(stratum).collect())
    }
}
