//! The command, run as a user runs it.

mod answers;
mod bandits;
mod bound;
mod calibration;
mod coded;
mod compare;
mod encodings;
mod episodes;
mod errors;
mod files;
mod fuzz;
mod gains;
mod hidden;
mod labels;
mod learning;
mod levers;
mod limits;
mod logs;
mod mdp;
mod models;
mod networks;
mod persistence;
mod policies;
mod process;
mod readings;
mod report;
mod robust_mdp;
mod search;
mod seasons;
mod simulation;
mod structure;
mod studies;
mod tables;
mod templates;
mod true_gain;
mod verdicts;
#[cfg(unix)]
mod writes;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// A scratch folder that holds the shipped models, and in which commands run.
struct Desk(tempfile::TempDir);

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../models")).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), desk.0.path().join(entry.file_name())).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// The command with the words of `line` as its arguments.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hedgefield"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }

    /// What a command prints. It must succeed, and say nothing on standard error.
    fn text(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""), "{line}");
        outcome.stdout
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    /// What a command prints when its answer fails its check.
    fn refuted(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert!(
            outcome.code == Some(3) && outcome.stderr.contains("its check"),
            "{line}: {}",
            outcome.stdout
        );
        outcome.stdout
    }

    fn refuted_json(&self, line: &str) -> Value {
        serde_json::from_str(&self.refuted(&format!("{line} --json"))).unwrap()
    }

    /// The JSON of a command on a grid that may be too coarse to hold. Its exit code must say whether it does.
    fn answer(&self, line: &str) -> Value {
        let outcome = self.run(&format!("{line} --json"));
        let answer: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
        assert_eq!(
            outcome.code,
            Some(if answer["holds"] == false { 3 } else { 0 }),
            "{line}: {}",
            outcome.stderr
        );
        answer
    }

    /// What a command complains of. It must end with `code`, and print no answer.
    fn refusal(&self, line: &str, code: i32) -> String {
        let outcome = self.run(line);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(code), ""), "{line}: {}", outcome.stderr);
        outcome.stderr
    }
}

/// The cells of a CSV text without quotes, below its header.
fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

fn number(cell: &str) -> f64 {
    cell.parse().unwrap()
}
