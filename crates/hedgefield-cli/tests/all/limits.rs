//! What is too large is refused before the work, with its hint: `docs/limits.md`.

use crate::Desk;

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", Vec::from_iter((0..count).map(item)).join(","))
}

fn zeros(count: usize) -> String {
    list(count, |_| "0".into())
}

/// A model in which nobody moves or chooses, with `more` keys.
fn still(states: usize, actions: usize, more: &str) -> String {
    let [names, actions] =
        [('s', states), ('a', actions)].map(|(kind, count)| list(count, |at| format!("'{kind}{at}'")));
    let rules: String = (0..states).map(|state| format!("policy.s{state} = ['a0']\n")).collect();
    format!(
        "states = {names}\nactions = {actions}\ncost = 's0'\ndiscount = 0.5\ngrid.resolution = 1\n{rules}{more}"
    )
}

#[test]
fn a_limit_is_the_last_size_allowed() {
    let desk = Desk::new();
    type Model = fn(usize) -> String;
    let limits: [(Model, usize, &str); 8] = [
        (|count| still(1, count, ""), 1000, "give 1 to 1000"),
        (|count| still(count, 1000, ""), 100, "keep that to 100000"),
        (|count| still(1, 1, &format!("horizon = {count}")), 1_000_000, "use 1 to 1000000"),
        (|count| still(1, 1, &format!("study.radii = {}", zeros(count))), 10_000, "at most 10000"),
        (|count| still(1, 1, &format!("study.drifts = {}", zeros(count))), 10_000, "at most 10000"),
        (
            |count| still(1, 1, &format!("shock = {{ values = [{}], law = [1] }}", zeros(count))),
            100,
            "at most 100",
        ),
        (|count| still(1, 1, &format!("learn.seeds = {count}")), 100_000, "at most 100000"),
        (|count| still(1, 1, &format!("learn.updates = {count}")), 10_usize.pow(15), "at most 1e15"),
    ];
    for (model, most, hint) in limits {
        desk.write("m.toml", &model(most));
        assert_eq!(desk.run("check m.toml").code, Some(0), "{hint}");
        desk.write("m.toml", &model(most + 1));
        assert!(desk.refusal("check m.toml", 2).contains(hint), "{hint}");
    }
}

#[test]
fn a_file_cannot_grow_far_beyond_its_size() {
    let desk = Desk::new();
    for (text, says) in [
        (format!("a = {}", zeros(1_000_000)), "keys and list entries"),
        (format!("{} = {}", "a".repeat(100_000), zeros(100_000)), "shorten that key"),
        (format!("a = {}", "[".repeat(100_000)), "nested"),
    ] {
        desk.write("m.toml", &text);
        assert!(desk.refusal("check m.toml", 2).contains(says), "{says}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn work_that_passes_a_cap_on_memory_is_refused() {
    let desk = Desk::new();
    desk.text("new forest --states 300");
    desk.text("solve sis.toml --out policy.npz");
    desk.write("log.csv", &format!("S,I,S.distance\n{}", "1,1,0\n".repeat(5_000_000)));
    let chances = list(100, |_| "0.01".into());
    let shock = format!("--set shock={{values={},law={chances}}} --unset study", zeros(100));
    for (line, key) in [
        ("solve seir.toml --set grid.resolution=500", "grid.resolution"),
        ("solve seir.toml --set horizon=1e6", "grid.resolution"),
        ("solve hospital.toml --set grid.max_points=1e8", "grid.max_points"),
        (&format!("solve sis.toml --set grid.action_resolution=999999 {shock}"), "grid.action_resolution"),
        ("learn seir.toml --set grid.resolution=200", "learning"),
        ("run sis.toml --set learn.seeds=1e5 --out study", "fewer seeds"),
        (&format!("run sis.toml --out study {shock} --set study.radii={}", zeros(5000)), "fewer radii"),
        ("learn sis.toml --set learn.schedule=log --set learn.log=log.csv", "too long"),
        ("solve forest.csv --set horizon=1e6", "horizon"),
        ("simulate policy.npz --steps 1e6", "--steps"),
    ] {
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            "ulimit -v 1000000; exec \"$@\" --threads 2",
            "sh",
            env!("CARGO_BIN_EXE_hedgefield"),
        ]);
        let output = shell.args(line.split(' ')).current_dir(desk.path("")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{line}: {message}");
        assert!(message.contains(key) && message.contains("GB of memory"), "{line}: {message}");
    }
}

#[test]
fn a_default_run_that_would_take_days_is_refused() {
    let refusal = Desk::new().refusal("learn sis.toml --unset learn --set discount=0.99999999999", 2);
    assert!(refusal.contains("set learn.updates to go ahead"), "{refusal}");
}
