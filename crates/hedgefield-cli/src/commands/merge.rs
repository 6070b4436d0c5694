//! `hedgefield merge`: a study's tables and figures, from its shards.

use std::path::PathBuf;

use hedgefield_report::checkpoint::{Finished, merge};
use serde_json::json;

use super::sweep;
use crate::answer::{Closing, Form};
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders that `run --shard` wrote to
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The folder for the tables and figures [default: the first DIR]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write every figure of the report in these formats: svg, pdf, png
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',')]
    figures: Vec<hedgefield_report::Format>,
    #[command(flatten)]
    form: Form,
}

pub fn run(Arguments { folders, out, figures, form }: &Arguments) -> Result<(), Failure> {
    let Finished { sweep, files } = merge(folders, out.as_ref().unwrap_or(&folders[0]), figures)?;
    sweep::report(&sweep, &Closing { form, note: String::new(), fields: json!({}), files })
}
