//! What expressions mean.

use hedgefield_model::Diagnostic;

use crate::{SIS, WALK, assert_close, assert_says, load, step};

/// The mean of `expression` under the shock 2, when 80% of S and 50% of I are free.
fn mean_at(s: f64, expression: &str, edits: &[&str]) -> Result<f64, Diagnostic> {
    let reward = format!("reward={expression:?}");
    let loaded = load(SIS, &[&[reward.as_str()], edits].concat())?;
    Ok(step(&loaded, &[s, 1.0 - s], &[0.8, 0.2, 0.5, 0.5])?[1][0])
}

#[track_caller]
fn check(s: f64, table: &[(&str, f64)]) {
    for &(expression, expected) in table {
        let found = mean_at(s, expression, &[]).unwrap();
        assert!((found - expected).abs() < 1e-13, "{expression} gives {found}, not {expected}");
    }
}

#[test]
fn precedence_is_pythons() {
    check(
        0.25,
        &[
            ("-2^2", -4.0),
            ("2^3^2", 512.0),
            ("2**-1*3", 1.5),
            ("2^-1^2", 0.5),
            ("1 - 2 - 3", -4.0),
            ("8 / 4 / 2", 1.0),
            ("1 + 2 * -3", -5.0),
            ("1_000 * 1e-3 + .5 + 2E+1", 21.5),
            ("not 1 == 2", 1.0),
            ("1 or 0 and 0", 1.0),
            ("not 0 and 0", 0.0),
            ("3 > 2 > 1", 1.0),
            ("0.3 < S < 0.5", 0.0),
            ("(0.3 < S) < 0.5", 1.0),
        ],
    );
}

#[test]
fn names_and_functions() {
    check(
        0.25,
        &[
            ("distance", 0.425),
            ("share(S, free)", 0.2),
            ("is(I) * is(free)", 0.375),
            ("shock * recovery + shock[0]", 2.6),
            ("(is(S) - mean(is(S)))^2", 0.1875),
            ("is(S) * mean(is(distance) * shock)", 0.2125),
            ("min(3, I, S) + max(S, I) + clamp(shock, 0, 1)", 2.0),
            ("abs(-S) + sign(-S) + sign(0) + sqrt(S) + log(exp(I))", 0.5),
            ("S^3 + S^0.5 + 16^S", 2.515625),
        ],
    );
}

#[test]
fn what_nobody_gets_never_counts() {
    check(
        0.0,
        &[
            ("is(S) * log(S)", 0.0),
            ("-log(S) * 2 * is(S) / S", 0.0),
            ("is(S) / S", 0.0),
            ("(1 - is(I)) * log(S)", 0.0),
            ("(not is(I)) * log(S)", 0.0),
            ("(is(S) and is(free)) * log(S)", 0.0),
            ("(is(S) * is(free) + 0.2 * is(S) * is(distance)) * log(S)", 0.0),
            ("if(is(S), 0 / 0, 3)", 3.0),
            ("if(S > 0, S * log(S), 4)", 4.0),
            ("S > 0 and S / S > 0", 0.0),
        ],
    );
    let loaded = load(SIS, &["reward=is(distance) * log(distance)"]).unwrap();
    assert_eq!(step(&loaded, &[0.5, 0.5], &[1.0, 0.0, 1.0, 0.0]).unwrap()[0][0], 0.0);
}

#[test]
fn an_undefined_value_that_counts_is_never_hidden() {
    let forms = "min(X, 1); min(1, X); max(X, 1); max(1, X); clamp(X, 0, 1); X < 1; X != 1; not X; if(X, 1, 1); \
                 sign(X); X^0; 1^X; 0 * X; X and 0; 0 or X; is(I) * X; (shock - 2) * X";
    for form in forms.split(';') {
        for undefined in ["(S / S)", "sqrt(-1)"] {
            assert_says(mean_at(0.0, &form.replace('X', undefined), &[]), &["the reward is not finite"]);
        }
    }
}

#[test]
fn definitions_come_in_any_order_and_may_be_per_agent() {
    let definitions =
        ["definitions.a=b + c", "definitions.b=2 * c", "definitions.c=is(S)", "definitions.d=4"];
    assert_eq!(mean_at(0.25, "a * d + mean(c)", &definitions).unwrap(), 3.25);
}

#[test]
fn positions_and_noise_are_per_agent() {
    let loaded = load(WALK, &["cost=state * action + noise^2 + mean(noise)"]).unwrap();
    let rows = step(&loaded, &[0.2, 0.3, 0.5], &[0.0, 1.0, 0.0, 1.0, 0.5, 0.5]).unwrap();
    assert_close(&rows[0][..1], &[0.8]);
}

#[test]
fn repeated_definitions_do_not_multiply_the_work() {
    let chain: Vec<_> = (0..200).map(|n| format!("definitions.d{n}=(d{0} + d{0}) / 2", n + 1)).collect();
    let edits: Vec<_> = chain.iter().map(String::as_str).chain(["definitions.d200=is(S) * I"]).collect();
    assert_eq!(mean_at(0.25, "d0", &edits).unwrap(), 0.1875);
}

#[test]
fn limits_hold_on_a_small_stack() {
    let test = || {
        assert_eq!(mean_at(0.25, &["S"; 1400].join("+"), &[]).unwrap(), 350.0);
        let nested = |depth| format!("{}S{}", "mean(is(S) + ".repeat(depth), ")".repeat(depth));
        assert_eq!(mean_at(0.25, &nested(99), &[]).unwrap(), 25.0);
        assert_says(mean_at(0.25, &nested(10_000), &[]), &["nested more than 200 deep"]);
        assert_says(mean_at(0.25, &["S"; 50_000].join("+"), &[]), &["more than 1500 operations deep"]);
        let doubling = format!("{}S{}", "(0 < ".repeat(60), " < 1)".repeat(60));
        assert_says(mean_at(0.25, &doubling, &[]), &["too large"]);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}
