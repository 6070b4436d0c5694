//! Calendars, levers, limits and groups on the grid planner, against closed forms and searches.

use std::fs;
use std::path::Path;

use hedgefield::{Error, ErrorKind};
use hedgefield_model::Source;
use serde_json::Value;

use crate::{Desk, number, rows};

const COHORT: &str = r#"
states = ["alive", "dead"]
actions = ["wait"]
horizon = 3
start = { alive = 1 }
reward = "alive"
transition = [{ from = "alive", to = "dead", probability = "0.1 * (step + 1)" }]
"#;

/// A repair is always worth its price, so the best plan spends the whole budget if it can.
const WORKSHOP: &str = r#"
states = ["working", "broken"]
actions = ["wait", "repair"]
horizon = 12
discount = 0.9
start = { working = 0.7, broken = 0.3 }
cost = "broken + 0.05 * repair"
final_cost = "2 * broken"
policy = { working = ["wait"] }
limits = { crew = "repair <= 0.137" }
transition = [
    { from = "working", to = "broken", probability = 0.1 },
    { from = "broken", to = "working", probability = "is(repair)" },
]
"#;

/// A lever follows a target, at a price for each change. The population never moves.
const THERMOSTAT: &str = r#"
states = ["in", "out"]
horizon = 5
start = { in = 0.5, out = 0.5 }
cost = "(heat - target[step])^2 + 0.8 * (heat - previous(heat))^2"
parameters.target = { by = "step", values = [1, 0.1, 0.9, 0.9, 0] }
levers.heat = { min = 0, max = 1, start = 0.33 }
grid = { action_resolution = 4, resolution = 2 }
transition = [{ from = "in", to = "out", probability = 0 }]
"#;

const TARGETS: [f64; 5] = [1.0, 0.1, 0.9, 0.9, 0.0];

fn desk_with(model: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", model);
    desk
}

fn assert_within(found: &Value, exact: f64, share: f64) {
    assert!((found.as_f64().unwrap() - exact).abs() <= share * exact.abs(), "{found} for {exact}");
}

/// The workshop's least cost from a step on, over every sequence of the repairs that `open` offers.
fn workshop(broken: f64, left: usize, open: &impl Fn(f64) -> Vec<f64>) -> f64 {
    let worth = |repairs: f64| {
        broken + 0.05 * repairs + 0.9 * workshop(broken - repairs + 0.1 * (1.0 - broken), left - 1, open)
    };
    if left == 0 { 2.0 * broken } else { open(broken).into_iter().map(worth).fold(f64::INFINITY, f64::min) }
}

fn thermostat(previous: f64, targets: &[f64], levels: &[f64]) -> f64 {
    let Some((target, later)) = targets.split_first() else { return 0.0 };
    let worth = |&heat: &f64| {
        (heat - target).powi(2) + 0.8 * (heat - previous).powi(2) + thermostat(heat, later, levels)
    };
    levels.iter().map(worth).fold(f64::INFINITY, f64::min)
}

#[test]
fn a_cohort_lives_as_its_calendar_says() {
    let desk = desk_with(COHORT);
    for grid in ["", "--set grid.resolution=3"] {
        assert_within(&desk.json(&format!("solve m.toml {grid}"))["value"], 2.62, 1e-12);
    }
    for line in ["learn m.toml --set learn.updates=100", "bound m.toml"] {
        assert!(desk.refusal(line, 2).contains("a calendar"), "{line}");
    }
}

#[test]
fn a_budget_is_spent_exactly_and_a_final_cost_is_paid_once() {
    let desk = desk_with(WORKSHOP);
    let exact = workshop(0.3, 12, &|broken| vec![broken.min(0.137)]);
    // On the even grid, one table is kept for all steps but the last.
    for grid in ["", "--set grid.resolution=400"] {
        assert_within(
            &desk.json(&format!("solve m.toml {grid} --out p.npz --table t.csv"))["value"],
            exact,
            1e-3,
        );
        assert_within(&desk.json("act p.npz")["policy"]["broken"]["repair"], 0.137 / 0.3, 1e-9);
    }
    let table = desk.read("t.csv");
    assert!(rows(&table).iter().all(|row| number(row[2]) * number(row[7]) <= 0.137 + 1e-12));
}

#[test]
fn a_level_that_breaks_a_limit_is_never_chosen() {
    // The first level is the one that breaks the second limit, and no level meets both where many are broken.
    let levels = "policy = { working = [\"wait\"], broken = { repair = [0, 0.25, 0.5, 1] } }";
    let limits = "limits = { crew = \"repair <= 0.137\", contract = \"repair >= 0.2 * broken\" }";
    let model = WORKSHOP.replace("policy = { working = [\"wait\"] }", levels);
    let desk = desk_with(&model.replace("limits = { crew = \"repair <= 0.137\" }", limits));
    let open = |broken: f64| {
        [0.25, 0.5, 1.0].map(|share| share * broken).into_iter().filter(|&own| own <= 0.137).collect()
    };
    let solved = desk.json("solve m.toml --set horizon=6 --set grid.resolution=1000 --table t.csv");
    assert_within(&solved["simulated_value"], workshop(0.3, 6, &open), 1e-9);
    for row in rows(&desk.read("t.csv")) {
        let (broken, share) = (number(row[2]), number(row[7]));
        let is_met = broken == 0.0 || share >= 0.25 && broken * share <= 0.137 + 1e-9;
        assert!(if broken > 0.5481 { share.is_nan() } else { is_met }, "{row:?}");
    }
    let said = desk.refusal("solve m.toml --set transition.0.probability=0.6", 2);
    assert!(said.contains("no decision can meet") && said.contains("broken = 0.645"), "{said}");
}

#[test]
fn previous_levels_are_exact_and_ranges_say_what_they_were_held_to() {
    let (desk, levels) = (desk_with(THERMOSTAT), [0.0, 0.25, 0.33, 0.5, 0.75, 1.0]);
    let solved = desk.json("solve m.toml --out p.npz --table t.csv");
    assert_within(&solved["value"], thermostat(0.33, &TARGETS, &levels), 1e-12);
    assert_eq!(solved["held_levels"]["heat"], Value::from(levels));
    assert!(desk.text("solve m.toml").contains("heat: 0, 0.25, 0.33, 0.5, 0.75, 1"));
    let today = desk.json("act p.npz --step 2 --previous heat=0.1");
    assert_within(&today["value"], thermostat(0.1, &TARGETS[2..], &levels), 1e-12);
    let table = desk.read("t.csv");
    assert!(
        table.starts_with("step,share.in,share.out,previous.heat,value,") && table.contains(",lever.heat\n")
    );
    for row in rows(&table) {
        let exact = thermostat(number(row[3]), &TARGETS[number(row[0]) as usize..], &levels);
        assert!((number(row[4]) - exact).abs() < 1e-12, "{row:?}");
    }

    // A limit stops the lever between two levels, from which the next step must start.
    let capped = desk.json("solve m.toml --set limits.cap=\"heat<=0.62\" --set grid.action_resolution=10");
    let levels = [0.0, 0.1, 0.2, 0.3, 0.33, 0.4, 0.5, 0.6, 0.62];
    assert_within(&capped["simulated_value"], thermostat(0.33, &TARGETS, &levels), 1e-3);
    assert_within(&capped["value"], thermostat(0.33, &TARGETS, &levels), 1e-2);
}

#[test]
fn a_plan_in_version_2_still_opens() {
    let desk = Desk::new();
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/version-2-grid.npz"), desk.path("p.npz"))
        .unwrap();
    let exact = thermostat(0.75, &TARGETS[1..], &[0.0, 0.25, 0.33, 0.5, 0.75, 1.0]);
    assert_within(&desk.json("act p.npz --step 1 --previous heat=0.75")["value"], exact, 1e-12);
}

#[test]
fn levers_without_a_calendar_are_learned_and_studied() {
    let steady = THERMOSTAT.replace("horizon = 5", "discount = 0.5").replace("target[step]", "1");
    let desk =
        desk_with(&Vec::from_iter(steady.lines().filter(|line| !line.starts_with("parameters"))).join("\n"));
    let levels = [0.0, 0.25, 0.33, 0.5, 0.75, 1.0];
    let mut values = [0.0; 6];
    for _ in 0..60 {
        values = levels.map(|previous: f64| {
            let worth = |(heat, later): (f64, f64)| {
                (heat - 1.0).powi(2) + 0.8 * (heat - previous).powi(2) + 0.5 * later
            };
            levels.into_iter().zip(values).map(worth).fold(f64::INFINITY, f64::min)
        });
    }
    assert_within(&desk.json("solve m.toml")["value"], values[2], 1e-6);
    desk.text("learn m.toml --set learn.updates=1e5 --out p.npz");
    assert_within(&desk.json("act p.npz")["value"], values[2], 1e-2);
    assert_eq!(desk.json("run m.toml --out study")["today"]["levers"]["heat"], 0.75);
    assert!(desk.read("study/report.html").contains(r#"Heat: <b class="figure">0.75"#));
}

#[test]
fn small_groups_are_planned_and_large_ones_refused_at_once() {
    let grouped = |count: usize| {
        let labels = Vec::from_iter((0..count).map(|label| format!("g{label}")));
        format!("{WORKSHOP}groups.site = {labels:?}\n")
    };
    let exact = workshop(0.3, 3, &|broken| vec![broken.min(0.137)]);
    let solved = desk_with(&grouped(2))
        .json("solve m.toml --set horizon=3 --set solve.planner=grid --set grid.max_points=2000");
    assert_within(&solved["simulated_value"], exact, 1e-9);
    for count in [8, 480, 50_000] {
        let loaded = hedgefield_model::load(&Source { name: "m".into(), text: grouped(count) }, &[]).unwrap();
        let error = hedgefield::check(&loaded.model, &loaded.options).unwrap_err();
        assert!(
            matches!(&error, Error::Invalid { kind: ErrorKind::GridTooLarge, hint, .. } if hint.contains("paths planner")),
            "{error}"
        );
    }
}
