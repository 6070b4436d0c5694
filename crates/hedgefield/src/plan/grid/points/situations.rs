//! A grid of whole situations: each population of another grid, with every combination of previous levels.
//!
//! A previous level is held exactly. Only where a limit can move a lever off its levels is it interpolated.
//! Stocks need no axis, since the grid takes only those that follow the calendar alone.

use std::ops::Range;
use std::sync::Arc;

use super::levers::{LeverLevels, place};
use super::{Grid, Layout, Policies, Stencils};
use crate::population::Model;

pub(crate) struct Situations {
    inner: Arc<dyn Grid>,
    states: usize,
    /// The number of entries in a situation.
    len: usize,
    levers: LeverLevels,
    /// The stocks before each step and after the last. Without a horizon they never change.
    stocks: Vec<Vec<f64>>,
}

impl Situations {
    /// The grid for a model, given one of populations. Without levers or stocks it is that one.
    pub fn over(
        inner: Arc<dyn Grid>,
        model: &Model,
        policies: &Policies,
        stocks: &[Vec<f64>],
    ) -> Arc<dyn Grid> {
        let (structure, states) = (model.structure(), model.states.count());
        if structure.levers.is_empty() && structure.stocks.is_empty() {
            return inner;
        }
        let (len, levers) = (model.situation_len(), policies.levers.clone());
        Arc::new(Self { inner, states, len, levers, stocks: stocks.to_vec() })
    }

    fn memories(&self) -> usize {
        self.levers.memories as usize
    }
}

impl Grid for Situations {
    fn points(&self) -> usize {
        self.inner.points() * self.memories()
    }

    fn pairs(&self, policies: &Policies) -> f64 {
        self.inner.pairs(policies) * self.levers.memories * self.levers.settings
    }

    fn width(&self) -> usize {
        self.inner.width() * self.levers.corners()
    }

    fn populations(&self, points: Range<usize>) -> Vec<f64> {
        self.situations(points, 0)
    }

    fn situations(&self, points: Range<usize>, step: usize) -> Vec<f64> {
        let (memories, stocks) = (self.memories(), self.stocks(step));
        let first = points.start / memories;
        let populations = self.inner.populations(first..points.end.div_ceil(memories));
        let mut all = vec![0.0; points.len() * self.len];
        for (point, situation) in points.zip(all.chunks_exact_mut(self.len)) {
            let (shares, rest) = situation.split_at_mut(self.states);
            shares.copy_from_slice(&populations[(point / memories - first) * self.states..][..self.states]);
            rest[..stocks.len()].copy_from_slice(stocks);
            self.levers.write_memory(point % memories, &mut rest[stocks.len()..]);
        }
        all
    }

    fn stocks(&self, step: usize) -> &[f64] {
        self.stocks.get(step).or(self.stocks.last()).map_or(&[], Vec::as_slice)
    }

    fn locate(&self, columns: &[f64], stencils: &mut Stencils) {
        let cases = columns.len() / self.len;
        self.inner.locate(&columns[..self.states * cases], stencils);
        let previous = columns[(self.len - self.levers.between.len()) * cases..].chunks_exact(cases.max(1));
        for ((&entry, &between), column) in
            self.levers.remembered.iter().zip(&self.levers.between).zip(previous)
        {
            let levels = &self.levers.levels[entry];
            stencils.add_axis(levels.len(), between, column.iter().map(|&value| place(levels, value)));
        }
    }

    fn layout(&self) -> Layout {
        self.inner.layout()
    }
}
