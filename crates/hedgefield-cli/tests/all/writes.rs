//! A write that fails leaves earlier results whole, says why, and leaves nothing behind.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Desk;

/// Every way to write a file. Each needs more than 1,024 bytes in `out`.
const WRITERS: [&str; 11] = [
    "new seir --force --out out/model.toml",
    "new forest --states 300 --force --out out/forest.csv",
    "solve seir.toml --out out/policy.npz",
    "solve seir.toml --table out/policy.csv",
    "solve out/forest.csv --set discount=0.9 --out out/forest.npz",
    "solve out/forest.csv --set discount=0.9 --table out/actions.csv",
    "learn sis.toml --set learn.updates=1e4 --set learn.seeds=1 --out out/learned.npz",
    "simulate out/learned.npz --paths 20 --out out/paths.csv",
    "simulate out/learned.npz --paths 20 --log out/log.csv",
    "run sis.toml --unset learn --out out/study",
    "merge shards --out out/merged",
];

/// A desk at which each of the writers has succeeded once.
fn desk_with_results() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("out")).unwrap();
    desk.text("run sis.toml --unset learn --shard 1/1 --out shards");
    for line in WRITERS {
        desk.text(line);
    }
    desk
}

/// Everything below a folder, with each file's bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        found.extend(if path.is_dir() {
            contents(&path)
        } else {
            [(path.clone(), fs::read(path).unwrap())].into()
        });
    }
    found
}

fn assert_cannot_write(command: &mut Command, hint: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 2), "{command:?}: {message}");
    assert!(message.starts_with("error: cannot write out/") && message.contains(hint), "{message}");
}

#[test]
fn running_out_of_room_changes_nothing() {
    let desk = desk_with_results();
    let cramped = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -f 1; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_hedgefield")]);
        assert_cannot_write(shell.args(line.split(' ')).current_dir(desk.path("")), "ulimit -f");
    };
    let before = contents(&desk.path("out"));
    WRITERS.into_iter().for_each(cramped);
    assert!(contents(&desk.path("out")) == before);

    let shard = "run sis.toml --unset learn --shard 1/1 --out out/study";
    cramped(shard);
    desk.text(shard);
    desk.text("merge out/study");
    assert_eq!(desk.read("out/study/values.csv"), desk.read("out/merged/values.csv"));
}

#[test]
fn a_protected_file_or_folder_is_refused() {
    const NOBODY: u32 = 65534;
    let desk = desk_with_results();
    let before = contents(&desk.path("out"));
    let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    // Nothing is protected from root, so another user runs the command, from a place that it can reach.
    let is_root = fs::metadata(desk.path("")).unwrap().uid() == 0;
    let mut program = PathBuf::from(env!("CARGO_BIN_EXE_hedgefield"));
    if is_root {
        assert!(Command::new("cp").arg(&program).arg(desk.path("")).status().unwrap().success());
        program = desk.path("hedgefield");
        set_mode(&desk.path(""), 0o755);
    }
    for (file_mode, folder_mode) in [(0o666, 0o555), (0o444, 0o777)] {
        before.keys().for_each(|file| set_mode(file, file_mode));
        ["out", "out/study", "out/merged"].iter().for_each(|name| set_mode(&desk.path(name), folder_mode));
        for line in WRITERS {
            let mut command = Command::new(&program);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            assert_cannot_write(command.args(line.split(' ')).current_dir(desk.path("")), "may write to");
        }
    }
    assert!(contents(&desk.path("out")) == before);
}

#[test]
fn the_next_run_clears_what_a_kill_left_but_not_a_live_draft() {
    let desk = Desk::new();
    fs::create_dir(desk.path("study")).unwrap();
    let dead = [".hedgefield-aaaaaa-policy.npz.part", "study/.hedgefield-aaaaaa-map-1.png.part"];
    let kept = [".hedgefield-bbbbbb-policy.npz.part", ".hedgefield-aaaaaa-other.npz.part"];
    dead.iter().chain(&kept).for_each(|name| desk.write(name, "half"));
    let live = File::open(desk.path(kept[0])).unwrap();
    live.lock().unwrap();
    desk.text("solve sis.toml --out policy.npz");
    desk.text("run sis.toml --unset learn --out study");
    assert_eq!([dead, kept].map(|names| names.map(|name| desk.path(name).exists())), [[false; 2], [true; 2]]);
}

#[test]
fn two_outputs_never_share_a_file() {
    let desk = Desk::new();
    symlink("later.csv", desk.path("link.csv")).unwrap();
    desk.text("solve sis.toml --out policy.npz");
    for line in
        ["solve sis.toml --out both --table ./both", "simulate policy.npz --out link.csv --log later.csv"]
    {
        assert!(desk.refusal(line, 2).contains("the same file as --out"));
    }
    desk.text("solve sis.toml --table link.csv");
    assert!(desk.path("link.csv").is_symlink() && desk.read("later.csv").starts_with("share.S"));
}

#[test]
fn a_study_spares_files_that_only_share_its_names() {
    let desk = Desk::new();
    for (name, write, run) in [
        ("values.csv", "new forest", "run values.csv --set discount=0.9 --out ."),
        ("policy.npz", "solve sis.toml", "run sis.toml --unset learn --sweep discount=0.5,0.6 --out ."),
    ] {
        desk.text(&format!("{write} --out {name}"));
        let before = contents(&desk.path(""));
        assert!(desk.refusal(run, 1).contains(name) && contents(&desk.path("")) == before);
        fs::remove_file(desk.path(name)).unwrap();
    }
}

#[test]
fn a_store_that_cannot_be_written_is_found_before_the_work() {
    let desk = Desk::new();
    fs::create_dir(desk.path("study")).unwrap();
    desk.write("study/units", "a file");
    assert!(desk.refusal("run sis.toml --set learn.updates=1e15 --out study", 1).contains("study/units"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_printed_is_a_failure() {
    let desk = Desk::new();
    for line in ["solve sis.toml", "schema", "--help"] {
        let output = desk.command(line).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}");
        assert!(output.stderr.starts_with(b"error: cannot write to standard output"));
    }
}
