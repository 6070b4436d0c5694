//! Bad input: each error says where it is, and exits with code 2.

use crate::Desk;

/// Replaces `old` by `new` in a shipped model. Every command must refuse the result, point at the changed
/// line and say each of `words`.
fn assert_refused(model: &str, old: &str, new: &str, words: &[&str]) {
    let desk = Desk::new();
    let text = desk.read(&format!("{model}.toml"));
    let at = text.find(&format!("\n{old}")).unwrap_or_else(|| panic!("no line starts with {old}")) + 1;
    desk.write("bad.toml", &format!("{}{new}{}", &text[..at], &text[at + old.len()..]));
    let place = format!("bad.toml:{}:", text[..at].lines().count() + 1);
    for command in ["check", "solve", "learn", "run --out study"] {
        let message = desk.refusal(&format!("{command} bad.toml"), 2);
        for word in words.iter().chain([&place.as_str()]) {
            assert!(message.contains(word), "{command}: no `{word}` in\n{message}");
        }
    }
}

#[test]
fn a_law_must_fit_its_values_and_sum_to_one() {
    assert_refused("sis", "law = [0.1, 0.8, 0.1]", "law = [0.1, 0.7, 0.1]", &["sum to 0.9"]);
    assert_refused("sis", "law = [0.1, 0.8, 0.1]", "law = [0.2, 0.8]", &["2 weights for 3 values"]);
    assert_refused("sis", "adverse_law = [0, 0, 1]", "adverse_law = [0, 1, 1]", &["sum to 2"]);
}

#[test]
fn negative_and_undefined_numbers_are_refused() {
    assert_refused("sis", "law = [0.1, 0.8, 0.1]", "law = [-0.1, 1, 0.1]", &["0 or more"]);
    assert_refused("sis", "radius = 0.05", "radius = -0.05", &["0 or more"]);
    assert_refused("sis", "radius = 0.05", "radius = nan", &["finite"]);
    assert_refused("sis", "values = [0.5,", "values = [nan,", &["finite"]);
    assert_refused("sis", "recovery = 0.3", "recovery = nan", &["NaN"]);
    assert_refused("sis", "resolution = 12", "resolution = -12", &["whole number"]);
}

#[test]
fn a_discount_of_one_is_refused() {
    assert_refused("sis", "discount = 0.5", "discount = 1", &["discount of 1"]);
}

#[test]
fn a_misspelling_gets_the_near_word() {
    assert_refused("sis", "radius = 0.05", "radious = 0.05", &["radious", "`radius`"]);
    assert_refused("sis", "probability = \"recovery\"", "probability = \"recovry\"", &["`recovery`"]);
    assert_refused("sis", "I = [\"free\"]", "I = [\"fre\"]", &["`free`"]);
    let message = Desk::new().refusal("solve sis.toml --set ambiguity.radious=1", 2);
    assert!(message.contains("--set") && message.contains("`radius`"), "{message}");
}

#[test]
fn bad_dynamics_name_the_population() {
    assert_refused(
        "seir",
        "flow = \"min(S, shock * I * mixing)\"",
        "flow = \"shock * I * mixing\"",
        &["S = "],
    );
    assert_refused("sis", "reward = \"-I", "reward = \"log(I)", &["I = 0"]);
    let next = "next = \"clamp(state + action + shock, 0, 2)";
    assert_refused("systemic-risk", next, "next = \"state + shock", &["lands on no state", "`distressed`"]);
}

#[test]
fn a_grid_too_large_is_refused_with_its_counts() {
    assert_refused("seir", "resolution = 8", "resolution = 100000", &["points", "11 policies", "resolution"]);
}

#[test]
fn a_bad_command_line_is_refused() {
    let desk = Desk::new();
    assert!(desk.refusal("solve missing.toml", 2).contains("missing.toml"));
    assert!(desk.refusal("solve sis.toml --threads 0", 2).contains("--threads"));
    assert!(desk.refusal("solve sis.toml --set discount", 2).contains("discount"));
    assert!(desk.refusal("run sis.toml", 2).contains("--out"));
    assert!(desk.refusal("slove sis.toml", 2).contains("'solve'"));
}

#[test]
fn a_key_given_as_an_option_points_to_set() {
    let desk = Desk::new();
    for (option, key) in [
        ("--radius 0.2", "ambiguity.radius"),
        ("--max-sweeps=2", "solve.max_sweeps"),
        ("--recovery 1", "KEY"),
    ] {
        let message = desk.refusal(&format!("solve sis.toml {option}"), 2);
        assert!(message.contains(&format!("--set {key}=VALUE")), "{message}");
    }
    assert!(!desk.refusal("new sis --radius 0.2", 2).contains("--set"));
    assert!(desk.refusal("run sis.toml --out seir.toml", 1).contains("must be a folder"));
}

#[test]
fn a_warning_leaves_the_answer_and_the_exit_code_alone() {
    let desk = Desk::new();
    let outcome = desk.run("solve sis.toml --set grid.max_points=5 --json");
    assert_eq!((outcome.code, outcome.stdout), (Some(0), desk.text("solve sis.toml --json")));
    assert!(outcome.stderr.starts_with("warning: grid.max_points"), "{}", outcome.stderr);
}

#[test]
fn edits_apply_in_the_order_given() {
    let desk = Desk::new();
    let radius = |edits| desk.json(&format!("solve sis.toml {edits}"))["radius"].as_f64().unwrap();
    assert_eq!(radius("--set ambiguity.radius=0.3 --unset ambiguity.radius"), 0.0);
    assert_eq!(radius("--unset ambiguity.radius --set ambiguity.radius=0.3"), 0.3);
}
