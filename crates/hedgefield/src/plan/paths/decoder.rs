//! From a network's outputs to a decision that the model allows.
//!
//! The outputs are logits. A softmax turns those of one *block* into fractions, and each fraction sets one share or
//! lever between its bounds. Limits are met by [prices](super::prices) on the logits. Listed levels are reached by
//! rounding, which the gradient passes straight through.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::prices::{Priced, Row};
use crate::control::Enforcer;
use crate::error::Result;
use crate::population::{Batch, Domain, Model};
use crate::runtime::elementary::exp;

/// Past this a logit counts as no larger, so that a sum of exponentials is finite.
const MAX_LOGIT: f64 = 300.0;

/// A logit whose exponential is exactly 0.
const NO_CHANCE: f64 = -800.0;

/// A sum of shares this far above 1 is rounding.
const ROUNDING: f64 = 1e-12;

/// One entry of a decision that can be chosen.
#[derive(Clone)]
pub(crate) struct Variable {
    pub entry: usize,
    /// The entry of the action that takes the rest, unless it is a lever.
    pub rest: Option<usize>,
    pub low: f64,
    pub width: f64,
    /// The fractions that it may take, rising. Empty if it may take any.
    pub levels: Vec<f64>,
    /// The values that those give, exactly.
    listed: Vec<f64>,
}

#[derive(Clone)]
pub(crate) struct Decoder {
    pub variables: Vec<Variable>,
    pub blocks: Vec<Range<usize>>,
    pub rows: Vec<Row>,
    /// The decision in which every fraction is 0.
    pub least: Vec<f64>,
}

/// What a decision leaves behind for its gradient.
#[derive(Clone, Default)]
pub(crate) struct Decoded {
    /// A column for each variable, before any rounding.
    pub fractions: Vec<f64>,
    pub rows: Vec<Priced>,
}

impl Decoder {
    pub fn new(model: &Model) -> Result<Self> {
        let mut decoder = Self {
            variables: Vec::new(),
            blocks: Vec::new(),
            rows: Vec::new(),
            least: model.least_decision(),
        };
        let actions = model.actions.count();
        for (allowed, first) in model.allowed.iter().zip((0..).step_by(actions)) {
            let (shares, blocks) = (allowed.shares(actions), decoder.blocks.len());
            let rest = Some(first + shares[0].0);
            let others = shares[1..].iter().map(|(action, domain)| (first + action, domain));
            if allowed.domains().is_none() {
                decoder.add_block(others, rest);
                continue;
            }
            others.for_each(|own| decoder.add_block([own], rest));
            let excess = shares[1..].iter().map(|(_, domain)| domain.bounds()[1]).sum::<f64>() - 1.0;
            if excess > ROUNDING {
                decoder.rows.push(Row::of_state(&decoder, blocks..decoder.blocks.len()));
            }
        }
        for (entry, lever) in (model.states.count() * actions..).zip(model.structure().lever_entries()) {
            decoder.add_block([(entry, &lever.domain)], None);
        }
        let rows = Row::of_limits(&decoder, model)?;
        decoder.rows.extend(rows);
        Ok(decoder)
    }

    fn add_block<'a>(&mut self, entries: impl IntoIterator<Item = (usize, &'a Domain)>, rest: Option<usize>) {
        let first = self.variables.len();
        for (entry, domain) in entries {
            let ([low, high], mut listed) = (domain.bounds(), Vec::new());
            if let Domain::Levels(levels) = domain {
                listed.clone_from(levels);
                listed.sort_by(f64::total_cmp);
                listed.dedup();
            }
            let levels = listed.iter().map(|level| (level - low) / (high - low)).collect();
            self.variables.extend((high > low).then_some(Variable {
                entry,
                rest,
                low,
                width: high - low,
                levels,
                listed,
            }));
        }
        self.blocks.extend((self.variables.len() > first).then_some(first..self.variables.len()));
    }

    pub fn has_levels(&self) -> bool {
        self.variables.iter().any(|variable| !variable.levels.is_empty())
    }

    /// Writes the decisions for some logits, which it changes. Unless it `rounds`, levels count as ranges.
    pub fn decide(
        &self,
        limits: &Enforcer,
        logits: &mut [f64],
        rounds: bool,
        batch: &mut Batch,
        decoded: &mut Decoded,
    ) -> Result<()> {
        let cases = batch.len();
        batch.decision_columns_mut().zip(&self.least).for_each(|(column, &least)| column.fill(least));
        self.find_slopes(limits, batch, decoded)?;
        decoded.fractions.resize(logits.len(), 0.0);
        let mut sums = vec![0.0; cases];
        dispatch!(Level::new(), _ => {
            for block in &self.blocks {
                softmax(block, logits, &mut decoded.fractions, &mut sums);
            }
        });
        let settled = self.find_prices(logits, decoded, cases);
        let rounded = (rounds && self.has_levels()).then(|| self.rounded(decoded, cases));
        let (fractions, [_, decisions]) =
            (rounded.as_ref().unwrap_or(&decoded.fractions), batch.columns_mut());
        for (variable, fractions) in self.variables.iter().zip(fractions.chunks_exact(cases)) {
            let own = decisions[variable.entry * cases..][..cases].iter_mut().zip(fractions);
            match rounds && !variable.levels.is_empty() {
                true => own.for_each(|(own, fraction)| {
                    *own = variable.listed[variable.levels.partition_point(|level| level < fraction)]
                }),
                false => own.for_each(|(own, fraction)| *own = variable.low + variable.width * fraction),
            }
            if let Some(rest) = variable.rest {
                let rest = decisions[rest * cases..][..cases].iter_mut().zip(fractions);
                rest.for_each(|(rest, fraction)| *rest -= variable.width * fraction);
            }
        }
        if rounded.is_some() || !settled {
            self.fit_in_states(batch);
            limits.enforce(batch, &mut vec![true; cases])?;
        }
        for rest in self.variables.iter().filter_map(|variable| variable.rest) {
            batch
                .decision_mut(rest)
                .iter_mut()
                .for_each(|share| *share = if *share > 0.0 { *share } else { 0.0 });
        }
        Ok(())
    }

    /// Where rounding up has overfilled a state, takes the excess from its continuous shares.
    fn fit_in_states(&self, batch: &mut Batch) {
        for variable in self.variables.iter().filter(|variable| variable.levels.is_empty()) {
            let Some(rest) = variable.rest else { continue };
            for case in 0..batch.len() {
                let excess = (-batch.decision(rest)[case])
                    .min(batch.decision(variable.entry)[case] - variable.low)
                    .max(0.0);
                batch.decision_mut(variable.entry)[case] -= excess;
                batch.decision_mut(rest)[case] += excess;
            }
        }
    }

    /// From the derivatives in the decisions, writes those in the logits and adds to those in the situations.
    pub fn pull_back(
        &self,
        model: &Model,
        batch: &Batch,
        decoded: &Decoded,
        gradient: &mut Batch,
        slopes: &mut Vec<f64>,
        leak: f64,
    ) -> Result<()> {
        let cases = batch.len();
        slopes.clear();
        for &Variable { entry, rest, width, .. } in &self.variables {
            let own = gradient.decision(entry).iter();
            match rest {
                Some(rest) => {
                    slopes.extend(own.zip(gradient.decision(rest)).map(|(own, rest)| width * (own - rest)))
                }
                None => slopes.extend(own.map(|own| width * own)),
            }
        }
        self.pull_back_prices(model, batch, decoded, gradient, slopes, leak)?;
        let mut means = vec![0.0; cases];
        dispatch!(Level::new(), _ => {
            for block in &self.blocks {
                let (slopes, fractions) = (&mut slopes[columns(block, cases)], &decoded.fractions[columns(block, cases)]);
                weighted_means(fractions, slopes, &mut means);
                for (slopes, fractions) in slopes.chunks_exact_mut(cases).zip(fractions.chunks_exact(cases)) {
                    slopes.iter_mut().zip(fractions.iter().zip(&means)).for_each(|(own, (p, mean))| *own = p * (*own - mean));
                }
            }
        });
        Ok(())
    }

    /// The logits that give one decision.
    pub fn logits_of(&self, decision: &[f64]) -> Vec<f64> {
        let fraction = |own: &Variable| ((decision[own.entry] - own.low) / own.width).clamp(0.0, 1.0);
        let of_block = |block: &Range<usize>| {
            let fractions = self.variables[block.clone()].iter().map(fraction);
            let rest = (1.0 - fractions.clone().sum::<f64>()).max(f64::EPSILON.powi(2));
            fractions.map(move |own| (own / rest).ln().max(NO_CHANCE))
        };
        self.blocks.iter().flat_map(of_block).collect()
    }

    /// A column for each variable: the fraction that the decisions in a batch give it, or NaN where nobody is affected.
    pub fn fractions_of(&self, model: &Model, batch: &Batch) -> Vec<f64> {
        let mut fractions = Vec::new();
        for &Variable { entry, rest, low, width, .. } in &self.variables {
            let matters =
                |case: usize| rest.is_none() || batch.share(entry / model.actions.count())[case] > 0.0;
            let own = batch.decision(entry).iter().enumerate();
            fractions.extend(own.map(|(case, value)| {
                if matters(case) { ((value - low) / width).clamp(0.0, 1.0) } else { f64::NAN }
            }));
        }
        fractions
    }
}

/// Where the columns of some variables are.
#[inline(always)]
pub(super) fn columns(variables: &Range<usize>, cases: usize) -> Range<usize> {
    variables.start * cases..variables.end * cases
}

/// Writes one block's fractions. What they leave of 1 has the logit 0.
#[inline(always)]
pub(super) fn softmax(block: &Range<usize>, logits: &[f64], fractions: &mut [f64], sums: &mut [f64]) {
    let cases = sums.len();
    let fractions = &mut fractions[columns(block, cases)];
    for (own, &logit) in fractions.iter_mut().zip(&logits[columns(block, cases)]) {
        *own = exp(if logit < MAX_LOGIT { logit } else { MAX_LOGIT });
    }
    sums.fill(1.0);
    for column in fractions.chunks_exact(cases) {
        sums.iter_mut().zip(column).for_each(|(sum, own)| *sum += own);
    }
    for column in fractions.chunks_exact_mut(cases) {
        column.iter_mut().zip(&*sums).for_each(|(own, sum)| *own /= sum);
    }
}

/// For each case, the sum over a block of each fraction times its value.
#[inline(always)]
pub(super) fn weighted_means(fractions: &[f64], values: &[f64], means: &mut [f64]) {
    means.fill(0.0);
    for (fractions, values) in fractions.chunks_exact(means.len()).zip(values.chunks_exact(means.len())) {
        means.iter_mut().zip(fractions.iter().zip(values)).for_each(|(mean, (p, value))| *mean += p * value);
    }
}
