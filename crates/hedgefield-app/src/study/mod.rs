//! `run` and `merge`: the whole study, for one setting or a sweep, as tables, figures and a report in a folder.

mod about;
mod report;
mod result;
mod runner;

use std::path::PathBuf;

use hedgefield_report::Format;
use hedgefield_report::checkpoint::{self, Shard};

pub use result::{RadiusResult, RunResult, StudyResult, SweepResult, Work};
pub use runner::{Runner, Units, check, work_apart};

use crate::{Answer, Failure};

/// The study to run, and where.
#[derive(clap::Args)]
pub struct RunRequest {
    /// The folder for the tables and figures. An unfinished study in it resumes, and a finished one is replaced
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Repeat the study for each value of a key. With several keys, for every combination
    #[arg(long, value_name = "KEY=A,B,C")]
    pub sweep: Vec<String>,
    /// Do only the I-th of N shares of the work, counted from 1; `merge` then writes the study
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Start again, in place of resuming the folder's unfinished work
    #[arg(long)]
    pub fresh: bool,
    /// Give the chance of an event, as in 'H > beds' or 'Overflow: H > beds'. There may be several
    #[arg(long = "event", value_name = "CONDITION", allow_hyphen_values = true)]
    pub events: Vec<String>,
    /// Write every figure of the report in these formats: svg, pdf, png
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',')]
    pub figures: Vec<Format>,
}

/// The shards to gather.
#[derive(clap::Args)]
pub struct MergeRequest {
    /// The folders that `run --shard` wrote to
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// The folder for the tables and figures [default: the first DIR]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write every figure of the report in these formats: svg, pdf, png
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',')]
    pub figures: Vec<Format>,
}

/// Writes a study's tables and figures from its shards.
pub fn merge(MergeRequest { folders, out, figures }: &MergeRequest) -> Result<Answer<SweepResult>, Failure> {
    let out =
        out.as_ref().or(folders.first()).ok_or_else(|| Failure::usage("there are no folders to merge"))?;
    Ok(report::sweep(&checkpoint::merge(folders, out, figures)?, None))
}
