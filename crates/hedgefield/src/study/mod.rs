//! The whole study: plan and learn for each radius, then evaluate under drifting laws.

mod briefing;
mod choosing;
mod frontier;
mod map;
mod mdp;
mod networks;
mod population;
mod runs;
mod tune;
mod units;

use crate::error::Result;
use crate::options::{Options, SolveOptions};
use crate::plan::Audit;
use crate::plan::grid::history::Coverage;
use crate::population::{Criterion, Model, Sense};
use crate::runtime::progress::Observer;
pub use crate::simulate::Measured;
use crate::tabular::average::GainLearning;
use crate::tabular::learn::Effort;
use crate::tabular::solve::Plan;
pub use briefing::{Briefing, Held, Outlook, criterion_words};
pub use choosing::{Choosing, Offer, Probe, Stance, Switch};
pub use frontier::{Frontier, Solved};
pub use map::{Layer, PolicyMap};
pub use tune::{Span, Trial, Tried, Tuner};
use units::Work;
pub use units::{Outcome, Outline, RadiusResult, SeedResult, Subject, UnitSink};

/// A study's results. Every value is the grid's, unless its plans are networks, and is in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// The drifts under which each policy was evaluated.
    pub drifts: Vec<f64>,
    /// The w in the theorem's rate, sqrt(log T / T^w): the step exponent, or 1 for the default step.
    pub rate_exponent: f64,
    /// One entry for each radius, in the order asked for.
    pub radii: Vec<RadiusStudy>,
}

/// The part of a [`Study`] for one radius.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RadiusStudy {
    /// The radius planned for.
    pub radius: f64,
    /// The exact robust value.
    pub value: f64,
    /// A bound on the error of `value` and of every profile entry.
    pub error_bound: f64,
    /// Whether the planner reached its tolerance.
    pub converged: bool,
    /// Whether the plan is a network. Its values are then simulated, and `error_bound` is three standard errors.
    pub is_network: bool,
    /// Whether `solve.max_sweeps` is what stopped it short.
    pub ran_out_of_sweeps: bool,
    /// How the exact policy does on the real population, if the model has a start.
    pub audit: Audit,
    /// The exact policy's value under each drift.
    pub profile: Vec<f64>,
    /// How long each learning run was. A fitted grid, and so the default, differs between radii.
    pub effort: Option<Effort>,
    /// The numbers of updates, rising, at which each run's error was taken. Empty without learning.
    pub checkpoints: Vec<u64>,
    /// The learning runs.
    pub runs: Vec<StudyRun>,
    /// Under the average criterion, what SSP and RVI learned. `runs` then repeats those of `learn.method`.
    pub comparison: Vec<GainLearning>,
    /// Its part in [`Study::choosing`].
    pub stance: Stance,
    /// One radius of a study carries [`Study::briefing`].
    pub briefing: Option<Box<Briefing>>,
}

impl RadiusStudy {
    /// A radius that has been planned, and no more. `value` is the one that `plan` reports.
    fn planned(radius: f64, value: f64, plan: &Plan, criterion: Criterion, options: &SolveOptions) -> Self {
        let (error_bound, converged) = (plan.error_bound, plan.converged);
        let ran_out_of_sweeps = plan.ran_out_of_sweeps(criterion, options);
        Self { radius, value, error_bound, converged, ran_out_of_sweeps, ..Self::default() }
    }
}

impl Study {
    /// Whether its plans are networks, whose values are the real population's.
    pub fn has_networks(&self) -> bool {
        self.radii.iter().any(|part| part.is_network)
    }

    /// Where its values were found, in words.
    pub fn basis(&self) -> &'static str {
        if self.has_networks() { "on the real population" } else { "on the grid" }
    }

    /// The plan for the model's own radius, explained. An MDP's study has none, nor has a setting of a sweep.
    pub fn briefing(&self) -> Option<&Briefing> {
        self.radii.iter().find_map(|part| part.briefing.as_deref())
    }
}

/// One learning run in a [`Study`].
#[derive(Clone, Debug, PartialEq)]
pub struct StudyRun {
    /// The run's seed.
    pub seed: u64,
    /// The learned policy's value under each drift.
    pub profile: Vec<f64>,
    /// The sup-norm distance to the exact Q at each checkpoint; under the average criterion, the gain's error.
    pub errors: Vec<f64>,
    /// If it learned from a log, what that covers. Its errors are then over the visited pairs alone.
    pub coverage: Option<Coverage>,
}

/// One study for each setting of some keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// The swept keys, dotted. A plain study has none, and one setting.
    pub keys: Vec<String>,
    /// Each setting's value of each key, as text, and its study.
    pub settings: Vec<(Vec<String>, Study)>,
}

impl From<Study> for Sweep {
    fn from(study: Study) -> Self {
        Self { keys: Vec::new(), settings: vec![(Vec::new(), study)] }
    }
}

/// Plans for each radius, learns it if `options.learn` is set, and evaluates every policy under each drift.
pub fn study(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Study> {
    Subject::Population(model, options).study(observer)
}
