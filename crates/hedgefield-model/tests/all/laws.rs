//! Laws that are given by name.

use super::{SIS, WALK, assert_close, assert_says, load, step};

/// The base, with these keys in its `[shock]`, from line 10.
fn with_law(keys: &str) -> String {
    SIS.replace("values = [0.5, 2]\nlaw = [0.75, 0.25]", &keys.replace(", ", "\n"))
}

const NORMAL: &str = "law = 'normal', mean = 1, sd = 0.2, points = 5";

/// The number of the shock's values, its mean and its variance.
fn moments(text: &str, edits: &[&str]) -> [f64; 3] {
    let loaded = load(text, edits).unwrap();
    let shock = &loaded.edited(&[], None).unwrap().model.shock;
    assert_eq!(shock.values, loaded.model.shock.values);
    let moment =
        |power| shock.values.iter().zip(&shock.law.0[0]).map(|(x, p)| p * x[0].powi(power)).sum::<f64>();
    [shock.count() as f64, moment(1), moment(2) - moment(1).powi(2)]
}

#[test]
fn each_form_keeps_its_mean_and_its_variance() {
    for (keys, expected) in [
        (NORMAL, [5.0, 1.0, 0.04]),
        ("law = 'normal', mean = 1, sd = 0, points = 5", [1.0, 1.0, 0.0]),
        ("law = 'log-normal', mean = 1, sd = 0.5, points = 7", [7.0, 1.0, 0.25]),
        (
            "law = 'log-normal', median = 1, sigma = 1, points = 9",
            [9.0, 0.5_f64.exp(), 2_f64.exp() - 1_f64.exp()],
        ),
        ("law = 'uniform', min = 0, max = 3, points = 4", [4.0, 1.5, 0.75]),
        ("law = 'uniform', mean = 2, sd = 0.5, points = 4", [4.0, 2.0, 0.25]),
        ("law = 'student', mean = 2, sd = 0.1, df = 5, points = 6", [6.0, 2.0, 0.01]),
        ("law = 'student', mean = 2, scale = 0.1, df = 4, points = 6", [6.0, 2.0, 0.02]),
    ] {
        assert_close(&moments(&with_law(keys), &[]), &expected);
    }
}

#[test]
fn noise_may_be_named_too() {
    // Two points of a normal law lie one standard deviation from its mean.
    let loaded = load(WALK, &["noise={ law = 'normal', mean = 0, sd = 1, points = 2 }"]).unwrap();
    assert_close(
        &step(&loaded, &[0.0, 1.0, 0.0], &[1.0, 0.0, 1.0, 0.0, 1.0, 0.0]).unwrap()[0][1..],
        &[0.5, 0.0, 0.5],
    );
}

#[test]
fn an_edit_displaces_the_files_other_form() {
    let named = &with_law(NORMAL);
    assert_close(&moments(named, &["shock.sd=0.1"]), &[5.0, 1.0, 0.01]);
    assert_close(&moments(named, &["shock.law=log-normal"]), &[5.0, 1.0, 0.04]);
    assert_close(&moments(named, &["shock.law=uniform", "shock.min=0", "shock.max=3"]), &[5.0, 1.5, 0.75]);
    assert_close(&moments(named, &["shock.values=[1, 3]", "shock.law=[0.5, 0.5]"]), &[2.0, 2.0, 1.0]);
    let edits = ["shock.law=normal", "shock.mean=1", "shock.sd=0.2", "shock.points=3"];
    assert_close(&moments(SIS, &edits), &[3.0, 1.0, 0.04]);
    assert_says(load(SIS, &["shock.sd=0.2"]), &["--set shock.sd=0.2", "for a law given by name"]);
}

#[test]
fn a_bad_law_is_refused_at_its_line() {
    for (keys, phrases) in [
        ("law = 'normall', mean = 1, sd = 1, points = 5", &["model.toml:10", "mean `normal`"][..]),
        ("law = 'normal', mean = 1, points = 5", &["model.toml:10", "give `mean` and `sd`"]),
        ("law = 'normal', mean = 1, sd = 1", &["`points` is missing"]),
        ("law = 'normal', mean = 1, sd = -1, points = 5", &["model.toml:12", "0 or more"]),
        ("law = 'normal', mean = 1, sd = 1, points = 1", &["model.toml:13", "2 to 1000"]),
        ("law = 'normal', mean = 1e308, sd = 1e308, points = 5", &["too large"]),
        ("law = 'normal', mean = 1, sd = 1, points = 2, values = [1]", &["model.toml:14", "not for a law"]),
        ("law = 'log-normal', mean = 1, sigma = 1, points = 5", &["or else `median` and `sigma`"]),
        (
            "law = 'log-normal', mean = 1, sd = 1, sigma = 1, points = 5",
            &["model.toml:13", "settled without"],
        ),
        ("law = 'log-normal', median = 1, sigma = 2, points = 3", &["model.toml:13", "too few"]),
        ("law = 'uniform', min = 1, max = 0, points = 5", &["model.toml:12", "`min` or more"]),
        ("law = 'student', mean = 1, sd = 1, df = 2, points = 5", &["model.toml:13", "give `scale`"]),
        ("law = 'student', mean = 1, scale = 1, df = 1, points = 5", &["model.toml:13", "no mean"]),
    ] {
        assert_says(load(&with_law(keys), &[]), phrases);
    }
}
