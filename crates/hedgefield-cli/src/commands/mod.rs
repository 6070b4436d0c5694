//! The commands, one to a file, and the parts of their answers that several share.

pub mod act;
mod audit;
mod average;
pub mod bound;
pub mod calibrate;
pub mod check;
mod choosing;
mod history;
pub mod learn;
mod mdp;
mod merge;
mod new;
pub mod run;
mod shortest_path;
pub mod simulate;
pub mod solve;
mod sweep;

use crate::answer;
use crate::arguments::ModelArguments;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented example model, or list the examples
    New(new::Arguments),
    /// Validate a model, and print its sizes and the memory it needs
    Check(ModelArguments),
    /// Plan exactly against the worst law in the ball
    Solve(solve::Arguments),
    /// Run robust Q-learning, and measure each run against the exact answer
    Learn(learn::Arguments),
    /// Run the whole study: plan and learn for each radius, evaluate, and draw
    Run(run::Arguments),
    /// Gather the shards of a study into its tables and figures
    Merge(merge::Arguments),
    /// Give today's decision from a saved policy, at any population
    Act(act::Arguments),
    /// Follow a saved policy on the unrounded model
    Simulate(simulate::Arguments),
    /// Check the assumptions of the theorems, and print what they guarantee
    Bound(ModelArguments),
    /// Fit a shock's values, law and radius to a series in a table
    Calibrate(Box<calibrate::Arguments>),
    /// Print the JSON Schema of model files, for editors
    Schema,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        match self {
            Self::New(arguments) => new::run(arguments),
            Self::Check(arguments) => check::run(arguments),
            Self::Solve(arguments) => solve::run(arguments),
            Self::Learn(arguments) => learn::run(arguments),
            Self::Run(arguments) => run::run(arguments),
            Self::Merge(arguments) => merge::run(arguments),
            Self::Act(arguments) => act::run(arguments),
            Self::Simulate(arguments) => simulate::run(arguments),
            Self::Bound(arguments) => bound::run(arguments),
            Self::Calibrate(arguments) => calibrate::run(arguments),
            Self::Schema => answer::print(&hedgefield_model::schema()),
        }
    }
}
