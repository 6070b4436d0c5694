//! The levels that the planner chooses from for each lever. They are the last digits of a choice.

use crate::population::{Domain, Lever, Model};

/// Levels closer than this share of their range are the same, but for rounding.
const SAME_LEVEL: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct LeverLevels {
    /// For each of the model's lever entries, its levels, rising.
    pub levels: Vec<Vec<f64>>,
    /// The entries whose previous values end a situation.
    pub remembered: Vec<usize>,
    /// For each of those, whether a limit can move it off its levels.
    pub between: Vec<bool>,
    /// The number of combinations of all levels, and of the remembered ones.
    pub settings: f64,
    pub memories: f64,
}

impl LeverLevels {
    /// The caller has checked that [`Self::counts`] are small.
    pub fn new(model: &Model, resolution: u64) -> Self {
        let own = |(lever, is_pinned): (&Lever, bool)| {
            let mut levels = even_levels(&lever.domain, resolution);
            // With its start among the levels, a plan can leave a lever alone, and the start lies on the grid.
            if let Some(start) = lever.start {
                let [least, most] = lever.domain.bounds();
                levels.retain(|level| (level - start).abs() > SAME_LEVEL * (most - least));
                levels.push(start);
            }
            levels.sort_by(f64::total_cmp);
            levels.dedup();
            levels.truncate(if is_pinned { 1 } else { levels.len() });
            levels
        };
        let levels = Vec::from_iter(entries(model).map(own));
        let remembered = Vec::from_iter(model.structure().remembered());
        let settings = levels.iter().map(|own| own.len() as f64).product();
        let memories = remembered.iter().map(|&entry| levels[entry].len() as f64).product();
        let is_limited =
            |entry| model.structure().limit_list().iter().any(|limit| limit.entries.contains(&entry));
        let between = (model.states.count() * model.actions.count()..)
            .zip(model.structure().lever_entries())
            .filter(|(_, lever)| lever.start.is_some())
            .map(|(entry, lever)| is_range(&lever.domain) && is_limited(entry))
            .collect();
        Self { levels, remembered, between, settings, memories }
    }

    /// The number of levels of each entry, without listing them.
    pub fn counts(model: &Model, resolution: u64) -> impl Iterator<Item = f64> {
        entries(model).map(move |(Lever { domain, start, .. }, is_pinned)| {
            let ([least, most], parts) = (domain.bounds(), resolution as f64);
            let place = start
                .filter(|_| is_range(domain))
                .map_or(0.0, |start| parts * (start - least) / (most - least));
            let extra = f64::from((place - place.round()).abs() > SAME_LEVEL * parts);
            if is_pinned { 1.0 } else { level_count(domain, resolution) + extra }
        })
    }

    /// The number of points over which the previous values of one situation are spread.
    pub fn corners(&self) -> usize {
        1 << self.between.iter().filter(|&&between| between).count()
    }

    /// Writes the previous values in one of the [`Self::memories`], of which the last entry varies fastest.
    pub fn write_memory(&self, mut memory: usize, previous: &mut [f64]) {
        for (&entry, value) in self.remembered.iter().zip(previous).rev() {
            let levels = &self.levels[entry];
            (*value, memory) = (levels[memory % levels.len()], memory / levels.len());
        }
    }

    /// The memory that is nearest to the previous values that end a situation.
    pub fn memory_of(&self, situation: &[f64]) -> usize {
        let previous = &situation[situation.len() - self.remembered.len()..];
        self.remembered.iter().zip(previous).fold(0, |memory, (&entry, &value)| {
            let (below, fraction) = place(&self.levels[entry], value);
            memory * self.levels[entry].len() + below + usize::from(fraction > 0.5)
        })
    }
}

/// Each lever entry, and whether a limit leaves it one value, so that any one level stands for all.
fn entries(model: &Model) -> impl Iterator<Item = (&Lever, bool)> {
    let (structure, first) = (model.structure(), model.states.count() * model.actions.count());
    let equalities =
        structure.limit_list().iter().filter(|limit| limit.is_equality && limit.entries.len() == 1);
    let pinned = std::collections::HashSet::<usize>::from_iter(equalities.map(|limit| limit.entries[0]));
    (first..).zip(structure.lever_entries()).map(move |(entry, lever)| {
        (lever, is_range(&lever.domain) && lever.start.is_none() && pinned.contains(&entry))
    })
}

/// Whether a domain has values that no list of levels holds.
pub(crate) fn is_range(domain: &Domain) -> bool {
    matches!(domain, Domain::Range { min, max } if min < max)
}

/// The length of [`even_levels`].
pub(super) fn level_count(domain: &Domain, resolution: u64) -> f64 {
    match domain {
        Domain::Levels(levels) => levels.len() as f64,
        range if is_range(range) => resolution as f64 + 1.0,
        _ => 1.0,
    }
}

/// The listed levels, or a range cut into so many equal parts.
pub(crate) fn even_levels(domain: &Domain, resolution: u64) -> Vec<f64> {
    match *domain {
        Domain::Levels(ref levels) => levels.clone(),
        Domain::Range { min, max } => {
            let inner = (0..resolution).map(|part| min + (max - min) * part as f64 / resolution as f64);
            inner.take_while(|_| min < max).chain([max]).collect()
        }
    }
}

/// The place of the last of some rising levels that is not above a value, and how far the value is towards the next.
#[inline]
pub(super) fn place(levels: &[f64], value: f64) -> (usize, f64) {
    let below = levels[1..].partition_point(|&level| level <= value);
    let towards = |above: &f64| ((value - levels[below]) / (above - levels[below])).max(0.0);
    (below, levels.get(below + 1).map_or(0.0, towards))
}
