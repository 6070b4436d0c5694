//! The choice of a planner, and a network's policy in every command.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use hedgefield::Observer;
use hedgefield_cli::Saved;
use hedgefield_model::Source;
use serde_json::Value;

use crate::Desk;

/// An outbreak with a lever and a store of doses, and few enough steps to follow every sequence of shocks.
const OUTBREAK: &str = include_str!("../data/outbreak.toml");

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn outbreak() -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", OUTBREAK);
    desk
}

fn hard(name: &str) -> String {
    format!("solve {}/tests/data/planning/{name}.toml", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn shares_that_are_not_listed_are_continuous() {
    // By symmetry a third takes each ferry. The other figure is from a direct search.
    for (name, best) in [("ferries", 1.0 / 3.0), ("six-rooms", 7.116)] {
        let answer = Desk::new().json(&format!("{} --set solve.iterations=300", hard(name)));
        assert!((number(&answer["value"]) / best - 1.0).abs() < 0.02, "{answer}");
        assert!(answer["planner"] == "paths" && answer["value"] == answer["simulated_value"], "{answer}");
        assert!(["grid_value", "grid_points", "error_bound"].iter().all(|key| answer[key].is_null()));
    }
}

#[test]
fn a_limit_that_binds_at_first_is_left_slack_where_that_is_best() {
    let desk = Desk::new();
    let model = r#"
        states = ["A"]
        horizon = 2
        start = { A = 1 }
        cost = "(spend - 0.002)^2 * 1e4"
        levers.spend = { min = 0, max = 1 }
        limits.purse = "spend <= 0.01"
        solve.planner = "paths"
    "#;
    desk.write("m.toml", model);
    assert!((number(&desk.json("solve m.toml")["levers"]["spend"]) - 0.002).abs() < 1e-4);
}

#[test]
fn the_grid_wins_past_a_threshold_and_says_its_levels() {
    let answer = Desk::new().json(&format!("{} --set solve.iterations=20", hard("tipping-point")));
    assert!(answer["planner"] == "grid" && (number(&answer["value"]) / 81.91 - 1.0).abs() < 0.02, "{answer}");
    assert_eq!(answer["held_levels"]["N.push"].as_array().unwrap().len(), 11);
}

#[test]
fn a_network_has_the_same_value_in_every_command_and_at_any_thread_count() {
    let desk = outbreak();
    let solved = desk.json("solve m.toml --out p.npz --threads 1");
    desk.text("solve m.toml --out q.npz --threads 2");
    assert!(std::fs::read(desk.path("p.npz")).unwrap() == std::fs::read(desk.path("q.npz")).unwrap());
    assert_eq!(solved["standard_error"], 0.0);

    let (value, today) = (number(&solved["value"]), desk.json("act p.npz"));
    assert!(today["value"] == solved["value"] && today["levers"] == solved["levers"], "{today}");
    assert!(today["outside_region"] == false && today["grid_value"].is_null(), "{today}");
    let compared = desk.json("compare m.toml p.npz");
    assert!((number(&compared["policies"][0]["worst_case_value"]) / value - 1.0).abs() < 1e-9, "{compared}");
    let simulated = desk.json("simulate p.npz --adversary");
    assert!((number(&simulated["value"]) / value - 1.0).abs() < 0.02, "{simulated}");
    desk.text("simulate p.npz --agents 1000 --paths 50");
    assert!(number(&desk.json("simulate p.npz --set parameters.spread=0")["value"]) < value);
}

#[test]
fn act_needs_the_stocks_later_and_says_when_today_is_unfamiliar() {
    let desk = outbreak();
    desk.text("solve m.toml --out p.npz");
    assert!(desk.refusal("act p.npz --step 2", 2).contains("doses"));
    let answer = desk.answer("act p.npz --step 2 --at S=0.1,I=0.9 --stocks doses=0.01");
    assert!(answer["outside_region"] == true && number(&answer["levers"]["jabs"]) <= 0.01 + 1e-9, "{answer}");
    assert!(desk.refusal("solve m.toml --table t.csv", 2).contains("solve.planner"));
    assert!(desk.refusal("solve m.toml --unset start", 2).contains("start"));
}

#[test]
fn a_study_of_networks_is_the_same_in_shards() {
    let desk = outbreak();
    let run = "run m.toml --set study.radii=[0,0.1] --set study.adverse_law=[0,0,1] --set study.drifts=[0,1]";
    let study = desk.json(&format!("{run} --out whole"));
    assert_eq!(study["radii"][1]["value"], desk.json("solve m.toml")["value"]);
    let profile = &study["radii"][1]["profile"];
    assert!(number(&profile[0]) < number(&study["radii"][1]["value"]), "{study}");
    assert!(number(&profile[1]) > number(&study["radii"][1]["value"]), "{study}");
    assert!(desk.read("whole/report.html").contains("The plan was trained"));
    desk.text("act whole/policy.npz");
    for shard in 1..=2 {
        desk.text(&format!("{run} --out parts --shard {shard}/2"));
    }
    desk.text("merge parts");
    assert_eq!(desk.read("parts/profile.csv"), desk.read("whole/profile.csv"));
}

#[test]
fn an_interruption_keeps_the_best_policy_so_far() {
    /// Asks to stop halfway through the training.
    #[derive(Default)]
    struct Impatient(AtomicU64, AtomicU64, AtomicBool);
    impl Observer for Impatient {
        fn begin(&self, _: &str, work: Option<u64>) {
            work.into_iter().for_each(|work| self.0.store(work, Relaxed));
        }
        fn advance(&self, work: u64) {
            self.2.fetch_or(2 * self.1.fetch_add(work, Relaxed) > self.0.load(Relaxed), Relaxed);
        }
        fn cancelled(&self) -> bool {
            self.2.load(Relaxed)
        }
    }
    let loaded = hedgefield_model::load(&Source { name: "m".into(), text: OUTBREAK.into() }, &[]).unwrap();
    let early = hedgefield::solve(&loaded.model, &loaded.options, &Impatient::default()).unwrap();
    let whole = hedgefield::solve(&loaded.model, &loaded.options, &hedgefield::Silent).unwrap();
    assert!(early.interrupted && !early.converged && !whole.interrupted);
    assert!((early.value / whole.value - 1.0).abs() < 0.2, "{} {}", early.value, whole.value);
}

#[test]
fn a_stored_network_still_gives_the_value_that_it_was_saved_with() {
    let (desk, bytes) = (outbreak(), &include_bytes!("../data/version-2-network.npz")[..]);
    let saved = Saved::read("", &bytes).unwrap().policy.verdict().unwrap().value;
    std::fs::write(desk.path("p.npz"), bytes).unwrap();
    let compared = desk.json("compare m.toml p.npz");
    assert!((number(&compared["policies"][0]["worst_case_value"]) / saved - 1.0).abs() < 1e-9, "{compared}");
}

#[test]
fn each_group_gets_the_push_that_its_own_tipping_point_is_worth() {
    let (desk, worths) = (Desk::new(), [1.0, 1.2, 0.8, 0.9, 1.1, 0.7, 1.3, 1.0, 0.6, 1.4]);
    let model = r#"
        states = ["owner", "trial", "member"]
        horizon = 20
        start = { owner = "0.098", trial = "0.001", member = "0.001" }
        reward = "is(member) * worth[town] - price * ads[town]"
        groups.town = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]
        levers.ads = { by = "town", min = 0, max = 1 }
        definitions.fame = "(10 * member[town])^4"
        transition = [
            { from = "owner", to = "trial", probability = "0.3 * ads[town]^2 + 0.65 * fame / (0.3^4 + fame)" },
            { from = "trial", to = "member", probability = 0.6 },
            { from = "trial", to = "owner", probability = 0.2 },
            { from = "member", to = "owner", probability = 0.155 },
        ]
    "#;
    // The towns do not meet, so each can be searched alone, over campaigns that begin at once.
    let town = |worth: f64, price: f64, campaign: f64| {
        let (mut trial, mut member, mut total) = (0.01, 0.01_f64, 0.0);
        for step in 0..20 {
            let (ads, fame) = ((campaign - f64::from(step)).clamp(0.0, 1.0), member.powi(4));
            total += 0.1 * (worth * member - price * ads);
            let tempted = (1.0 - trial - member) * (0.3 * ads * ads + 0.65 * fame / (0.0081 + fame));
            (trial, member) = (0.2 * trial + tempted, 0.845 * member + 0.6 * trial);
        }
        total
    };
    for price in [3.0, 5.5] {
        let best =
            |&worth| (0..100).map(|tenths| town(worth, price, f64::from(tenths) / 10.0)).fold(0.0, f64::max);
        let parameters =
            format!("parameters = {{ price = {price}, worth = {{ by = 'town', values = {worths:?} }} }}");
        desk.write("clubs.toml", &format!("{model}{parameters}"));
        let (found, searched) =
            (desk.json("solve clubs.toml")["value"].as_f64().unwrap(), worths.iter().map(best).sum::<f64>());
        assert!(found > 0.98 * searched, "{found} against {searched}");
    }
}
