//! A policy as plain data, and back. With its model, a record gives the same policy bit for bit.

use crate::error::{Error, Result};
use crate::grid::{Layout, compositions};
use crate::history::Support;
use crate::options::Options;
use crate::policy::Policy;
use crate::population::{Criterion, Model};
use crate::problem::Problem;
use crate::solve::Plan;
use crate::status::Status;

/// Everything in a [`Policy`] but its model. Nothing in it is left to a default.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The options, with the action resolution that was used.
    pub options: Options,
    /// The grid.
    pub layout: Layout,
    /// For each state, the action laws to choose from, end to end.
    pub laws: Vec<Vec<f64>>,
    /// The value of each [entry](Policy::entries) in the model's own terms, stage after stage.
    pub values: Vec<f64>,
    /// Under the average criterion, each entry's gain in the model's own terms; `values` are then relative.
    pub gains: Vec<f64>,
    /// The choice at each entry, stage after stage: one digit for each occupied state, the number of its law, the last state's lowest.
    pub choices: Vec<u32>,
    /// If it was learned from a log, the pairs visited: for each its point, then the number of each state's law.
    pub visited: Vec<u32>,
    /// Values closer than this count as tied.
    pub tie: f64,
    /// How the values were found.
    pub status: Status,
}

impl Policy {
    /// This policy as plain data.
    pub fn record(&self) -> Record {
        let Self { problem, plan, .. } = self;
        let mut options = problem.options.clone();
        options.grid.action_resolution = Some(problem.policies.action_resolution);
        Record {
            options,
            layout: self.layout(),
            laws: problem.policies.laws().to_vec(),
            values: plan.values.iter().map(|&value| problem.model.sense.apply(value)).collect(),
            gains: plan.gains.iter().map(|&gain| problem.model.sense.apply(gain)).collect(),
            choices: plan.choices.clone(),
            visited: problem.support.as_ref().map_or(Vec::new(), |support| support.pairs.clone()),
            tie: plan.tie,
            status: self.status(),
        }
    }

    /// The policy that gave `record`, which is refused unless it fits `model`.
    pub fn restore(model: &Model, record: Record) -> Result<Self> {
        let Record { options, layout, laws, mut values, mut gains, choices, visited, tie, status } = record;
        let Status { error_bound, converged, sweeps, learned } = status;
        // First, so that a wrong layout never builds a grid larger than the record.
        let points = match &layout {
            Layout::Even { resolution, .. } => compositions(*resolution, model.states.count()),
            Layout::Fitted(axes) => axes.iter().map(|axis| axis.knots.len() as f64).product(),
        };
        let rows = model.shock.checked_law("shock")?.rows();
        let entries = points.round() * (rows * model.criterion.stages()) as f64;
        require(!matches!(layout, Layout::Even { resolution: 0, .. }), "grid", "its resolution is 0")?;
        require(
            values.len() as f64 == entries,
            "values",
            "there is not one for each point, row of the law and step",
        )?;
        require(choices.len() == values.len(), "choices", "there is not one for each value")?;
        let wanted = if model.criterion == Criterion::Average { values.len() } else { 0 };
        require(gains.len() == wanted, "gains", "they don't fit the model's criterion")?;
        require(values.iter().chain(&gains).all(|value| value.is_finite()), "values", "some are not finite")?;
        require(tie >= 0.0 && error_bound >= 0.0, "status", "the tie or the error bound is negative")?;

        let problem = Problem::on(model, &options, Some(layout))?;
        let (mut problem, ball) = problem.at_radius(options.ambiguity.radius)?;
        if !visited.is_empty() {
            problem.support = Support::new(visited, &*problem.grid, &problem.policies).map(Into::into);
            require(problem.support.is_some(), "visited", "some are no pairs of the grid")?;
        }
        let (saved, known) = (laws.concat(), problem.policies.laws().concat());
        let same = laws.iter().map(Vec::len).eq(problem.policies.laws().iter().map(Vec::len))
            && saved.iter().zip(known).all(|(saved, known)| (saved - known).abs() <= 1e-12);
        require(same, "laws", "they are not those that the model allows")?;
        require(choices_exist(&problem, &choices), "choices", "some name no policy")?;
        values.iter_mut().chain(&mut gains).for_each(|value| *value = model.sense.apply(*value));
        let plan = Plan { values, gains, choices, error_bound, converged, sweeps, tie, learned };
        Ok(Self { problem, ball, plan })
    }
}

fn require(holds: bool, key: &str, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(key, problem, "solve the model again")) }
}

fn choices_exist(problem: &Problem, choices: &[u32]) -> bool {
    const BLOCK: usize = 1024;
    let (points, states) = (problem.states(), problem.model.states.count());
    (0..points).step_by(BLOCK).all(|first| {
        let populations = problem.populations(first..points.min(first + BLOCK));
        let counts: Vec<_> = populations.chunks(states).map(|at| problem.policies.count_at(at)).collect();
        let exist = |stage: &[u32]| {
            stage[first..].iter().zip(&counts).all(|(&choice, &count)| (choice as usize) < count)
        };
        choices.chunks(points).all(exist)
    })
}
