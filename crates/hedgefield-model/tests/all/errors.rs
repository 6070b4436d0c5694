//! Each error names its place, its cause and its hint.

use hedgefield::Error;
use hedgefield_model::Source;

use crate::{SIS, WALK, assert_says, load, step, step_all};

/// Each row replaces some text, and gives the line and some words of the error.
#[track_caller]
fn check(base: &str, table: &[(&str, &str, usize, &str)]) {
    for &(old, new, line, words) in table {
        assert!(base.contains(old), "{old}");
        assert_says(load(&base.replacen(old, new, 1), &[]), &[&format!("model.toml:{line}:"), words]);
    }
}

#[test]
fn the_caret_lies_inside_the_expression() {
    let expected = r#"error: reward: unknown name `distnace`
 --> model.toml:4:22
  |
4 | reward = "-I - 0.5 * distnace"
  |                      ^^^^^^^^
  |
  = help: did you mean `distance`?"#;
    assert_eq!(load(&SIS.replace("* distance", "* distnace"), &[]).unwrap_err().to_string(), expected);
    let folded = SIS.replace(r#""-I - 0.5 * distance""#, "\"\"\"\n-I \\\n  - 0.5 * distnace\"\"\"");
    assert_says(load(&folded.replace('\n', "\r\n"), &[]), &["model.toml:6:11"]);
}

#[test]
fn bad_numbers() {
    check(
        SIS,
        &[
            ("[0.75, 0.25]", "[0.75, 0.35]", 11, "sum to 1.1, not 1"),
            ("[0.75, 0.25]", "[1]", 11, "1 weights for 2 values"),
            ("[0.75, 0.25]", "[1.25,\n-0.25]", 12, "-0.25 is not allowed"),
            ("[0.5, 2]", "[0.5, nan]", 10, "NaN"),
            ("recovery = 0.3", "recovery = nan", 7, "NaN"),
            ("recovery = 0.3", "recovery = -0.3", 21, "the probability is -0.3"),
            ("recovery = 0.3", "recovery = '1 - 0.7'", 7, "move it to [definitions]"),
            ("discount = 0.5", "discount = 1", 3, "a discount of 1"),
            ("discount = 0.5", "discount = 0,5", 3, "not TOML"),
            ("[shock]", "[ambiguity]\nradius = -1\n[shock]", 10, "-1 is not allowed"),
            ("[parameters]", "start = { S = 0.5 }\n[parameters]", 6, "sum to 0.5"),
            ("\"-I - 0.5 * distance\"", "inf", 4, "not finite"),
        ],
    );
    check(
        WALK,
        &[("[0.25, 0.75]", "[0.25, 0.5]", 9, "noise.law"), ("mid = 1", "mid = 0", 1, "same position")],
    );
}

#[test]
fn misspelt_words() {
    check(
        SIS,
        &[
            ("discount", "discout", 3, "did you mean `discount`?"),
            ("probability", "prob", 21, "did you mean `probability`?"),
            ("[[transition]]", "[[transitions]]", 13, "did you mean `transition`?"),
            ("[shock]", "[grid]\nprojection = 'Nearest'\n[shock]", 10, "did you mean `nearest`?"),
            ("to = \"I\"", "to = \"i\"", 15, "did you mean `I`?"),
            ("min(", "mim(", 16, "did you mean `min`?"),
            ("share(S, free)", "share(S, fre)", 16, "did you mean `free`?"),
            ("[shock]", "[policy]\nI = ['fre']\n[shock]", 10, "did you mean `free`?"),
            ("[parameters]", "start = { R = 1 }\n[parameters]", 6, "use one of S, I"),
        ],
    );
}

#[test]
fn misplaced_and_clashing_names() {
    check(
        SIS,
        &[
            ("[shock]", "horizon = 20\n[shock]", 9, "move it above the first [section]"),
            ("[shock]", "start = { S = 1 }\n[shock]", 9, "move it above the first [section]"),
            ("[shock]", "[definitions]\nhorizon = 20\n[shock]", 10, "move it above the first [section]"),
            ("[shock]", "[grid]\nhorizon = 20\n[shock]", 10, "move it above the first [section]"),
            ("[shock]", "spare = 1\n[shock]", 9, "nothing uses the parameter `spare`"),
            ("[shock]", "S = 1\n[shock]", 9, "`S` is already a state"),
            ("[shock]", "noise = 1\n[shock]", 9, "`noise` is already a built-in name"),
            ("[shock]", "[definitions]\nrecovery = 1\n[shock]", 10, "already a parameter"),
            ("[shock]", "[definitions]\na = 'b'\nb = '1 + a'\n[shock]", 11, "a -> b -> a"),
            ("\"distance\"]", "\"I\"]", 2, "`I` is already a state"),
            ("discount = 0.5", "discount = 0.5\ndefinitions = { none = [[]] }", 4, "the list is empty"),
            ("discount = 0.5", "horizon = 0", 3, "a horizon of 0 steps"),
            ("discount = 0.5", "discount = 0.5\naverage = true", 3, "average has no `discount`"),
            ("[parameters]", "cost = 1\n[parameters]", 6, "also a `reward`"),
            ("[parameters]", "next = 1\n[parameters]", 6, "also transitions"),
            ("flow =", "probability = 0\nflow =", 13, "one of `probability`, `rate` and `flow`"),
        ],
    );
}

#[test]
fn names_out_of_place() {
    check(
        SIS,
        &[
            ("share(S, free)", "is(free)", 16, "`is(free)` is about one agent"),
            (
                "\"recovery\"",
                "\"recovery * free\"",
                21,
                "`is(free)` for this agent's action, or `mean(is(free))`",
            ),
            ("\"recovery\"", "\"a\"\n[definitions]\na = 'recovery * free'", 23, "bare action name"),
            ("-I -", "state -", 4, "the states have none"),
            ("-I -", "action -", 4, "the actions have none"),
            ("-I -", "noise -", 4, "the model has no noise"),
        ],
    );
    check(WALK, &[("+ action", "+ up", 5, "bare action name `up`"), ("+ action", "+ shock", 5, "no shock")]);
    assert_says(load(SIS, &["transition", "next=1"]), &["no positions"]);
    for name in ["state", "action", "noise"] {
        let flow = |flow: &str| format!("transition=[{{ from = 'low', to = 'mid', flow = '{flow}' }}]");
        assert_says(load(WALK, &["next", &flow(name)]), &["is about one agent"]);
        assert!(load(WALK, &["next", &flow(&format!("low * mean({name})^2 / 4"))]).is_ok());
    }
}

#[test]
fn a_key_at_the_wrong_level_is_shown_its_place() {
    for (edit, words) in [
        ("radius=0.2", "`ambiguity.radius`"),
        ("grid.seeds=2", "`learn.seeds`"),
        ("parameters.resolution=2", "`grid.resolution`"),
        ("law=[1]", "`shock.law` or `noise.law`"),
        ("flow=0", "`transition.0.flow`"),
        ("recovery=0.2", "`parameters.recovery`"),
        ("solve.discount=0.2", "`discount` is a top-level key"),
        ("law", "`shock.law`"),
    ] {
        assert_says(load(SIS, &[edit]), &[words]);
    }
}

#[test]
fn a_natural_mistake_gets_its_own_hint() {
    check(SIS, &[("[0.75, 0.25]", "[3/4, 1/4]", 11, "fractions"), ("= 0.3", "= 0.9 / 3", 7, "fractions")]);
    for (edit, words) in [
        ("shock.law=[1/2,1/2]", "fractions such as 1/2 are not allowed"),
        ("grid.resolution=0.1", "1 or more: 10 for steps of 0.1"),
        ("learn.seeds=-1", "1 or more"),
        ("learn.seed=-1", "0 or more"),
        ("discount=1", "`horizon`, or `average = true`"),
        ("reward=tan(I)", "the functions are if, min, max"),
    ] {
        assert_says(load(SIS, &[edit]), &[words]);
    }
    let vectors = SIS.replace("[0.5, 2]", "[[0, 1], [1, 1]]");
    assert_says(load(&vectors, &[]), &["model.toml:16:16", " ^^^^^\n", "`shock[0]`"]);
    let plane = "states={ sw = [0, 0], ne = [1, 1] }";
    assert_says(load(WALK, &[plane, "cost=state==sw"]), &["`is(sw)`"]);
}

#[test]
fn bad_syntax() {
    for (expression, words) in [
        ("2 I", "`*` for a product"),
        ("(I + 1", "add `)`"),
        ("I = 1", "compare with `==`"),
        ("1 if I else 0", "if(condition, a, b)"),
        ("clamp(I, 1)", "takes 3 arguments, not 2"),
        ("share(S)", "a state and an action"),
        ("recovery(1 - I)", "`recovery * (...)`"),
        ("1.2.3", "not a number"),
        ("I \u{2212} 1", "ASCII"),
        ("", "ends too soon"),
    ] {
        check(SIS, &[("-I - 0.5 * distance", expression, 4, words)]);
    }
}

#[test]
fn faults_name_their_line_and_population() {
    for (old, new, line, words) in [
        ("min(S, shock", "max(0, 2 * shock", 16, "takes the share of `S` below 0, to -0.275"),
        ("min(S, shock", "min(sqrt(S - 0.3), shock", 16, "the flow is not finite"),
        ("-I -", "log(S - 0.25) -", 4, "the reward is not finite (-inf)"),
        ("\"recovery\"", "\"recovery + I\"", 21, "the probability is 1.05 for an agent in `I`"),
        ("\"recovery\"", "\"S - recovery\"", 21, "the probability is -0.05"),
        ("\"recovery\"", "\"sqrt(S - recovery)\"", 21, "the probability is NaN"),
        (
            "\"recovery\"",
            "\"recovery\"\n[[transition]]\nfrom='I'\nto='S'\nprobability='I'",
            25,
            "sum to 1.05",
        ),
    ] {
        let loaded = load(&SIS.replacen(old, new, 1), &[]).unwrap();
        for place in [0, 63, 100, 134] {
            let mut cases = vec![(vec![0.875, 0.125], vec![1.0, 0.0, 1.0, 0.0]); 135];
            cases[place].0 = vec![0.25, 0.75];
            assert_says(
                step_all(&loaded, &cases),
                &[&format!("model.toml:{line}:"), words, "S = 0.25, I = 0.75"],
            );
        }
    }
}

#[test]
fn next_must_land_on_a_state() {
    let words = "the position -1 lands on no state for an agent in `low` that takes `stay` with noise -1";
    check(WALK, &[("0, 2)", "-1, 2)", 5, words), ("0, 2)", "0, 2) + 2e-9", 5, "2e-9 lands on no state")]);
    let loaded = load(&WALK.replace("clamp(state", "clamp(mean(state)"), &[]).unwrap();
    let faulty = step(&loaded, &[0.5, 0.5, 0.0], &[1.0, 0.0].repeat(3));
    assert_says(faulty, &["model.toml:5:", "0.5 lands on no state", "low = 0.5"]);
}

#[test]
fn a_key_that_is_not_written_falls_back_to_its_parent() {
    let loaded = load(&format!("{SIS}[grid]\nresolution = 9"), &[]).unwrap();
    let explain = |key| Err::<(), _>(loaded.explain(Error::invalid(key, "too big", "lower it")));
    assert_says(explain("grid.resolution"), &["model.toml:23:14", "too big", "lower it"]);
    assert_says(explain("grid.action_resolution"), &["model.toml:22:1"]);
    assert_says(explain("learn.seeds"), &["learn.seeds: too big", "model.toml\n"]);
}

#[test]
fn unreadable_files() {
    assert_says(Source::read("no/such.toml".as_ref()), &["no/such.toml", "cannot read"]);
    assert_says(load(&"#".repeat(65 << 20), &[]), &["larger than 64 MiB"]);
    assert_says(load("", &[]), &["`states` is missing"]);
}
