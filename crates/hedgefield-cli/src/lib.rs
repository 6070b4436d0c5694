//! The `hedgefield` command, as a function that any front end can call.

mod answer;
mod commands;
mod failure;
mod job;
mod population;
mod progress;
mod saved;
mod text;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;

use commands::Command;
use failure::Failure;
pub use saved::{OpenError, Saved};

/// Robust planning and Q-learning for large populations under common shocks.
#[derive(Parser)]
#[command(name = "hedgefield", bin_name = "hedgefield", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
A first study:
  hedgefield new sis
  hedgefield run sis.toml --out study

Exit codes: 0 an answer that holds, 1 a file could not be written, 2 bad input, 3 unconverged,
130 interrupted.";

/// Runs a command line, whose first word is the program's name, and returns its exit code.
///
/// A command that computes takes over the process's Ctrl-C.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let outcome = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command.run(),
        Err(usage) => {
            // If help cannot be printed, nor can a complaint about it.
            let _ = usage.print();
            return if usage.use_stderr() { failure::BAD_INPUT } else { 0 };
        }
    };
    outcome.err().map_or(0, |failure: Failure| {
        let _ = writeln!(std::io::stderr(), "{}", failure.to_string().trim_end());
        failure.exit_code()
    })
}
