//! Persistent shocks and each kind of ball, against a plain value iteration on (point, last).

use hedgefield::ambiguity::{Ball, Scratch};
use serde_json::{Value, json};

use super::{Desk, number, rows};

const VALUES: [f64; 3] = [0.5, 0.81, 1.8];
const LAW: [[f64; 3]; 3] = [[0.8, 0.2, 0.0], [0.1, 0.7, 0.2], [0.05, 0.15, 0.8]];
const RADIUS: f64 = 0.1;
const KINDS: [&str; 3] = ["wasserstein", "total-variation", "kl"];
const STEPS: usize = 8;

/// An epidemic that is seeded from outside, on 9 points with 3 policies.
fn desk() -> Desk {
    let desk = Desk::new();
    let text = format!(
        r#"states = ["S", "I"]
actions = ["free", "distance"]
discount = 0.8
reward = "-I - 0.5 * distance"
shock = {{ values = {VALUES:?}, law = {LAW:?} }}
transition = [
  {{ from = "S", to = "I", probability = "0.05 + 0.5 * shock * I * is(free)" }},
  {{ from = "I", to = "S", probability = 0.3 }},
]
policy = {{ I = ["free"] }}
ambiguity = {{ radius = {RADIUS} }}
grid = {{ resolution = {STEPS}, action_resolution = 2 }}
"#
    );
    desk.write("m.toml", &text);
    desk
}

/// For each number of infected eighths, a value for each latest shock.
type Values = [[f64; 3]; STEPS + 1];

fn balls(kind: &str) -> [Ball; 3] {
    let options = serde_json::from_value(json!({ "kind": kind, "radius": RADIUS })).unwrap();
    LAW.map(|row| Ball::new(&VALUES.map(|value| vec![value]), &row, &options, 1.0).unwrap())
}

/// The worst mean of one step from a share infected, with a share of the rest free.
fn step(ball: &Ball, infected: f64, free: f64, discount: f64, values: &Values) -> f64 {
    let outcomes = [0, 1, 2].map(|shock| {
        let next = 0.7 * infected + (1.0 - infected) * (0.05 + 0.5 * VALUES[shock] * infected * free);
        let (below, part) = ((next * STEPS as f64) as usize, (next * STEPS as f64).fract());
        let onward = (1.0 - part) * values[below][shock] + part * values[below + 1][shock];
        -infected - 0.5 * (1.0 - infected) * (1.0 - free) + discount * onward
    });
    ball.worst(&outcomes, &mut [0.0; 3], &mut Scratch::default()).mean
}

fn best(ball: &Ball, infected: f64, discount: f64, values: &Values) -> f64 {
    [0.0, 0.5, 1.0]
        .map(|free| step(ball, infected, free, discount, values))
        .into_iter()
        .fold(f64::MIN, f64::max)
}

fn iterate(balls: &[Ball; 3], discount: f64, sweeps: usize) -> Values {
    (0..sweeps).fold(Values::default(), |values, _| {
        std::array::from_fn(|point| {
            balls.each_ref().map(|ball| best(ball, point as f64 / STEPS as f64, discount, &values))
        })
    })
}

#[track_caller]
fn assert_near(got: &Value, expected: f64, tolerance: f64) {
    assert!((got.as_f64().unwrap() - expected).abs() <= tolerance, "{got} is not {expected}");
}

#[test]
fn every_criterion_and_kind_matches_value_iteration() {
    let desk = desk();
    for kind in KINDS {
        let balls = balls(kind);
        let [late, later] = [600, 601].map(|sweeps| iterate(&balls, 1.0, sweeps)[0][0]);
        let average = "--unset discount --set average=true";
        for (criterion, exact) in [
            (String::new(), iterate(&balls, 0.8, 150)),
            ("--set horizon=5".into(), iterate(&balls, 0.8, 5)),
            (average.into(), [[later - late; 3]; STEPS + 1]),
            (format!("{average} --set solve.method=rvi"), [[later - late; 3]; STEPS + 1]),
            (format!("{average} --set solve.method=ssp"), [[later - late; 3]; STEPS + 1]),
        ] {
            let solve =
                |more| desk.answer(&format!("solve m.toml --set ambiguity.kind={kind} {criterion} {more}"));
            let answer = solve("");
            assert_eq!((&answer["grid_points"], answer["points"].as_array().unwrap().len()), (&json!(9), 27));
            for entry in answer["points"].as_array().unwrap() {
                let point = (entry["population"]["I"].as_f64().unwrap() * STEPS as f64).round() as usize;
                let last = VALUES.iter().position(|value| entry["last"] == *value).unwrap();
                assert_near(&entry["value"], exact[point][last], 1e-6);
            }
            assert_near(&answer["value"], exact.iter().flatten().sum::<f64>() / 27.0, 1e-6);
            let after_high = exact.iter().map(|values| values[2]).sum::<f64>() / 9.0;
            assert_near(&solve("--set shock.last=1.8")["value"], after_high, 1e-6);
            assert_near(
                &solve("--set shock.last=0.5 --set start={S=0.75,I=0.25}")["value"],
                exact[2][0],
                1e-6,
            );
        }
    }
}

#[test]
fn a_saved_policy_acts_on_the_latest_shock() {
    let (desk, balls) = (desk(), balls("wasserstein"));
    desk.text("solve m.toml --set shock.last=1.8 --out p.npz --table p.csv");
    let exact = iterate(&balls, 0.8, 150);
    for (option, last) in [("", 2), ("--last 0.5", 0), ("--last 0.81", 1)] {
        let decision = desk.json(&format!("act p.npz --at S=0.7,I=0.3 {option}"));
        assert_near(&decision["value"], best(&balls[last], 0.3, 0.8, &exact), 1e-6);
        assert_eq!(decision["last"], VALUES[last]);
    }
    let table = desk.read("p.csv");
    assert!(table.starts_with("share.S,share.I,last,value,") && rows(&table).len() == 27);
    assert!(desk.refusal("act p.npz --at S=1 --last 1", 2).contains("0.5, 0.81, 1.8"));
    desk.text("solve m.toml --out p.npz");
    for verb in ["act", "simulate"] {
        assert!(desk.refusal(&format!("{verb} p.npz --at S=1"), 2).contains("--last"));
    }
}

#[test]
fn simulation_agrees_with_fitted_and_fine_grids() {
    let desk = desk();
    let start = "--set start={S=0.7,I=0.3} --set shock.last=1.8";
    // The finest even grid starts from a coarser one, and is too large to store.
    let fine =
        desk.json(&format!("solve m.toml {start} --set grid.resolution=20000"))["value"].as_f64().unwrap();
    let fitted = desk.json(&format!("solve m.toml {start} --unset grid.resolution --out p.npz"));
    assert_near(&fitted["value"], fine, 1e-3);
    assert_near(&desk.json("simulate p.npz --adversary")["value"], fine, 1e-3);
    let calm = desk.json("act p.npz --last 0.5")["value"].as_f64().unwrap();
    assert!(calm > fine + 0.1);
    assert_near(&desk.json("simulate p.npz --adversary --last 0.5")["value"], calm, 1e-3);
    let plain = desk.json("solve m.toml --set grid.resolution=400 --set ambiguity.radius=0 --out p.npz");
    assert_near(&desk.json("simulate p.npz")["value"], plain["value"].as_f64().unwrap(), 1e-3);
}

#[test]
fn equal_rows_give_the_plain_answer() {
    let desk = desk();
    let row = "[0.1,0.8,0.1]";
    for line in ["solve m.toml --set start={S=0.9,I=0.1} --unset grid.resolution", "learn m.toml"] {
        let matrix = desk.json(&format!("{line} --set shock.law=[{row},{row},{row}] --set shock.last=0.5"));
        assert_eq!(matrix, desk.json(&format!("{line} --set shock.law={row}")));
    }
}

#[test]
fn learners_reach_the_exact_answer() {
    let desk = desk();
    let four = "--set shock.values=[0.5,0.8,1.2,1.8] --set shock.law=[[0.7,0.3,0,0],[0,0.5,0.5,0],[0,0,0,1],[0.4,0,0,0.6]]";
    for kind in KINDS {
        let learn = |more| {
            desk.json(&format!("learn m.toml --set ambiguity.kind={kind} --set learn.updates=600000 {more}"))
        };
        for more in ["", "--set horizon=3", "--set learn.schedule=synchronous", four] {
            assert_near(&learn(more)["errors"][0], 0.0, 0.04);
        }
        let average = "--unset discount --set average=true";
        let gain =
            desk.answer(&format!("solve m.toml --set ambiguity.kind={kind} {average}"))["value"].as_f64();
        assert_near(&learn(average)["gains"][0], gain.unwrap(), 0.01);
    }
}

#[test]
fn a_study_mixes_each_row_with_the_adverse_law() {
    let desk = desk();
    let (plain, high) = ([[0.1, 0.8, 0.1]; 3], [[0.0, 0.0, 1.0]; 3]);
    let reversed = [LAW[2], LAW[1], LAW[0]];
    for (law, adverse) in [(LAW, high), (LAW, reversed), (plain, LAW)] {
        let written = if adverse == high { json!(high[0]) } else { json!(adverse) };
        let sets = format!("--set shock.law={} --set study.adverse_law={written}", json!(law));
        desk.text(&format!(
            "run m.toml --out study --set policy.S=[\"free\"] --set study.drifts=[0.25] --set learn.updates=99999 {sets}"
        ));
        let mix = |last: usize| [0, 1, 2].map(|shock| 0.75 * law[last][shock] + 0.25 * adverse[last][shock]);
        let balls = [0, 1, 2].map(|last| Ball::fixed(&mix(last)));
        let exact = (0..150).fold(Values::default(), |values, _| {
            std::array::from_fn(|point| {
                balls.each_ref().map(|ball| step(ball, point as f64 / 8.0, 1.0, 0.8, &values))
            })
        });
        let profile = desk.read("study/profile.csv");
        assert_eq!(rows(&profile).len(), 4);
        for row in rows(&profile) {
            assert_near(&json!(number(row[4])), exact.iter().flatten().sum::<f64>() / 27.0, 1e-6);
        }
        std::fs::remove_dir_all(desk.path("study")).unwrap();
    }
}

#[test]
fn slips_are_refused_and_the_theorems_are_not_claimed() {
    let desk = desk();
    let vectors = "--set shock.values=[[1,0],[1,1],[2,0]] --set transition.0.probability=0.1*shock[0]";
    for (sets, complaint) in [
        ("--set start={S=1}", "the latest one is needed"),
        ("--set shock.last=2", "2 is not a value of the shock"),
        ("--set shock.last=1 --set shock.values=[1,1,1.8]", "more than once"),
        ("--set shock.law=[[1,0,0],[0,1,0]]", "2 rows for 3 values"),
        ("--set shock.law=[[1,0,0],[0,1,0],[0,1,1]]", "sum to 2"),
        ("--set shock.law=[[1,0,0],0,1]", "not a mix"),
        (&format!("{vectors} --set shock.last=3"), "its place in that list"),
        ("--set ambiguity.kind=kl --set ambiguity.order=2", "only a Wasserstein ball"),
        ("--set ambiguity.kind=total-variation --set ambiguity.multipliers=[1]", "only a Wasserstein ball"),
    ] {
        let outcome = desk.run(&format!("check m.toml {sets}"));
        assert!(outcome.code != Some(0) && outcome.stderr.contains(complaint), "{sets}: {}", outcome.stderr);
    }
    let value = |last| desk.json(&format!("solve m.toml {vectors} --set shock.last={last}"))["value"].clone();
    assert!(value("2") == value("[2,0]") && value("2") != value("1"));
    let bound = desk.json("bound m.toml --set ambiguity.kind=kl");
    for name in ["shock", "ball"] {
        let assumptions = bound["assumptions"].as_array().unwrap();
        assert!(assumptions.iter().any(|each| each["name"] == name && each["holds"] == false));
    }
}
