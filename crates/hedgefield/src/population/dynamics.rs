//! The trait that gives a model its behaviour.

use std::sync::Arc;

use crate::{Error, Result};

/// One step of the whole population, for many cases at once.
///
/// It is called from several threads, and must give each case a result that depends on that case
/// alone. Every population passed lies in the simplex.
pub trait Dynamics: Send + Sync {
    /// Writes the payoff and the next population of every case in `batch`, for every shock value.
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()>;

    /// Whether each call has a large fixed cost, as one into an interpreter has. It then gets larger batches.
    fn is_costly(&self) -> bool {
        false
    }

    /// Where one agent lands under one shock value. Only a simulation of N agents needs it.
    ///
    /// `batch` holds one case, which [`Self::step`] has accepted. Entry
    /// `(state * actions + action) * states + to` of `chances`, which starts at 0, takes the chance that
    /// an agent in `state` that takes `action` moves to `to`. Whoever doesn't move stays, so the entry
    /// for `state` itself is ignored, as are those of agents that don't exist.
    fn landings(&self, _batch: &Batch, _shock: usize, _chances: &mut [f64]) -> Result<()> {
        let hint = "implement `Dynamics::landings`, or simulate the infinite population";
        Err(Error::invalid("agents", "the model has no N-agent form", hint))
    }

    /// Named numbers that the code depends on. A saved policy records them, and names any that has changed.
    fn parameters(&self) -> &[(String, f64)] {
        &[]
    }

    /// These dynamics less a constant term of their payoff, and that term. A grid is fitted to the former, so that
    /// not even rounding lets the constant change it.
    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        None
    }

    /// The events that simulations count. [`Model::watching`](super::Model::watching) adds some to any model.
    fn events(&self) -> Option<&super::Events> {
        None
    }
}

/// Populations with a policy for each, stored by column: every slice has one entry per case.
#[derive(Clone, Debug)]
pub struct Batch {
    len: usize,
    states: usize,
    actions: usize,
    shares: Vec<f64>,
    policies: Vec<f64>,
}

impl Batch {
    /// An empty batch for a model with so many states and actions.
    pub fn new(states: usize, actions: usize) -> Self {
        Self { len: 0, states, actions, shares: Vec::new(), policies: Vec::new() }
    }

    /// Sets the number of cases. Every entry must then be written.
    pub fn resize(&mut self, len: usize) {
        self.len = len;
        self.shares.resize(len * self.states, 0.0);
        self.policies.resize(len * self.states * self.actions, 0.0);
    }

    /// Sets one case. `policy[state * actions + action]` is the chance of that action in that state.
    /// An empty list leaves its part of the case as it is.
    #[inline]
    pub fn set(&mut self, case: usize, shares: &[f64], policy: &[f64]) {
        for (column, &share) in shares.iter().enumerate() {
            self.shares[column * self.len + case] = share;
        }
        for (column, &chance) in policy.iter().enumerate() {
            self.policies[column * self.len + case] = chance;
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

    /// The share of the population in `state`.
    #[inline]
    pub fn share(&self, state: usize) -> &[f64] {
        &self.shares[state * self.len..][..self.len]
    }

    /// The chance that an agent in `state` takes `action`.
    #[inline]
    pub fn policy(&self, state: usize, action: usize) -> &[f64] {
        &self.policies[(state * self.actions + action) * self.len..][..self.len]
    }

    /// Where a [controller](crate::control::Controller) writes its decisions: [`Self::policy`] for each action of
    /// the first state, then of the next.
    pub fn policy_columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.policies.chunks_exact_mut(self.len.max(1))
    }

    /// Copies out one case's population.
    #[inline]
    pub(crate) fn write_shares(&self, case: usize, shares: &mut [f64]) {
        shares
            .iter_mut()
            .enumerate()
            .for_each(|(state, share)| *share = self.shares[state * self.len + case]);
    }

    /// One case's policy, as [`Self::set`] takes it.
    pub(crate) fn policy_of(&self, case: usize) -> impl Iterator<Item = f64> {
        self.policies[case..].iter().step_by(self.len).copied()
    }

    /// One case's share in each state, and then the share that takes each action.
    pub(crate) fn totals(&self, case: usize) -> impl Iterator<Item = f64> {
        let shares = (0..self.states).map(move |state| self.share(state)[case]);
        let taking = move |action| -> f64 {
            (0..self.states).map(|state| self.share(state)[case] * self.policy(state, action)[case]).sum()
        };
        shares.chain((0..self.actions).map(taking))
    }

    /// A state's share, and the chances of its actions, one column after another.
    #[inline]
    pub(crate) fn state_mut(&mut self, state: usize) -> (&mut [f64], &mut [f64]) {
        let policies = &mut self.policies[state * self.actions * self.len..][..self.actions * self.len];
        (&mut self.shares[state * self.len..][..self.len], policies)
    }
}

/// What happens to each case of a [`Batch`], by shock value. Every slice has one entry per case.
#[derive(Clone, Debug)]
pub struct Step {
    len: usize,
    states: usize,
    shocks: usize,
    payoffs: Vec<f64>,
    next: Vec<f64>,
}

impl Step {
    /// An empty step for a model with so many states and shock values.
    pub fn new(states: usize, shocks: usize) -> Self {
        Self { len: 0, states, shocks, payoffs: Vec::new(), next: Vec::new() }
    }

    /// Sets the number of cases. Every entry must then be written.
    pub fn resize(&mut self, len: usize) {
        self.len = len;
        self.payoffs.resize(len * self.shocks, 0.0);
        self.next.resize(len * self.shocks * self.states, 0.0);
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

    pub(crate) fn payoffs_mut(&mut self) -> &mut [f64] {
        &mut self.payoffs
    }

    /// The share of the population in `state` after the step.
    #[inline]
    pub fn next(&self, shock: usize, state: usize) -> &[f64] {
        &self.next[(shock * self.states + state) * self.len..][..self.len]
    }

    /// Where to write [`Step::next`].
    #[inline]
    pub fn next_mut(&mut self, shock: usize, state: usize) -> &mut [f64] {
        &mut self.next[(shock * self.states + state) * self.len..][..self.len]
    }

    /// Writes one case's next population, put back into the simplex so that rounding never builds up.
    #[inline]
    pub(crate) fn write_next(&self, case: usize, shock: usize, shares: &mut [f64]) {
        let (columns, mut total) = (self.next_columns(shock), 0.0);
        for (state, share) in shares.iter_mut().enumerate() {
            let next = columns[state * self.len + case];
            *share = if next > 0.0 { next } else { 0.0 };
            total += *share;
        }
        shares.iter_mut().for_each(|share| *share /= total);
    }

    #[inline]
    pub(crate) fn cases(&self) -> usize {
        self.len
    }

    /// The next populations under one shock value: a column for each state, one after another.
    #[inline]
    pub(crate) fn next_columns(&self, shock: usize) -> &[f64] {
        &self.next[shock * self.states * self.len..][..self.states * self.len]
    }
}
