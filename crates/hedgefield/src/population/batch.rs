//! The numbers that go into a step of the model and come out of it, stored by column.
//!
//! A *situation* is all that the future depends on: the share in each state, then each stock, then the previous
//! value of each lever that has a `start`. Any unknowns follow, and then what the core keeps for observations and
//! risks. A *decision* is the chance of each action in each state, then each lever.

use std::ops::Range;

use super::Model;
use super::differences::add_products;

/// Situations with a decision for each, at one step. Every column has one entry for each case.
#[derive(Clone, Debug)]
pub struct Batch {
    len: usize,
    step: usize,
    is_rough: bool,
    states: usize,
    actions: usize,
    stocks: usize,
    /// The first entries of a situation, which alone can move a step's results.
    known: usize,
    /// The number of entries in a situation, and in a decision.
    widths: [usize; 2],
    situations: Vec<f64>,
    decisions: Vec<f64>,
}

impl Batch {
    /// An empty batch for a model with so many states and actions, and no stocks or levers.
    pub fn new(states: usize, actions: usize) -> Self {
        let (widths, situations, decisions) = ([states, states * actions], Vec::new(), Vec::new());
        Self {
            len: 0,
            step: 0,
            is_rough: false,
            states,
            actions,
            stocks: 0,
            known: states,
            widths,
            situations,
            decisions,
        }
    }

    /// An empty batch for any model.
    pub fn of(model: &Model) -> Self {
        let (stocks, widths) =
            (model.structure().stocks.len(), [model.situation_len(), model.decision_len()]);
        Self {
            stocks,
            known: model.known_len(),
            widths,
            ..Self::new(model.states.count(), model.actions.count())
        }
    }

    /// Sets the number of cases. Every entry must then be written.
    pub fn resize(&mut self, len: usize) {
        self.len = len;
        self.situations.resize(len * self.widths[0], 0.0);
        self.decisions.resize(len * self.widths[1], 0.0);
    }

    /// Sets one case. `decision[state * actions + action]` is the chance of that action in that state.
    /// A short or empty list leaves the rest of its part as it is.
    #[inline]
    pub fn set(&mut self, case: usize, situation: &[f64], decision: &[f64]) {
        for (column, &entry) in situation.iter().enumerate() {
            self.situations[column * self.len + case] = entry;
        }
        for (column, &entry) in decision.iter().enumerate() {
            self.decisions[column * self.len + case] = entry;
        }
    }

    /// The number of cases.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no cases.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of the decision, from 0.
    #[inline]
    pub fn step(&self) -> usize {
        self.step
    }

    /// Sets [`Self::step`].
    pub fn set_step(&mut self, step: usize) {
        self.step = step;
    }

    /// Whether the results only guide a search, so that an error of 1e-4 in them does no harm.
    pub fn is_rough(&self) -> bool {
        self.is_rough
    }

    pub(crate) fn set_rough(&mut self, is_rough: bool) {
        self.is_rough = is_rough;
    }

    /// The share of the population in `state`.
    #[inline]
    pub fn share(&self, state: usize) -> &[f64] {
        self.situation(state)
    }

    /// A stock, by its place in [`Structure::stocks`](super::Structure::stocks).
    pub fn stock(&self, stock: usize) -> &[f64] {
        self.situation(self.states + stock)
    }

    /// The last value of a lever, by its place in [`Structure::remembered`](super::Structure::remembered).
    pub fn previous(&self, place: usize) -> &[f64] {
        self.situation(self.states + self.stocks + place)
    }

    /// The chance that an agent in `state` takes `action`.
    #[inline]
    pub fn policy(&self, state: usize, action: usize) -> &[f64] {
        self.decision(state * self.actions + action)
    }

    /// A lever's value, by its place in [`Structure::lever_entries`](super::Structure::lever_entries).
    pub fn lever(&self, entry: usize) -> &[f64] {
        self.decision(self.states * self.actions + entry)
    }

    /// One entry of the situations.
    #[inline]
    pub fn situation(&self, entry: usize) -> &[f64] {
        &self.situations[entry * self.len..][..self.len]
    }

    /// One entry of the decisions.
    #[inline]
    pub fn decision(&self, entry: usize) -> &[f64] {
        &self.decisions[entry * self.len..][..self.len]
    }

    /// Where to write [`Self::situation`].
    #[inline]
    pub fn situation_mut(&mut self, entry: usize) -> &mut [f64] {
        &mut self.situations[entry * self.len..][..self.len]
    }

    /// Where a [controller](crate::control::Controller) writes [`Self::decision`].
    #[inline]
    pub fn decision_mut(&mut self, entry: usize) -> &mut [f64] {
        &mut self.decisions[entry * self.len..][..self.len]
    }

    /// All columns of the situations, one after another, and likewise of the decisions.
    #[inline]
    pub fn columns(&self) -> [&[f64]; 2] {
        [&self.situations, &self.decisions]
    }

    /// Where to write [`Self::columns`].
    #[inline]
    pub fn columns_mut(&mut self) -> [&mut [f64]; 2] {
        [&mut self.situations, &mut self.decisions]
    }

    /// [`Self::decision_mut`] for each entry in turn.
    pub fn decision_columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.decisions.chunks_exact_mut(self.len.max(1))
    }

    /// Copies out as much of one case's situation as fits.
    #[inline]
    pub(crate) fn write_situation(&self, case: usize, situation: &mut [f64]) {
        for (entry, own) in situation.iter_mut().enumerate() {
            *own = self.situations[entry * self.len + case];
        }
    }

    /// One case's situation, as [`Self::set`] takes it.
    pub fn situation_of(&self, case: usize) -> impl Iterator<Item = f64> {
        self.situations[case..].iter().step_by(self.len).copied()
    }

    /// One case's decision, likewise.
    pub fn decision_of(&self, case: usize) -> impl Iterator<Item = f64> {
        self.decisions[case..].iter().step_by(self.len).copied()
    }

    /// Makes one case the same as one of another batch.
    pub(crate) fn copy_case(&mut self, case: usize, other: &Self, its: usize) {
        let len = self.len;
        for (own, others) in self.columns_mut().into_iter().zip(other.columns()) {
            own[case..]
                .iter_mut()
                .step_by(len)
                .zip(others[its..].iter().step_by(other.len))
                .for_each(|(a, b)| *a = *b);
        }
    }

    /// The entries of a situation, and of a decision, that a gradient is wanted in.
    pub(super) fn varied(&self) -> [usize; 2] {
        [self.known, self.widths[1]]
    }

    /// The entries that sum to 1 along with one of a situation (side 0) or of a decision (side 1), if any do.
    pub(super) fn simplex(&self, side: usize, entry: usize) -> Option<Range<usize>> {
        let size = [self.states, self.actions][side];
        let count = [self.states, self.states * self.actions][side];
        (entry < count).then(|| entry / size * size..(entry / size + 1) * size)
    }

    /// A state's share, and the chances of its actions, one column after another.
    #[inline]
    pub(crate) fn state_mut(&mut self, state: usize) -> (&mut [f64], &mut [f64]) {
        let policies = &mut self.decisions[state * self.actions * self.len..][..self.actions * self.len];
        (&mut self.situations[state * self.len..][..self.len], policies)
    }
}

/// What happens to each case of a [`Batch`], by shock value. Every column has one entry for each case.
#[derive(Clone, Debug)]
pub struct Step {
    len: usize,
    states: usize,
    /// The number of entries in a situation.
    width: usize,
    outcomes: usize,
    shocks: usize,
    payoffs: Vec<f64>,
    totals: Vec<f64>,
    next: Vec<f64>,
}

impl Step {
    /// An empty step for a model with so many states and shock values, and no stocks, levers or outcomes.
    pub fn new(states: usize, shocks: usize) -> Self {
        let (payoffs, totals, next) = (Vec::new(), Vec::new(), Vec::new());
        Self { len: 0, states, width: states, outcomes: 0, shocks, payoffs, totals, next }
    }

    /// An empty step for any model, with room for so many shock values.
    pub fn of(model: &Model, shocks: usize) -> Self {
        let (width, outcomes) = (model.situation_len(), model.structure().outcomes.len());
        Self { width, outcomes, ..Self::new(model.states.count(), shocks) }
    }

    /// A step of this one's size, with room for so many shock values.
    pub(crate) fn with_shocks(&self, shocks: usize) -> Self {
        let mut step = Self { width: self.width, outcomes: self.outcomes, ..Self::new(self.states, shocks) };
        step.resize(self.len);
        step
    }

    /// Sets the number of cases. Every entry must then be written.
    pub fn resize(&mut self, len: usize) {
        self.len = len;
        self.payoffs.resize(len * self.shocks, 0.0);
        self.totals.resize(len * self.shocks * self.outcomes, 0.0);
        self.next.resize(len * self.shocks * self.width, 0.0);
    }

    /// The population's mean reward, or cost, in the model's own terms.
    #[inline]
    pub fn payoff(&self, shock: usize) -> &[f64] {
        &self.payoffs[shock * self.len..][..self.len]
    }

    /// Where to write [`Step::payoff`].
    #[inline]
    pub fn payoff_mut(&mut self, shock: usize) -> &mut [f64] {
        &mut self.payoffs[shock * self.len..][..self.len]
    }

    /// What the step adds to one of the model's [outcomes](super::Structure::outcomes), per head.
    #[inline]
    pub fn outcome(&self, shock: usize, outcome: usize) -> &[f64] {
        &self.totals[(shock * self.outcomes + outcome) * self.len..][..self.len]
    }

    /// Where to write [`Step::outcome`].
    #[inline]
    pub fn outcome_mut(&mut self, shock: usize, outcome: usize) -> &mut [f64] {
        &mut self.totals[(shock * self.outcomes + outcome) * self.len..][..self.len]
    }

    /// An entry of the situation after the step: the share in a state or, counting on from those, a stock.
    #[inline]
    pub fn next(&self, shock: usize, entry: usize) -> &[f64] {
        &self.next[(shock * self.width + entry) * self.len..][..self.len]
    }

    /// Where to write [`Step::next`]. All that follows the stocks is filled in by the caller.
    #[inline]
    pub fn next_mut(&mut self, shock: usize, entry: usize) -> &mut [f64] {
        &mut self.next[(shock * self.width + entry) * self.len..][..self.len]
    }

    /// All columns of the payoffs, of the outcomes and of the next situations.
    pub fn columns_mut(&mut self) -> [&mut [f64]; 3] {
        [&mut self.payoffs, &mut self.totals, &mut self.next]
    }

    /// Takes from `all` what happens to each case under its own shock value.
    pub(crate) fn gather(&mut self, all: &Self, shocks: &[usize]) {
        for (own, all) in self.columns_mut().into_iter().zip([&all.payoffs, &all.totals, &all.next]) {
            let size = own.len();
            for (first, column) in own.chunks_exact_mut(shocks.len().max(1)).enumerate() {
                for (case, (own, shock)) in column.iter_mut().zip(shocks).enumerate() {
                    *own = all[shock * size + first * shocks.len() + case];
                }
            }
        }
    }

    /// Adds to each case's sum every result that the dynamics write, times its entry of `weights`.
    pub(super) fn weighted_sums(&self, weights: &Self, batch: &Batch, sums: &mut [f64]) {
        add_products(&self.payoffs, &weights.payoffs, weights.len, sums);
        add_products(&self.totals, &weights.totals, weights.len, sums);
        add_products(
            &self.next[..(batch.states + batch.stocks) * self.len],
            &weights.next,
            weights.len,
            sums,
        );
    }

    /// Writes one case's next situation, with the shares put back into the simplex so that rounding never builds up.
    #[inline]
    pub(crate) fn write_next(&self, case: usize, shock: usize, situation: &mut [f64]) {
        let (columns, mut total) = (self.next_columns(shock), 0.0);
        let (shares, rest) = situation.split_at_mut(self.states);
        for (state, share) in shares.iter_mut().enumerate() {
            let next = columns[state * self.len + case];
            *share = if next > 0.0 { next } else { 0.0 };
            total += *share;
        }
        shares.iter_mut().for_each(|share| *share /= total);
        (self.states..).zip(rest).for_each(|(entry, own)| *own = columns[entry * self.len + case]);
    }

    /// Where to write [`Self::next_columns`].
    pub(crate) fn next_columns_mut(&mut self, shock: usize) -> &mut [f64] {
        &mut self.next[shock * self.width * self.len..][..self.width * self.len]
    }

    #[inline]
    pub(crate) fn cases(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn shocks(&self) -> usize {
        self.shocks
    }

    /// The next situations under one shock value: a column for each entry, one after another.
    #[inline]
    pub fn next_columns(&self, shock: usize) -> &[f64] {
        &self.next[shock * self.width * self.len..][..self.width * self.len]
    }
}
