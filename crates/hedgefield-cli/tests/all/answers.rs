//! Answers against an independent implementation's, and against published ones.

use crate::{Desk, number, rows};

const TOLERANCE: f64 = 1e-6;
const PAPER_MODELS: [&str; 3] = ["sis", "seir", "systemic-risk"];

#[test]
fn optimal_values_match_within_their_error_bounds() {
    let desk = Desk::new();
    let cases = rows(include_str!("../data/optimal-values.csv"));
    assert_eq!(cases.len(), 126);
    for case in cases {
        let [model, projection, order, radius, value] = case[..] else { panic!("{case:?}") };
        let answer = desk.json(&format!(
            "solve {model}.toml --set grid.projection={projection} --set ambiguity.order={order} \
             --set ambiguity.radius={radius}"
        ));
        let miss = (answer["value"].as_f64().unwrap() - number(value)).abs();
        let bound = answer["error_bound"].as_f64().unwrap();
        // The reference has nine decimals.
        assert!(miss <= bound + 1e-9 && bound <= TOLERANCE, "{case:?}: off by {miss}, bound {bound}");
        assert_eq!(answer["converged"], true);
    }
}

#[test]
fn exact_profiles_match() {
    let desk = Desk::new();
    let all = rows(include_str!("../data/profiles.csv"));
    for model in ["sis", "seir"] {
        desk.text(&format!("run {model}.toml --unset learn --out study"));
        let profile = desk.read("study/profile.csv");
        let (found, expected): (_, Vec<_>) =
            (rows(&profile), all.iter().filter(|row| row[0] == model).collect());
        assert_eq!((found.len(), expected.len()), (144, 144));
        for (found, expected) in found.iter().zip(expected) {
            assert_eq!(found[..4], ["exact", expected[1], expected[2], ""]);
            assert!(
                (number(found[4]) - number(expected[3])).abs() <= TOLERANCE,
                "{found:?}, not {expected:?}"
            );
        }
    }
}

/// Laurière, Neufeld and Park's list of multipliers gives their figures, to the three decimals they print.
#[test]
fn the_papers_multipliers_give_its_sis_figures() {
    let powers = (0..20).map(|index| 10f64.powf(3.0 * f64::from(index) / 19.0));
    let list: Vec<f64> = (0..=25).map(|index| f64::from(4 * index)).chain(powers).collect();
    let model = format!("sis.toml --set ambiguity.multipliers={}", serde_json::json!(list));
    let desk = Desk::new();
    let study = desk.json(&format!("run {model} --unset learn --set study.radii=[0,0.03,0.3] --out study"));
    for (radius, published) in [(0, -1.089), (1, -1.080)] {
        assert!(
            (study["radii"][radius]["profile"][4].as_f64().unwrap() - published).abs() <= 5e-4,
            "{study}"
        );
    }
    // With no multiplier between 0 and 1, radius 0.3 already gives the full worst case.
    assert!((study["radii"][2]["value"].as_f64().unwrap() + 1.138172).abs() <= TOLERANCE);
}

/// The bets are those that Neufeld and Sester (2024) publish.
#[test]
fn coin_toss_values_and_bets_match() {
    let desk = Desk::new();
    let cases = [
        (0.0, [1.287751978, 1.268220728, 1.180330103, 0.945955103, 0.535798853, 0.289705103], 5),
        (0.5, [0.698457388, 0.582525831, 0.339797152, 0.0, 0.0, 0.0], 3),
        (1.0, [0.443941218, 0.237293181, 0.0, 0.0, 0.0, 0.0], 2),
        (2.0, [0.0; 6], 0),
    ];
    for (radius, values, bets) in cases {
        let answer = desk.json(&format!("solve coin-toss.toml --set ambiguity.radius={radius}"));
        let points = answer["points"].as_array().unwrap();
        for heads in 0..=10usize {
            let state = format!("h{heads}");
            let point = points.iter().find(|point| point["population"][&state] == 1.0).unwrap();
            let from_edge = heads.min(10 - heads);
            let bet = if from_edge >= bets {
                "pass"
            } else if heads < 5 {
                "more"
            } else {
                "fewer"
            };
            assert!(
                (point["value"].as_f64().unwrap() - values[from_edge]).abs() <= TOLERANCE,
                "{radius}: {point}"
            );
            assert_eq!(point["policy"][&state][bet], 1.0, "{radius}: {point}");
        }
    }
    let text = desk.text("solve coin-toss.toml");
    assert!(text.lines().any(|line| line.split_whitespace().eq(["h3", "pass", "0"])), "{text}");
}

/// Solves a model whose `reward` line becomes `key = factor * (reward)`; returns the value and the policy.
fn rescaled(desk: &Desk, model: &str, key: &str, factor: f64, options: &str) -> (f64, Vec<String>) {
    let rewrite = |line: &str| match line.strip_prefix("reward = ") {
        Some(reward) => format!("{key} = \"{factor:e} * ({})\"\n", reward.trim_matches('"')),
        None => format!("{line}\n"),
    };
    desk.write("scaled.toml", &desk.read(&format!("{model}.toml")).lines().map(rewrite).collect::<String>());
    let answer = desk.json(&format!("solve scaled.toml --table policy.csv {options}"));
    let table = desk.read("policy.csv");
    let value = table.split(',').position(|column| column == "value").unwrap();
    let policy = rows(&table).iter().map(|row| row[value + 1..].join(",")).collect();
    (answer["value"].as_f64().unwrap() / factor, policy)
}

#[test]
fn the_units_and_sense_of_the_reward_change_no_policy() {
    let desk = Desk::new();
    for model in PAPER_MODELS.into_iter().chain(["coin-toss"]) {
        for options in ["--set grid.projection=nearest", "--set grid.projection=interpolate"] {
            let (value, policy) = rescaled(&desk, model, "reward", 1.0, options);
            for (key, factor) in [("reward", 1e-9), ("reward", 1e9), ("cost", -1.0)] {
                let scaled = rescaled(&desk, model, key, factor, options);
                assert!(
                    (scaled.0 - value).abs() <= 2.0 * TOLERANCE,
                    "{model} {options} {factor}: {}",
                    scaled.0
                );
                assert_eq!(scaled.1, policy, "{model} {options} {factor}");
            }
        }
    }
}

#[test]
fn the_thread_count_changes_no_byte() {
    let desk = Desk::new();
    for model in PAPER_MODELS {
        let [one, two] = [1, 2].map(|threads| {
            let model = format!("{model}.toml --threads {threads} --set learn.updates=50000 --json");
            let mut bytes = [
                format!("run {model} --out study"),
                format!("learn {model}"),
                format!(
                    "solve {model} --set grid.resolution=30 --set grid.projection=interpolate --table p.csv"
                ),
            ]
            .map(|line| desk.text(&line))
            .to_vec();
            let files = ["profile.csv", "convergence.csv", "profile.svg", "convergence.svg", "../p.csv"];
            bytes.extend(files.map(|name| desk.read(&format!("study/{name}"))));
            bytes
        });
        assert!(one == two, "{model}");
    }
}

#[test]
fn learning_reaches_the_exact_answer_and_agrees_with_the_study() {
    let desk = Desk::new();
    let model = "sis.toml --set learn.seeds=3 --set learn.seed=7";
    let answer = desk.json(&format!("learn {model}"));
    let errors: Vec<f64> = serde_json::from_value(answer["errors"].clone()).unwrap();
    assert!(errors.len() == 3 && errors.iter().all(|error| (1e-9..0.02).contains(error)), "{errors:?}");

    desk.text(&format!("run {model} --set study.radii=[0,0.05] --out study"));
    let convergence = desk.read("study/convergence.csv");
    let rows = rows(&convergence);
    for (seed, error) in ["7", "8", "9"].into_iter().zip(errors) {
        let last = rows.iter().rfind(|row| row[..2] == ["0.05", seed]).unwrap();
        assert_eq!((last[2], number(last[3])), ("1000000", error));
    }
}

#[test]
fn robust_gains_of_systemic_risk_by_every_method() {
    let desk = Desk::new();
    for (radius, gain) in [(0.0, -0.58656), (0.1, -0.852494382), (0.3, -1.2), (0.6, -1.552)] {
        for method in ["policy-iteration", "rvi", "ssp"] {
            let edits = format!("--unset discount --set average=true --set ambiguity.radius={radius}");
            let answer = desk.json(&format!("solve systemic-risk.toml {edits} --set solve.method={method}"));
            let error = (answer["value"].as_f64().unwrap() - gain).abs();
            assert!(
                error <= 1e-6 && error <= answer["error_bound"].as_f64().unwrap() + 1e-9,
                "{method}: {answer}"
            );
        }
    }
}

#[test]
fn a_gain_is_claimed_saved_and_simulated() {
    // The share in B follows x' = 0.5 x + shock (1 - x), whose first two moments have closed forms.
    let model = "states = ['A', 'B']\nactions = ['stay']\naverage = true\ncost = 'B^2'\nstart = { A = 1 }
        shock = { values = [0.1, 0.3], law = [0.5, 0.5] }
        transition = [{ from = 'A', to = 'B', probability = 'shock' }, { from = 'B', to = 'A', probability = 0.5 }]";
    let exact = (0.05 + 2.0 * (0.1 - 0.05) * 0.2 / 0.7) / (1.0 - 0.1);
    let desk = Desk::new();
    desk.write("drift.toml", model);
    for line in ["solve drift.toml --out p.npz", "act p.npz --at B=1", "simulate p.npz"] {
        let answer = desk.json(line);
        assert!((answer["value"].as_f64().unwrap() - exact).abs() < 1e-5, "{line}: {answer}");
    }
}
