//! `tune` and `frontier`, on models whose answers are known by hand.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hedgefield::study::{Span, Tuner};
use hedgefield::{Observer, Silent};
use hedgefield_app::search::{Search, SearchFolder, SearchRequest};
use hedgefield_app::{Failure, Front};
use hedgefield_model::{Edit, Setting, Source, Spelling, load};
use serde_json::{Value, json};

use crate::{Desk, number, rows};

/// Cover costs 0.4 a step. Going bare risks a loss of `(step + 0.5) / 5`, with chance 1/2, or 1/2 + r within a radius of r. So
/// cover pays from step 4, or from step 2 at a radius of 0.4. Apart from that, the cost is least at a heat of 0.37.
const COVER: &str = r#"
    states = ["a", "b"]
    horizon = 8
    start = { a = 1 }
    cost = "price * cover + shock * (1 - cover) * (step + 0.5) / 5 + (heat - 0.37)^2"
    parameters = { price = 0.4, from = 1, warmth = 0.9 }
    shock = { values = [0, 1], law = [0.5, 0.5] }
    levers = { cover = { min = 0, max = 1 }, heat = { min = 0, max = 1 } }
    limits = { fuel = "heat <= 0.8" }
    rules.late = { cover = "if(step >= from and price > 0, 1, 0)", heat = "warmth" }
"#;

/// Effort e leaves harm of (1 - e)^2 a step, so over four steps the frontier is harm = 4 (1 - effort / 4)^2.
const EFFORT: &str = r#"
    states = ["a", "b"]
    horizon = 4
    discount = 0.9
    population = 1000
    start = { a = 1 }
    cost = "weight * harm + effort"
    final_cost = "weight"
    parameters = { weight = 2 }
    levers = { effort = { min = 0, max = 1 } }
    outcomes = { harm = "a * (1 - effort)^2", calm = "a - harm" }
    rules.bursts = { effort = "if(step < 2, 1, 0)" }
    solve = { planner = "paths", iterations = 300 }
"#;

const TUNE: &str = "tune m.toml --over from=0:8:1,warmth=0:1";

fn desk_with(model: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", model);
    desk
}

#[track_caller]
fn assert_near(found: &Value, exact: f64, within: f64) {
    assert!((found.as_f64().unwrap() - exact).abs() <= within, "{found} is not {exact}");
}

/// The least cost of [`COVER`] if a loss has this chance.
fn least_cost(chance: f64) -> f64 {
    (0..8).map(|step| (chance * (f64::from(step) + 0.5) / 5.0).min(0.4)).sum()
}

#[test]
fn a_threshold_and_a_smooth_parameter_are_found_with_and_without_a_radius() {
    let desk = desk_with(COVER);
    let tuned = desk.json(&format!("{TUNE} --effort 0.3 --out tuned"));
    assert_eq!(tuned["parameters"]["from"], 4.0);
    assert_near(&tuned["parameters"]["warmth"], 0.37, 0.02);
    assert_near(&tuned["value"], least_cost(0.5), 4.0 * tuned["standard_error"].as_f64().unwrap());
    assert_near(&tuned["loss"], 0.0, 0.03);
    // The rule as written breaks the limit, as a fifth of the first candidates do.
    let names = Vec::from_iter(tuned["policies"].as_array().unwrap().iter().map(|own| &own["name"]));
    assert_eq!(names, ["tuned", "plan"]);
    let table = desk.read("tuned/tune.csv");
    let failed = Vec::from_iter(rows(&table).into_iter().filter(|row| row[4] == "NaN"));
    assert!(
        failed.len() > 10
            && tuned["failed_trials"] == failed.len()
            && failed.iter().all(|row| number(row[2]) > 0.8)
    );
    assert!(!desk.path("tuned/units").exists());

    let robust = desk.json(&format!("{TUNE} --effort 0.3 --no-plan --set ambiguity.radius=0.4"));
    assert_eq!((&robust["parameters"]["from"], &robust["loss"]), (&json!(2.0), &Value::Null));
    assert_near(&robust["value"], least_cost(0.9), 0.01);
}

#[test]
fn the_result_is_judged_on_the_paths_of_compare_whatever_the_threads() {
    let (desk, line) =
        (desk_with(COVER), "tune m.toml --over warmth=0.5:0.8 --effort 0.02 --no-plan --paths 300 --seed 5");
    let tuned = desk.json(&format!("{line} --threads 1"));
    assert_eq!(tuned, desk.json(&format!("{line} --threads 3")));
    assert_eq!((&tuned["parameters"], &tuned["at_ends"]), (&json!({ "warmth": 0.5 }), &json!(["warmth"])));
    let compared = desk.json("compare m.toml --set parameters.warmth=0.5 --paths 300 --seed 5");
    assert_eq!(tuned["value"], compared["policies"][0]["value"]);
}

#[test]
fn what_cannot_be_tuned_or_traded_is_refused() {
    let desk = desk_with(COVER);
    for (options, complaint) in [
        ("", "any of from, warmth"),
        ("--over form=0:1", "`form` is not a parameter of this rule"),
        ("--over price=0:1", "part of the model itself"),
        ("--over from=3:1", "must rise"),
        ("--over from=0:1:2", "the step"),
        ("--over from=0..1", "not two numbers"),
        ("--over from=0:1,from=0:2", "twice"),
        ("--over from=0:1 --rule lat", "`late`"),
        ("--over from=0:1 --effort 0", "--effort"),
        ("--over from=0:1 --unset start", "`start`"),
        ("--over warmth=0.9:1 --out tuned", "fuel"),
    ] {
        let refusal = desk.refusal(&format!("tune m.toml {options}"), 2);
        assert!(refusal.contains(complaint), "{options}: {refusal}");
    }
    // That last failure leaves nothing in the way of a mended request.
    desk.text("tune m.toml --over warmth=0:1 --out tuned --effort 0.01 --no-plan");
    assert!(desk.refusal("tune sis.toml --over a=0:1", 2).contains("[rules.NAME]"));
    assert!(desk.refusal("tune ages.toml --rule oldest-first --over rank=0:1", 2).contains("an array"));
    for (options, complaint) in [
        ("--x heat --y cots", "`cost`"),
        ("--x heat --y heat", "itself"),
        ("--x heat --y cost --maximise cover", "not traded"),
        ("--x heat --y cost --points 1", "2 to 100"),
        ("--x heat --y cost --out f --figures jpg", "svg, pdf or png"),
    ] {
        let refusal = desk.refusal(&format!("frontier m.toml {options}"), 2);
        assert!(refusal.contains(complaint), "{options}: {refusal}");
    }
}

#[test]
fn a_frontier_lies_on_its_closed_form_and_keeps_its_plans() {
    let desk = desk_with(EFFORT);
    let frontier = desk.json("frontier m.toml --x harm --y effort --points 5 --out f");
    let points = frontier["points"].as_array().unwrap();
    assert_eq!((points.len(), rows(&desk.read("f/frontier.csv")).len()), (5, 7));
    for point in points {
        let left = 1.0 - point["y"].as_f64().unwrap() / 4.0;
        assert_near(&point["x"], 4000.0 * left * left, 5.0);
        // Until the effort runs out, the price is the slope.
        assert!(
            left > 0.99 || (point["price"].as_f64().unwrap() * 2000.0 * left - 1.0).abs() < 0.1,
            "{point}"
        );
    }
    assert!(points.is_sorted_by_key(|point| point["x"].as_f64()) && points[0]["x"].as_f64() < Some(10.0));
    let [own, bursts] = &frontier["others"].as_array().unwrap()[..] else { panic!("{frontier}") };
    assert_near(&own["y"], 3.0, 0.02);
    assert_eq!((&bursts["x"], &bursts["y"]), (&json!(2000.0), &json!(2.0)));
    assert!(desk.read("f/frontier.svg").contains("bursts"));
    assert_near(
        &desk.json("act f/frontier-3.npz")["levers"]["effort"],
        points[2]["y"].as_f64().unwrap() / 4.0,
        0.02,
    );

    // The best point by the model's own cost is the model's plan, discount and final cost included.
    let costs = desk.json("frontier m.toml --x cost --y effort --points 2 --out f");
    assert_near(&costs["points"][0]["x"], own["value"].as_f64().unwrap(), 0.01);
    assert!(desk.path("f/frontier-2.npz").exists() && !desk.path("f/frontier-3.npz").exists());
    assert!(desk.text("frontier m.toml --x calm --y effort").contains("nothing to trade"));
    let calm = desk.json("frontier m.toml --x calm --y effort --maximise calm --points 2");
    assert_near(&calm["points"][0]["x"], 4000.0, 10.0);
}

/// Stops a search once it has done so many units.
struct Impatient(AtomicU64, u64);

impl Observer for Impatient {
    fn advance(&self, work: u64) {
        self.0.fetch_add(work, Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.0.load(Relaxed) >= self.1
    }
}

fn loaded(edits: &[Edit]) -> hedgefield_model::Loaded {
    load(&Source { name: "m.toml".into(), text: COVER.into() }, edits).unwrap()
}

#[test]
fn a_search_that_was_stopped_resumes_to_the_same_answer() {
    let (desk, line) = (desk_with(COVER), format!("{TUNE} --effort 0.05 --no-plan"));
    let request = json!({ "tune": { "over": ["from=0:8:1", "warmth=0:1"], "effort": 0.05, "seed": 0, "no_plan": true } });
    let request: SearchRequest = serde_json::from_value(request).unwrap();
    let folder = SearchFolder { out: Some(desk.path("stopped")), fresh: false };
    let search = Search::open(&Setting::Population(loaded(&[]).into()), &request, &folder).unwrap();
    assert!(desk.refusal(&format!("{TUNE} --out stopped"), 2).contains("another study is running"));
    let front = Front { observer: &Impatient(AtomicU64::new(0), 70), spelling: Spelling::Flags };
    assert!(matches!(search.finish(front), Err(Failure::Paused)));
    assert!(desk.refusal(&format!("{line} --out stopped --seed 1"), 2).contains("--fresh"));

    let [resumed, whole] = ["stopped", "whole"].map(|out| desk.json(&format!("{line} --out {out}")));
    assert!(resumed["resumed_units"].as_u64() >= Some(70) && whole["resumed_units"] == 0);
    assert_eq!((&resumed["policies"], &resumed["units"]), (&whole["policies"], &whole["units"]));
    assert_eq!(desk.read("stopped/tune.csv"), desk.read("whole/tune.csv"));
}

#[test]
fn the_library_tunes_any_controller() {
    let own = loaded(&[Edit::Set("shock.law=[0, 1]".into())]);
    let spans = [Span { min: 0.0, max: 1.0, step: None }];
    let tuner = Tuner::new(&own.model, &own.options.ambiguity, (&spans, &[0.9]), 0.1, 0).unwrap();
    let rule = |values: &[f64]| {
        loaded(&[Edit::Set(format!("parameters.warmth={:?}", values[0]))]).options.rules.remove(0)
    };
    assert_near(&json!(tuner.best(rule, &Silent).unwrap()[0]), 0.37, 0.002);
}

/// A gamble gains its size, and ruins with a chance of 1/5 for each tenth by which that passes 0.3. A radius of r in
/// total variation adds r to any such chance.
const GAMBLE: &str = r#"
    states = ["safe", "ruined"]
    horizon = 1
    start = { safe = 1 }
    reward = "size"
    parameters = { bet = 0.9 }
    shock = { values = [0.3, 0.4, 0.5, 0.6, 2], law = [0.2, 0.2, 0.2, 0.2, 0.2] }
    levers = { size = { min = 0, max = 1 } }
    risks = { ruin = { event = "ruined > 0.5", chance = 0.45 } }
    ambiguity = { kind = "total-variation" }
    rules.steady = { size = "bet" }
    transition = [{ from = "safe", to = "ruined", probability = "size > shock" }]
"#;

#[test]
fn a_tuned_rule_keeps_the_risks_or_says_that_it_cannot() {
    let (desk, line) = (desk_with(GAMBLE), "tune m.toml --no-plan --effort 0.3 --over");
    for (radius, bet, chance) in [(0.0, 0.5, 0.4), (0.1, 0.4, 0.3)] {
        let tuned = desk.json(&format!("{line} bet=0:1 --set ambiguity.radius={radius}"));
        assert!((bet - 0.02..=bet).contains(&tuned["parameters"]["bet"].as_f64().unwrap()), "{tuned}");
        assert_near(&tuned["risks"][0]["chance"], chance, 0.03);
    }
    let risk = &desk.refuted_json(&format!("{line} bet=0.55:1"))["risks"][0];
    assert_eq!(risk["kept"], false);
    assert_near(&risk["chance"], 0.6, 0.03);
}
