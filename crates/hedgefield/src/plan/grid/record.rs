//! A policy as plain data, and back. With its model, a record gives the same policy bit for bit.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::options::Options;
use crate::plan::Verdict;
use crate::plan::grid::points::{Layout, compositions};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::support::Support;
use crate::plan::grid::tabulate::Decider;
use crate::population::{Batch, Criterion, Model};
use crate::tabular::solve::Plan;
use crate::tabular::status::Status;

/// How many entries are read at a time, so that they stay in cache.
const BLOCK: usize = 2000;

/// Everything in a [`GridPolicy`] but its model. Nothing in it is left to a default.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    /// The options, with the action resolution that was used.
    pub options: Options,
    /// The grid.
    pub layout: Layout,
    /// Whether that resolution was the planner's choice, and not the user's.
    pub default_levels: bool,
    /// For each state, the action laws to choose from, end to end.
    pub laws: Vec<Vec<f64>>,
    /// For each lever entry, the levels to choose from.
    pub levels: Vec<Vec<f64>>,
    /// The value of each [entry](GridPolicy::entries) as a reward, stage after stage.
    pub values: Cow<'a, [f64]>,
    /// Under the average criterion, each entry's gain as a reward; `values` are then relative.
    pub gains: Cow<'a, [f64]>,
    /// The choice at each entry, stage after stage: one digit for each occupied state, the number of its law,
    /// and then one for each lever entry, the number of its level. The last digit is the lowest.
    pub choices: Cow<'a, [u32]>,
    /// If it was learned from a log, the pairs visited: for each its point, then the number of each state's law.
    pub visited: Vec<u32>,
    /// Values closer than this count as tied.
    pub tie: f64,
    /// How the values were found.
    pub status: Status,
    /// What its check on the real population found.
    pub verdict: Option<Verdict>,
}

/// Some entries of a policy at one step. Each list goes entry after entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretch {
    /// The share in each state.
    pub populations: Vec<f64>,
    /// In the model's own terms. Under the average criterion they are relative.
    pub values: Vec<f64>,
    /// The policies, as [`GridPolicy::choice`] gives them.
    pub choices: Vec<f64>,
    /// The rest of each situation: the stocks, then the previous levers.
    pub conditions: Vec<f64>,
    /// The rest of each decision.
    pub levers: Vec<f64>,
}

impl GridPolicy {
    /// What [`Self::population`] and [`Self::at_step`] give, for many entries at once.
    pub fn stretch(&self, step: usize, entries: Range<usize>) -> Stretch {
        let (Self { problem, plan, .. }, model) = (self, self.model());
        let places = step * self.entries() + entries.start..step * self.entries() + entries.end;
        let values = plan.values[places.clone()].iter().map(|&value| model.sense.apply(value)).collect();
        let (mut stretch, states) = (Stretch { values, ..Stretch::default() }, model.states.count());
        let (mut decider, mut batch) = (Decider::new(model, &problem.policies), Batch::of(model));
        for (first, chosen) in entries.step_by(BLOCK).zip(plan.choices[places].chunks(BLOCK)) {
            let situations = problem.situations(first..first + chosen.len(), step);
            let chosen = Vec::from_iter(chosen.iter().map(|&choice| choice..choice + 1));
            let is_decided = decider.fill(&situations, &chosen, step, &mut batch).is_ok();
            for (case, situation) in situations.chunks_exact(model.situation_len()).enumerate() {
                stretch.populations.extend_from_slice(&situation[..states]);
                stretch.conditions.extend_from_slice(&situation[states..]);
                let is_met = is_decided && decider.is_met(case);
                let mut decision = batch.decision_of(case).map(|entry| if is_met { entry } else { f64::NAN });
                stretch.choices.extend(decision.by_ref().take(states * model.actions.count()));
                stretch.levers.extend(decision);
            }
        }
        stretch
    }

    /// This policy as plain data.
    pub fn record(&self) -> Record<'_> {
        let Self { problem, plan, .. } = self;
        let mut options = problem.options.clone();
        options.grid.action_resolution = Some(problem.policies.action_resolution);
        Record {
            options,
            layout: self.layout(),
            default_levels: !problem.policies.is_chosen_by_user,
            laws: problem.policies.laws().to_vec(),
            levels: problem.policies.levers.levels.clone(),
            values: Cow::Borrowed(&plan.values),
            gains: Cow::Borrowed(&plan.gains),
            choices: Cow::Borrowed(&plan.choices),
            visited: problem.support.as_ref().map_or(Vec::new(), |support| support.pairs.clone()),
            tie: plan.tie,
            status: self.status(),
            verdict: self.verdict,
        }
    }

    /// The policy that gave `record`, which is refused unless it fits `model`.
    pub fn restore(model: &Model, record: Record) -> Result<Self> {
        let Record {
            options,
            layout,
            default_levels,
            laws,
            levels,
            values,
            gains,
            choices,
            visited,
            tie,
            status,
            verdict,
        } = record;
        let Status { error_bound, converged, sweeps, learned } = status;
        // First, so that a wrong layout never builds a grid larger than the record.
        let points = match &layout {
            Layout::Even { resolution, .. } => compositions(*resolution, model.states.count()),
            Layout::Fitted(axes) => axes.iter().map(|axis| axis.knots.len() as f64).product(),
        };
        let rows = model.shock.checked_law("shock")?.rows();
        let memories =
            model.structure().remembered().map(|entry| levels.get(entry).map_or(0, Vec::len) as f64);
        let entries = points.round() * memories.product::<f64>() * (rows * model.criterion.stages()) as f64;
        require(!matches!(layout, Layout::Even { resolution: 0, .. }), "grid", "its resolution is 0")?;
        require(
            values.len() as f64 == entries,
            "values",
            "there is not one for each point, row of the law and step",
        )?;
        require(choices.len() == values.len(), "choices", "there is not one for each value")?;
        let wanted = if model.criterion == Criterion::Average { values.len() } else { 0 };
        require(gains.len() == wanted, "gains", "they don't fit the model's criterion")?;
        require(all_finite(&values) && all_finite(&gains), "values", "some are not finite")?;
        require(tie >= 0.0 && error_bound >= 0.0, "status", "the tie or the error bound is negative")?;

        let problem = Problem::on(model, &options, Some(layout))?;
        let (mut problem, ball) = problem.at_radius(options.ambiguity.radius)?;
        problem.policies.is_chosen_by_user = !default_levels;
        if !visited.is_empty() {
            problem.support = Support::new(visited, &*problem.grid, &problem.policies).map(Into::into);
            require(problem.support.is_some(), "visited", "some are no pairs of the grid")?;
        }
        let (saved, known) = (laws.concat(), problem.policies.laws().concat());
        let same = laws.iter().map(Vec::len).eq(problem.policies.laws().iter().map(Vec::len))
            && saved.iter().zip(known).all(|(saved, known)| (saved - known).abs() <= 1e-12);
        require(same, "laws", "they are not those that the model allows")?;
        require(
            levels == problem.policies.levers.levels,
            "levels",
            "they are not those that the model allows",
        )?;
        require(choices_exist(&problem, &choices), "choices", "some name no policy")?;
        let (values, gains, choices) = (values.into_owned(), gains.into_owned(), choices.into_owned());
        let plan = Plan { values, gains, choices, error_bound, converged, sweeps, tie, learned };
        Ok(Self { problem, ball, plan, verdict })
    }
}

fn require(holds: bool, key: &str, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(key, problem, "solve the model again")) }
}

// These two fold where they might stop early, so that they are vectorised.

fn all_finite(values: &[f64]) -> bool {
    values.par_chunks(1 << 16).all(|block| block.iter().fold(true, |all, value| all & value.is_finite()))
}

fn choices_exist(problem: &Problem, choices: &[u32]) -> bool {
    let (entries, states) = (problem.states(), problem.model.situation_len());
    (0..entries).into_par_iter().step_by(BLOCK).all(|first| {
        let populations = problem.situations(first..entries.min(first + BLOCK), 0);
        let count = |shares| u32::try_from(problem.policies.count_at(shares)).unwrap_or(u32::MAX);
        let counts: Vec<u32> = populations.chunks_exact(states).map(count).collect();
        let exist = |stage: &[u32]| {
            stage[first..].iter().zip(&counts).fold(true, |all, (choice, count)| all & (choice < count))
        };
        choices.chunks(entries).all(exist)
    })
}
