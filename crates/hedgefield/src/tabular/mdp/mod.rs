//! Ordinary finite Markov decision processes: the same table and solvers, with one shock value.

mod ambiguity;
mod builder;
mod confidence;
mod episodes;
pub mod examples;
mod follow;
mod gains;
mod learning;
mod logged;
mod model;
mod start;
#[cfg(test)]
mod tests;
mod true_gain;

pub use ambiguity::{MdpAmbiguity, MdpSet, Offer};
pub use builder::{MdpBuilder, RowSet, Transition};
pub use episodes::{MdpTable, MdpTerms};
pub use follow::MdpSimulation;
pub use learning::MdpLearning;
pub use logged::{Evidence, Observed};
pub use model::{Labels, MdpModel};
pub use start::MdpStart;

use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::population::{Criterion, Sense};
use crate::runtime::memory::check_memory;
use crate::runtime::progress::Observer;
use crate::tabular::solve::{Game, Plan, total};
use crate::tabular::status::Learned;
use crate::tabular::table::{MdpRows, Rows, Table};

/// States and actions by number, with each pair's successors and payoffs. Make one with [`MdpBuilder`].
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    /// A pair's choice is its action, and its reward the mean over its successors.
    pub(crate) rows: Rows,
    /// Each successor's own reward, entry by entry. Empty if no pair's reward depends on its successor.
    pub(crate) own_rewards: Vec<f64>,
    /// The entries that end an episode, rising.
    endings: Vec<usize>,
    /// Each pair's own radius, each entry's least and greatest chance, and how far each pair's reward may be off.
    /// Each is empty unless it was given.
    radii: Vec<f64>,
    intervals: Vec<[f64; 2]>,
    margins: Vec<[f64; 2]>,
    sense: Sense,
    evidence: Option<Evidence>,
}

/// The best policy of an [`Mdp`], in its own terms (reward or cost).
#[derive(Clone, Debug, PartialEq)]
pub struct MdpSolution {
    /// Each state's value at the first step, or its gain under the average criterion. A total is infinitely bad where
    /// no policy comes to rest.
    pub values: Vec<f64>,
    /// Over a finite horizon, each state's value at the later steps, step after step. Otherwise empty.
    pub later_values: Vec<f64>,
    /// Under the average criterion, each state's relative value. Otherwise empty.
    pub relative_values: Vec<f64>,
    /// Each state's action; over a finite horizon, step after step.
    pub actions: Vec<u32>,
    /// No entry of `values` is further than this from the exact one.
    pub error_bound: f64,
    /// Whether the error bound reached the tolerance.
    pub converged: bool,
    /// The number of sweeps over the table.
    pub sweeps: u64,
    /// The run that the values come from, if they were learned.
    pub learned: Option<Learned>,
}

impl Mdp {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.rows.states()
    }

    /// The number of state-action pairs.
    pub fn pairs(&self) -> usize {
        self.rows.pair_count()
    }

    /// The number of transitions.
    pub fn transition_count(&self) -> usize {
        self.rows.entry_count()
    }

    /// The actions allowed in a state, rising, each with its transitions.
    pub fn actions(&self, state: usize) -> impl Iterator<Item = (u32, impl Iterator<Item = Transition>)> {
        self.rows.pairs(state).map(|pair| (self.rows.choice(pair), self.transitions(pair)))
    }

    /// Each pair's own radius, if they have them.
    pub fn radii(&self) -> &[f64] {
        &self.radii
    }

    /// Each transition's least and greatest chance, if they have them.
    pub fn intervals(&self) -> &[[f64; 2]] {
        &self.intervals
    }

    /// Whether it has either.
    pub fn has_sets(&self) -> bool {
        !self.radii.is_empty() || !self.intervals.is_empty()
    }

    /// Its nominal rows, as the solvers take them.
    pub(crate) fn table(&self) -> MdpRows<'_> {
        MdpRows::plain(&self.rows, &self.own_rewards)
    }

    /// Pairs are counted state after state.
    pub(crate) fn transitions(&self, pair: usize) -> impl Iterator<Item = Transition> {
        let (successors, weights) = self.rows.entries(pair, 0);
        let entries = (self.rows.entry_range(pair, 0)).zip(successors.iter().zip(weights));
        entries.map(move |(entry, (&to, &probability))| {
            let reward = self.own_rewards.get(entry).copied().unwrap_or_else(|| self.rows.reward(pair, 0));
            Transition { to, probability, payoff: self.sense.apply(reward) }
        })
    }

    /// About how much memory an exact solve needs, with the MDP itself. Elimination may add to it.
    pub fn solve_bytes(&self, criterion: Criterion) -> f64 {
        self.rows.shape().stored_bytes() + 8.0 * self.own_rewards.len() as f64 + self.work_bytes(criterion)
    }

    fn work_bytes(&self, criterion: Criterion) -> f64 {
        let chain = 12.0 * self.rows.shape().width;
        let each = match criterion {
            Criterion::Discounted(1.0) => {
                320.0 + 3.0 * chain + 40.0 * self.transition_count() as f64 / self.states() as f64
            }
            Criterion::Discounted(_) => 128.0 + chain,
            Criterion::Average => 256.0 + 2.0 * chain,
            Criterion::Horizon { steps, .. } => 32.0 + 20.0 * steps as f64,
        };
        each * self.states() as f64
    }

    /// Whether the payoffs are rewards or costs.
    pub fn sense(&self) -> Sense {
        self.sense
    }

    /// Solves exactly, for the reference rows. An [`MdpModel`] can have sets around them.
    pub fn solve(
        &self,
        criterion: Criterion,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<MdpSolution> {
        self.plan(criterion, options, observer).map(|plan| self.solution(plan))
    }

    pub(crate) fn solution(&self, plan: Plan) -> MdpSolution {
        let own_terms = |values: &[f64]| values.iter().map(|&value| self.sense.apply(value)).collect();
        let values = own_terms(plan.worth(self.states()));
        let later_values = own_terms(&plan.values[self.states()..]);
        let relative_values = own_terms(if plan.gains.is_empty() { &[] } else { &plan.values });
        let Plan { choices: actions, error_bound, converged, sweeps, learned, .. } = plan;
        MdpSolution {
            values,
            later_values,
            relative_values,
            actions,
            error_bound,
            converged,
            sweeps,
            learned,
        }
    }

    pub(crate) fn plan(
        &self,
        criterion: Criterion,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        observer.begin("planning", None);
        self.run(self.table(), criterion, None, options, &|state| state.to_string(), observer)
    }

    /// Solves a `table` of this MDP, or evaluates some `given` actions. `name` is for messages about states.
    fn run(
        &self,
        table: MdpRows,
        criterion: Criterion,
        given: Option<&[u32]>,
        options: &SolveOptions,
        name: &dyn Fn(usize) -> String,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        criterion.validate_for_mdp()?;
        options.validate()?;
        check_memory("horizon", self.work_bytes(criterion), "shorten the horizon, or use fewer states")?;
        let game = Game { table: &table, ball: &Balls::fixed(&[1.0]), criterion };
        match given {
            _ if criterion == Criterion::TOTAL => total::solve(table, given, options, name, observer),
            Some(actions) => game.evaluate(actions, None, options, observer),
            None => game.solve(None, options, observer),
        }
    }
}
