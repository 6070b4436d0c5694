//! The entries of a situation and of a decision.

use super::Model;
use crate::error::{Error, Result, checked_law};

impl Model {
    /// The number of entries in a [situation](super::Batch::situation).
    pub fn situation_len(&self) -> usize {
        let (structure, memory) = (self.structure(), self.memory());
        let unknowns = self.known_len() + structure.unknowns.names().count();
        memory.iter().flatten().last().map_or(unknowns, |series| series.end()) + structure.risk_list().len()
    }

    /// The number of its first entries that a user can know: the shares, the stocks and the previous levers.
    pub fn known_len(&self) -> usize {
        self.states.count() + self.structure().stocks.len() + self.structure().remembered().count()
    }

    /// The number of entries in a [decision](super::Batch::decision).
    pub fn decision_len(&self) -> usize {
        self.states.count() * self.actions.count() + self.structure().lever_entries().count()
    }

    /// The situation with these shares, and all else as it is before the first step. Unknowns are at their means.
    pub fn situation(&self, shares: &[f64]) -> Vec<f64> {
        let structure = self.structure();
        let mut situation = shares.to_vec();
        situation.extend(structure.stocks.iter().map(|stock| stock.start));
        situation.extend(structure.lever_entries().filter_map(|lever| lever.start));
        situation.extend(structure.unknowns.means());
        situation.resize(shares.len() + self.peaks().start - self.states.count(), 0.0);
        situation.extend(self.peaks().map(|_| -1.0));
        situation
    }

    /// Whether some numbers that a user gave go on past the shares.
    pub(crate) fn is_whole(&self, given: &[f64]) -> bool {
        given.len() == self.known_len() || given.len() == self.situation_len()
    }

    /// The [situation](Self::situation) with some shares, and perhaps stocks and previous levers, that a user gave. They
    /// are checked, and the shares rescaled to sum to 1.
    pub(crate) fn checked_situation(&self, key: &str, given: &[f64]) -> Result<Vec<f64>> {
        let (states, structure) = (self.states.count(), self.structure());
        if !self.is_whole(given) {
            return Ok(self.situation(&checked_law(key, given, states)?));
        }
        let stocks = structure.stocks.iter().map(|stock| (stock.name.as_str(), [0.0, f64::MAX]));
        let levers = structure.lever_entries().filter(|lever| lever.start.is_some());
        let bounds = stocks.chain(levers.map(|lever| (lever.name.as_str(), lever.domain.bounds())));
        for ((name, [least, most]), value) in bounds.zip(&given[states..]) {
            if !(least..=most).contains(value) {
                let most = if most == f64::MAX { "or more".into() } else { format!("to {most}") };
                return Err(Error::invalid(
                    key,
                    format!("`{name}` cannot be {value}"),
                    format!("use {least} {most}"),
                ));
            }
        }
        let mut situation = self.situation(&checked_law(key, &given[..states], states)?);
        situation[states..self.known_len()].copy_from_slice(&given[states..self.known_len()]);
        Ok(situation)
    }

    /// The name of each entry of a situation.
    pub fn situation_names(&self) -> Vec<String> {
        let (structure, levers) = (self.structure(), self.structure().lever_names());
        let mut names = self.states.names.clone();
        names.extend(structure.stocks.iter().map(|stock| stock.name.clone()));
        names.extend(structure.remembered().map(|entry| format!("previous({})", levers[entry])));
        names.extend(structure.unknowns.names().cloned().chain(self.memory_names()));
        names.extend(structure.risk_list().iter().map(|risk| format!("the peak of {}", risk.name)));
        names
    }
}
