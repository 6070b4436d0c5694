//! A solved policy.

use crate::ambiguity::Balls;
use crate::options::Options;
use crate::plan::Verdict;
use crate::plan::auto::is_open;
use crate::plan::grid::points::{Layout, even_levels, is_range};
use crate::plan::grid::problem::Problem;
use crate::plan::grid::record::Stretch;
use crate::population::{Criterion, Model};
use crate::tabular::solve::Plan;
use crate::tabular::status::Status;

/// A value and a choice at each point of a grid: for ever, or for each step of a finite horizon.
#[derive(Clone)]
pub struct GridPolicy {
    pub(crate) problem: Problem,
    pub(crate) ball: Balls,
    pub(crate) plan: Plan,
    pub(crate) verdict: Option<Verdict>,
}

impl GridPolicy {
    pub(crate) fn new(problem: Problem, ball: Balls, plan: Plan) -> Self {
        Self { problem, ball, plan, verdict: None }
    }

    /// The model that was solved.
    pub fn model(&self) -> &Model {
        &self.problem.model
    }

    /// The options that it was solved with.
    pub fn options(&self) -> &Options {
        &self.problem.options
    }

    /// How its values were found.
    pub fn status(&self) -> Status {
        let Plan { error_bound, converged, sweeps, learned, .. } = self.plan;
        Status { error_bound, converged, sweeps, learned }
    }

    /// Whether `solve.max_sweeps` cut the planner short. Otherwise only rounding keeps it from its tolerance.
    pub fn ran_out_of_sweeps(&self) -> bool {
        self.plan.ran_out_of_sweeps(self.model().criterion, &self.options().solve)
    }

    /// The grid that it was solved on.
    pub fn layout(&self) -> Layout {
        self.problem.grid.layout()
    }

    /// The number of grid points: each population, with each combination of previous levels, which vary faster.
    pub fn points(&self) -> usize {
        self.problem.grid.points()
    }

    /// The number of entries at each step: one for each grid point or, if the shock is persistent, for
    /// each point and latest shock, numbered `point * values + last`.
    pub fn entries(&self) -> usize {
        self.problem.states()
    }

    /// The share in each state at an entry.
    pub fn population(&self, entry: usize) -> Vec<f64> {
        self.situation(0, entry)[..self.model().states.count()].to_vec()
    }

    /// Those shares, then the stocks at a step, then the entry's previous levers.
    pub fn situation(&self, step: usize, entry: usize) -> Vec<f64> {
        self.problem.situations(entry..entry + 1, step)
    }

    /// The stocks that it expects just before a step, which are the same on every path.
    pub fn stocks(&self, step: usize) -> &[f64] {
        self.problem.grid.stocks(step)
    }

    /// Each lever and each `state.action` that may take any value in a range, with the levels that the planner tried.
    pub fn held_levels(&self) -> Vec<(String, Vec<f64>)> {
        let (model, policies) = (self.model(), &self.problem.policies);
        let levers = model.structure().lever_names().into_iter().zip(policies.levers.levels.iter().cloned());
        let levers = levers.zip(model.structure().lever_entries());
        let shares = model.states.names.iter().zip(&model.allowed).flat_map(|(state, allowed)| {
            // A grid that the user fixed says by itself what free shares are held to.
            let free =
                is_open(model, self.options()).then(|| allowed.shares(model.actions.count()).split_off(1));
            let ranges =
                allowed.domains().or(free).into_iter().flatten().filter(|(_, domain)| is_range(domain));
            ranges.map(move |(action, domain)| {
                (
                    format!("{state}.{}", model.actions.names[action]),
                    even_levels(&domain, policies.action_resolution),
                )
            })
        });
        let held = levers.filter(|((_, levels), lever)| is_range(&lever.domain) && levels.len() > 1);
        held.map(|(own, _)| own).chain(shares).collect()
    }

    /// The place of an entry's latest shock among the values, if the shock is persistent.
    pub fn last(&self, entry: usize) -> Option<usize> {
        (self.problem.rows() > 1).then(|| entry % self.problem.rows())
    }

    /// The value of an entry at the first step, or its gain, in the model's own terms.
    pub fn value(&self, entry: usize) -> f64 {
        self.problem.model.sense.apply(self.plan.worth(self.entries())[entry])
    }

    /// What to do at an entry at the first step: item `state * actions + action` is that action's share in that state.
    /// The levers follow. All are NaN if no decision meets the limits there.
    pub fn choice(&self, entry: usize) -> Vec<f64> {
        self.at_step(0, entry).1
    }

    /// [`Self::value`] and [`Self::choice`] at a step from 0 to before the horizon; without one, at step 0.
    pub fn at_step(&self, step: usize, entry: usize) -> (f64, Vec<f64>) {
        let Stretch { values, choices, levers, .. } = self.stretch(step, entry..entry + 1);
        (values[0], [choices, levers].concat())
    }

    /// Under the average criterion, the grid's gain at a population after a shock, as a reward.
    pub(crate) fn gain_at(&self, shares: &[f64], last: usize) -> Option<f64> {
        (!self.plan.gains.is_empty()).then(|| self.problem.grid.value_at(shares, last, &self.plan.gains))
    }

    /// The values, as rewards, just before a step. Empty once the horizon is over.
    pub(crate) fn values_at(&self, step: usize) -> &[f64] {
        let stage = match self.problem.model.criterion {
            Criterion::Horizon { .. } => step,
            _ => 0,
        };
        self.plan.values.chunks(self.entries()).nth(stage).unwrap_or_default()
    }
}
