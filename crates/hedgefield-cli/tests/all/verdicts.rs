//! Exit 0 promises that an answer holds on the real population, and advice must be able to help.

use hedgefield::population::{Batch, Step};
use hedgefield_model::Source;
use serde_json::Value;

use crate::Desk;

const GRID: &str = "\n[solve]\nplanner = 'grid'\n";

/// A desk that holds one of the hard models as `m.toml`, which asks for the grid planner.
fn case(name: &str) -> Desk {
    let (desk, folder) = (Desk::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/planning"));
    desk.write("m.toml", &(std::fs::read_to_string(format!("{folder}/{name}.toml")).unwrap() + GRID));
    desk
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The `KEY = VALUE` that an answer advises, as an option.
fn advised(answer: &Value) -> String {
    let complaint = answer["complaint"].as_str().unwrap();
    let (key, rest) = complaint.split_once("Set ").expect(complaint).1.split_once(" = ").unwrap();
    format!("--set {key}={}", rest.split([',', ' ']).next().unwrap().trim_end_matches('.'))
}

#[test]
fn a_refuted_plan_leads_with_the_real_value_and_remembers() {
    let desk = Desk::new();
    let solve = "solve hospital.toml --set grid.resolution=20 --out p.npz";
    let (text, answer) = (desk.refuted(solve), desk.refuted_json(solve));
    assert!(text.lines().nth(1).unwrap().starts_with("On the real population the plan gives 0."), "{text}");
    assert!(answer["holds"] == false && answer["value"] == answer["grid_value"], "{answer}");
    for at in ["", "--at R=1"] {
        assert!(desk.refuted(&format!("act p.npz {at}")).contains("Remove grid.resolution"));
    }
    assert!(
        desk.refuted("run hospital.toml --set grid.resolution=10 --out study")
            .contains("Radius 0. On the real")
    );
    assert!(desk.read("study/report.html").contains("This plan does not hold."));
    assert!(desk.refuted("act study/policy.npz --at R=1").contains("failed its check"));
    desk.text("run hospital.toml --set grid.resolution=10 --out shards --shard 1/1");
    desk.refuted("merge shards");
    desk.refuted("run hospital.toml --sweep grid.resolution=8,10 --out sweep");
}

#[test]
fn act_checks_its_claim_where_the_model_has_no_start() {
    let desk = Desk::new();
    desk.text("solve hospital.toml --unset start --out p.npz");
    let act = "act p.npz --at S=0.95,E=0.002,I=0.002,H=0.0001,R=0.0459";
    let answer = desk.refuted_json(act);
    assert!(answer["value"] == answer["simulated_value"] && number(&answer["value"]) > 0.2, "{answer}");
    let text = desk.refuted(act);
    assert!(text.contains("as the model's `start`") && !text.contains("inside the region"), "{text}");
    assert_eq!(desk.json("act p.npz --at R=1")["holds"], true);

    desk.text("solve hospital.toml --out p.npz");
    assert_eq!(desk.json(act)["policy"]["S"]["distance"], 0.0);
}

#[test]
fn coarse_action_shares_are_found_out_and_the_advice_mends_them() {
    for (name, coarse) in [("ferries", 1.0), ("dose-capacity", 7.632)] {
        let desk = case(name);
        let answer = desk.refuted_json("solve m.toml");
        assert!((number(&answer["simulated_value"]) / coarse - 1.0).abs() < 1e-3, "{answer}");
        let mended = desk.json(&format!("solve m.toml {}", advised(&answer)));
        assert!(number(&mended["simulated_value"]) <= number(&answer["best_constant"]["value"]), "{mended}");
    }
    let answer = case("six-rooms").refuted_json("solve m.toml");
    assert!(
        advised(&answer).contains("action_resolution") && answer["best_constant"]["between_levels"] == true
    );
    // Levels that the user chose are not the planner's fault.
    case("ferries").text("solve m.toml --set grid.action_resolution=1");
}

#[test]
fn the_fit_looks_past_a_threshold() {
    for (name, best) in [("tipping-point", 81.91), ("tipping-point-average", 1.0 / 35.0)] {
        let answer = case(name).json("solve m.toml");
        assert!((number(&answer["simulated_value"]) / best - 1.0).abs() < 0.02, "{answer}");
    }
}

#[test]
fn a_budget_is_blamed_only_where_it_was_spent() {
    let desk = Desk::new();
    for points in [10, 100] {
        let outcome = desk.run(&format!(
            "solve hospital.toml --json --set solve.planner=grid --set grid.max_points={points}"
        ));
        assert_eq!(outcome.code, Some(3));
        desk.text(&format!(
            "solve hospital.toml --set solve.planner=grid {}",
            advised(&serde_json::from_str(&outcome.stdout).unwrap())
        ));
    }
    let desk = case("tiny-pest");
    let text = desk.refuted("solve m.toml");
    assert!(text.contains("steady inflow") && !text.contains("max_points"), "{text}");
    desk.text("solve m.toml --set transition.0.probability=0.3*shock*pest+1e-7");
}

#[test]
fn a_constant_in_the_payoff_changes_neither_the_verdict_nor_the_policy() {
    let desk = case("deaths-as-cost");
    desk.write(
        "r.toml",
        &desk.read("m.toml").replace("cost = \"2*D+0.05*dist^2", "reward = \"1 - 2*D - 0.05*dist^2"),
    );
    let [cost, reward] = ["m", "r"].map(|name| {
        desk.refuted_json(&format!("solve {name}.toml --set grid.max_points=5000 --table {name}.csv"))
    });
    for field in ["grid_value", "simulated_value"] {
        assert!((number(&cost[field]) + number(&reward[field]) - 1000.0).abs() < 1e-6, "{cost} {reward}");
    }
    // Rounding once ended the epidemic, at a cost of 13.8.
    assert!(number(&cost["value"]) > 30.0);
    let [cost, reward] = ["m.csv", "r.csv"].map(|name| desk.read(name));
    let without_values =
        |table| Vec::from_iter(crate::rows(table).into_iter().map(|row| [&row[..3], &row[4..]].concat()));
    assert!(without_values(&cost) == without_values(&reward));

    // Here the constant is hidden from the compiler.
    let plain = desk.json("solve cyber.toml");
    let hidden = desk.read("cyber.toml").replace("cost = \"", "cost = \"(1000 + 0 * US) + 0 * US + 1 * ");
    desk.write("m.toml", &hidden.replace("(1000 + 0 * US)", "max(1000, US)"));
    let shifted = desk.json("solve m.toml");
    let lead = |answer: &Value| number(&answer["best_constant"]["advantage"]);
    assert!((lead(&shifted) / lead(&plain) - 1.0).abs() < 0.01, "{plain} {shifted}");
}

#[test]
fn tiny_chances_do_not_cancel() {
    let forms = [
        ("1 - exp(-2 * a)", 2.0),
        ("exp(3 * a) - 1", 3.0),
        ("1 - exp(-a) * exp(-2 * a)", 3.0),
        ("1 - (1 - a)^4", 4.0),
        ("1 - (1 - a)^7.5", 7.5),
        ("1 - 0.5^a", std::f64::consts::LN_2),
        ("log(1 + a)", 1.0),
    ];
    for (form, slope) in forms {
        let text = format!("states = ['a', 'b']\nactions = ['x']\nhorizon = 1\ncost = '1 * ({form})'");
        let model = hedgefield_model::load(&Source { name: "m".into(), text }, &[]).unwrap().model;
        let (mut batch, mut step) = (Batch::new(2, 1), Step::new(2, 1));
        batch.resize(1);
        batch.set(0, &[1e-30, 1.0], &[1.0, 1.0]);
        model.dynamics.step(&batch, &mut step).unwrap();
        assert!((step.payoff(0)[0] / (slope * 1e-30) - 1.0).abs() < 1e-12, "{form}: {:?}", step.payoff(0));
    }
}

#[test]
fn the_best_constant_policy_meets_its_own_adversary() {
    let desk = case("constant-meets-own-adversary");
    desk.text("solve m.toml --out p.npz");
    let best = desk.json("simulate p.npz --adversary")["best_constant"].clone();
    // With only its own shares allowed, the grid gives that policy's worst case by another method.
    let only = format!("--set policy.fixable={{fix=[{}]}}", best["policy"]["fixable"]["fix"]);
    let exact = desk.json(&format!("solve m.toml {only}"));
    assert!((number(&best["value"]) / number(&exact["value"]) - 1.0).abs() < 0.01, "{best} {exact}");
}

#[test]
fn the_report_makes_no_finding_of_the_grids_error() {
    let desk = Desk::new();
    let run = "run hospital.toml --out study --set ambiguity.radius=0.01 --set grid.max_points=8000";
    let study = desk.answer(run);
    let offers = study["choosing"]["radii"].as_array().unwrap();
    assert!(offers.iter().all(|offer| number(&offer["price"]) >= -number(&offer["grid_error"])), "{study}");
    assert!(number(&offers[2]["price"]).abs() < number(&offers[2]["grid_error"]), "{study}");
    let page = desk.read("study/report.html");
    assert!(page.contains("this caution costs nothing measurable") && !page.contains("units they are"));
}

#[test]
fn a_narrow_win_between_the_levels_is_not_put_down_to_chance() {
    let desk = Desk::new();
    let model = "states = ['fish', 'empty']\nactions = ['rest', 'catch']\ndiscount = 0.98\nstart = { fish = 0.02, empty = 0.98 }\n\
        reward = 'catch - 20 * catch^2'\npolicy.empty = ['rest']\nambiguity.radius = 0.1\n\
        shock = { values = [0.5, 1, 1.5], law = [0.25, 0.5, 0.25] }\n\
        transition = [{ from = 'fish', to = 'empty', probability = 'is(catch)' },\n\
        { from = 'empty', to = 'fish', probability = '0.08 * shock * fish' }]";
    desk.write("m.toml", &format!("{model}{GRID}"));
    let answer = desk.refuted_json("solve m.toml");
    assert!(number(&answer["best_constant"]["value"]) > 1.05 * number(&answer["value"]), "{answer}");
}

#[test]
fn a_wrong_grid_does_not_bias_a_long_run_average() {
    let desk = Desk::new();
    let model = "states = ['S', 'I']\nactions = ['free', 'apart']\naverage = true\nstart = { S = 0.9, I = 0.1 }\n\
        cost = 'I + 0.6 * apart'\npolicy = { S = { apart = [0, 0.8] }, I = ['free'] }\ngrid.max_points = 2000\n\
        shock = { values = [0.4, 0.6, 1], law = [0.3, 0.5, 0.2] }\n\
        transition = [{ from = 'S', to = 'I', probability = '(1 - 0.9 * is(apart)) * (1 - exp(-shock * I))' },\n\
        { from = 'I', to = 'S', probability = 0.3 }]";
    desk.write("m.toml", &format!("{model}{GRID}"));
    // With 80% apart the infection dies away, at a cost of 0.48; with nobody apart about 0.43 stay infected.
    let best = desk.answer("solve m.toml")["best_constant"].clone();
    assert!((0.4..0.49).contains(&number(&best["value"])), "{best}");
}
