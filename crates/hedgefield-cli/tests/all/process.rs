//! How a command ends when it cannot end well.

use crate::Desk;

#[test]
fn an_unconverged_run_gives_its_bound_and_exits_with_three() {
    let outcome = Desk::new().run("solve seir.toml --set solve.max_sweeps=1 --json");
    let answer: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!((outcome.code, answer["converged"].as_bool()), (Some(3), Some(false)));
    assert!(
        (answer["value"].as_f64().unwrap() + 2.618914652).abs() <= answer["error_bound"].as_f64().unwrap()
    );
    assert!(outcome.stderr.contains("solve.max_sweeps"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let desk = Desk::new();
    for line in ["solve sis.toml", "schema", "--help", "run sis.toml --unset learn --out study"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    assert!(desk.read("study/report.html").contains("</html>"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_a_study_and_writes_no_tables() {
    use std::process::{Command, Stdio};
    let desk = Desk::new();
    let endless = "run seir.toml --set learn.updates=1e12 --out study";
    let mut child = desk.command(endless).stderr(Stdio::piped()).spawn().unwrap();
    // The folder is made after the handler is in place.
    while !desk.path("study").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130), "{output:?}");
    assert!(output.stderr.starts_with(b"interrupted"));
    assert!(
        std::fs::read_dir(desk.path("study")).unwrap().all(|entry| entry.unwrap().file_name() == "units")
    );
}

#[cfg(unix)]
#[test]
fn sigterm_pauses_a_study_however_often_it_is_sent() {
    use std::process::{Command, Stdio};
    let desk = Desk::new();
    let endless = "run sis.toml --set learn.seeds=1 --sweep learn.updates=1e4,1e13 --threads 1 --out study";
    let mut child = desk.command(endless).stderr(Stdio::piped()).spawn().unwrap();
    while !desk.path("study/units").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", &format!("kill -TERM {0}; kill -TERM {0}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(143), "{output:?}");
    assert!(output.stderr.starts_with(b"interrupted; the finished units are stored"));
    assert!(desk.refusal("merge study", 2).contains("of its 4 units"));
}

#[test]
fn an_unconverged_run_gives_one_bound_and_the_true_cause() {
    let desk = Desk::new();
    for (edits, cause) in [
        ("solve.max_sweeps=1", "max_sweeps"),
        ("solve.max_sweeps=2", "max_sweeps"),
        ("solve.tolerance=1e-30", "double precision"),
        ("solve.tolerance=1e-30 --set horizon=5 --set solve.max_sweeps=2", "double precision"),
    ] {
        for command in ["solve", "run --out study --unset learn"] {
            let outcome = desk.run(&format!("{command} seir.toml --set {edits}"));
            let bound = outcome.stderr.lines().next().and_then(|line| line.rsplit(' ').next()).unwrap();
            assert!(outcome.code == Some(3) && outcome.stderr.contains(cause), "{edits}: {}", outcome.stderr);
            assert!(outcome.stdout.contains(&format!(" {bound}")), "{bound} in {}", outcome.stdout);
        }
    }
}
