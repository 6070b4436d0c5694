//! The gaps of a model's limits as linear functions of the decision, and the check that decisions meet them.

use crate::error::{Error, ErrorKind, Result};
use crate::population::{Batch, Limit, Model};

/// A limit holds if its gap is within this share of the size of its terms.
pub(crate) const LIMIT_SLACK: f64 = 1e-9;

/// A gap this small is rounding whatever its terms, so that a budget which is spent exactly needs no slopes.
const ROUNDING: f64 = 1e-15;

/// Terms may cancel, so their size is at least this share of what the decision could make of them.
const REACH: f64 = 1e-4;

/// How a model's limits depend on its decisions.
pub(crate) struct Gaps<'a> {
    model: &'a Model,
    /// The entries of each limit, with all the actions of any state that it counts.
    entries: Vec<Vec<usize>>,
    /// Limits that share no entries, so that one gradient gives the slopes of all.
    rounds: Vec<Vec<usize>>,
    /// For each entry of a decision, the largest size of its values.
    reach: Vec<f64>,
}

/// The gaps at a batch's decisions, and their slopes. Every column has one entry for each case.
pub(crate) struct Slopes {
    cases: usize,
    gaps: Vec<f64>,
    sizes: Vec<f64>,
    /// For each limit, a column for each of its entries.
    slopes: Vec<Vec<f64>>,
}

impl Limit {
    /// By how much a gap breaks it, if that is above 0.
    pub(crate) fn excess(&self, gap: f64) -> f64 {
        if self.is_equality { gap.abs() } else { gap }
    }
}

impl Slopes {
    pub fn gap(&self, limit: usize, case: usize) -> f64 {
        self.gaps[limit * self.cases + case]
    }

    /// The size of a gap's terms, which [`LIMIT_SLACK`] is a share of.
    pub fn size(&self, limit: usize, case: usize) -> f64 {
        self.sizes[limit * self.cases + case]
    }

    /// One of [`Self::of`].
    pub fn at(&self, limit: usize, place: usize, case: usize) -> f64 {
        self.slopes[limit][place * self.cases + case]
    }

    /// The column of slopes for the entry at one place of a limit's.
    pub fn column(&self, limit: usize, place: usize) -> &[f64] {
        &self.slopes[limit][place * self.cases..][..self.cases]
    }

    /// A gap's slope in each of its [entries](Gaps::entries). That of a state's first action is 0, so each of the
    /// others is the effect of moving the state's agents from the first action to it.
    pub fn of(&self, limit: usize, case: usize) -> impl Iterator<Item = f64> {
        self.slopes[limit].iter().skip(case).step_by(self.cases).copied()
    }
}

impl<'a> Gaps<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (actions, structure) = (model.actions.count(), model.structure());
        let policy = model.states.count() * actions;
        let levers = structure.lever_entries().map(|lever| lever.domain.bounds().map(f64::abs));
        let reach = std::iter::repeat_n(1.0, policy).chain(levers.map(|[low, high]| low.max(high)));
        let widened = |limit: &Limit| {
            let mut states =
                Vec::from_iter(limit.entries.iter().filter(|&&own| own < policy).map(|own| own / actions));
            states.dedup();
            let levers = limit.entries.iter().copied().filter(|&own| own >= policy);
            states.iter().flat_map(|state| state * actions..(state + 1) * actions).chain(levers).collect()
        };
        let entries: Vec<Vec<usize>> = structure.limit_list().iter().map(widened).collect();
        let (mut rounds, mut uses) = (Vec::<Vec<usize>>::new(), vec![0; model.decision_len()]);
        for (limit, entries) in entries.iter().enumerate() {
            let round = entries.iter().map(|&entry| uses[entry]).max().unwrap_or(0);
            entries.iter().for_each(|&entry| uses[entry] = round + 1);
            rounds.resize(rounds.len().max(round + 1), Vec::new());
            rounds[round].push(limit);
        }
        Self { model, entries, rounds, reach: reach.collect() }
    }

    pub fn list(&self) -> &'a [Limit] {
        self.model.structure().limit_list()
    }

    /// The entries of a decision that a limit has slopes in, rising: its levers, and whole states.
    pub fn entries(&self, limit: usize) -> &[usize] {
        &self.entries[limit]
    }

    /// A column of gaps for each limit.
    pub fn values(&self, batch: &Batch) -> Result<Vec<f64>> {
        let mut gaps = vec![0.0; self.list().len() * batch.len()];
        if let Some(limits) = self.model.structure().limits.as_ref().filter(|_| !gaps.is_empty()) {
            limits.gaps.values(batch, &mut gaps)?;
        }
        let Some(place) = gaps.iter().position(|gap| !gap.is_finite()) else { return Ok(gaps) };
        let (limit, case) = (&self.list()[place / batch.len()], place % batch.len());
        let situation = self.model.vocabulary().situation(batch, case);
        let problem = format!("the two sides of `{}` differ by {} {situation}", limit.name, gaps[place]);
        let hint = "make both finite numbers for every population";
        Err(Error::invalid(&limit.key, problem, hint).of_kind(ErrorKind::AtPopulation))
    }

    /// The gaps and their slopes at any decisions.
    pub fn slopes(&self, batch: &Batch) -> Result<Slopes> {
        self.with_slopes(batch, self.values(batch)?)
    }

    /// Likewise, unless every case plainly meets every limit.
    pub fn in_doubt(&self, batch: &Batch) -> Result<Option<Slopes>> {
        let gaps = self.values(batch)?;
        let mut columns = self.list().iter().zip(gaps.chunks(batch.len().max(1)));
        let doubt = columns.any(|(limit, gaps)| gaps.iter().any(|&gap| limit.excess(gap) > ROUNDING));
        doubt.then(|| self.with_slopes(batch, gaps)).transpose()
    }

    fn with_slopes(&self, batch: &Batch, gaps: Vec<f64>) -> Result<Slopes> {
        let (cases, actions) = (batch.len(), self.model.actions.count());
        let (mut sizes, mut slopes) = (vec![0.0; gaps.len()], vec![Vec::new(); self.entries.len()]);
        let (mut weights, mut gradient) = (vec![0.0; gaps.len()], Batch::of(self.model));
        for (round, limits) in self.rounds.iter().zip(self.model.structure().limits.iter().cycle()) {
            weights.fill(0.0);
            round.iter().for_each(|limit| weights[limit * cases..][..cases].fill(1.0));
            gradient.resize(0);
            gradient.resize(cases);
            limits.gaps.gradient(batch, &weights, &mut gradient)?;
            for &limit in round {
                let (sizes, slopes) = (&mut sizes[limit * cases..][..cases], &mut slopes[limit]);
                let mut constants = gaps[limit * cases..][..cases].to_vec();
                for &entry in &self.entries[limit] {
                    let (raw, values) = (gradient.decision(entry), batch.decision(entry));
                    let first = (entry / actions < self.model.states.count())
                        .then(|| gradient.policy(entry / actions, 0));
                    slopes.extend((0..cases).map(|case| {
                        let slope = raw[case] - first.map_or(0.0, |first| first[case]);
                        constants[case] -= slope * values[case];
                        sizes[case] +=
                            (slope * values[case]).abs() + REACH * self.reach[entry] * raw[case].abs();
                        slope
                    }));
                }
                sizes.iter_mut().zip(constants).for_each(|(size, constant)| *size += constant.abs());
            }
        }
        Ok(Slopes { cases, gaps, sizes, slopes })
    }

    /// The limits that a case breaks by more than a share of their size.
    pub fn broken(&self, slopes: &Slopes, case: usize, slack: f64) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(move |&limit| {
            self.list()[limit].excess(slopes.gap(limit, case))
                > ROUNDING.max(slack * slopes.size(limit, case))
        })
    }

    /// Writes whether each case's decision meets all the limits.
    pub fn mark(&self, batch: &Batch, feasible: &mut [bool]) -> Result<()> {
        let slopes = self.in_doubt(batch)?;
        for (case, feasible) in feasible.iter_mut().enumerate() {
            *feasible =
                slopes.as_ref().is_none_or(|own| self.broken(own, case, LIMIT_SLACK).next().is_none());
        }
        Ok(())
    }

    /// Refuses decisions that break a limit. `key` is that of whatever took them.
    pub fn check(&self, key: &str, batch: &Batch) -> Result<()> {
        let Some(slopes) = self.in_doubt(batch)? else { return Ok(()) };
        let first = |case| self.broken(&slopes, case, LIMIT_SLACK).next().map(|limit| (limit, case));
        let Some((limit, case)) = (0..batch.len()).find_map(first) else { return Ok(()) };
        let (own, place) = (&self.list()[limit], self.model.vocabulary().case(batch, case, None));
        let (step, excess) = (batch.step(), own.excess(slopes.gap(limit, case)) as f32);
        let problem = format!("at step {step}, it breaks the limit `{}` by {excess} {place}", own.name);
        Err(Error::invalid(key, problem, "keep its decisions within that limit, using `min` if need be"))
    }
}
