//! The `hedgefield` command: a thin front on `hedgefield-app`.

mod arguments;
mod commands;
mod output;
mod progress;
mod shock_flags;
mod signals;

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

use commands::Command;
pub use hedgefield_app::{OpenError, Saved};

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

Exit codes: 0 an answer that holds, 1 a file could not be written, 2 bad input, 3 an answer that
does not hold or did not converge, 130 Ctrl-C, 143 SIGTERM.";

/// Runs a command line, whose first word is the program's name, and returns its exit code.
///
/// A command that computes takes over the process's Ctrl-C and SIGTERM.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    // Past `ulimit -f` a write then fails like any other, where the signal would end the process in silence.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::SIGXFSZ).thread_block();
    signals::reset();
    let words: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let outcome = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments.command.run(),
        Err(mut usage) => {
            point_to_set(&mut usage, &words);
            let printed = usage.print();
            if usage.use_stderr() {
                return output::BAD_INPUT;
            }
            output::delivered(printed).map(|()| hedgefield_app::Ending::Holds)
        }
    };
    output::conclude(outcome)
}

/// Where a command takes `--set`, an unknown option is usually one of the model's keys.
fn point_to_set(usage: &mut clap::Error, words: &[OsString]) {
    let program = Arguments::command();
    let command = words.get(1).and_then(|name| program.find_subcommand(name));
    let sets = command.is_some_and(|command| command.get_arguments().any(|option| option.get_id() == "set"));
    let option = usage.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let (Some(name), ErrorKind::UnknownArgument, true) = (option.strip_prefix("--"), usage.kind(), sets)
    else {
        return;
    };
    let keys = hedgefield_model::dotted_keys(&name.rsplit('.').next().unwrap_or(name).replace('-', "_"));
    if !keys.is_empty() {
        usage.remove(ContextKind::SuggestedArg);
    }
    let tip = format!(
        "to change a key of the model, use '--set {}=VALUE'",
        keys.first().map_or("KEY", String::as_str)
    );
    usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
}
